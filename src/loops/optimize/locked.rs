//! An optimization while one process works on it.
//!
//! Several processes may serve one project, so each operation takes a lock, loads the state, and
//! saves it before the lock is dropped. A job holds no lock while its trials run: it works from a
//! copy of the state, and locks again to store its result.

use std::fs::File;
use std::path::PathBuf;

use serde::Deserialize;

use super::acceptance::Action;
use super::backend::Backend;
use super::config::ConfigFile;
use super::edits::Diff;
use super::files::{self, BEST_SKILL, JOBS, SNAPSHOTS};
use super::pack::{self, Task};
use super::skill;
use super::staging::{self, SkillSource};
use super::state::{Optimization, Segment, StagedPack};
use crate::base::store::Store;
use crate::base::types::{Problem, ProblemCode, Result, Run, RunKind, text};
use crate::base::workspace::{FileSet, Workspace, lock};

const MAX_DIFF_BYTES: usize = 64 * 1024;

/// An optimization, held against other processes for the length of one short operation.
pub struct LockedOptimization<'a> {
    pub workspace: &'a Workspace,
    pub store: Store,
    pub state: Optimization,
    _lock: File,
}

impl<'a> LockedOptimization<'a> {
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
                ProblemCode::UnknownOptimization,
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

    pub fn named(workspace: &'a Workspace, name: &str) -> Result<Self> {
        let mut optimization = Self::load_or_create(workspace, name, |_| Err(not_started()))?;
        files::sync(&mut optimization)?;
        Ok(optimization)
    }

    /// Takes the lock, and calls `create` only if the store has no optimization with this name.
    pub fn load_or_create(
        workspace: &'a Workspace,
        name: &str,
        create: impl FnOnce(&Store) -> Result<Optimization>,
    ) -> Result<Self> {
        let store = Store::open(&workspace.state_dir())?;
        let _lock = lock(&workspace.state_dir().join("optimize.lock"))?;
        let state = match store.document(name)? {
            Some(state) => state,
            None => create(&store)?,
        };
        Ok(Self {
            workspace,
            store,
            state,
            _lock,
        })
    }

    /// Commits the state, and then writes the files from it.
    pub fn save(&mut self) -> Result<()> {
        self.store.save_document(&self.state.name, &self.state)?;
        files::sync(self)
    }

    pub fn folder(&self) -> PathBuf {
        self.workspace.root().join(&self.state.folder)
    }

    pub fn skill_folder(&self) -> PathBuf {
        self.workspace.root().join(&self.state.skill_folder)
    }

    pub fn read_skill_folder(&self) -> Result<FileSet> {
        let folder = self.skill_folder();
        if folder.exists() {
            skill::read(&folder, &self.workspace.root().join(&self.state.pack))
        } else {
            Ok(FileSet::default())
        }
    }

    /// The skill as it is on disk now.
    pub fn read_skill(&self) -> Result<FileSet> {
        let skill = self.read_skill_folder()?;
        if skill.file(&self.state.skill_file).is_none() {
            let cause = format!(
                "{}/{} is missing",
                self.state.skill_folder, self.state.skill_file
            );
            return Err(Problem::new(
                ProblemCode::SkillMissing,
                cause,
                "Put it back. best_skill.md holds the incumbent.",
            ));
        }
        Ok(skill)
    }

    /// Refuses while a job of this optimization runs, unless that job has the request key
    /// `joining`, in which case the caller will wait for it.
    pub fn refuse_if_busy(&self, joining: Option<&str>) -> Result<()> {
        if let Some(key) = joining
            && self.store.running_run_for(key)?.is_some()
        {
            return Ok(());
        }
        let running = self.store.running_runs()?;
        match running.iter().find(|run| is_job_of(run, &self.state.name)) {
            Some(run) => Err(Problem::new(
                ProblemCode::OptimizationBusy,
                format!("{} is still running for `{}`", run.id, self.state.name),
                "Wait for it with get_run, or stop it with cancel_run.",
            )),
            None => Ok(()),
        }
    }

