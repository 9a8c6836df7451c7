//! Every operation as a tool: its name, its schemas, and how a call becomes a reply.
//! The MCP tool list, the CLI's commands and `schemas/` are all derived from this.
//!
//! Both fronts call [`Tool::call`]. It checks the arguments against the tool's schema, takes out
//! those that all tools share, and runs the operation on the rest. It then logs the run in a
//! testing session if the call named one, and pages and masks the JSON result.

mod arguments;
mod reference;
mod schema;
mod session_binding;
mod tools;
mod worktree;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde_json::{Value, json};

pub use reference::reference;
pub use schema::{Audience, required_names, write_schemas};
pub use tools::tools;

use crate::base::types::{Problem, Result, Secrets};
use crate::base::workspace::Workspace;
use crate::engine::jobs::Caller;
use crate::engine::tool::{Answer, Call, CallFormatter, InSession, Object, Page, Tool};
use session_binding::Binding;
use worktree::Worktree;

const DEFAULT_LIMIT: u64 = 50;
/// Fields of stored records that are no part of a result.
const PRIVATE_FIELDS: &[&str] = &["basis", "resume_key", "signature"];
/// The fields of a `WatchRecord`, which the records of gates and scenario runs hold. They are
/// private only together, since other results have a `written` of their own.
const WATCH_FIELDS: &[&str] = &["written", "changed_inputs"];

/// The front through which a call arrives.
pub struct Frontend<'a> {
    pub workspace: &'a Workspace,
    pub caller: &'a dyn Caller,
    /// How long a call waits when it does not say. `None` is to the end.
    pub default_wait: Option<Duration>,
    pub audience: Audience,
    pub format_call: CallFormatter,
}

/// The arguments that mean the same for every tool that has them.
struct CommonArguments {
    wait: Option<Duration>,
    offset: usize,
    limit: usize,
    as_json: bool,
}

impl CommonArguments {
    fn take_from(arguments: &mut Object) -> Self {
        Self {
            wait: take_number(arguments, "wait_seconds").map(Duration::from_secs),
            offset: take_number(arguments, "offset").unwrap_or(0) as usize,
            limit: take_number(arguments, "limit").unwrap_or(DEFAULT_LIMIT) as usize,
            as_json: arguments
                .remove("format")
                .is_some_and(|format| format == "json"),
        }
    }
}

fn take_number(arguments: &mut Object, name: &str) -> Option<u64> {
    arguments.remove(name)?.as_u64()
}

impl Tool {
    /// A panic costs this one call.
    pub fn call(&self, front: &Frontend, arguments: Object) -> Result<Answer> {
        catch_unwind(AssertUnwindSafe(|| self.answer(front, arguments)))
            .unwrap_or_else(|panic| Err(Problem::from_panic(&*panic)))
    }

    fn answer(&self, front: &Frontend, arguments: Object) -> Result<Answer> {
        let schema = self.schema_with_markers(front.audience);
        let mut arguments = arguments::check(self.name, &schema, arguments)?;
        let CommonArguments {
            wait,
            offset,
            limit,
            as_json,
        } = CommonArguments::take_from(&mut arguments);
        let binding = Binding::take_from(&mut arguments, self, front.workspace)?;
        let worktree = match self.takes_worktree {
            true => Worktree::take_from(&mut arguments, front.workspace)?,
            false => None,
        };
        let call = Call {
            workspace: worktree
                .as_ref()
                .map_or(front.workspace, |worktree| &worktree.workspace),
            caller: front.caller,
            wait: wait.or(front.default_wait),
            page: offset..offset.saturating_add(limit),
            is_command_line: front.audience == Audience::Person,
        };
        let mut page = Page::new(offset, front.format_call);
        if let Some(worktree) = &worktree {
            page.name_worktree(
                worktree.in_words(),
                worktree.is_another.then(|| worktree.path()),
            );
        }
        let mut answer = self
            .operation
            .run(&call, arguments, page, as_json)
            .map_err(|mut problem| {
                problem.remedy.extend(
                    worktree
                        .iter()
                        .map(|worktree| format!(" {}", worktree.in_words())),
                );
                problem
            })?;
        if let Some(binding) = binding
            && self.in_session == InSession::Logged
        {
            binding.log_answer(&mut answer);
        }
        if let Some(Value::Object(fields)) = &mut answer.json {
            hide_private_fields(fields);
            self.cut_page(fields, offset, limit);
            fields.extend(worktree.map(|worktree| ("worktree".to_owned(), worktree.path().into())));
            for field in fields.values_mut() {
                Secrets::own().mask_json(field);
            }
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

fn hide_private_fields(fields: &mut Object) {
    fields.retain(|name, _| !PRIVATE_FIELDS.contains(&name.as_str()));
    if WATCH_FIELDS.iter().all(|name| fields.contains_key(*name)) {
        fields.retain(|name, _| !WATCH_FIELDS.contains(&name.as_str()));
    }
}
