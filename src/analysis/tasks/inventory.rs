//! Chooses the commands that become checks.
//!
//! CI's own commands come first, as they are written. A task that CI does not name follows if it
//! starts a tool that nothing else does, so `make check` is dropped where `make lint` and the test
//! suite do all of it. Tests are left to a detected suite, unless they run in another configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use super::definitions::TaskRunner;
use super::effects::{Checker, Effects, Resolver, TaskId};
use super::expressions::UNKNOWN;
use super::programs::{self, is_about_deploying, kind_by_name, name_parts, program_name};
use super::{
    Files, Kind, Obstacle, PathFilter, Pipelines, Step, as_glob, github, gitlab, members, shell,
    within,
};
use crate::base::types::text::{self, pattern};

/// With one of these, a test program runs other code or other tests than its suite does.
const OTHER_CONFIGURATION: &[&str] = &[
    "--all-features",
    "--doctest-modules",
    "--features",
    "--ignored",
    "--no-default-features",
    "-race",
    "-tags",
];
/// What is in these, an earlier step has built.
const BUILD_OUTPUTS: &[&str] = &["dist", "wheelhouse"];
/// A task or a step with such a word in its name is no check, whatever else its name says.
const OTHER_WORK: &[&str] = &[
    "bench",
    "cache",
    "checkout",
    "clean",
    "comment",
    "configure",
    "dev",
    "download",
    "ensure",
    "fix",
    "generate",
    "install",
    "prepare",
    "report",
    "serve",
    "set",
    "setup",
    "start",
    "update",
    "watch",
];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{?([A-Z][A-Z0-9_]*)\}?"));
static MASKED_FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*\|\|\s*(true|:|exit 0)$"));

/// A suite that testloop runs itself.
pub struct KnownSuite {
    pub name: String,
    pub runner: String,
    pub folder: String,
}

/// A command that is fit to be a check.
#[derive(Debug)]
pub struct Task {
    pub name: String,
    pub kind: Kind,
    pub command: Vec<String>,
    pub folder: String,
    pub source: String,
    pub is_advisory: bool,
    /// Empty where any change starts it.
    pub filters: BTreeSet<PathFilter>,
    checkers: BTreeSet<Checker>,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
pub struct LeftOut {
    pub command: String,
    pub source: String,
    #[schemars(with = "String")]
    pub reason: Obstacle,
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub tasks: Vec<Task>,
    pub left_out: Vec<LeftOut>,
    /// For each suite whose tests CI runs under a filter, those filters.
    pub suite_filters: BTreeMap<String, BTreeSet<PathFilter>>,
    /// The folders of a workspace's members.
    pub members: Vec<String>,
    /// The globs that start no workflow with a check.
    pub ignored: Vec<String>,
    /// The files in which checks are defined.
    pub sources: BTreeSet<String>,
}

struct Chooser<'a> {
    files: &'a Files<'a>,
    resolver: Resolver<'a>,
    suites: &'a [KnownSuite],
    inventory: Inventory,
    /// The tasks that CI calls where they cannot run here, and why.
    barred: BTreeMap<TaskId, Obstacle>,
    /// The words by which CI starts tox and nox, such as `uvx tox`.
    launchers: BTreeMap<TaskRunner, String>,
    has_checks_in_ci: bool,
}

impl Inventory {
    pub fn of(files: &Files, suites: &[KnownSuite]) -> Self {
        let members = members::folders(files);
        let mut pipelines = Pipelines::default();
        github::read(files, &mut pipelines);
        gitlab::read(files, &mut pipelines);
        let mut chooser = Chooser {
            files,
            resolver: Resolver::new(files, &members),
            suites,
            inventory: Self::default(),
            barred: BTreeMap::new(),
            launchers: BTreeMap::new(),
            has_checks_in_ci: false,
        };
        for step in &pipelines.steps {
            chooser.add_step(step);
        }
        chooser.has_checks_in_ci = !chooser.inventory.sources.is_empty();
        let folders = members.iter().map(String::as_str);
        for folder in [""].into_iter().chain(folders) {
            chooser.add_tasks_of(folder);
        }
        let mut inventory = chooser.inventory;
        // Another job may run what one could not.
        let chosen: Vec<_> = inventory
            .tasks
            .iter()
            .map(|task| task.command.join(" "))
            .collect();
        inventory
            .left_out
            .retain(|left_out| !chosen.contains(&left_out.command));
        inventory.ignored = ignored_by_all(pipelines, &inventory.sources);
        Self {
            members,
            ..inventory
        }
    }

