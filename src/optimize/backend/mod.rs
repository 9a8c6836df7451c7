//! Where trials run: in this process's own sandboxes, or through Harbor.

mod agents;
pub mod dockerfile;
mod embedded;
mod harbor;
pub mod sandbox;
mod trial;

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::LARGEST_SKILL;
use super::config::{ConfigFile, EMBEDDED, Rollout};
use super::pack::{self, Task};
use super::scores::Attempt;
use crate::model::{Result, digest, text};
use crate::process::Stop;
use crate::workspace::{FileSet, Workspace, is_source_file};

/// How much of an agent's or a verifier's output a trajectory keeps.
const TRAJECTORY_BYTES: usize = 1200;

pub struct Backend {
    rollout: Rollout,
    tasks: Vec<Task>,
    /// Folders of skills that every trial gets beside the one under test.
    companions: Vec<PathBuf>,
    /// `None` for Harbor.
    embedded: Option<embedded::Embedded>,
    /// The folder of the config, from which Harbor is started.
    home: PathBuf,
}

/// Trials to run. A task is listed once for each attempt.
pub struct Order<'a> {
    pub tasks: &'a [&'a str],
    pub skill: Option<&'a Path>,
    /// Where logs are kept. With none, nothing of a trial outlives it but its grade.
    pub keep_in: Option<&'a Path>,
    /// A folder that no agent can see.
    pub scratch: &'a Path,
    pub stop: &'a Stop,
}

impl Backend {
    /// Checks the prerequisites. `hidden` are folders that an agent must not see.
    pub fn new(
        workspace: &Workspace,
        file: &ConfigFile,
        tasks: Vec<Task>,
        hidden: Vec<PathBuf>,
    ) -> Result<Self> {
        let rollout = file.config.rollout.clone();
        let companions = rollout.setup.skills.iter().map(|path| {
            let path = file.existing("rollout.setup.skills", path)?;
            Ok(path
                .parent()
                .filter(|_| path.is_file())
                .unwrap_or(&path)
                .to_owned())
        });
        let embedded = match rollout.backend.as_str() {
            EMBEDDED => Some(embedded::Embedded::new(workspace, file, &tasks, hidden)?),
            _ => harbor::check_installed(file).map(|()| None)?,
        };
        Ok(Self {
            companions: companions.collect::<Result<_>>()?,
            rollout,
            tasks,
            embedded,
            home: file.folder.clone(),
        })
    }

    pub fn is_isolated(&self) -> bool {
        self.embedded
            .as_ref()
            .is_none_or(embedded::Embedded::is_isolated)
    }

    pub fn warnings(&self) -> Vec<String> {
        let unset = self
            .rollout
            .setup
            .env
            .iter()
            .filter(|name| std::env::var_os(name).is_none());
        let unset = unset.map(|name| {
            format!("`rollout.setup.env` names {name}, which is not set for the server.")
        });
        self.embedded
            .iter()
            .flat_map(|embedded| embedded.warnings.clone())
            .chain(unset)
            .collect()
    }

    /// A hash of everything but the skill that a trial's result depends on, as it is on disk now.
    pub fn setting(&self) -> Result<String> {
        let mut parts = vec![self.rollout.hash(), self.is_isolated().to_string()];
        for task in &self.tasks {
            parts.push(pack::hash(
                task.folder.parent().unwrap_or(&task.folder),
                std::slice::from_ref(&task.id),
            )?);
        }
        // The agent's own program. Other files that its command names may be its outputs.
        let words = self
            .rollout
            .command
            .iter()
            .flat_map(|argument| argument.split([' ', '"', '\'', ';']));
        let scripts = words
            .filter(|word| is_source_file(word))
            .chain(self.rollout.command.first().map(String::as_str));
        parts.extend(
            scripts.filter_map(|word| Some(digest([std::fs::read(self.home.join(word)).ok()?]))),
        );
        for companion in &self.companions {
            parts.push(FileSet::read(companion, LARGEST_SKILL)?.manifest().hash());
        }
        Ok(digest(parts))
    }

    /// Hands each attempt to `take` as it finishes. Unless it is stopped, every trial gives one.
    pub fn run(&self, order: &Order, take: &mut dyn FnMut(Attempt) -> Result<()>) -> Result<()> {
        match &self.embedded {
            Some(embedded) => embedded.run(self, order, take),
            None => harbor::run(self, order, take),
        }
    }

    fn task(&self, id: &str) -> &Task {
        self.tasks
            .iter()
            .find(|task| task.id == id)
            .expect("orders name the backend's own tasks")
    }

    fn skills<'a>(&'a self, order: &Order<'a>) -> impl Iterator<Item = &'a Path> {
        order
            .skill
            .into_iter()
            .chain(self.companions.iter().map(PathBuf::as_path))
    }
}

/// The end of a file that a trial wrote. It may be anything, a pipe or a link included.
fn read_end(path: &Path, most: u64) -> Option<String> {
    let length = std::fs::symlink_metadata(path)
        .ok()
        .filter(|metadata| metadata.is_file())?
        .len();
    let mut file = std::fs::File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(most)))
        .ok()?;
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes).ok()?;
    Some(text::plain(&bytes))
}

fn shorten(output: &str) -> String {
    text::both_ends(output.trim(), TRAJECTORY_BYTES)
}
