//! Names a package's runner, and its command.
//!
//! A runner that the `test` script starts is the package's. A script that runs other packages has
//! their runner. Otherwise it is one that the package depends on or configures, and then
//! `node --test` if a test imports it. Any other script is run for what it prints.

use super::package::Package;
use super::{EXTENSIONS, JavaScript, MANIFEST, members};
use crate::base::types::name_of;
use crate::engine::runners::{Folder, Runner};

/// How many test files are searched for an import of `node:test`.
const MAX_FILES_SEARCHED: usize = 20;

/// The folder's runner, and what decided it.
pub fn runner_of(folder: &Folder) -> Option<(JavaScript, String)> {
    if !folder.has(MANIFEST) && !folder.is_root() {
        return None;
    }
    let package = Package::at(&folder.path);
    let script = &package.script;
    if let Some(runner) = started_by(&package) {
        return Some((runner, "the `test` script starts it".to_owned()));
    }
    if let Some(step) = script.test_steps().next() {
        let reason = format!("the `test` script runs `{}`", step.text);
        return Some((JavaScript::Script, reason));
    }
    if script.is_worth_running() && script.runs_other_packages() {
        let runner = members::packages_in(&folder.path, folder.files.iter().copied())
            .iter()
            .filter(|member| members::is_named_by(&package, &member.folder))
            .find_map(started_by);
        if let Some(runner) = runner {
            let reason = "the `test` script runs packages that start it";
            return Some((runner, reason.to_owned()));
        }
    }
    if let Some(found) = runner_of_files(folder, &package) {
        return Some(found);
    }
    // A script that only lints has no test, and its pass must not read as one.
    let may_test = script.is_worth_running() && !script.only_checks();
    may_test.then(|| (JavaScript::Script, "there is a `test` script".to_owned()))
}

/// The `test` script, where it is this runner's. Otherwise the runner alone.
pub fn command(folder: &Folder, runner: JavaScript) -> Vec<String> {
    let package = Package::at(&folder.path);
    let is_its_runner = || runner_of(folder).is_some_and(|(chosen, _)| chosen == runner);
    let is_its_script = package.script.starts(runner)
        || package.script.is_worth_running() && (runner == JavaScript::Script || is_its_runner());
    if is_its_script {
        package.test_command()
    } else {
        package.bare_command(runner)
    }
}

pub fn started_by(package: &Package) -> Option<JavaScript> {
    let mut runners = JavaScript::WITH_REPORTERS.into_iter();
    runners.find(|runner| package.script.starts(*runner))
}

/// The names that `node --test` looks for.
pub fn is_node_test(path: &str) -> bool {
    let Some((stem, extension)) = name_of(path).rsplit_once('.') else {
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

pub fn playwright_config<'a>(mut files: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    files.find(|file| file.starts_with("playwright.config."))
}

fn may_be_a_test(file: &str) -> bool {
    // Most files have neither word, and are spared the rest.
    file.contains(".spec.")
        || file.contains("test") && (is_node_test(file) || file.contains("__tests__/"))
}

fn runner_of_files(folder: &Folder, package: &Package) -> Option<(JavaScript, String)> {
    let tests: Vec<_> = folder
        .own_files(&[MANIFEST], may_be_a_test)
        .take(MAX_FILES_SEARCHED)
        .collect();
    let first_test = tests.first()?;
    let set_up = |runner| {
        let file = file_that_sets_up(runner, folder, package)?;
        let reason = format!("{file} sets it up, and there is {first_test}");
        Some((runner, reason))
    };
    let imported = |runner, module: &str| {
        let importer = tests
            .iter()
            .find(|file| folder.read(file).contains(module))?;
        Some((runner, format!("{importer} imports {module}")))
    };
    // A script of the project's own may well start these with options that they cannot do without.
    let has_no_script = !package.script.is_worth_running() || package.script.only_checks();
    set_up(JavaScript::Vitest)
        .or_else(|| set_up(JavaScript::Jest))
        .or_else(|| imported(JavaScript::Node, "node:test"))
        .or_else(|| set_up(JavaScript::Mocha).filter(|_| has_no_script))
        .or_else(|| set_up(JavaScript::Playwright).filter(|_| has_no_script))
        .or_else(|| imported(JavaScript::Script, "bun:test").filter(|_| package.manager() == "bun"))
}

/// The file that declares a dependency on the runner, or configures it.
fn file_that_sets_up<'a>(
    runner: JavaScript,
    folder: &Folder<'a>,
    package: &Package,
) -> Option<&'a str> {
    let name = runner.name();
    let mut files = folder.files.iter().copied();
    if runner == JavaScript::Playwright {
        // Its package is also a library, with which other runners drive a browser.
        return playwright_config(files);
    }
    if package.depends_on(name) || package.manifest.get(name).is_some() {
        return Some(MANIFEST);
    }
    let configs = [format!("{name}.config."), format!(".{name}rc")];
    files.find(|file| configs.iter().any(|config| file.starts_with(config)))
}
