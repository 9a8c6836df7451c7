//! Turns the paths that runners print into places in the project.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::types::{Failure, Location, ProjectPath, text};
use crate::base::workspace::Workspace;

/// Code under these folders is someone else's, although it lies inside the root.
const DEPENDENCY_FOLDERS: &[&str] = &[
    "site-packages",
    "dist-packages",
    "node_modules",
    ".cargo",
    "vendor",
];
/// How far into a file a source line is looked for.
const MAX_SOURCE_BYTES: u64 = 4 << 20;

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
    pub fn file(&self, printed: &str) -> Option<ProjectPath> {
        let path = self
            .folder
            .ancestors()
            .map(|base| base.join(printed))
            .find(|path| path.is_file())?;
        let file = self
            .workspace
            .confine("path", &path.to_string_lossy())
            .ok()?;
        let is_dependency = file.parts().any(|part| DEPENDENCY_FOLDERS.contains(&part));
        (!is_dependency).then_some(file)
    }

    pub fn location(&self, printed: &str, line: u32) -> Option<Location> {
        Some(Location {
            file: self.file(printed)?,
            line,
        })
    }

    /// Sets a failure's location, with the source text found there.
    pub fn pin(&self, failure: &mut Failure, location: Option<Location>) {
        failure.source_line = location
            .as_ref()
            .and_then(|location| self.source_line(location))
            .map(|line| text::clip(line.trim(), super::VALUE_BYTES));
        failure.location = location;
    }

    pub fn source_line(&self, location: &Location) -> Option<String> {
        let index = (location.line as usize).checked_sub(1)?;
        let source = self.source(&location.file);
        source.lines().nth(index).map(str::to_owned)
    }

    /// The text of a project file. Empty when it cannot be read.
    pub fn source(&self, file: &ProjectPath) -> String {
        let mut bytes = Vec::new();
        match File::open(self.root().join(file))
            .and_then(|file| file.take(MAX_SOURCE_BYTES).read_to_end(&mut bytes))
        {
            Ok(_) => text::decode(&bytes).into_owned(),
            Err(_) => String::new(),
        }
    }

    pub fn root(&self) -> &Path {
        self.workspace.root()
    }

    pub fn display(&self, path: &Path) -> String {
        self.workspace.display(path)
    }
}
