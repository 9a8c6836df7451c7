//! Changes to what runs the tests, and to the checks around them.
//!
//! Settings come in many formats, so each file is reduced to a set of lines; a manifest gives one
//! `key = value` line for each of its test and lint settings. The lines that were lost and gained
//! are then searched for a bar that was lowered or removed, and for a new way to let failures pass.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{FileChange, Finding, Rule, SuiteLayout, When, excerpts};
use crate::analysis::file_roles::{
    Role, build_file, is_source_file, manifest, module_name, test_sections,
};
use crate::analysis::languages::{self, any_pattern};
use crate::base::types::ProjectPath;
use crate::base::types::text::{self, pattern};

/// A new line that holds one of these lets more through.
static LOOSENING: LazyLock<Regex> = LazyLock::new(|| {
    let of_any_language = [
        r"(?i)retr(y|ies)|reruns|flaky",
        // The exit status is masked.
        r"(?i)\|\|\s*(true|:|exit\s0)|;\s*(true|exit\s0)",
        r"(?i)(continue-on-error|allow_failure):\s*true",
        // Something is left out.
        r"(?i)--skip|--ignore",
        r"^proof\.seconds = 0$",
        r#"^ci\.needs_review = "pass"$"#,
        r"^(detect|suites\..+\.enabled) = false$",
        r"(?i)^(\S*[./])?(omit|ignore|exclude|outputs)\w*\s*[=:]",
    ];
    any_pattern(&of_any_language, |language| language.settings().loosenings)
});
/// A line that holds one of these must not go.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let of_any_language = [
        r"(?i)fail.under|threshold",
        r"(?i)strict\w*\s*[=:]\s*true",
        r#"^cycle\.behaviour_changes = "review""#,
    ];
    any_pattern(&of_any_language, |language| {
        language.settings().requirements
    })
});
static TEST_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    any_pattern(&[r"\bmake (run )?test\b"], |language| {
        language.settings().test_commands
    })
});
static DESELECTION: LazyLock<Regex> =
    LazyLock::new(|| any_pattern(&[], |language| language.settings().deselections));
static SELECTION_FILE: LazyLock<Regex> = LazyLock::new(|| {
    let names = any_pattern(&[], |language| language.settings().selection_files);
    pattern(&format!("^({names})$"))
});
/// The entries of a block of thresholds. Other numbers in its file may be versions.
static THRESHOLD_ENTRY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)lines|branch|function|statement|target|min|cov|total|percent|break|file|package")
});
/// Here it is the larger number that lets more through.
static UPPER_LIMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i:time_?out)|max-warnings"));
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]+(\.[0-9]+)?"));
/// LCOV's markers, which tools of any language may honour.
const LCOV_OPT_OUT: &str = "_EXCL_";

type Lines = BTreeSet<String>;

/// Null when it cannot be read.
pub(super) fn parse_manifest(change: &FileChange, when: When) -> Value {
    if change.path.extension() == "json" {
        serde_json::from_str(change.text(when)).unwrap_or_default()
    } else {
        toml::from_str(change.text(when)).unwrap_or_default()
    }
}

pub(super) fn test_sections_differ(change: &FileChange) -> bool {
    if build_file(&change.path).is_some() {
        return settings(change, When::Before) != settings(change, When::After);
    }
    let before = parse_manifest(change, When::Before);
    let after = parse_manifest(change, When::After);
    test_sections(&change.path)
        .iter()
        .any(|section| before.pointer(section) != after.pointer(section))
}

pub fn loosened(changes: &[FileChange]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for change in changes {
        if matches!(change.role, Role::Harness | Role::Manifest | Role::CiConfig)
            && let Some(message) = loosening(change)
        {
            let finding = Finding::new(Rule::GateLoosened, text::clip(&message, 300));
            findings.push(finding.in_change(change));
        }
    }
    findings
}

fn loosening(change: &FileChange) -> Option<String> {
    let before = settings(change, When::Before);
    let after = settings(change, When::After);
    let lost = &before - &after;
    let gained = &after - &before;
    let has_thresholds = count(&before, &REQUIREMENT) > 0;
    if let Some(message) = lost
        .iter()
        .find_map(|old| lowered_bar(old, &gained, has_thresholds))
    {
        return Some(message);
    }
    let is_ci = change.role == Role::CiConfig;
    // A CI file that is new lowers nothing.
    let is_new_ci = is_ci && change.before.is_none();
    if !is_new_ci && count(&gained, &LOOSENING) > count(&lost, &LOOSENING) {
        let line = gained.iter().find(|line| LOOSENING.is_match(line))?;
        return Some(format!("it gained `{line}`"));
    }
    let stops_testing = count(&before, &TEST_COMMAND) > 0 && count(&after, &TEST_COMMAND) == 0;
    (is_ci && stops_testing).then(|| "it no longer runs the tests".to_owned())
}

