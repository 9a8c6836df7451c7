//! `cargo test`, with workspaces and doctests. An id is `PACKAGE/TARGET::NAME`.

mod invocation;
mod output;
mod settle;
mod target;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::nextest::Nextest;
use super::{Closing, Focus, Folder, Listing, Runner, Sink, Start, Wanted, strings};
use crate::model::{Problem, Result, split_case_id};
use crate::process::Finished;
use invocation::{Filter, Invoker};
use target::WHOLE_TARGET;

pub struct Cargo;

impl Runner for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn detects(&self, folder: &Folder) -> bool {
        let is_workspace = |manifest: &str| {
            manifest
                .lines()
                .any(|line| line.trim_start().starts_with("[workspace"))
        };
        let is_member = || {
            let name = folder
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let includes_it = |above: &Path| {
                let manifest =
                    std::fs::read_to_string(above.join("Cargo.toml")).unwrap_or_default();
                let excluded = manifest
                    .split_once("\nexclude")
                    .and_then(|(_, rest)| rest.split(']').next())
                    .unwrap_or_default();
                is_workspace(&manifest) && !excluded.contains(&*name)
            };
            !is_workspace(&folder.read("Cargo.toml")) && folder.above().any(includes_it)
        };
        // Beside nextest only the doctests are left, and they need a library.
        let has_work = !Nextest.detects(folder)
            || folder.files.iter().any(|file| file.ends_with("src/lib.rs"));
        folder.has("Cargo.toml") && !is_member() && has_work
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        let doctests_only = !folder.has("testloop.toml") && Nextest.detects(folder);
        strings(
            ["cargo", "test", "--workspace"]
                .into_iter()
                .chain(doctests_only.then_some("--doc")),
        )
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn list(&self, start: &Start, _wanted: &[&str]) -> Result<Listing> {
        let (cases, problem) = list_with_files(&Invoker::new(start))?;
        let ids = cases.into_iter().map(|(id, _)| id).collect();
        Ok(Listing { ids, problem })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let cargo = Invoker::new(start);
        let mut closing = Closing::new(Finished::default());
        closing.closed = true;
        let wanted: Option<HashSet<String>> = match start.focus {
            Focus::Only(ids) | Focus::Sequence(ids) => Some(ids.iter().cloned().collect()),
            _ if start.selection.is_everything() => None,
            _ => Some(selected_ids(&cargo, &mut closing)?),
        };
        let filters = wanted
            .as_ref()
            .map_or_else(|| vec![Filter::default()], filters_for);
        let mut sink = Wanted::these(&wanted.into_iter().flatten().collect::<Vec<_>>(), sink);
        for filter in filters {
            let filter = Filter {
                one_at_a_time: start.focus.is_serial(),
                ..filter
            };
            if closing.finished.ending.exit_code().is_some() && closing.problems.is_empty() {
                settle::run(&cargo, &filter, &mut sink, &mut closing)?;
            }
        }
        closing.red_outside_selection = sink.dropped_red;
        if matches!(start.focus, Focus::Whole) {
            // Cargo brings the lock file up to date before it builds.
            let lock_files = start
                .suite
                .folder
                .ancestors()
                .map(|folder| folder.join("Cargo.lock"));
            closing.wrote.paths = lock_files
                .filter_map(|path| start.workspace.relative(&path))
                .collect();
        }
        Ok(closing)
    }
}

fn selected_ids(cargo: &Invoker, closing: &mut Closing) -> Result<HashSet<String>> {
    let start = cargo.start;
    let mut ids: HashSet<_> = start.selection.ids.iter().cloned().collect();
    if !start.selection.paths.is_empty() {
        let paths: Vec<_> = start
            .selection
            .paths
            .iter()
            .map(|path| start.suite.folder.join(path))
            .collect();
        let is_selected = |file: &str| {
            paths
                .iter()
                .any(|path| start.workspace.root().join(file).starts_with(path))
        };
        let (cases, problem) = list_with_files(cargo)?;
        ids.extend(
            cases
                .into_iter()
                .filter(|(_, file)| is_selected(file))
                .map(|(id, _)| id),
        );
        closing.problems.extend(problem);
    }
    Ok(ids)
}

/// The invocations that run some ids. Cargo cannot mix doctests with other targets, and a target
/// with its own `main` must not be handed filters.
fn filters_for(ids: &HashSet<String>) -> Vec<Filter> {
    let [mut named, mut whole, mut doctests] = [true, false, false].map(|exact| Filter {
        exact,
        ..Filter::default()
    });
    for id in ids {
        let (label, name) = split_case_id(id);
        let (filter, name) = match name {
            WHOLE_TARGET => (&mut whole, None),
            _ if target::is_doc(label) => (&mut doctests, Some(target::doctest_filter(name))),
            _ => (&mut named, Some(name)),
        };
        filter.targets.insert(target::option_for(label));
        filter.names.extend(name.map(str::to_owned));
    }
    [named, whole, doctests]
        .into_iter()
        .filter(|filter| !filter.targets.is_empty())
        .collect()
}

type CasesWithFiles = Vec<(String, String)>;

/// Each case's id and file. Targets with their own `main` are not asked: they would simply run.
fn list_with_files(cargo: &Invoker) -> Result<(CasesWithFiles, Option<Problem>)> {
    let (built, finished) = cargo.build()?;
    if !built.built {
        return Ok((Vec::new(), settle::build_problem(&built, &finished)));
    }
    let places = cargo.places();
    let file =
        |target: &target::Target, name: &str| target.file_of(name, &places).unwrap_or_default();
    let (harnessed, own_main): (Vec<_>, Vec<_>) = built
        .waiting
        .values()
        .partition(|target| target.has_harness);
    let mut cases: Vec<_> = own_main
        .iter()
        .map(|target| (target.id(WHOLE_TARGET), file(target, WHOLE_TARGET)))
        .collect();
    let doctests = built.doctests.values().filter(|_| cargo.runs_doctests());
    for targets in [harnessed, doctests.collect()] {
        let targets: BTreeSet<_> = targets
            .iter()
            .map(|target| target::option_for(&target.label))
            .collect();
        if targets.is_empty() {
            continue;
        }
        for run in cargo
            .list(&Filter {
                targets,
                ..Filter::default()
            })?
            .runs
        {
            let ids = run.target.ids(&run.transcript.listed);
            cases.extend(
                ids.into_iter()
                    .map(|(name, id)| (id, file(&run.target, &name))),
            );
        }
    }
    cases.sort();
    Ok((cases, None))
}
