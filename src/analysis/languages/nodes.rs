//! Walks syntax trees in a way that comments and formatting do not affect.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tree_sitter::Node;

use super::{Language, NodeKinds};
use crate::base::types::{digest, text};

/// What a formatter may add or remove.
const PUNCTUATION: &[&str] = &["(", ")", ",", ";", "{", "}", "\n"];
const MAX_VALUES_IN_A_ROW: usize = 64;

/// A value written out in source, in one spelling.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Literal {
    Number(String),
    Text(String),
    /// `true`, `none` and the like.
    Word(String),
}

impl Literal {
    fn number(written: &str) -> Self {
        let digits = written.replace('_', "").to_lowercase();
        // A suffix such as `u8`, `f64`, `L` or the `n` of a BigInt gives only the type.
        let untyped = digits.split(['u', 'i', 'f', 'n', 'l', 'd']).next();
        match untyped.and_then(|untyped| untyped.parse::<f64>().ok()) {
            Some(value) => Self::Number(value.to_string()),
            None => Self::Number(digits),
        }
    }

    /// A string without its prefix, as in `r#"a"#` or `f'a'`, and its quotes.
    fn string(written: &str) -> Self {
        let quoted = written
            .trim_start_matches(|c: char| c.is_ascii_alphabetic())
            .trim_matches('#');
        let quote = quoted.chars().next().unwrap_or('"');
        let inside = quoted.trim_matches(quote);
        Self::Text(inside.replace("\\\"", "\"").replace("\\'", "'"))
    }

    /// The numbers and texts in it, without the keys of objects.
    pub fn all_in_json(json: &Value) -> Vec<Self> {
        match json {
            Value::Array(items) => items.iter().flat_map(Self::all_in_json).collect(),
            Value::Object(fields) => fields.values().flat_map(Self::all_in_json).collect(),
            Value::Number(number) => vec![Self::number(&number.to_string())],
            Value::String(text) => vec![Self::Text(text.clone())],
            Value::Bool(_) | Value::Null => Vec::new(),
        }
    }

    pub fn as_str(&self) -> &str {
        let (Self::Number(text) | Self::Text(text) | Self::Word(text)) = self;
        text
    }
}

impl std::fmt::Display for Literal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{}\"", text::clip(text, 60)),
            _ => f.write_str(self.as_str()),
        }
    }
}

/// The numbers and quoted strings in text that is not parsed.
pub fn literals_in_text(text: &str) -> Vec<Literal> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r#""(?<double>[^"]*)"|'(?<single>[^']*)'|(\B-)?\b[0-9][0-9_.]*"#)
    });
    let literal = |found: regex::Captures| match found.name("double").or(found.name("single")) {
        Some(quoted) => Literal::Text(quoted.as_str().to_owned()),
        None => Literal::number(&found[0]),
    };
    VALUE.captures_iter(text).map(literal).collect()
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token<'a> {
    Name(&'a str),
    /// A keyword or an operator.
    Sign(&'a str),
    Value(Literal),
}

impl Token<'_> {
    /// Empty for a value, so that a string is never taken for code.
    pub fn word(&self) -> &str {
        match self {
            Self::Name(word) | Self::Sign(word) => word,
            Self::Value(_) => "",
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            _ => None,
        }
    }

    pub fn literal(&self) -> Option<Literal> {
        match self {
            Self::Value(literal) => Some(literal.clone()),
            _ => None,
        }
    }
}

/// The tokens, joined by spaces.
pub fn spell(tokens: &[Token]) -> String {
    let spelt = tokens.iter().map(|token| match token {
        Token::Value(Literal::Text(text)) => format!("\"{text}\""),
        Token::Value(other) => other.as_str().to_owned(),
        other => other.word().to_owned(),
    });
    spelt.collect::<Vec<_>>().join(" ")
}

/// A file's text, to read the nodes of its tree by.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub language: &'static dyn Language,
}

