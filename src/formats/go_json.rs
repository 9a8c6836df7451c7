//! The events of `go test -json`. An id is `IMPORT-PATH::TestName/subtest`.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{Fault, OUTPUT_BYTES, Places, ReportReader, VALUE_BYTES, for_each_line, trace};
use crate::model::{Counts, Failure, FailureKind, Outcome, Result, Trial, text};
use crate::process::BothEnds;

static LOG_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^\s*(\S+\.go):([0-9]+)(?::[0-9]+)?: ?(.*(?:\n {8}.*)*)")
        .expect("the pattern is valid")
});

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    import_path: String,
    failed_build: String,
    test: String,
    output: String,
    elapsed: Option<f64>,
}

struct Running {
    output: BothEnds,
    is_paused: bool,
    /// Go said in words that it passed, which it does not for a test that ends the process.
    said_pass: bool,
    has_subtests: bool,
    has_red_subtest: bool,
}

impl Default for Running {
    fn default() -> Self {
        Self {
            output: BothEnds::new(OUTPUT_BYTES),
            is_paused: false,
            said_pass: false,
            has_subtests: false,
            has_red_subtest: false,
        }
    }
}

struct Package {
    running: BTreeMap<String, Running>,
    /// All of its output, since a panic or a time-out may be attached to any test.
    output: BothEnds,
    /// A failed subtest, held because its panic is printed under its parent.
    held: Option<(String, String)>,
    has_red: bool,
    has_panicked: bool,
}

pub struct Stream<'a> {
    places: Places<'a>,
    /// The import path of the folder that go ran in, when this is a run of ours.
    module: Option<&'a str>,
    packages: BTreeMap<String, Package>,
    build_output: HashMap<String, BothEnds>,
    /// Every test's result, parents included.
    pub records: Counts,
    /// Leaves, and parents or packages that failed on their own.
    pub cases: Vec<Trial>,
    /// Packages that stopped before their last test.
    pub cut_short: Vec<String>,
    pub has_events: bool,
}

impl<'a> Stream<'a> {
    pub fn new(places: Places<'a>, module: Option<&'a str>) -> Self {
        Self {
            places,
            module,
            packages: BTreeMap::new(),
            build_output: HashMap::new(),
            records: Counts::default(),
            cases: Vec::new(),
            cut_short: Vec::new(),
            has_events: false,
        }
    }

