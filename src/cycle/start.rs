//! Opens a cycle: runs its suites, and records the baseline.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::Files;
use super::finding::{Finding, Rule};
use super::guard::pairs::Pairs;
use super::guard::{Cases, Comparison, FileChange, Version, ids};
use super::observe::Present;
use super::state::{Baseline, Cycle, Kind, Sighting, Sightings, Standing};
use super::status::CycleView;
use super::{carry, receipt};
use crate::execution::{choose_suites, match_name};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Result, RunKind, case_id, digest, random_hex, text};
use crate::runners::find_suites;
use crate::store::{NewRun, Store};
use crate::syntax::{Outline, UnitKind};
use crate::workspace::config::Config;
use crate::workspace::{Frozen, Workspace};

/// With one of these, a run says nothing of the project as it is.
const NO_BASELINE: &[&str] = &["cancelled", "interrupted", "runner-missing", "stale"];

#[derive(Debug)]
pub struct StartRequest {
    pub goal: String,
    pub kind: Option<Kind>,
    pub tests: Vec<String>,
    pub suites: Vec<String>,
}

pub fn start(workspace: &Workspace, request: StartRequest) -> Result<(Store, Ticket)> {
    refuse_if_open(&Store::open_to_read(&workspace.state_dir())?)?;
    choose_suites(
        &mut find_suites(workspace, &Config::load(workspace)?)?,
        &request.suites,
    )?;
    for name in request.tests.iter().filter(|name| !name.contains("::")) {
        workspace.confine("tests", name)?;
    }
    let (store, own_workspace) = (Store::open(&workspace.state_dir())?, workspace.clone());
    let key = digest([format!("{request:?}")]);
    let new = NewRun {
        kind: RunKind::Cycle,
        request_key: &key,
        record: &CycleView::default(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        open(&own_workspace, job, request)
    })?;
    Ok((store, ticket))
}

fn refuse_if_open(store: &Store) -> Result<()> {
    Cycle::if_open(store)?.map_or(Ok(()), |cycle| {
        Err(Problem::new(
            "cycle-open",
            format!("{} is {} since {:.10}: {}", cycle.id, cycle.standing, cycle.started, text::clip(&cycle.goal, 200)),
            "Call test_cycle with `resume` to go on, or with `discard` to drop it. Its open findings carry over.",
        ))
    })
}

fn open(workspace: &Workspace, job: &Job, request: StartRequest) -> Result<()> {
    let store = &job.store;
    let present = Present::observe(workspace, job, &request.suites, (&Frozen::default(), None))?;
    let run = present.run.as_ref().ok_or_else(crate::runners::no_suites)?;
    if job.is_stopped() {
        return Ok(());
    }
    if let Some(problem) = run
        .summary
        .problems
        .iter()
        .find(|it| NO_BASELINE.contains(&it.code.as_str()))
    {
        return Err(problem.clone());
    }
    let mut baseline = Baseline {
        tree: present.tree.clone(),
        chosen: request.suites,
        suites: present.suites.clone(),
        programs: present.programs(workspace),
        run_id: run.run.id.clone(),
        cases: run.cases.clone(),
        coverage: present.config.coverage.clone(),
        mutation: present.config.mutation.clone(),
    };
    let everything = (&present.tree, &present.tree.paths().collect());
    let cases = run.with_unbuilt(&Files::new(store, &baseline), everything, &present.suites)?;
    baseline.cases = cases;
    let files = Files::new(store, &baseline);

    let is_red = |id: &&String| baseline.cases[*id].outcome.is_red();
    let red: BTreeSet<_> = baseline.cases.keys().filter(is_red).cloned().collect();
    let mut required = if request.tests.is_empty() {
        &red - &run.record.quarantined
    } else {
        BTreeSet::new()
    };
    for name in &request.tests {
        required.extend(named(workspace, &files, &baseline, name)?);
    }
    let earlier = store.last_document::<Cycle>()?;
    let (inherited, mut carried) = carry::open_findings(
        (workspace, job),
        earlier.iter().flat_map(Cycle::legacy),
        &present,
    )?;
    carried.extend(
        earlier
            .iter()
            .flat_map(|it| &it.carried)
            .filter(|it| it.rule == Rule::CycleLost)
            .cloned(),
    );
    carried.extend(
        receipt::marked_as_open(workspace)
            .filter(|id| earlier.as_ref().is_none_or(|it| it.id != *id))
            .map(|id| {
                let finding = Finding::new(
                    Rule::CycleLost,
                    "it was open, and its baseline is no longer in the store",
                );
                Finding {
                    carried_from: Some(id),
                    ..finding
                }
            }),
    );
    let now = jiff::Timestamp::now();
    let cycle = Cycle {
        number: earlier.map_or(1, |it| it.number + 1),
        id: format!("cycle-{}-{}", now.strftime("%Y%m%d"), random_hex(3)),
        goal: request.goal,
        kind: request.kind.unwrap_or(if required.is_empty() {
            Kind::Feature
        } else {
            Kind::Defect
        }),
        standing: Standing::Open,
        started: format!("{now:.0}"),
        preexisting: red.difference(&required).cloned().collect(),
        required,
        differs_from_head: differing_from_head(workspace, &files, &baseline)?,
        routes: Vec::new(),
        reason: None,
        judgement: None,
        touched: BTreeSet::new(),
        inherited,
        came_with: carried.clone(),
        carried,
        approved: Vec::new(),
        is_settled: false,
    };
    if job.is_stopped() {
        return Ok(());
    }
    store.atomically(|| {
        refuse_if_open(store)?;
        let first = Sighting::new(&baseline.run_id, &baseline.tree, &baseline.tree);
        cycle.save(store)?;
        carry::forget_all_but(store, &cycle, (&baseline, &Sightings(vec![first])))?;
        job.finish_with(&CycleView::of_open(workspace, store, &cycle)?)
    })?;
    receipt::mark_as_open(workspace, Some(&cycle.id))
}

