//! The two questions that only a run can answer: do the earlier tests pass on the new code, and
//! does a new test fail on the earlier code?

use std::collections::BTreeSet;

use super::finding::{Finding, Rule};
use super::guard::roles::Role;
use super::guard::{FileChange, Seen, When, ids, outcomes, short_diff};
use super::judge::{Judge, Reference};
use super::replay::Blend;
use crate::model::{FailureKind, Outcome, Problem, Result, Trial, is_within, split_case_id, text};
use crate::runners::SuiteSpec;
use crate::syntax::UnitKind;

const FAILS_TOO: &str = "; as it was, it fails on the new code";
/// Raised by a slip in a test's own text, whatever the code does.
const SLIPS: &[&str] = &[
    "FixtureLookupError",
    "NameError",
    "ReferenceError",
    "SyntaxError",
];

impl Reference<'_> {
    pub(super) fn test_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.comparison
            .changes
            .iter()
            .filter(|change| change.touches_tests())
    }

    /// Whether the test side only gained whole tests.
    fn only_gained_tests(&self) -> bool {
        let support = |change: &'_ FileChange, when| {
            change
                .outline(when)
                .map(|it| it.support_fingerprint.clone())
        };
        self.keeps_every_body()
            && self
                .test_changes()
                .all(|it| it.is_parsed() && support(it, When::Before) == support(it, When::After))
    }

    /// Whether the earlier tests are all there as they were, but for their place and their imports.
    fn only_followed_moved_code(&self) -> bool {
        let setups = |when| -> BTreeSet<_> {
            self.test_changes()
                .filter_map(|it| it.outline(when)?.setup_fingerprint.as_ref())
                .collect()
        };
        let lost_code = |it: &FileChange| {
            it.role == Role::Product && it.before.is_some() && it.touches_product()
        };
        self.keeps_every_body()
            && self.comparison.changes.iter().any(lost_code)
            && self.test_changes().all(|it| it.is_parsed())
            && setups(When::After).is_subset(&setups(When::Before))
    }

    fn keeps_every_body(&self) -> bool {
        self.pairs.followed.iter().all(|it| {
            it.new
                .is_some_and(|new| new.unit.fingerprint == it.old.unit.fingerprint)
        })
    }

    /// Production files between which passing tests moved, as they do with the code they test.
    fn files_of_moved_code(&self) -> BTreeSet<&str> {
        let was_red = |id: &&str| self.comparison.before[*id].outcome.is_red();
        let (mut moved, mut with_reds) = (BTreeSet::new(), BTreeSet::new());
        for pair in self
            .pairs
            .followed
            .iter()
            .filter(|pair| pair.old.unit.kind != UnitKind::Helper)
        {
            let files = [pair.old, pair.new.unwrap_or(pair.old)].map(|placed| placed.change);
            let paths = files.map(|change| change.path.as_str());
            if pair.cases.iter().any(was_red) {
                with_reds.extend(paths);
            } else if paths[0] != paths[1]
                && files.iter().all(|change| change.role == Role::Product)
            {
                moved.extend(paths);
            }
        }
        &moved - &with_reds
    }

    fn diff_of_tests(&self) -> Option<String> {
        let diff = |it: &FileChange| {
            format!(
                "--- {}\n{}",
                it.path,
                short_diff(it.text(When::Before), it.text(When::After))
            )
        };
        Some(text::clip(
            &self.test_changes().take(10).map(diff).collect::<String>(),
            6000,
        ))
    }
}

