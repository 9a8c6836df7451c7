//! Builds and starts the `cargo test` commands of one invocation.

use std::time::{Duration, Instant};

use super::filters::Filter;
use super::output::{CargoOutput, OutputParser};
use super::snapshots;
use crate::analysis::formats::Places;
use crate::base::process::{Ending, Finished};
use crate::base::types::Result;
use crate::engine::runners::options::{fit_on_a_command_line, option_name};
use crate::engine::runners::outcome::hide_lines_starting;
use crate::engine::runners::{Invocation, Sink, strings};

/// Time for listing tests, which may be needed after the deadline to name the one that hung.
const MIN_LISTING_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps the user's settings from changing the output that is parsed.
const ENVIRONMENT: &[(&str, &str)] = &[
    ("CARGO_TERM_QUIET", "false"),
    ("CARGO_TERM_VERBOSE", "false"),
    ("CARGO_TERM_COLOR", "never"),
    ("CARGO_TERM_PROGRESS_WHEN", "never"),
    ("RUST_TEST_NOCAPTURE", "0"),
];
/// These hide or change the lines that say which target is running, and why a test failed.
const UNWANTED_OPTIONS: &[&str] = &[
    "-q",
    "--quiet",
    "-v",
    "-vv",
    "--verbose",
    "--no-fail-fast",
    "--nocapture",
    "--no-capture",
];
const TARGET_GROUPS: &[&str] = &[
    "--lib",
    "--bins",
    "--tests",
    "--examples",
    "--benches",
    "--all-targets",
    "--doc",
];
const NAMED_TARGETS: &[&str] = &["--bin", "--test", "--example", "--bench"];

/// The commands of one invocation, which share its deadline.
pub struct CargoCommands<'a> {
    invocation: &'a Invocation<'a>,
    deadline: Instant,
    /// The suite's command before its `--`.
    cargo_part: Vec<String>,
    /// What follows the `--`, which goes to each test binary.
    harness_part: Vec<String>,
}

impl<'a> CargoCommands<'a> {
    pub fn new(invocation: &'a Invocation<'a>) -> Self {
        let mut command = invocation.suite.command.clone();
        command.retain(|word| !UNWANTED_OPTIONS.contains(&word.as_str()));
        let mut parts = command.splitn(2, |word| word == "--");
        Self {
            invocation,
            deadline: Instant::now() + invocation.timeout,
            cargo_part: parts.next().unwrap_or_default().to_vec(),
            harness_part: parts.next().unwrap_or_default().to_vec(),
        }
    }

    pub fn places(&self) -> Places<'a> {
        self.invocation.places()
    }

    pub fn runs_only_doctests(&self) -> bool {
        self.cargo_part.iter().any(|word| word == "--doc")
    }

    /// Whether cargo starts no further target after one that failed.
    pub fn fails_fast(&self) -> bool {
        self.invocation.switches.fail_fast
    }

    /// Cargo runs doctests when it is asked to, or when it is given no targets.
    pub fn runs_doctests(&self) -> bool {
        self.runs_only_doctests() || without_targets(&self.cargo_part) == self.cargo_part
    }

    /// How many tests run at once.
    pub fn threads(&self) -> usize {
        let mut words = self.harness_part.iter().flat_map(|word| word.split('='));
        words
            .find(|word| *word == "--test-threads")
            .and_then(|_| words.next()?.parse().ok())
            .or_else(|| {
                self.invocation
                    .suite
                    .variable("RUST_TEST_THREADS")?
                    .to_str()?
                    .parse()
                    .ok()
            })
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub fn test(&self, filter: &Filter, sink: &mut dyn Sink) -> Result<(CargoOutput, Finished)> {
        let mode = (!self.fails_fast()).then_some("--no-fail-fast");
        let argv = self.argv(filter, mode);
        self.execute(argv, self.time_left(), sink)
    }

    pub fn build(&self) -> Result<(CargoOutput, Finished)> {
        let argv = self.argv(&Filter::default(), Some("--no-run"));
        self.execute(argv, self.time_left(), &mut Vec::new())
    }

    pub fn list(&self, filter: &Filter) -> Result<(CargoOutput, Finished)> {
        let mut argv = self.argv(filter, Some("--no-fail-fast"));
        argv.push("--list".to_owned());
        let timeout = self.time_left().max(MIN_LISTING_TIMEOUT);
        self.execute(argv, timeout, &mut Vec::new())
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn argv(&self, filter: &Filter, mode: Option<&str>) -> Vec<String> {
        let mut argv = if filter.targets.is_empty() {
            self.cargo_part.clone()
        } else {
            without_targets(&self.cargo_part)
        };
        argv.extend(strings(&filter.targets));
        argv.extend(strings(mode));
        argv.extend(strings(["--message-format=json-render-diagnostics", "--"]));
        argv.extend(strings(&self.harness_part));
        if filter.one_at_a_time && !self.harness_has("--test-threads") {
            argv.push("--test-threads=1".to_owned());
        }
        if filter.exact && !self.harness_has("--exact") {
            argv.push("--exact".to_owned());
        }
        // Only a custom harness can have a name that would be read as an option.
        let has_an_option = filter.names.iter().any(|name| name.starts_with('-'));
        // With no names the whole targets run, and the results are filtered.
        if !has_an_option && fit_on_a_command_line(&filter.names) {
            argv.extend(strings(&filter.names));
        }
        argv
    }

    fn harness_has(&self, option: &str) -> bool {
        self.harness_part
            .iter()
            .any(|word| option_name(word) == option)
    }

    fn execute(
        &self,
        argv: Vec<String>,
        timeout: Duration,
        sink: &mut dyn Sink,
    ) -> Result<(CargoOutput, Finished)> {
        let mut command = self.invocation.command(argv);
        command.timeout = timeout;
        for (name, value) in ENVIRONMENT {
            command.set_env(name, value);
        }
        snapshots::update_if_asked(self.invocation, &mut command);
        let mut parser = OutputParser::new(self.places(), sink);
        let mut finished = self.invocation.execute(&command, &mut parser)?;
        // A reply names the deadline that the user set, and not what was left of it.
        if let Ending::TimedOut(limit) = &mut finished.ending {
            *limit = self.invocation.timeout;
        }
        hide_lines_starting(r#"{"reason":"#, &mut finished);
        Ok((parser.finish(), finished))
    }
}

fn without_targets(argv: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut words = argv.iter();
    while let Some(word) = words.next() {
        let option = option_name(word);
        if NAMED_TARGETS.contains(&word.as_str()) {
            // The target's name follows.
            words.next();
        } else if !NAMED_TARGETS.contains(&option) && !TARGET_GROUPS.contains(&option) {
            kept.push(word.clone());
        }
    }
    kept
}
