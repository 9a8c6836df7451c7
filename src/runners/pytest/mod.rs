//! pytest, through a bundled plug-in. An id is the node id, from the suite's folder.

mod events;
mod project;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::{Closing, Focus, Listing, Runner, Sink, Start, strings, with_last_output};
use crate::model::{IoContext, Problem, Result, digest};
use crate::process::{self, Command, Ending};
use crate::workspace::replace_file;
use events::EventReader;

const PLUGIN_MODULE: &str = "testloop_pytest";
const PLUGIN_SOURCE: &str = include_str!("testloop_pytest.py");
const EXIT_NO_TESTS: i32 = 5;

pub struct Pytest;

/// What the plug-in is told.
#[derive(Default, Serialize)]
struct Control<'a> {
    root: PathBuf,
    events: PathBuf,
    /// Whether to run only what `paths` and `ids` name.
    narrow: bool,
    paths: Vec<&'a str>,
    ids: Vec<&'a str>,
    /// Files that failed to load before. Loading is then the case, and passes if it works.
    load_only: &'a [String],
    order: &'a [String],
    list: bool,
}

impl Runner for Pytest {
    fn name(&self) -> &'static str {
        "pytest"
    }

    fn detects(&self, folder: &Path) -> bool {
        project::uses_pytest(folder)
    }

    fn default_command(&self, folder: &Path) -> Vec<String> {
        project::command(folder)
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["py"]
    }

    fn list(&self, start: &Start, wanted: &[&str]) -> Result<Listing> {
        let files: Vec<_> = wanted.iter().map(|id| file_of(id)).collect();
        let all_name_files = files.iter().all(|file| is_file_of_suite(start, file));
        let control = Control { list: true, ..Control::default() };
        let mut unloadable = Vec::new();
        let targets = if all_name_files { files } else { Vec::new() };
        let (closing, mut ids) = launch(start, control, &targets, &mut unloadable)?;
        ids.extend(unloadable.into_iter().map(|trial| trial.case));
        let problem = closing.problems.into_iter().next();
        Ok(Listing { ids, problem })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let selected = start.selection.ids.iter().map(String::as_str);
        let (ids, whole_files): (Vec<_>, Vec<_>) = selected.partition(|id| id.contains("::"));
        let paths: Vec<_> =
            start.selection.paths.iter().map(String::as_str).chain(whole_files).collect();
        // Reruns keep these arguments, since pytest finds its configuration from them.
        let targets: Vec<_> =
            paths.iter().copied().chain(ids.iter().map(|id| file_of(id))).collect();
        let narrow = !start.selection.is_everything();
        let control = match start.focus {
            Focus::Only(only) => Control {
                narrow: true,
                ids: only.iter().map(String::as_str).collect(),
                load_only: only,
                ..Control::default()
            },
            Focus::Whole => Control { narrow, paths, ids, ..Control::default() },
            Focus::InOrder(order) => Control { narrow, paths, ids, order, ..Control::default() },
        };
        Ok(launch(start, control, &targets, sink)?.0)
    }
}

fn file_of(id: &str) -> &str {
    id.split_once("::").map_or(id, |(file, _)| file)
}

fn is_file_of_suite(start: &Start, file: &str) -> bool {
    let path = start.suite.folder.join(file);
    path.is_file() && start.workspace.confine("tests", &path.to_string_lossy()).is_ok()
}

