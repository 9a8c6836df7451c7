//! The guard's rules: pure functions that compare two versions of a project, and return findings.
//!
//! The input is a [`Comparison`]: the files that changed, each with its role and both outlines, and
//! the results of a run on either side. From there:
//!
//! 1. `matching` follows each test and helper to its next version, through moves, renames and
//!    `folding`. By then `renames` has given the earlier tests today's names for the code.
//! 2. `weakening` asks of each pair whether the new one demands less.
//! 3. `outcomes` follows each case to the cases that stand for it now, by id or through the pairs,
//!    and objects to those that are gone, skipped or red. A weakened test hands on no cases, so a
//!    rename cannot hide a loss. [`TestDiff`] holds these three steps together.
//! 4. `new_tests`, `config_changes`, `gate_changes` and `suspicions` look at what the pairs do not cover:
//!    tests that check nothing, looser settings and gates, and production code written for the tests.
//!
//! `behaviour` says whether a changed test could stand for an intended change of behaviour.
//! What only a further run can show is left to the caller, for whom `splice` mixes two versions of
//! a file. To add a rule, give it a [`Rule`] with a verdict and a remedy, and return its
//! [`Finding`] from the module that reads that kind of change.

pub mod behaviour;
mod case_result;
pub mod config_changes;
mod excerpts;
mod file_change;
mod finding;
mod folding;
pub mod gate_changes;
pub mod gate_settings;
pub mod ids;
mod matching;
pub mod new_tests;
mod outcomes;
pub mod renames;
pub mod roles;
pub mod splice;
pub mod suspicions;
pub mod weakening;

use std::collections::{BTreeMap, BTreeSet};

pub use case_result::{CaseResult, Cases};
pub use file_change::{FileChange, Version, When, short_diff};
pub use finding::{CycleVerdict, Finding, HOW_TO_DECLARE, Rule};
pub use matching::{ItemMatch, ItemMatches, LocatedItem};
pub use outcomes::{CaseMapping, Requirements};

use super::languages::IdScheme;
use crate::base::types::{CaseId, Outcome, ProjectPath};

pub static NO_CASES: Cases = Cases::new();

/// What the rules need to know of a suite.
#[derive(Debug, Clone)]
pub struct SuiteLayout {
    pub name: String,
    pub runner: String,
    pub id_scheme: IdScheme,
    pub folder: ProjectPath,
    /// Subfolders from which it collects nothing.
    pub nested: Vec<String>,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub report: Option<String>,
}

/// What the guard makes of a whole branch.
#[derive(Default)]
pub struct BranchReview {
    pub findings: Vec<Finding>,
    pub behaviour_changes: Vec<behaviour::BehaviourChange>,
}

impl BranchReview {
    /// The files that it has something to say about.
    pub fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        let of_findings = self.findings.iter().map(|finding| &finding.path);
        let of_changes = self.behaviour_changes.iter().map(|change| &change.path);
        of_findings.chain(of_changes).flatten()
    }
}

/// An earlier state of the project beside the present one.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    pub changes: &'a [FileChange],
    pub suites: &'a [SuiteLayout],
    pub before: &'a Cases,
    pub after: &'a Cases,
}

impl<'a> Comparison<'a> {
    /// For when nothing was run.
    pub fn of_files(changes: &'a [FileChange]) -> Self {
        Self {
            changes,
            suites: &[],
            before: &NO_CASES,
            after: &NO_CASES,
        }
    }

    pub fn test_changes(&self) -> impl Iterator<Item = &'a FileChange> + use<'a> {
        self.changes.iter().filter(|change| change.touches_tests())
    }
}

/// What became of each test and each case.
pub struct TestDiff<'a> {
    pub comparison: Comparison<'a>,
    pub matches: ItemMatches<'a>,
    pub mapping: CaseMapping<'a>,
    /// One for each test or helper that demands less than it did.
    pub losses: Vec<Finding>,
}

impl<'a> TestDiff<'a> {
    pub fn of(comparison: Comparison<'a>) -> Self {
        let matches = ItemMatches::of(&comparison);
        let mut losses = Vec::new();
        let mut weakened = BTreeSet::new();
        for (finding, pair) in weakening::losses(&comparison, &matches) {
            if finding.rule == Rule::TestWeakened {
                weakened.extend(pair.cases.iter().copied());
            }
            losses.push(finding);
        }
        Self {
            mapping: CaseMapping::of(&comparison, &matches, &weakened),
            comparison,
            matches,
            losses,
        }
    }

    /// The new cases that are skipped here, since they are meant for another system.
    pub fn cases_for_other_platforms(&self) -> Vec<&'a CaseId> {
        let tests = self
            .matches
            .added
            .iter()
            .filter(|test| test.item.is_for_one_platform);
        tests
            .flat_map(|test| test.cases(&self.comparison))
            .filter(|id| self.comparison.after[*id].outcome == Outcome::Skip)
            .collect()
    }

    /// The objections to what became of the earlier tests and cases.
    pub fn findings(&self, requirements: &Requirements) -> Vec<Finding> {
        let mut findings = outcomes::of_earlier_cases(self, requirements);
        if requirements.judges_added_cases {
            findings.extend(outcomes::of_added_cases(self, requirements));
        }
        // Where the runner saw a skip or a loss, the parser's account of it is no news.
        let absent: BTreeSet<_> = findings
            .iter()
            .filter(|finding| finding.rule.is_an_absence())
            .filter_map(|finding| finding.case.as_deref())
            .map(|case| ids::stem(case).to_owned())
            .collect();
        let is_news = |loss: &&Finding| {
            loss.case
                .as_deref()
                .is_none_or(|case| !absent.contains(case))
        };
        findings.extend(self.losses.iter().filter(is_news).cloned());
        findings.extend(weakening::unparsed_losses(self.comparison.changes));
        findings
    }
}

#[cfg(test)]
mod tests;
