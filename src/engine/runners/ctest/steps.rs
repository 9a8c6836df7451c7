//! The commands of one invocation, which share a build folder and a deadline.

use std::fs::File;
use std::time::Instant;

use super::build_folder::BuildFolder;
use crate::base::process::{Command, Ending, Finished};
use crate::base::types::{Problem, Result};
use crate::engine::runners::options::take_with_values;
use crate::engine::runners::report::lock_reports;
use crate::engine::runners::{Invocation, InvocationOutcome, Suite, strings};

/// Why the tests were not reached.
pub enum Halt {
    /// A step before them failed, or was cut short.
    Step(Box<InvocationOutcome>),
    Refused(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Refused(problem)
    }
}

impl Halt {
    /// Passes a step that exited with 0. `problem` is asked only about one that failed by itself.
    pub fn unless_done(
        finished: Finished,
        problem: impl FnOnce(&Finished) -> Problem,
    ) -> Result<(), Self> {
        if finished.ending == Ending::Exited(0) {
            return Ok(());
        }
        let mut outcome = InvocationOutcome::new(finished);
        if outcome.ended_by_itself() {
            outcome.problems.push(problem(&outcome.finished));
        }
        Err(Self::Step(Box::new(outcome)))
    }

    pub fn into_outcome(self) -> Result<InvocationOutcome> {
        match self {
            Self::Step(outcome) => Ok(*outcome),
            Self::Refused(problem) => Err(problem),
        }
    }
}

pub struct Steps<'a> {
    pub invocation: &'a Invocation<'a>,
    pub folder: BuildFolder,
    deadline: Instant,
    _lock: File,
}

impl<'a> Steps<'a> {
    /// Waits for any other run that uses the build folder.
    pub fn new(invocation: &'a Invocation<'a>) -> Result<Self> {
        let folder = BuildFolder::choose(invocation)?;
        Ok(Self {
            invocation,
            _lock: lock_reports(invocation, &folder.path.to_string_lossy())?,
            folder,
            deadline: Instant::now() + invocation.timeout,
        })
    }

    pub fn cmake(&self, arguments: Vec<String>) -> Command {
        self.command([cmake_of(self.invocation.suite), arguments].concat())
    }

    /// The suite's command, turned to the build folder.
    pub fn ctest(&self, options: Vec<String>) -> Command {
        let mut argv = self.folder.command.clone();
        take_with_values(&mut argv, &["--test-dir", "-C", "--build-config"]);
        let folder = self.folder.path.to_string_lossy();
        // Beside a preset, older versions heed only the second of these.
        argv.extend(strings(["--test-dir", &folder]));
        argv.extend(strings([
            "--overwrite",
            &format!("BuildDirectory={folder}"),
        ]));
        if let Some(configuration) = self.folder.configuration() {
            argv.extend(strings(["-C", &configuration]));
        }
        argv.extend(options);
        self.command(argv)
    }

    fn command(&self, argv: Vec<String>) -> Command {
        let mut command = self.invocation.command(argv);
        command.timeout = self.deadline.saturating_duration_since(Instant::now());
        command
    }
}

/// The suite's command up to `ctest`, with `cmake` in its place. So both come from one installation,
/// and run under the same wrapper.
pub fn cmake_of(suite: &Suite) -> Vec<String> {
    let mut argv = Vec::new();
    for word in &suite.command {
        match word.strip_suffix("ctest") {
            Some(folder) if folder.is_empty() || folder.ends_with('/') => {
                argv.push(format!("{folder}cmake"));
                return argv;
            }
            _ => argv.push(word.clone()),
        }
    }
    strings(["cmake"])
}
