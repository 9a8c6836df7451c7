//! Expands the folders and globs of a `node --test` command in testloop.toml. No shell sees that
//! command, and node takes folders only before version 21, and globs only from then on.

use std::path::Path;

use super::detect::is_node_test;
use crate::base::types::Result;
use crate::base::workspace::all_files;
use crate::base::workspace::config::glob_set;
use crate::engine::runners::Invocation;

/// The suite's command. A word that finds no file stays as it is.
pub fn expand(invocation: &Invocation) -> Result<Vec<String>> {
    let command = &invocation.suite.command;
    let Some(test_flag) = command.iter().position(|word| word == "--test") else {
        return Ok(command.clone());
    };
    let mut argv = command[..=test_flag].to_vec();
    for pair in command[test_flag..].windows(2) {
        let (previous, word) = (&pair[0], &pair[1]);
        let is_a_pattern_option = previous.ends_with("-pattern") || previous.contains("-coverage-");
        let files = if word.starts_with('-') || is_a_pattern_option && !previous.contains('=') {
            Vec::new()
        } else {
            files_named_by(word.trim_start_matches("./"), &invocation.suite.folder)?
        };
        if files.is_empty() {
            argv.push(word.clone());
        }
        argv.extend(files);
    }
    Ok(argv)
}

/// Ignored files count too, since the tests may be built.
fn files_named_by(word: &str, folder: &Path) -> Result<Vec<String>> {
    let is_a_folder = folder.join(word).is_dir();
    if !is_a_folder && !word.contains(['*', '?', '{']) {
        return Ok(Vec::new());
    }
    let glob = glob_set("command", &[word.to_owned()])?;
    let is_inside = |file: &str| word == "." || Path::new(file).starts_with(word);
    let mut files: Vec<_> = all_files(folder)
        .filter(|file| glob.is_match(file) || is_inside(file) && is_node_test(file))
        .map(|file| format!("./{file}"))
        .collect();
    files.sort();
    Ok(files)
}