    fn leave_out(&mut self, command: &str, source: &str, reason: Obstacle) {
        let command = text::clip(
            &command.split_whitespace().collect::<Vec<_>>().join(" "),
            200,
        );
        if self.left_out.iter().all(|known| known.command != command) {
            let source = source.to_owned();
            self.left_out.push(LeftOut {
                command,
                source,
                reason,
            });
        }
    }
}

fn ignored_by_all(pipelines: Pipelines, sources: &BTreeSet<String>) -> Vec<String> {
    let of_checks = pipelines
        .ignored_paths
        .into_iter()
        .filter(|(file, _)| sources.contains(file));
    let shared = of_checks
        .map(|(_, paths)| paths)
        .reduce(|mut shared, paths| {
            shared.retain(|path| paths.contains(path));
            shared
        });
    shared
        .unwrap_or_default()
        .iter()
        .map(|path| as_glob(path))
        .collect()
}

impl Chooser<'_> {
    fn add_step(&mut self, step: &Step) {
        if let (Some(action), Some(obstacle)) = (&step.action, step.obstacle) {
            return self.inventory.leave_out(action, &step.source, obstacle);
        }
        let script = with_variables(&shell::tidied(&step.script), step);
        let mut folder = step.folder.clone();
        let mut exported = variables_that_matter(step);
        for statement in shell::statements(&script) {
            match &shell::words(statement)[..] {
                [program, place] if program == "cd" || program == "pushd" => {
                    // What follows in a folder outside the project is no check of it.
                    folder = within(&folder, place).unwrap_or(place.clone());
                }
                [program, _, ..] if program == "export" && !statement.contains(['$', '\n']) => {
                    exported += &format!("{} ", statement[program.len()..].trim());
                }
                _ => self.add_statement(step, &folder, statement, &exported),
            }
        }
    }

    fn add_statement(&mut self, step: &Step, folder: &str, statement: &str, variables: &str) {
        let command = MASKED_FAILURE.replace(statement, "");
        let mut effects = self.resolver.effects(folder, &command);
        if let [
            (runner @ (TaskRunner::Make | TaskRunner::Just), place, _),
            _,
            ..,
        ] = &effects.called[..]
            && effects.obstacle().is_some()
        {
            // One of its targets may be fit, where another is not.
            for (_, _, name) in &effects.called {
                self.add_statement(step, place, &self.command_for(*runner, name), variables);
            }
            return;
        }
        if effects.checkers.is_empty() && effects.has_unknown_program {
            effects
                .checkers
                .extend(checker_by_title(step, folder, &command));
        }
        if let Some(obstacle) = step
            .obstacle
            .filter(|obstacle| *obstacle <= Obstacle::NeedsAService)
        {
            self.barred
                .extend(effects.called.iter().map(|task| (task.clone(), obstacle)));
        }
        // Each environment of such a call becomes a check of its own, later.
        if let Some((runner @ (TaskRunner::Tox | TaskRunner::Nox), ..)) = effects.called.first() {
            self.launchers
                .entry(*runner)
                .or_insert_with(|| launcher_in(&command));
            let is_one_known_task = effects.called.len() == 1 && !command.contains(UNKNOWN);
            if !is_one_known_task && step.obstacle.is_none() {
                return;
            }
        }
        let obstacle = match effects.obstacle() {
            None if effects.checkers.is_empty() && !effects.has_unknown_program => return,
            None if effects.checkers.is_empty() => Some(Obstacle::Unknown),
            obstacle => obstacle,
        };
        let obstacle = obstacle.into_iter().chain(step.obstacle).min();
        let has_tests_to_match = obstacle
            .is_none_or(|obstacle| obstacle == Obstacle::ForAnotherPlatform)
            && !effects.checkers.is_empty();
        if has_tests_to_match && let Some(suites) = self.covering_suites(&effects, true) {
            self.inventory.sources.insert(step.file.clone());
            for suite in suites {
                let filters = self.inventory.suite_filters.entry(suite).or_default();
                filters.extend(step.filter.clone());
            }
            return;
        }
        if let Some(obstacle) = obstacle.or_else(|| self.obstacle_here(folder, &command)) {
            return self.inventory.leave_out(&command, &step.source, obstacle);
        }
        let mut argv = shell::as_argv(&command);
        if !variables.is_empty() {
            argv.splice(..0, shell::words(&format!("env {variables}")));
        }
        self.inventory.sources.insert(step.file.clone());
        self.add_from_ci(Task {
            is_advisory: step.is_advisory || command != statement,
            filters: BTreeSet::from_iter(step.filter.clone()),
            ..task(argv, folder, &step.source, effects)
        });
    }

    fn obstacle_here(&self, folder: &str, command: &str) -> Option<Obstacle> {
        let is_its_own = |name: &str| {
            ["HOME", "PATH", "PWD"].contains(&name) || command.contains(&format!("{name}="))
        };
        let mut variables = VARIABLE.captures_iter(command);
        let reads_a_build = BUILD_OUTPUTS.iter().any(|output| {
            command.replace(" ./", " ").contains(&format!(" {output}/"))
                && !self.files.has_folder(output)
        });
        if reads_a_build
            || variables.any(|found| !is_its_own(&found[1]))
            || !self.files.has_folder(folder)
        {
            return Some(Obstacle::NeedsCi);
        }
        let is_cross = command.contains("cargo") && command.contains("--target ")
            || command.contains("--target=");
        is_cross.then_some(Obstacle::ForAnotherPlatform)
    }

    /// The same check in two jobs runs whenever either would.
    fn add_from_ci(&mut self, new: Task) {
        let tasks = &mut self.inventory.tasks;
        match tasks
            .iter_mut()
            .find(|known| new.checkers.is_subset(&known.checkers))
        {
            None => tasks.push(new),
            Some(known) => {
                known.is_advisory &= new.is_advisory;
                if new.filters.is_empty() || known.filters.is_empty() {
                    known.filters.clear();
                } else {
                    known.filters.extend(new.filters);
                }
            }
        }
    }

    /// The suites that do all that `effects` do, if some do.
    fn covering_suites(&self, effects: &Effects, minds_configuration: bool) -> Option<Vec<String>> {
        if let [(TaskRunner::Package, folder, name)] = &effects.called[..]
            && name == "test"
            && let Some(suite) = self.suite_of_package(folder)
        {
            return Some(vec![suite.name.clone()]);
        }
        let suite_of = |checker: &Checker| {
            let mut options = checker
                .arguments
                .iter()
                .filter_map(|word| word.split('=').next());
            let differs = minds_configuration
                && (options.any(|option| OTHER_CONFIGURATION.contains(&option))
                    || asks_for_a_marker(checker));
            self.suite_with(checker)
                .filter(|_| !differs)
                .map(|suite| suite.name.clone())
        };
        effects.checkers.iter().map(suite_of).collect()
    }

    /// Such a suite runs the package's `test` script, whole.
    fn suite_of_package(&self, folder: &str) -> Option<&KnownSuite> {
        const RUNNERS: &[&str] = &["jest", "mocha", "node", "playwright", "script", "vitest"];
        let mut suites = self.suites.iter();
        suites.find(|suite| suite.folder == folder && RUNNERS.contains(&suite.runner.as_str()))
    }

    fn suite_with(&self, checker: &Checker) -> Option<&KnownSuite> {
        let around = self.suites.iter().filter(|suite| {
            checker.runners.contains(&suite.runner.as_str())
                && std::path::Path::new(&checker.folder).starts_with(&suite.folder)
        });
        around.max_by_key(|suite| suite.folder.len())
    }

    /// The smallest come first, so that one which only gathers others adds nothing.
    fn add_tasks_of(&mut self, folder: &str) {
        let mut candidates = Vec::new();
        for runner in TaskRunner::ALL {
            let definitions = self.resolver.definitions(runner, folder);
            let source = within(folder, definitions.file).unwrap_or_default();
            for name in definitions.scripts.keys() {
                let command = self.command_for(runner, name);
                let effects = self.resolver.effects(folder, &command);
                let barred = self.barred.get(&(runner, folder.to_owned(), name.clone()));
                let obstacle = effects.obstacle().into_iter().chain(barred.copied()).min();
                let is_no_check = name_parts(name)
                    .iter()
                    .any(|part| OTHER_WORK.contains(&part.as_str()));
                let is_a_hook =
                    runner == TaskRunner::Package && is_hook_of_another(name, &definitions.scripts);
                match obstacle {
                    // CI's own call of it has been listed.
                    _ if barred.is_some() || is_a_hook => {}
                    Some(obstacle)
                        if obstacle <= Obstacle::NeedsSecrets
                            || is_about_deploying(name)
                            || kind_by_name(name).is_some() =>
                    {
                        self.inventory.leave_out(&command, &source, obstacle);
                    }
                    None if !is_no_check && self.is_trusted(name, &effects) => {
                        candidates.push((command, source.clone(), effects));
                    }
                    _ => {}
                }
            }
        }
        candidates.sort_by_key(|(command, _, effects)| {
            (
                effects.checkers.len(),
                kind_by_name(command).is_none(),
                command.len(),
            )
        });
        for (command, source, effects) in candidates {
            self.inventory.sources.insert(source.clone());
            let is_new = |checker| !self.has_tool_of(checker) && self.suite_with(checker).is_none();
            if effects.checkers.iter().any(is_new)
                && self.covering_suites(&effects, false).is_none()
            {
                let new = task(shell::words(&command), folder, &source, effects);
                self.inventory.tasks.push(new);
            }
        }
    }

    /// Where CI says what the checks are, a guess from a name adds one only under a plain name such as `lint`.
    fn is_trusted(&self, name: &str, effects: &Effects) -> bool {
        let is_likely_the_suite = ["test", "tests"].contains(&name) && !self.suites.is_empty();
        let may_guess =
            !is_likely_the_suite && (!self.has_checks_in_ci || name_parts(name).len() == 1);
        effects
            .checkers
            .iter()
            .any(|checker| may_guess || !checker.is_a_guess)
    }

    /// Whether a check runs the same tool in that folder, or above it.
    fn has_tool_of(&self, checker: &Checker) -> bool {
        let tool_of = |checker: &Checker| checker.tool.replace("prek", "pre-commit");
        let mut known = self.inventory.tasks.iter().flat_map(|task| &task.checkers);
        known.any(|known| {
            tool_of(known) == tool_of(checker)
                && std::path::Path::new(&checker.folder).starts_with(&known.folder)
        })
    }

    fn command_for(&self, runner: TaskRunner, name: &str) -> String {
        let name = shlex::try_quote(name).unwrap_or_default();
        let launcher = |program| self.launchers.get(&runner).map_or(program, String::as_str);
        match runner {
            TaskRunner::PreCommit => "pre-commit run --all-files".to_owned(),
            TaskRunner::Tox => format!("{} -e {name}", launcher("tox")),
            TaskRunner::Nox => format!("{} -s {name}", launcher("nox")),
            TaskRunner::Package => format!("{} run {name}", self.package_manager()),
            TaskRunner::Make => format!("make {name}"),
            TaskRunner::Just => format!("just {name}"),
        }
    }

    fn package_manager(&self) -> &'static str {
        let has = |file: &str| self.files.paths.iter().any(|path| *path == file);
        let mut lockfiles = super::LOCKFILES.iter();
        lockfiles
            .find(|(file, _)| has(file))
            .map_or("npm", |(_, manager)| manager)
    }
}

