//! `cargo nextest`. An id is `PACKAGE::BINARY::NAME`.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Instant;

use serde::Deserialize;
use serde_json::Value;

use super::options::{drop_flags, take_with_values};
use super::{Closing, Folder, Listing, Pace, Runner, Sink, Start, strings, with_last_output};
use crate::formats::{OUTPUT_BYTES, Places, rust_panic};
use crate::model::{FailureKind, Outcome, Problem, Result, Trial, text};
use crate::process::{self, BothEnds, Command, Ending, Finished, Lines, Observer, Stop};

const LONGEST_LINE: usize = 64 * 1024;
const LONGEST_LISTING: usize = 64 << 20;
const EXIT_BUILD_FAILED: i32 = 101;

pub struct Nextest;

impl Runner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn detects(&self, folder: &Folder) -> bool {
        folder.has("Cargo.toml")
            && folder.has(".config/nextest.toml")
            && which::which("cargo-nextest").is_ok()
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["cargo", "nextest", "run", "--workspace"])
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn list(&self, start: &Start, _wanted: &[&str]) -> Result<Listing> {
        let argv = start
            .suite
            .command
            .iter()
            .map(|word| if word == "run" { "list" } else { word });
        let mut output = BothEnds::new(LONGEST_LISTING);
        let finished = process::run(
            &command(start, argv.chain(["--message-format=json"])),
            &start.log,
            start.stop,
            &mut output,
        )?;
        let output = output.into_text();
        let listing: Value = output
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok())
            .unwrap_or_default();
        let suites = listing["rust-suites"]
            .as_object()
            .into_iter()
            .flat_map(|suites| suites.values());
        let ids = suites.flat_map(|suite| {
            let [package, binary] =
                ["package-name", "binary-name"].map(|key| suite[key].as_str().unwrap_or_default());
            suite["testcases"]
                .as_object()
                .into_iter()
                .flat_map(move |tests| {
                    tests
                        .keys()
                        .map(move |test| format!("{package}::{binary}::{test}"))
                })
        });
        Ok(Listing {
            ids: ids.collect(),
            problem: build_problem(&output, &finished)?,
        })
    }

    fn run(&self, start: &Start, sink: &mut dyn Sink) -> Result<Closing> {
        let (paths, ids) = start.wanted();
        let filters: Vec<_> = ids
            .iter()
            .map(|id| filter_for_id(id))
            .chain(paths.iter().map(|path| filter_for_path(start, path)))
            .collect();
        let options = [
            "--no-fail-fast",
            "--retries=0",
            "--no-tests=pass",
            "--message-format=libtest-json",
            "--success-output=immediate",
            "--failure-output=never",
            "--status-level=pass",
        ];
        let mut given = start.suite.command.clone();
        drop_flags(&mut given, &["--no-fail-fast"]);
        take_with_values(&mut given, &["--retries", "--no-tests", "--status-level"]);
        take_with_values(
            &mut given,
            &["--message-format", "--success-output", "--failure-output"],
        );
        if start.focus.is_serial() {
            take_with_values(&mut given, &["--test-threads", "-j"]);
        }
        // nextest runs what any one filterset has.
        let own = take_with_values(&mut given, &["-E", "--filterset", "--filter-expr"]).join(" | ");
        let filters = match (own.is_empty(), filters.is_empty()) {
            (true, _) => filters,
            (_, true) => vec![own],
            _ => filters
                .iter()
                .map(|filter| format!("({own}) & ({filter})"))
                .collect(),
        };
        let mut command = command(start, given.iter().map(String::as_str).chain(options));
        command
            .argv
            .extend(filters.iter().map(|filter| format!("--filterset={filter}")));
        command.argv.extend(
            start
                .focus
                .is_serial()
                .then(|| "--test-threads=1".to_owned()),
        );
        let mut follower = Follower {
            lines: Lines::new(LONGEST_LINE),
            places: start.places(),
            sink,
            seen: Seen::default(),
            other: BothEnds::new(OUTPUT_BYTES),
            deadline: Instant::now() + start.timeout,
            stop: start.stop,
        };
        let mut closing = Closing::new(process::run(
            &command,
            &start.log,
            start.stop,
            &mut follower,
        )?);
        let Follower {
            mut seen,
            sink,
            other,
            ..
        } = follower;
        seen.settle_pass(sink);
        seen.passed
            .drain(..)
            .for_each(|id| sink.trial(Trial::new(id, Outcome::Pass)));
        // An ignored test is announced as started, and often no more is said of it.
        if seen.has_summary && !seen.is_ending && seen.results == seen.summed_up {
            let ignored = std::mem::take(&mut seen.running).into_iter();
            let is_whole = paths.is_empty() && ids.is_empty();
            let ignored = ignored.filter(|id| is_whole || ids.contains(id));
            ignored.for_each(|id| sink.trial(Trial::new(id, Outcome::Skip)));
        }
        for id in &seen.running {
            closing
                .cut_off(id, closing.finished.ending, &seen.pace)
                .into_iter()
                .for_each(|trial| sink.trial(trial));
        }
        closing.closed = seen.has_summary && seen.running.is_empty();
        closing
            .problems
            .extend(build_problem(&other.into_text(), &closing.finished)?);
        closing.wrote.paths.extend(
            start
                .workspace
                .relative(&start.suite.folder.join("Cargo.lock")),
        );
        Ok(closing)
    }
}

