//! Finds Java's tests and helpers, and reads from their annotations how they are run.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::analysis::languages::ItemKind;
use crate::analysis::languages::nodes::{Source, children, last_name};
use crate::analysis::languages::outline::{Declaration, Declarations};

/// Leads the names in an abstract class or an interface, whose tests run only in its subclasses.
pub const ABSTRACT: &str = "abstract ";
const TYPES: &[&str] = &[
    "class_declaration",
    "interface_declaration",
    "record_declaration",
];
/// Beside the annotations whose name ends in `Test`.
const TEST_ANNOTATIONS: &[&str] = &["Property", "TestFactory", "TestTemplate", "Theory"];
const TESTNG_HOOKS: &[&str] = &["AfterTest", "BeforeTest"];

/// The body of a file or a class.
#[derive(Clone)]
struct Scope<'t> {
    body: Node<'t>,
    /// The classes around it, each followed by `::`.
    prefix: String,
    /// What their annotations say about running its tests.
    marks: String,
    /// TestNG's `@Test` on a class makes a test of each public method.
    is_annotated_as_a_test: bool,
    /// JUnit 3's tests are known by their name, in a subclass of `TestCase`.
    has_a_superclass: bool,
}

pub fn find_tests<'t>(source: Source, root: Node<'t>, is_test_side: bool) -> Declarations<'t> {
    let mut found = Declarations::default();
    if !is_test_side {
        return found;
    }
    let mut scopes = vec![Scope {
        body: root,
        prefix: String::new(),
        marks: String::new(),
        is_annotated_as_a_test: false,
        has_a_superclass: false,
    }];
    while let Some(scope) = scopes.pop() {
        for member in children(scope.body) {
            let Some(body) = member.child_by_field_name("body") else {
                continue;
            };
            let name = format!("{}{}", scope.prefix, source.field(member, "name"));
            let marks = format!("{}{}", scope.marks, marks(source, member));
            if TYPES.contains(&member.kind()) {
                let is_abstract =
                    member.kind() == "interface_declaration" || has_modifier(member, "abstract");
                let lead = if is_abstract { ABSTRACT } else { "" };
                scopes.push(Scope {
                    body,
                    prefix: format!("{lead}{name}::"),
                    marks,
                    is_annotated_as_a_test: annotation_names(source, member).contains(&"Test"),
                    has_a_superclass: member.child_by_field_name("superclass").is_some(),
                });
            } else if source.kinds().functions.contains(&member.kind()) {
                found.functions.push(Declaration {
                    kind: ItemKind::test_if(is_test(source, member, &scope)),
                    name,
                    attributes: Vec::new(),
                    node: member,
                    title: member.child_by_field_name("name"),
                    context: marks,
                });
            }
        }
    }
    found
}

fn is_test(source: Source, method: Node, scope: &Scope) -> bool {
    let annotations = annotation_names(source, method);
    let declares_a_test = |name: &&str| {
        name.ends_with("Test") && !TESTNG_HOOKS.contains(name) || TEST_ANNOTATIONS.contains(name)
    };
    if annotations.iter().any(declares_a_test) {
        return true;
    }
    let is_plain = annotations.iter().all(|name| *name == "SuppressWarnings")
        && has_modifier(method, "public")
        && !has_modifier(method, "static")
        && source.field(method, "type") == "void";
    let is_of_junit_3 = || {
        scope.has_a_superclass
            && source.field(method, "name").starts_with("test")
            && source.field(method, "parameters") == "()"
            && !source.text.contains("@Test")
    };
    is_plain && (scope.is_annotated_as_a_test || is_of_junit_3())
}

/// Its annotations that can keep a test from failing, in the words that all frameworks share.
fn marks(source: Source, declaration: Node) -> String {
    let mut marks = String::new();
    for annotation in annotations(declaration) {
        let name = last_name(source.field(annotation, "name"));
        if name == "Ignore" || name.starts_with("Disabled") || name.starts_with("Enabled") {
            marks += " skip";
        } else if name.starts_with("Retry") || name.starts_with("RepeatedIfExceptions") {
            marks += " retry";
        } else if name == "ExpectedToFail" {
            marks += " failing";
        }
        let arguments = annotation.child_by_field_name("arguments");
        for argument in arguments.map_or(Vec::new(), children) {
            marks += match (name, source.field(argument, "key")) {
                ("Test", "enabled") if source.field(argument, "value") != "true" => " skip",
                ("Test", "expected" | "expectedExceptions") => " failing",
                ("Test", "retryAnalyzer" | "successPercentage") => " retry",
                _ => "",
            };
        }
    }
    marks
}

fn modifiers(declaration: Node) -> Option<Node> {
    declaration
        .child(0)
        .filter(|first| first.kind() == "modifiers")
}

fn has_modifier(declaration: Node, keyword: &str) -> bool {
    modifiers(declaration).is_some_and(|modifiers| {
        let mut cursor = modifiers.walk();
        let mut words = modifiers.children(&mut cursor);
        words.any(|word| word.kind() == keyword)
    })
}

fn annotations(declaration: Node) -> Vec<Node> {
    modifiers(declaration).map_or(Vec::new(), children)
}

fn annotation_names<'s>(source: Source<'s>, declaration: Node) -> Vec<&'s str> {
    let annotations = annotations(declaration).into_iter();
    annotations
        .map(|annotation| last_name(source.field(annotation, "name")))
        .collect()
}

/// A record compares all of them, unless it has an `equals` of its own.
pub fn record_components(source: Source, node: Node) -> Option<BTreeSet<String>> {
    if node.kind() != "record_declaration" || source.field(node, "body").contains("equals(Object") {
        return None;
    }
    let components = children(node.child_by_field_name("parameters")?).into_iter();
    Some(
        components
            .map(|component| source.field(component, "name").to_owned())
            .collect(),
    )
}
