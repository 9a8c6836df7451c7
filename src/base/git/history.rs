//! Where HEAD is, how it came there, and how it relates to other commits.

use serde::{Deserialize, Serialize};

use super::Git;
use crate::base::types::Result;

/// In the order in which one is taken for the default branch, when the remote does not say.
const USUAL_DEFAULT_BRANCHES: &[&str] = &["main", "master", "trunk"];
/// How far back the reflog is searched.
const MAX_REFLOG_ENTRIES: &str = "5000";
/// The reflog's words for what moves HEAD to a commit that exists already.
const MERE_MOVES: &[&str] = &["checkout:", "clone:", "reset:"];
const REBASE_MOVES: &[&str] = &["(abort):", "(finish):", "(start):", "(reset):"];

/// Where HEAD stood at one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    pub commit: String,
    /// `None` when HEAD was detached.
    pub branch: Option<String>,
    /// The newest line of HEAD's reflog. Empty where none is kept.
    reflog_entry: String,
    pub seconds: i64,
}

/// What HEAD's reflog says has happened in this worktree.
#[derive(Default)]
pub struct Moves {
    pub made_here: Vec<String>,
    pub last_checkout: Option<String>,
}

#[derive(Debug)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// When it was committed.
    pub seconds: i64,
}

pub struct DefaultBranch {
    pub name: String,
    /// The remote's and the local one, as far as they exist and are not checked out here.
    pub references: Vec<String>,
}

impl Git<'_> {
    /// `None` where there is no repository, or no commit in it.
    pub fn head(self) -> Option<String> {
        self.top_level()?;
        self.line(&["rev-parse", "--verify", "--quiet", "HEAD"])
            .ok()?
    }

    /// The commit that is being merged, until that merge is committed.
    pub fn merge_head(self) -> Option<String> {
        let is_merging = self.git_dir()?.join("MERGE_HEAD").exists();
        is_merging.then(|| self.resolve("MERGE_HEAD").ok())?
    }

    pub fn branch(self) -> Option<String> {
        self.line(&["symbolic-ref", "--quiet", "--short", "HEAD"])
            .ok()?
    }

    pub fn position(self, head: &str) -> Position {
        Position {
            commit: head.to_owned(),
            branch: self.branch(),
            reflog_entry: self.reflog("1").pop().unwrap_or_default(),
            seconds: jiff::Timestamp::now().as_second(),
        }
    }

    /// `None` when the reflog does not reach back so far.
    pub fn moves_since(self, position: &Position) -> Option<Moves> {
        let reflog = self.reflog(MAX_REFLOG_ENTRIES);
        let newer = reflog
            .iter()
            .rposition(|entry| *entry == position.reflog_entry)?;
        let mut moves = Moves::default();
        for entry in reflog[..newer].iter().rev() {
            let [commit, _time, action] = entry.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            if makes_a_commit(action) {
                moves.made_here.push(commit.to_owned());
            } else if action.starts_with("checkout:") {
                moves.last_checkout = Some(commit.to_owned());
            }
        }
        Some(moves)
    }

    fn reflog(self, max_entries: &str) -> Vec<String> {
        let listing = self.text(&[
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--date=unix",
            "--format=%H %gd %gs",
            "-n",
            max_entries,
            "HEAD",
            "--",
        ]);
        listing
            .unwrap_or_default()
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// What `git rev-list` gives for some revisions. Parents come before their children.
    pub fn commits(self, revisions: &[&str]) -> Result<Vec<Commit>> {
        let options = [
            "rev-list",
            "--topo-order",
            "--reverse",
            "--timestamp",
            "--parents",
        ];
        let listing = self.text(&[&options, revisions, &["--"]].concat())?;
        let commits = listing.lines().filter_map(|line| {
            let mut words = line.split(' ').map(str::to_owned);
            Some(Commit {
                seconds: words.next()?.parse().ok()?,
                id: words.next()?,
                parents: words.collect(),
            })
        });
        Ok(commits.collect())
    }

    /// The newest commit that `first` shares with any of `others`.
    pub fn common_ancestor(self, first: &str, others: &[&str]) -> Result<Option<String>> {
        self.line(&[&["merge-base", first], others].concat())
    }

    pub fn default_branch(self) -> Option<DefaultBranch> {
        const REMOTE: &str = "refs/remotes/origin/";
        let listing = self
            .text(&[
                "for-each-ref",
                "--format=%(refname) %(symref)",
                "refs/heads",
                REMOTE,
            ])
            .ok()?;
        let existing: Vec<_> = listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        let of_the_remote = existing
            .iter()
            .find_map(|(_, target)| target.strip_prefix(REMOTE));
        let mut names = of_the_remote.iter().chain(USUAL_DEFAULT_BRANCHES);
        let (name, mut references) = names.find_map(|name| {
            let mut references = vec![format!("{REMOTE}{name}"), format!("refs/heads/{name}")];
            references.retain(|wanted| existing.iter().any(|(reference, _)| reference == wanted));
            (!references.is_empty()).then_some((*name, references))
        })?;
        if self.branch().as_deref() == Some(name) {
            references.retain(|reference| reference.starts_with(REMOTE));
        }
        Some(DefaultBranch {
            name: name.to_owned(),
            references,
        })
    }

    /// Where `commit` left the default branch, and that branch's name. On the default branch itself,
    /// that is the last commit which the remote has.
    pub fn fork_point(self, commit: &str) -> Option<(String, String)> {
        let branch = self
            .default_branch()
            .filter(|branch| !branch.references.is_empty())?;
        let others: Vec<_> = branch.references.iter().map(String::as_str).collect();
        Some((self.common_ancestor(commit, &others).ok()??, branch.name))
    }

    /// The revisions that hold the edits and the untracked files of the newest stashes.
    pub fn stashes(self) -> Vec<String> {
        let listing = self.text(&["stash", "list", "--format=%H", "-n", "3"]);
        let listing = listing.unwrap_or_default();
        listing
            .lines()
            .flat_map(|stash| [stash.to_owned(), format!("{stash}^3")])
            .collect()
    }
}

/// In doubt it does, since work that is wrongly thought another's would not be judged.
fn makes_a_commit(action: &str) -> bool {
    let verb = action.split_inclusive(':').next().unwrap_or_default();
    let is_fast_forward = (verb.starts_with("pull") || verb.starts_with("merge"))
        && action.ends_with(": Fast-forward");
    !(is_fast_forward
        || MERE_MOVES.contains(&verb)
        || REBASE_MOVES.iter().any(|end| verb.ends_with(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_message_cannot_pass_for_a_move() {
        for (action, is_made) in [
            ("commit: Fast-forward", true),
            ("commit (amend): checkout: x", true),
            ("pull -q --rebase (pick): rebase (start): x", true),
            ("merge main: Merge made by the 'ort' strategy.", true),
            ("cherry-pick: fix", true),
            ("pull -q: Fast-forward", false),
            ("pull --rebase (start): checkout 1a2b", false),
            ("rebase (finish): returning to refs/heads/f", false),
            ("checkout: moving from main to f", false),
            ("reset: moving to origin/main", false),
        ] {
            assert_eq!(makes_a_commit(action), is_made, "{action}");
        }
    }
}
