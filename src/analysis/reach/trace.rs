//! What the tests of a Python suite were seen to use.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::types::{ProjectPath, RunnerId};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    /// Entered, by its file and its qualified name.
    Function(ProjectPath, String),
    /// A module that was loaded then for the first time.
    Import(ProjectPath),
    Read(ProjectPath),
    /// Another process was started, which may have used anything.
    Process,
}

/// Places in [`Trace::uses`].
pub type Uses = BTreeSet<u32>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    pub uses: Vec<Use>,
    /// Outside any test or module, as in hooks and the set-up of a session.
    pub of_all: Uses,
    /// As each module was imported or collected, and between the tests that it holds.
    pub of_modules: BTreeMap<ProjectPath, Uses>,
    /// With what their fixtures used.
    pub of_cases: BTreeMap<RunnerId, Uses>,
    /// Files that tests write, and so may change with any edit.
    pub written: BTreeSet<ProjectPath>,
    /// Python before 3.12 cannot report functions at a bearable cost.
    pub lacks_functions: bool,
    /// Files and package folders that were used, and may lie outside the project.
    pub outside: BTreeSet<PathBuf>,
}

impl Trace {
    /// Adds what another process or a later run saw. A case's later uses replace its earlier ones.
    pub fn merge(&mut self, other: Self) {
        let mut places: HashMap<_, _> = self.uses.iter().cloned().zip(0..).collect();
        let mut place_of = |used: Use| {
            *places.entry(used).or_insert_with_key(|used| {
                self.uses.push(used.clone());
                self.uses.len() as u32 - 1
            })
        };
        let moved: Vec<_> = other.uses.into_iter().map(&mut place_of).collect();
        let renumbered = |uses: Uses| -> Uses {
            uses.into_iter()
                .filter_map(|place| moved.get(place as usize).copied())
                .collect()
        };
        self.of_all.extend(renumbered(other.of_all));
        for (module, uses) in other.of_modules {
            self.of_modules
                .entry(module)
                .or_default()
                .extend(renumbered(uses));
        }
        for (case, uses) in other.of_cases {
            self.of_cases.insert(case, renumbered(uses));
        }
        self.written.extend(other.written);
        self.lacks_functions |= other.lacks_functions;
        self.outside.extend(other.outside);
    }

    /// The project's modules that were loaded.
    pub fn modules(&self) -> BTreeSet<&ProjectPath> {
        let imported = self.uses.iter().filter_map(|used| match used {
            Use::Import(path) => Some(path),
            _ => None,
        });
        let is_python = |path: &&ProjectPath| path.extension() == "py";
        imported
            .chain(self.of_modules.keys().filter(is_python))
            .collect()
    }

    /// The places of the uses that `is_meant` accepts.
    pub(super) fn places(&self, is_meant: impl Fn(&Use) -> bool) -> Uses {
        let numbered = self.uses.iter().zip(0..);
        numbered
            .filter(|(used, _)| is_meant(used))
            .map(|(_, place)| place)
            .collect()
    }
}
