//! Remembers the project's folders, so that a walk lists only those whose entries may have changed.
//!
//! Adding, removing or renaming an entry changes its folder's stamp. A folder with the stamp that it
//! had, under the same ignore rules, therefore has the files that it had. Git's cache of untracked
//! files rests on the same fact.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ignore::WalkBuilder;
use serde::{Deserialize, Serialize};

use super::{Stamp, walk};
use crate::base::git::Git;
use crate::base::types::{ProjectPath, digest};

const IGNORE_FILE: &str = ".gitignore";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FolderIndex {
    /// A hash of the ignore rules that come from outside the project's folders.
    outer_rules: String,
    folders: BTreeMap<ProjectPath, Folder>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Folder {
    /// `None` when it was so new that it could change again and keep its stamp.
    stamp: Option<Stamp>,
    /// A hash of its own ignore file.
    rules: Option<String>,
}

/// A walk that passes over the folders in which nothing has changed, at any depth.
pub(super) struct PartialWalk {
    pub builder: WalkBuilder,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    listed: FolderIndex,
    passed_over: BTreeSet<ProjectPath>,
}

impl Folder {
    fn read(path: &Path) -> Self {
        let is_settled = |stamp: &Stamp| stamp.time_to_settle(jiff::Timestamp::now()).is_zero();
        Self {
            stamp: Stamp::of_path(path).filter(is_settled),
            rules: hash_of_rules(&path.join(IGNORE_FILE)),
        }
    }
}

impl FolderIndex {
    /// The folders of `unnamed` files are listed in any case: their names are not UTF-8, so what is
    /// kept of them would not find them again.
    pub fn walk<'a>(
        &self,
        root: &Path,
        unnamed: impl Iterator<Item = &'a ProjectPath>,
    ) -> PartialWalk {
        let outer_rules = outer_rules(root);
        let mut unchanged = if outer_rules == self.outer_rules {
            self.unchanged_folders(root)
        } else {
            HashSet::new()
        };
        for file in unnamed {
            remove_with_parents(&mut unchanged, file);
        }
        let notes = Arc::new(Mutex::new(Notes {
            listed: Self {
                outer_rules,
                folders: BTreeMap::from([(ProjectPath::default(), Folder::read(root))]),
            },
            passed_over: BTreeSet::new(),
        }));
        let own_notes = notes.clone();
        let own_root = root.to_owned();
        let builder = walk::walker_entering(root, move |folder| {
            let name = folder
                .strip_prefix(&own_root)
                .unwrap_or(folder)
                .to_string_lossy();
            let name = ProjectPath::from(&*name);
            if unchanged.contains(&name) {
                lock(&own_notes).passed_over.insert(name);
                return false;
            }
            // Before it is listed, so that a later entry shows as a change.
            let folder = Folder::read(folder);
            lock(&own_notes).listed.folders.insert(name, folder);
            true
        });
        PartialWalk { builder, notes }
    }

    /// None, if a rule has changed.
    fn unchanged_folders(&self, root: &Path) -> HashSet<ProjectPath> {
        let mut unchanged: HashSet<_> = self.folders.keys().cloned().collect();
        for (name, known) in &self.folders {
            let path = root.join(name);
            let is_the_same = known.stamp.is_some() && Stamp::of_path(&path) == known.stamp;
            // A folder that is the same has gained no ignore file.
            let may_have_rules = known.rules.is_some() || !is_the_same;
            if may_have_rules && hash_of_rules(&path.join(IGNORE_FILE)) != known.rules {
                return HashSet::new();
            }
            if !is_the_same {
                remove_with_parents(&mut unchanged, name);
            }
        }
        unchanged
    }
}

impl PartialWalk {
    /// Once the walk is done: the new index, and the folders that it passed over.
    pub fn finish(self, earlier: &FolderIndex) -> (FolderIndex, BTreeSet<ProjectPath>) {
        let Notes {
            mut listed,
            passed_over,
        } = std::mem::take(&mut *lock(&self.notes));
        for top in &passed_over {
            let kept = earlier
                .folders
                .get_key_value(top)
                .into_iter()
                .chain(below(&earlier.folders, top));
            listed
                .folders
                .extend(kept.map(|(name, folder)| (name.clone(), folder.clone())));
        }
        (listed, passed_over)
    }
}

/// The entries that lie in a folder, at any depth.
pub(super) fn below<'a, T>(
    entries: &'a BTreeMap<ProjectPath, T>,
    folder: &str,
) -> impl Iterator<Item = (&'a ProjectPath, &'a T)> + use<'a, T> {
    // `0` follows `/`.
    entries.range(ProjectPath::from(format!("{folder}/"))..ProjectPath::from(format!("{folder}0")))
}

fn remove_with_parents(folders: &mut HashSet<ProjectPath>, path: &str) {
    for above in Path::new(path).ancestors() {
        folders.remove(&*above.to_string_lossy());
    }
}

fn outer_rules(root: &Path) -> String {
    let git = Git::new(root);
    let above = root
        .ancestors()
        .skip(1)
        .map(|folder| folder.join(IGNORE_FILE));
    let files = above
        .chain(git.common_dir().map(|folder| folder.join("info/exclude")))
        .chain(ignore::gitignore::gitconfig_excludes_path());
    let place = format!("{:?} {:?}", git.top_level(), git.nested_worktrees());
    digest(
        files
            .map(|file| hash_of_rules(&file).unwrap_or_default())
            .chain([place]),
    )
}

fn hash_of_rules(file: &Path) -> Option<String> {
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    Some(digest([content]))
}

fn lock(notes: &Mutex<Notes>) -> MutexGuard<'_, Notes> {
    notes.lock().unwrap_or_else(PoisonError::into_inner)
}
