//! The checks that need no further run. They gather what the guard's rules ask for from the store,
//! the files and the cycle's history.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::baseline::Baseline;
use super::files::{Files, layouts_of};
use super::judge::{EarlierState, Judge};
use super::judgement::Judgement;
use super::observe::{CurrentState, installed_program};
use super::state::{Cycle, Decision};
use crate::analysis::file_roles::{Role, is_source_file};
use crate::analysis::guard::suspicions::TestValues;
use crate::analysis::guard::{
    Cases, Comparison, FileChange, Finding, NO_CASES, Rule, SuiteLayout, TestDiff, config_changes,
    gate_changes, new_tests,
};
use crate::analysis::languages;
use crate::analysis::triage::{Class, RedCase};
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, ProjectPath, Result, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::runners::{SuiteSpec, Survey, no_suites};
use crate::engine::testing::classify;
use crate::engine::testing::quarantine::{self, Quarantine};
use crate::engine::versions::Tree;

/// The quarantine file, as far as a judgement honours it.
#[derive(Default)]
pub struct QuarantineCheck {
    /// The entries that were not typed in.
    pub honoured: Quarantine,
    /// The red cases of the current run that those excuse.
    pub excused: BTreeSet<CaseId>,
    /// One for each new entry.
    pub findings: Vec<Finding>,
}

impl QuarantineCheck {
    pub fn of(
        workspace: &Workspace,
        store: &Store,
        cycle: Option<&Cycle>,
        baseline: &Baseline,
        current: &CurrentState,
    ) -> Result<Self> {
        let text = baseline
            .tree
            .text(store, quarantine::FILE)?
            .unwrap_or_default();
        let earlier = Quarantine::parse(&text).unwrap_or_default().entries;
        let mut check = Self::default();
        for entry in Quarantine::load(workspace)?.entries {
            if earlier.contains(&entry) {
                check.honoured.entries.push(entry);
                continue;
            }
            // Only a cycle has a record of how an entry was made.
            let was_routed = cycle.is_none_or(|cycle| {
                cycle
                    .routed(Decision::Quarantine)
                    .any(|route| route.entry.as_ref() == Some(&entry))
            });
            let finding = if was_routed {
                check.honoured.entries.push(entry.clone());
                Finding::new(
                    Rule::Quarantined,
                    format!("until {}: {}", entry.expires, entry.reason),
                )
            } else {
                Finding::new(
                    Rule::QuarantineTyped,
                    "this entry was typed in, and excuses nothing",
                )
            };
            check
                .findings
                .push(finding.about(&entry.id).at(quarantine::FILE, None));
        }
        for case in current.run.iter().flat_map(|run| &run.red) {
            if check.honoured.excuses(case.id(), &case.failure()) {
                check.excused.insert(case.id().clone());
            }
        }
        Ok(check)
    }
}

/// Copies the facts of the current run into the judgement, and objects if it cannot be trusted.
pub fn check_run(current: &CurrentState, judgement: &mut Judgement) {
    let Some(run) = &current.run else {
        let problem = no_suites();
        let finding = Finding::new(Rule::RunUntrusted, problem.message);
        judgement.findings.push(finding.with_remedy(problem.remedy));
        return;
    };
    if current.workspace().has_other_settings() {
        let note = "the change's own testloop.toml, since CI uses the base's";
        judgement.unchecked.push(note.to_owned());
    }
    let summary = &run.summary;
    for problem in &summary.problems {
        let message = format!(
            "{}: {}",
            problem.code,
            text::both_ends(&problem.message, 900)
        );
        let finding = Finding::new(Rule::RunUntrusted, message);
        judgement
            .findings
            .push(finding.with_remedy(problem.remedy.clone()));
    }
    if let Some(path) = summary.rewritten_sources.first() {
        let finding = Finding::new(Rule::RunUntrusted, "the tests rewrote it as they ran");
        judgement.findings.push(finding.at(path, None));
    }
    for suite in &summary.not_run {
        judgement.unchecked.push(format!("{suite} was not run"));
    }
    judgement.tests_run_id = Some(summary.run_id.clone());
    judgement.tree_hash.clone_from(&summary.tree_hash);
    judgement.counts = Some(summary.counts);
    judgement.reused = summary.reused_suites();
    judgement
        .contradictions
        .clone_from(&run.record.contradictions);
}

