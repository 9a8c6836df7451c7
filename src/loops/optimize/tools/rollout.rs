//! run_rollout: what is checked before any trial is paid for, and the start of the job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Named;
use super::finalize::finalize_optimization;
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest, word_enum};
use crate::base::workspace::FileSetHashes;
use crate::engine::jobs::{self, JobResult, StartedJob, Ticket};
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Tool, Toolset, operation, reply_by_variant,
};
use crate::loops::optimize::edits::Diff;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::rollout::RolloutJob;
use crate::loops::optimize::scores::Attempt;
use crate::loops::optimize::state::Optimization;
use crate::loops::optimize::trial_pool::Side;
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
    /// test finalizes.
    split: Split,
    /// Failing train trials to return. Default 4.
    #[schemars(range(max = 50))]
    sample_failures: Option<usize>,
    /// Required for test, which is scored once and ends the loop.
    #[serde(default, rename = "final")]
    is_final: bool,
    /// `none` scores the agent without the skill.
    skill: Option<WhichSkill>,
}

word_enum!(WhichSkill { Current = "current", None = "none" });

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum RolloutView {
    Loop(Box<JobResult<Rollout>>),
    Final(Box<JobResult<Finalized>>),
}

reply_by_variant!(RolloutView: Loop, Final);

fn run_rollout(call: &Call, arguments: RunRollout) -> Result<RolloutView> {
    let which_skill = arguments.skill.unwrap_or(WhichSkill::Current);
    match (arguments.split, arguments.is_final) {
        (Split::Test, _) if which_skill == WhichSkill::None => Err(Problem::bad_argument(
            "skill",
            "cannot be `none` on test, which is kept for the seed and the best skill",
            "Use selection.",
        )),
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
            let optimization = arguments.which.lock(call)?;
            let job = match which_skill {
                WhichSkill::Current => start(optimization, split, samples)?,
                WhichSkill::None => start_without_skill(optimization, split, samples)?,
            };
            Ok(RolloutView::Loop(Box::new(call.result_of(&job)?)))
        }
    }
}

/// Starts the job or joins it. A skill that was already measured is answered with that run.
pub fn start(
    mut optimization: LockedOptimization,
    split: Split,
    sample_failures: usize,
) -> Result<StartedJob> {
    optimization.state.refuse_unless_looping()?;
    let skill = checked_candidate(&optimization)?;
    let (backend, mut warnings) = optimization.prepare_backend()?;
    let key = digest([optimization.state.pool_key(split.as_str(), &skill)]);
    optimization.refuse_if_busy(Some(&key))?;
    require_tasks(&optimization.state, split)?;
    if split == Split::Train && optimization.state.steps.is_empty() {
        let warning = "No baseline is logged yet. Log it before you edit, or the edit becomes a part \
            of the seed.";
        warnings.push(warning.to_owned());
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
        && !can_afford(
            &optimization,
            split,
            sides(&optimization.state, split, &skill),
        )?
    {
        optimization.state.stop_for_budget()?;
    }
    optimization.save()?;
    let state = &optimization.state;
    state.refuse_unless_looping()?;

    if let Some(index) = measured {
        tracing::debug!(index, "the skill was measured before, so no trial is run");
        return Ok(StartedJob {
            ticket: Ticket::to_watch(&state.measurements[index].run_id),
            store: optimization.store,
        });
    }
    let record = Rollout::new(state, split, &backend, warnings);
    let rollout = RolloutJob {
        workspace: optimization.workspace.clone(),
        state: state.clone(),
        backend,
        skill,
        sample_failures,
    };
    launch(optimization.store, &key, rollout, record)
}

/// It decides nothing, so it may also run once the loop has stopped.
fn start_without_skill(
    mut optimization: LockedOptimization,
    split: Split,
    sample_failures: usize,
) -> Result<StartedJob> {
    let state = &optimization.state;
    match state.is_off {
        true => state.refuse_unless_looping()?,
        false => state.refuse_if_finalized()?,
    }
    let (backend, warnings) = optimization.prepare_backend()?;
    let state = &optimization.state;
    let skill = FileSetHashes::default();
    let key = digest([state.pool_key(split.as_str(), &skill)]);
    optimization.refuse_if_busy(Some(&key))?;
    require_tasks(state, split)?;
    let side = match split {
        Split::Selection => (
            selection_rollout::without_skill(state),
            state.limits.selection_samples,
        ),
        _ => (train_rollout::side(state, &skill), 1),
    };
    if !can_afford(&optimization, split, vec![side])? {
        return Err(Problem::new(
            ProblemCode::BudgetTooSmall,
            "`maxTrials` or `maxCostUsd` has no room for this rollout",
            "Raise it, and call init_optimization again.",
        ));
    }
    let record = Rollout {
        without_skill: true,
        ..Rollout::new(state, split, &backend, warnings)
    };
    let rollout = RolloutJob {
        workspace: optimization.workspace.clone(),
        state: state.clone(),
        backend,
        skill,
        sample_failures,
    };
    optimization.save()?;
    launch(optimization.store, &key, rollout, record)
}

fn launch(store: Store, key: &str, rollout: RolloutJob, record: Rollout) -> Result<StartedJob> {
    let new = NewRun {
        kind: RunKind::Rollout,
        request_key: key,
        record: &record.clone(),
    };
    let workspace = rollout.workspace.clone();
    let ticket = jobs::start(&workspace, &store, &new, move |job| {
        rollout.run(job, record)
    })?;
    Ok(StartedJob { store, ticket })
}

fn require_tasks(state: &Optimization, split: Split) -> Result<()> {
    if state.splits.of(split).is_empty() {
        return Err(Problem::bad_argument(
            "split",
            "has no task",
            "Use selection, or start again with train tasks.",
        ));
    }
    Ok(())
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

/// The pools that a rollout draws on, with the most attempts that each may need.
pub fn sides(state: &Optimization, split: Split, skill: &FileSetHashes) -> Vec<(Side, usize)> {
    match split {
        Split::Selection => selection_rollout::sides(state, skill),
        _ => vec![(train_rollout::side(state, skill), 1)],
    }
}

/// Whether the budget has room for the most that these sides can need, retries aside.
pub fn can_afford(
    optimization: &LockedOptimization,
    split: Split,
    sides: Vec<(Side, usize)>,
) -> Result<bool> {
    let LockedOptimization { state, store, .. } = optimization;
    let tasks = state.splits.of(split).len();
    let mut needed = 0;
    for (side, attempts) in sides {
        let stored = store.measures::<Attempt>(&side.pool_key)?.len();
        needed += (tasks * attempts).saturating_sub(stored);
    }
    let (trials, usage) = trial_pool::spent(store, &state.id)?;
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
