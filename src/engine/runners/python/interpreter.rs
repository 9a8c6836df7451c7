//! Finds the Python that a project runs in.
//!
//! The project's own environment comes first: a virtual environment in the nearest folder that has
//! one, then uv, then poetry. Otherwise it is whatever the server was started in.

use std::path::Path;

use crate::base::workspace::python_environments;
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::{Folder, strings};

/// The command that starts Python.
pub fn of(folder: &Folder) -> Vec<String> {
    of_the_project(folder).unwrap_or_else(of_the_system)
}

/// Outside an environment of the project, the Python that has pytest is preferred.
pub fn pytest_command(folder: &Folder) -> Vec<String> {
    if let Some(python) = of_the_project(folder) {
        with_module(python, "pytest")
    } else if let Some(python) = active_environment_with_pytest().or_else(python_of_pytest) {
        with_module(vec![python], "pytest")
    } else if is_installed("pytest") {
        strings(["pytest"])
    } else {
        with_module(of_the_system(), "pytest")
    }
}

/// False where that is not known without starting a program.
pub fn lacks_pytest(folder: &Folder) -> bool {
    match nearest_virtual_environment(folder) {
        Some(python) => !folder.path.join(python).with_file_name("pytest").exists(),
        None => {
            of_the_project(folder).is_none()
                && active_environment_with_pytest().is_none()
                && !is_installed("pytest")
        }
    }
}

pub fn has_own_environment(folder: &Path) -> bool {
    let has_lock = ["uv.lock", "poetry.lock"]
        .iter()
        .any(|lock| folder.join(lock).exists());
    has_lock || !python_environments(folder).is_empty()
}

pub fn with_module(mut python: Vec<String>, module: &str) -> Vec<String> {
    python.extend(strings(["-m", module]));
    python
}

fn of_the_project(folder: &Folder) -> Option<Vec<String>> {
    if let Some(python) = nearest_virtual_environment(folder) {
        tracing::debug!("Python is {python}, of the nearest virtual environment");
        Some(vec![python])
    } else if uses_uv(folder) && is_installed("uv") {
        tracing::debug!("Python is uv's, since there is a uv.lock");
        Some(strings(["uv", "run", "--frozen", "python"]))
    } else if uses_poetry(folder) && is_installed("poetry") {
        tracing::debug!("Python is poetry's, since there is a poetry.lock or [tool.poetry]");
        Some(strings(["poetry", "run", "python"]))
    } else {
        tracing::debug!("{} has no Python of its own", folder.path.display());
        None
    }
}

fn of_the_system() -> Vec<String> {
    if is_installed("python3") {
        strings(["python3"])
    } else {
        strings(["python"])
    }
}

/// The path to its Python from `folder`. It is relative, so that it also holds in a checkout.
fn nearest_virtual_environment(folder: &Folder) -> Option<String> {
    folder.up_to_root().enumerate().find_map(|(levels, above)| {
        let environment = python_environments(above)
            .into_iter()
            .find(|environment| environment.join("bin/python").exists())?;
        let name = environment.file_name()?.to_str()?;
        Some(format!("{}{name}/bin/python", "../".repeat(levels)))
    })
}

fn uses_uv(folder: &Folder) -> bool {
    folder
        .up_to_root()
        .any(|above| above.join("uv.lock").exists())
}

fn uses_poetry(folder: &Folder) -> bool {
    folder.has("poetry.lock") || folder.read("pyproject.toml").contains("[tool.poetry")
}

fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

fn active_environment_with_pytest() -> Option<String> {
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
    let source = read_if_text(&script)?;
    let interpreter = source.lines().next()?.strip_prefix("#!")?;
    (interpreter.contains("python") && Path::new(interpreter).is_file())
        .then(|| interpreter.to_owned())
}
