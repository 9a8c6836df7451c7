//! Builds and starts the `cargo test` commands of one runner start.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::output::{Follower, Seen};
use crate::formats::Places;
use crate::model::Result;
use crate::process::{self, Ending, Finished};
use crate::runners::{Sink, Start, strings};

/// Time for listing tests, which may be needed after the deadline to name the one that hung.
const LISTING_TIME: Duration = Duration::from_secs(30);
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

/// Which tests an invocation runs. The default is all that the suite's command runs.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Cargo's options for targets.
    pub targets: BTreeSet<String>,
    pub names: BTreeSet<String>,
    pub exact: bool,
    pub one_at_a_time: bool,
}

/// The invocations of one start, which share its deadline.
pub struct Invoker<'a> {
    pub start: &'a Start<'a>,
    deadline: Instant,
    /// The suite's command, before and after its `--`.
    cargo_part: Vec<String>,
    harness_part: Vec<String>,
}

impl<'a> Invoker<'a> {
    pub fn new(start: &'a Start<'a>) -> Self {
        let mut parts = start
            .suite
            .command
            .splitn(2, |argument| argument == "--")
            .map(|part| {
                strings(
                    part.iter()
                        .filter(|argument| !UNWANTED_OPTIONS.contains(&argument.as_str())),
                )
            });
        Self {
            start,
            deadline: Instant::now() + start.timeout,
            cargo_part: parts.next().unwrap_or_default(),
            harness_part: parts.next().unwrap_or_default(),
        }
    }

    pub fn places(&self) -> Places<'a> {
        self.start.places()
    }

    pub fn runs_doctests(&self) -> bool {
        self.cargo_part.iter().any(|argument| argument == "--doc")
            || without_targets(&self.cargo_part) == self.cargo_part
    }

    /// How many tests run at once.
    pub fn threads(&self) -> usize {
        let arguments = self.harness_part.join("=");
        let given = arguments
            .split_once("--test-threads=")
            .and_then(|(_, rest)| rest.split('=').next()?.parse().ok());
        let given = given.or_else(|| std::env::var("RUST_TEST_THREADS").ok()?.parse().ok());
        given.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }

    pub fn test(&self, filter: &Filter, sink: &mut dyn Sink) -> Result<(Seen, Finished)> {
        self.invoke(self.argv(filter, "--no-fail-fast"), Duration::ZERO, sink)
    }

    pub fn build(&self) -> Result<(Seen, Finished)> {
        self.invoke(
            self.argv(&Filter::default(), "--no-run"),
            Duration::ZERO,
            &mut Vec::new(),
        )
    }

    pub fn list(&self, filter: &Filter) -> Result<Seen> {
        let mut argv = self.argv(filter, "--no-fail-fast");
        argv.push("--list".to_owned());
        Ok(self.invoke(argv, LISTING_TIME, &mut Vec::new())?.0)
    }

    fn argv(&self, filter: &Filter, mode: &str) -> Vec<String> {
        let mut argv = if filter.targets.is_empty() {
            self.cargo_part.clone()
        } else {
            without_targets(&self.cargo_part)
        };
        argv.extend(filter.targets.iter().cloned());
        argv.extend(strings([
            mode,
            "--message-format=json-render-diagnostics",
            "--",
        ]));
        argv.extend(self.harness_part.iter().cloned());
        if filter.one_at_a_time
            && !self
                .harness_part
                .iter()
                .any(|argument| argument.starts_with("--test-threads"))
        {
            argv.push("--test-threads=1".to_owned());
        }
        if filter.exact
            && !self
                .harness_part
                .iter()
                .any(|argument| argument == "--exact")
        {
            argv.push("--exact".to_owned());
        }
        // Only a custom harness can have a name that would be read as an option.
        argv.extend(
            filter
                .names
                .iter()
                .filter(|name| !name.starts_with('-'))
                .cloned(),
        );
        argv
    }

    fn invoke(
        &self,
        argv: Vec<String>,
        at_least: Duration,
        sink: &mut dyn Sink,
    ) -> Result<(Seen, Finished)> {
        let mut command = self.start.command(argv);
        command.timeout = self
            .deadline
            .saturating_duration_since(Instant::now())
            .max(at_least);
        for (name, value) in [
            ("QUIET", "false"),
            ("VERBOSE", "false"),
            ("COLOR", "never"),
            ("PROGRESS_WHEN", "never"),
        ] {
            command.set_env(&format!("CARGO_TERM_{name}"), value);
        }
        command.set_env("RUST_TEST_NOCAPTURE", "0");
        let mut follower = Follower::new(self.places(), sink);
        let mut finished = process::run(&command, &self.start.log, self.start.stop, &mut follower)?;
        if let Ending::TimedOut(limit) = &mut finished.ending {
            *limit = self.start.timeout;
        }
        let readable = finished
            .last_output
            .lines()
            .filter(|line| !line.starts_with(r#"{"reason":"#));
        finished.last_output = readable.collect::<Vec<_>>().join("\n");
        Ok((follower.finish(), finished))
    }
}

fn without_targets(argv: &[String]) -> Vec<String> {
    let mut kept = Vec::new();
    let mut arguments = argv.iter();
    while let Some(argument) = arguments.next() {
        let option = argument.split('=').next().unwrap_or_default();
        if NAMED_TARGETS.contains(&argument.as_str()) {
            arguments.next();
        } else if !NAMED_TARGETS.contains(&option) && !TARGET_GROUPS.contains(&option) {
            kept.push(argument.clone());
        }
    }
    kept
}
