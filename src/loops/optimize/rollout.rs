//! The job of a train or selection rollout, and the record that it leaves.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acceptance::Action;
use super::backend::Backend;
use super::files::JOBS;
use super::locked::LockedOptimization;
use super::scores::{Results, Rewards, Trajectory, Usage};
use super::splits::Split;
use super::state::{Optimization, Scores};
use super::trial_pool::{Account, Halt, TrialPool};
use super::{selection_rollout, soundness, train_rollout};
use crate::base::types::{Problem, Result};
use crate::base::workspace::{FileSetHashes, Workspace, replace_file};
use crate::engine::jobs::Job;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Rollout {
    pub name: String,
    pub split: Split,
    /// Means over tasks, with errors left out. Null when no trial could be graded.
    #[serde(flatten)]
    pub scores: Scores,
    /// This skill's trials behind the scores, the errored ones included.
    pub trials: usize,
    pub errored: usize,
    #[serde(flatten)]
    pub usage: Usage,
    /// Whether the agent was kept from the tests and the solutions.
    pub isolated: bool,
    /// On selection: what log_step will apply. Null when there is no verdict.
    pub decision: Option<GateResult>,
    /// On train: how many tasks failed, and some of them.
    pub failed: Option<usize>,
    pub failures: Vec<FailingTrial>,
    /// On train: edits that were not kept, newest first.
    pub rejected_edits: Vec<RejectedEdit>,
    pub edit_budget: u32,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    /// The split's tasks that cannot be scored here. `warnings` says why.
    #[serde(default)]
    pub set_aside: Vec<String>,
    /// The agent had no skill, so nothing is decided.
    #[serde(default)]
    pub without_skill: bool,
    /// On selection with no skill: the incumbent's score, under the gate's metric.
    pub best_score: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GateResult {
    pub action: Action,
    pub rounds: usize,
    /// How many standard errors the candidate is ahead.
    pub confidence: Option<f64>,
    /// Under the gate's metric.
    pub incumbent_score: Option<f64>,
    pub tasks_better: usize,
    pub tasks_worse: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FailingTrial {
    pub task: String,
    pub instruction: String,
    pub rewards: Rewards,
    #[serde(flatten)]
    pub trajectory: Trajectory,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RejectedEdit {
    pub step: usize,
    pub edit: String,
    pub diff: String,
}

impl Rollout {
    /// The record of a rollout that has yet to run.
    pub(super) fn new(
        state: &Optimization,
        split: Split,
        backend: &Backend,
        warnings: Vec<String>,
    ) -> Self {
        Self {
            name: state.name.clone(),
            split,
            scores: Scores::default(),
            trials: 0,
            errored: 0,
            usage: Usage::default(),
            isolated: backend.is_isolated(),
            decision: None,
            failed: None,
            failures: Vec::new(),
            rejected_edits: Vec::new(),
            edit_budget: state.edit_budget(),
            problems: Vec::new(),
            warnings,
            set_aside: Vec::new(),
            without_skill: false,
            best_score: None,
        }
    }

    pub(super) fn set_scores(&mut self, results: &Results) {
        self.scores = results.scores();
        self.trials = results.trials();
        self.errored = results.errored();
    }
}

/// What the job's thread takes with it.
pub struct RolloutJob {
    pub workspace: Workspace,
    pub state: Optimization,
    pub backend: Backend,
    /// Empty for a rollout with no skill.
    pub skill: FileSetHashes,
    pub sample_failures: usize,
}

impl RolloutJob {
    pub fn run(&self, job: &Job, mut record: Rollout) -> Result<()> {
        let Some(usable) = soundness::usable_tasks(job, &self.backend, &self.state, record.split)?
        else {
            return Ok(());
        };
        record.set_aside = usable.set_aside;
        record.warnings.extend(usable.warnings);
        let mut pool = TrialPool::new(job, Account::of(&self.state), &self.backend, &usable.tasks);
        let working_folder = self.workspace.root().join(&self.state.folder);
        let folder = working_folder.join(JOBS).join(&job.run.id);
        let measured = if record.split == Split::Train {
            pool.log_dir = Some(folder.clone());
            train_rollout::run(
                &self.workspace,
                &mut pool,
                &self.state,
                &self.skill,
                self.sample_failures,
                &mut record,
            )
            .map(|()| None)
        } else if record.without_skill {
            selection_rollout::measure_without_skill(&mut pool, &self.state, &mut record)
                .map(|()| None)
        } else {
            selection_rollout::measure(&mut pool, &self.state, &self.skill, &mut record)
        };
        let mut optimization = LockedOptimization::named(&self.workspace, &self.state.name)?;
        let measurement = match measured {
            Ok(measurement) => measurement,
            Err(Halt::Stopped) => return Ok(()),
            Err(Halt::Failed(problem)) => return Err(problem),
            Err(Halt::OverBudget) => {
                optimization.state.stop_for_budget()?;
                optimization.save()?;
                return optimization.state.refuse_unless_looping();
            }
        };
        let state = &mut optimization.state;
        if let Some(measurement) = measurement {
            state.pending = Some(state.measurements.len());
            state.measurements.push(measurement);
        }
        if record.split == Split::Train {
            state.train_rollouts += 1;
        } else if record.without_skill {
            let scores = record.scores.hard.zip(record.scores.soft);
            state.score_without_skill = scores.map(|(hard, soft)| state.metric.mix(hard, soft));
        }
        record.usage = pool.usage;
        record.problems = [pool.problems(), record.problems].concat();
        write_result_file(&folder, &record)?;
        // In one step, since a repeated call for a stored decision is answered from its run.
        job.store.atomically(|| {
            job.store.save_document(&state.name, &*state)?;
            job.finish_with(&record)
        })
    }
}

fn write_result_file(folder: &Path, record: &Rollout) -> Result<()> {
    let mut result = serde_json::json!(record);
    result["schema_version"] = 1.into();
    replace_file(
        &folder.join("result.json"),
        format!("{result:#}\n").as_bytes(),
    )
}
