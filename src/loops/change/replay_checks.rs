//! Do the earlier tests pass on the new code?
//!
//! When the test side has changed, a green run may rest on that change. So the tests and harness of
//! the baseline, or of a pin, are run against the present code. A case that passes now and fails
//! there is a finding, unless the present test fails in a plain copy too: then the copy is to blame.

use std::collections::BTreeSet;

use super::behaviour::RunFacts;
use super::judge::{EarlierState, Judge};
use super::judgement::Judgement;
use super::replay::{MixedTree, Replayed, Replayer};
use super::replay_scope::{
    affected_suites, changed_cases, files_of_moved_code, only_followed_moved_code,
    only_gained_tests,
};
use crate::analysis::file_roles::Role;
use crate::analysis::guard::{CaseResult, Finding, Rule, TestDiff, When, ids};
use crate::analysis::languages;
use crate::base::types::{CaseId, FailureKind, Outcome, Problem, Result, Trial, text};
use crate::engine::runners::SuiteSpec;

pub struct ReplayChecks<'r, 'a> {
    judge: &'r Judge<'r>,
    replayer: &'r mut Replayer<'a>,
    judgement: &'r mut Judgement,
    /// The tests whose finding says already that they fail as they were.
    confirmed: BTreeSet<CaseId>,
    /// What the replay of the baseline showed.
    pub facts: RunFacts,
}

/// The cases that pass now, and did not pass in a replay.
#[derive(Default)]
struct Unconfirmed<'a> {
    failed: Vec<(&'a CaseId, &'a Trial)>,
    /// They were red before, and the replay has no result for them.
    silent: Vec<&'a CaseId>,
}

impl<'r, 'a> ReplayChecks<'r, 'a> {
    pub fn new(
        judge: &'r Judge<'r>,
        replayer: &'r mut Replayer<'a>,
        judgement: &'r mut Judgement,
    ) -> Self {
        Self {
            judge,
            replayer,
            judgement,
            confirmed: BTreeSet::new(),
            facts: RunFacts {
                are_known: true,
                ..RunFacts::default()
            },
        }
    }

    pub fn replay(&mut self, earlier: &EarlierState) -> Result<()> {
        let suites = affected_suites(&earlier.diff, &self.judge.suites);
        if suites.is_empty() || earlier.is_pin() && only_gained_tests(&earlier.diff) {
            return Ok(());
        }
        let mut only = cases_to_replay(earlier);
        if only.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        if only.is_some() && !earlier.is_pin() && self.was_red_only_in_order(earlier, &suites)? {
            only = None;
        }
        let mut replayed = self.run(earlier, &suites, only.as_deref())?;
        if !earlier.is_pin() {
            self.note_failures(&earlier.diff, &replayed);
        }
        if only_followed_moved_code(&earlier.diff) {
            // The earlier tests look for the code in its old place.
            let was_red = !replayed.red_trials.is_empty() || replayed.did_not_build();
            let follows_a_rename = earlier
                .diff
                .comparison
                .changes
                .iter()
                .any(|change| change.renames.is_some());
            replayed
                .red_trials
                .retain(|trial| !(did_not_load(trial) || follows_a_rename && is_a_slip(trial)));
            if was_red && replayed.red_trials.is_empty() {
                let note =
                    "the replay: the earlier tests do not load, since their code moved or is gone";
                self.judgement.unchecked.push(note.to_owned());
                return Ok(());
            }
        }
        let unconfirmed = self.unconfirmed_cases(earlier, &suites, &replayed);
        if let Some(cause) = cause_of_doubt(earlier, &replayed, &unconfirmed) {
            self.judgement.findings.push(unprovable(earlier, &cause));
        }
        self.report_failures(earlier, &unconfirmed.failed, only.is_none())
    }

    /// Whether a mended case passed by itself even then, so that only its whole suite can show its failure.
    fn was_red_only_in_order(
        &mut self,
        earlier: &EarlierState,
        suites: &[SuiteSpec],
    ) -> Result<bool> {
        let before = earlier.diff.comparison.before;
        let is_mended = |id: &&CaseId| before[*id].outcome.is_red() && earlier.diff.passes_now(id);
        let mended: Vec<_> = before.keys().filter(is_mended).collect();
        if mended.is_empty() {
            return Ok(false);
        }
        let step = "running the red tests alone";
        let alone = self
            .replayer
            .run(earlier.tree, suites, Some(&mended), step)?;
        Ok(mended.iter().any(|id| alone.has_passed(id)))
    }

