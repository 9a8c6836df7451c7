//! The staleness rule: tells an edit made during a run from a file that the run wrote.
//!
//! The system does not say who wrote a file. So a changed file is the run's own when its runner
//! reported writing it, or else when it looks so: a temporary file, a new data file, or a file that
//! earlier runs wrote. In doubt it is an edit. A file that was edited and then restored counts too,
//! since the run may have read the other content.
//!
//! Checks and agents are held to more: new content in a file that people write is always an edit.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use tracing::debug;

use super::{Inputs, WatchRecord};
use crate::analysis::file_roles::{is_prose_or_prompt, is_source_file, is_temp_file};
use crate::base::git::Git;
use crate::base::types::ProjectPath;
use crate::base::workspace::{Change, Snapshot};

/// Data that people edit, and that native code rarely writes.
const TEXT_DATA_EXTENSIONS: &[&str] = &[
    "csv", "json", "jsonl", "md", "sql", "txt", "xml", "yaml", "yml",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    First,
    /// The same cases have run once, so what they write is known by now.
    Repeat,
}

/// Files that a runner or its tests are known to have written.
#[derive(Debug, Default)]
pub struct Writes {
    pub paths: Vec<ProjectPath>,
    /// Only native code could have written any other.
    pub are_complete: bool,
}

pub struct TreeWatch {
    inputs: Inputs,
    at_start: Snapshot,
    /// `None` while nothing has been looked at since the start.
    latest: Option<Snapshot>,
    outputs: BTreeSet<ProjectPath>,
    edits: Vec<ProjectPath>,
    rewritten_sources: BTreeSet<ProjectPath>,
}

impl TreeWatch {
    pub fn new(inputs: Inputs, at_start: Snapshot) -> Self {
        Self {
            inputs,
            at_start,
            latest: None,
            outputs: BTreeSet::new(),
            edits: Vec::new(),
            rewritten_sources: BTreeSet::new(),
        }
    }

    pub fn at_start(&self) -> &Snapshot {
        &self.at_start
    }

    /// The tree at the last look.
    pub fn current(&self) -> &Snapshot {
        self.latest.as_ref().unwrap_or(&self.at_start)
    }

    /// The hash of what was tested: the tree at the start, without what this run has written.
    pub fn tree_hash(&self) -> String {
        self.inputs.with_outputs(&self.outputs).hash(&self.at_start)
    }

    /// The files that count as this run's own writing so far.
    pub fn outputs(&self) -> &BTreeSet<ProjectPath> {
        &self.outputs
    }

    /// The source files among them whose content changed.
    pub fn rewritten_sources(&self) -> &BTreeSet<ProjectPath> {
        &self.rewritten_sources
    }

    pub fn is_input(&self, path: &ProjectPath) -> bool {
        self.inputs.includes(path) && !self.outputs.contains(path)
    }

    pub fn record(&self) -> WatchRecord {
        WatchRecord {
            outputs: self.outputs.clone(),
            changed_inputs: self.edits.clone(),
        }
    }

    /// Looks at the project, and returns the inputs that were edited since the last look.
    pub fn changed_inputs(&mut self, root: &Path, writes: &Writes, pass: Pass) -> Vec<ProjectPath> {
        let now = self.current().refreshed(root);
        let reported: HashSet<&Path> = writes.paths.iter().map(AsRef::as_ref).collect();
        let output_kinds: HashSet<_> = self.outputs.iter().map(kind_of).collect();
        let tracked = LazyCell::new(|| HashSet::from_iter(Git::new(root).tracked_files()));
        let mut outputs = Vec::new();
        let mut edits = Vec::new();
        for (path, change) in now.changes_since(self.current()) {
            if self.inputs.is_unwatched(path) {
                continue;
            }
            if self.inputs.protects_authored_files()
                && matches!(change, Change::Modified | Change::Deleted)
                && is_authored(path, &tracked)
            {
                debug!(%path, ?change, is_authored = true, "counted as an edit of an input");
                edits.push(path.clone());
                continue;
            }
            let seen_before =
                self.inputs.learnt_outputs.contains(path) || self.outputs.contains(path);
            let may_be_new_output = pass == Pass::First || output_kinds.contains(&kind_of(path));
            // A folder is reported when it is renamed, and its files are not when it is removed.
            let is_reported = Path::new(path.as_str())
                .ancestors()
                .any(|part| reported.contains(part));
            let would_be_reported = writes.are_complete
                && change != Change::Deleted
                && TEXT_DATA_EXTENSIONS.contains(&path.extension());
            if is_reported
                || !would_be_reported && looks_written(path, change, seen_before, may_be_new_output)
            {
                debug!(%path, ?change, is_reported, seen_before, "counted as the run's own output");
                outputs.push((path.clone(), change));
            } else {
                debug!(%path, ?change, would_be_reported, is_source = is_source_file(path), "counted as an edit of an input");
                edits.push(path.clone());
            }
        }
        for (path, change) in outputs {
            if change == Change::Modified && is_source_file(&path) {
                self.rewritten_sources.insert(path.clone());
            }
            self.outputs.insert(path);
        }
        self.latest = Some(now);
        self.edits.extend(edits.iter().cloned());
        edits
    }
}

/// Whether people write this file: code, prose, a prompt, or anything else that git tracks.
fn is_authored(path: &ProjectPath, tracked: &HashSet<ProjectPath>) -> bool {
    !is_temp_file(path)
        && (is_source_file(path) || is_prose_or_prompt(path) || tracked.contains(path))
}

fn looks_written(
    path: &ProjectPath,
    change: Change,
    seen_before: bool,
    may_be_new_output: bool,
) -> bool {
    if is_source_file(path) {
        return seen_before && matches!(change, Change::Added | Change::Rewritten);
    }
    seen_before || change == Change::Added && may_be_new_output || is_temp_file(path)
}

/// The top folder and the extension: what outputs with made-up names have in common.
fn kind_of(path: &ProjectPath) -> (&str, &str) {
    (
        path.split_once('/').map_or("", |(top, _)| top),
        path.extension(),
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
                looks_written(&path.into(), change, seen_before, may_be_new),
                expected,
                "{path} {change:?}"
            );
        }
    }
}
