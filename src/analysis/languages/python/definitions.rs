//! A module as parts that change apart from each other: function bodies, and what runs at import.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::Python;
use super::globals::{Globals, is_for_scripts};
pub use super::mentions::{Mentions, Symbol};
use super::mentions::{all_below, exact_hash, is_a_dotted_name};
use crate::analysis::languages::nodes::{Source, children, last_name, line_of};
use crate::analysis::languages::{Language, outline};

/// Decorators that do nothing beyond the name that they are put on. Any other may register it.
const PLAIN_DECORATORS: &[&str] = &[
    "abstractmethod",
    "asynccontextmanager",
    "cache",
    "cached_property",
    "classmethod",
    "contextmanager",
    "dataclass",
    "deleter",
    "final",
    "lru_cache",
    "overload",
    "override",
    "property",
    "setter",
    "staticmethod",
    "total_ordering",
];
const COMPUTED_IMPORTS: &[&str] = &["__import__", "import_module", "spec_from_file_location"];
const BRANCHES: &[&str] = &[
    "elif_clause",
    "else_clause",
    "except_clause",
    "finally_clause",
    "if_statement",
    "try_statement",
];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Definitions {
    pub parts: Vec<Part>,
    /// Each word that may name a module which it imports, at any depth.
    pub imported: BTreeSet<Symbol>,
    pub computes_imports: bool,
    /// The words of its annotations.
    pub annotated: BTreeSet<Symbol>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub kind: PartKind,
    /// The qualified name of the function that it belongs to, as Python gives it.
    pub function: Option<String>,
    /// The module's names to which it gives their meaning. For a member of a class, the class.
    pub binds: Vec<Symbol>,
    pub is_of_a_class: bool,
    pub lines: RangeInclusive<u32>,
    pub hash: u64,
    pub mentions: Mentions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartKind {
    /// A function's statements, with the functions inside it.
    Body {
        /// Where it keeps what it has computed, if it does: in itself, or in the module's names.
        keeps: Option<Vec<Symbol>>,
    },
    /// A function's decorators and parameters.
    Signature { is_registered: bool },
    /// One with examples mentions each of its words.
    Docstring,
    /// One name of an import. `name` is `None` for a whole module, and for `*`, which binds nothing.
    Import {
        module: Symbol,
        name: Option<Symbol>,
    },
    /// An assignment, or a class's header.
    Binding,
    /// A statement that may do anything.
    Effect,
}

impl Definitions {
    /// A file that does not parse is one statement that may do anything.
    pub fn of(text: &str) -> Self {
        let source = Source {
            text,
            language: &Python,
        };
        let tree = outline::parse("module.py", source);
        let Some(tree) = tree.filter(|tree| !tree.root_node().has_error()) else {
            return Self::of_unparsed(source);
        };
        let mut reader = Reader {
            source,
            globals: Globals::of(source, tree.root_node()),
            parts: Vec::new(),
        };
        reader.block(tree.root_node(), &Scope::default());
        let mut definitions = Self {
            parts: reader.parts,
            ..Self::default()
        };
        definitions.note_words(source, tree.root_node());
        definitions
    }

    fn of_unparsed(source: Source) -> Self {
        let words: BTreeSet<_> = Symbol::all_in(source.text).collect();
        let part = Part {
            kind: PartKind::Effect,
            function: None,
            binds: Vec::new(),
            is_of_a_class: false,
            lines: 1..=u32::MAX,
            hash: exact_hash(source, &[], source.text),
            mentions: Mentions {
                bare: words.clone(),
                dotted: words.clone(),
            },
        };
        Self {
            parts: vec![part],
            imported: words,
            ..Self::default()
        }
    }

    fn note_words(&mut self, source: Source, root: Node) {
        for node in all_below(root) {
            let text = source.text_of(node);
            match node.kind() {
                "import_statement" | "import_from_statement" => {
                    self.imported.extend(Symbol::all_in(text));
                }
                "string_content" if text.contains('.') && is_a_dotted_name(text) => {
                    self.imported.extend(Symbol::all_in(text));
                }
                "type" => self.annotated.extend(Symbol::all_in(text)),
                "identifier" => self.computes_imports |= COMPUTED_IMPORTS.contains(&text),
                _ => {}
            }
        }
    }
}

/// The classes and conditions around a statement.
#[derive(Clone, Default)]
struct Scope {
    /// As in `Cart.Line.`.
    prefix: String,
    outermost_class: Option<Symbol>,
    hash: u64,
    mentions: Mentions,
}

struct Reader<'a> {
    source: Source<'a>,
    globals: Globals<'a>,
    parts: Vec<Part>,
}

