//! Finds Rust's tests, helpers and doctests, which may share a file with production code.
//!
//! The grammar puts attributes and comments beside their item, so each body is first cut into groups
//! that end in an item. Test code begins at a `#[test]` or `#[cfg(test)]`, and takes in all below it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::nodes::{Source, Token, children, is_comment, line_of};
use crate::analysis::languages::outline::{Declaration, Declarations, InlineTests};
use crate::analysis::languages::{ItemKind, TestItem};
use crate::base::types::text::pattern;

static TEST_ATTRIBUTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|proptest)\b"));
/// `#[cfg(test)]`, or `test` within `all(..)`.
static ONLY_FOR_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#\[\s*cfg\(\s*(all\(([^()]*,\s*)?)?test\s*[,)]"));

/// The body of a file, a module, an `impl` or a trait.
struct Scope<'t> {
    body: Node<'t>,
    /// The modules and types around it, each followed by `::`.
    prefix: String,
    /// The attributes that apply to all in it.
    context: String,
    is_test_side: bool,
}

pub fn find_tests<'t>(source: Source, root: Node<'t>, is_test_side: bool) -> Declarations<'t> {
    let mut found = Declarations::default();
    let mut scopes = vec![Scope {
        body: root,
        prefix: String::new(),
        context: String::new(),
        is_test_side,
    }];
    while let Some(mut scope) = scopes.pop() {
        let nodes: Vec<_> = scope.body.named_children(&mut scope.body.walk()).collect();
        let own_docs = starting_with(source, &nodes, "//!");
        found
            .doctests
            .extend(doctest(source, &own_docs, &scope.prefix));
        for attribute in starting_with(source, &nodes, "#![") {
            scope.context += source.text_of(attribute);
        }
        for group in nodes.split_inclusive(|node| !leads_an_item(*node)) {
            scopes.extend(read_item(source, group, &scope, &mut found));
        }
    }
    found
}

/// Records the item that ends `group`. Returns its body, if that can hold further items.
fn read_item<'t>(
    source: Source,
    group: &[Node<'t>],
    scope: &Scope,
    found: &mut Declarations<'t>,
) -> Option<Scope<'t>> {
    let (&item, leading) = group.split_last()?;
    let name = format!("{}{}", scope.prefix, own_name(source, item));
    let docs = starting_with(source, group, "///");
    found.doctests.extend(doctest(source, &docs, &name));

    let attributes = starting_with(source, leading, "#[");
    let attribute_text: String = attributes
        .iter()
        .map(|node| source.text_of(*node))
        .collect();
    let is_function = item.kind() == "function_item";
    let is_test = is_function && TEST_ATTRIBUTE.is_match(&attribute_text);
    let is_test_side = scope.is_test_side || is_test || ONLY_FOR_TESTS.is_match(&attribute_text);
    if is_test_side && !scope.is_test_side {
        let start = docs.iter().chain(&attributes).map(Node::start_byte).min();
        found.inline_tests.push(InlineTests {
            bytes: start.unwrap_or(item.start_byte())..item.end_byte(),
            module: scope.prefix.clone(),
        });
    }
    if is_function && is_test_side {
        found.functions.push(Declaration {
            kind: ItemKind::test_if(is_test),
            name,
            attributes,
            node: item,
            title: item.child_by_field_name("name"),
            context: scope.context.clone(),
        });
        return None;
    }
    if !["mod_item", "impl_item", "trait_item"].contains(&item.kind()) {
        return None;
    }
    let body = item.child_by_field_name("body")?;
    let prefix = format!("{name}::");
    if !is_test_side {
        let closing_brace = body.end_byte().saturating_sub(1);
        found.module_ends.push((prefix.clone(), closing_brace));
    }
    Some(Scope {
        body,
        prefix,
        context: format!("{}{attribute_text}", scope.context),
        is_test_side,
    })
}

fn leads_an_item(node: Node) -> bool {
    is_comment(node) || node.kind() == "attribute_item"
}

/// An `impl` is named after its type.
fn own_name<'s>(source: Source<'s>, item: Node) -> &'s str {
    match source.field(item, "name") {
        "" => source
            .field(item, "type")
            .split('<')
            .next()
            .unwrap_or_default(),
        name => name,
    }
}

fn starting_with<'t>(source: Source, nodes: &[Node<'t>], start: &str) -> Vec<Node<'t>> {
    nodes
        .iter()
        .copied()
        .filter(|node| source.text_of(*node).starts_with(start))
        .collect()
}

/// The fenced code in some doc comments. An opening fence is a line of it, as it may say `ignore`.
fn doctest(source: Source, comments: &[Node], name: &str) -> Option<TestItem> {
    let mut lines = Vec::new();
    let mut is_fenced = false;
    for comment in comments {
        let line = source.text_of(*comment)["///".len()..].trim();
        if line.starts_with("```") {
            is_fenced = !is_fenced;
        }
        if is_fenced && !line.is_empty() && !line.starts_with("//") {
            lines.push(line.replace("```rust", "```").replace(' ', ""));
        }
    }
    let first = *comments.first()?;
    let bytes = first.start_byte()..comments.last()?.end_byte();
    let name = name.trim_end_matches("::");
    (!lines.is_empty()).then(|| TestItem::doctest(name, line_of(first), bytes, lines))
}

/// The standard assertions may end in a message, which is no expectation.
pub fn without_message<'s>(source: Source<'s>, call: Node) -> Vec<Token<'s>> {
    let operands = match source.field(call, "macro") {
        "assert" | "debug_assert" => 1,
        "assert_eq" | "assert_ne" => 2,
        _ => return source.tokens(call),
    };
    let arguments = children(call).pop().unwrap_or(call);
    let message_start = arguments
        .children(&mut arguments.walk())
        .filter(|token| source.text_of(*token) == ",")
        .nth(operands - 1)
        .map_or(usize::MAX, |comma| comma.start_byte());
    source.tokens_of(&source.walk(call, |node| node.start_byte() >= message_start))
}

/// The fields of a struct that derives `PartialEq`.
pub fn derived_equality(source: Source, node: Node) -> Option<BTreeSet<String>> {
    if node.kind() != "struct_item" {
        return None;
    }
    let derives_equality = std::iter::successors(node.prev_sibling(), Node::prev_sibling)
        .take_while(|sibling| sibling.kind() == "attribute_item")
        .any(|attribute| source.text_of(attribute).contains("PartialEq"));
    if !derives_equality {
        return None;
    }
    let names = children(node.child_by_field_name("body")?)
        .into_iter()
        .filter_map(|field| field.child_by_field_name("name"))
        .map(|name| source.text_of(name).to_owned());
    Some(names.collect())
}
