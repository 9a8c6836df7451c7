//! Who imports whom.

use std::collections::{BTreeMap, BTreeSet};

/// Its nodes are files or packages.
#[derive(Debug, Default)]
pub struct ImportGraph<'a> {
    importers: BTreeMap<&'a str, Vec<&'a str>>,
    /// Those that may depend on anything, since they read files or start processes.
    pub open: BTreeSet<&'a str>,
    /// Those that the runner loads for every test.
    pub shared: BTreeSet<&'a str>,
}

impl<'a> ImportGraph<'a> {
    pub fn add(&mut self, importer: &'a str, imported: &'a str) {
        self.importers.entry(imported).or_default().push(importer);
    }

    /// Some nodes, and all that import them at any distance.
    pub fn with_importers(&self, nodes: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let mut waiting = Vec::from_iter(nodes);
        let mut reached = BTreeSet::new();
        while let Some(node) = waiting.pop() {
            if reached.insert(node) {
                waiting.extend(self.importers.get(node).into_iter().flatten());
            }
        }
        reached
    }
}
