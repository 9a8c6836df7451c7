//! Recognising a JavaScript project's runner, and the command that its `test` script gives it.

use serde_json::Value;

use super::JavaScript;
use crate::runners::{Folder, Runner, strings};

/// The steps of a script, with those of the scripts that it runs in turn.
fn steps(manifest: &Value, script: &str, depth: usize) -> Vec<Vec<String>> {
    let words = manifest["scripts"][script]
        .as_str()
        .and_then(shlex::split)
        .unwrap_or_default();
    let expand = |step: &[String]| match step {
        [manager, .., name]
            if depth < 4
                && step.len() <= 3
                && ["npm", "pnpm", "yarn"].contains(&manager.as_str())
                && manifest["scripts"][name].is_string() =>
        {
            steps(manifest, name, depth + 1)
        }
        _ => vec![step.to_vec()],
    };
    words
        .split(|word| ["&&", "||", ";", "|"].contains(&word.as_str()))
        .filter(|step| !step.is_empty())
        .flat_map(expand)
        .collect()
}

/// Steps of the `test` script that look like tests, and that no suite runs.
pub fn unrun_steps(folder: &Folder) -> Vec<String> {
    let manifest: Value = serde_json::from_str(&folder.read("package.json")).unwrap_or_default();
    let mut steps = steps(&manifest, "test", 0);
    if let Some((taken, _)) = runner_of(folder).and_then(|runner| script_step(&manifest, runner)) {
        steps.retain(|step| *step != taken);
    }
    let is_a_runner = |word: &String| {
        [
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
        ]
        .contains(&word.as_str())
    };
    steps
        .iter()
        .filter(|step| step.iter().any(is_a_runner))
        .map(|step| step.join(" "))
        .collect()
}

/// The words of the step of the `test` script that starts `runner`, and the place of its program.
fn script_step(manifest: &Value, runner: JavaScript) -> Option<(Vec<String>, usize)> {
    steps(manifest, "test", 0).iter().find_map(|step| {
        let is_program = |word: &String| match runner {
            JavaScript::Node => {
                ["node", "tsx"].contains(&word.as_str()) && step.iter().any(|word| word == "--test")
            }
            _ => word.trim_end_matches(".js").rsplit('/').next() == Some(runner.name()),
        };
        Some((step.to_vec(), step.iter().position(is_program)?))
    })
}

pub fn runner_of(folder: &Folder) -> Option<JavaScript> {
    let runners = [JavaScript::Vitest, JavaScript::Jest, JavaScript::Node];
    if !folder.has("package.json") && !folder.is_root() {
        return None;
    }
    let manifest: Value = serde_json::from_str(&folder.read("package.json")).unwrap_or_default();
    let mut tests = folder
        .own_files(&["package.json"])
        .filter(|file| is_node_test(file) || file.contains(".spec.") || file.contains("__tests__/"))
        .peekable();
    let has_tests = tests.peek().is_some();
    let is_set_up = |runner: &JavaScript| {
        let name = runner.name();
        let is_declared = ["devDependencies", "dependencies"]
            .iter()
            .any(|section| manifest[section].get(name).is_some());
        let is_configured = manifest.get(name).is_some()
            || folder
                .files
                .iter()
                .any(|file| file.starts_with(&format!("{name}.config.")));
        has_tests && (is_declared || is_configured)
    };
    let scripted = runners
        .into_iter()
        .find(|runner| script_step(&manifest, *runner).is_some());
    let imports_node_test = || {
        tests
            .take(20)
            .any(|file| folder.read(file).contains("node:test"))
            .then_some(JavaScript::Node)
    };
    scripted
        .or(runners[..2].iter().copied().find(is_set_up))
        .or_else(imports_node_test)
}

pub fn command(folder: &Folder, runner: JavaScript) -> Vec<String> {
    let manifest: Value = serde_json::from_str(&folder.read("package.json")).unwrap_or_default();
    let plain = if runner == JavaScript::Node {
        strings(["node", "--test"])
    } else {
        strings([runner.name()])
    };
    let (mut words, at) = script_step(&manifest, runner).unwrap_or((plain, 0));
    let is_assignment = |word: &&String| word.contains('=') && !word.starts_with('-');
    let variables: Vec<_> = words[..at].iter().filter(is_assignment).cloned().collect();
    // `node --flag node_modules/jest/bin/jest.js` is kept as it is.
    let mut words = words.split_off(
        words[..at]
            .iter()
            .position(|word| word == "node")
            .unwrap_or(at),
    );
    if let Some(installed) = folder.nearest(&format!("node_modules/.bin/{}", words[0])) {
        words[0] = installed;
    }
    // Tests of a stale build would be green for nothing.
    let pretest = manifest["scripts"]["pretest"]
        .as_str()
        .map(|_| strings(["sh", "-c", "npm run --silent pretest && exec \"$@\"", "sh"]));
    [
        pretest.unwrap_or_default(),
        if variables.is_empty() {
            Vec::new()
        } else {
            strings(["env"])
        },
        variables,
        words,
    ]
    .concat()
}

/// The names that `node --test` looks for.
pub fn is_node_test(path: &str) -> bool {
    let Some((stem, extension)) = path
        .rsplit('/')
        .next()
        .and_then(|name| name.rsplit_once('.'))
    else {
        return false;
    };
    let is_named = stem == "test"
        || stem.starts_with("test-")
        || [".test", "-test", "_test"]
            .iter()
            .any(|end| stem.ends_with(end));
    super::EXTENSIONS.contains(&extension)
        && (is_named || path.split('/').rev().skip(1).any(|folder| folder == "test"))
}
