//! run_scenario: what is checked before anything is spent, and the trials.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Instant;

use super::bundle::Bundle;
use super::conversation::{Ender, SimulatedUser, Transcript, converse};
use super::definition::{Content, Input, MOST_REPEATS, MOST_TURNS, Scenario};
use super::grading::{Attempt, Grade, Grader};
use super::memory::{self, Profile, Strategy};
use super::summary::{self, Record, ScenarioRun};
use super::target::Target;
use crate::jobs::{self, Job, Ticket, in_parallel};
use crate::model::{
    Failure, FailureKind, Problem, Progress, Result, Run, RunKind, RunStatus, Trial, case_id,
    digest, text,
};
use crate::network::Model;
use crate::process::Worker;
use crate::store::{NewRun, Store};
use crate::workspace::config::Config;
use crate::workspace::{Change, Snapshot, Workspace, is_source_file};

/// The project as a run found it, for the run that resumes it.
const TREE_FILE: &str = "tree";
const DEFAULT_MAX_TURNS: u32 = 8;
const DEFAULT_MIN_TURNS: u32 = 2;
const DEFAULT_CONCURRENCY: u32 = 4;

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

struct Plan {
    content: Content,
    /// `None` for a regrade.
    target: Option<Target>,
    model: Option<Model>,
    /// The simulated user's fewest and most turns.
    turns: Option<(u32, u32)>,
    concurrency: usize,
    tree: Snapshot,
    /// Whether the agent may read a file.
    is_an_input: Box<dyn Fn(&str) -> bool + Send + Sync>,
}

pub fn start_run(workspace: &Workspace, request: RunRequest) -> Result<(Store, Ticket)> {
    let reader = Store::open_to_read(&workspace.state_dir())?;
    let earlier = request.regrade.as_ref().map(|id| regradable(&reader.run(id)?)).transpose()?;
    let scenario = Scenario::load(
        workspace,
        request.name.as_deref().or(earlier.as_ref().map(|it| &*it.name)),
    )?;
    let (plan, mut record) = prepare(workspace, &scenario, &request, earlier)?;
    record.resume_key = digest([
        format!("{:?}", (&record.basis, record.repeats, &record.regraded, &scenario.file.target)),
        plan.tree.hash(is_source_file),
    ]);
    let (store, own_workspace) = (Store::open(&workspace.state_dir())?, workspace.clone());
    let new = NewRun {
        kind: RunKind::Scenario,
        request_key: &record.resume_key.clone(),
        record: &record.clone(),
    };
    let ticket =
        jobs::start(workspace, &store, &new, move |job| plan.run(&own_workspace, job, record))?;
    Ok((store, ticket))
}

fn regradable(run: &Run) -> Result<Record> {
    if run.kind != RunKind::Scenario || run.status == RunStatus::Running || run.refusal.is_some() {
        return Err(Problem::bad_argument(
            "regrade",
            "does not name a scenario run that has ended",
            "scenario with `results` lists them.",
        ));
    }
    run.record()
}

