//! Follows the file of events that testloop's own reporters write, one JSON object a line.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Closing, Pace, Sink, Start, Writes, with_last_output};
use crate::formats::Places;
use crate::formats::javascript::Thrown;
use crate::model::{
    Failure, FailureKind, IoContext, Location, Outcome, Problem, Purpose, Result, Trial, is_within,
    text,
};
use crate::process::{self, Command, Ending, Finished, Lines, Observer};

const LONGEST_EVENT: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    /// A file, where files load one at a time.
    Loading {
        id: String,
    },
    Listed {
        id: String,
    },
    Plan {
        cases: usize,
    },
    Start {
        id: String,
        location: Option<Location>,
    },
    /// Written at once by the process that ran the test, whose full result may come late or never.
    Stop {
        id: String,
        outcome: Option<Outcome>,
    },
    Result(Box<CaseResult>),
    /// All of a file's results have come.
    FileDone {
        id: String,
    },
    Problem(Problem),
    Wrote {
        path: String,
    },
    Spawned,
    Foreign {
        path: String,
    },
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
    /// From Python. JavaScript sends `thrown`, and `kind` where it was not the test's body.
    failure: Option<Box<Failure>>,
    thrown: Option<Thrown>,
    kind: Option<FailureKind>,
    location: Option<Location>,
    #[serde(default)]
    output: String,
    /// The outcomes of the runner's own retries.
    #[serde(default)]
    retries: Vec<Outcome>,
}

pub struct Followed {
    pub closing: Closing,
    pub listed: Vec<String>,
    /// Whether the runner got as far as reporting anything.
    pub began: bool,
}

pub fn path(start: &Start) -> PathBuf {
    start.scratch_file("events")
}

/// Runs a command whose reporter writes to `path(start)`.
pub fn follow(start: &Start, command: &Command, sink: &mut dyn Sink) -> Result<Followed> {
    let path = path(start);
    File::create(&path).doing("create", &path)?;
    let mut reader = Reader {
        file: File::open(&path).doing("open", &path)?,
        lines: Lines::new(LONGEST_EVENT),
        places: start.places(),
        state: State::default(),
        path,
        sink,
    };
    let finished = process::run(command, &start.log, start.stop, &mut reader)?;
    reader.tick()?;
    // All of it is in the store now.
    let _ = std::fs::remove_file(&reader.path);
    let mut followed = reader.state.close(finished, reader.sink);
    let finished = &followed.closing.finished;
    if !followed.began && matches!(finished.ending, Ending::Exited(_) | Ending::Signalled(_)) {
        let cause = format!(
            "`{}` {} before it collected any test",
            start.suite.command.join(" "),
            finished.ending
        );
        let remedy = "Fix what the output shows. A configured command must pass on its arguments and its environment.";
        followed.closing.problems.push(Problem::new(
            "runner-failed",
            with_last_output(&cause, finished),
            remedy,
        ));
    }
    Ok(followed)
}

struct Reader<'a> {
    path: PathBuf,
    file: File,
    lines: Lines,
    places: Places<'a>,
    sink: &'a mut dyn Sink,
    state: State,
}

#[derive(Default)]
struct State {
    began: bool,
    planned: Option<usize>,
    loading: Option<String>,
    running: BTreeMap<String, Option<Location>>,
    stopped: BTreeMap<String, Outcome>,
    /// Each id that has reported, and whether as red.
    reported: HashSet<(String, bool)>,
    tests_finished: usize,
    listed: Vec<String>,
    problems: Vec<Problem>,
    wrote: Vec<String>,
    foreign: Vec<String>,
    has_spawned: bool,
    pace: Pace,
    unreadable: usize,
    ended: bool,
}

impl Observer for Reader<'_> {
    fn tick(&mut self) -> Result<()> {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let read = self.file.read(&mut buffer).doing("read", &self.path)?;
            self.lines.push(&buffer[..read], |line| {
                self.state.take(line, &self.places, self.sink)
            });
            self.sink.flush()?;
            if read < buffer.len() {
                return Ok(());
            }
        }
    }
}

