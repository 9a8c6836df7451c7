//! One conversation with the agent: scripted, or led by a simulated user.

use std::path::Path;

use serde_json::{Value, json};

use super::definition::{Content, Input};
use super::reply::Call;
use super::target::{Dialogue, Step, Target};
use crate::base::process::{Stop, Worker};
use crate::base::types::{random_hex, text};
use crate::engine::contracts::{Ender, Transcript, Turn};
use crate::engine::llm::Model;

const MAX_TOOL_ROUNDS: usize = 20;
const USER_ROLE: &str = "You play the user of an AI agent, in order to test it. Stay in the persona, and pursue what the \
first message asks for. In `messages` you are the user. Give your next message with `decision` \"continue\". Choose \"stop\" \
only when your need is met, or clearly will not be, and say which in `reason`.";

/// What all the conversations of a run share.
pub struct Conversations<'a> {
    pub target: &'a Target,
    pub content: &'a Content,
    pub user: Option<SimulatedUser<'a>>,
    /// For temporary files.
    pub temp_dir: &'a Path,
    pub stop: &'a Stop,
}

#[derive(Clone, Copy)]
pub struct SimulatedUser<'a> {
    pub model: &'a Model,
    /// Has the goal, the personas and the stories.
    pub content: &'a Content,
    pub turns: TurnLimits,
}

/// How long a simulated user stays.
#[derive(Clone, Copy)]
pub struct TurnLimits {
    pub min: usize,
    pub max: usize,
}

enum UserMove {
    Say(String),
    /// Who ends the conversation, and why.
    End(Ender, String),
}

impl Conversations<'_> {
    /// Has one conversation. `worker` belongs to the calling thread.
    pub fn converse(&self, worker: &mut Option<Worker>, input: &Input) -> Transcript {
        let user = self.user.filter(|_| input.turns.is_empty());
        let mut transcript = Transcript::of(Vec::new());
        transcript.is_simulated = user.is_some();
        let mut dialogue = Dialogue {
            id: transcript.conversation_id.clone(),
            input,
            persona: self.content.persona_of(input),
            steps: Vec::new(),
            context_id: None,
            task_id: None,
        };
        let (ender, reason) = loop {
            let next = match (input.messages().get(transcript.turns.len()), user) {
                (Some(scripted), _) => UserMove::Say(scripted.clone()),
                (None, Some(user)) => user.next_move(input, &transcript, self.stop),
                (None, None) => UserMove::End(Ender::Script, "nothing more to say".to_owned()),
            };
            let message = match next {
                UserMove::Say(message) => message,
                UserMove::End(ender, reason) => break (ender, reason),
            };
            match self.take_turn(worker, &mut dialogue, &message) {
                Ok(turn) => transcript.turns.push(turn),
                Err(fault) => {
                    let message = text::clip(&message, 100);
                    let reason = format!("on \"{message}\" the target {fault}");
                    break (Ender::Target, reason);
                }
            }
        };
        self.target.end_conversation(worker, self.stop);
        transcript.ended_by = ender;
        transcript.reason = reason;
        transcript
    }

    /// The agent is asked again for as long as it calls tools that have scripted results.
    fn take_turn(
        &self,
        worker: &mut Option<Worker>,
        dialogue: &mut Dialogue,
        message: &str,
    ) -> Result<Turn, String> {
        dialogue.steps.push(Step::User(message.to_owned()));
        let mut turn = Turn {
            input: message.to_owned(),
            ..Turn::default()
        };
        for _ in 0..MAX_TOOL_ROUNDS {
            let (reply, latency) = self
                .target
                .ask(worker, self.temp_dir, self.stop, dialogue)?;
            turn.output += if turn.output.is_empty() || reply.text.is_empty() {
                ""
            } else {
                "\n"
            };
            turn.output += &reply.text;
            turn.tool_calls
                .extend(reply.calls.iter().map(|call| call.tool.clone()));
            turn.latency_ms += latency.as_millis() as u64;
            turn.cost_usd = turn
                .cost_usd
                .into_iter()
                .chain(reply.cost_usd)
                .reduce(|a, b| a + b);
            turn.tokens = turn
                .tokens
                .into_iter()
                .chain(reply.tokens)
                .reduce(u64::saturating_add);
            let mut other_tools = reply.other_tools.iter();
            turn.hides_tools |=
                reply.hides_tools || other_tools.any(|name| !dialogue.has_called(name));
            dialogue.context_id = reply.context_id.or(dialogue.context_id.take());
            dialogue.task_id = reply.task_id;
            let with_result = |mut call: Call| {
                call.id
                    .get_or_insert_with(|| format!("call_{}", random_hex(6)));
                let result = self.content.tool_result(dialogue.input, &call.tool.name);
                let result = result.filter(|_| !call.is_answered).cloned();
                (call, result)
            };
            let calls: Vec<_> = reply.calls.into_iter().map(with_result).collect();
            let goes_on = calls.iter().any(|(_, result)| result.is_some());
            dialogue.steps.push(Step::Agent(reply.text, calls));
            if !goes_on {
                return Ok(turn);
            }
        }
        Err(format!(
            "still called tools after {MAX_TOOL_ROUNDS} rounds of results"
        ))
    }
}

impl SimulatedUser<'_> {
    fn next_move(self, input: &Input, so_far: &Transcript, stop: &Stop) -> UserMove {
        if so_far.turns.len() >= self.turns.max {
            let turns = text::counted(self.turns.max, "turn");
            return UserMove::End(Ender::TurnLimit, format!("{turns} reached"));
        }
        let may_stop = so_far.turns.len() >= self.turns.min;
        let mut instructions = USER_ROLE.to_owned();
        let mut decisions = vec!["continue"];
        if may_stop {
            decisions.push("stop");
        } else {
            instructions += " It is too early to stop: ask a follow-up.";
        }
        let schema = json!({
            "type": "object",
            "properties": {
                "decision": {"type": "string", "enum": decisions},
                "message": {"type": "string"},
                "reason": {"type": "string"},
            },
            "required": ["decision", "message", "reason"],
        });
        let material = json!({
            "service": self.content.goal,
            "persona": self.content.persona_of(input),
            "story": input.story.as_ref().and_then(|name| self.content.story(name)),
            "messages": so_far.messages(),
        });
        match self.model.ask(&instructions, &material, schema, stop) {
            Ok(answer) => self.read_move(&answer, may_stop),
            Err(cause) => UserMove::End(Ender::Model, cause),
        }
    }

    fn read_move(self, answer: &Value, may_stop: bool) -> UserMove {
        let [decision, message, reason] = ["decision", "message", "reason"]
            .map(|field| answer[field].as_str().unwrap_or_default().trim());
        match decision.to_lowercase().as_str() {
            "stop" if may_stop => UserMove::End(Ender::User, text::clip(reason, 300)),
            "stop" | "continue" if !message.is_empty() => UserMove::Say(message.to_owned()),
            "stop" => UserMove::End(
                Ender::Model,
                format!("the simulated user left before turn {}", self.turns.min),
            ),
            _ => UserMove::End(
                Ender::Model,
                "the simulated user gave no message".to_owned(),
            ),
        }
    }
}
