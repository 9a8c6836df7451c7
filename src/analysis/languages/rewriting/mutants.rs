//! Small faults to plant in a statement, each with the test that would notice it.
//!
//! A line gets one: the first kind in [`KINDS`] that fits it. Nothing is planted where a test should
//! not care: in logging, messages, assertions, time-outs and caches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::statements::{is_a_logging_call, only_logs};
use super::{Splice, Statement, Syntax, ancestors};
use crate::analysis::languages::nodes::{Source, Token, children, first_field, last_name, line_of};
use crate::analysis::languages::production_code::{function_name, is_constant, raises};
use crate::base::types::text::{self, pattern};

type Kind = fn(&Statement, Node) -> Option<Fault>;

/// The most telling first.
const KINDS: &[Kind] = &[
    moved_boundary,
    other_connective,
    untaken_branch,
    opposite_comparison,
    other_arithmetic,
    other_truth_value,
    dropped_effect,
    dropped_result,
    other_number,
];

/// Matches the tokens of a statement, or the name of a function.
static NOT_WORTH_A_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) ^(debug_)?assert | ^(__repr__|__all__|__version__|__slots__) | stacklevel
          | timeout | sleep | cache | memo | capacity | \breserve\b | \bgrow\b | deprecat",
    )
});
const MAX_OPERAND_BYTES: usize = 40;

pub struct Mutant {
    pub line: u32,
    /// The place of its kind among all kinds.
    pub rank: usize,
    pub splice: Splice,
    /// The line as it is, and with the fault.
    pub before: String,
    pub after: String,
    /// The test that would notice it.
    pub test: String,
}

struct Fault {
    splice: Splice,
    test: String,
}

impl Statement<'_> {
    /// At most one for each of its lines that is among `lines`.
    pub fn mutants(&self, lines: &BTreeSet<u32>) -> Vec<Mutant> {
        let source = self.source;
        let functions = ancestors(self.node)
            .filter(|outer| source.kinds().functions.contains(&outer.kind()))
            .map(|function| function_name(source, function));
        let mut names = functions.chain([self.spelling.clone()]);
        if names.any(|name| NOT_WORTH_A_TEST.is_match(&name)) || self.only_decides_on_logging() {
            return Vec::new();
        }
        let mut nodes = self.own_nodes.clone();
        nodes.retain(|node| lines.contains(&line_of(*node)) && !self.is_in_a_message(*node));
        let mut mutants = BTreeMap::new();
        for (rank, kind) in KINDS.iter().enumerate() {
            for fault in nodes.iter().filter_map(|node| kind(self, *node)) {
                if let Some(mutant) = Mutant::of(source.text, rank, fault) {
                    mutants.entry(mutant.line).or_insert(mutant);
                }
            }
        }
        mutants.retain(|line, _| lines.contains(line));
        mutants.into_values().collect()
    }

    fn only_decides_on_logging(&self) -> bool {
        let mut conditional = self.own_nodes.iter().take(2);
        conditional.any(|node| {
            let consequence = node.child_by_field_name("consequence");
            consequence.is_some_and(|body| only_logs(self.source, body))
                && node.child_by_field_name("alternative").is_none()
        })
    }

    fn is_in_a_message(&self, node: Node) -> bool {
        let source = self.source;
        let is_a_message = |part: Node| {
            let makes_an_error = |callee: &str| {
                let words = callee.split(['.', ':']).map(Token::Name);
                raises(&words.collect::<Vec<_>>())
            };
            is_a_logging_call(source, part)
                || source.kinds().raises.contains(&part.kind())
                || source.kinds().decorators.contains(&part.kind())
                || source.callee(part).is_some_and(makes_an_error)
        };
        let mut around = std::iter::once(node).chain(ancestors(node));
        around
            .by_ref()
            .take_while(|part| Some(*part) != self.node.parent())
            .any(is_a_message)
    }

    fn syntax(&self) -> &'static Syntax {
        self.source.language.rewriter().syntax()
    }
}

