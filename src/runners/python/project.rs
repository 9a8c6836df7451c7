//! Recognising a Python project, and the environment that it runs in.

use std::path::Path;

use super::Python;
use crate::runners::{Folder, strings};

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
const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
];
const VIRTUAL_ENVIRONMENTS: &[&str] = &[".venv", "venv", "env", ".env"];

pub fn is_test(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("test") && name.ends_with(".py") && !name.starts_with("testing")
        || name.ends_with("_test.py")
}

/// unittest only where every test is written for it, since it would pass over the others.
pub fn runner_of(folder: &Folder) -> Option<Python> {
    let is_project = |folder: &Folder| MANIFESTS.iter().any(|name| folder.has(name));
    let is_configured = CONFIGURATIONS
        .iter()
        .any(|(file, section)| folder.has(file) && folder.read(file).contains(section));
    if !(folder.is_root() || is_project(folder) || is_configured && !folder.has("conftest.py")) {
        return None;
    }
    let tests: Vec<_> = folder
        .own_files(MANIFESTS)
        .filter(|file| is_test(file))
        .collect();
    let is_for_unittest = |file: &&str| {
        let source = folder.read(file);
        let is_for_pytest = |line: &str| {
            let is_plain_class = line.starts_with("class Test") && !line.contains('(');
            is_plain_class
                || ["def test", "async def test", "import pytest", "from pytest"]
                    .iter()
                    .any(|start| line.starts_with(start))
        };
        source.contains("unittest")
            && source.contains("TestCase")
            && !source.lines().any(is_for_pytest)
    };
    let names_pytest = MANIFESTS
        .iter()
        .any(|name| folder.read(name).contains("pytest"));
    if !is_configured && !names_pytest && !tests.is_empty() && tests.iter().all(is_for_unittest) {
        return Some(Python::Unittest);
    }
    let is_found_by_pytest = |file: &&str| {
        file.ends_with("_test.py")
            || file
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with("test_"))
    };
    (is_configured || tests.iter().any(is_found_by_pytest)).then_some(Python::Pytest)
}

/// The project's own environment comes first, then whatever the server was started in.
pub fn command(folder: &Folder, runner: Python) -> Vec<String> {
    let module = if runner == Python::Pytest {
        "pytest"
    } else {
        "unittest"
    };
    let with = |python: &[&str]| strings(python.iter().chain(&["-m", module]));
    let installed = |program| which::which(program).is_ok();
    if let Some(python) = VIRTUAL_ENVIRONMENTS
        .iter()
        .find_map(|name| folder.nearest(&format!("{name}/bin/python")))
    {
        with(&[&python])
    } else if folder.nearest("uv.lock").is_some() && installed("uv") {
        with(&["uv", "run", "--frozen", "python"])
    } else if (folder.has("poetry.lock") || folder.read("pyproject.toml").contains("[tool.poetry"))
        && installed("poetry")
    {
        with(&["poetry", "run", "python"])
    } else if let Some(python) = active_environment()
        .or_else(python_of_pytest)
        .filter(|_| runner == Python::Pytest)
    {
        with(&[&python])
    } else if runner == Python::Pytest && installed("pytest") {
        strings(["pytest"])
    } else {
        with(&[if installed("python3") {
            "python3"
        } else {
            "python"
        }])
    }
}

fn active_environment() -> Option<String> {
    let folder = std::env::var("VIRTUAL_ENV").ok()?;
    Path::new(&folder)
        .join("bin/pytest")
        .exists()
        .then(|| format!("{folder}/bin/python"))
}

/// The Python behind the `pytest` on the PATH. With `-m` it can import a project that is not installed.
fn python_of_pytest() -> Option<String> {
    let script = which::which("pytest").ok()?;
    if which::which("python3").is_ok_and(|python| python.parent() == script.parent()) {
        return Some("python3".to_owned());
    }
    let source = std::fs::read_to_string(script).ok()?;
    let interpreter = source.lines().next()?.strip_prefix("#!")?;
    (interpreter.contains("python") && Path::new(interpreter).is_file())
        .then(|| interpreter.to_owned())
}
