//! The reference page, made from the same schemas that clients get.

use serde_json::Value;

use super::schema::config_schemas;
use super::{Offer, tools};

/// These mean the same for every tool that has them.
const COMMON: &[&str] = &["format", "limit", "offset", "wait_seconds"];

pub fn reference() -> String {
    let mut page = "# Reference\n\nGenerated from the schemas by `testloop schemas`. Result fields are in [`schemas/`](../schemas).\n\n\
        ## Tools\n\nEach also takes `format`. Those that start a job take `wait_seconds`, and those with lists `offset` and `limit`: \
        see [Server](server.md).\n"
        .to_owned();
    for tool in tools() {
        let command = format!("`testloop {}`", tool.command.join(" "));
        let title = if tool.offer == Offer::CliOnly {
            command
        } else {
            format!("{} ({command})", tool.name)
        };
        let (schema, offered) = (Value::from(tool.command_schema()), tool.input_schema());
        let mut rows = rows(&schema, &schema, "", 0);
        rows.retain(|[name, ..]| !COMMON.contains(&name.as_str()));
        for [_, _, meaning] in rows
            .iter_mut()
            .filter(|[name, ..]| offered["properties"].get(name).is_none())
        {
            *meaning += " Command line only.";
        }
        page += &format!(
            "\n### {title}\n\n{}\n{}",
            tool.description,
            table("Argument", &rows)
        );
    }
    page += "\n## Files\n";
    for (file, schema) in config_schemas() {
        page += &format!(
            "\n### {file}\n{}",
            table("Key", &rows(&schema, &schema, "", 0))
        );
    }
    page
}

fn table(title: &str, rows: &[[String; 3]]) -> String {
    let row = |[name, kind, meaning]: &[String; 3]| {
        format!(
            "| `{name}` | {kind} | {} |\n",
            meaning.replace('\n', " ").replace('|', "\\|")
        )
    };
    if rows.is_empty() {
        String::new()
    } else {
        format!(
            "\n| {title} | Type | Meaning |\n|---|---|---|\n{}",
            rows.iter().map(row).collect::<String>()
        )
    }
}

/// What a reference, or an optional one, stands for.
fn resolved<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    schema["$ref"]
        .as_str()
        .and_then(|pointer| root.pointer(&pointer[1..]))
        .unwrap_or(schema)
}

/// A name, a type and a meaning for each key, and for the keys below it.
fn rows(root: &Value, schema: &Value, prefix: &str, depth: usize) -> Vec<[String; 3]> {
    let mut found = Vec::new();
    for (name, declared) in schema["properties"].as_object().into_iter().flatten() {
        let own = resolved(root, declared);
        let options = own["oneOf"].as_array().into_iter().flatten();
        let words = options.flat_map(|it| {
            it["enum"]
                .as_array()
                .map_or(std::slice::from_ref(&it["const"]), Vec::as_slice)
        });
        let words: Vec<_> = own["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(words)
            .filter_map(Value::as_str)
            .map(|it| format!("`{it}`"))
            .collect();
        let kind = own["type"]
            .get(0)
            .unwrap_or(&own["type"])
            .as_str()
            .unwrap_or("any");
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|names| names.contains(&name.as_str().into()));
        let kind = format!(
            "{}{}",
            if words.is_empty() {
                kind.to_owned()
            } else {
                words.join(", ")
            },
            if is_required { "; required" } else { "" }
        );
        let meaning = declared["description"]
            .as_str()
            .or(own["description"].as_str())
            .unwrap_or_default();
        found.push([format!("{prefix}{name}"), kind, meaning.to_owned()]);
        let inner = [
            (".", own),
            (".NAME.", &own["additionalProperties"]),
            ("[].", &own["items"]),
        ];
        // A list inside a list repeats one that is at the top.
        for (joint, inner) in inner
            .into_iter()
            .filter(|(joint, _)| depth < 3 && !(prefix.contains("[]") && joint.contains("[]")))
        {
            found.extend(rows(
                root,
                resolved(root, inner),
                &format!("{prefix}{name}{joint}"),
                depth + 1,
            ));
        }
    }
    found
}
