//! Rewrites Python to call `testloop_proof.py`.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::syntax::is_docstring;
use crate::analysis::languages::nodes::{Source, children};
use crate::analysis::languages::rewriting::{
    Definition, Mark, Preamble, Rewriter, Splice, Spoiling, Statement, Syntax, quoted,
};
use crate::base::types::text::pattern;

static FALLBACKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) \.\s(get|setdefault|pop)\s\( [^()]* ,\s[^\[{] [^()]* \) (\s[^+]|$) | getattr\s\( [^()]* , [^()]* ,
        | \b(suppress|filter)\s\( | ^continue | \bfor\b.*\bif\b.*(match|isdigit|isnumeric)\s\( | \bor\s["'0-9] | errors\s=\s.(ignore|replace)"#,
    )
});

static SYNTAX: Syntax = Syntax {
    statement_lists: &["block", "module"],
    inert: &[
        "case_clause",
        "class_definition",
        "decorated_definition",
        "function_definition",
        "future_import_statement",
        "global_statement",
        "nonlocal_statement",
        "type_alias_statement",
    ],
    bare_bodies: &[],
    annotations: &["type"],
    operations: &[
        "augmented_assignment",
        "binary_operator",
        "boolean_operator",
        "comparison_operator",
    ],
    never: "False and",
    no_statement: "pass",
    no_value: "None",
    fallbacks: &FALLBACKS,
};

pub struct PythonRewriter;

impl Rewriter for PythonRewriter {
    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn support(&self) -> Option<(&'static str, &'static str)> {
        Some(("testloop_proof.py", include_str!("testloop_proof.py")))
    }

    fn preamble(&self, _source: Source, root: Node, folder: &str) -> Preamble {
        let must_lead = |node: &Node| is_docstring(*node) || node.kind().starts_with("future");
        let first = children(root).into_iter().find(|node| !must_lead(node));
        let text = format!(
            "__import__('sys').path.append({}); import testloop_proof as _testloop\n",
            quoted(folder)
        );
        Preamble {
            splices: Vec::from_iter(first.map(|node| Splice::insert(node.start_byte(), text))),
            sibling: None,
        }
    }

    fn probe(&self, source: Source, statement: &Statement, mark: Mark) -> Option<[String; 2]> {
        let node = statement.node;
        let only_annotates = node.named_child(0).is_some_and(|inner| {
            inner.kind() == "assignment" && inner.child_by_field_name("right").is_none()
        });
        if only_annotates || source.text_of(node) == "..." {
            return None;
        }
        let separator = match indent_of(source, node) {
            Some(indent) => format!("\n{indent}"),
            None => "; ".to_owned(),
        };
        let call = format!("_testloop.hit({}){separator}", mark.number);
        Some([call, String::new()])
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
        // The interpreter relies on what special methods return.
        if function.kind() == "lambda" || source.field(function, "name").starts_with("__") {
            return None;
        }
        let decorator = match how {
            Spoiling::WrongResults => "with_wrong_results",
            Spoiling::NoWork => "doing_no_work",
        };
        let indent = indent_of(source, function)?;
        let text = format!("@_testloop.{decorator}({})\n{indent}", mark.number);
        Some(vec![Splice::insert(function.start_byte(), text)])
    }

    fn compare(
        &self,
        now: &Definition,
        earlier: &Definition,
        hints: &str,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let indent = indent_of(now.source, now.node)?;
        let text = earlier.source.text_of(earlier.node);
        if indent_of(earlier.source, earlier.node) != Some(indent) || !text.starts_with("def") {
            return None;
        }
        let name = format!("_testloop_earlier_{}", mark.number);
        let after_name = earlier.node.child_by_field_name("name")?.end_byte();
        let rest = &earlier.source.text[after_name..earlier.node.end_byte()];
        // A new decorator is a part of the change, and the others stay outside the comparison.
        let kept = decorators(earlier);
        let present = decorators(now);
        let is_new = |own: &&Node| {
            let written = now.source.text_of(**own);
            kept.iter()
                .all(|old| earlier.source.text_of(*old) != written)
        };
        let start = present.first().unwrap_or(&now.node).start_byte();
        let place = present.iter().find(is_new).unwrap_or(&now.node);
        let (number, hints) = (mark.number, quoted(hints));
        Some(vec![
            Splice::insert(start, format!("def {name}{rest}\n{indent}")),
            Splice::insert(
                place.start_byte(),
                format!("@_testloop.compared({number}, {name}, {hints})\n{indent}"),
            ),
        ])
    }
}

/// `None` unless the node starts its line.
fn indent_of<'s>(source: Source<'s>, node: Node) -> Option<&'s str> {
    let lead = source.text[..node.start_byte()].rsplit('\n').next()?;
    lead.trim().is_empty().then_some(lead)
}

fn decorators<'t>(function: &Definition<'t>) -> Vec<Node<'t>> {
    let mut siblings = function.node.parent().map(children).unwrap_or_default();
    siblings.retain(|node| node.kind() == "decorator");
    siblings
}
