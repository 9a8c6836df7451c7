//! What a test or a helper checks, and what could keep it from failing.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::text::pattern;
use tree_sitter::Node;

use super::nodes::{Literal, Source, Token, children, last_name, line_of, spell};
use super::strength::{self, Strength};
use super::{Declared, Language, Unit, UnitKind};

/// The assertions of test frameworks, by the text of what is called.
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(await )?(expect|expectTypeOf|require\.)|(^|[._:])assert|\.should\b|(?x:
          ^(pytest\.|self\.)?(raises|warns|deprecated_call|fail)$
          |^(t\.)?(ok|equal|strictEqual|deepEqual|deepStrictEqual|notEqual|throws|rejects)$
          |^(panic|unreachable)$)",
    )
});
static NAMED_AS_A_CHECK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^_?(check|verify|expect|ensure|must)([A-Z_]|$)"));
static GO_FAILURE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(t|tb|tt|b|f)\.(Error|Fatal|Fail)(f|Now)?$"));
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(skip\w*|importorskip|todo|ignore|xit|xtest|xdescribe|runIf|go:build)\b")
});
static INVERTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(xfail|expectedFailure|should_panic|failing|fails)\b"));
static RETRIED: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(flaky|retry|retries|reruns)\b"));
static CONFIGURED: LazyLock<Regex> = LazyLock::new(|| pattern(r"cfg ?\(? ?[^t( ]|cfg\(target"));
static EXPECTATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)want|expect"));

const TABLES: &[&str] = &[
    "array",
    "array_expression",
    "attribute_item",
    "composite_literal",
    "decorator",
    "dictionary",
    "list",
    "object",
    "token_tree",
    "tuple",
];
const BRANCHES: &[&str] = &["if_expression", "if_statement"];
const FUNCTIONS: &[&str] = &[
    "arrow_function",
    "closure_expression",
    "func_literal",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "method_declaration",
];

/// One assertion.
#[derive(Debug, Clone)]
pub struct Check {
    /// Its tokens, without a failure message.
    pub spelling: String,
    /// As written, on one line.
    pub shown: String,
    pub line: u32,
    pub strength: Strength,
    pub is_tolerant: bool,
    /// It is reached only under a condition.
    pub is_guarded: bool,
    /// Values, and the types of errors that it expects.
    pub literals: Vec<Literal>,
    /// Those of the values that pick a part, as in `row[0]`.
    pub indices: Vec<Literal>,
    pub names: BTreeSet<String>,
}

pub fn units(source: Source, declared: &[Declared]) -> Vec<Unit> {
    let helpers = declared.iter().filter(|it| it.kind == UnitKind::Helper);
    let helpers = helpers.map(|helper| unit(source, helper, &BTreeSet::new()));
    let checking = helpers.filter(|helper| !helper.checks.is_empty());
    let checking = checking
        .map(|helper| helper.leaf_name().to_owned())
        .collect();
    declared
        .iter()
        .map(|declared| unit(source, declared, &checking))
        .collect()
}

fn unit(source: Source, declared: &Declared, checking_helpers: &BTreeSet<String>) -> Unit {
    let mut nodes = Vec::new();
    for top in &declared.nodes {
        nodes.extend(source.walk(*top, |node| Some(node) == declared.title));
    }
    let (first, last) = (declared.nodes[0], declared.nodes[declared.nodes.len() - 1]);
    let (mut checks, mut rows) = (Vec::new(), Vec::new());
    let (mut check_end, mut table_end) = (0, 0);
    let mut branches: Vec<Node> = Vec::new();
    for &node in &nodes {
        if node.start_byte() < check_end {
            continue;
        }
        branches.retain(|branch| node.start_byte() < branch.end_byte());
        if let Some((mut check, end)) = check_at(source, node, checking_helpers) {
            check.is_guarded = !branches.is_empty();
            checks.push(check);
            check_end = end;
            continue;
        }
        branches.extend(BRANCHES.contains(&node.kind()).then_some(node));
        let target = ["left", "name", "pattern"]
            .map(|field| source.field(node, field))
            .concat();
        if TABLES.contains(&node.kind()) || node != last && EXPECTATION.is_match(&target) {
            table_end = table_end.max(node.end_byte());
        }
        rows.extend(
            source
                .literal(node)
                .filter(|_| node.start_byte() < table_end),
        );
    }

    let tokens = source.tokens_of(&nodes);
    let header = format!("{} {}", declared.context, header(source, declared));
    let calls: Vec<_> = nodes
        .iter()
        .filter_map(|node| source.callee(*node))
        .collect();
    let can_fail = [
        "?",
        "unwrap",
        "unwrap_err",
        "expect",
        "expect_err",
        "should_panic",
    ];
    Unit {
        kind: declared.kind,
        name: declared.name.clone(),
        line: line_of(first),
        bytes: first.start_byte()..last.end_byte(),
        fingerprint: source.fingerprint(&nodes),
        checks,
        can_fail: source.language == Language::Rust
            && tokens.iter().any(|token| can_fail.contains(&token.word())),
        escapes: escapes(source, &nodes, &header, &calls),
        is_conditional: [&SKIP, &INVERTED, &CONFIGURED]
            .iter()
            .any(|it| it.is_match(&header)),
        rows,
        literals: tokens.iter().filter_map(Token::literal).collect(),
        calls: calls
            .iter()
            .map(|callee| last_name(callee).to_owned())
            .collect(),
    }
}

