//! Lists the cases of a cargo project, each with the file that holds it.

use std::collections::BTreeSet;

use super::commands::CargoCommands;
use super::filters::Filter;
use super::output::CargoOutput;
use super::reconcile::build_problem;
use super::target::{Target, WHOLE_TARGET, option_for};
use crate::analysis::formats::Places;
use crate::base::types::{Problem, ProjectPath, Result, RunnerId};
use crate::engine::runners::Invocation;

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

impl CaseList {
    pub fn ids(self) -> Vec<RunnerId> {
        self.cases.into_iter().map(|case| case.id).collect()
    }

    /// The ids to run: those that the invocation selects, by id or by path, and that may hold its keyword.
    pub fn selected(&self, invocation: &Invocation) -> Vec<RunnerId> {
        let has_no_places =
            invocation.wanted_ids().is_empty() && invocation.wanted_paths().is_empty();
        let keyword = invocation
            .wanted_keyword()
            .unwrap_or_default()
            .to_lowercase();
        let cases = self.cases.iter();
        let by_path = cases.filter(|case| has_no_places || invocation.wants_file(&case.file));
        let mut ids = invocation.wanted_ids().to_vec();
        for ListedCase { id, .. } in by_path {
            if id.name() == Some(WHOLE_TARGET) {
                // It may print cases of its own.
                ids.push(id.container().into());
            } else if id.to_lowercase().contains(&keyword) {
                ids.push(id.clone());
            }
        }
        ids
    }

    pub fn files(&self) -> Vec<&str> {
        self.cases.iter().map(|case| case.file.as_str()).collect()
    }
}

/// Whether only a list of the cases can tell which are selected.
pub fn is_needed(invocation: &Invocation) -> bool {
    let has_only_a_keyword =
        invocation.wanted_keyword().is_some() && invocation.wanted_ids().is_empty();
    has_only_a_keyword || !invocation.wanted_paths().is_empty()
}

/// Builds the tests, and asks each binary for its names. A target with its own `main` is one case
/// and is not asked, since it would simply run.
pub fn list(cargo: &CargoCommands) -> Result<CaseList> {
    // Cargo refuses to build doctests without running them.
    if cargo.runs_only_doctests() {
        let (output, finished) = cargo.list(&Filter::default())?;
        return Ok(CaseList {
            problem: build_problem(&output, &finished),
            cases: listed_in(output, &cargo.places()),
        });
    }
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
    let (output, _) = cargo.list(&filter)?;
    Ok(listed_in(output, &cargo.places()))
}

fn listed_in(output: CargoOutput, places: &Places) -> Vec<ListedCase> {
    let mut cases = Vec::new();
    for run in output.runs {
        for (name, id) in run.target.ids(&run.transcript.listed) {
            cases.push(ListedCase::new(id, &run.target, &name, places));
        }
    }
    cases
}

impl ListedCase {
    fn new(id: RunnerId, target: &Target, name: &str, places: &Places) -> Self {
        Self {
            id,
            file: target.file_of(name, places).unwrap_or_default(),
        }
    }
}
