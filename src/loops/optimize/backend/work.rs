//! The files that an agent wrote in a trial.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::base::workspace::{Stamp, all_files};

/// The files of a trial's root that have content, as they were at one moment.
pub struct Files(BTreeMap<PathBuf, Stamp>);

impl Files {
    /// Programs keep their own state in the `scratch` folders, which is no work on the task.
    pub fn in_root(root: &Path, scratch: &[PathBuf]) -> Self {
        let paths = all_files(root).map(|path| root.join(&path));
        let stamped = paths
            .filter(|path| !scratch.iter().any(|folder| path.starts_with(folder)))
            .filter_map(|path| {
                let metadata = path.symlink_metadata().ok().filter(|file| file.len() > 0)?;
                Some((path, Stamp::of(&metadata)))
            });
        Self(stamped.collect())
    }

    pub fn written_since(self, earlier: &Self) -> Vec<PathBuf> {
        let is_written = |path: &PathBuf, stamp: &Stamp| earlier.0.get(path) != Some(stamp);
        let files = self.0.into_iter();
        files
            .filter_map(|(path, stamp)| is_written(&path, &stamp).then_some(path))
            .collect()
    }
}