/// As in `pytest -m slow`. The project's settings may keep those tests out of a plain run.
fn asks_for_a_marker(checker: &Checker) -> bool {
    let mut pairs = checker.arguments.windows(2);
    checker.tool == "pytest" && pairs.any(|pair| pair[0] == "-m" && !pair[1].starts_with("not "))
}

/// An unknown program checks what its step says that it does, or what its lint job does. Most
/// other programs in a test job prepare for the tests.
fn checker_by_title(step: &Step, folder: &str, command: &str) -> Option<Checker> {
    let (job, own) = step.titles.split_last()?;
    let kind = own.iter().find_map(|title| kind_by_name(title));
    let kind = kind.or(kind_by_name(job).filter(|kind| *kind != Kind::Test))?;
    let words = shell::words(command);
    let program = programs::unwrapped(&words).first()?;
    let mut parts = own.iter().chain(&words).flat_map(|text| name_parts(text));
    let is_other_work = parts.any(|part| OTHER_WORK.contains(&part.as_str()));
    (!is_other_work).then(|| Checker {
        kind,
        tool: program_name(program).to_owned(),
        folder: folder.to_owned(),
        arguments: words.clone(),
        runners: &[],
        is_a_guess: true,
    })
}

fn is_hook_of_another(name: &str, scripts: &BTreeMap<String, String>) -> bool {
    let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
    hooked.is_some_and(|hooked| {
        scripts.contains_key(hooked)
            || ["commit", "install", "pack", "pare", "version"].contains(&hooked)
    })
}

