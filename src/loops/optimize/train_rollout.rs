//! A rollout on train: one attempt at each task, and the material to learn from.

use super::acceptance::Action;
use super::backend::Backend;
use super::rollout::{FailingTrial, RejectedEdit, Rollout};
use super::scores::{Attempt, Grade, Metric};
use super::state::Optimization;
use super::trial_pool::{Halt, Side, TrialPool};
use crate::base::types::text;
use crate::base::workspace::{FileSetHashes, Workspace};

const MAX_REJECTED_EDITS: usize = 10;
const MAX_INSTRUCTION_BYTES: usize = 600;
const MAX_REJECTED_DIFF_BYTES: usize = 1200;

/// Each finished train rollout starts a new pool, and one that was cut short is continued.
pub fn side(state: &Optimization, skill: &FileSetHashes) -> Side {
    Side::new(state, &format!("train-{}", state.train_rollouts), skill)
}

/// Fills in `record`, with at most `sample_size` of the failures.
pub fn run(
    workspace: &Workspace,
    pool: &mut TrialPool,
    state: &Optimization,
    skill: &FileSetHashes,
    sample_size: usize,
    record: &mut Rollout,
) -> Result<(), Halt> {
    let side = side(state, skill);
    // With the seed, an agent that crashes for want of a skill or for an edit shows that it works.
    let control = self::side(state, &state.seed);
    pool.fill_beside(&side, &control, 1, "train")?;
    record.set_scores(&pool.results(&side, 1)?);
    let attempts = pool.job.store.measures::<Attempt>(&side.pool_key)?;
    let mut failures: Vec<_> = attempts
        .into_iter()
        .filter(|attempt| pool.tasks().contains(&attempt.task))
        .filter_map(|attempt| as_failure(workspace, pool.backend, attempt))
        .collect();
    failures.sort_by(|a, b| a.task.cmp(&b.task));
    record.failed = Some(failures.len());
    // Each rollout samples from another place, so that a stubborn few do not hide the rest.
    if failures.len() > sample_size {
        let start = state.train_rollouts as usize * sample_size % failures.len();
        failures.rotate_left(start);
        failures.truncate(sample_size);
    }
    record.failures = failures;
    record.rejected_edits = rejected_edits(state);
    Ok(())
}

fn as_failure(workspace: &Workspace, backend: &Backend, attempt: Attempt) -> Option<FailingTrial> {
    let Grade::Rewards(rewards) = attempt.grade else {
        return None;
    };
    if Metric::HARD.score(&rewards) >= 1.0 {
        return None;
    }
    let instruction = backend
        .task(&attempt.task)
        .instruction()
        .unwrap_or_default();
    let mut trajectory = attempt.trajectory.unwrap_or_default();
    trajectory.folder = workspace.display(trajectory.folder.as_ref());
    Some(FailingTrial {
        instruction: text::both_ends(instruction.trim(), MAX_INSTRUCTION_BYTES),
        task: attempt.task,
        rewards,
        trajectory,
    })
}

/// Newest first, so that the caller does not try them again.
fn rejected_edits(state: &Optimization) -> Vec<RejectedEdit> {
    state
        .steps
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, step)| {
            !step.diff.is_empty() && state.measurements[step.measurement].action == Action::Reject
        })
        .take(MAX_REJECTED_EDITS)
        .map(|(index, step)| RejectedEdit {
            step: index + 1,
            edit: step.edit.clone(),
            diff: text::clip(&step.diff, MAX_REJECTED_DIFF_BYTES),
        })
        .collect()
}
