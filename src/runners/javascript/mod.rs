//! vitest, jest and `node --test`, through bundled reporters. An id is `FILE::suite > test`.

mod node_files;
mod project;

use std::collections::BTreeSet;

pub use project::unrun_steps;

use super::events::{self, Followed};
use super::options::{drop_flags, take_with_values};
use super::{Closing, Folder, Listing, Runner, Sink, Start, Wanted, file_of, strings};
use crate::model::{Outcome, Problem, Result, is_within};

const BUNDLE: &[(&str, &str)] = &[
    ("events.cjs", include_str!("events.cjs")),
    ("jest-reporter.cjs", include_str!("jest-reporter.cjs")),
    ("node-preload.cjs", include_str!("node-preload.cjs")),
    ("node-reporter.cjs", include_str!("node-reporter.cjs")),
    ("vitest-reporter.mjs", include_str!("vitest-reporter.mjs")),
    ("vitest-setup.mjs", include_str!("vitest-setup.mjs")),
];
const EXTENSIONS: &[&str] = &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];
/// Words of a script that would wait for input, run a part of the suite, or rewrite snapshots.
const UNWANTED: &[&str] = &[
    "--allowOnly",
    "--lastCommit",
    "--onlyChanged",
    "--onlyFailures",
    "--passWithNoTests",
    "--run",
    "--test-only",
    "--test-update-snapshots",
    "--ui",
    "--update",
    "--updateSnapshot",
    "--watch",
    "--watchAll",
    "-f",
    "-o",
    "-u",
];
const UNWANTED_WITH_VALUES: &[&str] = &["--bail", "--changed", "--changedSince", "--retry"];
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

    fn detects(&self, folder: &Folder) -> bool {
        project::runner_of(folder) == Some(*self)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        project::command(folder, *self)
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        EXTENSIONS
    }

    /// None of them has a list with names that all versions share, but each reports the tests that a
    /// filter leaves out.
    fn list(&self, start: &Start, wanted: &[&str]) -> Result<Listing> {
        let files: Vec<_> = wanted.iter().map(|id| file_of(id)).collect();
        let paths = if files.iter().all(|file| start.has_file(file)) {
            files
        } else {
            Vec::new()
        };
        let mut skipped = Vec::new();
        let followed = self.launch(
            start,
            &paths,
            Some(MATCHES_NO_NAME.to_owned()),
            &mut skipped,
        )?;
        // From version 22, node does not. A wrong name then shows as a case that never ran.
        let is_unlisted = *self == Self::Node && skipped.is_empty() && !paths.is_empty();
        let trusted = wanted
            .iter()
            .filter(|_| is_unlisted)
            .map(|id| (*id).to_owned());
        Ok(Listing {
            ids: skipped
                .into_iter()
                .map(|trial| trial.case)
                .chain(trusted)
                .collect(),
            problem: followed.closing.problems.into_iter().next(),
        })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let (paths, ids) = start.wanted();
        // A file, a hook or an unhandled error has no name to filter by.
        let names: Option<Vec<_>> = ids
            .iter()
            .map(|id| {
                Some(id.split_once("::")?.1).filter(|name| !name.ends_with("(unhandled error)"))
            })
            .collect();
        let names = names.filter(|names| paths.is_empty() && !names.is_empty());
        let files: Vec<_> = paths
            .iter()
            .map(String::as_str)
            .chain(ids.iter().map(|id| file_of(id)))
            .collect();
        let launch = |with_parents, sink: &mut dyn Sink| {
            let pattern = names
                .as_ref()
                .map(|names| self.name_pattern(names, with_parents));
            self.launch(start, &files, pattern, sink)
                .map(|followed| followed.closing)
        };
        // node names a test after the file that declared it, which may be a helper.
        let is_by_file = *self == Self::Node && !paths.is_empty();
        let mut sink = if is_by_file {
            Wanted::these(&[], sink)
        } else {
            Wanted::new(start, sink)
        };
        let mut closing = if *self == Self::Node && names.is_some() {
            // A subtest runs only if its parent's name matches, and a suite that matches runs whole.
            // An id does not say which its parents are, so they are added only when needed.
            let mut trials = Vec::new();
            let closing = launch(false, &mut trials)?;
            let is_shut_out = |id: &String| {
                trials
                    .iter()
                    .any(|trial| trial.outcome == Outcome::Skip && is_within(id, &trial.case))
                    || trials.is_empty()
            };
            if closing.finished.ending.exit_code().is_some() && ids.iter().any(is_shut_out) {
                launch(true, &mut sink)?
            } else {
                trials.into_iter().for_each(|trial| sink.trial(trial));
                closing
            }
        } else {
            launch(false, &mut sink)?
        };
        closing.red_outside_selection = sink.dropped_red;
        Ok(closing)
    }
}

