//! The project's suites: those of testloop.toml, or else those detected.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::folder::project_files;
use super::{Folder, RUNNERS, Runner, detect};
use crate::analysis::languages::IdScheme;
use crate::base::process;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::{Config, DEFAULT_TIMEOUT_SECONDS, SuiteConfig, bad_key};

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub runner: &'static dyn Runner,
    /// Absolute.
    pub folder: PathBuf,
    /// Subfolders that are suites of their own, in the same language, relative to `folder`.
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

    /// Whether testloop.toml describes it. A detected suite has an empty configuration.
    pub fn is_configured(&self) -> bool {
        !self.config.runner.is_empty()
    }

    /// Why it cannot start.
    pub fn obstacle(&self) -> Option<Problem> {
        self.runner.obstacle(self)
    }

    pub(super) fn missing_program(&self) -> Option<Problem> {
        match self.config.env.get("PATH") {
            Some(path) => {
                process::require_program_on(Some(path.into()), &self.command, &self.folder)
            }
            None => process::require_program(&self.command, &self.folder),
        }
        .err()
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

pub fn find_suites(workspace: &Workspace, config: &Config) -> Result<Vec<Suite>> {
    if config.suites.is_empty() {
        return Ok(detect::suites(workspace));
    }
    tracing::debug!("testloop.toml describes the suites, so none is detected");
    config
        .suites
        .iter()
        .map(|(name, suite)| configured_suite(workspace, name, suite))
        .collect()
}

fn configured_suite(workspace: &Workspace, name: &str, config: &SuiteConfig) -> Result<Suite> {
    let runner = runner_named(name, &config.runner)?;
    refuse_unread_keys(runner, name, config)?;
    runner.validate(name, config)?;
    let place = workspace.confine("cwd", config.cwd.as_deref().unwrap_or("."))?;
    // Only a default command depends on the files, and listing them walks the project.
    let files = if config.command.is_some() {
        Vec::new()
    } else {
        project_files(workspace)
    };
    let folder = Folder::new(workspace.root(), &place, &files);
    Ok(Suite::new(name, runner, &folder, config.clone()))
}

pub fn no_suites() -> Problem {
    let mut names: Vec<_> = RUNNERS
        .iter()
        .filter(|runner| runner.capabilities().is_advertised)
        .map(|runner| runner.name())
        .collect();
    let last = names.pop().unwrap_or_default();
    Problem::new(
        ProblemCode::NoRunner,
        format!("no tests were detected for {} or {last}", names.join(", ")),
        "Start testloop with `--root` on the project, or describe a suite in testloop.toml: \
         `[suites.NAME]` with `runner` and, as needed, `cwd`, `command` and `report`. \
         project_status suggests one for Maven, Gradle and dotnet.",
    )
}

fn runner_named(suite: &str, name: &str) -> Result<&'static dyn Runner> {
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

fn refuse_unread_keys(runner: &dyn Runner, suite: &str, config: &SuiteConfig) -> Result<()> {
    let keys = [
        ("report", config.report.is_some()),
        ("rerun", config.rerun.is_some()),
    ];
    for (key, is_set) in keys {
        if is_set && !runner.capabilities().extra_keys.contains(&key) {
            return Err(bad_key(
                &format!("suites.{suite}.{key}"),
                &format!("is not read by the {} runner", runner.name()),
                "Remove it, or set `runner = \"command\"`.",
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_for_no_suites_names_what_was_looked_for() {
        let message = no_suites().message;
        assert!(message.starts_with("no tests were detected for pytest, "));
        assert!(message.contains(" or ") && !message.contains("command"));
    }
}
