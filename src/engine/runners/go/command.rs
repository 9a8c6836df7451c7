//! Builds the go commands of one invocation from the suite's own.

use std::collections::BTreeSet;

use crate::base::process::Command;
use crate::base::types::RunnerId;
use crate::engine::runners::options::{
    drop_flags, fit_on_a_command_line, option_name, take_with_values,
};
use crate::engine::runners::{Invocation, strings};

/// Options whose value may look like a package.
const OPTIONS_WITH_PATHS: &[&str] = &[
    "-C",
    "-coverpkg",
    "-coverprofile",
    "-cpuprofile",
    "-exec",
    "-memprofile",
    "-modfile",
    "-o",
    "-outputdir",
    "-overlay",
    "-trace",
];
/// Each sets a build tag of its name.
const OPTIONS_THAT_SET_A_TAG: &[&str] = &["-race", "-msan", "-asan"];

/// The suite's command, narrowed to `ids` when there are any.
pub fn test(invocation: &Invocation, ids: &[RunnerId]) -> Command {
    let (mut argv, for_the_tests) = split_at_arguments(invocation);
    drop_flags(&mut argv, &["-failfast"]);
    // A benchmark has no result of its own.
    take_with_values(&mut argv, &["-bench"]);
    if !ids.is_empty() {
        drop_packages(&mut argv);
        let packages: BTreeSet<_> = ids
            .iter()
            .map(RunnerId::container)
            .filter(|package| !package.starts_with('-'))
            .collect();
        argv.extend(strings(packages));
    }
    // Without a count, a pass is replayed from the cache. The deadline is ours.
    argv.extend(strings(["-json", "-count=1", "-timeout=0"]));
    let is_serial = invocation.mode.is_serial();
    if is_serial {
        argv.extend(strings(["-p=1", "-parallel=1"]));
    }
    let pattern = run_pattern(ids, is_serial);
    // Where more runs than was asked for, a failure among the rest must not end the run.
    let runs_only_the_selection = invocation.wanted_keyword().is_none()
        && (ids.is_empty() || pattern.is_some() && !ids.iter().any(is_subtest));
    let fail_fast = invocation.switches.fail_fast && runs_only_the_selection;
    argv.push(format!("-failfast={fail_fast}"));
    argv.extend(pattern.map(|pattern| format!("-run={pattern}")));
    argv.extend(for_the_tests);

    let mut command = invocation.command(argv);
    if invocation.switches.update_snapshots {
        // go-snaps passes over `true` in CI, and `always` also overrides what a test has chosen.
        let is_ci = invocation.suite.variable("CI").is_some();
        command.set_env("UPDATE_SNAPS", if is_ci { "always" } else { "true" });
        // cupaloy's.
        command.set_env("UPDATE_SNAPSHOTS", "true");
    }
    command
}

/// A `go list` that sees the files that the suite's command builds. `None` when that has no `test` to replace.
pub fn list_argv(invocation: &Invocation) -> Option<Vec<String>> {
    let (mut argv, _) = split_at_arguments(invocation);
    let mut options = argv.split_off(argv.iter().position(|word| word == "test")?);
    argv.extend(strings(["list", "-e", "-find"]));
    for option in ["-tags", "-mod", "-modfile"] {
        let values = take_with_values(&mut options, &[option, &format!("-{option}")]);
        argv.extend(values.iter().map(|value| format!("{option}={value}")));
    }
    options.retain(|word| OPTIONS_THAT_SET_A_TAG.contains(&option_name(word)));
    argv.extend(options);
    Some(argv)
}

/// The suite's command up to `-args`, and the rest, which goes to each test binary.
fn split_at_arguments(invocation: &Invocation) -> (Vec<String>, Vec<String>) {
    let mut argv = invocation.suite.command.clone();
    let own_options_end = argv.iter().position(|word| word == "-args");
    let for_the_tests = argv.split_off(own_options_end.unwrap_or(argv.len()));
    (argv, for_the_tests)
}

fn drop_packages(argv: &mut Vec<String>) {
    let mut is_a_value = false;
    let mut is_past_program = false;
    argv.retain(|word| {
        let is_pattern = word == "." || word.starts_with("./") || word.ends_with("/...");
        let is_package = is_past_program && !is_a_value && is_pattern && !word.starts_with('-');
        is_a_value = OPTIONS_WITH_PATHS.contains(&word.as_str());
        // The first word is the program, which may be a script in the project.
        is_past_program = true;
        !is_package
    });
}

fn is_subtest(id: &RunnerId) -> bool {
    id.name().is_some_and(|name| name.contains('/'))
}

/// The `-run` pattern for these tests. `None` with no ids, when one is a whole package, or when it
/// cannot be an argument.
///
/// A subtest may build on what those before it did, so its whole top-level test is run. Only a probe,
/// which asks what a case does `alone`, leaves its siblings out.
fn run_pattern(ids: &[RunnerId], alone: bool) -> Option<String> {
    let depth = if alone { usize::MAX } else { 1 };
    let mut patterns = BTreeSet::new();
    for id in ids {
        // Go matches each level of a subtest's name on its own.
        let levels: Vec<_> = id
            .name()
            .filter(|test| !test.is_empty())?
            .split('/')
            .take(depth)
            .map(|level| format!("^{}$", regex::escape(level)))
            .collect();
        patterns.insert(levels.join("/"));
    }
    let is_usable = !patterns.is_empty() && fit_on_a_command_line(&patterns);
    is_usable.then(|| Vec::from_iter(patterns).join("|"))
}
