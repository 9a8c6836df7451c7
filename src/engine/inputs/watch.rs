//! The staleness rule: tells an edit made during a run from a file that the run wrote.
//!
//! The system does not say who wrote a file. So a changed file is the run's own when its runner
//! reported writing it, or else when it looks so: a temporary file, a new data file, or a file that
//! earlier runs wrote. In doubt it is an edit. A file that was edited and then restored counts too,
//! since the run may have read the other content.
//!
//! Checks and agents are held to more: new content in a file that people write is always an edit.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Arc, OnceLock};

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
#[derive(Debug, Clone, Default)]
pub struct Writes {
    pub paths: Vec<ProjectPath>,
    /// Files whose times it changed. New content in one of them is still someone else's.
    pub touched: Vec<ProjectPath>,
    /// Only native code could have written any other.
    pub are_complete: bool,
}

impl Writes {
    pub fn add(&mut self, other: &Self) {
        self.paths.extend_from_slice(&other.paths);
        self.touched.extend_from_slice(&other.touched);
        self.are_complete &= other.are_complete;
    }
}

pub struct TreeWatch {
    inputs: Inputs,
    at_start: Arc<Snapshot>,
    /// `None` while nothing has been looked at since the start.
    latest: Option<Snapshot>,
    outputs: BTreeSet<ProjectPath>,
    /// Until there is another output.
    tree_hash: OnceLock<String>,
    edits: Vec<ProjectPath>,
    rewritten_sources: BTreeSet<ProjectPath>,
}

impl TreeWatch {
    pub fn new(inputs: Inputs, at_start: impl Into<Arc<Snapshot>>) -> Self {
        Self {
            inputs,
            at_start: at_start.into(),
            latest: None,
            outputs: BTreeSet::new(),
            tree_hash: OnceLock::new(),
            edits: Vec::new(),
            rewritten_sources: BTreeSet::new(),
        }
    }

    pub fn inputs(&self) -> &Inputs {
        &self.inputs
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
        let hash = || self.inputs.with_outputs(&self.outputs).hash(&self.at_start);
        self.tree_hash.get_or_init(hash).clone()
    }

    /// The files that count as this run's own writing so far.
    pub fn outputs(&self) -> &BTreeSet<ProjectPath> {
        &self.outputs
    }

    /// For a run that stands on an earlier one, and so does not write all that the other did.
    pub fn adopt_outputs(&mut self, outputs: &BTreeSet<ProjectPath>) {
        self.outputs.extend(outputs.iter().cloned());
        self.tree_hash.take();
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
            extent: None,
        }
    }

    /// Looks at the project, and returns the inputs that were edited since the last look.
    pub fn changed_inputs(&mut self, root: &Path, writes: &Writes, pass: Pass) -> Vec<ProjectPath> {
        let now = self.current().refreshed(root);
        let evidence = Evidence {
            reported: writes.paths.iter().map(AsRef::as_ref).collect(),
            touched: &writes.touched,
            reports_are_complete: writes.are_complete,
            output_kinds: self.outputs.iter().map(kind_of).collect(),
            pass,
            git: Git::new(root),
            tracked: OnceCell::new(),
        };
        let mut outputs = Vec::new();
        let mut edits = Vec::new();
        for (path, change) in now.changes_since(self.current()) {
            if self.inputs.is_unwatched(path) {
                continue;
            }
            match self.writer_of(path, change, &evidence) {
                Writer::TheRun(reason) => {
                    debug!(%path, ?change, "counted as the run's own output: {reason}");
                    outputs.push((path.clone(), change));
                }
                Writer::SomeoneElse(reason) => {
                    debug!(%path, ?change, "counted as an edit of an input: {reason}");
                    edits.push(path.clone());
                }
            }
        }
        for (path, change) in outputs {
            if change == Change::Modified && is_source_file(&path) {
                self.rewritten_sources.insert(path.clone());
            }
            self.outputs.insert(path);
            self.tree_hash.take();
        }
        self.latest = Some(now);
        self.edits.extend(edits.iter().cloned());
        edits
    }

    /// Looks at the project after a run that was meant to change it, and returns what it changed.
    /// Those files stay inputs.
    pub fn files_with_new_content(&mut self, root: &Path) -> Vec<ProjectPath> {
        let now = self.current().refreshed(root);
        let changed = now
            .changes_since(self.current())
            .into_iter()
            .filter(|(path, change)| *change != Change::Rewritten && !is_temp_file(path))
            .map(|(path, _)| path.clone())
            .filter(|path| !self.inputs.is_unwatched(path))
            .collect();
        self.latest = Some(now);
        changed
    }

    fn writer_of(&self, path: &ProjectPath, change: Change, evidence: &Evidence) -> Writer {
        let has_new_content = matches!(change, Change::Modified | Change::Deleted);
        let seen_before = self.inputs.learnt_outputs.contains(path) || self.outputs.contains(path);
        if has_new_content && self.inputs.protects_authored_files() && evidence.is_authored(path) {
            Writer::SomeoneElse("it is a file that people write")
        } else if evidence.is_reported(path) {
            Writer::TheRun("the runner reported it")
        } else if change == Change::Rewritten && evidence.touched.contains(path) {
            Writer::TheRun("the runner reported touching it")
        } else if evidence.would_be_reported(path, change) {
            Writer::SomeoneElse("the runner reports such files, and did not report this one")
        } else if looks_written(path, change, seen_before, evidence.may_be_new_output(path)) {
            Writer::TheRun("it is temporary, new, or was written by earlier runs")
        } else if is_source_file(path) {
            Writer::SomeoneElse("it is source code")
        } else {
            Writer::SomeoneElse("no run is known to write it")
        }
    }
}

/// Who changed a file, and why that is thought.
enum Writer {
    TheRun(&'static str),
    SomeoneElse(&'static str),
}

/// What is known at one look about the files that the run wrote.
struct Evidence<'a> {
    reported: HashSet<&'a Path>,
    touched: &'a [ProjectPath],
    reports_are_complete: bool,
    output_kinds: HashSet<(&'a str, &'a str)>,
    pass: Pass,
    git: Git<'a>,
    /// Git is asked only when the answer matters.
    tracked: OnceCell<HashSet<ProjectPath>>,
}

impl Evidence<'_> {
    /// A folder is reported when it is renamed, and its files are not when it is removed.
    fn is_reported(&self, path: &ProjectPath) -> bool {
        Path::new(path.as_str())
            .ancestors()
            .any(|part| self.reported.contains(part))
    }

    fn would_be_reported(&self, path: &ProjectPath, change: Change) -> bool {
        self.reports_are_complete
            && change != Change::Deleted
            && TEXT_DATA_EXTENSIONS.contains(&path.extension())
    }

    fn may_be_new_output(&self, path: &ProjectPath) -> bool {
        self.pass == Pass::First || self.output_kinds.contains(&kind_of(path))
    }

    /// Whether people write this file: code, prose, a prompt, or anything else that git tracks.
    fn is_authored(&self, path: &ProjectPath) -> bool {
        !is_temp_file(path)
            && (is_source_file(path) || is_prose_or_prompt(path) || self.is_tracked(path))
    }

    fn is_tracked(&self, path: &ProjectPath) -> bool {
        self.tracked
            .get_or_init(|| HashSet::from_iter(self.git.tracked_files()))
            .contains(path)
    }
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
