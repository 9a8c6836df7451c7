//! What the tests of a Python suite were seen to use.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::names::Modules;
use crate::analysis::languages::python::definitions::PartKind;
use crate::base::types::{ProjectPath, RunnerId};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    /// Entered, by its file and its qualified name.
    Function(ProjectPath, String),
    /// A module that was loaded then for the first time.
    Import(ProjectPath),
    Read(ProjectPath),
    /// The names in a folder.
    List(ProjectPath),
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
    /// As each line of a module ran, until [`Trace::tie_lines_to_statements`].
    pub of_lines: BTreeMap<ProjectPath, BTreeMap<u32, Uses>>,
    /// The same by each statement's hash, which an edit of the lines above it does not change.
    #[serde(default)]
    pub of_statements: BTreeMap<(ProjectPath, u64), Uses>,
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
        for (module, lines) in other.of_lines {
            let own = self.of_lines.entry(module).or_default();
            for (line, uses) in lines {
                own.entry(line).or_default().extend(renumbered(uses));
            }
        }
        for (case, uses) in other.of_cases {
            self.of_cases.insert(case, renumbered(uses));
        }
        self.written.extend(other.written);
        self.lacks_functions |= other.lacks_functions;
        self.outside.extend(other.outside);
    }

    /// `modules` are as they were when they ran.
    pub fn tie_lines_to_statements(&mut self, modules: &Modules) {
        let parts_of = |path| {
            modules
                .get(path)
                .into_iter()
                .flat_map(|module| &module.parts)
        };
        let known: HashSet<_> = modules
            .values()
            .flat_map(|module| &module.parts)
            .map(|part| part.hash)
            .collect();
        self.of_statements
            .retain(|(_, hash), _| known.contains(hash));
        let of_lines = std::mem::take(&mut self.of_lines);
        for (path, lines) in &of_lines {
            for (line, uses) in lines {
                let mut statements = parts_of(path)
                    .filter(|part| {
                        part.lines.contains(line) && !matches!(part.kind, PartKind::Body { .. })
                    })
                    .peekable();
                if statements.peek().is_none() {
                    self.of_modules
                        .entry(path.clone())
                        .or_default()
                        .extend(uses);
                }
                for part in statements {
                    self.of_statements
                        .entry((path.clone(), part.hash))
                        .or_default()
                        .extend(uses);
                }
            }
        }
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
