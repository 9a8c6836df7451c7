//! pytest and unittest, through bundled Python. An id is `FILE::Class::test`, from the suite's folder.

mod project;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::events::{self, Followed};
use super::{Closing, Focus, Folder, Listing, Runner, Sink, Start, file_of, strings};
use crate::model::{IoContext, Problem, Result};
use crate::process::{Command, Ending};

const BUNDLE: &[(&str, &str)] = &[
    ("testloop_common.py", include_str!("testloop_common.py")),
    ("testloop_pytest.py", include_str!("testloop_pytest.py")),
    ("testloop_unittest.py", include_str!("testloop_unittest.py")),
];
const EXIT_NO_TESTS: i32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Python {
    Pytest,
    Unittest,
}

/// What the Python side is told.
#[derive(Default, Serialize)]
struct Control<'a> {
    root: PathBuf,
    original_root: Option<&'a Path>,
    events: PathBuf,
    /// Whether to run only what `paths` and `ids` name.
    narrow: bool,
    paths: Vec<&'a str>,
    ids: Vec<&'a str>,
    /// Files that failed to load before. Loading is then the case, and passes if it works.
    load_only: &'a [String],
    order: &'a [String],
    serial: bool,
    list: bool,
    /// The files for unittest to load.
    files: Vec<&'a str>,
}

impl Runner for Python {
    fn name(&self) -> &'static str {
        if *self == Self::Pytest {
            "pytest"
        } else {
            "unittest"
        }
    }

    fn detects(&self, folder: &Folder) -> bool {
        project::runner_of(folder) == Some(*self)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        project::command(folder, *self)
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn list(&self, start: &Start, wanted: &[&str]) -> Result<Listing> {
        let files: Vec<_> = wanted.iter().map(|id| file_of(id)).collect();
        let targets = if files.iter().all(|file| start.has_file(file)) {
            files
        } else {
            Vec::new()
        };
        let mut unloadable = Vec::new();
        let followed = self.launch(
            start,
            Control {
                list: true,
                ..Control::default()
            },
            &targets,
            &mut unloadable,
        )?;
        let ids = followed
            .listed
            .into_iter()
            .chain(unloadable.into_iter().map(|trial| trial.case))
            .collect();
        Ok(Listing {
            ids,
            problem: followed.closing.problems.into_iter().next(),
        })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let selected = start.selection.ids.iter().map(String::as_str);
        let (ids, whole_files): (Vec<_>, Vec<_>) = selected.partition(|id| id.contains("::"));
        let paths: Vec<_> = start
            .selection
            .paths
            .iter()
            .map(String::as_str)
            .chain(whole_files)
            .collect();
        // Reruns keep these arguments, since pytest finds its configuration from them.
        let targets: Vec<_> = paths
            .iter()
            .copied()
            .chain(ids.iter().map(|id| file_of(id)))
            .collect();
        let narrow = !start.selection.is_everything();
        let control = match start.focus {
            Focus::Only(only) | Focus::Sequence(only) => Control {
                narrow: true,
                ids: only.iter().map(String::as_str).collect(),
                load_only: only,
                order: only,
                serial: start.focus.is_serial(),
                ..Control::default()
            },
            Focus::Whole => Control {
                narrow,
                paths,
                ids,
                ..Control::default()
            },
            Focus::InOrder(order) => Control {
                narrow,
                paths,
                ids,
                order,
                ..Control::default()
            },
        };
        Ok(self.launch(start, control, &targets, sink)?.closing)
    }
}

/// The command that starts the project's own Python.
pub fn python_of(workspace: &crate::workspace::Workspace) -> Vec<String> {
    let mut command = project::command(&Folder::new(workspace.root(), "", &[]), Python::Unittest);
    command.truncate(command.len() - ["-m", "unittest"].len());
    command
}

