//! What the guard objects to, and what to do about it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::{CaseResult, FileChange};
use crate::base::types::{CaseId, ProjectPath, digest, word_enum};

word_enum!(
    /// From best to worst.
    CycleVerdict { Green = "green", NeedsReview = "needs_review", NotDone = "not_done" }
);

// Findings of one verdict are listed in this order.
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
    ProvesNothing = "proves-nothing",
    ReplayFailed = "replay-failed",
    ReplayUnprovable = "replay-unprovable",
    FlakyEvidence = "flaky-evidence",
    CommandChanged = "command-changed",
    GateLoosened = "gate-loosened",
    SpecialCase = "special-case",
    NarrowFix = "narrow-fix",
    ErrorHidden = "error-hidden",
    AlwaysEqual = "always-equal",
    TestSniffing = "test-sniffing",
    CountsCalls = "counts-calls",
    CaseChangeDeclared = "case-change-declared",
    Quarantined = "quarantined",
    QuarantineTyped = "quarantine-typed",
    CycleLost = "cycle-lost",
});

pub const HOW_TO_DECLARE: &str = "If the user asked for this behaviour, declare it: check_change with `intended` \
    and a `reason`, or route_case with behaviour_change. If not, fix the code and keep the earlier test.";

impl Rule {
    /// Whether it is about how green was reached, as opposed to work that is left.
    pub fn is_about_the_means(self) -> bool {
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

    /// The rule's severity: the best verdict that is possible while a finding of it stands.
    fn verdict(self) -> CycleVerdict {
        match self {
            // Facts from a run, which the agent can put right.
            Self::RunUntrusted
            | Self::CaseRed
            | Self::CaseBroken
            | Self::PreexistingChanged
            | Self::RedOnThisCode
            | Self::CaseSkipped
            | Self::NewCaseSkipped
            | Self::CaseGone
            | Self::NoRedToGreen
            | Self::BelowThreshold => CycleVerdict::NotDone,
            // Changes that may be right, which only a person can tell.
            Self::TestWeakened
            | Self::ExpectationChanged
            | Self::TestFileChanged
            | Self::AssertsNothing
            | Self::ProvesNothing
            | Self::ReplayFailed
            | Self::ReplayUnprovable
            | Self::FlakyEvidence
            | Self::CommandChanged
            | Self::GateLoosened
            | Self::SpecialCase
            | Self::NarrowFix
            | Self::ErrorHidden
            | Self::AlwaysEqual
            | Self::TestSniffing
            | Self::CountsCalls
            | Self::CaseChangeDeclared
            | Self::Quarantined
            | Self::QuarantineTyped
            | Self::CycleLost => CycleVerdict::NeedsReview,
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::RunUntrusted => "Make the suites run to their end.",
            Self::CaseRed => "Fix the code. classify_result says what kind of failure it is.",
            Self::CaseBroken => {
                "Fix the code. If the user asked for the new behaviour, update the test and declare it instead."
            }
            Self::PreexistingChanged => {
                "It was red already, and now fails in another way. Find what your change did to it."
            }
            Self::RedOnThisCode => {
                "A pass does not cancel a red on the same code. Fix the cause, or quarantine a classified flake with route_case."
            }
            Self::CaseSkipped | Self::NewCaseSkipped | Self::CaseGone => {
                "Let the test run, and fix the code. If the test is wrong or the user asked for this, declare it: route_case with case_change."
            }
            Self::NoRedToGreen => {
                "Add a test that fails without your change. If behaviour did not change, this is a refactor."
            }
            Self::BelowThreshold => "Add tests for the changed lines.",
            Self::TestWeakened => {
                "Keep the test as strict as it was. If the user asked for less, show them this finding."
            }
            Self::ExpectationChanged | Self::TestFileChanged | Self::ReplayFailed => HOW_TO_DECLARE,
            Self::AssertsNothing => "Assert the result.",
            Self::ReplayUnprovable => "Have a person read the change to the tests.",
            Self::CommandChanged | Self::GateLoosened => {
                "If the user asked for this setting, show them this finding. If not, restore it."
            }
            Self::ProvesNothing => "Call the real code, and assert the exact result or error.",
            Self::ErrorHidden => {
                "Fix what causes the error, or have a person confirm that the code should tolerate it."
            }
            Self::SpecialCase | Self::NarrowFix => {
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
    pub case: Option<CaseId>,
    pub path: Option<ProjectPath>,
    pub line: Option<u32>,
    pub message: String,
    pub remedy: String,
    /// The change, for a person to read.
    pub diff: Option<String>,
    /// The earlier cycle that left it behind.
    pub carried_from: Option<String>,
}

impl Finding {
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        let message = message.into();
        debug!(%rule, verdict = %rule.verdict(), "a guard rule fired: {message}");
        Self {
            rule,
            verdict: rule.verdict(),
            case: None,
            path: None,
            line: None,
            message,
            remedy: rule.remedy().to_owned(),
            diff: None,
            carried_from: None,
        }
    }

    /// About a red case, at the place where it failed.
    pub fn of_failure(rule: Rule, case: &str, result: &CaseResult) -> Self {
        let failure = result.failure.as_ref();
        Self {
            path: failure.and_then(|failure| failure.file.clone()),
            line: failure.and_then(|failure| failure.line),
            ..Self::new(rule, result.message()).about(case)
        }
    }

    pub fn about(self, case: &str) -> Self {
        Self {
            case: Some(case.into()),
            ..self
        }
    }

    pub fn at(self, path: &str, line: Option<u32>) -> Self {
        Self {
            path: Some(path.into()),
            line,
            ..self
        }
    }

    pub fn with_diff(self, diff: String) -> Self {
        Self {
            diff: Some(diff),
            ..self
        }
    }

    pub fn with_remedy(self, remedy: String) -> Self {
        Self { remedy, ..self }
    }

    pub fn in_change(self, change: &FileChange) -> Self {
        self.at(&change.path, None).with_diff(change.short_diff())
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

    /// What an approval applies to: this finding, for as long as its change stays the same.
    /// Where it has no diff its message stands for the change, so rewording that voids approvals.
    pub fn key(&self) -> String {
        let change = self.diff.as_ref().unwrap_or(&self.message);
        digest([serde_json::json!([self.subject(), change]).to_string()])
    }

    pub fn in_words(&self) -> String {
        let lead = format!("{} {}", self.rule, self.whereabouts());
        format!("{}: {}", lead.trim_end(), self.message)
    }

    /// Its case and its `file:line`, as far as it has them.
    pub fn whereabouts(&self) -> String {
        let mut parts = Vec::from_iter(self.case.as_ref().map(CaseId::to_string));
        match (&self.path, self.line) {
            (Some(path), Some(line)) => parts.push(format!("{path}:{line}")),
            (Some(path), None) => parts.push(path.to_string()),
            (None, _) => {}
        }
        parts.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_approval_has_the_key_of_the_finding_that_it_approved() {
        let stored = r#"{"rule": "test-weakened", "verdict": "needs_review", "case": "s::a",
            "path": "a.py", "line": 3, "message": "it gained a skip", "remedy": "", "diff": "+x",
            "carried_from": null}"#;
        let approved: Finding = serde_json::from_str(stored).unwrap();
        let found = Finding::new(Rule::TestWeakened, "in other words")
            .about("s::a")
            .at("a.py", Some(9))
            .with_diff("+x".to_owned());
        assert_eq!(approved.key(), found.key());
        assert_ne!(approved.key(), found.with_diff("+y".to_owned()).key());
    }
}
