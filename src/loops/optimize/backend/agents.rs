//! The embedded backend's agents: how each is started, and what its output says.
//!
//! The output decides whether a trial is graded. An agent that failed at its task, ran out of time
//! or overflowed its context had its chance, and is graded. One whose program or model provider
//! failed did not, and its trial is an infrastructure error.

use serde_json::Value;

use crate::base::process::Ending;
use crate::base::types::text;
use crate::loops::optimize::config::RolloutConfig;
use crate::loops::optimize::scores::Usage;

/// By convention: a failure that may pass, a program that cannot be run, and one that is not found.
const INFRASTRUCTURE_EXITS: [i32; 3] = [75, 126, 127];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Oracle,
    Nop,
    ClaudeCode,
    Codex,
    Command,
}

/// What an agent's output says.
#[derive(Debug, Default, PartialEq)]
pub struct AgentOutput {
    pub usage: Usage,
    pub transcript: String,
    /// Set when it did not get its chance, as when the model's provider failed.
    pub fault: Option<String>,
    /// Why it was last heard waiting for its provider. The clients retry until they are stopped.
    retrying: Option<String>,
}

impl Agent {
    pub fn of(rollout: &RolloutConfig) -> Self {
        match rollout.agent.as_str() {
            "oracle" => Self::Oracle,
            "nop" => Self::Nop,
            "claude-code" => Self::ClaudeCode,
            "codex" => Self::Codex,
            _ => Self::Command,
        }
    }

    pub fn uses_a_model(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Codex)
    }

    /// Where it looks for skills, under its home folder.
    pub fn skills_folder(self) -> &'static str {
        if self == Self::ClaudeCode {
            ".claude/skills"
        } else {
            ".agents/skills"
        }
    }

    /// It reads the instruction on stdin. The oracle's script is added by the trial.
    pub fn argv(self, rollout: &RolloutConfig, isolated: bool) -> Vec<String> {
        let words = match self {
            Self::Command => return rollout.command.clone(),
            Self::Oracle => "bash",
            Self::Nop => "true",
            Self::ClaudeCode => {
                "claude --print --output-format stream-json --verbose --no-session-persistence \
                --permission-mode bypassPermissions"
            }
            // Its own sandbox cannot start inside ours.
            Self::Codex if isolated => {
                "codex exec --json --skip-git-repo-check --ephemeral \
                --dangerously-bypass-approvals-and-sandbox"
            }
            Self::Codex => {
                "codex exec --json --skip-git-repo-check --ephemeral --sandbox workspace-write"
            }
        };
        let mut argv: Vec<_> = words.split(' ').map(str::to_owned).collect();
        if self.uses_a_model()
            && let Some(model) = &rollout.model
        {
            argv.extend(["--model".to_owned(), model.clone()]);
        }
        if self == Self::Codex {
            argv.push("-".to_owned());
        }
        argv
    }

    pub fn read_output(self, printed: &str, ending: Ending) -> AgentOutput {
        let mut output = AgentOutput::default();
        // Only a model agent ends its output with a closing event.
        let mut concluded = !self.uses_a_model();
        for line in printed.lines() {
            if self.uses_a_model()
                && let Ok(event) = serde_json::from_str(line)
            {
                concluded |= output.read_event(&event);
            } else {
                output.transcript += &format!("{line}\n");
            }
        }
        if !concluded && output.fault.is_none() {
            output.fault = output.retrying.take();
        }
        let could_not_run = self != Self::Oracle
            && ending
                .exit_code()
                .is_some_and(|code| INFRASTRUCTURE_EXITS.contains(&code));
        // Running out of time, unless it was waiting for its provider, is the agent's own doing.
        let broke_off = !concluded && !matches!(ending, Ending::TimedOut(_));
        if output.fault.is_none() && (could_not_run || broke_off) {
            let last_line = output
                .transcript
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or("no output");
            output.fault = Some(format!(
                "the agent {ending}: {}",
                text::clip(last_line, 200)
            ));
        }
        output
    }
}

/// A skill that overflows the context must be graded, not given another try.
fn is_its_own_limit(message: &Value) -> bool {
    let said = message.as_str().unwrap_or_default().to_lowercase();
    [
        "prompt is too long",
        "context window",
        "output token maximum",
    ]
    .iter()
    .any(|phrase| said.contains(phrase))
}

fn provider_fault(cause: &Value) -> String {
    let cause = text::clip(cause.as_str().unwrap_or("no cause given"), 200);
    format!("the model's provider failed: {cause}")
}

