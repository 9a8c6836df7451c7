//! Gets the trials that a decision needs, paying only for those that the store lacks.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Duration;

use super::Open;
use super::backend::{Backend, Order};
use super::config::ConfigFile;
use super::files::{JOBS, SNAPSHOTS};
use super::pack::Task;
use super::scores::{Attempt, Grade, Metric, Results, Usage};
use super::staging;
use super::state::{Optimization, Segment};
use crate::jobs::Job;
use crate::model::{IoContext, Outcome, Problem, Progress, Result, Trial, case_id, text};
use crate::store::Store;
use crate::workspace::Manifest;

/// Tries at one trial before an infrastructure error is taken to last.
const TRIES: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(300);
const SHOWN_ERRORS: usize = 5;

impl Open<'_> {
    /// Readies the backend from the config as it is now. A changed pack or rollout config starts a
    /// new segment. Returns what was noticed.
    pub(super) fn prepare(&mut self) -> Result<(Backend, Vec<String>)> {
        let (workspace, root) = (self.workspace, self.workspace.root());
        let file = ConfigFile::load(workspace, &self.state.config)?;
        let pack = root.join(&self.state.pack);
        let ids: Vec<_> = self.state.splits.all().map(|(_, id)| id.clone()).collect();
        let mut notices = Vec::new();
        let mut hidden = vec![
            pack.clone(),
            self.folder().join(JOBS),
            self.folder().join(SNAPSHOTS),
        ];
        if let Some(staged) = self.state.staged_pack.clone() {
            let source = root.join(&staged.source);
            if super::pack::hash(&source, &ids).is_ok_and(|hash| hash != staged.source_hash) {
                if super::pack::hash(&pack, &ids)? == staged.copy_hash {
                    let namespace = file.config.task_namespace.as_deref();
                    self.state.staged_pack = Some(staging::stage_pack(
                        workspace, &source, &pack, &ids, namespace,
                    )?);
                } else {
                    notices.push(format!(
                        "{} and its copy in {} have both changed. The copy is used.",
                        staged.source, self.state.pack
                    ));
                }
            }
            hidden.push(source);
        }
        let tasks = ids
            .iter()
            .map(|id| Task::load(workspace, &pack, id))
            .collect::<Result<_>>()?;
        let backend = Backend::new(workspace, &file, tasks, hidden)?;
        let setting = backend.setting()?;
        if setting != self.state.setting() {
            if !self.state.segments.is_empty() {
                notices.push("The pack or the rollout config has changed. Earlier trials are not compared with new ones.".to_owned());
            }
            self.state.segments.push(Segment {
                timestamp: jiff::Timestamp::now().as_millisecond(),
                setting,
            });
            self.state.pending = None;
        }
        Ok((backend, notices))
    }
}

/// What the loop has paid for: its trials, and their cost where known.
pub fn spent(store: &Store, state: &Optimization) -> Result<(usize, Usage)> {
    let attempts: Vec<Attempt> = store.measures(&format!("{}/", state.id))?;
    Ok((
        attempts.len(),
        attempts.iter().map(|attempt| attempt.usage).sum(),
    ))
}

/// One skill in one role, whose trials are pooled.
pub struct Side {
    pub subject: String,
    pub skill: Manifest,
}

impl Side {
    pub fn new(state: &Optimization, role: &str, skill: &Manifest) -> Self {
        Self {
            subject: state.subject(role, skill),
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

pub struct Bench<'a> {
    pub job: &'a Job,
    pub state: &'a Optimization,
    pub backend: &'a Backend,
    tasks: &'a [String],
    /// Where trials keep their logs. `None` for held-out tasks, of which nothing may be seen.
    pub keep_in: Option<PathBuf>,
    pub max_cost_usd: Option<f64>,
    /// Infrastructure errors in a row, by subject and task.
    failures: HashMap<(String, String), u32>,
    /// Earlier attempts to pass over, by subject: where all errored, the cause may be mended by now.
    written_off: HashMap<String, usize>,
    /// The latest error of each task.
    errors: BTreeMap<String, String>,
    pub usage: Usage,
}

impl<'a> Bench<'a> {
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
            keep_in: None,
            max_cost_usd: state.limits.max_cost_usd,
            failures: HashMap::new(),
            written_off: HashMap::new(),
            errors: BTreeMap::new(),
            usage: Usage::default(),
        }
    }

    /// Brings each side up to `attempts` on each task, retrying infrastructure errors.
    pub fn fill(&mut self, sides: &[&Side], attempts: usize, step: &str) -> Result<(), Halt> {
        for side in sides {
            for retry in 0.. {
                let stored = self.stored(side)?;
                let lacking = stored
                    .0
                    .iter()
                    .filter(|(task, _)| !self.gave_up(side, task));
                let wanted: Vec<_> = lacking
                    .flat_map(|(task, has)| vec![task.as_str(); attempts.saturating_sub(has.len())])
                    .collect();
                if wanted.is_empty() {
                    break;
                }
                std::thread::sleep(RETRY_PAUSE * retry.min(TRIES));
                self.run(side, &wanted, step)?;
            }
        }
        Ok(())
    }

