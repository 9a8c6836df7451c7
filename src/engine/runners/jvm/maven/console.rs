//! Follows Maven's output for what the reports do not show.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::process::{Ending, Observer};
use crate::base::types::text::{self, pattern};
use crate::base::types::{
    Counts, Failure, FailureKind, Lines, Outcome, Problem, ProblemCode, RunnerId, RunnerTrial,
};
use crate::engine::runners::jvm::cases::{Cases, Omissions, Origin};
use crate::engine::runners::outcome::build_failed;
use crate::engine::runners::{Invocation, InvocationOutcome, StallDetector, with_last_output};

const MAX_LINE_BYTES: usize = 4000;
const MAX_KEPT_LINES: usize = 200;
const MAX_SHOWN_LINES: usize = 20;

/// A time or a thread may come first.
static LEVEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^.{0,60}?\[(?<level>INFO|WARN(?:ING)?|ERROR)\] ?"));
/// An execution's totals. Those of a class go on with the time that it took.
static TOTALS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^Tests run: (?<run>[0-9]+), Failures: (?<failures>[0-9]+), Errors: (?<errors>[0-9]+)",
        r", Skipped: [0-9]+(?:, Flakes: [0-9]+)?$",
    ))
});
static CLASS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w$]+(\.[\w$]+)*$"));
static UNREACHED_MODULE: LazyLock<Regex> = LazyLock::new(|| pattern(r" \.* ?SKIPPED$"));
static FORK_FAULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"The forked VM terminated without|There was an error in the forked process",
        r"|There was a timeout[a-z ]* in the fork|Error occurred in starting fork",
    ))
});
static FAILED_TEST_GOAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^Failed to execute goal \S*maven-(surefire|failsafe)-plugin:"));
/// The compiler's `Cart.java:[7,12]`.
static LINE_AND_COLUMN: LazyLock<Regex> = LazyLock::new(|| pattern(r":\[([0-9]+),[0-9]+\]"));
static HELP_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r" ?-> \[Help [0-9]+\]"));

pub struct Console {
    lines: Lines,
    facts: Facts,
}

#[derive(Default)]
struct Facts {
    /// Whether the build succeeded, once Maven has said so.
    succeeded: Option<bool>,
    tests_run: usize,
    tests_red: usize,
    /// Surefire found fault with an execution, which it only logs when failures are ignored.
    has_complained: bool,
    fork_fault: Option<String>,
    running: Vec<String>,
    crashed: Vec<String>,
    lists_crashed: bool,
    is_in_an_error: bool,
    omissions: Omissions,
    /// Since the build's verdict, or from the start if there is none.
    errors: Vec<String>,
    stalls: StallDetector,
}

impl Default for Console {
    fn default() -> Self {
        Self {
            lines: Lines::new(MAX_LINE_BYTES),
            facts: Facts::default(),
        }
    }
}

impl Observer for Console {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| self.facts.line(line));
    }
}

impl Console {
    /// Adds the classes that were cut off to `cases`, and the problems to `outcome`. `records`
    /// counts what the reports held.
    pub fn finish(
        self,
        invocation: &Invocation,
        records: &Counts,
        cases: &mut Cases,
        outcome: &mut InvocationOutcome,
    ) -> Omissions {
        let facts = self.facts;
        facts.blame_classes(cases, outcome);
        outcome.closed = facts.succeeded.is_some();
        if outcome.ended_by_itself() {
            let build = facts.build_failure(invocation, outcome);
            let tests = facts.fork_failure().or_else(|| facts.unreported(records));
            outcome.problems.extend(build.into_iter().chain(tests));
            if outcome.problems.is_empty() && records.total < facts.tests_run {
                outcome.notes.push(format!(
                    "Maven ran {}, and its reports hold {}.",
                    text::counted(facts.tests_run, "test"),
                    records.total
                ));
            }
        }
        facts.omissions
    }
}

impl Facts {
    fn line(&mut self, line: &str) {
        // Surefire before 2.20 prints with no level.
        let prefix = LEVEL.captures(line);
        let level = prefix.as_ref().map_or("", |found| &found["level"]);
        let message = line[prefix.as_ref().map_or(0, |found| found[0].len())..].trim_end();
        // The further lines of a message have no level of their own.
        self.is_in_an_error = level == "ERROR" || level.is_empty() && self.is_in_an_error;
        if self.is_in_an_error {
            self.error(message);
        }
        if let Some(totals) = TOTALS.captures(message) {
            let count = |name: &str| totals[name].parse::<usize>().unwrap_or(0);
            self.tests_run += count("run");
            self.tests_red += count("failures") + count("errors");
            self.running.clear();
        } else if message.starts_with("Tests run: ") {
            let class = message.rsplit_once("- in ").map(|(_, class)| class);
            self.running
                .retain(|running| class.is_some_and(|class| class != running));
            self.stalls.step();
        } else if let Some(class) = message.strip_prefix("Running ")
            && CLASS.is_match(class)
            && self.running.len() < MAX_KEPT_LINES
        {
            self.running.push(class.to_owned());
            self.stalls.step();
        } else if level == "INFO" {
            self.information(message);
        }
    }

