//! Plans a stage, and starts its run.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::audit::{audit, dead_glob};
use super::base::Base;
use super::budget::Baselines;
use super::catalog::{self, Check};
use super::check::Runner;
use super::gating::Gating;
use super::result::{CheckResult, GateVerdict, Gates, Stage};
use super::{lost_tests, plan};
use crate::jobs::{self, Ticket};
use crate::model::{Problem, Result, RunKind, digest, text};
use crate::runners::find_suites;
use crate::store::{NewRun, Store};
use crate::workspace::config::{Config, Layer};
use crate::workspace::{Workspace, is_scratch_file};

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
    let (config, tree) = (
        Config::load(workspace)?,
        LazyCell::new(|| workspace.snapshot()),
    );
    let files = || tree.files().map(|(path, _)| path);
    let mut gates = Gates {
        stage: request.stage,
        is_audit: request.audit,
        ..Gates::default()
    };
    if request.audit {
        let suites: Vec<_> = find_suites(workspace, &config)?
            .into_iter()
            .map(|suite| suite.name)
            .collect();
        gates.problems = audit(&config, &suites, &files().collect::<Vec<_>>());
        gates.problems.extend(config.checks.is_empty().then(|| {
            Problem::new(
                "no-checks",
                "there is no check",
                "`testloop init` writes a start.",
            )
        }));
        gates.verdict = Some(if gates.problems.is_empty() {
            GateVerdict::Passed
        } else {
            GateVerdict::Failed
        });
        return Ok(Started::Answered(gates.into()));
    }
    let base = Base::find(workspace, &config, request.stage, request.base.as_deref())?;
    // The release stage runs the base's tests, and sees for itself which are gone.
    let changed = base.as_ref().filter(|_| request.stage != Stage::Release);
    let mut changed = changed
        .map(|it| workspace.changed_since(&it.commit))
        .transpose()?;
    let mut base_config = Config::default();
    if let Some(base) = base {
        gates.reviews = base.reviews(workspace, &config, &tree);
        if let Some(changed) = changed.as_ref().filter(|_| !request.plan_only) {
            gates
                .reviews
                .extend(lost_tests::since(workspace, &base.commit, changed));
        }
        changed.take_if(|_| request.stage != Stage::Premerge);
        let has_changes = match (&changed, request.stage) {
            (Some(changed), _) => Some(!changed.is_empty()),
            (_, Stage::Release) if request.base.is_none() => {
                Some(!workspace.uncommitted_files().is_empty())
            }
            _ => None,
        };
        gates
            .problems
            .extend(has_changes.and_then(|it| base.blind_spot(workspace, it)));
        base_config = base.config.unwrap_or_default();
        (gates.base, gates.base_name) = (Some(base.commit), Some(base.name));
    }

    let plan = plan::plan(
        &config,
        request.stage,
        changed.as_deref().unwrap_or_default(),
    );
    (gates.changed_files, gates.unmapped) = (changed.as_ref().map(Vec::len), plan.unmapped);
    gates.problems.extend(plan.problems);
    gates.left_out = config.checks.len() - plan.chosen.len();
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
        (
            check.config.layer,
            check.config.serial || check.config.suite.is_some(),
        )
    });
    gates.partial = narrow(&mut checks, &request)?;
    if gates.partial.is_some() && checks.iter().all(|(it, _)| it.config.layer != Layer::Smoke) {
        gates.warnings.push("this part has no smoke.".to_owned());
    }
    let is_edited = |file: &&String| changed.iter().any(|all| all.binary_search(file).is_ok());
    let edited: Vec<_> = checks
        .iter()
        .flat_map(|(it, _)| &it.file)
        .filter(is_edited)
        .collect();
    if !edited.is_empty() {
        gates.warnings.push(format!(
            "the change brings its own {}.",
            text::some_of(&edited, 3)
        ));
    }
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
        .map(|it| {
            (
                format!("the check {}", it.id),
                catalog::demands(&config, &it.config),
            )
        })
        .collect();
    let (store, tree, baselines) = (
        Store::open(&workspace.state_dir())?,
        (*tree).clone(),
        Baselines::load(workspace)?,
    );
    gates.tree_hash = Some(tree.hash(|_| true));
    let outputs = config.output_globs()?;
    let key = digest([
        format!("{request:?}"),
        tree.hash(|path| !is_scratch_file(path) && !outputs.is_match(path)),
    ]);
    let (new, own_workspace) = (
        NewRun {
            kind: RunKind::Gates,
            request_key: &key,
            record: &gates.clone(),
        },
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
        let gating = Gating {
            runner,
            job,
            config: &config,
            gates,
            sizes: Baselines::default(),
        };
        gating.run(&checks, &base_config, &tree)
    })?;
    Ok(Started::Running(store, ticket))
}

/// Keeps the smokes that the tags and the shard name, and says how it did.
fn narrow(checks: &mut Vec<(Check, String)>, request: &GateRequest) -> Result<Option<String>> {
    if request.tags.is_empty() && request.shard.is_none() {
        return Ok(None);
    }
    let is_smoke = |check: &Check| check.config.layer == Layer::Smoke;
    let known: BTreeSet<_> = checks
        .iter()
        .filter(|(it, _)| is_smoke(it))
        .flat_map(|(it, _)| &it.config.tags)
        .collect();
    if let Some(tag) = request.tags.iter().find(|tag| !known.contains(tag)) {
        let remedy = match known.is_empty() {
            true => "Leave it out: no smoke has `tags`.".to_owned(),
            false => format!(
                "The tags are: {}.",
                text::some_of(&Vec::from_iter(known), 20)
            ),
        };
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
    Ok(Some(
        words.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ))
}
