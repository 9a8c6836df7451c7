//! init_optimization: starts an optimization, or resumes one.

use std::io::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::OptimizationStatus;
use crate::base::types::{IoContext, Problem, ProblemCode, Result, text};
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::optimize::acceptance::MAX_ROUNDS;
use crate::loops::optimize::config::{ConfigFile, DEFAULT_FILE};
use crate::loops::optimize::files::NOTES;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::splits::Splits;
use crate::loops::optimize::start;
use crate::loops::optimize::state::Optimization;

const MIN_SELECTION_TASKS: usize = 3;

pub fn tool() -> Tool {
    Tool {
        name: "init_optimization",
        description: "Start or resume optimizing a skill, from skillopt.config.json. Checks the \
            task pack, and freezes the train, selection and test splits. Runs no trial.",
        availability: Availability::In(Toolset::Optimize),
        effect: Effect::Records,
        in_session: InSession::Refused,
        takes_worktree: false,
        command: &["optimize", "init"],
        positional: &["name"],
        waits: false,
        paged: &[],
        operation: operation(init_optimization),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Init {
    /// Default: the config's `name`.
    name: Option<String>,
    /// Default: skillopt.config.json.
    config: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Initialized {
    resumed: bool,
    /// Task ids. They are frozen, with the metric and the gate.
    splits: Splits,
    warnings: Vec<String>,
    #[serde(flatten)]
    status: OptimizationStatus,
}

fn init_optimization(call: &Call, arguments: Init) -> Result<Initialized> {
    let workspace = call.workspace;
    let name = arguments.name.as_deref();
    let known: Vec<Optimization> = call.read_store()?.documents()?;
    let stored_config = known
        .iter()
        .find(|state| Some(state.name.as_str()) == name)
        .map(|state| state.config.as_str());
    let config = arguments.config.as_deref().or(stored_config);
    let file = ConfigFile::load(workspace, config.unwrap_or(DEFAULT_FILE))?;
    let name = name
        .filter(|name| !name.trim().is_empty())
        .unwrap_or(&file.config.name);
    let folder = workspace.display(&file.working_dir());
    let existing = known
        .iter()
        .find(|state| state.folder == folder || state.name == name);
    let mut warnings = file.warnings.clone();
    let mut optimization = match existing {
        Some(state) if state.folder == folder && state.config == file.name => {
            let mut optimization = LockedOptimization::named(workspace, &state.name)?;
            warnings.extend(start::resume(&mut optimization, &file, name)?);
            warnings.extend(optimization.source_drift());
            optimization
        }
        Some(state) => return Err(name_or_folder_taken(state)),
        None => start::start(workspace, &file, name)?,
    };
    if optimization.state.final_run.is_none() {
        let (backend, changes) = optimization.prepare_backend()?;
        warnings.extend(changes);
        warnings.extend(backend.warnings());
    }
    warnings.extend(size_warnings(&optimization.state));
    optimization.save()?;
    create_notes(&optimization)?;
    Ok(Initialized {
        resumed: existing.is_some(),
        splits: optimization.state.splits.clone(),
        warnings,
        status: OptimizationStatus::of(&optimization.store, &optimization.state)?,
    })
}

fn name_or_folder_taken(other: &Optimization) -> Problem {
    Problem::new(
        ProblemCode::OptimizationExists,
        format!(
            "`{}`, started from {}, already has this name or folder",
            other.name, other.config
        ),
        "Give this one its own `name` and `workingDir`.",
    )
}

/// Warns of splits or a budget too small to show anything.
fn size_warnings(state: &Optimization) -> Vec<String> {
    let mut warnings = Vec::new();
    let selection_tasks = state.splits.selection.len();
    if selection_tasks < MIN_SELECTION_TASKS {
        let count = text::counted(selection_tasks, "task");
        warnings.push(format!(
            "selection has {count}. With fewer than {MIN_SELECTION_TASKS}, kept edits may only fit \
            those."
        ));
    }
    if state.splits.test.is_empty() {
        warnings.push("test has no task, so no gain can be confirmed.".to_owned());
    }
    let one_step = 2 * MAX_ROUNDS * selection_tasks;
    if state
        .limits
        .max_trials
        .is_some_and(|max| (max as usize) < one_step)
    {
        warnings.push(format!(
            "`maxTrials` may not cover one edit: with the baseline, that can take {one_step}."
        ));
    }
    warnings
}

/// The notes are created once, and are the agent's from then on.
fn create_notes(optimization: &LockedOptimization) -> Result<()> {
    let path = optimization.folder().join(NOTES);
    let heading = format!(
        "# {}\n\nYour notes: what fails and why, what was tried, what to try next.\n",
        optimization.state.name
    );
    match std::fs::File::create_new(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        created => created
            .and_then(|mut file| file.write_all(heading.as_bytes()))
            .doing("write", &path),
    }
}

impl Reply for Initialized {
    fn write(&self, page: &mut Page) {
        let Self { status, splits, .. } = self;
        let verb = if self.resumed { "resumed" } else { "started" };
        page.line(format!("{verb} {}", status.in_words()));
        page.line(format!(
            "Tasks: {} train, {} selection, {} test.",
            splits.train.len(),
            splits.selection.len(),
            splits.test.len()
        ));
        if status.is_active() {
            page.line(format!(
                "Edit {}: up to {} a step, of {} lines each.",
                status.skill,
                text::counted(status.edit_budget as usize, "edit"),
                status.max_edit_lines
            ));
        }
        page.warnings(&self.warnings);
        page.line(format!("Next: {}.", status.next_step));
    }
}