fn task(command: Vec<String>, folder: &str, source: &str, effects: Effects) -> Task {
    // They are ordered by kind, so one that tests is a test.
    let first = effects.checkers.first();
    let name = match (&effects.called[..], first) {
        ([(_, _, name), ..], _) => name,
        ([], Some(checker)) => checker.tool.trim_end_matches(" run"),
        ([], None) => "check",
    };
    Task {
        name: name_parts(name).join("-"),
        kind: first.map_or(Kind::Lint, |checker| checker.kind),
        command,
        folder: folder.to_owned(),
        source: source.to_owned(),
        is_advisory: false,
        filters: BTreeSet::new(),
        checkers: effects.checkers,
    }
}

/// The words up to the task runner's own name, unless they hold what only CI knows.
fn launcher_in(command: &str) -> String {
    let words = shell::words(command);
    let own = programs::unwrapped(&words);
    let lead = &words[..(words.len() - own.len() + 1).min(words.len())];
    let launcher = shlex::try_join(lead.iter().map(String::as_str)).unwrap_or_default();
    match launcher.contains(['$', '=']) {
        true => own
            .first()
            .map_or("", |program| program_name(program))
            .to_owned(),
        false => launcher,
    }
}

fn with_variables(script: &str, step: &Step) -> String {
    let value_of = |found: &regex::Captures| {
        let value = step
            .variables
            .get(&found[1])
            .filter(|value| !value.contains('$'));
        value.map_or(found[0].to_owned(), String::clone)
    };
    VARIABLE.replace_all(script, value_of).into_owned()
}

/// As the start of a command line. Those of a whole workflow mostly set colours and caches.
fn variables_that_matter(step: &Step) -> String {
    let variables = step.variables.iter().filter(|(name, value)| {
        let is_a_setting = name.ends_with("FLAGS") || step.own_variables.contains(name);
        is_a_setting && !value.contains('$')
    });
    variables
        .map(|(name, value)| format!("{name}={} ", shlex::try_quote(value).unwrap_or_default()))
        .collect()
}
