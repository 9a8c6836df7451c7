//! `go test`. An id is `IMPORT-PATH::TestName/subtest`.

use std::collections::BTreeSet;
use std::path::Path;

use super::options::{drop_flags, take_with_values};
use super::{
    Closing, Folder, Listing, Pace, Runner, Sink, Start, Wanted, strings, with_last_output,
};
use crate::formats::go_json::Stream;
use crate::model::{Location, Problem, Result, is_within, split_case_id, text};
use crate::process::{self, Lines, Observer};

const LONGEST_LINE: usize = 256 * 1024;
/// Options whose value may look like a package.
const TAKE_PATHS: &[&str] = &[
    "-C",
    "-coverpkg",
    "-coverprofile",
    "-cpuprofile",
    "-exec",
    "-memprofile",
    "-modfile",
    "-o",
    "-outputdir",
    "-overlay",
    "-trace",
];

pub struct Go;

impl Runner for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn detects(&self, folder: &Folder) -> bool {
        folder.has("go.mod")
            && folder
                .own_files(&["go.mod"])
                .any(|file| file.ends_with("_test.go"))
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["go", "test", "./..."])
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["go"]
    }

    /// Subtests are not known until they run, so a wanted one is listed under its parent.
    fn list(&self, start: &Start, wanted: &[&str]) -> Result<Listing> {
        let mut ids: Vec<_> = declared_tests(start, &module_of(start))
            .into_iter()
            .map(|(id, _)| id)
            .collect();
        let subtests = wanted.iter().flat_map(|name| {
            let test = name.rsplit_once("::").map_or(*name, |(_, test)| test);
            let parents = ids
                .iter()
                .filter(move |id| is_within(test, split_case_id(id).1));
            parents.map(move |id| format!("{}::{test}", split_case_id(id).0))
        });
        ids.extend(subtests.collect::<Vec<_>>());
        Ok(Listing { ids, problem: None })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let module = module_of(start);
        let (paths, ids) = start.wanted();
        let mut ids = ids.to_vec();
        if !paths.is_empty() {
            let is_selected = |file: &str| {
                paths.iter().any(|path| {
                    start
                        .workspace
                        .root()
                        .join(file)
                        .starts_with(start.suite.folder.join(path))
                })
            };
            ids.extend(
                declared_tests(start, &module)
                    .into_iter()
                    .filter(|(_, at)| is_selected(&at.file))
                    .map(|(id, _)| id),
            );
            if ids.is_empty() {
                return Ok(Closing {
                    closed: true,
                    ..Closing::new(Default::default())
                });
            }
        }
        let mut sink = Wanted::these(&ids, sink);
        let mut follower = Follower {
            lines: Lines::new(LONGEST_LINE),
            stream: Stream::new(start.places(), Some(&module)),
            pace: Pace::default(),
            sink: &mut sink,
        };
        let mut closing = Closing::new(process::run(
            &start.command(argv(start, &ids)),
            &start.log,
            start.stop,
            &mut follower,
        )?);
        let readable = closing
            .finished
            .last_output
            .lines()
            .filter(|line| !line.starts_with('{'));
        closing.finished.last_output = readable.collect::<Vec<_>>().join("\n");

        let open = follower.stream.finish();
        let declared = if open.is_empty() {
            Vec::new()
        } else {
            declared_tests(start, &module)
        };
        for id in open
            .iter()
            .flat_map(|(package, tests)| tests.iter().map(move |test| format!("{package}::{test}")))
        {
            if let Some(mut trial) = closing.cut_off(&id, closing.finished.ending, &follower.pace) {
                let place = declared
                    .iter()
                    .find(|(test, _)| *test == id || is_within(&id, test));
                trial.failure.get_or_insert_default().location = place.map(|(_, at)| at.clone());
                follower.stream.cases.push(trial);
            }
        }
        follower.tick()?;
        closing.closed = open.is_empty() && follower.stream.has_events;
        if !follower.stream.has_events && closing.finished.ending.exit_code().is_some() {
            let cause = with_last_output("go did not get as far as any package", &closing.finished);
            closing.problems.push(Problem::new(
                "build-failed",
                cause,
                "Fix the build, then run again.",
            ));
        } else if !follower.stream.cut_short.is_empty() {
            let cause = format!(
                "the test binary of {} ended early, so its later tests did not run",
                text::some_of(&follower.stream.cut_short, 3)
            );
            closing.problems.push(Problem::new(
                "ended-early",
                cause,
                "Fix the panic or the exit.",
            ));
        }
        closing.red_outside_selection = sink.dropped_red;
        Ok(closing)
    }
}

