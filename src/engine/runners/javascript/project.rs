//! Recognises a JavaScript project's runner, and the command that its `test` script gives it.
//!
//! The script is split into steps at the shell's operators, and a step that only runs another script
//! is replaced by that script's steps. A runner that a step starts is the project's. Otherwise it is
//! one that the project depends on or configures, and last `node --test` if a test imports it.

use std::path::Path;

use serde_json::Value;

use super::{EXTENSIONS, JavaScript, MANIFEST};
use crate::base::types::ProjectPath;
use crate::engine::runners::folder::{file_name, project_folders};
use crate::engine::runners::{Folder, Runner, strings};

/// How deep scripts that run other scripts are followed.
const MAX_SCRIPT_DEPTH: usize = 4;
/// How many test files are searched for an import of `node:test`.
const MAX_FILES_SEARCHED: usize = 20;
const PACKAGE_MANAGERS: &[&str] = &["npm", "pnpm", "yarn"];
const SHELL_OPERATORS: &[&str] = &["&&", "||", ";", "|"];
/// A step with one of these words runs tests.
const TEST_WORDS: &[&str] = &[
    "--test",
    "ava",
    "cypress",
    "jasmine",
    "jest",
    "karma",
    "mocha",
    "playwright",
    "react-scripts",
    "tap",
    "vitest",
];

/// The step of the `test` script that starts a runner.
struct RunnerStep {
    words: Vec<String>,
    /// The index of the runner's program in `words`.
    program: usize,
}

/// The folder's runner, and what decided it.
pub fn runner_of(folder: &Folder) -> Option<(JavaScript, String)> {
    if !folder.has(MANIFEST) && !folder.is_root() {
        return None;
    }
    let manifest = manifest_of(folder);
    for runner in [JavaScript::Vitest, JavaScript::Jest, JavaScript::Node] {
        if runner_step(&manifest, runner).is_some() {
            return Some((runner, "the `test` script starts it".to_owned()));
        }
    }
    let tests: Vec<_> = folder
        .own_files(&[MANIFEST])
        .filter(|file| is_node_test(file) || file.contains(".spec.") || file.contains("__tests__/"))
        .take(MAX_FILES_SEARCHED)
        .collect();
    let first_test = tests.first()?;
    for runner in [JavaScript::Vitest, JavaScript::Jest] {
        if let Some(file) = file_that_sets_up(runner, folder, &manifest) {
            let reason = format!("{file} sets it up, and there is {first_test}");
            return Some((runner, reason));
        }
    }
    let importer = tests
        .iter()
        .find(|file| folder.read(file).contains("node:test"))?;
    Some((JavaScript::Node, format!("{importer} imports node:test")))
}

/// The runner's step of the `test` script, as a command that needs no package manager.
pub fn command(folder: &Folder, runner: JavaScript) -> Vec<String> {
    let manifest = manifest_of(folder);
    let step = runner_step(&manifest, runner).unwrap_or_else(|| RunnerStep {
        words: match runner {
            JavaScript::Node => strings(["node", "--test"]),
            _ => strings([runner.name()]),
        },
        program: 0,
    });
    let mut command = Vec::new();
    if manifest["scripts"]["pretest"].is_string() {
        // Tests of a stale build would be green for nothing.
        let script = "npm run --silent pretest && exec \"$@\"";
        command.extend(strings(["sh", "-c", script, "sh"]));
    }
    let before_program = &step.words[..step.program];
    let variables = strings(before_program.iter().filter(|word| is_assignment(word)));
    if !variables.is_empty() {
        command.push("env".to_owned());
        command.extend(variables);
    }
    // `node --flag node_modules/jest/bin/jest.js` is kept as it is.
    let first = before_program
        .iter()
        .position(|word| word == "node")
        .unwrap_or(step.program);
    let program = &step.words[first];
    command.push(installed_program(folder, program).unwrap_or_else(|| program.clone()));
    command.extend_from_slice(&step.words[first + 1..]);
    command
}