impl<'a> Source<'a> {
    pub fn kinds(self) -> &'static NodeKinds {
        self.language.node_kinds()
    }

    pub fn text_of(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Empty when the node has no such field.
    pub fn field(self, node: Node, name: &str) -> &'a str {
        node.child_by_field_name(name)
            .map_or("", |child| self.text_of(child))
    }

    /// `top` and all below it in source order, without comments and what `leave_out` names.
    /// A string is one node. It does not recurse, since a file may nest to any depth.
    pub fn walk<'t>(self, top: Node<'t>, leave_out: impl Fn(Node<'t>) -> bool) -> Vec<Node<'t>> {
        let mut nodes = Vec::new();
        let mut cursor = top.walk();
        loop {
            let node = cursor.node();
            if !(is_comment(node) || self.language.is_docstring(node) || leave_out(node)) {
                nodes.push(node);
                if !self.is_string(node) && cursor.goto_first_child() {
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return nodes;
                }
            }
        }
    }

    /// `top` and all below it, as `walk` gives them.
    pub fn descendants<'t>(self, top: Node<'t>) -> Vec<Node<'t>> {
        self.walk(top, |_| false)
    }

    pub fn is_string(self, node: Node) -> bool {
        node.is_named() && self.kinds().strings.contains(&node.kind())
    }

    pub fn is_import(self, node: Node) -> bool {
        self.kinds().imports.contains(&node.kind()) || self.language.imports_by_call(self, node)
    }

    pub fn tokens(self, top: Node) -> Vec<Token<'a>> {
        self.tokens_of(&self.descendants(top))
    }

    pub fn tokens_of(self, nodes: &[Node]) -> Vec<Token<'a>> {
        nodes.iter().filter_map(|node| self.token(*node)).collect()
    }

    pub fn token(self, node: Node) -> Option<Token<'a>> {
        if let Some(literal) = self.literal(node) {
            return Some(Token::Value(literal));
        }
        let text = self.text_of(node);
        if node.child_count() > 0 || text.is_empty() || PUNCTUATION.contains(&text) {
            return None;
        }
        Some(if node.is_named() {
            Token::Name(text)
        } else {
            Token::Sign(text)
        })
    }

    pub fn literal(self, node: Node) -> Option<Literal> {
        let kind = node.kind();
        if self.is_string(node) {
            Some(Literal::string(self.text_of(node)))
        } else if node.is_named() && self.kinds().numbers.contains(&kind) {
            let sign = if is_negated(node) { "-" } else { "" };
            Some(Literal::number(&format!("{sign}{}", self.text_of(node))))
        } else if self.kinds().keyword_values.contains(&kind) {
            Some(Literal::Word(kind.trim_end_matches("_literal").to_owned()))
        } else {
            None
        }
    }

    /// The values under each of some nodes that could be a row of a table.
    pub fn value_groups(self, nodes: &[Node]) -> BTreeSet<Vec<Literal>> {
        let values: Vec<_> = nodes
            .iter()
            .filter_map(|node| Some((node.start_byte(), self.literal(*node)?)))
            .collect();
        let index_at = |byte| values.partition_point(|(start, _)| *start < byte);
        let ranges: HashSet<_> = nodes
            .iter()
            .map(|node| index_at(node.start_byte())..index_at(node.end_byte()))
            .collect();
        ranges
            .into_iter()
            .filter(|range| (1..=MAX_VALUES_IN_A_ROW).contains(&range.len()))
            .map(|range| {
                values[range]
                    .iter()
                    .map(|(_, value)| value.clone())
                    .collect()
            })
            .collect()
    }

    /// A hash of the nodes' tokens and of the statements that they form.
    pub fn fingerprint(self, nodes: &[Node]) -> String {
        digest(nodes.iter().filter_map(|node| self.fingerprint_part(*node)))
    }

    fn fingerprint_part(self, node: Node) -> Option<String> {
        if let Some(token) = self.token(node) {
            return Some(spell(&[token]));
        }
        let kind = node.kind();
        let kinds = self.kinds();
        if !node.is_named() || kinds.wrappers.contains(&kind) || kinds.files.contains(&kind) {
            None
        } else if kinds.token_trees.contains(&kind) {
            Some("(".to_owned())
        } else if kinds.blocks.contains(&kind) {
            // A block may have no closing token, so its length stands for one.
            let statements = children(node)
                .into_iter()
                .filter(|child| !self.language.is_docstring(*child));
            Some(format!("{kind}{}", statements.count()))
        } else {
            Some(kind.to_owned())
        }
    }

    /// The function that a call or a macro names, as written.
    pub fn callee(self, node: Node) -> Option<&'a str> {
        if self.kinds().calls.contains(&node.kind()) {
            if let Some(function) = node.child_by_field_name("function") {
                return Some(self.text_of(function));
            }
            let arguments = node.child_by_field_name("arguments")?;
            self.text.get(node.start_byte()..arguments.start_byte())
        } else if self.kinds().macro_calls.contains(&node.kind()) {
            Some(self.field(node, "macro"))
        } else {
            None
        }
    }
}

/// Whether a minus stands before it that subtracts it from nothing.
fn is_negated(number: Node) -> bool {
    let minus = number.prev_sibling().filter(|sign| sign.kind() == "-");
    minus.is_some_and(|minus| minus.prev_sibling().is_none_or(|before| !before.is_named()))
}

/// The child in the first of these fields that the node has.
pub fn first_field<'t>(node: Node<'t>, names: &[&str]) -> Option<Node<'t>> {
    names.iter().find_map(|name| node.child_by_field_name(name))
}

/// The last name of a path such as `a.b` or `a::b::<T>`.
pub fn last_name(path: &str) -> &str {
    let path = path.split("::<").next().unwrap_or_default();
    path.rsplit(['.', ':']).next().unwrap_or_default().trim()
}

pub fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment") || node.kind() == "line_continuation"
}

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !is_comment(*child))
        .collect()
}

pub fn line_of(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}
