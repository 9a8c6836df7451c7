//! Follows the output of one `go test -json`, and accounts for what it leaves open.

use super::sources::TestFile;
use crate::analysis::formats::go_json::{Module, OpenPackage, Stream};
use crate::base::process::{Finished, Observer};
use crate::base::types::{Lines, Problem, ProblemCode, Result, text};
use crate::engine::runners::outcome::{build_failed, hide_lines_starting};
use crate::engine::runners::{
    Invocation, InvocationOutcome, Sink, StallDetector, with_last_output,
};

const MAX_LINE_BYTES: usize = 256 * 1024;

pub struct OutputParser<'a> {
    files: &'a [TestFile],
    lines: Lines,
    stream: Stream<'a>,
    stalls: StallDetector,
    sink: &'a mut dyn Sink,
}

impl<'a> OutputParser<'a> {
    pub fn new(
        invocation: &'a Invocation<'a>,
        modules: &'a [Module],
        files: &'a [TestFile],
        sink: &'a mut dyn Sink,
    ) -> Self {
        Self {
            files,
            lines: Lines::new(MAX_LINE_BYTES),
            stream: Stream::new(invocation.places(), Some(modules)),
            stalls: StallDetector::default(),
            sink,
        }
    }

    pub fn finish(mut self, mut finished: Finished) -> Result<InvocationOutcome> {
        hide_lines_starting("{", &mut finished);
        let mut outcome = InvocationOutcome::new(finished);
        let open = self.stream.finish();
        if !open.is_empty() {
            self.blame_running_tests(&open, &mut outcome);
        }
        self.tick()?;
        outcome.closed = open.is_empty() && self.stream.has_events;
        if !self.stream.has_events && outcome.finished.ending.exit_code().is_some() {
            let cause = with_last_output("go did not get as far as any package", &outcome.finished);
            outcome.problems.push(build_failed(cause));
        } else if !self.stream.cut_short.is_empty() {
            let cause = format!(
                "the test binary of {} ended early, so its later tests did not run",
                text::some_of(&self.stream.cut_short, 3)
            );
            outcome.problems.push(Problem::new(
                ProblemCode::EndedEarly,
                cause,
                "Fix the panic or the exit.",
            ));
        }
        Ok(outcome)
    }

    fn blame_running_tests(&mut self, open: &[OpenPackage], outcome: &mut InvocationOutcome) {
        for id in open.iter().flat_map(|package| &package.running) {
            if let Some(mut trial) = outcome.cut_off(id, outcome.finished.ending, &self.stalls) {
                trial.failure.get_or_insert_default().location = self
                    .files
                    .iter()
                    .flat_map(|file| &file.tests)
                    .find(|test| test.id == *id || id.is_within(&test.id))
                    .map(|test| test.location.clone());
                self.stream.cases.push(trial);
            }
        }
    }
}

impl Observer for OutputParser<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            let started_a_test = self.stream.line(line);
            if started_a_test {
                self.stalls.step();
            }
        });
    }

    fn tick(&mut self) -> Result<()> {
        for trial in self.stream.cases.drain(..) {
            self.sink.trial(trial);
        }
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runners::go::sources;
    use crate::engine::runners::transcripts;

    fn replay(
        invocation: &Invocation,
        output: &str,
        finished: Finished,
        sink: &mut dyn Sink,
    ) -> InvocationOutcome {
        let modules = sources::modules(invocation);
        let files = sources::test_files(invocation, &modules);
        let mut parser = OutputParser::new(invocation, &modules, &files, sink);
        parser.output(output.as_bytes());
        parser.finish(finished).unwrap()
    }

    #[test]
    fn subtests_are_the_cases_and_a_package_that_does_not_build_is_red() {
        transcripts::check("go-mixed", &[], replay);
    }

    #[test]
    fn go_1_19_prints_a_failed_build_as_plain_text() {
        transcripts::check("go-old", &[], replay);
    }

    #[test]
    fn the_test_that_ended_the_binary_is_named() {
        transcripts::check("go-crash", &[], replay);
    }
}
