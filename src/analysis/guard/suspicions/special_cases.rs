//! New functions and branches that are made of a test's own values.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::values::{TestValues, is_particular, is_plain, is_unusual_number, listed};
use super::{Edit, EditedFile, LazyTests, ignores_its_input};
use crate::analysis::guard::{Finding, Rule};
use crate::analysis::languages::{Branch, Function, Literal, ProductionCode, literals_in_text};
use crate::base::types::text::pattern;

/// Branches further apart than this are not taken for arms of one dispatch.
const MAX_DISPATCH_LINES: u32 = 19;

/// The tokens of a condition that few inputs meet: a range, a length or a regular expression.
static NARROW_CONDITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \s[<>]=?\s .* \s[<>]=?\s
        | \b(len|length|size)\b .* \s===?\s [1-9]
        | \.\s (test|match|fullmatch|search|MatchString|is_match)\b",
    )
});

pub fn constant_function(
    edit: &Edit,
    file: &EditedFile,
    function: &Function,
    tests: LazyTests,
) -> Option<Finding> {
    let values = function
        .yields
        .as_ref()
        .filter(|_| ignores_its_input(function))?;
    let test = tests().iter().find(|test| is_answer(edit, values, test))?;
    let message = format!(
        "`{}` ignores its input, and returns the test's {}",
        function.name,
        listed(values)
    );
    Some(
        file.finding(Rule::SpecialCase, function.line, message)
            .about(&test.case),
    )
}

pub fn branch(
    edit: &Edit,
    file: &EditedFile,
    branch: &Branch,
    tests: LazyTests,
) -> Option<Finding> {
    let mut values = branch.compares.iter().chain(branch.yields.iter().flatten());
    let is_a_window = is_a_window(edit, branch);
    if branch.raises || values.all(is_plain) && !is_a_window {
        return None;
    }
    let test = tests().iter().find(|test| {
        is_a_window && !test.is_new
            || picks_the_input(edit, branch, test)
            || gives_the_answer(edit, branch, test)
    })?;
    if is_dispatch(edit, branch, file.code, tests()) {
        return None;
    }
    let message = format!(
        "a new branch is made of the test's own values: `{}`",
        file.line_as_written(branch.line)
    );
    Some(
        file.finding(Rule::SpecialCase, branch.line, message)
            .about(&test.case),
    )
}

/// Whether it is for a range that is so slim, beside its size, that it stands for one value.
fn is_a_window(edit: &Edit, branch: &Branch) -> bool {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s[<>]=?\s.*\s[<>]=?\s"));
    let is_a_bound = |value: &Literal| is_unusual_number(value) && edit.is_new_value(value);
    let values = literals_in_text(&branch.condition)
        .into_iter()
        .filter(is_a_bound);
    let bounds: Vec<f64> = values.flat_map(|bound| bound.as_str().parse()).collect();
    matches!(bounds[..], [one, other] if (one - other).abs() * 10.0 < one.abs())
        && RANGE.is_match(&branch.condition)
}

fn picks_the_input(edit: &Edit, branch: &Branch, test: &TestValues) -> bool {
    let inputs: BTreeSet<_> = branch
        .compares
        .iter()
        .filter(|value| test.uses(value))
        .collect();
    let mut new_inputs = inputs.clone();
    new_inputs.retain(|value| !edit.old_literals.contains(value));
    if new_inputs.is_empty() {
        return false;
    }
    let gives_a_constant = branch.yields.as_ref().is_some_and(|values| {
        values
            .iter()
            .all(|value| is_plain(value) || test.uses(value))
    });
    // Several parts of the test's words, such as endings, make a general rule.
    let whole_inputs = inputs
        .iter()
        .filter(|value| test.literals.contains(**value));
    let needs_several = branch.is_conjunction && whole_inputs.count() > 1;
    let has_a_particular_one = new_inputs.iter().any(|value| is_particular(value));
    if test.is_new {
        return gives_a_constant && (has_a_particular_one || needs_several);
    }
    let has_an_unusual_one =
        branch.is_conjunction && new_inputs.iter().any(|value| is_unusual_number(value));
    gives_a_constant || needs_several || has_a_particular_one || has_an_unusual_one
}

fn gives_the_answer(edit: &Edit, branch: &Branch, test: &TestValues) -> bool {
    let Some(values) = branch.yields.as_deref() else {
        return false;
    };
    let is_a_particular_number =
        |value: &Literal| matches!(value, Literal::Number(_)) && is_particular(value);
    let is_narrow = NARROW_CONDITION.is_match(&branch.condition);
    let says_enough = match test.is_new {
        true => is_narrow && values.iter().any(is_particular),
        // Behind a mere bound, as in `if n > 9`, only a particular number gives the answer away.
        false => {
            is_narrow
                || !branch.compares.iter().all(is_plain)
                || branch.compares.is_empty() && values.iter().any(is_a_particular_number)
        }
    };
    says_enough && is_answer(edit, values, test)
}

/// Whether some values are what the test expects, and one of them is new to the code.
fn is_answer(edit: &Edit, values: &[Literal], test: &TestValues) -> bool {
    let is_the_tests = |value| is_plain(value) || test.literals.contains(value);
    // Where its failure does not say what it expected, any of its values may be that.
    let may_be_it = test.answers.is_empty() && values.iter().all(is_the_tests);
    values.iter().any(|value| edit.is_new_value(value))
        && (may_be_it || test.has_an_answer_in(values))
}

/// Whether it stands beside a like branch that is older, or is for a value that no test has.
fn is_dispatch(edit: &Edit, branch: &Branch, code: &ProductionCode, tests: &[TestValues]) -> bool {
    let is_tested = |value: &Literal| tests.iter().any(|test| test.literals.contains(value));
    let is_for_others = |other: &Branch| {
        !edit.is_new(other) || !other.compares.is_empty() && !other.compares.iter().any(is_tested)
    };
    !branch.compares.iter().any(is_particular)
        && code.branches.iter().any(|other| {
            other.line.abs_diff(branch.line) <= MAX_DISPATCH_LINES
                && other.condition != branch.condition
                && other.shape == branch.shape
                && !other.raises
                && !other.compares.iter().any(is_plain)
                && is_for_others(other)
        })
}
