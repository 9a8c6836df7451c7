//! Reads the assertions of JUnit, TestNG, AssertJ and Hamcrest.
//!
//! Their strength is in the names of their matchers, and never in what they are about: `length` or
//! `any()` in a subject says nothing. So each form is first split into matchers and operands, without
//! its failure message. Of a fluent chain the strongest matcher counts, since all must hold. Of
//! Hamcrest's nested matchers the weakest does, since one wraps the other.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::checks::Assertion;
use crate::analysis::languages::nodes::{Source, Token, children};
use crate::analysis::languages::strength::{self, Polarity};
use crate::analysis::languages::{Literal, Strength};
use crate::base::types::text::pattern;

static FRAMEWORK_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^assert(Not)?(\w*Equals|EqualsDeep|EqualsNoOrder|Same|Null|True|False|InstanceOf",
        r"|LinesMatch|Throws(Exactly)?|DoesNotThrow)$|^expectThrows$",
    ))
});
static FLUENT_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(assertThat\w*|assertWithMessage|thenThrownBy)$"));
/// These only hold other assertions.
const GROUPS: &[&str] = &[
    "assertAll",
    "assertSoftly",
    "assertTimeout",
    "assertTimeoutPreemptively",
];
/// Links of a chain that only word its failure.
const DESCRIPTIONS: &[&str] = &[
    "as",
    "assertWithMessage",
    "describedAs",
    "overridingErrorMessage",
    "withFailMessage",
];

// A matcher has the strength of the first of these that matches its name, and is loose otherwise.
static EXCLUDES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(assertNot|isNot|doesNot|not([A-Z]|$)|any(Of|thing)?$|either$)|AnyOf$")
});
static TOLERATES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[cC]loseTo$|^(isWithin|within|offset|withPrecision)$"));
static EXACT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"Equals(Deep|NoOrder)?$|^assert(Same|Null)$|^containsExactly|^containsOnly$",
        r"|^is(EqualTo|EqualByComparingTo|SameAs|Null|Zero|One|Empty|True|False)$",
        r"|^has(Message|Value|ToString)$|^(is|equalTo|comparesEqualTo|sameInstance|nullValue|empty)$",
    ))
});
static BOUNDED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)throw|exception|contain|with|match|satisf|between|greater|less|before|after",
        r"|^has|^is(In|Positive|Negative|EqualTo\w+)$|^equalTo\w+",
    ))
});
static NAMED_AS_A_TOLERANCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\.?[0-9]|delta|eps|tol|precision"));
/// Expecting one of these says only that something is thrown.
const ANY_EXCEPTION: &[&str] = &["Exception", "RuntimeException", "Throwable"];

/// An assertion without its message.
struct Parts<'s, 't> {
    matchers: Vec<&'s str>,
    operands: Vec<Node<'t>>,
    strength: Strength,
}

pub fn at<'s>(source: Source<'s>, node: Node) -> Option<Assertion<'s>> {
    let parts = match node.kind() {
        "assert_statement" => condition(source, "assert", *children(node).first()?),
        "element_value_pair" => expected_exception(source, node)?,
        "method_invocation" if GROUPS.contains(&source.field(node, "name")) => {
            return Some(Assertion {
                tokens: Vec::new(),
                strength: Strength::Vacuous,
                end_byte: node.child_by_field_name("name")?.end_byte(),
            });
        }
        "method_invocation" => call(source, node)?,
        _ => return None,
    };
    Some(parts.into_assertion(source, node))
}

fn call<'s, 't>(source: Source<'s>, outermost: Node<'t>) -> Option<Parts<'s, 't>> {
    let mut chain: Vec<_> = std::iter::successors(Some(outermost), |call| {
        let object = call.child_by_field_name("object")?;
        (object.kind() == "method_invocation").then_some(object)
    })
    .collect();
    chain.reverse();
    let name = source.field(chain[0], "name");
    if name == "assertThat" && arguments(chain[0]).len() > 1 {
        Some(hamcrest(source, chain[0]))
    } else if FLUENT_START.is_match(name) {
        Some(fluent(source, &chain))
    } else if FRAMEWORK_ASSERTION.is_match(name) {
        Some(framework_assertion(source, name, chain[0]))
    } else {
        None
    }
}

