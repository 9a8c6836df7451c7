//! What the guard keeps of a run.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::excerpts;
use crate::analysis::triage::signature;
use crate::base::types::{CaseId, Failure, FailureKind, Outcome, ProjectPath, Trial, text};

const MAX_MESSAGE_BYTES: usize = 300;

pub type Cases = BTreeMap<CaseId, CaseResult>;

/// What a run said of one case.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<CaseFailure>,
    /// It did not run, and its id was predicted from its source.
    #[serde(
        rename = "is_parsed",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_predicted: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CaseFailure {
    pub signature: String,
    pub message: String,
    /// What the test wanted, where that can be told from what it got.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// The type of the error that ended the test, unless that was one of its own checks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raised: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_checks: Option<usize>,
    pub file: Option<ProjectPath>,
    pub line: Option<u32>,
}

impl CaseResult {
    pub fn new(outcome: Outcome) -> Self {
        Self {
            outcome,
            failure: None,
            is_predicted: false,
        }
    }

    pub fn of(trial: &Trial) -> Self {
        Self {
            failure: trial.failure.as_deref().map(CaseFailure::of),
            ..Self::new(trial.outcome)
        }
    }

    pub fn message(&self) -> &str {
        self.failure
            .as_ref()
            .map_or("it did not build or run", |failure| &failure.message)
    }

    pub fn raised(&self) -> Option<&str> {
        self.failure.as_ref()?.raised.as_deref()
    }

    /// Text that holds the values which the test wanted. Empty unless it failed.
    pub fn expectation(&self) -> &str {
        self.failure.as_ref().map_or("", |failure| {
            // A failure that an earlier release stored has its expectation only at the start of its message.
            let lead = failure.message.split(", got ").next();
            failure.expected.as_deref().or(lead).unwrap_or_default()
        })
    }
}

impl CaseFailure {
    fn of(failure: &Failure) -> Self {
        let headline = failure.headline();
        let first_line = headline.lines().next().unwrap_or_default();
        let (message, expected) = match (&failure.expected, &failure.actual) {
            (Some(expected), Some(actual)) => {
                let [wanted, got] = excerpts::around_difference(expected, actual);
                (
                    format!("expected {wanted}, got {got}"),
                    Some(expected.as_str()),
                )
            }
            // Tests that word their own message mostly follow the form "want 3, got 4", or the reverse.
            _ => (
                first_line.to_owned(),
                first_line
                    .split_once(", got ")
                    .map(|(wanted, _)| wanted)
                    .or(first_line.split_once(", want ").map(|(_, wanted)| wanted)),
            ),
        };
        Self {
            signature: signature(failure),
            message: text::clip(&message, MAX_MESSAGE_BYTES),
            expected: expected.map(|expected| text::clip(expected, MAX_MESSAGE_BYTES)),
            raised: raised_in(failure),
            failed_checks: failure.failed_checks,
            file: failure.location.as_ref().map(|at| at.file.clone()),
            line: failure.location.as_ref().map(|at| at.line),
        }
    }
}

/// Where errors are values, a test that gets one fails by its own check.
fn raised_in(failure: &Failure) -> Option<String> {
    static UNWANTED_ERROR: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"(?i)unexpected err|(returned|got) (an )?error|^Err\("));
    let got = failure.actual.as_deref().unwrap_or(&failure.message);
    let name = failure.exception.as_deref().unwrap_or("an error");
    (failure.kind == FailureKind::Exception || UNWANTED_ERROR.is_match(got))
        .then(|| name.to_owned())
}
