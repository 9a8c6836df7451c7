//! The cases that the `tests` argument stands for.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::files::{Files, layouts_of};
use super::observe::CurrentState;
use super::terms::Terms;
use crate::analysis::guard::{Cases, Finding, Rule, SuiteLayout, ids};
use crate::base::types::{CaseId, Outcome, ProblemCode, ProjectPath, Result};
use crate::engine::testing::match_name;
use crate::engine::versions::Tree;

/// One version of the project, with its cases.
struct Side<'a> {
    files: &'a Files<'a>,
    tree: &'a Tree,
    suites: &'a [SuiteLayout],
    cases: &'a Cases,
}

/// The baseline's cases that some names stand for, and the names that it does not know.
pub fn in_baseline(
    files: &Files,
    baseline: &Baseline,
    names: &[String],
) -> Result<(BTreeSet<CaseId>, Vec<String>)> {
    let side = Side {
        files,
        tree: &baseline.tree,
        suites: &files.baseline_suites,
        cases: &baseline.cases,
    };
    let mut cases = BTreeSet::new();
    let mut unknown = Vec::new();
    for name in names {
        match side.cases_named(name) {
            Err(problem) if problem.code == ProblemCode::UnknownCase => unknown.push(name.clone()),
            found => cases.extend(found?),
        }
    }
    Ok((cases, unknown))
}

/// Adds the named cases to those required. Returns a finding for each name that stands for none, on
/// the base or now. A new case has to pass whether or not it is named.
pub fn require(
    terms: &mut Terms,
    files: &Files,
    baseline: &Baseline,
    current: &CurrentState,
) -> Result<Vec<Finding>> {
    let (cases, unknown) = in_baseline(files, baseline, &terms.named)?;
    terms.required.extend(cases);
    if terms.requires_all_red {
        terms
            .required
            .extend(baseline.red_cases().map(|(id, _)| id.clone()));
    }
    let side = Side {
        files,
        tree: &current.tree,
        suites: &layouts_of(&current.suites)?,
        cases: current.cases(),
    };
    let missing = unknown
        .iter()
        .filter_map(|name| side.cases_named(name).err());
    let findings = missing.filter(|_| current.is_complete()).map(|problem| {
        let remedy = format!("Write that test, or pass other `tests`. {}", problem.remedy);
        Finding::new(Rule::CaseGone, format!("in `tests`, {}", problem.message)).with_remedy(remedy)
    });
    Ok(findings.collect())
}

impl Side<'_> {
    /// For an id, a file or a folder.
    fn cases_named(&self, name: &str) -> Result<Vec<CaseId>> {
        let mut found = Vec::new();
        if let Ok(place) = self.tree.workspace().confine("tests", name) {
            for path in self
                .tree
                .paths()
                .filter(|path| path.below(&place).is_some())
            {
                found.extend(self.cases_in_file(path)?);
            }
        }
        // Naming a file does not ask for its skipped tests to run.
        found.retain(|id| self.cases[id].outcome != Outcome::Skip);
        if !found.is_empty() {
            return Ok(found);
        }
        let known: Vec<_> = self.cases.keys().cloned().collect();
        Ok(match_name(name, &known)?.into_iter().cloned().collect())
    }

    /// The cases whose id names the file, and those that its tests declare.
    fn cases_in_file(&self, path: &ProjectPath) -> Result<Vec<CaseId>> {
        let mut found = Vec::new();
        for suite in self.suites {
            if let Some(file) = suite.inside(path) {
                let own = CaseId::new(&suite.name, file);
                found.extend(
                    ids::starting_with(self.cases, &own)
                        .filter(|id| ids::is_or_is_within(id, &own)),
                );
            }
        }
        if let Some(version) = self.files.version(self.tree, path)?
            && let Some(outline) = &version.outline
        {
            for test in outline.tests() {
                found.extend(ids::cases_of(self.suites, path, test, self.cases));
            }
        }
        Ok(found.into_iter().cloned().collect())
    }
}
