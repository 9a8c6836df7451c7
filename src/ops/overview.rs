//! `testloop report`: the latest of every loop, gathered for one page.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use super::status::LatestRun;
use crate::cycle::{self, CycleView};
use crate::execution::RunSummary;
use crate::gates::Gates;
use crate::model::{Outcome, Result, Run, RunKind, RunStatus};
use crate::optimize::{self, Timeline};
use crate::scenario::{self, Attempt, Grade, ScenarioRun};
use crate::session::{SessionView, Sessions};
use crate::store::{Store, create_state_dir};
use crate::workspace::config::Config;

const TEST_RUNS: u32 = 30;
const OTHERS: u32 = 5;
/// Of cases, transcripts and events. The page says how many are left out.
const MOST_ROWS: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub struct WriteReport {
    /// The file to write. Default: .testloop/state/report.html.
    output: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Reported {
    pub path: PathBuf,
}

/// Each list has its newest first.
#[derive(Serialize)]
pub struct Overview {
    project: String,
    date: String,
    /// The files have changed since the newest run of the tests, the gates and a scenario.
    stale: [bool; 3],
    runs: Vec<Dated<RunSummary>>,
    /// Those that were not always green come first.
    history: Vec<Strip>,
    cases: usize,
    cycles: Vec<CycleView>,
    optimizations: Vec<Timeline>,
    scenarios: Vec<Dated<Conversations>>,
    gates: Vec<Dated<Gates>>,
    sessions: Vec<SessionView>,
}

#[derive(Serialize)]
struct Dated<T> {
    date: String,
    id: String,
    result: T,
}

#[derive(Serialize)]
struct Strip {
    id: String,
    /// For each run, oldest first: an outcome, `flip`, or `none`.
    marks: Vec<&'static str>,
    is_steady: bool,
}

#[derive(Serialize)]
struct Conversations {
    run: ScenarioRun,
    /// The worst repeat of each input, the worst inputs first.
    attempts: Vec<Attempt>,
}

/// The page's data, and where it goes.
pub fn gather(call: &Call, arguments: WriteReport) -> Result<(Overview, PathBuf)> {
    let (store, workspace) = (call.read_store()?, call.workspace);
    let test_runs = store.runs_before(RunKind::Tests, i64::MAX, TEST_RUNS)?;
    let runs = test_runs
        .iter()
        .map(|run| dated(run, RunSummary::read(&store, run)?))
        .collect::<Result<Vec<_>>>()?;
    let mut history = history(&store, &test_runs, &runs)?;
    let cases = history.len();
    history.truncate(MOST_ROWS);
    let latest = |kind| {
        store.runs_before(kind, i64::MAX, OTHERS).map(|runs| {
            runs.into_iter()
                .filter(|it| it.status == RunStatus::Finished)
        })
    };
    let conversations = |run: Run| {
        let mut attempts = scenario::attempts(&store, &run.id)?;
        attempts.sort_by(|a, b| (&a.input, b.grade).cmp(&(&b.input, a.grade)));
        attempts.dedup_by(|a, b| a.input == b.input);
        attempts.sort_by_key(|attempt| attempt.grade == Grade::Pass);
        attempts.truncate(MOST_ROWS);
        dated(
            &run,
            Conversations {
                run: ScenarioRun::read(&store, &run)?,
                attempts,
            },
        )
    };
    let sessions = Sessions::new(workspace, None)?;
    let session = |entry: crate::session::Entry| {
        sessions
            .status(Some(&entry.session_id), Some(0..MOST_ROWS), None)
            .ok()
    };
    let config = Config::load(workspace).unwrap_or_default();
    let newest = test_runs
        .first()
        .map(|run| LatestRun::new(workspace, &config, &store, run));
    let tree = std::cell::LazyCell::new(|| workspace.snapshot().hash(|_| true));
    let is_stale = |run: Option<Run>| {
        run.and_then(|it| it.tree_hash)
            .is_some_and(|it| it != *tree)
    };
    let overview = Overview {
        stale: [
            newest.transpose()?.is_some_and(|it| it.stale),
            is_stale(latest(RunKind::Gates)?.next()),
            is_stale(latest(RunKind::Scenario)?.next()),
        ],
        project: workspace
            .root()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        date: in_words(jiff::Timestamp::now()),
        runs,
        history,
        cases,
        cycles: cycle::latest(&store, OTHERS)?,
        optimizations: optimize::timelines(&store)?,
        scenarios: latest(RunKind::Scenario)?
            .map(conversations)
            .collect::<Result<_>>()?,
        gates: latest(RunKind::Gates)?
            .map(|run| dated(&run, run.record()?))
            .collect::<Result<_>>()?,
        sessions: sessions
            .list()
            .into_iter()
            .rev()
            .take(OTHERS as usize)
            .filter_map(session)
            .collect(),
    };
    let path = match arguments.output {
        Some(path) => PathBuf::from(".").join(path).components().collect(),
        None => create_state_dir(&workspace.state_dir())
            .map(|()| workspace.state_dir().join("report.html"))?,
    };
    Ok((overview, path))
}

fn in_words(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

fn dated<T>(run: &Run, result: T) -> Result<Dated<T>> {
    let date = in_words(jiff::Timestamp::from_millisecond(run.started_ms).unwrap_or_default());
    Ok(Dated {
        date,
        id: run.id.clone(),
        result,
    })
}

fn history(store: &Store, runs: &[Run], summaries: &[Dated<RunSummary>]) -> Result<Vec<Strip>> {
    let mut marks: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for (column, (run, summary)) in runs.iter().zip(summaries).rev().enumerate() {
        for (id, outcome) in store.first_outcomes(run)? {
            marks.entry(id).or_insert_with(|| vec!["none"; runs.len()])[column] = outcome.as_str();
        }
        for case in summary
            .result
            .failures
            .iter()
            .filter(|case| case.flip_observed)
        {
            marks
                .entry(case.id.clone())
                .and_modify(|marks| marks[column] = "flip");
        }
    }
    let strip = |(id, marks): (String, Vec<_>)| {
        let is_steady = marks
            .iter()
            .all(|mark| [Outcome::Pass.as_str(), "none"].contains(mark));
        Strip {
            id,
            marks,
            is_steady,
        }
    };
    let mut strips: Vec<_> = marks.into_iter().map(strip).collect();
    strips.sort_by_key(|strip| strip.is_steady);
    Ok(strips)
}
