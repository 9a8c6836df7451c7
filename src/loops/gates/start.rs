//! Turns a request into the checks of a stage, and starts the job that runs them.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use tracing::debug;

use super::audit::dead_glob;
use super::base::Base;
use super::budget::Baselines;
use super::expand::{Check, expand_glob, settings_hash};
use super::result::{CheckResult, GateRun, Stage};
use super::run::{self, PlannedRun};
use super::{Guard, plan};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProjectPath, Result, RunKind, digest, text};
use crate::base::workspace::config::{Config, Layer};
use crate::base::workspace::{PathIndex, Snapshot, Workspace};
use crate::engine::ci::Ci;
use crate::engine::inputs::{Inputs, TreeWatch};
use crate::engine::jobs::{self, JobOrAnswer, StartedJob};

/// The release stage's comparison with the base is listed as a check of this name.
const RELEASE_ID: &str = "release-baseline";

#[derive(Debug)]
pub struct GateRequest {
    pub stage: Stage,
    pub base: Option<String>,
    pub plan_only: bool,
    pub tags: Vec<String>,
    pub shard: Option<Shard>,
    pub update_budgets: bool,
}

/// One of several parts of the smokes, which are dealt out to the parts in turn.
#[derive(Debug, Clone, Copy)]
pub struct Shard {
    /// From 1.
    number: usize,
    count: usize,
}

impl Shard {
    /// Reads `NUMBER/COUNT`.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, count) = text.split_once('/')?;
        let number = number.trim().parse().ok()?;
        let count = count.trim().parse().ok()?;
        (1..=count)
            .contains(&number)
            .then_some(Self { number, count })
    }

    fn holds(self, index: usize) -> bool {
        index % self.count == self.number - 1
    }
}

/// The project's files, hashed on first use: most plans need none of them.
pub struct LazyTree<'a> {
    workspace: &'a Workspace,
    snapshot: OnceCell<Snapshot>,
}

impl LazyTree<'_> {
    pub fn get(&self) -> &Snapshot {
        self.snapshot.get_or_init(|| self.workspace.snapshot())
    }

    pub fn has_match(&self, glob: &String) -> bool {
        PathIndex::has_match(glob, self.get().files().map(|(file, _)| file))
    }
}

struct ChosenCheck {
    check: Check,
    reason: String,
}

struct Planner<'a> {
    workspace: &'a Workspace,
    request: GateRequest,
    config: Config,
    tree: LazyTree<'a>,
    record: GateRun,
}

pub fn start(
    workspace: &Workspace,
    ci: &mut Ci,
    guard: Guard,
    request: GateRequest,
) -> Result<JobOrAnswer<GateRun, StartedJob>> {
    let own_config = Config::of_file(workspace)?;
    let stage = request.stage;
    let base = Base::find(workspace, ci, &own_config, stage, request.base.as_deref())?;
    // The base of a release is an earlier release, whose settings are history.
    let workspace = &match &base {
        Some(base) if stage != Stage::Release => ci.hold_to(workspace, &base.commit)?,
        _ => workspace.clone(),
    };
    let mut planner = Planner {
        workspace,
        config: Config::load(workspace)?,
        tree: LazyTree {
            workspace,
            snapshot: OnceCell::new(),
        },
        record: GateRun {
            stage: request.stage,
            ..GateRun::default()
        },
        request,
    };
    let diff = match &base {
        Some(base) => planner.compare_with(base, &own_config)?,
        None => Vec::new(),
    };
    if base.is_none() && ci.has_event() {
        let warning = "this clone lacks the base, so neither the guard nor the base's settings apply. Pass `--fetch`.";
        planner.record.warnings.push(warning.to_owned());
    }
    let checks = planner.choose_checks(&diff)?;
    if planner.request.plan_only {
        return Ok(JobOrAnswer::Answer(planner.record));
    }
    let base_config = base.and_then(|base| base.config).unwrap_or_default();
    let job = planner.start_job(checks, base_config, guard)?;
    Ok(JobOrAnswer::Job(job))
}

