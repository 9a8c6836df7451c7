//! Follows a command through task runners and shell scripts, down to the programs that it starts.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::calls::{TaskCall, names_script};
use super::definitions::{Definitions, TaskRunner};
use super::programs::{self, Program, is_about_deploying, kind_by_name, name_parts, program_name};
use super::python_tasks::ANY_ENVIRONMENT;
use super::{Files, Kind, Obstacle, Purpose, Source, shell, within};
use crate::base::types::name_of;
use crate::base::types::text::pattern;

/// Tasks, scripts and substitutions are followed this deep.
const MAX_DEPTH: usize = 8;

/// Python is taken off a command as a wrapper.
const INTERPRETERS: &[&str] = &["node", "perl", "php", "ruby", "tsx"];

static DOWNLOADED_SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(curl|wget)\b.*\|\s*(sudo\s+)?(ba|z)?sh\b|sh\b.*[<$]\((curl|wget)\b")
});
static SECRET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\$[{(]?|\{env:)\w*(API_KEY|PASSWORD|SECRET|TOKEN)"));

/// A program that tests, lints or checks types.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Checker {
    pub kind: Kind,
    /// With its subcommand. For a task of which only the name is known, that name.
    pub tool: String,
    pub folder: String,
    pub arguments: Vec<String>,
    /// The runners whose suite has the same tests.
    pub runners: &'static [&'static str],
    /// Only a name says that it checks.
    pub is_a_guess: bool,
}

/// A runner, a folder and a name.
pub type TaskId = (TaskRunner, String, String);

#[derive(Debug, Default)]
pub struct Effects {
    pub checkers: BTreeSet<Checker>,
    pub obstacles: BTreeSet<Obstacle>,
    pub has_unknown_program: bool,
    /// The tasks that the command names itself.
    pub called: Vec<TaskId>,
    /// The tasks and scripts that were read, each by a name for a reader.
    pub sources: BTreeMap<String, Source>,
    /// Each task and script is followed once.
    followed: BTreeSet<String>,
}

impl Effects {
    /// Why it is no check. Building is no obstacle beside checking.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let counts =
            |obstacle: &Obstacle| *obstacle != Obstacle::Builds || self.checkers.is_empty();
        self.obstacles.iter().copied().find(counts)
    }
}

pub struct Resolver<'a> {
    files: &'a Files<'a>,
    members: &'a [String],
    known: RefCell<BTreeMap<(TaskRunner, String), Rc<Definitions>>>,
}

impl<'a> Resolver<'a> {
    pub fn new(files: &'a Files<'a>, members: &'a [String]) -> Self {
        Self {
            files,
            members,
            known: RefCell::default(),
        }
    }

    pub fn definitions(&self, runner: TaskRunner, folder: &str) -> Rc<Definitions> {
        let mut known = self.known.borrow_mut();
        let entry = known.entry((runner, folder.to_owned()));
        entry
            .or_insert_with(|| Rc::new(runner.definitions(self.files, folder)))
            .clone()
    }

    pub fn effects(&self, folder: &str, script: &str) -> Effects {
        let mut effects = Effects::default();
        self.add_script(folder, script, 0, &mut effects);
        effects
    }

    fn add_script(&self, folder: &str, script: &str, depth: usize, effects: &mut Effects) {
        if depth > MAX_DEPTH {
            effects.obstacles.insert(Obstacle::Unknown);
            return;
        }
        let script = shell::tidied(script);
        if SECRET.is_match(&script) {
            effects.obstacles.insert(Obstacle::NeedsSecrets);
        }
        if DOWNLOADED_SCRIPT.is_match(&script) {
            effects.obstacles.insert(Obstacle::RunsADownload);
        }
        let mut folder = folder.to_owned();
        for command in shell::commands(&script) {
            for inner in shell::substitutions(command) {
                self.add_script(&folder, inner, depth + 1, effects);
            }
            match programs::unwrapped(&shell::words(command)) {
                [program, place] if program == "cd" || program == "pushd" => {
                    folder = within(&folder, place).unwrap_or(folder);
                }
                words => self.add_command(&folder, words, depth, effects),
            }
        }
    }

