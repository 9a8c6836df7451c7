//! The project's suites: those of testloop.toml, or else those detected.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Folder, RUNNERS, Runner, detect};
use crate::model::{Problem, Result, text};
use crate::workspace::Workspace;
use crate::workspace::config::{Config, DEFAULT_TIMEOUT_SECONDS, SuiteConfig, bad_key};

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub runner: &'static dyn Runner,
    /// Absolute.
    pub folder: PathBuf,
    /// Subfolders that are suites of their own, in the same language.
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

    pub fn is_configured(&self) -> bool {
        !self.config.runner.is_empty()
    }

    pub fn missing_program(&self) -> Option<Problem> {
        crate::process::require_program(&self.command, &self.folder).err()
    }

    /// False for a command of the user's, which could start anything. Python reports what it loaded.
    pub fn runs_the_code_in_its_folder(&self) -> bool {
        !self.runner.test_extensions().is_empty()
    }

    pub fn can_select(&self) -> bool {
        !self.runner.test_extensions().is_empty() || self.config.rerun.is_some()
    }
}

/// A suite in a form that can be stored, and started again in any copy of the project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteSpec {
    pub name: String,
    pub runner: String,
    /// From the project root.
    pub folder: String,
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

pub fn find_suites(workspace: &Workspace, config: &Config) -> Result<Vec<Suite>> {
    if config.suites.is_empty() {
        return Ok(detect::suites(workspace));
    }
    let configured = config.suites.iter().map(|(name, suite)| {
        let runner = runner_named(name, &suite.runner)?;
        runner.validate(name, suite)?;
        let place = workspace.confine("cwd", suite.cwd.as_deref().unwrap_or("."))?;
        let files = if suite.command.is_some() {
            Vec::new()
        } else {
            detect::project_files(workspace)
        };
        Ok(Suite::new(
            name,
            runner,
            &Folder::new(workspace.root(), &place, &files),
            suite.clone(),
        ))
    });
    configured.collect()
}

pub fn no_suites() -> Problem {
    Problem::new(
        "no-runner",
        "no tests were detected for pytest, unittest, cargo, vitest, jest, node or go",
        "Start testloop with `--root` on the project, or describe a suite in testloop.toml: \
         `[suites.NAME]` with `runner` and, as needed, `cwd`, `command` and `report`. project_status suggests one for Maven, Gradle and dotnet.",
    )
}

fn runner_named(suite: &str, name: &str) -> Result<&'static dyn Runner> {
    RUNNERS
        .iter()
        .copied()
        .find(|runner| runner.name() == name)
        .ok_or_else(|| {
            let names: Vec<_> = RUNNERS.iter().map(|runner| runner.name()).collect();
            bad_key(
                &format!("suites.{suite}.runner"),
                &format!("names `{name}`, which is no known runner"),
                &format!(
                    "{}Use one of: {}.",
                    text::did_you_mean(name, names.iter().copied()),
                    names.join(", ")
                ),
            )
        })
}

pub(super) fn refuse_command_keys(name: &str, config: &SuiteConfig) -> Result<()> {
    match [
        ("report", config.report.is_some()),
        ("rerun", config.rerun.is_some()),
    ]
    .iter()
    .find(|(_, is_set)| *is_set)
    {
        None => Ok(()),
        Some((key, _)) => Err(bad_key(
            &format!("suites.{name}.{key}"),
            &format!("is not read by the {} runner", config.runner),
            "Remove it, or set `runner = \"command\"`.",
        )),
    }
}
