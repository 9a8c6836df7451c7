//! Starts an optimization, or resumes one.

use std::io::Write;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::backend::Backend;
use super::config::{ConfigFile, DEFAULT_FILE};
use super::files::{LEDGER, NOTES, SNAPSHOTS};
use super::pack::{self, Task};
use super::scores::Metric;
use super::splits::Splits;
use super::staging::{self, SkillSource};
use super::state::{Limits, Optimization};
use super::{Open, OptimizationStatus, take_turn};
use crate::model::{IoContext, Problem, Result, random_hex, text};
use crate::store::Store;
use crate::workspace::Workspace;

const FEWEST_SELECTION_TASKS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct Initialized {
    pub resumed: bool,
    /// Task ids. They are frozen, with the metric and the gate.
    pub splits: Splits,
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub status: OptimizationStatus,
}

pub fn init(
    workspace: &Workspace,
    name: Option<&str>,
    config: Option<&str>,
) -> Result<Initialized> {
    let known: Vec<Optimization> = Store::open_to_read(&workspace.state_dir())?.documents()?;
    let its_config = known
        .iter()
        .find(|state| Some(state.name.as_str()) == name)
        .map(|state| state.config.as_str());
    let file = ConfigFile::load(workspace, config.or(its_config).unwrap_or(DEFAULT_FILE))?;
    let name = name
        .filter(|name| !name.trim().is_empty())
        .unwrap_or(&file.config.name);
    let folder = workspace.display(&file.working_dir());
    let existing = known
        .iter()
        .find(|state| state.folder == folder || state.name == name);
    let mut open = match existing {
        Some(state) if state.folder == folder && state.config == file.name => {
            Open::named(workspace, &state.name)?
        }
        Some(state) => {
            return Err(Problem::new(
                "optimization-exists",
                format!(
                    "`{}`, started from {}, already has this name or folder",
                    state.name, state.config
                ),
                "Give this one its own `name` and `workingDir`.",
            ));
        }
        None => start(workspace, &file, name)?,
    };
    let mut warnings = file.warnings.clone();
    if existing.is_some() {
        warnings.extend(
            open.resume(&file, name)?
                .into_iter()
                .chain(open.source_drift()),
        );
    }
    if open.state.final_run.is_none() {
        let (backend, notices) = open.prepare()?;
        warnings.extend(notices.into_iter().chain(backend.warnings()));
    }
    warnings.extend(split_warnings(&open.state.splits));
    let one_step = 2 * super::gate::ROUNDS * open.state.splits.selection.len();
    let is_tight = open
        .state
        .limits
        .max_trials
        .is_some_and(|most| (most as usize) < one_step);
    warnings.extend(is_tight.then(|| {
        format!("`maxTrials` may not cover one edit: with the baseline, that can take {one_step}.")
    }));
    open.save()?;
    open.create_notes()?;
    Ok(Initialized {
        resumed: existing.is_some(),
        splits: open.state.splits.clone(),
        warnings,
        status: open.status()?,
    })
}

/// Checks everything, and only then writes anything.
fn start<'a>(workspace: &'a Workspace, file: &ConfigFile, name: &str) -> Result<Open<'a>> {
    let (config, folder) = (&file.config, file.working_dir());
    if let Some(found) = [LEDGER, SNAPSHOTS]
        .map(|name| folder.join(name))
        .iter()
        .find(|path| path.exists())
    {
        return Err(Problem::new(
            "foreign-ledger",
            format!(
                "{} exists, and this project's store has no record of the trials behind it",
                workspace.display(found)
            ),
            format!(
                "Move {LEDGER} and {SNAPSHOTS} away, or set `workingDir`. Nothing was changed."
            ),
        ));
    }
    let source_pack = file.existing("taskPack", &config.task_pack)?;
    let splits = settle_splits(file, &source_pack)?;
    let ids: Vec<_> = splits.all().map(|(_, id)| id.clone()).collect();
    let tasks = ids
        .iter()
        .map(|id| Task::load(workspace, &source_pack, id))
        .collect::<Result<Vec<_>>>()?;
    Backend::new(workspace, file, tasks, Vec::new())?;
    let skill = SkillSource::find(file, &source_pack)?;
    if source_pack.starts_with(&skill.folder) {
        let remedy = "Move the pack out of it.";
        return Err(file.bad_key(
            "taskPack",
            "is inside the skill's folder, which trials see",
            remedy,
        ));
    }
    let limits = Limits::new(config, skill.files.bytes());
    limits.edits.check_size(&skill.files)?;
    let pack = if source_pack.starts_with(&folder) {
        source_pack.clone()
    } else {
        folder.join("tasks")
    };
    let namespace = config.task_namespace.as_deref();
    staging::check_room(workspace, &skill.files, &skill.folder)?;
    for id in ids.iter().filter(|_| pack != source_pack) {
        staging::check_room(
            workspace,
            &staging::staged_task(&source_pack, id, namespace)?,
            &pack.join(id),
        )?;
    }

    let (store, _lock) = take_turn(workspace)?;
    // Another process may have started it while this one checked.
    if let Some(state) = store.document(name)? {
        return Ok(Open {
            workspace,
            store,
            state,
            _lock,
        });
    }
    if skill.needs_staging {
        skill.files.write_into(&skill.folder)?;
    }
    let staged_pack = (pack != source_pack)
        .then(|| staging::stage_pack(workspace, &source_pack, &pack, &ids, namespace));
    let state = Optimization {
        name: name.to_owned(),
        id: random_hex(8),
        config: file.name.clone(),
        folder: workspace.display(&folder),
        skill_folder: workspace.display(&skill.folder),
        skill_file: skill.file_name,
        pack: workspace.display(&pack),
        staged_skill: skill.needs_staging.then(|| skill.files.manifest().hash()),
        staged_pack: staged_pack.transpose()?,
        splits,
        metric: Metric::new(config.gate_metric, config.mixed_weight),
        gate: config.gate,
        limits,
        seed: skill.files.save(&store)?,
        segments: Vec::new(),
        steps: Vec::new(),
        measurements: Vec::new(),
        pending: None,
        to_revert: None,
        train_rollouts: 0,
        stop: None,
        is_off: false,
        final_run: None,
        report: None,
    };
    Ok(Open {
        workspace,
        store,
        state,
        _lock,
    })
}

