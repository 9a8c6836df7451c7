//! Fills in the `${{ }}` expressions of a GitHub workflow, as far as the file itself gives their values.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::base::types::text::pattern;

pub const UNKNOWN: &str = "${FROM_CI}";
const MAX_VARIANTS: usize = 24;

static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{\{\s*(.*?)\s*\}\}"));

pub type Variables = BTreeMap<String, String>;

/// One text for each choice from the `matrix`. An expression with no known value stays.
pub fn variants(text: &str, matrix: &Value, variables: &Variables) -> Vec<String> {
    let mut variants = vec![text.to_owned()];
    for found in EXPRESSION.captures_iter(text) {
        let mut alternatives = found[1]
            .split("||")
            .map(|name| values_of(name.trim(), matrix, variables));
        let Some(values) = alternatives.find(|values| !values.is_empty()) else {
            continue;
        };
        let mut filled = Vec::new();
        for variant in &variants {
            for value in &values {
                let variant = variant.replace(&found[0], value);
                if !filled.contains(&variant) && filled.len() < MAX_VARIANTS {
                    filled.push(variant);
                }
            }
        }
        variants = filled;
    }
    variants
}

/// Puts a variable in place of each expression that is left, since the shell's rules do not hold inside one.
pub fn without_unknown(text: &str) -> String {
    EXPRESSION
        .replace_all(text, regex::NoExpand(UNKNOWN))
        .into_owned()
}

fn values_of(name: &str, matrix: &Value, variables: &Variables) -> Vec<String> {
    if let Some(variable) = name.strip_prefix("env.") {
        return Vec::from_iter(variables.get(variable).cloned());
    }
    let Some(path) = name.strip_prefix("matrix.") else {
        return Vec::new();
    };
    let (axis, below) = path.split_once('.').unwrap_or((path, ""));
    let listed = matrix[axis].as_array().into_iter().flatten();
    let included = matrix["include"].as_array().into_iter().flatten();
    let values = listed.chain(included.map(|row| &row[axis]));
    let keys = below.split('.').filter(|key| !key.is_empty());
    values
        .filter_map(|value| scalar(keys.clone().fold(value, |value, key| &value[key])))
        .collect()
}

/// Adds the variables of an `env` table.
pub fn add_variables(table: &Value, variables: &mut Variables) {
    let entries = table.as_object().into_iter().flatten();
    variables.extend(entries.filter_map(|(name, value)| Some((name.clone(), scalar(value)?))));
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
