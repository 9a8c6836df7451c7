//! Follows the events that testloop.init.gradle writes, and the compiler's errors in Gradle's output.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::analysis::formats::trace::Reported;
use crate::base::process::{Finished, Observer};
use crate::base::types::text::{self, pattern};
use crate::base::types::{
    IoContext, Lines, Outcome, Problem, ProblemCode, Result, RunnerId, RunnerTrial,
};
use crate::engine::runners::jvm::cases::{Cases, Omissions, Origin};
use crate::engine::runners::outcome::build_failed;
use crate::engine::runners::{Invocation, InvocationOutcome, StallDetector, with_last_output};

const MAX_EVENT_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 1000;
const MAX_SHOWN_LINES: usize = 20;
/// javac's errors with the lines that name a missing symbol, and Kotlin's.
static COMPILER_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\S.*\.java:[0-9]+: error: |^  (symbol|location): |^e: "));

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start {
        test: Test,
    },
    Result(TestResult),
    /// A class or a test JVM failed outside any test.
    SuiteFailed {
        causes: Vec<String>,
    },
    JvmEnded {
        task: String,
    },
    /// Each test task and each task that failed, when their build has ended.
    Task(Task),
    End {
        /// False for `buildSrc` and included builds.
        is_root: bool,
        causes: Vec<String>,
        outputs: Vec<String>,
    },
}

#[derive(Deserialize, PartialEq)]
struct Test {
    folder: String,
    task: String,
    class: String,
    name: String,
}

#[derive(Deserialize)]
struct TestResult {
    test: Test,
    result: String,
    millis: u64,
    thrown: Option<Thrown>,
    output: Option<String>,
}

#[derive(Deserialize, Default)]
struct Thrown {
    type_name: String,
    is_assertion: bool,
    message: String,
    trace: String,
}

#[derive(Deserialize)]
struct Task {
    path: String,
    is_test: bool,
    was_reached: bool,
    skipped_as: Option<String>,
    /// Why it failed, outermost first.
    causes: Vec<String>,
}

pub struct EventReader<'a> {
    path: &'a Path,
    file: File,
    events: Lines,
    console: Lines,
    build: Build<'a>,
}

struct Build<'a> {
    invocation: &'a Invocation<'a>,
    cases: Cases<'a>,
    running: Vec<Test>,
    stalls: StallDetector,
    has_red: bool,
    tasks: Vec<Task>,
    suite_failures: Vec<String>,
    /// The tasks of which a test JVM ended early.
    cut_short: Vec<String>,
    /// Why the build failed, once it has ended.
    ending: Option<Vec<String>>,
    outputs: Vec<String>,
    compiler_errors: Vec<String>,
    unreadable_events: usize,
}

impl<'a> EventReader<'a> {
    pub fn open(invocation: &'a Invocation<'a>, path: &'a Path, cases: Cases<'a>) -> Result<Self> {
        Ok(Self {
            path,
            file: File::open(path).doing("open", path)?,
            events: Lines::new(MAX_EVENT_BYTES),
            console: Lines::new(MAX_LINE_BYTES),
            build: Build {
                invocation,
                cases,
                running: Vec::new(),
                stalls: StallDetector::default(),
                has_red: false,
                tasks: Vec::new(),
                suite_failures: Vec::new(),
                cut_short: Vec::new(),
                ending: None,
                outputs: Vec::new(),
                compiler_errors: Vec::new(),
                unreadable_events: 0,
            },
        })
    }

    pub fn finish(mut self, finished: Finished) -> Result<InvocationOutcome> {
        self.tick()?;
        Ok(self.build.finish(finished))
    }
}

impl Observer for EventReader<'_> {
    fn output(&mut self, bytes: &[u8]) {
        let errors = &mut self.build.compiler_errors;
        self.console.push(bytes, |line| {
            if errors.len() < MAX_SHOWN_LINES && COMPILER_ERROR.is_match(line) {
                errors.push(line.to_owned());
            }
        });
    }

    fn tick(&mut self) -> Result<()> {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let read = self.file.read(&mut buffer).doing("read", self.path)?;
            self.events
                .push(&buffer[..read], |line| self.build.event(line));
            self.build.cases.flush()?;
            if read < buffer.len() {
                return Ok(());
            }
        }
    }
}

