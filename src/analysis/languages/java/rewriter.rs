//! Rewrites Java. It takes probes and mutants, and its functions are not spoiled or compared.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::analysis::languages::nodes::Source;
use crate::analysis::languages::rewriting::{
    Definition, Mark, Preamble, Rewriter, Splice, Spoiling, Statement, Syntax,
};
use crate::base::types::text::pattern;

static FALLBACKS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\. (getOrDefault|orElse|filter) \(|^continue"));

static SYNTAX: Syntax = Syntax {
    statement_lists: &["block", "constructor_body", "switch_block_statement_group"],
    inert: &[
        "class_declaration",
        // Nothing may come before `super(..)`.
        "explicit_constructor_invocation",
        "record_declaration",
        "switch_label",
    ],
    bare_bodies: &[
        ("enhanced_for_statement", "body"),
        ("for_statement", "body"),
        ("if_statement", "alternative"),
        ("if_statement", "consequence"),
        ("while_statement", "body"),
    ],
    annotations: &["annotation", "marker_annotation", "type_arguments"],
    operations: &["assignment_expression", "binary_expression"],
    never: "false &&",
    no_statement: ";",
    no_value: "",
    fallbacks: &FALLBACKS,
};

pub struct JavaRewriter;

impl Rewriter for JavaRewriter {
    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn preamble(&self, _source: Source, _root: Node, _folder: &str) -> Preamble {
        Preamble::default()
    }

    fn probe(&self, _source: Source, statement: &Statement, mark: Mark) -> Option<[String; 2]> {
        let hit = format!("new java.io.File({}).mkdir();", mark.quoted());
        Some(match statement.is_bare {
            true => [format!("{{ {hit} "), " }".to_owned()],
            false => [format!("{hit} "), String::new()],
        })
    }

    fn handles_errors(&self, source: Source, node: Node) -> bool {
        source.kinds().handlers.contains(&node.kind())
    }

    fn spoil(&self, _: Source, _: Node, _: Spoiling, _: Mark) -> Option<Vec<Splice>> {
        None
    }

    fn compare(&self, _: &Definition, _: &Definition, _: &str, _: Mark) -> Option<Vec<Splice>> {
        None
    }
}
