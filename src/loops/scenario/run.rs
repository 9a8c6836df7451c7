//! Runs a published scenario.
//!
//! Each repeat of each input is one trial, stored as soon as it is graded. If the last run with the
//! same settings was cut short, and no input has been edited since it began, its trials are taken
//! over. Otherwise the first trials run one at a time, to find a dead target or a refused model key
//! before much is spent. The rest run side by side. A regrade calls no target: it takes each
//! transcript from an earlier run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use tracing::debug;

use super::attempt::{self, Attempt, attempts};
use super::conversation::{Conversations, SimulatedUser};
use super::definition::{Input, Scenario};
use super::memory;
use super::prepare::{Plan, RunRequest, not_ready};
use super::summary::{ScenarioRecord, ScenarioRun};
use super::target::{Target, remedy_for};
use crate::analysis::file_roles::is_temp_file;
use crate::base::process::{Stop, Worker};
use crate::base::store::{NewRun, Store};
use crate::base::types::{
    Problem, ProblemCode, Progress, ProjectPath, Result, Run, RunKind, RunStatus, Secrets, text,
};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Change, Snapshot, Workspace};
use crate::engine::contracts::{Ender, Grade, Grader, Transcript};
use crate::engine::inputs::{Inputs, Pass, TreeWatch, Writes};
use crate::engine::jobs::{self, Job, StartedJob, in_parallel};
use crate::engine::llm::Model;

/// In a run's folder: the project as that run found it, for the run that resumes it.
const TREE_FILE: &str = "tree";
/// How far back a run to resume is looked for.
const MAX_RUNS_SEARCHED: u32 = 20;
/// A target that answers none of this many trials is taken to be dead.
const MAX_PROBES: usize = 3;
const OUTPUTS_REMEDY: &str =
    "If the agent itself writes there, add the path to `outputs` in testloop.toml.";

#[derive(Clone, Copy)]
struct PendingTrial<'a> {
    input: &'a Input,
    repeat: u32,
}

/// Makes and grades trials, on any thread.
#[derive(Clone, Copy)]
struct TrialRunner<'a> {
    workspace: &'a Workspace,
    temp_dir: &'a Path,
    stop: &'a Stop,
    plan: &'a Plan,
}

struct Execution<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    plan: &'a Plan,
    record: ScenarioRecord,
    watch: TreeWatch,
    trials_done: usize,
}

pub fn start_run(workspace: &Workspace, request: &RunRequest) -> Result<StartedJob> {
    let regraded = match &request.regrade {
        Some(run_id) => Some(record_to_regrade(workspace, run_id)?),
        None => None,
    };
    let regraded_name = regraded.as_ref().map(|record| record.name.as_str());
    let scenario = Scenario::load(workspace, request.name.as_deref().or(regraded_name))?;
    let config = Config::load(workspace)?;
    let plan = Plan::new(workspace, &config, scenario, request)?;
    let tree = workspace.snapshot();
    let record = plan.new_record(workspace, request, regraded, &tree)?;

    let store = Store::open(&workspace.state_dir())?;
    let inputs = Inputs::load(&config, &store, RunKind::Scenario)?;
    let new_run = NewRun {
        kind: RunKind::Scenario,
        request_key: &record.resume_key.clone(),
        record: &record.clone(),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        let execution = Execution {
            workspace: &job_workspace,
            job,
            plan: &plan,
            record,
            watch: TreeWatch::new(inputs.clone(), tree),
            trials_done: 0,
        };
        execution.run(inputs)
    })?;
    Ok(StartedJob { store, ticket })
}

