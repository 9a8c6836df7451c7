//! A folder with a package.json: its manager, and what is installed for it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::script::{Script, Step};
use super::{JavaScript, MANIFEST};
use crate::analysis::tasks::LOCKFILES;
use crate::base::process;
use crate::base::types::{Problem, ProblemCode};
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::{Runner, strings};

pub const MANAGERS: &[&str] = &["npm", "pnpm", "yarn", "bun"];

pub struct Package {
    /// Absolute.
    pub folder: PathBuf,
    /// Null when there is none, or it is not JSON.
    pub manifest: Value,
    pub script: Script,
}

impl Package {
    pub fn at(folder: &Path) -> Self {
        let manifest = read_json(&folder.join(MANIFEST));
        Self {
            folder: folder.to_owned(),
            script: Script::of(&manifest["scripts"]),
            manifest,
        }
    }

    pub fn depends_on(&self, name: &str) -> bool {
        ["devDependencies", "dependencies"]
            .iter()
            .any(|section| self.manifest[section].get(name).is_some())
    }

    pub fn has_lockfile(&self) -> bool {
        manager_by_lockfile(&self.folder).is_some()
    }

    /// The manager that the package, or the nearest workspace around it, asks for.
    pub fn manager(&self) -> &'static str {
        let manager_of = |folder: &Path| {
            let manifest = read_json(&folder.join(MANIFEST));
            let declared = manifest["packageManager"].as_str().unwrap_or_default();
            let mut managers = MANAGERS.iter().copied();
            managers
                .find(|name| declared.split('@').next() == Some(name))
                .or_else(|| manager_by_lockfile(folder))
        };
        self.folder
            .ancestors()
            .find_map(manager_of)
            .unwrap_or("npm")
    }

    /// npm runs scripts much as the others do, and stands in for one that is not installed.
    pub fn test_command(&self) -> Vec<String> {
        let manager = Some(self.manager()).filter(|name| which::which(name).is_ok());
        strings([manager.unwrap_or("npm"), "run", "test"])
    }

    pub fn is_test_command(&self, command: &[String]) -> bool {
        let words: Vec<_> = command.iter().map(String::as_str).collect();
        matches!(words[..], [manager, "run", "test"] | [manager @ ("npm" | "pnpm" | "yarn"), "test"]
            if MANAGERS.contains(&manager))
    }

    /// The runner with no script around it.
    pub fn bare_command(&self, runner: JavaScript) -> Vec<String> {
        let program = self.installed_program(runner.name());
        let program = program.as_deref().unwrap_or(runner.name());
        match runner {
            JavaScript::Node => strings(["node", "--test"]),
            JavaScript::Playwright => strings([program, "test"]),
            JavaScript::Script if self.manager() == "bun" => strings(["bun", "test"]),
            JavaScript::Script => self.test_command(),
            _ => strings([program]),
        }
    }

    /// A program of the script that ought to be installed, and is not.
    pub fn missing_program(&self) -> Option<Problem> {
        let has_own_store = self.find_upwards(".pnp.cjs").is_some();
        if has_own_store || self.script.steps.iter().any(Step::changes_what_is_found) {
            return None;
        }
        let is_a_package = |step: &&Step| {
            step.test_program() == Some(step.program()) || self.depends_on(step.program())
        };
        let has_packages = self.find_upwards("node_modules").is_some();
        let missing = self
            .script
            .steps
            .iter()
            .filter(is_a_package)
            .map(Step::program)
            .find(|program| {
                self.installed_program(program).is_none() && which::which(program).is_err()
            })?;
        let cause = if has_packages {
            "no such program"
        } else {
            "the project's packages are not installed"
        };
        Some(process::cannot_start(missing, cause))
    }

    pub fn refused_vitest(&self) -> Option<Problem> {
        let manifest = read_json(
            &self
                .folder
                .join(self.find_upwards("node_modules/vitest")?)
                .join(MANIFEST),
        );
        let version = manifest["version"].as_str()?;
        version.starts_with("0.").then(|| {
            Problem::new(
                ProblemCode::UnsupportedVersion,
                format!("vitest {version} is installed, and the vitest runner needs 1 or later"),
                "Upgrade it, or give the suite `runner = \"script\"` in testloop.toml.",
            )
        })
    }

    fn installed_program(&self, program: &str) -> Option<String> {
        self.find_upwards(&format!("node_modules/.bin/{program}"))
    }

    /// The path from this folder to the nearest such file. As in node, the search goes past the
    /// project's root.
    fn find_upwards(&self, file: &str) -> Option<String> {
        let mut folders = self.folder.ancestors();
        let levels = folders.position(|folder| folder.join(file).exists())?;
        Some(format!("{}{file}", "../".repeat(levels)))
    }
}

pub fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read_if_text(path).unwrap_or_default()).unwrap_or_default()
}

fn manager_by_lockfile(folder: &Path) -> Option<&'static str> {
    let mut lockfiles = LOCKFILES.iter();
    lockfiles
        .find(|(file, _)| folder.join(file).exists())
        .map(|(_, manager)| *manager)
}
