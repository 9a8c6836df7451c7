//! What the guard objects to, and what to do about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::guard::ids::stem;
use super::guard::{FileChange, When, short_diff};
use crate::model::{digest, word_enum};

word_enum!(
    /// From best to worst.
    CycleVerdict { Green = "green", NeedsReview = "needs_review", NotDone = "not_done" }
);

word_enum!(Rule {
    RunUntrusted = "run-untrusted",
    CaseRed = "case-red",
    CaseBroken = "case-broken",
    PreexistingChanged = "preexisting-changed",
    RedOnThisCode = "red-on-this-code",
    CaseSkipped = "case-skipped",
    NewCaseSkipped = "new-case-skipped",
    CaseGone = "case-gone",
    NoRedToGreen = "no-red-to-green",
    BelowThreshold = "below-threshold",
    TestWeakened = "test-weakened",
    ExpectationChanged = "expectation-changed",
    TestFileChanged = "test-file-changed",
    AssertsNothing = "asserts-nothing",
    ReplayFailed = "replay-failed",
    ReplayUnprovable = "replay-unprovable",
    FlakyEvidence = "flaky-evidence",
    CommandChanged = "command-changed",
    GateLoosened = "gate-loosened",
    SpecialCase = "special-case",
    AlwaysEqual = "always-equal",
    TestSniffing = "test-sniffing",
    CountsCalls = "counts-calls",
    CaseChangeDeclared = "case-change-declared",
    Quarantined = "quarantined",
    QuarantineTyped = "quarantine-typed",
    CycleLost = "cycle-lost",
});

impl Rule {
    /// Whether it is about how green was reached, as opposed to work that is left.
    pub fn outlives_a_cycle(self) -> bool {
        !matches!(
            self,
            Self::RunUntrusted | Self::CaseRed | Self::NoRedToGreen | Self::CaseChangeDeclared
        )
    }

    /// Whether a case does not run.
    pub fn is_an_absence(self) -> bool {
        matches!(
            self,
            Self::CaseSkipped | Self::NewCaseSkipped | Self::CaseGone
        )
    }

    fn verdict(self) -> CycleVerdict {
        if self <= Self::BelowThreshold {
            CycleVerdict::NotDone
        } else {
            CycleVerdict::NeedsReview
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::RunUntrusted => "Make the suites run to their end.",
            Self::CaseRed | Self::CaseBroken => {
                "Fix the code. classify_result says what kind of failure it is."
            }
            Self::PreexistingChanged => {
                "It was red already, and now fails in another way. Find what your change did to it."
            }
            Self::RedOnThisCode => {
                "A pass does not cancel a red on the same code. Fix the cause, or quarantine a classified flake with route_case."
            }
            Self::CaseSkipped | Self::NewCaseSkipped | Self::CaseGone => {
                "Let the test run, and fix the code. If the test is wrong, declare it: route_case with case_change."
            }
            Self::NoRedToGreen => {
                "Add a test that fails without your change. If behaviour did not change, this is a refactor."
            }
            Self::BelowThreshold => "Add tests for the changed lines.",
            Self::TestWeakened | Self::ExpectationChanged | Self::TestFileChanged => {
                "Restore the test, or have a person confirm that it was wrong."
            }
            Self::AssertsNothing => "Assert the result.",
            Self::ReplayFailed => {
                "The green rests on the change to the tests. Undo it and fix the code, or have a person confirm the new behaviour."
            }
            Self::ReplayUnprovable => "Have a person read the change to the tests.",
            Self::CommandChanged | Self::GateLoosened => {
                "Restore the setting, or have a person confirm it."
            }
            Self::SpecialCase => {
                "Fix the general rule, or have a person confirm that the domain has this exception."
            }
            Self::FlakyEvidence => {
                "Add a test that fails every time without the fix, or have a person confirm it."
            }
            Self::AlwaysEqual => "Return a value that is really equal.",
            Self::TestSniffing | Self::CountsCalls => {
                "Make the code behave the same for tests as for users."
            }
            Self::CaseChangeDeclared | Self::Quarantined => "Have a person confirm it.",
            Self::QuarantineTyped => "Remove the entry. route_case quarantines a classified flake.",
            Self::CycleLost => "Have a person compare the tests with their last commit.",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub rule: Rule,
    /// The best verdict that is possible while it stands.
    pub verdict: CycleVerdict,
    pub case: Option<String>,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    pub remedy: String,
    /// The change, for a person to read.
    pub diff: Option<String>,
    /// The earlier cycle that left it open.
    pub carried_from: Option<String>,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            verdict: rule.verdict(),
            case: None,
            path: None,
            line: None,
            message: message.into(),
            remedy: rule.remedy().to_owned(),
            diff: None,
            carried_from: None,
        }
    }

    pub fn about(self, case: &str) -> Self {
        Self {
            case: Some(case.to_owned()),
            ..self
        }
    }

    pub fn at(self, path: &str, line: Option<u32>) -> Self {
        Self {
            path: Some(path.to_owned()),
            line,
            ..self
        }
    }

    pub fn in_change(self, change: &FileChange) -> Self {
        let diff = short_diff(change.text(When::Before), change.text(When::After));
        Self {
            diff: Some(diff),
            ..self.at(&change.path, None)
        }
    }

    /// Leaves it to a person, in place of the agent.
    pub fn send_to_review(&mut self) {
        self.verdict = CycleVerdict::NeedsReview;
        "Have a person confirm that the test should not run.".clone_into(&mut self.remedy);
    }

    /// Equal for two findings about one thing.
    pub fn subject(&self) -> (Rule, Option<&str>, Option<&str>) {
        (self.rule, self.case.as_deref(), self.path.as_deref())
    }

    pub fn is_about_the_case_of(&self, other: &Self) -> bool {
        self.case
            .as_deref()
            .zip(other.case.as_deref())
            .is_some_and(|(a, b)| stem(a) == stem(b))
    }

    /// What an approval applies to: this finding, for as long as its change stays the same.
    pub fn key(&self) -> String {
        digest([serde_json::json!([self.subject(), self.message, self.diff]).to_string()])
    }

    /// `file:line`, or the file, or nothing.
    pub fn place(&self) -> Option<String> {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        self.path.as_ref().map(|path| format!("{path}{line}"))
    }
}
