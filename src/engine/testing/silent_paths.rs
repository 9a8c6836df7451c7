//! Finds the selected files and folders from which no result came.
//!
//! A path may go to several suites, and one result from any of them is enough. A suite that failed or
//! was cut short says nothing about its paths, since the reply already gives that cause.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::selection::{RequiredPath, SuiteSelection};
use crate::base::types::{Problem, ProblemCode, ProjectPath, RunnerId, text};
use crate::engine::runners::SilentPath;

#[derive(Default)]
pub struct SilentPaths {
    /// Silent in some suite, with the reason if a runner gave one.
    silent: BTreeMap<ProjectPath, Option<String>>,
    accounted_for: HashSet<ProjectPath>,
}

impl SilentPaths {
    /// Takes the results of a suite that ran to its end, and the paths that its runner calls silent.
    pub fn add(&mut self, selected: &SuiteSelection, results: &[RunnerId], told: &[SilentPath]) {
        let files: HashSet<_> = results.iter().map(RunnerId::container).collect();
        let can_tell_by_ids = ids_tell_the_path(selected, &files);
        for RequiredPath { path, in_suite } in &selected.required_paths {
            let told = told.iter().find(|silent| silent.path == *in_suite);
            let reason = told.and_then(|silent| silent.reason.clone());
            let is_silent = if selected.selection.keyword.is_some() {
                // That a file has no match is as it should be.
                reason.is_some()
            } else if can_tell_by_ids && in_suite != "." {
                !files.contains(in_suite.as_str())
                    && !files.iter().any(|file| is_under(file, in_suite))
            } else {
                told.is_some() || results.is_empty()
            };
            if is_silent {
                let known_reason = self.silent.entry(path.clone()).or_default();
                *known_reason = known_reason.take().or(reason);
            } else {
                self.accounted_for.insert(path.clone());
            }
        }
    }

    /// For a suite whose results are incomplete for a reason that the reply gives.
    pub fn excuse(&mut self, selected: &SuiteSelection) {
        let paths = selected.required_paths.iter();
        self.accounted_for
            .extend(paths.map(|required| required.path.clone()));
    }

    pub fn problem(&self) -> Option<Problem> {
        let silent: Vec<_> = self
            .silent
            .iter()
            .filter(|(path, _)| !self.accounted_for.contains(*path))
            .map(|(path, reason)| match reason {
                Some(reason) => format!("{path} ({reason})"),
                None if path.is_empty() => "the project".to_owned(),
                None => path.to_string(),
            })
            .collect();
        (!silent.is_empty()).then(|| {
            Problem::new(
                ProblemCode::NothingRan,
                format!("no test ran from {}", text::some_of(&silent, 3)),
                "Select only files whose tests the suite's command runs, or change `command` in testloop.toml.",
            )
        })
    }
}

/// False when a result names a file outside the selection, as one does that a helper declared: it
/// could belong to any selected file.
fn ids_tell_the_path(selected: &SuiteSelection, files: &HashSet<&str>) -> bool {
    let selection = &selected.selection;
    let asked: HashSet<_> = selection
        .paths
        .iter()
        .map(String::as_str)
        .chain(selection.ids.iter().map(RunnerId::container))
        .map(Path::new)
        .collect();
    let was_asked_for = |file: &&str| Path::new(file).ancestors().any(|path| asked.contains(path));
    selected.suite.runner.capabilities().ids_start_with_file
        && (asked.is_empty() || files.iter().all(was_asked_for))
}

fn is_under(file: &str, path: &str) -> bool {
    Path::new(file).starts_with(path)
}
