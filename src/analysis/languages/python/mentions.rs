//! The names that a stretch of Python uses, and a hash of it that comments and layout do not affect.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use crate::analysis::languages::nodes::{Source, is_comment};

/// A name, hashed to keep a record small. Two names that collide only make more tests run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol(u32);

impl Symbol {
    pub fn of(name: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        Self(hasher.finish() as u32)
    }

    /// Each word of a text.
    pub fn all_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .map(Self::of)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Mentions {
    /// Plain names, which mean something of the same module.
    pub bare: BTreeSet<Symbol>,
    /// Attributes and names in strings, which may mean something of any module.
    pub dotted: BTreeSet<Symbol>,
}

impl Mentions {
    pub(super) fn of(source: Source, nodes: &[Node]) -> Self {
        let mut mentions = Self::default();
        for node in nodes.iter().flat_map(|node| all_below(*node)) {
            let text = source.text_of(node);
            match node.kind() {
                "identifier" if text == "getdoc" => {
                    _ = mentions.dotted.insert(Symbol::of("__doc__"))
                }
                "identifier" if looks_up_a_fixed_name(source, node) => {}
                "identifier" if follows_a_dot(source, node) => {
                    mentions.dotted.insert(Symbol::of(text));
                }
                "identifier" => _ = mentions.bare.insert(Symbol::of(text)),
                "string_content" if is_a_dotted_name(text) => {
                    mentions.dotted.extend(Symbol::all_in(text));
                }
                _ => {}
            }
        }
        mentions
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.bare.extend(&other.bare);
        self.dotted.extend(&other.dotted);
    }

    pub fn has(&self, name: Symbol) -> bool {
        self.bare.contains(&name) || self.dotted.contains(&name)
    }
}

/// As `getattr(cart, "total")` does, which says no more than `cart.total`.
fn looks_up_a_fixed_name(source: Source, callee: Node) -> bool {
    let is_fixed = |name: Node| {
        name.kind() == "string" && is_a_dotted_name(source.text_of(name).trim_matches(['"', '\'']))
    };
    ["getattr", "hasattr"].contains(&source.text_of(callee))
        && callee
            .next_sibling()
            .and_then(|arguments| arguments.named_child(1))
            .is_some_and(is_fixed)
}

fn follows_a_dot(source: Source, node: Node) -> bool {
    source.text.as_bytes()[..node.start_byte()].ends_with(b".")
}

/// As in `getattr(cart, "total")`, `patch("shop.cart.total")` and `"shop.cli:main"`.
pub(super) fn is_a_dotted_name(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_alphanumeric() || "_.:".contains(c))
}

/// `top` and all below it, in source order. Unlike `Source::walk`, it enters strings.
pub(super) fn all_below(top: Node) -> impl Iterator<Item = Node> {
    let mut cursor = Some(top.walk());
    std::iter::from_fn(move || {
        let walker = cursor.as_mut()?;
        let node = walker.node();
        if !walker.goto_first_child() {
            while !walker.goto_next_sibling() {
                if !walker.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(node)
    })
}

/// Unlike the guard's fingerprints it tells `1` from `1.0`, and sees the docstrings of inner functions.
pub(super) fn exact_hash(source: Source, nodes: &[Node], salt: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    salt.hash(&mut hasher);
    let all = nodes.iter().flat_map(|node| all_below(*node));
    for node in all.filter(|node| !is_comment(*node)) {
        node.kind_id().hash(&mut hasher);
        if node.child_count() == 0 || node.kind() == "string" {
            source.text_of(node).hash(&mut hasher);
        } else if node.kind() == "block" {
            // A block has no closing token, so its length stands for one.
            let mut cursor = node.walk();
            let statements = node.children(&mut cursor);
            statements
                .filter(|child| !is_comment(*child))
                .count()
                .hash(&mut hasher);
        }
    }
    hasher.finish()
}
