//! Registers `testloop hook` in a client's JSON file, and takes it out again.

use jsonc_parser::cst::{CstArray, CstNode, CstObject};
use serde_json::{Value, json};

use super::Client;
use super::json::{is_empty, parse, to_input, top_object};
use crate::front::hooks::codecs::{self, Point};

const TIMEOUT_SECONDS: u64 = 30;
/// The commands that an install writes have this.
const OWN_WORDS: &str = " hook --client ";
/// Claude Code's name for all the tools of the server.
const OWN_TOOLS: &str = "mcp__testloop";

pub fn has_hooks(text: &str) -> bool {
    text.lines().any(is_own)
}

fn is_own(command: &str) -> bool {
    command
        .split_once(OWN_WORDS)
        .is_some_and(|(program, _)| program.contains("testloop"))
}

/// Hooks that are there already stay where they are, and only their command changes.
pub fn with_hooks(text: &str, client: Client, program: &str) -> Result<String, String> {
    let Some(codec) = codecs::of(client) else {
        return Ok(text.to_owned());
    };
    let root = parse(text)?;
    let top = top_object(&root)?;
    if client.lists_hooks_flat() && top.get("version").is_none() {
        top.append("version", to_input(&json!(1)));
    }
    let command = command(client, program)?;
    for (point, event) in codec.events {
        let entries = top
            .object_value_or_create("hooks")
            .and_then(|events| events.array_value_or_create(event))
            .ok_or_else(|| format!("`hooks` is not an object, or its `{event}` is not a list"))?;
        let present = own_handlers(&entries);
        for property in present.iter().filter_map(|handler| handler.get("command")) {
            property.set_value(command.as_str().into());
        }
        if present.is_empty() {
            let is_for_tools = matches!(point, Point::BeforeTool | Point::AfterTool);
            entries.append(to_input(&entry(
                client,
                &command,
                is_for_tools.then(|| codec.matcher()),
            )));
        }
    }
    Ok(root.to_string())
}

/// A teammate may lack the binary, or have one that does not know the flag. Neither may block an agent.
fn command(client: Client, program: &str) -> Result<String, String> {
    let program = shlex::try_quote(program).map_err(|error| error.to_string())?;
    // The two share a file.
    let client = if client == Client::VsCode {
        Client::Copilot
    } else {
        client
    };
    Ok(format!("{program}{OWN_WORDS}{client} 2>/dev/null || true"))
}

fn entry(client: Client, command: &str, matcher: Option<String>) -> Value {
    let timeout = if client == Client::Gemini {
        TIMEOUT_SECONDS * 1000
    } else {
        TIMEOUT_SECONDS
    };
    let handler = json!({"type": "command", "command": command, "timeout": timeout});
    let mut entry = if client.lists_hooks_flat() {
        handler
    } else {
        json!({"hooks": [handler]})
    };
    if let Some(matcher) = matcher {
        entry["matcher"] = matcher.into();
    }
    entry
}

pub fn without_hooks(text: &str) -> Result<String, String> {
    if !has_hooks(text) {
        return Ok(text.to_owned());
    }
    let root = parse(text)?;
    let top = top_object(&root)?;
    for event in top
        .object_value("hooks")
        .iter()
        .flat_map(CstObject::properties)
    {
        let Some(entries) = event
            .array_value()
            .filter(|entries| !own_handlers(entries).is_empty())
        else {
            continue;
        };
        for entry in entries.elements().iter().filter_map(CstNode::as_object) {
            let own = entry
                .array_value("hooks")
                .map(|group| (own_handlers(&group), group));
            match own {
                Some((own, group)) if own.len() < group.elements().len() => {
                    own.into_iter().for_each(CstObject::remove)
                }
                Some((own, _)) if !own.is_empty() => entry.remove(),
                None if is_own_handler(&entry) => entry.remove(),
                _ => {}
            }
        }
        if is_empty(&entries) {
            event.remove();
        }
    }
    remove_if_empty(&top, "hooks");
    if top.properties().len() == 1
        && let Some(version) = top.get("version")
    {
        version.remove();
    }
    Ok(root.to_string())
}

/// Among an event's entries, which are handlers or groups of them.
fn own_handlers(entries: &CstArray) -> Vec<CstObject> {
    let entries = entries.elements();
    let handlers = entries
        .iter()
        .filter_map(CstNode::as_object)
        .flat_map(|entry| match entry.array_value("hooks") {
            Some(group) => own_handlers(&group),
            None => Vec::from_iter(is_own_handler(&entry).then_some(entry)),
        });
    handlers.collect()
}

fn is_own_handler(handler: &CstObject) -> bool {
    handler
        .get("command")
        .is_some_and(|command| is_own(&command.to_string()))
}

/// Claude Code keeps its approvals beside its hooks.
pub fn with_approval(text: &str) -> Result<String, String> {
    let root = parse(text)?;
    let allowed = top_object(&root)?
        .object_value_or_create("permissions")
        .and_then(|permissions| permissions.array_value_or_create("allow"))
        .ok_or("`permissions` is not an object, or its `allow` is not a list")?;
    if own_approval(&allowed).is_none() {
        allowed.append(OWN_TOOLS.into());
    }
    Ok(root.to_string())
}

pub fn without_approval(text: &str) -> Result<String, String> {
    if !text.contains(OWN_TOOLS) {
        return Ok(text.to_owned());
    }
    let root = parse(text)?;
    let top = top_object(&root)?;
    if let Some(permissions) = top.object_value("permissions")
        && let Some(own) = permissions
            .array_value("allow")
            .and_then(|allowed| own_approval(&allowed))
    {
        own.remove();
        remove_if_empty(&permissions, "allow");
        remove_if_empty(&top, "permissions");
    }
    Ok(root.to_string())
}

fn own_approval(allowed: &CstArray) -> Option<CstNode> {
    let mut rules = allowed.elements().into_iter();
    rules.find(|rule| rule.to_string().trim_matches('"') == OWN_TOOLS)
}

fn remove_if_empty(object: &CstObject, key: &str) {
    if let Some(property) = object
        .get(key)
        .filter(|own| own.value().is_some_and(|value| is_empty(&value)))
    {
        property.remove();
    }
}
