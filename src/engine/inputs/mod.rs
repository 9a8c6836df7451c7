//! Which files a run depends on, and whether they stood still while it ran.
//!
//! Every file of the project is an input, unless it is declared in `outputs` or earlier runs of the
//! same kind were seen to write it. Source files are inputs even then. Test runs, gates, scenarios
//! and cycles all take their hashes from [`Inputs`], and learn of edits from a [`TreeWatch`].

mod memory;
mod watch;

use std::collections::{BTreeSet, HashSet};

use globset::GlobSet;
use serde::{Deserialize, Serialize};

pub use memory::Extent;
pub use watch::{Pass, TreeWatch, Writes};

use crate::analysis::file_roles::{is_source_file, is_temp_file};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result, Run, RunKind};
use crate::base::workspace::Snapshot;
use crate::base::workspace::config::Config;

/// How many runs back a file that was written is remembered.
const OUTPUT_MEMORY: u32 = 5;

/// What a run keeps of its watch. Each kind of run flattens this into its record.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WatchRecord {
    /// Files that changed during the run, and count as its own writing.
    #[serde(rename = "written")]
    pub outputs: BTreeSet<ProjectPath>,
    /// Files whose change made the run stale. If they change during the next run too, they are taken
    /// to be its own writing.
    pub changed_inputs: Vec<ProjectPath>,
    /// Only test runs have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extent: Option<Extent>,
}

#[derive(Debug, Clone)]
pub struct Inputs {
    kind: RunKind,
    declared_outputs: GlobSet,
    learnt_outputs: HashSet<ProjectPath>,
}

impl Inputs {
    /// With nothing learnt from earlier runs.
    pub fn declared(config: &Config, kind: RunKind) -> Result<Self> {
        Ok(Self {
            kind,
            declared_outputs: config.output_globs()?,
            learnt_outputs: HashSet::new(),
        })
    }

    /// For the next run of this kind.
    pub fn load(config: &Config, store: &Store, kind: RunKind) -> Result<Self> {
        let runs = store.runs_before(kind, i64::MAX, OUTPUT_MEMORY)?;
        let records = runs.iter().map(Run::record).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            learnt_outputs: memory::learnt_outputs(&records),
            ..Self::declared(config, kind)?
        })
    }

    /// Whether a stored run was made on the files of `tree`, apart from those that it wrote.
    pub fn are_unchanged_since(run: &Run, config: &Config, tree: &Snapshot) -> Result<bool> {
        Ok(run.tree_hash == Some(Self::of_run(run, config)?.hash(tree)))
    }

    /// Those from which a stored run's hash was made.
    pub fn of_run(run: &Run, config: &Config) -> Result<Self> {
        let record: WatchRecord = run.record()?;
        Ok(Self::declared(config, run.kind)?.with_outputs(&record.outputs))
    }

    pub fn with_outputs(&self, outputs: &BTreeSet<ProjectPath>) -> Self {
        Self {
            kind: self.kind,
            declared_outputs: self.declared_outputs.clone(),
            learnt_outputs: outputs.iter().cloned().collect(),
        }
    }

    pub fn includes(&self, path: &ProjectPath) -> bool {
        !self.is_unwatched(path) && (!self.learnt_outputs.contains(path) || is_source_file(path))
    }

    /// A check that reformats the code, or an agent that edits its prompt, has changed what was
    /// tested. Only `outputs` excuses that, however often it happens.
    fn protects_authored_files(&self) -> bool {
        matches!(self.kind, RunKind::Gates | RunKind::Scenario)
    }

    pub fn is_unwatched(&self, path: &ProjectPath) -> bool {
        // A scenario runs a frozen bundle, so its own files may be edited meanwhile.
        let is_scenario_file = self.kind == RunKind::Scenario && path.below(".testloop").is_some();
        is_scenario_file
            || !self.declared_outputs.is_empty() && self.declared_outputs.is_match(path)
    }

    /// The hash that stamps a run with what was tested.
    pub fn hash(&self, tree: &Snapshot) -> String {
        tree.hash(|path| self.includes(path))
    }

    /// A hash by which a repeated call finds its running job. Temporary files stay out, since that
    /// job may be writing them. Any other change may be an edit that it has not seen.
    pub fn job_key(&self, tree: &Snapshot) -> String {
        tree.hash(|path| self.includes(path) && !is_temp_file(path))
    }

    /// A looser key, for a job whose trials cost too much to start again over a new data file. Its
    /// watch still notices an edit of one that existed.
    pub fn source_key(tree: &Snapshot) -> String {
        tree.hash(is_source_file)
    }
}
