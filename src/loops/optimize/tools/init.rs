//! init_optimization: starts an optimization, or resumes one.

use std::io::Write;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::OptimizationStatus;
use crate::base::store::Store;
use crate::base::types::{IoContext, Problem, ProblemCode, Result, text};
use crate::base::workspace::Workspace;
use crate::engine::tool::{
    Availability, Call, Effect, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::optimize::config::{ConfigFile, DEFAULT_FILE};
use crate::loops::optimize::files::NOTES;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::quick_start::{self, Options};
use crate::loops::optimize::sizing::{self, Outlook};
use crate::loops::optimize::splits::Splits;
use crate::loops::optimize::state::Optimization;
use crate::loops::optimize::{soundness, start, trial_pool};

const MIN_SELECTION_TASKS: usize = 3;

pub fn tool() -> Tool {
    Tool {
        name: "init_optimization",
        description: "Start or resume optimizing a skill. Freezes the splits, and says what gain \
            it can show and its cost. Runs no trial.",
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
    /// A skill's folder with evals/evals.json. Writes the config.
    skill: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Initialized {
    resumed: bool,
    /// Task ids. They are frozen, with the metric and the gate.
    splits: Splits,
    pub warnings: Vec<String>,
    /// The path of the config, if this call wrote it.
    config_written: Option<String>,
    min_gain: Option<f64>,
    outlook: Outlook,
    #[serde(flatten)]
    pub status: OptimizationStatus,
}

fn init_optimization(call: &Call, arguments: Init) -> Result<Initialized> {
    let name = arguments.name.as_deref();
    let config = arguments.config.as_deref();
    let Some(skill) = &arguments.skill else {
        return open(call.workspace, name, config);
    };
    let skill = call.workspace.root().join(skill);
    open_for_skill(call.workspace, &skill, &Options::default(), name, config)
}

/// Writes a config for a skill's folder, unless it has one, and opens that.
pub(super) fn open_for_skill(
    workspace: &Workspace,
    skill: &Path,
    options: &Options,
    name: Option<&str>,
    config: Option<&str>,
) -> Result<Initialized> {
    let config = config.unwrap_or(DEFAULT_FILE);
    let written = quick_start::write_config(workspace, skill, options, config)?;
    let mut opened = open(workspace, name, Some(config));
    match (&mut opened, written) {
        (Ok(opened), Some(_)) => opened.config_written = Some(config.to_owned()),
        // The next try may have other options.
        (Err(_), Some(path)) => std::fs::remove_file(&path).doing("remove", &path)?,
        (_, None) => {}
    }
    opened
}

pub(super) fn open(
    workspace: &Workspace,
    name: Option<&str>,
    config: Option<&str>,
) -> Result<Initialized> {
    let known: Vec<Optimization> = Store::open_to_read(&workspace.state_dir())?.documents()?;
    let stored_config = known
        .iter()
        .find(|state| Some(state.name.as_str()) == name)
        .map(|state| state.config.as_str());
    let config = config.or(stored_config);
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
        warnings.extend(soundness::unsupported_tasks(&backend).1);
        soundness::forget_flaws(&optimization.store, &backend, optimization.state.metric)?;
    }
    warnings.extend(size_warnings(&optimization.state));
    optimization.save()?;
    create_notes(&optimization)?;
    let spent = trial_pool::spent(&optimization.store, &optimization.state.id)?;
    Ok(Initialized {
        config_written: None,
        min_gain: optimization.state.limits.min_gain,
        outlook: Outlook::of(&optimization.state, spent),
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
    let one_step = sizing::trials_for_a_first_edit(state);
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
            page.line(self.outlook.in_words(self.min_gain));
            page.line(format!(
                "Edit {}: up to {} a step, of {} lines each.",
                status.skill,
                text::counted(status.edit_budget as usize, "edit"),
                status.max_edit_lines
            ));
        }
        if let Some(config) = &self.config_written {
            page.line(format!(
                "{config} was written. It holds the agent and the budget."
            ));
        }
        page.warnings(&self.warnings);
        page.line(format!("Next: {}.", status.next_step));
    }
}
