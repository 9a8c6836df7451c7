//! Builds the nextest commands of one invocation from the suite's own.

use super::filterset;
use crate::base::process::Command;
use crate::base::types::RunnerId;
use crate::engine::runners::Invocation;
use crate::engine::runners::cargo::snapshots;
use crate::engine::runners::options::{drop_flags, take_with_values};

/// The options that the parser depends on, with their values. They replace the project's own.
const OWN_OPTIONS: &[(&str, &str)] = &[
    ("--retries", "0"),
    ("--no-tests", "pass"),
    ("--message-format", "libtest-json"),
    ("--success-output", "immediate"),
    ("--failure-output", "never"),
    ("--status-level", "pass"),
];
const OWN_FLAGS: &[&str] = &[
    "--fail-fast",
    "--ff",
    "--no-fail-fast",
    "--nff",
    "--no-capture",
    "--nocapture",
];
const THREAD_OPTIONS: &[&str] = &["--test-threads", "--jobs", "-j"];
/// What `list` refuses, beside the above.
const RUN_ONLY_OPTIONS: &[&str] = &[
    "--final-status-level",
    "--flaky-result",
    "--max-progress-running",
    "--message-format-version",
    "--show-progress",
    "--stress-count",
    "--stress-duration",
];
const RUN_ONLY_FLAGS: &[&str] = &[
    "--hide-progress-bar",
    "--no-input-handler",
    "--no-output-indent",
];

/// The suite's command, narrowed to `ids` when there are any.
pub fn run(invocation: &Invocation, ids: &[RunnerId]) -> Command {
    let (mut argv, for_the_tests) = without_own_options(invocation);
    if invocation.mode.is_serial() {
        drop_threads(&mut argv);
        argv.push("--test-threads=1".to_owned());
    }
    let given = take_with_values(&mut argv, &["-E", "--filterset", "--filter-expr"]);
    argv.push(if invocation.switches.fail_fast {
        "--fail-fast".to_owned()
    } else {
        "--no-fail-fast".to_owned()
    });
    for (option, value) in OWN_OPTIONS {
        argv.push(format!("{option}={value}"));
    }
    for filterset in filterset::for_ids(ids, &given) {
        argv.push(format!("--filterset={filterset}"));
    }
    argv.extend(for_the_tests);
    let mut command = with_environment(invocation, argv);
    snapshots::update_if_asked(invocation, &mut command);
    command
}

pub fn list(invocation: &Invocation) -> Command {
    let (mut argv, for_the_tests) = without_own_options(invocation);
    let mut after_nextest = argv
        .iter_mut()
        .skip_while(|word| !word.ends_with("nextest"));
    if let Some(subcommand) = after_nextest.find(|word| *word == "run" || *word == "r") {
        "list".clone_into(subcommand);
    }
    drop_threads(&mut argv);
    take_with_values(&mut argv, RUN_ONLY_OPTIONS);
    drop_flags(&mut argv, RUN_ONLY_FLAGS);
    argv.push("--message-format=json".to_owned());
    argv.extend(for_the_tests);
    with_environment(invocation, argv)
}

/// The suite's command up to its `--`, and the rest.
fn without_own_options(invocation: &Invocation) -> (Vec<String>, Vec<String>) {
    let mut argv = invocation.suite.command.clone();
    let options_end = argv.iter().position(|word| word == "--");
    let mut for_the_tests = argv.split_off(options_end.unwrap_or(argv.len()));
    drop_flags(&mut argv, OWN_FLAGS);
    drop_flags(&mut for_the_tests, OWN_FLAGS);
    take_with_values(&mut argv, &["--max-fail"]);
    for (option, _) in OWN_OPTIONS {
        take_with_values(&mut argv, &[option]);
    }
    (argv, for_the_tests)
}

fn drop_threads(argv: &mut Vec<String>) {
    take_with_values(argv, THREAD_OPTIONS);
    argv.retain(|word| !word.starts_with("-j"));
}

fn with_environment(invocation: &Invocation, argv: Vec<String>) -> Command {
    let mut command = invocation.command(argv);
    command.set_env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1");
    command.set_env("CARGO_TERM_COLOR", "never");
    command
}
