//! Turns ids into nextest's filtersets.

use std::collections::BTreeSet;

use crate::base::types::RunnerId;
use crate::engine::runners::options::fit_on_a_command_line;

/// The sets that the parts of an id name.
const SETS: &[&str] = &["package", "binary", "test"];

/// The filtersets that run what has one of `ids`, and is in one of the project's own, which are
/// `given`. nextest runs each test that any one filterset has. With too many ids for a command line,
/// their whole binaries or packages are run.
pub fn for_ids(ids: &[RunnerId], given: &[String]) -> Vec<String> {
    let with_parts = |parts: usize| -> Vec<String> {
        let selected: BTreeSet<_> = ids.iter().map(|id| for_id(id, parts)).collect();
        let within_given = |filterset| match given {
            [] => filterset,
            _ => format!("({}) & ({filterset})", given.join(" | ")),
        };
        selected.into_iter().map(within_given).collect()
    };
    let mut narrowest_first = (1..=SETS.len()).rev().map(with_parts);
    narrowest_first
        .find(|filtersets| !filtersets.is_empty() && fit_on_a_command_line(filtersets))
        .unwrap_or_else(|| given.to_vec())
}

fn for_id(id: &str, parts: usize) -> String {
    let terms: Vec<_> = SETS[..parts]
        .iter()
        .zip(id.splitn(SETS.len(), "::"))
        .map(|(set, name)| format!("{set}(={})", escape(name)))
        .collect();
    terms.join(" & ")
}

fn escape(name: &str) -> String {
    let mut escaped = String::new();
    for character in name.chars() {
        if character.is_alphanumeric() || "_-:".contains(character) {
            escaped.push(character);
        } else {
            escaped.extend(character.escape_unicode());
        }
    }
    escaped
}
