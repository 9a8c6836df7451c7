//! finalize_optimization: ends the loop for good, with one comparison on test.

use super::{Named, write_unfinished};
use crate::base::store::NewRun;
use crate::base::types::text::percent;
use crate::base::types::{Problem, ProblemCode, Result, RunKind, RunStatus};
use crate::engine::jobs::{self, JobResult, StartedJob, Ticket};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::optimize::finalize::{self, Finalized, Recommendation};
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::trial_pool::Halt;

pub fn tool() -> Tool {
    Tool {
        name: "finalize_optimization",
        description: "Score the seed and the best skill on test, once, and end the loop for \
            good. Writes a report, and recommends ship, iterate or discard.",
        availability: Availability::In(Toolset::Optimize),
        effect: Effect::RunsCode,
        in_session: InSession::Refused,
        takes_worktree: false,
        command: &["optimize", "finalize"],
        positional: &[],
        waits: true,
        paged: &[],
        operation: operation(finalize_optimization),
    }
}

pub(super) fn finalize_optimization(call: &Call, arguments: Named) -> Result<JobResult<Finalized>> {
    let job = start(arguments.lock(call)?)?;
    call.result_of(&job)
}

/// Starts the job or joins it. An optimization that is already finalized is answered with that run.
pub fn start(mut optimization: LockedOptimization) -> Result<StartedJob> {
    if let Some(run_id) = &optimization.state.final_run {
        return Ok(StartedJob {
            ticket: Ticket::to_watch(run_id),
            store: optimization.store,
        });
    }
    let key = format!("{} finalize", optimization.state.id);
    optimization.refuse_if_busy(Some(&key))?;
    let (backend, _) = optimization.prepare_backend()?;
    if let Some(index) = optimization.pending_for_skill_on_disk()?
        && optimization.state.measurements[index].action.keeps()
    {
        return Err(Problem::new(
            ProblemCode::StepPending,
            "the skill on disk passed the gate, and finalizing now would drop it",
            "Call log_step first.",
        ));
    }
    if optimization.state.steps.is_empty() {
        return Err(Problem::new(
            ProblemCode::NoBaseline,
            "no step has been logged",
            "Call run_rollout on selection, then log_step. Test can be scored only once.",
        ));
    }
    optimization.abandon_pending()?;
    optimization.save()?;
    let workspace = optimization.workspace.clone();
    let state = optimization.state.clone();
    let record = Finalized {
        name: state.name.clone(),
        ..Finalized::default()
    };
    let new = NewRun {
        kind: RunKind::Finalize,
        request_key: &key,
        record: &record.clone(),
    };
    let ticket = jobs::start(
        optimization.workspace,
        &optimization.store,
        &new,
        move |job| Halt::settle(finalize::run(job, &workspace, &state, &backend, record)),
    )?;
    Ok(StartedJob {
        store: optimization.store,
        ticket,
    })
}

impl Reply for JobResult<Finalized> {
    fn write(&self, page: &mut Page) {
        if self.status != RunStatus::Finished {
            write_unfinished(self, page);
            return;
        }
        write_result(&self.result, &self.run_id, page);
    }

    fn exit(&self) -> Exit {
        exit_of(&self.result)
    }
}

pub(super) fn write_result(result: &Finalized, run_id: &str, page: &mut Page) {
    let difference = result
        .difference
        .map(|difference| format!(", {}", difference.in_points()))
        .unwrap_or_default();
    page.line(match result.recommendation {
        Some(recommendation) => format!(
            "{recommendation}: on test, seed {}, best {}{difference}. {}",
            percent(result.seed_score),
            percent(result.best_score),
            run_id
        ),
        None => format!("not finalized: no score. {run_id}"),
    });
    page.problems(&result.problems);
    for caveat in &result.caveats {
        page.line(format!("- {caveat}"));
    }
    let has_kept_edits = result
        .difference
        .is_some_and(|difference| difference.estimate < 0.0)
        || result.recommendation == Some(Recommendation::Iterate);
    if has_kept_edits {
        page.line(
            "The kept edits are still in the skill, unproven. skillopt.snapshots/ has the seed.",
        );
    }
    if let Some(report) = &result.report {
        page.line(format!("The loop has ended. Report: {report}"));
    }
}

pub(super) fn exit_of(result: &Finalized) -> Exit {
    match result.recommendation {
        Some(Recommendation::Ship) => Exit::Success,
        Some(Recommendation::Discard) => Exit::Failed,
        Some(Recommendation::Iterate) | None => Exit::Undecided,
    }
}
