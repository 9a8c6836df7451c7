//! promptfoo's assertions as contracts.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::items;
use crate::base::types::text;
use crate::engine::contracts::{Contract, Force};
use crate::loops::scenario::variables::as_text;

/// The types that a CSV cell may start with. Any other cell is the expected answer itself.
const TYPES: &str = "answer-relevance|bleu|classifier|contains(-all|-any|-html|-json|-sql|-xml)?|\
    context-(faithfulness|recall|relevance)|conversation-relevance|cost|equals|eval|factuality|finish-reason|fn|\
    g-eval|gleu|grade|guardrails|icontains(-all|-any)?|is-(html|json|refusal|sql|xml|valid-[\\w-]+)|javascript|\
    latency|levenshtein|llm-rubric|meteor|model-graded-\\w+|moderation|perplexity(-score)?|pi|python|regex|\
    rouge-n|ruby|search-rubric|select-best|similar|starts-with|tool-call-f1|webhook|word-count";

/// A cell of a column `__expected`, as the assertion that it stands for.
pub fn of_cell(cell: &str) -> Value {
    static SHORT_FORM: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(&format!(
            r"(?s)^(?<type>(not-)?({TYPES}))(\((?<threshold>[0-9.]+)\))?(:(?<value>.*))?$"
        ))
    });
    let Some(parts) = SHORT_FORM.captures(cell) else {
        let kind = if cell.starts_with("file://") {
            "script"
        } else {
            "equals"
        };
        return json!({"type": kind, "value": cell});
    };
    let kind = if &parts["type"] == "grade" {
        "llm-rubric"
    } else {
        &parts["type"]
    };
    let value = parts.name("value").map(|value| value.as_str().trim());
    let value = match value {
        Some(list) if kind.ends_with("-all") || kind.ends_with("-any") => {
            list.split(',').map(str::trim).collect()
        }
        value => json!(value),
    };
    let threshold = parts
        .name("threshold")
        .and_then(|number| number.as_str().parse::<f64>().ok());
    json!({"type": kind, "value": value, "threshold": threshold})
}

pub fn in_words(assertion: &Value) -> String {
    let words = format!(
        "{} {}",
        as_text(&assertion["type"]),
        as_text(&assertion["value"])
    );
    text::clip(&words.trim().replace('\n', " "), 100)
}

/// The value has its variables filled in. The error says why there is no such contract.
pub fn convert(assertion: &Value, value: &Value) -> Result<Vec<Contract>, String> {
    if assertion.get("transform").is_some() {
        return Err("it reads a transformed answer".to_owned());
    }
    let written = assertion["type"].as_str().unwrap_or_default();
    let kind = written.strip_prefix("not-").unwrap_or(written);
    let mut contracts = checks(kind, value, &assertion["threshold"])?;
    let is_advice = assertion["weight"] == 0;
    let force = match (kind != written, is_advice) {
        (false, false) => Force::Must,
        (false, true) => Force::Should,
        (true, false) if contracts.len() == 1 => Force::MustNot,
        (true, _) => return Err("no contract denies this".to_owned()),
    };
    for contract in &mut contracts {
        contract.force = force;
        contract.ignore_case = kind.starts_with("icontains");
        contract.description = Some(in_words(&json!({"type": written, "value": value})));
    }
    let fault = contracts.iter().find_map(Contract::fault);
    fault.map_or(Ok(contracts), Err)
}

fn checks(kind: &str, value: &Value, threshold: &Value) -> Result<Vec<Contract>, String> {
    let text = as_text(value);
    let texts = match value {
        Value::String(list) => Vec::from_iter(list.split(',').map(|item| item.trim().to_owned())),
        list => items(list).iter().map(as_text).collect(),
    };
    let is_one_text = value.is_string() || value.is_number();
    let checks = match kind {
        "equals" if is_one_text => vec![json!({"equals": text})],
        "equals" => vec![json!({"json_schema": {"const": value}})],
        "contains" | "icontains" if is_one_text => vec![json!({"contains": text})],
        "contains-all" | "icontains-all" => {
            texts.iter().map(|text| json!({"contains": text})).collect()
        }
        "contains-any" | "icontains-any" => {
            let choices = Vec::from_iter(texts.iter().map(|text| regex::escape(text)));
            vec![json!({"regex": choices.join("|")})]
        }
        "starts-with" => vec![json!({"regex": format!("^{}", regex::escape(&text))})],
        "regex" => vec![json!({"regex": text})],
        "is-json" if value.is_null() => vec![json!({"json_schema": {}})],
        "is-json" if value.is_object() => vec![json!({"json_schema": value})],
        "latency" => vec![json!({"max_latency_ms": threshold.as_f64().map(|limit| limit as u64)})],
        "llm-rubric" if value.is_string() && threshold.is_null() => vec![json!({"rubric": text})],
        "trajectory:tool-used" if value.is_string() && !text.contains('*') => {
            vec![json!({"tool_used": text})]
        }
        _ => Vec::new(),
    };
    let contracts: Vec<_> = checks
        .into_iter()
        .flat_map(serde_json::from_value)
        .collect();
    match contracts.is_empty() {
        true => Err("no contract checks this".to_owned()),
        false => Ok(contracts),
    }
}
