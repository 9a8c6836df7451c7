//! run_scenario: the trials.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::conversation::{Ender, SimulatedUser, Transcript, converse};
use super::definition::{Content, Input, Scenario};
use super::grading::{Attempt, Grade, Grader};
use super::memory::{self};
use super::prepare::{not_ready, prepare, regradable};
use super::summary::{self, Record, ScenarioRun};
use super::target::Target;
use crate::jobs::{self, Job, Ticket, in_parallel};
use crate::model::{
    Failure, FailureKind, Problem, Progress, Result, Run, RunKind, RunStatus, Secrets, Trial,
    case_id, digest, text,
};
use crate::network::Model;
use crate::process::Worker;
use crate::store::{NewRun, Store};
use crate::workspace::{Change, Snapshot, Workspace, is_source_file};

/// The project as a run found it, for the run that resumes it.
const TREE_FILE: &str = "tree";

#[derive(Debug)]
pub struct RunRequest {
    pub name: Option<String>,
    pub bundle: Option<String>,
    pub repeats: Option<u32>,
    pub multi_turn: Option<bool>,
    pub max_turns: Option<u32>,
    /// A run whose transcripts stand in for the target.
    pub regrade: Option<String>,
}

pub(super) struct Plan {
    pub content: Content,
    /// `None` for a regrade.
    pub target: Option<Target>,
    pub target_setting: String,
    pub model: Option<Model>,
    /// The simulated user's fewest and most turns.
    pub turns: Option<(u32, u32)>,
    pub concurrency: usize,
    pub tree: Snapshot,
    /// Whether the agent may read a file.
    pub is_an_input: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

pub fn start_run(workspace: &Workspace, request: RunRequest) -> Result<(Store, Ticket)> {
    let reader = Store::open_to_read(&workspace.state_dir())?;
    let earlier = request
        .regrade
        .as_ref()
        .map(|id| regradable(&reader.run(id)?))
        .transpose()?;
    let scenario = Scenario::load(
        workspace,
        request
            .name
            .as_deref()
            .or(earlier.as_ref().map(|it| &*it.name)),
    )?;
    let (plan, mut record) = prepare(workspace, &scenario, &request, earlier)?;
    record.resume_key = digest([
        format!(
            "{:?}",
            (
                &record.basis,
                record.repeats,
                &record.regraded,
                &scenario.file.target
            )
        ),
        plan.tree.hash(is_source_file),
    ]);
    let (store, own_workspace) = (Store::open(&workspace.state_dir())?, workspace.clone());
    let new = NewRun {
        kind: RunKind::Scenario,
        request_key: &record.resume_key.clone(),
        record: &record.clone(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        plan.run(&own_workspace, job, record)
    })?;
    Ok((store, ticket))
}

impl Plan {
    fn run(&self, workspace: &Workspace, job: &Job, mut record: Record) -> Result<()> {
        let (store, began) = (&job.store, Instant::now());
        store.save_tree_hash(&job.run, &self.tree.hash(|_| true))?;
        let grader = Grader {
            workspace,
            dir: &job.dir,
            stop: &job.stop,
            content: &self.content,
            judge: self.model.as_ref(),
        };
        let mut progress = Progress {
            total: Some(record.inputs * record.repeats as usize),
            ..Progress::at(format!("running {}", record.name))
        };
        let suite = format!("scenario:{}", record.name);
        let mut keep = |attempts: Vec<Attempt>| {
            progress.done += attempts.len();
            store.atomically(|| {
                attempts.iter().try_for_each(|it| {
                    store.add_measured_trial(&job.run, as_trial(&suite, it), &job.run.id, it)
                })?;
                job.report(progress.clone())
            })
        };
        self.tree.save(&job.dir.join(TREE_FILE))?;
        let resumed = self.resumable(job, &record)?;
        let done: HashSet<_> = resumed
            .iter()
            .map(|attempt| (attempt.input.clone(), attempt.repeat))
            .collect();
        record.resumed = resumed.len();
        keep(resumed)?;
        store.save_record(&job.run, &record)?;
        let wanted = (1..=record.repeats)
            .flat_map(|repeat| self.content.inputs.iter().map(move |input| (input, repeat)));
        let mut wanted: Vec<_> = wanted
            .filter(|(input, repeat)| !done.contains(&(input.id.clone(), *repeat)))
            .collect();
        let is_running = || grader.stop.reason().is_none();

        if let Some(target) = &self.target {
            let user = self
                .turns
                .zip(self.model.as_ref())
                .map(|((least, most), model)| SimulatedUser {
                    model,
                    min_turns: least as usize,
                    max_turns: most as usize,
                });
            let try_one = |worker: &mut Option<Worker>, &(input, repeat): &(&Input, u32)| {
                let transcript =
                    is_running().then(|| converse((target, worker), &grader, input, user))?;
                Some(grader.grade(input, repeat, transcript)).filter(|_| is_running())
            };
            // The first trials are the proof that the target answers, so the check costs no call.
            let mut first = Vec::new();
            let is_mute = |attempt: &Attempt| attempt.transcript.turns.is_empty();
            while record.resumed == 0
                && first.iter().all(is_mute)
                && first.len() < 3
                && !wanted.is_empty()
            {
                let at = [0, wanted.len() - 1, wanted.len() / 2][first.len()];
                let Some(attempt) = try_one(&mut None, &wanted.remove(at)) else {
                    return Ok(());
                };
                first.push(attempt);
            }
            if !first.is_empty() && first.iter().all(is_mute) {
                let cause = format!(
                    "the target gave no answer in {}. For {}, {}",
                    text::counted(first.len(), "trial"),
                    first[0].input,
                    first[0].transcript.reason
                );
                return Err(not_ready(
                    &record.name,
                    &[Problem::new(
                        "target-mute",
                        cause,
                        "Make it answer. A model key of its own needs `target.pass_env`.",
                    )],
                ));
            }
            let unscored = first
                .iter()
                .flat_map(|it| &it.notes)
                .find(|note| note.grade == Grade::Unscored);
            if let Some(note) =
                unscored.filter(|_| self.model.as_ref().is_some_and(Model::is_refused))
            {
                let refused = Problem::new(
                    "model-refused",
                    note.detail.clone(),
                    "Check its key, its name and `base_url`.",
                );
                return Err(not_ready(&record.name, &[refused]));
            }
            keep(first)?;
            in_parallel(&wanted, self.concurrency, try_one, &mut keep)?;
            self.check_tree(workspace, &mut record);
        } else {
            let stored = summary::attempts(store, record.regraded.as_deref().unwrap_or_default())?;
            let stored: HashMap<_, _> = stored
                .iter()
                .map(|it| ((it.input.as_str(), it.repeat), it))
                .collect();
            let regrade = |_: &mut (), &(input, repeat): &(&Input, u32)| {
                let same = stored
                    .get(&(input.id.as_str(), repeat))
                    .filter(|it| it.script == input.script());
                // A contract may be about the very secret that was masked.
                let is_masked = |it: &&&Attempt| {
                    serde_json::json!(it.transcript.turns)
                        .to_string()
                        .contains(Secrets::MASK)
                };
                let transcript = same
                    .filter(|it| !is_masked(it))
                    .map(|it| it.transcript.clone())
                    .unwrap_or_else(|| Transcript {
                        ended_by: Ender::Model,
                        reason: "that run has no whole, unmasked transcript of this input"
                            .to_owned(),
                        ..Transcript::of(Vec::new())
                    });
                Some(grader.grade(input, repeat, transcript)).filter(|_| is_running())
            };
            in_parallel(&wanted, self.concurrency, regrade, &mut keep)?;
        }
        record.model_tokens = self.model.as_ref().map_or(0, Model::tokens_used);
        store.save_record(&job.run, &record)?;
        if job.is_stopped() {
            return Ok(());
        }
        let result = ScenarioRun::read(
            store,
            &Run {
                status: RunStatus::Finished,
                ..store.run(&job.run.id)?
            },
        )?;
        let verdict = result.verdict.map_or("", |verdict| verdict.as_str());
        if let Err(problem) =
            memory::log_run(workspace, &result, verdict, began.elapsed().as_secs_f64())
        {
            record.warnings.push(format!(
                "the results log was not updated: {}",
                problem.message
            ));
        }
        job.finish_with(&record)
    }

