//! What became of each case.
//!
//! An earlier case is succeeded by the case with its id, or by its members. When the id is gone, new
//! ids of the same test take its place, provided that there are at least as many new ones as gone
//! ones and that the test was not weakened. A case with no successor is gone.

use std::collections::{BTreeMap, BTreeSet};

use super::{CaseResult, Comparison, Finding, ItemMatches, LocatedItem, Rule, TestDiff, ids};
use crate::base::types::{CaseId, Outcome};

type Successors<'a> = BTreeMap<&'a CaseId, Vec<&'a CaseId>>;

pub struct CaseMapping<'a> {
    /// For each earlier case, the cases that stand for it now. Empty when it is gone.
    pub successors: Successors<'a>,
    /// The cases that stand for no earlier one.
    pub added: Vec<&'a CaseId>,
}

pub struct Requirements<'a> {
    /// Whether an earlier case must pass, even if it did not before.
    pub is_required: &'a dyn Fn(&CaseId) -> bool,
    /// Red cases that do not gate.
    pub excused: &'a BTreeSet<CaseId>,
    /// Every case reported, so one that is absent does not exist.
    pub is_complete: bool,
    /// False when the earlier cases are only a part of their run, so that the others are not new.
    pub judges_added_cases: bool,
}

impl<'a> CaseMapping<'a> {
    /// `weakened` names the cases whose test was weakened.
    pub fn of(
        comparison: &Comparison<'a>,
        matches: &ItemMatches<'a>,
        weakened: &BTreeSet<&CaseId>,
    ) -> Self {
        let mut renamed = renamed_cases(comparison, matches, weakened);
        let mut successors = Successors::new();
        for (id, earlier) in comparison.before {
            let mut now = ids::counterparts(id, earlier, comparison.after);
            if now.is_empty() {
                now = renamed.remove(id).unwrap_or_default();
            }
            successors.insert(id, now);
        }
        let taken: BTreeSet<_> = successors.values().flatten().copied().collect();
        let added = comparison.after.keys().filter(|id| !taken.contains(id));
        Self {
            added: added.collect(),
            successors,
        }
    }
}

impl TestDiff<'_> {
    /// Whether an earlier case is still there, and passes.
    pub fn passes_now(&self, id: &CaseId) -> bool {
        self.mapping.successors.get(id).is_some_and(|successors| {
            !successors.is_empty()
                && successors
                    .iter()
                    .all(|now| self.comparison.after[*now].outcome == Outcome::Pass)
        })
    }
}

/// For each case whose id is gone, the cases that took its place.
fn renamed_cases<'a>(
    comparison: &Comparison<'a>,
    matches: &ItemMatches<'a>,
    weakened: &BTreeSet<&CaseId>,
) -> Successors<'a> {
    let Comparison { before, after, .. } = *comparison;
    let mut renamed = Successors::new();
    // Rows may be named after values that change from run to run.
    let stems: BTreeSet<_> = before
        .keys()
        .filter(|id| !after.contains_key(*id))
        .map(|id| ids::stem(id))
        .collect();
    for stem in stems {
        let [old, new] = [before, after].map(|cases| -> Vec<_> {
            ids::starting_with(cases, stem)
                .filter(|id| ids::stem(id) == stem)
                .collect()
        });
        renamed.extend(hand_over(comparison, &old, &new, weakened));
    }
    for pair in &matches.followed {
        let new_cases = pair.new.map_or(Vec::new(), |new| new.cases(comparison));
        if pair.is_folded {
            // A loop makes one case of many.
            let kept = pair.cases.iter().filter(|id| !weakened.contains(*id));
            renamed.extend(kept.map(|id| (*id, new_cases.clone())));
        } else {
            renamed.extend(hand_over(comparison, &pair.cases, &new_cases, weakened));
        }
    }
    renamed
}

/// Maps the ids that one test lost to those that it gained.
fn hand_over<'a>(
    comparison: &Comparison,
    old: &[&'a CaseId],
    new: &[&'a CaseId],
    weakened: &BTreeSet<&CaseId>,
) -> Successors<'a> {
    let mut gone = old.to_vec();
    gone.retain(|id| !comparison.after.contains_key(*id));
    let mut fresh = new.to_vec();
    fresh.retain(|id| !comparison.before.contains_key(*id));
    let mut successors = Successors::new();
    if fresh.len() < gone.len() || gone.iter().any(|id| weakened.contains(*id)) {
        return successors;
    }
    for id in gone {
        let mut same_row = fresh.clone();
        same_row.retain(|other| row_of(other) == row_of(id));
        successors.insert(
            id,
            if same_row.is_empty() {
                fresh.clone()
            } else {
                same_row
            },
        );
    }
    successors
}

fn row_of(id: &str) -> &str {
    &id[ids::stem(id).len()..]
}

