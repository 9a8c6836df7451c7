//! Rewrites JavaScript and TypeScript to call `testloop-proof.cjs`.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::nodes::{Source, children, first_field};
use crate::analysis::languages::rewriting::{
    Definition, Mark, Preamble, Rewriter, Splice, Spoiling, Statement, Syntax, quoted,
};
use crate::base::types::text::pattern;

const SUPPORT: &str = "testloop-proof.cjs";
/// A module that names one of these may change the world outside, on inputs that no test gave it.
const EFFECTS: &[&str] = &["child_process", "fetch(", "'fs", "\"fs", "node:fs", "http"];

static FALLBACKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(\?\?|\|\|) (["'0-9]|null|undefined|[A-Z])|\. (catch|filter) \(|^continue"#)
});

static SYNTAX: Syntax = Syntax {
    statement_lists: &[
        "program",
        "statement_block",
        "switch_case",
        "switch_default",
    ],
    inert: &[
        "abstract_class_declaration",
        "ambient_declaration",
        "class_declaration",
        "empty_statement",
        "enum_declaration",
        "function_declaration",
        "function_signature",
        "generator_function_declaration",
        "hash_bang_line",
        "interface_declaration",
        "type_alias_declaration",
    ],
    bare_bodies: &[
        ("arrow_function", "body"),
        ("else_clause", ""),
        ("for_in_statement", "body"),
        ("for_statement", "body"),
        ("if_statement", "consequence"),
        ("while_statement", "body"),
    ],
    annotations: &["type_annotation", "type_arguments", "type_parameters"],
    operations: &["augmented_assignment_expression", "binary_expression"],
    never: "false &&",
    no_statement: ";",
    no_value: "undefined",
    fallbacks: &FALLBACKS,
};

pub struct JavaScriptRewriter;

impl Rewriter for JavaScriptRewriter {
    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn support(&self) -> Option<(&'static str, &'static str)> {
        Some((SUPPORT, include_str!("testloop-proof.cjs")))
    }

    /// A declared function is hoisted, and so serves from the first line on, in either kind of module.
    fn preamble(&self, source: Source, root: Node, folder: &str) -> Preamble {
        let first = children(root)
            .into_iter()
            .find(|node| node.kind() == "hash_bang_line");
        let start = first.map_or(0, |line| source.text.len().min(line.end_byte() + 1));
        let file = quoted(&format!("{folder}/{SUPPORT}"));
        let load = format!("process.getBuiltinModule('module').createRequire({file})({file})");
        let function = format!(
            "\n;function __testloop() {{ return __testloop.loaded || (__testloop.loaded = {load}); }}\n"
        );
        Preamble {
            splices: vec![
                Splice::insert(start, "// @ts-nocheck\n/* eslint-disable */\n"),
                Splice::insert(source.text.len(), function),
            ],
            sibling: None,
        }
    }

    fn probe(&self, source: Source, statement: &Statement, mark: Mark) -> Option<[String; 2]> {
        let node = statement.node;
        let inner = first_field(node, &["declaration", "value"]);
        let only_declares = node.kind() == "export_statement"
            && inner.is_none_or(|inner| SYNTAX.inert.contains(&inner.kind()));
        let is_a_directive = node.kind() == "expression_statement"
            && node
                .named_child(0)
                .is_some_and(|only| source.is_string(only));
        if only_declares || is_a_directive {
            return None;
        }
        let hit = format!("__testloop().hit({})", mark.number);
        Some(if node.parent()?.kind() == "arrow_function" {
            [format!("({hit}, "), ")".to_owned()]
        } else if statement.is_bare {
            [format!("{{ {hit}; "), " }".to_owned()]
        } else {
            [format!("{hit}; "), String::new()]
        })
    }

    fn handles_errors(&self, source: Source, node: Node) -> bool {
        source.kinds().handlers.contains(&node.kind())
    }

    fn spoil(
        &self,
        source: Source,
        function: Node,
        how: Spoiling,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let body = function.child_by_field_name("body")?;
        if has_word(function, "*") || source.field(function, "name") == "constructor" {
            return None;
        }
        let method = match how {
            Spoiling::WrongResults => "withWrongResults",
            Spoiling::NoWork => "doingNoWork",
        };
        let given = arguments_of(source, function).unwrap_or_else(|| "[Math.random()]".to_owned());
        let kind = if has_word(function, "async") {
            "async "
        } else {
            ""
        };
        let call = format!(
            "__testloop().{method}({}, {given}, {kind}() => ",
            mark.number
        );
        Some(vec![
            Splice::insert(body.start_byte(), format!("{{ return {call}")),
            Splice::insert(body.end_byte(), "); }"),
        ])
    }

    fn compare(
        &self,
        now: &Definition,
        earlier: &Definition,
        hints: &str,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let source = now.source;
        if now.name == "constructor" || EFFECTS.iter().any(|word| source.text.contains(word)) {
            return None;
        }
        let body = now.node.child_by_field_name("body")?;
        let owner = match now.node.kind() {
            "method_definition" => "this",
            _ => "undefined",
        };
        let call = format!(
            "__testloop().compare({}, [{}, {}], [{owner}, {}], {hints})",
            mark.number,
            as_expression(earlier)?,
            as_expression(now)?,
            arguments_of(source, now.node)?,
        );
        Some(match body.kind() {
            "statement_block" => vec![Splice::insert(body.start_byte() + 1, format!("{call};"))],
            _ => vec![
                Splice::insert(body.start_byte(), format!("({call}, ")),
                Splice::insert(body.end_byte(), ")"),
            ],
        })
    }
}

fn has_word(function: Node, word: &str) -> bool {
    let mut cursor = function.walk();
    function
        .children(&mut cursor)
        .any(|part| part.kind() == word)
}

/// An expression for the list of a call's arguments. An arrow function has one only by their names.
fn arguments_of(source: Source, function: Node) -> Option<String> {
    if function.kind() != "arrow_function" {
        return Some("[...arguments]".to_owned());
    }
    let listed = function.child_by_field_name("parameters").map(children);
    let parameters = listed.or(function
        .child_by_field_name("parameter")
        .map(|one| vec![one]))?;
    let names = parameters.into_iter().map(|parameter| {
        let name = first_field(parameter, &["pattern", "left"]).unwrap_or(parameter);
        ["identifier", "rest_pattern"]
            .contains(&name.kind())
            .then(|| source.text_of(name))
    });
    Some(format!(
        "[{}]",
        names.collect::<Option<Vec<_>>>()?.join(", ")
    ))
}

fn as_expression(function: &Definition) -> Option<String> {
    let (source, node) = (function.source, function.node);
    let body = source.field(node, "body");
    if has_word(node, "async") || has_word(node, "*") || body.contains("super") {
        return None;
    }
    let parameters = match source.field(node, "parameters") {
        "" => format!("({})", source.field(node, "parameter")),
        listed => listed.to_owned(),
    };
    Some(match body.starts_with('{') {
        true => format!("function {parameters} {body}"),
        false => format!("function {parameters} {{ return ({body}); }}"),
    })
}
