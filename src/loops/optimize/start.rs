//! Makes a new optimization from its config, or applies a config to one that exists.

use std::path::{Path, PathBuf};

use super::backend::Backend;
use super::config::ConfigFile;
use super::files::{LEDGER, SNAPSHOTS};
use super::locked::LockedOptimization;
use super::pack::{self, Task};
use super::scores::Metric;
use super::soundness;
use super::splits::Splits;
use super::staging::{self, SkillSource};
use super::state::{Limits, Optimization};
use crate::base::store::Store;
use crate::base::types::{Problem, ProblemCode, Result, random_hex};
use crate::base::workspace::Workspace;

/// Checks everything, and only then writes anything.
pub fn start<'a>(
    workspace: &'a Workspace,
    file: &ConfigFile,
    name: &str,
) -> Result<LockedOptimization<'a>> {
    let plan = Plan::check(workspace, file)?;
    // Another process may have started it while this one checked.
    LockedOptimization::load_or_create(workspace, name, |store| {
        plan.carry_out(workspace, store, file, name)
    })
}

/// A new optimization that has passed every check, and of which nothing is written yet.
struct Plan {
    splits: Splits,
    skill: SkillSource,
    limits: Limits,
    source_pack: PathBuf,
    /// The pack that trials use: the source, or a copy of it in the working folder.
    pack: PathBuf,
}

impl Plan {
    fn check(workspace: &Workspace, file: &ConfigFile) -> Result<Self> {
        let config = &file.config;
        let folder = file.working_dir();
        refuse_foreign_ledger(workspace, &folder)?;
        let source_pack = file.pack()?;
        let is_evals = config.evals.is_some();
        let splits = config
            .splits
            .resolve(&pack::task_ids(workspace, file, &source_pack)?)
            .map_err(|error| {
                file.bad_key(
                    &format!("splits.{}", error.split),
                    &error.cause,
                    &error.remedy,
                )
            })?;
        let ids = splits.task_ids();
        let tasks = Task::load_all(workspace, &source_pack, &ids)?;
        // Building a backend checks its prerequisites.
        let backend = Backend::new(workspace, file, tasks, Vec::new())?;
        let (unsupported, reasons) = soundness::unsupported_tasks(&backend);
        if splits.selection.iter().all(|id| unsupported.contains(id)) {
            return Err(soundness::none_usable("selection", &reasons));
        }
        let skill = SkillSource::find(file, &source_pack)?;
        if source_pack.starts_with(&skill.folder) && !is_evals {
            return Err(file.bad_key(
                "taskPack",
                "is inside the skill's folder, which trials see",
                "Move the pack out of it.",
            ));
        }
        let limits = Limits::new(config, skill.files.bytes());
        limits.edits.check_size(&skill.files)?;
        let pack = if source_pack.starts_with(&folder) || is_evals {
            source_pack.clone()
        } else {
            folder.join("tasks")
        };
        if skill.needs_staging {
            staging::refuse_conflict(workspace, &skill.files, &skill.folder)?;
        }
        if pack != source_pack {
            for id in &ids {
                let files =
                    staging::staged_task(&source_pack, id, config.task_namespace.as_deref())?;
                staging::refuse_conflict(workspace, &files, &pack.join(id))?;
            }
        }
        Ok(Self {
            splits,
            skill,
            limits,
            source_pack,
            pack,
        })
    }

    /// Copies the skill and the pack where that is needed, and returns the first state.
    fn carry_out(
        self,
        workspace: &Workspace,
        store: &Store,
        file: &ConfigFile,
        name: &str,
    ) -> Result<Optimization> {
        let Self {
            splits,
            skill,
            limits,
            source_pack,
            pack,
        } = self;
        let config = &file.config;
        if skill.needs_staging {
            skill.files.write_into(&skill.folder)?;
        }
        let staged_pack = if pack == source_pack {
            None
        } else {
            let ids = splits.task_ids();
            let namespace = config.task_namespace.as_deref();
            Some(staging::stage_pack(
                workspace,
                &source_pack,
                &pack,
                &ids,
                namespace,
            )?)
        };
        Ok(Optimization {
            name: name.to_owned(),
            id: random_hex(8),
            config: file.name.clone(),
            folder: workspace.display(&file.working_dir()),
            skill_folder: workspace.display(&skill.folder),
            skill_file: skill.file_name,
            pack: workspace.display(&pack),
            staged_skill: skill.needs_staging.then(|| skill.files.manifest().hash()),
            staged_pack,
            splits,
            metric: Metric::new(config.gate_metric, config.mixed_weight),
            gate: config.gate,
            limits,
            seed: skill.files.save(store)?,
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
            score_without_skill: None,
            proposal: None,
        })
    }
}

/// A ledger that this store did not write has no trials behind it, so it cannot be continued.
fn refuse_foreign_ledger(workspace: &Workspace, folder: &Path) -> Result<()> {
    for name in [LEDGER, SNAPSHOTS] {
        let path = folder.join(name);
        if path.exists() {
            return Err(Problem::new(
                ProblemCode::ForeignLedger,
                format!(
                    "{} exists, and this project's store has no record of the trials behind it",
                    workspace.display(&path)
                ),
                format!(
                    "Move {LEDGER} and {SNAPSHOTS} away, or set `workingDir`. Nothing was changed."
                ),
            ));
        }
    }
    Ok(())
}

/// Switches it on and takes over the config's limits. Returns a warning for each key that has
/// changed and cannot be taken over.
pub fn resume(
    optimization: &mut LockedOptimization,
    file: &ConfigFile,
    name: &str,
) -> Result<Vec<String>> {
    let config = &file.config;
    let root = optimization.workspace.root();
    let state = &mut optimization.state;
    state.is_off = false;
    state.limits = Limits::new(config, state.seed.load(&optimization.store)?.bytes());

    let pack = root.join(&state.pack);
    let source_pack = match &state.staged_pack {
        Some(staged) => root.join(&staged.source),
        None => pack.clone(),
    };
    let skill = root.join(&state.skill_folder).join(&state.skill_file);
    let skill_differs = SkillSource::find(file, &source_pack)
        .is_ok_and(|named| named.folder.join(named.file_name) != skill);
    let pack_differs = file
        .pack()
        .is_ok_and(|named| named != source_pack && named != pack);
    let splits_differ = config.splits.is_explicit() && config.splits != state.splits;
    let metric = Metric::new(config.gate_metric, config.mixed_weight);
    let frozen = [
        ("skillUnderTest", skill_differs),
        (file.pack_key(), pack_differs),
        ("name", name != state.name),
        ("splits", splits_differ),
        ("gateMetric", metric != state.metric),
        ("gate", config.gate != state.gate),
    ];
    Ok(frozen
        .iter()
        .filter(|(_, differs)| *differs)
        .map(|(key, _)| format!("`{key}` was frozen at the start, so its new value is ignored."))
        .collect())
}
