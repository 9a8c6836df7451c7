//! Makes one file from the production code of one version and the tests of the other.

use std::ops::Range;

use serde_json::{Map, Value};

use super::config_changes::parse_manifest;
use super::{FileChange, When};
use crate::analysis::file_roles::{build_file, test_sections};
use crate::analysis::languages::{ItemKind, Outline, TestItem};

/// Bytes of the file, and the text that replaces them.
type Edit = (Range<usize>, String);

/// A production file with the inline tests and doctests of the `tests` version.
pub fn source(change: &FileChange, tests: When) -> String {
    let mut code = change.text(tests.other()).to_owned();
    let Some(outline) = change.outline(tests.other()) else {
        return code;
    };
    let mut edits = inline_test_edits(change, tests, outline);
    edits.extend(doctest_edits(change, tests, outline));
    // From the end, so that the ranges of the remaining edits stay true.
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    for (bytes, text) in edits.into_iter().rev() {
        code.replace_range(bytes, &text);
    }
    code
}

/// Removes the code's own inline tests, and puts the wanted ones at the end of their modules.
fn inline_test_edits(change: &FileChange, tests: When, code: &Outline) -> Vec<Edit> {
    let mut edits: Vec<Edit> = code
        .inline_tests
        .iter()
        .map(|own| (own.bytes.clone(), String::new()))
        .collect();
    let file_end = change.text(tests.other()).len();
    for wanted in change
        .outline(tests)
        .iter()
        .flat_map(|outline| &outline.inline_tests)
    {
        let end = code
            .module_ends
            .iter()
            .find(|(module, _)| *module == wanted.module)
            .map_or(file_end, |(_, end)| *end);
        let text = &change.text(tests)[wanted.bytes.clone()];
        edits.push((end..end, format!("\n{text}\n")));
    }
    edits
}

/// Replaces each of the code's doctests by the wanted one of the same item, or by an empty one.
fn doctest_edits(change: &FileChange, tests: When, code: &Outline) -> Vec<Edit> {
    let empty = change
        .language()
        .map_or("", |language| language.files().empty_doctest);
    let mut wanted = doctests(change.items(tests));
    let mut edits = Vec::new();
    for own in doctests(&code.items) {
        let text = match wanted.iter().position(|doctest| doctest.name == own.name) {
            Some(at) => &change.text(tests)[wanted.remove(at).bytes.clone()],
            None => empty,
        };
        let goes_with_inline_tests = code
            .inline_tests
            .iter()
            .any(|part| part.bytes.contains(&own.bytes.start));
        if !goes_with_inline_tests {
            edits.push((own.bytes.clone(), text.to_owned()));
        }
    }
    edits
}

fn doctests(items: &[TestItem]) -> Vec<&TestItem> {
    items
        .iter()
        .filter(|item| item.kind == ItemKind::Doctest)
        .collect()
}

/// A manifest with the test sections of the `tests` version. A build file has no sections, and is
/// taken whole.
pub fn manifest(change: &FileChange, tests: When) -> Option<String> {
    if build_file(&change.path).is_some() {
        return change.version(tests)?.text.clone();
    }
    let mut manifest = parse_manifest(change, tests.other());
    let wanted = parse_manifest(change, tests);
    for pointer in test_sections(&change.path) {
        let (parent, key) = pointer.rsplit_once('/')?;
        if let Some(section) = wanted.pointer(pointer) {
            *create_at(&mut manifest, pointer) = section.clone();
        } else if let Some(Value::Object(fields)) = manifest.pointer_mut(parent) {
            fields.shift_remove(key);
        }
    }
    if change.path.extension() == "json" {
        Some(manifest.to_string())
    } else {
        toml::to_string(&manifest).ok()
    }
}

fn create_at<'a>(root: &'a mut Value, pointer: &str) -> &'a mut Value {
    let mut place = root;
    for name in pointer.split('/').skip(1) {
        if !place.is_object() {
            *place = Value::Object(Map::new());
        }
        place = &mut place[name];
    }
    place
}
