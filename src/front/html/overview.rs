//! The latest of every loop, gathered for the report. The templates read these fields by name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, Result, Run, RunKind, RunStatus};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Snapshot, Workspace};
use crate::engine::inputs::Inputs;
use crate::engine::testing::RunSummary;
use crate::loops::change::{self, CycleView};
use crate::loops::gates::GateRun;
use crate::loops::optimize::{self, SkillEval, Timeline};
use crate::loops::scenario::{self, Attempt, Grade, ScenarioRun};
use crate::loops::session::{SessionView, Sessions};

const TEST_RUNS_SHOWN: u32 = 30;
/// For each of changes, gate runs, scenario runs and sessions.
const OTHERS_SHOWN: u32 = 5;
/// Of cases, transcripts and events. The page says how many are left out.
const MAX_ROWS: usize = 300;

/// The marks of a case's history that are no outcome.
const NOT_RUN: &str = "none";
const FLIPPED: &str = "flip";

/// Each list has its newest first.
#[derive(Serialize)]
pub struct Overview {
    project: String,
    date: String,
    stale: Staleness,
    runs: Vec<Dated<RunSummary>>,
    /// Those that were not always green come first.
    history: Vec<CaseHistory>,
    cases: usize,
    /// Checks and cycles.
    changes: Vec<CycleView>,
    optimizations: Vec<Timeline>,
    skill_evals: Vec<Dated<SkillEval>>,
    scenarios: Vec<Dated<Conversations>>,
    gates: Vec<Dated<GateRun>>,
    sessions: Vec<SessionView>,
}

/// Whether inputs have changed since the newest run of each kind.
#[derive(Serialize)]
struct Staleness {
    change: bool,
    tests: bool,
    gates: bool,
    scenario: bool,
}

#[derive(Serialize)]
struct Dated<T> {
    date: String,
    id: String,
    result: T,
}

#[derive(Serialize)]
struct CaseHistory {
    id: CaseId,
    /// For each run, oldest first: an outcome, `FLIPPED` or `NOT_RUN`.
    marks: Vec<&'static str>,
    /// It passed whenever it ran.
    is_steady: bool,
}

#[derive(Serialize)]
struct Conversations {
    run: ScenarioRun,
    /// The worst repeat of each input, the worst inputs first.
    attempts: Vec<Attempt>,
}

impl Overview {
    pub fn gather(workspace: &Workspace, store: &Store) -> Result<Self> {
        let test_runs = store.runs_before(RunKind::Tests, i64::MAX, TEST_RUNS_SHOWN)?;
        let gate_runs = finished_runs(store, RunKind::Gates)?;
        let scenario_runs = finished_runs(store, RunKind::Scenario)?;
        let mut skill_evals = read_each(&finished_runs(store, RunKind::SkillEval)?, Run::record)?;
        skill_evals.retain(|eval| SkillEval::is_complete(&eval.result));
        let summaries = read_each(&test_runs, |run| RunSummary::read(store, run))?;
        let mut history = case_histories(store, &test_runs, &summaries)?;
        let changes = change::latest(store, OTHERS_SHOWN)?;
        let judged_run = changes
            .first()
            .and_then(|newest| store.run(newest.judgement.tests_run_id.as_ref()?).ok());
        let cases = history.len();
        history.truncate(MAX_ROWS);
        // A broken config should not keep anyone from reading earlier results.
        let config = Config::load(workspace).unwrap_or_default();
        let tree = workspace.snapshot();
        let project = workspace.root().file_name().unwrap_or_default();
        Ok(Self {
            project: project.to_string_lossy().into_owned(),
            date: format_date(Timestamp::now()),
            stale: Staleness {
                change: is_newest_stale(judged_run.as_slice(), &config, &tree)?,
                tests: is_newest_stale(&test_runs, &config, &tree)?,
                gates: is_newest_stale(&gate_runs, &config, &tree)?,
                scenario: is_newest_stale(&scenario_runs, &config, &tree)?,
            },
            runs: summaries,
            history,
            cases,
            changes,
            optimizations: optimize::timelines(store)?,
            skill_evals,
            scenarios: read_each(&scenario_runs, |run| conversations(store, run))?,
            gates: read_each(&gate_runs, Run::record)?,
            sessions: latest_sessions(workspace)?,
        })
    }
}

fn finished_runs(store: &Store, kind: RunKind) -> Result<Vec<Run>> {
    let mut runs = store.runs_before(kind, i64::MAX, OTHERS_SHOWN)?;
    runs.retain(|run| run.status == RunStatus::Finished);
    Ok(runs)
}

fn is_newest_stale(runs: &[Run], config: &Config, tree: &Snapshot) -> Result<bool> {
    match runs.first() {
        Some(newest) => Ok(!Inputs::are_unchanged_since(newest, config, tree)?),
        None => Ok(false),
    }
}

fn read_each<T>(runs: &[Run], read: impl Fn(&Run) -> Result<T>) -> Result<Vec<Dated<T>>> {
    let mut results = Vec::new();
    for run in runs {
        results.push(Dated {
            date: format_date(Timestamp::from_millisecond(run.started_ms).unwrap_or_default()),
            id: run.id.clone(),
            result: read(run)?,
        });
    }
    Ok(results)
}

fn format_date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn conversations(store: &Store, run: &Run) -> Result<Conversations> {
    let mut attempts = scenario::attempts(store, &run.id)?;
    // Grades rise from the best to the worst, and `dedup` keeps the first of each input.
    attempts.sort_by_cached_key(|attempt| (attempt.input.clone(), Reverse(attempt.grade)));
    attempts.dedup_by(|next, kept| next.input == kept.input);
    attempts.sort_by_key(|attempt| attempt.grade == Grade::Pass);
    attempts.truncate(MAX_ROWS);
    Ok(Conversations {
        run: ScenarioRun::read(store, run)?,
        attempts,
    })
}

/// A session whose files cannot be read is left out.
fn latest_sessions(workspace: &Workspace) -> Result<Vec<SessionView>> {
    let sessions = Sessions::new(workspace, None)?;
    let mut views = Vec::new();
    for entry in sessions.list().iter().rev().take(OTHERS_SHOWN as usize) {
        if let Ok(view) = sessions.status(Some(&entry.session_id), Some(0..MAX_ROWS), None) {
            views.push(view);
        }
    }
    Ok(views)
}

fn case_histories(
    store: &Store,
    runs: &[Run],
    summaries: &[Dated<RunSummary>],
) -> Result<Vec<CaseHistory>> {
    let mut marks_of: BTreeMap<CaseId, Vec<&str>> = BTreeMap::new();
    let oldest_first = runs.iter().zip(summaries).rev();
    for (column, (run, summary)) in oldest_first.enumerate() {
        for (id, outcome) in store.first_outcomes(run)? {
            let marks = marks_of
                .entry(id)
                .or_insert_with(|| vec![NOT_RUN; runs.len()]);
            marks[column] = outcome.as_str();
        }
        for case in &summary.result.failures {
            if case.flip_observed
                && let Some(marks) = marks_of.get_mut(&case.id)
            {
                marks[column] = FLIPPED;
            }
        }
    }
    let mut histories = Vec::new();
    for (id, marks) in marks_of {
        let is_steady = marks
            .iter()
            .all(|mark| *mark == Outcome::Pass.as_str() || *mark == NOT_RUN);
        histories.push(CaseHistory {
            id,
            marks,
            is_steady,
        });
    }
    histories.sort_by_key(|history| history.is_steady);
    Ok(histories)
}
