//! Where an optimization stands, and the switches that only a person has.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Named;
use crate::base::store::Store;
use crate::base::types::text::{self, percent};
use crate::base::types::{IoContext, Result, word_enum};
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};
use crate::loops::optimize::files::{BEST_SKILL, JOBS, LEDGER, REPORT, SNAPSHOTS};
use crate::loops::optimize::scores::Usage;
use crate::loops::optimize::state::{Optimization, StopReason};
use crate::loops::optimize::trial_pool;

pub fn status_tool() -> Tool {
    Tool {
        name: "optimize_status",
        description: "Show where an optimization stands.",
        availability: Availability::CliOnly,
        effect: Effect::Reads,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "status"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(status),
    }
}

pub fn off_tool() -> Tool {
    Tool {
        name: "optimize_off",
        description: "Pause an optimization until the next init.",
        availability: Availability::CliOnly,
        effect: Effect::Stops,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "off"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(switch_off),
    }
}

pub fn clear_tool() -> Tool {
    Tool {
        name: "optimize_clear",
        description: "Forget an optimization, and move its files aside.",
        availability: Availability::CliOnly,
        effect: Effect::Edits,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "clear"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(clear),
    }
}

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
    pub(super) fn of(store: &Store, state: &Optimization) -> Result<Self> {
        let (trials, usage) = trial_pool::spent(store, &state.id)?;
        let phase = if state.final_run.is_some() {
            Phase::Finalized
        } else if state.stop.is_some() {
            Phase::Stopped
        } else if state.is_off {
            Phase::Off
        } else {
            Phase::Open
        };
        Ok(Self {
            name: state.name.clone(),
            phase,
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

    /// Whether the agent has something to do for it.
    pub fn is_active(&self) -> bool {
        matches!(self.phase, Phase::Open | Phase::Stopped)
    }

    pub fn in_words(&self) -> String {
        let phase = self.stop.map_or(self.phase.to_string(), |stop| {
            format!("{}, {stop}", self.phase)
        });
        let best = self
            .best_score
            .map(|score| format!(", best {}", percent(Some(score))))
            .unwrap_or_default();
        let usage = self
            .usage
            .in_words()
            .map(|usage| format!(", {usage}"))
            .unwrap_or_default();
        format!(
            "`{}` ({phase}): step {}{best}, {}{usage}.",
            text::clip(&self.name, 100),
            self.step,
            text::counted(self.trials, "trial")
        )
    }
}

#[derive(Serialize, JsonSchema)]
struct Cleared {
    name: String,
    /// Where its files are now.
    moved_to: String,
}

/// Every optimization of the project, from the store alone.
pub fn statuses(store: &Store) -> Result<Vec<OptimizationStatus>> {
    store
        .documents::<Optimization>()?
        .iter()
        .map(|state| OptimizationStatus::of(store, state))
        .collect()
}

fn status(call: &Call, arguments: Named) -> Result<OptimizationStatus> {
    let optimization = arguments.lock(call)?;
    OptimizationStatus::of(&optimization.store, &optimization.state)
}

fn switch_off(call: &Call, arguments: Named) -> Result<OptimizationStatus> {
    let mut optimization = arguments.lock(call)?;
    optimization.state.is_off = true;
    optimization.save()?;
    OptimizationStatus::of(&optimization.store, &optimization.state)
}

/// Forgets the optimization. Its files are moved, not deleted; the skill's source and the notes
/// stay.
fn clear(call: &Call, arguments: Named) -> Result<Cleared> {
    let optimization = arguments.lock(call)?;
    optimization.refuse_if_busy(None)?;
    let state = &optimization.state;
    let folder = optimization.folder();
    let archive = folder.join(format!("skillopt.cleared-{}", state.id));
    std::fs::create_dir_all(&archive).doing("create", &archive)?;
    let mut paths: Vec<PathBuf> = [LEDGER, BEST_SKILL, SNAPSHOTS, JOBS, REPORT]
        .map(|name| folder.join(name))
        .into();
    if state.staged_skill.is_some() {
        paths.push(optimization.skill_folder());
    }
    if state.staged_pack.is_some() {
        let pack = call.workspace.root().join(&state.pack);
        paths.extend(state.splits.all().map(|(_, id)| pack.join(id)));
    }
    for path in paths.iter().filter(|path| path.exists()) {
        let moved = archive.join(path.strip_prefix(&folder).unwrap_or(path));
        std::fs::create_dir_all(moved.parent().unwrap_or(&archive)).doing("move", path)?;
        std::fs::rename(path, moved).doing("move", path)?;
    }
    optimization
        .store
        .delete_document::<Optimization>(&state.name)?;
    Ok(Cleared {
        name: state.name.clone(),
        moved_to: call.workspace.display(&archive),
    })
}

impl Reply for OptimizationStatus {
    fn write(&self, page: &mut Page) {
        page.line(self.in_words());
        page.line(format!("Next: {}.", self.next_step));
    }
}

impl Reply for Cleared {
    fn write(&self, page: &mut Page) {
        page.line(format!(
            "cleared `{}`. Its files were moved to {}.",
            self.name, self.moved_to
        ));
    }
}
