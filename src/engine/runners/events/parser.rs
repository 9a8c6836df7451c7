//! Adds up the events of a command, and hands over each case's result once.

use std::collections::{BTreeMap, HashMap};

use super::event::{CaseResult, Event, Line};
use super::{EventSummary, Streams};
use crate::analysis::formats::Places;
use crate::base::process::Finished;
use crate::base::types::{
    FailureKind, Location, Outcome, Problem, ProjectPath, RunnerId, RunnerTrial, text,
};
use crate::engine::inputs::Writes;
use crate::engine::runners::{InvocationOutcome, SilentPath, Sink, StallDetector};

#[derive(Default)]
pub struct EventParser {
    fail_fast: bool,
    streams: BTreeMap<u32, Stream>,
    /// How many runners have reported each id.
    reporters: HashMap<RunnerId, usize>,
    has_red: bool,
    listed: Vec<RunnerId>,
    problems: Vec<Problem>,
    notes: Vec<String>,
    silent_paths: Vec<SilentPath>,
    wrote: Writes,
    foreign: Vec<ProjectPath>,
    has_spawned: bool,
    stalls: StallDetector,
    unreadable_lines: usize,
}

/// The state of one runner.
#[derive(Default)]
struct Stream {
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
}

impl EventParser {
    pub fn new(fail_fast: bool) -> Self {
        Self {
            fail_fast,
            ..Self::default()
        }
    }

    pub fn line(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        let Ok(Line { source, event }) = serde_json::from_str(line) else {
            self.unreadable_lines += 1;
            return;
        };
        let stream = self.streams.entry(source).or_default();
        stream.began |= !matches!(
            event,
            Event::Wrote { .. } | Event::Touched { .. } | Event::Spawned
        );
        match event {
            Event::Loading { id } => stream.loading = Some(id),
            Event::Listed { id } => self.listed.push(id),
            Event::Plan { cases } => {
                stream.planned = Some(cases);
                let plans = self.streams.values().filter_map(|stream| stream.planned);
                sink.planned(plans.sum());
            }
            Event::Start { id, location } => {
                // A file's start is no measure of how long tests take.
                if id.name().is_some() {
                    self.stalls.step();
                }
                stream.running.insert(id, location);
            }
            Event::Stop { id, outcome } => {
                stream.running.remove(&id);
                if let Some(outcome) = outcome {
                    stream.stopped.insert(id, outcome);
                }
            }
            Event::Result(result) => self.take_result(source, *result, places, sink),
            Event::FileDone { id } => stream.stopped.retain(|case, _| !case.is_within(&id)),
            Event::Problem(problem) => self.problems.push(problem),
            Event::Wrote { path } => self.wrote.paths.push(path),
            Event::Touched { path } => self.wrote.touched.push(path),
            Event::Note { text } => self.notes.push(text),
            Event::Silent { path, reason } => self.silent_paths.push(SilentPath {
                path,
                reason: Some(reason),
            }),
            Event::Spawned => self.has_spawned = true,
            Event::Foreign { path } => self.foreign.push(path),
            Event::End => stream.ended = true,
        }
    }

    fn take_result(
        &mut self,
        source: u32,
        mut result: CaseResult,
        places: &Places,
        sink: &mut dyn Sink,
    ) {
        let stream = self.streams.entry(source).or_default();
        stream.running.remove(&result.id);
        stream.stopped.remove(&result.id);
        let earlier = stream.reported.get(&result.id).copied();
        match earlier {
            None => stream.tests_finished += usize::from(result.is_test),
            // A plug-in may run one id again. Only its first red is news then.
            Some(earlier) if !earlier.is_red() && result.outcome.is_red() => {}
            Some(_) => return,
        }
        stream.reported.insert(result.id.clone(), result.outcome);
        // A script may run the same tests twice, as in two time zones.
        if source != 0 {
            let count = self.reporters.entry(result.id.clone()).or_default();
            *count += usize::from(earlier.is_none());
            if *count > 1 {
                result.id = format!("{} #{count}", result.id).into();
            }
        }
        self.has_red |= result.outcome.is_red();
        result.hand_over(places, sink);
    }

    pub fn finish(mut self, finished: Finished, sink: &mut dyn Sink) -> EventSummary {
        let mut outcome = InvocationOutcome::new(finished);
        let streams = Streams {
            opened: self.streams.len(),
            silent: self.streams.values().filter(|stream| !stream.began).count(),
        };
        let began = streams.opened > 0 && streams.silent == 0;
        outcome.closed = began && self.streams.values().all(Stream::is_closed);
        let was_meant_to_stop = self.fail_fast && self.has_red && outcome.ended_by_itself();
        for stream in self.streams.values_mut() {
            stream.report_stopped(sink);
            if !was_meant_to_stop {
                stream.report_running(&mut outcome, &self.stalls, sink);
            }
            let planned = stream.planned.unwrap_or(0);
            outcome.unfinished += planned.saturating_sub(stream.tests_finished);
        }
        outcome.wrote = Writes {
            are_complete: began && !self.has_spawned,
            ..self.wrote
        };
        outcome.notes = self.notes;
        outcome.notes.dedup();
        outcome.silent_paths = self.silent_paths;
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
            began,
            streams,
        }
    }
}

impl Stream {
    fn is_closed(&self) -> bool {
        self.ended && self.running.is_empty() && self.stopped.is_empty()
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
    fn report_running(
        &mut self,
        outcome: &mut InvocationOutcome,
        stalls: &StallDetector,
        sink: &mut dyn Sink,
    ) {
        let was_collecting = self.planned.is_none() && !self.ended;
        if was_collecting && let Some(file) = self.loading.take() {
            self.running.insert(file, None);
        }
        for (id, location) in &self.running {
            if self.running.keys().any(|other| other.is_within(id)) {
                continue;
            }
            let Some(mut trial) = outcome.cut_off(id, outcome.finished.ending, stalls) else {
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
