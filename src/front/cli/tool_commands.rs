//! The commands that are derived from the tools' input schemas.
//!
//! Each property of a schema becomes a flag or a positional argument. A tool that has an `action`
//! gets a subcommand for each action instead. A parsed command line is turned back into the JSON
//! arguments that an MCP client would send, so that both fronts make the same call.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Value, json};

use super::subcommands::{ACTION_COMMANDS, COMMAND_GROUPS};
use super::terminal::Terminal;
use super::{output, watch};
use crate::base::types::{Problem, Result};
use crate::base::workspace::Workspace;
use crate::engine::tool::{Exit, Object, Tool};
use crate::front::catalogue::{self, Audience, Frontend, required_names};

/// The CLI always waits to the end, has `--json` for the format, and a command for each action.
const NOT_FLAGS: &[&str] = &["wait_seconds", "format", "action"];
const WATCHED_TOOL: &str = "run_tests";

pub fn add_to(mut cli: Command) -> Command {
    let tools = catalogue::tools();
    for tool in &tools {
        let is_grouped = COMMAND_GROUPS
            .iter()
            .any(|(group, _)| tool.command[0] == *group);
        if !is_grouped {
            cli = cli.subcommands(commands_of(tool));
        }
    }
    for &(group, about) in COMMAND_GROUPS {
        let members = tools.iter().filter(|tool| tool.command[0] == group);
        let command = Command::new(group)
            .about(about)
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(members.flat_map(commands_of));
        cli = cli.subcommand(command);
    }
    cli
}

/// One command for each of the tool's actions, or else one for the tool.
fn commands_of(tool: &Tool) -> Vec<Command> {
    let actions: Vec<_> = ACTION_COMMANDS
        .iter()
        .filter(|action| tool.command == [action.words[0]])
        .collect();
    if actions.is_empty() {
        return vec![command(tool, &[])];
    }
    let mut commands = Vec::new();
    for action in &actions {
        let of_other_actions: Vec<_> = actions
            .iter()
            .flat_map(|other| other.own_arguments)
            .filter(|name| !action.own_arguments.contains(name))
            .copied()
            .collect();
        let [_, name] = action.words;
        commands.push(
            command(tool, &of_other_actions)
                .name(name)
                .about(action.about),
        );
    }
    commands
}

fn command(tool: &Tool, left_out: &[&str]) -> Command {
    let name = *tool.command.last().expect("every tool has a command");
    let first_sentence = tool.description.split(". ").next().unwrap_or_default();
    let mut command = Command::new(name)
        .about(first_sentence.trim_end_matches('.'))
        .long_about(tool.description);
    let schema = tool.command_schema();
    for (name, property) in properties(&schema) {
        if !left_out.contains(&name.as_str()) {
            let is_required = required_names(&schema).any(|required| required == name);
            command = command.arg(argument(tool, name, property).required(is_required));
        }
    }
    if tool.name == WATCHED_TOOL {
        let help = "Keep running: after each edit, run the tests that it reaches";
        command = command.arg(
            Arg::new("watch")
                .long("watch")
                .action(ArgAction::SetTrue)
                .help(help),
        );
    }
    let json_flag = Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print the result as JSON");
    command.arg(json_flag)
}

fn argument(tool: &Tool, name: &str, property: &Value) -> Arg {
    let help = property["description"].as_str().unwrap_or_default();
    let mut argument = Arg::new(name.to_owned()).help(help.trim_end_matches('.').to_owned());
    if !tool.positional.contains(&name) {
        argument = argument.long(flag(name));
    }
    if let Some(choices) = property["enum"].as_array() {
        let words = choices.iter().filter_map(Value::as_str).map(str::to_owned);
        argument = argument.value_parser(PossibleValuesParser::new(words));
    }
    match property["type"].as_str() {
        Some("boolean") => argument.action(ArgAction::SetTrue),
        Some("array") => argument
            .action(ArgAction::Append)
            .value_name(name.to_uppercase()),
        _ => argument.value_name(name.to_uppercase()),
    }
}

