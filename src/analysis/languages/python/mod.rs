//! Python, with pytest and unittest.

mod conventions;
pub mod definitions;
mod globals;
mod ids;
mod mentions;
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

pub struct Python;

impl Language for Python {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn files(&self) -> &'static FileConventions {
        &conventions::FILES
    }

    fn settings(&self) -> &'static RunnerSettings {
        &conventions::SETTINGS
    }

    fn collects_tests_from(&self, path: &ProjectPath, _is_test_file: bool) -> bool {
        path.name().starts_with("test") || path.ends_with("_test.py")
    }

    fn imports_test_framework(&self, text: &str) -> bool {
        conventions::FRAMEWORK_IMPORT.is_match(text)
    }

    fn grammar(&self, _extension: &str) -> tree_sitter::Language {
        tree_sitter_python::LANGUAGE.into()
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
        &rewriter::PythonRewriter
    }

    fn find_tests<'t>(
        &self,
        source: Source,
        root: Node<'t>,
        is_test_side: bool,
    ) -> Declarations<'t> {
        syntax::find_tests(source, root, is_test_side)
    }

    fn is_docstring(&self, node: Node) -> bool {
        syntax::is_docstring(node)
    }

    fn imports_by_call(&self, _source: Source, _node: Node) -> bool {
        false
    }

    fn native_assertion<'s>(&self, source: Source<'s>, node: Node) -> Option<Assertion<'s>> {
        syntax::assert_statement(source, node)
    }

    fn assertion_tokens<'s>(&self, source: Source<'s>, call: Node) -> Vec<Token<'s>> {
        source.tokens(call)
    }

    fn delegates_checking(&self, _source: Source, _call: Node) -> bool {
        false
    }

    fn reports_failure(&self, _source: Source, _statement: Node) -> bool {
        false
    }

    fn derived_equality(&self, _source: Source, _node: Node) -> Option<BTreeSet<String>> {
        None
    }

    fn id_matcher<'a>(&self, file: &'a str, test: &'a TestItem) -> IdMatcher<'a> {
        Box::new(move |name| ids::declares(file, test, name))
    }

    fn predicted_id(&self, _scheme: IdScheme, address: &TestAddress) -> RunnerId {
        RunnerId::new(address.file, address.name)
    }

    fn package_name(&self, _package_file: &str) -> Option<String> {
        None
    }

    fn is_item_doctest(&self, _id: &str) -> bool {
        false
    }
}
