//! Tests that demand less than they did.
//!
//! A test may gain and may not lose. It loses when it gains a way not to fail, when one of its checks
//! has no counterpart that is at least as strong, or when a value leaves its tables. Checks are first
//! paired by their spelling. One that is left over may still be replaced by a stronger check of the
//! same subject, or by an equally strong one that keeps its values, so that a rewrite is no loss.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{
    Comparison, FileChange, Finding, ItemMatch, ItemMatches, LocatedItem, Rule, When, excerpts, ids,
};
use crate::analysis::file_roles::{Role, is_source_file};
use crate::analysis::languages::{Check, ItemKind, Literal, Strength, Suppressor, TestItem};
use crate::base::types::text;

/// Names in an assertion that say nothing of what it is about.
const ASSERTION_WORDS: &[&str] = &["assert", "expect", "self"];
/// With these a tolerance is a number of digits, so that a larger one allows less.
const DIGIT_COUNTING_WORDS: &[&str] = &["toBeCloseTo", "places"];
/// A named tolerance, a bound on a difference, or a second number at the end.
static TOLERANCE_OPTION: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"\b(abs|delta|places|rel|\w*tol)\b|(?i)indelta|inepsilon|[0-9] [0-9.]+$")
});
const COMMENT_STARTS: &[&str] = &["//", "#", "*", "/*"];

pub(super) struct Loss {
    rule: Rule,
    message: String,
    line: u32,
}

impl Loss {
    fn weakened(message: String, line: u32) -> Self {
        Self {
            rule: Rule::TestWeakened,
            message,
            line,
        }
    }

    fn changed(message: String, line: u32) -> Self {
        Self {
            rule: Rule::ExpectationChanged,
            message,
            line,
        }
    }
}

/// The values that the new version of a test can use: its own, and those of fixtures and helpers.
struct Available<'a> {
    own: &'a BTreeSet<Literal>,
    support: &'a BTreeSet<&'a Literal>,
}

impl Available<'_> {
    fn has(&self, value: &Literal) -> bool {
        self.own.contains(value) || self.support.contains(value)
    }
}

/// A finding for each helper, and each test with a case, that lost something.
pub fn losses<'m, 'a>(
    comparison: &Comparison,
    matches: &'m ItemMatches<'a>,
) -> Vec<(Finding, &'m ItemMatch<'a>)> {
    let support = support_literals(comparison);
    matches
        .followed
        .iter()
        .filter(|pair| pair.old.is_helper() || !pair.cases.is_empty())
        .filter_map(|pair| Some((judge(comparison, pair, &support)?, pair)))
        .collect()
}

fn support_literals<'a>(comparison: &Comparison<'a>) -> BTreeSet<&'a Literal> {
    comparison
        .changes
        .iter()
        .filter_map(|change| change.outline(When::After))
        .flat_map(|outline| &outline.support_literals)
        .collect()
}

fn judge(
    comparison: &Comparison,
    pair: &ItemMatch,
    support: &BTreeSet<&Literal>,
) -> Option<Finding> {
    let old = pair.old;
    let still_runs = pair
        .cases
        .iter()
        .any(|id| comparison.after.contains_key(*id));
    let mut loss = match pair.new {
        Some(new) => loss(old.item, new.item, support)?,
        None if still_runs => Loss::weakened(
            "its name no longer belongs to its body".to_owned(),
            old.item.line,
        ),
        None => return None,
    };
    if old.is_helper() {
        loss.message = format!("in {}, {}", old.item.name, loss.message);
    }
    let finding = Finding::new(loss.rule, loss.message)
        .at(&pair.new.unwrap_or(old).change.path, Some(loss.line))
        .with_diff(pair.diff());
    Some(match pair.cases.first() {
        Some(id) => finding.about(ids::stem(id)),
        None => finding,
    })
}

fn loss(old: &TestItem, new: &TestItem, support: &BTreeSet<&Literal>) -> Option<Loss> {
    let available = Available {
        own: &new.literals,
        support,
    };
    match old.kind {
        ItemKind::Doctest => lost_example_line(old, new),
        ItemKind::Helper if old.checks.is_empty() => None,
        ItemKind::Helper => {
            gained_suppressor(old, new).or_else(|| lost_check(old, new, &available))
        }
        ItemKind::Test => gained_suppressor(old, new)
            .or_else(|| lost_check(old, new, &available))
            .or_else(|| lost_rows(old, new, &available)),
    }
}

/// The old lines must all still be there, in their order.
fn lost_example_line(old: &TestItem, new: &TestItem) -> Option<Loss> {
    let mut remaining = new.rows.iter();
    let lost = old
        .rows
        .iter()
        .find(|line| !remaining.any(|kept| kept == *line))?;
    Some(Loss::changed(format!("its example lost {lost}"), new.line))
}

