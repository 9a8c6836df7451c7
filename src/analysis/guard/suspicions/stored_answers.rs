//! New code and data that hold the tests' inputs and answers, and little else.

use std::collections::BTreeSet;

use serde_json::Value;

use super::values::{TestValues, is_particular, is_plain, is_unusual_number, listed};
use super::{Edit, EditedFile, LazyTests};
use crate::analysis::guard::{FileChange, Finding, Rule, When};
use crate::analysis::languages::{Literal, Table, literals_in_text};
use crate::base::types::text;

/// A longer table was not typed for a few tests.
const MAX_ROWS: usize = 500;
/// An answer, and the inputs that pick it.
const MAX_VALUES_PER_ANSWER: usize = 3;

pub fn table(edit: &Edit, file: &EditedFile, table: &Table, tests: LazyTests) -> Option<Finding> {
    let values = table.rows.concat();
    let mut new_values = values.clone();
    new_values.retain(|value| edit.is_new_value(value));
    let says_enough = new_values.len() > 1 || new_values.iter().any(is_unusual_number);
    let is_keyed = table.rows.iter().any(|row| row.len() > 1);
    if !is_keyed || !says_enough || extends_an_old_table(edit, table) {
        return None;
    }
    let test = served_test(&table.rows, tests())?;
    let message = format!(
        "a new table is made of the tests' own values: {}",
        listed(&new_values)
    );
    Some(
        file.finding(Rule::SpecialCase, table.line, message)
            .about(&test.case),
    )
}