/// Starts pytest once. Also returns the ids that it listed, if it was asked to.
fn launch(
    start: &Start,
    mut control: Control,
    targets: &[&str],
    sink: &mut dyn Sink,
) -> Result<(Closing, Vec<String>)> {
    control.root = start.workspace.root().to_owned();
    control.events = start.scratch_file("events");
    let control_file = start.scratch_file("control");
    let json = serde_json::to_vec(&control).map_err(Problem::internal)?;
    std::fs::write(&control_file, json).doing("write", &control_file)?;

    let mut command = command(start, targets)?;
    command.set_env("TESTLOOP_PYTEST_CONTROL", control_file);
    if control.list {
        command.argv.push("--collect-only".to_owned());
    }
    let mut reader = EventReader::create(&control.events, sink)?;
    let mut finished = process::run(&command, &start.log, start.stop, &mut reader)?;
    if finished.ending == Ending::Exited(EXIT_NO_TESTS) {
        // That nothing ran is plain from the results, and is judged there.
        finished.ending = Ending::Exited(0);
    }
    let (mut closing, listed, began) = reader.close(finished)?;
    // A configured command may be a wrapper that writes files of its own.
    closing.wrote.are_complete &= start.suite.config.command.is_none();
    if !began && matches!(closing.finished.ending, Ending::Exited(_) | Ending::Signalled(_)) {
        closing.problems.push(did_not_start(start, &closing)?);
    }
    Ok((closing, listed))
}

fn command(start: &Start, targets: &[&str]) -> Result<Command> {
    let mut argv = start.suite.command.clone();
    argv.extend(strings([
        "-p",
        PLUGIN_MODULE,
        "--continue-on-collection-errors",
        "--color=no",
        "--tb=short",
    ]));
    let existing = targets.iter().filter(|target| start.suite.folder.join(target).exists());
    // The leading dot keeps a name from being read as an option or as a file of arguments.
    argv.extend(existing.map(|target| format!("./{target}")).collect::<BTreeSet<_>>());
    let mut command = start.command(argv);

    let mut search_path = vec![install_plugin(start)?];
    let inherited = std::env::var_os("PYTHONPATH").filter(|paths| !paths.is_empty());
    search_path.extend(inherited.iter().flat_map(std::env::split_paths));
    let search_path = std::env::join_paths(search_path).map_err(|_| {
        let cause = "the project's path holds a colon, which PYTHONPATH cannot carry";
        Problem::new("unsupported-path", cause, "Move or rename the project's folder.")
    })?;
    command.set_env("PYTHONPATH", search_path);

    // Python trusts cached bytecode while a file keeps its size and its time in whole seconds, so
    // bytecode written just after an edit could outlive the next one.
    let now = jiff::Timestamp::now();
    let mut sources = start.tree.files().filter(|(path, _)| path.ends_with(".py"));
    if sources.any(|(_, stamp)| stamp.age(now) < Duration::from_secs(1)) {
        command.set_env("PYTHONDONTWRITEBYTECODE", "1");
    }
    Ok(command)
}

/// Returns the plug-in's folder. Each version has its own, as several servers may share a project.
fn install_plugin(start: &Start) -> Result<PathBuf> {
    let folder = start.workspace.state_dir().join("pytest").join(&digest([PLUGIN_SOURCE])[..12]);
    let file = folder.join(PLUGIN_MODULE).with_extension("py");
    if std::fs::read(&file).ok().as_deref() != Some(PLUGIN_SOURCE.as_bytes()) {
        replace_file(&file, PLUGIN_SOURCE.as_bytes())?;
    }
    Ok(folder)
}

/// Explains a pytest that ended before it reported anything. A missing pytest is a refusal.
fn did_not_start(start: &Start, closing: &Closing) -> Result<Problem> {
    let output = &closing.finished.last_output;
    let command = start.suite.command.join(" ");
    let missing =
        ["No module named pytest", "No module named 'pytest'", "pytest: command not found"];
    if missing.iter().any(|sign| output.contains(sign)) {
        return Err(Problem::new(
            "runner-missing",
            format!("pytest is not installed where `{command}` looks for it"),
            "Install pytest in the project's environment, or set `command` in testloop.toml.",
        ));
    }
    let remedy = if output.contains(PLUGIN_MODULE) {
        "The command must run pytest 7 or later, and pass on its arguments and PYTHONPATH (no `python -I`)."
    } else {
        "Fix what the output shows, then run again."
    };
    let cause = format!("`{command}` {} before it collected any test", closing.finished.ending);
    Ok(Problem::new("runner-failed", with_last_output(&cause, &closing.finished), remedy))
}
