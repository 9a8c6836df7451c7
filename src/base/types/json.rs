//! Compares JSON with what is expected of it.

use serde_json::Value;

use super::text;

/// The first place where `actual` is not as expected, in words. An object may have further keys.
pub fn mismatch(expected: &Value, actual: &Value) -> Option<String> {
    mismatch_at("", expected, Some(actual))
}

/// Whether every object would meet it.
pub fn demands_nothing(expected: &Value) -> bool {
    expected
        .as_object()
        .is_some_and(|fields| fields.values().all(demands_nothing))
}

fn mismatch_at(pointer: &str, expected: &Value, actual: Option<&Value>) -> Option<String> {
    match (expected, actual) {
        (Value::Object(wanted), Some(Value::Object(found))) => {
            wanted.iter().find_map(|(key, value)| {
                mismatch_at(&format!("{pointer}/{key}"), value, found.get(key))
            })
        }
        (Value::Array(wanted), Some(Value::Array(found))) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).enumerate();
            pairs.find_map(|(at, (wanted, found))| {
                mismatch_at(&format!("{pointer}/{at}"), wanted, Some(found))
            })
        }
        (Value::Number(a), Some(Value::Number(b)))
            if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() =>
        {
            None
        }
        _ if Some(expected) == actual => None,
        _ => {
            let shown = |value: &Value| text::clip(&value.to_string(), 120);
            let place = if pointer.is_empty() { "it" } else { pointer };
            Some(format!(
                "{place} is {}, and should be {}",
                actual.map_or("missing".to_owned(), shown),
                shown(expected)
            ))
        }
    }
}
