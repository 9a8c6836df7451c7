//! Edits a TOML file of servers, keeping its comments, layout and line endings.

use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike, TomlError};

use super::{FORMER_TIMEOUT_SECONDS, REMOTE_ENTRY, SERVER, is_testloop};
use crate::engine::tool::Object;

pub fn with_entry(text: &str, section: &str, entry: &Object) -> Result<String, String> {
    let mut document = parse(text)?;
    let present = find_or_add_entry(&mut document, section, text.is_empty())
        .ok_or_else(|| format!("`{section}` or its `{SERVER}` is not a table"))?;
    if present.contains_key("url") {
        return Err(REMOTE_ENTRY.to_owned());
    }
    for (key, value) in entry {
        let Some(old) = present.get_mut(key).and_then(Item::as_value_mut) else {
            present.insert(key, toml_edit::value(to_toml(value)));
            continue;
        };
        let names_another_testloop = old
            .as_str()
            .is_some_and(|program| is_testloop(program) && value != program);
        let is_former_limit =
            key == "tool_timeout_sec" && old.as_integer() == Some(FORMER_TIMEOUT_SECONDS as i64);
        if let Some(names) = old.as_array_mut().filter(|_| key == "env_vars") {
            for name in value
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
            {
                if names.iter().all(|own| own.as_str() != Some(name)) {
                    names.push(name);
                }
            }
        } else if key == "command" && names_another_testloop || is_former_limit {
            let comments = old.decor().clone();
            *old = to_toml(value);
            *old.decor_mut() = comments;
        }
    }
    Ok(render(&document, text))
}

pub fn without_entry(text: &str, section: &str) -> Result<String, String> {
    let mut document = parse(text)?;
    let servers = document.get_mut(section).and_then(Item::as_table_like_mut);
    if let Some(entry) = servers.and_then(|servers| servers.remove(SERVER)) {
        if entry.get("url").is_some() {
            return Err(REMOTE_ENTRY.to_owned());
        }
        // The comments above the entry are the user's. The blank line after them is not.
        let above = entry
            .as_table()
            .and_then(|table| table.decor().prefix()?.as_str())
            .unwrap_or_default();
        let comments = above.strip_suffix('\n').unwrap_or(above);
        let trailing = format!("{comments}{}", trailing_text(&document));
        document.set_trailing(trailing);
    }
    Ok(render(&document, text))
}

/// `None` when something other than a table is in the way.
fn find_or_add_entry<'a>(
    document: &'a mut DocumentMut,
    section: &str,
    is_new_file: bool,
) -> Option<&'a mut dyn TableLike> {
    let mut new_entry = Table::new();
    if document.get(section).is_none() {
        // Comments at the end of the file stay above what is added.
        let mut above = trailing_text(document).to_owned();
        if !is_new_file {
            above.push('\n');
        }
        new_entry.decor_mut().set_prefix(above);
        document.set_trailing("");
    }
    let mut new_section = Table::new();
    new_section.set_implicit(true);
    let servers = document
        .entry(section)
        .or_insert(new_section.into())
        .as_table_like_mut()?;
    if !servers.contains_key(SERVER) {
        servers.insert(SERVER, new_entry.into());
    }
    servers.get_mut(SERVER)?.as_table_like_mut()
}

fn parse(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: TomlError| error.to_string())
}

fn trailing_text(document: &DocumentMut) -> &str {
    document.trailing().as_str().unwrap_or_default()
}

/// toml_edit writes Unix line endings, whatever it read.
fn render(document: &DocumentMut, original: &str) -> String {
    let edited = document.to_string();
    if original.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    }
}

/// An entry holds only strings, lists and whole numbers.
fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        number => number.as_i64().unwrap_or_default().into(),
    }
}
