//! Turns selected paths into tests, and accounts for the files that give no result.
//!
//! Go runs packages and not files, so a path stands for the tests that its files declare. A file
//! that a build constraint leaves out adds none: a namesake in another file would answer for it.

use std::collections::HashSet;
use std::path::Path;

use super::constraints;
use super::sources::TestFile;
use crate::base::types::{Result, RunnerId, text};
use crate::engine::runners::recording::Reported;
use crate::engine::runners::{Invocation, RunMode, SilentPath};

pub struct SelectedFiles<'a> {
    invocation: &'a Invocation<'a>,
    /// Those under a selected path, and those that the selection reaches and a tag may hide.
    files: Vec<&'a TestFile>,
    excluded: HashSet<&'a str>,
}

impl<'a> SelectedFiles<'a> {
    pub fn new(invocation: &'a Invocation<'a>, all: &'a [TestFile]) -> Result<Self> {
        let files: Vec<_> = all
            .iter()
            .filter(|file| is_selected_by_path(invocation, file) || may_be_missed(invocation, file))
            .collect();
        Ok(Self {
            invocation,
            excluded: constraints::excluded(invocation, &files)?,
            files,
        })
    }

    /// The tests under the selected paths.
    pub fn ids(&self) -> impl Iterator<Item = RunnerId> {
        self.files
            .iter()
            .filter(|file| is_selected_by_path(self.invocation, file) && !self.is_excluded(file))
            .flat_map(|file| &file.tests)
            .map(|test| test.id.clone())
    }

    pub fn silent_paths(&self, reported: &Reported) -> Vec<SilentPath> {
        let mut silent = Vec::new();
        for path in self.invocation.wanted_paths() {
            let files = self.files.iter().filter(|file| is_under(file, path));
            let (excluded, built): (Vec<&&TestFile>, Vec<_>) =
                files.partition(|file| self.is_excluded(file));
            let mut tests = built.iter().flat_map(|file| &file.tests);
            if !tests.any(|test| reported.accounts_for(&test.id)) {
                silent.push(SilentPath {
                    path: path.clone(),
                    reason: excluded.first().and_then(|file| constraints::reason(file)),
                });
            }
        }
        silent
    }

    /// Names the files behind the project's own tags, apart from those that are silent paths.
    pub fn note(&self, silent: &[SilentPath]) -> Option<String> {
        let files: Vec<_> = self
            .files
            .iter()
            .filter(|file| self.is_excluded(file) && may_be_missed(self.invocation, file))
            .filter(|file| !silent.iter().any(|silent| is_under(file, &silent.path)))
            .filter_map(|file| {
                let shown = &file.tests.first()?.location.file;
                Some(format!("{shown} (`{}`)", file.constraint.as_ref()?))
            })
            .collect();
        (!files.is_empty()).then(|| {
            format!(
                "Build tags leave out {}. To run them, add `-tags` to the suite's `command`.",
                text::some_of(&files, 2)
            )
        })
    }

    fn is_excluded(&self, file: &TestFile) -> bool {
        self.excluded.contains(file.path.as_str())
    }
}

fn is_under(file: &TestFile, path: &str) -> bool {
    Path::new(file.path.as_str()).starts_with(path)
}

fn is_selected_by_path(invocation: &Invocation, file: &TestFile) -> bool {
    let paths = invocation.wanted_paths();
    paths.iter().any(|path| is_under(file, path))
}

/// Whether a caller may expect a file to run that needs `-tags`. Nobody expects another platform's.
fn may_be_missed(invocation: &Invocation, file: &TestFile) -> bool {
    if !matches!(invocation.mode, RunMode::Whole) || !constraints::has_own_tag(file) {
        return false;
    }
    let ids = invocation.wanted_ids();
    let has_a_wanted_id = file.tests.iter().any(|test| {
        ids.iter()
            .any(|id| *id == test.id || id.is_within(&test.id))
    });
    ids.is_empty() && invocation.wanted_paths().is_empty()
        || is_selected_by_path(invocation, file)
        || has_a_wanted_id
}
