//! `cargo test`, with workspaces and doctests. An id is `PACKAGE/TARGET::NAME`.
//!
//! Stable Rust has no machine-readable results, so they are read from the text that each test
//! binary prints. `commands` starts cargo, `output` splits what it prints by target, and `reconcile`
//! then accounts for the tests that printed no result.

mod commands;
mod listing;
mod manifest;
mod output;
mod reconcile;
mod target;

use std::path::PathBuf;

use super::nextest::Nextest;
use super::{
    Capabilities, Detection, FilteredSink, Folder, Invocation, InvocationOutcome, Listing, RunMode,
    Runner, Sink, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{ProjectPath, Result, RunnerId};
use commands::{CargoCommands, Filter};
pub use manifest::Manifest;
use target::WHOLE_TARGET;

pub const MANIFEST: &str = "Cargo.toml";
pub const LOCK_FILE: &str = "Cargo.lock";

pub struct Cargo;

impl Runner for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Cargo
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("rust"),
            can_select: true,
            ids_start_with_file: false,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        if !folder.has(MANIFEST) {
            return Detection::passed_over("there is no Cargo.toml");
        }
        if let Some(manifest) = workspace_above(folder) {
            return Detection::passed_over(format!("{} covers it", manifest.display()));
        }
        let has_library = folder.files.iter().any(|file| file.ends_with("src/lib.rs"));
        if !has_library && Nextest.detect(folder).is_found() {
            return Detection::passed_over(
                "nextest leaves only the doctests, and there is no src/lib.rs to hold any",
            );
        }
        Detection::found("there is a Cargo.toml that no workspace above covers")
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        let mut command = strings(["cargo", "test", "--workspace"]);
        // A nextest suite that is detected beside this one runs everything else.
        if !folder.has("testloop.toml") && Nextest.detect(folder).is_found() {
            command.push("--doc".to_owned());
        }
        command
    }

    fn list(&self, invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        let list = listing::list(&CargoCommands::new(invocation))?;
        Ok(Listing {
            ids: list.cases.into_iter().map(|case| case.id).collect(),
            problem: list.problem,
        })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let cargo = CargoCommands::new(invocation);
        let mut outcome = InvocationOutcome::empty();
        let mut ids = invocation.wanted_ids().to_vec();
        if !invocation.wanted_paths().is_empty() {
            let list = listing::list(&cargo)?;
            let cases = list.cases.into_iter();
            let selected = cases.filter(|case| invocation.wants_file(&case.file));
            ids.extend(selected.map(|case| case.id));
            outcome.problems.extend(list.problem);
        }
        let filters = match invocation.mode {
            RunMode::Whole | RunMode::InOrder(_) if invocation.selection.is_everything() => {
                vec![Filter::default()]
            }
            _ => filters_for(&ids),
        };
        let mut sink = FilteredSink::of_ids(&ids, sink);
        for mut filter in filters {
            if outcome.finished.ending.exit_code().is_none() || !outcome.problems.is_empty() {
                break;
            }
            filter.one_at_a_time = invocation.mode.is_serial();
            reconcile::run(&cargo, &filter, &mut sink, &mut outcome)?;
        }
        outcome.red_outside_selection = sink.dropped_red;
        if matches!(invocation.mode, RunMode::Whole) {
            outcome.wrote.paths = possible_lock_files(invocation);
        }
        Ok(outcome)
    }
}

/// The manifest of a workspace, further up in the project, whose suite runs this folder's tests.
fn workspace_above(folder: &Folder) -> Option<PathBuf> {
    if Manifest::in_folder(&folder.path).is_some_and(|own| own.workspace.is_some()) {
        return None;
    }
    folder.up_to_root().skip(1).find_map(|above| {
        let path = above.join(MANIFEST);
        let inside = folder.path.strip_prefix(above).ok()?;
        let covers_it = match Manifest::read(&path) {
            Some(manifest) => manifest
                .workspace
                .is_some_and(|workspace| !workspace.excludes(inside)),
            // Cargo builds nothing below a broken manifest, and the suite up there says so once.
            None => path.is_file(),
        };
        covers_it.then_some(path)
    })
}

/// Cargo brings the lock file up to date before it builds. That of a workspace lies further up.
fn possible_lock_files(invocation: &Invocation) -> Vec<ProjectPath> {
    let folders = invocation.suite.folder.ancestors();
    folders
        .filter_map(|folder| invocation.workspace.relative(&folder.join(LOCK_FILE)))
        .collect()
}

/// One filter for each `cargo test` that some ids need. Cargo cannot mix doctests with other
/// targets, and a target with its own `main` must not be handed names.
fn filters_for(ids: &[RunnerId]) -> Vec<Filter> {
    let mut named = Filter {
        exact: true,
        ..Filter::default()
    };
    let mut whole_targets = Filter::default();
    let mut doctests = Filter::default();
    for id in ids {
        let label = id.name().map_or("", |_| id.container());
        let name = id.name().unwrap_or(id);
        let option = target::option_for(label);
        if name == WHOLE_TARGET {
            whole_targets.targets.insert(option);
        } else if target::is_doc(label) {
            doctests.targets.insert(option);
            doctests
                .names
                .insert(target::doctest_filter(name).to_owned());
        } else {
            named.targets.insert(option);
            named.names.insert(name.to_owned());
        }
    }
    [named, whole_targets, doctests]
        .into_iter()
        .filter(|filter| !filter.targets.is_empty())
        .collect()
}
