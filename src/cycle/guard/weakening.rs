//! Tests that demand less than they did, and new ones that demand nothing.

use std::collections::{BTreeSet, HashSet};

use super::pairs::{Pair, Pairs, Placed};
use super::roles::Role;
use super::{Comparison, FileChange, When, short_diff};
use crate::cycle::finding::{Finding, Rule};
use crate::model::text;
use crate::syntax::{Check, Literal, Strength, Unit, UnitKind};
use crate::workspace::is_source_file;

/// Words by which a test says that running at all is its point.
const SMOKE_WORDS: &[&str] = &[
    "smoke", "notraise", "notthrow", "notpanic", "nopanic", "notcrash", "compiles",
];

/// A finding for each test or helper that lost something, with the cases that it declared.
pub fn losses<'a>(comparison: &Comparison, pairs: &'a Pairs) -> Vec<(Finding, &'a [&'a str])> {
    let outlines = comparison
        .changes
        .iter()
        .filter_map(|change| change.outline(When::After));
    let support: BTreeSet<_> = outlines
        .flat_map(|outline| &outline.support_literals)
        .collect();
    let judge = |pair: &'a Pair| {
        let (old, is_helper) = (pair.old, pair.old.unit.kind == UnitKind::Helper);
        if pair.cases.is_empty() && !is_helper {
            return None;
        }
        let (rule, message, line) = match pair.new {
            Some(new) => loss(old.unit, new.unit, &support)?,
            None if pair
                .cases
                .iter()
                .any(|id| comparison.after.contains_key(*id)) =>
            {
                (
                    Rule::TestWeakened,
                    "its name no longer belongs to its body".to_owned(),
                    old.unit.line,
                )
            }
            None => return None,
        };
        let message = if is_helper {
            format!("in {}, {message}", old.unit.name)
        } else {
            message
        };
        let finding = Finding {
            case: pair.cases.first().map(|id| super::ids::stem(id).to_owned()),
            diff: Some(short_diff(
                old.source(),
                pair.new.map_or("", |new| new.source()),
            )),
            ..Finding::new(rule, message).at(&pair.new.unwrap_or(old).change.path, Some(line))
        };
        Some((finding, &pair.cases[..]))
    };
    pairs.followed.iter().filter_map(judge).collect()
}

fn loss(old: &Unit, new: &Unit, support: &BTreeSet<&Literal>) -> Option<(Rule, String, u32)> {
    if old.kind == UnitKind::Doctest {
        let mut lines = new.rows.iter();
        let lost = old
            .rows
            .iter()
            .find(|line| !lines.any(|kept| kept == *line))?;
        return Some((
            Rule::ExpectationChanged,
            format!("its example lost {lost}"),
            new.line,
        ));
    }
    if old.kind == UnitKind::Helper && old.checks.is_empty() {
        return None;
    }
    let count = |unit: &Unit, escape: &str| unit.escapes.iter().filter(|it| **it == escape).count();
    if let Some(escape) = new
        .escapes
        .iter()
        .find(|it| count(new, it) > count(old, it))
    {
        return Some((Rule::TestWeakened, format!("it gained {escape}"), new.line));
    }
    let is_at_hand =
        |literal: &Literal| new.literals.contains(literal) || support.contains(literal);
    let (mut fresh, mut lost): (Vec<_>, Vec<_>) = (new.checks.iter().collect(), Vec::new());
    for check in old
        .checks
        .iter()
        .filter(|check| check.strength > Strength::Vacuous)
    {
        let is_same = |it: &&Check| it.spelling == check.spelling && is_as_strong(check, it);
        match fresh.iter().position(is_same) {
            Some(at) => _ = fresh.remove(at),
            None => lost.push(check),
        }
    }
    for check in lost {
        if let Some(at) = fresh.iter().position(|it| replaces(check, it, is_at_hand)) {
            // One comparison of a whole value may stand for several of its parts.
            if check.literals.is_empty() && check.strength == fresh[at].strength {
                fresh.remove(at);
            }
            continue;
        }
        let nearest = fresh
            .iter()
            .max_by_key(|it| it.names.intersection(&check.names).count());
        return Some(match nearest {
            None => (
                Rule::TestWeakened,
                format!("`{}` was removed", check.shown),
                new.line,
            ),
            Some(it) if it.spelling == check.spelling => (
                Rule::TestWeakened,
                format!("`{}` no longer always counts", check.shown),
                it.line,
            ),
            Some(it) => {
                let is_weaker = it.strength < check.strength;
                let rule = if is_weaker {
                    Rule::TestWeakened
                } else {
                    Rule::ExpectationChanged
                };
                (
                    rule,
                    format!("`{}` became `{}`", check.shown, it.shown),
                    it.line,
                )
            }
        });
    }
    let lost = old
        .rows
        .iter()
        .filter(|it| old.kind == UnitKind::Test && !is_at_hand(it));
    let lost: Vec<_> = lost.map(Literal::to_string).collect();
    let message = format!("it no longer has {}", text::some_of(&lost, 4));
    (!lost.is_empty()).then_some((Rule::ExpectationChanged, message, new.line))
}

fn is_as_strong(old: &Check, new: &Check) -> bool {
    new.strength >= old.strength && (old.is_guarded || !new.is_guarded)
}