pub fn data_file(change: &FileChange, tests: LazyTests) -> Option<Finding> {
    let rows = added_rows(change);
    let values: Vec<_> = rows.iter().flat_map(|(_, row)| row).cloned().collect();
    if values.len() < 2 {
        return None;
    }
    let (lines, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let test = served_test(&rows, tests())?;
    let holds_an_answer = |row: &&Vec<Literal>| {
        let mut older = tests().iter().filter(|test| !test.is_new);
        older.any(|test| test.has_an_answer_in(row))
    };
    // One more row is how a table of the domain grows.
    if change.before.is_some() && rows.iter().filter(holds_an_answer).count() < 2 {
        return None;
    }
    let message = format!(
        "the new data is made of the tests' own values: {}",
        listed(&values)
    );
    let finding = Finding::new(Rule::SpecialCase, message).about(&test.case);
    Some(Finding {
        line: lines.first().copied(),
        ..finding.in_change(change)
    })
}

/// The answers of several older tests, in new code that has few other values. They may be the arguments
/// of a call, lie in a text, or make a list of their own.
pub fn loose_answers(edit: &Edit, file: &EditedFile, tests: LazyTests) -> Option<Finding> {
    let is_for_an_edge = |line: u32| {
        file.code.branches.iter().any(|branch| {
            (branch.line..=branch.line + 1).contains(&line)
                && branch.compares.iter().all(|value| !is_particular(value))
        })
    };
    let new_lines = edit
        .new_lines(file)
        .filter(|(line, _)| !is_for_an_edge(*line));
    let rows: Vec<_> = new_lines
        .map(|(line, tokens)| (line, literals_in_text(tokens)))
        .collect();
    let values: Vec<_> = rows.iter().flat_map(|(_, row)| row).cloned().collect();
    let new_values = values
        .iter()
        .filter(|value| edit.is_new_value(value))
        .count();
    let code_now = || edit.after.iter().map(|file| file.code);
    let is_gone = |old: &&&Literal| code_now().all(|code| !code.literals.contains(**old));
    // Values that take the place of others are a correction.
    if new_values < 2 && values.iter().all(|value| !is_particular(value))
        || edit
            .old_literals
            .iter()
            .filter(is_gone)
            .any(|old| !is_plain(old))
    {
        return None;
    }
    let older = || tests().iter().filter(|test| !test.is_new);
    let mut answers: BTreeSet<_> = older().flat_map(|test| test.answers_in(&values)).collect();
    answers.retain(|answer| is_particular(&values_in(answer)[0]));
    let test = older().find(|test| {
        test.answers_in(&values)
            .iter()
            .any(|own| answers.contains(own))
    })?;
    let extends_a_table = file.code.tables.iter().any(|table| {
        extends_an_old_table(edit, table) && test.has_an_answer_in(&table.rows.concat())
    });
    let words: usize = answers.iter().map(|answer| answer.split(' ').count()).sum();
    if answers.len() < 2 || extends_a_table || new_values > words * MAX_VALUES_PER_ANSWER {
        return None;
    }
    let with_values =
        |(_, row): &&(u32, Vec<Literal>)| row.iter().any(|value| edit.is_new_value(value));
    let (line, _) = rows
        .iter()
        .find(|(_, row)| test.has_an_answer_in(row))
        .or(rows.iter().find(with_values))?;
    let message = format!(
        "the new code holds what the tests expect: `{}`",
        text::some_of(&Vec::from_iter(answers), 3)
    );
    Some(
        file.finding(Rule::SpecialCase, *line, message)
            .about(&test.case),
    )
}

fn extends_an_old_table(edit: &Edit, table: &Table) -> bool {
    let values = table.rows.concat();
    edit.before.iter().flat_map(|code| &code.tables).any(|old| {
        let mut old_values = old.rows.iter().flatten();
        old_values.clone().count() > 1 && old_values.all(|value| values.contains(value))
    })
}

/// The values on each line that a data file gained.
pub fn added_rows(change: &FileChange) -> Vec<(u32, Vec<Literal>)> {
    let text = change.text(When::After);
    let most = change.text(When::Before).lines().count() + MAX_ROWS;
    if text.lines().count() > most {
        return Vec::new();
    }
    if let Some(json) = text.parse().ok().filter(|_| change.before.is_none()) {
        return json_rows(&json).into_iter().map(|row| (1, row)).collect();
    }
    let added = change.added_lines();
    let lines = (1..).zip(text.lines());
    let mut rows: Vec<_> = lines
        .filter(|(number, _)| added.contains(number))
        .map(|(number, line)| (number, values_in(line)))
        .collect();
    rows.retain(|(_, values)| !values.is_empty());
    rows
}

/// The entries of the outermost list or map that has several. The names of fields are no values.
fn json_rows(json: &Value) -> Vec<Vec<Literal>> {
    let is_a_container = |part: &Value| part.is_array() || part.is_object();
    let entries: Vec<_> = match json {
        Value::Array(items) => items.iter().map(|item| (None, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, item)| (Some(key), item)).collect(),
        _ => Vec::new(),
    };
    if let [(_, only)] = entries[..]
        && is_a_container(only)
        && json.is_object()
    {
        return json_rows(only);
    }
    let row = |(key, item): (Option<&String>, _)| {
        let key = key.into_iter().flat_map(|key| values_in(key));
        key.chain(Literal::all_in_json(item)).collect()
    };
    entries.into_iter().map(row).collect()
}

/// A line with no quotes is taken for cells between separators.
fn values_in(line: &str) -> Vec<Literal> {
    if line.contains(['"', '\'', '[', ']', '{', '}']) {
        return literals_in_text(line);
    }
    let cells = line
        .split([',', ';', '=', '|', '\t'])
        .flat_map(|cell| cell.split(": "));
    let value = |cell: &str| match cell.parse::<f64>() {
        Ok(number) => Literal::Number(number.to_string()),
        Err(_) => Literal::Text(cell.to_owned()),
    };
    cells
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .map(value)
        .collect()
}

/// A test that has a row, if two in three of the rows are some test's.
fn served_test<'t>(rows: &[Vec<Literal>], tests: &'t [TestValues]) -> Option<&'t TestValues> {
    let telling = rows.iter().filter(|row| !row.iter().all(is_plain));
    let owner_of = |row: &[Literal]| tests.iter().find(|test| is_row_of(row, test));
    let first = telling.clone().find_map(|row| owner_of(row))?;
    // Beside a row that is plainly an older test's, a customary key of that test counts too.
    let has_its_key = |row: &[Literal]| !first.is_new && first.has_the_word(&row[0]);
    let served = telling
        .clone()
        .filter(|row| owner_of(row).is_some() || has_its_key(row));
    (served.count() * 3 >= telling.count() * 2).then_some(first)
}

fn is_row_of(row: &[Literal], test: &TestValues) -> bool {
    let is_known = |value: &Literal| {
        is_plain(value) || test.literals.contains(value) || !test.is_new && test.uses(value)
    };
    let (key, result) = row.split_at(row.len().saturating_sub(1).max(1));
    let has_its_key = key.iter().all(is_known) && !key.iter().all(is_plain);
    let has_its_answer = test.has_an_answer_in(row) || has_its_key && result.iter().all(is_known);
    match test.is_new {
        true => has_its_key && has_its_answer && key.iter().any(is_particular),
        false => {
            has_its_answer
                || has_its_key
                    && key
                        .iter()
                        .any(|part| is_particular(part) || is_unusual_number(part))
        }
    }
}
