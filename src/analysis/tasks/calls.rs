//! Reads a command that starts a task runner: which tasks it asks for, and where.

use super::definitions::TaskRunner;
use super::programs::{operands, program_name};

const FOLDER_OPTIONS: &[&str] = &["--cwd", "--dir", "--directory", "--prefix", "-C"];
/// With one of these, a package manager runs the script in the members of its workspace.
const MEMBER_WORDS: &[&str] = &[
    "--filter",
    "--recursive",
    "--workspace",
    "--workspaces",
    "--ws",
    "-F",
    "-r",
    "-ws",
    "recursive",
    "workspace",
    "workspaces",
];
/// What comes between such a program and a script's name.
const LEADING_WORDS: &[&str] = &[
    "affected",
    "foreach",
    "recursive",
    "run",
    "run-many",
    "run-script",
    "workspaces",
];

pub struct TaskCall {
    pub runner: TaskRunner,
    /// Empty for the runner's defaults. A package's may be patterns.
    pub names: Vec<String>,
    /// From the caller's folder.
    pub folder: String,
    pub is_in_members: bool,
}

impl TaskCall {
    /// `words` are unwrapped.
    pub fn of(words: &[String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let mut operands = operands(arguments);
        operands.retain(|operand| !operand.contains('=') && !LEADING_WORDS.contains(operand));
        let mut is_in_members = false;
        let (runner, names) = match program_name(program) {
            "tox" => (TaskRunner::Tox, values_of(arguments, &["-e", "-f"])),
            "nox" => (
                TaskRunner::Nox,
                values_of(arguments, &["-s", "-e", "--session", "--sessions"]),
            ),
            "make" => (TaskRunner::Make, operands),
            "just" => (TaskRunner::Just, operands),
            "npm-run-all" | "npm-run-all2" | "run-p" | "run-s" => (TaskRunner::Package, operands),
            "lerna" | "nx" | "turbo" => {
                is_in_members = true;
                operands.extend(values_of(arguments, &["--target", "--targets"]));
                (TaskRunner::Package, operands)
            }
            "bun" | "npm" | "pnpm" | "yarn" => {
                let mut options = arguments.iter().filter_map(|word| word.split('=').next());
                is_in_members = options.any(|option| MEMBER_WORDS.contains(&option));
                let name = match operands[..] {
                    ["workspace", _, name, ..] | [name, ..] => name,
                    [] => "install",
                };
                (
                    TaskRunner::Package,
                    vec![if name == "t" { "test" } else { name }],
                )
            }
            _ => return None,
        };
        let folder = values_of(arguments, FOLDER_OPTIONS);
        Some(Self {
            runner,
            names: names.into_iter().map(str::to_owned).collect(),
            folder: folder.first().copied().unwrap_or_default().to_owned(),
            is_in_members,
        })
    }
}

/// As in `-e a,b`, `-s a b` or `--session=a`.
fn values_of<'a>(arguments: &'a [String], options: &[&str]) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut is_after_option = false;
    for word in arguments.iter().take_while(|word| *word != "--") {
        let (option, value) = word.split_once('=').unwrap_or((word, ""));
        if word.starts_with('-') {
            is_after_option = options.contains(&option);
            values.extend(value.split(',').filter(|_| is_after_option));
        } else if is_after_option {
            values.extend(word.split(','));
        }
    }
    values.retain(|value| !value.is_empty());
    values
}

/// As `test:*` names `test:unit`. pnpm also takes a regular expression between slashes.
pub fn names_script(pattern: &str, name: &str) -> bool {
    let expression = pattern
        .strip_prefix('/')
        .and_then(|rest| rest.strip_suffix('/'));
    match (expression, pattern.split_once('*')) {
        (Some(expression), _) => {
            regex::Regex::new(expression).is_ok_and(|regex| regex.is_match(name))
        }
        (None, Some((start, end))) => {
            name.starts_with(start) && name.ends_with(end.trim_matches('*'))
        }
        (None, None) => pattern == name,
    }
}
