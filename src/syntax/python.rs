//! Python's tests, helpers and doctests.

use tree_sitter::Node;

use super::nodes::{Source, children, line_of};
use super::{Declared, Found, Unit, UnitKind};

pub fn find<'a>(source: Source, root: Node<'a>, is_test_side: bool) -> Found<'a> {
    let mut found = Found::default();
    let marks = |body| {
        let texts = children(body)
            .into_iter()
            .map(|statement| source.text_of(statement));
        texts
            .filter(|text| text.starts_with("pytestmark"))
            .collect::<String>()
    };
    let mut bodies = vec![(root, String::new(), marks(root))];
    found.doctests.extend(doctest(source, root, ""));
    while let Some((body, prefix, context)) = bodies.pop() {
        for item in children(body) {
            let definition = item.child_by_field_name("definition").unwrap_or(item);
            let (own_name, Some(inner)) = (
                source.field(definition, "name"),
                definition.child_by_field_name("body"),
            ) else {
                continue;
            };
            let name = format!("{prefix}{own_name}");
            found.doctests.extend(doctest(source, inner, &name));
            match definition.kind() {
                "class_definition" => {
                    let decorators = &source.text[item.start_byte()..definition.start_byte()];
                    let context = format!("{context}{decorators}{}", marks(inner));
                    bodies.push((inner, format!("{name}::"), context));
                }
                "function_definition" if is_test_side => {
                    let decorators = &source.text[item.start_byte()..definition.start_byte()];
                    let is_test = own_name.starts_with("test") && !decorators.contains("fixture");
                    found.declared.push(Declared {
                        kind: if is_test {
                            UnitKind::Test
                        } else {
                            UnitKind::Helper
                        },
                        name,
                        nodes: vec![item],
                        title: definition.child_by_field_name("name"),
                        context: context.clone(),
                    });
                }
                _ => {}
            }
        }
    }
    found
}

/// The examples in the docstring of a body, without the prose between them.
fn doctest(source: Source, body: Node, name: &str) -> Option<Unit> {
    let docstring = *children(body)
        .first()
        .filter(|first| source.is_docstring(**first))?;
    let mut in_example = false;
    let text = source.text_of(docstring).trim_end_matches(['"', '\'']);
    let lines = text.lines().map(str::trim).filter(|line| {
        in_example = line.contains(">>>") || in_example && !line.is_empty();
        in_example
    });
    let lines: Vec<_> = lines
        .map(|line| line.replace([' ', '"', '\''], ""))
        .collect();
    (!lines.is_empty()).then(|| {
        Unit::doctest(
            name.to_owned(),
            line_of(docstring),
            docstring.byte_range(),
            lines,
        )
    })
}
