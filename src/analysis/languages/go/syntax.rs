//! Finds Go's tests, examples and helpers, and the `if` statements that serve as its assertions.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::checks::Assertion;
use crate::analysis::languages::nodes::{Source, children, line_of};
use crate::analysis::languages::outline::{Declaration, Declarations};
use crate::analysis::languages::strength::{self, Polarity};
use crate::analysis::languages::{ItemKind, Strength, TestItem};
use crate::base::types::text::pattern;

static FAILURE_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(t|tb|tt|b|f)\.(Error|Fatal|Fail)(f|Now)?$"));

pub fn find_tests<'t>(source: Source, root: Node<'t>, is_test_side: bool) -> Declarations<'t> {
    let mut found = Declarations::default();
    if !is_test_side {
        return found;
    }
    let build_tags: String = source
        .text
        .lines()
        .filter(|line| line.starts_with("//go:build"))
        .collect();
    for item in children(root) {
        if !source.kinds().functions.contains(&item.kind()) {
            continue;
        }
        let name = source.field(item, "name");
        if name.starts_with("Example") {
            found.doctests.push(example(source, item, name));
            continue;
        }
        let is_test = name != "TestMain" && (name.starts_with("Test") || name.starts_with("Fuzz"));
        found.functions.push(Declaration {
            kind: ItemKind::test_if(is_test),
            name: name.to_owned(),
            attributes: Vec::new(),
            node: item,
            title: item.child_by_field_name("name"),
            context: build_tags.clone(),
        });
    }
    found
}

/// What an example expects is in a comment, so it is read line by line, as a doctest is.
fn example(source: Source, function: Node, name: &str) -> TestItem {
    let lines = source
        .field(function, "body")
        .lines()
        .map(|line| line.replace([' ', '\t'], ""))
        .filter(|line| !line.is_empty())
        .collect();
    TestItem::doctest(name, line_of(function), function.byte_range(), lines)
}

/// An `if` that fails the test, or a failure that stands alone.
pub fn assertion<'s>(source: Source<'s>, node: Node) -> Option<Assertion<'s>> {
    if is_failure_call(source, node) {
        return Some(Assertion::new(node, Vec::new(), Strength::Loose));
    }
    if node.kind() != "if_statement" {
        return None;
    }
    let block = node.child_by_field_name("consequence")?;
    if !statements(block).any(|statement| reports_failure(source, statement)) {
        return None;
    }
    let condition = source.tokens(node.child_by_field_name("condition")?);
    let setup = node
        .child_by_field_name("initializer")
        .map_or(Vec::new(), |setup| source.tokens(setup));
    Some(Assertion {
        strength: strength::of(&condition, Polarity::Fails),
        tokens: [setup, condition].concat(),
        // An `else` may hold further assertions.
        end_byte: block.end_byte(),
    })
}

fn statements(block: Node) -> impl Iterator<Item = Node> {
    children(block)
        .into_iter()
        .flat_map(|child| match child.kind() {
            "statement_list" => children(child),
            _ => vec![child],
        })
}

pub fn reports_failure(source: Source, statement: Node) -> bool {
    statement
        .named_child(0)
        .is_some_and(|call| is_failure_call(source, call))
}

fn is_failure_call(source: Source, node: Node) -> bool {
    source
        .callee(node)
        .is_some_and(|callee| FAILURE_CALL.is_match(callee))
}
