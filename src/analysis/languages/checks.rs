//! Recognises assertions, and describes each in a form that can be compared with its next version.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::nodes::{Literal, Source, Token, first_field, last_name, line_of, spell};
use super::strength::{self, Polarity, Strength};
use crate::base::types::text::pattern;

/// The assertion functions that frameworks of all languages have, by the text of what is called.
static COMMON_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (^|[._:])assert
        | ^(await\ )?(expect|require\.)
        | \.should\b
        | ^(ok|equal|fail|panic|unreachable)$",
    )
});
static NAMED_AS_A_CHECK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_?(check|verify|expect|ensure|must)([A-Z_]|$)"));
static EXPECTS_AN_ERROR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[rR]aises|[tT]hrow|[rR]ejects"));
/// These fail whenever they are reached, and their arguments are only a message.
const UNCONDITIONAL_FAILURES: &[&str] = &["fail", "panic", "unreachable"];

/// One assertion.
#[derive(Debug, Clone)]
pub struct Check {
    /// Its tokens, without a failure message.
    pub spelling: String,
    /// As written, on one line.
    pub shown: String,
    pub line: u32,
    pub start_byte: usize,
    pub strength: Strength,
    pub is_tolerant: bool,
    /// It expects an error, and names its type.
    pub expects_an_error: bool,
    /// It is reached only under a condition.
    pub is_guarded: bool,
    /// Values, and the types of errors that it expects.
    pub literals: Vec<Literal>,
    /// Those of the values that pick a part, as in `row[0]`.
    pub indices: Vec<Literal>,
    pub names: BTreeSet<String>,
}

/// An assertion as it is first recognised.
pub struct Assertion<'s> {
    pub tokens: Vec<Token<'s>>,
    pub strength: Strength,
    pub end_byte: usize,
}

impl<'s> Assertion<'s> {
    /// One that spans all of `node`.
    pub fn new(node: Node, tokens: Vec<Token<'s>>, strength: Strength) -> Self {
        Self {
            tokens,
            strength,
            end_byte: node.end_byte(),
        }
    }
}

/// `helpers` names the functions of this file that have a check.
pub fn assertion_at<'s>(
    source: Source<'s>,
    node: Node,
    helpers: &BTreeSet<String>,
) -> Option<Assertion<'s>> {
    let language = source.language;
    if let Some(assertion) = language.native_assertion(source, node) {
        return Some(assertion);
    }
    if source.kinds().raises.contains(&node.kind()) {
        return Some(Assertion::new(node, source.tokens(node), Strength::Loose));
    }
    let callee = source.callee(node).filter(|callee| !callee.is_empty())?;
    let is_own_helper = helpers.contains(last_name(callee));
    if is_assertion_function(source, callee) {
        if UNCONDITIONAL_FAILURES.contains(&last_name(callee)) {
            return Some(Assertion::new(node, Vec::new(), Strength::Loose));
        }
        let tokens = language.assertion_tokens(source, node);
        let mut strength = strength::of(&tokens, Polarity::Passes);
        // A helper's name says nothing of its strength. Its body is compared on its own.
        if is_own_helper && strength != Strength::Vacuous {
            strength = Strength::Exact;
        }
        return Some(Assertion::new(node, tokens, strength));
    }
    let is_check = is_own_helper
        || NAMED_AS_A_CHECK.is_match(callee)
        || language.delegates_checking(source, node);
    is_check.then(|| Assertion::new(node, source.tokens(node), Strength::Exact))
}

fn is_assertion_function(source: Source, callee: &str) -> bool {
    let own = source.language.vocabulary().assertions;
    // `expect.assertions(2)` only counts the others.
    !callee.ends_with("assertions")
        && (COMMON_ASSERTION.is_match(callee) || own.is_some_and(|own| own.is_match(callee)))
}

impl Check {
    /// Its strength, where an error of one type counts as much as one value.
    pub fn strictness(&self) -> Strength {
        if self.expects_an_error && self.strength == Strength::Bounded {
            Strength::Exact
        } else {
            self.strength
        }
    }

    pub(super) fn new(source: Source, node: Node, assertion: &Assertion, is_guarded: bool) -> Self {
        let tokens = &assertion.tokens;
        let names: BTreeSet<_> = tokens
            .iter()
            .filter_map(Token::name)
            .map(str::to_owned)
            .collect();
        let mut literals: Vec<_> = tokens.iter().filter_map(Token::literal).collect();
        let values = literals.len();
        if EXPECTS_AN_ERROR.is_match(source.callee(node).unwrap_or_default()) {
            let error_types = names.iter().filter(|name| name.ends_with("Error"));
            literals.extend(error_types.cloned().map(Literal::Word));
        }
        Self {
            spelling: spell(tokens),
            shown: on_one_line(source, node),
            line: line_of(node),
            start_byte: node.start_byte(),
            strength: assertion.strength,
            is_tolerant: strength::is_tolerant(tokens),
            expects_an_error: literals.len() > values,
            is_guarded,
            literals,
            indices: source
                .descendants(node)
                .into_iter()
                .filter_map(|part| source.literal(first_field(part, &["subscript", "index"])?))
                .collect(),
            names,
        }
    }
}

fn on_one_line(source: Source, node: Node) -> String {
    let lines: Vec<_> = source
        .text_of(node)
        .lines()
        .map(str::trim)
        .take(source.language.vocabulary().quoted_lines)
        .collect();
    lines.join(" ").trim_end_matches([' ', '{']).to_owned()
}