    fn add_command(&self, folder: &str, words: &[String], depth: usize, effects: &mut Effects) {
        if let Some(call) = TaskCall::of(words) {
            return self.add_call(folder, words, &call, depth, effects);
        }
        let is_a_shell = |word: &String| ["bash", "sh"].contains(&program_name(word));
        let words = match words {
            [shell, option, script, ..] if is_a_shell(shell) && option.ends_with('c') => {
                return self.add_script(folder, script, depth + 1, effects);
            }
            [program, .., option, script]
                if program == "nix-shell" && ["--command", "--run"].contains(&option.as_str()) =>
            {
                return self.add_script(folder, script, depth + 1, effects);
            }
            [program, scripts @ ..] if program == "concurrently" => {
                let scripts = programs::operands(scripts)
                    .join("\n")
                    .replace("npm:", "npm run ");
                return self.add_script(folder, &scripts, depth + 1, effects);
            }
            [shell, rest @ ..] if is_a_shell(shell) => programs::without_options(rest),
            words => words,
        };
        match programs::identify(words) {
            Program::Check {
                kind,
                tool,
                runners,
            } => {
                let arguments = words.iter().skip(1).filter(|word| !word.starts_with('+'));
                effects.checkers.insert(Checker {
                    kind,
                    tool: tool.to_owned(),
                    folder: folder.to_owned(),
                    arguments: arguments.cloned().collect(),
                    runners,
                    is_a_guess: false,
                });
            }
            Program::Unfit(obstacle) => drop(effects.obstacles.insert(obstacle)),
            Program::Chore => {}
            Program::Unknown => self.add_unknown(folder, words, depth, effects),
        }
    }

    /// A shell script of the project is read. Any other program is known only by its name.
    fn add_unknown(&self, folder: &str, words: &[String], depth: usize, effects: &mut Effects) {
        let is_shell = |text: &String| {
            let first_line = text.lines().next().unwrap_or_default();
            words[0].ends_with("sh") || first_line.starts_with("#!") && first_line.contains("sh")
        };
        let is_interpreted = INTERPRETERS.contains(&program_name(&words[0]));
        let program = words.get(usize::from(is_interpreted)).unwrap_or(&words[0]);
        let text = self.files.read_in(folder, program);
        let script = text
            .as_ref()
            .filter(|text| !is_interpreted && is_shell(text));
        let lead = words.iter().take(2).filter(|word| !word.starts_with('-'));
        let name = lead.map(String::as_str).collect::<Vec<_>>().join(" ");
        let purpose = self.add_named(folder, &name, script.map(String::as_str), depth, effects);
        if let Some((file, text)) = within(folder, program).zip(text) {
            let source = Source {
                file: file.clone(),
                text,
                purpose,
            };
            effects.sources.entry(file).or_insert(source);
        }
    }

    fn add_call(
        &self,
        from: &str,
        words: &[String],
        call: &TaskCall,
        depth: usize,
        effects: &mut Effects,
    ) {
        let own = within(from, &call.folder).unwrap_or(from.to_owned());
        let folders = match call.is_in_members {
            true => self.members,
            false => std::slice::from_ref(&own),
        };
        let mut has_found_one = false;
        for folder in folders {
            let definitions = self.definitions(call.runner, folder);
            for name in tasks_asked_for(call, &definitions) {
                has_found_one = true;
                if depth == 0 {
                    effects
                        .called
                        .push((call.runner, folder.clone(), name.clone()));
                }
                let title = format!("{} {name}", definitions.file);
                let script = definitions.scripts.get(name).map(String::as_str);
                let file = within(folder, definitions.file).unwrap_or_default();
                let text = script.unwrap_or_default().to_owned();
                let label = format!("`{name}` in {file}");
                let purpose = self.add_named(folder, &title, script, depth, effects);
                effects.sources.entry(label).or_insert(Source {
                    file,
                    text,
                    purpose,
                });
            }
        }
        if has_found_one {
            return;
        }
        // A package manager also starts installed programs, as in `yarn eslint .`.
        let start = words
            .iter()
            .position(|word| call.names.first() == Some(word));
        match (call.runner, start) {
            _ if call
                .names
                .iter()
                .any(|name| is_about_deploying(name_of(name))) =>
            {
                effects.obstacles.insert(Obstacle::Deploys);
            }
            (TaskRunner::Package, _) if matches!(programs::identify(words), Program::Chore) => {}
            (TaskRunner::Package, None) => {}
            (TaskRunner::Package, Some(start @ 1..)) => {
                self.add_command(&own, &words[start..], depth + 1, effects)
            }
            _ if depth == 0 => {
                self.add_named(&own, &call.names.join(" "), None, depth, effects);
            }
            // What a rule depends on may be a file.
            _ => {}
        }
    }

