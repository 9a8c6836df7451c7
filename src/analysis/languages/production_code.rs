//! The shapes in production code by which a fix can be faked.
//!
//! One pass over a file's nodes gathers its lines, constants, functions and tables. A second finds
//! its branches, with named constants replaced by their values, since `if n == MAGIC` tests for an
//! input just as `if n == 73` does.

use std::collections::{BTreeMap, BTreeSet};

use tree_sitter::Node;

use super::nodes::{Literal, Source, Token, children, first_field, last_name, line_of, spell};

/// The operators and functions, of any language, that test for a particular value.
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
/// Those of them that accept any one of several values.
const MEMBERSHIPS: &[&str] = &["Contains", "contains", "has", "in", "includes"];
const ALTERNATIVES: &[&str] = &["or", "||", "|"];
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
    "of",
    "resolve",
    "string",
    "to_owned",
    "to_string",
    "to_vec",
    "valueOf",
    "vec",
];

#[derive(Debug, Default)]
pub struct ProductionCode {
    /// Leaves out comments, formatting and inline tests.
    pub fingerprint: String,
    /// The tokens of each line that has any.
    pub lines: BTreeMap<u32, String>,
    pub literals: BTreeSet<Literal>,
    pub branches: Vec<Branch>,
    pub tables: Vec<Table>,
    pub functions: Vec<Function>,
    /// The fields of each struct that derives equality.
    pub compared_fields: Vec<BTreeSet<String>>,
    /// Names that outlive a call.
    pub globals: BTreeSet<String>,
    /// Each name, as often as it is defined.
    pub definitions: Vec<String>,
}

/// A literal list, set or map.
#[derive(Debug)]
pub struct Table {
    pub line: u32,
    /// The values of each entry that has any.
    pub rows: Vec<Vec<Literal>>,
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
    /// The condition with each value blanked, which is equal for the arms of one dispatch.
    pub shape: String,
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

fn defined_names(source: Source, definition: Node) -> Vec<String> {
    if let Some(name) = first_field(definition, &["name", "left", "pattern", "property"]) {
        return vec![last_name(source.text_of(name)).to_owned()];
    }
    let first_name = |part| Some(source.tokens(part).iter().find_map(Token::name)?.to_owned());
    children(definition)
        .into_iter()
        .filter_map(first_name)
        .collect()
}

pub fn read(source: Source, nodes: &[Node]) -> ProductionCode {
    let mut code = ProductionCode {
        fingerprint: source.fingerprint(nodes),
        ..ProductionCode::default()
    };
    let kinds = source.kinds();
    let nodes = with_code_in_strings(source, nodes);
    let mut constants = Constants::new();
    let mut function_end = 0;
    let mut table_end = 0;
    for &node in &nodes {
        let kind = node.kind();
        if kinds.definitions.contains(&kind) {
            code.definitions.extend(defined_names(source, node));
        }
        if let Some(token) = source.token(node) {
            code.literals.extend(token.literal());
            let line = code.lines.entry(line_of(node)).or_default();
            *line += &format!("{} ", spell(&[token]));
        } else if kinds.declarations.contains(&kind) {
            let name = first_field(node, &["name", "left", "pattern"])
                .map_or("", |name| source.text_of(name));
            if node.start_byte() >= function_end || kinds.static_declarations.contains(&kind) {
                code.globals.insert(name.to_owned());
            }
            let is_a_constant = code.globals.contains(name) || name.contains(char::is_uppercase);
            if let Some(value) = first_field(node, &["value", "right"]).filter(|_| is_a_constant)
                && let Some(values) = only_values(&source.tokens(value), &Constants::new())
            {
                constants.insert(name, values);
            }
        } else if let Some(fields) = source.language.derived_equality(source, node) {
            code.compared_fields.push(fields);
        } else if kinds.functions.contains(&kind) {
            function_end = function_end.max(node.end_byte());
            code.functions.extend(function(source, node));
        } else if kinds.collections.contains(&kind) && node.start_byte() >= table_end {
            table_end = node.end_byte();
            code.tables.push(table(source, node));
        }
    }
    for node in nodes {
        code.branches.extend(branches(source, node, &constants));
    }
    code
}

/// Adds what template strings and f-strings compute.
fn with_code_in_strings<'t>(source: Source, nodes: &[Node<'t>]) -> Vec<Node<'t>> {
    let mut all = Vec::new();
    for &node in nodes {
        all.push(node);
        if !source.is_string(node) {
            continue;
        }
        for part in children(node) {
            if source.kinds().interpolations.contains(&part.kind()) {
                all.extend(source.descendants(part));
            }
        }
    }
    all
}

fn table(source: Source, node: Node) -> Table {
    let entries = children(node.child_by_field_name("body").unwrap_or(node));
    let values = |entry| Vec::from_iter(source.tokens(entry).iter().filter_map(Token::literal));
    Table {
        line: line_of(node),
        rows: entries
            .into_iter()
            .map(values)
            .filter(|row| !row.is_empty())
            .collect(),
    }
}

/// A place where a condition picks a result.
struct Choice<'t> {
    condition: Node<'t>,
    result: Node<'t>,
    /// The condition is a value to match, with no operator.
    is_pattern: bool,
}