/// Checks everything that needs no call, and names all that is missing at once.
fn prepare(
    workspace: &Workspace,
    scenario: &Scenario,
    request: &RunRequest,
    earlier: Option<Record>,
) -> Result<(Plan, Record)> {
    let (config, strategy, file) =
        (Config::load(workspace)?, Strategy::load(workspace)?, &scenario.file);
    let mut missing = Vec::new();
    let target = earlier
        .is_none()
        .then(|| Target::of(workspace, scenario).map_err(|it| missing.push(it)).ok())
        .flatten();
    let bundle = request
        .bundle
        .as_ref()
        .map_or_else(|| scenario.latest_bundle(), |it| scenario.bundle(it).map(Some))?;
    let (label, content) = match bundle {
        Some(Bundle { label, content, .. }) => (Some(label), content),
        None => (None, scenario.content(workspace)?),
    };
    missing.extend(super::quality::errors(&content).into_iter().map(|flaw| flaw.problem));
    if label.is_none() {
        missing.push(Problem::new(
            "no-bundle",
            "no bundle is published",
            "Call scenario with `publish`.",
        ));
    }
    let is_simulated = request
        .multi_turn
        .or(request.max_turns.map(|_| true))
        .or(file.multi_turn)
        .or(strategy.multi_turn)
        .unwrap_or(false);
    let is_simulated = is_simulated
        && earlier.is_none()
        && content.inputs.iter().any(|input| input.turns.is_empty());
    let max_turns = request
        .max_turns
        .or(file.max_turns)
        .or(strategy.max_turns)
        .unwrap_or(DEFAULT_MAX_TURNS)
        .clamp(1, MOST_TURNS);
    let has_rubric = content.all_contracts().any(|contract| contract.rubric.is_some());
    let model_config = scenario.model(&config).filter(|_| is_simulated || has_rubric);
    let model =
        model_config.as_ref().map(|it| Model::new(it, workspace.root(), &workspace.state_dir()));
    let model = model.and_then(|model| model.map_err(|problem| missing.push(problem)).ok());
    if model_config.is_none() && (is_simulated || has_rubric) {
        let cause =
            format!("{} needs a model", if is_simulated { "a simulated user" } else { "a rubric" });
        missing.push(Problem::new(
            "no-model",
            cause,
            "Add `model` to scenario.yaml, with `provider` and `name`, or `command`.",
        ));
    }
    let Some(label) = label.filter(|_| missing.is_empty()) else {
        return Err(not_ready(&scenario.name, &missing));
    };

    let turn_mode = match &earlier {
        Some(earlier) => earlier.turn_mode.clone(),
        None if is_simulated => format!("simulated user, up to {max_turns} turns"),
        None if content.inputs.iter().any(|input| input.turns.len() > 1) => {
            "scripted turns".to_owned()
        }
        None => "single turn".to_owned(),
    };
    let (tree, outputs) = (workspace.snapshot(), config.output_globs()?);
    let scripts = content
        .all_contracts()
        .flat_map(|it| &it.script)
        .map(|word| tree.hash_under(word.trim_start_matches("./")));
    let model_name = model_config
        .map(|it| it.name.or(it.command.map(|argv| argv.join(" "))).unwrap_or_default());
    let basis = [
        ("scenario", scenario.name.clone()),
        ("bundle", label.hash[..12].to_owned()),
        ("turn mode", turn_mode.clone()),
        ("model", model_name.unwrap_or("none".to_owned())),
        ("contract scripts", digest(scripts)[..12].to_owned()),
    ];
    let mut warnings = Vec::from_iter(
        super::quality::without_expected(&content).map(|it| format!("{}.", it.problem.message)),
    );
    if request.bundle.is_none()
        && !scenario.content(workspace).is_ok_and(|now| now.hash() == label.hash)
    {
        warnings.push(format!("the files are newer than bundle v{}, which is what ran. scenario with `publish` freezes them.", label.version));
    }
    if Profile::load(workspace)?.map(|profile| profile.is_stale(workspace)).transpose()?
        == Some(true)
    {
        warnings.push("the agent profile is stale.".to_owned());
    }
    let record = Record {
        name: scenario.name.clone(),
        bundle_version: label.version,
        inputs: content.inputs.len(),
        repeats: earlier
            .as_ref()
            .map(|it| it.repeats)
            .or(request.repeats)
            .or(file.repeats)
            .or(strategy.repeats)
            .unwrap_or(1)
            .clamp(1, MOST_REPEATS),
        turn_mode,
        basis: BTreeMap::from(basis.map(|(name, value)| (name.to_owned(), value))),
        regraded: request.regrade.clone(),
        problems: earlier.map(|it| it.problems).unwrap_or_default(),
        warnings,
        ..Record::default()
    };
    let is_an_input = move |path: &str| {
        !path.starts_with(".testloop/") && !path.ends_with(".log") && !outputs.is_match(path)
    };
    let plan = Plan {
        content,
        target,
        model,
        turns: is_simulated.then(|| (file.min_turns.unwrap_or(DEFAULT_MIN_TURNS), max_turns)),
        concurrency: file.concurrency.unwrap_or(DEFAULT_CONCURRENCY) as usize,
        tree,
        is_an_input: Box::new(is_an_input),
    };
    Ok((plan, record))
}

