//! One conversation with the agent: scripted, or led by a simulated user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::definition::Input;
use super::grading::Grader;
use super::target::Target;
use crate::model::{random_hex, text, word_enum};
use crate::network::Model;
use crate::process::Worker;

const USER_ROLE: &str = "You play the user of an AI agent, in order to test it. Stay in the persona, and pursue what the \
first message asks for. In `messages` you are the user. Give your next message with `decision` \"continue\". Choose \"stop\" \
only when your need is met, or clearly will not be, and say which in `reason`.";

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

/// A simulated user, and how long it stays.
#[derive(Clone, Copy)]
pub struct SimulatedUser<'a> {
    pub model: &'a Model,
    pub min_turns: usize,
    pub max_turns: usize,
}

impl ToolCall {
    pub fn in_words(&self) -> String {
        let arguments = if self.arguments.is_null() {
            String::new()
        } else {
            self.arguments.to_string()
        };
        format!("{}({})", self.name, text::clip(&arguments, 100))
    }
}

impl Transcript {
    pub fn of(turns: Vec<Turn>) -> Self {
        let conversation_id = format!("conv-{}", random_hex(8));
        Self {
            conversation_id,
            turns,
            is_simulated: false,
            ended_by: Ender::Script,
            reason: String::new(),
        }
    }

    pub fn messages(&self) -> Vec<Value> {
        let pair = |turn: &Turn| {
            let mut reply = json!({"role": "assistant", "content": turn.output});
            if !turn.tool_calls.is_empty() {
                reply["tool_calls"] = json!(turn.tool_calls);
            }
            [json!({"role": "user", "content": turn.input}), reply]
        };
        self.turns.iter().flat_map(pair).collect()
    }

    pub fn in_lines(&self) -> String {
        let turn = |turn: &Turn| {
            let calls: String = turn
                .tool_calls
                .iter()
                .map(|call| format!("tool: {}\n", call.in_words()))
                .collect();
            format!(
                "user: {}\n{calls}agent ({} ms): {}\n",
                turn.input,
                turn.latency_ms,
                text::both_ends(&turn.output, 2000)
            )
        };
        format!(
            "{}ended by {}: {}",
            self.turns.iter().map(turn).collect::<String>(),
            self.ended_by,
            self.reason
        )
    }
}

pub fn converse(
    (target, worker): (&Target, &mut Option<Worker>),
    grader: &Grader,
    input: &Input,
    user: Option<SimulatedUser>,
) -> Transcript {
    let user = user.filter(|_| input.turns.is_empty());
    let mut transcript = Transcript {
        is_simulated: user.is_some(),
        ..Transcript::of(Vec::new())
    };
    (transcript.ended_by, transcript.reason) = loop {
        let said = match (input.messages().get(transcript.turns.len()), user) {
            (Some(scripted), _) => scripted.clone(),
            (None, None) => break (Ender::Script, "nothing more to say".to_owned()),
            (None, Some(user)) => match user.next(grader, input, &transcript) {
                Ok(said) => said,
                Err(ending) => break ending,
            },
        };
        let mut messages = transcript.messages();
        messages.push(json!({"role": "user", "content": said}));
        let request = json!({"conversation_id": transcript.conversation_id, "input": said, "messages": messages, "persona": input.persona});
        match target.ask(worker, (grader.dir, grader.stop), &request) {
            Ok(turn) => transcript.turns.push(turn),
            Err(fault) => {
                break (
                    Ender::Target,
                    format!("on \"{}\" the target {fault}", text::clip(&said, 100)),
                );
            }
        }
    };
    target.end_conversation(worker, grader.stop);
    transcript
}

impl SimulatedUser<'_> {
    /// The next message, or who ends the conversation and why.
    fn next(
        self,
        grader: &Grader,
        input: &Input,
        so_far: &Transcript,
    ) -> Result<String, (Ender, String)> {
        let content = grader.content;
        if so_far.turns.len() >= self.max_turns {
            return Err((
                Ender::TurnLimit,
                format!("{} reached", text::counted(self.max_turns, "turn")),
            ));
        }
        let may_stop = so_far.turns.len() >= self.min_turns;
        let decisions = if may_stop {
            json!(["continue", "stop"])
        } else {
            json!(["continue"])
        };
        let schema = json!({
            "type": "object",
            "properties": {"decision": {"type": "string", "enum": decisions}, "message": {"type": "string"}, "reason": {"type": "string"}},
            "required": ["decision", "message", "reason"],
        });
        let material = json!({
            "service": content.goal,
            "persona": content.personas.iter().find(|it| Some(&it.name) == input.persona.as_ref()),
            "story": content.stories.iter().find(|it| Some(it.name()) == input.story.as_deref()),
            "messages": so_far.messages(),
        });
        let instructions = if may_stop {
            USER_ROLE.to_owned()
        } else {
            format!("{USER_ROLE} It is too early to stop: ask a follow-up.")
        };
        let answer = self
            .model
            .ask(&instructions, &material, schema, grader.stop)
            .map_err(|cause| (Ender::Model, cause))?;
        let field = |name: &str| answer[name].as_str().unwrap_or_default().trim().to_owned();
        match field("decision").to_lowercase().as_str() {
            "stop" if may_stop => Err((Ender::User, text::clip(&field("reason"), 300))),
            "stop" | "continue" if !field("message").is_empty() => Ok(field("message")),
            "stop" => Err((
                Ender::Model,
                format!("the simulated user left before turn {}", self.min_turns),
            )),
            _ => Err((
                Ender::Model,
                "the simulated user gave no message".to_owned(),
            )),
        }
    }
}