fn argv(start: &Start, ids: &[String]) -> Vec<String> {
    let mut argv = start.suite.command.clone();
    let for_the_tests = argv.split_off(
        argv.iter()
            .position(|it| it == "-args")
            .unwrap_or(argv.len()),
    );
    drop_flags(&mut argv, &["-failfast"]);
    // A benchmark has no result of its own.
    take_with_values(&mut argv, &["-bench"]);
    let mut is_a_value = false;
    argv.retain(|word| {
        let was_a_value = std::mem::replace(&mut is_a_value, TAKE_PATHS.contains(&word.as_str()));
        ids.is_empty() || was_a_value || !(word == "." || word.starts_with("./"))
    });
    let named = ids.iter().map(|id| id.split_once("::").unwrap_or((id, "")));
    argv.extend(
        named
            .clone()
            .map(|(package, _)| package.to_owned())
            .filter(|package| !package.starts_with('-'))
            .collect::<BTreeSet<_>>(),
    );
    // Without a count, a pass is replayed from the cache. The deadline is ours.
    argv.extend(strings(["-json", "-count=1", "-timeout=0"]));
    argv.extend(
        start
            .focus
            .is_serial()
            .then(|| strings(["-p=1", "-parallel=1"]))
            .into_iter()
            .flatten(),
    );
    if !ids.is_empty() && named.clone().all(|(_, test)| !test.is_empty()) {
        let exact = |test: &str| {
            test.split('/')
                .map(|level| format!("^{}$", regex::escape(level)))
                .collect::<Vec<_>>()
                .join("/")
        };
        let patterns: BTreeSet<_> = named.map(|(_, test)| exact(test)).collect();
        argv.push(format!(
            "-run={}",
            patterns.into_iter().collect::<Vec<_>>().join("|")
        ));
    }
    [argv, for_the_tests].concat()
}

/// The import path of the suite's folder.
fn module_of(start: &Start) -> String {
    let found = start.suite.folder.ancestors().find_map(|folder| {
        let manifest = std::fs::read_to_string(folder.join("go.mod")).ok()?;
        let module = manifest
            .lines()
            .find_map(|line| line.trim().strip_prefix("module"))?
            .split_whitespace()
            .next()?
            .trim_matches('"')
            .to_owned();
        Some(Path::new(&module).join(start.suite.folder.strip_prefix(folder).ok()?))
    });
    found
        .unwrap_or_default()
        .to_string_lossy()
        .trim_end_matches('/')
        .to_owned()
}

/// The top-level tests that the suite's files declare, and where.
fn declared_tests(start: &Start, module: &str) -> Vec<(String, Location)> {
    let (places, mut tests) = (start.places(), Vec::new());
    for path in start.files().filter(|file| file.ends_with("_test.go")) {
        let package = path
            .rsplit_once('/')
            .map_or(module.to_owned(), |(folder, _)| {
                format!("{module}/{folder}")
            });
        let Some(file) = places.file(path) else {
            continue;
        };
        for (line, source) in (1..).zip(places.lines_of(&file)) {
            let name = source
                .strip_prefix("func ")
                .and_then(|rest| rest.split('(').next())
                .unwrap_or_default();
            if name != "TestMain"
                && ["Test", "Fuzz", "Example"]
                    .iter()
                    .any(|start| name.starts_with(start))
            {
                tests.push((
                    format!("{package}::{name}"),
                    Location {
                        file: file.clone(),
                        line,
                    },
                ));
            }
        }
    }
    tests
}

struct Follower<'a> {
    lines: Lines,
    stream: Stream<'a>,
    pace: Pace,
    sink: &'a mut dyn Sink,
}

impl Observer for Follower<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            if self.stream.line(line) {
                self.pace.step();
            }
        });
    }

    fn tick(&mut self) -> Result<()> {
        self.stream
            .cases
            .drain(..)
            .for_each(|trial| self.sink.trial(trial));
        self.sink.flush()
    }
}
