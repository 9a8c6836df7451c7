//! The shapes in production code by which a fix can be faked.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::nodes::{Literal, Source, Token, children, is_string, last_name, line_of, spell};

const EQUALITIES: &[&str] = &[
    "!=",
    "!==",
    "==",
    "===",
    "Contains",
    "DeepEqual",
    "Equal",
    "EqualFold",
    "HasPrefix",
    "HasSuffix",
    "contains",
    "endsWith",
    "ends_with",
    "endswith",
    "eq",
    "equals",
    "has",
    "in",
    "includes",
    "is",
    "isclose",
    "let",
    "matches",
    "startsWith",
    "starts_with",
    "startswith",
];
/// A value beside one of these is a bound or a factor, and no particular input.
const ARITHMETIC: &[&str] = &["%", "*", "/", "<", "<=", ">", ">=", "&"];
const RAISES: &[&str] = &["Err", "Errorf", "bail", "errors", "panic", "raise", "throw"];
/// Names that only wrap a value.
const WRAPPERS: &[&str] = &[
    "byte",
    "float64",
    "from",
    "int",
    "int64",
    "into",
    "new",
    "resolve",
    "string",
    "to_owned",
    "to_string",
    "to_vec",
    "vec",
];
const TABLES: &[&str] = &[
    "array",
    "array_expression",
    "composite_literal",
    "dictionary",
    "list",
    "object",
    "set",
];
const DECLARATIONS: &[&str] = &[
    "assignment",
    "const_item",
    "const_spec",
    "let_declaration",
    "short_var_declaration",
    "static_item",
    "var_spec",
    "variable_declarator",
];
const FUNCTIONS: &[&str] = &[
    "arrow_function",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "lambda",
    "method_declaration",
    "method_definition",
];

