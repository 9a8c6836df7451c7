//! The project's files as they are, and what git says of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::repository::{Committed, Repository};
use super::unlisted_files::{self, OutwardLink};
use super::{FileBlob, Tree};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::{Snapshot, Workspace, is_own_record};

pub struct WorkingTree {
    pub workspace: Workspace,
    pub snapshot: Arc<Snapshot>,
    repository: Option<Repository>,
    untracked: Vec<ProjectPath>,
    ignored_beside_tests: Vec<ProjectPath>,
    links: Vec<OutwardLink>,
    /// The hashes of those two kinds of file. A link that is followed has none, and is no file.
    unlisted: BTreeMap<ProjectPath, Option<String>>,
    /// Content that is not on the disk, or not under its own path, by its hash.
    blobs: Mutex<HashMap<String, FileBlob>>,
    has_seen_an_edit: AtomicBool,
}

impl WorkingTree {
    pub fn read(workspace: &Workspace) -> Result<Arc<Self>> {
        let (snapshot, repository) = std::thread::scope(|scope| {
            let repository = scope.spawn(|| Repository::read(workspace.root()));
            (workspace.snapshot(), repository.join())
        });
        let repository = repository.unwrap_or_else(|panic| Err(Problem::from_panic(&*panic)))?;
        Ok(Self::of(workspace, Arc::new(snapshot), repository))
    }

    /// For a snapshot that was just taken.
    pub fn with_snapshot(workspace: &Workspace, snapshot: Arc<Snapshot>) -> Result<Arc<Self>> {
        Ok(Self::of(
            workspace,
            snapshot,
            Repository::read(workspace.root())?,
        ))
    }

    fn of(
        workspace: &Workspace,
        snapshot: Arc<Snapshot>,
        repository: Option<Repository>,
    ) -> Arc<Self> {
        let paths = snapshot.files().map(|(path, _)| path);
        let (untracked, tracked_links) = match &repository {
            Some(repository) => (repository.untracked(paths), repository.links()),
            None => (paths.collect(), &[][..]),
        };
        let links = unlisted_files::outward_links(
            workspace,
            untracked.iter().copied().chain(tracked_links),
        );
        let mut working = Self {
            workspace: workspace.clone(),
            untracked: untracked.into_iter().cloned().collect(),
            ignored_beside_tests: unlisted_files::ignored_beside_tests(workspace, &snapshot),
            snapshot,
            repository,
            links,
            unlisted: BTreeMap::new(),
            blobs: Mutex::default(),
            has_seen_an_edit: AtomicBool::new(false),
        };
        working.unlisted = working.read_unlisted_files();
        Arc::new(working)
    }

    fn read_unlisted_files(&self) -> BTreeMap<ProjectPath, Option<String>> {
        let followed = self.links.iter().filter(|link| link.files.is_some());
        let mut hashes: BTreeMap<_, _> = followed.map(|link| (link.path.clone(), None)).collect();
        for path in self.ignored_beside_tests.iter().chain(self.linked_files()) {
            let real_path = self.workspace.root().join(path).canonicalize();
            if let Some(blob) = real_path.ok().and_then(|path| FileBlob::read(&path)) {
                hashes.insert(path.clone(), Some(self.hold(blob)));
            }
        }
        hashes
    }

    /// `None` where there is no repository, or no commit in it.
    pub fn head(&self) -> Option<&str> {
        Some(&self.repository.as_ref()?.head)
    }

    pub fn tree(self: &Arc<Self>) -> Tree {
        Tree::of(self.clone())
    }

