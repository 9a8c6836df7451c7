//! Any program that writes a report in a known format.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::report::ReportCollector;
use super::{
    Capabilities, Detection, Folder, Granularity, Invocation, InvocationOutcome, Listing, Runner,
    Sink,
};
use crate::analysis::languages::IdScheme;
use crate::base::types::{Result, RunnerId, text};
use crate::base::workspace::config::{SuiteConfig, bad_key};

/// A word of `rerun` that stands for all the ids, each as a word of its own.
const ALL_IDS: &str = "{ids}";
/// Stands for one id or a part of it, anywhere in a word of `rerun`.
static ONE_ID: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\{(id|class|name)\}"));

/// The most that the ids on one command line take. A wrapper may join them into one argument, which
/// Linux caps at 128 KiB.
const MAX_IDS_BYTES: usize = 100_000;

pub struct AnyCommand;

impl Runner for AnyCommand {
    fn name(&self) -> &'static str {
        "command"
    }

    fn id_scheme(&self) -> IdScheme {
        IdScheme::Opaque
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            language: None,
            can_select: false,
            ids_start_with_file: false,
            updates_snapshots: false,
            runs_own_folder: false,
            extra_keys: &["report", "rerun"],
            is_advertised: false,
            may_be_stray: false,
            granularity: Granularity::Suite,
        }
    }

    fn test_extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn manifests(&self) -> &'static [&'static str] {
        &[]
    }

    fn detect(&self, _folder: &Folder) -> Detection {
        Detection::passed_over("only testloop.toml can describe one")
    }

    fn default_command(&self, _folder: &Folder) -> Vec<String> {
        Vec::new()
    }

    fn list(&self, _invocation: &Invocation, _wanted: &[RunnerId]) -> Result<Listing> {
        Ok(Listing::default())
    }

    fn run(&self, invocation: &Invocation, sink: &mut dyn Sink) -> Result<InvocationOutcome> {
        let config = &invocation.suite.config;
        let collector = ReportCollector::new(invocation, config.report.as_deref())?;
        let ids = invocation.wanted_ids();
        match &config.rerun {
            Some(template) if !ids.is_empty() => {
                let whole = || vec![invocation.suite.command.clone()];
                collector.run_selected(rerun_commands(template, ids).unwrap_or_else(whole), sink)
            }
            _ => collector.run(invocation.suite.command.clone(), sink),
        }
    }

    fn validate(&self, suite: &str, config: &SuiteConfig) -> Result<()> {
        if let Some(template) = &config.rerun {
            validate_rerun(&format!("suites.{suite}.rerun"), template)?;
        }
        if config.command.is_none() {
            return Err(bad_key(
                &format!("suites.{suite}.command"),
                "is missing",
                "The command runner needs one, as in `command = [\"make\", \"test\"]`.",
            ));
        }
        Ok(())
    }
}

fn validate_rerun(key: &str, template: &[String]) -> Result<()> {
    let has_program = template.first().is_some_and(|word| !has_placeholder(word));
    if !has_program || !template.iter().any(|word| has_placeholder(word)) {
        return Err(bad_key(
            key,
            "is not a program with a placeholder",
            "Put {ids}, {id}, {class} or {name} in its arguments.",
        ));
    }
    if puts_a_name_into_shell_text(template) {
        return Err(bad_key(
            key,
            "puts a test's name into shell text",
            "Pass it as an argument: [\"sh\", \"-c\", \"run \\\"$1\\\"\", \"sh\", \"{id}\"].",
        ));
    }
    Ok(())
}

fn has_placeholder(word: &str) -> bool {
    word == ALL_IDS || ONE_ID.is_match(word)
}

/// As in `bash -ec "run {id}"`, where the shell would run whatever a test's name holds.
fn puts_a_name_into_shell_text(template: &[String]) -> bool {
    let is_shell = template.first().is_some_and(|word| word.ends_with("sh"));
    is_shell
        && template.windows(2).any(|pair| {
            let takes_a_script = pair[0].starts_with('-') && pair[0].ends_with('c');
            takes_a_script && has_placeholder(&pair[1])
        })
}

/// The commands that run some ids. `None` when one of them cannot be an argument.
fn rerun_commands(template: &[String], ids: &[RunnerId]) -> Option<Vec<Vec<String>>> {
    if !ids.iter().all(can_be_an_argument) {
        return None;
    }
    let commands = if template.iter().any(|word| word == ALL_IDS) {
        in_portions(ids)
            .into_iter()
            .map(|portion| command_for_all(template, portion))
            .collect()
    } else {
        ids.iter().map(|id| command_for_one(template, id)).collect()
    };
    Some(commands)
}

fn can_be_an_argument(id: &RunnerId) -> bool {
    let reads_as_an_option = id.starts_with('-') || id.contains("::-");
    !reads_as_an_option && !id.contains('\0') && id.len() <= MAX_IDS_BYTES
}

/// As few runs of consecutive ids as fit on a command line each.
fn in_portions(mut ids: &[RunnerId]) -> Vec<&[RunnerId]> {
    let mut portions = Vec::new();
    while !ids.is_empty() {
        let mut bytes = 0;
        let fitting = ids.iter().take_while(|id| {
            bytes += id.len() + 1;
            bytes <= MAX_IDS_BYTES
        });
        let (portion, rest) = ids.split_at(fitting.count().max(1));
        portions.push(portion);
        ids = rest;
    }
    portions
}

fn command_for_all(template: &[String], ids: &[RunnerId]) -> Vec<String> {
    let mut argv = Vec::new();
    for word in template {
        if word == ALL_IDS {
            argv.extend(ids.iter().map(|id| id.to_string()));
        } else {
            argv.push(word.clone());
        }
    }
    argv
}

fn command_for_one(template: &[String], id: &RunnerId) -> Vec<String> {
    let value = |placeholder: &Captures| match (&placeholder[1], id.name()) {
        ("class", Some(_)) => id.container(),
        ("class", None) => "",
        ("name", Some(name)) => name,
        _ => id.as_str(),
    };
    template
        .iter()
        .map(|word| ONE_ID.replace_all(word, value).into_owned())
        .collect()
}
