//! The base of a change, with its suites and their results.
//!
//! A cycle has those from its start. Any other base is run in a checkout, as far as `base_scope` says.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::base_scope::{BaseScope, asks_for_red_tests};
use super::checkout_results::KeptResult;
use super::files::{Files, layout_of};
use super::history::{MAX_RUNS_SEARCHED, outputs_of_runs};
use super::loaded_run::LoadedRun;
use super::observe::CurrentState;
use super::replay::Replayer;
use super::state::{Cycle, StoredBaseline};
use super::terms::{Purpose, Terms};
use crate::analysis::guard::{CaseResult, Cases};
use crate::base::store::Store;
use crate::base::types::{
    CaseId, Outcome, Problem, ProblemCode, Progress, Result, RunKind, RunnerId, text,
};
use crate::base::workspace::config::{BehaviourChanges, Config, MeasureConfig, ProofConfig};
use crate::engine::checkout::Checkout;
use crate::engine::inputs::Inputs;
use crate::engine::runners::{Selection, SuiteSpec, Survey, Switches};
use crate::engine::testing::{CheckoutRequest, CheckoutRun, run_in_checkout};
use crate::engine::versions::Tree;

/// Within both of these the base also runs the tests that reach the change, to say which it mended.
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
    /// The names of the suites that are judged. Empty for all.
    chosen: Vec<String>,
    /// The size and time of each suite's program, where that is installed in the project.
    pub programs: BTreeMap<String, String>,
    pub run_id: String,
    pub cases: Cases,
    pub coverage: Option<MeasureConfig>,
    pub mutation: Option<MeasureConfig>,
    pub reviews_behaviour_changes: bool,
    pub proof: ProofConfig,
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
            chosen: stored.chosen,
            programs: stored.programs,
            run_id: stored.run_id,
            cases: stored.cases,
            coverage: stored.coverage,
            mutation: stored.mutation,
            reviews_behaviour_changes: stored.reviews_behaviour_changes,
            proof: stored.proof,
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
        self.proof = config.proof;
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
    baseline.chosen.clone_from(&terms.suites);
    let files = files_of(&baseline)?;
    let changes = files.changes(&baseline.tree, &current.tree)?;
    let needs_mended_tests = terms.purpose != Purpose::Check
        || terms.needs_red_to_green()
        || asks_for_red_tests(&changes);
    let mut scope = match terms.purpose {
        Purpose::Cycle => BaseScope::Everything,
        _ => BaseScope::of(store, current, &changes, needs_mended_tests)?,
    };
    let is_needed = !scope.is_empty();
    // Which tests a change mended decides nothing here, and is found where that costs little.
    if !needs_mended_tests && matches!(scope, BaseScope::Some(_)) {
        let wider = BaseScope::of(store, current, &changes, true)?;
        if is_cheap(store, current)?
            || kept_result(replayer, &baseline, &wider)?
                .get::<StoredBaseline>()
                .is_some()
        {
            scope = wider;
        } else if !wider.is_empty()
            && !take_reds_on_record(store, current, &mut baseline)?
            && !is_needed
        {
            baseline
                .notes
                .push("which tests the change mended, since the base was not run".to_owned());
        }
    }
    if scope.is_empty() {
        return Ok((baseline, files));
    }
    run(replayer, &mut baseline, &scope)?;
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

/// With the proof switched off, a check on files that have run starts no runner for this.
fn is_cheap(store: &Store, current: &CurrentState) -> Result<bool> {
    let has_just_run = current.run.as_ref().is_some_and(|run| !run.is_all_reused());
    let runs_anyway = has_just_run || current.config.proof.seconds != Some(0);
    Ok(runs_anyway
        && current.suite_time(store)? <= CHEAP_RUN
        && current.tree.paths().nth(CHEAP_FILES).is_none())
}