fn not_ready(name: &str, missing: &[Problem]) -> Problem {
    let steps: String =
        (1..).zip(missing).map(|(number, problem)| format!("\n{number}. {problem}")).collect();
    Problem::new(
        "scenario-not-ready",
        format!("{name} cannot run yet:{steps}"),
        "Do these in order, then call run_scenario again.",
    )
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
        let done: HashSet<_> =
            resumed.iter().map(|attempt| (attempt.input.clone(), attempt.repeat)).collect();
        record.resumed = resumed.len();
        keep(resumed)?;
        store.save_record(&job.run, &record)?;
        let wanted = (1..=record.repeats)
            .flat_map(|repeat| self.content.inputs.iter().map(move |input| (input, repeat)));
        let mut wanted: Vec<_> =
            wanted.filter(|(input, repeat)| !done.contains(&(input.id.clone(), *repeat))).collect();
        let is_running = || grader.stop.reason().is_none();

        if let Some(target) = &self.target {
            let user = self.turns.zip(self.model.as_ref()).map(|((least, most), model)| {
                SimulatedUser { model, min_turns: least as usize, max_turns: most as usize }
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
                let Some(attempt) = try_one(&mut None, &wanted.remove(at)) else { return Ok(()) };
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
            let unscored =
                first.iter().flat_map(|it| &it.notes).find(|note| note.grade == Grade::Unscored);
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
            let stored: HashMap<_, _> =
                stored.iter().map(|it| ((it.input.as_str(), it.repeat), it)).collect();
            let regrade = |_: &mut (), &(input, repeat): &(&Input, u32)| {
                let same = stored
                    .get(&(input.id.as_str(), repeat))
                    .filter(|it| it.script == input.script());
                let transcript =
                    same.map(|it| it.transcript.clone()).unwrap_or_else(|| Transcript {
                        ended_by: Ender::Model,
                        reason: "that run has no transcript of this input".to_owned(),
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
            &Run { status: RunStatus::Finished, ..store.run(&job.run.id)? },
        )?;
        let verdict = result.verdict.map_or("", |verdict| verdict.as_str());
        if let Err(problem) =
            memory::log_run(workspace, &result, verdict, began.elapsed().as_secs_f64())
        {
            record.warnings.push(format!("the results log was not updated: {}", problem.message));
        }
        job.finish_with(&record)
    }

    /// The finished trials of the last such run, if it was cut short.
    fn resumable(&self, job: &Job, record: &Record) -> Result<Vec<Attempt>> {
        let runs = job.store.runs_before(RunKind::Scenario, job.run.number, 20)?;
        let same = runs
            .iter()
            .find(|run| run.record::<Record>().is_ok_and(|it| it.resume_key == record.resume_key));
        let cut_short =
            same.filter(|run| matches!(run.status, RunStatus::Interrupted | RunStatus::Cancelled));
        let is_unchanged = |run: &&Run| {
            let then = Snapshot::load(&job.store.run_dir(&run.id).join(TREE_FILE));
            then.is_some_and(|then| self.edited(&then, &self.tree).is_empty())
                && run.record::<Record>().is_ok_and(|it| it.problems.is_empty())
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
        let edited = self.edited(&self.tree, &self.tree.refreshed(workspace.root()));
        if edited.is_empty() {
            return;
        }
        let (cause, tracked) = (
            format!("{} changed while the scenario ran", text::some_of(&edited, 3)),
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
                record.problems.push(Problem::new("stale", cause, format!("Run again. {remedy}")))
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
        duration_ms: Some(attempt.transcript.turns.iter().map(|turn| turn.latency_ms).sum()),
        failure: attempt.cause().map(|note| Failure::new(kind, note.contract.clone()).into()),
        output: text::both_ends(&(attempt.transcript.in_lines() + &notes), 32_000),
        ..Trial::new(case_id(suite, &attempt.input), attempt.grade.outcome())
    }
}
