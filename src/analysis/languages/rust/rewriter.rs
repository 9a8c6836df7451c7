//! Rewrites Rust. What is put in needs `std`, and nothing else.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::nodes::{Source, children, last_name};
use crate::analysis::languages::rewriting::{
    Definition, Mark, Preamble, Rewriter, Splice, Spoiling, Statement, Syntax, ancestors,
};
use crate::base::types::text::pattern;

const INTEGERS: &[&str] = &[
    "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
];

static FALLBACKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\. (unwrap_or\w*|filter_map|flatten|ok) \(|^continue"));

static SYNTAX: Syntax = Syntax {
    statement_lists: &["block"],
    inert: &[
        "attribute_item",
        "const_item",
        "empty_statement",
        "enum_item",
        "function_item",
        "impl_item",
        "inner_attribute_item",
        "label",
        "macro_definition",
        "static_item",
        "struct_item",
        "type_item",
    ],
    bare_bodies: &[("match_arm", "value")],
    annotations: &["type_arguments"],
    operations: &["binary_expression", "compound_assignment_expr"],
    never: "false &&",
    no_statement: "{}",
    no_value: "",
    fallbacks: &FALLBACKS,
};

pub struct RustRewriter;

impl Rewriter for RustRewriter {
    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    /// A lint that a project denies would refuse the rewritten code.
    fn preamble(&self, _source: Source, root: Node, _folder: &str) -> Preamble {
        let is_an_item = |node: &Node| node.kind() != "inner_attribute_item";
        let first = children(root).into_iter().find(is_an_item);
        let start = first.map(|first| {
            // Its doc comments stand before it.
            let earlier = std::iter::successors(Some(first), Node::prev_sibling);
            let own = earlier
                .take_while(|node| is_an_item(node) && node.child_by_field_name("inner").is_none());
            own.last().unwrap_or(first).start_byte()
        });
        let allowance = start.map(|at| Splice::insert(at, "#![allow(warnings, unused)]\n"));
        Preamble {
            splices: Vec::from_iter(allowance),
            sibling: None,
        }
    }

    fn probe(&self, source: Source, statement: &Statement, mark: Mark) -> Option<[String; 2]> {
        let node = statement.node;
        let has_an_attribute = node
            .prev_named_sibling()
            .is_some_and(|before| before.kind() == "attribute_item");
        if has_an_attribute || ancestors(node).any(|outer| runs_at_compile_time(source, outer)) {
            return None;
        }
        Some(match statement.is_bare {
            true => [format!("{{ {} ", hit(mark)), " }".to_owned()],
            false => [format!("{} ", hit(mark)), String::new()],
        })
    }

    fn handles_errors(&self, source: Source, node: Node) -> bool {
        node.kind() == "match_arm" && source.field(node, "pattern").starts_with("Err(")
    }

    fn spoil(
        &self,
        source: Source,
        function: Node,
        how: Spoiling,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let body = function.child_by_field_name("body")?;
        if !modifiers(source, function).is_empty() {
            return None;
        }
        let Some(result) = function.child_by_field_name("return_type") else {
            let text = format!("{} if true {{ return; }}", hit(mark));
            return Some(vec![Splice::insert(body.start_byte() + 1, text)]);
        };
        let [wrong, empty] = wrong_and_empty_value(source, result)?;
        let is_idle = how == Spoiling::NoWork;
        let kind = source.text_of(result);
        let opening = format!("{{ {} if {is_idle} {{ return {empty}; }} ", hit(mark));
        Some(vec![
            Splice::insert(
                body.start_byte(),
                format!("{opening}let value = (|| -> {kind} "),
            ),
            Splice::insert(body.end_byte(), format!(")(); {wrong} }}")),
        ])
    }

    fn compare(&self, _: &Definition, _: &Definition, _: &str, _: Mark) -> Option<Vec<Splice>> {
        None
    }
}

fn hit(mark: Mark) -> String {
    let once = "static ONCE: ::std::sync::Once = ::std::sync::Once::new();";
    let path = mark.quoted();
    format!("{{ {once} ONCE.call_once(|| drop(::std::fs::create_dir({path}))); }};")
}

fn modifiers<'s>(source: Source<'s>, function: Node) -> &'s str {
    let mut parts = children(function).into_iter();
    let found = parts.find(|part| part.kind() == "function_modifiers");
    found.map_or("", |modifiers| source.text_of(modifiers))
}

fn runs_at_compile_time(source: Source, node: Node) -> bool {
    ["const_block", "const_item", "static_item"].contains(&node.kind())
        || modifiers(source, node).contains("const")
}

/// Two expressions of a type: another value than `value`, and one that took no work.
fn wrong_and_empty_value(source: Source, kind: Node) -> Option<[String; 2]> {
    let plain = |wrong: &str| Some([wrong.to_owned(), "Default::default()".to_owned()]);
    let inner = || {
        let first = kind.child_by_field_name("type_arguments")?.named_child(0)?;
        wrong_and_empty_value(source, first)
    };
    let name = match kind.kind() {
        "generic_type" => last_name(source.field(kind, "type")),
        _ => source.text_of(kind),
    };
    match name {
        "bool" => plain("!value"),
        "f32" | "f64" => plain("value + 77.0"),
        "String" => plain(r#"String::from("spoiled")"#),
        "&str" | "&'static str" => plain(r#""spoiled""#),
        _ if INTEGERS.contains(&name) => plain("value.wrapping_add(77)"),
        "Vec" => {
            let [wrong, empty] = inner()?;
            plain(&format!(
                "value.into_iter().map(|value| {wrong}).chain([{empty}]).collect::<Vec<_>>()"
            ))
        }
        "Option" | "Result" => {
            let [wrong, empty] = inner()?;
            let (variant, idle) = match name {
                "Option" => ("Some", "None".to_owned()),
                _ => ("Ok", format!("Ok({empty})")),
            };
            let value = format!("value.map_or({empty}, |value| {wrong})");
            Some([format!("{variant}({value})"), idle])
        }
        _ => None,
    }
}
