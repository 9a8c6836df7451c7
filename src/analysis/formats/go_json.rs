//! The events of `go test -json`. An id is `IMPORT-PATH::TestName/subtest`.
//!
//! Packages run side by side, so each keeps its own running tests and their output. The cases are
//! the tests with no subtests, and any parent or package that failed although nothing in it did. A
//! test that is still running when its package ends has crashed the binary.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::go_build::{BuildOutput, unbuilt_package};
use super::go_failure::{self, PANIC_STARTS};
use super::{OUTPUT_BYTES, Places, starts_with_any};
use crate::base::types::{BothEnds, Counts, FailureKind, Outcome, RunnerId, RunnerTrial};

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

/// Where the packages under an import path lie.
pub struct Module {
    pub import_path: String,
    /// From the folder that go ran in.
    pub folder: String,
}

pub struct Stream<'a> {
    places: Places<'a>,
    /// Known when this is a run of ours.
    modules: Option<&'a [Module]>,
    packages: BTreeMap<String, Package>,
    build_output: BuildOutput,
    /// Every test's result, parents included. A test that never ended is an error.
    pub records: Counts,
    /// The cases that are ready, for the caller to take.
    pub cases: Vec<RunnerTrial>,
    /// Packages that stopped before their last test.
    pub cut_short: Vec<String>,
    pub has_events: bool,
}

/// A package that had no result when the stream ended.
pub struct OpenPackage {
    pub name: String,
    pub running: Vec<RunnerId>,
    output: String,
}

struct Package {
    running: BTreeMap<String, RunningTest>,
    /// All of its output, since a panic or a time-out may be attached to any test.
    output: BothEnds,
    /// The latest failure, held because a subtest's panic is printed under its parent.
    held: Option<FailedTest>,
    has_red: bool,
    has_panicked: bool,
    is_unbuilt: bool,
}

struct RunningTest {
    output: BothEnds,
    is_paused: bool,
    /// Go said in words that it passed, which it does not for a test that ends the process.
    said_pass: bool,
    passed_in_mid_line: bool,
    has_subtests: bool,
    has_red_subtest: bool,
}

struct FailedTest {
    id: RunnerId,
    output: String,
}

impl<'a> Stream<'a> {
    pub fn new(places: Places<'a>, modules: Option<&'a [Module]>) -> Self {
        Self {
            places,
            modules,
            packages: BTreeMap::new(),
            build_output: BuildOutput::new(),
            records: Counts::default(),
            cases: Vec::new(),
            cut_short: Vec::new(),
            has_events: false,
        }
    }

    /// Returns whether the line started a test.
    pub fn line(&mut self, line: &str) -> bool {
        let Ok(event) = serde_json::from_str::<Event>(line) else {
            self.plain_line(line);
            return false;
        };
        self.has_events = true;
        if event.action.starts_with("build-") {
            self.build_output.add(event.import_path, &event.output);
            return false;
        }
        let package = self.packages.entry(event.package.clone()).or_default();
        package.output.push(event.output.as_bytes());
        package.has_panicked |= starts_with_any(&event.output, PANIC_STARTS);
        package.is_unbuilt |= unbuilt_package(&event.output) == Some(&event.package);
        match event.outcome() {
            Some(outcome) if event.test.is_empty() => self.end_package(&event, outcome),
            Some(outcome) => self.end_test(&event, outcome),
            None if event.action == "output" => package.note_output(&event),
            None if !event.test.is_empty() => package.note_progress(&event),
            None => {}
        }
        event.action == "run"
    }

    fn plain_line(&mut self, line: &str) {
        let Some(package) = unbuilt_package(line) else {
            return self.build_output.add_plain(line);
        };
        self.has_events = true;
        self.packages.remove(package);
        let output = format!("{}{line}", self.build_output.of(package));
        self.push_red(package.into(), output, Some(FailureKind::Load));
    }

    /// Ends the stream, and returns the packages that never closed.
    pub fn finish(&mut self) -> Vec<OpenPackage> {
        let mut open = Vec::new();
        for (name, package) in std::mem::take(&mut self.packages) {
            let running = package.in_progress(&name);
            self.hand_over(package.held);
            let output = package.output.into_text();
            open.push(OpenPackage {
                name,
                running,
                output,
            });
        }
        open
    }

    /// Reports the tests that were running when their package's output ended.
    pub fn blame_running_tests(&mut self, package: &OpenPackage) {
        self.push_crashes(&package.running, &package.output);
    }

    fn push_crashes(&mut self, ids: &[RunnerId], output: &str) {
        self.records.add(Outcome::Error, ids.len());
        for id in ids {
            self.push_red(id.clone(), output.to_owned(), Some(FailureKind::Crash));
        }
    }

    fn end_test(&mut self, event: &Event, outcome: Outcome) {
        let Some(package) = self.packages.get_mut(&event.package) else {
            return;
        };
        let test = package.running.remove(&event.test).unwrap_or_default();
        // Only a run of ours is sure to have kept the output that confirms a pass.
        if outcome == Outcome::Pass && !test.said_pass && self.modules.is_some() {
            package.running.insert(event.test.clone(), test);
            return;
        }
        self.records.add(outcome, 1);
        let mut output = String::new();
        if outcome.is_red() {
            package.note_red(&event.test);
            output = test.output.into_text();
        }
        let id = RunnerId::new(&event.package, &event.test);
        if test.has_red_subtest {
            if let Some(subtest) = &mut package.held {
                subtest.output += &output;
            }
        } else if outcome.is_red() {
            let earlier = package.held.replace(FailedTest { id, output });
            self.hand_over(earlier);
        } else if !test.has_subtests {
            self.cases.push(RunnerTrial {
                duration_ms: event.elapsed.map(|seconds| (seconds * 1000.0) as u64),
                ..RunnerTrial::new(id, outcome)
            });
        }
    }