impl JavaScript {
    fn name_pattern(self, names: &[&str], with_parents: bool) -> String {
        let mut patterns = BTreeSet::new();
        for name in names {
            let unnumbered = name.rsplit_once(" #").map(|(name, _)| name);
            for parts in unnumbered
                .into_iter()
                .chain([*name])
                .map(|name| name.split(" > ").map(escape).collect::<Vec<_>>())
            {
                if self == Self::Node {
                    // A name may itself hold the separator.
                    patterns.extend((0..parts.len()).map(|from| parts[from..].join(" > ")));
                    patterns.extend(parts.into_iter().filter(|_| with_parents));
                } else {
                    // Some versions join names with a space. A suite's id stands for its tests.
                    patterns.insert(format!("{}(?: .*)?", parts.join("(?: | > )")));
                }
            }
        }
        format!(
            "^(?:{})$",
            patterns.into_iter().collect::<Vec<_>>().join("|")
        )
    }

    fn launch(
        self,
        start: &Start,
        paths: &[&str],
        names: Option<String>,
        sink: &mut dyn Sink,
    ) -> Result<Followed> {
        let bundle = start.install(BUNDLE)?;
        let bundled =
            |option: &str, file: &str| format!("{option}={}", bundle.join(file).display());
        let mut argv = start.suite.command.clone();
        drop_flags(&mut argv, UNWANTED);
        take_with_values(&mut argv, UNWANTED_WITH_VALUES);
        let absolute: BTreeSet<_> = paths
            .iter()
            .map(|path| start.suite.folder.join(path).display().to_string())
            .collect();
        let (is_partial, is_serial) = (
            !paths.is_empty() || names.is_some(),
            start.focus.is_serial(),
        );
        match self {
            Self::Vitest => {
                require_vitest_3(start)?;
                drop_flags(&mut argv, &["run", "watch", "dev"]);
                argv.extend(absolute);
                argv.extend(strings([
                    "--run",
                    "--no-changed",
                    "--allowOnly=false",
                    "--retry=0",
                    "--bail=0",
                    "--passWithNoTests",
                    "--includeTaskLocation",
                    "--reporter=dot",
                ]));
                argv.push(bundled("--reporter", "vitest-reporter.mjs"));
                argv.extend(names.map(|names| format!("--testNamePattern={names}")));
                argv.extend(is_partial.then(|| "--coverage.enabled=false".to_owned()));
                argv.extend(is_serial.then(|| "--no-file-parallelism".to_owned()));
            }
            Self::Jest => {
                argv.extend(strings([
                    "--reporters=default",
                    &bundled("--reporters", "jest-reporter.cjs"),
                ]));
                argv.extend(strings([
                    "--all",
                    "--ci",
                    "--bail=0",
                    "--passWithNoTests",
                    "--testLocationInResults",
                    "--colors=false",
                ]));
                argv.extend(names.map(|names| format!("--testNamePattern={names}")));
                argv.extend(is_partial.then(|| "--coverage=false".to_owned()));
                if is_serial {
                    take_with_values(&mut argv, &["--maxWorkers", "-w"]);
                    argv.push("--runInBand".to_owned());
                }
                argv.extend(
                    absolute
                        .iter()
                        .map(|path| format!("^{}(?:/|$)", escape(path))),
                );
            }
            Self::Node => {
                let files = node_files::take(start, &mut argv, paths)?;
                argv.extend([
                    bundled("--require", "node-preload.cjs"),
                    bundled("--test-reporter", "node-reporter.cjs"),
                ]);
                argv.extend(names.map(|names| format!("--test-name-pattern={names}")));
                argv.extend(is_serial.then(|| "--test-concurrency=1".to_owned()));
                argv.extend(files);
            }
        }
        let mut command = start.command(argv);
        let control = serde_json::json!({"events": events::path(start), "folder": start.suite.folder, "root": start.workspace.root()});
        command.set_env("TESTLOOP_CONTROL", control.to_string());
        command.set_env("CI", "true");
        command.set_env("UPDATE_SNAPSHOT", "none");
        let mut followed = events::follow(start, &command, sink)?;
        followed.closing.wrote.are_complete = false;
        Ok(followed)
    }
}

/// Older ones have no reporter interface that names each test.
fn require_vitest_3(start: &Start) -> Result<()> {
    let manifest = start.suite.folder.ancestors().find_map(|folder| {
        std::fs::read_to_string(folder.join("node_modules/vitest/package.json")).ok()
    });
    let manifest: serde_json::Value =
        serde_json::from_str(&manifest.unwrap_or_default()).unwrap_or_default();
    match manifest["version"]
        .as_str()
        .filter(|it| ["0.", "1.", "2."].iter().any(|old| it.starts_with(old)))
    {
        None => Ok(()),
        Some(version) => Err(Problem::new(
            "runner-missing",
            format!("vitest {version} is installed, and the vitest runner needs 3 or later"),
            "Upgrade it, or use `runner = \"command\"` with its JUnit reporter.",
        )),
    }
}

/// Text as a JavaScript regular expression.
fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| {
            "\\^$.*+?()[]{}|/"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect()
}
