//! The project's suites: those of testloop.toml, or else those detected.

use std::path::PathBuf;
use std::time::Duration;

use super::{RUNNERS, Runner};
use crate::model::{Problem, Result, text};
use crate::workspace::Workspace;
use crate::workspace::config::{Config, SuiteConfig, bad_key};

const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

#[derive(Clone)]
pub struct Suite {
    pub name: String,
    pub runner: &'static dyn Runner,
    /// Absolute.
    pub folder: PathBuf,
    pub command: Vec<String>,
    pub config: SuiteConfig,
}

impl Suite {
    fn new(name: &str, runner: &'static dyn Runner, folder: PathBuf, config: SuiteConfig) -> Self {
        Self {
            name: name.to_owned(),
            runner,
            command: config.command.clone().unwrap_or_else(|| runner.default_command(&folder)),
            folder,
            config,
        }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    pub fn is_configured(&self) -> bool {
        !self.config.runner.is_empty()
    }

    pub fn missing_program(&self) -> Option<Problem> {
        let program = self.command.first()?;
        let found = which::which_in(program, std::env::var_os("PATH"), &self.folder);
        found.is_err().then(|| crate::process::cannot_start(program, "no such program"))
    }

    pub fn can_select(&self) -> bool {
        !self.runner.test_extensions().is_empty()
    }
}

pub fn find_suites(workspace: &Workspace, config: &Config) -> Result<Vec<Suite>> {
    if config.suites.is_empty() {
        let root = workspace.root();
        let detected = RUNNERS.iter().filter(|runner| runner.detects(root));
        let suite = |runner: &&'static dyn Runner| {
            Suite::new(runner.name(), *runner, root.to_owned(), SuiteConfig::default())
        };
        return Ok(detected.map(suite).collect());
    }
    let configured = config.suites.iter().map(|(name, suite)| {
        let runner = runner_named(name, &suite.runner)?;
        runner.validate(name, suite)?;
        let folder = workspace.confine("cwd", suite.cwd.as_deref().unwrap_or("."))?;
        let folder = workspace.root().join(folder).components().collect();
        Ok(Suite::new(name, runner, folder, suite.clone()))
    });
    configured.collect()
}

pub fn no_suites() -> Problem {
    Problem::new(
        "no-runner",
        "no tests were detected in the project root: it has no pytest files and no Cargo.toml",
        "Start testloop with `--root` on the project, or describe a suite in testloop.toml: \
         `[suites.NAME]` with `runner` (pytest, cargo or command) and, as needed, `cwd`, `command` and `report`.",
    )
}

fn runner_named(suite: &str, name: &str) -> Result<&'static dyn Runner> {
    RUNNERS.iter().copied().find(|runner| runner.name() == name).ok_or_else(|| {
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

pub(super) fn refuse_report(name: &str, config: &SuiteConfig) -> Result<()> {
    match config.report {
        None => Ok(()),
        Some(_) => Err(bad_key(
            &format!("suites.{name}.report"),
            &format!("is not read by the {} runner", config.runner),
            "Remove it, or set `runner = \"command\"`.",
        )),
    }
}
