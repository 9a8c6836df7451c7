//! The named functions of a program, and the ways to make one misbehave.

use tree_sitter::Node;

use super::{Mark, Program, Splice, ancestors};
use crate::analysis::languages::nodes::{Source, line_of, spell};
use crate::analysis::languages::production_code::function_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spoiling {
    /// It runs, and gives another value of the same type, or another error.
    WrongResults,
    /// It returns at once.
    NoWork,
}

/// A function that is not inside another.
pub struct Definition<'t> {
    pub name: String,
    /// The name of its class or type. Empty for none.
    pub owner: String,
    pub line: u32,
    last_line: u32,
    /// Its tokens, with those of its decorators.
    pub spelling: String,
    pub(in crate::analysis::languages) node: Node<'t>,
    pub(in crate::analysis::languages) source: Source<'t>,
}

impl Program<'_> {
    pub fn functions(&self) -> Vec<Definition<'_>> {
        let source = self.source;
        let is_a_function = |node: &Node| source.kinds().functions.contains(&node.kind());
        let outermost = self
            .nodes()
            .into_iter()
            .filter(|node| is_a_function(node) && node.child_by_field_name("body").is_some())
            .filter(|node| !ancestors(*node).any(|outer| is_a_function(&outer)));
        outermost
            .map(|node| Definition::at(source, node))
            .filter(|function| !function.name.is_empty())
            .collect()
    }
}

impl<'t> Definition<'t> {
    fn at(source: Source<'t>, node: Node<'t>) -> Self {
        let is_decorated = |outer: &Node| outer.child_by_field_name("definition") == Some(node);
        let whole = node.parent().filter(is_decorated).unwrap_or(node);
        let owner = ancestors(node)
            .filter(|outer| outer.child_by_field_name("body").is_some())
            .flat_map(|outer| ["name", "type"].map(|field| source.field(outer, field)))
            .chain([source.field(node, "receiver")])
            .find(|name| !name.is_empty());
        Self {
            name: function_name(source, node),
            owner: owner.unwrap_or_default().to_owned(),
            line: line_of(node),
            last_line: node.end_position().row as u32 + 1,
            spelling: spell(&source.tokens(whole)),
            node,
            source,
        }
    }

    pub fn is_namesake_of(&self, other: &Definition) -> bool {
        self.name == other.name && self.owner == other.owner
    }

    pub fn has_line(&self, line: u32) -> bool {
        (self.line..=self.last_line).contains(&line)
    }

    pub fn gives_a_value(&self) -> bool {
        let blocks = self.source.kinds().blocks;
        let body = self.node.child_by_field_name("body");
        let returns_one =
            |node: Node| node.kind() == "return_statement" && node.named_child_count() > 0;
        body.is_some_and(|body| !blocks.contains(&body.kind()))
            || !["", "None", ": void"].contains(&self.source.field(self.node, "return_type"))
            || self
                .source
                .descendants(self.node)
                .into_iter()
                .any(returns_one)
    }

    pub fn spoiled(&self, how: Spoiling, mark: Mark) -> Option<Vec<Splice>> {
        let rewriter = self.source.language.rewriter();
        rewriter.spoil(self.source, self.node, how, mark)
    }

    /// See [`super::Rewriter::compare`].
    pub fn compared_with(
        &self,
        earlier: &Definition,
        hints: &str,
        mark: Mark,
    ) -> Option<Vec<Splice>> {
        let rewriter = self.source.language.rewriter();
        rewriter.compare(self, earlier, hints, mark)
    }

    /// Puts the earlier version in its place. With none, it gets a name that nothing calls.
    pub fn reverted_to(&self, earlier: Option<&Definition>) -> Option<Splice> {
        let Some(earlier) = earlier else {
            let name = self.node.child_by_field_name("name")?;
            return Some(Splice::insert(name.start_byte(), "unused"));
        };
        let text = earlier.source.text_of(earlier.node);
        Some(Splice::replace(self.node.byte_range(), text))
    }
}