/// Describes the steps of the project's `test` scripts that look like tests, and that no suite runs.
pub fn unrun_steps(root: &Path, files: &[ProjectPath]) -> Vec<String> {
    let mut unrun = Vec::new();
    for place in project_folders(&[MANIFEST], files) {
        let folder = Folder::new(root, place, files);
        let manifest = manifest_of(&folder);
        let taken = runner_of(&folder).and_then(|(runner, _)| runner_step(&manifest, runner));
        for step in steps(&manifest, "test", 0) {
            let is_run = taken.as_ref().is_some_and(|taken| taken.words == step);
            if !is_run && step.iter().any(|word| TEST_WORDS.contains(&word.as_str())) {
                let file = Path::new(place).join(MANIFEST);
                unrun.push(format!("`{}` in {}", step.join(" "), file.display()));
            }
        }
    }
    unrun
}

/// The names that `node --test` looks for.
pub fn is_node_test(path: &str) -> bool {
    let Some((stem, extension)) = file_name(path).rsplit_once('.') else {
        return false;
    };
    let is_named = stem == "test"
        || stem.starts_with("test-")
        || [".test", "-test", "_test"]
            .iter()
            .any(|end| stem.ends_with(end));
    let is_in_test_folder = path.starts_with("test/") || path.contains("/test/");
    EXTENSIONS.contains(&extension) && (is_named || is_in_test_folder)
}

/// Null when there is none, or it is not JSON.
fn manifest_of(folder: &Folder) -> Value {
    serde_json::from_str(&folder.read(MANIFEST)).unwrap_or_default()
}

/// The file that declares a dependency on the runner, or configures it.
fn file_that_sets_up<'a>(
    runner: JavaScript,
    folder: &Folder<'a>,
    manifest: &Value,
) -> Option<&'a str> {
    let name = runner.name();
    let sections = [
        manifest,
        &manifest["devDependencies"],
        &manifest["dependencies"],
    ];
    if sections.iter().any(|section| section.get(name).is_some()) {
        return Some(MANIFEST);
    }
    let config = format!("{name}.config.");
    let mut files = folder.files.iter().copied();
    files.find(|file| file.starts_with(&config))
}

fn runner_step(manifest: &Value, runner: JavaScript) -> Option<RunnerStep> {
    steps(manifest, "test", 0).into_iter().find_map(|words| {
        let program = words.iter().position(|word| match runner {
            JavaScript::Node => {
                ["node", "tsx"].contains(&word.as_str())
                    && words.iter().any(|option| option == "--test")
            }
            _ => file_name(word.trim_end_matches(".js")) == runner.name(),
        })?;
        Some(RunnerStep { words, program })
    })
}

/// The steps of a script, with those of the scripts that it runs in turn.
fn steps(manifest: &Value, script: &str, depth: usize) -> Vec<Vec<String>> {
    let words = manifest["scripts"][script]
        .as_str()
        .and_then(shlex::split)
        .unwrap_or_default();
    let mut found = Vec::new();
    for step in words.split(|word| SHELL_OPERATORS.contains(&word.as_str())) {
        match script_run_by(step, manifest) {
            Some(inner) if depth < MAX_SCRIPT_DEPTH => {
                found.extend(steps(manifest, inner, depth + 1));
            }
            _ if step.is_empty() => {}
            _ => found.push(step.to_vec()),
        }
    }
    found
}

/// `unit`, for `npm run unit` or `yarn unit`.
fn script_run_by<'a>(step: &'a [String], manifest: &Value) -> Option<&'a str> {
    let ([manager, script] | [manager, _, script]) = step else {
        return None;
    };
    let is_script =
        PACKAGE_MANAGERS.contains(&manager.as_str()) && manifest["scripts"][script].is_string();
    is_script.then_some(script)
}

fn is_assignment(word: &str) -> bool {
    word.contains('=') && !word.starts_with('-')
}

/// The path to a package's program from `folder`. As in node, the search goes past the project's root.
fn installed_program(folder: &Folder, program: &str) -> Option<String> {
    let file = format!("node_modules/.bin/{program}");
    let levels = folder
        .path
        .ancestors()
        .position(|above| above.join(&file).exists())?;
    Some(format!("{}{file}", "../".repeat(levels)))
}
