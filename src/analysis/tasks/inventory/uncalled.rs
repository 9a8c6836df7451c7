//! The checks among a project's tasks that CI does not name.

use std::collections::BTreeMap;

use super::{Chooser, OTHER_WORK, task};
use crate::analysis::tasks::definitions::TaskRunner;
use crate::analysis::tasks::effects::{Checker, Effects};
use crate::analysis::tasks::programs::{is_about_deploying, kind_by_name, name_parts};
use crate::analysis::tasks::{Obstacle, shell, within};

impl Chooser<'_> {
    /// The smallest come first, so that one which only gathers others adds nothing.
    pub(super) fn add_tasks_of(&mut self, folder: &str) {
        let mut candidates = Vec::new();
        for runner in TaskRunner::ALL {
            let definitions = self.resolver.definitions(runner, folder);
            let source = within(folder, definitions.file).unwrap_or_default();
            if let Some(fault) = &definitions.fault {
                self.inventory.leave_out(
                    &format!("{source}: {fault}"),
                    &source,
                    Obstacle::Unreadable,
                );
            }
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
}

fn is_hook_of_another(name: &str, scripts: &BTreeMap<String, String>) -> bool {
    let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
    hooked.is_some_and(|hooked| {
        scripts.contains_key(hooked)
            || ["commit", "install", "pack", "pare", "version"].contains(&hooked)
    })
}
