//! What the store keeps of a cycle.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::guard::{CaseResult, Cases, CycleVerdict, Finding, ids};
use crate::base::store::{Document, Store};
use crate::base::types::{CaseId, Counts, Problem, ProblemCode, ProjectPath, Result, word_enum};
use crate::base::workspace::StoredTree;
use crate::base::workspace::config::MeasureConfig;
use crate::engine::runners::SuiteSpec;
use crate::engine::testing::quarantine::Entry;

word_enum!(Kind { Feature = "feature", Defect = "defect", Refactor = "refactor" });

word_enum!(Standing { Open = "open", Blocked = "blocked", Closed = "closed", Discarded = "discarded" });

word_enum!(Decision {
    Regression = "regression",
    CaseChange = "case_change",
    Refute = "refute",
    Quarantine = "quarantine",
    Release = "release",
});

word_enum!(ChangeRule { WrongTest = "wrong_test", PermissiveDouble = "permissive_double" });

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cycle {
    pub number: u32,
    pub id: String,
    pub goal: String,
    pub kind: Kind,
    pub standing: Standing,
    pub started: String,
    /// Of the baseline's cases. Those added later are required too.
    pub required: BTreeSet<CaseId>,
    /// Red at the start, and not required.
    pub preexisting: Vec<CaseId>,
    pub differs_from_head: Vec<String>,
    pub routes: Vec<Routed>,
    /// Why it was blocked or discarded.
    pub reason: Option<String>,
    /// What the latest `finish` found.
    pub judgement: Option<Judgement>,
    /// The files that had changed when it was discarded.
    pub touched: BTreeSet<ProjectPath>,
    /// The earlier cycles whose findings are open.
    #[serde(rename = "inherited")]
    pub open_cycle_numbers: Vec<u32>,
    /// The findings of those cycles when this one started.
    #[serde(rename = "came_with")]
    pub findings_at_start: Vec<Finding>,
    /// The findings of those cycles when they were last rechecked.
    #[serde(rename = "carried")]
    pub open_findings: Vec<Finding>,
    pub approved: Vec<Finding>,
    /// A person has accepted all that it left behind.
    pub is_settled: bool,
}

/// A recorded decision about a case.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Routed {
    pub case: CaseId,
    pub decision: Decision,
    pub rule: Option<ChangeRule>,
    pub reason: Option<String>,
    /// For regression: the red before the fix.
    pub evidence: Option<Evidence>,
    /// For quarantine: what was written to the file.
    pub entry: Option<Entry>,
    pub cycle_id: Option<String>,
}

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
    /// Null until a finish has judged.
    pub verdict: Option<CycleVerdict>,
    pub findings: Vec<Finding>,
    /// The cases that went from red to green.
    pub evidence: Vec<Evidence>,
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

/// The project as a cycle found it. It never changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: StoredTree,
    /// The suites that were asked for. Empty means all, new ones too.
    pub chosen: Vec<String>,
    pub suites: Vec<SuiteSpec>,
    /// The size and time of each suite's program, where that is installed in the project.
    pub programs: BTreeMap<String, String>,
    pub run_id: String,
    pub cases: Cases,
    pub coverage: Option<MeasureConfig>,
    pub mutation: Option<MeasureConfig>,
}

/// The test runs made during a cycle, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunSnapshots(pub Vec<RunSnapshot>);

/// A test run, and the files that it saw.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunSnapshot {
    pub run_id: String,
    /// The hash of each file that differed from the baseline. None where it was deleted.
    pub changed: BTreeMap<ProjectPath, Option<String>>,
}

impl Document for Cycle {
    const KIND: &'static str = "cycle";
}

impl Document for Baseline {
    const KIND: &'static str = "cycle-baseline";
}

impl Document for RunSnapshots {
    const KIND: &'static str = "cycle-sightings";
}

/// The name of a cycle's documents. It sorts as the numbers do.
pub fn document_name(number: u32) -> String {
    format!("{number:010}")
}

impl Cycle {
    pub fn is_open(&self) -> bool {
        matches!(self.standing, Standing::Open | Standing::Blocked)
    }

    pub fn if_open(store: &Store) -> Result<Option<Self>> {
        Ok(store.last_document::<Self>()?.filter(Self::is_open))
    }

    pub fn open(store: &Store) -> Result<Self> {
        Self::if_open(store)?.ok_or_else(|| {
            let remedy = "Call test_cycle with `start` before you change the code.";
            Problem::new(ProblemCode::NoOpenCycle, "no test cycle is open", remedy)
        })
    }

    pub fn numbered(store: &Store, number: u32) -> Result<Self> {
        store
            .document(&document_name(number))?
            .ok_or_else(|| Problem::internal("a cycle is missing"))
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.save_document(&document_name(self.number), self)
    }

    /// Changes the open cycle, if that is still this one.
    pub fn update(&self, store: &Store, change: impl FnOnce(&mut Self)) -> Result<Self> {
        store.atomically(|| {
            let mut cycle = Self::open(store)?;
            if cycle.id != self.id {
                let cause = format!("{} was ended by another call", self.id);
                return Err(Problem::new(
                    ProblemCode::NoOpenCycle,
                    cause,
                    "test_cycle `status` shows the open one.",
                ));
            }
            change(&mut cycle);
            cycle.save(store)?;
            Ok(cycle)
        })
    }

    pub fn baseline(&self, store: &Store) -> Result<Baseline> {
        let baseline = store.document(&document_name(self.number))?;
        baseline.ok_or_else(|| Problem::internal("a cycle's baseline is missing"))
    }

    pub fn run_snapshots(&self, store: &Store) -> Result<RunSnapshots> {
        Ok(store
            .document(&document_name(self.number))?
            .unwrap_or_default())
    }

    pub fn routed(&self, decision: Decision) -> impl Iterator<Item = &Routed> {
        self.routes
            .iter()
            .filter(move |route| route.decision == decision)
    }

    /// Drops the findings that a person approved, and leaves to a person what the agent declared.
    pub fn apply_decisions(&self, findings: &mut Vec<Finding>) {
        let approved: BTreeSet<_> = self.approved.iter().map(Finding::key).collect();
        findings.retain(|finding| !approved.contains(&finding.key()));
        for finding in findings {
            let is_declared = finding.case.as_ref().is_some_and(|case| {
                self.routed(Decision::CaseChange)
                    .any(|route| ids::is_or_is_within(case, &route.case))
            });
            if is_declared && finding.rule.is_an_absence() {
                finding.send_to_review();
            }
        }
    }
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

impl Baseline {
    pub fn evidence(&self, case: &CaseId, result: &CaseResult) -> Evidence {
        Evidence::new(case, &self.run_id, &self.suites, result.message())
    }

    pub fn red_cases(&self) -> impl Iterator<Item = (&CaseId, &CaseResult)> {
        self.cases
            .iter()
            .filter(|(_, result)| result.outcome.is_red())
    }
}

impl RunSnapshot {
    pub fn new(run_id: &str, baseline: &StoredTree, tree: &StoredTree) -> Self {
        let paths = baseline.differences(tree).into_iter();
        let changed = paths.map(|path| (path.to_owned(), tree.0.get(path).cloned()));
        Self {
            run_id: run_id.to_owned(),
            changed: changed.collect(),
        }
    }

    pub fn tree(&self, baseline: &StoredTree) -> StoredTree {
        let mut tree = baseline.clone();
        for (path, hash) in &self.changed {
            match hash {
                Some(hash) => tree.0.insert(path.clone(), hash.clone()),
                None => tree.0.remove(path),
            };
        }
        tree
    }
}