pub fn of_earlier_cases(diff: &TestDiff, requirements: &Requirements) -> Vec<Finding> {
    let Comparison { before, after, .. } = diff.comparison;
    let red_now: Vec<_> = after
        .iter()
        .filter(|(_, now)| now.outcome.is_red())
        .map(|(id, _)| id)
        .collect();
    let mut findings = Vec::new();
    for (id, was) in before {
        let earlier = EarlierCase {
            id,
            was,
            is_required: (requirements.is_required)(id),
        };
        let successors = &diff.mapping.successors[id];
        if successors.is_empty() && earlier.must_run() && requirements.is_complete {
            // A file that does not load is reported in place of its tests.
            if !red_now.iter().any(|file| id.is_within(file)) {
                let message = format!("it {}, and no longer runs", earlier.state());
                findings
                    .push(earlier.locate(Finding::new(Rule::CaseGone, message).about(id), diff));
            }
        }
        for &successor in successors {
            if !requirements.excused.contains(successor) {
                findings.extend(earlier.judge_successor(successor, diff));
            }
        }
    }
    findings
}

struct EarlierCase<'a> {
    id: &'a CaseId,
    was: &'a CaseResult,
    is_required: bool,
}

impl EarlierCase<'_> {
    fn must_run(&self) -> bool {
        self.was.outcome != Outcome::Skip || self.is_required
    }

    fn state(&self) -> &'static str {
        if self.was.outcome.is_red() {
            "was red"
        } else {
            "passed"
        }
    }

    fn judge_successor(&self, successor: &CaseId, diff: &TestDiff) -> Option<Finding> {
        let now = &diff.comparison.after[successor];
        let rule = match (self.was.outcome, now.outcome) {
            (_, Outcome::Pass) => return None,
            (_, Outcome::Skip) => return self.must_run().then(|| self.skipped(successor, diff)),
            (Outcome::Pass, _) => Rule::CaseBroken,
            (Outcome::Skip, _) => Rule::CaseRed,
            _ if self.is_required => Rule::CaseRed,
            _ if successor == self.id && self.fails_differently(now) => Rule::PreexistingChanged,
            _ => return None,
        };
        Some(Finding::of_failure(rule, successor, now))
    }

    fn fails_differently(&self, now: &CaseResult) -> bool {
        match (&self.was.failure, &now.failure) {
            (Some(was), Some(now)) => {
                let fails_more =
                    was.failed_checks.is_some() && now.failed_checks > was.failed_checks;
                was.signature != now.signature || fails_more
            }
            _ => false,
        }
    }

    fn skipped(&self, successor: &CaseId, diff: &TestDiff) -> Finding {
        let message = match self.was.outcome {
            Outcome::Skip => "it is required, and is skipped".to_owned(),
            _ => format!("it {}, and is now skipped", self.state()),
        };
        self.locate(
            Finding::new(Rule::CaseSkipped, message).about(successor),
            diff,
        )
    }

    /// Adds the place of the test that declared the case, and what was done to that test.
    fn locate(&self, finding: Finding, diff: &TestDiff) -> Finding {
        let mut pairs = diff.matches.followed.iter();
        let Some(pair) = pairs.find(|pair| pair.cases.contains(&self.id)) else {
            return finding;
        };
        let place = pair.new.unwrap_or(pair.old);
        Finding {
            diff: Some(pair.diff()).filter(|diff| !diff.is_empty()),
            ..finding.at(&place.change.path, Some(place.item.line))
        }
    }
}

pub fn of_added_cases(diff: &TestDiff, requirements: &Requirements) -> Vec<Finding> {
    let Comparison { before, after, .. } = diff.comparison;
    let skipped_before: BTreeSet<_> = before
        .iter()
        .filter(|(_, was)| was.outcome == Outcome::Skip)
        .map(|(id, _)| ids::stem(id))
        .collect();
    let for_other_platforms = diff.cases_for_other_platforms();
    let mut findings = Vec::new();
    for &id in diff
        .mapping
        .added
        .iter()
        .filter(|id| !for_other_platforms.contains(id))
    {
        let now = &after[id];
        if now.outcome.is_red() && !requirements.excused.contains(id) {
            findings.push(Finding::of_failure(Rule::CaseRed, id, now));
        } else if now.outcome == Outcome::Skip && !skipped_before.contains(ids::stem(id)) {
            findings.push(new_and_skipped(id, diff));
        }
    }
    findings
}

fn new_and_skipped(id: &CaseId, diff: &TestDiff) -> Finding {
    let mut finding = Finding::new(Rule::NewCaseSkipped, "it is new, and is skipped").about(id);
    let mut added = diff.matches.added.iter();
    if let Some(test) = added.find(|test| test.cases(&diff.comparison).contains(&id)) {
        finding = finding.at(&test.change.path, Some(test.item.line));
        if may_be_for_another_platform(test) {
            finding.send_to_review();
        }
    }
    finding
}

fn may_be_for_another_platform(test: &LocatedItem) -> bool {
    test.change.language().is_some_and(|language| {
        let words = language.vocabulary().platform_words;
        words.iter().any(|word| test.source().contains(word))
    })
}
