//! Lists the cases of a cargo project, each with the file that holds it.

use std::collections::BTreeSet;

use super::commands::{CargoCommands, Filter};
use super::reconcile::build_problem;
use super::target::{Target, WHOLE_TARGET, option_for};
use crate::analysis::formats::Places;
use crate::base::types::{Problem, ProjectPath, Result, RunnerId};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ListedCase {
    pub id: RunnerId,
    /// Empty when no file of the project is known to hold it.
    pub file: ProjectPath,
}

#[derive(Default)]
pub struct CaseList {
    pub cases: Vec<ListedCase>,
    /// Set when the tests do not build.
    pub problem: Option<Problem>,
}

/// Builds the tests, and asks each binary for its names. A target with its own `main` is one case
/// and is not asked, since it would simply run.
pub fn list(cargo: &CargoCommands) -> Result<CaseList> {
    let (build, finished) = cargo.build()?;
    if !build.built {
        return Ok(CaseList {
            cases: Vec::new(),
            problem: build_problem(&build, &finished),
        });
    }
    let mut cases = Vec::new();
    let mut with_harness = BTreeSet::new();
    for target in build.waiting.values() {
        if target.has_harness {
            with_harness.insert(option_for(&target.label));
        } else {
            let id = target.id(WHOLE_TARGET);
            cases.push(ListedCase::new(id, target, WHOLE_TARGET, &cargo.places()));
        }
    }
    if !with_harness.is_empty() {
        cases.extend(list_targets(cargo, with_harness)?);
    }
    // Cargo cannot mix doctests with other targets.
    if cargo.runs_doctests() && !build.doctests.is_empty() {
        let libraries = build.doctests.values();
        let options = libraries.map(|target| option_for(&target.label));
        cases.extend(list_targets(cargo, options.collect())?);
    }
    cases.sort();
    Ok(CaseList {
        cases,
        problem: None,
    })
}

fn list_targets(cargo: &CargoCommands, targets: BTreeSet<String>) -> Result<Vec<ListedCase>> {
    let filter = Filter {
        targets,
        ..Filter::default()
    };
    let mut cases = Vec::new();
    for run in cargo.list(&filter)?.runs {
        for (name, id) in run.target.ids(&run.transcript.listed) {
            cases.push(ListedCase::new(id, &run.target, &name, &cargo.places()));
        }
    }
    Ok(cases)
}

impl ListedCase {
    fn new(id: RunnerId, target: &Target, name: &str, places: &Places) -> Self {
        Self {
            id,
            file: target.file_of(name, places).unwrap_or_default(),
        }
    }
}
