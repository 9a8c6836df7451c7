//! Go, with `go test`.

mod conventions;
mod ids;
pub mod imports;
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

pub struct Go;

impl Language for Go {
    fn name(&self) -> &'static str {
        "Go"
    }

    fn files(&self) -> &'static FileConventions {
        &conventions::FILES
    }

    fn settings(&self) -> &'static RunnerSettings {
        &conventions::SETTINGS
    }

    fn collects_tests_from(&self, path: &ProjectPath, _is_test_file: bool) -> bool {
        path.ends_with("_test.go")
    }

    fn imports_test_framework(&self, text: &str) -> bool {
        text.contains("\"testing\"")
    }

    fn grammar(&self, _extension: &str) -> tree_sitter::Language {
        tree_sitter_go::LANGUAGE.into()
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
        &rewriter::GoRewriter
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
        syntax::assertion(source, node)
    }

    fn assertion_tokens<'s>(&self, source: Source<'s>, call: Node) -> Vec<Token<'s>> {
        source.tokens(call)
    }

    fn delegates_checking(&self, source: Source, call: Node) -> bool {
        source.field(call, "arguments").starts_with("(t,")
    }

    fn reports_failure(&self, source: Source, statement: Node) -> bool {
        syntax::reports_failure(source, statement)
    }

    fn derived_equality(&self, _source: Source, _node: Node) -> Option<BTreeSet<String>> {
        None
    }

    fn id_matcher<'a>(&self, file: &'a str, test: &'a TestItem) -> IdMatcher<'a> {
        Box::new(move |id| ids::declares(file, test, id))
    }

    fn predicted_id(&self, _scheme: IdScheme, address: &TestAddress) -> RunnerId {
        ids::predicted(address)
    }

    fn package_name(&self, package_file: &str) -> Option<String> {
        ids::module_path(package_file)
    }

    fn is_item_doctest(&self, _id: &str) -> bool {
        false
    }
}
