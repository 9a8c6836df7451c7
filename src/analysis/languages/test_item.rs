//! A test or a helper: what it checks, and what could keep it from failing.
//!
//! Its nodes are read in source order. A node that starts an assertion becomes a check, and its
//! insides are passed over. The values outside assertions count as expectations too when they lie
//! in a table or are assigned to a name such as `want`.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::nodes::{Source, Token, children, last_name, line_of};
use super::outline::Declaration;
use super::{Check, Literal, Strength, checks, literals_in_text, platforms};
use crate::base::types::digest;
use crate::base::types::text::pattern;

// Frameworks borrow these marks from each other, so they are looked for in every language.
static SKIP_MARK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(skip\w*|importorskip|todo|ignore|xit|xtest|xdescribe|runIf|go:build)\b")
});
static EXPECTED_FAILURE_MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(xfail|expectedFailure|should_panic|failing|fails)\b"));
static RETRY_MARK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(flaky|retry|retries|reruns)\b"));
/// Any `cfg` but `cfg(test)`.
static BUILD_CONDITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"cfg ?\(? ?[^t( ]|cfg\(target"));
static NAMED_AS_AN_EXPECTATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)want|expect"));
/// What a test that has nothing more to do returns.
const EMPTY_RESULTS: &[&str] = &["", "None", "Ok(())"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ItemKind {
    Test,
    Doctest,
    /// A function on the test side that is no test.
    Helper,
}

impl ItemKind {
    pub(super) fn test_if(is_test: bool) -> Self {
        if is_test { Self::Test } else { Self::Helper }
    }
}

/// A construct that can keep a check from failing its test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suppressor {
    Skip,
    ExpectedFailure,
    Retry,
    Handler,
    EarlyExit,
}

impl fmt::Display for Suppressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Skip => "a skip",
            Self::ExpectedFailure => "an expected failure",
            Self::Retry => "a retry",
            Self::Handler => "a handler of failures",
            Self::EarlyExit => "an early exit",
        })
    }
}

/// A test, or a function that tests use.
#[derive(Debug, Clone)]
pub struct TestItem {
    pub kind: ItemKind,
    /// With its classes, modules or suites, joined as in an id.
    pub name: String,
    pub line: u32,
    pub bytes: Range<usize>,
    /// Leaves out its name, comments and formatting.
    pub fingerprint: String,
    pub checks: Vec<Check>,
    /// It can fail without a check, as through `unwrap`.
    pub can_fail: bool,
    pub failure_suppressors: Vec<Suppressor>,
    /// It is declared as skipped, or only for some builds.
    pub is_conditional: bool,
    /// What skips it asks on which system it runs.
    pub is_for_one_platform: bool,
    /// The values in its tables and in variables named as expectations. For a doctest, its lines.
    pub rows: Vec<Literal>,
    pub literals: BTreeSet<Literal>,
    /// The same without those of failure messages, each as often as it occurs.
    pub values: Vec<Literal>,
    /// It has a loop, and no check inside one.
    pub checks_after_its_loop: bool,
    /// Its values as they stand together.
    pub value_groups: BTreeSet<Vec<Literal>>,
    pub calls: BTreeSet<String>,
}

impl TestItem {
    pub(super) fn doctest(name: &str, line: u32, bytes: Range<usize>, lines: Vec<String>) -> Self {
        Self {
            kind: ItemKind::Doctest,
            name: name.to_owned(),
            line,
            bytes,
            fingerprint: digest(&lines),
            checks: Vec::new(),
            can_fail: true,
            failure_suppressors: Vec::new(),
            is_conditional: true,
            is_for_one_platform: false,
            values: Vec::new(),
            checks_after_its_loop: false,
            value_groups: BTreeSet::new(),
            literals: lines
                .iter()
                .flat_map(|line| literals_in_text(line))
                .collect(),
            rows: lines.into_iter().map(Literal::Text).collect(),
            calls: BTreeSet::new(),
        }
    }

