//! Where a module's functions keep what they have computed, so that it outlives a test.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::mentions::{Symbol, all_below};
use crate::analysis::languages::nodes::{Source, children, last_name};

/// In the name of a decorator that keeps a function's result.
const CACHING_WORDS: &[&str] = &["cache", "lazy", "memo", "once", "singleton"];
const STORING_METHODS: &[&str] = &["add", "append", "extend", "insert", "setdefault", "update"];

pub(super) struct Globals<'a> {
    source: Source<'a>,
    /// The module's variables and classes.
    names: BTreeSet<&'a str>,
    /// Each callee in a variable's value, with that variable.
    instances: Vec<(&'a str, &'a str)>,
}

impl<'a> Globals<'a> {
    pub fn of(source: Source<'a>, module: Node) -> Self {
        let mut globals = Self {
            source,
            names: BTreeSet::new(),
            instances: Vec::new(),
        };
        globals.add(module);
        globals
    }

    fn add(&mut self, node: Node) {
        let source = self.source;
        match node.kind() {
            "function_definition" => {}
            "if_statement" if is_for_scripts(source, node) => {}
            "class_definition" => _ = self.names.insert(source.field(node, "name")),
            "assignment" => {
                let name = source.field(node, "left");
                self.names.insert(name);
                let calls = all_below(node).filter(|inner| inner.kind() == "call");
                let callees = calls.flat_map(|call| source.field(call, "function").split('.'));
                self.instances.extend(callees.map(|callee| (callee, name)));
            }
            _ => children(node).into_iter().for_each(|child| self.add(child)),
        }
    }

    /// The names in which a function keeps something. With none, its decorator does the keeping.
    /// Most functions store only into their own variables, or an object that ends with its test.
    pub fn kept_by(&self, function: &str, decorators: &[&str], body: Node) -> Option<Vec<Symbol>> {
        let is_caching = |name: &&str| CACHING_WORDS.iter().any(|word| name.contains(word));
        if decorators.iter().any(is_caching) {
            return Some(Vec::new());
        }
        let mut stores = stores_of(self.source, body);
        if stores.contains("self") && !function.ends_with(".__init__") {
            let class = function.split('.').next();
            let instances = self.instances.iter();
            let of_its_class = instances.filter(|(callee, _)| Some(*callee) == class);
            stores.extend(of_its_class.map(|(_, name)| name));
        }
        let is_a_method = function.contains('.');
        stores.retain(|name| self.names.contains(name) || is_a_method && *name == "cls");
        let kept = stores.into_iter().map(Symbol::of);
        Some(Vec::from_iter(kept)).filter(|names| !names.is_empty())
    }
}

/// Whether a branch is one that no import takes.
pub(super) fn is_for_scripts(source: Source, branch: Node) -> bool {
    source.field(branch, "condition").replace('\'', "\"") == "__name__ == \"__main__\""
}

/// The names that a body declares global, or whose objects it puts something into.
fn stores_of<'a>(source: Source<'a>, body: Node) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for node in all_below(body) {
        let target = match node.kind() {
            "global_statement" => {
                names.extend(children(node).into_iter().map(|name| source.text_of(name)));
                continue;
            }
            "assignment" | "augmented_assignment" => source.field(node, "left"),
            "call" if source.field(node, "function") == "setattr" => {
                let arguments = source.field(node, "arguments").trim_start_matches('(');
                names.extend(arguments.split([',', '.']).next().map(str::trim));
                continue;
            }
            "call" => Some(source.field(node, "function"))
                .filter(|callee| STORING_METHODS.contains(&last_name(callee)))
                .unwrap_or_default(),
            _ => continue,
        };
        names.extend(target.split_once(['.', '[']).map(|(root, _)| root));
    }
    names
}
