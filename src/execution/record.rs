//! What the store keeps about a test run, beside its trials.

use std::collections::BTreeSet;

use globset::GlobSet;
use serde::{Deserialize, Serialize};

use super::selection::Plan;
use crate::model::{Counts, Problem};
use crate::runners::{Selection, Suite};
use crate::triage::{Changes, Surroundings};
use crate::workspace::{Snapshot, is_source_file};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestRecord {
    /// Whether every case of every suite was asked for.
    pub full: bool,
    pub not_run: Vec<String>,
    pub suites: Vec<SuiteRecord>,
    pub problems: Vec<Problem>,
    /// Each case has its first outcome, or will never have one.
    pub first_pass_done: bool,
    /// How many further trials each red case should get.
    pub reruns: u32,
    /// Why some did not get them.
    pub rerun_notes: Vec<String>,
    /// Files that changed during the run and count as written by the tests.
    pub written: BTreeSet<String>,
    pub rewritten_sources: Vec<String>,
    /// Files whose change made the first pass stale.
    pub changed_inputs: Vec<String>,
    pub edited_during_reruns: bool,
    pub changes: Changes,
    /// Red cases that failed in the way for which they are quarantined.
    pub quarantined: BTreeSet<String>,
    /// For an import: the file's own records.
    pub records: Option<Counts>,
    pub surroundings: Surroundings,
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
}

impl TestRecord {
    pub(super) fn new(plan: &Plan, reruns: u32) -> Self {
        Self {
            full: plan.is_full,
            reruns,
            ..Self::default()
        }
    }

    /// The hash of `tree` as this run sees it: without the files that its tests write.
    pub fn tree_hash(&self, tree: &Snapshot, declared_outputs: &GlobSet) -> String {
        let was_written = |path: &str| self.written.contains(path) && !is_source_file(path);
        tree.hash(|path| !declared_outputs.is_match(path) && !was_written(path))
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
}
