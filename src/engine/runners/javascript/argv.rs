//! The command line that makes each runner load our reporter and run a selection.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::{JavaScript, node_files};
use crate::base::types::{Problem, ProblemCode, Result};
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::options::{drop_flags, take_with_values};
use crate::engine::runners::{Invocation, strings};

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

/// Which tests to run, in the terms that all three runners take.
pub struct Filter<'a> {
    /// Files and folders, from the suite's folder. Empty means all.
    pub paths: &'a [&'a str],
    /// A JavaScript regular expression.
    pub name_pattern: Option<String>,
}

impl Filter<'_> {
    /// Coverage is turned off for a partial run, which would miss the project's thresholds.
    fn is_partial(&self) -> bool {
        !self.paths.is_empty() || self.name_pattern.is_some()
    }

    fn absolute_paths(&self, invocation: &Invocation) -> BTreeSet<String> {
        self.paths
            .iter()
            .map(|path| invocation.suite.folder.join(path).display().to_string())
            .collect()
    }
}

/// `bundle` is the folder of the installed reporters.
pub fn build(
    runner: JavaScript,
    invocation: &Invocation,
    filter: &Filter,
    bundle: &Path,
) -> Result<Vec<String>> {
    let mut argv = invocation.suite.command.clone();
    drop_flags(&mut argv, UNWANTED);
    take_with_values(&mut argv, UNWANTED_WITH_VALUES);
    match runner {
        JavaScript::Vitest => {
            require_vitest_3(invocation)?;
            adapt_vitest(&mut argv, invocation, filter, bundle);
        }
        JavaScript::Jest => adapt_jest(&mut argv, invocation, filter, bundle),
        JavaScript::Node => adapt_node(&mut argv, invocation, filter, bundle)?,
    }
    Ok(argv)
}

fn adapt_vitest(argv: &mut Vec<String>, invocation: &Invocation, filter: &Filter, bundle: &Path) {
    drop_flags(argv, &["run", "watch", "dev"]);
    argv.extend(filter.absolute_paths(invocation));
    argv.extend(strings([
        "--run",
        "--no-changed",
        "--allowOnly=false",
        "--retry=0",
        "--bail=0",
        "--passWithNoTests",
        "--includeTaskLocation",
        "--reporter=dot",
        &with_path("--reporter", &bundle.join("vitest-reporter.mjs")),
    ]));
    if let Some(pattern) = &filter.name_pattern {
        argv.push(format!("--testNamePattern={pattern}"));
    }
    if filter.is_partial() {
        argv.push("--coverage.enabled=false".to_owned());
    }
    if invocation.mode.is_serial() {
        argv.push("--no-file-parallelism".to_owned());
    }
}

fn adapt_jest(argv: &mut Vec<String>, invocation: &Invocation, filter: &Filter, bundle: &Path) {
    argv.extend(strings([
        "--reporters=default",
        &with_path("--reporters", &bundle.join("jest-reporter.cjs")),
        "--all",
        "--ci",
        "--bail=0",
        "--passWithNoTests",
        "--testLocationInResults",
        "--colors=false",
    ]));
    if let Some(pattern) = &filter.name_pattern {
        argv.push(format!("--testNamePattern={pattern}"));
    }
    if filter.is_partial() {
        argv.push("--coverage=false".to_owned());
    }
    if invocation.mode.is_serial() {
        take_with_values(argv, &["--maxWorkers", "-w"]);
        argv.push("--runInBand".to_owned());
    }
    // jest reads a path as a pattern.
    for path in filter.absolute_paths(invocation) {
        argv.push(format!("^{}(?:/|$)", escape(&path)));
    }
}

fn adapt_node(
    argv: &mut Vec<String>,
    invocation: &Invocation,
    filter: &Filter,
    bundle: &Path,
) -> Result<()> {
    take_with_values(argv, &["--test-reporter", "--test-reporter-destination"]);
    let files = node_files::take(invocation, argv, filter.paths)?;
    argv.push(with_path("--require", &bundle.join("node-preload.cjs")));
    argv.push(with_path(
        "--test-reporter",
        &bundle.join("node-reporter.cjs"),
    ));
    if let Some(pattern) = &filter.name_pattern {
        argv.push(format!("--test-name-pattern={pattern}"));
    }
    if invocation.mode.is_serial() {
        argv.push("--test-concurrency=1".to_owned());
    }
    argv.extend(files);
    Ok(())
}

fn with_path(option: &str, path: &Path) -> String {
    format!("{option}={}", path.display())
}

/// Older ones have no reporter interface that names each test.
fn require_vitest_3(invocation: &Invocation) -> Result<()> {
    let manifest = invocation
        .suite
        .folder
        .ancestors()
        .find_map(|folder| read_if_text(&folder.join("node_modules/vitest/package.json")));
    let manifest: Value = serde_json::from_str(&manifest.unwrap_or_default()).unwrap_or_default();
    let version = manifest["version"].as_str().unwrap_or_default();
    if !matches!(version.split_once('.'), Some(("0" | "1" | "2", _))) {
        return Ok(());
    }
    Err(Problem::new(
        ProblemCode::RunnerMissing,
        format!("vitest {version} is installed, and the vitest runner needs 3 or later"),
        "Upgrade it, or use `runner = \"command\"` with its JUnit reporter.",
    ))
}

/// Text as a JavaScript regular expression.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\^$.*+?()[]{}|/".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