    /// The project as a commit has it. What git cannot know, such as the files behind a link, is as
    /// it is now.
    pub fn at(self: &Arc<Self>, commit: &str) -> Result<Tree> {
        let repository = self.repository.as_ref().ok_or_else(|| {
            let cause = format!("this compares with {commit:.10}, and git has no HEAD here");
            Problem::new(
                ProblemCode::NoGit,
                cause,
                "Check that `git log` works in the project.",
            )
        })?;
        let mut tree = self.tree();
        for path in self.untracked.iter().chain(&self.ignored_beside_tests) {
            tree.set_hash(path, None);
        }
        let files = repository.files_at(commit, &mut tree.unknown_submodules)?;
        for link in &self.links {
            if files.contains_key(&link.path) || self.untracked.contains(&link.path) {
                for path in link.files.iter().flatten() {
                    tree.set_hash(path, None);
                }
            }
        }
        for (path, file) in files.into_iter().filter(|(path, _)| !is_own_record(path)) {
            match file {
                Committed::Absent => tree.set_hash(&path, None),
                Committed::Content(blob) => tree.set_content(&path, blob),
                Committed::TooLarge(object) => tree.set_hash(&path, Some(object)),
            }
        }
        Ok(tree)
    }

    /// Whether git would leave a file out of a commit, or cannot see it.
    pub fn is_unlisted(&self, path: &ProjectPath) -> bool {
        self.unlisted.contains_key(path)
    }

    /// What lies behind the links that lead out of the project.
    pub(super) fn linked_files(&self) -> impl Iterator<Item = &ProjectPath> {
        self.links
            .iter()
            .flat_map(|link| link.files.iter().flatten())
    }

    pub(super) fn blind_spots(&self, base_has_linked_files: bool) -> Vec<String> {
        let mut spots = Vec::new();
        let conflicted: Vec<_> = self
            .repository
            .iter()
            .flat_map(Repository::conflicted)
            .collect();
        if !conflicted.is_empty() {
            spots.push(format!(
                "{}, where git has a conflict to resolve first",
                text::some_of(&conflicted, 3)
            ));
        }
        let links: Vec<_> = self
            .links
            .iter()
            .filter(|link| !base_has_linked_files || link.files.is_none())
            .map(|link| &link.path)
            .collect();
        if !links.is_empty() {
            let links = text::some_of(&links, 3);
            spots.push(format!(
                "edits behind {links}, linked from outside the project"
            ));
        }
        let left_out = self
            .repository
            .as_ref()
            .map_or(0, |repository| repository.left_out.len());
        if left_out > 0 {
            let files = text::counted(left_out, "file");
            spots.push(format!(
                "{files} outside the sparse checkout, with any tests among them"
            ));
        }
        spots
    }

    /// Whether a file, when it was read, was no longer as it had been hashed.
    pub fn has_seen_an_edit(&self) -> bool {
        self.has_seen_an_edit.load(Ordering::Relaxed)
    }

    pub(super) fn hash_of(&self, path: &str) -> Option<String> {
        match self.unlisted.get(path) {
            Some(hash) => hash.clone(),
            None => self.snapshot.hash_of(path),
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &ProjectPath> {
        let listed = self.snapshot.files().map(|(path, _)| path);
        let unlisted = self.unlisted.iter().filter(|(_, hash)| hash.is_some());
        listed
            .filter(|path| !self.is_unlisted(path))
            .chain(unlisted.map(|(path, _)| path))
    }

    /// Reads a file that had `hash`.
    pub(super) fn read_file(&self, path: &str, hash: &str) -> Option<FileBlob> {
        let file = self.workspace.root().join(path);
        let blob = FileBlob::read(&file);
        let is_the_same = match &blob {
            Some(blob) => blob.hash() == hash,
            None => file.exists(),
        };
        self.has_seen_an_edit
            .fetch_or(!is_the_same, Ordering::Relaxed);
        blob
    }

    /// Keeps some content in memory, and returns the hash that finds it.
    pub(super) fn hold(&self, blob: FileBlob) -> String {
        let hash = blob.hash();
        self.blobs().insert(hash.clone(), blob);
        hash
    }

    pub(super) fn held(&self, hash: &str) -> Option<FileBlob> {
        self.blobs().get(hash).cloned()
    }

    fn blobs(&self) -> MutexGuard<'_, HashMap<String, FileBlob>> {
        self.blobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
