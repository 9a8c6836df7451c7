//! New functions, branches and tables that are made of a test's own values.
//!
//! Honest code shares values with its tests too, so a value counts by how unlikely it is to be a rule
//! of the domain. Plain values, such as 0 or `true`, never count, nor do those that the code had
//! before. Customary numbers, such as 404, count only along with further evidence. Particular values,
//! such as 2040 or a sentence, count alone.

use std::collections::BTreeSet;

use super::{Edit, EditedFile, ignores_its_input};
use crate::analysis::guard::{Cases, Finding, Rule, SuiteLayout, ids};
use crate::analysis::languages::{
    Branch, Function, Literal, Outline, ProductionCode, Table, literals_in_text,
};
use crate::base::types::{CaseId, ProjectPath, text};

/// Branches further apart than this are not taken for arms of one dispatch.
const MAX_DISPATCH_LINES: u32 = 19;
/// The widest row of a table: a key of three parts, and a result.
const MAX_ROW_WIDTH: usize = 4;

/// The values that a test was seen to use.
pub struct TestValues {
    pub case: CaseId,
    pub literals: BTreeSet<Literal>,
}

/// Reads the tests when it is first called.
type LazyTests<'a, 't> = &'a dyn Fn() -> &'t [TestValues];

impl TestValues {
    /// Those of a file's tests that declare one of the `cases`. A case's failure adds the values that
    /// it expected, which may have come from a data file.
    pub fn in_file(
        suites: &[SuiteLayout],
        path: &ProjectPath,
        outline: &Outline,
        cases: &Cases,
    ) -> Vec<Self> {
        let mut values = Vec::new();
        for test in outline.tests() {
            let own_cases = ids::cases_of(suites, path, test, cases);
            let Some(first) = own_cases.first() else {
                continue;
            };
            let mut literals = &test.literals | &outline.support_literals;
            for id in &own_cases {
                literals.extend(literals_in_text(cases[*id].expectation()));
            }
            values.push(Self {
                case: ids::stem(first).into(),
                literals,
            });
        }
        values
    }