impl Mutant {
    /// `None` for a fault that spans lines.
    fn of(text: &str, rank: usize, fault: Fault) -> Option<Self> {
        let bytes = fault.splice.bytes.clone();
        if text[bytes.clone()].contains('\n') {
            return None;
        }
        let lead = text[..bytes.start].rsplit('\n').next()?;
        let rest = text[bytes.end..].lines().next().unwrap_or_default();
        let with = |middle: &str| format!("{lead}{middle}{rest}").trim().to_owned();
        Some(Self {
            line: text[..bytes.start].matches('\n').count() as u32 + 1,
            rank,
            before: with(&text[bytes]),
            after: with(&fault.splice.text),
            test: fault.test,
            splice: fault.splice,
        })
    }
}

/// An operator between its operands.
struct Operation<'t> {
    left: Node<'t>,
    right: Node<'t>,
    splice: Splice,
}

/// At an operator that is in one of `pairs`, with the other one of its pair in its place.
fn swapped<'t>(
    statement: &Statement,
    operator: Node<'t>,
    pairs: &[[&str; 2]],
) -> Option<Operation<'t>> {
    let kind = operator.kind();
    let pair = pairs.iter().find(|pair| pair.contains(&kind))?;
    let is_an_operator = statement
        .syntax()
        .operations
        .contains(&operator.parent()?.kind());
    is_an_operator.then_some(Operation {
        left: operator.prev_named_sibling()?,
        right: operator.next_named_sibling()?,
        splice: Splice::replace(operator.byte_range(), pair[usize::from(pair[0] == kind)]),
    })
}

fn shown(source: Source, node: Node) -> String {
    let words: Vec<_> = source.text_of(node).split_whitespace().collect();
    format!("`{}`", text::clip(&words.join(" "), MAX_OPERAND_BYTES))
}

fn moved_boundary(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    let operation = swapped(statement, node, &[["<", "<="], [">", ">="]])?;
    if is_a_clamp(source, &operation) {
        return None;
    }
    let [left, right] = [operation.left, operation.right].map(|side| shown(source, side));
    Some(Fault {
        splice: operation.splice,
        test: format!("where {left} equals {right}"),
    })
}

/// As in `if n > max { n = max }`, where both ways give the same at the boundary.
fn is_a_clamp(source: Source, comparison: &Operation) -> bool {
    let kinds = source.kinds();
    let result = ancestors(comparison.left).take(3).find_map(|outer| {
        let comes_first = kinds.result_first_conditionals.contains(&outer.kind());
        let consequence = outer.child_by_field_name("consequence");
        consequence.or(outer.named_child(0).filter(|_| comes_first))
    });
    let Some(result) = result.map(|result| source.tokens(result)) else {
        return false;
    };
    let [left, right] = [comparison.left, comparison.right].map(|side| source.tokens(side));
    let sign = |word| vec![Token::Sign(word)];
    [(&left, &right), (&right, &left)]
        .into_iter()
        .any(|(one, other)| {
            result == [one.clone(), sign("="), other.clone()].concat()
                || result == [sign("return"), other.clone()].concat()
                || result == *other
        })
}

fn other_connective(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    let operation = swapped(statement, node, &[["and", "or"], ["&&", "||"]])?;
    // Such an `or` gives a default.
    if is_constant(&source.tokens(operation.right)) {
        return None;
    }
    let [left, right] = [operation.left, operation.right].map(|side| shown(source, side));
    Some(Fault {
        splice: operation.splice,
        test: format!("where only one of {left} and {right} holds"),
    })
}

fn untaken_branch(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    if !source.kinds().conditionals.contains(&node.kind()) {
        return None;
    }
    let mut condition = node.child_by_field_name("condition")?;
    if condition.kind() == "parenthesized_expression" {
        condition = condition.named_child(0)?;
    }
    // A pattern binds names that the branch uses.
    if condition.kind().starts_with("let_") {
        return None;
    }
    let never = statement.syntax().never;
    let text = format!("{never} ({})", source.text_of(condition));
    Some(Fault {
        splice: Splice::replace(condition.byte_range(), text),
        test: format!("of what happens when {}", shown(source, condition)),
    })
}

