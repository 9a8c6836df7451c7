//! Gets the trials that a decision needs, paying only for those that the store lacks.
//!
//! Trials cost money, so each is stored the moment that it ends, under a *pool key* made of the
//! optimization, a role (such as "candidate against step 3"), the skill's content and the config
//! hash. A job never asks for new trials. It asks that a pool hold so many attempts at each task,
//! and only the shortfall is run. That is also how a job resumes: after a cancel or a crash, the
//! same call finds the same pools, and goes on where the last one ended.
//!
//! A trial that failed for want of infrastructure says nothing of the skill. It fills no place in
//! the pool, and is tried again a few times before the job gives up on its task. A batch in
//! which the agent only crashes is such a failure too (`crashes`), unless it works for another skill.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::backend::{Backend, TrialBatch};
use super::crashes::{self, CrashWatch};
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

/// Whose trials these are: an optimization's, or an evaluation's.
pub struct Account {
    /// The start of each of its pool keys.
    pub id: String,
    pub name: String,
    /// What the skill's folder is called in a trial.
    pub skill_name: String,
    pub config_hash: String,
    pub max_cost_usd: Option<f64>,
}

impl Account {
    pub fn of(state: &Optimization) -> Self {
        let skill_name = Path::new(&state.skill_folder).file_name();
        Self {
            id: state.id.clone(),
            name: state.name.clone(),
            skill_name: skill_name
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            config_hash: state.config_hash().to_owned(),
            max_cost_usd: state.limits.max_cost_usd,
        }
    }
}

/// The trials whose pool keys start so, and their cost where known.
pub fn spent(store: &Store, prefix: &str) -> Result<(usize, Usage)> {
    let attempts: Vec<Attempt> = store.measures(prefix)?;
    Ok((
        attempts.len(),
        attempts.iter().map(|attempt| attempt.usage).sum(),
    ))
}

/// One side of a comparison: a skill in one role, whose trials share a pool key.
pub struct Side {
    pub pool_key: String,
    /// Empty for an agent that has no skill.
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

impl Halt {
    /// The end of a job that has no budget of its own. One that was stopped is recorded as that.
    pub fn settle(ending: Result<(), Self>) -> Result<()> {
        match ending {
            Err(Self::Failed(problem)) => Err(problem),
            Ok(()) | Err(Self::Stopped | Self::OverBudget) => Ok(()),
        }
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// What the agent did in a batch.
#[derive(PartialEq)]
enum Activity {
    Worked,
    OnlyCrashed,
    Nothing,
}

/// One job's access to the stored trials of one split.
pub struct TrialPool<'a> {
    pub job: &'a Job,
    account: Account,
    pub backend: &'a Backend,
    tasks: &'a [String],
    /// Where trials keep their logs. `None` for held-out tasks, of which nothing may be seen.
    pub log_dir: Option<PathBuf>,
    /// The pool keys of skills with which the agent crashed while it worked with another.
    crashing_skills: HashSet<String>,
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
    pub fn new(job: &'a Job, account: Account, backend: &'a Backend, tasks: &'a [String]) -> Self {
        Self {
            job,
            account,
            backend,
            tasks,
            log_dir: None,
            crashing_skills: HashSet::new(),
            failures: HashMap::new(),
            skipped_attempts: HashMap::new(),
            errors: BTreeMap::new(),
            usage: Usage::default(),
        }
    }

    pub fn tasks(&self) -> &'a [String] {
        self.tasks
    }

    /// Brings a side up to `attempts` on each task, retrying infrastructure errors.
    pub fn fill(&mut self, side: &Side, attempts: usize, step: &str) -> Result<(), Halt> {
        self.fill_beside(side, side, attempts, step)
    }

    /// The same in a comparison. If the agent only crashes, a try with the `other` skill shows
    /// whether this one is the cause.
    pub fn fill_beside(
        &mut self,
        side: &Side,
        other: &Side,
        attempts: usize,
        step: &str,
    ) -> Result<(), Halt> {
        for retry in 0.. {
            let wanted = self.shortfall(side, attempts)?;
            if wanted.is_empty() {
                break;
            }
            std::thread::sleep(RETRY_PAUSE * retry.min(MAX_TRIES));
            let activity = self.run(side, &wanted, step)?;
            if activity == Activity::Worked {
                self.crashing_skills.remove(&side.pool_key);
            }
            let is_in_doubt =
                activity == Activity::OnlyCrashed && retry == 0 && other.pool_key != side.pool_key;
            let each_task = Vec::from_iter(self.tasks.iter().map(String::as_str));
            if is_in_doubt && self.run(other, &each_task, step)? == Activity::Worked {
                self.crashing_skills.insert(side.pool_key.clone());
                self.failures.retain(|(key, _), _| *key != side.pool_key);
                self.errors.clear();
            }
        }
        Ok(())
    }

    /// Each task once for each attempt that it lacks.
    fn shortfall(&mut self, side: &Side, attempts: usize) -> Result<Vec<&'a str>> {
        let stored = self.stored_results(side)?;
        let mut wanted = Vec::new();
        for task in self.tasks.iter().filter(|task| !self.gave_up(side, task)) {
            let missing = attempts.saturating_sub(stored.0[task].len());
            wanted.extend(std::iter::repeat_n(task.as_str(), missing));
        }
        tracing::debug!(
            pool = side.pool_key,
            stored = stored.trials(),
            missing = wanted.len(),
            "filling a pool of trials"
        );
        Ok(wanted)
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

