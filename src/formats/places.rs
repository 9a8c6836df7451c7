//! Turns the paths that runners print into places in the project.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::model::{Failure, Location, text};
use crate::workspace::Workspace;

/// Code under these folders is someone else's, although it lies inside the root.
const DEPENDENCY_FOLDERS: &[&str] = &[
    "site-packages",
    "dist-packages",
    "node_modules",
    ".cargo",
    "vendor",
];
/// How far into a file a source line is looked for.
const LONGEST_SOURCE_FILE: u64 = 4 << 20;

#[derive(Clone, Copy)]
pub struct Places<'a> {
    workspace: &'a Workspace,
    /// The folder that the runner ran in.
    folder: &'a Path,
}

impl<'a> Places<'a> {
    pub fn new(workspace: &'a Workspace, folder: &'a Path) -> Self {
        Self { workspace, folder }
    }

    /// The project file that a printed path names. A relative one may start above the folder, as
    /// cargo's start at the workspace.
    pub fn file(&self, printed: &str) -> Option<String> {
        let path = self
            .folder
            .ancestors()
            .map(|base| base.join(printed))
            .find(|path| path.is_file())?;
        let file = self
            .workspace
            .confine("path", &path.to_string_lossy())
            .ok()?;
        (!file
            .split('/')
            .any(|part| DEPENDENCY_FOLDERS.contains(&part)))
        .then_some(file)
    }

    pub fn location(&self, printed: &str, line: u32) -> Option<Location> {
        Some(Location {
            file: self.file(printed)?,
            line,
        })
    }

    /// Sets a failure's location, with the source text found there.
    pub fn pin(&self, failure: &mut Failure, location: Option<Location>) {
        failure.source_line = location.as_ref().and_then(|location| {
            let line = self
                .lines_of(&location.file)
                .nth((location.line as usize).checked_sub(1)?)?;
            Some(text::clip(line.trim(), super::VALUE_BYTES))
        });
        failure.location = location;
    }

    /// The lines of a project file. None when it cannot be read.
    pub fn lines_of(&self, file: &str) -> impl Iterator<Item = String> + use<> {
        let opened = std::fs::File::open(self.workspace.root().join(file)).into_iter();
        opened.flat_map(|file| {
            BufReader::new(file.take(LONGEST_SOURCE_FILE))
                .lines()
                .map_while(Result::ok)
        })
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    pub fn display(&self, path: &Path) -> String {
        self.workspace.display(path)
    }
}