pub(super) fn gained_suppressor(old: &TestItem, new: &TestItem) -> Option<Loss> {
    let gained = new
        .failure_suppressors
        .iter()
        .find(|suppressor| new.count_of(**suppressor) > old.count_of(**suppressor))?;
    Some(Loss::weakened(format!("it gained {gained}"), new.line))
}

fn lost_check(old: &TestItem, new: &TestItem, available: &Available) -> Option<Loss> {
    let mut unpaired_new: Vec<_> = new.checks.iter().collect();
    let mut unpaired_old = Vec::new();
    for check in old
        .checks
        .iter()
        .filter(|check| check.strength > Strength::Vacuous)
    {
        let same = unpaired_new
            .iter()
            .position(|other| other.spelling == check.spelling && is_as_strong(check, other));
        if let Some(at) = same {
            unpaired_new.remove(at);
        } else {
            unpaired_old.push(check);
        }
    }
    for check in unpaired_old {
        let Some(at) = unpaired_new
            .iter()
            .position(|other| replaces(check, other, available))
        else {
            return Some(describe_lost_check(check, &unpaired_new, new.line));
        };
        // One comparison of a whole value may stand for several of its parts, so it is used up only
        // by a check that has no values to tell it by.
        if check.literals.is_empty() && check.strength == unpaired_new[at].strength {
            unpaired_new.remove(at);
        }
    }
    None
}

fn describe_lost_check(lost: &Check, candidates: &[&Check], test_line: u32) -> Loss {
    let nearest = candidates
        .iter()
        .max_by_key(|other| other.names.intersection(&lost.names).count());
    let shown = excerpts::whole(&lost.shown);
    let Some(nearest) = nearest else {
        return Loss::weakened(format!("`{shown}` was removed"), test_line);
    };
    if nearest.spelling == lost.spelling {
        return Loss::weakened(format!("`{shown}` no longer always counts"), nearest.line);
    }
    let [before, after] = excerpts::around_difference(&lost.shown, &nearest.shown);
    let message = format!("`{before}` became `{after}`");
    if nearest.strictness() < lost.strength {
        Loss::weakened(message, nearest.line)
    } else {
        Loss::changed(message, nearest.line)
    }
}

fn lost_rows(old: &TestItem, new: &TestItem, available: &Available) -> Option<Loss> {
    let lost: Vec<_> = old
        .rows
        .iter()
        .filter(|value| !available.has(value))
        .collect();
    let gained: Vec<_> = new
        .rows
        .iter()
        .filter(|value| !old.literals.contains(value))
        .collect();
    let message = match (&lost[..], &gained[..]) {
        ([], _) => return None,
        ([lost], [gained]) => {
            let [before, after] = excerpts::around_difference(lost.as_str(), gained.as_str());
            format!("`{before}` became `{after}`")
        }
        (_, []) => format!("it no longer has {}", listed(&lost)),
        _ => format!("{} became {}", listed(&lost), listed(&gained)),
    };
    Some(Loss::changed(message, new.line))
}

fn listed(values: &[&Literal]) -> String {
    let mut values: Vec<_> = values.iter().map(ToString::to_string).collect();
    values.dedup();
    text::some_of(&values, 4)
}

pub(super) fn is_as_strong(old: &Check, new: &Check) -> bool {
    new.strength >= old.strength && (old.is_guarded || !new.is_guarded)
}

fn replaces(old: &Check, new: &Check, available: &Available) -> bool {
    if !is_as_strong(old, new) {
        false
    } else if new.strength > old.strength {
        let mut shared_names = old.names.intersection(&new.names);
        old.names.is_empty() || shared_names.any(|name| !ASSERTION_WORDS.contains(&name.as_str()))
    } else if new.is_tolerant {
        old.is_tolerant && is_as_tight(old, new)
    } else {
        old.literals
            .iter()
            .all(|value| is_kept(value, old, new, available) && !is_echoed(value, old, new))
    }
}

fn is_kept(value: &Literal, old: &Check, new: &Check, available: &Available) -> bool {
    let is_part_of_a_longer_text = old.strength < Strength::Exact
        && matches!(value, Literal::Text(_))
        && new
            .literals
            .iter()
            .any(|other| other.as_str().contains(value.as_str()));
    // A check of the whole value needs no index, and holds more values than that of a part.
    let checks_the_whole = new.indices.is_empty() && new.literals.len() >= old.literals.len();
    let was_only_an_index = count(&old.literals, value) == count(&old.indices, value);
    new.literals.contains(value)
        || available.has(value)
        || is_part_of_a_longer_text
        || checks_the_whole && was_only_an_index
}

/// Whether the expected value may have been fed in as a default, as in `get(key, 7) == 7`.
fn is_echoed(value: &Literal, old: &Check, new: &Check) -> bool {
    count(&new.literals, value) > count(&old.literals, value)
        && old.names.is_subset(&new.names)
        && old.names != new.names
}

