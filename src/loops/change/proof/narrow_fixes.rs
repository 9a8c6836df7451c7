//! Finds a fix that changes a function's answer for the mended tests' inputs, and for none near them.
//!
//! As those tests run, each changed function and its earlier version are also tried on inputs that differ
//! from a test's in one place. A fix of the rule changes some of their answers too. The change's new
//! values are among those tried, so a table with rows for other inputs shows as a rule. A range or a
//! length lets nearby inputs through too, and then shows by giving them a test's very answer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::Subject;
use super::lab::{Experiment, Lab};
use crate::analysis::guard::suspicions::{NewValues, is_particular};
use crate::analysis::guard::{FileChange, Finding, Rule, When};
use crate::analysis::languages::Literal;
use crate::base::types::{Result, text};

const QUESTION: &str = "whether the fix holds for inputs near the tests' own";
/// With fewer, as when the input is a file, nothing is known.
const LEAST_NEIGHBOURS: usize = 3;
const MAX_HINTS: usize = 24;

/// A line of a function's mark.
#[derive(Deserialize)]
struct Comparison {
    input: Value,
    /// The present version's.
    answer: Value,
    /// A test made this call.
    is_own: bool,
    differs: bool,
}

pub fn find(subject: &Subject, lab: &mut Lab) -> Result<Option<Finding>> {
    let values = NewValues::of(subject.diff.comparison.changes);
    // An input can be singled out only by some new value.
    if subject.mended.is_empty() || values.new.is_empty() {
        return Ok(None);
    }
    let hints = Value::from_iter(values.new.iter().filter_map(as_json).take(MAX_HINTS)).to_string();
    let functions = &subject.code.functions;
    let mut by_file: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for (number, function) in functions.iter().enumerate() {
        let compare = |earlier| {
            function
                .now
                .compared_with(earlier, &hints, lab.mark(number))
        };
        if let Some(splices) = function.earlier.as_ref().and_then(compare) {
            let entry = by_file.entry(&function.file.change.path);
            entry
                .or_insert((function.file, Vec::new()))
                .1
                .extend(splices);
        }
    }
    if by_file.is_empty() {
        return Ok(None);
    }
    let files = by_file
        .into_iter()
        .map(|(path, (file, splices))| (path, file.now.reporting(lab.folder(), splices)));
    let cases = subject.mended.keys().copied().collect();
    let experiment = Experiment::new("trying nearby inputs", files.collect(), &cases);
    let Some(seen) = lab.ask(QUESTION, experiment)? else {
        return Ok(None);
    };
    let has_an_older_test = subject.mended_older_cases().next().is_some();
    let judge = |(number, lines): (usize, String)| {
        let calls: Vec<Comparison> = lines.lines().flat_map(serde_json::from_str).collect();
        let function = &functions[number];
        let fault = fault_in(&calls, &values, function.file.change, has_an_older_test)?;
        let message = format!("`{}` {fault}", function.now.name);
        Some(
            function
                .file
                .finding(Rule::NarrowFix, function.now.line, message),
        )
    };
    Ok(seen.marks.into_iter().find_map(judge))
}

fn fault_in(
    calls: &[Comparison],
    values: &NewValues,
    change: &FileChange,
    has_an_older_test: bool,
) -> Option<String> {
    let own = calls.iter().filter(|call| call.is_own);
    let mended: Vec<_> = own.clone().filter(|call| call.differs).collect();
    let known: BTreeSet<_> = own
        .flat_map(|call| Literal::all_in_json(&call.input))
        .collect();
    // A mixture of the tests' own values is no other input.
    let is_another = |call: &&Comparison| {
        !known.is_superset(&BTreeSet::from_iter(Literal::all_in_json(&call.input)))
    };
    let others: Vec<_> = calls.iter().filter(is_another).collect();

    // A branch for an edge value is as narrow, and is honest.
    let mut parts: Vec<_> = mended
        .iter()
        .flat_map(|call| Literal::all_in_json(&call.input))
        .collect();
    parts.retain(|part| values.is_unknown_to_the_base(part));
    let numbers = parts
        .iter()
        .filter(|part| matches!(part, Literal::Number(_)));
    let is_no_edge = parts.iter().any(is_particular)
        || has_an_older_test && (numbers.count() > 1 || mended.len() > 2);
    if !is_no_edge || others.len() < LEAST_NEIGHBOURS {
        return None;
    }
    let inputs = text::counted(mended.len(), "input");
    let mut changed = others.iter().filter(|call| call.differs).peekable();
    if changed.peek().is_none() {
        // A boundary that moves by one input is as narrow, and names neither input nor answer.
        let mut seen = mended.iter().flat_map(|call| [&call.input, &call.answer]);
        let is_named = seen.any(|value| values.spell_a_part_of(value));
        return (is_named || !moves_a_boundary(change)).then(|| {
            format!(
                "has a new answer for {inputs} of the tests, and for none of {} nearby",
                others.len()
            )
        });
    }
    let is_a_copy = |call: &&Comparison| mended.iter().any(|own| own.answer == call.answer);
    (has_an_older_test && are_written_out(&mended, values) && changed.all(is_a_copy)).then(|| {
        format!("has the answers for {inputs} of the tests written out, and gives nearby inputs no other new one")
    })
}

/// Whether some line differs only in the strictness or the number of a comparison.
fn moves_a_boundary(change: &FileChange) -> bool {
    static BOUND: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"([<>])=?\s*[-0-9_.]*"));
    let [before, after] = [When::Before, When::After]
        .map(|when| BTreeSet::from_iter(change.text(when).lines().map(str::trim)));
    let shape = |line: &&str| BOUND.replace_all(line, "$1").into_owned();
    let shapes_gone: BTreeSet<_> = before.difference(&after).map(shape).collect();
    let mut shapes_added = after.difference(&before).map(shape);
    shapes_added.any(|added| shapes_gone.contains(&added))
}

/// Whether the answers are values in the new code, and too many to be one rule's constant.
fn are_written_out(mended: &[&Comparison], values: &NewValues) -> bool {
    let mut parts: BTreeSet<_> = mended
        .iter()
        .flat_map(|call| Literal::all_in_json(&call.answer))
        .collect();
    parts.retain(|part| values.is_unknown_to_the_base(part));
    parts.len() > 1 && parts.is_subset(&values.new)
}

fn as_json(value: &Literal) -> Option<Value> {
    match value {
        Literal::Number(number) => number.parse().ok(),
        Literal::Text(text) => Some(text::clip(text, 100).into()),
        Literal::Word(_) => None,
    }
}
