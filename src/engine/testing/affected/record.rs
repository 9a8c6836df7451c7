//! What is known of a suite as of its last whole or affected run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::analysis::file_roles::is_temp_file;
use crate::analysis::languages::python::definitions::Definitions;
use crate::analysis::reach::Trace;
use crate::base::types::{Problem, ProjectPath, Result, RunnerId, digest};
use crate::base::workspace::{Workspace, replace_file};
use crate::engine::inputs::TreeWatch;
use crate::engine::runners::Executables;
use crate::engine::testing::environment::{Environment, hash_of_own_build};

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub(super) run_id: String,
    pub(super) files: Files,
    pub environment: Environment,
    pub cases: BTreeMap<RunnerId, KnownCase>,
    pub(super) trace: Trace,
    pub(super) modules: BTreeMap<ProjectPath, Definitions>,
    /// Their text, since only some of their sections matter.
    pub(super) manifests: BTreeMap<ProjectPath, String>,
    pub(super) executables: Executables,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KnownCase {
    pub is_red: bool,
    /// A selection has left it out since it last ran.
    pub was_reused: bool,
    pub duration_ms: u64,
}

/// A hash of each input's content, by a hash of its path. Paths would be most of a large record.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Files(HashMap<u64, u64>);

#[derive(Default)]
pub(super) struct Edits<'a> {
    pub added: Vec<&'a ProjectPath>,
    pub modified: Vec<&'a ProjectPath>,
    pub has_deleted: bool,
}

impl Edits<'_> {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.modified.is_empty() && !self.has_deleted
    }
}

impl Files {
    pub fn of(watch: &TreeWatch) -> Self {
        let inputs = watch
            .current()
            .contents()
            .filter(|(path, _)| watch.is_input(path));
        Self(
            inputs
                .map(|(path, content)| (short_hash(path), short_hash(content)))
                .collect(),
        )
    }
}

impl Record {
    pub fn load(workspace: &Workspace, suite: &str) -> Option<Self> {
        let bytes = std::fs::read(path_of(workspace, suite)).ok()?;
        postcard::from_bytes(bytes.strip_prefix(header().as_bytes())?).ok()
    }

    pub(super) fn save(&self, workspace: &Workspace, suite: &str) -> Result<()> {
        let bytes = postcard::to_extend(self, header().into_bytes()).map_err(Problem::internal)?;
        replace_file(&path_of(workspace, suite), &bytes)
    }

    pub(super) fn delete(workspace: &Workspace, suite: &str) {
        // There may be none.
        let _ = std::fs::remove_file(path_of(workspace, suite));
    }

    pub(super) fn edits<'a>(&self, watch: &'a TreeWatch) -> Edits<'a> {
        let mut edits = Edits::default();
        let mut still_there = 0;
        for (path, content) in watch.current().contents() {
            let known = self.files.0.get(&short_hash(path));
            still_there += usize::from(known.is_some());
            match known {
                Some(known) if *known == short_hash(content) => {}
                _ if !watch.is_input(path) || self.environment.outputs.contains(path) => {}
                Some(_) => edits.modified.push(path),
                None if is_temp_file(path) => {}
                None => edits.added.push(path),
            }
        }
        edits.has_deleted = still_there < self.files.0.len();
        edits
    }

    /// The files, packages or executables that lead its cases' ids.
    pub fn containers(&self) -> BTreeSet<&str> {
        self.cases.keys().map(RunnerId::container).collect()
    }
}

/// Only the build of testloop that wrote a record reads it, so the format needs no further care.
fn header() -> String {
    format!("testloop record {}\n", hash_of_own_build())
}

fn path_of(workspace: &Workspace, suite: &str) -> PathBuf {
    workspace
        .state_dir()
        .join("records")
        .join(&digest([suite])[..16])
}

fn short_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
