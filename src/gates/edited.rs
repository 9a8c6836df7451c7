//! Which tests of a changed file are no longer the same test.

use std::path::Path;

use crate::syntax::{Language, Outline, Unit};
use crate::workspace::is_test_file;

pub struct EditedTests<'a> {
    file: &'a str,
    /// `None` for a test file that no parser reads: all of its tests.
    names: Option<Vec<String>>,
}

impl<'a> EditedTests<'a> {
    pub fn between(file: &'a str, roots: [&Path; 2]) -> Self {
        let outline = |root: &Path| {
            Outline::of(
                file,
                &std::fs::read_to_string(root.join(file)).ok()?,
                is_test_file(file),
            )
        };
        let names = match roots.map(outline) {
            [Some(before), Some(after)] => {
                let is_edited = |old: &&Unit| {
                    after
                        .tests()
                        .any(|it| it.name == old.name && it.fingerprint != old.fingerprint)
                };
                Some(
                    before
                        .tests()
                        .filter(is_edited)
                        .map(|it| it.leaf_name().to_owned())
                        .collect(),
                )
            }
            _ => (!is_test_file(file)).then(Vec::new),
        };
        Self { file, names }
    }

    pub fn has(&self, case: &str) -> bool {
        let Some(names) = &self.names else {
            return case.contains(&format!("::{}::", self.file));
        };
        // The ids of Rust and Go tests name no file.
        let file_name = self.file.rsplit('/').next().unwrap_or_default();
        let stem = file_name.split('.').next().unwrap_or_default();
        let is_here = matches!(Language::of(self.file), Some(Language::Rust | Language::Go))
            || case.contains(stem);
        let is_named = |name: &String| {
            case.match_indices(name.as_str()).any(|(at, _)| {
                case[..at].ends_with([':', '.', ' '])
                    && case[at + name.len()..]
                        .chars()
                        .next()
                        .is_none_or(|it| "[/ ".contains(it))
            })
        };
        is_here && names.iter().any(is_named)
    }
}