    /// A warning if the agent ended badly in graded trials of a side, which is called `label`. It may
    /// be broken, and the score would then not be the skill's.
    pub fn mishaps(&self, side: &Side, label: &str) -> Result<Option<String>> {
        let mut attempts = self.job.store.measures::<Attempt>(&side.pool_key)?;
        attempts.retain(|attempt| matches!(attempt.grade, Grade::Rewards(_)));
        let has_failed = |attempt: &&Attempt| as_trial("", attempt).outcome == Outcome::Fail;
        let failures = attempts.iter().filter(has_failed);
        let mishaps: Vec<_> = failures
            .filter_map(|attempt| attempt.mishap.as_ref())
            .collect();
        Ok(mishaps.last().map(|mishap| {
            format!(
                "In {} of {} {label}, the agent ended badly: it {mishap}. They count as failures, \
                so check that the skill is the cause.",
                mishaps.len(),
                text::counted(attempts.len(), "trial")
            )
        }))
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
                        "not a skill failure, and left out of the score: task {}: {cause}",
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
        // A task may have been set aside since its trials ran.
        let attempts = attempts.into_iter().skip(skipped_attempts);
        for attempt in attempts.filter(|attempt| self.tasks.contains(&attempt.task)) {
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

    fn run(&mut self, side: &Side, tasks: &[&str], step: &str) -> Result<Activity, Halt> {
        let Self { job, backend, .. } = *self;
        let max_cost = self.account.max_cost_usd.unwrap_or(f64::INFINITY);
        let mut cost = 0.0;
        if max_cost.is_finite() {
            let (_, usage) = spent(&job.store, &self.account.id)?;
            cost = usage.cost_usd.unwrap_or(0.0);
        }
        if cost >= max_cost {
            return Err(Halt::OverBudget);
        }
        // Trials get a copy, so the skill on disk may change meanwhile.
        let copy = tempfile::tempdir_in(&job.dir).doing("create a folder in", &job.dir)?;
        let skill = copy.path().join(&self.account.skill_name);
        side.skill.load(&job.store)?.write_into(&skill)?;

        let mut progress = Progress {
            total: Some(tasks.len()),
            ..Progress::at(step)
        };
        job.report(progress.clone())?;
        let has_a_skill = !side.skill.is_empty();
        let log_dir = self.log_dir.as_ref().map(|folder| match has_a_skill {
            true => folder.clone(),
            false => folder.join("no-skill"),
        });
        let batch = TrialBatch {
            tasks,
            skill: has_a_skill.then_some(&skill),
            log_dir: log_dir.as_deref(),
            scratch: &job.dir,
            stop: &job.stop,
        };
        let mut is_over_budget = false;
        let mut crashes = CrashWatch::default();
        let ran = backend.run(&batch, &mut |attempt| {
            progress.done += 1;
            cost += attempt.usage.cost_usd.unwrap_or(0.0);
            for attempt in crashes.pass_on(attempt) {
                self.store(side, &attempt)?;
            }
            is_over_budget = cost >= max_cost && progress.done < tasks.len();
            // An error is the one way to end a batch early.
            if is_over_budget {
                Err(Problem::internal("over budget"))
            } else {
                job.report(progress.clone())
            }
        });
        let activity = self.settle_crashes(side, tasks, crashes)?;
        if is_over_budget {
            return Err(Halt::OverBudget);
        }
        ran?;
        if job.stop.reason().is_some() {
            return Err(Halt::Stopped);
        }
        self.discard_if_config_changed()?;
        Ok(activity)
    }

    fn settle_crashes(
        &mut self,
        side: &Side,
        tasks: &[&str],
        crashes: CrashWatch,
    ) -> Result<Activity> {
        if crashes.has_seen_work() {
            return Ok(Activity::Worked);
        }
        // A few retried trials that all crash are no pattern.
        let has_each_task = self.tasks.iter().all(|task| tasks.contains(&task.as_str()));
        let is_an_outage = has_each_task && !self.crashing_skills.contains(&side.pool_key);
        let mut activity = Activity::Nothing;
        for attempt in crashes.into_pattern() {
            if is_an_outage {
                activity = Activity::OnlyCrashed;
                self.store(side, &crashes::as_outage(attempt))?;
            } else {
                self.store(side, &attempt)?;
            }
        }
        Ok(activity)
    }

    fn store(&mut self, side: &Side, attempt: &Attempt) -> Result<()> {
        self.count_attempt(side, attempt);
        let Job { store, run, .. } = self.job;
        let trial = as_trial(&self.account.name, attempt);
        store.add_measured_trial(run, trial, &side.pool_key, attempt)
    }

    /// Trials that ran while the pack was edited belong under neither config hash.
    fn discard_if_config_changed(&self) -> Result<()> {
        if self
            .backend
            .config_hash()
            .is_ok_and(|hash| hash == self.account.config_hash)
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