    /// Builds the backend from the config as it is now, and returns it with warnings for the
    /// caller. A changed pack or rollout config starts a new segment.
    pub fn prepare_backend(&mut self) -> Result<(Backend, Vec<String>)> {
        let root = self.workspace.root();
        let file = ConfigFile::load(self.workspace, &self.state.config)?;
        let pack = root.join(&self.state.pack);
        let mut warnings = Vec::new();
        let mut hidden = vec![
            pack.clone(),
            self.folder().join(JOBS),
            self.folder().join(SNAPSHOTS),
        ];
        if let Ok(source) = SkillSource::folder_named_by(&file) {
            hidden.extend(skill::evals_of(&source, &pack));
        }
        if let Some(staged) = self.state.staged_pack.clone() {
            warnings.extend(self.refresh_staged_pack(&staged, &file)?);
            hidden.push(root.join(&staged.source));
        }
        let tasks = Task::load_all(self.workspace, &pack, &self.state.splits.task_ids())?;
        let backend = Backend::new(self.workspace, &file, tasks, hidden)?;
        let config_hash = backend.config_hash()?;
        if config_hash != self.state.config_hash() {
            tracing::debug!(
                name = self.state.name,
                config_hash,
                "starting a new segment"
            );
            if !self.state.segments.is_empty() {
                let warning = "The pack or the rollout config has changed. Earlier trials are not \
                    compared with new ones.";
                warnings.push(warning.to_owned());
            }
            self.state.segments.push(Segment {
                timestamp: jiff::Timestamp::now().as_millisecond(),
                config_hash,
            });
            self.state.pending = None;
        }
        Ok((backend, warnings))
    }

    /// Copies the pack again if its source has changed. Returns a warning if that would overwrite
    /// edits to the copy.
    fn refresh_staged_pack(
        &mut self,
        staged: &StagedPack,
        file: &ConfigFile,
    ) -> Result<Option<String>> {
        let source = self.workspace.root().join(&staged.source);
        let copy = self.workspace.root().join(&self.state.pack);
        let ids = self.state.splits.task_ids();
        let source_changed = pack::hash(&source, &ids).is_ok_and(|hash| hash != staged.source_hash);
        if !source_changed {
            return Ok(None);
        }
        if pack::hash(&copy, &ids)? != staged.copy_hash {
            return Ok(Some(format!(
                "{} and its copy in {} have both changed. The copy is used.",
                staged.source, self.state.pack
            )));
        }
        let namespace = file.config.task_namespace.as_deref();
        let staged = staging::stage_pack(self.workspace, &source, &copy, &ids, namespace)?;
        self.state.staged_pack = Some(staged);
        Ok(None)
    }

    /// A warning if the skill that the config names is no longer what was copied.
    pub fn source_drift(&self) -> Option<String> {
        let state = &self.state;
        let copied_hash = state.staged_skill.as_ref()?;
        let file = ConfigFile::load(self.workspace, &state.config).ok()?;
        let source = SkillSource::find(&file, &self.workspace.root().join(&state.pack)).ok()?;
        (source.needs_staging && source.files.manifest().hash() != *copied_hash).then(|| {
            format!(
                "{} has changed since it was copied. The loop uses {}, so merge the two before \
                copying back.",
                file.config.skill_under_test, state.skill_folder
            )
        })
    }

    /// The index of the pending measurement, if the skill on disk is still the one measured.
    pub fn pending_for_skill_on_disk(&self) -> Result<Option<usize>> {
        let on_disk = self.read_skill_folder()?.manifest();
        Ok(self
            .state
            .pending
            .filter(|index| self.state.measurements[*index].skill == on_disk))
    }

    /// A measured candidate that is dropped still counts as a step, or trying many would be free.
    pub fn abandon_pending(&mut self) -> Result<()> {
        match self.state.pending.take() {
            Some(index) if !self.state.steps.is_empty() => {
                self.add_step(index, Action::Abandoned, "measured, and never logged")
            }
            _ => Ok(()),
        }
    }

    /// Adds a step for the measurement at `index`, with its diff against the incumbent.
    pub fn add_step(&mut self, index: usize, action: Action, edit: &str) -> Result<()> {
        let before = self.state.incumbent().load(&self.store)?;
        let after = self.state.measurements[index].skill.load(&self.store)?;
        let diff = text::clip(&Diff::between(&before, &after).unified, MAX_DIFF_BYTES);
        if action == Action::Baseline {
            // The baseline replaces the seed. A copy of the old seed would be taken for a user's
            // file.
            let _ = std::fs::remove_file(self.folder().join(BEST_SKILL));
        }
        self.state.add_step(index, action, edit.to_owned(), diff);
        Ok(())
    }
}

/// Other loops' records have a `name` too, so the kind of run is checked first.
fn is_job_of(run: &Run, optimization: &str) -> bool {
    #[derive(Deserialize)]
    struct Record {
        name: String,
    }

    matches!(run.kind, RunKind::Rollout | RunKind::Finalize)
        && run
            .record::<Record>()
            .is_ok_and(|record| record.name == optimization)
}

fn not_started() -> Problem {
    Problem::new(
        ProblemCode::UnknownOptimization,
        "no optimization has been started here",
        "Call init_optimization first.",
    )
}
