//! Recognises a Python project, and chooses its runner.
//!
//! A project that configures pytest gets it. Otherwise Django's runner or unittest is chosen only
//! when no test is written for pytest, since they would pass over such a test.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Python, django, interpreter, task_files};
use crate::base::types::name_of;
use crate::base::types::text::pattern;
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::{Detection, Folder, Suite};

/// A file, and the text in it that configures pytest.
const CONFIGURATIONS: &[(&str, &str)] = &[
    ("pytest.ini", ""),
    (".pytest.ini", ""),
    ("pytest.toml", ""),
    (".pytest.toml", ""),
    ("pyproject.toml", "[tool.pytest"),
    ("tox.ini", "[pytest]"),
    ("setup.cfg", "[tool:pytest]"),
];
/// A folder with one of these is a package, whose tests are not those of the folder above.
const PACKAGE_MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "manage.py",
];
/// A folder with one of these may hold a suite.
pub const SUITE_MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "manage.py",
    "pytest.ini",
];
const PYTEST_LINE_STARTS: &[&str] = &["def test", "async def test", "import pytest", "from pytest"];
/// Folders that pytest does not enter unless it is told to.
const NOT_ENTERED: &[&str] = &["build", "dist", "venv"];
/// Its value is a TOML array, or the rest of the line and the indented lines after it.
static TESTPATHS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\s*testpaths\s*=[ \t]*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)"));

/// The names that any of the runners looks for.
pub fn is_test(path: &str) -> bool {
    if !path.ends_with(".py") {
        return false;
    }
    let name = name_of(path);
    name.starts_with("test") && !name.starts_with("testing") || name.ends_with("_test.py")
}

pub fn detect(folder: &Folder, runner: Python) -> Detection {
    match choose(folder) {
        Ok((chosen, reason)) => Detection::of_choice(&runner, &chosen, reason),
        Err(reason) => Detection::passed_over(reason),
    }
}

fn choose(folder: &Folder) -> Result<(Python, String), &'static str> {
    if let Some((file, _)) = pytest_configuration(&folder.path) {
        return Ok((Python::Pytest, format!("{file} configures pytest")));
    }
    if !folder.is_root() && !PACKAGE_MANIFESTS.iter().any(|name| folder.has(name)) {
        return Err("there is no Python manifest or pytest setting of its own");
    }
    if folder.has("conftest.py") {
        return Ok((Python::Pytest, "conftest.py configures pytest".to_owned()));
    }
    if !task_files::pytest_arguments(folder).is_empty() {
        return Ok((
            Python::Pytest,
            "its test task gives pytest options".to_owned(),
        ));
    }
    let tests: Vec<_> = folder.own_files(SUITE_MANIFESTS, is_test).collect();
    let sources: Vec<_> = tests.iter().map(|file| folder.read(file)).collect();
    let needs_pytest = sources.iter().any(|source| needs_pytest(source));
    let names_pytest = PACKAGE_MANIFESTS
        .iter()
        .any(|name| folder.read(name).contains("pytest"));
    if !(tests.is_empty() || needs_pytest && names_pytest)
        && let Some(arguments) = django::arguments(folder)
    {
        let reason = format!("Django runs its tests with {}", arguments.join(" "));
        return Ok((Python::Django, reason));
    }
    if !needs_pytest && let Some(reason) = reason_for_unittest(folder, &sources, names_pytest) {
        return Ok((Python::Unittest, reason.to_owned()));
    }
    match tests.iter().find(|file| is_collected_by_pytest(file)) {
        Some(file) => Ok((Python::Pytest, format!("pytest collects {file}"))),
        None => Err("there is no test_*.py or *_test.py"),
    }
}

/// The file that configures pytest, with its text.
fn pytest_configuration(folder: &Path) -> Option<(&'static str, String)> {
    CONFIGURATIONS.iter().find_map(|(file, section)| {
        let text = read_if_text(&folder.join(file))?;
        text.contains(section).then_some((*file, text))
    })
}

fn reason_for_unittest(
    folder: &Folder,
    sources: &[String],
    names_pytest: bool,
) -> Option<&'static str> {
    let has_test_case =
        |source: &String| source.contains("unittest") && source.contains("TestCase");
    if names_pytest || sources.is_empty() {
        None
    } else if sources.iter().all(has_test_case) {
        Some("every test file is written for unittest, and no manifest names pytest")
    } else if sources
        .iter()
        .any(|source| source.contains("def load_tests"))
    {
        Some("a test file has `load_tests`, which pytest does not call")
    } else if sources.iter().any(has_test_case) && interpreter::lacks_pytest(folder) {
        Some("no test needs pytest, which is not installed")
    } else {
        None
    }
}

fn needs_pytest(source: &str) -> bool {
    source.lines().any(|line| {
        let is_plain_class = line.starts_with("class Test") && !line.contains('(');
        let mut starts = PYTEST_LINE_STARTS.iter();
        is_plain_class || starts.any(|start| line.starts_with(start))
    })
}

fn is_collected_by_pytest(test_file: &str) -> bool {
    test_file.ends_with("_test.py") || name_of(test_file).starts_with("test_")
}

/// Whether pytest, as `outer` configures it, collects a package that has no settings or environment
/// of its own.
pub fn pytest_covers(outer: &Suite, inner: &Suite) -> bool {
    let Some((_, settings)) = pytest_configuration(&outer.folder) else {
        return false;
    };
    let stands_apart = pytest_configuration(&inner.folder).is_some()
        || interpreter::has_own_environment(&inner.folder);
    let package = inner.folder.strip_prefix(&outer.folder).ok();
    let conftest = read_if_text(&outer.folder.join("conftest.py")).unwrap_or_default();
    !stands_apart
        && !conftest.contains("ignore")
        && package
            .and_then(Path::to_str)
            .is_some_and(|package| settings_reach(&settings, package))
}

/// In doubt the answer is no, since the package then runs as a suite of its own.
fn settings_reach(settings: &str, package: &str) -> bool {
    let may_leave_out = settings.contains("norecursedirs") || settings.contains("--ignore");
    let others = TESTPATHS.replace(settings, "");
    let may_be_left_out =
        |part: &str| NOT_ENTERED.contains(&part) || may_leave_out && others.contains(part);
    if package.split('/').any(may_be_left_out) {
        return false;
    }
    let Some(testpaths) = TESTPATHS.captures(settings) else {
        return true;
    };
    testpaths[1]
        .split(|character: char| character.is_whitespace() || "[],\"'".contains(character))
        .filter(|path| !path.is_empty())
        .any(|path| {
            let parts = path.split('/').filter(|part| !["", "."].contains(part));
            let mut pairs = parts.zip(package.split('/'));
            pairs.all(|(wanted, part)| wanted == "*" || wanted == part)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_covered_only_where_the_settings_surely_reach_it() {
        for (settings, is_reached) in [
            ("[pytest]\n", true),
            ("[pytest]\ntestpaths = tests\n", false),
            ("[pytest]\ntestpaths =\n  tests\n  libs\n", true),
            (
                "[tool.pytest]\ntestpaths = [\n'tests',\n'libs/*/tests']\n",
                true,
            ),
            ("[pytest]\ntestpaths = libs/till\n", false),
            ("[pytest]\naddopts = --ignore=libs/cart\n", false),
            ("[pytest]\nnorecursedirs =\n  libs\n", false),
        ] {
            assert_eq!(
                settings_reach(settings, "libs/cart"),
                is_reached,
                "{settings}"
            );
        }
    }
}