    /// The side's attempts, with an error for each of `attempts` that could not be made.
    pub fn results(&mut self, side: &Side, attempts: usize) -> Result<Results> {
        let mut results = self.stored(side)?;
        results
            .0
            .values_mut()
            .for_each(|made| made.resize(made.len().max(attempts), None));
        Ok(results)
    }

    /// Whether some of the side's attempts were not made for lack of working infrastructure.
    pub fn lacks_trials(&self, side: &Side) -> bool {
        self.tasks.iter().any(|task| self.gave_up(side, task))
    }

    pub fn problems(&self) -> Vec<Problem> {
        let mut tasks_by_cause: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        self.errors
            .iter()
            .for_each(|(task, cause)| tasks_by_cause.entry(cause).or_default().push(task));
        let problems = tasks_by_cause
            .into_iter()
            .take(SHOWN_ERRORS)
            .map(|(cause, tasks)| {
                Problem::new(
                    "infrastructure-error",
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
            .get(&(side.subject.clone(), task.to_owned()))
            .is_some_and(|failures| *failures >= TRIES)
    }

    fn stored(&mut self, side: &Side) -> Result<Results> {
        let mut results = Results(
            self.tasks
                .iter()
                .map(|task| (task.clone(), Vec::new()))
                .collect(),
        );
        let attempts = self.job.store.measures::<Attempt>(&side.subject)?;
        let all_errored = !attempts
            .iter()
            .any(|attempt| matches!(attempt.grade, Grade::Rewards(_)));
        let written_off = *self
            .written_off
            .entry(side.subject.clone())
            .or_insert(if all_errored { attempts.len() } else { 0 });
        for attempt in attempts.into_iter().skip(written_off) {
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
        let (job, backend, state) = (self.job, self.backend, self.state);
        let mut cost = spent(&job.store, state)?.1.cost_usd.unwrap_or(0.0);
        let most = self.max_cost_usd.unwrap_or(f64::INFINITY);
        if cost >= most {
            return Err(Halt::OverBudget);
        }
        // Trials get a copy, so the skill on disk may change meanwhile.
        let copy = tempfile::tempdir_in(&job.dir).doing("create a folder in", &job.dir)?;
        let skill = copy
            .path()
            .join(state.skill_folder.rsplit('/').next().unwrap_or("skill"));
        side.skill.load(&job.store)?.write_into(&skill)?;

        let mut progress = Progress {
            total: Some(tasks.len()),
            ..Progress::at(step)
        };
        job.report(progress.clone())?;
        let keep_in = self.keep_in.clone();
        let order = Order {
            tasks,
            skill: Some(&skill),
            keep_in: keep_in.as_deref(),
            scratch: &job.dir,
            stop: &job.stop,
        };
        let mut is_over_budget = false;
        let ran = backend.run(&order, &mut |attempt| {
            self.note(side, &attempt);
            job.store.add_measured_trial(
                &job.run,
                as_trial(&state.name, &attempt),
                &side.subject,
                &attempt,
            )?;
            progress.done += 1;
            cost += attempt.usage.cost_usd.unwrap_or(0.0);
            is_over_budget = cost >= most && progress.done < tasks.len();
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
        if backend.setting().ok().as_deref() != Some(state.setting()) {
            job.store.mark_trials_stale(&job.run)?;
            return Err(Problem::new(
                "stale",
                "the pack changed while its tasks ran",
                "Call again: this run's trials do not count.",
            )
            .into());
        }
        Ok(())
    }

    fn note(&mut self, side: &Side, attempt: &Attempt) {
        self.usage = [self.usage, attempt.usage].into_iter().sum();
        let failures = self
            .failures
            .entry((side.subject.clone(), attempt.task.clone()))
            .or_default();
        match &attempt.grade {
            Grade::Infrastructure { cause, may_pass } => {
                *failures += if *may_pass { 1 } else { TRIES };
                if *failures >= TRIES {
                    self.errors.insert(attempt.task.clone(), cause.clone());
                }
            }
            _ => *failures = 0,
        }
    }
}

pub fn as_trial(name: &str, attempt: &Attempt) -> Trial {
    let outcome = match &attempt.grade {
        Grade::Rewards(rewards) if Metric::HARD.score(rewards) >= 1.0 => Outcome::Pass,
        Grade::Rewards(_) => Outcome::Fail,
        _ => Outcome::Error,
    };
    Trial::new(case_id(&format!("skill:{name}"), &attempt.task), outcome)
}
