//! Every operation as a tool: its name, its schemas, and how a call becomes a reply.
//! The MCP tool list, the CLI's commands and `schemas/` are all derived from this.

mod arguments;
mod reference;
mod schema;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

pub use reference::reference;
pub use schema::write_schemas;
pub use tools::{ACTION_COMMANDS, COMMAND_GROUPS, tools};

use crate::jobs::Caller;
use crate::model::{Problem, Result, RunStatus, Secrets, word_enum};
use crate::ops::Call;
use crate::ops::session::Binding;
use crate::report::{Exit, Page, Reply, Voice};
use crate::workspace::Workspace;

pub type Object = Map<String, Value>;

const DEFAULT_LIMIT: u64 = 50;
/// Fields of stored records that are no part of a result.
const PRIVATE_FIELDS: &[&str] = &["basis", "resume_key", "signature"];

word_enum!(
    #[derive(clap::ValueEnum)]
    Toolset {
        Tests = "tests",
        Cycle = "cycle",
        Optimize = "optimize",
        Session = "session",
        Scenario = "scenario",
        Gates = "gates",
    }
);

/// Where a tool is offered. The CLI has them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Offer {
    /// With every toolset, since each needs it.
    Always,
    In(Toolset),
    /// To a person at the command line, and to no agent.
    CliOnly,
}

/// What a call may do, for the client's annotations.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    /// Adds to testloop's own records.
    Records,
    /// Ends work in progress.
    Stops,
    /// May replace files in the project.
    Edits,
    /// Runs the project's code, which may do anything.
    RunsCode,
}

/// What passing a testing session's id as `session` does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InSession {
    /// The run that it reports is logged there.
    Logged,
    /// Nothing more: it starts no run, and writes no project file.
    Allowed,
    /// It is refused, since it writes project files.
    Refused,
    /// It is refused, except for these actions.
    Only(&'static [&'static str]),
    /// It takes no such argument, or gives it a meaning of its own.
    Apart,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub offer: Offer,
    pub effect: Effect,
    pub in_session: InSession,
    /// The CLI's words for it, and the arguments that need no flag there.
    pub command: &'static [&'static str],
    pub positional: &'static [&'static str],
    /// Whether it may wait for a job, and so takes `wait_seconds`.
    pub waits: bool,
    /// The result's lists that `offset` and `limit` apply to.
    pub paged: &'static [&'static str],
    pub operation: Box<dyn Operation>,
}

/// The front through which a call arrives.
pub struct Front<'a> {
    pub workspace: &'a Workspace,
    pub caller: &'a dyn Caller,
    /// How long a call waits when it does not say. `None` is to the end.
    pub default_wait: Option<Duration>,
    pub is_a_terminal: bool,
    pub voice: Voice,
}

pub struct Answer {
    pub text: String,
    /// Present when the call asked for `format: "json"`.
    pub json: Option<Value>,
    pub exit: Exit,
    /// The id and verdict of the run that it reports.
    run: Option<(String, &'static str)>,
}

impl Tool {
    /// A panic costs this one call.
    pub fn call(&self, front: &Front, arguments: Object) -> Result<Answer> {
        catch_unwind(AssertUnwindSafe(|| self.answer(front, arguments)))
            .unwrap_or_else(|panic| Err(Problem::from_panic(&*panic)))
    }

    fn answer(&self, front: &Front, arguments: Object) -> Result<Answer> {
        let schema = if front.is_a_terminal {
            self.command_schema()
        } else {
            self.input_schema()
        };
        let mut arguments = arguments::check(self.name, &schema, arguments)?;
        let mut number = |name| arguments.remove(name).and_then(|value| value.as_u64());
        let wait = number("wait_seconds")
            .map(Duration::from_secs)
            .or(front.default_wait);
        let offset = number("offset").unwrap_or(0) as usize;
        let limit = number("limit").unwrap_or(DEFAULT_LIMIT) as usize;
        let as_json = arguments
            .remove("format")
            .is_some_and(|format| format == "json");
        let session = if self.in_session == InSession::Apart {
            None
        } else {
            arguments.remove("session")
        };
        let writes = match self.in_session {
            InSession::Only(actions) => {
                !actions.iter().any(|action| arguments["action"] == *action)
            }
            other => other == InSession::Refused,
        };
        let bind = |id| Binding::new(front.workspace, id, self.name, writes);
        let binding = session
            .as_ref()
            .and_then(Value::as_str)
            .map(bind)
            .transpose()?;
        let page = offset..offset.saturating_add(limit);
        let call = Call {
            workspace: front.workspace,
            caller: front.caller,
            wait,
            page,
        };
        let mut answer =
            self.operation
                .run(&call, arguments, Page::new(offset, front.voice), as_json)?;
        let started = answer
            .run
            .as_ref()
            .filter(|_| self.in_session == InSession::Logged);
        if let Some((binding, (run_id, verdict))) = binding.zip(started) {
            if let Err(problem) = binding.log_run(run_id, verdict) {
                // The session may have been stopped meanwhile. The result is still wanted.
                answer.text += &format!("\nWarning: not logged in the session ({}).", problem.code);
            } else if *verdict == RunStatus::Running.as_str() {
                binding.log_when_it_ends(run_id, |view| view.run().map(|(_, verdict)| verdict));
            }
        }
        if let Some(Value::Object(fields)) = &mut answer.json {
            fields.retain(|name, _| !PRIVATE_FIELDS.contains(&name.as_str()));
            self.cut_page(fields, offset, limit);
            fields
                .values_mut()
                .for_each(|field| Secrets::own().mask_json(field));
        }
        Ok(answer)
    }

    fn cut_page(&self, fields: &mut Object, offset: usize, limit: usize) {
        let mut totals = Object::new();
        for name in self.paged {
            if let Some(Value::Array(items)) = fields.get_mut(*name) {
                totals.insert((*name).to_owned(), items.len().into());
                *items = std::mem::take(items)
                    .into_iter()
                    .skip(offset)
                    .take(limit)
                    .collect();
            }
        }
        if !totals.is_empty() {
            fields.insert(
                "page".to_owned(),
                json!({"offset": offset, "limit": limit, "totals": totals}),
            );
        }
    }
}

/// A function from typed arguments to a typed result, with those types hidden.
pub trait Operation: Send + Sync {
    fn arguments_schema(&self) -> Value;
    fn result_schema(&self) -> Value;
    fn run(&self, call: &Call, arguments: Object, page: Page, as_json: bool) -> Result<Answer>;
}

pub fn operation<A, R>(function: fn(&Call, A) -> Result<R>) -> Box<dyn Operation>
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Reply + 'static,
{
    Box::new(function)
}

impl<A: DeserializeOwned + JsonSchema, R: Reply> Operation for fn(&Call, A) -> Result<R> {
    fn arguments_schema(&self) -> Value {
        schema::inlined::<A>()
    }

    fn result_schema(&self) -> Value {
        schema::of_result::<R>()
    }

    fn run(&self, call: &Call, arguments: Object, mut page: Page, as_json: bool) -> Result<Answer> {
        let arguments =
            serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
                Problem::bad_argument(
                    &error.path().to_string(),
                    format!("is not valid: {}", error.inner()),
                    "Correct it.",
                )
            })?;
        let reply = self(call, arguments)?;
        reply.write(&mut page);
        Ok(Answer {
            text: page.finish(),
            json: as_json
                .then(|| serde_json::to_value(&reply))
                .transpose()
                .map_err(Problem::internal)?,
            exit: reply.exit(),
            run: reply.run().map(|(id, verdict)| (id.to_owned(), verdict)),
        })
    }
}
