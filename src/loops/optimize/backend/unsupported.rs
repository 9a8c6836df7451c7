//! What a task may need that the embedded backend, or its agent, does not give it. Such a task would
//! run in another world than its author's, so its score would say nothing of the skill.

use super::agents::Agent;
use crate::base::types::text;
use crate::loops::optimize::evals::Eval;
use crate::loops::optimize::pack::{Phase, Task};
use crate::loops::optimize::soundness::USE_HARBOR;

const COMPOSE_FILES: [&str; 4] = [
    "docker-compose.yaml",
    "docker-compose.yml",
    "compose.yaml",
    "compose.yml",
];
const USE_A_CODING_AGENT: &str = "Use the agent claude-code or codex.";

/// The cause and its remedy.
pub fn need_of(task: &Task, agent: Agent) -> Option<(String, &'static str)> {
    match &task.eval {
        Some(eval) => Some((need_of_eval(eval, agent)?.to_owned(), USE_A_CODING_AGENT)),
        None => {
            let setting = ignored_setting(task)?;
            let cause = format!("it needs {setting}, which the embedded backend ignores");
            Some((cause, USE_HARBOR))
        }
    }
}

fn need_of_eval(eval: &Eval, agent: Agent) -> Option<&'static str> {
    let mut contracts = eval.contracts.iter();
    let is_about_tools = contracts.any(|check| check.is_about_tools());
    let mut files = eval.files.0.values();
    match agent {
        _ if agent.is_a_coding_client() => None,
        _ if is_about_tools => Some("a contract is about tools, and this agent reports none"),
        Agent::Chat => files
            .any(|file| text::decode_strictly(&file.data).is_none())
            .then_some("an input file is not text, and a chat takes nothing else"),
        _ => eval
            .should_trigger
            .map(|_| "this agent does not show whether it loads a skill"),
    }
}

fn ignored_setting(task: &Task) -> Option<String> {
    let settings = &task.settings;
    let tables: [(&str, &Phase, &[&str]); 3] = [
        (
            "environment",
            &settings.environment,
            &["skills_dir", "mcp_servers", "healthcheck", "gpus"],
        ),
        ("agent", &settings.agent, &["user"]),
        (
            "verifier",
            &settings.verifier,
            &["user", "environment", "environment_mode", "collect"],
        ),
    ];
    for (table, phase, keys) in tables {
        let is_set = |key: &&&str| phase.unread.get(**key).is_some_and(asks_for_something);
        if let Some(key) = keys.iter().find(is_set) {
            return Some(format!("`{table}.{key}`"));
        }
    }
    let mut files = COMPOSE_FILES
        .iter()
        .map(|name| format!("environment/{name}"));
    files.find(|file| task.folder.join(file).exists())
}

/// Harbor's own template spells out the defaults.
fn asks_for_something(value: &toml::Value) -> bool {
    match value {
        toml::Value::Array(items) => !items.is_empty(),
        toml::Value::Table(keys) => !keys.is_empty(),
        toml::Value::Integer(number) => *number != 0,
        toml::Value::String(word) => !["", "root", "shared"].contains(&word.as_str()),
        _ => true,
    }
}
