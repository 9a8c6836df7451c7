//! Tests that a change deletes or switches off. A suite passes all the same, so a person is asked.

use crate::model::text;
use crate::syntax::{Language, Outline, Unit};
use crate::workspace::{Workspace, is_test_file};

pub fn since(workspace: &Workspace, commit: &str, changed: &[String]) -> Option<String> {
    let tests_in = |file: &String, text: Option<String>| {
        let outline = text.and_then(|text| Outline::of(file, &text, is_test_file(file)));
        outline.iter().flat_map(Outline::tests).cloned().collect::<Vec<Unit>>()
    };
    let files: Vec<_> = changed
        .iter()
        .filter(|it| {
            Language::of(it).is_some_and(|kind| kind == Language::Rust || is_test_file(it))
        })
        .collect();
    let read = |file: &String| std::fs::read_to_string(workspace.root().join(file)).ok();
    let now: Vec<_> = files.iter().flat_map(|file| tests_in(file, read(file))).collect();
    let mut lost = Vec::new();
    for file in files {
        // One that was moved keeps its name, and one that was renamed its body.
        let lives_on = |old: &Unit| {
            let is_it =
                |it: &&Unit| it.leaf_name() == old.leaf_name() || it.fingerprint == old.fingerprint;
            now.iter().filter(is_it).any(|it| !it.is_conditional || old.is_conditional)
        };
        let before = tests_in(file, workspace.text_at(commit, file));
        let gone = before.iter().filter(|old| !old.is_conditional && !lives_on(old));
        lost.extend(gone.map(|old| format!("{file}::{}", old.name)));
    }
    (!lost.is_empty()).then(|| format!("removed or skipped: {}", text::some_of(&lost, 3)))
}
