//! The commands that are derived from the tools' input schemas.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::print;
use crate::catalogue::{self, Front, Object, Tool};
use crate::jobs::Caller;
use crate::model::{Problem, Progress, Result};
use crate::report::Exit;
use crate::workspace::Workspace;

/// The CLI always waits to the end, has `--json` for the format, and a command for each action.
const NOT_FLAGS: &[&str] = &["wait_seconds", "format", "action"];

pub fn add_to(cli: Command) -> Command {
    let tools = catalogue::tools();
    let mut commands = Vec::new();
    for tool in &tools {
        let actions = catalogue::ACTION_COMMANDS
            .iter()
            .filter(|it| tool.command == &it.0[..1]);
        let special: Vec<_> = actions.clone().flat_map(|it| it.2).collect();
        if actions.clone().next().is_none() {
            commands.push((tool.command, command(tool, |_| true)));
        }
        for (words, about, own) in actions {
            let takes = |name: &str| own.contains(&name) || !special.contains(&&name);
            commands.push((
                &words[..],
                command(tool, takes).name(words[1]).about(*about),
            ));
        }
    }
    let commands_in = |group: &[&str]| -> Vec<_> {
        let members = commands
            .iter()
            .filter(|(words, _)| words[..words.len() - 1] == *group);
        members.map(|(_, command)| command.clone()).collect()
    };
    let groups = catalogue::COMMAND_GROUPS.iter().map(|(name, about)| {
        Command::new(*name)
            .about(*about)
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(commands_in(&[name]))
    });
    cli.subcommands(commands_in(&[])).subcommands(groups)
}

fn command(tool: &Tool, takes: impl Fn(&str) -> bool) -> Command {
    let schema = tool.command_schema();
    let is_required = |name: &str| {
        schema
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.contains(&name.into()))
    };
    let arguments = properties(&schema)
        .filter(|(name, _)| takes(name))
        .map(|(name, property)| {
            let help = property["description"]
                .as_str()
                .unwrap_or_default()
                .trim_end_matches('.');
            let mut argument = Arg::new(name.clone())
                .help(help.to_owned())
                .required(is_required(name));
            if !tool.positional.contains(&name.as_str()) {
                argument = argument.long(flag(name));
            }
            if let Some(words) = property["enum"].as_array() {
                argument = argument.value_parser(PossibleValuesParser::new(
                    words.iter().filter_map(Value::as_str).map(str::to_owned),
                ));
            }
            match property["type"].as_str() {
                Some("boolean") => argument.action(ArgAction::SetTrue),
                Some("array") => argument
                    .action(ArgAction::Append)
                    .value_name(name.to_uppercase()),
                _ => argument.value_name(name.to_uppercase()),
            }
        });
    let first_sentence = tool
        .description
        .split(". ")
        .next()
        .unwrap_or_default()
        .trim_end_matches('.');
    Command::new(tool.command[tool.command.len() - 1])
        .about(first_sentence)
        .long_about(tool.description)
        .args(arguments)
        .arg(
            Arg::new("json")
                .long("json")
                .action(ArgAction::SetTrue)
                .help("Print the result as JSON"),
        )
}

fn properties(schema: &Object) -> impl Iterator<Item = (&String, &Value)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties.filter(|(name, _)| !NOT_FLAGS.contains(&name.as_str()))
}

fn flag(name: &str) -> String {
    name.replace('_', "-")
}

pub fn run(workspace: &Workspace, matches: &ArgMatches) -> Result<Exit> {
    let (mut words, mut matches) = (Vec::new(), matches);
    while let Some((word, inner)) = matches.subcommand() {
        words.push(word);
        matches = inner;
    }
    let tools = catalogue::tools();
    let with_command = |words: &[&str]| tools.iter().find(|tool| tool.command == words);
    let tool = with_command(&words).or_else(|| with_command(words.get(..1)?));
    let tool =
        tool.ok_or_else(|| Problem::internal(format!("no tool has the command {words:?}")))?;
    let as_json = matches.get_flag("json");
    let mut arguments = given_arguments(tool, matches);
    arguments.extend(
        words
            .get(tool.command.len())
            .map(|action| ("action".to_owned(), (*action).into())),
    );
    arguments.extend(as_json.then(|| ("format".to_owned(), "json".into())));

    let terminal = Terminal::new().map_err(Problem::internal)?;
    let front = Front {
        workspace,
        caller: &terminal,
        default_wait: None,
        is_a_terminal: true,
        voice: spell_command,
    };
    let answer = tool.call(&front, arguments);
    terminal.spinner.finish_and_clear();
    let answer = answer.inspect_err(|problem| {
        if as_json {
            print(format!("{:#}", json!({"error": problem})));
        }
    })?;
    print(answer.json.map_or(answer.text, |json| format!("{json:#}")));
    Ok(answer.exit)
}

/// Values stay text here. The tool converts and checks them, as it does for a client's.
fn given_arguments(tool: &Tool, matches: &ArgMatches) -> Object {
    let schema = tool.command_schema();
    let known = properties(&schema).filter(|(name, _)| matches.ids().any(|id| id == name.as_str()));
    let given = known.filter_map(|(name, property)| {
        let value = match property["type"].as_str() {
            Some("boolean") => matches.get_flag(name).then_some(true)?.into(),
            Some("array") => matches.get_many::<String>(name)?.cloned().collect(),
            _ => matches.get_one::<String>(name)?.clone().into(),
        };
        Some((name.clone(), value))
    });
    given.collect()
}

/// A tool call as a command line.
fn spell_command(tool: &str, arguments: Value) -> String {
    let Some(tool) = catalogue::tools()
        .into_iter()
        .find(|known| known.name == tool)
    else {
        return tool.to_owned();
    };
    let mut words = vec![format!("testloop {}", tool.command.join(" "))];
    for (name, value) in arguments.as_object().into_iter().flatten() {
        let text = value.as_str().map_or_else(
            || value.to_string(),
            |text| shlex::try_quote(text).unwrap_or_default().into_owned(),
        );
        words.push(match value {
            _ if name == "format" => "--json".to_owned(),
            _ if tool.positional.contains(&name.as_str()) => text,
            Value::Bool(_) => format!("--{}", flag(name)),
            _ => format!("--{} {text}", flag(name)),
        });
    }
    format!("`{}`", words.join(" "))
}

/// Shows progress where stderr is a terminal. Ctrl-C cancels the job, and a second one exits.
struct Terminal {
    spinner: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Terminal {
    fn new() -> std::io::Result<Self> {
        let interrupted = crate::platform::interruption()?;
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        Ok(Self {
            spinner: ProgressBar::new_spinner().with_style(style),
            interrupted,
        })
    }
}

impl Caller for Terminal {
    fn progress(&self, progress: &Progress) {
        self.spinner.set_message(progress.to_string());
        self.spinner.tick();
    }

    fn has_cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
