//! What a judgement found.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::types::{CaseId, Counts, ProjectPath};
use crate::engine::runners::SuiteSpec;

/// A case's failure on the baseline's code.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub case: CaseId,
    pub run_id: String,
    pub command: Vec<String>,
    pub failure: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Judgement {
    /// Null until it has been judged.
    pub verdict: Option<CycleVerdict>,
    pub findings: Vec<Finding>,
    /// The cases that went from red to green.
    pub evidence: Vec<Evidence>,
    /// Their ids.
    pub red_to_green: Vec<CaseId>,
    /// Those that were declared, and stood.
    pub behaviour_changes: Vec<BehaviourChange>,
    /// What the branch and the working tree held before the base. It does not change the verdict.
    pub earlier: Vec<Finding>,
    /// The test run that it rests on.
    pub tests_run_id: Option<String>,
    pub tree_hash: Option<String>,
    pub counts: Option<Counts>,
    /// Whether the earlier tests were run against the new code.
    pub replayed: bool,
    pub assertions_changed: bool,
    pub coverage: Option<Measure>,
    pub mutation: Option<Measure>,
    /// What was not checked, and why.
    pub unchecked: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Measure {
    /// Null when it was not measured, or nothing on the changed lines can be.
    pub percent: Option<f64>,
    /// Changed lines that ran, or mutants on them that were caught.
    pub noticed: usize,
    pub total: usize,
    /// `file:line` of the others.
    pub missed: Vec<String>,
    pub threshold: Option<f64>,
    /// Why it was not measured.
    pub not_measured: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BehaviourChange {
    pub case: CaseId,
    pub path: Option<ProjectPath>,
    /// The lines of the test, or of its snapshot or data, around their difference.
    pub before: String,
    /// Empty for a test that is gone.
    pub after: String,
    pub reason: String,
}

impl Judgement {
    pub fn verdict_of_findings(&self) -> CycleVerdict {
        self.findings
            .iter()
            .map(|finding| finding.verdict)
            .max()
            .unwrap_or(CycleVerdict::Green)
    }
}

impl Evidence {
    /// The command is that of the case's suite, among `suites`.
    pub fn new(case: &CaseId, run_id: &str, suites: &[SuiteSpec], failure: &str) -> Self {
        let suite = suites.iter().find(|suite| suite.name == case.suite());
        Self {
            case: case.clone(),
            run_id: run_id.to_owned(),
            command: suite.map(|suite| suite.command.clone()).unwrap_or_default(),
            failure: failure.to_owned(),
        }
    }
}
