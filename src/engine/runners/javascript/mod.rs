//! vitest, jest and `node --test`, through bundled reporters. An id is `FILE::suite > test`.

mod argv;
mod node_files;
mod project;

use std::collections::BTreeSet;

use super::events::{self, EventSummary};
use super::{
    Capabilities, Detection, FilteredSink, Folder, Invocation, InvocationOutcome, Listing, Runner,
    Sink,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Outcome, Result, RunnerId, RunnerTrial};
use argv::{Filter, escape};
pub use project::unrun_steps;

const BUNDLE: &[(&str, &str)] = &[
    ("events.cjs", include_str!("events.cjs")),
    ("jest-reporter.cjs", include_str!("jest-reporter.cjs")),
    ("node-preload.cjs", include_str!("node-preload.cjs")),
    ("node-reporter.cjs", include_str!("node-reporter.cjs")),
    ("vitest-reporter.mjs", include_str!("vitest-reporter.mjs")),
    ("vitest-setup.mjs", include_str!("vitest-setup.mjs")),
];
const EXTENSIONS: &[&str] = &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];
const MANIFEST: &str = "package.json";
/// What stands between the title of a suite and that of its test in an id.
const TITLE_SEPARATOR: &str = " > ";
const MATCHES_NO_NAME: &str = "^$a";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum JavaScript {
    Vitest,
    Jest,
    Node,
}

impl Runner for JavaScript {
    fn name(&self) -> &'static str {
        match self {
            Self::Vitest => "vitest",
            Self::Jest => "jest",
            Self::Node => "node",
        }
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::JavaScript
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("javascript"),
            can_select: true,
            ids_start_with_file: true,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        match project::runner_of(folder) {
            Some((chosen, reason)) => Detection::of_choice(self, &chosen, reason),
            None => Detection::passed_over(
                "no `test` script starts it, and no test files go with a dependency on it",
            ),
        }
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        project::command(folder, *self)
    }

    /// None of them has a list with names that all versions share, but each reports the tests that a
    /// filter leaves out.
    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let paths = invocation.files_leading(wanted);
        let filter = Filter {
            paths: &paths,
            name_pattern: Some(MATCHES_NO_NAME.to_owned()),
        };
        let mut skipped = Vec::new();
        let summary = self.launch(invocation, &filter, &mut skipped)?;
        // From version 22, node does not. A wrong name then shows as a case that never ran.
        let ids = if *self == Self::Node && skipped.is_empty() && !paths.is_empty() {
            wanted.to_vec()
        } else {
            skipped.into_iter().map(|trial| trial.case).collect()
        };
        Ok(Listing {
            ids,
            problem: summary.outcome.problems.into_iter().next(),
        })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let wanted_paths = invocation.wanted_paths();
        let mut paths: Vec<_> = wanted_paths.iter().map(String::as_str).collect();
        paths.extend(invocation.wanted_ids().iter().map(RunnerId::container));
        // node names a test after the file that declared it, which may be a helper.
        let mut sink = if *self == Self::Node && !wanted_paths.is_empty() {
            FilteredSink::of_ids(&[], sink)
        } else {
            FilteredSink::new(invocation, sink)
        };
        let mut outcome = match wanted_names(invocation) {
            Some(names) if *self == Self::Node => {
                run_node_by_name(invocation, &paths, &names, &mut sink)?
            }
            names => {
                let filter = Filter {
                    paths: &paths,
                    name_pattern: names.map(|names| full_name_pattern(&names)),
                };
                self.launch(invocation, &filter, &mut sink)?.outcome
            }
        };
        outcome.red_outside_selection = sink.dropped_red;
        Ok(outcome)
    }
}

impl JavaScript {
    fn launch(
        self,
        invocation: &Invocation,
        filter: &Filter,
        sink: &mut dyn Sink,
    ) -> Result<EventSummary> {
        let bundle = invocation.install(BUNDLE)?;
        let argv = argv::build(self, invocation, filter, &bundle)?;
        run_with_reporter(invocation, argv, sink)
    }
}

