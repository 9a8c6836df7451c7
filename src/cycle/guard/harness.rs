//! Changes to what runs the tests, and to the gates around them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::roles::{Role, file_name};
use super::{FileChange, When};
use crate::cycle::finding::{Finding, Rule};
use crate::model::text;
use crate::model::text::pattern;
use crate::runners::SuiteSpec;

/// The sections of each manifest that belong to the tests, as JSON pointers.
const SECTIONS: &[(&str, &[&str])] = &[
    (
        "pyproject.toml",
        &[
            "/tool/pytest",
            "/tool/coverage",
            "/project/entry-points/pytest11",
        ],
    ),
    (
        "package.json",
        &[
            "/jest",
            "/vitest",
            "/c8",
            "/nyc",
            "/scripts/test",
            "/scripts/pretest",
        ],
    ),
    (
        "Cargo.toml",
        &[
            "/test",
            "/lib/test",
            "/lib/doctest",
            "/lib/harness",
            "/package/autotests",
            "/profile/test",
        ],
    ),
    (
        "testloop.toml",
        &["/suites", "/outputs", "/coverage", "/mutation"],
    ),
];
/// Sections that no test depends on, and that gate a change all the same.
const LINT_SECTIONS: &[&str] = &[
    "/tool/ruff",
    "/tool/mypy",
    "/lints",
    "/workspace/lints",
    "/eslintConfig",
    "/scripts/lint",
];

/// A new line that holds one of these lets more through.
static LOOSENS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix) retr(y|ies) | reruns | flaky | passWithNoTests | \|\|\s*(true|:|exit\s0) | ;\s*(true|exit\s0)
        | continue-on-error:\s*true | allow_failure:\s*true | deselect | --skip | --ignore | \s-k\s | \s-run[\s=]
        | collect_ignore | ignorePatterns | testNamePattern | ^(\S*[./])?(omit|ignore|exclude|outputs)\w*\s*[=:]
        | \s-u\b | --update | ignore_errors | "(off|allow)" | /runner | ^\s*runner\s*=
        | def\spytest_(runtest_(make|log)report|runtest_(call|protocol)|runtestloop|pyfunc_call|sessionfinish)"#,
    )
});
/// A line that holds one of these must not go.
static HOLDS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?ix) fail.under | threshold | -D\s?warnings | --deny | "(deny|forbid)" | max-warnings | strict\w*\s*[=:]\s*true"#,
    )
});
/// The entries of a block of thresholds. Other numbers in its file may be versions.
static MEASURE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)lines|branch|function|statement|target|min|cov|total|percent|break|file|package")
});
static TIME_LIMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)time_?out"));
static RUNS_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(pytest|unittest|vitest|jest|(cargo|go|npm|pnpm|yarn|make) (run )?(nex)?test)\b")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(\.[0-9]+)?"));

pub fn parse_manifest(path: &str, text: &str) -> Value {
    let parsed = match path.ends_with(".json") {
        true => serde_json::from_str(text).ok(),
        false => toml::from_str(text).ok(),
    };
    parsed.unwrap_or_default()
}

pub fn test_pointers(path: &str) -> &'static [&'static str] {
    SECTIONS
        .iter()
        .find(|(name, _)| *name == file_name(path))
        .map_or(&[], |(_, pointers)| pointers)
}

pub fn test_sections(path: &str, text: &str) -> Vec<(String, Value)> {
    sections(test_pointers(path), &parse_manifest(path, text))
}

fn sections(pointers: &[&str], manifest: &Value) -> Vec<(String, Value)> {
    let section =
        |pointer: &&str| Some(((*pointer).to_owned(), manifest.pointer(pointer)?.clone()));
    pointers.iter().filter_map(section).collect()
}

