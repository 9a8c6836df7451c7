//! The statements of a program, and probes that show which of them run.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::{Mark, Program, Splice, Syntax, ancestors};
use crate::analysis::languages::nodes::{Source, children, last_name, line_of, spell};
use crate::analysis::languages::production_code::{is_constant, raises};
use crate::base::types::text::{self, pattern};

/// Matches what is called.
static LOGGING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
          (^|[._:]) (log|logger|logging|slog|tracing|console|warnings|System\.(out|err)) [.:]
        | ^_? (e?print(ln)?|dbg|debug|info|warn|trace|log|fmt\.Print\w*) $",
    )
});
/// Conditions that hold only for a type checker, or when the file is the program.
static NOT_FOR_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"TYPE_CHECKING|__main__|require\.main"));

#[derive(Clone)]
pub struct Statement<'t> {
    pub line: u32,
    /// Its tokens, without its annotations and the statements inside it.
    pub spelling: String,
    /// The lines of those.
    pub lines: BTreeSet<u32>,
    /// It stands where a block could.
    pub(in crate::analysis::languages) is_bare: bool,
    pub(in crate::analysis::languages) node: Node<'t>,
    pub(super) own_nodes: Vec<Node<'t>>,
    pub(super) source: Source<'t>,
}

impl Program<'_> {
    /// Outer ones come first.
    pub fn statements(&self) -> Vec<Statement<'_>> {
        let source = self.source;
        let nodes = self.nodes().into_iter();
        nodes
            .filter(|node| is_statement(source, *node) && !is_out_of_reach(source, *node))
            .map(|node| Statement::at(source, node))
            .collect()
    }

    /// `statements` are in their order, each with its mark. One that takes no probe is passed over.
    pub fn probes(&self, statements: &[(&Statement, Mark)]) -> Vec<Splice> {
        let mut openings = Vec::new();
        let mut closings = Vec::new();
        for (statement, mark) in statements {
            if let Some([before, after]) = self.rewriter().probe(self.source, statement, *mark) {
                openings.push(Splice::insert(statement.node.start_byte(), before));
                closings.push(Splice::insert(statement.node.end_byte(), after));
            }
        }
        // What was opened last is closed first, and before the next one opens.
        closings.reverse();
        [closings, openings].concat()
    }
}

impl<'t> Statement<'t> {
    fn at(source: Source<'t>, node: Node<'t>) -> Self {
        let syntax = source.language.rewriter().syntax();
        let own_nodes = source.walk(node, |inner| {
            let is_nested =
                syntax.statement_lists.contains(&inner.kind()) || is_bare_body(syntax, inner);
            inner != node && (is_nested || syntax.annotations.contains(&inner.kind()))
        });
        let mut tokens = own_nodes.clone();
        // A colon goes with the annotation that it leads.
        tokens.retain(|token| token.kind() != ":" && source.token(*token).is_some());
        Self {
            line: line_of(node),
            spelling: spell(&source.tokens_of(&tokens)),
            lines: tokens.into_iter().map(line_of).collect(),
            is_bare: is_bare_body(syntax, node),
            node,
            own_nodes,
            source,
        }
    }

    /// Its first line, as written.
    pub fn shown(&self) -> String {
        let first_line = self.source.text_of(self.node).lines().next();
        text::clip(first_line.unwrap_or_default().trim(), 100)
    }

    pub fn takes_a_probe(&self) -> bool {
        let mark = Mark {
            folder: "",
            number: 0,
        };
        let rewriter = self.source.language.rewriter();
        rewriter.probe(self.source, self, mark).is_some()
    }

    pub fn has_byte(&self, byte: usize) -> bool {
        self.node.byte_range().contains(&byte)
    }

    /// Whether it is in a loop or a callback of the function at `bytes`, and so may never be reached.
    pub fn depends_on_data_in(&self, bytes: &Range<usize>) -> bool {
        let kinds = self.source.kinds();
        let around = || ancestors(self.node).filter(|outer| bytes.contains(&outer.start_byte()));
        around().any(|outer| kinds.loops.contains(&outer.kind()))
            || around()
                .filter(|outer| kinds.jump_scopes.contains(&outer.kind()))
                .count()
                > 1
    }

    pub fn is_in_a_function(&self) -> bool {
        let functions = self.source.kinds().functions;
        ancestors(self.node).any(|outer| functions.contains(&outer.kind()))
    }

    pub(super) fn only_logs(&self) -> bool {
        only_logs(self.source, self.node)
    }

