//! Reads source files with real parsers: which tests they hold, what those check, and the shapes
//! in production code that a faked fix has. It reports facts, and judges nothing.

mod checks;
mod go;
mod javascript;
mod nodes;
mod product;
mod python;
mod rust;
mod strength;

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::{Node, Parser};

pub use checks::Check;
pub use nodes::{Literal, literals_in_text};
pub use product::{Branch, Function, Product};
pub use strength::Strength;

use nodes::Source;

/// Larger files are generated, and are compared as plain text.
const LARGEST_FILE: usize = 2 << 20;
/// So are those that nest deeper, on which the readers would exhaust the stack.
const DEEPEST_NESTING: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Rust,
    JavaScript,
    Go,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "py" => Self::Python,
            "rs" => Self::Rust,
            "js" | "cjs" | "mjs" | "jsx" | "ts" | "cts" | "mts" | "tsx" => Self::JavaScript,
            "go" => Self::Go,
            _ => return None,
        })
    }

    fn grammar(self, path: &str) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::JavaScript if path.ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::JavaScript if path.ends_with("tsx") => tree_sitter_typescript::LANGUAGE_TSX,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
        }
        .into()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitKind {
    Test,
    Doctest,
    /// A function on the test side that is no test.
    Helper,
}

/// A test, or a function that tests use.
#[derive(Debug, Clone)]
pub struct Unit {
    pub kind: UnitKind,
    /// With its classes, modules or suites, joined as in an id.
    pub name: String,
    pub line: u32,
    pub bytes: Range<usize>,
    /// Leaves out its name, comments and formatting.
    pub fingerprint: String,
    pub checks: Vec<Check>,
    /// It can fail without a check, as through `unwrap`.
    pub can_fail: bool,
    /// Constructs that can keep a check from failing it.
    pub escapes: Vec<&'static str>,
    /// It is declared as skipped, or only for some builds.
    pub is_conditional: bool,
    /// The values in its tables and in variables named as expectations. For a doctest, its lines.
    pub rows: Vec<Literal>,
    pub literals: BTreeSet<Literal>,
    pub calls: BTreeSet<String>,
}

impl Unit {
    pub fn leaf_name(&self) -> &str {
        self.name.rsplit("::").next().unwrap_or_default()
    }

    pub fn asserts(&self) -> bool {
        self.can_fail
            || self
                .checks
                .iter()
                .any(|check| check.strength > Strength::Vacuous)
    }
}

/// Tests inside a production file.
#[derive(Debug, Clone)]
pub struct Inline {
    pub bytes: Range<usize>,
    /// The inline module that holds them. Empty at the top level.
    pub module: String,
}

#[derive(Debug, Default)]
pub struct Outline {
    pub units: Vec<Unit>,
    pub inline: Vec<Inline>,
    /// Where the body of each inline module ends.
    pub module_ends: Vec<(String, usize)>,
    /// Of the test side without its tests: imports, fixtures, helpers.
    pub support_fingerprint: String,
    /// The same without imports. `None` when nothing is left.
    pub setup_fingerprint: Option<String>,
    pub support_literals: BTreeSet<Literal>,
    pub product: Product,
}

/// What a language's reader finds.
#[derive(Default)]
struct Found<'a> {
    declared: Vec<Declared<'a>>,
    doctests: Vec<Unit>,
    inline: Vec<Inline>,
    module_ends: Vec<(String, usize)>,
}

struct Declared<'a> {
    kind: UnitKind,
    name: String,
    /// Its own nodes, in order: attributes, then the item.
    nodes: Vec<Node<'a>>,
    /// The node of its name or title.
    title: Option<Node<'a>>,
    /// What the classes, modules or suites around it say about running it.
    context: String,
}

impl Outline {
    /// `None` for a language that is not parsed. With `is_test_side`, all of the file is.
    pub fn of(path: &str, text: &str, is_test_side: bool) -> Option<Self> {
        let language = Language::of(path).filter(|_| text.len() <= LARGEST_FILE)?;
        let mut parser = Parser::new();
        parser.set_language(&language.grammar(path)).ok()?;
        let tree = parser.parse(text, None)?;
        let tree = Some(tree).filter(|tree| depth_of(tree) <= DEEPEST_NESTING)?;
        let (root, source) = (tree.root_node(), Source { text, language });
        let found = match language {
            Language::Python => python::find(source, root, is_test_side),
            Language::Rust => rust::find(source, root, is_test_side),
            Language::JavaScript => javascript::find(source, root, is_test_side),
            Language::Go => go::find(source, root, is_test_side),
        };
        let mut units = checks::units(source, &found.declared);
        units.extend(found.doctests);

        let holds = |bytes: &Range<usize>, node: Node| {
            bytes.start <= node.start_byte() && node.end_byte() <= bytes.end
        };
        let is_inline = |node: Node| found.inline.iter().any(|part| holds(&part.bytes, node));
        let tests: Vec<_> = units
            .iter()
            .filter(|unit| unit.kind == UnitKind::Test)
            .collect();
        let support: Vec<_> = source
            .walk(root, |node| {
                tests.iter().any(|test| holds(&test.bytes, node))
            })
            .into_iter()
            .filter(|node| is_test_side || is_inline(*node))
            .collect();
        let imports: Vec<_> = support
            .iter()
            .filter(|node| source.is_import(**node))
            .map(Node::byte_range)
            .collect();
        let setup = support
            .iter()
            .copied()
            .filter(|node| !imports.iter().any(|it| holds(it, *node)));
        let setup: Vec<_> = setup.filter(|node| source.token(*node).is_some()).collect();
        Some(Self {
            setup_fingerprint: (!setup.is_empty()).then(|| source.fingerprint(&setup)),
            support_fingerprint: source.fingerprint(&support),
            support_literals: support
                .iter()
                .filter_map(|node| source.literal(*node))
                .collect(),
            product: match is_test_side {
                true => Product::default(),
                false => product::read(source, &source.walk(root, is_inline)),
            },
            units,
            inline: found.inline,
            module_ends: found.module_ends,
        })
    }

    pub fn tests(&self) -> impl Iterator<Item = &Unit> {
        self.units
            .iter()
            .filter(|unit| unit.kind != UnitKind::Helper)
    }
}

fn depth_of(tree: &tree_sitter::Tree) -> usize {
    let (mut cursor, mut depth, mut deepest) = (tree.walk(), 0, 0);
    loop {
        if cursor.goto_first_child() {
            depth += 1;
            deepest = deepest.max(depth);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return deepest;
            }
            depth -= 1;
        }
    }
}

impl Unit {
    fn doctest(name: String, line: u32, bytes: Range<usize>, lines: Vec<String>) -> Self {
        let in_lines = lines
            .iter()
            .flat_map(|line| nodes::literals_in_text(line))
            .collect();
        Self {
            kind: UnitKind::Doctest,
            name,
            line,
            bytes,
            fingerprint: crate::model::digest(&lines),
            checks: Vec::new(),
            can_fail: true,
            escapes: Vec::new(),
            is_conditional: true,
            rows: lines.into_iter().map(Literal::Text).collect(),
            literals: in_lines,
            calls: BTreeSet::new(),
        }
    }
}

#[cfg(test)]
mod tests;
