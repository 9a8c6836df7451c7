//! The tests and helpers of JavaScript and TypeScript.

use tree_sitter::Node;

use super::nodes::{Source, children, is_string};
use super::{Declared, Found, Inline, UnitKind};

const TESTS: &[&str] = &["fit", "it", "test", "xit", "xtest"];
const SUITES: &[&str] = &["describe", "fdescribe", "suite", "xdescribe"];
const HOOKS: &[&str] = &[
    "after",
    "afterAll",
    "afterEach",
    "before",
    "beforeAll",
    "beforeEach",
];

pub fn find<'a>(source: Source, root: Node<'a>, is_test_side: bool) -> Found<'a> {
    let mut found = Found::default();
    let mut pending = vec![(root, String::new(), String::new())];
    if !is_test_side {
        let is_for_vitest =
            |item: &Node| source.field(*item, "condition") == "(import.meta.vitest)";
        let blocks: Vec<_> = children(root).into_iter().filter(is_for_vitest).collect();
        let inline = |block: &Node| Inline {
            bytes: block.byte_range(),
            module: String::new(),
        };
        found.inline = blocks.iter().map(inline).collect();
        pending = blocks
            .into_iter()
            .map(|block| (block, String::new(), String::new()))
            .collect();
    }
    while let Some((node, mut prefix, mut context)) = pending.pop() {
        let callee = source.callee(node).unwrap_or_default();
        let word = callee
            .split(['.', '(', '`', '<'])
            .next()
            .unwrap_or_default()
            .trim();
        let arguments = node
            .child_by_field_name("arguments")
            .map(children)
            .unwrap_or_default();
        let title = arguments.first().copied();
        let title_text = || match title.filter(|title| is_string(*title)) {
            Some(title) => source.literal(title).map(|text| text.as_str().to_owned()),
            // A computed title could be anything.
            None => Some("${}".to_owned()),
        };
        let holds_a_function = node
            .child_by_field_name("value")
            .is_some_and(|value| ["arrow_function", "function_expression"].contains(&value.kind()));
        let is_function = node.kind() == "function_declaration"
            || node.kind() == "variable_declarator" && holds_a_function;
        let has_body = arguments.len() > 1 || callee.ends_with("todo");
        let (kind, name, title) = if TESTS.contains(&word) && has_body {
            (
                UnitKind::Test,
                format!("{prefix}{}", title_text().unwrap_or_default()),
                title,
            )
        } else if HOOKS.contains(&word) {
            (UnitKind::Helper, format!("{prefix}{word}"), None)
        } else if is_function && !declares_tests(source, node) {
            let name = source.field(node, "name").to_owned();
            (UnitKind::Helper, name, node.child_by_field_name("name"))
        } else {
            if SUITES.contains(&word) && has_body {
                prefix = format!("{prefix}{} > ", title_text().unwrap_or_default());
                context = format!("{context} {}", callee.split('(').next().unwrap_or_default());
            }
            let below = children(node).into_iter().rev();
            pending.extend(below.map(|child| (child, prefix.clone(), context.clone())));
            continue;
        };
        found.declared.push(Declared {
            kind,
            name,
            nodes: vec![node],
            title,
            context,
        });
    }
    found
}

fn declares_tests(source: Source, function: Node) -> bool {
    let mut calls = source
        .walk(function, |_| false)
        .into_iter()
        .filter_map(|it| source.callee(it));
    calls.any(|callee| TESTS.contains(&callee))
}
