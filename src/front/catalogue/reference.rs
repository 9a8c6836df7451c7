//! The reference page, made from the same schemas that clients get.

use serde_json::Value;

use super::schema::config_schemas;
use super::tools;
use crate::base::types::ProblemCode;
use crate::engine::tool::{Availability, Tool};

const INTRODUCTION: &str = "\
# Reference

Generated from the schemas by `testloop schemas`. Result fields are in [`schemas/`](../schemas).

[Tools](#tools) · [Files](#files) · [Error codes](#error-codes)

## Tools

Each also takes `format`. Those that start a job take `wait_seconds`, and those with lists \
`offset` and `limit`: see [Server](server.md).
";
const CODES_INTRODUCTION: &str = "
## Error codes

A refusal starts with one of these, and so does each of a run's `problems`. The reply adds the cause and a remedy. \
The guard's findings have [rules](changes.md#verdicts) instead.

| Code | Meaning |
|---|---|
";
/// These mean the same for every tool that has them.
const COMMON_ARGUMENTS: &[&str] = &["format", "limit", "offset", "wait_seconds"];
/// How many levels of keys are listed below the top one.
const MAX_DEPTH: usize = 3;

/// An argument of a tool, or a key of a file.
struct Row {
    name: String,
    kind: String,
    meaning: String,
}

pub fn reference() -> String {
    let mut page = INTRODUCTION.to_owned();
    for tool in tools() {
        page += &tool_section(&tool);
    }
    page += "\n## Files\n";
    for (file, schema) in config_schemas() {
        let keys = rows(&schema, &schema, "", 0);
        page += &format!("\n### {file}\n{}", table("Key", &keys));
    }
    page += CODES_INTRODUCTION;
    for (code, meaning) in ProblemCode::MEANINGS {
        page += &format!("| `{code}` | {meaning} |\n");
    }
    page
}

fn tool_section(tool: &Tool) -> String {
    let command = format!("`testloop {}`", tool.command.join(" "));
    let title = if tool.availability == Availability::CliOnly {
        command
    } else {
        format!("{} ({command})", tool.name)
    };
    let schema = Value::from(tool.command_schema());
    let schema_for_agents = tool.input_schema();
    let mut arguments = rows(&schema, &schema, "", 0);
    arguments.retain(|row| !COMMON_ARGUMENTS.contains(&row.name.as_str()));
    for row in &mut arguments {
        if schema_for_agents["properties"].get(&row.name).is_none() {
            row.meaning += " Command line only.";
        }
    }
    format!(
        "\n### {title}\n\n{}\n{}",
        tool.description,
        table("Argument", &arguments)
    )
}

fn table(title: &str, rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = format!("\n| {title} | Type | Meaning |\n|---|---|---|\n");
    for row in rows {
        let meaning = row.meaning.replace('\n', " ").replace('|', "\\|");
        table += &format!("| `{}` | {} | {meaning} |\n", row.name, row.kind);
    }
    table
}

/// A row for each key of `schema`, and for the keys below it. References point into `root`.
fn rows(root: &Value, schema: &Value, prefix: &str, depth: usize) -> Vec<Row> {
    let mut found = Vec::new();
    for (key, declared) in schema["properties"].as_object().into_iter().flatten() {
        let property = resolve(root, declared);
        let name = format!("{prefix}{key}");
        let mut kind = type_in_words(property);
        if items_of(&schema["required"])
            .iter()
            .any(|required| required == key)
        {
            kind += "; required";
        }
        let description = declared["description"]
            .as_str()
            .or(property["description"].as_str());
        found.push(Row {
            name: name.clone(),
            kind,
            meaning: description.unwrap_or_default().to_owned(),
        });
        if depth == MAX_DEPTH {
            continue;
        }
        let mut children = vec![
            (".", property),
            (".NAME.", &property["additionalProperties"]),
        ];
        // A list inside a list repeats one that is at the top.
        if !prefix.contains("[]") {
            children.push(("[].", &property["items"]));
        }
        for (separator, child) in children {
            let prefix = format!("{name}{separator}");
            found.extend(rows(root, resolve(root, child), &prefix, depth + 1));
        }
    }
    found
}

/// What a reference, or an optional one, stands for.
fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    schema["$ref"]
        .as_str()
        .and_then(|reference| root.pointer(reference.strip_prefix('#')?))
        .unwrap_or(schema)
}

/// The words that a property allows, or else its type.
fn type_in_words(property: &Value) -> String {
    let mut choices: Vec<_> = items_of(&property["enum"]).iter().collect();
    // An enum with documented variants becomes a `oneOf`.
    for variant in items_of(&property["oneOf"]) {
        match variant["enum"].as_array() {
            Some(words) => choices.extend(words),
            None => choices.push(&variant["const"]),
        }
    }
    let words: Vec<_> = choices
        .into_iter()
        .filter_map(Value::as_str)
        .map(|word| format!("`{word}`"))
        .collect();
    if !words.is_empty() {
        return words.join(", ");
    }
    let main_type = property["type"].get(0).unwrap_or(&property["type"]);
    main_type.as_str().unwrap_or("any").to_owned()
}

/// Empty for what is not a list.
fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
