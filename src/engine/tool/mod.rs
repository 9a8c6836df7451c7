//! What a tool is made of. A loop declares each of its tools as a [`Tool`], and the fronts derive
//! the MCP tool list, the CLI's commands and `schemas/` from those declarations.

mod call;
mod operation;
mod page;
mod reply;
mod wording;

pub use call::Call;
pub use operation::{Answer, Object, Operation, operation};
pub use page::{CallFormatter, LIST_BYTES, Page, refusal};
pub(crate) use reply::reply_by_variant;
pub use reply::{Exit, Reply};
pub use wording::{COMPARED_CASES_SHOWN, counts_in_words, verdict_word, write_comparison};

use crate::base::types::word_enum;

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
pub enum Availability {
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
    Ignored,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub availability: Availability,
    pub effect: Effect,
    pub in_session: InSession,
    /// Whether it runs or judges tests, or reads their runs, and so may be pointed at another worktree.
    pub takes_worktree: bool,
    /// The CLI's words for it, and the arguments that need no flag there.
    pub command: &'static [&'static str],
    pub positional: &'static [&'static str],
    /// Whether it may wait for a job, and so takes `wait_seconds`.
    pub waits: bool,
    /// The result's lists that `offset` and `limit` apply to.
    pub paged: &'static [&'static str],
    pub operation: Box<dyn Operation>,
}
