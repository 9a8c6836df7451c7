//! `cargo nextest`. An id is `PACKAGE::BINARY::NAME`.

mod filterset;
mod output;

use serde_json::Value;

use super::options::{drop_flags, take_with_values};
use super::outcome::build_failed;
use super::{
    Capabilities, Detection, Folder, Invocation, InvocationOutcome, Listing, Runner, Sink, cargo,
    strings, with_last_output,
};
use crate::analysis::languages::IdScheme;
use crate::base::process::{self, Command, Ending, Finished};
use crate::base::types::{BothEnds, Problem, Result, RunnerId, text};
use output::OutputParser;

const MAX_LISTING_BYTES: usize = 64 << 20;
const MAX_BUILD_ERROR_BYTES: usize = 2500;
const EXIT_BUILD_FAILED: i32 = 101;
/// The options that the parser depends on, with their values. They replace the project's own.
const OWN_OPTIONS: &[(&str, &str)] = &[
    ("--retries", "0"),
    ("--no-tests", "pass"),
    ("--message-format", "libtest-json"),
    ("--success-output", "immediate"),
    ("--failure-output", "never"),
    ("--status-level", "pass"),
];

pub struct Nextest;

impl Runner for Nextest {
    fn name(&self) -> &'static str {
        "nextest"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Nextest
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("rust"),
            can_select: true,
            ids_start_with_file: false,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            // It is found only in cargo's projects, and cargo is named.
            is_advertised: false,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["rs"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[cargo::MANIFEST]
    }

    fn detect(&self, folder: &Folder) -> Detection {
        if !folder.has(cargo::MANIFEST) {
            Detection::passed_over("there is no Cargo.toml")
        } else if !folder.has(".config/nextest.toml") {
            Detection::passed_over("there is no .config/nextest.toml")
        } else if which::which("cargo-nextest").is_err() {
            Detection::passed_over("cargo-nextest is not on the PATH")
        } else {
            Detection::found("there is .config/nextest.toml, and cargo-nextest is installed")
        }
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        strings(["cargo", "nextest", "run", "--workspace"])
    }

    fn list(&self, invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        let words = invocation.suite.command.iter();
        let mut argv = strings(words.map(|word| if word == "run" { "list" } else { word }));
        argv.push("--message-format=json".to_owned());
        let mut output = BothEnds::new(MAX_LISTING_BYTES);
        let finished = invocation.execute(&command(invocation, argv), &mut output)?;
        let output = output.into_text();
        Ok(Listing {
            ids: listed_ids(&output),
            problem: build_problem(&output, &finished)?,
        })
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let command = command(invocation, run_argv(invocation));
        let mut parser = OutputParser::new(invocation, sink);
        let finished = invocation.execute(&command, &mut parser)?;
        let mut outcome = parser.finish(finished)?;
        // Cargo brings the lock file up to date before it builds.
        let lock_file = invocation.suite.folder.join(cargo::LOCK_FILE);
        outcome
            .wrote
            .paths
            .extend(invocation.workspace.relative(&lock_file));
        Ok(outcome)
    }
}

fn run_argv(invocation: &Invocation) -> Vec<String> {
    let is_serial = invocation.mode.is_serial();
    let mut argv = invocation.suite.command.clone();
    drop_flags(&mut argv, &["--no-fail-fast"]);
    for (option, _) in OWN_OPTIONS {
        take_with_values(&mut argv, &[option]);
    }
    if is_serial {
        take_with_values(&mut argv, &["--test-threads", "-j"]);
    }
    let given = take_with_values(&mut argv, &["-E", "--filterset", "--filter-expr"]);

    argv.push("--no-fail-fast".to_owned());
    for (option, value) in OWN_OPTIONS {
        argv.push(format!("{option}={value}"));
    }
    for filterset in filterset::for_invocation(invocation, &given) {
        argv.push(format!("--filterset={filterset}"));
    }
    if is_serial {
        argv.push("--test-threads=1".to_owned());
    }
    argv
}

fn command(invocation: &Invocation, argv: Vec<String>) -> Command {
    let mut command = invocation.command(argv);
    command.set_env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1");
    command.set_env("CARGO_TERM_COLOR", "never");
    command
}

/// The listing is the last line of JSON, after the output of the build.
fn listed_ids(output: &str) -> Vec<RunnerId> {
    let listing: Value = output
        .lines()
        .rev()
        .find_map(|line| serde_json::from_str(line).ok())
        .unwrap_or_default();
    let mut ids = Vec::new();
    for (_, suite) in listing["rust-suites"].as_object().into_iter().flatten() {
        let package = suite["package-name"].as_str().unwrap_or_default();
        let binary = suite["binary-name"].as_str().unwrap_or_default();
        for (test, _) in suite["testcases"].as_object().into_iter().flatten() {
            ids.push(RunnerId::new(package, &format!("{binary}::{test}")));
        }
    }
    ids
}

/// The problem of tests that do not build. It is an error when nextest is not installed.
fn build_problem(output: &str, finished: &Finished) -> Result<Option<Problem>> {
    if output.contains("no such command: `nextest`") {
        return Err(process::cannot_start(
            "cargo nextest",
            "it is not installed",
        ));
    }
    if finished.ending != Ending::Exited(EXIT_BUILD_FAILED) {
        return Ok(None);
    }
    let message = match output.find("\nerror") {
        Some(first_error) => format!(
            "the tests do not build:{}",
            text::clip(&output[first_error..], MAX_BUILD_ERROR_BYTES)
        ),
        None => with_last_output("the tests do not build", finished),
    };
    Ok(Some(build_failed(message)))
}
