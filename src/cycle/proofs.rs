//! The two questions that only a run can answer: do the earlier tests pass on the new code, and
//! does a new test fail on the earlier code?

use std::collections::BTreeSet;

use super::finding::{Finding, Rule};
use super::guard::roles::Role;
use super::guard::{Cases, FileChange, Seen, When, ids, outcomes, short_diff};
use super::judge::{Judge, Reference};
use super::observe::Observed;
use super::replay::{Blend, Replayed};
use super::state::{Decision, Evidence};
use crate::execution::classify;
use crate::model::{
    FailureKind, Outcome, Problem, Result, RunKind, Trial, is_within, split_case_id, text,
};
use crate::runners::SuiteSpec;
use crate::syntax::UnitKind;
use crate::triage::Class;

const FAILS_TOO: &str = "; as it was, it fails on the new code";
/// Raised by a slip in a test's own text, whatever the code does.
const SLIPS: &[&str] = &["FixtureLookupError", "NameError", "ReferenceError", "SyntaxError"];

impl Reference<'_> {
    fn test_changes(&self) -> impl Iterator<Item = &FileChange> {
        self.comparison.changes.iter().filter(|change| change.touches_tests())
    }

    /// Whether the test side only gained whole tests.
    fn only_gained_tests(&self) -> bool {
        let support = |change: &'_ FileChange, when| {
            change.outline(when).map(|it| it.support_fingerprint.clone())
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
        self.pairs
            .followed
            .iter()
            .all(|it| it.new.is_some_and(|new| new.unit.fingerprint == it.old.unit.fingerprint))
    }

    /// Production files between which passing tests moved, as they do with the code they test.
    fn files_of_moved_code(&self) -> BTreeSet<&str> {
        let was_red = |id: &&str| self.comparison.before[*id].outcome.is_red();
        let (mut moved, mut with_reds) = (BTreeSet::new(), BTreeSet::new());
        for pair in self.pairs.followed.iter().filter(|pair| pair.old.unit.kind != UnitKind::Helper)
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
            format!("--- {}\n{}", it.path, short_diff(it.text(When::Before), it.text(When::After)))
        };
        Some(text::clip(&self.test_changes().take(10).map(diff).collect::<String>(), 6000))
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
        let suites: Vec<_> = reference.comparison.suites.iter().filter(is_affected).collect();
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

        let did_not_load =
            |trial: &Trial| trial.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Load);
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
            let is_a_slip = failure.exception.as_deref().is_some_and(|name| SLIPS.contains(&name))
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
                    let passed =
                        there.iter().any(|it| replayed.cases[*it].outcome == Outcome::Pass);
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
            path: reference.test_changes().next().map(|change| change.path.clone()),
            ..Finding::new(
                Rule::ReplayUnprovable,
                format!(
                    "the tests of {} could not be replayed: {}",
                    reference.name,
                    text::clip(cause, 700)
                ),
            )
        };
        let problem = replayed.problems.first().filter(|_| failed.is_empty() && !reference.is_pin);
        let cause = replayed.doubts.first().cloned().or(problem.map(Problem::gist));
        let cause = cause.or(silent.first().map(|id| format!("{id} gave no result there")));
        self.judgement.findings.extend(cause.as_deref().map(unprovable));

        let is_news = |id: &str| {
            !self.judgement.findings.iter().any(|it| it.case.as_deref() == Some(ids::stem(id)))
        };
        let heirs =
            failed.iter().filter(|(id, _)| is_news(id)).flat_map(|(id, _)| &fates.heirs[id]);
        let control = self.control(blend, &heirs.copied().collect::<Vec<_>>())?;
        for (id, trial) in failed {
            let fails_in_any_copy = fates.heirs[id].iter().any(|heir| control.contains(*heir));
            if fails_in_any_copy && before[id].outcome.is_red() {
                self.found(unprovable(&format!("{id} fails in any copy of the project")));
            } else if fails_in_any_copy {
                self.judgement
                    .unchecked
                    .push(format!("{id} was not replayed: it fails in any copy of the project"));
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
    fn control(&self, blend: Blend, cases: &[&str]) -> Result<BTreeSet<String>> {
        if cases.is_empty() {
            return Ok(BTreeSet::new());
        }
        let (blend, suites) = (
            Blend { tests: When::After, code: When::After, ..blend },
            Vec::from_iter(&self.present.suites),
        );
        let copy =
            blend.run((self.workspace, self.job), &suites, Some(cases), "checking the copy")?;
        let fails =
            |id: &&&str| copy.cases.get(**id).is_none_or(|seen| seen.outcome != Outcome::Pass);
        Ok(cases.iter().filter(fails).map(|id| (*id).to_owned()).collect())
    }

    /// Finds the cases that went from red to green.
    pub(super) fn find_evidence(&mut self, start: &Reference) -> Result<()> {
        let (baseline, after) = (self.baseline, start.comparison.after);
        let fixed = baseline.cases.iter().filter(|(id, was)| {
            was.outcome.is_red()
                && self.is_required(id)
                && start.fates.passes(&start.comparison, id)
        });
        let mut evidence: Vec<_> = fixed.map(|(id, was)| baseline.evidence(id, was)).collect();
        let routes = self.cycle.iter().flat_map(|cycle| cycle.routed(Decision::Regression));
        let seen = self.history.reds_on_baseline_code(
            &self.files,
            baseline,
            &self.suites,
            &self.present.tree,
        )?;
        for red in routes.filter_map(|route| route.evidence.clone()).chain(seen) {
            let now = ids::counterparts(
                &red.case,
                &Seen { is_parsed: true, ..Seen::new(Outcome::Error) },
                after,
            );
            let passes =
                !now.is_empty() && now.iter().all(|id| after[*id].outcome == Outcome::Pass);
            if passes && evidence.iter().all(|known| known.case != red.case) {
                evidence.push(red);
            }
        }
        // A red that the environment caused counts only if the baseline's code still shows it.
        let is_mended_here = start.comparison.changes.iter().any(|it| it.role == Role::Manifest);
        let doubted = if is_mended_here { Vec::new() } else { self.environmental(&evidence)? };
        evidence.retain(|red| !doubted.contains(&red.case));
        let is_changed = |pair: &&super::guard::pairs::Pair| {
            pair.new.is_some_and(|new| new.unit.fingerprint != pair.old.unit.fingerprint)
        };
        let changed = start.pairs.followed.iter().filter(is_changed).filter_map(|pair| pair.new);
        let mut candidates: BTreeSet<_> =
            changed.flat_map(|new| new.cases(&start.comparison)).collect();
        candidates.extend(&start.fates.added);
        for id in &doubted {
            let was = Seen { is_parsed: true, ..Seen::new(Outcome::Error) };
            candidates.extend(ids::counterparts(id, &was, after));
        }
        if start.test_changes().any(|change| !change.is_parsed()) {
            // What a test expects may be in a data file.
            candidates.extend(after.keys().map(String::as_str));
        }
        candidates.retain(|id| after[*id].outcome == Outcome::Pass);
        let candidates = Vec::from_iter(candidates);
        if evidence.is_empty() && !candidates.is_empty() {
            evidence = self.reds_on_baseline_code(start.comparison.changes, &candidates)?;
        }
        if evidence.is_empty()
            && self
                .judgement
                .findings
                .iter()
                .all(|it| !it.rule.is_an_absence() && it.rule != Rule::Quarantined)
        {
            let message = match &candidates[..] {
                [] => "no case went from red to green".to_owned(),
                _ => format!(
                    "no case went from red to green: the baseline's code passes {} too",
                    text::some_of(&candidates, 2)
                ),
            };
            self.found(Finding::new(Rule::NoRedToGreen, message));
        }
        let has_flipped = |red: &Evidence| {
            let mut cases = self.history.moments.iter().flat_map(|moment| &moment.run.red);
            cases.any(|it| {
                it.id() == red.case && it.flipped() && it.original_order == Some(Outcome::Pass)
            })
        };
        if let Some(first) = evidence.first().filter(|_| evidence.iter().all(has_flipped)) {
            let message = "it also passed without the change, so one pass does not show a fix";
            self.found(Finding::new(Rule::FlakyEvidence, message).about(&first.case));
        }
        self.judgement.evidence = evidence;
        Ok(())
    }

    /// The cases whose red came from a runner that did not start, a missing package or the like.
    fn environmental(&self, evidence: &[Evidence]) -> Result<Vec<String>> {
        let mut doubted = Vec::new();
        let store = &self.job.store;
        for run_id in evidence.iter().map(|it| &it.run_id).collect::<BTreeSet<_>>() {
            let run = store.run(run_id)?;
            if run.kind != RunKind::Tests {
                continue;
            }
            let run = Observed::read(store, run, false)?;
            let never_began = run.summary.problems.iter().any(|it| it.code == "runner-failed");
            let mut outside = classify(self.workspace, store, &run.run, &run.red)?;
            outside.retain(|it| {
                matches!(it.class, Class::Infra | Class::StaleDep | Class::ConfigDrift)
            });
            let is_doubted = |case: &&String| {
                never_began || outside.iter().any(|it| it.id == **case || is_within(case, &it.id))
            };
            let here = evidence.iter().filter(|it| it.run_id == *run_id);
            doubted.extend(here.map(|it| &it.case).filter(is_doubted).cloned());
        }
        Ok(doubted)
    }

    /// Runs some of the present tests against the baseline's code.
    pub(super) fn reds_on_baseline_code(
        &self,
        changes: &[FileChange],
        cases: &[&str],
    ) -> Result<Vec<Evidence>> {
        let blend = Blend {
            before: &self.baseline.tree,
            after: &self.present.tree,
            changes,
            tests: When::After,
            code: When::Before,
            unspliced: &BTreeSet::new(),
        };
        let suites = Vec::from_iter(&self.present.suites);
        let Replayed { cases: there, problems, doubts, .. } = blend.run(
            (self.workspace, self.job),
            &suites,
            Some(cases),
            "trying new tests on the baseline",
        )?;
        let failure_of = |id: &str, there: &Cases| match there.get(id) {
            Some(seen) => seen.outcome.is_red().then(|| seen.message().to_owned()),
            None => {
                let file =
                    there.iter().find(|(file, seen)| seen.outcome.is_red() && is_within(id, file));
                let unbuilt = problems.iter().find(|problem| problem.code == "build-failed");
                let lives_in_new_code = changes.iter().any(|it| {
                    it.role == Role::Product && it.before.is_none() && it.touches_tests()
                });
                file.map(|(_, seen)| seen.message().to_owned())
                    .or(unbuilt.map(|_| "it does not build".to_owned()))
                    .or((lives_in_new_code || id.contains("/doc::"))
                        .then(|| "the code that it tests did not exist".to_owned()))
            }
        };
        let red: Vec<_> = cases
            .iter()
            .filter(|_| doubts.is_empty())
            .filter_map(|id| Some((*id, failure_of(id, &there)?)))
            .collect();
        let control = self.control(blend, &red.iter().map(|(id, _)| *id).collect::<Vec<_>>())?;
        let evidence =
            red.into_iter().filter(|(id, _)| !control.contains(*id)).map(|(id, failure)| {
                Evidence {
                    case: id.to_owned(),
                    run_id: self.job.run.id.clone(),
                    command: suites
                        .iter()
                        .find(|it| it.name == split_case_id(id).0)
                        .map(|it| it.command.clone())
                        .unwrap_or_default(),
                    failure,
                }
            });
        Ok(evidence.collect())
    }
}

impl super::state::Baseline {
    pub fn evidence(&self, id: &str, was: &Seen) -> Evidence {
        Evidence {
            case: id.to_owned(),
            run_id: self.run_id.clone(),
            command: self.command_of(id),
            failure: was.message().to_owned(),
        }
    }
}
