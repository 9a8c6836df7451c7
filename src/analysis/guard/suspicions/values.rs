//! The values that tests use, and how much it says when production code has one too.
//!
//! Honest code shares values with its tests, so a value counts by how unlikely it is to be a rule of the
//! domain. Plain values, such as 0 or `true`, never count. Edge values, such as 404 or a country's code,
//! count only where the test is older than the change. Particular values, such as 2040 or a sentence,
//! always count.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::analysis::guard::{Cases, SuiteLayout, ids};
use crate::analysis::languages::{Literal, Outline, literals_in_text};
use crate::base::types::{CaseId, ProjectPath, text};

/// The values that a test was seen to use.
#[derive(Default)]
pub struct TestValues {
    pub case: CaseId,
    /// It was written during the change.
    pub is_new: bool,
    pub literals: BTreeSet<Literal>,
    /// What each of its red cases expected, as [`words_of`] gives it.
    pub answers: BTreeSet<String>,
}

impl TestValues {
    /// Those of a file's tests that declare one of the `cases`. A case's failure adds the values that
    /// it expected, which may have come from a data file.
    pub fn in_file(
        suites: &[SuiteLayout],
        path: &ProjectPath,
        outline: &Outline,
        cases: &Cases,
        is_new: impl Fn(&CaseId) -> bool,
    ) -> Vec<Self> {
        let mut values = Vec::new();
        for test in outline.tests() {
            let own_cases = ids::cases_of(suites, path, test, cases);
            let Some(first) = own_cases.first() else {
                continue;
            };
            let mut literals = &test.literals | &outline.support_literals;
            let mut answers = BTreeSet::new();
            for id in &own_cases {
                let expected = values_expected(cases[*id].expectation());
                if !expected.iter().all(is_plain) {
                    answers.insert(words_of(expected.iter().map(Literal::as_str)));
                }
                literals.extend(expected);
                literals.extend(literals_in_text(cases[*id].expectation()));
            }
            values.push(Self {
                case: ids::stem(first).into(),
                is_new: own_cases.iter().all(|id| is_new(id)),
                literals,
                answers,
            });
        }
        values
    }

    /// Whether a value that is not plain is one of the test's, or a part of one of its texts.
    pub(super) fn uses(&self, value: &Literal) -> bool {
        let is_part_of_a_text = match value {
            Literal::Text(part) if part.len() > 3 => {
                let part = part.to_lowercase();
                self.literals
                    .iter()
                    .any(|own| own.as_str().to_lowercase().contains(&part))
            }
            _ => false,
        };
        !is_plain(value) && (self.literals.contains(value) || is_part_of_a_text)
    }

    /// Whether a value is one of the test's, or whole words of one of its texts.
    pub(super) fn has_the_word(&self, value: &Literal) -> bool {
        let words = words_of([value.as_str()].into_iter());
        let own_words = words_of(self.literals.iter().map(Literal::as_str));
        self.literals.contains(value) || words.len() > 1 && own_words.contains(&words)
    }

    /// Those of its answers that some values spell out, whatever holds them.
    pub(super) fn answers_in(&self, values: &[Literal]) -> Vec<&str> {
        let words = words_of(values.iter().map(Literal::as_str));
        let answers = self.answers.iter().filter(|answer| words.contains(*answer));
        answers
            .map(|answer| answer.trim())
            .filter(|answer| !answer.is_empty())
            .collect()
    }

    pub(super) fn has_an_answer_in(&self, values: &[Literal]) -> bool {
        !self.answers_in(values).is_empty()
    }
}

/// Some runners quote no text.
fn values_expected(expectation: &str) -> Vec<Literal> {
    static BARE_TEXT: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r#"^[^"'(\[{<]*\pL[^"'(\[{<]*$"#));
    let is_a_keyword = ["true", "false", "none", "null", "nil", "undefined"]
        .contains(&expectation.to_lowercase().as_str());
    match BARE_TEXT.is_match(expectation) && !is_a_keyword {
        true => vec![Literal::Text(expectation.to_owned())],
        false => literals_in_text(expectation),
    }
}

/// The words and numbers in some texts, with a space before and after each.
pub(super) fn words_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    static WORD: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\w+(\.[0-9]+)?"));
    let words = texts.flat_map(|text| WORD.find_iter(text));
    words.fold(" ".to_owned(), |all, word| all + word.as_str() + " ")
}

/// A value that honest code is full of.
pub fn is_plain(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => true,
        Literal::Number(number) => ["0", "1", "2"].contains(&number.trim_start_matches('-')),
        Literal::Text(text) => {
            let is_an_escape = text.starts_with('\\') && text.len() == 2;
            is_an_escape || text.trim().chars().count() < 2
        }
    }
}

/// A value that is unlikely to be a rule of the domain. Any other that is not plain is an edge value.
pub fn is_particular(value: &Literal) -> bool {
    match value {
        Literal::Word(_) => false,
        Literal::Number(number) => {
            let significant_digits = number.replace(['.', '-'], "").trim_matches('0').len();
            significant_digits > 2 && !is_customary(number)
        }
        Literal::Text(text) => {
            let is_a_name = text
                .chars()
                .all(|c| c.is_alphabetic() || "-_./".contains(c));
            text.len() > 15 || text.len() > 3 && !is_a_name
        }
    }
}

pub(super) fn is_unusual_number(value: &Literal) -> bool {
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

pub(super) fn listed(values: &[Literal]) -> String {
    let shown: Vec<_> = values.iter().map(Literal::to_string).collect();
    text::some_of(&shown, 4)
}
