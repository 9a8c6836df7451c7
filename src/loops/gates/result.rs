//! What a run of the gates found, and the verdict that follows from it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::guard::behaviour::BehaviourChange;
use crate::analysis::guard::{BranchReview, CycleVerdict, Finding, Rule};
use crate::analysis::stats::comparison::Comparison;
use crate::base::types::{Problem, ProblemCode, ProjectPath, word_enum};
use crate::base::workspace::config::Layer;
use crate::engine::inputs::WatchRecord;

word_enum!(
    #[derive(Default)]
    Stage {
        #[default]
        Pr = "pr",
        Premerge = "premerge",
        Full = "full",
        Release = "release",
    }
);

word_enum!(
    /// From best to worst.
    GateVerdict {
        Passed = "passed",
        NeedsReview = "needs_review",
        Incomplete = "incomplete",
        Failed = "failed",
    }
);

word_enum!(Status {
    Planned = "planned",
    Passed = "passed",
    Failed = "failed",
    /// It could not be judged.
    Error = "error",
    NotRun = "not_run",
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub id: String,
    pub layer: Layer,
    pub status: Status,
    /// Why it was chosen.
    pub reason: String,
    /// What it found.
    pub detail: Option<String>,
    /// It decides nothing.
    pub advisory: bool,
    pub duration_ms: Option<u64>,
    /// Files that changed while it ran.
    pub changed_paths: Vec<ProjectPath>,
    /// For a suite: its test run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_run_id: Option<String>,
    /// The earlier run in which it passed on the same inputs. It was not run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GateRun {
    pub stage: Stage,
    /// Null while it runs, and for a plan.
    pub verdict: Option<GateVerdict>,
    pub checks: Vec<CheckResult>,
    /// The commit that the change is measured from.
    pub base: Option<String>,
    /// The revision by which it was found.
    pub base_name: Option<String>,
    /// How many of the project's checks this stage did not choose.
    pub left_out: usize,
    pub changed_files: Option<usize>,
    /// Changed files that no surface has.
    pub unmapped: Vec<ProjectPath>,
    /// Why it is incomplete.
    pub problems: Vec<Problem>,
    /// What was removed from the gates or the tests, or loosened, since the base.
    pub reviews: Vec<String>,
    /// Those reviews that the guard asks for, with their places and diffs.
    pub findings: Vec<Finding>,
    /// Those that were declared, and stood.
    pub behaviour_changes: Vec<BehaviourChange>,
    pub warnings: Vec<String>,
    /// The tags and the shard that narrowed the smokes.
    pub partial: Option<String>,
    pub release: Option<Comparison>,
    /// Only the configuration was examined.
    #[serde(rename = "audit")]
    pub is_audit: bool,
    pub tree_hash: Option<String>,
    /// What must be equal for two runs to be compared.
    #[schemars(skip)]
    pub basis: BTreeMap<String, String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub watch: WatchRecord,
}

impl CheckResult {
    pub fn planned(id: &str, layer: Layer, reason: &str) -> Self {
        Self {
            id: id.to_owned(),
            layer,
            status: Status::Planned,
            reason: reason.to_owned(),
            detail: None,
            advisory: false,
            duration_ms: None,
            changed_paths: Vec::new(),
            tests_run_id: None,
            reused_from: None,
        }
    }
}

impl GateRun {
    fn deciding_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(|check| !check.advisory)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.deciding_checks()
            .any(|check| check.status == Status::Failed)
    }

    /// A run that the guard cannot trust leaves the gates incomplete. Any other finding is a review.
    pub(super) fn add_review(&mut self, review: BranchReview) {
        self.behaviour_changes = review.behaviour_changes;
        for finding in review.findings {
            if finding.rule == Rule::RunUntrusted {
                let cause = format!("the guard has no verdict: {}", finding.message);
                let problem = Problem::new(ProblemCode::NoVerdict, cause, finding.remedy);
                self.problems.push(problem);
            } else if !self.reviews.contains(&finding.message) {
                self.reviews.push(finding.in_words());
                self.findings.push(finding);
            }
        }
    }

    /// Whether the guard by itself would say `not_done`, as for a skipped test.
    pub(super) fn has_work_left(&self) -> bool {
        let mut verdicts = self.findings.iter().map(|finding| finding.verdict);
        verdicts.any(|verdict| verdict == CycleVerdict::NotDone)
    }

    /// The reviews that are about the gates themselves.
    pub(super) fn reviews_of_settings(&self) -> impl Iterator<Item = &String> {
        let of_findings: Vec<_> = self.findings.iter().map(Finding::in_words).collect();
        let reviews = self.reviews.iter();
        reviews.filter(move |review| !of_findings.contains(review))
    }

    /// Sets the verdict, once every check has ended.
    pub(super) fn decide(&mut self) {
        if self.deciding_checks().next().is_none() {
            let remedy = match self.left_out {
                0 => "Add checks to testloop.toml. `testloop init` writes a start.",
                _ => "The full stage runs every check.",
            };
            self.problems.push(Problem::new(
                ProblemCode::NoChecks,
                "no check that can fail was chosen",
                remedy,
            ));
        }
        let all_passed = self
            .deciding_checks()
            .all(|check| check.status == Status::Passed);
        self.verdict = Some(if self.has_failed() {
            GateVerdict::Failed
        } else if !all_passed || !self.problems.is_empty() {
            GateVerdict::Incomplete
        } else if self.reviews.is_empty() {
            GateVerdict::Passed
        } else {
            GateVerdict::NeedsReview
        });
    }
}
