//! Opens a cycle: runs its suites, and records the baseline.

use std::collections::BTreeSet;

use super::carried_findings::{self, Carried};
use super::files::{Files, layouts_of};
use super::observe::{CurrentState, LoadedRun};
use super::state::{Baseline, Cycle, Kind, RunSnapshot, RunSnapshots, Standing};
use super::view::CycleView;
use super::{progress, receipt, with_advice};
use crate::analysis::guard::{Comparison, FileChange, Finding, ItemMatches, Rule, Version, ids};
use crate::base::store::{NewRun, Store};
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, ProjectPath, Result, RunKind, digest, random_hex, text,
};
use crate::base::workspace::config::Config;
use crate::base::workspace::{StoredTree, Workspace};
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::runners::{Survey, no_suites};
use crate::engine::testing::{choose_suites, match_name};

/// With one of these, a run says nothing of the project as it is.
const NO_BASELINE: &[ProblemCode] = &[
    ProblemCode::Cancelled,
    ProblemCode::Interrupted,
    ProblemCode::RunnerMissing,
    ProblemCode::Stale,
    ProblemCode::UnsupportedVersion,
];
/// Each one costs a call of git.
const MAX_UNCOMMITTED_FILES: usize = 500;

#[derive(Debug)]
pub struct StartRequest {
    pub goal: String,
    pub kind: Option<Kind>,
    pub tests: Vec<String>,
    pub suites: Vec<String>,
}

pub fn start(workspace: &Workspace, mut request: StartRequest) -> Result<StartedJob> {
    refuse_if_open(&Store::open_to_read(&workspace.state_dir())?)?;
    let mut survey = Survey::of(workspace, &Config::load(workspace)?)?;
    survey.require(workspace, &request.suites, &request.tests)?;
    choose_suites(workspace, &mut survey.suites, &request.suites)?;
    if !request.suites.is_empty() {
        // An alias stands for the whole suite that covers its package.
        request.suites = survey.suites.into_iter().map(|suite| suite.name).collect();
    }
    for name in request.tests.iter().filter(|name| !name.contains("::")) {
        workspace.confine("tests", name)?;
    }
    let store = Store::open(&workspace.state_dir())?;
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &digest([format!("{request:?}")]),
        record: &CycleView::default(),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        open(&job_workspace, job, request)
    })?;
    Ok(StartedJob { store, ticket })
}

fn refuse_if_open(store: &Store) -> Result<()> {
    let Some(cycle) = Cycle::if_open(store)? else {
        return Ok(());
    };
    let goal = text::clip(&cycle.goal, 200);
    Err(Problem::new(
        ProblemCode::CycleOpen,
        format!(
            "{} is {} since {:.10}: {goal}",
            cycle.id, cycle.standing, cycle.started
        ),
        "Call test_cycle with `resume` to go on, or with `discard` to drop it. Its open findings carry over.",
    ))
}

fn open(workspace: &Workspace, job: &Job, request: StartRequest) -> Result<()> {
    let store = &job.store;
    let current = CurrentState::observe(
        workspace,
        job,
        &request.suites,
        &StoredTree::default(),
        None,
    )?;
    let run = current.run.as_ref().ok_or_else(no_suites)?;
    if job.is_stopped() {
        return Ok(());
    }
    let baseline = baseline_of(workspace, store, &current, run, request.suites)?;
    let files = Files::new(store, &baseline)?;
    let red: BTreeSet<_> = baseline.red_cases().map(|(id, _)| id.clone()).collect();
    let mut required = BTreeSet::new();
    if request.tests.is_empty() {
        required = &red - &run.record.quarantined;
    }
    for name in &request.tests {
        required.extend(cases_named(workspace, &files, &baseline, name)?);
    }
    let previous = store.last_document::<Cycle>()?;
    let carried = carry_over(workspace, job, previous.as_ref(), &current)?;
    let default_kind = if required.is_empty() {
        Kind::Feature
    } else {
        Kind::Defect
    };
    let now = jiff::Timestamp::now();
    let cycle = Cycle {
        number: previous.map_or(1, |previous| previous.number + 1),
        id: format!("cycle-{}-{}", now.strftime("%Y%m%d"), random_hex(3)),
        goal: request.goal,
        kind: request.kind.unwrap_or(default_kind),
        standing: Standing::Open,
        started: format!("{now:.0}"),
        preexisting: red.difference(&required).cloned().collect(),
        required,
        differs_from_head: differing_from_head(workspace, &files, &baseline)?,
        routes: Vec::new(),
        reason: None,
        judgement: None,
        touched: BTreeSet::new(),
        open_cycle_numbers: carried.cycle_numbers,
        findings_at_start: carried.findings.clone(),
        open_findings: carried.findings,
        approved: Vec::new(),
        is_settled: false,
    };
    if job.is_stopped() {
        return Ok(());
    }
    store.atomically(|| {
        refuse_if_open(store)?;
        let first = RunSnapshot::new(&baseline.run_id, &baseline.tree, &baseline.tree);
        cycle.save(store)?;
        carried_findings::replace_baselines(store, &cycle, baseline, RunSnapshots(vec![first]))?;
        job.finish_with(&progress::view(workspace, store, &cycle)?)
    })?;
    receipt::update_marker(workspace, &cycle)
}