fn command<'a>(start: &Start, argv: impl Iterator<Item = &'a str>) -> Command {
    let mut command = start.command(strings(argv));
    command.set_env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1");
    command.set_env("CARGO_TERM_COLOR", "never");
    command
}

fn build_problem(output: &str, finished: &Finished) -> Result<Option<Problem>> {
    if output.contains("no such command: `nextest`") {
        return Err(process::cannot_start(
            "cargo nextest",
            "it is not installed",
        ));
    }
    let message = match output.find("\nerror") {
        Some(at) => format!("the tests do not build:{}", text::clip(&output[at..], 2500)),
        None => with_last_output("the tests do not build", finished),
    };
    Ok((finished.ending == Ending::Exited(EXIT_BUILD_FAILED))
        .then(|| Problem::new("build-failed", message, "Fix the build, then run again.")))
}

fn filter_for_id(id: &str) -> String {
    let escaped = id.splitn(3, "::").map(|part| {
        part.replace('\\', "\\\\")
            .replace(')', "\\)")
            .replace(',', "\\,")
    });
    let terms = ["package", "binary", "test"]
        .iter()
        .zip(escaped)
        .map(|(set, name)| format!("{set}(={name})"));
    terms.collect::<Vec<_>>().join(" & ")
}

/// The package that holds a path, narrowed to an integration test or a module where it names one.
fn filter_for_path(start: &Start, path: &str) -> String {
    let path = start.suite.folder.join(path);
    let package = path.ancestors().find_map(|folder| {
        let manifest: toml::Value =
            toml::from_str(&std::fs::read_to_string(folder.join("Cargo.toml")).ok()?).ok()?;
        Some((
            manifest.get("package")?.get("name")?.as_str()?.to_owned(),
            path.strip_prefix(folder).ok()?.with_extension(""),
        ))
    });
    let Some((package, inside)) = package else {
        return "all()".to_owned();
    };
    let parts: Vec<_> = Path::iter(&inside)
        .filter_map(|part| part.to_str())
        .filter(|part| !["lib", "main", "mod"].contains(part))
        .collect();
    match &parts[..] {
        ["tests"] => format!("package(={package}) & kind(test)"),
        ["src", "bin"] => format!("package(={package}) & kind(bin)"),
        ["tests", binary, ..] | ["src", "bin", binary, ..] => {
            filter_for_id(&format!("{package}::{binary}"))
        }
        ["src", modules @ ..] if !modules.is_empty() => {
            format!(
                "package(={package}) & test(/^{}::/)",
                regex::escape(&modules.join("::"))
            )
        }
        _ => format!("package(={package})"),
    }
}

#[derive(Deserialize)]
struct Event {
    event: String,
    name: String,
    #[serde(default)]
    stdout: String,
}

#[derive(Default)]
struct Seen {
    running: BTreeSet<String>,
    /// Passes that wait to be checked against the test's own output.
    passed: Vec<String>,
    /// The test whose output is being printed: its package, its name, and whether libtest began and closed.
    printing: Option<(String, String, bool, bool)>,
    exited_early: HashSet<(String, String)>,
    /// Our TERM may be on its way. It can end a test before nextest hears of it.
    is_ending: bool,
    pace: Pace,
    has_summary: bool,
    /// How many tests have passed or failed, and how many the summary says have run.
    results: usize,
    summed_up: usize,
}

