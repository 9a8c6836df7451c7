//! What one file holds: its tests, what supports them, and its production code.

use std::collections::BTreeSet;
use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::nodes::{Source, line_of};
use super::{ItemKind, Literal, ProductionCode, TestItem, production_code, test_item};

/// Larger files are generated, and are compared as plain text.
const MAX_FILE_BYTES: usize = 2 << 20;
/// So are those that nest deeper, on which the readers would exhaust the stack.
const MAX_NESTING: usize = 400;

#[derive(Debug, Default)]
pub struct Outline {
    pub items: Vec<TestItem>,
    pub inline_tests: Vec<InlineTests>,
    /// Where the body of each inline module ends.
    pub module_ends: Vec<(String, usize)>,
    /// Of the test side without its tests: imports, fixtures, helpers.
    pub support_fingerprint: String,
    pub imports_fingerprint: String,
    /// Of the support without those. `None` when nothing is left.
    pub setup_fingerprint: Option<String>,
    /// The lines of that.
    pub setup_lines: BTreeSet<u32>,
    pub support_literals: BTreeSet<Literal>,
    /// Those that no helper checks, as they stand together.
    pub support_groups: BTreeSet<Vec<Literal>>,
    pub production: ProductionCode,
}

/// A stretch of test code inside a production file.
#[derive(Debug, Clone)]
pub struct InlineTests {
    pub bytes: Range<usize>,
    /// The inline module that holds it. Empty at the top level.
    pub module: String,
}

/// What a language finds in a file.
#[derive(Default)]
pub struct Declarations<'t> {
    pub functions: Vec<Declaration<'t>>,
    pub doctests: Vec<TestItem>,
    pub inline_tests: Vec<InlineTests>,
    pub module_ends: Vec<(String, usize)>,
}

/// A test or a helper, before its checks are read.
pub struct Declaration<'t> {
    pub kind: ItemKind,
    pub name: String,
    /// The attributes that come before `node`, where the grammar keeps them apart from it.
    pub attributes: Vec<Node<'t>>,
    pub node: Node<'t>,
    /// The node of its name or title.
    pub title: Option<Node<'t>>,
    /// What the classes, modules or suites around it say about running it.
    pub context: String,
}

impl Outline {
    /// `None` for a file that is not parsed. With `is_test_side`, all of the file is test code.
    pub fn of(path: &str, text: &str, is_test_side: bool) -> Option<Self> {
        let source = Source {
            text,
            language: super::of(path)?,
        };
        let tree = parse(path, source)?;
        let root = tree.root_node();
        let found = source.language.find_tests(source, root, is_test_side);
        let mut items = test_item::read_all(source, &found.functions);
        items.extend(found.doctests);

        let is_inline = |node: Node| {
            found
                .inline_tests
                .iter()
                .any(|part| holds(&part.bytes, node))
        };
        let tests: Vec<_> = items
            .iter()
            .filter(|item| item.kind == ItemKind::Test)
            .collect();
        let mut support = source.walk(root, |node| {
            tests.iter().any(|test| holds(&test.bytes, node))
        });
        let mut production = ProductionCode::default();
        if !is_test_side {
            support.retain(|node| is_inline(*node));
            production = production_code::read(source, &source.walk(root, is_inline));
        }
        let checking: Vec<_> = items
            .iter()
            .filter(|item| !item.checks.is_empty())
            .collect();
        let mut tables = support.clone();
        tables.retain(|node| !checking.iter().any(|item| holds(&item.bytes, *node)));
        let (imports, setup) = imports_and_the_rest(source, &support);
        Some(Self {
            setup_fingerprint: (!setup.is_empty()).then(|| source.fingerprint(&setup)),
            imports_fingerprint: source.fingerprint(&imports),
            setup_lines: setup.iter().copied().map(line_of).collect(),
            support_fingerprint: source.fingerprint(&support),
            support_groups: source.value_groups(&tables),
            support_literals: support
                .iter()
                .filter_map(|node| source.literal(*node))
                .collect(),
            production,
            items,
            inline_tests: found.inline_tests,
            module_ends: found.module_ends,
        })
    }

    /// Its tests and doctests.
    pub fn tests(&self) -> impl Iterator<Item = &TestItem> {
        self.items
            .iter()
            .filter(|item| item.kind != ItemKind::Helper)
    }

    /// The names of its helpers that can fail a test.
    pub fn checking_helpers(&self) -> impl Iterator<Item = &str> {
        self.items
            .iter()
            .filter(|item| item.kind == ItemKind::Helper && item.asserts())
            .map(TestItem::leaf_name)
    }
}

pub(super) fn parse(path: &str, source: Source) -> Option<Tree> {
    if source.text.len() > MAX_FILE_BYTES {
        return None;
    }
    let (_, extension) = path.rsplit_once('.')?;
    let mut parser = Parser::new();
    parser
        .set_language(&source.language.grammar(extension))
        .ok()?;
    parser
        .parse(source.text, None)
        .filter(|tree| depth_of(tree) <= MAX_NESTING)
}

fn holds(bytes: &Range<usize>, node: Node) -> bool {
    bytes.start <= node.start_byte() && node.end_byte() <= bytes.end
}

/// Only their tokens.
fn imports_and_the_rest<'t>(
    source: Source,
    support: &[Node<'t>],
) -> (Vec<Node<'t>>, Vec<Node<'t>>) {
    let imports: Vec<_> = support
        .iter()
        .filter(|node| source.is_import(**node))
        .map(Node::byte_range)
        .collect();
    support
        .iter()
        .copied()
        .filter(|node| source.token(*node).is_some())
        .partition(|node| imports.iter().any(|import| holds(import, *node)))
}

fn depth_of(tree: &Tree) -> usize {
    let mut cursor = tree.walk();
    let mut depth = 0;
    let mut max_depth = 0;
    loop {
        if cursor.goto_first_child() {
            depth += 1;
            max_depth = max_depth.max(depth);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return max_depth;
            }
            depth -= 1;
        }
    }
}
