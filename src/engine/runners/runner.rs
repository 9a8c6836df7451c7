//! What a runner must state and do.

use super::{Executables, Folder, Invocation, InvocationOutcome, Sink, Suite};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Problem, Result, RunnerId};
use crate::base::workspace::config::SuiteConfig;

/// An adapter for one test runner. Its ids are the runner's own, without the suite's name.
pub trait Runner: Sync {
    /// Its name in testloop.toml, and the name of the suite that it detects.
    fn name(&self) -> &'static str;

    /// The grammar of its ids, by which the guard finds the cases of a test in the source.
    fn id_scheme(&self) -> IdScheme;

    fn capabilities(&self) -> Capabilities;

    /// Extensions of the files that hold its tests. A selected file goes to the suites that list
    /// its extension.
    fn test_extensions(&self) -> &'static [&'static str];

    /// Names of the files that mark a subfolder as a project of its own.
    fn manifests(&self) -> &'static [&'static str];

    /// Whether a folder holds a suite of this runner. It is asked about the root, and about each
    /// subfolder that has a manifest of any runner.
    fn detect(&self, folder: &Folder) -> Detection;

    /// Whether `outer`, a suite of this runner, already runs the tests of `inner`, which was detected
    /// in a subfolder and is of the same language. `inner` is then no suite. In doubt it is false,
    /// since tests that are wrongly thought covered would never run.
    fn covers(&self, _outer: &Suite, _inner: &Suite) -> bool {
        false
    }

    /// The command to use when testloop.toml gives none.
    fn default_command(&self, folder: &Folder) -> Vec<String>;

    /// The ids of the suite's cases, without running them. `wanted` may narrow the search.
    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing>;

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome>;

    /// Builds the tests and runs none, where it selects by [`Granularity::Executable`].
    fn build(&self, _invocation: &Invocation) -> Result<Executables> {
        Ok(Executables::new())
    }

    /// Why the suite cannot start, as when its program is missing or is of a version that is refused.
    /// `doctor`, `project_status` and `run_tests` all ask, so it reads files and starts nothing.
    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        suite.missing_program()
    }

    /// Further rules for its table in testloop.toml. Most runners have none: a key that a runner
    /// does not read is refused by its [`Capabilities::extra_keys`].
    fn validate(&self, _suite: &str, _config: &SuiteConfig) -> Result<()> {
        Ok(())
    }
}

/// What the rest of testloop may rely on. It has no defaults, so each runner answers each question.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// Runners of one language collect the same files, so a suite leaves out the subfolders that
    /// hold another suite of its language. `None` when the runner could run any.
    pub language: Option<&'static str>,
    /// It can run some of a suite's cases, and so rerun a failure alone.
    pub can_select: bool,
    /// Each id starts with its test's file, from the suite's folder.
    pub ids_start_with_file: bool,
    /// It honours [`super::Switches::update_snapshots`].
    pub updates_snapshots: bool,
    /// Started in a copy of the project, it tests that copy, or reports that it did not.
    pub runs_own_folder: bool,
    /// Which of the keys `report` and `rerun` it reads from testloop.toml.
    pub extra_keys: &'static [&'static str],
    /// The message that no tests were detected names it as one that was looked for.
    pub is_advertised: bool,
    /// Its signs also come with bindings, sample apps and tooling, which a checkout may never build.
    /// Such a suite is set aside if it cannot start. For any other, that is a broken environment.
    pub may_be_stray: bool,
    pub granularity: Granularity,
}

/// How finely `affected` chooses among a suite's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Granularity {
    /// By what each case was traced to use. Only these runners follow a [`super::Guidance`].
    Case,
    /// By the imports of each JavaScript test file.
    TestFile,
    /// By the imports of each Go package.
    Package,
    /// By what [`Runner::build`] makes anew.
    Executable,
    Suite,
}

/// A runner's answer about a folder, with the file or setting that decided it for the debug log.
#[derive(Debug)]
pub enum Detection {
    Found(String),
    PassedOver(String),
}

impl Detection {
    pub(super) fn found(reason: impl Into<String>) -> Self {
        Self::Found(reason.into())
    }

    pub(super) fn passed_over(reason: impl Into<String>) -> Self {
        Self::PassedOver(reason.into())
    }

    /// The answer of `runner`, where only one of a language's runners is chosen for a folder.
    pub(super) fn of_choice(runner: &dyn Runner, chosen: &dyn Runner, reason: String) -> Self {
        if runner.name() == chosen.name() {
            Self::Found(reason)
        } else {
            Self::PassedOver(format!("{} is chosen, since {reason}", chosen.name()))
        }
    }

    pub(super) fn is_found(&self) -> bool {
        matches!(self, Self::Found(_))
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    pub ids: Vec<RunnerId>,
    /// Why the list may be short, as when the tests do not build.
    pub problem: Option<Problem>,
}