fn framework_assertion<'s, 't>(source: Source<'s>, name: &'s str, call: Node<'t>) -> Parts<'s, 't> {
    let mut operands = arguments(call);
    let is_unary = ["True", "False", "Null", "DoesNotThrow"]
        .iter()
        .any(|end| name.ends_with(end));
    let needed = if is_unary { 1 } else { 2 };
    if operands.len() > needed && has_its_message_first(source, name, &operands, needed) {
        operands.remove(0);
    }
    let has_a_tolerance = name.ends_with("Equals")
        && operands
            .get(needed)
            .is_some_and(|extra| is_a_tolerance(source, *extra));
    operands.truncate(needed + usize::from(has_a_tolerance));
    match operands[..] {
        [operand] if name == "assertTrue" || name == "assertFalse" => {
            condition(source, name, operand)
        }
        _ if has_a_tolerance => Parts {
            matchers: vec![name, "closeTo"],
            operands,
            strength: strength_of(name).min(Strength::Bounded),
        },
        _ => Parts {
            matchers: vec![name],
            operands,
            strength: strength_of(name),
        },
    }
}

/// JUnit 3 and 4 have it first, and JUnit 5 and TestNG last.
fn has_its_message_first(source: Source, name: &str, operands: &[Node], needed: usize) -> bool {
    let is_old = ["org.junit.Assert.", "org.junit.Assert;", "junit.framework."]
        .iter()
        .any(|import| source.text.contains(import));
    let is_text = source.text_of(operands[0]).starts_with('"');
    let ends_in_a_tolerance = name.ends_with("Equals")
        && operands.len() == needed + 1
        && is_a_tolerance(source, operands[needed]);
    is_old && (is_text || !ends_in_a_tolerance)
}

fn is_a_tolerance(source: Source, operand: Node) -> bool {
    let is_zero = source.literal(operand) == Some(Literal::Number("0".to_owned()));
    let text = source.text_of(operand);
    !is_zero && !text.contains('"') && NAMED_AS_A_TOLERANCE.is_match(text)
}

fn condition<'s, 't>(source: Source<'s>, name: &'s str, operand: Node<'t>) -> Parts<'s, 't> {
    let polarity = match name {
        "assertFalse" => Polarity::Fails,
        _ => Polarity::Passes,
    };
    Parts {
        matchers: vec![name],
        operands: vec![operand],
        strength: strength::of(&source.tokens(operand), polarity),
    }
}

/// As in `@Test(expected = IllegalStateException.class)`.
fn expected_exception<'s, 't>(source: Source<'s>, pair: Node<'t>) -> Option<Parts<'s, 't>> {
    let key = source.field(pair, "key");
    let value = pair.child_by_field_name("value")?;
    (key == "expected" || key.starts_with("expectedExceptions")).then(|| Parts {
        matchers: vec![key],
        operands: vec![value],
        strength: Strength::Bounded,
    })
}

fn fluent<'s, 't>(source: Source<'s>, chain: &[Node<'t>]) -> Parts<'s, 't> {
    let mut parts = Parts {
        matchers: Vec::new(),
        operands: Vec::new(),
        // `assertThat(x)` alone checks nothing.
        strength: Strength::Vacuous,
    };
    for link in chain {
        let name = source.field(*link, "name");
        if DESCRIPTIONS.contains(&name) {
            continue;
        }
        parts.matchers.push(name);
        parts.operands.extend(arguments(*link));
        if name != "assertThat" {
            parts.strength = parts.strength.max(strength_of(name));
        }
    }
    // `assertThat(x > 0).isTrue()` is as strong as its condition.
    match (&parts.matchers[..], &parts.operands[..]) {
        ([_, "isTrue"], [operand]) => condition(source, "assertTrue", *operand),
        ([_, "isFalse"], [operand]) => condition(source, "assertFalse", *operand),
        _ => parts,
    }
}

