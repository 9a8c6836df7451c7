//! Follows the output of one `cargo nextest run`.
//!
//! Two streams are merged in it: libtest's JSON events, which give each test's result, and nextest's
//! own status lines, each followed by what a passing test printed. nextest counts a test that calls
//! `exit(0)` as passed, so a pass is held back until that test's output is known to end in libtest's
//! summary. The event and the output may come in either order.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use serde::Deserialize;

use super::build_problem;
use crate::analysis::formats::{OUTPUT_BYTES, Places, rust_panic};
use crate::base::process::{Finished, Observer};
use crate::base::types::{
    BothEnds, Failure, FailureKind, Lines, Outcome, Result, RunnerId, RunnerTrial, text,
};
use crate::engine::runners::{Invocation, InvocationOutcome, Sink, StallDetector};

const MAX_LINE_BYTES: usize = 64 * 1024;

pub struct OutputParser<'a> {
    invocation: &'a Invocation<'a>,
    deadline: Instant,
    lines: Lines,
    tests: TestStates,
    /// The lines that are not events of tests.
    other_output: BothEnds,
    sink: &'a mut dyn Sink,
}

#[derive(Default)]
struct TestStates {
    running: BTreeSet<RunnerId>,
    /// Passes that wait to be checked against the test's own output.
    unchecked_passes: Vec<RunnerId>,
    printing: Option<PrintedOutput>,
    /// Tests whose output had no summary, and whose event has yet to come.
    exited_early: HashSet<TestName>,
    /// Our TERM may be on its way. It can end a test before nextest hears of it.
    is_ending: bool,
    stalls: StallDetector,
    has_summary: bool,
    /// How many tests have passed or failed.
    results: usize,
    /// How many the summary says have run, if that could be read.
    results_in_summary: Option<usize>,
}

/// A test as a status line names it. Its binary is spelt differently there, and is left out.
#[derive(PartialEq, Eq, Hash)]
struct TestName {
    package: String,
    name: String,
}

/// The output of a test that nextest counts as passed, as far as it has been printed.
struct PrintedOutput {
    test: TestName,
    libtest_began: bool,
    libtest_closed: bool,
}

#[derive(Deserialize)]
struct Event {
    event: String,
    /// `PACKAGE::BINARY$NAME`
    name: String,
    #[serde(default)]
    stdout: String,
}

impl<'a> OutputParser<'a> {
    pub fn new(invocation: &'a Invocation<'a>, sink: &'a mut dyn Sink) -> Self {
        Self {
            invocation,
            deadline: Instant::now() + invocation.timeout,
            lines: Lines::new(MAX_LINE_BYTES),
            tests: TestStates::default(),
            other_output: BothEnds::new(OUTPUT_BYTES),
            sink,
        }
    }

    pub fn finish(mut self, finished: Finished) -> Result<InvocationOutcome> {
        let mut outcome = InvocationOutcome::new(finished);
        self.tests.check_printed_pass(self.sink);
        for id in self.tests.unchecked_passes.drain(..) {
            self.sink.trial(RunnerTrial::new(id, Outcome::Pass));
        }
        if !self.tests.is_ending && self.tests.results_in_summary == Some(self.tests.results) {
            self.report_the_rest_as_ignored();
        }
        for id in &self.tests.running {
            if let Some(trial) = outcome.cut_off(id, outcome.finished.ending, &self.tests.stalls) {
                self.sink.trial(trial);
            }
        }
        outcome.closed = self.tests.has_summary && self.tests.running.is_empty();
        let problem = build_problem(&self.other_output.into_text(), &outcome.finished)?;
        outcome.problems.extend(problem);
        Ok(outcome)
    }

    /// An ignored test is announced as started, selected or not, and often no more is said of it.
    fn report_the_rest_as_ignored(&mut self) {
        for id in std::mem::take(&mut self.tests.running) {
            self.sink.trial(RunnerTrial::new(id, Outcome::Skip));
        }
    }
}

impl Observer for OutputParser<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.tests.is_ending =
            Instant::now() >= self.deadline || self.invocation.stop.reason().is_some();
        let places = self.invocation.places();
        self.lines.push(bytes, |line| {
            if !line.starts_with(r#"{"type":"test","#) {
                self.other_output.push(format!("{line}\n").as_bytes());
                self.tests.status_line(line, self.sink);
            } else if let Some(event) = Event::parse(line) {
                self.tests.event(&event, &places, self.sink);
            }
        });
    }

    fn tick(&mut self) -> Result<()> {
        self.sink.flush()
    }
}

