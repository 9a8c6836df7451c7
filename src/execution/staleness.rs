//! Tells an edit made while tests run from a file that the tests wrote.
//!
//! The system does not say who wrote a file, so this rests on what the runner reported, on the kind
//! of file, and on earlier runs. A changed file is an edit when in doubt; a new data file is the tests' own.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use globset::GlobSet;

use super::TestRecord;
use crate::runners::Writes;
use crate::triage::Surroundings;
use crate::workspace::{Change, Snapshot, Workspace, is_scratch_file, is_source_file};

/// Data that people edit, and that native code rarely writes.
const TEXT_DATA_ENDINGS: &[&str] = &[
    ".csv", ".json", ".jsonl", ".md", ".sql", ".txt", ".xml", ".yaml", ".yml",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    FirstPass,
    /// The same tests have run once, so what they write is known by now.
    Reruns,
}

pub struct TreeWatch {
    at_start: Snapshot,
    /// `None` while nothing has been looked at since the start.
    latest: Option<Snapshot>,
    declared_outputs: GlobSet,
    known_outputs: HashSet<String>,
    written: BTreeSet<String>,
    rewritten_sources: BTreeSet<String>,
}

impl TreeWatch {
    pub fn new(
        at_start: Snapshot,
        declared_outputs: GlobSet,
        known_outputs: HashSet<String>,
    ) -> Self {
        Self {
            at_start,
            latest: None,
            declared_outputs,
            known_outputs,
            written: BTreeSet::new(),
            rewritten_sources: BTreeSet::new(),
        }
    }

    pub fn current(&self) -> &Snapshot {
        self.latest.as_ref().unwrap_or(&self.at_start)
    }

    /// Notes what the tests wrote in `record`, and returns the hash of what was tested.
    pub fn stamp(&self, record: &mut TestRecord) -> String {
        record.written.clone_from(&self.written);
        record.rewritten_sources = self.rewritten_sources.iter().cloned().collect();
        record.tree_hash(&self.at_start, &self.declared_outputs)
    }

    pub fn surroundings(&self, workspace: &Workspace) -> Surroundings {
        let is_output = |path: &str| {
            self.declared_outputs.is_match(path)
                || self.written.contains(path)
                || self.known_outputs.contains(path) && !is_source_file(path)
        };
        super::surroundings::capture(workspace, &self.at_start, is_output)
    }

    /// The inputs that changed since the last look. `wrote` is what the runner says it wrote.
    pub fn changed_inputs(&mut self, root: &Path, wrote: &Writes, stage: Stage) -> Vec<String> {
        let now = self.current().refreshed(root);
        let reported: HashSet<_> = wrote.paths.iter().map(String::as_str).collect();
        let written_kinds: HashSet<_> = self.written.iter().map(|path| kind_of(path)).collect();
        let (mut outputs, mut inputs) = (Vec::new(), Vec::new());
        for (path, change) in now.changes_since(self.latest.as_ref().unwrap_or(&self.at_start)) {
            if self.declared_outputs.is_match(path) {
                continue;
            }
            let seen_before = self.known_outputs.contains(path) || self.written.contains(path);
            let may_be_new_output =
                stage == Stage::FirstPass || written_kinds.contains(&kind_of(path));
            // A folder is reported when it is renamed, and its files are not when it is removed.
            let is_reported = Path::new(path)
                .ancestors()
                .any(|part| part.to_str().is_some_and(|part| reported.contains(part)));
            let would_be_reported = wrote.are_complete
                && change != Change::Deleted
                && TEXT_DATA_ENDINGS
                    .iter()
                    .any(|ending| path.ends_with(ending));
            if is_reported
                || !would_be_reported && looks_written(path, change, seen_before, may_be_new_output)
            {
                if change == Change::Modified && is_source_file(path) {
                    self.rewritten_sources.insert(path.to_owned());
                }
                outputs.push(path.to_owned());
            } else {
                inputs.push(path.to_owned());
            }
        }
        self.written.extend(outputs);
        self.latest = Some(now);
        inputs
    }
}

fn looks_written(path: &str, change: Change, seen_before: bool, may_be_new_output: bool) -> bool {
    if is_source_file(path) {
        return seen_before && matches!(change, Change::Added | Change::Rewritten);
    }
    seen_before || change == Change::Added && may_be_new_output || is_scratch_file(path)
}

/// The top folder and the extension: what outputs with made-up names have in common.
fn kind_of(path: &str) -> (&str, Option<&std::ffi::OsStr>) {
    (
        path.split_once('/').map_or("", |(top, _)| top),
        Path::new(path).extension(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_code_is_always_an_edit_and_changed_data_is_until_it_repeats() {
        for (path, change, seen_before, may_be_new, expected) in [
            ("a.py", Change::Modified, true, true, false),
            ("a.py", Change::Deleted, true, true, false),
            ("a.py", Change::Added, false, true, false),
            ("a.py", Change::Rewritten, false, true, false),
            ("a.py", Change::Rewritten, true, true, true),
            ("data.json", Change::Modified, false, true, false),
            ("data.json", Change::Modified, true, false, true),
            ("marker", Change::Added, false, true, true),
            ("data.json", Change::Added, false, false, false),
            ("debug.log", Change::Modified, false, false, true),
        ] {
            assert_eq!(
                looks_written(path, change, seen_before, may_be_new),
                expected,
                "{path} {change:?}"
            );
        }
    }
}
