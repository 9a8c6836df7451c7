//! A command that passed is not run again while its inputs are unchanged.
//!
//! Its inputs are the project's files and HEAD, or only the files that `inputs` names; its settings;
//! and its environment. What checks wrote is a part of that environment, as the run left it, since one
//! check may use what another built. A failure is never reused. Suites have their own reuse, in
//! `engine::testing`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tracing::debug;

use super::check::CheckOutcome;
use super::expand::{Check, name_in_config};
use super::result::{GateRun, Stage, Status};
use super::run::PlannedRun;
use crate::analysis::tasks::{Files, sources_of};
use crate::base::store::Document;
use crate::base::types::{ProjectPath, Result, digest};
use crate::base::workspace::{PathIndex, read_text};
use crate::engine::inputs::TreeWatch;
use crate::engine::jobs::Job;
use crate::engine::testing::CommandEnvironment;

const DOCUMENT_NAME: &str = "latest";

#[derive(Default, Serialize, Deserialize)]
struct StoredPasses {
    /// By the check's id.
    passes: BTreeMap<String, StoredPass>,
    /// The files that those checks wrote.
    outputs: BTreeSet<ProjectPath>,
}

impl Document for StoredPasses {
    const KIND: &'static str = "passed_checks";
}

#[derive(Serialize, Deserialize)]
struct StoredPass {
    run_id: String,
    detail: Option<String>,
    inputs: String,
    environment: String,
}

pub struct Passes<'a> {
    job: &'a Job,
    planned: &'a PlannedRun,
    head: Option<String>,
    began: Timestamp,
    /// Those that stand for their checks in this run.
    reusable: BTreeMap<String, StoredPass>,
}

impl<'a> Passes<'a> {
    /// Decides for all checks before any runs. A release, and new baselines, rest on fresh results.
    pub fn load(
        job: &'a Job,
        planned: &'a PlannedRun,
        stage: Stage,
        watch: &mut TreeWatch,
    ) -> Result<Self> {
        let mut passes = Self {
            job,
            planned,
            head: planned.workspace.git().head(),
            began: Timestamp::now(),
            reusable: BTreeMap::new(),
        };
        if stage == Stage::Release || planned.baselines.is_none() {
            return Ok(passes);
        }
        let mut stored = passes.stored();
        let tree_hash = watch.at_start().hash(|path| watch.is_input(path));
        let mut unchanged = Vec::new();
        for check in &planned.checks {
            let pass = stored.passes.remove(&check.id);
            let pass = pass.filter(|pass| pass.inputs == passes.inputs(check, watch, &tree_hash));
            unchanged.extend(pass.map(|pass| (check, pass)));
        }
        if unchanged.is_empty() {
            return Ok(passes);
        }
        let environment = CommandEnvironment::read(&planned.workspace, watch, Timestamp::MAX);
        for (check, pass) in unchanged {
            if environment.hash_for(&check.config).as_ref() == Some(&pass.environment) {
                passes.reusable.insert(check.id.clone(), pass);
            } else {
                debug!(
                    check = check.id,
                    "its environment has changed since it passed"
                );
            }
        }
        if !passes.reusable.is_empty() {
            watch.adopt_outputs(&stored.outputs);
        }
        Ok(passes)
    }

    pub fn reusable(&self, check: &Check) -> Option<CheckOutcome> {
        let pass = self.reusable.get(&check.id)?;
        Some(CheckOutcome {
            reused_from: Some(pass.run_id.clone()),
            ..CheckOutcome::new(Status::Passed, pass.detail.clone().unwrap_or_default())
        })
    }

    /// At the end of a run. It keeps no pass if an input was edited meanwhile.
    pub fn save(&self, record: &GateRun, watch: &TreeWatch) -> Result<()> {
        let results = self.planned.checks.iter().zip(&record.checks);
        let passed: Vec<_> = results
            .filter(|(check, _)| check.config.allows_reuse() && check.config.suite.is_none())
            .filter(|(_, result)| result.status == Status::Passed)
            .collect();
        let has_run_any = record
            .checks
            .iter()
            .any(|result| result.reused_from.is_none());
        if !has_run_any {
            return Ok(());
        }
        let mut kept = BTreeMap::new();
        if !passed.is_empty() && record.watch.changed_inputs.is_empty() {
            let environment = CommandEnvironment::read(&self.planned.workspace, watch, self.began);
            let tree_hash = watch.at_start().hash(|path| watch.is_input(path));
            for (check, result) in passed {
                let origin = result.reused_from.as_ref().unwrap_or(&self.job.run.id);
                let pass = environment
                    .hash_for(&check.config)
                    .map(|environment| StoredPass {
                        run_id: origin.clone(),
                        detail: result.detail.clone(),
                        inputs: self.inputs(check, watch, &tree_hash),
                        environment,
                    });
                kept.extend(pass.map(|pass| (check.id.clone(), pass)));
            }
        }
        self.job.store.atomically(|| {
            let mut stored = self.stored();
            let known = &self.planned.config.checks;
            stored
                .passes
                .retain(|id, _| known.contains_key(name_in_config(id)));
            for check in &self.planned.checks {
                stored.passes.remove(&check.id);
            }
            stored.passes.append(&mut kept);
            stored.outputs.clone_from(watch.outputs());
            self.job.store.save_document(DOCUMENT_NAME, &stored)
        })
    }

    /// What another version of testloop stored is no loss.
    fn stored(&self) -> StoredPasses {
        let stored = self.job.store.document(DOCUMENT_NAME);
        stored.ok().flatten().unwrap_or_default()
    }

    /// A hash of its settings and files. `tree_hash` is that of all the project's inputs.
    fn inputs(&self, check: &Check, watch: &TreeWatch, tree_hash: &str) -> String {
        let config = &check.config;
        let baselines = self.planned.baselines.as_ref();
        let baseline = baselines.and_then(|baselines| baselines.bytes.get(&check.id));
        let settings = format!("{config:?} {baseline:?}");
        if config.inputs.is_empty() {
            return digest([
                &settings,
                tree_hash,
                self.head.as_deref().unwrap_or_default(),
            ]);
        }
        let declared = PathIndex::new(config.inputs.iter().chain(&config.files).enumerate());
        let own_files = self.files_named_by(check, watch);
        let is_its_input = |path: &ProjectPath| declared.matches(path) || own_files.contains(path);
        digest([settings, watch.at_start().hash(is_its_input)])
    }

    /// Its scripts, tasks, settings and cases count, whatever `inputs` says.
    fn files_named_by(&self, check: &Check, watch: &TreeWatch) -> Vec<ProjectPath> {
        let config = &check.config;
        let folder = config.cwd.as_deref().unwrap_or_default();
        let cwd = std::path::Path::new(folder);
        let words = config.command.iter().chain(&config.negative).flatten();
        let cases = config.cases.iter().map(Into::into);
        let root = self.planned.workspace.root();
        let files = Files {
            paths: &Vec::from_iter(watch.at_start().files().map(|(path, _)| path.clone())),
            read: &|path| read_text(&root.join(path), path).ok(),
        };
        let commands = config.command.iter().chain(&config.negative);
        let sources =
            commands.flat_map(|command| sources_of(&files, folder, command).into_values());
        let paths = words.map(|word| cwd.join(word)).chain(cases);
        let paths = paths.chain(sources.map(|source| source.file.into()));
        paths
            .filter_map(|path| self.planned.workspace.relative(&path))
            .collect()
    }
}
