//! Maven, with Surefire and Failsafe.
//!
//! The cases come from the reports that this start wrote. Maven's output supplies what reports cannot
//! show: that the build came to its end, what did not compile, and that a test JVM died. Its totals
//! are held against the reports, so a failure whose report is missing is never green.

mod arguments;
mod console;
mod reactor;

use std::path::{Path, PathBuf};

use super::cases::{Cases, Origin};
use super::selection::Wanted;
use super::sources::Sources;
use super::{CAPABILITIES, EXTENSIONS, listing};
use crate::analysis::formats::ReportReader;
use crate::analysis::languages::IdScheme;
use crate::base::types::name_of;
use crate::base::types::{Counts, IoContext, Problem, Result, RunnerId};
use crate::engine::runners::report::ReportCollector;
use crate::engine::runners::{
    Capabilities, Detection, Folder, Invocation, InvocationOutcome, Listing, Runner, Sink, Suite,
};
pub(super) use console::Console;

pub const MANIFEST: &str = "pom.xml";
const REPORTS: &str = "**/{surefire,failsafe}-reports/**/TEST-*.xml";
const OUTPUT_FOLDER: &str = "target";

pub struct Maven;

impl Runner for Maven {
    fn name(&self) -> &'static str {
        "maven"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Jvm
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            extra_keys: &["report"],
            ..CAPABILITIES
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        if !folder.has(MANIFEST) {
            return Detection::passed_over("there is no pom.xml");
        }
        let mut outer_folders = folder.up_to_root().skip(1);
        if outer_folders.any(|outer| reactor::modules(outer).contains(&folder.path)) {
            return Detection::passed_over("it is a module of the build above it");
        }
        super::detect_tests(self, folder, MANIFEST)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        let mut command = super::launcher(folder, "mvnw", "mvn");
        command.push("test".to_owned());
        command
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        super::obstacle(suite, &["mvn", "mvnw"])
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        Ok(listing::list(invocation, wanted))
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let sources = Sources::read(invocation);
        let wanted = Wanted::of(invocation, &sources);
        let cases = Cases::new(invocation, &sources, &wanted, sink);
        let Some(argv) = arguments::of(invocation, &wanted) else {
            return Ok(cases.finish_unstarted());
        };
        if invocation.checkout.is_some() {
            remove_copied_output(invocation)?;
        }
        let glob = invocation.suite.config.report.as_deref();
        let collector = ReportCollector::new(invocation, Some(glob.unwrap_or(REPORTS)))?;
        let mut console = Console::default();
        let (mut outcome, reports) = collector.execute(argv, &mut console)?;
        let folders = output_folders(invocation);
        let folders = folders.filter_map(|folder| invocation.workspace.relative(&folder));
        outcome.wrote.paths.extend(folders);
        conclude(invocation, console, reports, cases, outcome)
    }
}

pub(super) fn conclude(
    invocation: &Invocation,
    console: Console,
    mut reports: Vec<PathBuf>,
    mut cases: Cases,
    mut outcome: InvocationOutcome,
) -> Result<InvocationOutcome> {
    // In the order in which the classes ran.
    reports.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
    let mut records = Counts::default();
    for report in &reports {
        let Some(module) = module_of_report(&invocation.suite.folder, report) else {
            continue;
        };
        let origin = Origin { module, task: None };
        let mut take = |trial| {
            cases.add(origin, trial);
            cases.flush()
        };
        let mut reader = ReportReader::new(invocation.places(), &mut take);
        reader.numbers_repeats = false;
        outcome.problems.extend(reader.read(report)?);
        records.total += reader.records.total;
        records.failed += reader.records.red();
    }
    let omissions = console.finish(invocation, &records, &mut cases, &mut outcome);
    cases.finish(&omissions, &mut outcome);
    Ok(outcome)
}

/// `None` for TestNG's second copy of a report, and for one that is only a test's data or output.
fn module_of_report<'r>(top: &Path, report: &'r Path) -> Option<&'r str> {
    let report = report.strip_prefix(top).ok()?;
    let mut folders = report.ancestors().skip(1);
    let module = folders.find(|folder| top.join(folder).join(MANIFEST).is_file());
    let module = module.unwrap_or(Path::new(""));
    let is_foreign = module.iter().any(|part| part == OUTPUT_FOLDER)
        || report
            .iter()
            .any(|part| part == "junitreports" || part == "test-classes");
    module.to_str().filter(|_| !is_foreign)
}

fn output_folders(invocation: &Invocation) -> impl Iterator<Item = PathBuf> {
    let manifests = invocation.files().filter(|file| name_of(file) == MANIFEST);
    manifests.map(|file| {
        invocation
            .suite
            .folder
            .join(file)
            .with_file_name(OUTPUT_FOLDER)
    })
}

/// A checkout gets copies of ignored files. Maven goes by file times, so it would take today's
/// classes for those of the checkout's sources.
fn remove_copied_output(invocation: &Invocation) -> Result<()> {
    for folder in output_folders(invocation) {
        let is_in_the_checkout = folder
            .canonicalize()
            .is_ok_and(|real| real.is_dir() && real.starts_with(invocation.workspace.root()));
        if is_in_the_checkout {
            std::fs::remove_dir_all(&folder).doing("remove", &folder)?;
        }
    }
    Ok(())
}
