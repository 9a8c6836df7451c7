//! Content hashes of the project's files.
//!
//! A snapshot keeps each file's hash beside its stamp: its inode, size and times. Refreshing one lists
//! the folders that have changed, and reads only the files whose stamps differ. A file that was written just before
//! it was hashed could change again within the same clock tick, so it is read again the next time.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::path::Path;
use std::sync::Mutex;

use ignore::{WalkBuilder, WalkState};
use serde::{Deserialize, Deserializer, Serialize};

use super::folder_index::{FolderIndex, below};
use super::{Stamp, Workspace, replace_file, walk};
use crate::base::git::Git;
use crate::base::types::{Problem, ProjectPath, Result, digest};

/// Leads every tree hash. Raise it when the set of files or the way of hashing changes.
const HASH_VERSION: &str = "t1";
const CACHE_FILE: &str = "tree-cache";
/// Open testing sessions keep snapshots, so a new format must still read this one.
const FILE_HEADER: &[u8] = b"testloop snapshot 1\n";
/// For fewer, starting threads costs more than it saves.
const MIN_FILES_FOR_THREADS: usize = 2000;

type ContentHash = [u8; 16];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    stamp: Stamp,
    /// False when the file was so new that it could change again and keep its stamp.
    settled: bool,
    content: ContentHash,
}

/// The project's files at one moment.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(deserialize_with = "sorted_map")]
    files: BTreeMap<ProjectPath, Entry>,
    /// What git said, and a hash of everything its answer depends on.
    tracked_but_ignored: (String, Vec<ProjectPath>),
    /// It is saved after the rest, and an earlier format has none.
    #[serde(skip)]
    folders: FolderIndex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Added,
    Modified,
    Deleted,
    /// Written, and now with the content it had. It may have held something else in between.
    Rewritten,
}

impl Workspace {
    /// Hashes the project, reading only the files that changed since the last call.
    pub fn snapshot(&self) -> Snapshot {
        let cached = Snapshot::load(&self.state_dir().join(CACHE_FILE)).unwrap_or_default();
        let snapshot = cached.refreshed(self.root());
        if snapshot != cached {
            self.cache(&snapshot);
        }
        snapshot
    }

    /// For a snapshot that was taken before the project had a state folder.
    pub fn cache_if_first(&self, snapshot: &Snapshot) {
        if !self.state_dir().join(CACHE_FILE).exists() {
            self.cache(snapshot);
        }
    }

    fn cache(&self, snapshot: &Snapshot) {
        if self.state_dir().exists() {
            // The cache only saves time, so failing to write it is no error.
            let _ = snapshot.save(&self.state_dir().join(CACHE_FILE));
        }
    }
}

