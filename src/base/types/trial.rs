//! One attempt at one case.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseId, ProjectPath, RunnerId, word_enum};

word_enum!(Outcome {
    Pass = "pass",
    Fail = "fail",
    Error = "error",
    Skip = "skip",
});

impl Outcome {
    pub fn is_red(self) -> bool {
        matches!(self, Self::Fail | Self::Error)
    }
}

word_enum!(
    /// Why a trial was made.
    Purpose {
        /// The attempt that decides the case's outcome.
        First = "first",
        /// A further attempt, apart from the cases that passed.
        Rerun = "rerun",
        /// A further attempt after a flip, among the same cases as the first.
        OriginalOrder = "original_order",
    }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Trial")]
pub struct Trial<Id = CaseId> {
    pub case: Id,
    pub purpose: Purpose,
    pub outcome: Outcome,
    /// Its inputs changed while it ran, so it is no evidence of a flip or of green.
    pub stale: bool,
    pub duration_ms: Option<u64>,
    pub failure: Option<Box<Failure>>,
    /// The trace and captured output, with both ends kept. Stored for red trials only.
    #[serde(skip)]
    pub output: String,
}

/// A trial as a runner reports it, before its suite is put in front of its id.
pub type RunnerTrial = Trial<RunnerId>;

impl RunnerTrial {
    pub fn in_suite(self, suite: &str) -> Trial {
        Trial {
            case: CaseId::new(suite, &self.case),
            purpose: self.purpose,
            outcome: self.outcome,
            stale: self.stale,
            duration_ms: self.duration_ms,
            failure: self.failure,
            output: self.output,
        }
    }
}

impl<Id> Trial<Id> {
    pub fn new(case: impl Into<Id>, outcome: Outcome) -> Self {
        Self {
            case: case.into(),
            purpose: Purpose::First,
            outcome,
            stale: false,
            duration_ms: None,
            failure: None,
            output: String::new(),
        }
    }

    pub fn red(case: impl Into<Id>, outcome: Outcome, failure: Failure) -> Self {
        Self {
            failure: Some(Box::new(failure)),
            ..Self::new(case, outcome)
        }
    }

    /// The default kind, for a trial that has no failure.
    pub fn failure_kind(&self) -> FailureKind {
        let kind = self.failure.as_ref().map(|failure| failure.kind);
        kind.unwrap_or_default()
    }
}

word_enum!(
    /// How a red trial ended, as the runner observed it.
    #[derive(Default)]
    FailureKind {
        /// A check in the test did not hold.
        Assertion = "assertion",
        /// Something else was raised while the test ran.
        #[default]
        Exception = "exception",
        /// Raised by a fixture or hook, before or after the test's body.
        Fixture = "fixture",
        /// The test's file could not be loaded.
        Load = "load",
        /// Still running at the deadline.
        Timeout = "timeout",
        /// The process ended in the middle of the test.
        Crash = "crash",
    }
);

impl FailureKind {
    /// Whether the cases after it in the same process could not run.
    pub fn ends_the_process(self) -> bool {
        matches!(self, Self::Crash | Self::Timeout)
    }
}

/// Facts about a red trial. It holds no judgement: that is the classifier's job.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Failure {
    pub kind: FailureKind,
    /// The type of what was raised, where the language has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    pub message: String,
    /// The innermost frame in the project's own files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
    /// The source text at `location`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_line: Option<String>,
    /// The library module whose frame raised, when that frame is outside the project.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<String>,
    /// How many of its checks failed, where a test goes on after the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_checks: Option<usize>,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            ..Self::default()
        }
    }

    /// The message, led by the exception's type unless it is a plain assertion.
    pub fn headline(&self) -> String {
        match &self.exception {
            Some(name) if self.message.is_empty() => name.clone(),
            Some(name)
                if self.kind != FailureKind::Assertion && !self.message.starts_with(name) =>
            {
                format!("{name}: {}", self.message)
            }
            _ => self.message.clone(),
        }
    }
}

/// A place in the project.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// Relative to the project root.
    pub file: ProjectPath,
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
