//! The results of a script whose test program takes no reporter of ours.
//!
//! They come from a JUnit file that the script has just written, else from TAP or JUnit in its output.
//! With neither, the whole script is one case, and its exit status is the outcome.

use std::path::{Path, PathBuf};

use super::MANIFEST;
use super::launch::Launch;
use super::package::Package;
use crate::analysis::formats::ReportReader;
use crate::analysis::formats::trace::Reported;
use crate::base::process::{Ending, Finished};
use crate::base::types::{Failure, FailureKind, Outcome, Problem, Result, RunnerId, RunnerTrial};
use crate::base::workspace::Stamp;
use crate::engine::runners::Invocation;
use crate::engine::runners::folder::read_if_text;

/// Where most JUnit reporters write when they are not told.
const USUAL_REPORT: &str = "junit.xml";

/// The files to which a script may write a report, as they were before it ran.
pub struct ReportFiles(Vec<(PathBuf, Option<Stamp>)>);

#[derive(Default)]
pub struct Report {
    pub trials: Vec<RunnerTrial>,
    pub problems: Vec<Problem>,
    pub files: Vec<PathBuf>,
}

impl ReportFiles {
    pub fn before(package: &Package, launch: &Launch) -> Self {
        let words = package.script.steps.iter().flat_map(|step| &step.words);
        let mut paths: Vec<_> = words
            .filter_map(|word| word.rsplit(['=', '>']).next())
            .filter(|word| word.ends_with(".xml") || word.ends_with(".tap"))
            .chain([USUAL_REPORT])
            .map(|file| package.folder.join(file))
            .chain([launch.report_file()])
            .collect();
        paths.sort();
        paths.dedup();
        let stamped = paths.into_iter().map(|path| {
            let stamp = Stamp::of_path(&path);
            (path, stamp)
        });
        Self(stamped.collect())
    }

    /// `None` when neither the files nor the output hold a case.
    pub fn read(&self, invocation: &Invocation, output: &Path) -> Result<Option<Report>> {
        let is_fresh = |(path, before): &&(PathBuf, Option<Stamp>)| {
            let now = Stamp::of_path(path);
            now.is_some_and(|now| before.is_none_or(|before| now.was_rewritten_since(&before)))
        };
        let fresh = self.0.iter().filter(is_fresh).map(|(path, _)| path.clone());
        let from_files = read_reports(invocation, fresh.collect())?;
        if !from_files.trials.is_empty() {
            return Ok(Some(from_files));
        }
        let printed = read_reports(invocation, vec![output.to_owned()])?;
        // A line that merely starts with "ok" makes no report.
        let is_meant_as_tap =
            || read_if_text(output).is_some_and(|all| all.contains("TAP version"));
        let is_a_report = printed.problems.is_empty() || is_meant_as_tap();
        Ok((!printed.trials.is_empty() && is_a_report).then_some(printed))
    }
}

fn read_reports(invocation: &Invocation, files: Vec<PathBuf>) -> Result<Report> {
    let mut trials = Vec::new();
    let mut take = |trial| {
        trials.push(trial);
        Ok(())
    };
    let mut reader = ReportReader::new(invocation.places(), &mut take);
    let mut problems = Vec::new();
    for file in &files {
        problems.extend(reader.read(file)?);
    }
    Ok(Report {
        trials,
        problems,
        files,
    })
}

/// bun runs its tests itself, and writes JUnit when it is asked to. What is added to a script's
/// command goes to its last step.
pub fn ask_bun_for_junit(argv: &mut Vec<String>, package: &Package, report: &Path) {
    let last_step = package
        .script
        .steps
        .last()
        .filter(|step| step.script == "test");
    let words = if package.is_test_command(argv) {
        last_step.map(|step| step.words.clone()).unwrap_or_default()
    } else {
        argv.clone()
    };
    let has_a_reporter = words.iter().any(|word| word.starts_with("--reporter"));
    if has_a_reporter || !words.starts_with(&["bun".to_owned(), "test".to_owned()]) {
        return;
    }
    if argv[0] == "npm" {
        argv.push("--".to_owned());
    }
    argv.push("--reporter=junit".to_owned());
    argv.push(format!("--reporter-outfile={}", report.display()));
}

/// The whole script as one case. `culprit` is the step that failed, or else the command.
pub fn one_case(place: &Path, culprit: &str, finished: &Finished) -> RunnerTrial {
    let id = RunnerId::new(&place.join(MANIFEST).to_string_lossy(), "test");
    if finished.ending == Ending::Exited(0) {
        return RunnerTrial::new(&id, Outcome::Pass);
    }
    // A reply shows the first lines of a message, and npm's own come first in the output.
    let cause = Reported::from_output(&finished.last_output).message;
    let message = format!("{culprit} {}: {cause}", finished.ending);
    let failure = Failure::new(FailureKind::Exception, message);
    RunnerTrial {
        output: finished.last_output.clone(),
        ..RunnerTrial::red(&id, Outcome::Fail, failure)
    }
}
