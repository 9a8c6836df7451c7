//! Skill optimization: did this edit make the skill better, or was it luck?

mod backend;
mod bench;
mod check;
pub mod config;
mod edits;
mod files;
mod final_report;
mod finalize;
mod gate;
mod init;
mod pack;
mod rollout;
mod scores;
mod selection;
mod splits;
mod staging;
mod state;
mod status;
mod step;
mod timeline;

use std::fs::File;
use std::path::PathBuf;

#[cfg(any(test, fuzzing))]
pub use backend::dockerfile::Image;
pub use backend::sandbox::working_bubblewrap;
pub use check::{PackCheck, start_check};
pub use finalize::{Finalized, Recommendation};
pub use gate::Action;
pub use init::{Initialized, init};
pub use rollout::Rollout;
pub use splits::Split;
pub use status::{Cleared, OptimizationStatus, Phase, statuses};
pub use step::Logged;
pub use timeline::{Timeline, timelines};

use crate::model::{Problem, Result, Run, text};
use crate::store::Store;
use crate::workspace::{FileSet, Workspace, lock};
use state::Optimization;

const LARGEST_SKILL: u64 = 16 << 20;

/// An optimization, held against other processes for the length of one short operation.
pub struct Open<'a> {
    workspace: &'a Workspace,
    store: Store,
    state: Optimization,
    _lock: File,
}

impl<'a> Open<'a> {
    /// The one with this name, or else the only one that is open.
    pub fn find(workspace: &'a Workspace, name: Option<&str>) -> Result<Self> {
        let all: Vec<Optimization> = Store::open_to_read(&workspace.state_dir())?.documents()?;
        let names: Vec<_> = all.iter().map(|state| state.name.as_str()).collect();
        let mut found: Vec<_> = all
            .iter()
            .filter(|state| name.is_none_or(|name| state.name == name))
            .collect();
        if found.iter().any(|state| state.final_run.is_none()) {
            found.retain(|state| state.final_run.is_none());
        }
        match found[..] {
            [only] => Self::named(workspace, &only.name),
            [] if all.is_empty() => Err(not_started()),
            [] => Err(Problem::new(
                "unknown-optimization",
                format!(
                    "no optimization is named `{}`",
                    text::clip(name.unwrap_or_default(), 80)
                ),
                format!("This project has: {}.", text::some_of(&names, 10)),
            )),
            _ => Err(Problem::bad_argument(
                "name",
                "is needed, since there are several optimizations",
                format!("Pass one of: {}.", text::some_of(&names, 10)),
            )),
        }
    }

    fn named(workspace: &'a Workspace, name: &str) -> Result<Self> {
        let (store, _lock) = take_turn(workspace)?;
        let state = store.document(name)?.ok_or_else(not_started)?;
        let mut open = Self {
            workspace,
            store,
            state,
            _lock,
        };
        open.write_files()?;
        Ok(open)
    }

    /// Commits the state, and then writes the files from it.
    fn save(&mut self) -> Result<()> {
        self.store.save_document(&self.state.name, &self.state)?;
        self.write_files()
    }

    fn folder(&self) -> PathBuf {
        self.workspace.root().join(&self.state.folder)
    }

    fn skill_folder(&self) -> PathBuf {
        self.workspace.root().join(&self.state.skill_folder)
    }

    fn read_skill_folder(&self) -> Result<FileSet> {
        let folder = self.skill_folder();
        if folder.exists() {
            FileSet::read(&folder, LARGEST_SKILL)
        } else {
            Ok(FileSet::default())
        }
    }

    /// The skill as it is on disk now.
    fn read_skill(&self) -> Result<FileSet> {
        let skill = self.read_skill_folder()?;
        if skill.file(&self.state.skill_file).is_none() {
            let cause = format!(
                "{}/{} is missing",
                self.state.skill_folder, self.state.skill_file
            );
            return Err(Problem::new(
                "skill-missing",
                cause,
                "Put it back. best_skill.md holds the incumbent.",
            ));
        }
        Ok(skill)
    }

    /// Refuses while a job of this optimization runs, unless it is the one that `joining` asks for.
    fn refuse_if_busy(&self, joining: Option<&str>) -> Result<()> {
        let joined = joining
            .map(|key| self.store.running_run_for(key))
            .transpose()?
            .flatten();
        let is_ours = |run: &Run| {
            run.record::<serde_json::Value>()
                .is_ok_and(|record| record["name"] == self.state.name)
        };
        match self.store.running_runs()?.into_iter().find(is_ours) {
            Some(run) if joined.is_none() => Err(Problem::new(
                "optimization-busy",
                format!("{} is still running for `{}`", run.id, self.state.name),
                "Wait for it with get_run, or stop it with cancel_run.",
            )),
            _ => Ok(()),
        }
    }
}

fn take_turn(workspace: &Workspace) -> Result<(Store, File)> {
    let store = Store::open(&workspace.state_dir())?;
    Ok((store, lock(&workspace.state_dir().join("optimize.lock"))?))
}

fn not_started() -> Problem {
    Problem::new(
        "unknown-optimization",
        "no optimization has been started here",
        "Call init_optimization first.",
    )
}
