//! Adapters that start a test runner and report what it did. They observe, and judge nothing.

mod cargo;
mod command;
mod detect;
mod events;
mod go;
mod javascript;
mod nextest;
mod options;
mod python;
mod suite;
mod wanted;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use detect::{Folder, Suggestion, suggestions, unrun};
pub use python::python_of;
pub use suite::{Suite, SuiteSpec, find_suites, no_suites};
use wanted::Wanted;

use crate::formats::Places;
use crate::model::{Failure, FailureKind, Outcome, Problem, Result, Trial, digest};
use crate::process::{Command, Ending, Finished, Stop};
use crate::workspace::config::SuiteConfig;
use crate::workspace::{Snapshot, Workspace, replace_file};

const RUNNERS: &[&dyn Runner] = &[
    &python::Python::Pytest,
    &python::Python::Unittest,
    &cargo::Cargo,
    &nextest::Nextest,
    &javascript::JavaScript::Vitest,
    &javascript::JavaScript::Jest,
    &javascript::JavaScript::Node,
    &go::Go,
    &command::AnyCommand,
];

/// Ids here are the runner's own, without the suite's name.
pub trait Runner: Sync {
    /// Its name in testloop.toml, and the name of the suite that it detects.
    fn name(&self) -> &'static str;

    fn detects(&self, _folder: &Folder) -> bool {
        false
    }

    /// Checks the keys that only this runner gives meaning to.
    fn validate(&self, name: &str, config: &SuiteConfig) -> Result<()> {
        suite::refuse_command_keys(name, config)
    }

    /// The command to use when testloop.toml gives none.
    fn default_command(&self, folder: &Folder) -> Vec<String>;

    /// Extensions of the files that hold its tests. With none, it can only run a suite whole.
    fn test_extensions(&self) -> &'static [&'static str];

    /// The ids of the suite's cases, without running them. `wanted` may narrow the search.
    fn list(&self, start: &Start, wanted: &[&str]) -> Result<Listing>;

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing>;
}

/// The cases that a call asked for: those under any path, and those with any id. Empty means all.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// Files and folders, relative to the suite's folder.
    pub paths: Vec<String>,
    pub ids: Vec<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.paths.is_empty() && self.ids.is_empty()
    }
}

/// What one start does with the selection.
#[derive(Debug, Clone, Copy)]
pub enum Focus<'a> {
    Whole,
    /// Only these of its cases.
    Only(&'a [String]),
    /// All of it, in this order where the runner can be told one.
    InOrder(&'a [String]),
    /// Only these, one after another.
    Sequence(&'a [String]),
}

impl Focus<'_> {
    fn is_serial(self) -> bool {
        matches!(self, Self::Sequence(_))
    }
}

/// One start of a runner.
pub struct Start<'a> {
    pub workspace: &'a Workspace,
    pub tree: &'a Snapshot,
    pub suite: &'a Suite,
    pub selection: &'a Selection,
    pub focus: Focus<'a>,
    pub timeout: Duration,
    pub stop: &'a Stop,
    /// Where the output goes. Scratch files are named after it, so no start sees another's.
    pub log: PathBuf,
    /// The real project, when `workspace` is a scratch checkout of it.
    pub original_root: Option<&'a Path>,
}

impl Start<'_> {
    fn command(&self, argv: Vec<String>) -> Command {
        let mut command = Command::new(argv, &self.suite.folder, self.timeout);
        command.pass_env.clone_from(&self.suite.config.pass_env);
        if let Some(project) = self.original_root {
            command.spare(project);
        }
        command
    }

    /// The paths and the ids to run. With neither, everything is.
    fn wanted(&self) -> (&[String], &[String]) {
        match self.focus {
            Focus::Only(ids) | Focus::Sequence(ids) => (&[], ids),
            Focus::Whole | Focus::InOrder(_) => (&self.selection.paths, &self.selection.ids),
        }
    }

    fn places(&self) -> Places<'_> {
        Places::new(self.workspace, &self.suite.folder)
    }

    /// The suite's own files, from its folder.
    fn files(&self) -> impl Iterator<Item = &str> {
        let folder = self
            .workspace
            .relative(&self.suite.folder)
            .unwrap_or_default();
        let files = self
            .tree
            .files()
            .filter_map(move |(file, _)| Path::new(file).strip_prefix(&folder).ok()?.to_str());
        files.filter(|file| {
            !self
                .suite
                .nested
                .iter()
                .any(|nested| Path::new(file).starts_with(nested))
        })
    }

    fn has_file(&self, file: &str) -> bool {
        self.files().any(|own| own == file)
    }

    /// Writes a runner's bundled files, and returns their folder. Each version has its own, as
    /// several servers may share a project.
    fn install(&self, bundle: &[(&str, &str)]) -> Result<PathBuf> {
        let version = digest(bundle.iter().map(|(_, source)| source));
        let folder = self
            .workspace
            .state_dir()
            .join("reporters")
            .join(&version[..12]);
        for (name, source) in bundle {
            if std::fs::read(folder.join(name)).ok().as_deref() != Some(source.as_bytes()) {
                replace_file(&folder.join(name), source.as_bytes())?;
            }
        }
        Ok(folder)
    }

    fn scratch_file(&self, extension: &str) -> PathBuf {
        self.log.with_extension(extension)
    }
}

