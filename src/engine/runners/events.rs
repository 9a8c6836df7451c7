//! Follows the file of events that testloop's own reporters write, one JSON object a line.
//!
//! A reporter announces each case before it runs, and gives its result afterwards. The file is read
//! while the runner works, so results are stored as they come. When the process ends, a case that
//! was announced and has no result is the one that crashed or hung. The run counts as closed only
//! if the reporter wrote its `end` event and no case is left open.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Invocation, InvocationOutcome, Sink, StallDetector, with_last_output};
use crate::analysis::formats::Places;
use crate::analysis::formats::javascript::Thrown;
use crate::base::process::{Command, Finished, Observer};
use crate::base::types::{
    Failure, FailureKind, IoContext, Lines, Location, Outcome, Problem, ProblemCode, ProjectPath,
    Purpose, Result, RunnerId, RunnerTrial, text,
};
use crate::engine::inputs::Writes;

const MAX_EVENT_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    /// A file starts to load, where files load one at a time.
    Loading {
        id: RunnerId,
    },
    Listed {
        id: RunnerId,
    },
    Plan {
        cases: usize,
    },
    Start {
        id: RunnerId,
        location: Option<Location>,
    },
    /// Written at once by the process that ran the test, whose full result may come late or never.
    Stop {
        id: RunnerId,
        outcome: Option<Outcome>,
    },
    Result(Box<CaseResult>),
    /// All of a file's results have come.
    FileDone {
        id: RunnerId,
    },
    Problem(Problem),
    /// The tests wrote this file.
    Wrote {
        path: ProjectPath,
    },
    /// The tests started a process, whose writes cannot be seen.
    Spawned,
    /// In a checkout, this file was loaded from the real project.
    Foreign {
        path: ProjectPath,
    },
    End,
}

#[derive(Deserialize)]
struct CaseResult {
    id: RunnerId,
    outcome: Outcome,
    /// False for a file that was skipped or failed to load, which is in no plan.
    #[serde(default, rename = "test")]
    is_test: bool,
    seconds: Option<f64>,
    /// From Python. JavaScript sends `thrown`, and `kind` where it was not the test's body.
    failure: Option<Box<Failure>>,
    thrown: Option<Thrown>,
    kind: Option<FailureKind>,
    /// Where the test is declared, for a failure that names no place.
    location: Option<Location>,
    #[serde(default)]
    output: String,
    /// The outcomes of the runner's own retries.
    #[serde(default)]
    retries: Vec<Outcome>,
}

/// What the events of one process added up to.
pub struct EventSummary {
    pub outcome: InvocationOutcome,
    pub listed: Vec<RunnerId>,
    /// Whether the runner got as far as reporting anything.
    pub began: bool,
}

pub fn path(invocation: &Invocation) -> PathBuf {
    invocation.side_file("events")
}

/// Runs a command whose reporter writes to `path(invocation)`.
pub fn follow(
    invocation: &Invocation,
    command: &Command,
    sink: &mut dyn Sink,
) -> Result<EventSummary> {
    let path = path(invocation);
    File::create(&path).doing("create", &path)?;
    let mut reader = EventReader {
        file: File::open(&path).doing("open", &path)?,
        path: &path,
        lines: Lines::new(MAX_EVENT_BYTES),
        places: invocation.places(),
        parser: EventParser::default(),
        sink,
    };
    let finished = invocation.execute(command, &mut reader)?;
    reader.tick()?;
    // All of it is in the store now.
    let _ = std::fs::remove_file(&path);
    let mut summary = reader.parser.finish(finished, reader.sink);
    if !summary.began && summary.outcome.ended_by_itself() {
        let problem = never_began(invocation, &summary.outcome.finished);
        summary.outcome.problems.push(problem);
    }
    Ok(summary)
}

fn never_began(invocation: &Invocation, finished: &Finished) -> Problem {
    let cause = format!(
        "`{}` {} before it collected any test",
        invocation.suite.command.join(" "),
        finished.ending
    );
    Problem::new(
        ProblemCode::RunnerFailed,
        with_last_output(&cause, finished),
        "Fix what the output shows. A configured command must pass on its arguments and its environment.",
    )
}

/// On each tick, hands what has been added to the file to the parser.
struct EventReader<'a> {
    path: &'a Path,
    file: File,
    lines: Lines,
    places: Places<'a>,
    sink: &'a mut dyn Sink,
    parser: EventParser,
}

impl Observer for EventReader<'_> {
    fn tick(&mut self) -> Result<()> {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let read = self.file.read(&mut buffer).doing("read", self.path)?;
            self.lines.push(&buffer[..read], |line| {
                self.parser.line(line, &self.places, self.sink)
            });
            self.sink.flush()?;
            if read < buffer.len() {
                return Ok(());
            }
        }
    }
}

#[derive(Default)]
struct EventParser {
    began: bool,
    ended: bool,
    planned: Option<usize>,
    loading: Option<RunnerId>,
    /// Cases that have started, and where each is declared.
    running: BTreeMap<RunnerId, Option<Location>>,
    /// Cases that have stopped, and whose full result has not come.
    stopped: BTreeMap<RunnerId, Outcome>,
    /// The last outcome that was handed over for each id.
    reported: HashMap<RunnerId, Outcome>,
    tests_finished: usize,
    listed: Vec<RunnerId>,
    problems: Vec<Problem>,
    wrote: Vec<ProjectPath>,
    foreign: Vec<ProjectPath>,
    has_spawned: bool,
    stalls: StallDetector,
    unreadable_lines: usize,
}

