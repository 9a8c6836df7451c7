//! Reads a test command out of the files in which projects keep their tasks.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::types::text::pattern;
use crate::engine::runners::Folder;

pub const TASK_FILES: &[&str] = &["Makefile", "justfile", "tox.ini"];
/// Options that can turn a green run red, and that need no plug-in.
const STRICTER: &[&str] = &["-W", "--doctest-", "--strict", "--runxfail"];

/// The body of the `test` target, or of tox's default environment.
static TEST_TASK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)^tests?:.*\n((?:[ \t].*\n?)*)|^\[testenv\]\s*\n((?:[^\[\n].*\n?|\n)*)")
});
static PYTEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[^#\n]*?\bpy\.?test[ \t]+([^&|;#\n]*)"));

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
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    let task = TEST_TASK.find(&text).map_or("", |task| task.as_str());
    PYTEST
        .captures_iter(task)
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
