//! What became of each case.

use std::collections::{BTreeMap, BTreeSet};

use super::pairs::Pairs;
use super::{Comparison, Seen, ids, short_diff};
use crate::cycle::finding::{Finding, Rule};
use crate::model::{Outcome, is_within};

/// A test that names one of these may be meant for another machine.
const PLATFORM_WORDS: &[&str] = &["GOOS", "os.name", "platform", "target_os", "version_info"];

pub struct Fates<'a> {
    /// For each earlier case, the cases that stand for it now. None, when it is gone.
    pub heirs: BTreeMap<&'a str, Vec<&'a str>>,
    /// The cases that stand for no earlier one.
    pub added: Vec<&'a str>,
}

impl<'a> Fates<'a> {
    pub fn of(comparison: &Comparison<'a>, pairs: &Pairs<'a>, weakened: &BTreeSet<&str>) -> Self {
        let mut successors = pairs.successors(comparison, weakened);
        let heirs = comparison.before.iter().map(|(id, seen)| {
            let same = ids::counterparts(id, seen, comparison.after);
            let heirs = if same.is_empty() {
                successors.remove(id.as_str())
            } else {
                Some(same)
            };
            (id.as_str(), heirs.unwrap_or_default())
        });
        let heirs: BTreeMap<_, _> = heirs.collect();
        let taken: BTreeSet<_> = heirs.values().flatten().copied().collect();
        let added = comparison
            .after
            .keys()
            .map(String::as_str)
            .filter(|id| !taken.contains(id));
        Self {
            added: added.collect(),
            heirs,
        }
    }

    /// Whether an earlier case is still there, and passes.
    pub fn passes(&self, comparison: &Comparison, id: &str) -> bool {
        let passed = |heir: &&str| comparison.after[*heir].outcome == Outcome::Pass;
        self.heirs
            .get(id)
            .is_some_and(|heirs| !heirs.is_empty() && heirs.iter().all(passed))
    }
}

pub struct Demands<'a> {
    pub is_required: &'a dyn Fn(&str) -> bool,
    /// Red cases that do not gate.
    pub excused: &'a BTreeSet<String>,
    /// Every case reported, so one that is absent does not exist.
    pub is_complete: bool,
}

/// Findings about the cases that were there before.
pub fn of_earlier(
    comparison: &Comparison,
    pairs: &Pairs,
    fates: &Fates,
    demands: &Demands,
) -> Vec<Finding> {
    let reds: Vec<_> = comparison
        .after
        .iter()
        .filter(|(_, now)| now.outcome.is_red())
        .collect();
    let mut findings = Vec::new();
    for (id, was) in comparison.before {
        let (heirs, is_required) = (&fates.heirs[id.as_str()], (demands.is_required)(id));
        let counted = was.outcome != Outcome::Skip || is_required;
        let state = if was.outcome.is_red() {
            "was red"
        } else {
            "passed"
        };
        let placed = |finding: Finding| {
            let pair = pairs
                .followed
                .iter()
                .find(|pair| pair.cases.contains(&id.as_str()));
            let Some(pair) = pair else { return finding };
            let place = pair.new.unwrap_or(pair.old);
            let diff = short_diff(pair.old.source(), pair.new.map_or("", |new| new.source()));
            let diff = Some(diff).filter(|diff| !diff.is_empty());
            Finding {
                diff,
                ..finding.at(&place.change.path, Some(place.unit.line))
            }
        };
        // A file that does not load is reported in place of its tests.
        let is_unloaded = || reds.iter().any(|(file, _)| is_within(id, file));
        if heirs.is_empty() && counted && demands.is_complete && !is_unloaded() {
            let message = format!("it {state}, and no longer runs");
            findings.push(placed(Finding::new(Rule::CaseGone, message).about(id)));
        }
        for heir in heirs
            .iter()
            .filter(|heir| !demands.excused.contains(**heir))
        {
            let now = &comparison.after[*heir];
            let fails_as_before = was
                .failure
                .as_ref()
                .zip(now.failure.as_ref())
                .is_none_or(|(was, now)| was.signature == now.signature);
            findings.extend(match now.outcome {
                Outcome::Pass => None,
                Outcome::Skip => counted.then(|| {
                    let message = if was.outcome == Outcome::Skip {
                        "it is required, and is skipped".to_owned()
                    } else {
                        format!("it {state}, and is now skipped")
                    };
                    placed(Finding::new(Rule::CaseSkipped, message).about(heir))
                }),
                _ if was.outcome == Outcome::Pass => Some(red(Rule::CaseBroken, heir, now)),
                _ if is_required || was.outcome == Outcome::Skip => {
                    Some(red(Rule::CaseRed, heir, now))
                }
                _ => (!fails_as_before && heir == id)
                    .then(|| red(Rule::PreexistingChanged, heir, now)),
            });
        }
    }
    findings
}

/// Findings about the cases that are new.
pub fn of_added(
    comparison: &Comparison,
    pairs: &Pairs,
    fates: &Fates,
    demands: &Demands,
) -> Vec<Finding> {
    let skipped = comparison
        .before
        .iter()
        .filter(|(_, was)| was.outcome == Outcome::Skip);
    let skipped: BTreeSet<_> = skipped.map(|(id, _)| ids::stem(id)).collect();
    let judge = |id: &&str| match &comparison.after[*id] {
        now if now.outcome.is_red() => {
            (!demands.excused.contains(*id)).then(|| red(Rule::CaseRed, id, now))
        }
        now if now.outcome == Outcome::Skip && !skipped.contains(ids::stem(id)) => {
            let mut finding =
                Finding::new(Rule::NewCaseSkipped, "it is new, and is skipped").about(id);
            if let Some(new) = pairs
                .added
                .iter()
                .find(|new| new.cases(comparison).contains(id))
            {
                finding = finding.at(&new.change.path, Some(new.unit.line));
                if PLATFORM_WORDS
                    .iter()
                    .any(|word| new.source().contains(word))
                {
                    finding.send_to_review();
                }
            }
            Some(finding)
        }
        _ => None,
    };
    fates.added.iter().filter_map(judge).collect()
}

pub fn red(rule: Rule, id: &str, seen: &Seen) -> Finding {
    let failure = seen.failure.as_ref();
    Finding {
        path: failure.and_then(|failure| failure.file.clone()),
        line: failure.and_then(|failure| failure.line),
        ..Finding::new(rule, seen.message()).about(id)
    }
}
