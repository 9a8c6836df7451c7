//! Copies a skill or a pack that lies outside the optimization's folder, so that it is never
//! changed.

use std::path::{Path, PathBuf};

use super::config::ConfigFile;
use super::pack::{self, MAX_TASK_BYTES};
use super::skill;
use super::state::StagedPack;
use crate::base::types::{IoContext, Problem, ProblemCode, Result};
use crate::base::workspace::{FileSet, Workspace, read_text};

/// The skill that a config names, and where it will be edited.
pub struct SkillSource {
    pub files: FileSet,
    pub file_name: String,
    pub folder: PathBuf,
    pub needs_staging: bool,
}

impl SkillSource {
    fn file_named_by(file: &ConfigFile) -> Result<PathBuf> {
        let named = &file.config.skill_under_test;
        match file.existing("skillUnderTest", named)? {
            folder if folder.is_dir() => {
                file.existing("skillUnderTest", &format!("{named}/{}", skill::SKILL_FILE))
            }
            path => Ok(path),
        }
    }

    pub fn folder_named_by(file: &ConfigFile) -> Result<PathBuf> {
        let mut path = Self::file_named_by(file)?;
        path.pop();
        Ok(path)
    }

    pub fn find(file: &ConfigFile, pack: &Path) -> Result<Self> {
        let path = Self::file_named_by(file)?;
        let home = file.working_dir();
        let source = path.parent().unwrap_or(&path);
        let file_name = name_of(&path);
        // A folder that also holds the ledger, the config or the tasks is not the skill's own, so
        // the skill is then that one file.
        let holds_tasks = pack.starts_with(source) && !pack::is_evals(pack);
        let is_single_file =
            holds_tasks || home.starts_with(source) || file.folder.starts_with(source);
        let needs_staging = is_single_file || !source.starts_with(&home);
        let files = if is_single_file {
            FileSet::of_one_file(&file_name, std::fs::read(&path).doing("read", &path)?)
        } else {
            skill::read(source, pack)?
        };
        Ok(Self {
            files,
            folder: if needs_staging {
                home.join("skills").join(name_of(source))
            } else {
                source.to_owned()
            },
            file_name,
            needs_staging,
        })
    }
}

fn name_of(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Refuses to stage over files that are not part of what would be written. A copy that was cut
/// short is such a part.
pub fn refuse_conflict(workspace: &Workspace, files: &FileSet, destination: &Path) -> Result<()> {
    if !destination.exists()
        || FileSet::read(destination, MAX_TASK_BYTES)?
            .0
            .iter()
            .all(|(name, content)| files.0.get(name) == Some(content))
    {
        return Ok(());
    }
    Err(Problem::new(
        ProblemCode::StagingConflict,
        format!(
            "{} holds other files than the source that would be copied there",
            workspace.display(destination)
        ),
        "Move it away, point the config at it, or choose another `workingDir`.",
    ))
}

/// A task's files as they are staged.
pub fn staged_task(source: &Path, id: &str, namespace: Option<&str>) -> Result<FileSet> {
    let mut files = FileSet::read(&source.join(id), MAX_TASK_BYTES)?;
    let Some((namespace, content)) = namespace.zip(files.0.get_mut("task.toml")) else {
        return Ok(files);
    };
    let name = format!("{id}/task.toml");
    let mut document: toml_edit::DocumentMut = read_text(&source.join(&name), &name)?
        .parse()
        .map_err(|error| {
            Problem::new(
                ProblemCode::BadPack,
                format!("{name}: {error}"),
                "Correct that line.",
            )
        })?;
    if let Some(task_name) = document
        .get_mut("task")
        .and_then(|task| task.get_mut("name"))
    {
        let own_name = task_name
            .as_str()
            .and_then(|name| name.rsplit('/').next())
            .unwrap_or(id);
        *task_name = toml_edit::value(format!("{namespace}/{own_name}"));
        content.data = document.to_string().into_bytes();
    }
    Ok(files)
}

/// Copies the tasks, always from their source, so that the namespace is applied once.
pub fn stage_pack(
    workspace: &Workspace,
    source: &Path,
    copy: &Path,
    ids: &[String],
    namespace: Option<&str>,
) -> Result<StagedPack> {
    for id in ids {
        let folder = copy.join(id);
        let present = if folder.exists() {
            FileSet::read(&folder, MAX_TASK_BYTES)?
        } else {
            FileSet::default()
        };
        staged_task(source, id, namespace)?.replace(&present, &folder)?;
    }
    Ok(StagedPack {
        source: workspace.display(source),
        source_hash: pack::hash(source, ids)?,
        copy_hash: pack::hash(copy, ids)?,
    })
}
