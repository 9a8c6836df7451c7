//! The command by which a client starts this binary, today and later.

use std::path::{Path, PathBuf};

use super::clients::{Scope, folder_in};
use crate::base::types::{IoContext, Result};
use crate::base::workspace::replace_with_mode;

const NAME: &str = "testloop";
/// Folders whose names start so are caches: of uvx, pipx, npx, pnpm, Yarn and Bun.
const CACHES: &[&str] = &[
    "archive-v",
    "builds-v",
    "environments-v",
    ".cache",
    "Caches",
    "_npx",
    "dlx",
    "xfs-",
    "bunx-",
];

pub struct Program {
    pub command: String,
    /// The binary, where it has to be copied to `command` first.
    pub copy_of: Option<PathBuf>,
}

impl Program {
    /// A project's files may be committed, so they get the bare name where that finds this binary.
    pub fn of_this_process(scope: Scope) -> Result<Self> {
        let own = std::env::current_exe().and_then(|path| path.canonicalize());
        let own = own.doing("find", Path::new(NAME))?;
        if let Some(data) = data_folder().filter(|_| is_in_a_cache(&own)) {
            return Ok(Self {
                command: data.join("bin").join(NAME).display().to_string(),
                copy_of: Some(own),
            });
        }
        let found = which::which(NAME)
            .ok()
            .filter(|path| !is_on_the_path_for_now(path));
        let is_found = found.and_then(|path| path.canonicalize().ok()).as_ref() == Some(&own);
        let command = match scope {
            Scope::Project(_) if is_found => NAME.to_owned(),
            _ => own.display().to_string(),
        };
        Ok(Self {
            command,
            copy_of: None,
        })
    }

    pub fn put_in_place(&self) -> Result<()> {
        let Some(original) = &self.copy_of else {
            return Ok(());
        };
        let bytes = std::fs::read(original).doing("read", original)?;
        replace_with_mode(Path::new(&self.command), &bytes, 0o755)
    }
}

/// For what testloop keeps for a user.
pub fn data_folder() -> Option<PathBuf> {
    let default = || Some(folder_in("HOME")?.join(".local/share"));
    Some(folder_in("XDG_DATA_HOME").or_else(default)?.join(NAME))
}

fn is_in_a_cache(program: &Path) -> bool {
    let mut folders = program.iter().map(|name| name.to_string_lossy());
    folders.any(|name| CACHES.iter().any(|cache| name.starts_with(cache)))
}

/// As it is while a virtual environment is active, or a package's script runs.
fn is_on_the_path_for_now(program: &Path) -> bool {
    let folder = program.parent().unwrap_or(program);
    folder.with_file_name("pyvenv.cfg").exists() || folder.ends_with("node_modules/.bin")
}
