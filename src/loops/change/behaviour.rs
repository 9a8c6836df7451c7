//! Intended changes of behaviour.
//!
//! A test that expects something else, or is gone, may be just what the user asked for. Its findings go
//! if that was declared, the test passed on the base, it is as strict as it was, and it fails on the
//! base's code or went with the code that it tested. Otherwise each says what is lacking.

use std::collections::{BTreeMap, BTreeSet};

use super::declarations::{Declaration, Declarations};
use super::judge::Judge;
use super::judgement::Judgement;
use super::terms::{Intent, Purpose};
use crate::analysis::guard::behaviour::TestChange;
use crate::analysis::guard::{CycleVerdict, Finding, HOW_TO_DECLARE, Rule, TestDiff, ids};
use crate::base::types::{CaseId, Outcome, ProjectPath, Result};
use crate::engine::testing::match_name;

const WAS_RED: &str = "It was red on the base, so no declaration makes this green. Fix the code, or show the user why the test was wrong.";
const IS_NEW: &str =
    "It was seen red, and then changed. Fix the code, or show the user why the test was wrong.";
const DOES_NOT_LOAD: &str =
    "The earlier tests cannot judge the new code. Have the user read the change to them.";
const AWAITS_ITS_TURN: &str = "It is declared, and is checked once nothing else is `not_done`.";

/// What the further runs of a judgement showed.
#[derive(Default)]
pub struct RunFacts {
    /// Whether they were made.
    pub are_known: bool,
    /// The base's cases that fail on the new code, or do not load there.
    pub broken: BTreeSet<CaseId>,
    /// Those of them that ran, and failed.
    pub refuted: BTreeSet<CaseId>,
    /// The present cases of declared tests that fail on the base's code.
    pub failing_on_the_base: BTreeSet<CaseId>,
}

/// The tests that have a finding which a declaration could answer.
pub struct ChangedTests<'j, 'a> {
    judge: &'j Judge<'j>,
    diff: &'j TestDiff<'a>,
    tests: BTreeMap<CaseId, ChangedTest<'j, 'a>>,
}

struct ChangedTest<'d, 'a> {
    change: TestChange<'d, 'a>,
    /// Those of the base.
    cases: Vec<&'a CaseId>,
    was_green: bool,
    has_lost_a_case: bool,
    reason: Option<String>,
}

fn is_declarable(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::ExpectationChanged | Rule::ReplayFailed | Rule::CaseGone
    )
}

fn test_of(finding: &Finding) -> Option<&str> {
    finding
        .case
        .as_deref()
        .filter(|_| is_declarable(finding))
        .map(ids::stem)
}

impl<'j, 'a> ChangedTests<'j, 'a> {
    /// `diff` is from the baseline.
    pub fn of(judge: &'j Judge<'j>, diff: &'j TestDiff<'a>, findings: &[Finding]) -> Result<Self> {
        let mut changed = Self {
            judge,
            diff,
            tests: BTreeMap::new(),
        };
        let names: BTreeSet<_> = findings.iter().filter_map(test_of).collect();
        if names.is_empty() {
            return Ok(changed);
        }
        let declarations = Declarations::load(judge.workspace)?;
        let intents = changed.resolve_intents();
        let before = diff.comparison.before;
        for name in names {
            let cases: Vec<_> = ids::starting_with(before, name)
                .filter(|id| ids::stem(id) == name)
                .collect();
            let outcomes: Vec<_> = cases.iter().map(|id| before[*id].outcome).collect();
            let mut test = ChangedTest {
                change: TestChange::of(diff, name),
                was_green: outcomes.contains(&Outcome::Pass)
                    && !outcomes.iter().any(|outcome| outcome.is_red()),
                has_lost_a_case: cases
                    .iter()
                    .any(|id| diff.mapping.successors[*id].is_empty()),
                cases,
                reason: None,
            };
            let intent = intents.iter().find(|(_, named, place)| {
                named.contains(name)
                    || place.as_ref().is_some_and(|place| {
                        test.change.files().any(|file| file.below(place).is_some())
                    })
            });
            test.reason = match intent {
                Some((intent, ..)) => Some(intent.reason.clone()),
                None => declarations
                    .reason_for(name, &test.change.fingerprints())
                    .map(str::to_owned),
            };
            changed.tests.insert(name.into(), test);
        }
        Ok(changed)
    }