    fn note_failures(&mut self, diff: &TestDiff, replayed: &Replayed) {
        let red: BTreeSet<_> = replayed
            .red_trials
            .iter()
            .map(|trial| &trial.case)
            .collect();
        for id in diff.comparison.before.keys() {
            if red.contains(id) {
                self.facts.refuted.insert(id.clone());
            }
            if replayed.did_not_build() || red.iter().any(|case| ids::is_or_is_within(id, case)) {
                self.facts.broken.insert(id.clone());
            }
        }
    }

    fn run(
        &mut self,
        earlier: &EarlierState,
        suites: &[SuiteSpec],
        only: Option<&[&CaseId]>,
    ) -> Result<Replayed> {
        let comparison = &earlier.diff.comparison;
        let tree = MixedTree {
            code: &self.judge.current.tree,
            tests: earlier.tree,
            changes: comparison.changes,
            tests_from: When::Before,
            unspliced: files_of_moved_code(&earlier.diff),
        };
        let step = format!("replaying the tests of {}", earlier.name());
        let replayed = self.replayer.run(&tree.build(), suites, only, &step)?;
        self.judgement.replayed = true;
        for suite in suites {
            if !suite
                .in_project(self.judge.workspace)?
                .runs_the_code_in_its_folder()
            {
                let note = format!(
                    "the replay of {} cannot show which code its command loaded",
                    suite.name
                );
                self.judgement.unchecked.push(note);
            }
        }
        Ok(replayed)
    }

    fn unconfirmed_cases<'c>(
        &self,
        earlier: &'c EarlierState,
        suites: &[SuiteSpec],
        replayed: &'c Replayed,
    ) -> Unconfirmed<'c> {
        let mut unconfirmed = Unconfirmed::default();
        for (id, was) in earlier.diff.comparison.before {
            if suites.iter().all(|suite| suite.name != id.suite()) || !earlier.diff.passes_now(id) {
                continue;
            }
            let there = ids::counterparts(id, was, &replayed.cases);
            let red_trial = replayed.red_trials.iter().find(|trial| {
                there.contains(&&trial.case) || there.is_empty() && id.is_within(&trial.case)
            });
            if let Some(trial) = red_trial {
                if !self.is_excused(earlier, trial) {
                    unconfirmed.failed.push((id, trial));
                }
                continue;
            }
            let passed = there
                .iter()
                .any(|id| replayed.cases[*id].outcome == Outcome::Pass);
            // A draft that never built has nothing to say.
            let never_built = earlier.is_pin() && was.is_predicted;
            if was.outcome.is_red() && !passed && !never_built {
                unconfirmed.silent.push(id);
            }
        }
        unconfirmed
    }

    /// A quarantined failure is excused, and so is a pinned draft that was broken in itself.
    fn is_excused(&self, earlier: &EarlierState, trial: &Trial) -> bool {
        let failure = trial.failure.as_deref().cloned().unwrap_or_default();
        let is_in_the_tests = || {
            let location = failure.location.as_ref();
            location.is_none_or(|at| {
                self.judge
                    .files
                    .role(&at.file)
                    .is_ok_and(Role::is_for_tests)
            })
        };
        self.judge
            .quarantine
            .honoured
            .excuses(&trial.case, &failure)
            || earlier.is_pin() && (did_not_load(trial) || is_a_slip(trial) && is_in_the_tests())
    }

    fn report_failures(
        &mut self,
        earlier: &EarlierState,
        failed: &[(&CaseId, &Trial)],
        was_whole: bool,
    ) -> Result<()> {
        let successors = &earlier.diff.mapping.successors;
        // Where a finding explains the failure already, the copy is not suspected.
        let unexplained: Vec<_> = failed
            .iter()
            .filter(|(id, _)| {
                !self
                    .judgement
                    .findings
                    .iter()
                    .any(|finding| is_about(finding, id))
            })
            .flat_map(|(id, _)| successors[*id].iter().copied())
            .collect();
        let mut broken_by_copying = self.replayer.fails_in_plain_copy(&unexplained)?;
        // A case may fail alone, and pass only through what a new test does before it.
        if was_whole && !broken_by_copying.is_empty() {
            let whole = self.replayer.plain_copy(None)?;
            broken_by_copying.retain(|id| !whole.has_passed(id));
        }
        for &(id, trial) in failed {
            if !successors[id]
                .iter()
                .any(|now| broken_by_copying.contains(*now))
            {
                self.report_failure(earlier, id, trial);
            } else if earlier.diff.comparison.before[id].outcome.is_red() {
                let cause = format!("{id} fails in any copy of the project");
                self.judgement.findings.push(unprovable(earlier, &cause));
            } else {
                let note = format!("{id} was not replayed: it fails in any copy of the project");
                self.judgement.unchecked.push(note);
            }
        }
        Ok(())
    }

    /// Adds to the finding about the test's edit if there is one, and else makes a new finding.
    fn report_failure(&mut self, earlier: &EarlierState, id: &CaseId, trial: &Trial) {
        let findings = &mut self.judgement.findings;
        let edit = findings.iter_mut().find(|finding| {
            matches!(finding.rule, Rule::TestWeakened | Rule::ExpectationChanged)
                && finding.diff.is_some()
                && is_about(finding, id)
        });
        if let Some(edit) = edit {
            if self.confirmed.insert(ids::stem(id).into()) {
                edit.message += "; as it was, it fails on the new code";
            }
            return;
        }
        let mut finding =
            Finding::of_failure(Rule::ReplayFailed, &trial.case, &CaseResult::of(trial));
        finding.message = format!(
            "as it was in {}, it fails on the new code: {}",
            earlier.name(),
            finding.message
        );
        if findings.iter().all(|other| other.diff.is_none()) {
            finding.diff = Some(diff_of_tests(&earlier.diff));
        }
        findings.push(finding);
    }
}