impl Snapshot {
    /// `None` when the file is missing, damaged or in another format.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = std::fs::read(path).ok()?;
        let (mut snapshot, rest): (Self, _) =
            postcard::take_from_bytes(bytes.strip_prefix(FILE_HEADER)?).ok()?;
        snapshot.folders = postcard::from_bytes(rest).unwrap_or_default();
        Some(snapshot)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = postcard::to_extend(&(self, &self.folders), FILE_HEADER.to_vec());
        replace_file(path, &bytes.map_err(Problem::internal)?)
    }

    /// The tree under `root` as it is now. Files that have this snapshot's stamps are not read.
    pub fn refreshed(&self, root: &Path) -> Self {
        let unnamed = self
            .files
            .keys()
            .filter(|path| !path.is_ascii() && path.contains(char::REPLACEMENT_CHARACTER));
        let partial = self.folders.walk(root, unnamed);
        let mut found = self.walk(root, &partial.builder);
        let (mut folders, passed_over) = partial.finish(&self.folders);
        let mut known: Vec<_> = passed_over
            .iter()
            .flat_map(|folder| below(&self.files, folder))
            .collect();
        // Git says again which of those still count.
        known.retain(|(path, _)| self.tracked_but_ignored.1.binary_search(path).is_err());
        found.extend(looked_at_again(root, &known));
        if found.is_empty() {
            // A repository further up, such as one for a home folder, may ignore everything.
            found = self.walk(root, walk::walker(root).parents(false));
            folders = FolderIndex::default();
        }
        let mut files = BTreeMap::from_iter(found);
        let tracked_but_ignored = self.ask_git(root, &files);
        for path in &tracked_but_ignored.1 {
            if let Some(entry) = Entry::read(&root.join(path), self.files.get(path)) {
                files.insert(path.clone(), entry);
            }
        }
        Self {
            files,
            tracked_but_ignored,
            folders,
        }
    }

    /// A fresh checkout, in which every file is tracked whatever the ignore rules say.
    pub fn of_checkout(root: &Path) -> Self {
        let files = Self::default().walk(root, walk::walker(root).standard_filters(false));
        Self {
            files: BTreeMap::from_iter(files),
            ..Self::default()
        }
    }

    fn walk(&self, root: &Path, walker: &WalkBuilder) -> Vec<(ProjectPath, Entry)> {
        let found = Mutex::new(Vec::with_capacity(self.files.len()));
        let visit = |item: Result<ignore::DirEntry, ignore::Error>| {
            let item = item
                .ok()
                .filter(|item| !item.file_type().is_some_and(|kind| kind.is_dir()))?;
            let name = item
                .path()
                .strip_prefix(root)
                .ok()?
                .to_string_lossy()
                .into_owned();
            let entry = Entry::read(item.path(), self.files.get(name.as_str()))?;
            found.lock().ok()?.push((ProjectPath::from(name), entry));
            Some(())
        };
        if (1..MIN_FILES_FOR_THREADS).contains(&self.files.len()) {
            walker.build().for_each(|item| _ = visit(item));
        } else {
            walker.build_parallel().run(|| {
                Box::new(|item| {
                    visit(item);
                    WalkState::Continue
                })
            });
        }
        found.into_inner().expect("no walker panicked")
    }

    fn ask_git(
        &self,
        root: &Path,
        files: &BTreeMap<ProjectPath, Entry>,
    ) -> (String, Vec<ProjectPath>) {
        let Some(index) = Git::new(root).index_path() else {
            return Default::default();
        };
        let stamps =
            [index.clone(), index.with_file_name("info/exclude")].map(|path| Stamp::of_path(&path));
        let rules = files
            .iter()
            .filter(|(path, _)| path.ends_with(".gitignore"));
        let rules = rules.map(|(path, entry)| format!("{path}{:?}", entry.content));
        let key = digest(rules.chain([format!("{stamps:?}")]));
        if key == self.tracked_but_ignored.0 {
            return self.tracked_but_ignored.clone();
        }
        // A failure is not kept, so that git is asked again.
        walk::tracked_but_ignored(root).map_or_else(Default::default, |tracked| (key, tracked))
    }

    /// False outside a repository, and when git failed.
    pub fn has_answer_from_git(&self) -> bool {
        !self.tracked_but_ignored.0.is_empty()
    }

    /// One hash of the names, content and executable bits of the files that `include` accepts.
    pub fn hash(&self, include: impl Fn(&ProjectPath) -> bool) -> String {
        let files = self.files.iter().filter(|(path, _)| include(path));
        Self::hash_of_files(files.map(|(path, entry)| (path, &entry.content)))
    }

    /// The same for any files, given in the order of their paths.
    pub fn hash_of_files<'a>(
        files: impl Iterator<Item = (&'a ProjectPath, &'a ContentHash)>,
    ) -> String {
        let parts = files.flat_map(|(path, content)| [path.as_bytes(), content]);
        format!("{HASH_VERSION}:{}", digest(parts))
    }

    pub fn contents(&self) -> impl Iterator<Item = (&ProjectPath, &ContentHash)> {
        self.files
            .iter()
            .map(|(path, entry)| (path, &entry.content))
    }

    /// A hash of one file, or of a folder given with its final slash.
    pub fn hash_under(&self, path: &str) -> String {
        let files = self
            .files
            .range(ProjectPath::from(path)..)
            .take_while(|(file, _)| *file == path || path.ends_with('/') && file.starts_with(path));
        digest(files.flat_map(|(file, entry)| [file.as_bytes(), &entry.content]))[..12].to_owned()
    }

    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<(&'a ProjectPath, Change)> {
        let mut changes = Vec::new();
        let mut deleted = Vec::new();
        // Both are in order, so they are read side by side.
        let mut old_files = earlier.files.iter().peekable();
        for (path, now) in &self.files {
            while let Some((gone, _)) = old_files.next_if(|(old, _)| *old < path) {
                deleted.push(gone);
            }
            let change = match old_files.next_if(|(old, _)| *old == path) {
                None => Change::Added,
                Some((_, then)) if then.content != now.content => Change::Modified,
                Some((_, then)) if now.stamp.was_rewritten_since(&then.stamp) => Change::Rewritten,
                Some(_) => continue,
            };
            changes.push((path, change));
        }
        deleted.extend(old_files.map(|(gone, _)| gone));
        changes.extend(deleted.into_iter().map(|path| (path, Change::Deleted)));
        changes
    }

    /// Its files, without those that count only because git tracks them.
    pub fn visible_files(&self) -> impl Iterator<Item = &ProjectPath> {
        self.files
            .keys()
            .filter(|path| self.tracked_but_ignored.1.binary_search(path).is_err())
    }

    /// The hash of one file's mark and content.
    pub fn hash_of(&self, path: &str) -> Option<String> {
        let entry = self.files.get(path)?;
        Some(format!("{:032x}", u128::from_be_bytes(entry.content)))
    }

    pub fn stamp_of(&self, path: &str) -> Option<Stamp> {
        self.files.get(path).map(|entry| entry.stamp)
    }

    pub fn files(&self) -> impl Iterator<Item = (&ProjectPath, &Stamp)> {
        self.files.iter().map(|(path, entry)| (path, &entry.stamp))
    }
}

/// Postcard writes a map as it does a list of pairs, and a map is built much faster from a whole list.
fn sorted_map<'de, D: Deserializer<'de>>(
    source: D,
) -> Result<BTreeMap<ProjectPath, Entry>, D::Error> {
    Vec::deserialize(source).map(|pairs: Vec<(ProjectPath, Entry)>| BTreeMap::from_iter(pairs))
}

