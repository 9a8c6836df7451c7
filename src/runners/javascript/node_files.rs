//! Which files `node --test` is given. Versions differ on globs and folders, so both are expanded here.

use std::path::Path;

use super::project::is_node_test;
use crate::model::{Problem, Result};
use crate::runners::options::take_with_values;
use crate::runners::{Start, strings};
use crate::workspace::config::glob_set;

/// Options whose value is the next word, and so is no test file.
const WITH_VALUES: &[&str] = &[
    "--conditions",
    "--disable-warning",
    "--env-file",
    "--env-file-if-exists",
    "--experimental-loader",
    "--experimental-test-isolation",
    "--import",
    "--loader",
    "--require",
    "--test-concurrency",
    "--test-global-setup",
    "--test-isolation",
    "--test-name-pattern",
    "--test-shard",
    "--test-skip-pattern",
    "--test-timeout",
    "-C",
    "-r",
];

/// Takes the test files and reporters out of node's command, and returns the files to run.
pub fn take(start: &Start, argv: &mut Vec<String>, paths: &[&str]) -> Result<Vec<String>> {
    take_with_values(argv, &["--test-reporter", "--test-reporter-destination"]);
    let mut given = Vec::new();
    let options_at = argv
        .iter()
        .position(|word| word == "--test")
        .map_or(argv.len(), |at| at + 1);
    let mut words = argv.split_off(options_at).into_iter();
    while let Some(word) = words.next() {
        let is_a_threshold = word.starts_with("--test-coverage-") && !word.contains('=');
        if is_a_threshold || WITH_VALUES.contains(&word.as_str()) {
            argv.extend([word].into_iter().chain(words.next()));
        } else if word.starts_with('-') {
            argv.push(word);
        } else {
            given.push(word.trim_start_matches("./").to_owned());
        }
    }
    if given.is_empty() && paths.is_empty() {
        return Ok(given);
    }
    let globs = glob_set("command", &given)?;
    let names = |at: usize, file: &str| {
        globs.matches(file).contains(&at)
            || is_node_test(file) && (given[at] == "." || Path::new(file).starts_with(&given[at]))
    };
    let is_in_suite = |file: &str| match given.len() {
        0 => is_node_test(file),
        count => (0..count).any(|at| names(at, file)),
    };
    let is_selected =
        |file: &str| paths.is_empty() || paths.iter().any(|it| Path::new(file).starts_with(it));
    let mut files: Vec<_> = start
        .files()
        .filter(|it| is_in_suite(it) && is_selected(it))
        .collect();
    files.extend(
        paths
            .iter()
            .filter(|path| start.suite.folder.join(path).is_file()),
    );
    files.sort_unstable();
    files.dedup();
    let mut files: Vec<_> = files.into_iter().map(|file| format!("./{file}")).collect();

    // Ignored files, which `pretest` may have yet to build, are found as the script would find them.
    let is_unseen = |at: &usize| paths.is_empty() && !start.files().any(|it| names(*at, it));
    let (for_shell, for_node): (Vec<_>, Vec<_>) = (0..given.len())
        .filter(is_unseen)
        .map(|at| given[at].clone())
        .partition(|word| {
            !word.contains("**")
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "*?/._-".contains(c))
        });
    files.extend(for_node);
    if !for_shell.is_empty() {
        let is_node = |word: &String| word.ends_with("node") || word.ends_with("tsx");
        let at = argv.iter().position(is_node).unwrap_or(0);
        argv.splice(
            at..at,
            strings([
                "sh",
                "-c",
                &format!("exec \"$@\" {}", for_shell.join(" ")),
                "sh",
            ]),
        );
    } else if files.is_empty() {
        return Err(Problem::new(
            "unknown-case",
            "no test file for node is in the selection",
            "Check the paths, and those in the `test` script.",
        ));
    }
    Ok(files)
}
