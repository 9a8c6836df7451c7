//! Where trials run: in this process's own sandboxes, or through Harbor.

mod agents;
mod chat;
pub mod dockerfile;
mod embedded;
mod eval_grading;
mod harbor;
mod rewards;
pub mod sandbox;
mod trial;
mod unsupported;
mod work;

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::MAX_SKILL_BYTES;
use super::config::{ConfigFile, EMBEDDED, RolloutConfig};
use super::pack::{SOLUTION, Task};
use super::scores::Attempt;
use crate::analysis::file_roles::is_source_file;
use crate::base::process::Stop;
use crate::base::types::{ProjectPath, Result, digest, text};
use crate::base::workspace::{FileSet, Workspace};

/// How much of an agent's or a verifier's output a trajectory keeps.
const TRAJECTORY_BYTES: usize = 1200;

#[derive(Clone)]
pub struct Backend {
    rollout: RolloutConfig,
    tasks: Vec<Task>,
    /// Folders of skills that every trial gets beside the one under test.
    companions: Vec<PathBuf>,
    /// `None` for Harbor.
    embedded: Option<embedded::Embedded>,
    /// Harbor is started here, and the agent's command may name files from here.
    config_folder: PathBuf,
}

/// Trials to run. A task is listed once for each attempt.
pub struct TrialBatch<'a> {
    pub tasks: &'a [&'a str],
    pub skill: Option<&'a Path>,
    /// Where logs are kept. With none, nothing of a trial outlives it but its grade.
    pub log_dir: Option<&'a Path>,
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
        let embedded = if rollout.backend == EMBEDDED {
            Some(embedded::Embedded::new(workspace, file, &tasks, hidden)?)
        } else {
            harbor::check_installed(file)?;
            None
        };
        let mut companions = Vec::new();
        for path in &rollout.setup.skills {
            let mut folder = file.existing("rollout.setup.skills", path)?;
            if folder.is_file() {
                folder.pop();
            }
            companions.push(folder);
        }
        Ok(Self {
            companions,
            rollout,
            tasks,
            embedded,
            config_folder: file.folder.clone(),
        })
    }

    /// The same backend with `oracle` or `nop` for its agent.
    pub fn with_agent(&self, name: &str) -> Self {
        let mut backend = self.clone();
        name.clone_into(&mut backend.rollout.agent);
        if let Some(embedded) = &mut backend.embedded {
            embedded.use_agent_of(&backend.rollout);
        }
        backend
    }

    pub fn rollout(&self) -> &RolloutConfig {
        &self.rollout
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// Whether the agent is kept from the tests and the solutions.
    pub fn is_isolated(&self) -> bool {
        self.embedded
            .as_ref()
            .is_none_or(|embedded| embedded.is_isolated() || embedded.agent == agents::Agent::Chat)
    }

    /// What the task needs that this backend does not give it, with the remedy.
    pub fn lacks_for(&self, task: &Task) -> Option<(String, &'static str)> {
        unsupported::need_of(task, self.embedded.as_ref()?.agent)
    }

    /// The lines of the task's Dockerfile that are not carried out. Empty where it has none.
    pub fn skipped_lines(&self, task: &Task) -> &[String] {
        let image = self.embedded.as_ref().map(|it| &it.images[&task.id]);
        image.map_or(&[], |image| &image.skipped_lines)
    }

    /// Whether the task has a solution that may be run here.
    pub fn can_solve(&self, task: &Task) -> bool {
        task.require(SOLUTION).is_ok()
            && self.embedded.as_ref().is_none_or(|embedded| {
                embedded::check_script(task, SOLUTION, embedded.is_isolated()).is_ok()
            })
    }

    /// What the judge of expectations has used so far.
    pub fn judge_tokens(&self) -> Option<u64> {
        let tokens = self.embedded.as_ref()?.judge.as_ref()?.tokens_used();
        Some(tokens).filter(|tokens| *tokens > 0)
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = match &self.embedded {
            Some(embedded) => embedded.warnings.clone(),
            None => Vec::new(),
        };
        for name in &self.rollout.setup.env {
            if std::env::var_os(name).is_none() {
                warnings.push(format!(
                    "`rollout.setup.env` names {name}, which is not set for the server."
                ));
            }
        }
        warnings
    }

    /// A hash of everything but the skill that a trial's result depends on, as it is on disk now.
    pub fn config_hash(&self) -> Result<String> {
        let mut parts = vec![self.rollout.hash(), self.is_isolated().to_string()];
        for task in &self.tasks {
            parts.push(task.hash()?);
        }
        if let Some(embedded) = &self.embedded {
            parts.extend(embedded.model_names.iter().cloned());
        }
        // The agent's own program. Other files that its command names may be its outputs.
        let words = self
            .rollout
            .command
            .iter()
            .flat_map(|argument| argument.split([' ', '"', '\'', ';']));
        let scripts = words
            .filter(|word| is_source_file(&ProjectPath::from(*word)))
            .chain(self.rollout.command.first().map(String::as_str));
        parts.extend(
            scripts.filter_map(|word| {
                Some(digest([std::fs::read(self.config_folder.join(word)).ok()?]))
            }),
        );
        for companion in &self.companions {
            parts.push(FileSet::read(companion, MAX_SKILL_BYTES)?.manifest().hash());
        }
        Ok(digest(parts))
    }

    /// Hands each attempt to `on_attempt` as it finishes. Unless it is stopped, every trial gives
    /// one.
    pub fn run(
        &self,
        batch: &TrialBatch,
        on_attempt: &mut dyn FnMut(Attempt) -> Result<()>,
    ) -> Result<()> {
        match &self.embedded {
            Some(embedded) => embedded.run(self, batch, on_attempt),
            None => harbor::run(self, batch, on_attempt),
        }
    }

    pub fn task(&self, id: &str) -> &Task {
        self.tasks
            .iter()
            .find(|task| task.id == id)
            .expect("batches name the backend's own tasks")
    }

    fn skills<'a>(&'a self, batch: &TrialBatch<'a>) -> impl Iterator<Item = &'a Path> {
        batch
            .skill
            .into_iter()
            .chain(self.companions.iter().map(PathBuf::as_path))
    }
}

/// The end of a file that a trial wrote. It may be anything, a pipe or a link included.
fn read_end(path: &Path, max_bytes: u64) -> Option<String> {
    let length = std::fs::symlink_metadata(path)
        .ok()
        .filter(|metadata| metadata.is_file())?
        .len();
    let mut file = std::fs::File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(max_bytes)))
        .ok()?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(text::plain(&bytes))
}

fn shorten(output: &str) -> String {
    text::both_ends(output.trim(), TRAJECTORY_BYTES)
}