impl Judge<'_> {
    /// Runs a reference's tests and harness against the present code.
    pub(super) fn replay(&mut self, reference: &Reference) -> Result<()> {
        let (before, fates) = (reference.comparison.before, &reference.fates);
        let is_affected = |suite: &&SuiteSpec| {
            let holds = |it: &FileChange| {
                ids::inside(suite, &it.path).is_some()
                    || it.role != Role::Test && it.role != Role::Product
            };
            before.keys().any(|id| split_case_id(id).0 == suite.name)
                && reference.test_changes().any(holds)
        };
        let suites: Vec<_> = reference
            .comparison
            .suites
            .iter()
            .filter(is_affected)
            .collect();
        if suites.is_empty() || reference.is_pin && reference.only_gained_tests() {
            return Ok(());
        }
        let blend = Blend {
            before: reference.tree,
            after: &self.present.tree,
            changes: reference.comparison.changes,
            tests: When::Before,
            code: When::After,
            unspliced: &reference.files_of_moved_code(),
        };
        let pinned: Vec<_> = before.keys().map(String::as_str).collect();
        let only =
            (reference.is_pin && before.values().all(|it| !it.is_parsed)).then_some(&pinned[..]);
        let step = format!("replaying the tests of {}", reference.name);
        let mut replayed = blend.run((self.workspace, self.job), &suites, only, &step)?;
        self.judgement.replayed = true;
        for suite in suites.iter().filter(|suite| suite.runner == "command") {
            self.judgement.unchecked.push(format!(
                "the replay of {} cannot show which code its command loaded",
                suite.name
            ));
        }

        let did_not_load = |trial: &Trial| {
            trial
                .failure
                .as_ref()
                .is_some_and(|it| it.kind == FailureKind::Load)
        };
        if reference.only_followed_moved_code() {
            let (before, unbuilt) = (
                replayed.trials.len(),
                replayed.problems.iter().any(|it| it.code == "build-failed"),
            );
            replayed.trials.retain(|trial| !did_not_load(trial));
            if replayed.trials.is_empty() && (unbuilt || before > 0) {
                self.judgement
                    .unchecked
                    .push("the replay: the tests only followed code that moved".to_owned());
                return Ok(());
            }
        }
        let is_replayed = |id: &str| suites.iter().any(|suite| suite.name == split_case_id(id).0);
        let passing = before
            .iter()
            .filter(|(id, _)| is_replayed(id) && fates.passes(&reference.comparison, id));
        let is_excused = |trial: &Trial| {
            let failure = trial.failure.as_deref().cloned().unwrap_or_default();
            let is_a_slip = failure
                .exception
                .as_deref()
                .is_some_and(|name| SLIPS.contains(&name))
                && failure
                    .location
                    .as_ref()
                    .is_none_or(|at| self.files.role(&at.file).is_ok_and(Role::is_for_tests));
            self.quarantine.excuses(&trial.case, &failure)
                || reference.is_pin && (is_a_slip || failure.kind == FailureKind::Load)
        };
        let (mut failed, mut silent) = (Vec::new(), Vec::new());
        for (id, was) in passing {
            let there = ids::counterparts(id, was, &replayed.cases);
            let is_its = |trial: &&Trial| {
                there.contains(&trial.case.as_str())
                    || there.is_empty() && is_within(id, &trial.case)
            };
            match replayed.trials.iter().find(is_its) {
                Some(trial) => failed.extend((!is_excused(trial)).then_some((id.as_str(), trial))),
                None => {
                    let passed = there
                        .iter()
                        .any(|it| replayed.cases[*it].outcome == Outcome::Pass);
                    // A draft that never built has nothing to say.
                    silent.extend(
                        (was.outcome.is_red() && !passed && !(reference.is_pin && was.is_parsed))
                            .then_some(id),
                    );
                }
            }
        }
        let unprovable = |cause: &str| Finding {
            diff: reference.diff_of_tests(),
            path: reference
                .test_changes()
                .next()
                .map(|change| change.path.clone()),
            ..Finding::new(
                Rule::ReplayUnprovable,
                format!(
                    "the tests of {} could not be replayed: {}",
                    reference.name,
                    text::clip(cause, 700)
                ),
            )
        };
        let problem = replayed
            .problems
            .first()
            .filter(|_| failed.is_empty() && !reference.is_pin);
        let cause = replayed
            .doubts
            .first()
            .cloned()
            .or(problem.map(Problem::gist));
        let cause = cause.or(silent
            .first()
            .map(|id| format!("{id} gave no result there")));
        self.judgement
            .findings
            .extend(cause.as_deref().map(unprovable));

        let is_news = |id: &str| {
            !self
                .judgement
                .findings
                .iter()
                .any(|it| it.case.as_deref() == Some(ids::stem(id)))
        };
        let heirs = failed
            .iter()
            .filter(|(id, _)| is_news(id))
            .flat_map(|(id, _)| &fates.heirs[id]);
        let control = self.control(blend, &heirs.copied().collect::<Vec<_>>())?;
        for (id, trial) in failed {
            let fails_in_any_copy = fates.heirs[id].iter().any(|heir| control.contains(*heir));
            if fails_in_any_copy && before[id].outcome.is_red() {
                self.found(unprovable(&format!(
                    "{id} fails in any copy of the project"
                )));
            } else if fails_in_any_copy {
                self.judgement.unchecked.push(format!(
                    "{id} was not replayed: it fails in any copy of the project"
                ));
            } else if let Some(known) = self.judgement.findings.iter_mut().find(|it| {
                it.diff.is_some()
                    && it.case.as_deref() == Some(ids::stem(id))
                    && matches!(it.rule, Rule::TestWeakened | Rule::ExpectationChanged)
            }) {
                if !known.message.ends_with(FAILS_TOO) {
                    known.message += FAILS_TOO;
                }
            } else {
                let finding = outcomes::red(Rule::ReplayFailed, &trial.case, &Seen::of(trial));
                let message = format!(
                    "as it was in {}, it fails on the new code: {}",
                    reference.name, finding.message
                );
                let is_first = self.judgement.findings.iter().all(|it| it.diff.is_none());
                self.found(Finding {
                    message,
                    diff: reference.diff_of_tests().filter(|_| is_first),
                    ..finding
                });
            }
        }
        Ok(())
    }

    /// Those of some passing cases that fail merely by being in a copy.
    pub(super) fn control(&self, blend: Blend, cases: &[&str]) -> Result<BTreeSet<String>> {
        if cases.is_empty() {
            return Ok(BTreeSet::new());
        }
        let (blend, suites) = (
            Blend {
                tests: When::After,
                code: When::After,
                ..blend
            },
            Vec::from_iter(&self.present.suites),
        );
        let copy = blend.run(
            (self.workspace, self.job),
            &suites,
            Some(cases),
            "checking the copy",
        )?;
        let fails = |id: &&&str| {
            copy.cases
                .get(**id)
                .is_none_or(|seen| seen.outcome != Outcome::Pass)
        };
        Ok(cases
            .iter()
            .filter(fails)
            .map(|id| (*id).to_owned())
            .collect())
    }
}