    /// The finished trials of the last such run, if it was cut short.
    fn resumable(&self, job: &Job, record: &Record) -> Result<Vec<Attempt>> {
        let runs = job
            .store
            .runs_before(RunKind::Scenario, job.run.number, 20)?;
        let same = runs.iter().find(|run| {
            run.record::<Record>()
                .is_ok_and(|it| it.resume_key == record.resume_key)
        });
        let cut_short =
            same.filter(|run| matches!(run.status, RunStatus::Interrupted | RunStatus::Cancelled));
        let is_unchanged = |run: &&Run| {
            let then = Snapshot::load(&job.store.run_dir(&run.id).join(TREE_FILE));
            then.is_some_and(|then| self.edited(&then, &self.tree).is_empty())
                && run
                    .record::<Record>()
                    .is_ok_and(|it| it.problems.is_empty())
        };
        cut_short
            .filter(is_unchanged)
            .map_or(Ok(Vec::new()), |run| summary::attempts(&job.store, &run.id))
    }

    /// A new file is taken to be the agent's own writing.
    fn edited(&self, then: &Snapshot, now: &Snapshot) -> Vec<String> {
        let changes = now.changes_since(then).into_iter();
        let edited =
            changes.filter(|(path, change)| *change != Change::Added && (self.is_an_input)(path));
        edited.map(|(path, _)| path.to_owned()).collect()
    }

