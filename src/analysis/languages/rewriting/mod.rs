//! Rewrites production code, so that running its tests shows what they notice.
//!
//! A [`Program`] is one parsed file. It offers its statements and functions, and [`Splice`]s that put a
//! probe before a statement, spoil a function's results, or compare a function with its earlier self.
//! Rewritten code reports through a [`Mark`], which is an entry in a folder. So it needs nothing of the
//! runner, and works in child processes too. What differs between languages is behind [`Rewriter`].

mod functions;
mod mutants;
mod statements;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{Node, Tree};

pub use functions::{Definition, Spoiling};
pub use mutants::Mutant;
pub use statements::Statement;

use super::nodes::Source;
use super::outline;

type Kinds = &'static [&'static str];

/// The node kinds and words that rewriting needs, beside `NodeKinds`.
pub struct Syntax {
    /// Their named children are statements.
    pub statement_lists: Kinds,
    /// Those children that do nothing of their own when they are reached.
    pub inert: Kinds,
    /// A kind and a field, where one statement or expression can stand in the place of a block.
    pub bare_bodies: &'static [(&'static str, &'static str)],
    /// Types, which do not run.
    pub annotations: Kinds,
    /// They have an operator among their children.
    pub operations: Kinds,
    /// What turns a condition that follows it into one that never holds.
    pub never: &'static str,
    /// What stands in the place of a statement that is taken out.
    pub no_statement: &'static str,
    /// What any function may return. Empty where types forbid that.
    pub no_value: &'static str,
    /// Matches a statement that does without what is missing or bad, with a space between its tokens.
    pub fallbacks: &'static LazyLock<Regex>,
}

/// What rewritten code reports to.
#[derive(Clone, Copy)]
pub struct Mark<'a> {
    /// It also holds the languages' [`Rewriter::support`].
    pub folder: &'a str,
    pub number: usize,
}

impl Mark<'_> {
    /// Its path, as a string literal.
    pub(super) fn quoted(self) -> String {
        quoted(&format!("{}/{}", self.folder, self.number))
    }
}

/// JSON's strings are read alike by all the languages.
pub(super) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

#[derive(Debug, Clone)]
pub struct Splice {
    pub bytes: Range<usize>,
    pub text: String,
}

impl Splice {
    pub(super) fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }

    pub(super) fn replace(bytes: Range<usize>, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { bytes, text }
    }
}

/// Splices at one place keep their order.
fn spliced(text: &str, mut splices: Vec<Splice>) -> String {
    splices.sort_by_key(|splice| (splice.bytes.start, splice.bytes.end));
    let mut result = String::new();
    let mut done = 0;
    for splice in splices {
        result += &text[done..splice.bytes.start.max(done)];
        result += &splice.text;
        done = splice.bytes.end.max(done);
    }
    result + &text[done..]
}

/// What a file needs before it can report.
#[derive(Default)]
pub struct Preamble {
    pub splices: Vec<Splice>,
    /// The name and text of a file to put beside it.
    pub sibling: Option<(&'static str, String)>,
}

pub trait Rewriter: Sync {
    fn syntax(&self) -> &'static Syntax;

    /// The name and text of a file that rewritten code loads from the folder of marks.
    fn support(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn preamble(&self, source: Source, root: Node, folder: &str) -> Preamble;

    /// What goes before and after a statement so that it leaves its mark. `None` where nothing may.
    fn probe(&self, source: Source, statement: &Statement, mark: Mark) -> Option<[String; 2]>;

    /// Whether the code inside a node runs when an error has been caught.
    fn handles_errors(&self, source: Source, node: Node) -> bool;

    /// Makes a function misbehave, and leave its mark when it is called. `None` where it cannot.
    fn spoil(
        &self,
        source: Source,
        function: Node,
        how: Spoiling,
        mark: Mark,
    ) -> Option<Vec<Splice>>;

    /// Has each call of a function also try it, and its earlier version, on inputs near the call's own.
    /// The mark then holds a line of JSON for each input. `hints` is a JSON list of values to try.
    fn compare(
        &self,
        now: &Definition,
        earlier: &Definition,
        hints: &str,
        mark: Mark,
    ) -> Option<Vec<Splice>>;
}

/// The production code of one file.
pub struct Program<'a> {
    source: Source<'a>,
    tree: Tree,
    inline_tests: Vec<Range<usize>>,
}

/// A file as it was rewritten.
pub struct Rewritten {
    pub text: String,
    pub sibling: Option<(&'static str, String)>,
}

impl<'a> Program<'a> {
    /// `None` for a file that is not parsed.
    pub fn parse(path: &str, text: &'a str) -> Option<Self> {
        let language = super::of(path)?;
        let source = Source { text, language };
        let tree = outline::parse(path, source)?;
        let found = language.find_tests(source, tree.root_node(), false);
        let inline_tests = found.inline_tests.into_iter().map(|part| part.bytes);
        Some(Self {
            inline_tests: inline_tests.collect(),
            source,
            tree,
        })
    }

    /// The same with its inline tests.
    pub fn parse_with_tests(path: &str, text: &'a str) -> Option<Self> {
        Some(Self {
            inline_tests: Vec::new(),
            ..Self::parse(path, text)?
        })
    }

    /// With splices that leave no mark.
    pub fn with(&self, splices: Vec<Splice>) -> String {
        spliced(self.source.text, splices)
    }

    /// With splices that leave their marks in `folder`.
    pub fn reporting(&self, folder: &str, splices: Vec<Splice>) -> Rewritten {
        let preamble = self
            .rewriter()
            .preamble(self.source, self.tree.root_node(), folder);
        Rewritten {
            text: self.with([preamble.splices, splices].concat()),
            sibling: preamble.sibling,
        }
    }

    fn rewriter(&self) -> &'static dyn Rewriter {
        self.source.language.rewriter()
    }

    fn nodes(&self) -> Vec<Node<'_>> {
        let is_a_test = |node: Node| {
            self.inline_tests
                .iter()
                .any(|part| part.start <= node.start_byte() && node.end_byte() <= part.end)
        };
        self.source.walk(self.tree.root_node(), is_a_test)
    }
}

/// A node's parent, its parent's parent, and so on.
pub(super) fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

#[cfg(test)]
mod tests;