impl Planner<'_> {
    /// Records what the change takes away from the gates. Returns the changed files that choose
    /// checks, which only the premerge stage has.
    fn compare_with(&mut self, base: &Base, own_config: &Config) -> Result<Vec<ProjectPath>> {
        let workspace = self.workspace;
        self.record.base = Some(base.commit.clone());
        self.record.base_name = Some(base.name.clone());
        self.record.reviews = base.reviews(workspace, own_config, &self.tree);

        // The release stage runs the base's tests, and sees for itself which are gone.
        if self.request.stage == Stage::Release {
            if self.request.base.is_none() {
                let has_changes = !workspace.git().uncommitted_files().is_empty();
                let blind_spot = base.blind_spot(workspace, has_changes);
                self.record.problems.extend(blind_spot);
            }
            return Ok(Vec::new());
        }
        if self.request.stage != Stage::Premerge {
            return Ok(Vec::new());
        }
        let changed = workspace.git().changed_since(&base.commit)?;
        let blind_spot = base.blind_spot(workspace, !changed.is_empty());
        self.record.problems.extend(blind_spot);
        self.record.changed_files = Some(changed.len());
        Ok(changed)
    }

    /// The checks in the order in which they run. The record lists them in the same order.
    fn choose_checks(&mut self, diff: &[ProjectPath]) -> Result<Vec<Check>> {
        let mut chosen = self.expand_plan(diff);
        chosen.sort_by_key(|chosen| (chosen.check.config.layer, chosen.check.is_serial()));
        if !self.request.tags.is_empty() || self.request.shard.is_some() {
            self.narrow_smokes(&mut chosen)?;
        }
        let mut checks = Vec::new();
        for ChosenCheck { check, reason } in chosen {
            debug!(check = check.id, reason, "chose a check");
            self.record.checks.push(CheckResult {
                advisory: check.config.is_advisory(),
                ..CheckResult::planned(&check.id, check.config.layer, &reason)
            });
            checks.push(check);
        }
        if self.request.stage == Stage::Release {
            self.record.checks.push(CheckResult::planned(
                RELEASE_ID,
                Layer::Release,
                "the release stage compares with the base",
            ));
        }
        self.warn_of_edited_checks(&checks, diff);
        Ok(checks)
    }

    fn expand_plan(&mut self, diff: &[ProjectPath]) -> Vec<ChosenCheck> {
        let plan = plan::plan(&self.config, self.request.stage, diff);
        self.record.unmapped = plan.unmapped;
        self.record.problems.extend(plan.problems);
        self.record.left_out = self.config.checks.len() - plan.chosen.len();
        let mut chosen = Vec::new();
        for (name, reason) in plan.chosen {
            let config = &self.config.checks[name];
            // With a mistyped input, an edit would not make the check run again.
            for glob in config
                .inputs
                .iter()
                .filter(|glob| !self.tree.has_match(glob))
            {
                self.record
                    .problems
                    .push(dead_glob(&format!("the check {name}"), glob));
            }
            let Some(glob) = &config.glob else {
                let check = Check::named(name, config);
                chosen.push(ChosenCheck { check, reason });
                continue;
            };
            let checks = expand_glob(name, config, glob, self.tree.get());
            if checks.is_empty() {
                let problem = dead_glob(&format!("the check {name}"), glob);
                self.record.problems.push(problem);
            }
            chosen.extend(checks.into_iter().map(|check| ChosenCheck {
                check,
                reason: reason.clone(),
            }));
        }
        chosen
    }

    /// Keeps only the smokes that the tags and the shard name.
    fn narrow_smokes(&mut self, chosen: &mut Vec<ChosenCheck>) -> Result<()> {
        let mut filters = Vec::new();
        let tags = &self.request.tags;
        if !tags.is_empty() {
            require_known_tags(tags, chosen)?;
            chosen.retain(|ChosenCheck { check, .. }| {
                !check.is_smoke() || check.config.tags.iter().any(|tag| tags.contains(tag))
            });
            filters.push(format!("tags {}", tags.join(", ")));
        }
        if let Some(shard) = self.request.shard {
            let mut smokes_seen = 0;
            chosen.retain(|chosen| {
                if !chosen.check.is_smoke() {
                    return true;
                }
                let is_in_shard = shard.holds(smokes_seen);
                smokes_seen += 1;
                is_in_shard
            });
            filters.push(format!("shard {}/{}", shard.number, shard.count));
        }
        self.record.partial = Some(filters.join("; "));
        if !chosen.iter().any(|chosen| chosen.check.is_smoke()) {
            let warning = "this part has no smoke.".to_owned();
            self.record.warnings.push(warning);
        }
        Ok(())
    }

    /// A change that edits a check's file has a say in how it is judged. `diff` is sorted.
    fn warn_of_edited_checks(&mut self, checks: &[Check], diff: &[ProjectPath]) {
        let edited: Vec<_> = checks
            .iter()
            .filter_map(|check| check.file.as_ref())
            .filter(|file| diff.binary_search(file).is_ok())
            .collect();
        if !edited.is_empty() {
            self.record.warnings.push(format!(
                "the change brings its own {}.",
                text::some_of(&edited, 3)
            ));
        }
    }

    fn start_job(
        self,
        checks: Vec<Check>,
        base_config: Config,
        guard: Guard,
    ) -> Result<StartedJob> {
        let store = Store::open(&self.workspace.state_dir())?;
        let tree = self.tree.get().clone();
        let baselines = Baselines::load(self.workspace)?;
        let inputs = Inputs::load(&self.config, &store, RunKind::Gates)?;
        let request_key = digest([format!("{:?}", self.request), inputs.job_key(&tree)]);
        let watch = TreeWatch::new(inputs, tree);

        let mut record = self.record;
        record.tree_hash = Some(watch.tree_hash());
        for check in &checks {
            let hash = settings_hash(&self.config, &check.config);
            record.basis.insert(format!("the check {}", check.id), hash);
        }
        let new_run = NewRun {
            kind: RunKind::Gates,
            request_key: &request_key,
            record: &record.clone(),
        };
        let planned = PlannedRun {
            workspace: self.workspace.clone(),
            config: self.config,
            base_config,
            guard,
            checks,
            baselines: (!self.request.update_budgets).then_some(baselines),
        };
        let ticket = jobs::start(self.workspace, &store, &new_run, move |job| {
            run::run(job, &planned, record, watch)
        })?;
        Ok(StartedJob { store, ticket })
    }
}

fn require_known_tags(tags: &[String], chosen: &[ChosenCheck]) -> Result<()> {
    let known: BTreeSet<_> = chosen
        .iter()
        .filter(|chosen| chosen.check.is_smoke())
        .flat_map(|chosen| &chosen.check.config.tags)
        .collect();
    let Some(unknown) = tags.iter().find(|tag| !known.contains(tag)) else {
        return Ok(());
    };
    let remedy = if known.is_empty() {
        "Leave it out: no smoke has `tags`.".to_owned()
    } else {
        let known = text::some_of(&Vec::from_iter(known), 20);
        format!("The tags are: {known}.")
    };
    Err(Problem::bad_argument(
        "tags",
        format!("has `{}`, which no smoke has", text::clip(unknown, 80)),
        remedy,
    ))
}
