//! Results as short text: the verdict first, then causes, then the next step.

mod classification;
mod comparison;
mod cycle;
mod diagnosis;
mod gates;
mod html;
mod optimize;
mod run;
mod scenario;
mod session;
mod setup;
mod status;

use std::fmt::Write;

pub use html::write_report;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::jobs::JobResult;
use crate::model::{Counts, Problem, RunStatus, Secrets, Verdict, text};

/// The most that any reply's text may be.
const REPLY_BYTES: usize = 8000;
/// Lists stop here, to leave room for what follows them.
const LIST_BYTES: usize = 6000;
const PROBLEM_BYTES: usize = 2800;

/// An operation's result.
pub trait Reply: Serialize + JsonSchema {
    fn write(&self, page: &mut Page);

    fn exit(&self) -> Exit {
        Exit::Success
    }

    /// The id and the verdict of the run that it reports, for a testing session's log.
    fn run(&self) -> Option<(&str, &'static str)> {
        None
    }
}

/// Makes an enum of replies a reply.
macro_rules! reply_by_variant {
    ($name:ident: $($variant:ident),+) => {
        impl Reply for $name {
            fn write(&self, page: &mut Page) {
                match self {
                    $(Self::$variant(reply) => reply.write(page)),+
                }
            }

            fn exit(&self) -> Exit {
                match self {
                    $(Self::$variant(reply) => reply.exit()),+
                }
            }

            fn run(&self) -> Option<(&str, &'static str)> {
                match self {
                    $(Self::$variant(reply) => reply.run()),+
                }
            }
        }
    };
}
use reply_by_variant;

/// The CLI's exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failed = 1,
    Usage = 2,
    Undecided = 3,
    NeedsReview = 4,
}

impl From<Option<Verdict>> for Exit {
    fn from(verdict: Option<Verdict>) -> Self {
        match verdict {
            Some(Verdict::Green) => Self::Success,
            Some(Verdict::Red) => Self::Failed,
            Some(Verdict::Error) | None => Self::Undecided,
        }
    }
}

/// Spells a call of a tool with some arguments, as the reader would make it.
pub type Voice = fn(&str, Value) -> String;

/// A reply's text in the making.
pub struct Page {
    text: String,
    /// Where its main list starts.
    offset: usize,
    voice: Voice,
}

impl Page {
    pub fn new(offset: usize, voice: Voice) -> Self {
        Self {
            text: String::new(),
            offset,
            voice,
        }
    }

    pub fn finish(self) -> String {
        text::clip(Secrets::own().mask(&self.text).trim_end(), REPLY_BYTES)
    }

    fn call(&self, tool: &str, arguments: Value) -> String {
        (self.voice)(tool, arguments)
    }

    /// Adds one line. Line breaks in it are shown as escapes, so a test's name cannot forge a line.
    fn line(&mut self, line: impl AsRef<str>) {
        for c in line.as_ref().chars() {
            let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() && c != '\t' || reorders_text {
                let _ = write!(self.text, "{}", c.escape_default());
            } else {
                self.text.push(c);
            }
        }
        self.text.push('\n');
    }

    /// Adds outside text of several lines: the first after `lead`, the others indented.
    fn block(&mut self, lead: &str, block: &str) {
        let mut lines = block.lines();
        self.line(format!("{lead}{}", lines.next().unwrap_or_default()));
        lines
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| self.line(format!("   {line}")));
    }

    /// Writes items from the page's offset for as long as they fit, and at least one. When some are
    /// left, returns the offset of the next.
    fn list<T>(
        &mut self,
        items: &[T],
        mut write: impl FnMut(&mut Self, usize, &T),
    ) -> Option<usize> {
        for (index, item) in items.iter().enumerate().skip(self.offset) {
            let before = self.text.len();
            write(self, index, item);
            if self.text.len() > LIST_BYTES && index > self.offset {
                self.text.truncate(before);
                return Some(index);
            }
        }
        None
    }

    /// Reports a job that has no result, and returns whether this is one.
    fn unfinished<T>(&mut self, job: &JobResult<T>, what: &str) -> bool {
        let progress = job
            .progress
            .as_ref()
            .map(|it| format!(" ({it})"))
            .unwrap_or_default();
        let next = match job.status {
            RunStatus::Finished => return false,
            RunStatus::Running => {
                format!(
                    "{} waits for it",
                    self.call("get_run", json!({"run_id": job.run_id}))
                )
            }
            RunStatus::Cancelled | RunStatus::Interrupted => "make the call again".to_owned(),
        };
        self.line(format!(
            "{}: {what}{progress}, with no result yet. {}",
            job.status, job.run_id
        ));
        self.line(format!("Next: {next}."));
        true
    }

    fn warnings(&mut self, warnings: &[String]) {
        const SHOWN: usize = 8;
        warnings
            .iter()
            .take(SHOWN)
            .for_each(|warning| self.line(format!("Warning: {}", text::clip(warning, 400))));
        if warnings.len() > SHOWN {
            self.line(format!(
                "{} more warnings are listed in the JSON format.",
                warnings.len() - SHOWN
            ));
        }
    }

    fn problems(&mut self, problems: &[Problem]) {
        const SHOWN: usize = 4;
        let room = PROBLEM_BYTES / problems.len().clamp(1, SHOWN);
        for problem in problems.iter().take(SHOWN) {
            let message = text::both_ends(&problem.message, room);
            self.block(
                "",
                &Problem {
                    message,
                    ..problem.clone()
                }
                .to_string(),
            );
        }
        if problems.len() > SHOWN {
            self.line(format!(
                "{} more problems are in the JSON result (`format` or `--json`).",
                problems.len() - SHOWN
            ));
        }
    }
}

/// The text of a refusal. It starts with the problem's code.
pub fn refusal(problem: &Problem) -> String {
    let mut page = Page::new(0, |tool, _| tool.to_owned());
    page.problems(std::slice::from_ref(problem));
    page.finish()
}

/// `2 failed, 190 passed, 1 skipped`.
fn counts_in_words(counts: &Counts) -> String {
    let parts = [
        (counts.failed, "failed"),
        (counts.errored, "errored"),
        (counts.passed, "passed"),
        (counts.skipped, "skipped"),
    ];
    let parts: Vec<_> = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{count} {word}"))
        .collect();
    match counts.quarantined {
        _ if parts.is_empty() => "no results".to_owned(),
        0 => parts.join(", "),
        excused => format!("{}; {excused} of the red quarantined", parts.join(", ")),
    }
}

fn verdict_word(verdict: Option<Verdict>) -> &'static str {
    verdict.map_or("running", Verdict::as_str)
}
