//! A project's `test` script, as its package manager runs it.

mod runners;
mod scripts;
mod workspaces;

use serde_json::{Value, json};

use crate::support::Project;

fn package(manifest: Value, files: &[(&str, &str)]) -> Project {
    let project = Project::javascript(files);
    project.write("package.json", &manifest.to_string());
    project.write(".gitignore", "node_modules\ndist\ntest-results\ncoverage");
    project
}

fn with_script(test: &str, files: &[(&str, &str)]) -> Project {
    package(json!({"scripts": {"test": test}}), files)
}
