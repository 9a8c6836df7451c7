//! What the store keeps of a cycle.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{CycleVerdict, Finding};
use super::guard::Cases;
use super::measures::Measure;
use crate::execution::quarantine::Entry;
use crate::model::{Counts, Problem, Result, word_enum};
use crate::runners::SuiteSpec;
use crate::store::{Document, Store};
use crate::workspace::Frozen;
use crate::workspace::config::MeasureConfig;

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
    pub required: BTreeSet<String>,
    pub preexisting: Vec<String>,
    pub differs_from_head: Vec<String>,
    pub routes: Vec<Routed>,
    /// Why it was blocked or discarded.
    pub reason: Option<String>,
    /// The latest.
    pub judgement: Option<Judgement>,
    /// The files that had changed when it was discarded.
    pub touched: BTreeSet<String>,
    /// The numbers of the earlier cycles whose findings are open.
    pub inherited: Vec<u32>,
    /// Those findings at the start, and as they last stood.
    pub came_with: Vec<Finding>,
    pub carried: Vec<Finding>,
    pub approved: Vec<Finding>,
    /// A person has accepted all that it left behind.
    pub is_settled: bool,
}

/// A recorded decision about a case.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Routed {
    pub case: String,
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
    pub case: String,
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

/// The project as a cycle found it. It never changes.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: Frozen,
    /// The suites that were asked for. None means all, new ones too.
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
pub struct Sightings(pub Vec<Sighting>);

#[derive(Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub run_id: String,
    /// The hash of each file that differed from the baseline. None where it was deleted.
    pub changed: BTreeMap<String, Option<String>>,
}

impl Document for Cycle {
    const KIND: &'static str = "cycle";
}

impl Document for Baseline {
    const KIND: &'static str = "cycle-baseline";
}

impl Document for Sightings {
    const KIND: &'static str = "cycle-sightings";
}

/// Sorts as the numbers do.
pub fn name_of(number: u32) -> String {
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
            Problem::new("no-open-cycle", "no test cycle is open", remedy)
        })
    }

    pub fn numbered(store: &Store, number: u32) -> Result<Self> {
        store
            .document(&name_of(number))?
            .ok_or_else(|| Problem::internal("a cycle is missing"))
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        store.save_document(&name_of(self.number), self)
    }

    /// Changes the open cycle, if that is still this one.
    pub fn update(&self, store: &Store, change: impl FnOnce(&mut Self)) -> Result<Self> {
        store.atomically(|| {
            let mut cycle = Self::open(store)?;
            if cycle.id != self.id {
                let cause = format!("{} was ended by another call", self.id);
                return Err(Problem::new(
                    "no-open-cycle",
                    cause,
                    "test_cycle `status` shows the open one.",
                ));
            }
            change(&mut cycle);
            cycle.save(store).map(|()| cycle)
        })
    }

    pub fn baseline(&self, store: &Store) -> Result<Baseline> {
        let baseline = store.document(&name_of(self.number))?;
        baseline.ok_or_else(|| Problem::internal("a cycle's baseline is missing"))
    }

    pub fn sightings(&self, store: &Store) -> Result<Sightings> {
        Ok(store.document(&name_of(self.number))?.unwrap_or_default())
    }

    pub fn routed(&self, decision: Decision) -> impl Iterator<Item = &Routed> {
        self.routes
            .iter()
            .filter(move |route| route.decision == decision)
    }
}

impl Baseline {
    pub fn command_of(&self, case: &str) -> Vec<String> {
        let suite = self
            .suites
            .iter()
            .find(|it| it.name == crate::model::split_case_id(case).0);
        suite.map(|suite| suite.command.clone()).unwrap_or_default()
    }
}

impl Sighting {
    pub fn new(run_id: &str, baseline: &Frozen, tree: &Frozen) -> Self {
        let paths = baseline.differences(tree).into_iter();
        let changed = paths.map(|path| (path.to_owned(), tree.0.get(path).cloned()));
        Self {
            run_id: run_id.to_owned(),
            changed: changed.collect(),
        }
    }

    pub fn tree(&self, baseline: &Frozen) -> Frozen {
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
