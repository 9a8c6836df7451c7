//! `cargo test`, with workspaces and doctests. An id is `PACKAGE/TARGET::NAME`.
//!
//! Stable Rust has no machine-readable results, so they are read from the text that each test
//! binary prints. `commands` starts cargo, `output` splits what it prints by target, and `reconcile`
//! then accounts for the tests that printed no result.

mod commands;
mod filters;
pub mod left_out;
pub mod listing;
mod manifest;
mod members;
mod output;
mod reconcile;
pub mod snapshots;
mod target;

use std::path::PathBuf;

use super::nextest::Nextest;
use super::recording::RecordingSink;
use super::{
    Capabilities, Detection, Executables, FilteredSink, Folder, Granularity, Invocation,
    InvocationOutcome, Listing, RunMode, Runner, Sink, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::process::Ending;
use crate::base::types::{ProjectPath, Result, RunnerId};
use commands::CargoCommands;
use filters::Filter;
pub use manifest::Manifest;
pub use members::for_the_workspace;
pub use target::file_of_test;

pub const MANIFEST: &str = "Cargo.toml";
const LOCK_FILE: &str = "Cargo.lock";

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
            updates_snapshots: true,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: false,
            granularity: Granularity::Executable,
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
        let mut command = for_the_workspace(strings(["cargo", "test"]), folder);
        // A nextest suite that is detected beside this one runs everything else.
        if !folder.has("testloop.toml") && Nextest.detect(folder).is_found() {
            command.push("--doc".to_owned());
        }
        command
    }

    fn list(&self, invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        let mut list = listing::list(&CargoCommands::new(invocation))?;
        Ok(Listing {
            problem: list.problem.take(),
            ids: list.ids(),
        })
    }

    fn build(&self, invocation: &Invocation) -> Result<Executables> {
        let (mut output, _) = CargoCommands::new(invocation).build()?;
        output.executables.retain(|_, _| output.built);
        Ok(output.executables)
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let cargo = CargoCommands::new(invocation);
        let mut outcome = InvocationOutcome::empty();
        let mut ids = invocation.wanted_ids().to_vec();
        let needs_a_list = listing::is_needed(invocation);
        if needs_a_list {
            let list = listing::list(&cargo)?;
            ids = list.selected(invocation);
            outcome.silent_paths = left_out::silent_paths(invocation, &list.files());
            outcome.problems.extend(list.problem);
        }
        let filters = if ids.is_empty() && !needs_a_list {
            vec![Filter::default()]
        } else {
            filters::for_ids(&ids)
        };
        let mut recording = RecordingSink::new(sink);
        let mut sink = FilteredSink::of_ids(&ids, &mut recording);
        for mut filter in filters {
            let ending = outcome.finished.ending;
            let has_failed_fast = cargo.fails_fast() && ending != Ending::Exited(0);
            if ending.exit_code().is_none() || !outcome.problems.is_empty() || has_failed_fast {
                break;
            }
            filter.one_at_a_time = invocation.mode.is_serial();
            reconcile::run(&cargo, &filter, &mut sink, &mut outcome)?;
        }
        outcome.red_outside_selection = sink.dropped_red;
        // Beside nextest, that suite tells what is left out.
        if !cargo.runs_only_doctests() {
            outcome.notes = left_out::notes(invocation, &outcome, |package, target| {
                let label = format!("{package}/test/{target}");
                recording.reported.accounts_for(&label.into())
            });
            outcome
                .notes
                .extend(snapshots::unknown_library_note(invocation));
        }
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
pub fn possible_lock_files(invocation: &Invocation) -> Vec<ProjectPath> {
    let folders = invocation.suite.folder.ancestors();
    folders
        .filter_map(|folder| invocation.workspace.relative(&folder.join(LOCK_FILE)))
        .collect()
}
