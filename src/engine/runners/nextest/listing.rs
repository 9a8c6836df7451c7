//! Lists the cases of a nextest suite, each with the file that holds it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::{build_problem, command};
use crate::analysis::formats::Places;
use crate::base::types::{BothEnds, Problem, ProblemCode, Result, RunnerId};
use crate::engine::runners::cargo::listing::{CaseList, ListedCase};
use crate::engine::runners::cargo::{Manifest, file_of_test};
use crate::engine::runners::{Invocation, with_last_output};

const MAX_LISTING_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Listing {
    rust_suites: BTreeMap<String, Binary>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Binary {
    package_name: String,
    binary_name: String,
    kind: String,
    /// The package's folder.
    cwd: PathBuf,
    #[serde(default)]
    testcases: BTreeMap<String, TestCase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TestCase {
    filter_match: FilterMatch,
}

#[derive(Deserialize)]
struct FilterMatch {
    /// Why it will not run, if it will not.
    reason: Option<String>,
}

/// The cases that the suite's command runs, or reports as ignored.
pub fn list(invocation: &Invocation) -> Result<CaseList> {
    let mut output = BothEnds::new(MAX_LISTING_BYTES);
    let finished = invocation.execute(&command::list(invocation), &mut output)?;
    let output = output.into_text();
    // The listing is the last line of JSON, after the output of the build.
    let mut lines = output.lines().rev();
    let Some(listing) = lines.find_map(|line| serde_json::from_str::<Listing>(line).ok()) else {
        let problem = build_problem(&output, &finished)?.unwrap_or_else(|| {
            let cause = format!("nextest {} before it listed the tests", finished.ending);
            Problem::new(
                ProblemCode::RunnerFailed,
                with_last_output(&cause, &finished),
                "Fix what the output shows, then run again.",
            )
        });
        return Ok(CaseList {
            cases: Vec::new(),
            problem: Some(problem),
        });
    };
    let places = invocation.places();
    let binaries = listing.rust_suites.values();
    Ok(CaseList {
        cases: binaries.flat_map(|binary| binary.cases(&places)).collect(),
        problem: None,
    })
}

impl Binary {
    fn cases(&self, places: &Places) -> Vec<ListedCase> {
        let manifest = Manifest::in_folder(&self.cwd).unwrap_or_default();
        let source = manifest.source_of(&self.cwd, &self.kind, &self.binary_name);
        let source = self.cwd.join(source);
        self.testcases
            .iter()
            .filter(|(_, case)| {
                matches!(case.filter_match.reason.as_deref(), None | Some("ignored"))
            })
            .map(|(name, _)| ListedCase {
                id: RunnerId::new(&self.package_name, &format!("{}::{name}", self.binary_name)),
                file: file_of_test(&source, name, places).unwrap_or_default(),
            })
            .collect()
    }
}
