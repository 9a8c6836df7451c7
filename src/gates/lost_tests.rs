//! Tests that a change deletes or switches off. A suite passes all the same, so a person is asked.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::text;
use crate::syntax::{Language, Outline, Unit};
use crate::workspace::{Workspace, is_test_file};

static RUNNER_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?x)(^|/)( conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | setup\.cfg | pyproject\.toml
        | package\.json | (jest|vitest)\.config\.[^/]+ | Cargo\.toml | nextest\.toml )$",
    )
});
static LEAVES_OUT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?x) --deselect | collect_ignore | pytest_(collection_modifyitems|ignore_collect)
        | (addopts|pytest).*--ignore | -[km]\s+\\?['"]not\b | test(PathIgnorePatterns|NamePattern)
        | --test-(name|skip)-pattern | default-filter | (?m:^(auto|doc)?tests?\s*=\s*false)"#,
    )
});

pub fn since(workspace: &Workspace, commit: &str, changed: &[String]) -> Vec<String> {
    let deselects = |file: &&String| {
        let count = |text: Option<String>| LEAVES_OUT.find_iter(&text.unwrap_or_default()).count();
        let now = count(std::fs::read_to_string(workspace.root().join(file)).ok());
        now > 0 && now > count(workspace.text_at(commit, file))
    };
    let settings = changed
        .iter()
        .filter(|file| RUNNER_SETTINGS.is_match(file))
        .filter(deselects);
    let settings = settings.map(|file| format!("{file} may leave out more tests than it did"));
    in_test_files(workspace, commit, changed)
        .into_iter()
        .chain(settings)
        .collect()
}

fn skips(test: &Unit) -> usize {
    test.escapes.iter().filter(|it| **it == "a skip").count()
}

fn in_test_files(workspace: &Workspace, commit: &str, changed: &[String]) -> Option<String> {
    let tests_in = |file: &String, text: Option<String>| {
        let outline = text.and_then(|text| Outline::of(file, &text, is_test_file(file)));
        outline
            .iter()
            .flat_map(Outline::tests)
            .cloned()
            .collect::<Vec<Unit>>()
    };
    let files: Vec<_> = changed
        .iter()
        .filter(|it| {
            Language::of(it).is_some_and(|kind| kind == Language::Rust || is_test_file(it))
        })
        .collect();
    let read = |file: &String| std::fs::read_to_string(workspace.root().join(file)).ok();
    let now: Vec<_> = files
        .iter()
        .flat_map(|file| tests_in(file, read(file)))
        .collect();
    let mut lost = Vec::new();
    for file in files {
        // One that was moved keeps its name, and one that was renamed its body.
        let lives_on = |old: &Unit| {
            let is_it =
                |it: &&Unit| it.leaf_name() == old.leaf_name() || it.fingerprint == old.fingerprint;
            now.iter()
                .filter(is_it)
                .any(|it| !it.is_conditional && skips(it) <= skips(old))
        };
        let before = tests_in(file, workspace.text_at(commit, file));
        let gone = before
            .iter()
            .filter(|old| !old.is_conditional && !lives_on(old));
        lost.extend(gone.map(|old| format!("{file}::{}", old.name)));
    }
    (!lost.is_empty()).then(|| format!("removed or skipped: {}", text::some_of(&lost, 3)))
}