/// Its decorators, attributes or modifiers, and its options.
fn header(source: Source, declared: &Declared) -> String {
    let item = declared.nodes[declared.nodes.len() - 1];
    let mut parts = declared.nodes[..declared.nodes.len() - 1].to_vec();
    parts.extend(
        children(item)
            .into_iter()
            .filter(|child| child.kind() == "decorator"),
    );
    parts.extend(item.child_by_field_name("function"));
    let arguments = item
        .child_by_field_name("arguments")
        .map(children)
        .unwrap_or_default();
    parts.extend(
        arguments
            .into_iter()
            .filter(|argument| argument.kind() == "object"),
    );
    let tokens = parts.into_iter().flat_map(|part| source.tokens(part));
    tokens.map(|token| format!("{} ", token.word())).collect()
}

fn escapes(source: Source, nodes: &[Node], header: &str, calls: &[&str]) -> Vec<&'static str> {
    let marks = [
        (&SKIP, "a skip"),
        (&INVERTED, "an expected failure"),
        (&RETRIED, "a retry"),
    ];
    let marked = marks
        .iter()
        .flat_map(|(mark, name)| mark.find_iter(header).map(|_| *name));
    let called = calls.iter().filter_map(|callee| match last_name(callee) {
        "skip" | "skipTest" | "xfail" | "todo" | "Skip" | "Skipf" | "SkipNow"
            if !callee.contains('(') && source.language != Language::Rust =>
        {
            Some("a skip")
        }
        "suppress" | "catch_unwind" | "recover" | "catch" => Some("a handler of failures"),
        _ => None,
    });
    let written = nodes.iter().filter_map(|node| match node.kind() {
        "except_clause" | "catch_clause" => Some("a handler of failures"),
        "return_statement"
        | "return_expression"
        | "continue_statement"
        | "continue_expression"
        | "break_statement"
        | "break_expression" => leaves_early(source, *node).then_some("an early exit"),
        _ => None,
    });
    marked.chain(called).chain(written).collect()
}

/// Whether a jump gives no value, and does not come straight after a failure or in a last line.
fn leaves_early(source: Source, jump: Node) -> bool {
    let value = children(jump)
        .first()
        .map_or("", |value| source.text_of(*value));
    let after_failure = jump
        .prev_named_sibling()
        .is_some_and(|it| fails_in_go(source, it));
    let mut enclosing = std::iter::successors(jump.parent(), Node::parent);
    let function = enclosing.find(|node| FUNCTIONS.contains(&node.kind()));
    let is_last = function.is_some_and(|function| function.end_byte() == jump.end_byte());
    ["", "None", "Ok(())"].contains(&value) && !after_failure && !is_last
}

fn fails_in_go(source: Source, statement: Node) -> bool {
    let callee = statement
        .named_child(0)
        .and_then(|call| source.callee(call));
    callee.is_some_and(|callee| GO_FAILURE.is_match(callee))
}

