//! Rewrites Go to call `testloop_proof.go`, which joins the package.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::nodes::{Source, children};
use crate::analysis::languages::rewriting::{
    Definition, Mark, Preamble, Rewriter, Splice, Spoiling, Statement, Syntax,
};
use crate::base::types::text::pattern;

static FALLBACKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^continue|\brecover \(|, _ :?= "));

static SYNTAX: Syntax = Syntax {
    statement_lists: &["block", "statement_list"],
    inert: &["const_declaration", "empty_statement", "type_declaration"],
    bare_bodies: &[],
    annotations: &[],
    operations: &["assignment_statement", "binary_expression"],
    never: "false &&",
    no_statement: ";",
    no_value: "",
    fallbacks: &FALLBACKS,
};

pub struct GoRewriter;

impl Rewriter for GoRewriter {
    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn preamble(&self, source: Source, root: Node, _folder: &str) -> Preamble {
        let mut clauses = children(root).into_iter();
        let package = clauses.find(|node| node.kind() == "package_clause");
        let text = package.map(|package| {
            include_str!("testloop_proof.go").replacen("package proof", source.text_of(package), 1)
        });
        let is_for_tests =
            package.is_some_and(|package| source.text_of(package).ends_with("_test"));
        let name = if is_for_tests {
            "testloop_proof_test.go"
        } else {
            "testloop_proof.go"
        };
        Preamble {
            splices: Vec::new(),
            sibling: text.map(|text| (name, text)),
        }
    }

    fn probe(&self, _source: Source, _statement: &Statement, mark: Mark) -> Option<[String; 2]> {
        Some([format!("testloopHit({}); ", mark.quoted()), String::new()])
    }

    fn handles_errors(&self, source: Source, node: Node) -> bool {
        node.kind() == "if_statement"
            && source.field(node, "condition") == "err != nil"
            && !source.field(node, "consequence").contains("err")
    }

    fn spoil(
        &self,
        source: Source,
        function: Node,
        how: Spoiling,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let body = function.child_by_field_name("body")?;
        let result = function.child_by_field_name("result");
        let types = result.map_or(Vec::new(), |result| types_in(source, result));
        let names: Vec<_> = (0..types.len()).map(|at| format!("testloop{at}")).collect();
        let listed = names.join(", ");
        let mut opening = format!("{{ testloopHit({}); ", mark.quoted());
        for (name, kind) in names.iter().zip(&types) {
            opening += &format!("var {name} {kind}; ");
        }
        let works = how == Spoiling::WrongResults && !types.is_empty();
        let assigned = if types.is_empty() {
            String::new()
        } else {
            format!("{listed} = ")
        };
        opening += &format!(
            "if {works} {{ {assigned}func() {} ",
            source.field(function, "result")
        );
        let pointers: Vec<_> = names.iter().map(|name| format!("&{name}")).collect();
        let closing = format!(
            "(); testloopSpoil({}) }}; return {listed} }}",
            pointers.join(", ")
        );
        Some(vec![
            Splice::insert(body.start_byte(), opening),
            Splice::insert(body.end_byte(), closing),
        ])
    }

    fn compare(&self, _: &Definition, _: &Definition, _: &str, _: Mark) -> Option<Vec<Splice>> {
        None
    }
}

/// One for each value that is returned.
fn types_in<'s>(source: Source<'s>, result: Node) -> Vec<&'s str> {
    if result.kind() != "parameter_list" {
        return vec![source.text_of(result)];
    }
    let of_one = |declaration: Node| {
        let mut cursor = declaration.walk();
        let names = declaration.children_by_field_name("name", &mut cursor);
        vec![source.field(declaration, "type"); names.count().max(1)]
    };
    children(result).into_iter().flat_map(of_one).collect()
}