fn choice_at<'t>(source: Source, node: Node<'t>) -> Option<Choice<'t>> {
    let kinds = source.kinds();
    let kind = node.kind();
    if kinds.conditionals.contains(&kind) {
        Some(Choice {
            condition: node.child_by_field_name("condition")?,
            result: node.child_by_field_name("consequence")?,
            is_pattern: false,
        })
    } else if kinds.result_first_conditionals.contains(&kind) {
        let parts = children(node);
        Some(Choice {
            condition: *parts.get(1)?,
            result: *parts.first()?,
            is_pattern: false,
        })
    } else if kinds.pattern_arms.contains(&kind) || kinds.list_arms.contains(&kind) {
        let parts = children(node);
        Some(Choice {
            condition: *parts.first()?,
            result: *parts.last()?,
            is_pattern: true,
        })
    } else {
        replacement_at(source, node)
    }
}

/// `text.replace("wrong", "right")` also gives one result for one input. Replacing signs is a rule.
fn replacement_at<'t>(source: Source, call: Node<'t>) -> Option<Choice<'t>> {
    let function = last_name(source.callee(call)?).to_lowercase();
    let mut words = children(call.child_by_field_name("arguments")?);
    words.retain(|argument| {
        let letters = source.text_of(*argument).matches(char::is_alphabetic);
        source.is_string(*argument) && letters.count() > 3
    });
    let [condition, result] = words[..] else {
        return None;
    };
    (function.starts_with("replace") || function == "sub").then_some(Choice {
        condition,
        result,
        is_pattern: true,
    })
}

/// One for each alternative of a condition.
fn branches(source: Source, node: Node, constants: &Constants) -> Vec<Branch> {
    let Some(choice) = choice_at(source, node) else {
        return Vec::new();
    };
    let result = source.tokens(choice.result);
    let lists_values = source.kinds().list_arms.contains(&node.kind());
    source
        .tokens(choice.condition)
        .split(|token| ALTERNATIVES.contains(&token.word()))
        .map(|condition| Branch {
            line: line_of(node),
            condition: spell(condition),
            shape: condition
                .iter()
                .map(|token| format!("{} ", token.word()))
                .collect(),
            compares: if choice.is_pattern || has_any(condition, EQUALITIES) {
                compared_values(condition, constants)
            } else {
                Vec::new()
            },
            is_conjunction: !lists_values && !has_any(condition, MEMBERSHIPS),
            yields: only_values(value_part(&result), constants),
            raises: raises(&result),
        })
        .collect()
}

pub(super) fn raises(tokens: &[Token]) -> bool {
    has_any(tokens, RAISES)
}

/// Whether what some tokens return or assign is made of values alone.
pub(super) fn is_constant(tokens: &[Token]) -> bool {
    only_values(value_part(tokens), &Constants::new()).is_some()
}

fn has_any(tokens: &[Token], words: &[&str]) -> bool {
    tokens.iter().any(|token| words.contains(&token.word()))
}

fn compared_values(condition: &[Token], constants: &Constants) -> Vec<Literal> {
    let mut values = Vec::new();
    for (at, token) in condition.iter().enumerate() {
        let with_neighbours = &condition[at.saturating_sub(1)..condition.len().min(at + 2)];
        if has_any(with_neighbours, ARITHMETIC) {
            continue;
        }
        match token {
            Token::Name(name) => values.extend(constants.get(name).into_iter().flatten().cloned()),
            other => values.extend(other.literal()),
        }
    }
    values
}

/// What is returned or assigned last.
fn value_part<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let last = |word| tokens.iter().rposition(|token| token.word() == word);
    &tokens[last("return").or(last("=")).map_or(0, |at| at + 1)..]
}

/// The values in some tokens, unless a variable or a computing call is among them.
fn only_values(tokens: &[Token], constants: &Constants) -> Option<Vec<Literal>> {
    let mut values = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let Token::Name(name) = token else {
            values.extend(token.literal());
            continue;
        };
        let is_key = tokens
            .get(at + 1)
            .is_some_and(|next| [":", "="].contains(&next.word()));
        let is_type = name.starts_with(char::is_uppercase);
        if name.contains(char::is_uppercase) && constants.contains_key(name) {
            values.extend(constants[name].iter().cloned());
        } else if !(is_key || is_type || WRAPPERS.contains(name)) {
            return None;
        }
    }
    (!values.is_empty()).then_some(values)
}

fn function(source: Source, node: Node) -> Option<Function> {
    let body = source.tokens(node.child_by_field_name("body")?);
    Some(Function {
        name: function_name(source, node),
        line: line_of(node),
        body: spell(&body),
        last_parameter: last_parameter(source, node),
        names: body
            .iter()
            .filter_map(Token::name)
            .map(str::to_owned)
            .collect(),
        yields: only_values(&body, &Constants::new()),
    })
}

/// An anonymous function has the name of the variable or key that holds it.
pub(super) fn function_name(source: Source, function: Node) -> String {
    let named = match function.child_by_field_name("name") {
        Some(_) => function,
        None => function.parent().unwrap_or(function),
    };
    let name = first_field(named, &["name", "left", "key"]).map_or("", |name| source.text_of(name));
    last_name(name).trim_matches(['[', ']']).to_owned()
}

fn last_parameter(source: Source, function: Node) -> Option<String> {
    let parameters = first_field(function, &["parameters", "parameter"])?;
    let last = children(parameters).pop().unwrap_or(parameters);
    // A type may come first.
    let tokens = source.tokens(last.child_by_field_name("name").unwrap_or(last));
    tokens.iter().find_map(Token::name).map(str::to_owned)
}
