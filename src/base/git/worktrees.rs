//! Finds the repository's worktrees, without starting git.
//!
//! The repository has a record of each linked worktree, with the path that it had when it was added.
//! That path may be relative, and the project may since have been moved or mounted elsewhere. So for
//! those inside a folder, each end of the path is tried there, and counts if it has a `.git` file.

use std::path::{Path, PathBuf};

use super::Git;
use crate::base::types::ProjectPath;

const RECORDS: &str = "worktrees";

impl Git<'_> {
    /// They hold other versions of the project, and are no part of this one.
    pub fn nested_worktrees(self) -> Vec<ProjectPath> {
        let Some(records) = self.common_dir().map(|folder| folder.join(RECORDS)) else {
            return Vec::new();
        };
        let records = records.read_dir().into_iter().flatten().flatten();
        let mut worktrees: Vec<_> = records
            .filter_map(|record| std::fs::read_to_string(record.path().join("gitdir")).ok())
            .filter_map(|path| self.worktree_at_an_end_of(path.trim_end().strip_suffix("/.git")?))
            .collect();
        worktrees.sort();
        worktrees.dedup();
        worktrees
    }

    /// The top folder of each of the repository's worktrees, this one's too.
    pub fn worktrees(self) -> Vec<PathBuf> {
        let Some(common_dir) = self
            .common_dir()
            .and_then(|folder| folder.canonicalize().ok())
        else {
            return Vec::new();
        };
        let records = common_dir
            .join(RECORDS)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let git_files = records.filter_map(|record| {
            let path = std::fs::read_to_string(record.path().join("gitdir")).ok()?;
            Some(record.path().join(path.trim_end()))
        });
        let belongs_here = |top: &PathBuf| {
            let git = Git::new(top);
            let its_common_dir = git
                .common_dir()
                .and_then(|folder| folder.canonicalize().ok());
            git.top_level() == Some(top) && its_common_dir.as_ref() == Some(&common_dir)
        };
        let mut tops: Vec<_> = git_files
            .chain([common_dir.clone()])
            .filter_map(|git_path| git_path.parent()?.canonicalize().ok())
            .chain(self.top_level().map(Path::to_owned))
            .filter(belongs_here)
            .collect();
        tops.sort();
        tops.dedup();
        tops
    }

    fn worktree_at_an_end_of(self, path: &str) -> Option<ProjectPath> {
        let ends = path.match_indices('/').map(|(slash, _)| &path[slash + 1..]);
        ends.filter(|end| !end.split('/').any(|part| ["", ".."].contains(&part)))
            .find(|end| is_linked_worktree(&self.folder.join(end)))
            .map(ProjectPath::from)
    }

    /// The git directory of this worktree.
    pub fn git_dir(self) -> Option<PathBuf> {
        let top = self.top_level()?;
        Some(linked_git_dir(top).unwrap_or_else(|| top.join(".git")))
    }

    /// The git directory that all worktrees share.
    pub fn common_dir(self) -> Option<PathBuf> {
        let git_dir = self.git_dir()?;
        Some(match std::fs::read_to_string(git_dir.join("commondir")) {
            Ok(common) => git_dir.join(common.trim_end()),
            Err(_) => git_dir,
        })
    }
}

/// In a linked worktree or a submodule, `.git` is a file that points to the real folder.
fn linked_git_dir(top: &Path) -> Option<PathBuf> {
    let pointer = std::fs::read_to_string(top.join(".git")).ok()?;
    Some(top.join(pointer.strip_prefix("gitdir:")?.trim()))
}

fn is_linked_worktree(folder: &Path) -> bool {
    linked_git_dir(folder).is_some_and(|git_dir| {
        git_dir
            .parent()
            .is_some_and(|parent| parent.ends_with(RECORDS))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Query;

    #[test]
    fn worktrees_are_found_at_any_depth_from_any_worktree_and_after_a_move() {
        let folder = tempfile::tempdir().unwrap();
        let script = "git init -q main && cd main \
            && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first \
            && for path in .claude/worktrees/a b b/c ../beside; do git worktree add -q $path; done \
            && mkdir beside && git init -q clone";
        let made = Query::new("sh", &["-c", script], folder.path()).output();
        made.expect("git runs");
        let nested = |root: &str| Git::new(&folder.path().join(root)).nested_worktrees();
        assert_eq!(nested("main"), [".claude/worktrees/a", "b", "b/c"]);
        assert_eq!(nested("main/b"), ["c"]);
        assert!(nested("beside").is_empty());
        std::fs::rename(folder.path().join("main"), folder.path().join("moved")).unwrap();
        assert_eq!(nested("moved"), [".claude/worktrees/a", "b", "b/c"]);
    }
}