    fn end_package(&mut self, event: &Event, outcome: Outcome) {
        self.end_tests_that_said_pass(&event.package);
        let Some(package) = self.packages.remove(&event.package) else {
            return;
        };
        let unfinished = package.in_progress(&event.package);
        self.hand_over(package.held);
        let output = package.output.into_text();
        self.push_crashes(&unfinished, &output);
        if !unfinished.is_empty() || package.has_panicked && outcome.is_red() {
            self.cut_short.push(event.package.clone());
        }
        if outcome.is_red() && !package.has_red && unfinished.is_empty() {
            let output = if !event.failed_build.is_empty() {
                self.build_output.of(&event.failed_build) + &output
            } else if package.is_unbuilt {
                self.build_output.of(&event.package) + &output
            } else {
                output
            };
            let id = RunnerId::from(event.package.as_str());
            self.push_red(id, output, Some(FailureKind::Load));
        }
    }

    /// Before Go 1.20, a test whose output does not end with a line break gets no event for its pass.
    fn end_tests_that_said_pass(&mut self, import_path: &str) {
        let Some(package) = self.packages.get_mut(import_path) else {
            return;
        };
        for (name, test) in package
            .running
            .extract_if(.., |_, test| test.passed_in_mid_line)
        {
            self.records.add(Outcome::Pass, 1);
            if !test.has_subtests {
                let id = RunnerId::new(import_path, &name);
                self.cases.push(RunnerTrial::new(id, Outcome::Pass));
            }
        }
    }

    fn hand_over(&mut self, failed: Option<FailedTest>) {
        if let Some(test) = failed {
            self.push_red(test.id, test.output, None);
        }
    }

    /// With a `kind` the case is an error. Without one it is a test that go itself said failed.
    fn push_red(&mut self, id: RunnerId, output: String, kind: Option<FailureKind>) {
        let folder = folder_of(id.container(), self.modules.unwrap_or_default());
        let failure = go_failure::failure(&output, kind, &folder, &self.places);
        let outcome = match kind {
            Some(_) => Outcome::Error,
            None => Outcome::Fail,
        };
        self.cases.push(RunnerTrial {
            output,
            ..RunnerTrial::red(id, outcome, failure)
        });
    }
}

impl Event {
    fn outcome(&self) -> Option<Outcome> {
        match self.action.as_str() {
            "pass" => Some(Outcome::Pass),
            "fail" => Some(Outcome::Fail),
            "skip" => Some(Outcome::Skip),
            _ => None,
        }
    }
}

impl Package {
    fn note_output(&mut self, event: &Event) {
        if let Some(test) = self.running.get_mut(&event.test) {
            test.said_pass |= event.output.contains("--- PASS: ");
            let verdict = event.output.find(&format!("--- PASS: {} (", event.test));
            test.passed_in_mid_line |=
                verdict.is_some_and(|at| !event.output[..at].trim().is_empty());
            test.output.push(event.output.as_bytes());
        }
    }

    /// A test has started, paused or gone on.
    fn note_progress(&mut self, event: &Event) {
        for name in parents(&event.test) {
            if let Some(parent) = self.running.get_mut(name) {
                parent.has_subtests = true;
            }
        }
        let test = self.running.entry(event.test.clone()).or_default();
        test.is_paused = event.action == "pause";
    }

    fn note_red(&mut self, test: &str) {
        self.has_red = true;
        for name in parents(test) {
            if let Some(parent) = self.running.get_mut(name) {
                parent.has_red_subtest = true;
            }
        }
    }

    /// The innermost tests that are running, and not waiting for their turn.
    fn in_progress(&self, import_path: &str) -> Vec<RunnerId> {
        self.running
            .iter()
            .filter(|(name, test)| !test.is_paused && !self.has_running_subtest(name))
            .map(|(name, _)| RunnerId::new(import_path, name))
            .collect()
    }

    fn has_running_subtest(&self, test: &str) -> bool {
        self.running
            .keys()
            .any(|other| parents(other).any(|parent| parent == test))
    }
}

impl Default for Package {
    fn default() -> Self {
        Self {
            running: BTreeMap::new(),
            output: BothEnds::new(OUTPUT_BYTES),
            held: None,
            has_red: false,
            has_panicked: false,
            is_unbuilt: false,
        }
    }
}

impl Default for RunningTest {
    fn default() -> Self {
        Self {
            output: BothEnds::new(OUTPUT_BYTES),
            is_paused: false,
            said_pass: false,
            passed_in_mid_line: false,
            has_subtests: false,
            has_red_subtest: false,
        }
    }
}

pub fn is_event(line: &str) -> bool {
    serde_json::from_str::<Event>(line).is_ok()
}

/// A package's folder, by the module with the longest import path that holds it.
fn folder_of(package: &str, modules: &[Module]) -> String {
    let within = modules.iter().filter_map(|module| {
        let inside = Path::new(package).strip_prefix(&module.import_path).ok()?;
        Some((module, inside))
    });
    within
        .max_by_key(|(module, _)| module.import_path.len())
        .map(|(module, inside)| Path::new(&module.folder).join(inside).display().to_string())
        .unwrap_or_default()
}

/// `A` and `A/b`, for `A/b/c`.
fn parents(test: &str) -> impl Iterator<Item = &str> {
    test.match_indices('/').map(|(end, _)| &test[..end])
}
