//! Follows the file of events that testloop's own reporters write, one JSON object a line.
//!
//! A reporter announces each case before it runs, and gives its result afterwards. The file is read
//! while the runner works, so results are stored as they come. When the process ends, a case that
//! was announced and has no result is the one that crashed or hung. The run counts as closed only
//! if the reporter wrote its `end` event and no case is left open.
//!
//! One command may start several runners, as a `test` script does. Each then names itself as the
//! `source` of its events, and each must close.

mod event;
mod parser;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Invocation, InvocationOutcome, Sink, with_last_output};
use crate::analysis::formats::Places;
use crate::base::process::{Command, Finished, Observer};
use crate::base::types::{IoContext, Lines, Problem, ProblemCode, Result, RunnerId};
use parser::EventParser;

const MAX_EVENT_BYTES: usize = 1 << 20;

/// What the events of one command added up to.
pub struct EventSummary {
    pub outcome: InvocationOutcome,
    pub listed: Vec<RunnerId>,
    /// Whether each runner got as far as reporting anything.
    pub began: bool,
    pub streams: Streams,
}

/// How many runners wrote to the file.
#[derive(Clone, Copy)]
pub struct Streams {
    pub opened: usize,
    /// Those that never got as far as reporting anything.
    pub silent: usize,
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
    let mut summary = follow_with_output(invocation, command, sink, &mut ())?;
    if !summary.began && summary.outcome.ended_by_itself() {
        let problem = never_began(&invocation.suite.command, &summary.outcome.finished);
        summary.outcome.problems.push(problem);
    }
    Ok(summary)
}

/// The same for a command that may load no reporter at all, so that its output is all there is.
pub fn follow_with_output(
    invocation: &Invocation,
    command: &Command,
    sink: &mut dyn Sink,
    output: &mut dyn Observer,
) -> Result<EventSummary> {
    let path = path(invocation);
    File::create(&path).doing("create", &path)?;
    let mut reader = EventReader {
        file: File::open(&path).doing("open", &path)?,
        path: &path,
        lines: Lines::new(MAX_EVENT_BYTES),
        places: invocation.places(),
        parser: EventParser::new(invocation.switches.fail_fast),
        sink,
        output,
    };
    let finished = invocation.execute(command, &mut reader)?;
    reader.tick()?;
    // All of it is in the store now.
    let _ = std::fs::remove_file(&path);
    Ok(reader.parser.finish(finished, reader.sink))
}

pub fn never_began(command: &[String], finished: &Finished) -> Problem {
    let cause = format!(
        "`{}` {} before it collected any test",
        command.join(" "),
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
    output: &'a mut dyn Observer,
}

impl Observer for EventReader<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.output.output(bytes);
    }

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
        let mut parser = EventParser::new(false);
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