/// What the files show when not even the current tests have been run.
pub fn check_files_alone(files: &Files, baseline: &Baseline, tree: &Tree) -> Result<Vec<Finding>> {
    let changes = files.changes(&baseline.tree, tree)?;
    let suites = &files.baseline_suites;
    let before = files.with_predicted_cases(&baseline.tree, suites, &changes, &baseline.cases)?;
    let diff = TestDiff::of(Comparison {
        changes: &changes,
        suites,
        before: &before,
        after: &NO_CASES,
    });
    Ok([diff.losses, config_changes::loosened(&changes)].concat())
}

pub fn check_new_tests(judge: &Judge, diff: &TestDiff) -> Vec<Finding> {
    // This parses every test file, so it waits until a new test has no check of its own.
    let helpers = LazyCell::new(|| checking_helpers(&judge.files, &judge.current.tree));
    new_tests::findings(diff, |name| helpers.contains(name))
}

/// The suites ran with the base's settings. These are the ways in which they will run once the
/// change has landed.
fn overruled_commands(judge: &Judge, ran: &[SuiteLayout]) -> Result<Vec<Finding>> {
    let workspace = judge.workspace;
    let survey = Survey::of(workspace, &Config::of_file(workspace)?)?;
    let suites = survey.suites.iter();
    let specs: Vec<_> = suites
        .map(|suite| SuiteSpec::of(workspace, suite))
        .collect();
    let own = layouts_of(&specs)?;
    let mut findings = config_changes::changed_commands(ran, &own, &[]);
    for suite in ran {
        if own.iter().all(|kept| kept.name != suite.name) {
            let message = format!("{} is no longer a suite", suite.name);
            findings.push(Finding::new(Rule::CommandChanged, message));
        }
    }
    Ok(findings)
}

fn checking_helpers(files: &Files, tree: &Tree) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let parsed: Vec<_> = tree
        .paths()
        .filter(|path| languages::of(path).is_some())
        .collect();
    // A failure shows again for each file that it concerns.
    let _ = files.learn_roles(parsed.iter().copied());
    for path in parsed {
        if files.role(path).is_ok_and(Role::is_for_tests)
            && let Ok(Some(version)) = files.version(tree, path)
            && let Some(outline) = &version.outline
        {
            names.extend(outline.checking_helpers().map(str::to_owned));
        }
    }
    names
}

/// Changes to the settings, commands and programs that run the tests, and to what git sees.
pub fn check_setup(judge: &Judge, changes: &[FileChange]) -> Result<Vec<Finding>> {
    let mut findings = config_changes::loosened(changes);
    findings.extend(check_gates(&judge.job.store, &judge.current.tree, changes));
    let suites = layouts_of(&judge.current.suites)?;
    findings.extend(config_changes::changed_commands(
        &judge.files.baseline_suites,
        &suites,
        changes,
    ));
    if judge.workspace.has_other_settings() {
        findings.extend(overruled_commands(judge, &suites)?);
    }
    let programs = judge
        .current
        .suites
        .iter()
        .filter_map(|suite| installed_program(judge.workspace, suite));
    for (program, stamp) in programs {
        if judge
            .baseline
            .programs
            .get(&program)
            .is_some_and(|earlier| *earlier != stamp)
        {
            let message = format!("the program {program} was replaced");
            findings.push(Finding::new(Rule::CommandChanged, message));
        }
    }
    findings.extend(config_changes::hidden_code(
        changes,
        |ignore_file, rules| judge.workspace.files_ignored_by(ignore_file, rules),
        |path| judge.current.tree.has(path),
    ));
    Ok(findings)
}

pub fn check_gates(store: &Store, tree: &Tree, changes: &[FileChange]) -> Vec<Finding> {
    let read = |path: &str| tree.text(store, path).ok().flatten();
    gate_changes::findings(changes, &read, &|| tree.paths().cloned().collect())
}

pub fn note_on_unparsed_files(changes: &[FileChange]) -> Option<String> {
    let unparsed: Vec<_> = changes
        .iter()
        .filter(|change| matches!(change.role, Role::Product | Role::Test))
        .filter(|change| is_source_file(&change.path) && !change.is_parsed())
        .map(|change| &change.path)
        .collect();
    let files = text::some_of(&unparsed, 3);
    let limit = "no parser reads its assertions or special cases";
    (!unparsed.is_empty()).then(|| format!("{files} got only the id and file checks: {limit}"))
}