fn baseline_of(
    workspace: &Workspace,
    store: &Store,
    current: &CurrentState,
    run: &LoadedRun,
    chosen: Vec<String>,
) -> Result<Baseline> {
    let mut problems = run.summary.problems.iter();
    if let Some(problem) = problems.find(|problem| NO_BASELINE.contains(&problem.code)) {
        return Err(problem.clone());
    }
    let mut baseline = Baseline {
        tree: current.tree.clone(),
        chosen,
        suites: current.suites.clone(),
        programs: current.programs(workspace),
        run_id: run.run.id.clone(),
        cases: run.cases.clone(),
        coverage: current.config.coverage.clone(),
        mutation: current.config.mutation.clone(),
    };
    let files = Files::new(store, &baseline)?;
    let paths: Vec<_> = current.tree.paths().collect();
    baseline.cases =
        run.cases_with_unbuilt(&files, &current.tree, &paths, &layouts_of(&current.suites)?)?;
    Ok(baseline)
}

/// What earlier cycles left open, and a finding for one that the store has lost.
fn carry_over(
    workspace: &Workspace,
    job: &Job,
    previous: Option<&Cycle>,
    current: &CurrentState,
) -> Result<Carried> {
    let mut carried = Carried::default();
    if let Some(previous) = previous {
        carried =
            carried_findings::recheck(workspace, job, &previous.cycles_to_recheck(), current)?;
        carried.findings.extend(previous.findings_of_lost_cycles());
    }
    if let Some(id) = receipt::marked_as_open(workspace)
        && previous.is_none_or(|previous| previous.id != id)
    {
        let message = "it was open, and its baseline is no longer in the store";
        carried.findings.push(Finding {
            carried_from: Some(id),
            ..Finding::new(Rule::CycleLost, message)
        });
    }
    Ok(carried)
}

/// The baseline's cases that an id, a file or a folder stands for.
fn cases_named(
    workspace: &Workspace,
    files: &Files,
    baseline: &Baseline,
    name: &str,
) -> Result<Vec<CaseId>> {
    let mut found = Vec::new();
    if let Ok(place) = workspace.confine("tests", name) {
        for path in baseline
            .tree
            .paths()
            .filter(|path| path.below(&place).is_some())
        {
            found.extend(cases_in_file(files, baseline, path)?);
        }
    }
    // Naming a file does not ask for its skipped tests to run.
    found.retain(|id| baseline.cases[*id].outcome != Outcome::Skip);
    if !found.is_empty() {
        return Ok(found.into_iter().cloned().collect());
    }
    let known: Vec<_> = baseline.cases.keys().cloned().collect();
    let advice = "A test that you have yet to write need not be named.";
    let matching = match_name(name, &known).map_err(|problem| with_advice(problem, advice))?;
    Ok(matching.into_iter().cloned().collect())
}

/// The cases whose id names the file, and those that its tests declare.
fn cases_in_file<'a>(
    files: &Files,
    baseline: &'a Baseline,
    path: &ProjectPath,
) -> Result<Vec<&'a CaseId>> {
    let suites = &files.baseline_suites;
    let mut found = Vec::new();
    for suite in suites {
        if let Some(file) = suite.inside(path) {
            let own = CaseId::new(&suite.name, file);
            found.extend(
                ids::starting_with(&baseline.cases, &own)
                    .filter(|id| ids::is_or_is_within(id, &own)),
            );
        }
    }
    if let Some(version) = files.version(&baseline.tree, path)?
        && let Some(outline) = &version.outline
    {
        for test in outline.tests() {
            found.extend(ids::cases_of(suites, path, test, &baseline.cases));
        }
    }
    Ok(found)
}

/// Tests that were added, changed or removed since the last commit. Where no single test
/// differs, the file is named.
fn differing_from_head(
    workspace: &Workspace,
    files: &Files,
    baseline: &Baseline,
) -> Result<Vec<String>> {
    let mut differing = Vec::new();
    for path in workspace
        .git()
        .uncommitted_files()
        .iter()
        .take(MAX_UNCOMMITTED_FILES)
    {
        let role = files.role(path)?;
        let committed = workspace.git().text_at("HEAD", path);
        let change = FileChange {
            path: path.clone(),
            role,
            before: committed.map(|text| Version::parse(path, role, Some(text))),
            after: files.version(&baseline.tree, path)?,
        };
        if !change.touches_tests() {
            continue;
        }
        let matches = ItemMatches::of(&Comparison::of_files(std::slice::from_ref(&change)));
        let mut names: Vec<_> = matches
            .followed
            .iter()
            .filter(|pair| !pair.keeps_its_body())
            .map(|pair| &pair.old)
            .chain(&matches.added)
            .filter(|item| !item.is_helper())
            .map(|test| test.full_name())
            .collect();
        if names.is_empty() {
            names.push(path.to_string());
        }
        differing.extend(names);
    }
    Ok(differing)
}
