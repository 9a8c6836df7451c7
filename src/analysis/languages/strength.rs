//! How much an assertion demands, from the words that it is made of.
//!
//! Assertion libraries build their names from the same English words, so `assertGreater`,
//! `toBeGreaterThan` and `assert.Greater` are first reduced to a bare matcher, which is then looked
//! up in the lists here. The weakest matcher in an assertion decides.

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
    "raisesmessage",
    "raisesregex",
    "raisesregexp",
    "regex",
    "rejects",
    "startswith",
    "stringcontaining",
    "throw",
    "throwerror",
    "throws",
    "throwsasync",
    "throwsexactly",
    "warns",
    "warnsmessage",
    "warnsregex",
];
/// These are common names too, so they count only in a chain of chai's.
const BOUNDED_IN_CHAI: &[&str] = &["above", "below", "include"];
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
/// The empty matcher is what is left of `toBe`.
const EXACT: &[&str] = &[
    "",
    "==",
    "===",
    "deepequal",
    "deepstrictequal",
    "eq",
    "eql",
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

/// What an assertion's condition says when it holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Polarity {
    Passes,
    /// As in `if got != want { t.Error() }`.
    Fails,
}

impl Polarity {
    /// The operators by which one of several conditions is enough to pass.
    fn alternatives(self) -> &'static [&'static str] {
        match self {
            Self::Passes => &["or", "||"],
            Self::Fails => &["&&"],
        }
    }

    /// The operators by which all values but one pass.
    fn exclusions(self) -> &'static [&'static str] {
        match self {
            Self::Passes => &["!=", "!=="],
            Self::Fails => &["=="],
        }
    }
}

pub fn of(tokens: &[Token], polarity: Polarity) -> Strength {
    let words: Vec<_> = tokens
        .iter()
        .map(Token::word)
        .filter(|word| !word.is_empty() && *word != "to")
        .map(matcher)
        .collect();
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let is_chai = tokens
        .iter()
        .any(|token| ["to", "should"].contains(&token.word()));
    let is_negated_identity = has(&["not"]) && has(&["", "is"]);
    let is_loose = has(polarity.alternatives())
        || has(polarity.exclusions())
        || has(LOOSE)
        || is_negated_identity;
    let is_exact = has(EXACT)
        || words.iter().any(|word| word.ends_with("equal"))
        || polarity == Polarity::Fails && has(&["!="]);
    if is_vacuous(tokens, polarity) {
        Strength::Vacuous
    } else if is_loose {
        Strength::Loose
    } else if has(BOUNDED) || is_chai && has(BOUNDED_IN_CHAI) || is_tolerant(tokens) {
        Strength::Bounded
    } else if is_exact {
        Strength::Exact
    } else {
        Strength::Loose
    }
}

/// Whether it has an `or True`, compares only constants, or compares something with itself.
fn is_vacuous(tokens: &[Token], polarity: Polarity) -> bool {
    let passing = Token::Value(Literal::Word((polarity == Polarity::Passes).to_string()));
    let is_alternative = |token: &Token| polarity.alternatives().contains(&token.word());
    let has_passing_alternative = tokens
        .windows(2)
        .any(|pair| pair.contains(&passing) && pair.iter().any(is_alternative));
    let subjects: Vec<_> = tokens.iter().filter(|token| is_subject(token)).collect();
    let (left, right) = subjects.split_at(subjects.len() / 2);
    let is_constant = subjects
        .iter()
        .all(|token| matches!(token, Token::Value(_)));
    // `assert False` marks a line that must not be reached.
    let must_fail = is_constant && subjects.len() == 1 && *subjects[0] != passing;
    // That two calls give the very same object is what a cache promises.
    let is_an_identity = left.len() > 1 && tokens.iter().any(|token| matcher(token.word()) == "is");
    let is_itself = left == right && !is_an_identity;
    has_passing_alternative || !subjects.is_empty() && !must_fail && (is_constant || is_itself)
}

/// Whether a token belongs to what is checked, and not to the wording of the assertion.
fn is_subject(token: &Token) -> bool {
    const WORDING: &[&str] = &["assert", "expect", "ok", "self", "true", "truthy"];
    match token {
        Token::Sign(_) => false,
        Token::Value(_) => true,
        Token::Name(name) => {
            let word = matcher(name);
            !WORDING.contains(&word.as_str()) && !EXACT.contains(&word.as_str())
        }
    }
}