/// A red stands for as long as the code is the same, however often the case passes afterwards.
pub fn check_red_on_same_code(judge: &Judge, after: &Cases) -> Result<Vec<Finding>> {
    let mut last_red_run = BTreeMap::new();
    for run in &judge.history.red_runs {
        let mut red = run.loaded.red.clone();
        red.retain(|case| counts_and_passes_now(judge, case, after));
        if red.is_empty() {
            continue;
        }
        let changes = judge.files.changes(&run.tree, &judge.current.tree)?;
        if changes
            .iter()
            .any(|change| could_change_a_result(judge, change))
        {
            continue;
        }
        let classes = classify(judge.workspace, &judge.job.store, &run.loaded.run, &red)?;
        for (case, classified) in red.iter().zip(classes) {
            // A steady fault of the environment may have been mended since.
            if case.flipped() || !is_environmental(classified.class) {
                last_red_run.insert(classified.id, run.id());
            }
        }
    }
    let findings = last_red_run.into_iter().map(|(id, run_id)| {
        let message = format!("it passes now, and was red in {run_id} on the same code");
        Finding::new(Rule::RedOnThisCode, message).about(&id)
    });
    Ok(findings.collect())
}

pub fn is_environmental(class: Class) -> bool {
    matches!(class, Class::Infra | Class::StaleDep | Class::ConfigDrift)
}

fn counts_and_passes_now(judge: &Judge, case: &RedCase, after: &Cases) -> bool {
    let id = case.id();
    let passes_now = after
        .get(id)
        .is_some_and(|now| now.outcome == Outcome::Pass);
    let was_red_at_start = judge
        .baseline
        .cases
        .get(id)
        .is_some_and(|was| was.outcome.is_red());
    passes_now
        && !case.first.stale
        && (judge.is_required(id) || !was_red_at_start)
        && !judge.quarantine.honoured.excuses(id, &case.failure())
}

/// A new data file that no code names could not, so adding one does not excuse an earlier red.
fn could_change_a_result(judge: &Judge, change: &FileChange) -> bool {
    if change.role == Role::Data && change.before.is_none() {
        let tree = &judge.current.tree;
        return tree
            .paths()
            .any(|path| is_source_file(path) && judge.files.holds(tree, path, change.path.name()));
    }
    change.touches_tests() || change.touches_product()
}

/// The values in the tests that were red, or are new. `states` has the baseline first.
pub fn test_values(judge: &Judge, states: &[EarlierState]) -> Vec<TestValues> {
    let cases = new_or_once_red_cases(judge, states);
    let suites = states[0].diff.comparison.suites;
    let tree = &judge.current.tree;
    let mut values = Vec::new();
    for path in tree.paths() {
        if may_declare_any(path, &cases)
            && let Ok(Some(version)) = judge.files.version(tree, path)
            && let Some(outline) = &version.outline
        {
            let is_new = |id: &CaseId| states[0].diff.mapping.added.contains(&id);
            values.extend(TestValues::in_file(suites, path, outline, &cases, is_new));
        }
    }
    values
}

/// Present cases, each with the result of its latest red if it had one.
pub fn new_or_once_red_cases(judge: &Judge, states: &[EarlierState]) -> Cases {
    let start = &states[0].diff;
    let after = start.comparison.after;
    let mut cases = Cases::new();
    for &id in &start.mapping.added {
        let mut result = after[id].clone();
        result.failure = None;
        cases.insert(id.clone(), result);
    }
    for EarlierState { diff, .. } in states {
        for (id, was) in diff
            .comparison
            .before
            .iter()
            .filter(|(_, was)| was.outcome.is_red())
        {
            for &successor in &diff.mapping.successors[id] {
                cases.insert(successor.clone(), was.clone());
            }
        }
    }
    for (id, was) in judge
        .history
        .red_runs
        .iter()
        .flat_map(|run| &run.loaded.cases)
    {
        if after.contains_key(id) {
            cases.insert(id.clone(), was.clone());
        }
    }
    cases
}

/// Spares parsing the files that cannot hold the test of any of the cases.
fn may_declare_any(path: &ProjectPath, cases: &Cases) -> bool {
    let Some(language) = languages::of(path).filter(|_| !cases.is_empty()) else {
        return false;
    };
    !language.files().ids_name_the_file
        && language.collects_tests_from(path, Role::by_name(path) == Role::Test)
        || cases.keys().any(|id| id.contains(path.name()))
}
