//! Each client's file of MCP servers, and edits to it that keep all else as it is.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use crate::model::word_enum;

const SERVER: &str = "testloop";
/// Well above a call's default wait, so that a longer `wait_seconds` works too.
const CALL_SECONDS: u64 = 900;
/// Codex withholds all but a few variables, and runners are found by these.
const FORWARDED: &[&str] = &[
    "CARGO_HOME",
    "GOPATH",
    "JAVA_HOME",
    "RUSTUP_HOME",
    "VIRTUAL_ENV",
];

word_enum!(Client {
    ClaudeCode = "claude-code",
    Codex = "codex",
    Cursor = "cursor",
    VsCode = "vscode",
    Gemini = "gemini",
});

impl Client {
    /// Its file of servers and its folder of skills, from the project root, and that file's section.
    pub fn places(self) -> [&'static str; 3] {
        match self {
            Self::ClaudeCode => [".mcp.json", ".claude/skills", "mcpServers"],
            Self::Codex => [".codex/config.toml", ".agents/skills", "mcp_servers"],
            Self::Cursor => [".cursor/mcp.json", ".cursor/skills", "mcpServers"],
            Self::VsCode => [".vscode/mcp.json", ".github/skills", "servers"],
            Self::Gemini => [".gemini/settings.json", ".gemini/skills", "mcpServers"],
        }
    }

    fn entry(self, program: &str) -> Value {
        // Editors do not start a server in the project's folder.
        let rooted = ["serve", "--root", "${workspaceFolder}"];
        match self {
            Self::ClaudeCode => {
                json!({"type": "stdio", "command": program, "args": ["serve"], "timeout": CALL_SECONDS * 1000})
            }
            Self::Codex => {
                json!({"command": program, "args": ["serve"], "startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS, "env_vars": FORWARDED})
            }
            Self::Cursor => json!({"command": program, "args": rooted}),
            Self::VsCode => json!({"type": "stdio", "command": program, "args": rooted}),
            Self::Gemini => {
                json!({"command": program, "args": ["serve"], "timeout": CALL_SECONDS * 1000})
            }
        }
    }

    /// The file with the server in it, or with `None`, without. In an entry that is there already,
    /// only the path to testloop changes. The result is empty when nothing is left.
    pub fn edited(self, text: &str, program: Option<&str>) -> Result<String, String> {
        let (mark, text) = text
            .strip_prefix('\u{feff}')
            .map_or(("", text), |rest| ("\u{feff}", rest));
        let entry = program.map(|program| self.entry(program));
        let entry = entry.as_ref().and_then(Value::as_object);
        let edit = if self == Self::Codex {
            edit_toml
        } else {
            edit_json
        };
        let edited = edit(text, self.places()[2], entry)?;
        let is_empty = ["", "{}"].contains(&edited.split_whitespace().collect::<String>().as_str());
        Ok(if is_empty {
            String::new()
        } else {
            format!("{mark}{edited}")
        })
    }
}

type Entry = serde_json::Map<String, Value>;
const REMOTE: &str = "its `testloop` entry names a URL";

/// Any other program is the user's own wrapper.
fn is_ours(program: &str) -> bool {
    program.trim_matches('"').rsplit('/').next() == Some(SERVER)
}

fn edit_json(text: &str, section: &str, entry: Option<&Entry>) -> Result<String, String> {
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    let root =
        CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| error.to_string())?;
    let top = root
        .object_value_or_create()
        .ok_or("it is not a JSON object")?;
    let Some(entry) = entry else {
        if let Some((servers, own)) = top
            .object_value(section)
            .and_then(|it| Some((it.clone(), it.get(SERVER)?)))
        {
            if own
                .object_value()
                .is_some_and(|it| it.get("url").or(it.get("httpUrl")).is_some())
            {
                return Err(REMOTE.to_owned());
            }
            own.remove();
            let is_bare = servers.to_string().split_whitespace().collect::<String>() == "{}";
            top.get(section)
                .filter(|_| is_bare)
                .into_iter()
                .for_each(|section| section.remove());
        }
        return Ok(root.to_string());
    };
    let own = top
        .object_value_or_create(section)
        .and_then(|servers| servers.object_value_or_create(SERVER));
    let own = own.ok_or(format!("`{section}` or its `{SERVER}` is not an object"))?;
    if own.get("url").or(own.get("httpUrl")).is_some() {
        return Err(REMOTE.to_owned());
    }
    for (key, value) in entry {
        match own.get(key) {
            None => _ = own.append(key, json_input(value)),
            Some(present)
                if key == "command"
                    && present.value().is_some_and(|it| is_ours(&it.to_string())) =>
            {
                present.set_value(json_input(value))
            }
            Some(_) => {}
        }
    }
    Ok(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        number => CstInputValue::Number(number.to_string()),
    }
}

fn edit_toml(text: &str, section: &str, entry: Option<&Entry>) -> Result<String, String> {
    let mut document: DocumentMut = text
        .parse()
        .map_err(|error: toml_edit::TomlError| error.to_string())?;
    let not_a_table = || format!("`{section}` or its `{SERVER}` is not a table");
    if let Some(entry) = entry {
        // Comments at the end of the file stay above what is added.
        let mut own = Table::new();
        if document.get(section).is_none() {
            let trailing = document.trailing().as_str().unwrap_or_default().to_owned();
            own.decor_mut().set_prefix(if text.is_empty() {
                trailing
            } else {
                trailing + "\n"
            });
            document.set_trailing("");
        }
        let mut servers = Table::new();
        servers.set_implicit(true);
        let servers = document
            .entry(section)
            .or_insert(servers.into())
            .as_table_like_mut()
            .ok_or_else(not_a_table)?;
        if !servers.contains_key(SERVER) {
            servers.insert(SERVER, own.into());
        }
        let own = servers
            .get_mut(SERVER)
            .and_then(Item::as_table_like_mut)
            .ok_or_else(not_a_table)?;
        if own.contains_key("url") {
            return Err(REMOTE.to_owned());
        }
        for (key, value) in entry {
            match own.get_mut(key).and_then(Item::as_value_mut) {
                None => _ = own.insert(key, toml_edit::value(toml_input(value))),
                Some(present)
                    if key == "command"
                        && present
                            .as_str()
                            .is_some_and(|it| is_ours(it) && value != it) =>
                {
                    let comments = present.decor().clone();
                    *present = toml_input(value);
                    *present.decor_mut() = comments;
                }
                Some(_) => {}
            }
        }
    } else if let Some(own) = document
        .get_mut(section)
        .and_then(|it| it.as_table_like_mut()?.remove(SERVER))
    {
        if own.get("url").is_some() {
            return Err(REMOTE.to_owned());
        }
        // The comments above the entry are the user's.
        let above = own
            .as_table()
            .and_then(|it| it.decor().prefix()?.as_str())
            .unwrap_or_default();
        let trailing = format!(
            "{}{}",
            above.strip_suffix('\n').unwrap_or(above),
            document.trailing().as_str().unwrap_or_default()
        );
        document.set_trailing(trailing);
    }
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

fn toml_input(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_input).collect(),
        number => number.as_i64().unwrap_or_default().into(),
    }
}