/// `None` for all of the suites.
fn cases_to_replay<'a>(earlier: &EarlierState<'a>) -> Option<Vec<&'a CaseId>> {
    let before = earlier.diff.comparison.before;
    let cases = match earlier.is_pin() {
        true => before.keys().collect(),
        false => changed_cases(&earlier.diff)?,
    };
    // A runner may not know an id that was only predicted.
    cases
        .iter()
        .all(|id| !before[*id].is_predicted)
        .then_some(cases)
}

fn is_about(finding: &Finding, id: &CaseId) -> bool {
    finding.case.as_deref() == Some(ids::stem(id))
}

/// Whether it raised what a mistake in a test's own text raises, such as an unknown name.
pub fn is_a_slip(trial: &Trial) -> bool {
    let exception = trial
        .failure
        .as_ref()
        .and_then(|failure| failure.exception.as_deref());
    exception.is_some_and(|name| {
        languages::ALL
            .iter()
            .any(|language| language.vocabulary().slip_errors.contains(&name))
    })
}

fn did_not_load(trial: &Trial) -> bool {
    trial
        .failure
        .as_ref()
        .is_some_and(|failure| failure.kind == FailureKind::Load)
}

/// Why a replay proves nothing, if it does not.
fn cause_of_doubt(
    earlier: &EarlierState,
    replayed: &Replayed,
    unconfirmed: &Unconfirmed,
) -> Option<String> {
    if let Some(warning) = replayed.isolation_warnings.first() {
        return Some(warning.clone());
    }
    if !replayed.problems.is_empty() && unconfirmed.failed.is_empty() && !earlier.is_pin() {
        return replayed.problems.first().map(Problem::gist);
    }
    let id = unconfirmed.silent.first()?;
    Some(format!("{id} gave no result there"))
}

fn unprovable(earlier: &EarlierState, cause: &str) -> Finding {
    let message = format!(
        "the tests of {} could not be replayed: {}",
        earlier.name(),
        text::clip(cause, 700)
    );
    let first_change = earlier.diff.comparison.test_changes().next();
    Finding {
        path: first_change.map(|change| change.path.clone()),
        ..Finding::new(Rule::ReplayUnprovable, message).with_diff(diff_of_tests(&earlier.diff))
    }
}

fn diff_of_tests(diff: &TestDiff) -> String {
    let mut all = String::new();
    for change in diff.comparison.test_changes().take(10) {
        all += &format!("--- {}\n{}", change.path, change.short_diff());
    }
    text::clip(&all, 6000)
}
