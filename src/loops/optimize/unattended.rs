//! The whole loop with a model in the caller's place.
//!
//! Each move is one that an agent would make through the tools, and the same gate decides. What to do
//! next is read from the stored state, so a loop that was cut short goes on where it ended.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::acceptance::Action;
use super::files::SNAPSHOTS;
use super::finalize::Finalized;
use super::locked::LockedOptimization;
use super::pack::Task;
use super::proposal::Proposer;
use super::rollout::Rollout;
use super::splits::Split;
use super::state::Proposal;
use super::tools::{finalize, log_step, rollout};
use crate::base::types::{Problem, ProblemCode, Progress, Result, RunStatus};
use crate::base::workspace::{FileSetHashes, Workspace};
use crate::engine::jobs::{self, Caller, Job, JobResult, StartedJob};
use crate::engine::llm::Model;

/// As many as SkillOpt reflects on at a time.
const FAILURES_SHOWN: usize = 8;
/// Train rollouts in a row with no failure that end the loop. One may be luck.
const CLEAN_ROLLOUTS: usize = 2;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct OptimizeRun {
    pub name: String,
    /// Those of earlier runs too.
    pub steps: Vec<StepTaken>,
    /// Why the loop has ended. Null while it is open.
    pub stopped_because: Option<String>,
    /// The comparison on test.
    pub result: Option<Finalized>,
    /// What this run used to propose edits.
    pub proposer_tokens: u64,
    /// What cut the run short.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StepTaken {
    pub action: Action,
    pub edit: String,
    /// The incumbent's, on selection.
    pub best_score: f64,
}

/// Why the loop is left before its end.
enum Exit {
    Stopped,
    Failed(Vec<Problem>),
}

impl From<Problem> for Exit {
    fn from(problem: Problem) -> Self {
        Self::Failed(vec![problem])
    }
}

pub struct Loop<'a> {
    job: &'a Job,
    workspace: &'a Workspace,
    model: &'a Model,
    record: OptimizeRun,
    /// The number of the step that is under way.
    step: usize,
    clean_rollouts: usize,
}

pub fn run(job: &Job, workspace: &Workspace, model: &Model, record: OptimizeRun) -> Result<()> {
    let mut this = Loop {
        job,
        workspace,
        model,
        record,
        step: 1,
        clean_rollouts: 0,
    };
    while this.record.result.is_none() {
        match this.advance() {
            _ if job.is_stopped() => return Ok(()),
            Ok(()) => {}
            Err(Exit::Stopped) => return job.stop.cancel(),
            // The budget ran out, which the next move will see.
            Err(Exit::Failed(problems)) if problems[0].code == ProblemCode::OptimizationStopped => {
            }
            Err(Exit::Failed(problems)) => {
                this.record.problems = problems;
                break;
            }
        }
    }
    let state = this.lock()?.state;
    let mut record = this.record;
    record.steps = Vec::from_iter(state.steps.iter().map(|step| StepTaken {
        action: step.action,
        edit: step.edit.clone(),
        best_score: step.best_score,
    }));
    record.stopped_because = state.stop_in_words().or(record.stopped_because);
    record.proposer_tokens = model.tokens_used();
    job.finish_with(&record)
}

