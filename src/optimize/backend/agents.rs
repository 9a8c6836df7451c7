//! The embedded backend's agents: how each is started, and what its output says.

use serde_json::Value;

use crate::model::text;
use crate::optimize::config::Rollout;
use crate::optimize::scores::Usage;
use crate::process::Ending;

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
pub struct Account {
    pub usage: Usage,
    pub transcript: String,
    /// Set when it did not get its chance, as when the model's provider failed.
    pub fault: Option<String>,
    /// Why it was last heard waiting for its provider. The clients retry until they are stopped.
    retrying: Option<String>,
}

impl Agent {
    pub fn of(rollout: &Rollout) -> Self {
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
    pub fn argv(self, rollout: &Rollout, isolated: bool) -> Vec<String> {
        let words = match self {
            Self::Command => return rollout.command.clone(),
            Self::Oracle => "bash",
            Self::Nop => "true",
            Self::ClaudeCode => {
                "claude --print --output-format stream-json --verbose --no-session-persistence --permission-mode bypassPermissions"
            }
            // Its own sandbox cannot start inside ours.
            Self::Codex if isolated => {
                "codex exec --json --skip-git-repo-check --ephemeral --dangerously-bypass-approvals-and-sandbox"
            }
            Self::Codex => {
                "codex exec --json --skip-git-repo-check --ephemeral --sandbox workspace-write"
            }
        };
        let model = rollout
            .model
            .iter()
            .filter(|_| self.uses_a_model())
            .flat_map(|model| ["--model", model]);
        words
            .split(' ')
            .chain(model)
            .chain((self == Self::Codex).then_some("-"))
            .map(str::to_owned)
            .collect()
    }

    pub fn account(self, output: &str, ending: Ending) -> Account {
        let mut account = Account::default();
        let mut concluded = !self.uses_a_model();
        for line in output.lines() {
            match serde_json::from_str(line)
                .ok()
                .filter(|_| self.uses_a_model())
            {
                Some(event) => concluded |= account.take_event(&event),
                None => account.transcript += &format!("{line}\n"),
            }
        }
        let could_not_run = self != Self::Oracle
            && ending
                .exit_code()
                .is_some_and(|code| INFRASTRUCTURE_EXITS.contains(&code));
        if !concluded {
            account.fault = account.fault.take().or(account.retrying.take());
        }
        // Otherwise, running out of time is the agent's own doing, and is graded.
        if account.fault.is_none()
            && (could_not_run || !concluded && !matches!(ending, Ending::TimedOut(_)))
        {
            let last_line = account
                .transcript
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or("no output");
            account.fault = Some(format!(
                "the agent {ending}: {}",
                text::clip(last_line, 200)
            ));
        }
        account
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
    .any(|it| said.contains(it))
}

impl Account {
    /// Reads one event of `claude --output-format stream-json` or `codex exec --json`. Returns
    /// whether it is the closing one.
    fn take_event(&mut self, event: &Value) -> bool {
        let count = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| event["usage"][name].as_u64())
                .reduce(u64::saturating_add)
        };
        let provider_fault = |cause: &Value| {
            Some(format!(
                "the model's provider failed: {}",
                text::clip(cause.as_str().unwrap_or("no cause given"), 200)
            ))
        };
        match event["type"].as_str().unwrap_or_default() {
            "assistant" => event["message"]["content"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|block| self.say(block)),
            "user" => event["message"]["content"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|block| self.say(block)),
            "system" if event["subtype"] == "api_retry" => {
                self.retrying = provider_fault(&event["error"])
            }
            "error" => self.retrying = provider_fault(&event["message"]),
            "item.completed" => self.say(&event["item"]),
            "result" => {
                let tokens = count(&[
                    "input_tokens",
                    "cache_creation_input_tokens",
                    "cache_read_input_tokens",
                    "output_tokens",
                ]);
                self.usage = Usage {
                    cost_usd: event["total_cost_usd"].as_f64(),
                    tokens,
                };
                let used_up_its_limit = event["subtype"]
                    .as_str()
                    .is_some_and(|kind| kind.starts_with("error_max"))
                    || event["stop_reason"] == "refusal"
                    || is_its_own_limit(&event["result"]);
                self.fault = provider_fault(&event["result"])
                    .filter(|_| event["is_error"] == true && !used_up_its_limit);
                return true;
            }
            "turn.completed" => {
                self.usage.tokens = count(&["input_tokens", "output_tokens"]);
                return true;
            }
            "turn.failed" if is_its_own_limit(&event["error"]["message"]) => return true,
            "turn.failed" => self.fault = provider_fault(&event["error"]["message"]),
            _ => {}
        }
        false
    }

    fn say(&mut self, item: &Value) {
        let line = match (
            item["text"].as_str(),
            item["name"].as_str(),
            item["command"].as_str(),
        ) {
            (Some(said), ..) => said.to_owned(),
            (_, Some(tool), _) => format!("{tool} {}", item["input"]),
            (.., Some(command)) => {
                format!(
                    "$ {command}\n{}",
                    item["aggregated_output"].as_str().unwrap_or_default()
                )
            }
            _ if item["type"] == "tool_result" => format!("= {}", item["content"]),
            _ => return,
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
        let rollout = Rollout {
            model: Some("vendor/model-1[large]".to_owned()),
            ..Rollout::default()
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
            |agent: Agent, output, ending| agent.account(output, ending).fault.is_some();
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