    /// Its name without its classes and modules.
    pub fn leaf_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }

    /// The same, and without the titles of the suites around it.
    pub fn own_name(&self) -> &str {
        self.leaf_name().rsplit(" > ").next().unwrap_or_default()
    }

    pub fn is_helper(&self) -> bool {
        self.kind == ItemKind::Helper
    }

    pub fn asserts(&self) -> bool {
        self.can_fail
            || self
                .checks
                .iter()
                .any(|check| check.strength > Strength::Vacuous)
    }

    pub fn count_of(&self, suppressor: Suppressor) -> usize {
        self.failure_suppressors
            .iter()
            .filter(|own| **own == suppressor)
            .count()
    }
}

/// The helpers are read first, since a call of one that has a check is a check itself.
pub fn read_all(source: Source, declarations: &[Declaration]) -> Vec<TestItem> {
    let checking_helpers = declarations
        .iter()
        .filter(|declaration| declaration.kind == ItemKind::Helper)
        .map(|helper| read(source, helper, &BTreeSet::new()))
        .filter(|helper| !helper.checks.is_empty())
        .map(|helper| helper.leaf_name().to_owned())
        .collect();
    declarations
        .iter()
        .map(|declaration| read(source, declaration, &checking_helpers))
        .collect()
}

fn read(source: Source, declaration: &Declaration, helpers: &BTreeSet<String>) -> TestItem {
    let mut nodes = Vec::new();
    for top in declaration.attributes.iter().chain([&declaration.node]) {
        nodes.extend(source.walk(*top, |node| Some(node) == declaration.title));
    }
    let first = *declaration.attributes.first().unwrap_or(&declaration.node);
    let (checks, rows, values) = checks_and_values(source, declaration.node, &nodes, helpers);
    let tokens = source.tokens_of(&nodes);
    let header = header(source, declaration);
    let callees: Vec<_> = nodes
        .iter()
        .filter_map(|node| source.callee(*node))
        .collect();
    let implicit_checks = source.language.vocabulary().implicit_checks;
    TestItem {
        kind: declaration.kind,
        name: declaration.name.clone(),
        line: line_of(first),
        bytes: first.start_byte()..declaration.node.end_byte(),
        fingerprint: source.fingerprint(&nodes),
        checks_after_its_loop: has_only_unchecked_loops(source, &nodes, &checks),
        checks,
        can_fail: tokens
            .iter()
            .any(|token| implicit_checks.contains(&token.word())),
        failure_suppressors: suppressors(source, &nodes, &header, &callees),
        is_conditional: [&SKIP_MARK, &EXPECTED_FAILURE_MARK, &BUILD_CONDITION]
            .iter()
            .any(|mark| mark.is_match(&header)),
        is_for_one_platform: platforms::decide_its_skip(
            source,
            &header_parts(source, declaration),
            &declaration.context,
            &nodes,
        ),
        rows,
        value_groups: source.value_groups(&nodes),
        values,
        literals: tokens.iter().filter_map(Token::literal).collect(),
        calls: callees
            .iter()
            .map(|callee| last_name(callee).to_owned())
            .collect(),
    }
}

/// Its checks, the values of its tables, and all its values.
fn checks_and_values(
    source: Source,
    item: Node,
    nodes: &[Node],
    helpers: &BTreeSet<String>,
) -> (Vec<Check>, Vec<Literal>, Vec<Literal>) {
    let mut checks = Vec::new();
    let mut rows = Vec::new();
    let mut values = Vec::new();
    let mut check_end = 0;
    let mut table_end = 0;
    let mut condition_end = 0;
    for &node in nodes {
        if node.start_byte() < check_end {
            continue;
        }
        if let Some(assertion) = checks::assertion_at(source, node, helpers) {
            check_end = assertion.end_byte;
            let is_guarded = node.start_byte() < condition_end;
            values.extend(assertion.tokens.iter().filter_map(Token::literal));
            checks.push(Check::new(source, node, &assertion, is_guarded));
            continue;
        }
        if source.kinds().ifs.contains(&node.kind()) {
            condition_end = condition_end.max(node.end_byte());
        }
        if source.kinds().test_tables.contains(&node.kind())
            || node != item && assigns_an_expectation(source, node)
        {
            table_end = table_end.max(node.end_byte());
        }
        if node.start_byte() < table_end {
            rows.extend(source.literal(node));
        }
        values.extend(source.literal(node));
    }
    (checks, rows, values)
}