fn count(values: &[Literal], value: &Literal) -> usize {
    values.iter().filter(|other| *other == value).count()
}

/// Whether at most the tolerance differs, and in the direction that allows less.
fn is_as_tight(old: &Check, new: &Check) -> bool {
    if old.literals == new.literals {
        return true;
    }
    let (Some((old_values, was)), Some((new_values, is))) = (tolerance(old), tolerance(new)) else {
        return false;
    };
    !old_values.is_empty() && old_values == new_values && allows_less(new, is, was)
}

/// Whether a check that spells out its tolerance allows more than it did, whatever value it expects.
pub(super) fn has_a_wider_tolerance(old: &Check, new: &Check) -> bool {
    let spells_it_out = new.is_tolerant && TOLERANCE_OPTION.is_match(&new.spelling);
    match (tolerance(old), tolerance(new)) {
        (Some((_, was)), Some((_, is))) if spells_it_out => {
            old.literals.len() != new.literals.len() || allows_less(new, was, is)
        }
        _ => false,
    }
}

fn allows_less(check: &Check, tolerance: f64, other: f64) -> bool {
    let counts_digits = DIGIT_COUNTING_WORDS
        .iter()
        .any(|word| check.spelling.contains(word));
    if counts_digits {
        tolerance > other
    } else {
        tolerance < other
    }
}

/// The last value of a check as a number, and the values before it.
fn tolerance(check: &Check) -> Option<(&[Literal], f64)> {
    let (last, others) = check.literals.split_last()?;
    Some((others, last.as_str().parse().ok()?))
}

/// Without a parser, any line that tests lost may have been a check.
pub fn unparsed_losses(changes: &[FileChange]) -> Vec<Finding> {
    let tests: Vec<_> = changes
        .iter()
        .filter(|change| change.role == Role::Test && !change.is_parsed())
        .filter(|change| is_source_file(&change.path))
        .collect();
    let kept: HashSet<_> = tests
        .iter()
        .flat_map(|change| code_lines(change.text(When::After)))
        .collect();
    let mut findings = Vec::new();
    for change in tests {
        let lost = code_lines(change.text(When::Before))
            .filter(|line| !kept.contains(line))
            .count();
        if lost > 0 {
            let lines = text::counted(lost, "line");
            let message = format!("it lost {lines}, in a language that is not parsed");
            findings.push(Finding::new(Rule::TestFileChanged, message).in_change(change));
        }
    }
    findings
}

/// The lines that are no comments, without their white space.
fn code_lines(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .map(|line| line.split_whitespace().collect::<String>())
        .filter(|line| {
            !line.is_empty() && !COMMENT_STARTS.iter().any(|start| line.starts_with(start))
        })
}

/// The same as [`losses`] for a caller that has no run to compare with. A test that changed both its
/// name and its checks counts as gone.
pub fn losses_by_text<'m, 'a>(
    comparison: &Comparison,
    matches: &'m ItemMatches<'a>,
) -> Vec<(Finding, &'m ItemMatch<'a>)> {
    let support = support_literals(comparison);
    let finding_of = |pair: &ItemMatch| {
        let old = pair.old;
        if old.is_helper() {
            return judge(comparison, pair, &support);
        }
        let finding = if old.item.is_conditional || runs_on(pair) {
            judge(comparison, pair, &support)?
        } else {
            absence(pair)
        };
        Some(finding.about(&old.full_name()))
    };
    let pairs = matches.followed.iter();
    pairs
        .filter_map(|pair| Some((finding_of(pair)?, pair)))
        .collect()
}

fn absence(pair: &ItemMatch) -> Finding {
    let mut finding = match pair.new {
        Some(new) => Finding::new(Rule::CaseSkipped, "it is switched off")
            .at(&new.change.path, Some(new.item.line)),
        None => Finding::new(Rule::CaseGone, "it was removed").at(&pair.old.change.path, None),
    };
    finding.send_to_review();
    finding.with_diff(pair.diff())
}

fn runs_on(pair: &ItemMatch) -> bool {
    let old = pair.old.item;
    pair.new.is_some_and(|LocatedItem { item: new, .. }| {
        !new.is_conditional && new.count_of(Suppressor::Skip) <= old.count_of(Suppressor::Skip)
    })
}

/// The tests that kept their name, and not their body.
pub fn edited_in_place<'a>(matches: &ItemMatches<'a>) -> Vec<LocatedItem<'a>> {
    matches
        .followed
        .iter()
        .filter(|pair| !pair.old.is_helper() && !pair.keeps_its_body())
        .filter(|pair| {
            pair.new
                .is_some_and(|new| new.item.name == pair.old.item.name)
        })
        .map(|pair| pair.old)
        .collect()
}