impl Python {
    fn launch<'a>(
        self,
        start: &'a Start,
        mut control: Control<'a>,
        targets: &[&str],
        sink: &mut dyn Sink,
    ) -> Result<Followed> {
        let mut argv = start.suite.command.clone();
        if self == Self::Pytest {
            argv.extend(strings([
                "-p",
                "testloop_pytest",
                "--continue-on-collection-errors",
                "--color=no",
                "--tb=short",
            ]));
            argv.extend(
                start
                    .suite
                    .nested
                    .iter()
                    .map(|folder| format!("--ignore={folder}")),
            );
            argv.extend(control.list.then(|| "--collect-only".to_owned()));
            let existing = targets
                .iter()
                .filter(|target| start.suite.folder.join(target).exists());
            // The leading dot keeps a name from being read as an option or as a file of arguments.
            argv.extend(
                existing
                    .map(|target| format!("./{target}"))
                    .collect::<BTreeSet<_>>(),
            );
        } else {
            argv.truncate(
                argv.iter()
                    .position(|argument| argument == "-m")
                    .unwrap_or(argv.len()),
            );
            argv.extend(strings(["-m", "testloop_unittest"]));
            let wanted: Vec<_> = control
                .paths
                .iter()
                .copied()
                .chain(control.ids.iter().map(|id| file_of(id)))
                .collect();
            let is_wanted = |file: &&str| {
                !control.narrow || wanted.iter().any(|path| Path::new(file).starts_with(path))
            };
            // Discovery also loads the tests in a package's own file.
            let holds_tests = |file: &str| {
                let text =
                    std::fs::read_to_string(start.suite.folder.join(file)).unwrap_or_default();
                text.contains("TestCase)") || text.contains("def load_tests")
            };
            let is_test = |file: &&str| {
                project::is_test(file) || file.ends_with("/__init__.py") && holds_tests(file)
            };
            control.files = start.files().filter(is_test).filter(is_wanted).collect();
        }
        (control.root, control.original_root) =
            (start.workspace.root().to_owned(), start.original_root);
        control.events = events::path(start);
        let control_file = start.scratch_file("control");
        std::fs::write(
            &control_file,
            serde_json::to_vec(&control).map_err(Problem::internal)?,
        )
        .doing("write", &control_file)?;
        let mut command = command(start, argv)?;
        command.set_env("TESTLOOP_CONTROL", control_file);

        let mut followed = events::follow(start, &command, sink)?;
        let closing = &mut followed.closing;
        if closing.finished.ending == Ending::Exited(EXIT_NO_TESTS) {
            // That nothing ran is plain from the results, and is judged there.
            closing.finished.ending = Ending::Exited(0);
        }
        // A configured command may be a wrapper that writes files of its own.
        closing.wrote.are_complete &= start.suite.config.command.is_none();
        let missing = [
            "No module named pytest",
            "No module named 'pytest'",
            "pytest: command not found",
        ];
        if !followed.began
            && missing
                .iter()
                .any(|sign| closing.finished.last_output.contains(sign))
        {
            return Err(Problem::new(
                "runner-missing",
                format!(
                    "pytest is not installed where `{}` looks for it",
                    start.suite.command.join(" ")
                ),
                "Install pytest in the project's environment, or set `command` in testloop.toml.",
            ));
        }
        Ok(followed)
    }
}

fn command(start: &Start, argv: Vec<String>) -> Result<Command> {
    let mut command = start.command(argv);
    let mut search_path = vec![start.install(BUNDLE)?];
    // In a scratch checkout, its own sources must come before an editable install of the project.
    search_path.extend(start.original_root.map(|_| start.suite.folder.join("src")));
    let inherited = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
    search_path.extend(inherited.iter().flat_map(std::env::split_paths));
    let search_path = std::env::join_paths(search_path).map_err(|_| {
        let cause = "the project's path holds a colon, which PYTHONPATH cannot carry";
        Problem::new(
            "unsupported-path",
            cause,
            "Move or rename the project's folder.",
        )
    })?;
    command.set_env("PYTHONPATH", search_path);

    // Python trusts cached bytecode while a file keeps its size and its time in whole seconds, so
    // bytecode written just after an edit could outlive the next one.
    let now = jiff::Timestamp::now();
    let mut sources = start.tree.files().filter(|(path, _)| path.ends_with(".py"));
    if start.original_root.is_some()
        || sources.any(|(_, stamp)| stamp.age(now) < Duration::from_secs(1))
    {
        command.set_env("PYTHONDONTWRITEBYTECODE", "1");
    }
    Ok(command)
}
