//! Masks secrets in what a job leaves in its folder.

use std::borrow::Cow;
use std::path::Path;

use crate::base::types::Secrets;
use crate::base::workspace::replace_file;

/// A larger file that a runner left is removed, not searched for secrets.
const MAX_MASKED_BYTES: u64 = 16 << 20;

/// Runners write their own reports beside the logs.
pub fn mask_files_in(folder: &Path) {
    let secrets = Secrets::own();
    if secrets.is_empty() {
        return;
    }
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        if metadata.is_dir() {
            mask_files_in(&path);
        } else if metadata.len() > MAX_MASKED_BYTES {
            let _ = std::fs::remove_file(&path);
        } else if metadata.is_file()
            && let Ok(bytes) = std::fs::read(&path)
            && let Cow::Owned(masked) = secrets.mask_bytes(&bytes)
        {
            let _ = replace_file(&path, &masked);
        }
    }
}
