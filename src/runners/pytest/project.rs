//! Recognising a pytest project, and the environment that it runs in.

use std::path::Path;

use crate::runners::strings;
use crate::workspace::visible_files;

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
const PYTHON_MANIFESTS: &[&str] = &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
const OTHER_MANIFESTS: &[&str] = &["Cargo.toml", "package.json", "go.mod", "pom.xml"];
const VIRTUAL_ENVIRONMENTS: &[&str] = &[".venv", "venv", "env", ".env"];

pub fn uses_pytest(folder: &Path) -> bool {
    let has_any = |names: &[&str]| names.iter().any(|name| folder.join(name).exists());
    if CONFIGURATIONS.iter().any(|(file, section)| holds(folder, file, section)) {
        return true;
    }
    // Deep in another language's project, a Python test is more likely a sample than a suite.
    let foreign = has_any(OTHER_MANIFESTS) && !has_any(PYTHON_MANIFESTS);
    visible_files(folder, if foreign { 1 } else { 4 }).any(|path| {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let named_as_test =
            name.starts_with("test_") && name.ends_with(".py") || name.ends_with("_test.py");
        named_as_test && (!foreign || ["", "test", "tests"].contains(&parent))
    })
}

/// The project's own environment comes first, then whatever the server was started in.
pub fn command(folder: &Path) -> Vec<String> {
    let with_pytest = |python: &[&str]| strings(python.iter().chain(&["-m", "pytest"]));
    let installed = |program| which::which(program).is_ok();
    let own = VIRTUAL_ENVIRONMENTS.iter().map(|name| format!("{name}/bin/python"));
    if let Some(python) = own.into_iter().find(|python| folder.join(python).exists()) {
        with_pytest(&[&python])
    } else if folder.join("uv.lock").exists() && installed("uv") {
        with_pytest(&["uv", "run", "--frozen", "python"])
    } else if uses_poetry(folder) && installed("poetry") {
        with_pytest(&["poetry", "run", "python"])
    } else if let Some(python) = active_environment().or_else(python_of_pytest) {
        with_pytest(&[&python])
    } else if installed("pytest") {
        strings(["pytest"])
    } else if installed("python3") {
        with_pytest(&["python3"])
    } else {
        with_pytest(&["python"])
    }
}

fn uses_poetry(folder: &Path) -> bool {
    folder.join("poetry.lock").exists() || holds(folder, "pyproject.toml", "[tool.poetry")
}

fn active_environment() -> Option<String> {
    let folder = std::env::var("VIRTUAL_ENV").ok()?;
    Path::new(&folder).join("bin/pytest").exists().then(|| format!("{folder}/bin/python"))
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

fn holds(folder: &Path, file: &str, text: &str) -> bool {
    std::fs::read(folder.join(file))
        .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}
