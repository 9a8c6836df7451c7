//! Follows the file of events that the plug-in writes.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::model::{Failure, IoContext, Location, Outcome, Problem, Result, Trial, text};
use crate::process::{Finished, Lines, Observer};
use crate::runners::{Closing, Pace, Sink, Writes};

const LONGEST_EVENT: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Loading { id: String },
    Listed { id: String },
    Plan { cases: usize },
    Start { id: String, location: Location },
    Result(Box<CaseResult>),
    Wrote { path: String },
    Spawned,
    End,
}

#[derive(Deserialize)]
struct CaseResult {
    id: String,
    outcome: Outcome,
    /// False for a file that was skipped or failed to load, which is in no plan.
    #[serde(default)]
    test: bool,
    seconds: Option<f64>,
    failure: Option<Box<Failure>>,
    #[serde(default)]
    output: String,
}

pub struct EventReader<'a> {
    path: PathBuf,
    file: File,
    lines: Lines,
    state: State<'a>,
}

struct State<'a> {
    sink: &'a mut dyn Sink,
    planned: Option<usize>,
    loading: Option<String>,
    running: BTreeMap<String, Location>,
    /// Each id that has reported, and whether as red.
    reported: HashSet<(String, bool)>,
    tests_finished: usize,
    listed: Vec<String>,
    wrote: Vec<String>,
    has_spawned: bool,
    pace: Pace,
    unreadable: usize,
    ended: bool,
}

impl<'a> EventReader<'a> {
    pub fn create(path: &Path, sink: &'a mut dyn Sink) -> Result<Self> {
        File::create(path).doing("create", path)?;
        Ok(Self {
            path: path.to_owned(),
            file: File::open(path).doing("open", path)?,
            lines: Lines::new(LONGEST_EVENT),
            state: State {
                sink,
                planned: None,
                loading: None,
                running: BTreeMap::new(),
                reported: HashSet::new(),
                tests_finished: 0,
                listed: Vec::new(),
                wrote: Vec::new(),
                has_spawned: false,
                pace: Pace::default(),
                unreadable: 0,
                ended: false,
            },
        })
    }

    /// Returns the closing, the listed ids, and whether pytest got as far as reporting anything.
    pub fn close(mut self, finished: Finished) -> Result<(Closing, Vec<String>, bool)> {
        self.tick()?;
        // All of it is in the store now.
        let _ = std::fs::remove_file(&self.path);
        let mut state = self.state;
        let began = state.ended || state.planned.is_some() || state.loading.is_some();
        let closed = state.ended && state.planned.is_some() && state.running.is_empty();
        let loading = state.loading.filter(|_| state.planned.is_none() && !state.ended);
        let mut closing = Closing::new(finished);
        let in_progress = state.running.into_iter().map(|(id, location)| (id, Some(location)));
        for (id, location) in in_progress.chain(loading.map(|id| (id, None))) {
            if let Some(mut trial) = closing.cut_off(&id, closing.finished.ending, &state.pace) {
                trial.failure.get_or_insert_default().location = location;
                trial.output.clone_from(&closing.finished.last_output);
                state.sink.trial(trial);
                state.tests_finished += 1;
            }
        }
        closing.closed = closed;
        closing.unfinished = state.planned.unwrap_or(0).saturating_sub(state.tests_finished);
        closing.wrote = Writes { paths: state.wrote, are_complete: began && !state.has_spawned };
        if state.unreadable > 0 {
            let cause = format!(
                "{} from pytest could not be read",
                text::counted(state.unreadable, "event")
            );
            closing.problems.push(Problem::internal(cause));
        }
        Ok((closing, state.listed, began))
    }
}

impl Observer for EventReader<'_> {
    fn tick(&mut self) -> Result<()> {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let read = self.file.read(&mut buffer).doing("read", &self.path)?;
            self.lines.push(&buffer[..read], |line| self.state.take(line));
            self.state.sink.flush()?;
            if read < buffer.len() {
                return Ok(());
            }
        }
    }
}

impl State<'_> {
    fn take(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Event::Loading { id }) => self.loading = Some(id),
            Ok(Event::Listed { id }) => self.listed.push(id),
            Ok(Event::Plan { cases }) => {
                self.planned = Some(cases);
                self.sink.planned(cases);
            }
            Ok(Event::Start { id, location }) => {
                self.pace.step();
                self.running.insert(id, location);
            }
            Ok(Event::Result(result)) => self.take_result(*result),
            Ok(Event::Wrote { path }) => self.wrote.push(path),
            Ok(Event::Spawned) => self.has_spawned = true,
            Ok(Event::End) => self.ended = true,
            Err(_) => self.unreadable += 1,
        }
    }

    fn take_result(&mut self, result: CaseResult) {
        self.running.remove(&result.id);
        // A plug-in may run one id again. Only a first red is news then.
        let seen = |red| self.reported.contains(&(result.id.clone(), red));
        let (seen_red, seen_before) = (seen(true), seen(true) || seen(false));
        if seen_red || seen_before && !result.outcome.is_red() {
            return;
        }
        self.reported.insert((result.id.clone(), result.outcome.is_red()));
        self.tests_finished += usize::from(result.test && !seen_before);
        self.sink.trial(Trial {
            duration_ms: result.seconds.map(|seconds| (seconds * 1000.0) as u64),
            failure: result.failure,
            output: result.output,
            ..Trial::new(result.id, result.outcome)
        });
    }
}