/// The inputs that did not pass when they last ran.
pub fn failed_inputs(workspace: &Workspace, name: Option<&str>) -> Result<Vec<String>> {
    let name = Scenario::load(workspace, name)?.name;
    let store = Store::open_to_read(&workspace.state_dir())?;
    let runs = store.runs_before(RunKind::Scenario, i64::MAX, MAX_RUNS_SEARCHED)?;
    let finished = runs.iter().filter(|run| run.status == RunStatus::Finished);
    let mut has_failed = BTreeMap::new();
    for run in finished.filter(|run| run.refusal.is_none()) {
        let record: ScenarioRecord = run.record()?;
        if record.name != name {
            continue;
        }
        for repeats in attempts(&store, &run.id)?.chunk_by(|a, b| a.input == b.input) {
            let fails = repeats.iter().any(|attempt| attempt.grade != Grade::Pass);
            has_failed.entry(repeats[0].input.clone()).or_insert(fails);
        }
        if record.left_out == 0 {
            break;
        }
    }
    has_failed.retain(|_, fails| *fails);
    let failed = Vec::from_iter(has_failed.into_keys());
    if failed.is_empty() {
        let cause = "finds no input that failed when it last ran";
        return Err(Problem::bad_argument(
            "only_failed",
            cause,
            "Leave it out, to run them all.",
        ));
    }
    Ok(failed)
}

fn record_to_regrade(workspace: &Workspace, run_id: &str) -> Result<ScenarioRecord> {
    let run = Store::open_to_read(&workspace.state_dir())?.run(run_id)?;
    if run.kind != RunKind::Scenario || run.status == RunStatus::Running || run.refusal.is_some() {
        return Err(Problem::bad_argument(
            "regrade",
            "does not name a scenario run that has ended",
            "scenario with `results` lists them.",
        ));
    }
    run.record()
}

impl<'a> Execution<'a> {
    fn run(mut self, inputs: Inputs) -> Result<()> {
        let began = Instant::now();
        self.watch.at_start().save(&self.job.dir.join(TREE_FILE))?;
        let resumed = self.resumable_attempts(inputs)?;
        let pending = self.trials_without(&resumed);
        self.record.resumed = resumed.len();
        self.save_attempts(&resumed)?;
        self.save_record()?;

        match &self.plan.target {
            Some(target) => {
                self.run_trials(target, pending)?;
                self.note_edits();
            }
            None => self.regrade(&pending)?,
        }
        self.record.model_tokens = self.plan.model.as_ref().map_or(0, Model::tokens_used);
        self.save_record()?;
        if self.job.is_stopped() {
            return Ok(());
        }
        self.add_to_results_log(began.elapsed())?;
        self.job.finish_with(&self.record)
    }

