//! JavaScript's runners. An id is `FILE::suite > test`.
//!
//! A project's `test` script is run as it is, by its package manager. The code in `attach/` rides
//! along in each node process, and gives any runner that the script starts one of the `reporters/`.
//! So these runners differ only in their name, and in the command for a project with no script.

mod coarse;
mod detect;
mod journal;
mod launch;
mod members;
mod names;
mod operands;
mod order;
mod package;
mod package_run;
mod run;
mod script;

use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink, Suite,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Problem, Result, RunnerId};
use package::Package;

const EXTENSIONS: &[&str] = &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];
const MANIFEST: &str = "package.json";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JavaScript {
    Vitest,
    Jest,
    Node,
    Mocha,
    Playwright,
    /// A `test` script that starts none of the others.
    Script,
}

impl JavaScript {
    /// Those that take a reporter. Where a script starts several, the first names the suite.
    const WITH_REPORTERS: [Self; 5] = [
        Self::Vitest,
        Self::Jest,
        Self::Node,
        Self::Mocha,
        Self::Playwright,
    ];
}

impl Runner for JavaScript {
    fn name(&self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Node => "node",
            Self::Mocha => "mocha",
            Self::Playwright => "playwright",
            Self::Script => "script",
        }
    }

    fn id_scheme(&self) -> IdScheme {
        match self {
            Self::Script => IdScheme::Opaque,
            _ => IdScheme::JavaScript,
        }
    }

    fn capabilities(&self) -> Capabilities {
        let has_reporter = *self != Self::Script;
        Capabilities {
            language: Some("javascript"),
            can_select: has_reporter,
            ids_start_with_file: has_reporter,
            updates_snapshots: has_reporter && *self != Self::Mocha,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: has_reporter,
            may_be_stray: matches!(self, Self::Playwright | Self::Script),
            granularity: match self {
                Self::Playwright | Self::Script => Granularity::Suite,
                _ => Granularity::TestFile,
            },
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        match detect::runner_of(folder) {
            Some((chosen, reason)) => Detection::of_choice(self, &chosen, reason),
            None => Detection::passed_over(
                "there is no `test` script, and no test files go with a dependency on it",
            ),
        }
    }

    fn covers(&self, outer: &Suite, inner: &Suite) -> bool {
        members::is_covered(outer, inner)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        detect::command(folder, *self)
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        let package = Package::at(&suite.folder);
        let runs_its_script = package.is_test_command(&suite.command);
        suite
            .missing_program()
            .or_else(|| runs_its_script.then(|| package.missing_program())?)
            .or_else(|| (*self == Self::Vitest).then(|| package.refused_vitest())?)
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        match self {
            Self::Script => Ok(Listing::default()),
            _ => run::list(*self, invocation, wanted),
        }
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        run::run(*self, invocation, sink)
    }
}
