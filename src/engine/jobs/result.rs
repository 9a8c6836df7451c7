//! What a call returns of a job.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::store::Store;
use crate::base::types::{Progress, Result, Run, RunKind, RunStatus};

/// What an operation gives when only some of its requests need a job. `J` is a `StartedJob` until
/// the call has waited for it, and then that job's result.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "JobOr{T}")]
pub enum JobOrAnswer<T, J = JobResult<T>> {
    Job(J),
    Answer(T),
}

/// A job's result, at any point of its life. It is complete only once the job has finished.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "JobOf{T}")]
pub struct JobResult<T> {
    pub run_id: String,
    pub status: RunStatus,
    /// Set while it runs.
    pub progress: Option<Progress>,
    /// For an optimization: the trials that this run paid for, retries included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trials_run: Option<usize>,
    #[serde(flatten)]
    pub result: T,
}

impl<T: DeserializeOwned> JobResult<T> {
    pub fn read(store: &Store, run: &Run) -> Result<Self> {
        if let Some(refusal) = &run.refusal {
            return Err(refusal.clone());
        }
        Ok(Self {
            run_id: run.id.clone(),
            status: run.status,
            progress: (run.status == RunStatus::Running).then(|| run.progress.clone()),
            trials_run: matches!(
                run.kind,
                RunKind::Rollout | RunKind::Finalize | RunKind::PackCheck | RunKind::SkillEval
            )
            .then(|| store.counts(run).map(|counts| counts.total))
            .transpose()?,
            result: run.record()?,
        })
    }
}
