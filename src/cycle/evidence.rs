//! Which cases went from red to green because of the change.

use super::finding::{Finding, Rule};
use super::guard::roles::Role;
use super::guard::{Cases, FileChange, Seen, When, ids};
use super::judge::{Judge, Reference};
use super::observe::Observed;
use super::replay::{Blend, Replayed};
use super::state::{Decision, Evidence};
use crate::execution::classify;
use crate::model::{Outcome, Result, RunKind, is_within, split_case_id, text};
use crate::triage::Class;
use std::collections::BTreeSet;

impl Judge<'_> {
    /// Finds the cases that went from red to green.
    pub(super) fn find_evidence(&mut self, start: &Reference) -> Result<()> {
        let (baseline, after) = (self.baseline, start.comparison.after);
        let fixed = baseline.cases.iter().filter(|(id, was)| {
            was.outcome.is_red()
                && self.is_required(id)
                && start.fates.passes(&start.comparison, id)
        });
        let mut evidence: Vec<_> = fixed.map(|(id, was)| baseline.evidence(id, was)).collect();
        let routes = self
            .cycle
            .iter()
            .flat_map(|cycle| cycle.routed(Decision::Regression));
        let seen = self.history.reds_on_baseline_code(
            &self.files,
            baseline,
            &self.suites,
            &self.present.tree,
        )?;
        for red in routes
            .filter_map(|route| route.evidence.clone())
            .chain(seen)
        {
            let now = ids::counterparts(
                &red.case,
                &Seen {
                    is_parsed: true,
                    ..Seen::new(Outcome::Error)
                },
                after,
            );
            let passes =
                !now.is_empty() && now.iter().all(|id| after[*id].outcome == Outcome::Pass);
            if passes && evidence.iter().all(|known| known.case != red.case) {
                evidence.push(red);
            }
        }
        // A red that the environment caused counts only if the baseline's code still shows it.
        let is_mended_here = start
            .comparison
            .changes
            .iter()
            .any(|it| it.role == Role::Manifest);
        let doubted = if is_mended_here {
            Vec::new()
        } else {
            self.environmental(&evidence)?
        };
        evidence.retain(|red| !doubted.contains(&red.case));
        let is_changed = |pair: &&super::guard::pairs::Pair| {
            pair.new
                .is_some_and(|new| new.unit.fingerprint != pair.old.unit.fingerprint)
        };
        let changed = start
            .pairs
            .followed
            .iter()
            .filter(is_changed)
            .filter_map(|pair| pair.new);
        let mut candidates: BTreeSet<_> = changed
            .flat_map(|new| new.cases(&start.comparison))
            .collect();
        candidates.extend(&start.fates.added);
        for id in &doubted {
            let was = Seen {
                is_parsed: true,
                ..Seen::new(Outcome::Error)
            };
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
            let mut cases = self
                .history
                .moments
                .iter()
                .flat_map(|moment| &moment.run.red);
            cases.any(|it| {
                it.id() == red.case && it.flipped() && it.original_order == Some(Outcome::Pass)
            })
        };
        if let Some(first) = evidence
            .first()
            .filter(|_| evidence.iter().all(has_flipped))
        {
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
        for run_id in evidence
            .iter()
            .map(|it| &it.run_id)
            .collect::<BTreeSet<_>>()
        {
            let run = store.run(run_id)?;
            if run.kind != RunKind::Tests {
                continue;
            }
            let run = Observed::read(store, run, false)?;
            let never_began = run
                .summary
                .problems
                .iter()
                .any(|it| it.code == "runner-failed");
            let mut outside = classify(self.workspace, store, &run.run, &run.red)?;
            outside.retain(|it| {
                matches!(
                    it.class,
                    Class::Infra | Class::StaleDep | Class::ConfigDrift
                )
            });
            let is_doubted = |case: &&String| {
                never_began
                    || outside
                        .iter()
                        .any(|it| it.id == **case || is_within(case, &it.id))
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
        let Replayed {
            cases: there,
            problems,
            doubts,
            ..
        } = blend.run(
            (self.workspace, self.job),
            &suites,
            Some(cases),
            "trying new tests on the baseline",
        )?;
        let failure_of = |id: &str, there: &Cases| match there.get(id) {
            Some(seen) => seen.outcome.is_red().then(|| seen.message().to_owned()),
            None => {
                let file = there
                    .iter()
                    .find(|(file, seen)| seen.outcome.is_red() && is_within(id, file));
                let unbuilt = problems
                    .iter()
                    .find(|problem| problem.code == "build-failed");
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
        let evidence = red
            .into_iter()
            .filter(|(id, _)| !control.contains(*id))
            .map(|(id, failure)| Evidence {
                case: id.to_owned(),
                run_id: self.job.run.id.clone(),
                command: suites
                    .iter()
                    .find(|it| it.name == split_case_id(id).0)
                    .map(|it| it.command.clone())
                    .unwrap_or_default(),
                failure,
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
