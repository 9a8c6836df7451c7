//! Rust, with cargo and nextest.

mod conventions;
mod ids;
mod node_kinds;
mod rewriter;
mod syntax;

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::{
    Assertion, Declarations, FileConventions, IdMatcher, IdScheme, Language, NodeKinds, Rewriter,
    RunnerSettings, Signs, Source, TestAddress, TestItem, TestVocabulary, Token,
};
use crate::base::types::{ProjectPath, RunnerId};

pub struct Rust;

impl Language for Rust {
    fn name(&self) -> &'static str {
        "Rust"
    }

    fn files(&self) -> &'static FileConventions {
        &conventions::FILES
    }

    fn settings(&self) -> &'static RunnerSettings {
        &conventions::SETTINGS
    }

    fn collects_tests_from(&self, _path: &ProjectPath, _is_test_file: bool) -> bool {
        true
    }

    fn imports_test_framework(&self, _text: &str) -> bool {
        // The framework is built in.
        false
    }

    fn grammar(&self, _extension: &str) -> tree_sitter::Language {
        tree_sitter_rust::LANGUAGE.into()
    }

    fn node_kinds(&self) -> &'static NodeKinds {
        &node_kinds::NODE_KINDS
    }

    fn vocabulary(&self) -> &'static TestVocabulary {
        &conventions::VOCABULARY
    }

    fn signs(&self) -> &'static Signs {
        &conventions::SIGNS
    }

    fn rewriter(&self) -> &'static dyn Rewriter {
        &rewriter::RustRewriter
    }

    fn find_tests<'t>(
        &self,
        source: Source,
        root: Node<'t>,
        is_test_side: bool,
    ) -> Declarations<'t> {
        syntax::find_tests(source, root, is_test_side)
    }

    fn is_docstring(&self, _node: Node) -> bool {
        false
    }

    fn imports_by_call(&self, _source: Source, _node: Node) -> bool {
        false
    }

    fn native_assertion<'s>(&self, _source: Source<'s>, _node: Node) -> Option<Assertion<'s>> {
        None
    }

    fn assertion_tokens<'s>(&self, source: Source<'s>, call: Node) -> Vec<Token<'s>> {
        syntax::without_message(source, call)
    }

    fn delegates_checking(&self, _source: Source, _call: Node) -> bool {
        false
    }

    fn reports_failure(&self, _source: Source, _statement: Node) -> bool {
        false
    }

    fn derived_equality(&self, source: Source, node: Node) -> Option<BTreeSet<String>> {
        syntax::derived_equality(source, node)
    }

    fn id_matcher<'a>(&self, file: &'a str, test: &'a TestItem) -> IdMatcher<'a> {
        Box::new(move |id| ids::declares(file, test, id))
    }

    fn predicted_id(&self, scheme: IdScheme, address: &TestAddress) -> RunnerId {
        ids::predicted(scheme, address)
    }

    fn package_name(&self, package_file: &str) -> Option<String> {
        ids::package_name(package_file)
    }

    fn is_item_doctest(&self, id: &str) -> bool {
        id.contains(ids::DOCTEST_TARGET)
    }
}