/// Takes results as they arrive.
pub trait Sink {
    fn planned(&mut self, _cases: usize) {}
    fn trial(&mut self, trial: Trial);
    /// Called regularly, so that results so far can be stored.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Sink for Vec<Trial> {
    fn trial(&mut self, trial: Trial) {
        self.push(trial);
    }
}

/// How a start ended: the facts from which green is proven.
#[derive(Debug)]
pub struct Closing {
    pub finished: Finished,
    /// The runner said that it was done, as opposed to merely exiting.
    pub closed: bool,
    /// Planned cases with no result.
    pub unfinished: usize,
    /// A case outside the selection ran along and failed, which explains a failing exit status.
    pub red_outside_selection: bool,
    pub problems: Vec<Problem>,
    /// Cases that the deadline cut off, and that had not taken longer than others.
    pub cut_short: Vec<String>,
    pub wrote: Writes,
    /// In a scratch checkout: files of the real project that were loaded instead of its own.
    pub foreign_code: Vec<String>,
}

impl Closing {
    fn new(finished: Finished) -> Self {
        Self {
            finished,
            closed: false,
            unfinished: 0,
            red_outside_selection: false,
            problems: Vec::new(),
            cut_short: Vec::new(),
            wrote: Writes::default(),
            foreign_code: Vec::new(),
        }
    }

    /// The trial of a case that was running when its process ended, if that was the case's doing.
    fn cut_off(&mut self, id: &str, ending: Ending, pace: &Pace) -> Option<Trial> {
        let failure = match ending {
            Ending::Stopped(_) => return None,
            Ending::TimedOut(_) if pace.has_stalled() => {
                Failure::new(FailureKind::Timeout, "still running at the deadline")
            }
            Ending::TimedOut(_) => {
                self.cut_short.push(id.to_owned());
                return None;
            }
            _ => Failure::new(
                FailureKind::Crash,
                format!("the runner {ending} before this test had a result"),
            ),
        };
        Some(Trial::red(id, Outcome::Error, failure))
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    pub ids: Vec<String>,
    /// Why the list may be short, as when the tests do not build.
    pub problem: Option<Problem>,
}

/// Files that the runner or the tests are known to have written.
#[derive(Debug, Default)]
pub struct Writes {
    /// From the project root.
    pub paths: Vec<String>,
    /// Only native code could have written any other.
    pub are_complete: bool,
}

/// How quickly cases have been finishing, to tell one that hangs from a suite that is merely long.
#[derive(Debug, Default, Clone, Copy)]
struct Pace {
    last_step: Option<Instant>,
    longest_step: Duration,
}

impl Pace {
    fn step(&mut self) {
        let took = self
            .last_step
            .replace(Instant::now())
            .map(|last| last.elapsed());
        self.longest_step = self.longest_step.max(took.unwrap_or_default());
    }

    fn has_stalled(&self) -> bool {
        let patience = (self.longest_step * 2).max(Duration::from_millis(500));
        self.last_step.is_none_or(|last| last.elapsed() > patience)
    }
}

/// The file that leads an id.
fn file_of(id: &str) -> &str {
    id.split_once("::").map_or(id, |(file, _)| file)
}

fn strings<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> Vec<String> {
    items
        .into_iter()
        .map(|item| item.as_ref().to_owned())
        .collect()
}

/// The runner's last words, as the end of a problem's message.
pub fn with_last_output(message: &str, finished: &Finished) -> String {
    match finished.last_output.as_str() {
        "" => format!("{message}, and printed nothing"),
        output => format!("{message}. Its output ends:\n{output}"),
    }
}