    /// Returns whether the line started a test. Lines that are not events are left to the log.
    pub fn line(&mut self, line: &str) -> bool {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            return false;
        };
        self.has_events = true;
        if event.action.starts_with("build-") {
            let output = self
                .build_output
                .entry(event.import_path)
                .or_insert_with(|| BothEnds::new(OUTPUT_BYTES));
            output.push(event.output.as_bytes());
            return false;
        }
        let new = || Package {
            running: BTreeMap::new(),
            output: BothEnds::new(OUTPUT_BYTES),
            held: None,
            has_red: false,
            has_panicked: false,
        };
        let package = self
            .packages
            .entry(event.package.clone())
            .or_insert_with(new);
        package.output.push(event.output.as_bytes());
        package.has_panicked |=
            event.output.starts_with("panic: ") || event.output.starts_with("fatal error: ");
        let outcome = [
            ("pass", Outcome::Pass),
            ("fail", Outcome::Fail),
            ("skip", Outcome::Skip),
        ]
        .into_iter()
        .find(|(word, _)| event.action == *word);
        match outcome {
            Some((_, outcome)) if event.test.is_empty() => self.end_package(&event, outcome),
            Some((_, outcome)) => self.end_test(&event, outcome),
            None if event.action == "output" => {
                if let Some(test) = package.running.get_mut(&event.test) {
                    test.said_pass |= event.output.contains("--- PASS: ");
                    test.output.push(event.output.as_bytes());
                }
            }
            None if !event.test.is_empty() => {
                parents(&event.test).for_each(|parent| {
                    package
                        .running
                        .get_mut(parent)
                        .into_iter()
                        .for_each(|parent| parent.has_subtests = true)
                });
                package.running.entry(event.test).or_default().is_paused = event.action == "pause";
            }
            None => {}
        }
        event.action == "run"
    }

    fn end_test(&mut self, event: &Event, outcome: Outcome) {
        let Some(package) = self.packages.get_mut(&event.package) else {
            return;
        };
        let test = package.running.remove(&event.test).unwrap_or_default();
        if outcome == Outcome::Pass && !test.said_pass && self.module.is_some() {
            package.running.insert(event.test.clone(), test);
            return;
        }
        self.records.add(outcome, 1);
        package.has_red |= outcome.is_red();
        for parent in parents(&event.test) {
            package
                .running
                .get_mut(parent)
                .into_iter()
                .for_each(|parent| parent.has_red_subtest |= outcome.is_red());
        }
        let output = if outcome.is_red() {
            test.output.into_text()
        } else {
            String::new()
        };
        if test.has_red_subtest {
            package
                .held
                .iter_mut()
                .for_each(|(_, held_output)| *held_output += &output);
        } else if outcome.is_red() {
            let earlier = package.held.replace((event.test.clone(), output));
            self.hand_over(&event.package, earlier);
        } else if !test.has_subtests {
            let duration_ms = event.elapsed.map(|seconds| (seconds * 1000.0) as u64);
            self.cases.push(Trial {
                duration_ms,
                ..Trial::new(format!("{}::{}", event.package, event.test), outcome)
            });
        }
    }

    fn hand_over(&mut self, package: &str, failed: Option<(String, String)>) {
        if let Some((test, output)) = failed {
            self.cases.push(self.red(
                package,
                format!("{package}::{test}"),
                Outcome::Fail,
                output,
                None,
            ));
        }
    }

    fn end_package(&mut self, event: &Event, outcome: Outcome) {
        let Some(package) = self.packages.remove(&event.package) else {
            return;
        };
        self.hand_over(&event.package, package.held);
        let output = package.output.into_text();
        let unfinished = in_progress(&package.running);
        for test in &unfinished {
            let id = format!("{}::{test}", event.package);
            self.cases.push(self.red(
                &event.package,
                id,
                Outcome::Error,
                output.clone(),
                Some(FailureKind::Crash),
            ));
        }
        if !unfinished.is_empty() || package.has_panicked && outcome.is_red() {
            self.cut_short.push(event.package.clone());
        }
        if outcome.is_red() && !package.has_red && unfinished.is_empty() {
            let built = self
                .build_output
                .get(&event.failed_build)
                .map(|output| output.clone().into_text());
            self.cases.push(self.red(
                &event.package,
                event.package.clone(),
                Outcome::Error,
                built.unwrap_or(output),
                Some(FailureKind::Load),
            ));
        }
    }

    /// Ends the stream. Returns the packages that never closed, with the tests running in each.
    pub fn finish(&mut self) -> Vec<(String, Vec<String>)> {
        let packages = std::mem::take(&mut self.packages).into_iter();
        packages
            .map(|(name, package)| {
                self.hand_over(&name, package.held);
                (name, in_progress(&package.running))
            })
            .collect()
    }

    fn red(
        &self,
        package: &str,
        id: String,
        outcome: Outcome,
        output: String,
        kind: Option<FailureKind>,
    ) -> Trial {
        let folder = self
            .module
            .and_then(|module| package.strip_prefix(module))
            .unwrap_or_default()
            .trim_start_matches('/');
        let locate = |file: &str, line| {
            self.places
                .location(&format!("./{folder}/{file}"), line)
                .or_else(|| self.places.location(file, line))
        };
        let panic = ["panic: ", "fatal error: "].iter().find_map(|start| {
            output
                .find(&format!("\n{start}"))
                .or(output.starts_with(start).then_some(0))
        });
        let logged: Vec<_> = LOG_LINE
            .captures_iter(&output)
            .filter(|_| kind != Some(FailureKind::Crash))
            .collect();
        let reports_a_failure = |found: &&regex::Captures| {
            let source = found[2]
                .parse()
                .ok()
                .and_then(|line| locate(&found[1], line))
                .and_then(|at| self.places.lines_of(&at.file).nth(at.line as usize - 1));
            source.is_none_or(|source| !source.contains(".Log"))
        };
        let mut failure = Failure::new(kind.unwrap_or(FailureKind::Exception), "");
        if let Some(from) = panic {
            let headline = output[from..]
                .trim_start()
                .lines()
                .next()
                .unwrap_or_default();
            failure.message = headline
                .split(" [recovered")
                .next()
                .unwrap_or_default()
                .to_owned();
            self.places.pin(
                &mut failure,
                trace::innermost_frame(&output[from..], &self.places),
            );
        } else if let Some(found) = logged.iter().find(reports_a_failure).or(logged.last()) {
            failure.message = text::clip(found[3].trim(), VALUE_BYTES);
            self.places.pin(
                &mut failure,
                found[2]
                    .parse()
                    .ok()
                    .and_then(|line| locate(&found[1], line)),
            );
            if kind.is_none() {
                trace::find_values(&mut failure, &[&found[3]]);
                failure.kind = if hands_on_an_error(&failure) {
                    FailureKind::Exception
                } else {
                    FailureKind::Assertion
                };
            }
        } else if kind == Some(FailureKind::Crash) {
            failure.message = "the test binary ended before this test had a result".to_owned();
        } else {
            let is_telling = |line: &&str| {
                !["=== ", "--- ", "FAIL", "# ", "exit status"]
                    .iter()
                    .any(|start| line.trim_start().starts_with(start))
            };
            let lines: Vec<_> = output.lines().filter(is_telling).collect();
            failure.message = text::clip(
                if lines.is_empty() {
                    "failed with no message".to_owned()
                } else {
                    lines.join("\n")
                }
                .trim(),
                VALUE_BYTES,
            );
        }
        Trial {
            output,
            ..Trial::red(id, outcome, failure)
        }
    }
}