/// Takes the failures of the latest run that was made on the base's files. Returns whether one was.
fn take_reds_on_record(
    store: &Store,
    current: &CurrentState,
    baseline: &mut Baseline,
) -> Result<bool> {
    for run in store.runs_before(RunKind::Tests, i64::MAX, MAX_RUNS_SEARCHED)? {
        let inputs = Inputs::of_run(&run, &current.config)?;
        if store.counts(&run)?.red() == 0
            || run.tree_hash != Some(baseline.tree.snapshot_hash(|path| inputs.includes(path)))
        {
            continue;
        }
        let mut loaded = LoadedRun::reds_only(store, run)?;
        for case in loaded.red.iter().filter(|case| case.flipped()) {
            loaded.cases.remove(case.id());
        }
        loaded.cases.retain(|id, _| baseline.cases.contains_key(id));
        baseline.cases.extend(loaded.cases);
        baseline.run_id = loaded.run.id;
        return Ok(true);
    }
    Ok(false)
}

fn kept_result<'a>(
    replayer: &Replayer<'a>,
    baseline: &Baseline,
    scope: &BaseScope,
) -> Result<KeptResult<'a>> {
    KeptResult::of(
        replayer.job,
        replayer.current,
        &baseline.tree,
        (scope, &baseline.chosen),
    )
}

/// Gives the baseline the suites, settings and results of its own tree.
fn run(replayer: &mut Replayer, baseline: &mut Baseline, scope: &BaseScope) -> Result<()> {
    let kept = kept_result(replayer, baseline, scope)?;
    if let Some(stored) = kept.get::<StoredBaseline>() {
        baseline.suites = stored.suites;
        baseline.cases = stored.cases;
        baseline.coverage = stored.coverage;
        baseline.mutation = stored.mutation;
        baseline.reviews_behaviour_changes = stored.reviews_behaviour_changes;
        baseline.proof = stored.proof;
        return Ok(());
    }
    run_anew(replayer, baseline, scope)?;
    if !baseline.doubts.is_empty() {
        return Ok(());
    }
    kept.set(&StoredBaseline {
        suites: baseline.suites.clone(),
        cases: baseline.cases.clone(),
        coverage: baseline.coverage.clone(),
        mutation: baseline.mutation.clone(),
        reviews_behaviour_changes: baseline.reviews_behaviour_changes,
        proof: baseline.proof,
        ..StoredBaseline::default()
    })
}

fn run_anew(replayer: &mut Replayer, baseline: &mut Baseline, scope: &BaseScope) -> Result<()> {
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
    let chosen = &baseline.chosen;
    baseline
        .suites
        .retain(|suite| chosen.is_empty() || chosen.contains(&suite.name));
    let suites = baseline.suites.clone();
    baseline
        .cases
        .retain(|id, _| suites.iter().any(|suite| suite.name == id.suite()));
    let everything = Selection::default();
    for spec in suites {
        let selection = match scope {
            BaseScope::Some(selections) if current.suites.contains(&spec) => {
                selections.get(&spec.name)
            }
            _ => Some(&everything),
        };
        let Some(selection) = selection else { continue };
        baseline
            .cases
            .retain(|id, _| id.suite() != spec.name || !is_selected(&id.runner_id(), selection));
        let selection = without_new_files(selection, &checkout.root().join(&spec.folder));
        let Some(selection) = selection else { continue };
        let request = CheckoutRequest {
            suite: &spec.in_project(current.workspace())?,
            selection: &selection,
            timeout: None,
            switches: Switches::default(),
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

fn is_selected(id: &RunnerId, selection: &Selection) -> bool {
    selection.is_everything()
        || selection.paths.iter().any(|file| file == id.container())
        || selection.ids.binary_search(id).is_ok()
}

/// `None` when nothing else was selected.
fn without_new_files(selection: &Selection, folder: &Path) -> Option<Selection> {
    let mut rest = selection.clone();
    rest.paths.retain(|file| folder.join(file).exists());
    (rest.is_everything() == selection.is_everything()).then_some(rest)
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