struct Follower<'a> {
    lines: Lines,
    places: Places<'a>,
    sink: &'a mut dyn Sink,
    seen: Seen,
    other: BothEnds,
    deadline: Instant,
    stop: &'a Stop,
}

impl Observer for Follower<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.seen.is_ending = Instant::now() >= self.deadline || self.stop.reason().is_some();
        self.lines.push(bytes, |line| {
            match line.strip_prefix(r#"{"type":"test","#) {
                Some(_) => self.seen.event(line, &self.places, self.sink),
                None => {
                    self.other.push(format!("{line}\n").as_bytes());
                    self.seen.status_line(line, self.sink);
                }
            }
        });
    }

    fn tick(&mut self) -> Result<()> {
        self.sink.flush()
    }
}

impl Seen {
    fn event(&mut self, line: &str, places: &Places, sink: &mut dyn Sink) {
        // A line that lost its middle is not JSON, and still starts with its event and name.
        let start_only = || {
            Some(Event {
                stdout: line.replace("\\n", "\n"),
                ..serde_json::from_str(&format!("{}}}", line.split_once(r#","exec_time""#)?.0))
                    .ok()?
            })
        };
        let Some(event) = serde_json::from_str::<Event>(line).ok().or_else(start_only) else {
            return;
        };
        let id = event.name.replacen('$', "::", 1);
        self.running.remove(&id);
        self.results += usize::from(!["started", "ignored"].contains(&event.event.as_str()));
        match event.event.as_str() {
            "started" => _ = self.running.insert(id),
            "failed" if self.is_ending => _ = self.running.insert(id),
            "ignored" => sink.trial(Trial::new(id, Outcome::Skip)),
            "ok" if self.exited_early.iter().any(|test| is_same(&id, test)) => {
                sink.trial(exited(id))
            }
            "ok" => self.passed.push(id),
            _ => sink.trial(Trial {
                output: text::both_ends(&event.stdout, OUTPUT_BYTES),
                ..Trial::red(
                    id,
                    Outcome::Fail,
                    rust_panic::failure(&event.stdout, places),
                )
            }),
        }
    }

    /// nextest counts a test that exits with status 0 as passed. Its output then has no summary.
    fn status_line(&mut self, line: &str, sink: &mut dyn Sink) {
        let words: Vec<_> = line.split_whitespace().collect();
        match (&words[..], &mut self.printing) {
            (["PASS" | "LEAK", "[", .., binary, test], _) => {
                self.settle_pass(sink);
                self.pace.step();
                self.printing = Some((package_of(binary), (*test).to_owned(), false, false));
            }
            (["Starting", ..] | ["FAIL", "[", ..], _) if !self.has_summary && !self.is_ending => {
                self.pace.step()
            }
            (["running", "1", "test"], Some(printing)) => printing.2 = true,
            (["test", "result:", ..], Some(printing)) => printing.3 = true,
            (["Summary", "[", ..], _) => {
                let count = words.windows(2).find(|pair| pair[1].starts_with("test"));
                self.summed_up = count
                    .and_then(|pair| pair[0].parse().ok())
                    .unwrap_or(usize::MAX);
                self.has_summary = true;
            }
            _ => {}
        }
    }

    fn settle_pass(&mut self, sink: &mut dyn Sink) {
        let Some((package, name, began, closed)) = self.printing.take() else {
            return;
        };
        let test = (package, name);
        let id = self
            .passed
            .iter()
            .position(|id| is_same(id, &test))
            .map(|index| self.passed.remove(index));
        match id {
            Some(id) if began && !closed => sink.trial(exited(id)),
            Some(id) => sink.trial(Trial::new(id, Outcome::Pass)),
            None => self.exited_early.extend((began && !closed).then_some(test)),
        }
    }
}

fn package_of(binary_id: &str) -> String {
    binary_id.split("::").next().unwrap_or_default().to_owned()
}

fn is_same(id: &str, (package, name): &(String, String)) -> bool {
    matches!(id.splitn(3, "::").collect::<Vec<_>>()[..], [its_package, _, its_name] if its_package == package && its_name == name)
}

fn exited(id: String) -> Trial {
    Trial::red(
        id,
        Outcome::Error,
        crate::model::Failure::new(
            FailureKind::Crash,
            "its process exited with status 0 before the test ended",
        ),
    )
}
