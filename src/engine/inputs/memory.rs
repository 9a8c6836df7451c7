//! Which files earlier runs were seen to write.
//!
//! A file that changed during a run may have been edited, and not written by it. So the file is
//! forgotten once a later run has done all that the earlier one did, and has left the file alone.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::WatchRecord;
use crate::base::types::ProjectPath;

/// How much of the project a run started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extent {
    /// A hash of what was asked for. `None` is everything.
    pub selection: Option<String>,
    /// All of that ran to its end.
    pub is_complete: bool,
}

impl Extent {
    fn covers(&self, other: Option<&Self>) -> bool {
        let is_the_same = other.is_some_and(|other| other.selection == self.selection);
        self.is_complete && (self.selection.is_none() || is_the_same)
    }
}

/// `records` are those of the latest runs, newest first.
pub fn learnt_outputs(records: &[WatchRecord]) -> HashSet<ProjectPath> {
    let mut learnt = HashSet::new();
    for (age, record) in records.iter().enumerate() {
        let mut later = records[..age].iter().flat_map(|later| &later.extent);
        if !later.any(|later| later.covers(record.extent.as_ref())) {
            learnt.extend(record.outputs.iter().cloned());
        }
    }
    if let Some(newest) = records.first() {
        learnt.extend(newest.changed_inputs.iter().cloned());
    }
    learnt
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(selection: Option<&str>, is_complete: bool, outputs: &[&str]) -> WatchRecord {
        WatchRecord {
            outputs: outputs.iter().copied().map(ProjectPath::from).collect(),
            extent: Some(Extent {
                selection: selection.map(str::to_owned),
                is_complete,
            }),
            ..WatchRecord::default()
        }
    }

    #[test]
    fn a_file_is_forgotten_only_by_a_run_that_would_have_written_it() {
        for (later, is_remembered) in [
            (run(None, true, &[]), false),
            (run(Some("a"), true, &[]), false),
            (run(Some("b"), true, &[]), true),
            (run(None, false, &[]), true),
            (run(None, true, &["data.json"]), true),
        ] {
            let records = [later, run(Some("a"), true, &["data.json"])];
            let learnt = learnt_outputs(&records);
            assert_eq!(learnt.contains("data.json"), is_remembered, "{records:?}");
        }
    }
}
