//! Masks secrets in what a job leaves in its folder.

use std::borrow::Cow;
use std::path::Path;

use crate::model::Secrets;
use crate::workspace::replace_file;

/// A larger file that a runner left is removed, not searched for secrets.
const LARGEST_MASKED_FILE: u64 = 16 << 20;

/// Runners write their own reports beside the logs.
pub fn mask_files_in(folder: &Path) {
    let secrets = Secrets::own();
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|_| !secrets.is_empty()) {
        let (path, size) = (entry.path(), entry.metadata().map_or(0, |it| it.len()));
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            mask_files_in(&path);
        } else if size > LARGEST_MASKED_FILE {
            let _ = std::fs::remove_file(&path);
        } else if entry.file_type().is_ok_and(|it| it.is_file())
            && let Ok(bytes) = std::fs::read(&path)
            && let Cow::Owned(masked) = secrets.mask_bytes(&bytes)
        {
            let _ = replace_file(&path, &masked);
        }
    }
}
