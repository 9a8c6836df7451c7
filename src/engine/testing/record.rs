//! What the store keeps about a test run, beside its trials.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::analysis::triage::{Changes, EnvironmentFingerprint};
use crate::base::types::{CaseId, Counts, Problem, ProjectPath};
use crate::engine::inputs::WatchRecord;
use crate::engine::runners::{Selection, Suite};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestRecord {
    /// Whether every case of every suite was asked for.
    pub full: bool,
    pub not_run: Vec<String>,
    pub notes: Vec<String>,
    pub suites: Vec<SuiteRecord>,
    pub problems: Vec<Problem>,
    /// Each case has its first outcome, or will never have one.
    pub first_pass_done: bool,
    /// How many further trials each red case should get.
    pub reruns: u32,
    /// Why some did not get them.
    pub rerun_notes: Vec<String>,
    /// Its `changed_inputs` are those of the first pass.
    #[serde(flatten)]
    pub watch: WatchRecord,
    pub rewritten_sources: Vec<ProjectPath>,
    pub edited_during_reruns: bool,
    /// Its cases were compared with what they had just written, so their results are no evidence.
    pub updates_snapshots: bool,
    pub snapshots_written: BTreeSet<ProjectPath>,
    pub changes: Changes,
    /// Red cases that failed in the way for which they are quarantined.
    pub quarantined: BTreeSet<CaseId>,
    /// Red cases that passed before the latest edits, and use nothing that those changed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unreached: BTreeSet<CaseId>,
    /// A sentence for each suite in which one is red that an `affected` run had reused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contradictions: Vec<String>,
    /// For an import: the file's own records.
    pub records: Option<Counts>,
    #[serde(rename = "surroundings")]
    pub fingerprint: EnvironmentFingerprint,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SuiteRecord {
    pub name: String,
    pub runner: String,
    pub command: Vec<String>,
    pub selection: Selection,
    pub exit_code: Option<i32>,
    pub counts: Counts,
    /// Every selected case reported, so one that is absent does not exist.
    pub complete: bool,
    /// The earlier run whose results these are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
}

impl TestRecord {
    /// Whether an input was edited during the first pass.
    pub fn is_stale(&self) -> bool {
        !self.watch.changed_inputs.is_empty()
    }

    /// The cases that `affected` left out.
    pub(super) fn reused_cases(&self) -> usize {
        self.suites.iter().map(|suite| suite.counts.reused).sum()
    }

    /// Names tests that were not run, which makes the run partial.
    pub(super) fn leave_out(&mut self, phrase: String) {
        self.full = false;
        self.not_run.push(phrase);
    }

    pub(super) fn note_about_reruns(&mut self, note: String) {
        if !self.rerun_notes.contains(&note) {
            self.rerun_notes.push(note);
        }
    }
}

impl SuiteRecord {
    pub(super) fn new(suite: &Suite, selection: &Selection) -> Self {
        Self {
            name: suite.name.clone(),
            runner: suite.runner.name().to_owned(),
            command: suite.command.clone(),
            selection: selection.clone(),
            ..Self::default()
        }
    }

    /// Whether it has a result for each of the suite's cases.
    pub fn is_whole(&self) -> bool {
        self.complete && self.selection.is_everything() && self.counts.reused == 0
    }

    /// Whether it has a result for each case that another run asked for.
    pub(super) fn has_all_of(&self, other: &Self) -> bool {
        self.complete && self.counts.reused == 0 && self.selection == other.selection
    }
}
