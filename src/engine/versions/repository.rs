//! What git knows of the working tree, through its submodules.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::FileBlob;
use super::file_blob::MAX_FILE_BYTES;
use crate::base::git::{Entries, Entry, Git, Index};
use crate::base::types::{ProjectPath, Result};

/// A commit's version of a file.
pub enum Committed {
    Absent,
    Content(FileBlob),
    /// With git's id of it.
    TooLarge(String),
}

pub struct Repository {
    folder: PathBuf,
    pub head: String,
    index: Index,
    /// HEAD's entry for each path that may differ from it.
    uncommitted: Entries,
    /// The files that a sparse checkout leaves out.
    pub left_out: HashSet<ProjectPath>,
    /// Those that are checked out.
    submodules: Vec<(ProjectPath, Repository)>,
}

impl Repository {
    /// `None` where there is no repository, or no commit in it.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let git = Git::new(folder);
        let Some(head) = git.head() else {
            return Ok(None);
        };
        let index = git.index()?;
        let mut uncommitted = git.uncommitted_entries()?;
        let is_sparse = !index.unexamined.is_empty() && git.is_sparse();
        let mut left_out = HashSet::new();
        for (path, entry) in &index.unexamined {
            if is_sparse && folder.join(path).symlink_metadata().is_err() {
                left_out.insert(path.clone());
            } else {
                uncommitted
                    .entry(path.clone())
                    .or_insert(Some(entry.clone()));
            }
        }
        let mut submodules = Vec::new();
        for (path, _) in &index.submodules {
            if folder.join(path).join(".git").exists() {
                submodules
                    .extend(Self::read(&folder.join(path))?.map(|inner| (path.clone(), inner)));
            }
        }
        Ok(Some(Self {
            folder: folder.to_owned(),
            head,
            index,
            uncommitted,
            left_out,
            submodules,
        }))
    }

    /// Those of `paths`, which are in order, that no repository tracks.
    pub fn untracked<'a>(
        &self,
        paths: impl Iterator<Item = &'a ProjectPath>,
    ) -> Vec<&'a ProjectPath> {
        let mut tracked = self.index.paths.iter().peekable();
        let mut untracked = Vec::new();
        for path in paths {
            while tracked.next_if(|other| *other < path).is_some() {}
            if tracked.peek() != Some(&path) && !self.tracks(path) {
                untracked.push(path);
            }
        }
        untracked
    }

    fn tracks(&self, path: &str) -> bool {
        let path = ProjectPath::from(path);
        self.index.paths.binary_search(&path).is_ok()
            || self
                .submodules
                .iter()
                .any(|(place, inner)| path.below(place).is_some_and(|path| inner.tracks(path)))
    }

    pub fn conflicted(&self) -> impl Iterator<Item = &ProjectPath> {
        self.index.conflicted.iter()
    }

    pub fn links(&self) -> &[ProjectPath] {
        &self.index.links
    }

    /// The version that `commit` has of each tracked file that may differ from it. `unknown` gains
    /// the submodules that cannot be compared with it.
    pub fn files_at(
        &self,
        commit: &str,
        unknown: &mut Vec<ProjectPath>,
    ) -> Result<BTreeMap<ProjectPath, Committed>> {
        let git = Git::new(&self.folder);
        let mut entries = self.uncommitted.clone();
        if commit != self.head {
            entries.extend(git.entries_unlike_head(commit)?);
        }
        entries.retain(|path, _| !self.left_out.contains(path));
        let mut files = BTreeMap::new();
        for (place, inner) in &self.submodules {
            let wanted = match entries.get(place) {
                Some(Some(entry)) if entry.is_submodule() => &entry.object,
                // What a new submodule brings is not this project's work.
                _ => &inner.head,
            };
            let is_at_hand =
                *wanted == inner.head || Git::new(&inner.folder).resolve(wanted).is_ok();
            if !is_at_hand {
                unknown.push(place.clone());
            }
            let inner_files =
                inner.files_at(if is_at_hand { wanted } else { &inner.head }, unknown)?;
            files.extend(
                inner_files
                    .into_iter()
                    .map(|(path, file)| (format!("{place}/{path}").into(), file)),
            );
        }
        entries.retain(|_, entry| !entry.as_ref().is_some_and(Entry::is_submodule));
        let objects: Vec<_> = entries
            .values()
            .flatten()
            .map(|entry| entry.object.as_str())
            .collect();
        let blobs = git.blobs(&objects, MAX_FILE_BYTES)?;
        for (path, entry) in entries {
            let file = entry.map_or(Committed::Absent, |entry| match blobs.get(&entry.object) {
                Some(bytes) => Committed::Content(FileBlob::of_entry(&entry, bytes)),
                None => Committed::TooLarge(entry.object),
            });
            files.insert(path, file);
        }
        Ok(files)
    }
}
