//! run_rollout on train and selection: what is checked before any trial is paid for, and the result.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::bench::{self, Bench, Halt, Side};
use super::edits::Diff;
use super::files::JOBS;
use super::gate::Action;
use super::scores::{Attempt, Grade, Metric, Results, Rewards, Trajectory, Usage};
use super::splits::Split;
use super::state::{Optimization, Scores, StopReason};
use super::{Open, selection};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Result, RunKind, digest, text};
use crate::store::{NewRun, Store};
use crate::workspace::{Manifest, Workspace, read_text, replace_file};

const RECALLED_EDITS: usize = 10;
const INSTRUCTION_BYTES: usize = 600;
const RECALLED_DIFF_BYTES: usize = 1200;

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
    pub(super) fn set_scores(&mut self, results: &Results) {
        self.scores = Scores {
            hard: results.score(Metric::HARD),
            soft: results.score(Metric::SOFT),
        };
        (self.trials, self.errored) = (results.trials(), results.errored());
    }
}

impl Open<'_> {
    pub fn start_rollout(
        mut self,
        split: Split,
        sample_failures: usize,
    ) -> Result<(Store, Ticket)> {
        self.state.refuse_unless_looping()?;
        let skill = self.candidate()?;
        let (backend, mut warnings) = self.prepare()?;
        let key = digest([self.state.subject(split.as_str(), &skill)]);
        self.refuse_if_busy(Some(&key))?;
        if self.state.splits.of(split).is_empty() {
            return Err(Problem::bad_argument(
                "split",
                "has no task",
                "Use selection, or start again with train tasks.",
            ));
        }
        let decided = self
            .state
            .measurement_of(&skill)
            .filter(|_| split == Split::Selection);
        if split == Split::Selection && self.state.pending != decided {
            let steps = self.state.steps.len();
            self.abandon_pending()?;
            if self.state.stop.is_some() {
                let remedy =
                    "Undo the newer edit and call log_step, or call finalize_optimization.";
                return Err(Problem::new(
                    "step-pending",
                    "the last step left is taken by a skill that was measured and not logged",
                    remedy,
                ));
            }
            warnings.extend((self.state.steps.len() > steps).then(|| {
                format!(
                    "The skill measured before was never logged, and is now step {}, abandoned.",
                    steps + 1
                )
            }));
        }
        if decided.is_none()
            && self.store.running_run_for(&key)?.is_none()
            && !self.can_afford(split, &skill)?
        {
            self.run_out_of_budget()?;
        }
        self.state.pending = decided
            .filter(|_| self.state.stop.is_none())
            .or(self.state.pending);
        self.save()?;
        self.state.refuse_unless_looping()?;
        if let Some(index) = decided {
            return Ok((
                self.store,
                Ticket::to_watch(&self.state.measurements[index].run_id),
            ));
        }

        let record = Rollout {
            name: self.state.name.clone(),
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
            edit_budget: self.state.edit_budget(),
            problems: Vec::new(),
            warnings,
        };
        let new = NewRun {
            kind: RunKind::Rollout,
            request_key: &key,
            record: &record.clone(),
        };
        let work = Work {
            workspace: self.workspace.clone(),
            state: self.state.clone(),
            backend,
            skill,
            sample_failures,
        };
        let ticket = jobs::start(self.workspace, &self.store, &new, move |job| {
            work.run(job, record)
        })?;
        Ok((self.store, ticket))
    }

    /// Stops the loop. One that has no baseline could not be finalized, so it is only refused.
    fn run_out_of_budget(&mut self) -> Result<()> {
        if self.state.steps.is_empty() && self.state.pending.is_none() {
            let cause = "`maxTrials` or `maxCostUsd` has no room for the baseline";
            return Err(Problem::new(
                "budget-too-small",
                cause,
                "Raise it, and call init_optimization again.",
            ));
        }
        self.state.stop.get_or_insert(StopReason::Budget);
        Ok(())
    }

    /// The skill on disk, if it is within its limits.
    fn candidate(&self) -> Result<Manifest> {
        let (skill, limits) = (self.read_skill()?, &self.state.limits.edits);
        // One that was measured stays valid, although the budget has shrunk since.
        if self.state.measurement_of(&skill.manifest()).is_none() {
            limits.check_size(&skill)?;
            if !self.state.steps.is_empty() {
                let diff = Diff::between(&self.state.incumbent().load(&self.store)?, &skill);
                limits.check_edits(&diff, self.state.edit_budget())?;
            }
        }
        skill.save(&self.store)
    }

    /// Whether the budget has room for the most that this rollout can need, retries aside.
    fn can_afford(&self, split: Split, skill: &Manifest) -> Result<bool> {
        let (tasks, limits) = (self.state.splits.of(split).len(), &self.state.limits);
        let needs = match split {
            Split::Selection => selection::sides(&self.state, skill),
            _ => vec![(train_side(&self.state, skill), 1)],
        };
        let mut needed = 0;
        for (side, attempts) in needs {
            needed += (tasks * attempts)
                .saturating_sub(self.store.measures::<Attempt>(&side.subject)?.len());
        }
        let (trials, usage) = bench::spent(&self.store, &self.state)?;
        let projected_cost = usage
            .cost_usd
            .map(|cost| cost * (trials + needed) as f64 / trials as f64);
        Ok(limits
            .max_trials
            .is_none_or(|most| trials + needed <= most as usize)
            && limits
                .max_cost_usd
                .zip(projected_cost)
                .is_none_or(|(most, cost)| cost <= most))
    }
}

