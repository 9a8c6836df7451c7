//! Plans a stage, and starts its run.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::audit::{audit, dead_glob};
use super::budget::Baselines;
use super::catalog::{self, Check};
use super::check::Runner;
use super::gating::Gating;
use super::result::{CheckResult, GateVerdict, Gates, Stage};
use super::{plan, review};
use crate::jobs::{self, Ticket};
use crate::model::{Problem, Result, RunKind, digest, text};
use crate::runners::find_suites;
use crate::store::{NewRun, Store};
use crate::workspace::config::{Config, FILE_NAME, Layer};
use crate::workspace::{PathIndex, Workspace, is_source_file, parse_toml};

const USUAL_BASES: &[&str] = &["origin/HEAD", "origin/main", "origin/master", "main", "master"];
const RELEASE_ID: &str = "release-baseline";

#[derive(Debug)]
pub struct GateRequest {
    pub stage: Stage,
    pub base: Option<String>,
    pub plan_only: bool,
    pub audit: bool,
    pub tags: Vec<String>,
    /// Which part, from 1, of how many.
    pub shard: Option<(usize, usize)>,
    pub update_budgets: bool,
}

pub enum Started {
    /// A plan or an audit.
    Answered(Box<Gates>),
    Running(Store, Ticket),
}

pub fn start(workspace: &Workspace, request: GateRequest) -> Result<Started> {
    let (config, tree) = (Config::load(workspace)?, LazyCell::new(|| workspace.snapshot()));
    let files = || tree.files().map(|(path, _)| path);
    let mut gates = Gates { stage: request.stage, is_audit: request.audit, ..Gates::default() };
    if request.audit {
        let suites: Vec<_> =
            find_suites(workspace, &config)?.into_iter().map(|suite| suite.name).collect();
        gates.problems = audit(&config, &suites, &files().collect::<Vec<_>>());
        gates.problems.extend(config.checks.is_empty().then(|| {
            Problem::new("no-checks", "there is no check", "`testloop init` writes a start.")
        }));
        gates.verdict =
            Some(if gates.problems.is_empty() { GateVerdict::Passed } else { GateVerdict::Failed });
        return Ok(Started::Answered(gates.into()));
    }
    gates.base = base_of(workspace, &config, &request)?;
    let changed = gates
        .base
        .as_ref()
        .filter(|_| request.stage == Stage::Premerge)
        .map(|it| workspace.changed_since(it))
        .transpose()?;
    let base_config = gates.base.as_ref().and_then(|commit| workspace.text_at(commit, FILE_NAME));
    let base_config = base_config.map(|text| parse_toml::<Config>(&text, FILE_NAME)).transpose();
    let base_config = base_config
        .map_err(|_| gates.reviews.push(format!("the base's {FILE_NAME} cannot be read")))
        .unwrap_or_default()
        .unwrap_or_default();
    let is_in_use = |glob: &String| {
        Some(PathIndex::of(std::slice::from_ref(glob)))
            .is_some_and(|it| files().any(|file| it.matches(file)))
    };
    gates.reviews.extend(review::losses(&base_config, &config, is_in_use));

    let plan = plan::plan(&config, request.stage, changed.as_deref().unwrap_or_default());
    (gates.changed_files, gates.unmapped, gates.problems) =
        (changed.as_ref().map(Vec::len), plan.unmapped, plan.problems);
    let mut checks = Vec::new();
    for (name, reason) in plan.chosen {
        let own = &config.checks[name];
        let expanded = catalog::expand(name, own, files);
        gates.problems.extend(
            own.glob
                .iter()
                .filter(|_| expanded.is_empty())
                .map(|glob| dead_glob(&format!("the check {name}"), glob)),
        );
        checks.extend(expanded.into_iter().map(|check| (check, reason.clone())));
    }
    checks.sort_by_key(|(check, _)| {
        (check.config.layer, check.config.serial || check.config.suite.is_some())
    });
    gates.partial = narrow(&mut checks, &request)?;
    let planned = |(check, reason): &(Check, String)| {
        CheckResult::planned(
            &check.id,
            check.config.layer,
            reason.clone(),
            check.config.is_advisory(),
        )
    };
    gates.checks = checks.iter().map(planned).collect();
    if request.stage == Stage::Release {
        gates.checks.push(CheckResult::planned(
            RELEASE_ID,
            Layer::Release,
            "the release stage compares with the base".to_owned(),
            false,
        ));
    }
    if request.plan_only {
        return Ok(Started::Answered(gates.into()));
    }

    let checks: Vec<_> = checks.into_iter().map(|(check, _)| check).collect();
    gates.basis = checks
        .iter()
        .map(|it| (format!("the check {}", it.id), catalog::demands(&config, &it.config)))
        .collect();
    let (store, tree, baselines) =
        (Store::open(&workspace.state_dir())?, (*tree).clone(), Baselines::load(workspace)?);
    gates.tree_hash = Some(tree.hash(|_| true));
    let key = digest([format!("{request:?}"), tree.hash(is_source_file)]);
    let (new, own_workspace) = (
        NewRun { kind: RunKind::Gates, request_key: &key, record: &gates.clone() },
        workspace.clone(),
    );
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let baselines = Some(&baselines).filter(|_| !request.update_budgets);
        let runner = Runner {
            workspace: &own_workspace,
            original: None,
            dir: &job.dir,
            stop: &job.stop,
            baselines,
        };
        let gating = Gating { runner, job, config: &config, gates, sizes: Baselines::default() };
        gating.run(&checks, &base_config, &tree)
    })?;
    Ok(Started::Running(store, ticket))
}

