//! tox's environments and nox's sessions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::definitions::{Definitions, with_mask_written_out};
use crate::base::types::text::pattern;

/// Stands for each environment that has no section of its own, such as `py312`.
pub const ANY_ENVIRONMENT: &str = "py";

/// As in `lint,style: flake8`.
static FACTORS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([\w!{},.-]+):\s+(.*)$"));
static POSARGS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{posargs:?([^{}]*)\}"));
static INTERPRETER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{env_?python\}"));
static FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^@(?:\w+\.)?session\b((?s:.*?))^def (\w+)\((?s:.*?):[ \t]*\n((?:(?:[ \t].*)?\n)*)",
    )
});
static SESSION_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bname\s*=\s*["']([^"']+)"#));
static RUN_CALL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\.(run|notify)\(((?:[^()]|\([^()]*\))*)\)"));
static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]*)"|'([^']*)'"#));
static KEYWORD_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s),\s*\w+\s*=.*"));

pub fn tox(file: &str, text: &str) -> Definitions {
    let document: Value = toml::from_str(text).unwrap_or_default();
    let table = match file {
        "tox.ini" => return tox_ini(text),
        "tox.toml" => &document,
        _ => &document["tool"]["tox"],
    };
    if let Some(ini) = table["legacy_tox_ini"].as_str() {
        return tox_ini(ini);
    }
    let mut scripts = BTreeMap::new();
    let named = table["env"].as_object().into_iter().flatten();
    let named = named.map(|(name, environment)| (name.as_str(), environment));
    for (name, environment) in named.chain([(ANY_ENVIRONMENT, &table["env_run_base"])]) {
        let commands = environment["commands"].as_array().into_iter().flatten();
        let lines: Vec<_> = commands.map(toml_command).collect();
        if !lines.is_empty() {
            scripts.insert(name.to_owned(), plain(&lines.join("\n")));
        }
    }
    with_all_as_defaults(scripts)
}

/// A table among the words stands for the caller's arguments.
fn toml_command(command: &Value) -> String {
    let words = command.as_array().into_iter().flatten();
    shlex::try_join(words.filter_map(Value::as_str)).unwrap_or_default()
}

fn tox_ini(text: &str) -> Definitions {
    let mut scripts: BTreeMap<String, String> = BTreeMap::new();
    let mut environments = Vec::new();
    let mut is_in_commands = false;
    for line in text.replace("\\\n", " ").lines() {
        let mut command = line.trim();
        if let Some(section) = line.strip_prefix('[') {
            environments = match section.trim_end().trim_end_matches(']').split_once(':') {
                Some(("testenv", names)) => names_in(names),
                None if section.starts_with("testenv]") => vec![ANY_ENVIRONMENT.to_owned()],
                _ => Vec::new(),
            };
            is_in_commands = false;
        } else if let Some((key, value)) = line
            .split_once('=')
            .filter(|_| !line.starts_with([' ', '\t', '#']))
        {
            is_in_commands = key.trim().to_lowercase().starts_with("commands");
            command = value.trim();
        }
        if !is_in_commands || command.is_empty() || command.starts_with(['#', ';']) {
            continue;
        }
        let (owners, command) = match FACTORS.captures(command) {
            Some(found)
                if environments == [ANY_ENVIRONMENT] && !found[1].starts_with(['!', 'p']) =>
            {
                (names_in(&found[1]), found[2].to_owned())
            }
            Some(found) => (environments.clone(), found[2].to_owned()),
            None => (environments.clone(), command.to_owned()),
        };
        for owner in owners {
            *scripts.entry(owner).or_default() += &format!("{}\n", plain(&command));
        }
    }
    with_all_as_defaults(scripts)
}

/// Of a generated name such as `py{38,39}-mypy`, the first.
fn names_in(list: &str) -> Vec<String> {
    static ALTERNATIVES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{([^,{}]*)[^{}]*\}"));
    let list = ALTERNATIVES.replace_all(list, "$1");
    list.split(',').map(|name| name.trim().to_owned()).collect()
}

fn plain(command: &str) -> String {
    let command = POSARGS.replace_all(command, "$1");
    with_mask_written_out(&INTERPRETER.replace_all(&command, "python"))
}

/// Only the literal arguments of `session.run` are read.
pub fn nox(text: &str) -> Definitions {
    let mut scripts = BTreeMap::new();
    for function in FUNCTION.captures_iter(&format!("{text}\n")) {
        let renamed = SESSION_NAME.captures(&function[1]);
        let name = renamed.as_ref().map_or(&function[2], |found| &found[1]);
        let calls = RUN_CALL.captures_iter(&function[3]);
        let lines: Vec<_> = calls.map(|call| nox_command(&call[1], &call[2])).collect();
        scripts.insert(name.to_owned(), lines.join("\n"));
    }
    with_all_as_defaults(scripts)
}

fn nox_command(method: &str, arguments: &str) -> String {
    let positional = KEYWORD_ARGUMENT.replace(arguments, "");
    let strings = STRING.captures_iter(&positional);
    let words = strings.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let command = shlex::try_join(words).unwrap_or_default();
    match method {
        "notify" => format!("nox -s {command}"),
        _ => command,
    }
}

/// Which of them a bare call runs depends on the machine and on plug-ins.
fn with_all_as_defaults(scripts: BTreeMap<String, String>) -> Definitions {
    Definitions {
        defaults: scripts.keys().cloned().collect(),
        scripts,
        ..Definitions::default()
    }
}