fn opposite_comparison(statement: &Statement, node: Node) -> Option<Fault> {
    let pairs = [
        ["==", "!="],
        ["===", "!=="],
        ["is", "is not"],
        ["in", "not in"],
    ];
    Some(Fault {
        splice: swapped(statement, node, &pairs)?.splice,
        test: format!(
            "that depends on {}",
            shown(statement.source, node.parent()?)
        ),
    })
}

fn other_arithmetic(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    let pairs = [["+", "-"], ["+=", "-="], ["*", "/"], ["*=", "/="]];
    let operation = swapped(statement, node, &pairs)?;
    let whole = node.parent()?;
    let is_wording = |part: Node| source.is_string(part);
    if source.descendants(whole).into_iter().any(is_wording) {
        return None;
    }
    Some(Fault {
        splice: operation.splice,
        test: format!("of the value of {}", shown(source, whole)),
    })
}

fn other_truth_value(statement: &Statement, node: Node) -> Option<Fault> {
    let written = statement.source.text_of(node);
    let pairs = [["true", "false"], ["True", "False"]];
    let pair = pairs.iter().find(|pair| pair.contains(&written))?;
    let is_a_loop_without_end = statement.spelling.starts_with("while");
    (node.child_count() == 0 && !is_a_loop_without_end).then(|| Fault {
        splice: Splice::replace(node.byte_range(), pair[usize::from(pair[0] == written)]),
        test: format!("that depends on this `{written}`"),
    })
}

/// Takes out a call whose result is not used, or an assignment to a field or an element.
fn dropped_effect(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    if node != statement.node || !node.kind().ends_with("_statement") {
        return None;
    }
    let effect = match node.kind() {
        "expression_statement" => node.named_child(0)?,
        _ => node,
    };
    let sets_a_part = effect.kind().starts_with("assignment")
        && source.field(effect, "left").contains(['.', '[']);
    let is_a_call = source
        .callee(effect)
        .is_some_and(|callee| !last_name(callee).to_lowercase().ends_with("close"));
    (sets_a_part || is_a_call && !statement.only_logs()).then(|| Fault {
        splice: Splice::replace(node.byte_range(), statement.syntax().no_statement),
        test: format!("of the effect of {}", shown(source, effect)),
    })
}

fn dropped_result(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    let no_value = statement.syntax().no_value;
    let value = children(node).pop()?;
    let is_wording = source.is_string(value);
    let is_computed = !is_constant(&source.tokens(value)) && !source.tokens(value).is_empty();
    let applies = node.kind() == "return_statement" && !no_value.is_empty();
    (applies && is_computed && !is_wording).then(|| Fault {
        splice: Splice::replace(value.byte_range(), no_value),
        test: "of what is returned here".to_owned(),
    })
}

fn other_number(statement: &Statement, node: Node) -> Option<Fault> {
    let source = statement.source;
    let is_a_number = node.is_named() && source.kinds().numbers.contains(&node.kind());
    let number: u32 = source.text_of(node).parse().ok().filter(|_| is_a_number)?;
    // The size of a buffer changes no result.
    let is_a_size = ancestors(node).take(2).any(|outer| {
        first_field(outer, &["function"]).is_some_and(|callee| source.text_of(callee) == "make")
    });
    // Among several, as in a table, it is not known which is new.
    let mut parts = statement.own_nodes.iter();
    let has_others = parts.any(|other| {
        *other != node && other.kind() == node.kind() && line_of(*other) == line_of(node)
    });
    (!is_a_size && !has_others).then(|| Fault {
        splice: Splice::replace(node.byte_range(), (u64::from(number) + 1).to_string()),
        test: format!("that depends on this {number}"),
    })
}