pub(super) fn pack_ids(file: &ConfigFile, pack: &std::path::Path) -> Result<Vec<String>> {
    let ids = if pack.is_dir() {
        pack::task_ids(pack)?
    } else {
        Vec::new()
    };
    if ids.is_empty() {
        let remedy = "Give each task a subfolder with task.toml, instruction.md and tests/test.sh.";
        return Err(file.bad_key("taskPack", "holds no task", remedy));
    }
    Ok(ids)
}

fn settle_splits(file: &ConfigFile, pack: &std::path::Path) -> Result<Splits> {
    file.config
        .splits
        .settle(&pack_ids(file, pack)?)
        .map_err(|(key, cause, remedy)| file.bad_key(&key, &cause, &remedy))
}

fn split_warnings(splits: &Splits) -> impl Iterator<Item = String> {
    let few = (splits.selection.len() < FEWEST_SELECTION_TASKS).then(|| {
        let count = text::counted(splits.selection.len(), "task");
        format!("selection has {count}. With fewer than {FEWEST_SELECTION_TASKS}, kept edits may only fit those.")
    });
    few.into_iter().chain(
        splits
            .test
            .is_empty()
            .then(|| "test has no task, so no gain can be confirmed.".to_owned()),
    )
}

impl Open<'_> {
    /// Switches it on and takes over the config's limits. Returns what was not taken over.
    fn resume(&mut self, file: &ConfigFile, name: &str) -> Result<Vec<String>> {
        let (config, state) = (&file.config, &mut self.state);
        state.is_off = false;
        state.limits = Limits::new(config, state.seed.load(&self.store)?.bytes());
        let gives_splits = !(config.splits.train.is_empty() && config.splits.selection.is_empty());
        let root = self.workspace.root();
        let pack = root.join(
            state
                .staged_pack
                .as_ref()
                .map_or(&state.pack, |it| &it.source),
        );
        let skill = root.join(&state.skill_folder).join(&state.skill_file);
        let named_skill = SkillSource::find(file, &pack).map(|it| it.folder.join(it.file_name));
        let is_another_pack = |it: PathBuf| it != pack && it != root.join(&state.pack);
        let frozen = [
            ("skillUnderTest", named_skill.is_ok_and(|it| it != skill)),
            (
                "taskPack",
                file.existing("taskPack", &config.task_pack)
                    .is_ok_and(is_another_pack),
            ),
            ("name", name != state.name),
            ("splits", gives_splits && config.splits != state.splits),
            (
                "gateMetric",
                Metric::new(config.gate_metric, config.mixed_weight) != state.metric,
            ),
            ("gate", config.gate != state.gate),
        ];
        let changed = frozen.iter().filter(|(_, differs)| *differs);
        Ok(changed
            .map(|(key, _)| {
                format!("`{key}` was frozen at the start, so its new value is ignored.")
            })
            .collect())
    }

    /// A warning if the skill that the config names is no longer what was copied.
    pub(super) fn source_drift(&self) -> Option<String> {
        let (state, copied) = (&self.state, self.state.staged_skill.as_ref()?);
        let file = ConfigFile::load(self.workspace, &state.config).ok()?;
        let source = SkillSource::find(&file, &self.workspace.root().join(&state.pack)).ok()?;
        (source.needs_staging && source.files.manifest().hash() != *copied).then(|| {
            format!(
                "{} has changed since it was copied. The loop uses {}, so merge the two before copying back.",
                file.config.skill_under_test, state.skill_folder
            )
        })
    }

    /// The notes are created once, and are the agent's from then on.
    fn create_notes(&self) -> Result<()> {
        let path = self.folder().join(NOTES);
        let heading = format!(
            "# {}\n\nYour notes: what fails and why, what was tried, what to try next.\n",
            self.state.name
        );
        match std::fs::File::create_new(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
            created => created
                .and_then(|mut file| file.write_all(heading.as_bytes()))
                .doing("write", &path),
        }
    }
}
