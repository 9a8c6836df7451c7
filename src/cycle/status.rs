//! Where a cycle stands, and what comes next.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::files::{Files, freeze};
use super::finding::{CycleVerdict, Finding};
use super::guard::pairs::Pairs;
use super::guard::{Cases, Comparison, FileChange, harness, ids, weakening};
use super::observe::Observed;
use super::state::{Baseline, Cycle, Decision, Judgement, Kind, Standing};
use super::{HONEST_EXIT, receipt};
use crate::execution::classify;
use crate::model::{Outcome, Problem, Result, word_enum};
use crate::store::Store;
use crate::triage::Class;
use crate::workspace::{Frozen, Workspace};

/// How many of a cycle's latest runs are read for its red cases.
const RUNS_READ: usize = 20;

word_enum!(Phase {
    /// No case shows the missing behaviour yet.
    Determine = "determine",
    /// The files have changed since the last run.
    Execute = "execute",
    /// A red case needs a diagnosis.
    Analyse = "analyse",
    Adapt = "adapt",
    /// Nothing is known to be red.
    Finish = "finish",
    Blocked = "blocked",
    Closed = "closed",
    Discarded = "discarded",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CycleView {
    /// Null for a branch, and while a start is running.
    pub cycle_id: Option<String>,
    pub goal: String,
    pub kind: Option<Kind>,
    pub phase: Option<Phase>,
    /// For a branch: the commit that it is compared with.
    pub base: Option<String>,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub required: Vec<String>,
    /// Red at the start, and not required.
    pub preexisting: Vec<String>,
    /// Tests that already differed from the last commit at the start.
    pub differs_from_head: Vec<String>,
    pub red: Vec<Waiting>,
    /// Why the latest run is incomplete.
    pub problems: Vec<Problem>,
    /// Why it was blocked or discarded.
    pub reason: Option<String>,
    /// How many findings a person has approved.
    pub approved: usize,
    pub receipt: Option<String>,
    pub next_step: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    pub id: String,
    pub failure: String,
    pub waiting_for: String,
}

/// The open cycle, or else the latest.
pub fn status(workspace: &Workspace, store: &Store) -> Result<CycleView> {
    match store.last_document::<Cycle>()? {
        Some(cycle) if cycle.standing == Standing::Open => {
            CycleView::of_open(workspace, store, &cycle)
        }
        Some(cycle) => Ok(CycleView {
            receipt: Some(receipt::path(&cycle)),
            ..CycleView::of_judged(&cycle)
        }),
        None => Cycle::open(store).map(|cycle| CycleView::of_judged(&cycle)),
    }
}

/// The newest cycles, each as it was last judged.
pub fn latest(store: &Store, most: u32) -> Result<Vec<CycleView>> {
    let newest = store
        .last_document::<Cycle>()?
        .map_or(0, |cycle| cycle.number);
    let view = |number| Cycle::numbered(store, number).map(|cycle| CycleView::of_judged(&cycle));
    (1..=newest).rev().take(most as usize).map(view).collect()
}

/// Whether the latest cycle ended with findings that no person has accepted.
pub fn awaits_review(store: &Store) -> Result<bool> {
    let latest = store
        .last_document::<Cycle>()?
        .filter(|it| !it.is_open() && !it.is_settled);
    Ok(latest
        .and_then(|it| it.judgement)
        .is_some_and(|it| !it.findings.is_empty()))
}

/// The open cycle in brief. It reads no file.
pub fn open_status(store: &Store) -> Result<Option<CycleView>> {
    Ok(Cycle::if_open(store)?.map(|cycle| match cycle.standing {
        Standing::Open => CycleView {
            next_step: "test_cycle with `status` says what is left, and `finish` judges it."
                .to_owned(),
            ..CycleView::bare(&cycle)
        },
        _ => CycleView {
            judgement: Judgement::default(),
            ..CycleView::of_judged(&cycle)
        },
    }))
}

impl CycleView {
    fn bare(cycle: &Cycle) -> Self {
        Self {
            cycle_id: Some(cycle.id.clone()),
            goal: cycle.goal.clone(),
            kind: Some(cycle.kind),
            required: cycle.required.iter().cloned().collect(),
            preexisting: cycle.preexisting.clone(),
            differs_from_head: cycle.differs_from_head.clone(),
            reason: cycle.reason.clone(),
            approved: cycle.approved.len(),
            ..Self::default()
        }
    }

    pub(super) fn of_judged(cycle: &Cycle) -> Self {
        let mut judgement = cycle.judgement.clone().unwrap_or_default();
        let review = match judgement.assertions_changed {
            true => {
                "review the new and changed assertions for falsifiability: would each fail if the code were wrong? Then "
            }
            false => "",
        };
        let (phase, next_step) = match (cycle.standing, judgement.verdict) {
            (Standing::Open, _) => (Phase::Adapt, format!("do what the remedies say, then `finish` again. {HONEST_EXIT}")),
            (Standing::Blocked, _) => (Phase::Blocked, "stop, and tell the user why. test_cycle with `resume` goes on.".to_owned()),
            _ if cycle.is_settled => (if cycle.standing == Standing::Closed { Phase::Closed } else { Phase::Discarded }, "nothing is left open.".to_owned()),

            (Standing::Discarded, _) => (
                Phase::Discarded,
                "`start` begins a new cycle, and judges this one's changes. Findings carry over until they are undone, or a person runs `testloop cycle approve`.".to_owned(),
            ),
            (_, Some(CycleVerdict::Green)) => (Phase::Closed, format!("{review}report the result, with the receipt.")),
            _ => (
                Phase::Closed,
                format!("{review}show the user these findings; this is not green. They stay open until they are undone, or a person runs `testloop cycle approve`."),
            ),
        };
        judgement
            .verdict
            .take_if(|_| cycle.standing == Standing::Blocked || cycle.is_settled);
        Self {
            phase: Some(phase),
            judgement,
            next_step,
            ..Self::bare(cycle)
        }
    }

    pub(super) fn of_open(workspace: &Workspace, store: &Store, cycle: &Cycle) -> Result<Self> {
        let (baseline, sightings) = (cycle.baseline(store)?, cycle.sightings(store)?.0);
        let tree = freeze(workspace, &workspace.snapshot());
        tree.keep(store, workspace.root(), baseline.tree.differences(&tree))?;
        let (mut latest, mut red) = (Cases::new(), BTreeMap::new());
        let (mut files, mut written, mut last) = (Files::new(store, &baseline), Vec::new(), None);
        for sighting in sightings.iter().rev().take(RUNS_READ) {
            let run = store.run(&sighting.run_id)?;
            if run.refusal.is_some() {
                continue;
            }
            let mut run = Observed::read(store, run, true)?;
            written.extend(run.record.written.iter().cloned());
            let is_superseded = |id: &str| {
                ids::starting_with(&latest, id)
                    .any(|it| it == id || crate::model::is_within(it, id))
            };
            run.red.retain(|case| {
                !is_superseded(case.id()) && !cycle.preexisting.iter().any(|id| id == case.id())
            });
            for case in classify(workspace, store, &run.run, &run.red)? {
                let failure = run
                    .cases
                    .get(&case.id)
                    .map(|seen| seen.message().to_owned());
                let waiting_for = waiting_for(
                    cycle,
                    &case.id,
                    case.class,
                    run.record.quarantined.contains(&case.id),
                );
                red.insert(
                    case.id.clone(),
                    (
                        Waiting {
                            id: case.id,
                            failure: failure.unwrap_or_default(),
                            waiting_for: waiting_for.1.to_owned(),
                        },
                        waiting_for.0,
                    ),
                );
            }
            run.cases
                .into_iter()
                .for_each(|(id, seen)| _ = latest.entry(id).or_insert(seen));
            last.get_or_insert((
                sighting,
                run.summary.counts,
                run.run.id,
                run.summary.problems,
            ));
            if run
                .record
                .suites
                .iter()
                .all(|it| it.complete && it.selection.is_everything())
                && run.record.suites.len() >= baseline.suites.len()
            {
                break;
            }
        }
        for id in &cycle.required {
            let now = ids::counterparts(
                id,
                baseline
                    .cases
                    .get(id)
                    .unwrap_or(&super::guard::Seen::new(Outcome::Error)),
                &latest,
            );
            if now.iter().all(|it| latest[*it].outcome == Outcome::Skip)
                && !red.keys().any(|file| crate::model::is_within(id, file))
            {
                let failure = if now.is_empty() {
                    "it did not run"
                } else {
                    "it is skipped"
                };
                red.insert(
                    id.clone(),
                    (
                        Waiting {
                            id: id.clone(),
                            failure: failure.to_owned(),
                            waiting_for: "a run in which it passes".to_owned(),
                        },
                        Phase::Adapt,
                    ),
                );
            }
        }
        files.outputs = Box::new(move |path| written.iter().any(|it| it == path));
        let tested = last
            .as_ref()
            .map_or(baseline.tree.clone(), |(sighting, ..)| {
                sighting.tree(&baseline.tree)
            });
        let is_material = |change: &FileChange| change.touches_tests() || change.touches_product();
        let has_changed = |since: &Frozen| {
            files
                .changes(since, &tree)
                .map(|it| it.iter().any(is_material))
        };
        let is_broken = last
            .as_ref()
            .is_some_and(|(.., problems)| problems.iter().any(|it| it.code != "nothing-ran"));
        let phase = match red.values().map(|(_, phase)| *phase).min() {
            _ if has_changed(&tested)? => Phase::Execute,
            Some(phase @ (Phase::Analyse | Phase::Adapt)) => phase,
            _ if is_broken => Phase::Adapt,
            _ if has_changed(&baseline.tree)? => Phase::Finish,
            _ if cycle.kind == Kind::Refactor => Phase::Adapt,
            _ => Phase::Determine,
        };
        let next_step = match phase {
            _ if !cycle.carried.is_empty() && phase != Phase::Execute => {
                "undo the findings above along with your work, or have a person approve them. Then test_cycle with `finish`."
            }
            Phase::Determine => {
                "write a test that fails for the missing behaviour, and see it red with run_tests."
            }
            Phase::Execute => {
                "run_tests, since files have changed; or `finish`, which runs them too."
            }
            Phase::Analyse => "classify_result, and diagnose_failure where the cause is unclear.",
            Phase::Adapt if is_broken => {
                "mend what keeps the tests from running, and check with run_tests. Mending the environment counts as no fix."
            }
            Phase::Adapt => {
                "change the code, not the tests, and check with run_tests. Then test_cycle with `finish`."
            }
            _ => "test_cycle with `finish`.",
        };
        let mut findings = [
            cycle.carried.clone(),
            visible_findings(&files, &baseline, &tree)?,
        ]
        .concat();
        findings
            .retain(|finding| finding.carried_from.is_some() || !cycle.has_undone(finding, &[]));
        cycle.excuse(&mut findings);
        let mut problems = last
            .as_ref()
            .map(|(.., problems)| problems.clone())
            .unwrap_or_default();
        problems.retain(|problem| problem.code != "nothing-ran");
        let (counts, tests_run_id) = last.map(|(_, counts, id, _)| (counts, id)).unzip();
        Ok(Self {
            phase: Some(phase),
            problems,
            judgement: Judgement {
                findings,
                counts,
                tests_run_id,
                ..Judgement::default()
            },
            red: red.into_values().map(|(waiting, _)| waiting).collect(),
            next_step: next_step.to_owned(),
            ..Self::bare(cycle)
        })
    }
}

fn waiting_for(
    cycle: &Cycle,
    id: &str,
    class: Class,
    is_quarantined: bool,
) -> (Phase, &'static str) {
    let last = cycle
        .routes
        .iter()
        .rfind(|route| route.case == id)
        .map(|route| route.decision);
    match (last, class) {
        _ if is_quarantined => (Phase::Finish, "nothing: it is quarantined"),
        (Some(Decision::Refute), _) => (Phase::Analyse, "a new diagnosis"),
        (Some(Decision::CaseChange), _) => (Phase::Adapt, "the declared change to the test"),
        (Some(Decision::Regression), _) | (_, Class::RealDefect) => {
            (Phase::Adapt, "a fix in the code")
        }
        (_, Class::Flake) => (
            Phase::Analyse,
            "a fix of the flake, or route_case with quarantine",
        ),
        (_, Class::TestBug) => (
            Phase::Analyse,
            "route_case with case_change, then a fix in the test",
        ),
        (_, Class::Infra | Class::StaleDep | Class::ConfigDrift) => {
            (Phase::Analyse, "a fix in the environment")
        }
    }
}

/// What the files alone show, with nothing run.
pub(super) fn visible_findings(
    files: &Files,
    baseline: &Baseline,
    tree: &Frozen,
) -> Result<Vec<Finding>> {
    let changes = files.changes(&baseline.tree, tree)?;
    let comparison = Comparison {
        changes: &changes,
        suites: &baseline.suites,
        before: &baseline.cases,
        after: &Cases::new(),
    };
    let pairs = Pairs::of(&comparison);
    let losses = weakening::losses(&comparison, &pairs)
        .into_iter()
        .map(|(finding, _)| finding);
    Ok(losses.chain(harness::loosened(&changes)).collect())
}
