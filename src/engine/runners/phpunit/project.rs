//! Recognises a project that uses PHPUnit, and how it starts it.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::composer::{self, TestScript};
use crate::base::types::{Problem, ProblemCode, text};
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::options::take_with_values;
use crate::engine::runners::{Detection, Folder, Suite, strings};

pub const MANIFESTS: &[&str] = &[
    composer::MANIFEST,
    "phpunit.xml",
    "phpunit.dist.xml",
    "phpunit.xml.dist",
];
/// In the order in which PHPUnit looks for them.
const CONFIG_FILES: &[&str] = MANIFESTS.split_at(1).1;
const TEST_FOLDERS: &[&str] = &["tests", "test", "Tests"];
/// Where projects keep a PHPUnit that Composer's `bin` folder does not have.
const OWN_PROGRAMS: &[&str] = &[
    "bin/phpunit",
    "tools/phpunit",
    "tools/phpunit.phar",
    "phpunit.phar",
];
const VERSION_FILE: &str = "vendor/phpunit/phpunit/src/Runner/Version.php";
const OLDEST_VERSION: (u32, u32) = (9, 3);

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"new VersionId\(\s*'(\d+)\.(\d+)"));
static STOP_SETTING: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"stopOn\w+\s*=\s*["'](true|[1-9])"#));
static TEST_SUITE: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?s)<testsuite\s.*?</testsuite>"));
static DIRECTORY: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"<directory[^>]*>\s*(?:\./)?([^<]*?)/?\s*</directory>"));

pub fn detect(folder: &Folder) -> Detection {
    if is_covered_from_above(folder) {
        return Detection::passed_over("the configuration of a folder above runs its tests");
    }
    if let Some(file) = CONFIG_FILES.iter().find(|file| folder.has(file)) {
        return Detection::found(format!("there is {file}"));
    }
    if TestScript::read(&folder.path).arguments.is_some() {
        return Detection::found("composer's test script starts phpunit");
    }
    match test_folder(folder) {
        Some(tests) if composer::requires(&folder.path, "phpunit/phpunit") => {
            Detection::found(format!("composer.json requires it, and there is {tests}/"))
        }
        _ => Detection::passed_over("there is no phpunit.xml"),
    }
}

pub fn command(folder: &Folder) -> Vec<String> {
    let mut command = program(folder);
    match TestScript::read(&folder.path).arguments {
        Some(arguments) => command.extend(arguments),
        None if CONFIG_FILES.iter().any(|file| folder.has(file)) => {}
        None => command.extend(strings(test_folder(folder))),
    }
    command
}

/// The nearest installed copy, or else the system's.
fn program(folder: &Folder) -> Vec<String> {
    for (depth, above) in folder.up_to_root().enumerate() {
        let bin = composer::bin_folder(above);
        let installed = ["phpunit", "simple-phpunit"].map(|name| format!("{bin}/{name}"));
        let mut candidates = installed.into_iter().chain(strings(OWN_PROGRAMS));
        if let Some(found) = candidates.find(|candidate| above.join(candidate).is_file()) {
            let path = "../".repeat(depth) + &found;
            let can_start = path.contains('/') && which::which(above.join(&found)).is_ok();
            return strings(
                (!can_start)
                    .then_some("php")
                    .into_iter()
                    .chain([path.as_str()]),
            );
        }
    }
    strings(["phpunit"])
}

fn test_folder(folder: &Folder) -> Option<&'static str> {
    let mut tests = folder
        .files
        .iter()
        .filter(|file| file.ends_with("Test.php"));
    tests.find_map(|file| {
        let top = file.split('/').next()?;
        TEST_FOLDERS.iter().copied().find(|name| *name == top)
    })
}

/// As in a monorepo whose packages have configurations of their own, for use after they are split off.
fn is_covered_from_above(folder: &Folder) -> bool {
    if folder.path.join(composer::PACKAGE_FOLDER).is_dir() {
        return false;
    }
    folder.up_to_root().skip(1).any(|above| {
        let config = read_config(above);
        let place = folder.path.strip_prefix(above).unwrap_or(above);
        TEST_SUITE
            .find_iter(&config)
            .flat_map(|suite| DIRECTORY.captures_iter(suite.as_str()))
            .any(|directory| overlaps(&directory[1], place))
    })
}

/// Whether a directory of a configuration, which may hold wildcards, is above, at or inside a place.
fn overlaps(directory: &str, place: &Path) -> bool {
    let mut pairs = directory.split('/').filter(|part| *part != ".").zip(place);
    pairs.all(|(pattern, part)| {
        globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(part))
    })
}

fn read_config(folder: &Path) -> String {
    let mut texts = CONFIG_FILES
        .iter()
        .map(|file| read_if_text(&folder.join(file)));
    texts.find_map(|text| text).unwrap_or_default()
}

/// Whether the project tells PHPUnit to stop at a failure or an issue.
pub fn stops_early(suite: &Suite) -> bool {
    let mut argv = suite.command.clone();
    let named = take_with_values(&mut argv, &["-c", "--configuration"]).pop();
    let place = suite.folder.join(named.unwrap_or_default());
    let config = read_if_text(&place).unwrap_or_else(|| read_config(&place));
    STOP_SETTING.is_match(&config) || argv.iter().any(|word| word.starts_with("--stop-on-"))
}

/// A command from testloop.toml may start any PHP and any PHPUnit, so only a detected one is checked.
pub fn obstacle(suite: &Suite) -> Option<Problem> {
    const REMEDY: &str = "describe a suite in testloop.toml with `runner = \"command\"`, a command with `--log-junit FILE`, and that file as `report`.";
    if suite.config.command.is_some() {
        return None;
    }
    if composer::requires(&suite.folder, "pestphp/pest") {
        return Some(Problem::new(
            ProblemCode::NoRunner,
            "the tests are written for Pest, which does not let PHPUnit run them",
            format!("To run Pest, {REMEDY}"),
        ));
    }
    if let Some((major, minor)) =
        installed_version(&suite.folder).filter(|version| *version < OLDEST_VERSION)
    {
        return Some(Problem::new(
            ProblemCode::UnsupportedVersion,
            format!("PHPUnit {major}.{minor} is installed, and testloop needs 9.3 or later"),
            format!("Upgrade it, or {REMEDY}"),
        ));
    }
    let interpreter = Suite {
        command: strings(["php"]),
        ..suite.clone()
    };
    interpreter.missing_program()
}

fn installed_version(folder: &Path) -> Option<(u32, u32)> {
    let source = read_if_text(&folder.join(VERSION_FILE))?;
    let version = VERSION.captures(&source)?;
    Some((version[1].parse().ok()?, version[2].parse().ok()?))
}
