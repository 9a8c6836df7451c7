//! Starts a program in a trial, with the sandbox, variables and time limit of its turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{HOME, MAX_LOG_BYTES, Mount, Trial, Turn};
use crate::base::process::{self, Command, Ending};
use crate::base::types::Result;
use crate::loops::optimize::backend::dockerfile::expand;
use crate::loops::optimize::backend::read_end;
use crate::loops::optimize::pack::Phase;

const DEFAULT_AGENT_SECONDS: f64 = 1800.0;
const DEFAULT_VERIFIER_SECONDS: f64 = 600.0;
/// By convention, the exit status for a program that cannot be run.
const CANNOT_RUN: i32 = 126;

impl Trial<'_> {
    pub(super) fn command(&self, turn: Turn, argv: Vec<String>, mounts: &[Mount]) -> Command {
        let workdir = &self.image.workdir;
        let timeout = self.timeout(turn);
        let mut command = match &self.embedded.sandbox {
            None => Command::new(argv, &self.on_host(workdir), timeout),
            Some(sandbox) => {
                let root = self.on_host(Path::new("/"));
                let mounts: Vec<_> = mounts
                    .iter()
                    .map(|mount| (mount.folder.as_path(), mount.path))
                    .collect();
                let network = self.has_network(turn);
                let argv = sandbox.wrap(&root, &self.own_paths(), &mounts, workdir, network, &argv);
                Command::new(argv, Path::new("/"), timeout)
            }
        };
        command.clean_env = true;
        command.set_env("HOME", self.inside(Path::new(HOME)));
        command.set_env("TMPDIR", self.inside(Path::new("/tmp")));
        command.set_env("TESTLOOP_APP_DIR", self.inside(workdir));
        for (name, value) in &self.image.env {
            command.set_env(name, value);
        }
        self.set_task_env(&mut command, &self.task.settings.environment.env);
        self.set_task_env(&mut command, &self.settings(turn).env);
        for mount in mounts {
            command.set_env(mount.variable, self.seen_as(mount));
        }
        command
    }

    fn settings(&self, turn: Turn) -> &Phase {
        match turn {
            Turn::Agent => &self.task.settings.agent,
            Turn::Verifier => &self.task.settings.verifier,
        }
    }

    /// The config's limit, or else the task's, or else the default.
    fn timeout(&self, turn: Turn) -> Duration {
        let rollout = &self.backend.rollout;
        let (configured, default) = match turn {
            Turn::Agent => (rollout.agent_timeout_seconds, DEFAULT_AGENT_SECONDS),
            Turn::Verifier => (rollout.verifier_timeout_seconds, DEFAULT_VERIFIER_SECONDS),
        };
        let seconds = configured
            .map(f64::from)
            .or(self.settings(turn).timeout_sec);
        Duration::from_secs_f64(seconds.unwrap_or(default))
    }

    fn has_network(&self, turn: Turn) -> bool {
        // A model agent must reach its provider, whatever the task says.
        if turn == Turn::Agent && self.embedded.agent.is_a_coding_client() {
            return true;
        }
        let environment = &self.task.settings.environment;
        let mode = self
            .settings(turn)
            .network_mode
            .as_ref()
            .or(environment.network_mode.as_ref());
        environment.allow_internet != Some(false) && mode.is_none_or(|mode| mode == "public")
    }

    /// The paths at which the image has something, so that the host must not show through.
    fn own_paths(&self) -> Vec<PathBuf> {
        let workdir = &self.image.workdir;
        self.image
            .copies
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !path.starts_with(workdir))
            .chain([workdir])
            .cloned()
            .collect()
    }

    /// A task's `${NAME}` gets the server's value only if the config passes that name.
    pub(super) fn set_task_env(&self, command: &mut Command, variables: &BTreeMap<String, String>) {
        for (name, value) in variables {
            if value.starts_with("${") {
                command.set_env(name, expand(value, |name| self.passed_variable(name)));
            } else {
                command.set_env(name, value);
            }
        }
    }

    fn passed_variable(&self, name: &str) -> Option<String> {
        let passed = &self.backend.rollout.setup.env;
        if passed.iter().any(|passed| passed == name) {
            std::env::var(name).ok()
        } else {
            None
        }
    }

    pub(super) fn start(&self, command: &Command, log: &str) -> Result<(Ending, String)> {
        let log = self.folder.path().join(log);
        let finished = process::run(command, &log, self.batch.stop, &mut ())?;
        // bubblewrap's own failure, as opposed to that of the program in it.
        let sandbox_failed = self.embedded.is_isolated()
            && finished.ending == Ending::Exited(1)
            && finished.last_output.starts_with("bwrap: ");
        let ending = if sandbox_failed {
            Ending::Exited(CANNOT_RUN)
        } else {
            finished.ending
        };
        Ok((ending, read_end(&log, MAX_LOG_BYTES).unwrap_or_default()))
    }
}
