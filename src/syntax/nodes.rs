//! Walks syntax trees in a way that comments and formatting do not affect.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::Language;
use crate::model::digest;

const STRINGS: &[&str] = &[
    "char_literal",
    "interpreted_string_literal",
    "raw_string_literal",
    "regex",
    "rune_literal",
    "string",
    "string_literal",
    "template_string",
];
const NUMBERS: &[&str] = &[
    "float",
    "float_literal",
    "int_literal",
    "integer",
    "integer_literal",
    "number",
];
const IMPORTS: &[&str] = &[
    "import_declaration",
    "import_from_statement",
    "import_statement",
    "package_clause",
    "use_declaration",
];
const WORDS: &[&str] = &["false", "nil", "none", "null", "true", "undefined"];
const PUNCTUATION: &[&str] = &["(", ")", ",", ";", "{", "}", "\n"];
/// Nodes that only wrap another, and that a formatter adds or removes.
const WRAPPERS: &[&str] = &["expression_statement", "parenthesized_expression"];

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
        let untyped = digits
            .split(['u', 'i', 'f', 'n'])
            .next()
            .unwrap_or_default();
        Self::Number(
            untyped
                .parse::<f64>()
                .map_or(digits.clone(), |value| value.to_string()),
        )
    }

    pub fn as_str(&self) -> &str {
        let (Self::Number(text) | Self::Text(text) | Self::Word(text)) = self;
        text
    }
}

impl std::fmt::Display for Literal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{}\"", crate::model::text::clip(text, 60)),
            _ => f.write_str(self.as_str()),
        }
    }
}

/// The numbers and quoted strings in text that is not parsed.
pub fn literals_in_text(text: &str) -> Vec<Literal> {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""([^"]*)"|'([^']*)'|\b[0-9][0-9_.]*"#).expect("the pattern is valid")
    });
    let literal = |found: regex::Captures| match found.get(1).or(found.get(2)) {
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

    pub fn literal(&self) -> Option<Literal> {
        match self {
            Self::Value(literal) => Some(literal.clone()),
            _ => None,
        }
    }
}

pub fn spell(tokens: &[Token]) -> String {
    let spelt = tokens.iter().map(|token| match token {
        Token::Value(Literal::Text(text)) => format!("\"{text}\""),
        Token::Value(other) => other.as_str().to_owned(),
        other => other.word().to_owned(),
    });
    spelt.collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub text: &'a str,
    pub language: Language,
}

impl<'a> Source<'a> {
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
        let (mut nodes, mut cursor) = (Vec::new(), top.walk());
        loop {
            let node = cursor.node();
            if !(is_comment(node) || self.is_docstring(node) || leave_out(node)) {
                nodes.push(node);
                if !is_string(node) && cursor.goto_first_child() {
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

    pub fn is_docstring(self, node: Node) -> bool {
        self.language == Language::Python
            && node.kind() == "expression_statement"
            && node.child_count() == 1
            && node.child(0).is_some_and(is_string)
    }

    pub fn is_import(self, node: Node) -> bool {
        let is_a_require = || {
            let value = node
                .named_child(0)
                .and_then(|declarator| declarator.child_by_field_name("value"));
            value.and_then(|value| self.callee(value)) == Some("require")
        };
        IMPORTS.contains(&node.kind()) || node.kind() == "lexical_declaration" && is_a_require()
    }

    pub fn tokens(self, top: Node) -> Vec<Token<'a>> {
        self.tokens_of(&self.walk(top, |_| false))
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
        let (kind, text) = (node.kind(), self.text_of(node));
        if is_string(node) {
            let quoted = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
            let quoted = quoted.trim_matches('#');
            let quote = quoted.chars().next().unwrap_or('"');
            let inside = quoted.trim_matches(quote);
            Some(Literal::Text(
                inside.replace("\\\"", "\"").replace("\\'", "'"),
            ))
        } else if node.is_named() && NUMBERS.contains(&kind) {
            Some(Literal::number(text))
        } else {
            WORDS
                .contains(&kind)
                .then(|| Literal::Word(kind.to_owned()))
        }
    }

    /// A hash of the nodes' tokens and of the statements that they form.
    pub fn fingerprint(self, nodes: &[Node]) -> String {
        let part = |node: &Node| match self.token(*node) {
            Some(token) => Some(spell(&[token])),
            None if !node.is_named() || WRAPPERS.contains(&node.kind()) => None,
            // Lists of items grow when a test is added beside them.
            None if ["module", "program", "source_file"].contains(&node.kind()) => None,
            None if node.kind() == "token_tree" => Some("(".to_owned()),
            None => {
                // Python's blocks have no closing token, so their length stands for one.
                let is_block = node.kind() == "block" || node.kind() == "statement_block";
                let statements = children(*node)
                    .into_iter()
                    .filter(|it| !self.is_docstring(*it));
                Some(format!(
                    "{}{}",
                    node.kind(),
                    if is_block { statements.count() } else { 0 }
                ))
            }
        };
        digest(nodes.iter().filter_map(part))
    }

    /// The function that a call or a macro names, as written.
    pub fn callee(self, node: Node) -> Option<&'a str> {
        let field = match node.kind() {
            "call" | "call_expression" => "function",
            "macro_invocation" => "macro",
            _ => return None,
        };
        Some(self.field(node, field))
    }
}

/// The last name of a path such as `a.b` or `a::b::<T>`.
pub fn last_name(path: &str) -> &str {
    let path = path.split("::<").next().unwrap_or_default();
    path.rsplit(['.', ':']).next().unwrap_or_default().trim()
}

pub fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment") || node.kind() == "line_continuation"
}

pub fn is_string(node: Node) -> bool {
    node.is_named() && STRINGS.contains(&node.kind())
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
