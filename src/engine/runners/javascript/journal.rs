//! What attach.cjs saw of a command: the test programs that began, and the steps that failed.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::script::{Script, Step};
use crate::base::process::{Ending, Finished};
use crate::base::types::{Problem, ProblemCode, text};
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::outcome::build_failed;
use crate::engine::runners::with_last_output;

/// The status with which a shell says that it found no such program.
const NOT_FOUND: i32 = 127;
/// A step whose command or script has one of these words is a build.
const BUILD_WORDS: &[&str] = &[
    "babel", "build", "bundle", "compile", "esbuild", "rollup", "swc", "tsc", "tsdown", "tsup",
    "webpack",
];
const COVERAGE_WORDS: &[&str] = &["c8", "cov", "coverage", "istanbul", "nyc"];
const MAX_STEP_BYTES: usize = 120;

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Entry {
    Start(Start),
    Failure(FailedProcess),
}

#[derive(Deserialize)]
pub struct Start {
    pub program: String,
    pub folder: PathBuf,
    /// It took one of our reporters.
    pub is_attached: bool,
}

#[derive(Deserialize)]
struct FailedProcess {
    command: String,
    #[serde(default)]
    script: String,
    folder: PathBuf,
    is_runner: bool,
}

#[derive(Default)]
pub struct Journal {
    pub starts: Vec<Start>,
    failures: Vec<FailedProcess>,
}

/// The step that made a script fail, as far as it is known.
pub struct FailedStep {
    /// As in "the step `tsc` of the `build` script".
    pub name: String,
    pub measures_coverage: bool,
    is_a_build: bool,
}

impl Journal {
    pub fn read(path: &Path) -> Self {
        let mut journal = Self::default();
        for line in read_if_text(path).unwrap_or_default().lines() {
            match serde_json::from_str(line) {
                Ok(Entry::Start(start)) => journal.starts.push(start),
                Ok(Entry::Failure(failure)) => journal.failures.push(failure),
                Err(error) => tracing::debug!("a line of the journal is not read: {error}"),
            }
        }
        journal
    }

    pub fn has_attached(&self) -> bool {
        self.starts.iter().any(|start| start.is_attached)
    }

    pub fn has_started(&self, program: &str) -> bool {
        self.starts.iter().any(|start| start.program == program)
    }

    pub fn has_a_failed_runner(&self) -> bool {
        self.failures.iter().any(|failure| failure.is_runner)
    }

    /// Whether the failure was in a step that comes before the script's tests. With no test program
    /// that is known, only a build or a `pretest` is sure to.
    pub fn has_failed_before_tests(&self, script: &Script) -> bool {
        let first = self.failures.first();
        let is_preparation = first.is_some_and(|failure| {
            failure.script == "pretest" || is_a_build(&failure.command, &failure.script)
        });
        let awaits_a_program = first.is_some() && script.test_steps().next().is_some();
        self.starts.is_empty() && (is_preparation || awaits_a_program)
    }

    /// The first node process that failed, since those around it fail after it. Other programs leave
    /// no trace, and are found by their place in the script.
    pub fn failed_step(&self, script: &Script, folder: &Path) -> Option<FailedStep> {
        if let Some(failure) = self.failures.first() {
            let mut step = FailedStep::new(&failure.command, &failure.script);
            if let Ok(place) = failure.folder.strip_prefix(folder)
                && place != Path::new("")
            {
                step.name += &format!(" in {}", place.display());
            }
            return Some(step);
        }
        let runs_tests = |step: &Step| step.test_program().is_some() || step.runs_other_packages();
        let stretch = script.steps.split(runs_tests).nth(self.starts.len())?;
        match stretch {
            [] => None,
            [step] => Some(FailedStep::new(&step.text, &step.script)),
            steps => {
                let texts: Vec<_> = steps.iter().map(|step| quoted(&step.text)).collect();
                Some(FailedStep {
                    name: format!("one of the steps {}", text::some_of(&texts, 4)),
                    measures_coverage: false,
                    is_a_build: steps
                        .iter()
                        .all(|step| is_a_build(&step.text, &step.script)),
                })
            }
        }
    }
}

impl FailedStep {
    fn new(command: &str, script: &str) -> Self {
        let name = match script {
            "" => quoted(command),
            _ => format!("the step {} of the `{script}` script", quoted(command)),
        };
        Self {
            name,
            measures_coverage: has_a_word_of(COVERAGE_WORDS, command, script),
            is_a_build: is_a_build(command, script),
        }
    }

    pub fn problem(&self, finished: &Finished, has_tested: bool) -> Problem {
        let consequence = if has_tested { "" } else { ", so no test ran" };
        let message = with_last_output(&format!("{} failed{consequence}", self.name), finished);
        if finished.ending == Ending::Exited(NOT_FOUND) {
            program_not_found(message)
        } else if self.is_a_build && !has_tested {
            build_failed(message)
        } else {
            let remedy = "It is part of the project's test command. Fix what the output shows, then run again.";
            Problem::new(ProblemCode::RunnerFailed, message, remedy)
        }
    }
}

/// For a command that ended because the shell found no such program.
pub fn missing_program(command: &[String], finished: &Finished) -> Option<Problem> {
    let cause = format!(
        "`{}` needs a program that is not installed",
        command.join(" ")
    );
    (finished.ending == Ending::Exited(NOT_FOUND))
        .then(|| program_not_found(with_last_output(&cause, finished)))
}

fn program_not_found(message: String) -> Problem {
    let remedy = "Install the project's dependencies, or set `command` in testloop.toml.";
    Problem::new(ProblemCode::RunnerMissing, message, remedy)
}

fn is_a_build(command: &str, script: &str) -> bool {
    has_a_word_of(BUILD_WORDS, command, script)
}

fn has_a_word_of(words: &[&str], command: &str, script: &str) -> bool {
    [command, script]
        .iter()
        .flat_map(|text| text.split(|character: char| !character.is_alphanumeric()))
        .any(|word| words.contains(&word))
}

fn quoted(command: &str) -> String {
    format!("`{}`", text::clip(command, MAX_STEP_BYTES))
}
