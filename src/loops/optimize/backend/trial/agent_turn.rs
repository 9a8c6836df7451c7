//! The agent's turn in a trial.

use std::path::Path;

use super::{MAX_LOG_BYTES, Mount, Trial, Turn};
use crate::base::process::Ending;
use crate::base::types::{IoContext, Result};
use crate::engine::llm::Model;
use crate::loops::optimize::backend::agents::{Agent, AgentOutput};
use crate::loops::optimize::backend::rewards::MAX_REWARD_FILE_BYTES;
use crate::loops::optimize::backend::{chat, read_end};
use crate::loops::optimize::scores::Usage;

/// Where a chat's answer is left for a verifier, and a command's standard output for an eval.
const ANSWER_FILE: &str = "answer.txt";
/// An agent loads a skill in its first steps or not at all, so the rest is not paid for.
const TRIGGER_TURNS: &str = "2";

impl Trial<'_> {
    /// A `command` agent may report its own cost in a file.
    pub(super) fn reported_usage(&self, logs: &Path) -> Option<Usage> {
        if self.embedded.agent != Agent::Command {
            return None;
        }
        let json = read_end(&logs.join("agent/usage.json"), MAX_REWARD_FILE_BYTES)?;
        serde_json::from_str(&json).ok()
    }

    /// How it ended, all that it printed, and what that says.
    pub(super) fn run_agent(&self, logs: &Path) -> Result<(Ending, String, AgentOutput)> {
        let agent = self.embedded.agent;
        if let Some(model) = self.embedded.chat.as_ref().filter(|_| agent == Agent::Chat) {
            return self.run_chat(model);
        }
        let (ending, mut printed) = self.run_program(logs)?;
        let mut answer = None;
        if self.answers_on_stdout() {
            answer = read_end(&logs.join("agent").join(ANSWER_FILE), MAX_LOG_BYTES);
            printed += answer.as_deref().unwrap_or_default();
        }
        let mut output = agent.read_output(&printed, ending);
        if let Some(answer) = answer {
            output.answer = answer.trim().to_owned();
        }
        Ok((ending, printed, output))
    }

    fn run_chat(&self, model: &Model) -> Result<(Ending, String, AgentOutput)> {
        let skills: Vec<_> = self.backend.skills(self.batch).collect();
        let output = chat::run(model, self.task, &skills, self.batch.stop)?;
        if self.task.eval.is_none() {
            let path = self.on_host(&self.image.workdir).join(ANSWER_FILE);
            std::fs::write(&path, &output.answer).doing("write", &path)?;
        }
        let stopped = self.batch.stop.reason().map(Ending::Stopped);
        let ending = stopped.unwrap_or(Ending::Exited(0));
        Ok((ending, output.transcript.clone(), output))
    }

    fn answers_on_stdout(&self) -> bool {
        self.embedded.agent == Agent::Command && self.task.eval.is_some()
    }

    fn run_program(&self, logs: &Path) -> Result<(Ending, String)> {
        let rollout = &self.backend.rollout;
        let mut argv: Vec<_> = self
            .embedded
            .argv
            .iter()
            .map(|argument| self.locate(argument))
            .collect();
        let mut mounts = vec![Mount::logs(logs)];
        match self.embedded.agent {
            Agent::Nop => return Ok((Ending::Exited(0), String::new())),
            Agent::Oracle => {
                let solution = Mount::solution(&self.copy_of("solution")?);
                argv.push(format!("{}/solve.sh", self.seen_as(&solution)));
                mounts.push(solution);
            }
            Agent::ClaudeCode if self.task.is_a_trigger_query() => {
                argv.extend(["--max-turns", TRIGGER_TURNS].map(str::to_owned));
            }
            // The log merges standard output with standard error, which is no part of the answer.
            _ if self.answers_on_stdout() => {
                let answer = format!("{}/agent/{ANSWER_FILE}", self.seen_as(&mounts[0]));
                let redirect = ["sh", "-c", r#"exec "$@" > "$0""#, &answer];
                argv.splice(..0, redirect.map(str::to_owned));
            }
            _ => {}
        }
        let mut command = self.command(Turn::Agent, argv, &mounts);
        if self.embedded.agent == Agent::Oracle {
            self.set_task_env(&mut command, &self.task.settings.solution.env);
        }
        command.pass_env.clone_from(&rollout.setup.env);
        let instruction = self.folder.path().join("instruction");
        std::fs::write(&instruction, self.task.instruction()?).doing("write", &instruction)?;
        command.stdin = Some(instruction);
        let skill_folder = self
            .batch
            .skill
            .map(|skill| self.inside(&self.skill_path(skill)));
        command.set_env("TESTLOOP_SKILL_DIR", skill_folder.unwrap_or_default());
        if let Some(model) = &rollout.model {
            command.set_env("TESTLOOP_MODEL", model);
        }
        if self.embedded.agent == Agent::ClaudeCode && self.embedded.is_isolated() {
            // Claude Code refuses to skip its permission prompts as root, unless it is told this.
            command.set_env("IS_SANDBOX", "1");
        }
        self.start(&command, "agent.log")
    }

    /// An argument that names a file beside the config, and none in the work folder, means that
    /// file.
    fn locate(&self, argument: &str) -> String {
        let beside_config = self.backend.config_folder.join(argument);
        let is_meant = self.embedded.agent == Agent::Command
            && beside_config.is_file()
            && !self.on_host(&self.image.workdir).join(argument).exists();
        if is_meant {
            beside_config.display().to_string()
        } else {
            argument.to_owned()
        }
    }
}