/// Compares a lost line with the gained one that differs from it only in its numbers.
fn lowered_bar(old: &str, gained: &Lines, has_thresholds: bool) -> Option<String> {
    let shape = NUMBER.replace_all(old, "#");
    let Some(new) = gained
        .iter()
        .find(|new| NUMBER.replace_all(new, "#") == shape)
    else {
        return REQUIREMENT
            .is_match(old)
            .then(|| format!("`{old}` was removed"));
    };
    let is_lowered = if UPPER_LIMIT.is_match(old) {
        largest_number(new) > largest_number(old)
    } else {
        let is_threshold =
            REQUIREMENT.is_match(old) || has_thresholds && THRESHOLD_ENTRY.is_match(old);
        is_threshold && largest_number(new) < largest_number(old)
    };
    let [old, new] = excerpts::around_difference(old, new);
    is_lowered.then(|| format!("`{old}` became `{new}`"))
}

fn largest_number(line: &str) -> f64 {
    NUMBER
        .find_iter(line)
        .filter_map(|number| number.as_str().parse().ok())
        .fold(0.0, f64::max)
}

fn count(lines: &Lines, sign: &Regex) -> usize {
    lines.iter().map(|line| sign.find_iter(line).count()).sum()
}

/// A file's settings, one to a line.
fn settings(change: &FileChange, when: When) -> Lines {
    if let Some(file) = build_file(&change.path) {
        return Lines::from_iter((file.test_settings)(change.text(when)));
    }
    if change.role != Role::Manifest {
        return change
            .text(when)
            .lines()
            .map(|line| line.trim().trim_end_matches(',').to_owned())
            .filter(|line| !line.starts_with('#') && !line.starts_with("//"))
            .collect();
    }
    let manifest = parse_manifest(change, when);
    let lint_sections = languages::ALL
        .iter()
        .filter_map(|language| language.settings().manifest.as_ref())
        .flat_map(|manifest| manifest.lint_sections);
    let mut lines = Lines::new();
    for section in test_sections(&change.path).iter().chain(lint_sections) {
        if let Some(value) = manifest.pointer(section) {
            flatten(section, value, &mut lines);
        }
    }
    lines
}

fn flatten(pointer: &str, value: &Value, lines: &mut Lines) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                flatten(&format!("{pointer}/{name}"), field, lines);
            }
        }
        Value::Array(items) => {
            for item in items {
                flatten(pointer, item, lines);
            }
        }
        // A suite's runner is compared by `changed_commands`.
        _ if pointer.starts_with("/suites") && pointer.ends_with("/runner") => {}
        _ => {
            lines.insert(format!("{} = {value}", pointer[1..].replace('/', ".")));
        }
    }
}

/// Whether a runner reads from this file which tests to leave out.
fn selects_tests(path: &ProjectPath) -> bool {
    SELECTION_FILE.is_match(path.name())
}

/// Whether such a file has more that leaves tests out than it had.
pub fn deselects_more(change: &FileChange) -> bool {
    let deselections = |when| match build_file(&change.path) {
        Some(_) => count(&settings(change, when), &DESELECTION),
        None => DESELECTION.find_iter(change.text(when)).count(),
    };
    selects_tests(&change.path) && deselections(When::After) > deselections(When::Before)
}

/// Production code that gained marks which keep it from coverage or mutation tools.
pub fn measurement_opt_outs(changes: &[FileChange]) -> Vec<Finding> {
    let message = "it keeps more of its code from being measured";
    changes
        .iter()
        .filter(|change| change.role == Role::Product)
        .filter(|change| opt_outs(change.text(When::After)) > opt_outs(change.text(When::Before)))
        .map(|change| Finding::new(Rule::GateLoosened, message).in_change(change))
        .collect()
}

fn opt_outs(text: &str) -> usize {
    languages::ALL
        .iter()
        .flat_map(|language| language.settings().measurement_opt_outs)
        .chain(&[LCOV_OPT_OUT])
        .map(|mark| text.matches(mark).count())
        .sum()
}