    fn runner(&self) -> TrialRunner<'a> {
        TrialRunner {
            workspace: self.workspace,
            temp_dir: &self.job.dir,
            stop: &self.job.stop,
            plan: self.plan,
        }
    }

    /// The finished trials of the last run with these settings, if this run may take them over.
    fn resumable_attempts(&self, inputs: Inputs) -> Result<Vec<Attempt>> {
        let store = &self.job.store;
        let runs = store.runs_before(RunKind::Scenario, self.job.run.number, MAX_RUNS_SEARCHED)?;
        let last_alike = runs.iter().find_map(|run| {
            let record: ScenarioRecord = run.record().ok()?;
            (record.resume_key == self.record.resume_key).then_some((run, record))
        });
        let Some((run, record)) = last_alike else {
            return Ok(Vec::new());
        };
        let was_cut_short = matches!(run.status, RunStatus::Interrupted | RunStatus::Cancelled);
        if !was_cut_short || !record.problems.is_empty() {
            return Ok(Vec::new());
        }
        let Some(tree) = Snapshot::load(&store.run_dir(&run.id).join(TREE_FILE)) else {
            return Ok(Vec::new());
        };
        let edited = edited_inputs(&mut TreeWatch::new(inputs, tree), self.workspace);
        if !edited.is_empty() {
            debug!(run = run.id, ?edited, "not resumed: inputs were edited");
            return Ok(Vec::new());
        }
        debug!(run = run.id, "resumed");
        attempts(store, &run.id)
    }

    /// The trials that are still to be made: every input once, then every input again.
    fn trials_without(&self, finished: &[Attempt]) -> Vec<PendingTrial<'a>> {
        let finished: HashSet<_> = finished
            .iter()
            .map(|attempt| (&attempt.input, attempt.repeat))
            .collect();
        let mut pending = Vec::new();
        for repeat in 1..=self.record.repeats {
            for input in &self.plan.bundle.content.inputs {
                if !finished.contains(&(&input.id, repeat)) {
                    pending.push(PendingTrial { input, repeat });
                }
            }
        }
        pending
    }

    fn run_trials(&mut self, target: &Target, mut pending: Vec<PendingTrial>) -> Result<()> {
        let runner = self.runner();
        if self.record.resumed == 0 {
            let Some(probes) = runner.probe(target, &mut pending) else {
                return Ok(());
            };
            if let Some(problem) = runner.obstacle_in(&probes) {
                return Err(not_ready(&self.record.name, &[problem]));
            }
            self.save_attempts(&probes)?;
        }
        in_parallel(
            &pending,
            self.plan.concurrency(),
            |worker, &trial| runner.run(target, worker, trial),
            |attempts| self.save_attempts(&attempts),
        )
    }

    fn regrade(&mut self, pending: &[PendingTrial]) -> Result<()> {
        let runner = self.runner();
        let run_id = self.record.regraded.as_deref().unwrap_or_default();
        let stored = attempts(&self.job.store, run_id)?;
        let stored: HashMap<_, _> = stored
            .iter()
            .map(|attempt| ((&attempt.input, attempt.repeat), attempt))
            .collect();
        in_parallel(
            pending,
            self.plan.concurrency(),
            |(): &mut (), &trial| {
                let earlier = stored.get(&(&trial.input.id, trial.repeat)).copied();
                runner.grade(trial, transcript_to_regrade(earlier, trial.input))
            },
            |attempts| self.save_attempts(&attempts),
        )
    }

    fn save_attempts(&mut self, attempts: &[Attempt]) -> Result<()> {
        self.trials_done += attempts.len();
        let name = &self.record.name;
        let progress = Progress {
            done: self.trials_done,
            total: Some(self.record.inputs * self.record.repeats as usize),
            ..Progress::at(format!("running {name}"))
        };
        let Job { store, run, .. } = self.job;
        store.atomically(|| {
            for attempt in attempts {
                store.add_measured_trial(run, attempt.as_trial(name), &run.id, attempt)?;
            }
            self.job.report(progress.clone())
        })
    }

    /// The tree hash leaves out what the record lists as written, so the two are stored in one step.
    fn save_record(&mut self) -> Result<()> {
        self.record.watch = self.watch.record();
        let tree_hash = self.watch.tree_hash();
        let Job { store, run, .. } = self.job;
        store.atomically(|| {
            store.save_tree_hash(run, &tree_hash)?;
            store.save_record(run, &self.record)
        })
    }

    /// Marks the run stale if the agent that it tested may have changed meanwhile.
    fn note_edits(&mut self) {
        let now = Scenario::load(self.workspace, Some(&self.record.name));
        if now.is_ok_and(|now| now.file.target != self.plan.scenario.file.target) {
            self.record.problems.push(Problem::new(
                ProblemCode::Stale,
                "the scenario's `target` changed while it ran",
                "Run again.",
            ));
        }
        let edited = edited_inputs(&mut self.watch, self.workspace);
        if !edited.is_empty() {
            self.record.problems.push(Problem::new(
                ProblemCode::Stale,
                changes_in_words(&edited),
                format!("Run again. {OUTPUTS_REMEDY}"),
            ));
            return;
        }
        // These count as the agent's writing only because they changed in earlier runs too.
        let overwritten: Vec<_> = self
            .watch
            .current()
            .changes_since(self.watch.at_start())
            .into_iter()
            .filter(|(path, change)| *change != Change::Added && !is_temp_file(path))
            .filter(|(path, _)| self.watch.outputs().contains(*path))
            .map(|(path, _)| path.clone())
            .collect();
        if !overwritten.is_empty() {
            let warning = format!("{}. {OUTPUTS_REMEDY}", changes_in_words(&overwritten));
            self.record.warnings.push(warning);
        }
    }

    fn add_to_results_log(&mut self, duration: Duration) -> Result<()> {
        let store = &self.job.store;
        // The run has no verdict until it has finished, and the log must be written before that.
        let finished = Run {
            status: RunStatus::Finished,
            ..store.run(&self.job.run.id)?
        };
        let result = ScenarioRun::read(store, &finished)?;
        if let Err(problem) = memory::log_run(self.workspace, &result, duration) {
            let warning = format!("the results log was not updated: {}", problem.message);
            self.record.warnings.push(warning);
        }
        Ok(())
    }
}