impl EventParser {
    fn line(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        let Ok(event) = serde_json::from_str(line) else {
            self.unreadable_lines += 1;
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
                if id.name().is_some() {
                    self.stalls.step();
                }
                self.running.insert(id, location);
            }
            Event::Stop { id, outcome } => {
                self.running.remove(&id);
                if let Some(outcome) = outcome {
                    self.stopped.insert(id, outcome);
                }
            }
            Event::Result(result) => self.take_result(*result, places, sink),
            Event::FileDone { id } => self.stopped.retain(|case, _| !case.is_within(&id)),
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
        match self.reported.get(&result.id) {
            None => self.tests_finished += usize::from(result.is_test),
            // A plug-in may run one id again. Only its first red is news then.
            Some(earlier) if !earlier.is_red() && result.outcome.is_red() => {}
            Some(_) => return,
        }
        self.reported.insert(result.id.clone(), result.outcome);
        result.hand_over(places, sink);
    }

    fn finish(mut self, finished: Finished, sink: &mut dyn Sink) -> EventSummary {
        let mut outcome = InvocationOutcome::new(finished);
        outcome.closed = self.ended && self.running.is_empty() && self.stopped.is_empty();
        self.report_stopped(sink);
        self.report_running(&mut outcome, sink);
        outcome.unfinished = self
            .planned
            .unwrap_or(0)
            .saturating_sub(self.tests_finished);
        outcome.wrote = Writes {
            paths: self.wrote,
            are_complete: self.began && !self.has_spawned,
        };
        outcome.foreign_code = self.foreign;
        outcome.problems = self.problems;
        outcome.problems.dedup();
        if self.unreadable_lines > 0 {
            outcome.problems.push(Problem::internal(format!(
                "{} from the runner could not be read",
                text::counted(self.unreadable_lines, "event")
            )));
        }
        EventSummary {
            outcome,
            listed: self.listed,
            began: self.began,
        }
    }

    /// Reports the cases whose full result was lost with their process, by outcome alone.
    fn report_stopped(&mut self, sink: &mut dyn Sink) {
        for (id, outcome) in &self.stopped {
            if !self.reported.contains_key(id) {
                sink.trial(RunnerTrial {
                    failure: outcome.is_red().then(Box::default),
                    ..RunnerTrial::new(id, *outcome)
                });
                self.tests_finished += 1;
            }
        }
    }

    /// Blames the innermost cases that were still running, or the file that was still loading.
    fn report_running(&mut self, outcome: &mut InvocationOutcome, sink: &mut dyn Sink) {
        let was_collecting = self.planned.is_none() && !self.ended;
        if was_collecting && let Some(file) = self.loading.take() {
            self.running.insert(file, None);
        }
        for (id, location) in &self.running {
            if self.running.keys().any(|other| other.is_within(id)) {
                continue;
            }
            let Some(mut trial) = outcome.cut_off(id, outcome.finished.ending, &self.stalls) else {
                continue;
            };
            let failure = trial.failure.get_or_insert_default();
            // A runner that went on to its end lost only a worker, and how that ended is not known.
            if self.ended && failure.kind == FailureKind::Crash {
                failure.message = "its process or session ended before it had a result".to_owned();
            }
            failure.location.clone_from(location);
            trial.output.clone_from(&outcome.finished.last_output);
            sink.trial(trial);
            self.tests_finished += 1;
        }
    }
}

impl CaseResult {
    /// Hands over the first attempt, and then each of the runner's own retries.
    fn hand_over(self, places: &Places, sink: &mut dyn Sink) {
        let mut trial = match self.thrown {
            Some(thrown) => thrown.into_trial(self.id.clone(), self.outcome, self.kind, places),
            None => RunnerTrial {
                failure: self.failure,
                output: self.output,
                ..RunnerTrial::new(&self.id, self.outcome)
            },
        };
        trial.duration_ms = self.seconds.map(|seconds| (seconds * 1000.0) as u64);
        if let Some(failure) = &mut trial.failure
            && failure.location.is_none()
        {
            failure.location = self.location;
        }
        sink.trial(trial);
        for outcome in self.retries {
            sink.trial(RunnerTrial {
                purpose: Purpose::Rerun,
                ..RunnerTrial::new(&self.id, outcome)
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runners::transcripts;

    const RUNNERS: &[&str] = &["pytest", "unittest", "vitest", "jest", "node"];

    fn replay(
        invocation: &Invocation,
        events: &str,
        finished: Finished,
        sink: &mut dyn Sink,
    ) -> InvocationOutcome {
        let mut parser = EventParser::default();
        for line in events.lines() {
            parser.line(line, &invocation.places(), sink);
        }
        parser.finish(finished, sink).outcome
    }

    #[test]
    fn each_reporter_tells_a_pass_a_failure_a_skip_and_a_file_that_does_not_load() {
        for runner in RUNNERS {
            transcripts::check(&format!("{runner}-mixed"), &[], replay);
        }
    }

    #[test]
    fn each_reporter_lets_the_test_that_ended_its_process_be_named() {
        for runner in RUNNERS {
            transcripts::check(&format!("{runner}-crash"), &[], replay);
        }
    }
}
