//! What the store keeps of a cycle.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::judgement::{Evidence, Judgement};
use super::turn::Turn;
use crate::analysis::guard::{Cases, Finding, Rule};
use crate::base::git::Position;
use crate::base::store::{Document, Store};
use crate::base::types::{CaseId, Problem, ProblemCode, Result, random_hex, word_enum};
use crate::base::workspace::config::{MeasureConfig, ProofConfig};
use crate::engine::runners::SuiteSpec;
use crate::engine::testing::quarantine::Entry;
use crate::engine::versions::StoredTree;

word_enum!(Kind { Feature = "feature", Defect = "defect", Refactor = "refactor" });

word_enum!(Standing { Open = "open", Blocked = "blocked", Closed = "closed", Discarded = "discarded" });

word_enum!(Decision {
    Regression = "regression",
    CaseChange = "case_change",
    BehaviourChange = "behaviour_change",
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
    /// The names in `tests` that the baseline did not have.
    #[serde(default)]
    pub awaited: Vec<String>,
    /// Red at the start, and not required.
    pub preexisting: Vec<CaseId>,
    pub differs_from_head: Vec<String>,
    pub routes: Vec<Routed>,
    /// Why it was blocked or discarded.
    pub reason: Option<String>,
    /// What the latest `finish` found.
    pub judgement: Option<Judgement>,
    /// Where HEAD was at the start. `None` without git.
    #[serde(default)]
    pub position: Option<Position>,
    /// The store was deleted while it was open, so only its commit is known of its base.
    #[serde(default)]
    pub was_lost: bool,
    /// What the cycle before it handed on. Only `cycle-lost` gates.
    #[serde(rename = "carried")]
    pub left_by_earlier_cycles: Vec<Finding>,
    /// The next judgement lists its findings, since nobody may have seen them.
    #[serde(default)]
    pub hands_on_findings: bool,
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

/// The project as a cycle found it. It never changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StoredBaseline {
    #[serde(flatten)]
    pub files: StoredTree,
    /// The suites that were asked for. Empty means all, new ones too.
    pub chosen: Vec<String>,
    pub suites: Vec<SuiteSpec>,
    /// The size and time of each suite's program, where that is installed in the project.
    pub programs: BTreeMap<String, String>,
    pub run_id: String,
    pub cases: Cases,
    pub coverage: Option<MeasureConfig>,
    pub mutation: Option<MeasureConfig>,
    #[serde(default)]
    pub reviews_behaviour_changes: bool,
    #[serde(default)]
    pub proof: ProofConfig,
}

/// The test runs made during a cycle, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RunSnapshots(pub Vec<RunSnapshot>);

/// A test run, and the files that it saw.
#[derive(Debug, Serialize, Deserialize)]
pub struct RunSnapshot {
    pub run_id: String,
    #[serde(flatten)]
    pub files: StoredTree,
}

impl Document for Cycle {
    const KIND: &'static str = "cycle";
}

impl Document for StoredBaseline {
    const KIND: &'static str = "cycle-baseline";
}

impl Document for RunSnapshots {
    const KIND: &'static str = "cycle-sightings";
}

/// The name of a cycle's documents. It sorts as the numbers do.
fn document_name(number: u32) -> String {
    format!("{number:010}")
}

impl Cycle {
    /// A new one, which requires nothing yet.
    pub fn after(previous: Option<&Self>, goal: String, kind: Kind) -> Self {
        let now = jiff::Timestamp::now();
        Self {
            number: previous.map_or(1, |previous| previous.number + 1),
            id: format!("cycle-{}-{}", now.strftime("%Y%m%d"), random_hex(3)),
            goal,
            kind,
            standing: Standing::Open,
            started: format!("{now:.0}"),
            required: BTreeSet::new(),
            awaited: Vec::new(),
            preexisting: Vec::new(),
            differs_from_head: Vec::new(),
            routes: Vec::new(),
            reason: None,
            judgement: None,
            position: None,
            was_lost: false,
            left_by_earlier_cycles: previous.map_or(Vec::new(), Self::leftovers),
            hands_on_findings: false,
            approved: Vec::new(),
            is_settled: false,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.standing, Standing::Open | Standing::Blocked)
    }

    pub fn if_open(store: &Store) -> Result<Option<Self>> {
        Ok(store.last_document::<Self>()?.filter(Self::is_open))
    }

    pub fn open(store: &Store) -> Result<Self> {
        Self::if_open(store)?.ok_or_else(|| {
            let remedy =
                "check_change judges work that is done. test_cycle with `start` opens a cycle.";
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

    pub fn baseline(&self, store: &Store) -> Result<StoredBaseline> {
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

    /// Differs when a decision or other `tests` have changed what it is held to.
    pub fn terms_key(&self) -> String {
        format!(
            "{} {:?} {:?}",
            self.routes.len(),
            self.required,
            self.awaited
        )
    }

    pub fn save_baseline(&self, store: &Store, baseline: &StoredBaseline) -> Result<()> {
        store.save_document(&document_name(self.number), baseline)
    }

    pub fn record_run(&self, store: &Store, snapshot: RunSnapshot) -> Result<()> {
        store.atomically(|| {
            let mut snapshots = self.run_snapshots(store)?;
            snapshots
                .0
                .retain(|earlier| earlier.run_id != snapshot.run_id);
            snapshots.0.push(snapshot);
            store.save_document(&document_name(self.number), &snapshots)
        })
    }

    /// Removes the baselines, runs and file contents that were kept for cycles, unless one is open.
    pub fn release_files(store: &Store) -> Result<()> {
        store.atomically(|| {
            if Self::if_open(store)?.is_some() {
                return Ok(());
            }
            store.delete_documents::<StoredBaseline>()?;
            store.delete_documents::<RunSnapshots>()?;
            Turn::files(store)?.delete_others(store)
        })
    }

    /// What it hands on to the next judgement.
    pub fn leftovers(&self) -> Vec<Finding> {
        if !self.hands_on_findings || self.is_settled || self.is_open() {
            return Vec::new();
        }
        let judged = self
            .judgement
            .iter()
            .flat_map(|judgement| &judgement.findings);
        let own = judged
            .filter(|finding| finding.rule.is_about_the_means() && finding.carried_from.is_none())
            .map(|finding| Finding {
                carried_from: Some(self.id.clone()),
                ..finding.clone()
            });
        self.left_by_earlier_cycles
            .iter()
            .cloned()
            .chain(own)
            .collect()
    }

    /// For when a green check has listed the latest cycle's findings.
    pub fn stop_handing_on(store: &Store) -> Result<()> {
        match store.last_document::<Self>()? {
            Some(cycle) if cycle.hands_on_findings && !cycle.is_open() => Self {
                hands_on_findings: false,
                ..cycle
            }
            .save(store),
            _ => Ok(()),
        }
    }

    pub fn findings_of_lost_cycles(&self) -> impl Iterator<Item = Finding> {
        let findings = self.left_by_earlier_cycles.iter();
        findings
            .filter(|finding| finding.rule == Rule::CycleLost)
            .cloned()
    }
}