impl Reader<'_> {
    fn block(&mut self, block: Node, scope: &Scope) {
        for statement in children(block) {
            match statement.kind() {
                _ if Python.is_docstring(statement) => self.docstring(statement, None, scope),
                "function_definition" | "class_definition" => {
                    self.definition(statement, &[], scope)
                }
                "decorated_definition" => {
                    if let Some((definition, decorators)) = children(statement).split_last() {
                        self.definition(*definition, decorators, scope);
                    }
                }
                "import_statement" | "import_from_statement" => self.import(statement, scope),
                "if_statement" | "try_statement" => self.branch(statement, scope),
                "pass_statement" => {}
                _ => self.statement(statement, scope),
            }
        }
    }

    /// Adds a part of `nodes`, for the caller to adjust.
    fn add(&mut self, kind: PartKind, nodes: &[Node], name: &str, scope: &Scope) -> &mut Part {
        let mut mentions = Mentions::of(self.source, nodes);
        mentions.add(&scope.mentions);
        let own_name = (!name.is_empty()).then(|| Symbol::of(name));
        let first_line = nodes.first().map_or(0, |node| line_of(*node));
        let last_line = nodes
            .last()
            .map_or(0, |node| node.end_position().row as u32 + 1);
        let place = self.parts.len();
        self.parts.push(Part {
            kind,
            function: None,
            binds: Vec::from_iter(scope.outermost_class.or(own_name)),
            is_of_a_class: scope.outermost_class.is_some(),
            lines: first_line..=last_line,
            hash: exact_hash(self.source, nodes, (scope.hash, &scope.prefix, name)),
            mentions,
        });
        &mut self.parts[place]
    }

    /// Each clause depends on the conditions of those before it.
    fn branch(&mut self, node: Node, scope: &Scope) {
        let mut inner = scope.clone();
        inner.hash = exact_hash(self.source, &[], (scope.hash, node.kind()));
        for child in children(node) {
            match child.kind() {
                "block" if is_for_scripts(self.source, node) => {}
                "block" => self.block(child, &inner),
                kind if BRANCHES.contains(&kind) => self.branch(child, &inner),
                _ => {
                    inner.hash = exact_hash(self.source, &[child], inner.hash);
                    inner.mentions.add(&Mentions::of(self.source, &[child]));
                }
            }
        }
    }

    fn statement(&mut self, statement: Node, scope: &Scope) {
        let assignment = statement
            .named_child(0)
            .filter(|child| ["assignment", "augmented_assignment"].contains(&child.kind()));
        let is_chained = assignment
            .and_then(|assignment| assignment.child_by_field_name("right"))
            .is_some_and(|value| value.kind() == "assignment");
        let target = assignment
            .and_then(|assignment| assignment.child_by_field_name("left"))
            .filter(|target| target.kind() == "identifier" && !is_chained);
        match target.map(|target| self.source.text_of(target)) {
            Some(name) => self.add(PartKind::Binding, &[statement], name, scope),
            None => self.add(PartKind::Effect, &[statement], "", scope),
        };
    }

    fn import(&mut self, statement: Node, scope: &Scope) {
        let source = self.source;
        let from = statement.child_by_field_name("module_name");
        for entry in children(statement)
            .into_iter()
            .filter(|entry| Some(*entry) != from)
        {
            let original = source.text_of(entry.child_by_field_name("name").unwrap_or(entry));
            let bound = match source.field(entry, "alias") {
                "" if original == "*" => "",
                "" => original.split('.').next().unwrap_or_default(),
                alias => alias,
            };
            let module = from.map_or(original, |from| source.text_of(from));
            let kind = PartKind::Import {
                module: Symbol::of(last_name(module)),
                name: (from.is_some() && original != "*").then(|| Symbol::of(original)),
            };
            let nodes: Vec<_> = from.into_iter().chain([entry]).collect();
            self.add(kind, &nodes, bound, scope).mentions = scope.mentions.clone();
        }
    }

    fn docstring(&mut self, node: Node, function: Option<&String>, scope: &Scope) {
        let text = self.source.text_of(node);
        let part = self.add(PartKind::Docstring, &[node], "", scope);
        part.function = function.cloned();
        if text.contains(">>>") {
            part.mentions.bare.extend(Symbol::all_in(text));
            part.mentions.dotted.extend(Symbol::all_in(text));
        }
    }

    fn definition(&mut self, node: Node, decorators: &[Node], scope: &Scope) {
        let source = self.source;
        let name = source.field(node, "name");
        let Some(body) = node.child_by_field_name("body") else {
            return;
        };
        let mut header = decorators.to_vec();
        header.extend(
            node.children(&mut node.walk())
                .filter(|child| *child != body),
        );
        let decorator_names: Vec<_> = decorators
            .iter()
            .map(|decorator| source.text_of(*decorator).split('(').next())
            .map(|callee| last_name(callee.unwrap_or_default().trim_start_matches('@')))
            .collect();
        let is_registered = decorator_names
            .iter()
            .any(|name| !PLAIN_DECORATORS.contains(name));
        if node.kind() == "class_definition" {
            if is_registered {
                self.add(PartKind::Effect, decorators, name, scope);
            }
            return self.class(name, &header, body, scope);
        }

        let function = format!("{}{name}", scope.prefix);
        let signature = self.add(PartKind::Signature { is_registered }, &header, name, scope);
        signature.function = Some(function.clone());
        // Annotations name half of a library's classes, and seldom decide anything.
        signature.mentions = Mentions::of(source, &[decorators, &default_values(node)].concat());
        signature.mentions.add(&scope.mentions);
        let (docstrings, statements): (Vec<_>, Vec<_>) = children(body)
            .into_iter()
            .partition(|statement| Python.is_docstring(*statement));
        for docstring in docstrings {
            self.docstring(docstring, Some(&function), scope);
        }
        let keeps = self.globals.kept_by(&function, &decorator_names, body);
        self.add(PartKind::Body { keeps }, &statements, name, scope)
            .function = Some(function);
    }

    fn class(&mut self, name: &str, header: &[Node], body: Node, scope: &Scope) {
        let symbol = Symbol::of(name);
        let part = self.add(PartKind::Binding, header, name, scope);
        part.is_of_a_class = true;
        // Its own name is no use of it.
        part.mentions.bare.remove(&symbol);
        let inner = Scope {
            prefix: format!("{}{name}.", scope.prefix),
            outermost_class: scope.outermost_class.or(Some(symbol)),
            ..scope.clone()
        };
        self.block(body, &inner);
    }
}

fn default_values(function: Node) -> Vec<Node> {
    let parameters = function.child_by_field_name("parameters");
    parameters
        .into_iter()
        .flat_map(children)
        .filter_map(|parameter| parameter.child_by_field_name("value"))
        .collect()
}