impl Build<'_> {
    fn event(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Event::Start { test }) => {
                self.stalls.step();
                self.running.push(test);
            }
            Ok(Event::Result(result)) => self.take_result(result),
            Ok(Event::SuiteFailed { causes }) => self.suite_failures.extend(causes),
            Ok(Event::JvmEnded { task }) => self.cut_short.push(task),
            Ok(Event::Task(task)) => self.tasks.push(task),
            Ok(Event::End {
                is_root,
                causes,
                outputs,
            }) => {
                self.outputs.extend(outputs);
                if is_root {
                    self.ending = Some(causes);
                }
            }
            Err(_) => self.unreadable_events += 1,
        }
    }

    fn take_result(&mut self, result: TestResult) {
        if let Some(position) = self.running.iter().position(|test| *test == result.test) {
            self.running.remove(position);
        }
        let thrown = result.thrown.unwrap_or_default();
        let outcome = match result.result.as_str() {
            "SUCCESS" => Outcome::Pass,
            "SKIPPED" => Outcome::Skip,
            _ if thrown.is_assertion => Outcome::Fail,
            _ => Outcome::Error,
        };
        self.has_red |= outcome.is_red();
        let reported = Reported {
            type_name: thrown.type_name,
            message: thrown.message,
            trace: thrown.trace,
            output: result.output.unwrap_or_default(),
        };
        let trial = RunnerTrial {
            duration_ms: Some(result.millis),
            ..reported.into_trial(result.test.name(), outcome, &self.invocation.places())
        };
        self.cases.add(result.test.origin(self.invocation), trial);
    }

    fn finish(mut self, finished: Finished) -> InvocationOutcome {
        let mut outcome = InvocationOutcome::new(finished);
        outcome.closed = self.ending.is_some() && self.running.is_empty();
        for test in &self.running {
            let ending = outcome.finished.ending;
            if let Some(trial) = outcome.cut_off(&test.name(), ending, &self.stalls) {
                self.cases.add(test.origin(self.invocation), trial);
            }
        }
        let workspace = self.invocation.workspace;
        let caches = [".gradle", ".kotlin"].map(|name| self.invocation.suite.folder.join(name));
        let written = self.outputs.iter().map(Path::new);
        let written = written.chain(caches.iter().map(AsRef::as_ref));
        outcome.wrote.paths = written
            .filter_map(|path| workspace.relative(path))
            .collect();
        if outcome.ended_by_itself() {
            outcome.problems = self.problems(&outcome.finished);
        }
        let test_tasks = || self.tasks.iter().filter(|task| task.is_test);
        let is_skipped = |task: &Task| task.skipped_as.as_deref() == Some("SKIPPED");
        let omissions = Omissions {
            stopped_short: test_tasks().any(|task| !task.was_reached),
            skipped_by: test_tasks()
                .any(is_skipped)
                .then_some("`enabled` or `onlyIf`"),
        };
        self.cases.finish(&omissions, &mut outcome);
        outcome
    }

    fn problems(&self, finished: &Finished) -> Vec<Problem> {
        let mut problems = Vec::from_iter(self.build_failure(finished));
        for task in self.tasks.iter().filter(|task| task.is_test) {
            problems.extend(self.fault_of(task));
        }
        if self.unreadable_events > 0 {
            let events = text::counted(self.unreadable_events, "event");
            problems.push(Problem::internal(format!(
                "{events} from Gradle could not be read"
            )));
        }
        problems
    }

    fn build_failure(&self, finished: &Finished) -> Option<Problem> {
        let mut lines = Vec::new();
        for task in self.tasks.iter().filter(|task| !task.is_test) {
            // Newer versions repeat the compiler's errors in the cause.
            let causes = task.causes.iter().filter_map(|cause| cause.lines().next());
            lines.push(format!(
                "{} failed: {}",
                task.path,
                Vec::from_iter(causes).join(" ")
            ));
        }
        lines.extend(self.compiler_errors.iter().cloned());
        let has_a_failed_task = self.tasks.iter().any(|task| !task.causes.is_empty());
        match &self.ending {
            Some(causes) if !has_a_failed_task => lines.clone_from(causes),
            None if self.running.is_empty() => {
                let cause = format!("Gradle {} before its build had ended", finished.ending);
                lines = vec![with_last_output(&cause, finished)];
            }
            _ if self.tasks.iter().all(|task| task.is_test) => return None,
            _ => {}
        }
        let root = format!("{}/", self.invocation.workspace.root().display());
        (!lines.is_empty()).then(|| build_failed(lines.join("\n").replace(&root, "")))
    }

    /// What is wrong with a test task, beside its red tests.
    fn fault_of(&self, task: &Task) -> Option<Problem> {
        if let Some(reason @ ("UP-TO-DATE" | "FROM-CACHE")) = task.skipped_as.as_deref() {
            return Some(Problem::new(
                ProblemCode::NothingRan,
                format!("{} was {reason}, so its tests did not run", task.path),
                "Add `--rerun-tasks` to the suite's `command` in testloop.toml.",
            ));
        }
        let was_meant_to_stop = self.invocation.switches.fail_fast && self.has_red;
        if self.cut_short.contains(&task.path) && !was_meant_to_stop {
            return Some(Problem::new(
                ProblemCode::EndedEarly,
                format!(
                    "a test JVM of {} ended early, so its later tests did not run",
                    task.path
                ),
                "Remove what ends the JVM, such as System.exit. Gradle lists that test as skipped.",
            ));
        }
        let cause = task.causes.first()?;
        if self.has_red
            && self.suite_failures.is_empty()
            && cause.starts_with("There were failing tests")
        {
            return None;
        }
        let causes = if self.suite_failures.is_empty() {
            &task.causes
        } else {
            &self.suite_failures
        };
        Some(Problem::new(
            ProblemCode::RunnerFailed,
            format!(
                "{} failed: {}",
                task.path,
                text::clip(&causes.join(" "), 1000)
            ),
            "Fix that, then run again. Some of its tests may not have run.",
        ))
    }
}

impl Test {
    fn name(&self) -> RunnerId {
        RunnerId::new(&self.class, &self.name)
    }

    fn origin(&self, invocation: &Invocation) -> Origin<'_> {
        let module = Path::new(&self.folder).strip_prefix(&invocation.suite.folder);
        Origin {
            module: module.ok().and_then(Path::to_str).unwrap_or_default(),
            task: Some(self.task.as_str()).filter(|task| *task != "test"),
        }
    }
}
