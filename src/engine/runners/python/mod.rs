//! pytest, unittest and Django, through bundled Python. An id is `FILE::Class::test`, from the suite's
//! folder.

mod control;
mod django;
mod interpreter;
mod project;
mod task_files;

use std::collections::BTreeSet;
use std::time::Duration;

use super::events::{self, EventSummary};
use super::folder::read_if_text;
use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink, Suite, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::process::{Command, Ending};
use crate::base::types::{Problem, ProblemCode, Result, RunnerId};
use crate::base::workspace::Workspace;
use control::Control;

const BUNDLE: &[(&str, &str)] = &[
    (
        "startup/sitecustomize.py",
        include_str!("startup/sitecustomize.py"),
    ),
    ("testloop_common.py", include_str!("testloop_common.py")),
    ("testloop_django.py", include_str!("testloop_django.py")),
    ("testloop_failures.py", include_str!("testloop_failures.py")),
    ("testloop_loading.py", include_str!("testloop_loading.py")),
    ("testloop_pytest.py", include_str!("testloop_pytest.py")),
    (
        "testloop_pytest_results.py",
        include_str!("testloop_pytest_results.py"),
    ),
    (
        "testloop_pytest_trace.py",
        include_str!("testloop_pytest_trace.py"),
    ),
    ("testloop_trace.py", include_str!("testloop_trace.py")),
    ("testloop_results.py", include_str!("testloop_results.py")),
    ("testloop_suites.py", include_str!("testloop_suites.py")),
    ("testloop_unittest.py", include_str!("testloop_unittest.py")),
    ("testloop_writes.py", include_str!("testloop_writes.py")),
];
const EXIT_NO_TESTS: i32 = 5;
const SIGNS_OF_NO_PYTEST: &[&str] = &[
    "No module named pytest",
    "No module named 'pytest'",
    "pytest: command not found",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Python {
    Pytest,
    Unittest,
    Django,
}

impl Runner for Python {
    fn name(&self) -> &'static str {
        match self {
            Self::Pytest => "pytest",
            Self::Unittest => "unittest",
            Self::Django => "django",
        }
    }

    fn id_scheme(&self) -> IdScheme {
        match self {
            Self::Pytest => IdScheme::Pytest,
            Self::Unittest | Self::Django => IdScheme::Unittest,
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("python"),
            can_select: true,
            ids_start_with_file: true,
            updates_snapshots: *self == Self::Pytest,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: false,
            granularity: Granularity::Case,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        project::SUITE_MANIFESTS
    }

    fn detect(&self, folder: &Folder) -> Detection {
        project::detect(folder, *self)
    }

    fn covers(&self, outer: &Suite, inner: &Suite) -> bool {
        *self == Self::Pytest && project::pytest_covers(outer, inner)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        match self {
            Self::Pytest => [
                interpreter::pytest_command(folder),
                task_files::pytest_arguments(folder),
            ]
            .concat(),
            Self::Unittest => interpreter::with_module(interpreter::of(folder), "unittest"),
            Self::Django => {
                let arguments = django::arguments(folder);
                let arguments = arguments.unwrap_or_else(|| strings(["manage.py", "test"]));
                [interpreter::of(folder), arguments].concat()
            }
        }
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let control = Control::for_listing(invocation);
        let targets = invocation.files_leading(wanted);
        let mut unloadable = Vec::new();
        let summary = self.launch(invocation, control, &targets, &mut unloadable)?;
        let mut ids = summary.listed;
        ids.extend(unloadable.into_iter().map(|trial| trial.case));
        Ok(Listing {
            ids,
            problem: summary.outcome.problems.into_iter().next(),
        })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let selection = invocation.selection;
        // Reruns keep these arguments, since pytest finds its configuration from them.
        let mut targets: Vec<_> = selection.paths.iter().map(String::as_str).collect();
        targets.extend(selection.ids.iter().map(RunnerId::container));
        let summary = self.launch(invocation, Control::for_run(invocation), &targets, sink)?;
        let mut outcome = summary.outcome;
        outcome.trace = control::take_trace(invocation);
        if selection.is_everything() && invocation.suite.config.command.is_none() {
            let note = task_files::note_on_checkers(&invocation.suite.folder);
            outcome.notes.extend(note);
        }
        Ok(outcome)
    }
}

/// The command that starts the project's own Python.
pub fn python_of(workspace: &Workspace) -> Vec<String> {
    interpreter::of(&Folder::new(workspace.root(), "", &[]))
}

impl Python {
    /// `targets` are the files and folders for pytest to collect. With none, it chooses its own.
    fn launch<'a>(
        self,
        invocation: &'a Invocation,
        mut control: Control<'a>,
        targets: &[&str],
        sink: &mut dyn Sink,
    ) -> Result<EventSummary> {
        if self != Self::Pytest {
            control.files = invocation
                .files()
                .filter(|file| is_loaded_by_unittest(invocation, file))
                .collect();
        }
        let argv = match self {
            Self::Pytest => pytest_argv(invocation, &control, targets),
            Self::Unittest => unittest_argv(&invocation.suite.command),
            Self::Django => invocation.suite.command.clone(),
        };
        let mut command = self.command(invocation, argv)?;
        command.set_env("TESTLOOP_CONTROL", control.write(invocation)?);

        let mut summary = events::follow(invocation, &command, sink)?;
        refuse_missing_pytest(invocation, &summary)?;
        let outcome = &mut summary.outcome;
        if outcome.finished.ending == Ending::Exited(EXIT_NO_TESTS) {
            // That nothing ran is plain from the results, and is judged there.
            outcome.finished.ending = Ending::Exited(0);
        }
        // A configured command may be a wrapper that writes files of its own.
        outcome.wrote.are_complete &= invocation.suite.config.command.is_none();
        Ok(summary)
    }

    /// `argv` as a command that can import the bundled modules.
    fn command(self, invocation: &Invocation, argv: Vec<String>) -> Result<Command> {
        let bundle = invocation.install(BUNDLE)?;
        let mut search_path =
            Vec::from_iter((self == Self::Django).then(|| bundle.join("startup")));
        search_path.push(bundle);
        if invocation.checkout.is_some() {
            // A checkout's own sources must come before an editable install of the project.
            search_path.push(invocation.suite.folder.join("src"));
        }
        if let Some(inherited) = invocation
            .suite
            .variable("PYTHONPATH")
            .filter(|paths| !paths.is_empty())
        {
            search_path.extend(std::env::split_paths(&inherited));
        }
        let search_path = std::env::join_paths(search_path).map_err(|_| {
            Problem::new(
                ProblemCode::UnsupportedPath,
                "the project's path holds a colon, which PYTHONPATH cannot carry",
                "Move or rename the project's folder.",
            )
        })?;
        let mut command = invocation.command(argv);
        command.set_env("PYTHONPATH", search_path);
        // Python trusts cached bytecode while a file keeps its size and its time in whole seconds, so
        // bytecode written just after an edit could outlive the next one.
        if invocation.checkout.is_some() || has_just_been_edited(invocation) {
            command.set_env("PYTHONDONTWRITEBYTECODE", "1");
        }
        Ok(command)
    }
}

