//! The tasks that a folder defines for its task runners.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Files, python_tasks, shell};
use crate::base::types::text::pattern;

static RULE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^@?([\w$][^:=#]*(?:=[^:#]+)?)::?(?:\s+([^=#][^#]*)?)?(?:#.*)?$"));
static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:export\s+)?([\w.-]+)\s*(?:[:?+]|::)?=\s*(.*)$"));
/// `$(NAME)` or `${NAME}` for Make, and `{{ NAME }}` for just.
static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$[({]([\w.-]+)[)}]|\{\{\s*([\w-]+)\s*\}\}"));
/// What it gives is not known, and is one word like any other.
static SHELL_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\(shell [^()]*\)"));
/// A variable may be made of others.
const EXPANSIONS: usize = 3;
const MAX_EXPANDED_BYTES: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskRunner {
    PreCommit,
    Tox,
    Nox,
    Package,
    Make,
    Just,
}

#[derive(Default)]
pub struct Definitions {
    /// The one that they were read from, within the folder.
    pub file: &'static str,
    /// Each as a shell script. What a task depends on is a call of the runner at its start.
    pub scripts: BTreeMap<String, String>,
    /// Those that run when none is named.
    pub defaults: Vec<String>,
    /// Why the file cannot be read.
    pub fault: Option<String>,
}

impl TaskRunner {
    pub const ALL: [Self; 6] = [
        Self::PreCommit,
        Self::Tox,
        Self::Nox,
        Self::Package,
        Self::Make,
        Self::Just,
    ];

    fn files(self) -> &'static [&'static str] {
        match self {
            Self::PreCommit => &[".pre-commit-config.yaml"],
            Self::Tox => &["tox.ini", "tox.toml", "pyproject.toml"],
            Self::Nox => &["noxfile.py"],
            Self::Package => &["package.json"],
            Self::Make => &["GNUmakefile", "Makefile", "makefile"],
            Self::Just => &["justfile", "Justfile", ".justfile"],
        }
    }

    pub fn definitions(self, files: &Files, folder: &str) -> Definitions {
        let mut found = self.files().iter().filter_map(|file| {
            let text = files.read_in(folder, file)?;
            let definitions = match self {
                Self::PreCommit => pre_commit(),
                Self::Tox => python_tasks::tox(file, &text),
                Self::Nox => python_tasks::nox(&text),
                Self::Package => package_scripts(&text),
                Self::Make => recipes("make", &text),
                Self::Just => recipes("just", &text),
            };
            (!definitions.scripts.is_empty() || definitions.fault.is_some()).then_some(
                Definitions {
                    file,
                    ..definitions
                },
            )
        });
        found.next().unwrap_or_default()
    }
}

/// Its hooks are one task, since only pre-commit knows how to install and run each.
fn pre_commit() -> Definitions {
    let task = (
        "pre-commit".to_owned(),
        "pre-commit run --all-files".to_owned(),
    );
    Definitions {
        scripts: BTreeMap::from([task]),
        ..Definitions::default()
    }
}

fn package_scripts(text: &str) -> Definitions {
    let mut definitions = Definitions::default();
    let manifest: Value = serde_json::from_str(text).unwrap_or_else(|error| {
        definitions.fault = Some(error.to_string());
        Value::Null
    });
    let all = &manifest["scripts"];
    for name in all.as_object().into_iter().flat_map(|all| all.keys()) {
        let parts = [format!("pre{name}"), name.clone(), format!("post{name}")];
        let parts: Vec<_> = parts.iter().filter_map(|part| all[part].as_str()).collect();
        definitions.scripts.insert(name.clone(), parts.join("\n"));
    }
    definitions
}

/// Make and just write a rule alike: a name, a colon, what it depends on, and indented lines.
fn recipes(program: &str, text: &str) -> Definitions {
    let mut definitions = Definitions::default();
    let mut variables = BTreeMap::from([("MAKE".to_owned(), "make".to_owned())]);
    let mut open_rules: Vec<String> = Vec::new();
    for line in text.replace("\\\n", " ").lines() {
        let mut addition = String::new();
        if line.starts_with([' ', '\t']) {
            addition = with_mask_written_out(line.trim().trim_start_matches(['@', '+']));
        } else if let Some(assignment) = ASSIGNMENT.captures(line) {
            let value = assignment[2].trim().trim_matches(['"', '\'']);
            let value = SHELL_CALL.replace_all(value, "output").into_owned();
            variables.entry(assignment[1].to_owned()).or_insert(value);
        } else if let Some(rule) = RULE.captures(line) {
            open_rules = rule_names(program, &rule[1]);
            let needs = rule.get(2).map_or("", |needs| needs.as_str());
            let (needs, inline) = needs.split_once(';').unwrap_or((needs, ""));
            for need in needs
                .split_whitespace()
                .filter(|need| !["&&", "|"].contains(need))
            {
                addition += &format!("{program} {}\n", need.trim_matches(['(', ')']));
            }
            addition += inline;
        } else if line.starts_with(['.', '%', '$']) && line.contains(':') {
            open_rules.clear();
        }
        if definitions.defaults.is_empty() {
            definitions.defaults.extend(open_rules.first().cloned());
        }
        for name in &open_rules {
            *definitions.scripts.entry(name.clone()).or_default() += &format!("{addition}\n");
        }
    }
    let expand = |text: &String| expanded(text, &variables);
    let scripts = definitions.scripts.iter();
    // A rule may be named by a variable, as one that fetches a tool often is.
    definitions.scripts = scripts
        .map(|(name, script)| (expand(name), expand(script)))
        .collect();
    definitions
}

/// After a recipe's name, just has its parameters. One that must be given makes it no task to run.
fn rule_names(program: &str, head: &str) -> Vec<String> {
    let mut words = shell::words(head).into_iter();
    if program == "make" {
        return words.collect();
    }
    let name = words.next();
    let needs_a_value = words.any(|parameter| !parameter.contains(['=', '*']));
    Vec::from_iter(name.filter(|_| !needs_a_value))
}

fn expanded(script: &str, variables: &BTreeMap<String, String>) -> String {
    let mut script = script.to_owned();
    for _ in 0..EXPANSIONS {
        let mut room = MAX_EXPANDED_BYTES;
        let value_of = |found: &regex::Captures| {
            let name = found
                .get(1)
                .or(found.get(2))
                .map_or("", |name| name.as_str());
            let value = variables.get(name).filter(|value| value.len() <= room);
            room -= value.map_or(0, String::len);
            value.map_or(found[0].to_owned(), String::clone)
        };
        script = VARIABLE.replace_all(&script, value_of).into_owned();
    }
    script.replace("$$", "$")
}

/// For Make, just and tox, a leading dash lets a command fail.
pub fn with_mask_written_out(command: &str) -> String {
    match command.strip_prefix('-') {
        Some(masked) => format!("{} || true", masked.trim_start_matches([' ', '@'])),
        None => command.to_owned(),
    }
}
