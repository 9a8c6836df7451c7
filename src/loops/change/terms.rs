//! What a change is held to, beside its base.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::state::{Cycle, Decision, Kind, Routed};
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::types::CaseId;
use crate::engine::testing::match_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Finished work, with no promise made beforehand.
    Check,
    Cycle,
    /// All that a branch holds, as CI sees it.
    Branch,
}

#[derive(Debug)]
pub struct Terms {
    pub purpose: Purpose,
    /// A feature or a defect needs a case that goes from red to green.
    pub kind: Option<Kind>,
    /// Empty means all, new ones too.
    pub suites: Vec<String>,
    /// The base's cases that must pass, even if they did not.
    pub required: BTreeSet<CaseId>,
    /// So must all that are red there.
    pub requires_all_red: bool,
    /// Ids, files and folders that must exist and pass.
    pub named: Vec<String>,
    pub routes: Vec<Routed>,
    pub intents: Vec<Intent>,
    pub approved: Vec<Finding>,
}

/// A statement that the user asked for what some tests now expect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// An id or a file.
    pub name: String,
    pub reason: String,
}

impl Terms {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            kind: None,
            suites: Vec::new(),
            required: BTreeSet::new(),
            requires_all_red: false,
            named: Vec::new(),
            routes: Vec::new(),
            intents: Vec::new(),
            approved: Vec::new(),
        }
    }

    /// Adds what was declared and approved in a cycle.
    pub fn with_decisions_of(mut self, cycle: &Cycle) -> Self {
        let declared = cycle.routed(Decision::BehaviourChange).map(Intent::of);
        self.intents.extend(declared);
        self.routes.clone_from(&cycle.routes);
        self.approved.extend(cycle.approved.iter().cloned());
        self
    }

    pub fn routed(&self, decision: Decision) -> impl Iterator<Item = &Routed> {
        self.routes
            .iter()
            .filter(move |route| route.decision == decision)
    }

    pub fn needs_red_to_green(&self) -> bool {
        matches!(self.kind, Some(Kind::Feature | Kind::Defect))
    }

    /// Takes out the findings that a person approved, and returns them.
    pub fn take_approved(&self, findings: &mut Vec<Finding>) -> Vec<Finding> {
        let approved: BTreeSet<_> = self.approved.iter().map(Finding::key).collect();
        findings
            .extract_if(.., |finding| approved.contains(&finding.key()))
            .collect()
    }

    /// The same, before any further run. A review that was approved with what such a run added to it
    /// stays for now, or that evidence would come back as a finding of its own.
    pub fn take_approved_as_they_are(&self, findings: &mut Vec<Finding>) -> Vec<Finding> {
        let is_approved = |finding: &mut Finding| {
            self.approved.iter().any(|approved| {
                let is_whole =
                    approved.message == finding.message || finding.verdict == CycleVerdict::NotDone;
                approved.key() == finding.key() && is_whole
            })
        };
        findings.extract_if(.., is_approved).collect()
    }
}

impl Intent {
    /// Whether it names a finding's case or file.
    pub fn may_name(&self, finding: &Finding) -> bool {
        let names_its_file = finding
            .path
            .as_ref()
            .is_some_and(|path| path.below(&self.name).is_some());
        names_its_file || match_name(&self.name, finding.case.as_slice()).is_ok()
    }

    pub fn of(route: &Routed) -> Self {
        Self {
            name: route.case.to_string(),
            reason: route.reason.clone().unwrap_or_default(),
        }
    }
}