/// The baseline's cases that an id, a file or a folder stands for.
fn named(
    workspace: &Workspace,
    files: &Files,
    baseline: &Baseline,
    name: &str,
) -> Result<Vec<String>> {
    let place = workspace
        .confine("tests", name)
        .ok()
        .filter(|it| workspace.root().join(it).exists());
    let mut found = Vec::new();
    for path in baseline.tree.paths().filter(|path| {
        place
            .as_ref()
            .is_some_and(|it| Path::new(path).starts_with(it))
    }) {
        for (suite, file) in baseline
            .suites
            .iter()
            .filter_map(|it| Some((it, ids::inside(it, path)?)))
        {
            let own = case_id(&suite.name, file);
            found.extend(
                ids::starting_with(&baseline.cases, &own)
                    .filter(|id| *id == own || crate::model::is_within(id, &own)),
            );
        }
        let version = files.version(&baseline.tree, path)?;
        for unit in version
            .iter()
            .filter_map(|it| it.outline.as_ref())
            .flat_map(Outline::tests)
        {
            found.extend(ids::of_unit(&baseline.suites, path, unit, &baseline.cases));
        }
    }
    // Naming a file does not ask for its skipped tests to run.
    found.retain(|id| baseline.cases[*id].outcome != crate::model::Outcome::Skip);
    if !found.is_empty() {
        return Ok(found.into_iter().map(str::to_owned).collect());
    }
    let known: Vec<_> = baseline.cases.keys().cloned().collect();
    let remedy = |it: &Problem| {
        format!(
            "{} A test that you have yet to write need not be named.",
            it.remedy
        )
    };
    let ids = match_name(name, &known).map_err(|it| Problem {
        remedy: remedy(&it),
        ..it
    })?;
    Ok(ids.into_iter().cloned().collect())
}

/// Tests that were added, changed or removed since the last commit. Where no single test
/// differs, the file is named.
fn differing_from_head(
    workspace: &Workspace,
    files: &Files,
    baseline: &Baseline,
) -> Result<Vec<String>> {
    let mut differing = Vec::new();
    for path in workspace.uncommitted_files().into_iter().take(500) {
        let role = files.role(&path)?;
        let before = workspace.text_at("HEAD", &path).map(|text| {
            let outline = Outline::of(&path, &text, role.is_for_tests());
            Version {
                text: Some(text),
                outline,
            }
            .into()
        });
        let change = [FileChange {
            after: files.version(&baseline.tree, &path)?,
            path,
            role,
            before,
        }];
        if !change[0].touches_tests() {
            continue;
        }
        let none = Cases::new();
        let pairs = Pairs::of(&Comparison {
            changes: &change,
            suites: &[],
            before: &none,
            after: &none,
        });
        let changed = pairs.followed.iter().filter(|it| {
            it.new
                .is_none_or(|new| new.unit.fingerprint != it.old.unit.fingerprint)
        });
        let units = changed
            .map(|pair| pair.old.unit)
            .chain(pairs.added.iter().map(|new| new.unit));
        let names = units
            .filter(|unit| unit.kind != UnitKind::Helper)
            .map(|it| format!("{}::{}", change[0].path, it.name));
        let names: Vec<_> = names.collect();
        differing.extend(if names.is_empty() {
            vec![change[0].path.clone()]
        } else {
            names
        });
    }
    Ok(differing)
}