/// `assertThat(reason, actual, matcher)`, where the reason may be left out.
fn hamcrest<'s, 't>(source: Source<'s>, call: Node<'t>) -> Parts<'s, 't> {
    let mut operands = arguments(call);
    operands.drain(..operands.len() - 2);
    let mut matchers = Vec::new();
    let mut weakest = Strength::Exact;
    while let Some(matcher) = operands.pop_if(|last| last.kind() == "method_invocation") {
        let name = source.field(matcher, "name");
        let wrapped = arguments(matcher);
        matchers.push(name);
        weakest = weakest.min(strength_of(name));
        let wraps_a_matcher = ["is", "not"].contains(&name)
            && wrapped.len() == 1
            && wrapped[0].child_by_field_name("object").is_none()
            && is_a_known_matcher(source.field(wrapped[0], "name"));
        operands.extend(wrapped);
        if !wraps_a_matcher {
            break;
        }
    }
    // With no matcher it is `assertThat(reason, condition)`, or a matcher in a variable.
    let strength = if matchers.is_empty() {
        Strength::Loose
    } else {
        weakest
    };
    Parts {
        matchers,
        operands,
        strength,
    }
}

fn is_a_known_matcher(name: &str) -> bool {
    name == "instanceOf" || EXCLUDES.is_match(name) || strength_of(name) > Strength::Loose
}

fn strength_of(matcher: &str) -> Strength {
    if EXCLUDES.is_match(matcher) {
        Strength::Loose
    } else if TOLERATES.is_match(matcher) {
        Strength::Bounded
    } else if EXACT.is_match(matcher) {
        Strength::Exact
    } else if BOUNDED.is_match(matcher) {
        Strength::Bounded
    } else {
        Strength::Loose
    }
}

fn arguments(call: Node) -> Vec<Node> {
    call.child_by_field_name("arguments")
        .map_or(Vec::new(), children)
}

impl<'s> Parts<'s, '_> {
    fn into_assertion(self, source: Source<'s>, node: Node) -> Assertion<'s> {
        let operands: Vec<_> = self
            .operands
            .iter()
            .flat_map(|operand| source.tokens(*operand))
            .collect();
        // Two objects that are made alike are equal only if their `equals` works.
        let makes_an_object = operands.iter().any(|token| token.word() == "new");
        let polarity = match self.matchers[..] {
            ["assertFalse"] => Polarity::Fails,
            _ => Polarity::Passes,
        };
        let strength = match (strength::of(&operands, polarity), makes_an_object) {
            (Strength::Vacuous, false) => Strength::Vacuous,
            (Strength::Vacuous, true) => self.strength.max(Strength::Loose),
            _ => self.strength,
        };
        // As signs, so that two checks never seem to share a subject by their matchers.
        let signs = self
            .matchers
            .iter()
            .map(|matcher| match TOLERATES.is_match(matcher) {
                true => Token::Sign("closeTo"),
                false => Token::Sign(matcher),
            });
        let tokens = signs.chain(with_classes_as_values(operands)).collect();
        Assertion::new(node, tokens, strength)
    }
}

/// `Overdrawn.class` is what a check expects, as a number is.
fn with_classes_as_values(mut tokens: Vec<Token>) -> Vec<Token> {
    for at in 0..tokens.len() {
        if let [
            Token::Name(class),
            Token::Sign("."),
            Token::Sign("class"),
            ..,
        ] = tokens[at..]
            && !ANY_EXCEPTION.contains(&class)
        {
            tokens[at] = Token::Value(Literal::Word(class.to_owned()));
        }
    }
    tokens
}
