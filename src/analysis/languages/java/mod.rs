//! Java, with JUnit 3 to 5, TestNG, AssertJ and Hamcrest, built by Maven or Gradle.

mod assertions;
mod build_files;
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

pub struct Java;

impl Language for Java {
    fn name(&self) -> &'static str {
        "Java"
    }

    fn files(&self) -> &'static FileConventions {
        &conventions::FILES
    }

    fn settings(&self) -> &'static RunnerSettings {
        &conventions::SETTINGS
    }

    fn collects_tests_from(&self, path: &ProjectPath, is_test_file: bool) -> bool {
        is_test_file && !conventions::NOT_RUN_BY_TEST.is_match(path)
    }

    fn imports_test_framework(&self, text: &str) -> bool {
        conventions::FRAMEWORK_IMPORT.is_match(text)
    }

    fn grammar(&self, _extension: &str) -> tree_sitter::Language {
        tree_sitter_java::LANGUAGE.into()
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
        &rewriter::JavaRewriter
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

    fn native_assertion<'s>(&self, source: Source<'s>, node: Node) -> Option<Assertion<'s>> {
        assertions::at(source, node)
    }

    fn assertion_tokens<'s>(&self, source: Source<'s>, call: Node) -> Vec<Token<'s>> {
        source.tokens(call)
    }

    fn delegates_checking(&self, source: Source, call: Node) -> bool {
        let callee = source.callee(call).unwrap_or_default();
        conventions::CHECKS_IN_A_LIBRARY.is_match(callee)
    }

    fn reports_failure(&self, _source: Source, _statement: Node) -> bool {
        false
    }

    fn derived_equality(&self, source: Source, node: Node) -> Option<BTreeSet<String>> {
        syntax::record_components(source, node)
    }

    fn id_matcher<'a>(&self, file: &'a str, test: &'a TestItem) -> IdMatcher<'a> {
        Box::new(move |id| ids::declares(file, test, id))
    }

    fn predicted_id(&self, _scheme: IdScheme, address: &TestAddress) -> RunnerId {
        ids::predicted(address)
    }

    fn package_name(&self, _package_file: &str) -> Option<String> {
        None
    }

    fn is_item_doctest(&self, _id: &str) -> bool {
        false
    }
}