    fn check_tree(&self, workspace: &Workspace, record: &mut Record) {
        let now = Scenario::load(workspace, Some(&record.name));
        if now.is_ok_and(|it| format!("{:?}", it.file.target) != self.target_setting) {
            let cause = "the scenario's `target` changed while it ran";
            record
                .problems
                .push(Problem::new("stale", cause, "Run again."));
        }
        let edited = self.edited(&self.tree, &self.tree.refreshed(workspace.root()));
        if edited.is_empty() {
            return;
        }
        let (cause, tracked) = (
            format!(
                "{} changed while the scenario ran",
                text::some_of(&edited, 3)
            ),
            workspace.tracked_files(),
        );
        let remedy =
            "If the agent itself writes there, add the path to `outputs` in testloop.toml.";
        let is_the_agent = |path: &String| {
            is_source_file(path)
                || path.ends_with(".md")
                || path.contains("prompt")
                || tracked.contains(path)
        };
        match edited.iter().any(is_the_agent) {
            true => {
                record
                    .problems
                    .push(Problem::new("stale", cause, format!("Run again. {remedy}")))
            }
            false => record.warnings.push(format!("{cause}. {remedy}")),
        }
    }
}

fn as_trial(suite: &str, attempt: &Attempt) -> Trial {
    let kind = if attempt.transcript.ended_by == Ender::Target {
        FailureKind::Crash
    } else {
        FailureKind::Assertion
    };
    let notes: String = attempt
        .notes
        .iter()
        .filter(|note| note.detail != attempt.transcript.reason)
        .map(|note| format!("\n{}: {} ({})", note.grade, note.contract, note.detail))
        .collect();
    Trial {
        duration_ms: Some(
            attempt
                .transcript
                .turns
                .iter()
                .map(|turn| turn.latency_ms)
                .sum(),
        ),
        failure: attempt
            .cause()
            .map(|note| Failure::new(kind, note.contract.clone()).into()),
        output: text::both_ends(&(attempt.transcript.in_lines() + &notes), 32_000),
        ..Trial::new(case_id(suite, &attempt.input), attempt.grade.outcome())
    }
}