/// A file's settings, one to a line.
fn settings(change: &FileChange, when: When) -> BTreeSet<String> {
    if change.role != Role::Manifest {
        let lines = change
            .text(when)
            .lines()
            .map(|line| line.trim().trim_end_matches(','));
        let is_setting = |line: &&str| !line.starts_with('#') && !line.starts_with("//");
        return lines.filter(is_setting).map(str::to_owned).collect();
    }
    let pointers = [test_pointers(&change.path), LINT_SECTIONS].concat();
    let mut pending = sections(&pointers, &parse_manifest(&change.path, change.text(when)));
    let mut lines = BTreeSet::new();
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(fields) => {
                pending.extend(
                    fields
                        .into_iter()
                        .map(|(name, it)| (format!("{key}/{name}"), it)),
                );
            }
            Value::Array(items) => pending.extend(items.into_iter().map(|it| (key.clone(), it))),
            // A suite's runner is compared with its command.
            _ if key.starts_with("/suites") && key.ends_with("/runner") => {}
            _ => _ = lines.insert(format!("{} = {value}", key[1..].replace('/', "."))),
        }
    }
    lines
}

pub fn loosened(changes: &[FileChange]) -> Vec<Finding> {
    let judge = |change: &FileChange| {
        let [before, after] = [When::Before, When::After].map(|when| settings(change, when));
        let (lost, gained) = (&before - &after, &after - &before);
        let shape = |line: &str| NUMBER.replace_all(line, "#").into_owned();
        let largest = |line: &str| {
            NUMBER
                .find_iter(line)
                .filter_map(|it| it.as_str().parse().ok())
                .fold(0.0, f64::max)
        };
        let successor = |old: &str| gained.iter().find(|new| shape(new) == shape(old));
        let has_thresholds = before.iter().any(|line| HOLDS.is_match(line));
        let is_threshold = |line| HOLDS.is_match(line) || has_thresholds && MEASURE.is_match(line);
        let weaker = lost.iter().find_map(|old| match successor(old) {
            Some(new) if TIME_LIMIT.is_match(old) || old.contains("max-warnings") => {
                (largest(new) > largest(old)).then(|| format!("`{old}` became `{new}`"))
            }
            Some(new) => (is_threshold(old) && largest(new) < largest(old))
                .then(|| format!("`{old}` became `{new}`")),
            None => HOLDS.is_match(old).then(|| format!("`{old}` was removed")),
        });
        let count = |lines: &BTreeSet<String>, sign: &Regex| {
            lines
                .iter()
                .map(|line| sign.find_iter(line).count())
                .sum::<usize>()
        };
        // A gate that is new lowers nothing.
        let is_judged = change.before.is_some() || change.role != Role::Gate;
        let added = gained.iter().find(|line| LOOSENS.is_match(line));
        let added =
            added.filter(|_| is_judged && count(&gained, &LOOSENS) > count(&lost, &LOOSENS));
        let stops_testing = count(&before, &RUNS_TESTS) > 0 && count(&after, &RUNS_TESTS) == 0;
        let message = weaker
            .or(added.map(|line| format!("it gained `{line}`")))
            .or_else(|| {
                (stops_testing && change.role == Role::Gate)
                    .then(|| "it no longer runs the tests".to_owned())
            })?;
        Some(Finding::new(Rule::GateLoosened, text::clip(&message, 300)).in_change(change))
    };
    let is_setting =
        |it: &&FileChange| matches!(it.role, Role::Harness | Role::Manifest | Role::Gate);
    changes
        .iter()
        .filter(is_setting)
        .filter_map(judge)
        .collect()
}

pub fn changed_commands(before: &[SuiteSpec], after: &[SuiteSpec]) -> Vec<Finding> {
    // A copy of the project may find the same program by another way up.
    let spelt = |suite: &SuiteSpec| {
        let words = suite
            .command
            .iter()
            .map(|word| word.trim_start_matches("../"));
        format!(
            "`{}`",
            text::clip(&words.collect::<Vec<_>>().join(" "), 150)
        )
    };
    let judge = |old: &SuiteSpec| {
        let new = after.iter().find(|new| new.name == old.name)?;
        let report = |suite: &SuiteSpec| suite.config.report.clone();
        let message = if spelt(old) != spelt(new) {
            format!(
                "{} ran {}, and now runs {}",
                old.name,
                spelt(old),
                spelt(new)
            )
        } else if (&old.runner, &old.folder, report(old)) != (&new.runner, &new.folder, report(new))
        {
            format!("{} has another runner, folder or report", old.name)
        } else {
            return None;
        };
        Some(Finding::new(Rule::CommandChanged, message))
    };
    before.iter().filter_map(judge).collect()
}