impl<'a> Loop<'a> {
    fn lock(&self) -> Result<LockedOptimization<'a>> {
        LockedOptimization::named(self.workspace, &self.record.name)
    }

    /// Makes one move.
    fn advance(&mut self) -> Result<(), Exit> {
        let mut optimization = self.lock()?;
        let state = &optimization.state;
        self.step = state.steps.len() + 1;
        let on_disk = optimization.read_skill()?.manifest();
        let proposal = state.proposal.clone().filter(|own| own.skill == on_disk);
        if state.final_run.is_none() && optimization.pending_for_skill_on_disk()?.is_some() {
            let is_the_users = proposal.is_none() && !state.steps.is_empty();
            let edit = match proposal {
                Some(proposal) => proposal.summary,
                None if state.steps.is_empty() => "baseline".to_owned(),
                None => "an edit that was found on disk".to_owned(),
            };
            let action = log_step::apply_decision(&mut optimization, &edit)?.action;
            if is_the_users && action == Action::Reject {
                self.record.warnings.push(format!(
                    "Your own edit was measured, rejected and undone. It is kept in \
                    {SNAPSHOTS}/rejected_v{:04}/.",
                    self.step
                ));
            }
            return Ok(());
        }
        if state.final_run.is_some()
            || state.stop.is_some()
            || self.clean_rollouts == CLEAN_ROLLOUTS
        {
            // An edit of the model's that there was no budget to measure must not stay.
            optimization.state.to_revert = proposal.map(|proposal| proposal.skill);
            optimization.save()?;
            return self.finalize(optimization);
        }
        if state.steps.is_empty() || on_disk != *state.incumbent() {
            return self.rollout(optimization, Split::Selection).map(drop);
        }
        let gate = rollout::sides(state, Split::Selection, &FileSetHashes::default());
        if !rollout::can_afford(&optimization, Split::Selection, gate)? {
            optimization.state.stop_for_budget()?;
            return Ok(optimization.save()?);
        }
        let train = self.rollout(optimization, Split::Train)?;
        if train.failures.is_empty() {
            self.clean_rollouts += 1;
            return Ok(());
        }
        self.clean_rollouts = 0;
        Ok(self.edit(&train)?)
    }

    fn rollout(&mut self, optimization: LockedOptimization, split: Split) -> Result<Rollout, Exit> {
        let started = rollout::start(optimization, split, FAILURES_SHOWN)?;
        let rollout: Rollout = self.wait_for(&started)?;
        for warning in &rollout.warnings {
            if !self.record.warnings.contains(warning) {
                self.record.warnings.push(warning.clone());
            }
        }
        let has_a_result = match split {
            Split::Selection => rollout.decision.is_some(),
            _ => rollout.scores.hard.is_some(),
        };
        if has_a_result || rollout.problems.is_empty() {
            Ok(rollout)
        } else {
            Err(Exit::Failed(rollout.problems))
        }
    }

    /// The model is asked with no lock held.
    fn edit(&self, train: &Rollout) -> Result<()> {
        self.progress(&Progress::at("proposing an edit"));
        let mut optimization = self.lock()?;
        let (backend, _) = optimization.prepare_backend()?;
        let state = optimization.state.clone();
        let incumbent = state.incumbent().load(&optimization.store)?;
        drop(optimization);
        let proposer = Proposer {
            model: self.model,
            state: &state,
            incumbent: &incumbent,
            is_for_triggers: backend.tasks().iter().all(Task::is_a_trigger_query),
        };
        let (edited, summary) = proposer.propose(train, &self.job.stop)?;
        let mut optimization = self.lock()?;
        // Someone edited the skill meanwhile. That edit stays, and is measured next.
        if optimization.read_skill()? != incumbent {
            return Ok(());
        }
        let skill = edited.save(&optimization.store)?;
        optimization.state.proposal = Some(Proposal { summary, skill });
        optimization.save()?;
        edited.replace(&incumbent, &optimization.skill_folder())
    }

    fn finalize(&mut self, optimization: LockedOptimization) -> Result<(), Exit> {
        if self.clean_rollouts == CLEAN_ROLLOUTS {
            self.record.stopped_because = Some("no train task fails".to_owned());
        }
        self.step = 0;
        let finalized: Finalized = self.wait_for(&finalize::start(optimization)?)?;
        if finalized.recommendation.is_none() {
            return Err(Exit::Failed(finalized.problems));
        }
        self.record.result = Some(finalized);
        Ok(())
    }

    fn wait_for<T: DeserializeOwned>(&self, started: &StartedJob) -> Result<T, Exit> {
        let run = jobs::wait(&started.store, &started.ticket, None, self)?;
        match run.status {
            RunStatus::Finished => Ok(JobResult::read(&started.store, &run)?.result),
            _ => Err(Exit::Stopped),
        }
    }
}

impl Caller for Loop<'_> {
    fn progress(&self, progress: &Progress) {
        let step = match self.step {
            0 => progress.step.clone(),
            number => format!("step {number}: {}", progress.step),
        };
        self.job.progress(&Progress { step, ..*progress });
    }

    fn has_cancelled(&self) -> bool {
        self.job.has_cancelled()
    }
}