impl TrialRunner<'_> {
    /// Makes some of the pending trials one by one, until the target answers. They count like any
    /// other, so this proof of life costs no call. `None` when the job was stopped.
    fn probe(self, target: &Target, pending: &mut Vec<PendingTrial>) -> Option<Vec<Attempt>> {
        let mut probes = Vec::new();
        while probes.len() < MAX_PROBES && !pending.is_empty() && probes.iter().all(is_mute) {
            // Neighbouring inputs may share what the target cannot cope with.
            let index = match probes.len() {
                0 => 0,
                1 => pending.len() - 1,
                _ => pending.len() / 2,
            };
            probes.push(self.run(target, &mut None, pending.remove(index))?);
        }
        Some(probes)
    }

    /// Why the probes show that no further trial could be scored.
    fn obstacle_in(self, probes: &[Attempt]) -> Option<Problem> {
        let first = probes.first()?;
        if probes.iter().all(is_mute) {
            let cause = format!(
                "the target gave no answer in {}. For {}, {}",
                text::counted(probes.len(), "trial"),
                first.input,
                first.transcript.reason
            );
            let remedy = remedy_for(&first.transcript.reason);
            return Some(Problem::new(ProblemCode::TargetMute, cause, remedy));
        }
        if !self.plan.model.as_ref().is_some_and(Model::is_refused) {
            return None;
        }
        let mut notes = probes.iter().flat_map(|attempt| &attempt.notes);
        let unscored = notes.find(|note| note.grade == Grade::Unscored)?;
        Some(Problem::new(
            ProblemCode::ModelRefused,
            unscored.detail.clone(),
            "Check its key, its name and `base_url`.",
        ))
    }

    /// `None` when the job was stopped.
    fn run(
        self,
        target: &Target,
        worker: &mut Option<Worker>,
        trial: PendingTrial,
    ) -> Option<Attempt> {
        if self.stop.reason().is_some() {
            return None;
        }
        let user = match (&self.plan.model, self.plan.turns) {
            (Some(model), Some(turns)) => Some(SimulatedUser {
                model,
                content: &self.plan.bundle.content,
                turns,
            }),
            _ => None,
        };
        let conversations = Conversations {
            target,
            content: &self.plan.bundle.content,
            user,
            temp_dir: self.temp_dir,
            stop: self.stop,
        };
        self.grade(trial, conversations.converse(worker, trial.input))
    }

    /// `None` when the job was stopped, since that may have cut the trial short.
    fn grade(self, trial: PendingTrial, transcript: Transcript) -> Option<Attempt> {
        let grader = Grader {
            cwd: self.workspace.root(),
            temp_dir: self.temp_dir,
            stop: self.stop,
            judge: self.plan.model.as_ref(),
        };
        let grading = attempt::grade(&grader, &self.plan.bundle.content, trial.input, &transcript);
        if self.stop.reason().is_some() {
            return None;
        }
        Some(Attempt::new(trial.input, trial.repeat, transcript, grading))
    }
}

fn is_mute(attempt: &Attempt) -> bool {
    attempt.transcript.turns.is_empty()
}

/// The earlier transcript if it still stands for this input, or else one that grades as unscored.
fn transcript_to_regrade(earlier: Option<&Attempt>, input: &Input) -> Transcript {
    match earlier {
        Some(earlier) if earlier.script == input.script_hash() && !is_masked(earlier) => {
            earlier.transcript.clone()
        }
        _ => Transcript {
            ended_by: Ender::Model,
            reason: "that run has no whole, unmasked transcript of this input".to_owned(),
            ..Transcript::of(Vec::new())
        },
    }
}

/// Secrets are masked in the store, and a contract may be about that very secret.
fn is_masked(attempt: &Attempt) -> bool {
    let turns = json!(attempt.transcript.turns).to_string();
    turns.contains(Secrets::MASK)
}

/// An agent reports none of the files that it writes.
fn edited_inputs(watch: &mut TreeWatch, workspace: &Workspace) -> Vec<ProjectPath> {
    watch.changed_inputs(workspace.root(), &Writes::default(), Pass::First)
}

fn changes_in_words(paths: &[ProjectPath]) -> String {
    format!("{} changed while the scenario ran", text::some_of(paths, 3))
}
