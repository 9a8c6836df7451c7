//! How an invocation ended.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::analysis::reach::Trace;
use crate::base::process::{Ending, Finished};
use crate::base::types::{
    Failure, FailureKind, Outcome, Problem, ProblemCode, ProjectPath, RunnerId, RunnerTrial,
};
use crate::base::workspace::Stamp;
use crate::engine::inputs::Writes;

/// A case is never said to hang before it has run this long.
const MIN_STALL: Duration = Duration::from_millis(500);

/// The files that a build made, by the container that leads the ids of their tests. A program that
/// holds no tests goes by its path.
pub type Executables = BTreeMap<String, Option<Stamp>>;

/// The facts from which green is proven.
#[derive(Debug)]
pub struct InvocationOutcome {
    pub finished: Finished,
    /// The runner said that it was done, as opposed to merely exiting.
    pub closed: bool,
    /// Planned cases with no result.
    pub unfinished: usize,
    /// A case outside the selection ran along and failed, which explains a failing exit status.
    pub red_outside_selection: bool,
    pub problems: Vec<Problem>,
    /// Cases that the deadline cut off, and that had not taken longer than others.
    pub cut_short: Vec<RunnerId>,
    pub wrote: Writes,
    /// In a checkout: files of the real project that were loaded instead of its own.
    pub foreign_code: Vec<ProjectPath>,
    /// Tests that were asked for and were not reached, each as a short phrase. The run is partial.
    pub not_run: Vec<String>,
    /// Short sentences for the reply that do not change the verdict or the scope: what the project's
    /// own command leaves out, or how coarse the result is.
    pub notes: Vec<String>,
    /// Selected paths that gave no result. Where [`super::Capabilities::ids_start_with_file`] holds,
    /// the engine finds them itself, and a runner lists one only to give the reason.
    pub silent_paths: Vec<SilentPath>,
    /// Where [`super::Guidance::traces`] asked for it.
    pub trace: Trace,
    pub executables: Executables,
}

/// A selected file or folder from which no result came.
#[derive(Debug, Clone)]
pub struct SilentPath {
    /// As the selection has it.
    pub path: String,
    /// As in "it is behind the build tag `integration`".
    pub reason: Option<String>,
}

impl InvocationOutcome {
    /// Of a process that has ended, before anything is known of its results.
    pub(super) fn new(finished: Finished) -> Self {
        Self {
            finished,
            closed: false,
            unfinished: 0,
            red_outside_selection: false,
            problems: Vec::new(),
            cut_short: Vec::new(),
            wrote: Writes::default(),
            foreign_code: Vec::new(),
            not_run: Vec::new(),
            notes: Vec::new(),
            silent_paths: Vec::new(),
            trace: Trace::default(),
            executables: Executables::new(),
        }
    }

    /// Of an invocation that has started no process, and so has nothing left open.
    pub fn empty() -> Self {
        Self {
            closed: true,
            ..Self::new(Finished::default())
        }
    }

    /// Adds how a further process of the same suite ended.
    pub fn add(&mut self, other: Self) {
        self.closed &= other.closed;
        self.unfinished += other.unfinished;
        self.red_outside_selection |= other.red_outside_selection;
        self.problems.extend(other.problems);
        self.cut_short.extend(other.cut_short);
        self.wrote.add(&other.wrote);
        self.not_run.extend(other.not_run);
        self.notes.extend(other.notes);
        self.trace.merge(other.trace);
        if other.finished.ending != Ending::Exited(0) {
            self.finished = other.finished;
        }
    }

    /// The trial of a case that was running when its process ended, if that was the case's doing.
    /// A case that merely happened to be running at the deadline is noted in `cut_short` instead.
    pub(super) fn cut_off(
        &mut self,
        id: &RunnerId,
        ending: Ending,
        stalls: &StallDetector,
    ) -> Option<RunnerTrial> {
        let failure = match ending {
            Ending::Stopped(_) => return None,
            Ending::TimedOut(_) if stalls.has_stalled() => {
                Failure::new(FailureKind::Timeout, "still running at the deadline")
            }
            Ending::TimedOut(_) => {
                self.cut_short.push(id.clone());
                return None;
            }
            Ending::Exited(_) | Ending::Signalled(_) => Failure::new(
                FailureKind::Crash,
                format!("the runner {ending} before this test had a result"),
            ),
        };
        Some(RunnerTrial::red(id, Outcome::Error, failure))
    }

    /// Whether the process ended without testloop's doing: neither a deadline nor a stop ended it.
    pub(super) fn ended_by_itself(&self) -> bool {
        matches!(
            self.finished.ending,
            Ending::Exited(_) | Ending::Signalled(_)
        )
    }
}

/// Tells a case that hangs from a suite that is merely long: a suite has stalled when nothing has
/// happened for twice as long as its slowest step took.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct StallDetector {
    last_step: Option<Instant>,
    longest_step: Duration,
}

impl StallDetector {
    /// Notes that a case has started or ended.
    pub fn step(&mut self) {
        if let Some(last) = self.last_step {
            self.longest_step = self.longest_step.max(last.elapsed());
        }
        self.last_step = Some(Instant::now());
    }

    fn has_stalled(&self) -> bool {
        let limit = (self.longest_step * 2).max(MIN_STALL);
        self.last_step.is_none_or(|last| last.elapsed() > limit)
    }
}

/// The runner's last words, as the end of a problem's message.
pub fn with_last_output(message: &str, finished: &Finished) -> String {
    match finished.last_output.as_str() {
        "" => format!("{message}, and printed nothing"),
        output => format!("{message}. Its output ends:\n{output}"),
    }
}

/// Takes machine-readable lines out of the last output, which is shown to people.
pub(super) fn hide_lines_starting(prefix: &str, finished: &mut Finished) {
    let readable: Vec<_> = finished
        .last_output
        .lines()
        .filter(|line| !line.starts_with(prefix))
        .collect();
    finished.last_output = readable.join("\n");
}

pub(super) fn build_failed(message: String) -> Problem {
    Problem::new(
        ProblemCode::BuildFailed,
        message,
        "Fix the build, then run again.",
    )
}
