//! One call of a tool.

use std::ops::Range;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::base::store::Store;
use crate::base::types::{Result, Run};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Caller, JobOrAnswer, JobResult, StartedJob};

pub struct Call<'a> {
    pub workspace: &'a Workspace,
    pub caller: &'a dyn Caller,
    /// How long to wait for a job. `None` waits to its end.
    pub wait: Option<Duration>,
    /// The part of a list that is wanted, for a list that is too long to build whole.
    pub page: Range<usize>,
    /// Whether a person or a script made it, and no agent through MCP.
    pub is_command_line: bool,
}

impl Call<'_> {
    /// The job's run, once it has ended or the call has waited as long as it may.
    pub fn wait_for(&self, job: &StartedJob) -> Result<Run> {
        jobs::wait(&job.store, &job.ticket, self.wait, self.caller)
    }

    /// The same, and sooner if the running job has come far enough.
    pub fn wait_until(
        &self,
        job: &StartedJob,
        is_far_enough: impl Fn(&Run) -> bool,
    ) -> Result<Run> {
        jobs::wait_until(
            &job.store,
            &job.ticket,
            self.wait,
            self.caller,
            is_far_enough,
        )
    }

    /// Waits for a job whose stored record is its result.
    pub fn result_of<T: DeserializeOwned>(&self, job: &StartedJob) -> Result<JobResult<T>> {
        JobResult::read(&job.store, &self.wait_for(job)?)
    }

    /// Waits for the job, if the operation needed one.
    pub fn finish<T: DeserializeOwned>(
        &self,
        started: JobOrAnswer<T, StartedJob>,
    ) -> Result<JobOrAnswer<T>> {
        match started {
            JobOrAnswer::Job(job) => self.result_of(&job).map(JobOrAnswer::Job),
            JobOrAnswer::Answer(answer) => Ok(JobOrAnswer::Answer(answer)),
        }
    }

    pub fn read_store(&self) -> Result<Store> {
        Store::open_to_read(&self.workspace.state_dir())
    }
}
