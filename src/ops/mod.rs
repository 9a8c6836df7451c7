//! Each operation, once. MCP and the CLI both call these. An argument's doc comment is its
//! description in both.

pub mod classify;
pub mod compare;
pub mod cycle;
pub mod diagnose;
pub mod gates;
pub mod optimize;
pub mod overview;
pub mod runs;
pub mod scenario;
pub mod session;
pub mod setup;
pub mod status;
pub mod tests;

use std::time::Duration;

use crate::jobs::{self, Caller, Ticket};
use crate::model::{Result, Run};
use crate::store::Store;
use crate::workspace::Workspace;

/// One call of an operation.
pub struct Call<'a> {
    pub workspace: &'a Workspace,
    pub caller: &'a dyn Caller,
    /// How long to wait for a job. `None` waits to its end.
    pub wait: Option<Duration>,
    /// The part of a list that is wanted, for a list that is too long to build whole.
    pub page: std::ops::Range<usize>,
}

impl Call<'_> {
    fn wait_for(&self, store: &Store, ticket: &Ticket) -> Result<Run> {
        jobs::wait(store, ticket, self.wait, self.caller)
    }

    fn read_store(&self) -> Result<Store> {
        Store::open_to_read(&self.workspace.state_dir())
    }
}
