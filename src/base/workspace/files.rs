//! Replacing, locking and stamping single files.

use std::fs::{File, Metadata};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::sys;
use crate::base::types::{IoContext, Result};

/// Leads the name of a file that is about to replace another. A killed process may leave one.
pub(super) const TEMPORARY_PREFIX: &str = ".testloop-tmp";

/// Replaces a file by rename, so that a reader sees the old content or the new, never a mix.
pub fn replace_file(path: &Path, content: &[u8]) -> Result<()> {
    replace_with_mode(path, content, 0o666)
}

/// Only the CLI takes these paths, so they are from the working directory.
pub fn write_export(path: &str, content: &str) -> Result<()> {
    replace_file(&Path::new(".").join(path), content.as_bytes())
}

/// The same for a user's own file. One that is a link, or private, stays so.
pub fn replace_keeping_mode(path: &Path, content: &[u8]) -> Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    replace_with_mode(
        &path,
        content,
        path.metadata()
            .map_or(0o666, |metadata| sys::mode_of(&metadata) & 0o777),
    )
}

pub fn replace_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let write = || {
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(TEMPORARY_PREFIX)
            .permissions(sys::permissions(mode))
            .tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().doing("write", path)
}

/// Takes the lock that `path` stands for, waiting for its holder. It is held until it is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).doing("create", path)?;
    file.lock().doing("lock", path)?;
    Ok(file)
}

/// What the file system says of a file. Any write changes it: a program can set a file's
/// modification time, but not its change time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    modified_ns: i64,
    changed_ns: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let (inode, modified_ns, changed_ns) = sys::identity_of(metadata);
        Self {
            inode,
            size: metadata.len(),
            modified_ns,
            changed_ns,
        }
    }

    pub fn of_path(path: &Path) -> Option<Self> {
        std::fs::metadata(path).ok().as_ref().map(Self::of)
    }

    /// Without the change time, which a new hard link to the file moves too.
    pub fn of_content(path: &Path) -> Option<Self> {
        Self::of_path(path).map(|stamp| Self {
            changed_ns: 0,
            ..stamp
        })
    }

    pub fn has_changed_since(&self, moment: jiff::Timestamp) -> bool {
        i128::from(self.changed_ns) >= moment.as_nanosecond()
    }

    /// Whether the content was written between the two stamps. A new link or mode is no write.
    pub fn was_rewritten_since(&self, earlier: &Self) -> bool {
        (self.inode, self.modified_ns) != (earlier.inode, earlier.modified_ns)
    }

    /// How long since the last change. Zero for a time in the future.
    pub fn age(&self, now: jiff::Timestamp) -> Duration {
        let age = now.as_nanosecond() - i128::from(self.changed_ns);
        Duration::from_nanos(u64::try_from(age).unwrap_or(0))
    }

    /// How long until a further write is sure to give another stamp. File times move in steps of
    /// some milliseconds, and of up to two seconds on file systems that keep no fractions.
    pub fn time_to_settle(&self, now: jiff::Timestamp) -> Duration {
        let step = if self.changed_ns % 1_000_000_000 == 0 {
            2000
        } else {
            11
        };
        Duration::from_millis(step).saturating_sub(self.age(now))
    }
}
