//! Makes one file from the production code of one version and the tests of the other.

use std::ops::Range;

use serde_json::Value;

use super::harness::{parse_manifest, test_pointers};
use super::{FileChange, When};
use crate::syntax::{Language, UnitKind};

/// A production file with the inline tests and doctests of the `tests` version.
pub fn source(change: &FileChange, tests: When) -> String {
    let (mut code, tests_text) = (change.text(tests.other()).to_owned(), change.text(tests));
    let Some(outline) = change.outline(tests.other()) else {
        return code;
    };
    let mut edits: Vec<(Range<usize>, String)> = outline
        .inline
        .iter()
        .map(|part| (part.bytes.clone(), String::new()))
        .collect();
    for part in change
        .outline(tests)
        .iter()
        .flat_map(|outline| &outline.inline)
    {
        let module_end = outline
            .module_ends
            .iter()
            .find(|(name, _)| *name == part.module);
        let at = module_end.map_or(code.len(), |(_, end)| *end);
        edits.push((at..at, format!("\n{}\n", &tests_text[part.bytes.clone()])));
    }
    let is_python = Language::of(&change.path) == Some(Language::Python);
    let mut wanted: Vec<_> = change
        .units(tests)
        .iter()
        .filter(|it| it.kind == UnitKind::Doctest)
        .collect();
    for doctest in outline
        .units
        .iter()
        .filter(|unit| unit.kind == UnitKind::Doctest)
    {
        let same = wanted
            .iter()
            .position(|unit| unit.name == doctest.name)
            .map(|at| wanted.remove(at));
        let nothing = if is_python { "''" } else { "\n" };
        let text = same.map_or(nothing, |unit| &tests_text[unit.bytes.clone()]);
        if !outline
            .inline
            .iter()
            .any(|part| part.bytes.contains(&doctest.bytes.start))
        {
            edits.push((doctest.bytes.clone(), text.to_owned()));
        }
    }
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    edits
        .into_iter()
        .rev()
        .for_each(|(bytes, text)| code.replace_range(bytes, &text));
    code
}

/// A manifest with the test sections of the `tests` version.
pub fn manifest(change: &FileChange, tests: When) -> Option<String> {
    let [mut manifest, wanted] =
        [tests.other(), tests].map(|when| parse_manifest(&change.path, change.text(when)));
    for pointer in test_pointers(&change.path) {
        let (parent, key) = pointer.rsplit_once('/')?;
        if let Some(section) = wanted.pointer(pointer) {
            let mut place = &mut manifest;
            for name in pointer.split('/').skip(1) {
                if !place.is_object() {
                    *place = Value::Object(Default::default());
                }
                place = &mut place[name];
            }
            *place = section.clone();
        } else if let Some(Value::Object(fields)) = manifest.pointer_mut(parent) {
            fields.shift_remove(key);
        }
    }
    if change.path.ends_with(".json") {
        Some(manifest.to_string())
    } else {
        toml::to_string(&manifest).ok()
    }
}
