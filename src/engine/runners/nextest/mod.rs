//! `cargo nextest`. An id is `PACKAGE::BINARY::NAME`.

mod command;
mod filterset;
mod listing;
mod output;

use std::path::{Path, PathBuf};

use super::cargo::{left_out, snapshots};
use super::outcome::build_failed;
use super::recording::RecordingSink;
use super::{
    Capabilities, Detection, FilteredSink, Folder, Granularity, Invocation, InvocationOutcome,
    Listing, Runner, Sink, Suite, cargo, strings, with_last_output,
};
use crate::analysis::languages::IdScheme;
use crate::base::process::{self, Ending, Finished};
use crate::base::types::{Problem, Result, RunnerId, text};
use output::OutputParser;

const PROGRAM: &str = "cargo-nextest";
const MAX_BUILD_ERROR_BYTES: usize = 2500;
const EXIT_BUILD_FAILED: i32 = 101;

pub struct Nextest;

impl Runner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Nextest
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("rust"),
            can_select: true,
            ids_start_with_file: false,
            updates_snapshots: true,
            runs_own_folder: true,
            extra_keys: &[],
            // It is found only in cargo's projects, and cargo is named.
            is_advertised: false,
            may_be_stray: false,
            granularity: Granularity::Suite,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[cargo::MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        if !folder.has(cargo::MANIFEST) {
            Detection::passed_over("there is no Cargo.toml")
        } else if !folder.has(".config/nextest.toml") {
            Detection::passed_over("there is no .config/nextest.toml")
        } else if which::which(PROGRAM).is_err() {
            Detection::passed_over("cargo-nextest is not on the PATH")
        } else {
            Detection::found("there is .config/nextest.toml, and cargo-nextest is installed")
        }
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        cargo::for_the_workspace(strings(["cargo", "nextest", "run"]), folder)
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        let is_cargos_subcommand = suite.command.starts_with(&strings(["cargo", "nextest"]));
        let is_missing = is_cargos_subcommand && !is_installed(suite);
        suite.missing_program().or(is_missing.then(not_installed))
    }

    fn list(&self, invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        let mut list = listing::list(invocation)?;
        Ok(Listing {
            problem: list.problem.take(),
            ids: list.ids(),
        })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let mut outcome = InvocationOutcome::empty();
        let mut ids = invocation.wanted_ids().to_vec();
        let mut silent_paths = Vec::new();
        let needs_a_list = cargo::listing::is_needed(invocation);
        if needs_a_list {
            let list = listing::list(invocation)?;
            ids = list.selected(invocation);
            silent_paths = left_out::silent_paths(invocation, &list.files());
            outcome.problems.extend(list.problem);
        }
        let mut recording = RecordingSink::new(sink);
        if outcome.problems.is_empty() && !(needs_a_list && ids.is_empty()) {
            let mut sink = FilteredSink::of_ids(&ids, &mut recording);
            let mut parser = OutputParser::new(invocation, &mut sink);
            let finished = invocation.execute(&command::run(invocation, &ids), &mut parser)?;
            outcome = parser.finish(finished)?;
            outcome.red_outside_selection = sink.dropped_red;
        }
        outcome.silent_paths = silent_paths;
        outcome.notes = left_out::notes(invocation, &outcome, |package, target| {
            recording
                .reported
                .accounts_for(&RunnerId::new(package, target))
        });
        outcome
            .notes
            .extend(snapshots::unknown_library_note(invocation));
        outcome.wrote.paths = cargo::possible_lock_files(invocation);
        Ok(outcome)
    }
}

/// Cargo looks for a subcommand on the PATH, and among the programs that it has installed.
fn is_installed(suite: &Suite) -> bool {
    let default_home = suite
        .variable("HOME")
        .map(|home| Path::new(&home).join(".cargo"));
    let cargo_home = suite
        .variable("CARGO_HOME")
        .map(PathBuf::from)
        .or(default_home);
    which::which_in(PROGRAM, suite.variable("PATH"), &suite.folder).is_ok()
        || cargo_home.is_some_and(|home| home.join("bin").join(PROGRAM).is_file())
}

fn not_installed() -> Problem {
    process::cannot_start("cargo nextest", "it is not installed")
}

/// The problem of tests that do not build. It is an error when nextest is not installed.
fn build_problem(output: &str, finished: &Finished) -> Result<Option<Problem>> {
    if output.contains("no such command: `nextest`") {
        return Err(not_installed());
    }
    if finished.ending != Ending::Exited(EXIT_BUILD_FAILED) {
        return Ok(None);
    }
    let message = match output.find("\nerror") {
        Some(first_error) => format!(
            "the tests do not build:{}",
            text::clip(&output[first_error..], MAX_BUILD_ERROR_BYTES)
        ),
        None => with_last_output("the tests do not build", finished),
    };
    Ok(Some(build_failed(message)))
}
