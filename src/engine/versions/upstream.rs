//! Carries an earlier version of the project along with the work that others have done since.
//!
//! HEAD's reflog tells which commits were made in this worktree. Those are the agent's, pushed or
//! not. Any other commit is someone else's if it is older than the starting point, or came from a
//! remote or the default branch. Their changes are merged into the earlier version, so that comparing
//! it with the working tree shows the agent's work alone. In doubt a commit counts as the agent's.

use std::collections::HashSet;

use tracing::debug;

use super::Tree;
use crate::base::git::{Commit, Git, Position};
use crate::base::store::Store;
use crate::base::types::{ProjectPath, Result};

/// Others' work since some commit, as steps from one commit to another.
#[derive(Debug, Default)]
pub struct Arrivals {
    steps: Vec<(String, String)>,
    newest_shared: Option<String>,
    /// HEAD is on another branch, which does not hold that commit.
    pub has_switched: bool,
    /// HEAD has moved, and git keeps no reflog of how.
    pub are_unknown: bool,
}

impl Arrivals {
    /// `start` is where the agent's work began, and `commit` is HEAD as it was then or later.
    pub fn since(git: Git, start: &Position, commit: &str, head: &str) -> Result<Self> {
        let mut arrivals = Self::default();
        let merge_head = git.merge_head();
        if commit == head && merge_head.is_none() {
            return Ok(arrivals);
        }
        let Some(moves) = git.moves_since(start) else {
            arrivals.are_unknown = true;
            return Ok(arrivals);
        };
        let shared = git.common_ancestor(commit, &[head])?;
        let mut anchor = commit.to_owned();
        // A rebase or an amendment also leaves the commit behind, but keeps its changes.
        if let Some(shared) = shared.filter(|shared| shared != commit)
            && git.branch() != start.branch
            && let Some(checked_out) = &moves.last_checkout
            && git.common_ancestor(commit, &[checked_out])?.as_deref() != Some(commit)
        {
            arrivals.has_switched = true;
            if commit == start.commit {
                arrivals.steps.push((anchor, shared.clone()));
                anchor = shared;
            }
        }
        let tips: Vec<_> = [head].into_iter().chain(merge_head.as_deref()).collect();
        let added = git.commits(&[&tips[..], &["--not", commit]].concat())?;
        let own = own_commits(git, start, moves.made_here, &tips)?;
        arrivals.add_steps(git, &anchor, &added, &own)?;
        debug!(?arrivals, "others' commits since {commit:.10}");
        Ok(arrivals)
    }

    /// What a merge that is not committed yet brings to HEAD.
    pub fn being_merged(git: Git, head: &str) -> Result<Self> {
        let mut arrivals = Self::default();
        if let Some(merged) = git.merge_head() {
            let from = git.common_ancestor(head, &[&merged])?;
            arrivals.steps.extend(from.map(|from| (from, merged)));
        }
        Ok(arrivals)
    }

    /// Others' commits with none of the agent's below them are taken in one step for each newest
    /// one. The rest are taken one by one.
    fn add_steps(
        &mut self,
        git: Git,
        anchor: &str,
        added: &[Commit],
        own: &HashSet<String>,
    ) -> Result<()> {
        let mut on_own_work = HashSet::new();
        let mut newest: Vec<&String> = Vec::new();
        let mut single_steps = Vec::new();
        for Commit { id, parents, .. } in added {
            if own.contains(id) {
                on_own_work.insert(id);
            } else if parents.iter().any(|parent| on_own_work.contains(parent)) {
                on_own_work.insert(id);
                if let [parent] = &parents[..] {
                    single_steps.push((parent.clone(), id.clone()));
                }
            } else {
                newest.retain(|earlier| !parents.contains(earlier));
                newest.push(id);
            }
        }
        for tip in newest {
            let from = git.common_ancestor(anchor, &[tip])?;
            self.steps.extend(from.map(|from| (from, tip.clone())));
        }
        self.newest_shared = self.steps.last().map(|(_, to)| to.clone());
        self.steps.extend(single_steps);
        Ok(())
    }

    /// The newest commit that the version is carried to, and that has none of the agent's work.
    pub fn newest_shared_commit(&self) -> Option<&str> {
        self.newest_shared.as_deref()
    }

    pub fn apply_to(&self, tree: &mut Tree, store: &Store) -> Result<()> {
        for (from, to) in &self.steps {
            let from = tree.working.at(from)?;
            let to = tree.working.at(to)?;
            for path in from.differences(&to) {
                merge_file(tree, store, path, &from, &to)?;
            }
        }
        Ok(())
    }
}

fn own_commits(
    git: Git,
    start: &Position,
    made_here: Vec<String>,
    tips: &[&str],
) -> Result<HashSet<String>> {
    let default_branch = git.default_branch().map(|branch| branch.references);
    let upstream = ["--not", &start.commit, "--remotes", "FETCH_HEAD"];
    let mut local_only = [&["--ignore-missing"], tips, &upstream].concat();
    local_only.extend(default_branch.iter().flatten().map(String::as_str));
    Ok(git
        .commits(&local_only)?
        .into_iter()
        .filter(|commit| commit.seconds > start.seconds)
        .map(|commit| commit.id)
        .chain(made_here)
        .collect())
}

fn merge_file(
    tree: &mut Tree,
    store: &Store,
    path: &ProjectPath,
    from: &Tree,
    to: &Tree,
) -> Result<()> {
    if tree.hash_of(path) != from.hash_of(path)
        && let Some(ours) = tree.content(store, path)?
        && let Some(ancestor) = from.content(store, path)?
        && let Some(theirs) = to.content(store, path)?
        && let Some(merged) =
            tree.working
                .workspace
                .git()
                .merge_texts(ours.bytes(), ancestor.bytes(), theirs.bytes())
    {
        tree.set_content(path, theirs.with_bytes(&merged));
    } else {
        tree.take_file(path, to);
    }
    Ok(())
}