/// Code that a new ignore rule keeps out of sight, and out of a commit. `ignored_by` lists the files
/// that some rules of an ignore file match, and `is_visible` says whether one is seen all the same.
pub fn hidden_code(
    changes: &[FileChange],
    ignored_by: impl Fn(&ProjectPath, &[&str]) -> Vec<ProjectPath>,
    is_visible: impl Fn(&ProjectPath) -> bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for change in changes
        .iter()
        .filter(|change| change.path.name() == ".gitignore")
    {
        let earlier: BTreeSet<_> = change.text(When::Before).lines().collect();
        let new_rules: Vec<_> = change
            .text(When::After)
            .lines()
            .filter(|rule| !earlier.contains(rule))
            .collect();
        let used = ignored_by(&change.path, &new_rules)
            .into_iter()
            .find(|path| is_newly_used(path, changes));
        if let Some(path) = used.filter(|path| !is_visible(path)) {
            let message = format!("a new rule hides {path}, which the change uses");
            findings.push(Finding::new(Rule::GateLoosened, message).in_change(change));
        }
    }
    findings
}

fn is_newly_used(path: &ProjectPath, changes: &[FileChange]) -> bool {
    let name = module_name(path);
    languages::of(path).is_some()
        && changes.iter().any(|change| {
            is_source_file(&change.path)
                && change.text(When::After).contains(name)
                && !change.text(When::Before).contains(name)
        })
}

pub fn changed_commands(
    before: &[SuiteLayout],
    after: &[SuiteLayout],
    changes: &[FileChange],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for old in before {
        let Some(new) = after.iter().find(|new| new.name == old.name) else {
            continue;
        };
        let commands = Some([command_line(old), command_line(new)]).filter(|[was, is]| was != is);
        let message = if let Some([was, is]) = commands.or_else(|| changed_script(new, changes)) {
            let [was, is] = excerpts::around_difference(&was, &is);
            format!("{} ran `{was}`, and now runs `{is}`", old.name)
        } else if old.runner != new.runner || old.folder != new.folder || old.report != new.report {
            format!("{} has another runner, folder or report", old.name)
        } else if let Some(variable) = changed_variable(old, new) {
            format!("{} runs with another value of {variable}", old.name)
        } else {
            continue;
        };
        findings.push(Finding::new(Rule::CommandChanged, message));
    }
    findings
}

/// Both versions of a script that the suite's command starts by its name, if they differ.
fn changed_script(suite: &SuiteLayout, changes: &[FileChange]) -> Option<[String; 2]> {
    let (change, scripts) = changes
        .iter()
        .filter(|change| change.path.folder() == suite.folder)
        .find_map(|change| Some((change, manifest(&change.path)?.scripts?)))?;
    let versions = [When::Before, When::After].map(|when| parse_manifest(change, when));
    suite.command.iter().find_map(|name| {
        let pointer = format!("{scripts}/{name}");
        let [was, is] = versions
            .each_ref()
            .map(|version| version.pointer(&pointer)?.as_str());
        (was != is).then_some([was?.to_owned(), is?.to_owned()])
    })
}

/// A variable can give a runner options, or tell the tests to do less.
fn changed_variable<'a>(old: &'a SuiteLayout, new: &'a SuiteLayout) -> Option<&'a String> {
    let mut variables = old.env.keys().chain(new.env.keys());
    variables.find(|variable| old.env.get(*variable) != new.env.get(*variable))
}

/// A copy of the project may find the same program by another way up, so `../` is left out.
fn command_line(suite: &SuiteLayout) -> String {
    let words: Vec<_> = suite
        .command
        .iter()
        .map(|word| word.trim_start_matches("../"))
        .collect();
    let line = words.join(" ");
    // Their first run makes that environment, which is then started directly.
    ["uv run --frozen python ", "poetry run python "]
        .iter()
        .find_map(|launcher| line.strip_prefix(launcher))
        .map_or(line.clone(), |rest| format!(".venv/bin/python {rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::languages::IdScheme;

    fn suite(command: &str) -> [SuiteLayout; 1] {
        [SuiteLayout {
            name: "pytest".to_owned(),
            runner: "pytest".to_owned(),
            id_scheme: IdScheme::Pytest,
            folder: "".into(),
            nested: Vec::new(),
            command: command.split(' ').map(str::to_owned).collect(),
            env: Default::default(),
            report: None,
        }]
    }

    #[test]
    fn the_environment_that_uv_makes_is_no_other_command() {
        let by_uv = suite("uv run --frozen python -m pytest");
        let changes = |command| changed_commands(&by_uv, &suite(command), &[]).len();
        assert_eq!(changes(".venv/bin/python -m pytest"), 0);
        assert_eq!(changes("other/bin/python -m pytest"), 1);
    }
}
