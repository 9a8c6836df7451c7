//! Finds the tests and helpers of JavaScript and TypeScript.
//!
//! Tests are calls, and may lie at any depth, so the tree is searched from the top. The search stops
//! at a test, a hook or a helper function, and gathers the titles of the suites on its way.

use tree_sitter::Node;

use crate::analysis::languages::ItemKind;
use crate::analysis::languages::nodes::{Source, children};
use crate::analysis::languages::outline::{Declaration, Declarations, InlineTests};

const TESTS: &[&str] = &["fit", "it", "specify", "test", "xit", "xspecify", "xtest"];
const SUITES: &[&str] = &[
    "context",
    "describe",
    "fdescribe",
    "suite",
    "xcontext",
    "xdescribe",
];
const HOOKS: &[&str] = &[
    "after",
    "afterAll",
    "afterEach",
    "before",
    "beforeAll",
    "beforeEach",
];

/// What the suites around a node say.
#[derive(Clone, Default)]
struct Scope {
    /// Their titles, each followed by ` > `.
    prefix: String,
    /// How they are called, as in `describe.skip`.
    context: String,
}

/// A call such as `test.each(rows)("title", body)`.
struct Call<'s, 't> {
    callee: &'s str,
    /// The first name in the callee, or the second of Playwright's `test.describe` and its hooks.
    function: &'s str,
    title: Option<Node<'t>>,
    has_body: bool,
}

impl<'s, 't> Call<'s, 't> {
    fn at(source: Source<'s>, node: Node<'t>) -> Option<Self> {
        let callee = source.callee(node)?;
        let arguments = node
            .child_by_field_name("arguments")
            .map_or(Vec::new(), children);
        // In `(condition ? test : test.skip)(...)`, either side names the function.
        let chosen = callee
            .strip_prefix('(')
            .and_then(|choice| choice.rsplit_once(':'));
        let named = chosen.map_or(callee, |(_, last)| last);
        let mut names = named.split(['.', '(', ')', '`', '<']).map(str::trim);
        let first = names.next()?;
        let member = names
            .next()
            .filter(|name| first == "test" && (*name == "describe" || HOOKS.contains(name)));
        Some(Self {
            callee,
            function: member.unwrap_or(first),
            title: arguments.first().copied(),
            has_body: arguments.len() > 1 || callee.ends_with("todo"),
        })
    }

    fn declares(&self, functions: &[&str]) -> bool {
        self.has_body && functions.contains(&self.function)
    }

    /// A computed title could be anything, and is given as a placeholder.
    fn title_text(&self, source: Source) -> String {
        self.title
            .filter(|title| source.is_string(*title))
            .and_then(|title| source.literal(title))
            .map_or("${}".to_owned(), |text| text.as_str().to_owned())
    }
}

pub fn find_tests<'t>(source: Source, root: Node<'t>, is_test_side: bool) -> Declarations<'t> {
    let mut found = Declarations::default();
    let mut pending = Vec::new();
    if is_test_side {
        pending.push((root, Scope::default()));
    } else {
        for block in children(root) {
            if source.field(block, "condition") == "(import.meta.vitest)" {
                found.inline_tests.push(InlineTests {
                    bytes: block.byte_range(),
                    module: String::new(),
                });
                pending.push((block, Scope::default()));
            }
        }
    }
    while let Some((node, mut scope)) = pending.pop() {
        if let Some(declaration) = declaration_at(source, node, &scope) {
            found.functions.push(declaration);
            continue;
        }
        if let Some(suite) = Call::at(source, node).filter(|call| call.declares(SUITES)) {
            scope.prefix += &format!("{} > ", suite.title_text(source));
            scope.context += &format!(" {}", suite.callee.split('(').next().unwrap_or_default());
        }
        for child in children(node).into_iter().rev() {
            pending.push((child, scope.clone()));
        }
    }
    found
}

fn declaration_at<'t>(source: Source, node: Node<'t>, scope: &Scope) -> Option<Declaration<'t>> {
    let declare = |kind, name, title| Declaration {
        kind,
        name,
        attributes: Vec::new(),
        node,
        title,
        context: scope.context.clone(),
    };
    match Call::at(source, node) {
        Some(call) if call.declares(TESTS) => {
            let name = format!("{}{}", scope.prefix, call.title_text(source));
            Some(declare(ItemKind::Test, name, call.title))
        }
        Some(call) if HOOKS.contains(&call.function) => {
            let name = format!("{}{}", scope.prefix, call.function);
            Some(declare(ItemKind::Helper, name, None))
        }
        None if is_named_function(node) && !declares_tests(source, node) => {
            let name = source.field(node, "name").to_owned();
            Some(declare(
                ItemKind::Helper,
                name,
                node.child_by_field_name("name"),
            ))
        }
        _ => None,
    }
}

fn is_named_function(node: Node) -> bool {
    match node.kind() {
        "function_declaration" => true,
        "variable_declarator" => node
            .child_by_field_name("value")
            .is_some_and(|value| ["arrow_function", "function_expression"].contains(&value.kind())),
        _ => false,
    }
}

fn declares_tests(source: Source, function: Node) -> bool {
    source
        .descendants(function)
        .into_iter()
        .filter_map(|node| source.callee(node))
        .any(|callee| TESTS.contains(&callee))
}

/// As in `const fs = require("fs")`.
pub fn is_require(source: Source, node: Node) -> bool {
    node.kind() == "lexical_declaration"
        && node
            .named_child(0)
            .and_then(|declarator| declarator.child_by_field_name("value"))
            .is_some_and(|value| source.callee(value) == Some("require"))
}
