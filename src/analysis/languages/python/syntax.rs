//! Finds Python's tests, helpers, doctests and `assert` statements.

use tree_sitter::Node;

use crate::analysis::languages::checks::Assertion;
use crate::analysis::languages::nodes::{Source, children, line_of};
use crate::analysis::languages::outline::{Declaration, Declarations};
use crate::analysis::languages::strength::{self, Polarity};
use crate::analysis::languages::{ItemKind, Strength, TestItem};

/// The body of a module or a class.
struct Scope<'t> {
    body: Node<'t>,
    /// The classes around it, each followed by `::`.
    prefix: String,
    /// The decorators and marks that apply to all in it.
    context: String,
}

pub fn find_tests<'t>(source: Source, root: Node<'t>, is_test_side: bool) -> Declarations<'t> {
    let mut found = Declarations::default();
    found.doctests.extend(doctest(source, root, ""));
    let mut scopes = vec![Scope {
        body: root,
        prefix: String::new(),
        context: marks(source, root),
    }];
    while let Some(scope) = scopes.pop() {
        for item in children(scope.body) {
            let definition = item.child_by_field_name("definition").unwrap_or(item);
            let Some(body) = definition.child_by_field_name("body") else {
                continue;
            };
            let own_name = source.field(definition, "name");
            let name = format!("{}{own_name}", scope.prefix);
            let decorators = &source.text[item.start_byte()..definition.start_byte()];
            found.doctests.extend(doctest(source, body, &name));
            match definition.kind() {
                "class_definition" => scopes.push(Scope {
                    body,
                    prefix: format!("{name}::"),
                    context: format!("{}{decorators}{}", scope.context, marks(source, body)),
                }),
                "function_definition" if is_test_side => {
                    let is_test = own_name.starts_with("test") && !decorators.contains("fixture");
                    found.functions.push(Declaration {
                        kind: ItemKind::test_if(is_test),
                        name,
                        attributes: Vec::new(),
                        node: item,
                        title: definition.child_by_field_name("name"),
                        context: scope.context.clone(),
                    });
                }
                _ => {}
            }
        }
    }
    found
}

fn marks(source: Source, body: Node) -> String {
    children(body)
        .into_iter()
        .map(|statement| source.text_of(statement))
        .filter(|text| text.starts_with("pytestmark"))
        .collect()
}

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement"
        && node.child_count() == 1
        && node.child(0).is_some_and(|child| child.kind() == "string")
}

/// The examples in the docstring of a body, without the prose between them.
fn doctest(source: Source, body: Node, name: &str) -> Option<TestItem> {
    let docstring = *children(body)
        .first()
        .filter(|first| is_docstring(**first))?;
    let text = source.text_of(docstring).trim_end_matches(['"', '\'']);
    let mut lines = Vec::new();
    let mut in_example = false;
    for line in text.lines().map(str::trim) {
        // An example runs from a prompt to the next empty line.
        in_example = line.contains(">>>") || in_example && !line.is_empty();
        if in_example {
            lines.push(line.replace([' ', '"', '\''], ""));
        }
    }
    (!lines.is_empty())
        .then(|| TestItem::doctest(name, line_of(docstring), docstring.byte_range(), lines))
}

pub fn assert_statement<'s>(source: Source<'s>, node: Node) -> Option<Assertion<'s>> {
    if node.kind() != "assert_statement" {
        return None;
    }
    let condition = *children(node).first()?;
    let tokens = source.tokens(condition);
    // `assert (a == b, "why")` tests a tuple, which is always true.
    let strength = if condition.kind() == "tuple" {
        Strength::Vacuous
    } else {
        strength::of(&tokens, Polarity::Passes)
    };
    Some(Assertion::new(node, tokens, strength))
}
