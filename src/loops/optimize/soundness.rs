//! Whether a task can score a skill here. Its own solution (the oracle) must pass it, and doing
//! nothing (nop) must fail it. Otherwise a perfect agent could get 0%, and an idle one 100%.
//!
//! Neither costs a model call. What they got is kept by the task's hash, so each is tried once.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::backend::{Backend, TrialBatch};
use super::config::GateMetric;
use super::pack::Task;
use super::scores::{Attempt, Grade, Metric};
use super::splits::Split;
use super::state::Optimization;
use crate::base::store::{Document, Store};
use crate::base::types::{IoContext, Problem, ProblemCode, Progress, Result, digest, text};
use crate::engine::jobs::Job;

pub const ORACLE: &str = "oracle";
pub const NOP: &str = "nop";
pub const USE_HARBOR: &str = "Run it with Harbor on Docker: set `rollout.backend` to `docker`.";
const SHOWN_FLAWS: usize = 5;

/// What the oracle and nop got for a task.
#[derive(Serialize, Deserialize)]
pub struct Probe {
    /// `None` for a task with no solution.
    oracle: Option<Grade>,
    nop: Grade,
    /// A program or module that the verifier lacked, and that the Dockerfile would install.
    missing: Option<String>,
}

impl Document for Probe {
    const KIND: &'static str = "task_probe";
}

pub struct Flaw {
    /// Otherwise the task still runs.
    pub sets_aside: bool,
    pub cause: String,
    pub remedy: &'static str,
    /// Whose output shows more.
    pub agent: Option<&'static str>,
}

/// The tasks of one split that can score a skill.
pub struct Usable {
    pub tasks: Vec<String>,
    pub set_aside: Vec<String>,
    pub warnings: Vec<String>,
}

/// Probes the tasks of every split that are not known yet. `None` when the job was stopped.
pub fn usable_tasks(
    job: &Job,
    backend: &Backend,
    state: &Optimization,
    split: Split,
) -> Result<Option<Usable>> {
    let mut probes = BTreeMap::new();
    let mut unknown = Vec::new();
    for task in tasks_to_probe(backend) {
        match job.store.document(&key(backend, task)?)? {
            Some(known) => drop(probes.insert(task.id.clone(), known)),
            None => unknown.push(task),
        }
    }
    // Their output may show the answers to held-out tasks.
    let logs = tempfile::tempdir_in(&job.dir).doing("create a folder in", &job.dir)?;
    probes.extend(probe(job, backend, &unknown, logs.path(), &mut |_, _| {
        Ok(())
    })?);
    if job.is_stopped() {
        return Ok(None);
    }
    let wanted = state.splits.of(split);
    let mut set_aside = Vec::new();
    let mut told = Vec::new();
    for task in backend.tasks() {
        let Some(flaw) = flaw_of(backend, task, probes.get(&task.id), state.metric) else {
            continue;
        };
        let is_set_aside = flaw.sets_aside && wanted.contains(&task.id);
        set_aside.extend(is_set_aside.then(|| task.id.clone()));
        if is_set_aside || unknown.iter().any(|new| new.id == task.id) {
            told.push((task, flaw));
        }
    }
    let mut warnings = in_words(&told);
    let is_lost = |id: &String| {
        let flaw = flaw_of(backend, backend.task(id), probes.get(id), state.metric);
        flaw.is_some_and(|flaw| flaw.sets_aside)
    };
    let test = &state.splits.test;
    if split != Split::Test && !test.is_empty() && test.iter().all(is_lost) {
        warnings.push("Each test task is set aside, so no gain can be confirmed.".to_owned());
    }
    let mut tasks = wanted.to_vec();
    tasks.retain(|id| !set_aside.contains(id));
    if tasks.is_empty() && !wanted.is_empty() {
        forget_flaws(&job.store, backend, state.metric)?;
        return Err(none_usable(split.as_str(), &warnings));
    }
    Ok(Some(Usable {
        tasks,
        set_aside,
        warnings,
    }))
}