/// Runs any command that loads a reporter built on events.cjs.
pub fn run_with_reporter(
    invocation: &Invocation,
    argv: Vec<String>,
    sink: &mut dyn Sink,
) -> Result<EventSummary> {
    let control = serde_json::json!({
        "events": events::path(invocation),
        "folder": invocation.suite.folder,
        "root": invocation.workspace.root(),
    });
    let mut command = invocation.command(argv);
    command.set_env("TESTLOOP_CONTROL", control.to_string());
    command.set_env("CI", "true");
    command.set_env("UPDATE_SNAPSHOT", "none");
    let mut summary = events::follow(invocation, &command, sink)?;
    // These reporters do not see which files the tests write.
    summary.outcome.wrote.are_complete = false;
    Ok(summary)
}

/// The names to filter by. `None` when whole files must run: a path, a file's id and an unhandled
/// error have no name that a runner knows.
fn wanted_names<'a>(invocation: &'a Invocation) -> Option<Vec<&'a str>> {
    let ids = invocation.wanted_ids();
    if ids.is_empty() || !invocation.wanted_paths().is_empty() {
        return None;
    }
    let mut names = Vec::new();
    for id in ids {
        let name = id
            .name()
            .filter(|name| !name.ends_with("(unhandled error)"))?;
        names.push(name);
        // The ending may be ours, to tell namesakes apart, or a part of the title.
        if let Some((unnumbered, _)) = name.rsplit_once(" #") {
            names.push(unnumbered);
        }
    }
    Some(names)
}

/// In node a subtest runs only if its parent's name matches too, and a suite that matches runs
/// whole. An id does not say which kind its parents are, so they are matched only in a second try.
fn run_node_by_name(
    invocation: &Invocation,
    paths: &[&str],
    names: &[&str],
    sink: &mut dyn Sink,
) -> Result<InvocationOutcome> {
    let mut patterns = name_endings(names);
    let mut filter = Filter {
        paths,
        name_pattern: Some(any_of(&patterns)),
    };
    let mut trials = Vec::new();
    let first_try = JavaScript::Node.launch(invocation, &filter, &mut trials)?;
    let has_exited = first_try.outcome.finished.ending.exit_code().is_some();
    let ids = invocation.wanted_ids();
    if has_exited && ids.iter().any(|id| was_shut_out(id, &trials)) {
        patterns.extend(names.iter().flat_map(|name| escaped_titles(name)));
        filter.name_pattern = Some(any_of(&patterns));
        return Ok(JavaScript::Node.launch(invocation, &filter, sink)?.outcome);
    }
    for trial in trials {
        sink.trial(trial);
    }
    Ok(first_try.outcome)
}

/// Whether a case did not run because its parent was filtered out.
fn was_shut_out(id: &RunnerId, trials: &[RunnerTrial]) -> bool {
    trials.is_empty()
        || trials
            .iter()
            .any(|trial| trial.outcome == Outcome::Skip && id.is_within(&trial.case))
}

/// node matches a test's own title, which may itself hold the separator. So each ending of a name
/// could be that title.
fn name_endings(names: &[&str]) -> BTreeSet<String> {
    let mut patterns = BTreeSet::new();
    for name in names {
        let titles = escaped_titles(name);
        for first in 0..titles.len() {
            patterns.insert(titles[first..].join(TITLE_SEPARATOR));
        }
    }
    patterns
}

/// vitest and jest match all of a test's titles, which some versions join with a space. The name of
/// a suite stands for its tests.
fn full_name_pattern(names: &[&str]) -> String {
    let patterns = names
        .iter()
        .map(|name| format!("{}(?: .*)?", escaped_titles(name).join("(?: | > )")))
        .collect();
    any_of(&patterns)
}

fn escaped_titles(name: &str) -> Vec<String> {
    name.split(TITLE_SEPARATOR).map(escape).collect()
}

fn any_of(patterns: &BTreeSet<String>) -> String {
    let patterns: Vec<_> = patterns.iter().map(String::as_str).collect();
    format!("^(?:{})$", patterns.join("|"))
}
