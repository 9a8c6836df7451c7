//! The base of a change, with its suites and their results.
//!
//! A cycle has those from its start. Any other base is run in a checkout, unless no verdict can depend
//! on that: every test passes now, and neither the tests nor what finds and runs them has changed.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use super::files::{Files, layout_of};
use super::history::outputs_of_runs;
use super::observe::CurrentState;
use super::replay::Replayer;
use super::state::{Cycle, StoredBaseline};
use super::terms::{Purpose, Terms};
use crate::analysis::file_roles::{Role, is_lock_file, is_manifest};
use crate::analysis::guard::{CaseResult, Cases, FileChange, When, suspicions};
use crate::base::types::{CaseId, Outcome, Problem, ProblemCode, Progress, Result, text};
use crate::base::workspace::config::{BehaviourChanges, Config, MeasureConfig};
use crate::engine::checkout::Checkout;
use crate::engine::runners::{Selection, SuiteSpec, Survey};
use crate::engine::testing::{CheckoutRequest, CheckoutRun, run_in_checkout};
use crate::engine::versions::Tree;

/// Within both of these the base is run in any case, to say which tests the change mended.
const CHEAP_FILES: usize = 1000;
const CHEAP_RUN: Duration = Duration::from_secs(10);

/// What a change is compared with.
pub struct Base {
    pub tree: Tree,
    /// The commit that it is, or stands on.
    pub commit: Option<String>,
    /// The results of a run on exactly this tree, where a cycle has them.
    pub results: Option<StoredBaseline>,
    /// Required cases that this tree lacks only because they were put aside.
    pub set_aside: Cases,
    /// What cannot be watched.
    pub notes: Vec<String>,
}

pub struct Baseline {
    pub tree: Tree,
    pub commit: Option<String>,
    pub suites: Vec<SuiteSpec>,
    /// The size and time of each suite's program, where that is installed in the project.
    pub programs: BTreeMap<String, String>,
    pub run_id: String,
    pub cases: Cases,
    pub coverage: Option<MeasureConfig>,
    pub mutation: Option<MeasureConfig>,
    pub reviews_behaviour_changes: bool,
    /// Why the results may not be the base's own.
    pub doubts: Vec<String>,
    pub notes: Vec<String>,
}

impl Base {
    pub fn of_commit(tree: Tree, commit: String) -> Self {
        Self {
            notes: tree.blind_spots(false),
            tree,
            commit: Some(commit),
            results: None,
            set_aside: Cases::new(),
        }
    }
}

impl Baseline {
    fn of(base: Base, results: StoredBaseline) -> Self {
        Self {
            commit: base.commit,
            notes: base.notes,
            ..Self::as_started(base.tree, results)
        }
    }

