//! The embedded backend's agents: how each is started, and what its output says.
//!
//! The output decides whether a trial is graded. An agent that failed at its task, ran out of time
//! or overflowed its context had its chance, and is graded. One whose program or model provider
//! failed did not, and its trial is an infrastructure error.

use serde_json::{Value, json};

use crate::base::process::Ending;
use crate::base::types::text;
use crate::engine::contracts::ToolCall;
use crate::loops::optimize::config::RolloutConfig;
use crate::loops::optimize::scores::Usage;

/// By convention: a failure that may pass, a program that cannot be run, and one that is not found.
const INFRASTRUCTURE_EXITS: [i32; 3] = [75, 126, 127];
/// With it Claude Code loads a skill.
pub const SKILL_TOOL: &str = "Skill";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Agent {
    Oracle,
    Nop,
    ClaudeCode,
    Codex,
    Command,
    /// A model alone, with the skill as its instructions.
    Chat,
}

/// What an agent's output says.
#[derive(Debug, Default)]
pub struct AgentOutput {
    pub usage: Usage,
    pub transcript: String,
    /// Its last word to the user.
    pub answer: String,
    pub tool_calls: Vec<ToolCall>,
    /// Its answer or its question was too long for the model.
    pub is_cut_off: bool,
    /// The skills that it found at its start, where it says.
    pub offered_skills: Option<Vec<String>>,
    /// Set when it did not get its chance, as when the model's provider failed.
    pub fault: Option<String>,
    /// Why it was last heard waiting for its provider. The clients retry until they are stopped.
    pub retrying: Option<String>,
}

impl Agent {
    pub fn of(rollout: &RolloutConfig) -> Self {
        match rollout.agent.as_str() {
            "oracle" => Self::Oracle,
            "nop" => Self::Nop,
            "claude-code" => Self::ClaudeCode,
            "codex" => Self::Codex,
            "chat" => Self::Chat,
            _ => Self::Command,
        }
    }

    pub fn is_a_coding_client(self) -> bool {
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
            Self::Chat => return Vec::new(),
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
        if self.is_a_coding_client()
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
        // Only a coding client ends its output with a closing event.
        let mut concluded = !self.is_a_coding_client();
        for line in printed.lines() {
            if self.is_a_coding_client()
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
            output.fault = Some(output.ending_in_words(ending));
        }
        output
    }
}

/// A skill that overflows the context must be graded, not given another try.
pub fn is_its_own_limit(message: &Value) -> bool {
    let said = message.as_str().unwrap_or_default().to_lowercase();
    [
        "prompt is too long",
        "context window",
        "context length",
        "context size",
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
    pub fn ending_in_words(&self, ending: Ending) -> String {
        let mut lines = self.transcript.lines();
        let last_line = lines.rfind(|line| !line.trim().is_empty());
        let last_line = text::clip(last_line.unwrap_or("no output"), 200);
        format!("the agent {ending}: {last_line}")
    }

    /// Whether it opened a skill that has one of these names.
    pub fn has_loaded(&self, names: &[String]) -> bool {
        let loads = |call: &ToolCall, name: &String| {
            let arguments = &call.arguments;
            call.name == SKILL_TOOL && arguments["skill"] == *name
                || arguments.to_string().contains(&format!("/{name}/SKILL.md"))
        };
        let mut calls = self.tool_calls.iter();
        calls.any(|call| names.iter().any(|name| loads(call, name)))
    }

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
            "system" if event["subtype"] == "init" => {
                self.offered_skills = serde_json::from_value(event["skills"].clone()).ok();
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
        if let Some(answer) = event["result"].as_str() {
            answer.clone_into(&mut self.answer);
        }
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
            if item["type"] != "reasoning" {
                said.clone_into(&mut self.answer);
            }
            said.to_owned()
        } else if item["type"] == "tool_result" {
            format!("= {}", item["content"])
        } else if let Some(call) = tool_call(item) {
            let line = match item["command"].as_str() {
                Some(command) => {
                    let output = item["aggregated_output"].as_str().unwrap_or_default();
                    format!("$ {command}\n{output}")
                }
                None => format!("{} {}", call.name, call.arguments),
            };
            self.tool_calls.push(call);
            line
        } else {
            return;
        };
        self.retrying = None;
        self.transcript += &format!("{}\n", text::clip(&line, 400));
    }
}

/// Claude Code's calls have their tool's name, and Codex's own tools their item's type.
fn tool_call(item: &Value) -> Option<ToolCall> {
    let (name, arguments) = match item["type"].as_str().unwrap_or_default() {
        "mcp_tool_call" => (&item["tool"], item["arguments"].clone()),
        "command_execution" => (&item["type"], json!({"command": item["command"]})),
        "file_change" => (&item["type"], json!({"changes": item["changes"]})),
        "web_search" => (&item["type"], json!({"query": item["query"]})),
        _ => (&item["name"], item["input"].clone()),
    };
    let name = name.as_str()?.to_owned();
    Some(ToolCall { name, arguments })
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
    fn each_thing_that_codex_does_is_in_its_trajectory() {
        let events = [
            json!({"type": "file_change", "changes": [{"path": "a.py", "kind": "add"}]}),
            json!({"type": "mcp_tool_call", "server": "s", "tool": "find", "arguments": {"q": 1}}),
            json!({"type": "command_execution", "command": "cat /s/slugs/SKILL.md"}),
            json!({"type": "agent_message", "text": "Done."}),
            json!({"type": "reasoning", "text": "Hm."}),
        ]
        .map(|item| json!({"type": "item.completed", "item": item}).to_string());
        let output = Agent::Codex.read_output(&events.join("\n"), Ending::Exited(0));
        assert!(output.transcript.contains("a.py"), "{output:?}");
        assert!(output.transcript.contains(r#"find {"q":1}"#), "{output:?}");
        assert_eq!(output.answer, "Done.");
        assert!(output.has_loaded(&["slugs".to_owned()]));
        assert!(!output.has_loaded(&["lugs".to_owned()]));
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
