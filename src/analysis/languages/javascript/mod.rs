//! JavaScript and TypeScript, with Vitest, Jest, Mocha, Playwright and Node's own runner.

mod conventions;
mod ids;
pub mod imports;
mod node_kinds;
mod rewriter;
mod syntax;

use std::collections::BTreeSet;

use tree_sitter::Node;

pub use ids::title_pattern;

use super::{
    Assertion, Declarations, FileConventions, IdMatcher, IdScheme, Language, NodeKinds, Rewriter,
    RunnerSettings, Signs, Source, TestAddress, TestItem, TestVocabulary, Token,
};
use crate::base::types::{ProjectPath, RunnerId};

pub struct JavaScript;

impl Language for JavaScript {
    fn name(&self) -> &'static str {
        "JavaScript"
    }

    fn files(&self) -> &'static FileConventions {
        &conventions::FILES
    }

    fn settings(&self) -> &'static RunnerSettings {
        &conventions::SETTINGS
    }

    fn collects_tests_from(&self, _path: &ProjectPath, is_test_file: bool) -> bool {
        is_test_file
    }

    fn imports_test_framework(&self, text: &str) -> bool {
        // Production code with inline tests names Vitest too.
        conventions::FRAMEWORK_IMPORT.is_match(text) && !text.contains("import.meta.vitest")
    }

    fn grammar(&self, extension: &str) -> tree_sitter::Language {
        match extension {
            "ts" | "cts" | "mts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
            _ => tree_sitter_javascript::LANGUAGE.into(),
        }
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
        &rewriter::JavaScriptRewriter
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

    fn imports_by_call(&self, source: Source, node: Node) -> bool {
        syntax::is_require(source, node)
    }

    fn native_assertion<'s>(&self, _source: Source<'s>, _node: Node) -> Option<Assertion<'s>> {
        None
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

    fn id_matcher<'a>(&self, _file: &'a str, test: &'a TestItem) -> IdMatcher<'a> {
        let pattern = title_pattern(&test.name);
        Box::new(move |title| {
            pattern
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(title))
        })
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