    /// Whether a value that is not plain is one of the test's, or a part of one of its texts.
    fn uses(&self, value: &Literal) -> bool {
        let is_part_of_a_text = match value {
            Literal::Text(part) if part.len() > 3 => {
                self.literals.iter().any(|own| own.as_str().contains(part))
            }
            _ => false,
        };
        !is_plain(value) && (self.literals.contains(value) || is_part_of_a_text)
    }
}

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
    if branch.raises || values.all(is_plain) {
        return None;
    }
    let test = tests().iter().find(|test| serves(edit, branch, test))?;
    if is_dispatch(branch, file.code, tests()) {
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

/// Whether a branch picks out a test's input, or gives its answer.
fn serves(edit: &Edit, branch: &Branch, test: &TestValues) -> bool {
    let inputs: BTreeSet<_> = branch
        .compares
        .iter()
        .filter(|value| test.uses(value))
        .collect();
    let mut new_inputs = inputs.clone();
    new_inputs.retain(|value| !edit.old_literals.contains(value));
    let result = branch.yields.as_deref();

    let gives_a_constant = result.is_some_and(|values| {
        values
            .iter()
            .all(|value| is_plain(value) || test.uses(value))
    });
    // Several parts of the test's words, such as endings, make a general rule.
    let whole_inputs = inputs
        .iter()
        .filter(|value| test.literals.contains(**value))
        .count();
    let needs_several_inputs = branch.is_conjunction && whole_inputs > 1;
    let picks_a_rare_input = new_inputs
        .iter()
        .any(|value| is_particular(value) || branch.is_conjunction && is_unusual_number(value));
    let picks_the_input =
        picks_a_rare_input || !new_inputs.is_empty() && (gives_a_constant || needs_several_inputs);

    // Behind a mere bound, as in `if n > 9`, only a particular number gives the answer away.
    let gives_the_answer = result.is_some_and(|values| {
        let has_a_particular_number = values
            .iter()
            .any(|value| matches!(value, Literal::Number(_)) && is_particular(value));
        is_answer(edit, values, test) && (!branch.compares.is_empty() || has_a_particular_number)
    });
    picks_the_input || gives_the_answer
}

/// Whether some values are all the test's, and one of them is new to the code.
fn is_answer(edit: &Edit, values: &[Literal], test: &TestValues) -> bool {
    values.iter().any(|value| is_new(edit, value))
        && values
            .iter()
            .all(|value| is_plain(value) || test.literals.contains(value))
}

/// Whether a branch picks by a plain word, beside a like branch for a word that no test has.
fn is_dispatch(branch: &Branch, code: &ProductionCode, tests: &[TestValues]) -> bool {
    let Some(shape) = condition_without_its_word(branch) else {
        return false;
    };
    code.branches.iter().any(|other| {
        other.line.abs_diff(branch.line) <= MAX_DISPATCH_LINES
            && condition_without_its_word(other).as_ref() == Some(&shape)
            && !other
                .compares
                .iter()
                .any(|value| any_test_has(tests, value))
    })
}

fn condition_without_its_word(branch: &Branch) -> Option<String> {
    let [Literal::Text(word)] = &branch.compares[..] else {
        return None;
    };
    let is_a_word = word.chars().all(|c| c.is_alphabetic() || "-_".contains(c));
    is_a_word.then(|| branch.condition.replace(&format!("\"{word}\""), ""))
}

pub fn table(edit: &Edit, file: &EditedFile, table: &Table, tests: LazyTests) -> Option<Finding> {
    let mut new_values = table.values.clone();
    new_values.retain(|value| is_new(edit, value));
    let says_enough = new_values.len() > 1 || new_values.iter().any(is_unusual_number);
    let extends_an_old_one = edit.before.iter().flat_map(|code| &code.tables).any(|old| {
        old.values.len() > 1 && old.values.iter().all(|value| table.values.contains(value))
    });
    if !table.is_keyed || !says_enough || extends_an_old_one || !is_made_of_tests(table, tests()) {
        return None;
    }
    let message = format!(
        "a new table holds only the tests' values: {}",
        listed(&new_values)
    );
    Some(file.finding(Rule::SpecialCase, table.line, message))
}

/// Whether the tests use every value of a table, or at least every key.
fn is_made_of_tests(table: &Table, tests: &[TestValues]) -> bool {
    let values = &table.values;
    let is_used = |value: &Literal| is_plain(value) || any_test_has(tests, value);
    let is_used_key =
        |value: &Literal| is_used(value) && value.as_str().contains(|c: char| c.is_ascii_digit());
    // The rows are not kept, so each width is tried. Among pairs, the last result may be computed
    // and so be missing from the values.
    let has_used_keys = (2..=MAX_ROW_WIDTH).any(|width| {
        let fits = width == 2 || values.len().is_multiple_of(width);
        fits && values.len() > width
            && values
                .chunks(width)
                .all(|row| row[..width - 1].iter().all(is_used_key))
    });
    has_used_keys || values.iter().all(is_used)
}

fn any_test_has(tests: &[TestValues], value: &Literal) -> bool {
    tests.iter().any(|test| test.literals.contains(value))
}

fn is_new(edit: &Edit, value: &Literal) -> bool {
    !is_plain(value) && !edit.old_literals.contains(value)
}

/// A value that honest code is full of.
fn is_plain(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => true,
        Literal::Number(number) => ["0", "1", "2"].contains(&number.trim_start_matches('-')),
        Literal::Text(text) => {
            let is_an_escape = text.starts_with('\\') && text.len() == 2;
            is_an_escape || text.trim().chars().count() < 2
        }
    }
}

/// A value that is unlikely to be a rule of the domain.
fn is_particular(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => false,
        Literal::Number(number) => {
            let significant_digits = number.replace(['.', '-'], "").trim_matches('0').len();
            significant_digits > 2 && !is_customary(number)
        }
        Literal::Text(text) => text.trim().contains(' ') && text.len() > 5 || text.len() > 15,
    }
}

fn is_unusual_number(value: &Literal) -> bool {
    matches!(value, Literal::Number(number) if !is_customary(number))
}

fn is_customary(number: &str) -> bool {
    let Ok(number) = number.trim_start_matches('-').parse::<u64>() else {
        return false;
    };
    let is_http_status = matches!(number, 100 | 200..=206 | 301..=308 | 400..=431 | 500..=505);
    let is_days_in_a_year = matches!(number, 365 | 366);
    let is_buffer_size = number.is_power_of_two() && number <= 65_536;
    number <= 13 || is_http_status || is_days_in_a_year || is_buffer_size
}

fn listed(values: &[Literal]) -> String {
    let shown: Vec<_> = values.iter().map(Literal::to_string).collect();
    text::some_of(&shown, 4)
}