fn pytest_argv(invocation: &Invocation, control: &Control, targets: &[&str]) -> Vec<String> {
    let suite = invocation.suite;
    let mut argv = suite.command.clone();
    argv.extend(strings([
        "-p",
        "testloop_pytest",
        "--continue-on-collection-errors",
        "--color=no",
        "--tb=short",
    ]));
    for folder in &suite.nested {
        argv.push(format!("--ignore={folder}"));
    }
    if control.list {
        argv.push("--collect-only".to_owned());
    }
    // The leading dot keeps a name from being read as an option or as a file of arguments.
    let existing: BTreeSet<_> = targets
        .iter()
        .filter(|target| suite.folder.join(target).exists())
        .map(|target| format!("./{target}"))
        .collect();
    argv.extend(existing);
    argv
}

/// The command with the bundled module in place of `unittest`. It may also be the Python alone.
fn unittest_argv(command: &[String]) -> Vec<String> {
    let mut argv = command.to_vec();
    match argv.windows(2).position(|pair| pair == ["-m", "unittest"]) {
        Some(place) => argv[place + 1] = "testloop_unittest".to_owned(),
        None => {
            argv.truncate(argv.iter().take_while(|word| *word != "-m").count());
            argv = interpreter::with_module(argv, "testloop_unittest");
        }
    }
    argv
}

/// Discovery also loads the tests in a package's own file.
fn is_loaded_by_unittest(invocation: &Invocation, file: &str) -> bool {
    if !file.ends_with("/__init__.py") {
        return project::is_test(file);
    }
    let source = read_if_text(&invocation.suite.folder.join(file)).unwrap_or_default();
    source.contains("TestCase)") || source.contains("def load_tests")
}

fn refuse_missing_pytest(invocation: &Invocation, summary: &EventSummary) -> Result<()> {
    let output = &summary.outcome.finished.last_output;
    if summary.began || !SIGNS_OF_NO_PYTEST.iter().any(|sign| output.contains(sign)) {
        return Ok(());
    }
    Err(Problem::new(
        ProblemCode::RunnerMissing,
        format!(
            "pytest is not installed where `{}` looks for it",
            invocation.suite.command.join(" ")
        ),
        "Install pytest in the project's environment, or set `command` in testloop.toml.",
    ))
}

fn has_just_been_edited(invocation: &Invocation) -> bool {
    let now = jiff::Timestamp::now();
    invocation
        .tree
        .files()
        .any(|(path, stamp)| path.extension() == "py" && stamp.age(now) < Duration::from_secs(1))
}