    /// Each intent, newest first, with the earlier tests and the place that it names.
    fn resolve_intents(&self) -> Vec<(&'j Intent, BTreeSet<String>, Option<ProjectPath>)> {
        let comparison = &self.diff.comparison;
        let known: BTreeSet<_> = comparison
            .before
            .keys()
            .chain(comparison.after.keys())
            .cloned()
            .collect();
        let known = Vec::from_iter(known);
        let resolve = |intent: &'j Intent| {
            let cases = match_name(&intent.name, &known).unwrap_or_default();
            // A test may be named by the id that it has now.
            let earlier =
                self.diff.mapping.successors.iter().filter(|(id, now)| {
                    cases.contains(id) || now.iter().any(|id| cases.contains(id))
                });
            let tests = earlier.map(|(id, _)| ids::stem(id).to_owned()).collect();
            (
                intent,
                tests,
                self.judge.workspace.confine("intended", &intent.name).ok(),
            )
        };
        self.judge.terms.intents.iter().rev().map(resolve).collect()
    }

    /// Leaves to a person the tests that are gone and may rightly be, so that the further runs are made.
    pub fn soften_removals(&self, findings: &mut [Finding]) {
        let purpose = self.judge.terms.purpose;
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.rule == Rule::CaseGone)
        {
            let Some(test) = test_of(finding).and_then(|name| self.tests.get(name)) else {
                continue;
            };
            let is_required = test.cases.iter().any(|id| self.judge.is_required(id));
            let may_go = test.was_green
                && !is_required
                && (purpose == Purpose::Check || test.change.went_with_its_code());
            if may_go || test.reason.is_some() {
                finding.send_to_review();
            }
        }
    }

    /// The tests that have to be tried on the base's code, with their present cases.
    pub fn declared(&self) -> Vec<(&TestChange<'j, 'a>, Vec<&'a CaseId>)> {
        let declared = self
            .tests
            .values()
            .filter(|test| test.reason.is_some() && test.was_green && !test.has_lost_a_case);
        declared
            .map(|test| (&test.change, self.successors_of(test)))
            .collect()
    }

    fn successors_of(&self, test: &ChangedTest<'j, 'a>) -> Vec<&'a CaseId> {
        let successors = &self.diff.mapping.successors;
        test.cases
            .iter()
            .flat_map(|id| successors[*id].iter().copied())
            .collect()
    }

    pub fn settle(&self, facts: &RunFacts, judgement: &mut Judgement) -> Result<()> {
        let mut files_with_a_change = BTreeSet::new();
        let mut remedies_by_file = BTreeMap::new();
        for (name, test) in &self.tests {
            let is_its_own = |finding: &Finding| test_of(finding) == Some(name.as_str());
            let remedy = match self.obstacle(name, test, facts) {
                Some(remedy) => remedy,
                None => {
                    self.record(name, test, judgement)?;
                    if !self.judge.reviews_behaviour_changes() {
                        judgement.findings.retain(|finding| !is_its_own(finding));
                        files_with_a_change.extend(test.change.files());
                    }
                    "It is declared. This project has a person confirm each change of behaviour."
                }
            };
            remedies_by_file.extend(test.change.files().map(|file| (file, remedy)));
            let hides_a_failure = self.hides_a_failure(test, facts);
            for finding in judgement
                .findings
                .iter_mut()
                .filter(|finding| is_its_own(finding))
            {
                if finding.rule == Rule::CaseGone && hides_a_failure {
                    finding.verdict = CycleVerdict::NotDone;
                    finding.message += "; as it was, it fails on the new code";
                }
                if test.was_green || finding.verdict == CycleVerdict::NeedsReview {
                    remedy.clone_into(&mut finding.remedy);
                }
            }
        }
        // A helper, or a file that is not parsed, has a finding of its own for the same edit.
        judgement.findings.retain_mut(|finding| {
            let is_about_support = finding.case.is_none()
                && matches!(
                    finding.rule,
                    Rule::ExpectationChanged | Rule::TestFileChanged
                );
            let Some(path) = finding.path.as_ref().filter(|_| is_about_support) else {
                return true;
            };
            if let Some(remedy) = remedies_by_file.get(path) {
                finding.remedy = (*remedy).to_owned();
            }
            !files_with_a_change.contains(path)
        });
        Ok(())
    }

    fn hides_a_failure(&self, test: &ChangedTest, facts: &RunFacts) -> bool {
        self.judge.terms.purpose == Purpose::Check
            && test.reason.is_none()
            && test.has_lost_a_case
            && test.is_broken(facts)
            && !test.change.went_with_its_code()
    }

    /// The remedy for a change that does not stand as an intended one.
    fn obstacle(
        &self,
        name: &CaseId,
        test: &ChangedTest<'j, 'a>,
        facts: &RunFacts,
    ) -> Option<&'static str> {
        let successors = BTreeSet::from_iter(self.successors_of(test));
        let new_answers = successors
            .iter()
            .filter(|id| facts.failing_on_the_base.contains(**id))
            .count();
        let refuted = test
            .cases
            .iter()
            .filter(|id| facts.refuted.contains(**id))
            .count();
        Some(if test.cases.is_empty() {
            if self
                .diff
                .comparison
                .before
                .keys()
                .any(|id| id.is_within(name))
            {
                DOES_NOT_LOAD
            } else {
                IS_NEW
            }
        } else if !test.was_green {
            WAS_RED
        } else if test.reason.is_none() {
            HOW_TO_DECLARE
        } else if !facts.are_known {
            AWAITS_ITS_TURN
        } else if !test.change.keeps_its_checks()
            || !test.has_lost_a_case && !test.change.keeps_its_rows()
        {
            "It is declared, but is less strict than it was. Check as much as before, or show the user this finding."
        } else if test.has_lost_a_case
            && !(test.is_broken(facts) && test.change.went_with_its_code())
        {
            "It is declared, but the code that it tested is not seen to be gone. Keep or update the test, or show the user this finding."
        } else if !test.has_lost_a_case && new_answers == 0 {
            "It is declared, but does not fail on the base's code for what it expects, so it shows no new behaviour. Make it fail there, or show the user this finding."
        } else if !test.has_lost_a_case && new_answers < refuted {
            "It is declared, but a row that the new code fails was replaced by one that shows nothing new. Keep its input, or show the user this finding."
        } else {
            return None;
        })
    }

    fn record(&self, name: &CaseId, test: &ChangedTest, judgement: &mut Judgement) -> Result<()> {
        let reason = test.reason.as_deref().unwrap_or_default();
        let change = test.change.as_declared(name.clone(), reason);
        if self.judge.terms.purpose != Purpose::Branch {
            Declaration::new(&change, test.change.fingerprints()).save(self.judge.workspace)?;
        }
        judgement.behaviour_changes.push(change);
        Ok(())
    }
}

impl ChangedTest<'_, '_> {
    fn is_broken(&self, facts: &RunFacts) -> bool {
        self.cases.iter().any(|id| facts.broken.contains(*id))
    }
}
