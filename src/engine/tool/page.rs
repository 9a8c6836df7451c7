//! A reply's text: the verdict first, then causes, then the next step, within a fixed size.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::base::types::{Problem, RunStatus, Secrets, text};
use crate::engine::jobs::JobResult;

/// The most that any reply's text may be.
const REPLY_BYTES: usize = 8000;
/// Lists stop here, to leave room for what follows them.
pub const LIST_BYTES: usize = 6000;
const PROBLEM_BYTES: usize = 2800;

/// Spells a call of a tool with some arguments, as the reader would make it.
pub type CallFormatter = fn(&str, Value) -> String;

/// A reply's text in the making.
pub struct Page {
    text: String,
    /// Where its main list starts.
    offset: usize,
    format_call: CallFormatter,
    /// The last line, which is never cut.
    footer: String,
    /// The worktree that the calls in it have to name.
    worktree: Option<String>,
}

impl Page {
    pub fn new(offset: usize, format_call: CallFormatter) -> Self {
        Self {
            text: String::new(),
            offset,
            format_call,
            footer: String::new(),
            worktree: None,
        }
    }

    /// Ends the reply with `line`. With a `path`, the calls that it suggests name that worktree.
    pub fn name_worktree(&mut self, line: String, path: Option<String>) {
        self.line(line);
        self.footer = format!("\n{}", std::mem::take(&mut self.text).trim_end());
        self.worktree = path;
    }

    /// The size of what will follow the text.
    pub fn footer_bytes(&self) -> usize {
        self.footer.len()
    }

    /// Where its main list starts.
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The size of the text so far.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn finish(self) -> String {
        let room = REPLY_BYTES - self.footer.len();
        text::clip(Secrets::own().mask(&self.text).trim_end(), room) + &self.footer
    }

    pub fn call(&self, tool: &str, mut arguments: Value) -> String {
        if let Some(path) = &self.worktree {
            arguments["worktree"] = path.as_str().into();
        }
        (self.format_call)(tool, arguments)
    }

    /// Adds one line. Line breaks in it are shown as escapes, so a test's name cannot forge a line.
    pub fn line(&mut self, line: impl AsRef<str>) {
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
    pub fn block(&mut self, lead: &str, block: &str) {
        let mut lines = block.lines();
        self.line(format!("{lead}{}", lines.next().unwrap_or_default()));
        lines
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| self.line(format!("   {line}")));
    }

    /// Writes items from the page's offset for as long as they fit, and at least one. When some are
    /// left, returns the offset of the next.
    pub fn list<T>(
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
    pub fn unfinished<T>(&mut self, job: &JobResult<T>, what: &str) -> bool {
        let progress = job
            .progress
            .as_ref()
            .map(|progress| format!(" ({progress})"))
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

    pub fn warnings(&mut self, warnings: &[String]) {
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

    pub fn problems(&mut self, problems: &[Problem]) {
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
