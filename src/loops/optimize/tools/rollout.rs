//! run_rollout: what is checked before any trial is paid for, and the start of the job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Named;
use super::finalize::finalize_optimization;
use crate::base::store::NewRun;
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest};
use crate::base::workspace::FileSetHashes;
use crate::engine::jobs::{self, JobResult, StartedJob, Ticket};
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Tool, Toolset, operation, reply_by_variant,
};
use crate::loops::optimize::edits::Diff;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::rollout::RolloutJob;
use crate::loops::optimize::scores::Attempt;
use crate::loops::optimize::{
    Finalized, Rollout, Split, selection_rollout, train_rollout, trial_pool,
};

const DEFAULT_SAMPLE_FAILURES: usize = 4;

pub fn tool() -> Tool {
    Tool {
        name: "run_rollout",
        description: "Run the skill on one split of its task pack. train returns failing \
            trajectories to learn from. selection measures the skill on disk against the \
            incumbent and decides; only totals are shown.",
        availability: Availability::In(Toolset::Optimize),
        effect: Effect::RunsCode,
        in_session: InSession::Refused,
        takes_worktree: false,
        command: &["optimize", "rollout"],
        positional: &["split"],
        waits: true,
        paged: &["failures"],
        operation: operation(run_rollout),
    }
}

#[derive(Deserialize, JsonSchema)]
struct RunRollout {
    #[serde(flatten)]
    which: Named,
    /// train: failures to learn from. selection: the gate's decision. test: finalizes.
    split: Split,
    /// Failing train trials to return. Default 4.
    #[schemars(range(max = 50))]
    sample_failures: Option<usize>,
    /// Required for test, which is scored once and ends the loop.
    #[serde(default, rename = "final")]
    is_final: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum RolloutView {
    Loop(Box<JobResult<Rollout>>),
    Final(Box<JobResult<Finalized>>),
}

reply_by_variant!(RolloutView: Loop, Final);

fn run_rollout(call: &Call, arguments: RunRollout) -> Result<RolloutView> {
    match (arguments.split, arguments.is_final) {
        (Split::Test, true) => {
            let finalized = finalize_optimization(call, arguments.which)?;
            Ok(RolloutView::Final(Box::new(finalized)))
        }
        (Split::Test, false) => Err(Problem::new(
            ProblemCode::TestSplitLocked,
            "test is scored once, and that ends the loop for good",
            "When the loop is done, call finalize_optimization, or pass `final: true`.",
        )),
        (_, true) => Err(Problem::bad_argument(
            "final",
            "goes with the test split only",
            "Leave it out.",
        )),
        (split, false) => {
            let samples = arguments.sample_failures.unwrap_or(DEFAULT_SAMPLE_FAILURES);
            let job = start(arguments.which.lock(call)?, split, samples)?;
            Ok(RolloutView::Loop(Box::new(call.result_of(&job)?)))
        }
    }
}

/// Starts the job or joins it. A skill that was already measured is answered with that run.
fn start(
    mut optimization: LockedOptimization,
    split: Split,
    sample_failures: usize,
) -> Result<StartedJob> {
    optimization.state.refuse_unless_looping()?;
    let skill = checked_candidate(&optimization)?;
    let (backend, mut warnings) = optimization.prepare_backend()?;
    let key = digest([optimization.state.pool_key(split.as_str(), &skill)]);
    optimization.refuse_if_busy(Some(&key))?;
    if optimization.state.splits.of(split).is_empty() {
        return Err(Problem::bad_argument(
            "split",
            "has no task",
            "Use selection, or start again with train tasks.",
        ));
    }
    let mut measured = None;
    if split == Split::Selection {
        measured = optimization.state.measurement_of(&skill);
        if optimization.state.pending != measured {
            abandon_unlogged(&mut optimization, &mut warnings)?;
        }
    }
    if measured.is_some() {
        optimization.state.pending = measured;
    } else if optimization.store.running_run_for(&key)?.is_none()
        && !can_afford(&optimization, split, &skill)?
    {
        optimization.state.stop_for_budget()?;
    }
    optimization.save()?;
    let state = &optimization.state;
    state.refuse_unless_looping()?;

    let ticket = if let Some(index) = measured {
        tracing::debug!(index, "the skill was measured before, so no trial is run");
        Ticket::to_watch(&state.measurements[index].run_id)
    } else {
        let record = Rollout::new(state, split, &backend, warnings);
        let new = NewRun {
            kind: RunKind::Rollout,
            request_key: &key,
            record: &record.clone(),
        };
        let workspace = optimization.workspace;
        let rollout = RolloutJob {
            workspace: workspace.clone(),
            state: state.clone(),
            backend,
            skill,
            sample_failures,
        };
        jobs::start(workspace, &optimization.store, &new, move |job| {
            rollout.run(job, record)
        })?
    };
    Ok(StartedJob {
        store: optimization.store,
        ticket,
    })
}

/// The skill on disk, if it is within its limits.
fn checked_candidate(optimization: &LockedOptimization) -> Result<FileSetHashes> {
    let LockedOptimization { state, store, .. } = optimization;
    let skill = optimization.read_skill()?;
    // One that was measured stays valid, even if the edit budget has shrunk since.
    if state.measurement_of(&skill.manifest()).is_none() {
        let limits = &state.limits.edits;
        limits.check_size(&skill)?;
        if !state.steps.is_empty() {
            let diff = Diff::between(&state.incumbent().load(store)?, &skill);
            limits.check_edits(&diff, state.edit_budget())?;
        }
    }
    skill.save(store)
}

/// Makes way for a new candidate. Refuses if the one before it would use up the loop's last step.
fn abandon_unlogged(
    optimization: &mut LockedOptimization,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let steps_before = optimization.state.steps.len();
    optimization.abandon_pending()?;
    if optimization.state.stop.is_some() {
        return Err(Problem::new(
            ProblemCode::StepPending,
            "the last step left is taken by a skill that was measured and not logged",
            "Undo the newer edit and call log_step, or call finalize_optimization.",
        ));
    }
    let step = optimization.state.steps.len();
    if step > steps_before {
        warnings.push(format!(
            "The skill measured before was never logged, and is now step {step}, abandoned."
        ));
    }
    Ok(())
}

/// Whether the budget has room for the most that this rollout can need, retries aside.
fn can_afford(
    optimization: &LockedOptimization,
    split: Split,
    skill: &FileSetHashes,
) -> Result<bool> {
    let LockedOptimization { state, store, .. } = optimization;
    let tasks = state.splits.of(split).len();
    let sides = match split {
        Split::Selection => selection_rollout::sides(state, skill),
        _ => vec![(train_rollout::side(state, skill), 1)],
    };
    let mut needed = 0;
    for (side, attempts) in sides {
        let stored = store.measures::<Attempt>(&side.pool_key)?.len();
        needed += (tasks * attempts).saturating_sub(stored);
    }
    let (trials, usage) = trial_pool::spent(store, state)?;
    let projected_cost = usage
        .cost_usd
        .map(|cost| cost * (trials + needed) as f64 / trials as f64);
    tracing::debug!(trials, needed, ?projected_cost, "checking the budget");
    let limits = &state.limits;
    let trials_fit = limits
        .max_trials
        .is_none_or(|max| trials + needed <= max as usize);
    let cost_fits = limits
        .max_cost_usd
        .zip(projected_cost)
        .is_none_or(|(max, cost)| cost <= max);
    Ok(trials_fit && cost_fits)
}
