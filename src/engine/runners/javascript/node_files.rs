//! Which files `node --test` is given. Versions differ on globs and folders, so both are expanded here.

use std::collections::BTreeSet;
use std::path::Path;

use globset::GlobSet;

use super::project::is_node_test;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::config::glob_set;
use crate::engine::runners::{Invocation, strings};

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

/// A file, folder or glob that the project's command names.
struct Operand {
    word: String,
    glob: GlobSet,
}

impl Operand {
    fn new(word: String) -> Result<Self> {
        let glob = glob_set("command", std::slice::from_ref(&word))?;
        Ok(Self { word, glob })
    }

    fn names(&self, file: &str) -> bool {
        let is_inside = self.word == "." || Path::new(file).starts_with(&self.word);
        self.glob.is_match(file) || is_inside && is_node_test(file)
    }

    /// Whether a shell can expand it, and could do nothing else with it.
    fn is_safe_for_shell(&self) -> bool {
        !self.word.contains("**")
            && self
                .word
                .chars()
                .all(|character| character.is_alphanumeric() || "*?/._-".contains(character))
    }
}

/// Takes the test files out of node's command, and returns those to run. `paths` narrows them.
pub fn take(
    invocation: &Invocation,
    argv: &mut Vec<String>,
    paths: &[&str],
) -> Result<Vec<String>> {
    let operands = take_operands(argv)?;
    if operands.is_empty() && paths.is_empty() {
        return Ok(Vec::new());
    }
    let mut files = selected_files(invocation, &operands, paths);

    // Ignored files, which `pretest` may have yet to build, are found as the script would find them.
    let mut for_shell = Vec::new();
    for operand in operands {
        if !paths.is_empty() || invocation.files().any(|file| operand.names(file)) {
            continue;
        }
        if operand.is_safe_for_shell() {
            for_shell.push(operand.word);
        } else {
            files.push(operand.word);
        }
    }
    if !for_shell.is_empty() {
        expand_in_shell(argv, &for_shell);
    } else if files.is_empty() {
        return Err(Problem::new(
            ProblemCode::UnknownCase,
            "no test file for node is in the selection",
            "Check the paths, and those in the `test` script.",
        ));
    }
    Ok(files)
}

/// Removes the words after `--test` that are neither options nor their values.
fn take_operands(argv: &mut Vec<String>) -> Result<Vec<Operand>> {
    let Some(test_flag) = argv.iter().position(|word| word == "--test") else {
        return Ok(Vec::new());
    };
    let mut operands = Vec::new();
    let mut words = argv.split_off(test_flag + 1).into_iter();
    while let Some(word) = words.next() {
        let is_a_threshold = word.starts_with("--test-coverage-") && !word.contains('=');
        if is_a_threshold || WITH_VALUES.contains(&word.as_str()) {
            argv.push(word);
            argv.extend(words.next());
        } else if word.starts_with('-') {
            argv.push(word);
        } else {
            operands.push(Operand::new(word.trim_start_matches("./").to_owned())?);
        }
    }
    Ok(operands)
}

fn selected_files(invocation: &Invocation, operands: &[Operand], paths: &[&str]) -> Vec<String> {
    let mut files = BTreeSet::new();
    for file in invocation.files() {
        let is_in_suite = if operands.is_empty() {
            is_node_test(file)
        } else {
            operands.iter().any(|operand| operand.names(file))
        };
        let is_selected =
            paths.is_empty() || paths.iter().any(|path| Path::new(file).starts_with(path));
        if is_in_suite && is_selected {
            files.insert(file);
        }
    }
    // A file that is selected by name runs, even if the command would not find it.
    for path in paths {
        if invocation.suite.folder.join(path).is_file() {
            files.insert(path);
        }
    }
    files.iter().map(|file| format!("./{file}")).collect()
}

/// Starts node through a shell that appends what `globs` match at that moment.
fn expand_in_shell(argv: &mut Vec<String>, globs: &[String]) {
    let node = argv
        .iter()
        .position(|word| word.ends_with("node") || word.ends_with("tsx"))
        .unwrap_or(0);
    let script = format!("exec \"$@\" {}", globs.join(" "));
    argv.splice(node..node, strings(["sh", "-c", &script, "sh"]));
}
