//! Links, modes and the times of files.

use std::ffi::OsStr;
use std::fs::{Metadata, Permissions};
use std::os::unix::ffi::OsStrExt;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.permissions().mode()
}

pub fn is_executable(metadata: &Metadata) -> bool {
    mode_of(metadata) & 0o100 != 0
}

pub fn permissions(mode: u32) -> Permissions {
    Permissions::from_mode(mode)
}

pub fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// A file's number, and its times of modification and of change in nanoseconds.
pub fn identity_of(metadata: &Metadata) -> (u64, i64, i64) {
    let nanoseconds =
        |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    (
        metadata.ino(),
        nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
        nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
    )
}
