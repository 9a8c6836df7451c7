//! A suite: one runner, with its command, in one folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Folder, RUNNERS, Runner};
use crate::analysis::languages::IdScheme;
use crate::base::process;
use crate::base::types::{Problem, ProjectPath, Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::{DEFAULT_TIMEOUT_SECONDS, SuiteConfig, bad_key};

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub runner: &'static dyn Runner,
    /// Absolute.
    pub folder: PathBuf,
    /// Subfolders from which it must collect nothing, relative to `folder`: suites of their own in the
    /// same language, and other git worktrees.
    pub nested: Vec<String>,
    pub command: Vec<String>,
    pub config: SuiteConfig,
}

impl Suite {
    pub(super) fn new(
        name: &str,
        runner: &'static dyn Runner,
        folder: &Folder,
        config: SuiteConfig,
    ) -> Self {
        Self {
            name: name.to_owned(),
            runner,
            command: config
                .command
                .clone()
                .unwrap_or_else(|| runner.default_command(folder)),
            folder: folder.path.clone(),
            nested: Vec::new(),
            config,
        }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(
            self.config
                .timeout_seconds
                .unwrap_or(DEFAULT_TIMEOUT_SECONDS),
        )
    }

    /// The log of one invocation of its runner, in a job's folder.
    pub fn log_path(&self, job_dir: &Path, step: &str) -> PathBuf {
        job_dir.join(format!("{}.{step}.log", self.name.replace('/', "+")))
    }

    /// Whether testloop.toml describes it. A table that only adjusts a detected suite does not.
    pub fn is_configured(&self) -> bool {
        !self.config.is_adjustment()
    }

    pub fn give_environment(&self, command: &mut process::Command) {
        command.pass_env.clone_from(&self.config.pass_env);
        for (name, value) in &self.config.env {
            command.set_env(name, value);
        }
    }

    /// Why it cannot start.
    pub fn obstacle(&self) -> Option<Problem> {
        self.runner.obstacle(self)
    }

    pub(super) fn missing_program(&self) -> Option<Problem> {
        process::require_program_on(self.variable("PATH"), &self.command, &self.folder).err()
    }

    /// A variable as its runner will see it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let configured = self.config.env.get(name);
        configured.map(OsString::from).or(std::env::var_os(name))
    }

    /// False for a command of the user's, which could start anything. Python reports what it loaded.
    pub fn runs_the_code_in_its_folder(&self) -> bool {
        self.runner.capabilities().runs_own_folder
    }

    pub fn can_select(&self) -> bool {
        self.runner.capabilities().can_select || self.config.rerun.is_some()
    }
}

/// A suite in a form that can be stored, and started again in any copy of the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteSpec {
    pub name: String,
    pub runner: String,
    /// From the project root.
    pub folder: ProjectPath,
    pub nested: Vec<String>,
    pub command: Vec<String>,
    pub config: SuiteConfig,
}

impl SuiteSpec {
    pub fn of(workspace: &Workspace, suite: &Suite) -> Self {
        Self {
            name: suite.name.clone(),
            runner: suite.runner.name().to_owned(),
            folder: workspace.relative(&suite.folder).unwrap_or_default(),
            nested: suite.nested.clone(),
            command: suite.command.clone(),
            config: suite.config.clone(),
        }
    }

    pub fn id_scheme(&self) -> Result<IdScheme> {
        Ok(runner_named(&self.name, &self.runner)?.id_scheme())
    }

    pub fn in_project(&self, workspace: &Workspace) -> Result<Suite> {
        Ok(Suite {
            name: self.name.clone(),
            runner: runner_named(&self.name, &self.runner)?,
            folder: workspace.root().join(&self.folder).components().collect(),
            nested: self.nested.clone(),
            command: self.command.clone(),
            config: self.config.clone(),
        })
    }
}

pub(super) fn runner_named(suite: &str, name: &str) -> Result<&'static dyn Runner> {
    if let Some(&runner) = RUNNERS.iter().find(|runner| runner.name() == name) {
        return Ok(runner);
    }
    let names: Vec<_> = RUNNERS.iter().map(|runner| runner.name()).collect();
    Err(bad_key(
        &format!("suites.{suite}.runner"),
        &format!("names `{name}`, which is no known runner"),
        &format!(
            "{}Use one of: {}.",
            text::did_you_mean(name, names.iter().copied()),
            names.join(", ")
        ),
    ))
}
