//! What a judgement found.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::proof::Proof;
use crate::analysis::guard::behaviour::BehaviourChange;
use crate::analysis::guard::{CycleVerdict, Finding, Rule, ids};
use crate::base::types::{CaseId, Counts};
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
    /// The suites that were not run again, each with the earlier run that stands for it.
    pub reused: Vec<String>,
    /// Where that run found red what an `affected` one had reused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contradictions: Vec<String>,
    pub tree_hash: Option<String>,
    pub counts: Option<Counts>,
    /// Whether the earlier tests were run against the new code.
    pub replayed: bool,
    pub assertions_changed: bool,
    pub proof: Proof,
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

impl Judgement {
    /// Puts the findings in order, and keeps only the evidence that stands.
    pub fn conclude(&mut self) {
        let findings = &mut self.findings;
        remove_repeats(findings);
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.rule));
        for Finding {
            rule,
            case,
            path,
            line,
            ..
        } in findings.iter()
        {
            debug!(%rule, case = case.as_deref(), path = path.as_deref(), line, "a finding stands");
        }
        // A test that was bent to pass shows no fix.
        let bent: BTreeSet<_> = findings
            .iter()
            .filter(|finding| {
                matches!(
                    finding.rule,
                    Rule::TestWeakened | Rule::ExpectationChanged | Rule::ReplayFailed
                )
            })
            .filter_map(|finding| finding.case.as_deref())
            .map(ids::stem)
            .collect();
        self.evidence.retain(|red| {
            !bent
                .iter()
                .any(|test| ids::is_or_is_within(ids::stem(&red.case), test))
        });
        self.red_to_green = self.evidence.iter().map(|red| red.case.clone()).collect();
    }

    /// With what the proof leaves open. No test can show that changed code is right for other inputs.
    pub fn not_checked(&self) -> Vec<String> {
        let mut all = [&self.unchecked[..], &self.proof.not_checked].concat();
        if self.proof.statements > 0 && self.verdict == Some(CycleVerdict::Green) {
            all.push("inputs that no test has".to_owned());
        }
        all
    }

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

/// Keeps a rule's first finding about each case; else about each line; else with each message.
fn remove_repeats(findings: &mut Vec<Finding>) {
    let mut seen = BTreeSet::new();
    findings.retain(|finding| {
        let (line, message) = match (&finding.case, &finding.path) {
            (Some(_), _) => (None, None),
            (None, Some(_)) => (finding.line, None),
            (None, None) => (finding.line, Some(finding.message.clone())),
        };
        seen.insert((
            finding.rule,
            finding.case.clone(),
            finding.path.clone(),
            line,
            message,
        ))
    });
}
