//! Tests that a change deletes or switches off. A suite passes all the same, so a person is asked.

use crate::analysis::file_roles::{Role, is_test_file};
use crate::analysis::guard::{
    Comparison, FileChange, ItemMatches, LocatedItem, config_changes, weakening,
};
use crate::analysis::languages;
use crate::base::types::{ProjectPath, text};
use crate::base::workspace::{Workspace, read_text};

/// The reasons for a review among the files that `changed` since `commit`.
pub fn since(workspace: &Workspace, commit: &str, changed: &[ProjectPath]) -> Vec<String> {
    let changes: Vec<_> = changed
        .iter()
        .filter(|path| may_hold_tests(path) || config_changes::selects_tests(path))
        .map(|path| {
            let before = workspace.git().text_at(commit, path);
            let after = read_text(&workspace.root().join(path), path).ok();
            FileChange::of_texts(path, role_of(path), before, after)
        })
        .collect();
    let matches = ItemMatches::of(&Comparison::of_files(&changes));
    let lost: Vec<_> = weakening::removed_or_skipped(&matches)
        .iter()
        .map(LocatedItem::full_name)
        .collect();
    let mut reviews = Vec::new();
    if !lost.is_empty() {
        reviews.push(format!("removed or skipped: {}", text::some_of(&lost, 3)));
    }
    for change in changes
        .iter()
        .filter(|change| config_changes::deselects_more(change))
    {
        reviews.push(format!(
            "{} may leave out more tests than it did",
            change.path
        ));
    }
    reviews
}

/// Each file costs a call of git, so the others are not read.
fn may_hold_tests(path: &ProjectPath) -> bool {
    languages::of(path)
        .is_some_and(|language| language.files().tests_live_in_any_file || is_test_file(path))
}

/// A file that is named as a test is read for tests, whatever else it may be.
pub(super) fn role_of(path: &ProjectPath) -> Role {
    if is_test_file(path) {
        Role::Test
    } else {
        Role::by_name(path)
    }
}