impl Event {
    fn parse(line: &str) -> Option<Self> {
        if let Ok(event) = serde_json::from_str(line) {
            return Some(event);
        }
        // An overlong line has lost its middle and is not JSON, but still starts with its name.
        let (head, _) = line.split_once(r#","exec_time""#)?;
        let mut event: Self = serde_json::from_str(&format!("{head}}}")).ok()?;
        event.stdout = line.replace("\\n", "\n");
        Some(event)
    }
}

impl TestStates {
    fn event(&mut self, event: &Event, places: &Places, sink: &mut dyn Sink) {
        let id = RunnerId::from(event.name.replacen('$', "::", 1));
        self.running.remove(&id);
        if !["started", "ignored"].contains(&event.event.as_str()) {
            self.results += 1;
        }
        match event.event.as_str() {
            "started" => {
                self.running.insert(id);
            }
            "failed" if self.is_ending => {
                self.running.insert(id);
            }
            "ignored" => sink.trial(RunnerTrial::new(id, Outcome::Skip)),
            "ok" if self.exited_early.iter().any(|test| test.matches(&id)) => {
                sink.trial(exited_early(id));
            }
            "ok" => self.unchecked_passes.push(id),
            _ => {
                let failure = rust_panic::failure(&event.stdout, places);
                sink.trial(RunnerTrial {
                    output: text::both_ends(&event.stdout, OUTPUT_BYTES),
                    ..RunnerTrial::red(id, Outcome::Fail, failure)
                });
            }
        }
    }

    fn status_line(&mut self, line: &str, sink: &mut dyn Sink) {
        let words: Vec<_> = line.split_whitespace().collect();
        match (&words[..], &mut self.printing) {
            (["PASS" | "LEAK", "[", .., binary, name], _) => {
                self.check_printed_pass(sink);
                self.stalls.step();
                self.printing = Some(PrintedOutput {
                    test: TestName::new(binary, name),
                    libtest_began: false,
                    libtest_closed: false,
                });
            }
            (["Starting", ..] | ["FAIL", "[", ..], _) if !self.has_summary && !self.is_ending => {
                self.stalls.step();
            }
            (["running", "1", "test"], Some(printing)) => printing.libtest_began = true,
            (["test", "result:", ..], Some(printing)) => printing.libtest_closed = true,
            (["Summary", "[", ..], _) => {
                // As in `Summary [ 0.1s] 3 tests run: 2 passed, 1 failed`, or `3/8 tests run`.
                let count = words.windows(2).find(|pair| pair[1].starts_with("test"));
                self.results_in_summary =
                    count.and_then(|pair| pair[0].split('/').next()?.parse().ok());
                self.has_summary = true;
            }
            _ => {}
        }
    }

    /// Decides on the test whose output has just ended.
    fn check_printed_pass(&mut self, sink: &mut dyn Sink) {
        let Some(printed) = self.printing.take() else {
            return;
        };
        let has_exited_early = printed.libtest_began && !printed.libtest_closed;
        let id = self
            .unchecked_passes
            .iter()
            .position(|id| printed.test.matches(id))
            .map(|index| self.unchecked_passes.remove(index));
        match id {
            Some(id) if has_exited_early => sink.trial(exited_early(id)),
            Some(id) => sink.trial(RunnerTrial::new(id, Outcome::Pass)),
            None if has_exited_early => {
                self.exited_early.insert(printed.test);
            }
            None => {}
        }
    }
}

impl TestName {
    fn new(binary_id: &str, name: &str) -> Self {
        Self {
            package: RunnerId::from(binary_id).container().to_owned(),
            name: name.to_owned(),
        }
    }

    fn matches(&self, id: &RunnerId) -> bool {
        let binary_and_name = id.name().and_then(|rest| rest.split_once("::"));
        id.container() == self.package && binary_and_name.is_some_and(|(_, name)| name == self.name)
    }
}

fn exited_early(id: RunnerId) -> RunnerTrial {
    let message = "its process exited with status 0 before the test ended";
    RunnerTrial::red(
        id,
        Outcome::Error,
        Failure::new(FailureKind::Crash, message),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runners::transcripts;

    fn replay(
        invocation: &Invocation,
        output: &str,
        finished: Finished,
        sink: &mut dyn Sink,
    ) -> InvocationOutcome {
        let mut parser = OutputParser::new(invocation, sink);
        parser.output(output.as_bytes());
        parser.finish(finished).unwrap()
    }

    #[test]
    fn a_pass_a_failure_and_an_ignored_test_are_told_apart() {
        transcripts::check("nextest-mixed", &[], replay);
    }

    #[test]
    fn a_test_that_aborts_or_exits_with_status_0_is_red() {
        transcripts::check("nextest-crash", &[], replay);
    }

    #[test]
    fn a_failed_build_gives_the_compilers_errors() {
        transcripts::check("nextest-unbuildable", &[], replay);
    }
}
