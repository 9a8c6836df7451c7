//! Chooses the commands that become checks.
//!
//! CI's own commands come first, as they are written. A task that CI does not name follows if it
//! starts a tool that nothing else does, so `make check` is dropped where `make lint` and the test
//! suite do all of it. Tests are left to a detected suite, unless they run in another configuration.

mod steps;
mod suites;
mod uncalled;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::definitions::TaskRunner;
use super::effects::{Checker, Effects, Resolver, TaskId};
use super::programs::name_parts;
use super::{Files, Kind, Obstacle, PathFilter, Pipelines, as_glob, github, gitlab, members};
use crate::base::types::{name_of, text};

/// A task or a step with such a word in its name is no check, whatever else its name says.
const OTHER_WORK: &[&str] = &[
    "bench",
    "cache",
    "checkout",
    "clean",
    "comment",
    "configure",
    "dev",
    "download",
    "ensure",
    "fix",
    "generate",
    "install",
    "prepare",
    "report",
    "serve",
    "set",
    "setup",
    "start",
    "update",
    "watch",
];

/// A suite that testloop runs itself.
pub struct KnownSuite {
    pub name: String,
    pub runner: String,
    pub folder: String,
}

/// A command that is fit to be a check.
#[derive(Debug)]
pub struct Task {
    pub name: String,
    pub kind: Kind,
    pub command: Vec<String>,
    pub folder: String,
    pub source: String,
    pub is_advisory: bool,
    /// Empty where any change starts it.
    pub filters: BTreeSet<PathFilter>,
    checkers: BTreeSet<Checker>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct LeftOut {
    pub command: String,
    pub source: String,
    #[schemars(with = "String")]
    pub reason: Obstacle,
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub tasks: Vec<Task>,
    pub left_out: Vec<LeftOut>,
    /// For each suite whose tests CI runs under a filter, those filters.
    pub suite_filters: BTreeMap<String, BTreeSet<PathFilter>>,
    /// The folders of a workspace's members.
    pub members: Vec<String>,
    /// The globs that start no workflow with a check.
    pub ignored: Vec<String>,
    /// The files in which checks are defined.
    pub sources: BTreeSet<String>,
}

struct Chooser<'a> {
    files: &'a Files<'a>,
    resolver: Resolver<'a>,
    suites: &'a [KnownSuite],
    inventory: Inventory,
    /// The tasks that CI calls where they cannot run here, and why.
    barred: BTreeMap<TaskId, Obstacle>,
    /// The words by which CI starts tox and nox, such as `uvx tox`.
    launchers: BTreeMap<TaskRunner, String>,
    has_checks_in_ci: bool,
}

impl Inventory {
    pub fn of(files: &Files, suites: &[KnownSuite]) -> Self {
        let members = members::folders(files);
        let mut pipelines = Pipelines::default();
        github::read(files, &mut pipelines);
        gitlab::read(files, &mut pipelines);
        let mut chooser = Chooser {
            files,
            resolver: Resolver::new(files, &members),
            suites,
            inventory: Self::default(),
            barred: BTreeMap::new(),
            launchers: BTreeMap::new(),
            has_checks_in_ci: false,
        };
        for step in &pipelines.steps {
            chooser.add_step(step);
        }
        chooser.has_checks_in_ci = !chooser.inventory.sources.is_empty();
        let folders = members.iter().map(String::as_str);
        for folder in [""].into_iter().chain(folders) {
            chooser.add_tasks_of(folder);
        }
        let mut inventory = chooser.inventory;
        // Another job may run what one could not.
        let chosen: Vec<_> = inventory
            .tasks
            .iter()
            .map(|task| task.command.join(" "))
            .collect();
        inventory
            .left_out
            .retain(|left_out| !chosen.contains(&left_out.command));
        inventory.ignored = ignored_by_all(pipelines, &inventory.sources);
        Self {
            members,
            ..inventory
        }
    }

    fn leave_out(&mut self, command: &str, source: &str, reason: Obstacle) {
        let command = text::clip(
            &command.split_whitespace().collect::<Vec<_>>().join(" "),
            200,
        );
        if self.left_out.iter().all(|known| known.command != command) {
            let source = source.to_owned();
            self.left_out.push(LeftOut {
                command,
                source,
                reason,
            });
        }
    }
}

fn ignored_by_all(pipelines: Pipelines, sources: &BTreeSet<String>) -> Vec<String> {
    let of_checks = pipelines
        .ignored_paths
        .into_iter()
        .filter(|(file, _)| sources.contains(file));
    let shared = of_checks
        .map(|(_, paths)| paths)
        .reduce(|mut shared, paths| {
            shared.retain(|path| paths.contains(path));
            shared
        });
    shared
        .unwrap_or_default()
        .iter()
        .map(|path| as_glob(path))
        .collect()
}

impl Chooser<'_> {
    fn command_for(&self, runner: TaskRunner, name: &str) -> String {
        let name = shlex::try_quote(name).unwrap_or_default();
        let launcher = |program| self.launchers.get(&runner).map_or(program, String::as_str);
        match runner {
            TaskRunner::PreCommit => "pre-commit run --all-files".to_owned(),
            TaskRunner::Tox => format!("{} -e {name}", launcher("tox")),
            TaskRunner::Nox => format!("{} -s {name}", launcher("nox")),
            TaskRunner::Package => format!("{} run {name}", self.package_manager()),
            TaskRunner::Make => format!("make {name}"),
            TaskRunner::Just => format!("just {name}"),
        }
    }

    fn package_manager(&self) -> &'static str {
        let has = |file: &str| self.files.paths.iter().any(|path| *path == file);
        let mut lockfiles = super::LOCKFILES.iter();
        lockfiles
            .find(|(file, _)| has(file))
            .map_or("npm", |(_, manager)| manager)
    }
}

fn task(command: Vec<String>, folder: &str, source: &str, effects: Effects) -> Task {
    // They are ordered by kind, so one that tests is a test.
    let first = effects.checkers.first();
    let mut scripts = effects.sources.values().map(|source| name_of(&source.file));
    let script = scripts.find(|script| command.iter().any(|word| word.ends_with(script)));
    let name = match (&effects.called[..], script, first) {
        ([(_, _, name), ..], ..) => name,
        ([], Some(script), _) => script.rsplit_once('.').map_or(script, |(stem, _)| stem),
        ([], None, Some(checker)) => checker.tool.trim_end_matches(" run"),
        ([], None, None) => "check",
    };
    Task {
        name: name_parts(name).join("-"),
        kind: first.map_or(Kind::Lint, |checker| checker.kind),
        command,
        folder: folder.to_owned(),
        source: source.to_owned(),
        is_advisory: false,
        filters: BTreeSet::new(),
        checkers: effects.checkers,
    }
}
