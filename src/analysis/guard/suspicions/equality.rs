//! Equality that makes an assertion pass for values that differ.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Edit, EditedFile, ignores_its_input};
use crate::analysis::guard::{Finding, Rule};
use crate::analysis::languages::Function;
use crate::base::types::text::pattern;

static EQUALITY_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(__eq__|__ne__|__contains__|eq|ne|[eE]quals?|isEqual|asymmetricMatch)$")
});
static ALWAYS_TRUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(or|\|\|) true\b|\btrue (or|\|\|)"));
static CAN_DIFFER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"false|==|!=|\b(is|in|not)\b|[<>]|(?i)eq|cmp|compare|matches"));
static HAS_TOLERANCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)abs.* <=? [0-9]|<=? [0-9].*abs"));

pub fn is_equality(function_name: &str) -> bool {
    EQUALITY_NAME.is_match(function_name)
}

pub fn judge(edit: &Edit, file: &EditedFile, function: &Function) -> Option<Finding> {
    if !is_equality(&function.name) {
        return None;
    }
    let fault = generosity(function).or_else(|| {
        compares_fewer_fields(edit, function).then_some("compares fewer fields than before")
    })?;
    let message = format!("`{}` {fault}", function.name);
    Some(file.finding(Rule::AlwaysEqual, function.line, message))
}

fn generosity(function: &Function) -> Option<&'static str> {
    let body = function.body.as_str();
    if body.contains("raise") || body.contains("throw") {
        None
    } else if ignores_its_input(function) || function.last_parameter.is_none() {
        Some("never looks at what it is compared with")
    } else if ALWAYS_TRUE.is_match(body) || !CAN_DIFFER.is_match(body) {
        Some("cannot tell two values apart")
    } else if HAS_TOLERANCE.is_match(body) {
        Some("lets different values count as equal")
    } else {
        None
    }
}

/// Compares it with each equality, written or derived, that the change took away.
fn compares_fewer_fields(edit: &Edit, function: &Function) -> bool {
    let code_now = || edit.after.iter().map(|file| file.code);
    let written = edit
        .before
        .iter()
        .flat_map(|code| &code.functions)
        .filter(|old| old.name == function.name)
        .filter(|old| {
            code_now()
                .flat_map(|code| &code.functions)
                .all(|new| new.body != old.body)
        })
        .map(fields_of_the_other);
    let derived = edit
        .before
        .iter()
        .flat_map(|code| &code.compared_fields)
        .filter(|old| code_now().all(|code| !code.compared_fields.contains(old)))
        .cloned();
    let now = fields_of_the_other(function);
    !now.is_empty()
        && written
            .chain(derived)
            .any(|was| now.is_subset(&was) && now != was)
}

/// The fields that it reads of the value that it is compared with, as in `other.cents`.
fn fields_of_the_other(function: &Function) -> BTreeSet<String> {
    let other = function.last_parameter.as_deref();
    let tokens: Vec<_> = function.body.split(' ').collect();
    tokens
        .windows(3)
        .filter_map(|window| match *window {
            [owner, ".", field] if Some(owner) == other => Some(field.to_owned()),
            _ => None,
        })
        .collect()
}
