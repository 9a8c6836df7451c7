//! Where an optimization stands, and the switches that only a person has.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::files::{BEST_SKILL, JOBS, LEDGER, REPORT, SNAPSHOTS};
use super::scores::Usage;
use super::state::{Optimization, StopReason};
use super::{Open, bench};
use crate::model::{IoContext, Result, word_enum};
use crate::store::Store;

word_enum!(Phase { Open = "open", Off = "off", Stopped = "stopped", Finalized = "finalized" });

#[derive(Serialize, JsonSchema)]
pub struct OptimizationStatus {
    pub name: String,
    pub phase: Phase,
    /// The file to edit. Its whole folder is the skill.
    pub skill: String,
    /// Steps logged so far.
    pub step: usize,
    pub best_score: Option<f64>,
    pub edit_budget: u32,
    pub max_edit_lines: u32,
    pub stop: Option<StopReason>,
    pub trials: usize,
    #[serde(flatten)]
    pub usage: Usage,
    pub next_step: &'static str,
}

impl OptimizationStatus {
    /// Whether the agent has something to do for it.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Stopped)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Cleared {
    pub name: String,
    /// Where its files are now.
    pub moved_to: String,
}

/// Every optimization of the project, from the store alone.
pub fn statuses(store: &Store) -> Result<Vec<OptimizationStatus>> {
    store
        .documents::<Optimization>()?
        .iter()
        .map(|state| state.status(store))
        .collect()
}

impl Optimization {
    fn status(&self, store: &Store) -> Result<OptimizationStatus> {
        let (state, (trials, usage)) = (self, bench::spent(store, self)?);
        Ok(OptimizationStatus {
            name: state.name.clone(),
            phase: match state.stop {
                _ if state.final_run.is_some() => Phase::Finalized,
                Some(_) => Phase::Stopped,
                None if state.is_off => Phase::Off,
                None => Phase::Open,
            },
            skill: format!("{}/{}", state.skill_folder, state.skill_file),
            step: state.steps.len(),
            best_score: state.best_score(),
            edit_budget: state.edit_budget(),
            max_edit_lines: state.limits.edits.lines_per_edit,
            stop: state.stop,
            trials,
            usage,
            next_step: state.next_step(),
        })
    }
}

impl Open<'_> {
    pub fn status(&self) -> Result<OptimizationStatus> {
        self.state.status(&self.store)
    }

    pub fn switch_off(mut self) -> Result<OptimizationStatus> {
        self.state.is_off = true;
        self.save()?;
        self.status()
    }

    /// Forgets the optimization. Its files are moved, not deleted; the skill's source and the notes stay.
    pub fn clear(self) -> Result<Cleared> {
        self.refuse_if_busy(None)?;
        let (folder, state) = (self.folder(), &self.state);
        let archive = folder.join(format!("skillopt.cleared-{}", state.id));
        std::fs::create_dir_all(&archive).doing("create", &archive)?;
        let mut paths: Vec<PathBuf> = [LEDGER, BEST_SKILL, SNAPSHOTS, JOBS, REPORT]
            .map(|name| folder.join(name))
            .into();
        paths.extend(state.staged_skill.is_some().then(|| self.skill_folder()));
        if state.staged_pack.is_some() {
            paths.extend(
                state
                    .splits
                    .all()
                    .map(|(_, id)| self.workspace.root().join(&state.pack).join(id)),
            );
        }
        for path in paths.iter().filter(|path| path.exists()) {
            let moved = archive.join(path.strip_prefix(&folder).unwrap_or(path));
            std::fs::create_dir_all(moved.parent().unwrap_or(&archive))
                .and_then(|()| std::fs::rename(path, moved))
                .doing("move", path)?;
        }
        self.store.delete_document::<Optimization>(&state.name)?;
        Ok(Cleared {
            name: state.name.clone(),
            moved_to: self.workspace.display(&archive),
        })
    }
}
