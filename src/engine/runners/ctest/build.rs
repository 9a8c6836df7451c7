//! Brings the build folder up to date with today's sources.
//!
//! `cmake --build` alone can leave an old test in place in four ways, and each is closed here. A glob
//! misses a new file, so the project is configured again. A build that no longer enables testing keeps
//! its old list of tests, so that list is emptied first. A test's program may be excluded from the
//! default target, so it is built by name. And build tools go by file times, so the build starts
//! clean when a source has new content and an old time, as after `mv` or `cp -p`.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use super::build_folder::TEST_FILE;
use super::cache::Cache;
use super::codemodel::{self, Program};
use super::project::MANIFEST;
use super::steps::{Halt, Steps};
use crate::analysis::file_roles::is_source_file;
use crate::base::process::Observer;
use crate::base::types::name_of;
use crate::base::types::{IoContext, Lines, ProjectPath, Result, text};
use crate::base::workspace::{Change, Snapshot};
use crate::engine::runners::folder::read_if_text;
use crate::engine::runners::outcome::build_failed;
use crate::engine::runners::{RunMode, strings, with_last_output};

const MAX_LINE_BYTES: usize = 4096;
/// How much is quoted, from the first error on.
const MAX_ERROR_LINES: usize = 8;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"\b[Ee]rror:|^CMake Error|undefined reference|^Undefined symbols")
});
static DEFINES_A_TEST: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?m)^\s*(add_test|include)\("));

/// Returns notes for the reply.
pub fn update(steps: &Steps) -> Result<Vec<String>, Halt> {
    let invocation = steps.invocation;
    let record = &steps.folder.record;
    let built = Snapshot::load(record);
    let changes = built
        .as_ref()
        .map(|built| invocation.tree.changes_since(built));
    let is_repeat = !matches!(invocation.mode, RunMode::Whole)
        && changes.as_ref().is_some_and(Vec::is_empty)
        && steps.folder.path.join(TEST_FILE).is_file();
    let mut notes = Vec::new();
    if !is_repeat {
        configure(steps, &[])?;
        notes.extend(switch_tests_on(steps)?);
    }

    let is_backdated = |(file, change): &(&ProjectPath, Change)| {
        let path = invocation.workspace.root().join(file);
        matches!(change, Change::Added | Change::Modified)
            && is_source_file(file)
            && !path.starts_with(&steps.folder.path)
            && modified(&path) < modified(record)
    };
    let must_clean = changes.iter().flatten().any(is_backdated);
    if must_clean {
        build(steps, strings(["--target", "clean"]))?;
    }
    let result = build_tests(steps);
    // A build that failed has made some of its objects too.
    invocation.tree.save(record)?;
    result.map(|()| notes)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn configure(steps: &Steps, definitions: &[String]) -> Result<(), Halt> {
    let folder = &steps.folder;
    codemodel::ask(&folder.path)?;
    let test_file = folder.path.join(TEST_FILE);
    let old_tests = std::fs::read(&test_file).ok();
    if old_tests.is_some() {
        std::fs::write(&test_file, "").doing("empty", &test_file)?;
    }
    let source = steps.invocation.suite.folder.to_string_lossy();
    let places = strings(["-S", &source, "-B", &folder.path.to_string_lossy()]);
    let arguments = [&places, &folder.settings, definitions].concat();
    let result = run(steps, "CMake could not configure the project", arguments);
    if let (Err(_), Some(old_tests)) = (&result, old_tests) {
        std::fs::write(&test_file, old_tests).doing("restore", &test_file)?;
    }
    result
}

/// Many projects leave their tests out unless an option asks for them. Returns a note if one was set.
fn switch_tests_on(steps: &Steps) -> Result<Option<String>, Halt> {
    let folder = &steps.folder;
    if !folder.is_own || DEFINES_A_TEST.is_match(&folder.test_scripts()) {
        return Ok(None);
    }
    let cache = Cache::read(&folder.path);
    let switches = cache.test_switches_left_off();
    if switches.is_empty() {
        return Ok(None);
    }
    let definitions: Vec<_> = switches.iter().map(|name| format!("-D{name}=ON")).collect();
    configure(steps, &definitions)?;
    Ok(Some(format!(
        "The build had no tests, so testloop configured its own build folder with {}.",
        text::some_of(&definitions, 3)
    )))
}

fn build_tests(steps: &Steps) -> Result<(), Halt> {
    build(steps, Vec::new())?;
    if !excludes_targets(steps) {
        return Ok(());
    }
    let scripts = steps.folder.test_scripts();
    let targets: BTreeSet<_> = codemodel::programs(&steps.folder.path)
        .into_iter()
        .filter(|program| is_run_by(&scripts, program, &steps.folder.path))
        .map(|program| program.name)
        .collect();
    if targets.is_empty() {
        return Ok(());
    }
    build(
        steps,
        strings(["--target"]).into_iter().chain(targets).collect(),
    )
}

/// CMake does not tell which targets those are, and building each by name takes time.
fn excludes_targets(steps: &Steps) -> bool {
    let invocation = steps.invocation;
    invocation
        .files()
        .filter(|file| name_of(file) == MANIFEST || file.ends_with(".cmake"))
        .filter_map(|file| read_if_text(&invocation.suite.folder.join(file)))
        .any(|script| script.contains("EXCLUDE_FROM_ALL"))
}

/// A target that a test merely names is left alone: the test may be that it does not compile.
fn is_run_by(scripts: &str, program: &Program, build_folder: &Path) -> bool {
    let Program {
        name, name_on_disk, ..
    } = program;
    let by_name = format!(
        r#"(?m)^\s*add_test\((\[=+\[.*?\]=+\]|\S+) "(\./)?{}""#,
        regex::escape(name_on_disk)
    );
    let mut paths = program.files(build_folder);
    paths.any(|path| scripts.contains(&format!("{}\"", path.display())))
        // The script that `gtest_discover_tests` writes for it.
        || scripts.contains(&format!("/{name}[1]_include.cmake"))
        || Regex::new(&by_name).is_ok_and(|pattern| pattern.is_match(scripts))
}

fn build(steps: &Steps, options: Vec<String>) -> Result<(), Halt> {
    let mut arguments = strings(["--build", &steps.folder.path.to_string_lossy()]);
    if let Some(configuration) = steps.folder.configuration() {
        arguments.extend(strings(["--config", &configuration]));
    }
    if steps
        .invocation
        .suite
        .variable("CMAKE_BUILD_PARALLEL_LEVEL")
        .is_none()
    {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        arguments.extend(strings(["--parallel", &cores.to_string()]));
    }
    arguments.extend(options);
    run(steps, "the project does not build", arguments)
}

fn run(steps: &Steps, failure: &str, arguments: Vec<String>) -> Result<(), Halt> {
    let invocation = steps.invocation;
    let mut error = FirstError {
        lines: Lines::new(MAX_LINE_BYTES),
        quoted: Vec::new(),
    };
    let finished = invocation.execute(&steps.cmake(arguments), &mut error)?;
    Halt::unless_done(finished, |finished| {
        if error.quoted.is_empty() {
            return build_failed(with_last_output(failure, finished));
        }
        let root = format!("{}/", invocation.workspace.root().display());
        let quoted = error.quoted.join("\n").replace(&root, "");
        build_failed(format!("{failure}:\n{}", text::clip(&quoted, 1200)))
    })
}

/// The end of a parallel build's output is seldom the error.
struct FirstError {
    lines: Lines,
    quoted: Vec<String>,
}

impl Observer for FirstError {
    fn output(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |line| {
            let line = text::plain(line.as_bytes());
            let is_progress = ["[", "gmake", "make", "ninja", "-- "]
                .iter()
                .any(|start| line.starts_with(start));
            let is_news = !is_progress && !line.trim().is_empty();
            let has_begun = !self.quoted.is_empty() || ERROR.is_match(&line);
            if has_begun && is_news && self.quoted.len() < MAX_ERROR_LINES {
                self.quoted.push(line);
            }
        });
    }
}
