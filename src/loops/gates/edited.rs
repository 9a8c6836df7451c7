//! Which tests of a changed file are no longer the same test.

use std::path::Path;

use crate::analysis::file_roles::{Role, is_test_file};
use crate::analysis::guard::{Comparison, FileChange, ItemMatches, When, ids, weakening};
use crate::base::types::ProjectPath;
use crate::base::workspace::read_text;

pub struct EditedTests<'a> {
    file: &'a ProjectPath,
    /// `None` for a test file that no parser reads: all of its tests.
    names: Option<Vec<String>>,
}

impl<'a> EditedTests<'a> {
    /// `roots` are those of the earlier and the present version of the project.
    pub fn between(file: &'a ProjectPath, roots: [&Path; 2]) -> Self {
        let [before, after] = roots.map(|root| read_text(&root.join(file), file).ok());
        let change = FileChange::of_texts(file, role_of(file), before, after);
        let is_parsed =
            change.outline(When::Before).is_some() && change.outline(When::After).is_some();
        if !is_parsed && is_test_file(file) {
            return Self { file, names: None };
        }
        let matches = ItemMatches::of(&Comparison::of_files(std::slice::from_ref(&change)));
        let names = weakening::edited_in_place(&matches)
            .iter()
            .map(|test| test.item.leaf_name().to_owned())
            .collect();
        Self {
            file,
            names: Some(names),
        }
    }

    pub fn has(&self, case: &str) -> bool {
        match &self.names {
            Some(names) => names
                .iter()
                .any(|name| ids::may_be_case_of(self.file, name, case)),
            None => case.contains(&format!("::{}::", self.file)),
        }
    }
}

/// A file that is named as a test is read for tests, whatever else it may be.
fn role_of(path: &ProjectPath) -> Role {
    if is_test_file(path) {
        Role::Test
    } else {
        Role::by_name(path)
    }
}
