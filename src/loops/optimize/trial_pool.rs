//! Gets the trials that a decision needs, paying only for those that the store lacks.
//!
//! Trials cost money, so each is stored the moment that it ends, under a *pool key* made of the
//! optimization, a role (such as "candidate against step 3"), the skill's content and the config
//! hash. A job never asks for new trials. It asks that a pool hold so many attempts at each task,
//! and only the shortfall is run. That is also how a job resumes: after a cancel or a crash, the
//! same call finds the same pools, and goes on where the last one ended.
//!
//! A trial that failed for want of infrastructure says nothing of the skill. It fills no place in
//! the pool, and is tried again a few times before the job gives up on its task.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::backend::{Backend, TrialBatch};
use super::scores::{Attempt, Grade, Metric, Results, Usage};
use super::state::Optimization;
use crate::base::store::Store;
use crate::base::types::{
    CaseId, IoContext, Outcome, Problem, ProblemCode, Progress, Result, Trial, text,
};
use crate::base::workspace::FileSetHashes;
use crate::engine::jobs::Job;

/// Tries at one trial before an infrastructure error is taken to last.
const MAX_TRIES: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(300);
const SHOWN_ERRORS: usize = 5;

/// What the loop has paid for: its trials, and their cost where known.
pub fn spent(store: &Store, state: &Optimization) -> Result<(usize, Usage)> {
    let attempts: Vec<Attempt> = store.measures(&format!("{}/", state.id))?;
    Ok((
        attempts.len(),
        attempts.iter().map(|attempt| attempt.usage).sum(),
    ))
}

/// One side of a comparison: a skill in one role, whose trials share a pool key.
pub struct Side {
    pub pool_key: String,
    pub skill: FileSetHashes,
}

impl Side {
    pub fn new(state: &Optimization, role: &str, skill: &FileSetHashes) -> Self {
        Self {
            pool_key: state.pool_key(role, skill),
            skill: skill.clone(),
        }
    }
}

/// Why a job ends with no result.
pub enum Halt {
    Stopped,
    OverBudget,
    Failed(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// One job's access to the stored trials of one split.
pub struct TrialPool<'a> {
    pub job: &'a Job,
    pub state: &'a Optimization,
    pub backend: &'a Backend,
    tasks: &'a [String],
    /// Where trials keep their logs. `None` for held-out tasks, of which nothing may be seen.
    pub log_dir: Option<PathBuf>,
    pub max_cost_usd: Option<f64>,
    /// Infrastructure errors in a row, by pool key and task.
    failures: HashMap<(String, String), u32>,
    /// By pool key, how many attempts of earlier jobs are ignored. If none of them could be graded,
    /// the pool starts afresh, since the cause may have been repaired.
    skipped_attempts: HashMap<String, usize>,
    /// The latest error of each task.
    errors: BTreeMap<String, String>,
    /// What this job has paid.
    pub usage: Usage,
}

impl<'a> TrialPool<'a> {
    pub fn new(
        job: &'a Job,
        state: &'a Optimization,
        backend: &'a Backend,
        tasks: &'a [String],
    ) -> Self {
        Self {
            job,
            state,
            backend,
            tasks,
            log_dir: None,
            max_cost_usd: state.limits.max_cost_usd,
            failures: HashMap::new(),
            skipped_attempts: HashMap::new(),
            errors: BTreeMap::new(),
            usage: Usage::default(),
        }
    }

    /// Brings each side up to `attempts` on each task, retrying infrastructure errors.
    pub fn fill(&mut self, sides: &[&Side], attempts: usize, step: &str) -> Result<(), Halt> {
        for side in sides {
            for retry in 0.. {
                let stored = self.stored_results(side)?;
                let mut wanted = Vec::new();
                for (task, made) in &stored.0 {
                    if !self.gave_up(side, task) {
                        let missing = attempts.saturating_sub(made.len());
                        wanted.extend(std::iter::repeat_n(task.as_str(), missing));
                    }
                }
                tracing::debug!(
                    pool = side.pool_key,
                    stored = stored.trials(),
                    missing = wanted.len(),
                    "filling a pool of trials"
                );
                if wanted.is_empty() {
                    break;
                }
                std::thread::sleep(RETRY_PAUSE * retry.min(MAX_TRIES));
                self.run(side, &wanted, step)?;
            }
        }
        Ok(())
    }

    /// The side's attempts, with an error for each of `attempts` that could not be made.
    pub fn results(&mut self, side: &Side, attempts: usize) -> Result<Results> {
        let mut results = self.stored_results(side)?;
        for made in results.0.values_mut() {
            made.resize(made.len().max(attempts), None);
        }
        Ok(results)
    }

    /// Whether some of the side's attempts were not made for lack of working infrastructure.
    pub fn lacks_trials(&self, side: &Side) -> bool {
        self.tasks.iter().any(|task| self.gave_up(side, task))
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut tasks_by_cause: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (task, cause) in &self.errors {
            tasks_by_cause.entry(cause).or_default().push(task);
        }
        let problems = tasks_by_cause
            .into_iter()
            .take(SHOWN_ERRORS)
            .map(|(cause, tasks)| {
                Problem::new(
                    ProblemCode::InfrastructureError,
                    format!(
                        "not a skill failure, and left out of the score: {}: {cause}",
                        text::some_of(&tasks, 3)
                    ),
                    "Repair the task or the set-up; do not edit the skill for it.",
                )
            });
        problems.collect()
    }

