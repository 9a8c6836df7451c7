//! A cycle's base as it stands today: the tree at its start, carried along with others' work.

use std::sync::Arc;

use super::baseline::{Base, Baseline};
use super::files::Files;
use super::history::outputs_of_runs;
use super::state::{Cycle, RunSnapshot, StoredBaseline};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result, text};
use crate::engine::versions::upstream::Arrivals;
use crate::engine::versions::{Tree, WorkingTree};

/// Each one costs calls of git.
const MAX_STASHED_FILES: usize = 100;

pub struct CycleBase {
    pub stored: StoredBaseline,
    pub tree: Tree,
    arrivals: Arrivals,
    /// The files that were uncommitted at the start, and are in a stash now.
    stashed: Vec<ProjectPath>,
    /// The results of the start are of this very tree.
    is_as_run: bool,
}

impl CycleBase {
    pub fn load(store: &Store, working: &Arc<WorkingTree>, cycle: &Cycle) -> Result<Self> {
        let stored = cycle.baseline(store)?;
        let at_start = stored.files.load(working, None)?;
        let mut tree = at_start.clone();
        let stashed = take_out_stashed_work(store, working, &stored, &mut tree)?;
        let arrivals = arrivals_since(working, cycle, stored.files.commit.as_deref())?;
        arrivals.apply_to(&mut tree, store)?;
        Ok(Self {
            is_as_run: !cycle.was_lost && at_start.differences(&tree).is_empty(),
            stored,
            tree,
            arrivals,
            stashed,
        })
    }

    /// Whether HEAD has left the cycle's branch for one without its commit.
    pub fn has_switched(&self) -> bool {
        self.arrivals.has_switched
    }

    /// With the results of the start, even where the tree has moved on. That is enough to show progress.
    pub fn as_started(&self) -> Baseline {
        Baseline::as_started(self.tree.clone(), self.stored.clone())
    }

    /// Where nothing has changed since the start, the work was done before it, and is judged against
    /// the commit.
    pub fn into_base(
        mut self,
        store: &Store,
        working: &Arc<WorkingTree>,
        cycle: &Cycle,
    ) -> Result<Base> {
        if let Some(commit) = self.stored.files.commit.as_ref().filter(|_| self.is_as_run) {
            let mut files = Files::new(store, &self.as_started())?;
            files.written_by_tests = outputs_of_runs(store, Some(cycle))?;
            let now = working.tree();
            if self
                .tree
                .differences(&now)
                .into_iter()
                .all(|path| files.may_be_output(path))
            {
                let committed = working.at(commit)?;
                for path in committed
                    .differences(&now)
                    .into_iter()
                    .filter(|path| !working.is_unlisted(path) && !files.may_be_output(path))
                {
                    self.tree.take_file(path, &committed);
                    self.is_as_run = false;
                }
            }
        }
        let mut set_aside = self.stored.cases.clone();
        let was_put_aside = self.has_switched() || !self.stashed.is_empty();
        set_aside.retain(|id, _| was_put_aside && cycle.required.contains(id));
        let commit = self
            .arrivals
            .newest_shared_commit()
            .or(self.stored.files.commit.as_deref());
        Ok(Base {
            commit: commit.map(str::to_owned),
            notes: self.notes(cycle),
            set_aside,
            tree: self.tree,
            results: self.is_as_run.then_some(self.stored),
        })
    }

    /// What cannot be watched.
    pub fn notes(&self, cycle: &Cycle) -> Vec<String> {
        let mut notes = self.tree.blind_spots(!cycle.was_lost);
        if cycle.was_lost {
            notes.push("the cycle's runs and pinned tests: the store was deleted, so its base is the commit at its start".to_owned());
        }
        if self.has_switched() {
            notes.push("the branch on which the cycle began, since HEAD has left it".to_owned());
        }
        if self.arrivals.are_unknown {
            notes.push(
                "whose commits these are: git has no reflog of them, so all count as this change"
                    .to_owned(),
            );
        }
        if !self.stashed.is_empty() {
            notes.push(format!(
                "the earlier work on {}, which is in a stash",
                text::some_of(&self.stashed, 3)
            ));
        }
        notes
    }

    /// The files that one of the cycle's runs saw, carried along in the same way.
    pub fn tree_of_run(
        store: &Store,
        working: &Arc<WorkingTree>,
        cycle: &Cycle,
        stored: &StoredBaseline,
        run: &RunSnapshot,
    ) -> Result<Tree> {
        let mut tree = run.files.load(working, Some(&stored.files))?;
        arrivals_since(working, cycle, run.files.commit.as_deref())?.apply_to(&mut tree, store)?;
        Ok(tree)
    }
}

fn arrivals_since(working: &WorkingTree, cycle: &Cycle, commit: Option<&str>) -> Result<Arrivals> {
    match (&cycle.position, commit, working.head()) {
        (Some(start), Some(commit), Some(head)) => {
            Arrivals::since(working.workspace.git(), start, commit, head)
        }
        _ => Ok(Arrivals::default()),
    }
}

/// Work that was uncommitted at the start, and that a stash has taken out of the working tree since,
/// is taken out of the base too.
fn take_out_stashed_work(
    store: &Store,
    working: &Arc<WorkingTree>,
    stored: &StoredBaseline,
    tree: &mut Tree,
) -> Result<Vec<ProjectPath>> {
    let (Some(commit), Some(head)) = (&stored.files.commit, working.head()) else {
        return Ok(Vec::new());
    };
    let now = working.tree();
    let edited: Vec<_> = stored
        .files
        .files
        .keys()
        .filter(|path| tree.hash_of(path) != now.hash_of(path))
        .collect();
    let git = working.workspace.git();
    let stashes = if edited.is_empty() {
        Vec::new()
    } else {
        git.stashes()
    };
    if stashes.is_empty() {
        return Ok(Vec::new());
    }
    let committed = working.at(commit)?;
    let at_head = working.at(head)?;
    let mut stashed = Vec::new();
    for path in edited.into_iter().take(MAX_STASHED_FILES) {
        let text = tree.text(store, path)?;
        let is_clean = now.hash_of(path) == at_head.hash_of(path);
        if is_clean
            && text.is_some()
            && stashes.iter().any(|stash| git.text_at(stash, path) == text)
        {
            tree.take_file(path, &committed);
            stashed.push(path.clone());
        }
    }
    Ok(stashed)
}
