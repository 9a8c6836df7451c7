//! The checks among the commands that CI runs.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Chooser, OTHER_WORK, Task, task};
use crate::analysis::tasks::definitions::TaskRunner;
use crate::analysis::tasks::effects::{Checker, Effects};
use crate::analysis::tasks::expressions::UNKNOWN;
use crate::analysis::tasks::programs::{self, kind_by_name, name_parts, program_name};
use crate::analysis::tasks::{Kind, Obstacle, Step, shell, within};
use crate::base::types::text::pattern;

/// What is in these, an earlier step has built.
const BUILD_OUTPUTS: &[&str] = &["dist", "wheelhouse"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{?([A-Z][A-Z0-9_]*)\}?"));
static MASKED_FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\s*\|\|\s*(true|:|exit 0)$"));

impl Chooser<'_> {
    pub(super) fn add_step(&mut self, step: &Step) {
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
        let step_obstacle = obstacle_of(step, &effects);
        if let Some(obstacle) =
            step_obstacle.filter(|obstacle| *obstacle <= Obstacle::NeedsAService)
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
            if !is_one_known_task && step_obstacle.is_none() {
                return;
            }
        }
        let obstacle = match effects.obstacle() {
            None if effects.checkers.is_empty() && !effects.has_unknown_program => return,
            None if effects.checkers.is_empty() => Some(Obstacle::Unknown),
            obstacle => obstacle,
        };
        let obstacle = obstacle.into_iter().chain(step_obstacle).min();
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
            let mut listed = self.inventory.left_out.iter();
            let has_one_like_it =
                listed.any(|one| one.source == step.source && one.reason == obstacle);
            if !(step.is_a_repeat && has_one_like_it) {
                self.inventory.leave_out(&command, &step.source, obstacle);
            }
            return;
        }
        let mut argv = shell::as_argv(&command);
        if !variables.is_empty() {
            argv.splice(..0, shell::words(&format!("env {variables}")));
        }
        let scripts = effects.sources.values().map(|source| source.file.clone());
        self.inventory
            .sources
            .extend(scripts.chain([step.file.clone()]));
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
}

/// A secret that all of a job's steps get may be meant for its tests, but not for a known linter.
fn obstacle_of(step: &Step, effects: &Effects) -> Option<Obstacle> {
    let is_static = |checker: &Checker| checker.kind != Kind::Test && !checker.is_a_guess;
    let only_reads_code = !effects.checkers.is_empty()
        && !effects.has_unknown_program
        && effects.checkers.iter().all(is_static);
    let secrets = (step.inherits_secrets && !only_reads_code).then_some(Obstacle::NeedsSecrets);
    secrets.into_iter().chain(step.obstacle).min()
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