    pub fn as_started(tree: Tree, stored: StoredBaseline) -> Self {
        Self {
            tree,
            commit: stored.files.commit,
            suites: stored.suites,
            programs: stored.programs,
            run_id: stored.run_id,
            cases: stored.cases,
            coverage: stored.coverage,
            mutation: stored.mutation,
            reviews_behaviour_changes: stored.reviews_behaviour_changes,
            doubts: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn red_cases(&self) -> impl Iterator<Item = (&CaseId, &CaseResult)> {
        self.cases
            .iter()
            .filter(|(_, result)| result.outcome.is_red())
    }

    fn take_settings(&mut self, config: &Config) {
        self.coverage.clone_from(&config.coverage);
        self.mutation.clone_from(&config.mutation);
        self.reviews_behaviour_changes = reviews_behaviour_changes(config);
    }
}

pub fn reviews_behaviour_changes(config: &Config) -> bool {
    config.cycle.behaviour_changes == Some(BehaviourChanges::Review)
}

/// Also returns the reader of files, whose roles the baseline settles.
pub fn establish<'a>(
    replayer: &mut Replayer<'a>,
    mut base: Base,
    cycle: Option<&Cycle>,
    terms: &Terms,
) -> Result<(Baseline, Files<'a>)> {
    let store = &replayer.job.store;
    let current = replayer.current;
    let mut outputs = outputs_of_runs(store, cycle)?;
    outputs.extend(
        current
            .run
            .iter()
            .flat_map(|run| run.record.watch.outputs.iter().cloned()),
    );
    let files_of = |baseline: &Baseline| -> Result<_> {
        let mut files = Files::new(store, baseline)?;
        files.declared_outputs = current.config.output_globs()?;
        files.written_by_tests.clone_from(&outputs);
        Ok(files)
    };
    if let Some(stored) = base.results.take() {
        let baseline = Baseline::of(base, stored);
        return files_of(&baseline).map(|files| (baseline, files));
    }
    let set_aside = std::mem::take(&mut base.set_aside);
    let mut baseline = Baseline::of(base, current.as_baseline());
    baseline.run_id.clone_from(&replayer.job.run.id);
    let files = files_of(&baseline)?;
    let changes = files.changes(&baseline.tree, &current.tree)?;
    let is_needed = terms.purpose != Purpose::Check
        || terms.needs_red_to_green()
        || may_decide(&changes, current);
    if !is_needed && !is_cheap(current) {
        if changes.iter().any(FileChange::touches_product) {
            baseline.notes.push(
                "which tests were red on the base, since all pass and none changed".to_owned(),
            );
        }
        return Ok((baseline, files));
    }
    run(replayer, &mut baseline, &terms.suites)?;
    if !is_needed {
        let doubts = std::mem::take(&mut baseline.doubts);
        baseline.notes.extend(
            doubts
                .first()
                .map(|doubt| format!("the base's own results: {doubt}")),
        );
    }
    discount_the_copy(replayer, &mut baseline)?;
    for (id, result) in set_aside {
        baseline.cases.entry(id).or_insert(result);
    }
    files_of(&baseline).map(|files| (baseline, files))
}

/// Whether the base's results could change the verdict.
fn may_decide(changes: &[FileChange], current: &CurrentState) -> bool {
    let asks_for_red_tests = Cell::new(false);
    suspicions::findings(changes, || {
        asks_for_red_tests.set(true);
        Vec::new()
    });
    asks_for_red_tests.get()
        || changes.iter().any(may_change_the_cases)
        || current
            .cases()
            .values()
            .any(|result| result.outcome != Outcome::Pass)
}

fn may_change_the_cases(change: &FileChange) -> bool {
    let path = &change.path;
    match change.role {
        Role::Prose => change.text(When::Before).contains(">>>"),
        _ if change.after.is_none() || is_manifest(path) || is_lock_file(path) => true,
        Role::Data => false,
        Role::Product => !change.is_parsed() || change.touches_tests(),
        Role::Test | Role::Harness | Role::Manifest | Role::CiConfig => true,
    }
}

fn is_cheap(current: &CurrentState) -> bool {
    let is_quick = current
        .run
        .as_ref()
        .is_some_and(|run| run.duration() <= CHEAP_RUN);
    is_quick && current.tree.paths().nth(CHEAP_FILES).is_none()
}

/// Gives the baseline the suites, settings and results of its own tree.
fn run(replayer: &mut Replayer, baseline: &mut Baseline, chosen: &[String]) -> Result<()> {
    let job = replayer.job;
    let current = replayer.current;
    job.report(Progress::at("running the tests of the base"))?;
    let checkout = replayer.checkout_of(&baseline.tree)?;
    let config = Config::load(&checkout.workspace).map_err(|problem| Problem {
        message: format!("in the base, {}", problem.message),
        ..problem
    })?;
    baseline.take_settings(&config);
    baseline.suites = suites_in(checkout, &config, current)?;
    baseline
        .suites
        .retain(|suite| chosen.is_empty() || chosen.contains(&suite.name));
    baseline.cases.clear();
    for spec in baseline.suites.clone() {
        let request = CheckoutRequest {
            suite: &spec.in_project(current.workspace())?,
            selection: &Selection::default(),
            timeout: None,
            step: "base",
        };
        let run = run_in_checkout(checkout, job, &request)?;
        for trial in &run.trials {
            baseline
                .cases
                .insert(trial.case.clone(), CaseResult::of(trial));
        }
        let unbuilt = unbuilt_cases(&Files::new(&job.store, baseline)?, baseline, &spec, &run)?;
        baseline.cases.extend(unbuilt);
        // These are the base's own doing. Any other problem may be the checkout's.
        let own = [ProblemCode::BuildFailed, ProblemCode::NothingRan];
        let problems = run
            .problems
            .iter()
            .filter(|problem| !own.contains(&problem.code));
        baseline.doubts.extend(problems.map(Problem::gist));
        baseline.doubts.extend(run.isolation_warnings);
    }
    Ok(())
}

fn suites_in(
    checkout: &Checkout,
    config: &Config,
    current: &CurrentState,
) -> Result<Vec<SuiteSpec>> {
    // Detection looks for the installed packages.
    for suite in &current.survey.suites {
        checkout.link_dependencies(&suite.folder);
    }
    let survey = Survey::of(&checkout.workspace, config)?;
    // A suite that starts today and not in the checkout must leave a doubt, and not a gap.
    let only_unstartable_there = survey
        .set_aside
        .iter()
        .map(|(suite, _)| suite)
        .filter(|suite| !current.survey.has_set_aside(&suite.name));
    let suites = survey.suites.iter().chain(only_unstartable_there);
    Ok(suites
        .map(|suite| SuiteSpec::of(&checkout.workspace, suite))
        .collect())
}

/// The tests that a suite would have run, had it built and loaded.
fn unbuilt_cases(
    files: &Files,
    baseline: &Baseline,
    suite: &SuiteSpec,
    run: &CheckoutRun,
) -> Result<Cases> {
    let unloaded: Vec<_> = run
        .trials
        .iter()
        .filter(|trial| trial.outcome == Outcome::Error)
        .collect();
    if run.problems.is_empty() && unloaded.is_empty() {
        return Ok(Cases::new());
    }
    let tree = &baseline.tree;
    let mut cases =
        files.unreported_cases(tree, &layout_of(suite)?, tree.paths(), &baseline.cases)?;
    if run.problems.is_empty() {
        cases.retain(|id, _| unloaded.iter().any(|file| id.is_within(&file.case)));
    }
    Ok(cases)
}

/// A case that passes now, and fails in a copy of the present too, was not red because of the base.
fn discount_the_copy(replayer: &mut Replayer, baseline: &mut Baseline) -> Result<()> {
    let now = replayer.current.cases();
    let mended: Vec<_> = baseline
        .red_cases()
        .map(|(id, _)| id)
        .filter(|id| now.get(*id).is_some_and(|now| now.outcome == Outcome::Pass))
        .collect();
    let unknown = Vec::from_iter(replayer.fails_in_plain_copy(&mended)?);
    if !unknown.is_empty() {
        let cases = text::some_of(&unknown, 2);
        baseline.notes.push(format!(
            "{cases} on the base: no copy of the project passes that"
        ));
    }
    for id in unknown {
        baseline.cases.insert(id, CaseResult::new(Outcome::Pass));
    }
    Ok(())
}