impl State {
    fn take(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        let Ok(event) = serde_json::from_str(line) else {
            self.unreadable += 1;
            return;
        };
        self.began |= !matches!(event, Event::Wrote { .. } | Event::Spawned);
        match event {
            Event::Loading { id } => self.loading = Some(id),
            Event::Listed { id } => self.listed.push(id),
            Event::Plan { cases } => {
                self.planned = Some(cases);
                sink.planned(cases);
            }
            Event::Start { id, location } => {
                // A file's start is no measure of how long tests take.
                if id.contains("::") {
                    self.pace.step();
                }
                self.running.insert(id, location);
            }
            Event::Stop { id, outcome } => {
                self.running.remove(&id);
                self.stopped.extend(outcome.map(|outcome| (id, outcome)));
            }
            Event::Result(result) => self.take_result(*result, places, sink),
            Event::FileDone { id } => self.stopped.retain(|case, _| !is_within(case, &id)),
            Event::Problem(problem) => self.problems.push(problem),
            Event::Wrote { path } => self.wrote.push(path),
            Event::Spawned => self.has_spawned = true,
            Event::Foreign { path } => self.foreign.push(path),
            Event::End => self.ended = true,
        }
    }

    fn take_result(&mut self, result: CaseResult, places: &Places, sink: &mut dyn Sink) {
        self.running.remove(&result.id);
        self.stopped.remove(&result.id);
        // A plug-in may run one id again. Only a first red is news then.
        let seen = |red| self.reported.contains(&(result.id.clone(), red));
        let (seen_red, seen_before) = (seen(true), seen(true) || seen(false));
        if seen_red || seen_before && !result.outcome.is_red() {
            return;
        }
        self.reported
            .insert((result.id.clone(), result.outcome.is_red()));
        self.tests_finished += usize::from(result.test && !seen_before);
        let id = result.id.clone();
        let mut trial = match result.thrown {
            Some(thrown) => thrown.into_trial(id, result.outcome, result.kind, places),
            None => Trial {
                failure: result.failure,
                output: result.output,
                ..Trial::new(id, result.outcome)
            },
        };
        trial.duration_ms = result.seconds.map(|seconds| (seconds * 1000.0) as u64);
        if let Some(failure) = trial
            .failure
            .as_mut()
            .filter(|failure| failure.location.is_none())
        {
            failure.location = result.location;
        }
        sink.trial(trial);
        result.retries.into_iter().for_each(|outcome| {
            sink.trial(Trial {
                purpose: Purpose::Rerun,
                ..Trial::new(&result.id, outcome)
            })
        });
    }

    fn close(mut self, finished: Finished, sink: &mut dyn Sink) -> Followed {
        let mut closing = Closing::new(finished);
        closing.closed = self.ended && self.running.is_empty() && self.stopped.is_empty();
        let has_reported = |id: &String| {
            [true, false]
                .iter()
                .any(|red| self.reported.contains(&(id.clone(), *red)))
        };
        for (id, outcome) in self.stopped.iter().filter(|(id, _)| !has_reported(id)) {
            sink.trial(Trial {
                failure: outcome.is_red().then(Box::default),
                ..Trial::new(id, *outcome)
            });
            self.tests_finished += 1;
        }
        self.running.extend(
            self.loading
                .filter(|_| self.planned.is_none() && !self.ended)
                .map(|id| (id, None)),
        );
        let holds_another = |id: &str| self.running.keys().any(|other| is_within(other, id));
        // A runner that went on to its end lost only a worker, and how that ended is not known.
        let ending = closing.finished.ending;
        for (id, location) in self.running.iter().filter(|(id, _)| !holds_another(id)) {
            if let Some(mut trial) = closing.cut_off(id, ending, &self.pace) {
                let failure = trial.failure.get_or_insert_default();
                if self.ended && failure.kind == FailureKind::Crash {
                    "its process or session ended before it had a result"
                        .clone_into(&mut failure.message);
                }
                failure.location.clone_from(location);
                trial.output.clone_from(&closing.finished.last_output);
                sink.trial(trial);
                self.tests_finished += 1;
            }
        }
        closing.unfinished = self
            .planned
            .unwrap_or(0)
            .saturating_sub(self.tests_finished);
        closing.wrote = Writes {
            paths: self.wrote,
            are_complete: self.began && !self.has_spawned,
        };
        closing.foreign_code = self.foreign;
        self.problems.dedup();
        closing.problems = self.problems;
        if self.unreadable > 0 {
            closing.problems.push(Problem::internal(format!(
                "{} from the runner could not be read",
                text::counted(self.unreadable, "event")
            )));
        }
        Followed {
            closing,
            listed: self.listed,
            began: self.began,
        }
    }
}
