//! Reads which checks a project runs already, and runs none of them.
//!
//! `github` and `gitlab` give the steps of its CI, and `definitions` the tasks of pre-commit, tox, nox,
//! package scripts, Make and just. `effects` follows a command through those tasks and through shell
//! scripts, down to programs that `programs` knows. `inventory` then keeps each command that checks
//! something new, and gives a reason for each that it leaves out. `sources` lists what a command follows,
//! for those who must know when that changes.

mod calls;
mod definitions;
mod effects;
mod expressions;
mod github;
mod gitlab;
mod inventory;
pub mod members;
mod programs;
mod python_tasks;
pub mod shell;
mod sources;

pub use calls::names_script;
pub use inventory::{Inventory, KnownSuite, LeftOut, Task};
use serde_json::Value;
pub use sources::{Purpose, Source, sources_of};

use crate::base::types::{ProjectPath, word_enum};
use crate::base::workspace::parse_yaml_1_2;
use expressions::Variables;

/// Each with the JavaScript package manager that writes it.
pub const LOCKFILES: &[(&str, &str)] = &[
    ("pnpm-lock.yaml", "pnpm"),
    ("pnpm-workspace.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("package-lock.json", "npm"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];

word_enum!(Kind {
    Test = "test",
    Types = "types",
    Lint = "lint",
});

word_enum!(
    /// Why a command is no check. Where several apply, the first is given.
    Obstacle {
        Deploys = "may deploy or publish",
        NeedsSecrets = "needs secrets",
        InADeployingJob = "is in a job that deploys",
        RunsADownload = "runs a script from the network",
        NeedsAService = "needs a service or a container",
        NotOnChanges = "does not run on changes",
        ForAnotherPlatform = "is for another platform",
        NeedsCi = "needs values or files that only CI has",
        NeedsACleanTree = "fails on any uncommitted work",
        Rewrites = "rewrites files",
        NeverEnds = "waits for a person",
        DefinedElsewhere = "is defined in another file",
        Unreadable = "cannot be read",
        Builds = "only builds",
        Unknown = "is not known to test, lint or check types",
    }
);

/// A project, as far as it is read here.
pub struct Files<'a> {
    pub paths: &'a [ProjectPath],
    /// Takes a path from the root.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

impl Files<'_> {
    fn read_in(&self, folder: &str, file: &str) -> Option<String> {
        (self.read)(&within(folder, file)?)
    }

    fn has_folder(&self, folder: &str) -> bool {
        folder.is_empty() || self.paths.iter().any(|path| path.below(folder).is_some())
    }
}

/// The paths whose change starts a workflow or a job.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PathFilter {
    pub name: String,
    pub globs: Vec<String>,
}

impl PathFilter {
    /// Exclusions are dropped, so it may match more than CI's does.
    fn new(name: &str, patterns: impl IntoIterator<Item = String>) -> Option<Self> {
        let included = patterns
            .into_iter()
            .filter(|pattern| !pattern.starts_with('!'));
        let mut globs: Vec<_> = included.map(|pattern| as_glob(&pattern)).collect();
        globs.sort();
        globs.dedup();
        let name = name.to_owned();
        (!globs.is_empty()).then_some(Self { name, globs })
    }
}

/// For GitHub, `**.py` crosses folders.
fn as_glob(pattern: &str) -> String {
    pattern.replace("**.", "**/*.")
}

/// A script that CI runs, or an action in its place.
#[derive(Default)]
struct Step {
    file: String,
    /// The file and the job, for a reader.
    source: String,
    folder: String,
    script: String,
    action: Option<String>,
    /// What the workflow calls it, and its job.
    titles: Vec<String>,
    variables: Variables,
    /// The names of those that are set for this step alone.
    own_variables: Vec<String>,
    obstacle: Option<Obstacle>,
    /// Its job or its workflow gives a secret to every step.
    inherits_secrets: bool,
    /// It is a step that came before, with other values from the matrix.
    is_a_repeat: bool,
    /// Its failure does not fail CI.
    is_advisory: bool,
    filter: Option<PathFilter>,
}

impl Step {
    fn new(file: &str, source: String) -> Self {
        Self {
            file: file.to_owned(),
            source,
            ..Self::default()
        }
    }
}

#[derive(Default)]
struct Pipelines {
    steps: Vec<Step>,
    /// For each trigger of each workflow: its file, and the paths that do not start it.
    ignored_paths: Vec<(String, Vec<String>)>,
}

impl Pipelines {
    /// A file that cannot be read leaves a step that says so.
    fn parse(&mut self, files: &Files, file: &str) -> Option<Value> {
        let cause = match (files.read)(file).map(|text| parse_yaml_1_2(&text, file)) {
            Some(Ok(document)) => return Some(document),
            Some(Err(problem)) => problem.message,
            None => format!("{file}, which is not UTF-8 text"),
        };
        self.steps.push(Step {
            action: Some(cause),
            obstacle: Some(Obstacle::Unreadable),
            ..Step::new(file, file.to_owned())
        });
        None
    }
}

/// A text, or the texts in lists of any depth.
fn texts_of(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Array(items) => items.iter().flat_map(texts_of).collect(),
        _ => Vec::new(),
    }
}

/// The path that `path` leads to from `folder`. `None` outside the project.
fn within(folder: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '~']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            part => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests;
