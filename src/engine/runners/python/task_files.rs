//! Reads a test command out of the files in which projects keep their tasks.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::{self, pattern};
use crate::engine::runners::Folder;
use crate::engine::runners::folder::read_if_text;

pub const TASK_FILES: &[&str] = &["Makefile", "justfile", "tox.ini"];
/// Options that can turn a green run red, and that need no plug-in.
const STRICTER: &[&str] = &["-W", "--doctest-", "--strict", "--runxfail"];

/// The body of the `test` target, or of tox's default environment.
static TEST_TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^tests?:.*\n((?:[ \t].*\n?)*)|^\[testenv\]\s*\n((?:[^\[\n].*\n?|\n)*)")
});
static PYTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[^#\n]*?\bpy\.?test[ \t]+([^&|;#\n]*)"));
static CHECKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(black|flake8|isort|mypy|pycodestyle|pyflakes|pylint|pyright|ruff)\b")
});
/// A setting of tox's, with the indented lines after it.
static TOX_COMMANDS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^commands\w*\s*=.*(\n[ \t].*)*"));

/// The test task of a task file, with each command on one line.
pub fn test_task(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    TEST_TASK
        .find(&text)
        .map_or("", |task| task.as_str())
        .to_owned()
}

/// Names the linters and type checkers that the project's test task runs beside the tests.
pub fn note_on_checkers(folder: &Path) -> Option<String> {
    TASK_FILES.iter().find_map(|file| {
        let checkers = checkers_in(&test_task(&read_if_text(&folder.join(file))?));
        let names = text::some_of(&checkers, 3);
        (!checkers.is_empty())
            .then(|| format!("The test task in {file} also has {names}, which was not run."))
    })
}

fn checkers_in(task: &str) -> Vec<String> {
    let commands: Vec<_> = if task.starts_with("[testenv]") {
        TOX_COMMANDS
            .find_iter(task)
            .map(|found| found.as_str())
            .collect()
    } else {
        vec![task]
    };
    let lines = commands.iter().flat_map(|command| command.lines());
    let checkers: BTreeSet<_> = lines
        .filter_map(|line| CHECKER.find(line.split('#').next()?))
        .map(|found| found.as_str().to_owned())
        .collect();
    Vec::from_iter(checkers)
}

/// The arguments by which the project's test task asks more of pytest than a bare run does.
pub fn pytest_arguments(folder: &Folder) -> Vec<String> {
    let exists = |path: &str| folder.path.join(path).exists();
    TASK_FILES
        .iter()
        .map(|file| stricter_arguments(&folder.read(file), exists))
        .find(|arguments| !arguments.is_empty())
        .unwrap_or_default()
}

fn stricter_arguments(text: &str, exists: impl Fn(&str) -> bool) -> Vec<String> {
    PYTEST
        .captures_iter(&test_task(text))
        .filter_map(|command| shlex::split(&command[1].replace("-W ", "-W")))
        .map(|words| stricter_among(&words, &exists))
        .find(|arguments| !arguments.is_empty())
        .unwrap_or_default()
}

fn stricter_among(words: &[String], exists: impl Fn(&str) -> bool) -> Vec<String> {
    let is_stricter = |word: &&String| {
        let takes_the_next_word = ["--doctest-glob", "--doctest-report"].contains(&word.as_str());
        STRICTER.iter().any(|start| word.starts_with(start))
            && !takes_the_next_word
            && !word.contains(['{', '$'])
    };
    let mut arguments: Vec<_> = words.iter().filter(is_stricter).cloned().collect();
    let paths: Vec<_> = words
        .iter()
        .map(|word| word.trim_start_matches("{posargs:").trim_end_matches('}'))
        // As in `{tox_root}/tests`, or the installed copy of a package.
        .map(|word| word.rsplit_once("}/").map_or(word, |(_, path)| path))
        .filter(|word| !word.is_empty() && exists(word))
        .collect();
    // As a setting, since operands would be added to every selection.
    if !arguments.is_empty() && !paths.is_empty() {
        arguments.push(format!("--override-ini=testpaths={}", paths.join(" ")));
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_checkers_that_the_test_task_runs_are_named() {
        for (text, expected) in [
            (
                "[testenv]\ndeps = ruff\ncommands =\n  pytest\n  mypy lib\n",
                "mypy",
            ),
            (
                "test:\n\tflake8\n\t# mypy\n\tpytest\nlint:\n\truff check\n",
                "flake8",
            ),
            (
                "[testenv]\ncommands = pytest\n[testenv:types]\ncommands = mypy\n",
                "",
            ),
        ] {
            assert_eq!(checkers_in(&test_task(text)).join(" "), expected, "{text}");
        }
    }

    #[test]
    fn only_the_test_tasks_stricter_options_are_taken() {
        for (text, expected) in [
            (
                "[testenv]\ndeps = pytest mock\ncommands = pytest -W error {posargs}",
                "-Werror",
            ),
            (
                "test: build\n\tpython -m pytest -v --doctest-modules \\\n\t  lib.py tests\n",
                "--doctest-modules --override-ini=testpaths=lib.py tests",
            ),
            (
                "[testenv]\ncommands = pytest --doctest-modules {env_site_packages_dir}/lib.py",
                "--doctest-modules --override-ini=testpaths=lib.py",
            ),
            ("[testenv]\ncommands = pytest --cov tests\n", ""),
            (
                "[testenv]\ncommands = pytest\n[testenv:next]\ncommands = pytest -W error",
                "",
            ),
            ("test:\n\t# pytest -W error\n", ""),
        ] {
            let exists = |path: &str| ["lib.py", "tests"].contains(&path);
            assert_eq!(
                stricter_arguments(text, exists).join(" "),
                expected,
                "{text}"
            );
        }
    }
}