fn replaces(old: &Check, new: &Check, is_at_hand: impl Fn(&Literal) -> bool) -> bool {
    if !is_as_strong(old, new) {
        return false;
    }
    if new.strength > old.strength {
        let is_a_subject = |name: &&String| !["assert", "expect", "self"].contains(&name.as_str());
        return old
            .names
            .intersection(&new.names)
            .any(|name| is_a_subject(&name))
            || old.names.is_empty();
    }
    if new.is_tolerant {
        return old.is_tolerant && is_tighter(old, new);
    }
    let is_part_of_a_longer_text = |literal: &Literal| {
        let holds = |it: &Literal| it.as_str().contains(literal.as_str());
        old.strength < Strength::Exact
            && matches!(literal, Literal::Text(_))
            && new.literals.iter().any(holds)
    };
    let times = |check: &Check, literal| check.literals.iter().filter(|it| *it == literal).count();
    // A check of the whole value needs no index, and holds more values than that of a part.
    let is_whole = new.indices.is_empty() && new.literals.len() >= old.literals.len();
    let is_only_an_index =
        |it| times(old, it) == old.indices.iter().filter(|index| *index == it).count();
    let is_kept = |it| {
        new.literals.contains(it)
            || is_at_hand(it)
            || is_part_of_a_longer_text(it)
            || is_whole && is_only_an_index(it)
    };
    // The expected value may have been fed in as a default.
    let is_echoed = |it| {
        times(new, it) > times(old, it)
            && !new.names.is_subset(&old.names)
            && old.names.is_subset(&new.names)
    };
    old.literals.iter().all(|it| is_kept(it) && !is_echoed(it))
}

/// Whether only the last number differs, and in the direction that allows less.
fn is_tighter(old: &Check, new: &Check) -> bool {
    let last = |check: &Check| {
        Some((
            check.literals.last()?.as_str().parse::<f64>().ok()?,
            check.literals.len(),
        ))
    };
    let counts_digits = ["toBeCloseTo", "places"]
        .iter()
        .any(|word| new.spelling.contains(word));
    let differing = old
        .literals
        .iter()
        .zip(&new.literals)
        .filter(|(a, b)| a != b)
        .count();
    old.literals == new.literals
        || last(old)
            .zip(last(new))
            .is_some_and(|((was, had), (is, has))| {
                had == has && had > 1 && differing == 1 && is != was && (is > was) == counts_digits
            })
}

/// New tests that cannot fail, or that hide another. `asserts` says whether a function does.
pub fn hollow_tests(
    comparison: &Comparison,
    pairs: &Pairs,
    mut asserts: impl FnMut(&str) -> bool,
) -> Vec<Finding> {
    let mut judge = |new: &Placed| {
        let case = *new.cases(comparison).first()?;
        let has_namesake = |when| {
            let units = new.change.units(when).iter();
            units.filter(|unit| unit.name == new.unit.name).count() > 1
        };
        let words = new.source().to_lowercase().replace(['_', ' '], "");
        let (rule, message) = if new.change.path.ends_with(".py")
            && has_namesake(When::After)
            && !has_namesake(When::Before)
        {
            (Rule::TestWeakened, "a later test of the same name hides it")
        } else if new.unit.asserts()
            || SMOKE_WORDS.iter().any(|word| words.contains(word))
            || new.unit.name.starts_with("Fuzz")
            || new.unit.calls.iter().any(|call| asserts(call))
        {
            return None;
        } else {
            (
                Rule::AssertsNothing,
                "this new test checks nothing that could fail",
            )
        };
        Some(Finding {
            case: Some(super::ids::stem(case).to_owned()),
            diff: Some(short_diff("", new.source())),
            ..Finding::new(rule, message).at(&new.change.path, Some(new.unit.line))
        })
    };
    pairs
        .added
        .iter()
        .filter(|new| new.unit.kind == UnitKind::Test)
        .filter_map(&mut judge)
        .collect()
}

/// Without a parser, any line that tests lost may have been a check.
pub fn unparsed_losses(changes: &[FileChange]) -> Vec<Finding> {
    let squeezed = |line: &str| line.split_whitespace().collect::<String>();
    let is_test_code = |change: &&FileChange| {
        change.role == Role::Test && !change.is_parsed() && is_source_file(&change.path)
    };
    let tests = || changes.iter().filter(is_test_code);
    let kept: HashSet<_> = tests()
        .flat_map(|it| it.text(When::After).lines())
        .map(squeezed)
        .collect();
    let judge = |change: &FileChange| {
        let lines = change.text(When::Before).lines().map(squeezed);
        let is_code = |line: &String| !["//", "#", "*", "/*"].iter().any(|it| line.starts_with(it));
        let lost = lines
            .filter(|it| !it.is_empty() && is_code(it) && !kept.contains(it))
            .count();
        let message = format!(
            "it lost {}, in a language that is not parsed",
            text::counted(lost, "line")
        );
        (lost > 0).then(|| Finding::new(Rule::TestFileChanged, message).in_change(change))
    };
    tests().filter_map(judge).collect()
}

/// Whether any assertion, or a helper that has one, is new or different.
pub fn assertions_changed(pairs: &Pairs) -> bool {
    let spellings = |unit: &Unit| {
        unit.checks
            .iter()
            .map(|it| it.spelling.clone())
            .collect::<Vec<_>>()
    };
    let differs = |pair: &Pair| match pair.new {
        Some(new) if new.unit.kind == UnitKind::Helper => {
            new.unit.asserts() && new.unit.fingerprint != pair.old.unit.fingerprint
        }
        Some(new) => spellings(new.unit) != spellings(pair.old.unit),
        None => false,
    };
    pairs.followed.iter().any(differs) || pairs.added.iter().any(|new| !new.unit.checks.is_empty())
}
