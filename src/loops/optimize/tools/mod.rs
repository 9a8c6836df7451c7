//! The tools of skill optimization.

pub(super) mod check;
mod eval;
pub(super) mod finalize;
mod init;
pub(super) mod log_step;
pub(super) mod rollout;
mod rollout_reply;
mod run;
pub(super) mod status;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::locked::LockedOptimization;
use crate::base::types::{Result, text};
use crate::engine::jobs::JobResult;
use crate::engine::tool::{Call, Page, Tool};

pub fn tools() -> Vec<Tool> {
    vec![
        init::tool(),
        rollout::tool(),
        log_step::tool(),
        finalize::tool(),
        status::status_tool(),
        status::off_tool(),
        status::clear_tool(),
        check::tool(),
        eval::tool(),
        run::tool(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// Only if several are open.
    name: Option<String>,
}

impl Named {
    fn lock<'a>(&self, call: &Call<'a>) -> Result<LockedOptimization<'a>> {
        LockedOptimization::find(call.workspace, self.name.as_deref())
    }
}

/// The reply for a job that is still running, or was cut short.
fn write_unfinished<T>(job: &JobResult<T>, page: &mut Page) {
    let trials = job.trials_run.map_or("some trials".to_owned(), |count| {
        text::counted(count, "trial")
    });
    let run_id = &job.run_id;
    if let Some(progress) = &job.progress {
        page.line(format!("running: {progress}; {trials} so far. {run_id}"));
        let get_run = page.call("get_run", json!({"run_id": run_id}));
        page.line(format!("Next: {get_run} waits for it."));
    } else {
        page.line(format!(
            "{}: no score, after {trials}. {run_id}",
            job.status
        ));
        page.line("Next: repeat the call. Finished trials are kept, and are not paid for again.");
    }
}