fn properties(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.filter(|(name, _)| !NOT_FLAGS.contains(&name.as_str()))
}

fn flag(name: &str) -> String {
    name.replace('_', "-")
}

pub fn run(workspace: &Workspace, mut matches: &ArgMatches) -> Result<Exit> {
    let mut words = Vec::new();
    while let Some((word, inner)) = matches.subcommand() {
        words.push(word);
        matches = inner;
    }
    let tool = tool_for(&words)?;
    let mut arguments = given_arguments(&tool, matches);
    if let Some(&action) = words.get(tool.command.len()) {
        arguments.insert("action".to_owned(), action.into());
    }
    if matches.get_flag("json") {
        arguments.insert("format".to_owned(), "json".into());
    }
    let terminal = Terminal::new().map_err(Problem::internal)?;
    let call = |arguments| call_and_print(workspace, &terminal, &tool, arguments);
    if tool.name == WATCHED_TOOL && matches.get_flag("watch") {
        watch::watch(workspace, &terminal, arguments, call)
    } else {
        call(arguments)
    }
}

fn call_and_print(
    workspace: &Workspace,
    terminal: &Terminal,
    tool: &Tool,
    arguments: Object,
) -> Result<Exit> {
    let as_json = arguments.contains_key("format");
    let front = Frontend {
        workspace,
        caller: terminal,
        default_wait: None,
        audience: Audience::Person,
        format_call: format_command,
    };
    let answer = tool.call(&front, arguments);
    terminal.clear_progress();
    if as_json && let Err(problem) = &answer {
        output::json(&json!({"error": problem}));
    }
    let answer = answer?;
    output::answer(&answer);
    Ok(answer.exit)
}

/// The longest command wins: `cycle approve` is a tool of its own, and `cycle start` an action.
fn tool_for(words: &[&str]) -> Result<Tool> {
    catalogue::tools()
        .into_iter()
        .filter(|tool| words.starts_with(tool.command))
        .max_by_key(|tool| tool.command.len())
        .ok_or_else(|| Problem::internal(format!("no tool has the command {words:?}")))
}

fn given_arguments(tool: &Tool, matches: &ArgMatches) -> Object {
    let mut arguments = Object::new();
    for (name, property) in properties(&tool.command_schema()) {
        if let Some(value) = given_value(matches, name, property) {
            arguments.insert(name.clone(), value);
        }
    }
    arguments
}

/// Values stay text here. The tool converts and checks them, as it does for a client's.
fn given_value(matches: &ArgMatches, name: &str, property: &Value) -> Option<Value> {
    // An action's command lacks the arguments of the other actions, and clap panics when asked for one.
    if !matches.ids().any(|id| id == name) {
        return None;
    }
    match property["type"].as_str() {
        Some("boolean") => matches.get_flag(name).then_some(Value::Bool(true)),
        Some("array") => Some(matches.get_many::<String>(name)?.cloned().collect()),
        _ => Some(matches.get_one::<String>(name)?.clone().into()),
    }
}

/// A tool call as a command line.
fn format_command(tool: &str, arguments: Value) -> String {
    let Some(tool) = catalogue::tools()
        .into_iter()
        .find(|known| known.name == tool)
    else {
        return tool.to_owned();
    };
    let mut words = vec![format!("testloop {}", tool.command.join(" "))];
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let text = match value {
            Value::String(text) => shlex::try_quote(text).unwrap_or_default().into_owned(),
            other => other.to_string(),
        };
        let word = if name == "format" {
            "--json".to_owned()
        } else if tool.positional.contains(&name.as_str()) {
            text
        } else if value.is_boolean() {
            format!("--{}", flag(name))
        } else {
            format!("--{} {text}", flag(name))
        };
        words.push(word);
    }
    format!("`{}`", words.join(" "))
}