    fn information(&mut self, message: &str) {
        match message {
            "BUILD SUCCESS" | "BUILD FAILURE" => {
                self.succeeded = Some(message == "BUILD SUCCESS");
                self.errors.clear();
                self.running.clear();
            }
            "Tests are skipped." => self.omissions.skipped_by = Some("`skipTests`"),
            _ => self.omissions.stopped_short |= UNREACHED_MODULE.is_match(message),
        }
    }

    fn error(&mut self, message: &str) {
        self.keep_error(message);
        self.has_complained |= message.contains("There are test failures")
            || message.ends_with("for the individual test results.");
        if let Some(fault) = FORK_FAULT.find(message) {
            self.fork_fault.get_or_insert(fault.as_str().to_owned());
        }
        let is_a_crashed_class = self.lists_crashed && CLASS.is_match(message);
        if is_a_crashed_class && self.crashed.iter().all(|class| class != message) {
            self.crashed.push(message.to_owned());
        }
        self.lists_crashed = is_a_crashed_class || message == "Crashed tests:";
    }

    fn keep_error(&mut self, message: &str) {
        if self.errors.len() < MAX_KEPT_LINES {
            self.errors.push(message.to_owned());
        }
    }

    /// Surefire names the class that was running, and not the method.
    fn blame_classes(&self, cases: &mut Cases, outcome: &mut InvocationOutcome) {
        for class in &self.crashed {
            let failure = Failure::new(FailureKind::Crash, "the JVM ended while this class ran");
            let trial = RunnerTrial::red(class.as_str(), Outcome::Error, failure);
            cases.add(Origin::default(), trial);
        }
        for class in &self.running {
            let ending = outcome.finished.ending;
            let id = RunnerId::from(class.as_str());
            if let Some(trial) = outcome.cut_off(&id, ending, &self.stalls) {
                cases.add(Origin::default(), trial);
            }
        }
    }

    fn build_failure(
        &self,
        invocation: &Invocation,
        outcome: &InvocationOutcome,
    ) -> Option<Problem> {
        // With `--fail-never` a failed build exits with 0.
        let has_failed = match self.succeeded {
            Some(succeeded) => !succeeded,
            None => outcome.finished.ending != Ending::Exited(0) && self.running.is_empty(),
        };
        if !has_failed {
            return None;
        }
        let root = format!("{}/", invocation.workspace.root().display());
        let mut causes = Vec::new();
        let mut is_about_tests = false;
        for error in &self.errors {
            if error.starts_with("To see the full stack trace") {
                break;
            }
            if error.starts_with("Failed to execute goal") {
                is_about_tests = FAILED_TEST_GOAL.is_match(error)
                    && (self.has_complained || self.fork_fault.is_some());
            }
            let cause = HELP_LINK.replace(error, "").replace(&root, "");
            if !is_about_tests && !cause.is_empty() {
                causes.push(LINE_AND_COLUMN.replace(&cause, ":$1:").into_owned());
            }
        }
        causes.truncate(MAX_SHOWN_LINES);
        if self.errors.is_empty() {
            let cause = format!("Maven {}", outcome.finished.ending);
            return Some(build_failed(with_last_output(&cause, &outcome.finished)));
        }
        (!causes.is_empty()).then(|| build_failed(causes.join("\n")))
    }

    fn fork_failure(&self) -> Option<Problem> {
        let fault = self.fork_fault.as_ref()?;
        Some(Problem::new(
            ProblemCode::EndedEarly,
            format!(
                "a test JVM ended early, so its later tests did not run (Surefire: {fault} ...)"
            ),
            "Remove what ends the JVM, such as System.exit. The log has Surefire's whole message.",
        ))
    }

    fn unreported(&self, records: &Counts) -> Option<Problem> {
        let cause = if self.tests_red > records.red() {
            format!(
                "Maven counted {}, and its reports hold {}",
                text::counted(self.tests_red, "red test"),
                records.red()
            )
        } else if self.has_complained && records.red() == 0 {
            "Surefire failed an execution, and no report holds a red test".to_owned()
        } else if self.tests_run > 0 && records.total == 0 {
            let tests = text::counted(self.tests_run, "test");
            format!("Maven ran {tests}, and wrote no report where they are looked for")
        } else {
            return None;
        };
        Some(Problem::new(
            ProblemCode::ReportMissing,
            cause,
            "Leave XML reports on, and give each execution its own `reportNameSuffix`. \
             For another `reportsDirectory`, set the suite's `report` in testloop.toml.",
        ))
    }
}
