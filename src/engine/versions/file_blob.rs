//! One version of one file, in memory.

use std::path::Path;
use std::sync::Arc;

use crate::base::git::Entry;
use crate::base::sys;
use crate::base::types::{IoContext, Result, text};
use crate::base::workspace::{mark_of, replace_with_mode};

/// Of a larger file only the hash is kept.
pub(super) const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file's mark (plain, executable or link), then its bytes.
#[derive(Clone)]
pub struct FileBlob(pub(super) Arc<[u8]>);

impl FileBlob {
    pub fn plain(text: &str) -> Self {
        Self::marked(b'f', text.as_bytes())
    }

    pub(super) fn of_entry(entry: &Entry, bytes: &[u8]) -> Self {
        let mark = if entry.is_link() {
            b'l'
        } else if entry.is_executable() {
            b'x'
        } else {
            b'f'
        };
        Self::marked(mark, bytes)
    }

    pub(super) fn read(path: &Path) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(path)
            .ok()
            .filter(|metadata| metadata.len() <= MAX_FILE_BYTES)?;
        let mark = mark_of(&metadata)?;
        let bytes = match mark {
            b'l' => std::fs::read_link(path)
                .ok()?
                .into_os_string()
                .into_encoded_bytes(),
            _ => std::fs::read(path).ok()?,
        };
        Some(Self::marked(mark, &bytes))
    }

    fn marked(mark: u8, bytes: &[u8]) -> Self {
        Self([&[mark], bytes].concat().into())
    }

    /// A file of the same kind with other content.
    pub fn with_bytes(&self, bytes: &[u8]) -> Self {
        Self::marked(self.0[0], bytes)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[1..]
    }

    pub fn hash(&self) -> String {
        blake3::hash(&self.0).to_hex()[..32].to_owned()
    }

    /// `None` for what is not text. Line endings and a byte-order mark make no difference.
    pub fn text(&self) -> Option<String> {
        let text = text::decode_file(self.bytes());
        (!text.contains('\0')).then_some(text)
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        match self.0[0] {
            b'l' => {
                let folder = path.parent().unwrap_or(path);
                std::fs::create_dir_all(folder).doing("create", folder)?;
                sys::symlink(sys::path_of(self.bytes()), path).doing("link", path)
            }
            b'x' => replace_with_mode(path, self.bytes(), 0o777),
            _ => replace_with_mode(path, self.bytes(), 0o666),
        }
    }
}