/// The commit at which the change began. The pr and full stages can do without.
fn base_of(
    workspace: &Workspace,
    config: &Config,
    request: &GateRequest,
) -> Result<Option<String>> {
    let find = || {
        let commit = match request.base.as_ref().or(config.gates.base.as_ref()) {
            Some(named) => workspace.resolve_revision(named)?,
            None => {
                USUAL_BASES.iter().find_map(|it| workspace.resolve_revision(it).ok()).map_or_else(
                    || {
                        workspace.resolve_revision("HEAD").and(Err(Problem::new(
                            "unknown-revision",
                            "there is no main or master branch to measure from",
                            "Pass `base`.",
                        )))
                    },
                    Ok,
                )?
            }
        };
        if request.stage == Stage::Release { Ok(commit) } else { workspace.merge_base(&commit) }
    };
    match request.stage {
        Stage::Pr if request.base.is_none() => Ok(None),
        Stage::Full if request.base.is_none() => Ok(find().ok()),
        _ => find().map(Some),
    }
}

/// Keeps the smokes that the tags and the shard name, and says how it did.
fn narrow(checks: &mut Vec<(Check, String)>, request: &GateRequest) -> Result<Option<String>> {
    if request.tags.is_empty() && request.shard.is_none() {
        return Ok(None);
    }
    let is_smoke = |check: &Check| check.config.layer == Layer::Smoke;
    let known: BTreeSet<_> =
        checks.iter().filter(|(it, _)| is_smoke(it)).flat_map(|(it, _)| &it.config.tags).collect();
    if let Some(tag) = request.tags.iter().find(|tag| !known.contains(tag)) {
        let remedy = format!("The tags are: {}.", text::some_of(&Vec::from_iter(known), 20));
        return Err(Problem::bad_argument(
            "tags",
            format!("has `{}`, which no smoke has", text::clip(tag, 80)),
            remedy,
        ));
    }
    let (mut place, (part, parts)) = (0, request.shard.unwrap_or((1, 1)));
    checks.retain(|(check, _)| {
        let is_tagged = is_smoke(check)
            && (request.tags.is_empty()
                || check.config.tags.iter().any(|it| request.tags.contains(it)));
        place += usize::from(is_tagged);
        !is_smoke(check) || is_tagged && (place - 1) % parts == part - 1
    });
    let words = [
        (!request.tags.is_empty()).then(|| format!("tags {}", request.tags.join(", "))),
        request.shard.map(|_| format!("shard {part}/{parts}")),
    ];
    Ok(Some(words.into_iter().flatten().collect::<Vec<_>>().join("; ")))
}