/// Go has no exceptions. Its nearest is a test that gives up on an error it did not expect.
fn hands_on_an_error(failure: &Failure) -> bool {
    let source = failure.source_line.as_deref().unwrap_or_default();
    let compares = failure.expected.is_some()
        || [" want", "expected", "Expected"]
            .iter()
            .any(|word| source.replace("unexpected", "").contains(word));
    source.contains("err)") && !compares
}

fn parents(test: &str) -> impl Iterator<Item = &str> {
    test.match_indices('/').map(|(at, _)| &test[..at])
}

/// The innermost tests that were running, and not waiting for their turn.
fn in_progress(running: &BTreeMap<String, Running>) -> Vec<String> {
    let is_innermost = |name: &str| {
        !running
            .keys()
            .any(|other| parents(other).any(|parent| parent == name))
    };
    running
        .iter()
        .filter(|(name, test)| !test.is_paused && is_innermost(name))
        .map(|(name, _)| name.clone())
        .collect()
}

pub(super) fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut stream = Stream::new(reader.places, None);
    let mut unparsed_failure = None;
    let unreadable = for_each_line(source, |line| {
        // Before Go 1.24, a build failure is plain text in the stream.
        let is_damaged =
            || line.contains("\"Action\":\"fail\"") && serde_json::from_str::<Event>(line).is_err();
        if line.starts_with("FAIL") && line.ends_with(" failed]") || is_damaged() {
            unparsed_failure = Some(text::clip(line, 200));
        }
        stream.line(line);
        stream
            .cases
            .drain(..)
            .try_for_each(|trial| reader.case(trial, &[]))
    })?;
    let open = stream.finish();
    let unfinished = open
        .iter()
        .flat_map(|(package, tests)| tests.iter().map(move |test| format!("{package}::{test}")));
    let crashed = unfinished.map(|id| {
        Trial::red(
            id,
            Outcome::Error,
            Failure::new(FailureKind::Crash, "it started, and has no result"),
        )
    });
    stream
        .cases
        .drain(..)
        .chain(crashed)
        .try_for_each(|trial| reader.case(trial, &[]))?;
    for (outcome, count) in [
        (Outcome::Pass, stream.records.passed),
        (Outcome::Fail, stream.records.failed),
        (Outcome::Skip, stream.records.skipped),
    ] {
        reader.records.add(outcome, count);
    }
    Ok(unreadable.or(unparsed_failure).or(open
        .first()
        .map(|(package, _)| format!("it ends before the result of {package}"))))
}
