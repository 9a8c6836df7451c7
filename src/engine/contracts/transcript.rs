//! What was said and done in one conversation with an agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::base::types::{random_hex, text, word_enum};

word_enum!(Ender {
    /// The input had nothing more to say.
    Script = "script",
    User = "simulated_user",
    TurnLimit = "max_turns",
    /// It crashed, hung, flooded or returned nothing.
    Target = "target",
    /// The simulated user failed.
    Model = "model_error",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    pub input: String,
    pub output: String,
    pub tool_calls: Vec<ToolCall>,
    pub latency_ms: u64,
    /// As the agent reports it.
    pub cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// The reply's form does not show all the tools that were called.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hides_tools: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    pub name: String,
    pub arguments: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Transcript {
    pub conversation_id: String,
    pub turns: Vec<Turn>,
    pub is_simulated: bool,
    pub ended_by: Ender,
    pub reason: String,
}

impl ToolCall {
    pub fn in_words(&self) -> String {
        let arguments = match &self.arguments {
            Value::Null => String::new(),
            arguments => text::clip(&arguments.to_string(), 100),
        };
        format!("{}({arguments})", self.name)
    }
}

impl Transcript {
    /// A scripted conversation that ran to its end.
    pub fn of(turns: Vec<Turn>) -> Self {
        Self {
            conversation_id: format!("conv-{}", random_hex(8)),
            turns,
            is_simulated: false,
            ended_by: Ender::Script,
            reason: String::new(),
        }
    }

    /// One turn, counted from 1, as a conversation of its own.
    pub fn turn(&self, number: usize) -> Option<Self> {
        let turn = self.turns.get(number.checked_sub(1)?)?.clone();
        Some(Self {
            turns: vec![turn],
            ..self.clone()
        })
    }

    pub fn tool_calls(&self) -> Vec<&ToolCall> {
        self.turns
            .iter()
            .flat_map(|turn| &turn.tool_calls)
            .collect()
    }

    /// The time that all of the agent's replies took.
    pub fn latency_ms(&self) -> u64 {
        self.turns.iter().map(|turn| turn.latency_ms).sum()
    }

    /// As chat messages, each with `role` and `content`.
    pub fn messages(&self) -> Vec<Value> {
        let mut messages = Vec::new();
        for turn in &self.turns {
            messages.push(json!({"role": "user", "content": turn.input}));
            let mut reply = json!({"role": "assistant", "content": turn.output});
            if !turn.tool_calls.is_empty() {
                reply["tool_calls"] = json!(turn.tool_calls);
            }
            messages.push(reply);
        }
        messages
    }

    pub fn in_lines(&self) -> String {
        let mut lines = Vec::new();
        for turn in &self.turns {
            lines.push(format!("user: {}", turn.input));
            for call in &turn.tool_calls {
                lines.push(format!("tool: {}", call.in_words()));
            }
            let output = text::both_ends(&turn.output, 2000);
            lines.push(format!("agent ({} ms): {output}", turn.latency_ms));
        }
        lines.push(format!("ended by {}: {}", self.ended_by, self.reason));
        lines.join("\n")
    }
}
