//! One start of a runner: what it is asked to run, where, and for how long.

use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Suite;
use crate::analysis::formats::Places;
use crate::base::process::{self, Command, Finished, Observer, Stop};
use crate::base::types::{Result, RunnerId, digest, text};
use crate::base::workspace::{Snapshot, Workspace, replace_file};
use crate::engine::checkout::Checkout;

const MAX_LOGGED_COMMAND_BYTES: usize = 4000;

/// The cases that a call asked for: those under any path, and those with any id. With neither, all.
/// A keyword then narrows them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Selection {
    /// Files and folders, relative to the suite's folder.
    pub paths: Vec<String>,
    pub ids: Vec<RunnerId>,
    /// Text that a case's id must hold, in any letter case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyword: Option<String>,
}

impl Selection {
    pub fn of_ids(ids: Vec<RunnerId>) -> Self {
        Self {
            ids,
            ..Self::default()
        }
    }

    pub fn is_everything(&self) -> bool {
        self.paths.is_empty() && self.ids.is_empty() && self.keyword.is_none()
    }
}

/// What a caller can switch on for the first pass. Reruns have none of it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Switches {
    /// Stop soon after the first red case. The cases that are then left are no problem.
    pub fail_fast: bool,
    /// Rewrite snapshots, where [`super::Capabilities::updates_snapshots`] says that it can.
    pub update_snapshots: bool,
    /// The code was rewritten, so a linter that the suite's script starts would object to it.
    pub skips_linters: bool,
}

/// What a runner that selects by [`super::Granularity::Case`] is told beside its selection. It names
/// what to leave out, so that a test which nothing knows of yet still runs.
#[derive(Debug, Clone, Default)]
pub struct Guidance {
    /// Cases that are not run, and files that are not even collected.
    pub passed_over: Vec<RunnerId>,
    /// If there are any, no case of another file is run.
    pub only_files: Vec<RunnerId>,
    /// Groups of cases and files to run before the others. Each keeps the project's order.
    pub first: Vec<Vec<RunnerId>>,
    /// Whether to report what each case uses.
    pub traces: bool,
}

impl Guidance {
    pub const NONE: &Self = &Self {
        passed_over: Vec::new(),
        only_files: Vec::new(),
        first: Vec::new(),
        traces: false,
    };
}

/// What one invocation does with the selection.
#[derive(Debug, Clone, Copy)]
pub enum RunMode<'a> {
    Whole,
    /// Only these of its cases.
    Only(&'a [RunnerId]),
    /// All of it, in this order where the runner can be told one.
    InOrder(&'a [RunnerId]),
    /// Only these, one after another.
    Sequence(&'a [RunnerId]),
}

impl RunMode<'_> {
    pub(super) fn is_serial(self) -> bool {
        matches!(self, Self::Sequence(_))
    }
}

pub struct Invocation<'a> {
    pub workspace: &'a Workspace,
    pub tree: &'a Snapshot,
    pub suite: &'a Suite,
    pub selection: &'a Selection,
    pub guidance: &'a Guidance,
    pub mode: RunMode<'a>,
    pub switches: Switches,
    pub timeout: Duration,
    pub stop: &'a Stop,
    /// Where the output goes. Side files are named after it, so no invocation sees another's.
    pub log: PathBuf,
    /// Set when `workspace` is a checkout of the project.
    pub checkout: Option<&'a Checkout>,
}

impl Invocation<'_> {
    /// `argv` as a command in the suite's folder, with the suite's environment and deadline.
    pub(super) fn command(&self, argv: Vec<String>) -> Command {
        let mut command = Command::new(argv, &self.suite.folder, self.timeout);
        self.suite.give_environment(&mut command);
        if let Some(checkout) = self.checkout {
            checkout.isolate(&mut command);
        }
        command
    }

    /// Runs a command to its end, and adds its output to the log.
    pub(super) fn execute(
        &self,
        command: &Command,
        observer: &mut dyn Observer,
    ) -> Result<Finished> {
        tracing::debug!(
            "suite {}: starting `{}` in {}",
            self.suite.name,
            text::clip(&command.argv.join(" "), MAX_LOGGED_COMMAND_BYTES),
            command.cwd.display()
        );
        process::run(command, &self.log, self.stop, observer)
    }

    /// The files and folders to run, from the suite's folder. With no paths and no ids, all is run.
    pub(super) fn wanted_paths(&self) -> &[String] {
        match self.mode {
            RunMode::Only(_) | RunMode::Sequence(_) => &[],
            RunMode::Whole | RunMode::InOrder(_) => &self.selection.paths,
        }
    }

    /// The cases to run, beside those under `wanted_paths`.
    pub(super) fn wanted_ids(&self) -> &[RunnerId] {
        match self.mode {
            RunMode::Only(ids) | RunMode::Sequence(ids) => ids,
            RunMode::Whole | RunMode::InOrder(_) => &self.selection.ids,
        }
    }

    /// Text that the ids of the wanted cases hold, in any letter case. A runner uses it to run less,
    /// and may still run too much: the engine drops the results that do not match.
    pub(super) fn wanted_keyword(&self) -> Option<&str> {
        match self.mode {
            RunMode::Only(_) | RunMode::Sequence(_) => None,
            RunMode::Whole | RunMode::InOrder(_) => self.selection.keyword.as_deref(),
        }
    }

    /// Whether a file, given from the project root, is at or under one of `wanted_paths`.
    pub(super) fn wants_file(&self, file: &str) -> bool {
        let file = self.workspace.root().join(file);
        self.wanted_paths()
            .iter()
            .any(|path| file.starts_with(self.suite.folder.join(path)))
    }

    pub(super) fn places(&self) -> Places<'_> {
        Places::new(self.workspace, &self.suite.folder)
    }

    /// The suite's files, from its folder, without those of the suites nested in it.
    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        let folder = self
            .workspace
            .relative(&self.suite.folder)
            .unwrap_or_default();
        let nested = &self.suite.nested;
        self.tree
            .files()
            .filter_map(move |(file, _)| file.below(&folder))
            .filter(|file| {
                !nested
                    .iter()
                    .any(|inner| Path::new(file).starts_with(inner))
            })
    }

    /// The files that lead these ids. Empty when any id starts with something else, as a shortened
    /// one does, since that test could be in any file.
    pub(super) fn files_leading<'id>(&self, ids: &'id [RunnerId]) -> Vec<&'id str> {
        let files: Vec<_> = ids.iter().map(RunnerId::container).collect();
        if files
            .iter()
            .all(|file| self.files().any(|own| own == *file))
        {
            files
        } else {
            Vec::new()
        }
    }

    /// Writes a runner's bundled files, given as name and source, and returns their folder. Each
    /// version has its own, as several servers may share a project.
    pub(super) fn install(&self, bundle: &[(&str, &str)]) -> Result<PathBuf> {
        let version = digest(bundle.iter().map(|(_, source)| source));
        let folder = self
            .workspace
            .state_dir()
            .join("reporters")
            .join(&version[..12]);
        for (name, source) in bundle {
            let path = folder.join(name);
            if !std::fs::read(&path).is_ok_and(|installed| installed == source.as_bytes()) {
                replace_file(&path, source.as_bytes())?;
            }
        }
        Ok(folder)
    }

    /// A path beside the log, for a file that only this invocation uses.
    pub(super) fn side_file(&self, extension: &str) -> PathBuf {
        self.log.with_extension(extension)
    }
}
