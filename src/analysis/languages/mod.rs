//! All that is known of each programming language, and the readers that use it.
//!
//! A language is one folder that implements [`Language`], and one line in [`ALL`]. The trait has no
//! default methods and its tables have no optional fields, so a piece that is left out does not
//! compile. The shared readers turn a file into an [`Outline`]: the tests that it holds, what those
//! check, and the shapes in production code that a faked fix has. They report facts and judge
//! nothing. Only what languages have in common is kept outside their folders, such as the English
//! words from which assertion libraries build their names.

mod checks;
mod conventions;
pub mod go;
mod id_scheme;
mod java;
pub mod javascript;
mod node_kinds;
mod nodes;
mod outline;
mod platforms;
mod production_code;
pub mod python;
pub mod rewriting;
mod rust;
mod strength;
mod test_item;

use std::collections::BTreeSet;

use regex::Regex;
use tree_sitter::Node;

pub use checks::Check;
pub use conventions::{
    BuildFile, FileConventions, Manifest, RunnerSettings, Signs, TestVocabulary,
};
pub use id_scheme::{IdMatcher, IdScheme, TestAddress};
pub use javascript::title_pattern;
pub use nodes::{Literal, literals_in_text};
pub use outline::Outline;
pub use production_code::{Branch, Function, ProductionCode, Table};
pub use strength::Strength;
pub use test_item::{ItemKind, Suppressor, TestItem};

use crate::base::types::{ProjectPath, RunnerId, text};
use checks::Assertion;
use node_kinds::NodeKinds;
use nodes::{Source, Token};
use outline::Declarations;
use rewriting::Rewriter;

pub const ALL: &[&dyn Language] = &[
    &python::Python,
    &rust::Rust,
    &javascript::JavaScript,
    &go::Go,
    &java::Java,
];

pub trait Language: Sync {
    fn name(&self) -> &'static str;

    // Its files.

    fn files(&self) -> &'static FileConventions;

    fn settings(&self) -> &'static RunnerSettings;

    /// Whether its runners look for tests in a file. `is_test_file` goes by the path alone.
    fn collects_tests_from(&self, path: &ProjectPath, is_test_file: bool) -> bool;

    /// Whether a file's text imports a test framework, which production code does not.
    fn imports_test_framework(&self, text: &str) -> bool;

    // Its syntax.

    fn grammar(&self, extension: &str) -> tree_sitter::Language;

    fn node_kinds(&self) -> &'static NodeKinds;

    fn vocabulary(&self) -> &'static TestVocabulary;

    fn signs(&self) -> &'static Signs;

    fn rewriter(&self) -> &'static dyn Rewriter;

    /// The tests, doctests and helpers of a file. With `is_test_side`, all of the file is test code.
    fn find_tests<'t>(
        &self,
        source: Source,
        root: Node<'t>,
        is_test_side: bool,
    ) -> Declarations<'t>;

    /// Whether a node that is no comment is documentation all the same.
    fn is_docstring(&self, node: Node) -> bool;

    /// Whether a node imports something without being one of `NodeKinds::imports`.
    fn imports_by_call(&self, source: Source, node: Node) -> bool;

    /// The assertion at a node, where it has another form than a call of an assertion function.
    fn native_assertion<'s>(&self, source: Source<'s>, node: Node) -> Option<Assertion<'s>>;

    /// The tokens of a call of an assertion function, without its failure message.
    fn assertion_tokens<'s>(&self, source: Source<'s>, call: Node) -> Vec<Token<'s>>;

    /// Whether a call hands over the means to fail the test, so that it counts as a check.
    fn delegates_checking(&self, source: Source, call: Node) -> bool;

    /// Whether a statement fails the test and goes on.
    fn reports_failure(&self, source: Source, statement: Node) -> bool;

    /// The fields that are compared, if the node declares a type with generated equality.
    fn derived_equality(&self, source: Source, node: Node) -> Option<BTreeSet<String>>;

    // Its runners' ids.

    /// Accepts the ids of a test's cases. Where ids name the file, it is given what follows that.
    /// `file` is from the suite's folder.
    fn id_matcher<'a>(&self, file: &'a str, test: &'a TestItem) -> IdMatcher<'a>;

    /// The id that a test would have had, had it run.
    fn predicted_id(&self, scheme: IdScheme, address: &TestAddress) -> RunnerId;

    /// The name that `FileConventions::package_file` gives its package.
    fn package_name(&self, package_file: &str) -> Option<String>;

    /// Whether an id is that of a test which exists only along with the item that it documents.
    fn is_item_doctest(&self, id: &str) -> bool;
}

/// The language of a file, if it is one that is parsed.
pub fn of(path: &str) -> Option<&'static dyn Language> {
    let (_, extension) = path.rsplit_once('.')?;
    ALL.iter()
        .copied()
        .find(|language| language.files().extensions.contains(&extension))
}

/// Matches any of the `shared` patterns, and any that a language lists.
pub fn any_pattern(
    shared: &[&'static str],
    of_language: impl Fn(&dyn Language) -> &'static [&'static str],
) -> Regex {
    let own = ALL.iter().flat_map(|language| of_language(*language));
    let groups: Vec<_> = shared
        .iter()
        .chain(own)
        .map(|pattern| format!("(?:{pattern})"))
        .collect();
    text::pattern(&groups.join("|"))
}

#[cfg(test)]
mod tests;