/// What is known of the backend's tasks with no trial: the ids that it cannot run, and why.
pub fn unsupported_tasks(backend: &Backend) -> (Vec<String>, Vec<String>) {
    let flawed = |task| Some((task, flaw_of(backend, task, None, Metric::HARD)?));
    let flaws: Vec<_> = backend.tasks().iter().filter_map(flawed).collect();
    let ids = flaws.iter().map(|(task, _)| task.id.clone());
    (ids.collect(), in_words(&flaws))
}

pub fn none_usable(kind: &str, reasons: &[String]) -> Problem {
    Problem::new(
        ProblemCode::UnsoundTask,
        format!("no {kind} task can be scored here, so no trial was paid for"),
        reasons.join("\n"),
    )
}

/// The cause may have been repaired outside the task, as by installing a program.
pub fn forget_flaws(store: &Store, backend: &Backend, metric: Metric) -> Result<()> {
    for task in tasks_to_probe(backend) {
        let key = key(backend, task)?;
        let flaw = flaw_of(backend, task, store.document(&key)?.as_ref(), metric);
        if flaw.is_some_and(|flaw| flaw.sets_aside) {
            store.delete_document::<Probe>(&key)?;
        }
    }
    Ok(())
}

/// An eval has no solution, and fails without an answer.
fn tasks_to_probe(backend: &Backend) -> impl Iterator<Item = &Task> {
    let is_free = [ORACLE, NOP].contains(&backend.rollout().agent.as_str());
    let tasks = backend.tasks().iter();
    tasks.filter(move |task| !is_free && task.eval.is_none() && backend.lacks_for(task).is_none())
}

fn key(backend: &Backend, task: &Task) -> Result<String> {
    let rollout = backend.rollout();
    let setting = serde_json::json!([
        rollout.backend,
        rollout.setup.env,
        rollout.agent_timeout_seconds,
        rollout.verifier_timeout_seconds,
        backend.is_isolated(),
    ]);
    Ok(digest([task.hash()?, setting.to_string()]))
}

/// Runs the oracle and nop, and keeps what they got. `on_attempt` is told each agent's name.
pub fn probe(
    job: &Job,
    backend: &Backend,
    tasks: &[&Task],
    logs: &Path,
    on_attempt: &mut dyn FnMut(&'static str, &Attempt) -> Result<()>,
) -> Result<BTreeMap<String, Probe>> {
    let mut solvable = tasks.to_vec();
    solvable.retain(|task| backend.can_solve(task));
    let mut solved = try_agent(job, backend, ORACLE, &solvable, logs, on_attempt)?;
    let mut probes = BTreeMap::new();
    for (id, idle) in try_agent(job, backend, NOP, tasks, logs, on_attempt)? {
        let task = backend.task(&id);
        let probe = Probe {
            oracle: solved.remove(&id).map(|attempt| attempt.grade),
            missing: missing_package(&idle, backend.skipped_lines(task)),
            nop: idle.grade,
        };
        let is_an_outage = |grade: &Grade| matches!(grade, Grade::Infrastructure { .. });
        let may_not_last = probe.oracle.iter().chain([&probe.nop]).any(is_an_outage);
        if !job.is_stopped() && !may_not_last {
            job.store.save_document(&key(backend, task)?, &probe)?;
        }
        probes.insert(id, probe);
    }
    Ok(probes)
}

fn try_agent(
    job: &Job,
    backend: &Backend,
    agent: &'static str,
    tasks: &[&Task],
    logs: &Path,
    on_attempt: &mut dyn FnMut(&'static str, &Attempt) -> Result<()>,
) -> Result<BTreeMap<String, Attempt>> {
    let ids: Vec<_> = tasks.iter().map(|task| task.id.as_str()).collect();
    let batch = TrialBatch {
        tasks: &ids,
        skill: None,
        log_dir: Some(&logs.join(agent)),
        scratch: &job.dir,
        stop: &job.stop,
    };
    let mut progress = Progress {
        total: Some(ids.len()),
        ..Progress::at(format!("checking the pack with {agent}"))
    };
    let mut attempts = BTreeMap::new();
    backend.with_agent(agent).run(&batch, &mut |attempt| {
        on_attempt(agent, &attempt)?;
        attempts.insert(attempt.task.clone(), attempt);
        progress.done += 1;
        job.report(progress.clone())
    })?;
    Ok(attempts)
}

/// What the agent is meant to write is missing under nop too, so the Dockerfile must name it.
fn missing_package(idle: &Attempt, skipped_lines: &[String]) -> Option<String> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(
            r"([\w.+-]+): (?:command )?not found|(?:No module named|Cannot find module) '?([\w-]+)",
        )
    });
    let output = &idle.trajectory.as_ref()?.verifier;
    let is_installed = |name: &&str| {
        let is_in_a_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let mut words = skipped_lines
            .iter()
            .flat_map(|line| line.split(|c| !is_in_a_name(c)));
        words.any(|word| word.eq_ignore_ascii_case(name))
    };
    let names = MISSING
        .captures_iter(output)
        .map(|found| found.extract::<1>().1[0]);
    names.into_iter().find(is_installed).map(str::to_owned)
}