#[derive(Debug, Default)]
pub struct Product {
    /// Leaves out comments, formatting and inline tests.
    pub fingerprint: String,
    /// The tokens of each line that has any.
    pub lines: BTreeMap<u32, String>,
    pub literals: BTreeSet<Literal>,
    pub branches: Vec<Branch>,
    /// Collections made of values alone, by line, and whether each has keys or rows.
    pub tables: Vec<(u32, Vec<Literal>, bool)>,
    pub functions: Vec<Function>,
    /// The fields of each struct that derives equality.
    pub compared_fields: Vec<BTreeSet<String>>,
    /// Names that outlive a call.
    pub globals: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Branch {
    pub line: u32,
    pub condition: String,
    /// The values that it tests for equality or membership.
    pub compares: Vec<Literal>,
    /// Those must all hold together.
    pub is_conjunction: bool,
    /// Its result, where that is made of values alone.
    pub yields: Option<Vec<Literal>>,
    pub raises: bool,
}

#[derive(Debug)]
pub struct Function {
    pub name: String,
    pub line: u32,
    pub body: String,
    /// The name of its last parameter.
    pub last_parameter: Option<String>,
    pub names: BTreeSet<String>,
    /// Its result, where its body is nothing but values.
    pub yields: Option<Vec<Literal>>,
}

/// The values that each named constant holds.
type Constants<'a> = BTreeMap<&'a str, Vec<Literal>>;

pub fn read(source: Source, nodes: &[Node]) -> Product {
    let mut product = Product {
        fingerprint: source.fingerprint(nodes),
        ..Product::default()
    };
    let nodes = &with_code_in_strings(source, nodes);
    let mut constants = Constants::new();
    let (mut function_end, mut table_end) = (0, 0);
    for &node in nodes {
        if let Some(token) = source.token(node) {
            product.literals.extend(token.literal());
            let line = product.lines.entry(line_of(node)).or_default();
            *line += &format!("{} ", spell(&[token]));
        } else if DECLARATIONS.contains(&node.kind()) {
            let name = ["name", "left", "pattern"].map(|field| source.field(node, field));
            let name = name
                .into_iter()
                .find(|name| !name.is_empty())
                .unwrap_or_default();
            if node.start_byte() >= function_end || node.kind() == "static_item" {
                product.globals.insert(name.to_owned());
            }
            let value = ["value", "right"]
                .iter()
                .find_map(|it| node.child_by_field_name(it));
            let values = value.and_then(|it| only_values(&source.tokens(it), &Constants::new()));
            constants.extend(values.map(|values| (name, values)));
        } else if node.kind() == "struct_item" {
            let earlier = std::iter::successors(node.prev_sibling(), Node::prev_sibling);
            let mut attributes = earlier.take_while(|it| it.kind() == "attribute_item");
            let derives = attributes.any(|it| source.text_of(it).contains("PartialEq"));
            let fields = node
                .child_by_field_name("body")
                .filter(|_| derives)
                .map(children);
            let name = |field: Node| {
                Some(
                    source
                        .text_of(field.child_by_field_name("name")?)
                        .to_owned(),
                )
            };
            product
                .compared_fields
                .extend(fields.map(|it| it.into_iter().filter_map(name).collect()));
        } else if FUNCTIONS.contains(&node.kind()) {
            function_end = function_end.max(node.end_byte());
            product.functions.extend(function(source, node));
        } else if TABLES.contains(&node.kind()) && node.start_byte() >= table_end {
            table_end = node.end_byte();
            let tokens = source.tokens(node);
            let is_keyed = tokens.iter().any(|token| token.word() == ":")
                || children(node).iter().any(|row| children(*row).len() == 2);
            let values = tokens.iter().filter_map(Token::literal).collect();
            product.tables.push((line_of(node), values, is_keyed));
        }
    }
    product.branches = nodes
        .iter()
        .filter_map(|node| branches(source, *node, &constants))
        .flatten()
        .collect();
    product
}

/// Adds what template strings and f-strings compute.
fn with_code_in_strings<'t>(source: Source, nodes: &[Node<'t>]) -> Vec<Node<'t>> {
    let is_code = |part: &Node| ["template_substitution", "interpolation"].contains(&part.kind());
    let code = |node: &Node<'t>| {
        let parts = if is_string(*node) {
            children(*node)
        } else {
            Vec::new()
        };
        parts
            .into_iter()
            .filter(is_code)
            .flat_map(|part| source.walk(part, |_| false))
    };
    nodes
        .iter()
        .flat_map(|node| std::iter::once(*node).chain(code(node)))
        .collect()
}

/// 1,048,576 is the same value as `1 << 20`.
fn with_shifts_done(mut tokens: Vec<Token>) -> Vec<Token> {
    let number = |token: &Token| token.literal()?.as_str().parse::<u32>().ok();
    let shifted = |three: &[Token]| match three[1].word() {
        "<<" => u64::from(number(&three[0])?).checked_shl(number(&three[2])?),
        _ => None,
    };
    for at in (0..tokens.len()).rev() {
        if let Some(value) = tokens.get(at..at + 3).and_then(shifted) {
            tokens.splice(
                at..at + 3,
                [Token::Value(Literal::Number(value.to_string()))],
            );
        }
    }
    tokens
}

