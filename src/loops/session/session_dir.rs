//! A folder of sessions, with its index.
//!
//! A repository that has a folder `projects/SLUG` keeps that project's sessions there. All other
//! sessions share one folder under `.testloop`.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::record::{EVENTS, Entry, SCHEMA_VERSION, Session, now, read_json, write_json};
use crate::base::types::{IoContext, Problem, ProjectPath, Result};
use crate::base::workspace::{SESSIONS_FOLDER, Workspace};

const INDEX: &str = "index.json";
const MAX_NAME_BYTES: usize = 100;

#[derive(Debug, Clone)]
pub struct SessionDir {
    pub path: ProjectPath,
    /// The same folder, as an absolute path.
    pub folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    schema_version: u32,
    project_slug: String,
    updated_at: String,
    pub sessions: Vec<Entry>,
}

impl SessionDir {
    fn at(workspace: &Workspace, path: String) -> Result<Self> {
        Ok(Self {
            folder: workspace.root().join(workspace.confine("project", &path)?),
            path: path.into(),
        })
    }

    /// Where a project's new sessions go.
    pub fn of(workspace: &Workspace, slug: &str) -> Result<Self> {
        if workspace.root().join("projects").join(slug).is_dir() {
            Self::at(workspace, project_dir(slug))
        } else {
            Self::at(workspace, shared_dir())
        }
    }

    /// Those that exist, of one project or of all.
    pub fn all(workspace: &Workspace, slug: Option<&str>) -> Vec<Self> {
        let slugs = folder_names(workspace.root().join("projects"))
            .into_iter()
            .filter(|name| slug.is_none_or(|slug| slug == name));
        let paths = slugs.map(|slug| project_dir(&slug)).chain([shared_dir()]);
        paths
            .filter_map(|path| Self::at(workspace, path).ok())
            .filter(|dir| dir.folder.is_dir())
            .collect()
    }

    /// Holds the folder against other processes. The folder itself is the lock, so none is
    /// committed.
    pub fn lock(&self) -> Result<File> {
        File::open(&self.folder)
            .and_then(|folder| folder.lock().map(|()| folder))
            .doing("lock", &self.folder)
    }

    pub fn index_path(&self) -> ProjectPath {
        self.path_of(INDEX)
    }

    /// The path of a session's folder, or of a file beside those.
    pub fn path_of(&self, name: &str) -> ProjectPath {
        format!("{}/{name}", self.path).into()
    }

    pub fn holds(&self, id: &str) -> bool {
        let folder = self.folder.join(id);
        let log = folder.join(EVENTS);
        // A link could lead the writes out of the project.
        log.is_file() && !folder.is_symlink() && !log.is_symlink()
    }

    pub fn session_ids(&self) -> Vec<String> {
        folder_names(self.folder.clone())
            .into_iter()
            .filter(|id| check_id(id).is_ok() && self.holds(id))
            .collect()
    }

    /// Each session as its own files describe it, oldest first.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self
            .session_ids()
            .iter()
            .filter_map(|id| Some(Session::load(self, id).ok()?.entry))
            .collect();
        entries.sort_by(|a, b| a.started_at.cmp(&b.started_at));
        entries
    }

    /// `None` when it is missing or damaged.
    pub fn read_index(&self) -> Result<Option<Index>> {
        let index = read_json(&self.folder.join(INDEX))?;
        Ok(index.and_then(|index| serde_json::from_value(index).ok()))
    }

    /// Puts a session's entry into the index, which is rebuilt when it lacks that one or lists one
    /// that is gone.
    pub fn update_index(&self, entry: &Entry) -> Result<()> {
        let mut sessions = self
            .read_index()?
            .map(|index| index.sessions)
            .unwrap_or_default();
        let is_current = sessions.iter().all(|listed| self.holds(&listed.session_id));
        match sessions
            .iter_mut()
            .find(|listed| is_current && listed.session_id == entry.session_id)
        {
            Some(listed) if listed == entry => return Ok(()),
            Some(listed) => *listed = entry.clone(),
            None => sessions = self.entries(),
        }
        let project_slug = sessions.first().unwrap_or(entry).project_slug.clone();
        write_json(
            &self.folder.join(INDEX),
            &Index {
                schema_version: SCHEMA_VERSION,
                project_slug,
                updated_at: now(),
                sessions,
            },
        )
    }
}

fn project_dir(slug: &str) -> String {
    format!("projects/{slug}/artifacts/{SESSIONS_FOLDER}")
}

fn shared_dir() -> String {
    format!(".testloop/{SESSIONS_FOLDER}")
}

fn folder_names(folder: PathBuf) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter(|entry| entry.path().is_dir())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

pub fn check_slug(slug: &str) -> Result<()> {
    check_name(
        "project",
        slug,
        |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-',
        "lower-case letters, digits and hyphens",
    )
}

pub fn check_id(id: &str) -> Result<()> {
    check_name(
        "session",
        id,
        |c| c.is_ascii_alphanumeric() || "._-".contains(c),
        "letters, digits, dots, underscores and hyphens",
    )?;
    if id == INDEX {
        Err(Problem::bad_argument(
            "session",
            "is the index's name",
            "Choose another.",
        ))
    } else {
        Ok(())
    }
}

fn check_name(
    argument: &str,
    name: &str,
    is_allowed: impl Fn(char) -> bool,
    allowed: &str,
) -> Result<()> {
    if name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_allowed)
        && name.len() <= MAX_NAME_BYTES
    {
        return Ok(());
    }
    Err(Problem::bad_argument(
        argument,
        "is not a valid name",
        format!("Use up to {MAX_NAME_BYTES} {allowed}, starting with a letter or a digit."),
    ))
}

/// The root folder's name, as a slug.
pub fn default_slug(workspace: &Workspace) -> String {
    let name = workspace
        .root()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let words: Vec<_> = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        "project".to_owned()
    } else {
        words.join("-").chars().take(MAX_NAME_BYTES).collect()
    }
}