pub fn flaw_of(
    backend: &Backend,
    task: &Task,
    probe: Option<&Probe>,
    metric: Metric,
) -> Option<Flaw> {
    let flaw = |sets_aside, cause: &str, remedy, agent| {
        Some(Flaw {
            sets_aside,
            cause: cause.to_owned(),
            remedy,
            agent,
        })
    };
    if let Some((cause, remedy)) = backend.lacks_for(task) {
        return flaw(true, &cause, remedy, None);
    }
    let probe = probe?;
    let repair = match backend.skipped_lines(task) {
        [] => "Repair solution/solve.sh or the verifier.",
        _ => USE_HARBOR,
    };
    let score = |grade: &Grade, metric: Metric| match grade {
        Grade::Rewards(rewards) => metric.score(rewards),
        _ => 0.0,
    };
    match (&probe.oracle, &probe.nop) {
        (Some(Grade::VerifierFault(cause)), _) => {
            let cause = format!("with the oracle agent, {cause}");
            flaw(true, &cause, repair, Some(ORACLE))
        }
        (Some(oracle @ Grade::Rewards(_)), nop) if score(oracle, Metric::HARD) < 1.0 => {
            // Under a soft metric, a solution that is only better than nothing shows a working task.
            let has_range =
                metric.kind != GateMetric::Hard && score(oracle, metric) > score(nop, metric);
            flaw(
                !has_range,
                "the oracle's solution fails",
                repair,
                Some(ORACLE),
            )
        }
        (oracle, nop) if score(nop, Metric::HARD) >= 1.0 => flaw(
            oracle.is_some(),
            "it passes when the agent does nothing (nop)",
            "Make the verifier check the agent's work.",
            None,
        ),
        (None, _) if probe.missing.is_some() => {
            let name = probe.missing.as_deref().unwrap_or_default();
            let cause = format!("its verifier needs `{name}`, which only its Dockerfile installs");
            flaw(true, &cause, USE_HARBOR, Some(NOP))
        }
        (_, Grade::VerifierFault(cause)) => flaw(
            false,
            &format!("with the nop agent, {cause}"),
            "Make the verifier write a reward in every case.",
            Some(NOP),
        ),
        _ => None,
    }
}

/// A line for each cause, with the tasks that have it.
fn in_words(flaws: &[(&Task, Flaw)]) -> Vec<String> {
    let mut tasks_by_flaw: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (task, flaw) in flaws {
        let key = (!flaw.sets_aside, &flaw.cause, flaw.remedy);
        tasks_by_flaw.entry(key).or_default().push(&task.id);
    }
    let lines = tasks_by_flaw.into_iter().take(SHOWN_FLAWS);
    let line = |((still_runs, cause, remedy), ids): (_, Vec<_>)| {
        let fate = if still_runs { "Doubtful" } else { "Set aside" };
        format!("{fate}: {}: {cause}. {remedy}", text::some_of(&ids, 8))
    };
    lines.map(line).collect()
}
