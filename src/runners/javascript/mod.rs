//! vitest, jest and `node --test`, through bundled reporters. An id is `FILE::suite > test`.

mod project;

use std::collections::BTreeSet;
use std::path::Path;

pub use project::unrun_steps;

use super::events::{self, Followed};
use super::{Closing, Folder, Listing, Runner, Sink, Start, Wanted, file_of, strings};
use crate::model::{Outcome, Problem, Result, is_within};
use crate::workspace::config::glob_set;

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
    "--changed",
    "--onlyChanged",
    "--passWithNoTests",
    "--run",
    "--test-only",
    "--ui",
    "--update",
    "--updateSnapshot",
    "--watch",
    "--watchAll",
    "-o",
    "-u",
];
/// Options of node whose value is the next word, and so is no test file.
const NODE_OPTIONS_WITH_VALUES: &[&str] =
    &["--import", "--loader", "--require", "-r", "--env-file", "--experimental-loader"];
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
        let paths = if files.iter().all(|file| start.has_file(file)) { files } else { Vec::new() };
        let mut skipped = Vec::new();
        let followed =
            self.launch(start, &paths, Some(MATCHES_NO_NAME.to_owned()), &mut skipped)?;
        Ok(Listing {
            ids: skipped.into_iter().map(|trial| trial.case).collect(),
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
        let files: Vec<_> =
            paths.iter().map(String::as_str).chain(ids.iter().map(|id| file_of(id))).collect();
        let launch = |with_parents, sink: &mut dyn Sink| {
            let pattern = names.as_ref().map(|names| self.name_pattern(names, with_parents));
            self.launch(start, &files, pattern, sink).map(|followed| followed.closing)
        };
        let mut sink = Wanted::new(start, sink);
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
        format!("^(?:{})$", patterns.into_iter().collect::<Vec<_>>().join("|"))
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
        let is_wanted = |word: &&String| {
            let is_a_mode =
                self == Self::Vitest && ["run", "watch", "dev"].contains(&word.as_str());
            !(is_a_mode || UNWANTED.contains(&word.split('=').next().unwrap_or_default()))
        };
        let mut argv: Vec<_> = start.suite.command.iter().filter(is_wanted).cloned().collect();
        let absolute: BTreeSet<_> =
            paths.iter().map(|path| start.suite.folder.join(path).display().to_string()).collect();
        let (is_partial, is_serial) =
            (!paths.is_empty() || names.is_some(), start.focus.is_serial());
        match self {
            Self::Vitest => {
                argv.extend(absolute);
                argv.extend(strings([
                    "--run",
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
                    "--ci",
                    "--bail=0",
                    "--passWithNoTests",
                    "--testLocationInResults",
                    "--colors=false",
                ]));
                argv.extend(names.map(|names| format!("--testNamePattern={names}")));
                argv.extend(is_partial.then(|| "--coverage=false".to_owned()));
                argv.extend(is_serial.then(|| "--runInBand".to_owned()));
                argv.extend(absolute.iter().map(|path| format!("^{}(?:/|$)", escape(path))));
            }
            Self::Node => {
                let files = node_files(start, &mut argv, paths)?;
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

/// Takes the test files and reporters out of node's command, and returns the files to run. Versions
/// differ on globs and folders, so both are expanded here.
fn node_files(start: &Start, argv: &mut Vec<String>, paths: &[&str]) -> Result<Vec<String>> {
    let mut given = Vec::new();
    let mut words = argv
        .split_off(argv.iter().position(|word| word == "--test").map_or(argv.len(), |at| at + 1))
        .into_iter();
    while let Some(word) = words.next() {
        if word.starts_with("--test-reporter") {
            words.by_ref().take(usize::from(!word.contains('='))).for_each(drop);
        } else if NODE_OPTIONS_WITH_VALUES.contains(&word.as_str()) {
            argv.extend([word].into_iter().chain(words.next()));
        } else if word.starts_with('-') {
            argv.push(word);
        } else {
            given.push(word.trim_start_matches("./").to_owned());
        }
    }
    if given.is_empty() && paths.is_empty() {
        return Ok(given);
    }
    let globs = glob_set("command", &given)?;
    let is_under = |file: &str, folders: &[&str]| {
        folders.iter().any(|folder| Path::new(file).starts_with(folder))
    };
    let given: Vec<_> = given.iter().map(String::as_str).collect();
    let is_in_suite = |file: &str| {
        globs.is_match(file)
            || project::is_node_test(file)
                && (given.is_empty() || given == ["."] || is_under(file, &given))
    };
    let files = start.files().filter(|file| {
        paths.contains(file) || is_in_suite(file) && (paths.is_empty() || is_under(file, paths))
    });
    let files: Vec<_> = files.map(|file| format!("./{file}")).collect();
    if files.is_empty() {
        return Err(Problem::new(
            "unknown-case",
            "no test file for node is in the selection",
            "Check the paths, and those in the `test` script.",
        ));
    }
    Ok(files)
}

/// Text as a JavaScript regular expression.
fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| "\\^$.*+?()[]{}|/".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}
