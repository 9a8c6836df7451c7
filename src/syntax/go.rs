//! Go's tests, examples and helpers.

use tree_sitter::Node;

use super::nodes::{Source, children, line_of};
use super::{Declared, Found, Unit, UnitKind};

pub fn find<'a>(source: Source, root: Node<'a>, is_test_side: bool) -> Found<'a> {
    let mut found = Found::default();
    let build_tags: String = source
        .text
        .lines()
        .filter(|line| line.starts_with("//go:build"))
        .collect();
    let is_function =
        |item: &Node| ["function_declaration", "method_declaration"].contains(&item.kind());
    for item in children(root)
        .into_iter()
        .filter(|item| is_test_side && is_function(item))
    {
        let name = source.field(item, "name");
        if name.starts_with("Example") {
            // What an example expects is in a comment.
            let lines = source
                .field(item, "body")
                .lines()
                .map(|line| line.replace([' ', '\t'], ""));
            let lines = lines.filter(|line| !line.is_empty()).collect();
            let example = Unit::doctest(name.to_owned(), line_of(item), item.byte_range(), lines);
            found.doctests.push(example);
            continue;
        }
        let is_test = name != "TestMain" && (name.starts_with("Test") || name.starts_with("Fuzz"));
        found.declared.push(Declared {
            kind: if is_test {
                UnitKind::Test
            } else {
                UnitKind::Helper
            },
            name: name.to_owned(),
            nodes: vec![item],
            title: item.child_by_field_name("name"),
            context: build_tags.clone(),
        });
    }
    found
}
