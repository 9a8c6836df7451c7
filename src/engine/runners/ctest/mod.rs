//! CTest. An id is the test's name.
//!
//! CTest builds nothing, and would happily run yesterday's programs. So each start configures and
//! builds the project, lists the tests of that build, and then runs the wanted ones by their places
//! in the list, which needs no pattern and fits any name.

mod build;
mod build_folder;
mod cache;
mod codemodel;
mod failure;
mod listing;
mod output;
mod presets;
mod project;
mod selection;
mod steps;

use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink, Suite, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{IoContext, Problem, Result, RunnerId};
use listing::Test;
use output::OutputParser;
use selection::Chosen;
use steps::{Halt, Steps};

pub struct Ctest;

impl Runner for Ctest {
    fn name(&self) -> &'static str {
        "ctest"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Opaque
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("cmake"),
            can_select: true,
            ids_start_with_file: false,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: true,
            granularity: Granularity::Suite,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &[
            "c", "cc", "cmake", "cpp", "cu", "cxx", "f90", "m", "mm", "sh",
        ]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[project::MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        project::detect(folder)
    }

    /// The preset or the folder is chosen at each start. It depends on what has been built, and a
    /// checkout would otherwise seem to have another command.
    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["ctest"])
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        let builder = Suite {
            command: steps::cmake_of(suite),
            ..suite.clone()
        };
        builder
            .missing_program()
            .or_else(|| suite.missing_program())
    }

    fn list(&self, invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        let steps = Steps::new(invocation)?;
        match build::update(&steps).and_then(|_notes| listing::tests(&steps)) {
            Ok(tests) => Ok(Listing {
                ids: tests.into_iter().map(|test| test.id).collect(),
                problem: None,
            }),
            Err(halt) => Ok(Listing {
                ids: Vec::new(),
                problem: halt.into_outcome()?.problems.pop(),
            }),
        }
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let steps = Steps::new(invocation)?;
        let mut outcome = build_and_test(&steps, sink).or_else(Halt::into_outcome)?;
        let build_output = invocation.workspace.relative(&steps.folder.path);
        outcome.wrote.paths.extend(build_output);
        Ok(outcome)
    }
}

fn build_and_test(steps: &Steps, sink: &mut dyn Sink) -> Result<InvocationOutcome, Halt> {
    let invocation = steps.invocation;
    let notes = build::update(steps)?;
    let tests = listing::tests(steps)?;
    let chosen = selection::choose(steps, &tests);
    let mut outcome = if chosen.wanted.is_empty() {
        InvocationOutcome::empty()
    } else {
        run_chosen(steps, &tests, &chosen, sink)?
    };
    if tests.is_empty() {
        let name = &invocation.suite.name;
        let phrase = format!("the tests of {name}, since this build of it defines none");
        outcome.not_run.push(phrase);
    }
    outcome.notes = notes;
    outcome.silent_paths = chosen.silent_paths;
    Ok(outcome)
}

fn run_chosen(
    steps: &Steps,
    tests: &[Test],
    chosen: &Chosen,
    sink: &mut dyn Sink,
) -> Result<InvocationOutcome, Halt> {
    let invocation = steps.invocation;
    let mut options = strings(["--verbose"]);
    if chosen.started.len() < tests.len() {
        let file = invocation.side_file("numbers");
        let numbers = listing::places_of(steps, &chosen.started)?;
        std::fs::write(&file, numbers).doing("write", &file)?;
        options.extend(strings(["-I", &file.to_string_lossy()]));
    }
    if invocation.switches.fail_fast {
        options.push("--stop-on-failure".to_owned());
    }
    if invocation.mode.is_serial() {
        options.extend(strings(["--parallel", "1"]));
    }
    sink.planned(chosen.wanted.len());
    let mut parser = OutputParser::new(invocation, tests, &chosen.wanted, sink);
    let finished = invocation.execute(&steps.ctest(options), &mut parser)?;
    Ok(parser.finish(finished))
}