/// The sum of the named counts in an event's `usage`.
fn token_count(event: &Value, names: &[&str]) -> Option<u64> {
    names
        .iter()
        .filter_map(|name| event["usage"][name].as_u64())
        .reduce(u64::saturating_add)
}

impl AgentOutput {
    /// Reads one event of `claude --output-format stream-json` or `codex exec --json`. Returns
    /// whether it is the closing one.
    fn read_event(&mut self, event: &Value) -> bool {
        match event["type"].as_str().unwrap_or_default() {
            // Claude Code
            "assistant" | "user" => {
                for block in event["message"]["content"].as_array().into_iter().flatten() {
                    self.transcribe(block);
                }
            }
            "system" if event["subtype"] == "api_retry" => {
                self.retrying = Some(provider_fault(&event["error"]));
            }
            "result" => {
                self.read_claude_result(event);
                return true;
            }
            // Codex
            "item.completed" => self.transcribe(&event["item"]),
            "error" => self.retrying = Some(provider_fault(&event["message"])),
            "turn.completed" => {
                self.usage.tokens = token_count(event, &["input_tokens", "output_tokens"]);
                return true;
            }
            "turn.failed" if is_its_own_limit(&event["error"]["message"]) => return true,
            "turn.failed" => self.fault = Some(provider_fault(&event["error"]["message"])),
            _ => {}
        }
        false
    }

    fn read_claude_result(&mut self, event: &Value) {
        let counts = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
            "output_tokens",
        ];
        self.usage = Usage {
            cost_usd: event["total_cost_usd"].as_f64(),
            tokens: token_count(event, &counts),
        };
        let used_up_its_limit = event["subtype"]
            .as_str()
            .is_some_and(|kind| kind.starts_with("error_max"))
            || event["stop_reason"] == "refusal"
            || is_its_own_limit(&event["result"]);
        let is_providers_fault = event["is_error"] == true && !used_up_its_limit;
        self.fault = is_providers_fault.then(|| provider_fault(&event["result"]));
    }

    /// Adds a message, a tool call or a tool's result to the transcript.
    fn transcribe(&mut self, item: &Value) {
        let line = if let Some(said) = item["text"].as_str() {
            said.to_owned()
        } else if let Some(tool) = item["name"].as_str() {
            format!("{tool} {}", item["input"])
        } else if let Some(command) = item["command"].as_str() {
            let output = item["aggregated_output"].as_str().unwrap_or_default();
            format!("$ {command}\n{output}")
        } else if item["type"] == "tool_result" {
            format!("= {}", item["content"])
        } else {
            return;
        };
        self.retrying = None;
        self.transcript += &format!("{}\n", text::clip(&line, 400));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_id_is_passed_exactly() {
        let rollout = RolloutConfig {
            model: Some("vendor/model-1[large]".to_owned()),
            ..RolloutConfig::default()
        };
        for agent in [Agent::ClaudeCode, Agent::Codex] {
            assert!(
                agent
                    .argv(&rollout, true)
                    .windows(2)
                    .any(|pair| pair == ["--model", "vendor/model-1[large]"])
            );
        }
    }

    #[test]
    fn a_providers_failure_is_a_fault_and_a_time_out_is_not() {
        let has_fault =
            |agent: Agent, output, ending| agent.read_output(output, ending).fault.is_some();
        let timed_out = Ending::TimedOut(std::time::Duration::ZERO);
        assert!(has_fault(
            Agent::ClaudeCode,
            r#"{"type":"result","is_error":true,"result":"529"}"#,
            Ending::Exited(1)
        ));
        assert!(has_fault(
            Agent::Codex,
            r#"{"type":"turn.failed","error":{"message":"429"}}"#,
            Ending::Exited(1)
        ));
        assert!(has_fault(Agent::Codex, "unknown option", Ending::Exited(2)));
        assert!(has_fault(Agent::Command, "not found", Ending::Exited(127)));
        assert!(has_fault(
            Agent::ClaudeCode,
            r#"{"type":"system","subtype":"api_retry","error":"authentication_failed"}"#,
            timed_out
        ));
        assert!(has_fault(
            Agent::Codex,
            r#"{"type":"error","message":"Reconnecting..."}"#,
            timed_out
        ));
        assert!(!has_fault(
            Agent::ClaudeCode,
            r#"{"type":"result","is_error":true,"result":"Prompt is too long"}"#,
            Ending::Exited(1)
        ));
        assert!(!has_fault(Agent::ClaudeCode, "", timed_out));
        assert!(!has_fault(Agent::Command, "", Ending::Exited(1)));
    }
}
