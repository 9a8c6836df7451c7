//! GitHub's workflow commands: writing one, and keeping other text from being read as one.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::guard::behaviour::BehaviourChange;
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::types::{Problem, ProjectPath, text, word_enum};

const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_TITLE_BYTES: usize = 250;

/// The runner drops the white space before a command, and ends a line at either character.
static COMMAND_START: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(^|[\r\n])(\s*)::"));

word_enum!(Level {
    Error = "error",
    Warning = "warning",
    Notice = "notice",
});

/// A note that GitHub shows on a line of the pull request, or else with the job.
pub struct Annotation {
    pub level: Level,
    pub title: String,
    pub message: String,
    pub path: Option<ProjectPath>,
    pub line: Option<u32>,
}

impl Annotation {
    pub fn new(level: Level, title: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            level,
            title: title.into(),
            message: message.into(),
            path: None,
            line: None,
        }
    }

    pub fn at(self, path: Option<ProjectPath>, line: Option<u32>) -> Self {
        Self { path, line, ..self }
    }

    pub fn of_problem(problem: &Problem) -> Self {
        let message = format!("{}\n{}", problem.message, problem.remedy);
        Self::new(Level::Error, problem.code.as_str(), message)
    }

    pub fn of_finding(finding: &Finding) -> Self {
        let level = match finding.verdict {
            CycleVerdict::NotDone => Level::Error,
            CycleVerdict::NeedsReview | CycleVerdict::Green => Level::Warning,
        };
        let title = match &finding.case {
            Some(case) => format!("{}: {case}", finding.rule),
            None => finding.rule.to_string(),
        };
        let message = format!("{}\n{}", finding.message, finding.remedy);
        Self::new(level, title, message).at(finding.path.clone(), finding.line)
    }

    pub fn of_behaviour_change(change: &BehaviourChange) -> Self {
        let title = format!("declared change of behaviour: {}", change.case);
        let message = format!("{}\n{}", change.reason, change.diff());
        Self::new(Level::Notice, title, message).at(change.path.clone(), change.line)
    }

    /// `project` is the project's folder within its repository, from which GitHub reads paths.
    pub fn command(&self, project: &str) -> String {
        let mut properties = Vec::new();
        if let Some(path) = &self.path {
            let file = std::path::Path::new(project).join(path);
            properties.push(format!("file={}", property(&file.to_string_lossy())));
            properties.extend(self.line.map(|line| format!("line={line}")));
        }
        let title = text::clip(&self.title, MAX_TITLE_BYTES);
        properties.push(format!("title={}", property(&title)));
        let message = data(&text::clip(&self.message, MAX_MESSAGE_BYTES));
        format!("::{} {}::{message}", self.level, properties.join(","))
    }
}

fn data(text: &str) -> String {
    let escaped = text
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    without_old_commands(&escaped).replace(char::is_control, " ")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}

/// Text for a job's log, in which nothing is a workflow command.
pub fn without_commands(text: &str) -> String {
    without_old_commands(&COMMAND_START.replace_all(text, "$1$2: :")).into_owned()
}

/// The runner still reads `##[name]` as a command, anywhere in a line.
fn without_old_commands(text: &str) -> Cow<'_, str> {
    match text.contains("##[") {
        true => text.replace("##[", "## [").into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_starts_a_command() {
        assert_eq!(
            without_commands("::a\n \u{a0}::b\r::c x::d ###[e]\n:::f"),
            ": :a\n \u{a0}: :b\r: :c x::d ### [e]\n: ::f"
        );
    }

    #[test]
    fn an_annotation_is_one_line_whose_parts_cannot_end_early() {
        let annotation = Annotation::new(Level::Error, "a::b,c", "5%0A\n::stop-commands::x");
        assert_eq!(
            annotation.at(Some("t,1.py".into()), Some(3)).command("api"),
            "::error file=api/t%2C1.py,line=3,title=a%3A%3Ab%2Cc::5%250A%0A::stop-commands::x"
        );
    }
}
