//! The bundled examples, as projects of their own.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::base::git::Git;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::replace_file;

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// Makes `folder` a git repository whose one commit holds the example.
pub fn copy(example: &str, folder: &Path) -> Result<()> {
    let mut all = EXAMPLES.dirs();
    let Some(files) = all.find(|files| files.path() == Path::new(example)) else {
        let names: Vec<_> = EXAMPLES
            .dirs()
            .map(|files| files.path().to_string_lossy())
            .collect();
        let remedy = format!("The examples are: {}.", names.join(", "));
        return Err(Problem::bad_argument("copy", "names no example", remedy));
    };
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(Problem::new(
            ProblemCode::FileExists,
            format!("{} is there already", folder.display()),
            "Move it aside, or run this in another folder.",
        ));
    }
    write_files(files, example, folder)?;
    Git::new(folder).init_with_all_files()
}

fn write_files(files: &Dir, example: &str, folder: &Path) -> Result<()> {
    for file in files.files() {
        let name = file.path().strip_prefix(example).unwrap_or(file.path());
        replace_file(&folder.join(name), file.contents())?;
    }
    files
        .dirs()
        .try_for_each(|inner| write_files(inner, example, folder))
}