/// The check that starts at a node, and the byte at which it ends.
fn check_at(source: Source, node: Node, helpers: &BTreeSet<String>) -> Option<(Check, usize)> {
    let callee = source.callee(node).unwrap_or_default();
    let is_go = source.language == Language::Go;
    let mut end = node.end_byte();
    let (tokens, strength) = match node.kind() {
        "assert_statement" => {
            let subject = *children(node).first()?;
            // A tuple is always true.
            (
                source.tokens(subject),
                (subject.kind() == "tuple").then_some(Strength::Vacuous),
            )
        }
        "if_statement" if is_go => {
            let block = node.child_by_field_name("consequence")?;
            let statements = children(block)
                .into_iter()
                .flat_map(|child| match child.kind() {
                    "statement_list" => children(child),
                    _ => vec![child],
                });
            statements
                .into_iter()
                .find(|statement| fails_in_go(source, *statement))?;
            let condition = source.tokens(node.child_by_field_name("condition")?);
            let setup = node
                .child_by_field_name("initializer")
                .map(|it| source.tokens(it));
            let strength = strength::of(&condition, true);
            end = block.end_byte();
            (
                [setup.unwrap_or_default(), condition].concat(),
                Some(strength),
            )
        }
        "raise_statement" | "throw_statement" => (source.tokens(node), Some(Strength::Loose)),
        _ if callee.is_empty() => return None,
        _ if is_go && GO_FAILURE.is_match(callee) => (Vec::new(), Some(Strength::Loose)),
        _ if ASSERTION.is_match(callee) && !callee.ends_with("assertions") => {
            let is_certain = ["fail", "panic", "unreachable"].contains(&last_name(callee));
            let tokens = if is_certain {
                Vec::new()
            } else {
                without_message(source, node)
            };
            let is_own = helpers.contains(last_name(callee))
                && strength::of(&tokens, false) != Strength::Vacuous;
            (
                tokens,
                is_certain
                    .then_some(Strength::Loose)
                    .or(is_own.then_some(Strength::Exact)),
            )
        }
        _ if helpers.contains(last_name(callee))
            || NAMED_AS_A_CHECK.is_match(callee)
            || is_go && source.field(node, "arguments").starts_with("(t,") =>
        {
            (source.tokens(node), Some(Strength::Exact))
        }
        _ => return None,
    };
    let expects_an_error = ["aises", "hrow", "ejects"]
        .iter()
        .any(|word| callee.contains(word));
    let names = tokens
        .iter()
        .filter(|token| matches!(token, Token::Name(_)))
        .map(Token::word);
    let names: BTreeSet<_> = names.map(str::to_owned).collect();
    let is_error_type = |name: &&String| expects_an_error && name.ends_with("Error");
    let error_types = names
        .iter()
        .filter(is_error_type)
        .cloned()
        .map(Literal::Word);
    let lines = source.text_of(node).lines().map(str::trim);
    let written = lines
        .take(if is_go { 1 } else { 8 })
        .collect::<Vec<_>>()
        .join(" ");
    let index = |part: Node| {
        source.literal(
            part.child_by_field_name("subscript")
                .or(part.child_by_field_name("index"))?,
        )
    };
    let check = Check {
        spelling: spell(&tokens),
        shown: crate::model::text::clip(written.trim_end_matches([' ', '{']), 120),
        line: line_of(node),
        strength: strength.unwrap_or_else(|| strength::of(&tokens, false)),
        is_tolerant: strength::is_tolerant(&tokens),
        is_guarded: false,
        literals: tokens
            .iter()
            .filter_map(Token::literal)
            .chain(error_types)
            .collect(),
        indices: source
            .walk(node, |_| false)
            .into_iter()
            .filter_map(index)
            .collect(),
        names,
    };
    Some((check, end))
}

/// The tokens of a call. Rust's assertions end in a message, which is no expectation.
fn without_message<'a>(source: Source<'a>, call: Node) -> Vec<Token<'a>> {
    let compared = match source.field(call, "macro") {
        "assert" | "debug_assert" => 1,
        "assert_eq" | "assert_ne" => 2,
        _ => return source.tokens(call),
    };
    let arguments = children(call).pop().unwrap_or(call);
    let mut cursor = arguments.walk();
    let commas = arguments
        .children(&mut cursor)
        .filter(|token| source.text_of(*token) == ",");
    let end = commas
        .map(|comma| comma.start_byte())
        .nth(compared - 1)
        .unwrap_or(usize::MAX);
    source.tokens_of(&source.walk(call, |node| node.start_byte() >= end))
}