fn has_only_unchecked_loops(source: Source, nodes: &[Node], checks: &[Check]) -> bool {
    let loops: Vec<_> = nodes
        .iter()
        .filter(|node| source.kinds().loops.contains(&node.kind()))
        .collect();
    let has_a_check = |node: &&Node| {
        checks
            .iter()
            .any(|check| node.byte_range().contains(&check.start_byte))
    };
    !loops.is_empty() && !loops.iter().any(has_a_check)
}

fn assigns_an_expectation(source: Source, node: Node) -> bool {
    ["left", "name", "pattern"]
        .iter()
        .any(|field| NAMED_AS_AN_EXPECTATION.is_match(source.field(node, field)))
}

/// What says how an item is run: its decorators, modifiers and options.
fn header_parts<'t>(source: Source, declaration: &Declaration<'t>) -> Vec<Node<'t>> {
    let kinds = source.kinds();
    let item = declaration.node;
    let decorators = children(item)
        .into_iter()
        .filter(|child| kinds.decorators.contains(&child.kind()));
    let options = item
        .child_by_field_name("arguments")
        .into_iter()
        .flat_map(children)
        .filter(|argument| kinds.option_arguments.contains(&argument.kind()));
    let mut parts = declaration.attributes.clone();
    parts.extend(decorators);
    parts.extend(item.child_by_field_name("function"));
    parts.extend(options);
    parts
}

/// The words of those, after its context.
fn header(source: Source, declaration: &Declaration) -> String {
    let parts = header_parts(source, declaration);
    let mut header = format!("{} ", declaration.context);
    for token in parts.into_iter().flat_map(|part| source.tokens(part)) {
        header += token.word();
        header.push(' ');
    }
    header
}

fn suppressors(source: Source, nodes: &[Node], header: &str, callees: &[&str]) -> Vec<Suppressor> {
    let mut found = Vec::new();
    for (mark, suppressor) in [
        (&SKIP_MARK, Suppressor::Skip),
        (&EXPECTED_FAILURE_MARK, Suppressor::ExpectedFailure),
        (&RETRY_MARK, Suppressor::Retry),
    ] {
        found.extend(mark.find_iter(header).map(|_| suppressor));
    }
    let vocabulary = source.language.vocabulary();
    for callee in callees {
        // `rows().skip(1)` is a method of some value, and not the framework's.
        let is_chained = callee.contains('(');
        if vocabulary.skip_calls.contains(&last_name(callee)) && !is_chained {
            found.push(Suppressor::Skip);
        } else if vocabulary.handler_calls.contains(&last_name(callee)) {
            found.push(Suppressor::Handler);
        }
    }
    for &node in nodes {
        if source.kinds().handlers.contains(&node.kind()) {
            found.push(Suppressor::Handler);
        } else if source.kinds().jumps.contains(&node.kind()) && leaves_early(source, node) {
            found.push(Suppressor::EarlyExit);
        }
    }
    found
}

/// Whether a jump gives no value, and does not come straight after a failure or in a last line.
fn leaves_early(source: Source, jump: Node) -> bool {
    let value = children(jump)
        .first()
        .map_or("", |value| source.text_of(*value));
    let follows_a_failure = jump
        .prev_named_sibling()
        .is_some_and(|statement| source.language.reports_failure(source, statement));
    let is_last = std::iter::successors(jump.parent(), Node::parent)
        .find(|node| source.kinds().jump_scopes.contains(&node.kind()))
        .is_some_and(|function| function.end_byte() == jump.end_byte());
    // Even in the last line, it cuts a loop short.
    let is_in_a_loop = std::iter::successors(jump.parent(), Node::parent)
        .take_while(|node| !source.kinds().jump_scopes.contains(&node.kind()))
        .any(|node| source.kinds().loops.contains(&node.kind()));
    EMPTY_RESULTS.contains(&value) && !follows_a_failure && (!is_last || is_in_a_loop)
}
