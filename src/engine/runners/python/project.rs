//! Recognises a Python project, and chooses between pytest and unittest for it.
//!
//! pytest runs tests of both kinds, so unittest is chosen only when nothing names pytest and every
//! test file is written for unittest, which would pass over the others in silence.

use super::Python;
use crate::engine::runners::folder::file_name;
use crate::engine::runners::{Detection, Folder};

/// A file, and the text in it that configures pytest.
const CONFIGURATIONS: &[(&str, &str)] = &[
    ("pytest.ini", ""),
    (".pytest.ini", ""),
    ("pytest.toml", ""),
    (".pytest.toml", ""),
    ("conftest.py", ""),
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
];
/// A folder with one of these may hold a suite.
pub const SUITE_MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "pytest.ini",
];
const PYTEST_LINE_STARTS: &[&str] = &["def test", "async def test", "import pytest", "from pytest"];

/// The names that either runner looks for.
pub fn is_test(path: &str) -> bool {
    let name = file_name(path);
    name.starts_with("test") && name.ends_with(".py") && !name.starts_with("testing")
        || name.ends_with("_test.py")
}

pub fn detect(folder: &Folder, runner: Python) -> Detection {
    let configuration = pytest_configuration(folder);
    let is_package = PACKAGE_MANIFESTS.iter().any(|name| folder.has(name));
    // A conftest.py in a subfolder usually serves the suite above.
    let is_configured_apart = configuration.is_some() && !folder.has("conftest.py");
    if !folder.is_root() && !is_package && !is_configured_apart {
        return Detection::passed_over("there is no Python manifest or pytest setting of its own");
    }
    if let Some(file) = configuration {
        let reason = format!("{file} configures pytest");
        return Detection::of_choice(&runner, &Python::Pytest, reason);
    }
    let tests: Vec<_> = folder
        .own_files(PACKAGE_MANIFESTS)
        .filter(|file| is_test(file))
        .collect();
    if is_all_for_unittest(folder, &tests) {
        let reason = "every test file is written for unittest, and no manifest names pytest";
        return Detection::of_choice(&runner, &Python::Unittest, reason.to_owned());
    }
    match tests.iter().find(|file| is_collected_by_pytest(file)) {
        Some(file) => {
            let reason = format!("pytest collects {file}");
            Detection::of_choice(&runner, &Python::Pytest, reason)
        }
        None => Detection::passed_over("there is no test_*.py or *_test.py"),
    }
}

fn pytest_configuration(folder: &Folder) -> Option<&'static str> {
    CONFIGURATIONS
        .iter()
        .find(|(file, section)| folder.has(file) && folder.read(file).contains(section))
        .map(|(file, _)| *file)
}

fn is_all_for_unittest(folder: &Folder, tests: &[&str]) -> bool {
    let names_pytest = PACKAGE_MANIFESTS
        .iter()
        .any(|name| folder.read(name).contains("pytest"));
    !names_pytest
        && !tests.is_empty()
        && tests.iter().all(|file| is_for_unittest(&folder.read(file)))
}

fn is_for_unittest(source: &str) -> bool {
    source.contains("unittest") && source.contains("TestCase") && !source.lines().any(needs_pytest)
}

fn needs_pytest(line: &str) -> bool {
    let is_plain_class = line.starts_with("class Test") && !line.contains('(');
    is_plain_class
        || PYTEST_LINE_STARTS
            .iter()
            .any(|start| line.starts_with(start))
}

fn is_collected_by_pytest(test_file: &str) -> bool {
    test_file.ends_with("_test.py") || file_name(test_file).starts_with("test_")
}