    /// A task or a program, with its `script` if that can be read.
    fn add_named(
        &self,
        folder: &str,
        name: &str,
        script: Option<&str>,
        depth: usize,
        effects: &mut Effects,
    ) -> Purpose {
        if !effects.followed.insert(format!("{folder} {name}")) {
            return Purpose::Other;
        }
        if is_about_deploying(name) {
            effects.obstacles.insert(Obstacle::Deploys);
        }
        let earlier = std::mem::take(&mut effects.checkers);
        let had_unknown_program =
            std::mem::replace(&mut effects.has_unknown_program, script.is_none());
        self.add_script(folder, script.unwrap_or_default(), depth + 1, effects);

        let kind = kind_by_name(name);
        // Such a task compiles with the program that elsewhere checks types.
        if kind.is_none() && name_parts(name).iter().any(|part| part == "build") {
            effects
                .checkers
                .retain(|checker| checker.kind != Kind::Types);
            effects.obstacles.insert(Obstacle::Builds);
        }
        let may_check =
            effects.has_unknown_program || kind == Some(Kind::Lint) && script.is_some_and(compares);
        if let Some(kind) = kind.filter(|_| effects.checkers.is_empty() && may_check) {
            effects.checkers.insert(Checker {
                kind,
                tool: name.to_owned(),
                folder: folder.to_owned(),
                arguments: Vec::new(),
                runners: &[],
                is_a_guess: true,
            });
        }
        // What a check starts may be the product, which has conditions of its own.
        let is_the_check_itself = depth == 0 && script.is_some_and(compares);
        let checks = kind.is_some() || !effects.checkers.is_empty() || is_the_check_itself;
        effects.checkers.extend(earlier);
        effects.has_unknown_program |= had_unknown_program;
        if checks {
            Purpose::Check
        } else {
            Purpose::Other
        }
    }
}

/// A linter may be made of nothing but the shell's own tools.
fn compares(script: &str) -> bool {
    shell::commands(&shell::tidied(script))
        .into_iter()
        .any(|command| {
            let words = shell::words(command);
            let program = programs::unwrapped(&words).first();
            program.is_some_and(|program| {
                ["[", "[[", "diff", "grep", "test"].contains(&program.as_str())
            })
        })
}

fn tasks_asked_for<'d>(call: &TaskCall, definitions: &'d Definitions) -> Vec<&'d String> {
    if call.names.is_empty() {
        return definitions.defaults.iter().collect();
    }
    let all = &definitions.scripts;
    let mut tasks = Vec::new();
    for name in &call.names {
        let named = |name: &str| all.get_key_value(name).map(|(name, _)| name);
        match call.runner {
            TaskRunner::Package => tasks.extend(all.keys().filter(|own| names_script(name, own))),
            // As in `py312-lint`, or nox's `tests-3.12`.
            TaskRunner::Tox | TaskRunner::Nox => tasks.extend(
                named(name)
                    .or_else(|| name.rsplit('-').find_map(named))
                    .or_else(|| named(ANY_ENVIRONMENT)),
            ),
            _ => tasks.extend(named(name)),
        }
    }
    tasks
}