/// Each finished train rollout starts a new pool, and one that was cut short is continued.
fn train_side(state: &Optimization, skill: &Manifest) -> Side {
    Side::new(state, &format!("train-{}", state.train_rollouts), skill)
}

struct Work {
    workspace: Workspace,
    state: Optimization,
    backend: Backend,
    skill: Manifest,
    sample_failures: usize,
}

impl Work {
    fn run(&self, job: &Job, mut record: Rollout) -> Result<()> {
        let mut bench = Bench::new(
            job,
            &self.state,
            &self.backend,
            self.state.splits.of(record.split),
        );
        let folder = self
            .workspace
            .root()
            .join(&self.state.folder)
            .join(JOBS)
            .join(&job.run.id);
        let measured = if record.split == Split::Train {
            bench.keep_in = Some(folder.clone());
            self.train(&mut bench, &mut record).map(|()| None)
        } else {
            selection::measure(&mut bench, &self.skill, &mut record)
        };
        let mut open = Open::named(&self.workspace, &self.state.name)?;
        match measured {
            Ok(measurement) => {
                open.state.pending = measurement
                    .as_ref()
                    .map(|_| open.state.measurements.len())
                    .or(open.state.pending);
                open.state.measurements.extend(measurement);
                open.state.train_rollouts += u32::from(record.split == Split::Train);
            }
            Err(Halt::Stopped) => return Ok(()),
            Err(Halt::Failed(problem)) => return Err(problem),
            Err(Halt::OverBudget) => {
                open.run_out_of_budget()?;
                open.save()?;
                return open.state.refuse_unless_looping();
            }
        }
        record.usage = bench.usage;
        record.problems.splice(0..0, bench.problems());
        let mut summary = serde_json::json!(record);
        summary["schema_version"] = 1.into();
        replace_file(
            &folder.join("result.json"),
            format!("{summary:#}\n").as_bytes(),
        )?;
        // In one step, since a stored decision is answered with its run.
        job.store.atomically(|| {
            job.store.save_document(&open.state.name, &open.state)?;
            job.finish_with(&record)
        })
    }

    fn train(&self, bench: &mut Bench, record: &mut Rollout) -> Result<(), Halt> {
        let side = train_side(&self.state, &self.skill);
        bench.fill(&[&side], 1, "train")?;
        record.set_scores(&bench.results(&side, 1)?);
        let attempts = bench
            .job
            .store
            .measures::<Attempt>(&side.subject)?
            .into_iter();
        let mut failures: Vec<_> = attempts
            .filter_map(|attempt| self.as_failure(attempt))
            .collect();
        failures.sort_by(|a, b| a.task.cmp(&b.task));
        record.failed = Some(failures.len());
        // Each rollout samples from another place, so that a stubborn few do not hide the rest.
        if failures.len() > self.sample_failures {
            let start = self.state.train_rollouts as usize * self.sample_failures % failures.len();
            failures.rotate_left(start);
            failures.truncate(self.sample_failures);
        }
        record.failures = failures;
        let steps = self.state.steps.iter().enumerate().rev();
        let rejected = steps.filter(|(_, step)| {
            !step.diff.is_empty()
                && self.state.measurements[step.measurement].action == Action::Reject
        });
        let recalled = rejected
            .take(RECALLED_EDITS)
            .map(|(index, step)| RejectedEdit {
                step: index + 1,
                edit: step.edit.clone(),
                diff: text::clip(&step.diff, RECALLED_DIFF_BYTES),
            });
        record.rejected_edits = recalled.collect();
        Ok(())
    }

    fn as_failure(&self, attempt: Attempt) -> Option<FailingTrial> {
        let Grade::Rewards(rewards) = attempt.grade else {
            return None;
        };
        let instruction = self
            .workspace
            .root()
            .join(&self.state.pack)
            .join(&attempt.task)
            .join("instruction.md");
        let mut trajectory = attempt.trajectory.unwrap_or_default();
        trajectory.folder = self.workspace.display(trajectory.folder.as_ref());
        (Metric::HARD.score(&rewards) < 1.0).then(|| FailingTrial {
            instruction: text::both_ends(
                read_text(&instruction, "instruction.md")
                    .unwrap_or_default()
                    .trim(),
                INSTRUCTION_BYTES,
            ),
            task: attempt.task,
            rewards,
            trajectory,
        })
    }
}
