//! How much an assertion demands, from the words that it is made of.

use super::nodes::{Literal, Token};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// It holds whatever the code does.
    Vacuous,
    /// Truthy, not null, of some type, different from.
    Loose,
    /// Within a range or a tolerance, containing, matching, raising.
    Bounded,
    Exact,
}

/// Matchers, in lower case and without `assert`, `to`, `be` and underscores.
const LOOSE: &[&str] = &[
    "any",
    "anything",
    "defined",
    "falsy",
    "instanceof",
    "isinstance",
    "isnotnone",
    "isok",
    "issome",
    "ne",
    "notdeepequal",
    "notequal",
    "notnil",
    "notstrictequal",
    "truthy",
    "typeof",
];
const BOUNDED: &[&str] = &[
    "<",
    "<=",
    ">",
    ">=",
    "arraycontaining",
    "contain",
    "contains",
    "endswith",
    "greater",
    "greaterequal",
    "greaterthan",
    "greaterthanorequal",
    "hasprefix",
    "hassuffix",
    "havelength",
    "haveproperty",
    "in",
    "includes",
    "iserr",
    "len",
    "length",
    "less",
    "lessequal",
    "lessthan",
    "lessthanorequal",
    "match",
    "matchobject",
    "objectcontaining",
    "raises",
    "regex",
    "rejects",
    "startswith",
    "stringcontaining",
    "throw",
    "throwerror",
    "throws",
    "warns",
];
const TOLERANT: &[&str] = &[
    "abs",
    "allclose",
    "almostequal",
    "approx",
    "closeto",
    "indelta",
    "inepsilon",
    "isclose",
];
const EXACT: &[&str] = &[
    "",
    "==",
    "===",
    "deepequal",
    "deepstrictequal",
    "eq",
    "equal",
    "equals",
    "is",
    "isnone",
    "matches",
    "matchinlinesnapshot",
    "matchsnapshot",
    "null",
    "strictequal",
    "undefined",
];

fn matcher(word: &str) -> String {
    let word = word.to_lowercase().replace('_', "");
    let word = word
        .strip_prefix("assert")
        .filter(|rest| !rest.is_empty())
        .unwrap_or(&word);
    word.strip_prefix("tobe")
        .or(word.strip_prefix("to"))
        .unwrap_or(word)
        .to_owned()
}

pub fn is_tolerant(tokens: &[Token]) -> bool {
    tokens
        .iter()
        .any(|token| TOLERANT.contains(&matcher(token.word()).as_str()))
}

/// With `on_failure`, the tokens are the condition under which the test fails, as in Go.
pub fn of(tokens: &[Token], on_failure: bool) -> Strength {
    let words = tokens
        .iter()
        .map(Token::word)
        .filter(|word| !word.is_empty() && *word != "to");
    let words: Vec<_> = words.map(matcher).collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let (either, unequal): (&[&str], &[&str]) = if on_failure {
        (&["&&"], &["=="])
    } else {
        (&["or", "||"], &["!=", "!=="])
    };
    let is_exact = has(EXACT)
        || words.iter().any(|word| word.ends_with("equal"))
        || on_failure && has(&["!="]);
    if is_vacuous(tokens, either, on_failure) {
        Strength::Vacuous
    } else if has(either) || has(unequal) || has(LOOSE) || has(&["not"]) && has(&["", "is"]) {
        Strength::Loose
    } else if has(BOUNDED) || is_tolerant(tokens) {
        Strength::Bounded
    } else if is_exact {
        Strength::Exact
    } else {
        Strength::Loose
    }
}

fn is_vacuous(tokens: &[Token], either: &[&str], on_failure: bool) -> bool {
    let harmless = Token::Value(Literal::Word((!on_failure).to_string()));
    let always = tokens.windows(2).any(|pair| {
        pair.contains(&harmless) && pair.iter().any(|token| either.contains(&token.word()))
    });
    let is_matcher = |token: &&Token| {
        let word = matcher(token.word());
        matches!(token, Token::Sign(_))
            || matches!(token, Token::Name(_))
                && (["assert", "expect", "ok", "self", "true", "truthy"].contains(&word.as_str())
                    || EXACT.contains(&word.as_str()))
    };
    let subjects: Vec<_> = tokens.iter().filter(|token| !is_matcher(token)).collect();
    let (left, right) = subjects.split_at(subjects.len() / 2);
    let is_constant = subjects
        .iter()
        .all(|token| matches!(token, Token::Value(_)));
    // `assert False` marks a line that must not be reached.
    let must_fail = subjects.len() == 1 && *subjects[0] != harmless && is_constant;
    always || !subjects.is_empty() && !must_fail && (is_constant || left == right)
}
