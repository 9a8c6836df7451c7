//! PHPUnit. An id is `FILE::Class::method[data set]`.
//!
//! A bundled bootstrap script attaches a listener, which names the tests, selects among them and
//! reports events. PHPUnit's exit status still has the last word, so an issue that the project's
//! settings make fatal is never green, even when no test can be blamed for it.

mod composer;
mod project;

use std::io::Read;
use std::sync::LazyLock;

use regex::Regex;

use super::control::{Control, listing};
use super::events::EventSummary;
use super::options::take_with_values;
use super::outcome::build_failed;
use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink, Suite, strings,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Problem, Result, RunnerId, text};

const BOOTSTRAP: &str = "bootstrap.php";
const BUNDLE: &[(&str, &str)] = &[
    (BOOTSTRAP, include_str!("bootstrap.php")),
    ("control.php", include_str!("control.php")),
    ("ids.php", include_str!("ids.php")),
    ("listener.php", include_str!("listener.php")),
    ("reporter.php", include_str!("reporter.php")),
    ("selection.php", include_str!("selection.php")),
    ("tracer.php", include_str!("tracer.php")),
];
/// How much of the output is searched for the error that kept the tests from loading.
const LOAD_ERROR_BYTES: u64 = 64 * 1024;

/// How PHP prints an error that ends it, and how PHPUnit 10 and later print one that they caught.
static LOAD_ERRORS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [
        r"(?:Fatal|Parse) error: +(?:Uncaught )?(?<message>.*) in (?<file>/.*)(?::| on line )(?<line>\d+)",
        r"Message: +(?<message>.*)\nLocation: +(?<file>/.*):(?<line>\d+)",
    ]
    .map(text::pattern)
});

pub struct Phpunit;

impl Runner for Phpunit {
    fn name(&self) -> &'static str {
        "phpunit"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Opaque
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: Some("php"),
            can_select: true,
            ids_start_with_file: true,
            updates_snapshots: false,
            runs_own_folder: true,
            extra_keys: &[],
            is_advertised: true,
            may_be_stray: true,
            granularity: Granularity::Suite,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &["php", "phpt"]
    }

    fn manifests(&self) -> &'static [&'static str] {
        project::MANIFESTS
    }

    fn detect(&self, folder: &Folder) -> Detection {
        project::detect(folder)
    }

    fn default_command(&self, folder: &Folder) -> Vec<String> {
        project::command(folder)
    }

    fn obstacle(&self, suite: &Suite) -> Option<Problem> {
        suite.missing_program().or_else(|| project::obstacle(suite))
    }

    fn list(&self, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
        let control = Control::for_listing(invocation, wanted);
        let mut unloadable = Vec::new();
        let summary = launch(invocation, control, &mut unloadable)?;
        Ok(listing(summary, unloadable))
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let suite = invocation.suite;
        let mut outcome = launch(invocation, Control::for_run(invocation), sink)?.outcome;
        let is_cut_short = outcome.closed && outcome.unfinished > 0;
        if is_cut_short && !invocation.switches.fail_fast && project::stops_early(suite) {
            let left = text::counted(std::mem::take(&mut outcome.unfinished), "case");
            let name = &suite.name;
            let phrase = format!("{left} of {name}, since its `stopOn` settings stopped it");
            outcome.not_run.push(phrase);
        }
        if suite.config.command.is_none() && invocation.selection.is_everything() {
            let script = composer::TestScript::read(&suite.folder);
            outcome.not_run.extend(script.steps_left_out());
        }
        Ok(outcome)
    }
}

fn launch(
    invocation: &Invocation,
    mut control: Control,
    sink: &mut dyn Sink,
) -> Result<EventSummary> {
    let suite = invocation.suite;
    let mut argv = suite.command.clone();
    if let Some(own) = take_with_values(&mut argv, &["--bootstrap"]).pop() {
        control.add("bootstrap", [&*suite.folder.join(own).to_string_lossy()]);
    }
    let bootstrap = invocation.install(BUNDLE)?.join(BOOTSTRAP);
    let mut options = strings(["--bootstrap", &bootstrap.to_string_lossy()]);
    if invocation.switches.fail_fast {
        options.extend(strings(["--stop-on-error", "--stop-on-failure"]));
    }
    // A part of the suite would overwrite the coverage of the whole.
    if !invocation.selection.is_everything() || !invocation.wanted_ids().is_empty() {
        options.push("--no-coverage".to_owned());
    }
    argv.extend(options);

    let mut command = invocation.command(argv);
    if suite.config.command.is_none() {
        for (name, value) in composer::TestScript::read(&suite.folder).variables {
            if !suite.config.env.contains_key(&name) {
                command.set_env(&name, value);
            }
        }
    }
    let mut summary = control.follow(invocation, command, sink)?;
    if !summary.began
        && let Some(problem) = load_error(invocation)
    {
        summary.outcome.problems = vec![problem];
    }
    Ok(summary)
}

/// PHPUnit loads every file before it runs a test, and a long trace then hides what was wrong.
fn load_error(invocation: &Invocation) -> Option<Problem> {
    let mut output = Vec::new();
    let log = std::fs::File::open(&invocation.log).ok()?;
    log.take(LOAD_ERROR_BYTES).read_to_end(&mut output).ok()?;
    let output = text::plain(&output);
    let found = LOAD_ERRORS.iter().find_map(|form| form.captures(&output))?;
    Some(build_failed(format!(
        "PHPUnit could not load the tests: {}:{}: {}",
        invocation.workspace.display(found["file"].as_ref()),
        &found["line"],
        text::clip(&found["message"], 500)
    )))
}