    fn gave_up(&self, side: &Side, task: &str) -> bool {
        self.failures
            .get(&(side.pool_key.clone(), task.to_owned()))
            .is_some_and(|failures| *failures >= MAX_TRIES)
    }

    fn stored_results(&mut self, side: &Side) -> Result<Results> {
        let mut results = Results(
            self.tasks
                .iter()
                .map(|task| (task.clone(), Vec::new()))
                .collect(),
        );
        let attempts = self.job.store.measures::<Attempt>(&side.pool_key)?;
        let all_errored = !attempts
            .iter()
            .any(|attempt| matches!(attempt.grade, Grade::Rewards(_)));
        let skipped_attempts = *self
            .skipped_attempts
            .entry(side.pool_key.clone())
            .or_insert(if all_errored { attempts.len() } else { 0 });
        for attempt in attempts.into_iter().skip(skipped_attempts) {
            let rewards = match attempt.grade {
                Grade::Rewards(rewards) => Some(rewards),
                Grade::VerifierFault(cause) => {
                    self.errors.insert(attempt.task.clone(), cause);
                    None
                }
                Grade::Infrastructure { .. } => continue,
            };
            results.0.entry(attempt.task).or_default().push(rewards);
        }
        Ok(results)
    }

    fn run(&mut self, side: &Side, tasks: &[&str], step: &str) -> Result<(), Halt> {
        let Self {
            job,
            backend,
            state,
            ..
        } = *self;
        let (_, usage) = spent(&job.store, state)?;
        let mut cost = usage.cost_usd.unwrap_or(0.0);
        let max_cost = self.max_cost_usd.unwrap_or(f64::INFINITY);
        if cost >= max_cost {
            return Err(Halt::OverBudget);
        }
        // Trials get a copy, so the skill on disk may change meanwhile.
        let copy = tempfile::tempdir_in(&job.dir).doing("create a folder in", &job.dir)?;
        let skill_name = Path::new(&state.skill_folder).file_name();
        let skill = copy.path().join(skill_name.unwrap_or_default());
        side.skill.load(&job.store)?.write_into(&skill)?;

        let mut progress = Progress {
            total: Some(tasks.len()),
            ..Progress::at(step)
        };
        job.report(progress.clone())?;
        let log_dir = self.log_dir.clone();
        let batch = TrialBatch {
            tasks,
            skill: Some(&skill),
            log_dir: log_dir.as_deref(),
            scratch: &job.dir,
            stop: &job.stop,
        };
        let mut is_over_budget = false;
        let ran = backend.run(&batch, &mut |attempt| {
            self.count_attempt(side, &attempt);
            job.store.add_measured_trial(
                &job.run,
                as_trial(&state.name, &attempt),
                &side.pool_key,
                &attempt,
            )?;
            progress.done += 1;
            cost += attempt.usage.cost_usd.unwrap_or(0.0);
            is_over_budget = cost >= max_cost && progress.done < tasks.len();
            // An error is the one way to end a batch early.
            if is_over_budget {
                Err(Problem::internal("over budget"))
            } else {
                job.report(progress.clone())
            }
        });
        if is_over_budget {
            return Err(Halt::OverBudget);
        }
        ran?;
        if job.stop.reason().is_some() {
            return Err(Halt::Stopped);
        }
        Ok(self.discard_if_config_changed()?)
    }

    /// Trials that ran while the pack was edited belong under neither config hash.
    fn discard_if_config_changed(&self) -> Result<()> {
        if self
            .backend
            .config_hash()
            .is_ok_and(|hash| hash == self.state.config_hash())
        {
            return Ok(());
        }
        self.job.store.mark_trials_stale(&self.job.run)?;
        Err(Problem::new(
            ProblemCode::Stale,
            "the pack changed while its tasks ran",
            "Call again: this run's trials do not count.",
        ))
    }

    fn count_attempt(&mut self, side: &Side, attempt: &Attempt) {
        self.usage = [self.usage, attempt.usage].into_iter().sum();
        let failures = self
            .failures
            .entry((side.pool_key.clone(), attempt.task.clone()))
            .or_default();
        match &attempt.grade {
            Grade::Infrastructure {
                cause,
                is_transient,
            } => {
                *failures += if *is_transient { 1 } else { MAX_TRIES };
                if *failures >= MAX_TRIES {
                    self.errors.insert(attempt.task.clone(), cause.clone());
                }
            }
            _ => *failures = 0,
        }
    }
}

/// An attempt in the form that every loop's runs share.
pub fn as_trial(name: &str, attempt: &Attempt) -> Trial {
    let outcome = match &attempt.grade {
        Grade::Rewards(rewards) if Metric::HARD.score(rewards) >= 1.0 => Outcome::Pass,
        Grade::Rewards(_) => Outcome::Fail,
        _ => Outcome::Error,
    };
    Trial::new(
        CaseId::new(&format!("skill:{name}"), &attempt.task),
        outcome,
    )
}
