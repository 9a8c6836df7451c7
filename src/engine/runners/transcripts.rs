//! Replays the recorded output of real runners through their parsers. No process is started.
//! tests/data/transcripts/README.md tells how the recordings are made.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::{
    Folder, Guidance, Invocation, InvocationOutcome, RUNNERS, RunMode, Selection, Sink, Suite,
    Switches, strings,
};
use crate::analysis::formats::ReportReader;
use crate::base::damage::splice;
use crate::base::process::{Ending, Finished, Stop};
use crate::base::types::{RunnerTrial, text};
use crate::base::workspace::config::SuiteConfig;
use crate::base::workspace::{Snapshot, Workspace};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/transcripts");
/// Each recording is also replayed with seeded damage, at which no parser may panic.
const DAMAGED_COPIES: usize = 40;
/// Their parsers have fuzz targets instead.
const FUZZED_RUNNERS: &[&str] = &["cargo", "command"];

/// Feeds a whole stream to a parser, and then tells it how the process ended.
pub type Replay = fn(&Invocation, &str, Finished, &mut dyn Sink) -> InvocationOutcome;

/// Compares what `replay` makes of the transcript `name`, as `RUNNER-SITUATION`, with its snapshot.
/// `command` stands for the suite's own, for a parser that looks at its options.
pub fn check(name: &str, command: &[&str], replay: Replay) {
    let root = tempfile::tempdir().unwrap();
    write_project(name, root.path());
    let workspace = Workspace::locate(Some(root.path())).unwrap();
    let root_text = workspace.root().to_str().unwrap();

    let recording = read(&format!("{name}.txt")).replace("/project", root_text);
    let (header, stream) = recording.split_once('\n').unwrap();
    let status = header.strip_prefix("exit status ").unwrap();
    let finished = || Finished {
        ending: Ending::Exited(status.parse().unwrap()),
        last_output: String::new(),
    };
    let invocation = Invocation {
        workspace: &workspace,
        tree: &Snapshot::of_checkout(workspace.root()),
        suite: &suite(name, command, &workspace),
        selection: &Selection::default(),
        guidance: Guidance::NONE,
        mode: RunMode::Whole,
        switches: Switches::default(),
        timeout: Duration::from_secs(600),
        stop: &Stop::new(root.path().join("stop")),
        log: root.path().join("log"),
        checkout: None,
    };
    let mut random = fastrand::Rng::with_seed(10);
    let is_fuzzed = FUZZED_RUNNERS.contains(&invocation.suite.runner.name());
    for _ in 0..if is_fuzzed { 0 } else { DAMAGED_COPIES } {
        let mut damaged = stream.as_bytes().to_vec();
        for _ in 0..random.usize(1..8) {
            splice(&mut random, &mut damaged, &[stream.into()]);
        }
        replay(
            &invocation,
            &text::decode(&damaged),
            finished(),
            &mut Vec::new(),
        );
    }
    let mut trials = Vec::new();
    let outcome = replay(&invocation, stream, finished(), &mut trials);

    let described = describe(&trials, &outcome).replace(root_text, "/project");
    insta::with_settings!({
        snapshot_path => FOLDER,
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, described);
    });
}

fn read(file: &str) -> String {
    std::fs::read_to_string(Path::new(FOLDER).join(file)).unwrap()
}

fn write_project(name: &str, root: &Path) {
    let projects: BTreeMap<String, BTreeMap<String, String>> =
        toml::from_str(&read("projects.toml")).unwrap();
    let mut files = projects[name].clone();
    if let Some(base) = files.remove("extends") {
        write_project(&base, root);
    }
    for (file, text) in files {
        let path = root.join(file);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

fn suite(name: &str, command: &[&str], workspace: &Workspace) -> Suite {
    let (runner_name, _situation) = name.split_once('-').unwrap();
    let runner = RUNNERS.iter().find(|runner| runner.name() == runner_name);
    let config = SuiteConfig {
        command: Some(strings(command)),
        ..SuiteConfig::default()
    };
    let folder = Folder::new(workspace.root(), "", &[]);
    Suite::new(runner_name, *runner.unwrap(), &folder, config)
}

fn describe(trials: &[RunnerTrial], outcome: &InvocationOutcome) -> String {
    let mut lines = Vec::new();
    for trial in trials {
        lines.push(format!("{} {}", trial.outcome, trial.case));
        if let Some(failure) = &trial.failure {
            let fields = serde_json::to_value(failure).unwrap();
            for (field, value) in fields.as_object().unwrap() {
                lines.push(format!("    {field}: {value}"));
            }
        }
    }
    lines.push(format!(
        "\nthe runner {}; closed: {}; unfinished: {}",
        outcome.finished.ending, outcome.closed, outcome.unfinished
    ));
    for problem in &outcome.problems {
        lines.push(format!("problem {}: {}", problem.code, problem.message));
    }
    lines.join("\n")
}

/// TAP has no runner of its own: any command may write it.
#[test]
fn tap_of_each_real_producer_gives_its_cases_messages_and_places() {
    let replay: Replay = |invocation, output, finished, sink| {
        let mut take = |trial| {
            sink.trial(trial);
            Ok(())
        };
        let mut reader = ReportReader::new(invocation.places(), &mut take);
        assert_eq!(reader.read_from(output.as_bytes()).unwrap(), None);
        InvocationOutcome {
            finished,
            ..InvocationOutcome::empty()
        }
    };
    for producer in ["ava", "node", "tap", "tape", "vitest"] {
        check(&format!("command-{producer}"), &[], replay);
    }
}