    /// Whether it is how an error handler ends that neither raises nor does the work in another way.
    pub fn gives_up_on_an_error(&self) -> bool {
        let rewriter = self.source.language.rewriter();
        let handler = ancestors(self.node)
            .take_while(|outer| !self.source.kinds().jump_scopes.contains(&outer.kind()))
            .find(|outer| rewriter.handles_errors(self.source, *outer));
        handler.is_some_and(|handler| !raises(&self.source.tokens(body_of(handler))))
            && self.node.next_named_sibling().is_none()
            && (self.only_logs() || self.computes_nothing())
    }

    /// Whether it goes on where a value is missing: by a constant result under a condition, or by `?.`.
    pub fn steps_around_a_gap(&self) -> bool {
        let conditionals = self.source.kinds().conditionals;
        let is_guarded = ancestors(self.node)
            .take(3)
            .any(|outer| conditionals.contains(&outer.kind()));
        is_guarded && self.spelling.starts_with("return") && self.computes_nothing()
            || self.spelling.contains("?.")
    }

    pub fn only_guards_a_call_of(&self, function: &str) -> bool {
        let Some(body) = self.node.child_by_field_name("consequence") else {
            return false;
        };
        let mut callees = self
            .source
            .descendants(body)
            .into_iter()
            .filter_map(|node| self.source.callee(node));
        callees.next().map(last_name) == Some(function) && callees.next().is_none()
    }

    /// Whether it does without a value that is missing or bad, as by a default.
    pub fn has_a_fallback(&self) -> bool {
        let syntax = self.source.language.rewriter().syntax();
        let is_a_leaf = |node: &&Node| node.child_count() == 0 || self.source.is_string(**node);
        let leaves = self.own_nodes.iter().filter(is_a_leaf);
        let words: Vec<_> = leaves.map(|leaf| self.source.text_of(*leaf)).collect();
        syntax.fallbacks.is_match(&words.join(" "))
    }

    fn computes_nothing(&self) -> bool {
        let only_wraps = |callee: &str| ["Ok", "Some"].contains(&callee);
        let calls = |node: &Node| {
            self.source
                .callee(*node)
                .is_some_and(|own| !only_wraps(own))
        };
        !self.own_nodes.iter().any(calls) || is_constant(&self.source.tokens(self.node))
    }
}

fn body_of(handler: Node) -> Node {
    let consequence = handler.child_by_field_name("consequence");
    consequence
        .or_else(|| children(handler).pop())
        .unwrap_or(handler)
}

fn is_statement(source: Source, node: Node) -> bool {
    let syntax = source.language.rewriter().syntax();
    let kind = node.kind();
    let is_listed = node.parent().is_some_and(|parent| {
        syntax.statement_lists.contains(&parent.kind())
            // A `case` holds its value beside its statements.
            && parent.child_by_field_name("value") != Some(node)
    });
    node.is_named()
        && (is_listed || is_bare_body(syntax, node))
        && !syntax.inert.contains(&kind)
        && !syntax.statement_lists.contains(&kind)
        && !source.is_import(node)
}

fn is_bare_body(syntax: &Syntax, node: Node) -> bool {
    let Some(parent) = node.parent() else {
        return false;
    };
    let is_in = |field: &str| match field {
        "" => parent.named_child(0) == Some(node),
        _ => parent.child_by_field_name(field) == Some(node),
    };
    let mut places = syntax.bare_bodies.iter();
    places.any(|(kind, field)| *kind == parent.kind() && is_in(field))
}

fn is_out_of_reach(source: Source, node: Node) -> bool {
    let is_behind_a_guard = |outer: Node| {
        source.kinds().ifs.contains(&outer.kind())
            && NOT_FOR_TESTS.is_match(source.field(outer, "condition"))
    };
    is_behind_a_guard(node) || ancestors(node).any(is_behind_a_guard)
}

pub(super) fn is_a_logging_call(source: Source, node: Node) -> bool {
    let callee = source.callee(node);
    callee.is_some_and(|callee| LOGGING.is_match(callee))
}

/// Of a statement or a block.
pub(super) fn only_logs(source: Source, node: Node) -> bool {
    let lists = source.language.rewriter().syntax().statement_lists;
    if lists.contains(&node.kind()) || source.kinds().wrappers.contains(&node.kind()) {
        let parts = children(node);
        return !parts.is_empty() && parts.into_iter().all(|part| only_logs(source, part));
    }
    is_a_logging_call(source, node)
}
