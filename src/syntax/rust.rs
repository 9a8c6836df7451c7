//! Rust's tests, helpers and doctests, which may share a file with production code.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::nodes::{Source, is_comment, line_of};
use super::{Declared, Found, Inline, Unit, UnitKind};

static IS_TEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"#\[\s*(\w+::)*(test|rstest|test_case|quickcheck|proptest)\b")
        .expect("the pattern is valid")
});
static ONLY_FOR_TESTS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"#\[\s*cfg\(\s*(all\(([^()]*,\s*)?)?test\s*[,)]").expect("the pattern is valid")
});

struct Scope<'a> {
    body: Node<'a>,
    /// The modules and types around it, each followed by `::`.
    prefix: String,
    context: String,
    is_test_side: bool,
}

pub fn find<'a>(source: Source, root: Node<'a>, is_test_side: bool) -> Found<'a> {
    let mut found = Found::default();
    let mut scopes = vec![Scope {
        body: root,
        prefix: String::new(),
        context: String::new(),
        is_test_side,
    }];
    while let Some(Scope {
        body,
        prefix,
        context,
        is_test_side,
    }) = scopes.pop()
    {
        let items: Vec<_> = body.named_children(&mut body.walk()).collect();
        let starting = |nodes: &[Node<'a>], start: &str| -> Vec<_> {
            nodes
                .iter()
                .copied()
                .filter(|node| source.text_of(*node).starts_with(start))
                .collect()
        };
        found
            .doctests
            .extend(doctest(source, &starting(&items, "//!"), &prefix));
        let inner_attributes = starting(&items, "#![")
            .into_iter()
            .map(|it| source.text_of(it));
        let context = context + &inner_attributes.collect::<String>();
        let leads_an_item = |node: &Node| is_comment(*node) || node.kind() == "attribute_item";
        for group in items.split_inclusive(|node| !leads_an_item(node)) {
            let item = group[group.len() - 1];
            let named = |node: Node| source.field(node, "name");
            let own_name = match named(item) {
                "" => source
                    .field(item, "type")
                    .split('<')
                    .next()
                    .unwrap_or_default(),
                name => name,
            };
            let name = format!("{prefix}{own_name}");
            found
                .doctests
                .extend(doctest(source, &starting(group, "///"), &name));
            let mut nodes = starting(&group[..group.len() - 1], "#[");
            let attributes: String = nodes.iter().map(|node| source.text_of(*node)).collect();
            nodes.push(item);
            let is_test = item.kind() == "function_item" && IS_TEST.is_match(&attributes);
            let begins_tests = !is_test_side && (is_test || ONLY_FOR_TESTS.is_match(&attributes));
            if begins_tests {
                let first = starting(group, "///").into_iter().chain([nodes[0]]);
                let start = first
                    .map(|node| node.start_byte())
                    .min()
                    .unwrap_or_default();
                found.inline.push(Inline {
                    bytes: start..item.end_byte(),
                    module: prefix.clone(),
                });
            }
            let is_test_side = is_test_side || begins_tests;
            match (item.kind(), item.child_by_field_name("body")) {
                ("function_item", _) if is_test_side => found.declared.push(Declared {
                    kind: if is_test {
                        UnitKind::Test
                    } else {
                        UnitKind::Helper
                    },
                    name,
                    nodes,
                    title: item.child_by_field_name("name"),
                    context: context.clone(),
                }),
                ("mod_item" | "impl_item" | "trait_item", Some(body)) => {
                    let prefix = format!("{name}::");
                    if !is_test_side {
                        found
                            .module_ends
                            .push((prefix.clone(), body.end_byte().saturating_sub(1)));
                    }
                    let context = format!("{context}{attributes}");
                    scopes.push(Scope {
                        body,
                        prefix,
                        context,
                        is_test_side,
                    });
                }
                _ => {}
            }
        }
    }
    found
}

/// The fenced code in some doc comments. An opening fence is a line of it, as it may say `ignore`.
fn doctest(source: Source, comments: &[Node], name: &str) -> Option<Unit> {
    let mut is_fenced = false;
    let lines = comments
        .iter()
        .map(|comment| source.text_of(*comment)[3..].trim())
        .filter(|line| {
            is_fenced ^= line.starts_with("```");
            is_fenced && !line.is_empty() && !line.starts_with("//")
        });
    let lines: Vec<_> = lines
        .map(|line| line.replace("```rust", "```").replace(' ', ""))
        .collect();
    let (first, last) = (comments.first()?, comments.last()?);
    (!lines.is_empty()).then(|| {
        let name = name.trim_end_matches("::").to_owned();
        Unit::doctest(
            name,
            line_of(*first),
            first.start_byte()..last.end_byte(),
            lines,
        )
    })
}