impl Entry {
    /// The file is read unless it has the stamp that is `known`.
    fn read(path: &Path, known: Option<&Self>) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(path).ok()?;
        let stamp = Stamp::of(&metadata);
        match known {
            Some(known) if known.settled && known.stamp == stamp => Some(*known),
            _ => Some(Self {
                stamp,
                settled: stamp.time_to_settle(jiff::Timestamp::now()).is_zero(),
                content: hash_content(path, &metadata)?,
            }),
        }
    }
}

fn looked_at_again(root: &Path, known: &[(&ProjectPath, &Entry)]) -> Vec<(ProjectPath, Entry)> {
    let look_at = |files: &[(&ProjectPath, &Entry)]| -> Vec<_> {
        let entry = |&(path, known): &(&ProjectPath, _)| {
            Some((path.clone(), Entry::read(&root.join(path), Some(known))?))
        };
        files.iter().filter_map(entry).collect()
    };
    if known.len() < MIN_FILES_FOR_THREADS {
        return look_at(known);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let shares = known.chunks(known.len().div_ceil(cores));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(move || look_at(share)))
            .collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("no reader panicked"))
            .collect()
    })
}

/// Link, executable or plain file. `None` for sockets, pipes and devices, which have no content and
/// could block a reader.
pub fn mark_of(metadata: &Metadata) -> Option<u8> {
    let is_executable = crate::base::sys::is_executable(metadata);
    let of_a_file = metadata
        .is_file()
        .then_some(if is_executable { b'x' } else { b'f' });
    metadata.is_symlink().then_some(b'l').or(of_a_file)
}

fn hash_content(path: &Path, metadata: &Metadata) -> Option<ContentHash> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&[mark_of(metadata)?]);
    if metadata.is_symlink() {
        hasher.update(
            std::fs::read_link(path)
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        );
    } else if File::open(path)
        .and_then(|file| hasher.update_reader(file).map(drop))
        .is_err()
    {
        // A file that cannot be read still counts as changed when its stamp does.
        hasher.update(format!("{:?}", Stamp::of(metadata)).as_bytes());
    }
    hasher.finalize().as_bytes().first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(root: &Path, path: &str, content: &str) {
        replace_file(&root.join(path), content.as_bytes()).unwrap();
    }

    #[test]
    fn the_hash_follows_content_and_leaves_out_caches_and_ignored_files() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        write(root, "a.py", "one");
        write(root, ".gitignore", "*.log\n");
        let first = Snapshot::default().refreshed(root);
        for noise in [
            "x.log",
            "__pycache__/a.pyc",
            "build/CACHEDIR.TAG",
            ".testloop/state/db",
        ] {
            write(root, noise, "noise");
        }
        assert_eq!(first.refreshed(root).hash(|_| true), first.hash(|_| true));
        std::fs::write(root.join("a.py"), "two").unwrap();
        let second = first.refreshed(root);
        assert_ne!(second.hash(|_| true), first.hash(|_| true));
        assert_eq!(
            second.changes_since(&first),
            [(&"a.py".into(), Change::Modified)]
        );
    }

    #[test]
    fn a_refreshed_snapshot_has_the_files_of_a_new_one() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let mut random = fastrand::Rng::with_seed(7);
        let mut snapshot = Snapshot::default();
        for _ in 0..120 {
            let place = random
                .choice(["a", "a/b", "a/b/c", "a-b", "d", "d/b"])
                .unwrap();
            let file = root
                .join(place)
                .join(random.choice(["x", "y.log"]).unwrap());
            // What does not apply to the tree as it stands fails, and changes nothing.
            let _ = match random.u8(..8) {
                0 => std::fs::remove_dir_all(root.join(place)),
                1 => std::fs::rename(root.join(place), root.join("d")),
                2 => std::fs::remove_file(file),
                3 => std::fs::write(
                    root.join(place).join(".gitignore"),
                    random.choice(["*", "*.log", "b/", ""]).unwrap(),
                ),
                _ => std::fs::create_dir_all(root.join(place))
                    .and_then(|()| std::fs::write(file, [random.u8(..)])),
            };
            // Only a stamp that has settled lets a folder be passed over.
            std::thread::sleep(std::time::Duration::from_millis(12));
            snapshot = snapshot.refreshed(root);
            assert_eq!(
                snapshot.changes_since(&Snapshot::default().refreshed(root)),
                []
            );
        }
    }

    #[test]
    fn an_ignore_rule_does_not_hide_a_tracked_file() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        write(root, "a.py", "one");
        for argv in [&["git", "init"][..], &["git", "add", "a.py"]] {
            crate::base::process::Query::new(argv[0], &argv[1..], root)
                .output()
                .expect("git runs");
        }
        let first = Snapshot::default().refreshed(root);
        write(root, ".gitignore", "a.py\n");
        write(root, "a.py", "two");
        assert_eq!(
            first.refreshed(root).changes_since(&first),
            [
                (&".gitignore".into(), Change::Added),
                (&"a.py".into(), Change::Modified)
            ]
        );
    }
}