/// One for each alternative of a condition. Replacing one text by another is a branch too.
fn branches(source: Source, node: Node, constants: &Constants) -> Option<Vec<Branch>> {
    let field = |name| node.child_by_field_name(name);
    let (condition, result, is_pattern) = match node.kind() {
        "if_statement" | "elif_clause" | "if_expression" | "ternary_expression" => {
            (field("condition")?, field("consequence")?, false)
        }
        // A comparison can pick a result without any `if`.
        "comparison_operator" | "binary_expression" if node.parent().is_some_and(is_a_factor) => {
            (node, node, false)
        }
        "conditional_expression" => (*children(node).get(1)?, *children(node).first()?, false),
        "match_arm" | "case_clause" | "switch_case" | "expression_case" => {
            (*children(node).first()?, *children(node).last()?, true)
        }
        _ if last_name(source.callee(node)?)
            .to_lowercase()
            .starts_with("replace") =>
        {
            let texts = children(field("arguments")?)
                .into_iter()
                .filter(|it| is_string(*it));
            let [from, to] = texts.collect::<Vec<_>>()[..] else {
                return None;
            };
            (from, to, true)
        }
        _ => return None,
    };
    let (tokens, result) = (
        with_shifts_done(source.tokens(condition)),
        source.tokens(result),
    );
    let branch = |tokens: &[Token]| {
        let has = |words: &[&str]| tokens.iter().any(|token| words.contains(&token.word()));
        let is_a_bound = |at: usize| {
            let beside = [at.wrapping_sub(1), at + 1]
                .into_iter()
                .filter_map(|at| tokens.get(at));
            beside
                .into_iter()
                .any(|token| ARITHMETIC.contains(&token.word()))
        };
        let compared = tokens.iter().enumerate().filter(|(at, _)| !is_a_bound(*at));
        let compares = compared.flat_map(|(_, token)| match token {
            Token::Name(name) => constants.get(name).cloned().unwrap_or_default(),
            other => other.literal().into_iter().collect(),
        });
        Branch {
            line: line_of(node),
            condition: spell(tokens),
            compares: if is_pattern || has(EQUALITIES) {
                compares.collect()
            } else {
                Vec::new()
            },
            is_conjunction: !has(&["in", "includes", "contains", "has", "Contains"])
                && node.kind() != "expression_case",
            yields: only_values(value_part(&result), constants),
            raises: result.iter().any(|token| RAISES.contains(&token.word())),
        }
    };
    Some(
        tokens
            .split(|token| ["or", "||", "|"].contains(&token.word()))
            .map(branch)
            .collect(),
    )
}

fn is_a_factor(brackets: Node) -> bool {
    let operator = brackets
        .parent()
        .and_then(|outer| outer.child_by_field_name("operator"));
    brackets.kind() == "parenthesized_expression"
        && operator.is_some_and(|it| ["*", "+", "-"].contains(&it.kind()))
}

/// What is returned or assigned last.
fn value_part<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let last = |word| tokens.iter().rposition(|token| token.word() == word);
    &tokens[last("return").or(last("=")).map_or(0, |at| at + 1)..]
}

fn only_values(tokens: &[Token], constants: &Constants) -> Option<Vec<Literal>> {
    let mut values = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let is_key = tokens
            .get(at + 1)
            .is_some_and(|next| [":", "="].contains(&next.word()));
        match token {
            Token::Value(literal) => values.push(literal.clone()),
            Token::Name(name)
                if name.chars().any(char::is_uppercase) && constants.contains_key(name) =>
            {
                values.extend(constants[name].iter().cloned());
            }
            Token::Name(name)
                if !(is_key || WRAPPERS.contains(name) || name.starts_with(char::is_uppercase)) =>
            {
                return None;
            }
            _ => {}
        }
    }
    (!values.is_empty()).then_some(values)
}

fn function(source: Source, node: Node) -> Option<Function> {
    let holder = node
        .parent()
        .filter(|_| node.child_by_field_name("name").is_none());
    let names = ["name", "left", "key"].map(|field| source.field(holder.unwrap_or(node), field));
    let body = source.tokens(node.child_by_field_name("body")?);
    let parameters = ["parameters", "parameter"]
        .iter()
        .find_map(|it| node.child_by_field_name(it));
    let last = parameters.map(|list| children(list).pop().unwrap_or(list));
    let is_name = |token: &&Token| matches!(token, Token::Name(_));
    let last_parameter = last.and_then(|last| {
        source
            .tokens(last)
            .iter()
            .find(is_name)
            .map(|name| name.word().to_owned())
    });
    Some(Function {
        name: last_name(&names.concat())
            .trim_matches(['[', ']'])
            .to_owned(),
        line: line_of(node),
        body: spell(&body),
        last_parameter,
        names: body
            .iter()
            .filter(is_name)
            .map(|name| name.word().to_owned())
            .collect(),
        yields: only_values(&body, &Constants::new()),
    })
}
