//! Decides which suites a project has, from what is detected and what testloop.toml says.
//!
//! A table with a `runner` describes a suite, and takes the place of a detected one of its name. A
//! table with none adjusts the detected suite of its name. Last, a detected suite that may be a stray
//! one is set aside if it cannot start while another can.

use std::cell::LazyCell;
use std::path::Path;

use super::folder::{files_in, project_files};
use super::suite::runner_named;
use super::unrun::{self, Suggestion};
use super::{Folder, Granularity, RUNNERS, Runner, Suite, detect};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text};
use crate::base::workspace::config::{Config, SuiteConfig, bad_key};
use crate::base::workspace::{Snapshot, Workspace};

#[derive(Clone)]
pub struct Survey {
    pub suites: Vec<Suite>,
    /// Detected suites that are not run, each with the reason why it cannot start.
    pub set_aside: Vec<(Suite, Problem)>,
    /// The names of those with `enabled = false`.
    disabled: Vec<String>,
    /// For the tests that can be seen, and that no runner starts.
    pub suggestions: Vec<Suggestion>,
}

/// The project's files, listed only if something asks for them.
type Files<F> = LazyCell<Vec<ProjectPath>, F>;

/// The suites that a full run starts.
pub fn find_suites(workspace: &Workspace, config: &Config) -> Result<Vec<Suite>> {
    Ok(Survey::of(workspace, config)?.suites)
}

impl Survey {
    pub fn of(workspace: &Workspace, config: &Config) -> Result<Self> {
        Self::of_files(
            workspace,
            config,
            &LazyCell::new(|| project_files(workspace)),
        )
    }

    /// Spares a walk of the project.
    pub fn of_snapshot(
        workspace: &Workspace,
        config: &Config,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        Self::of_files(workspace, config, &LazyCell::new(|| files_in(snapshot)))
    }

    fn of_files(
        workspace: &Workspace,
        config: &Config,
        files: &Files<impl FnOnce() -> Vec<ProjectPath>>,
    ) -> Result<Self> {
        let mut suites = if config.detects_suites() {
            detect::suites(workspace, files)
        } else {
            tracing::debug!("testloop.toml describes the suites, so none is detected");
            Vec::new()
        };
        for (name, table) in &config.suites {
            if table.is_adjustment() {
                adjust(&mut suites, name, table)?;
            } else {
                add(
                    &mut suites,
                    configured_suite(workspace, name, table, files)?,
                );
            }
        }
        let disabled = suites.extract_if(.., |suite| !suite.config.is_enabled());
        let disabled = disabled.map(|suite| suite.name).collect();
        keep_out_of_worktrees(workspace, &mut suites);
        Ok(Self {
            disabled,
            suggestions: if config.detects_suites() {
                unrun::suggestions(files, config)
            } else {
                Vec::new()
            },
            ..Self::without_strays(suites, config)
        })
    }

    fn without_strays(suites: Vec<Suite>, config: &Config) -> Self {
        let another_can_start = || suites.iter().any(|suite| suite.obstacle().is_none());
        let mut survey = Self {
            suites: Vec::new(),
            set_aside: Vec::new(),
            disabled: Vec::new(),
            suggestions: Vec::new(),
        };
        for suite in &suites {
            let may_be_stray = suite.runner.capabilities().may_be_stray
                && !config.suites.contains_key(&suite.name);
            match may_be_stray.then(|| suite.obstacle()).flatten() {
                Some(obstacle) if another_can_start() => {
                    tracing::debug!("suite {} is set aside: {}", suite.name, obstacle.message);
                    survey.set_aside.push((suite.clone(), obstacle));
                }
                _ => survey.suites.push(suite.clone()),
            }
        }
        survey
    }

    /// A phrase for each suite that is set aside.
    pub fn not_run(&self) -> Vec<String> {
        self.set_aside
            .iter()
            .map(|(suite, obstacle)| format!("{} ({})", suite.name, obstacle.gist()))
            .collect()
    }

    pub fn note_on_disabled(&self) -> Option<String> {
        let names = text::some_of(&self.disabled, 5);
        (!self.disabled.is_empty()).then(|| format!("testloop.toml disables {names}."))
    }

    /// Why there is nothing to run.
    pub fn no_suites(&self) -> Problem {
        match self.disabled[..] {
            [] => no_suites(),
            _ => disabled(ProblemCode::NoRunner, &text::some_of(&self.disabled, 5)),
        }
    }

    pub fn has_set_aside(&self, name: &str) -> bool {
        self.set_aside.iter().any(|(suite, _)| suite.name == name)
    }

    /// Refuses a call that asks for a suite which is disabled or set aside, by its name, an id or a test file.
    pub fn require(
        &self,
        workspace: &Workspace,
        suites: &[String],
        tests: &[String],
    ) -> Result<()> {
        if self.suites.is_empty() {
            return Err(self.no_suites());
        }
        if let Some(name) = suites.iter().find(|name| self.disabled.contains(name)) {
            return Err(disabled(ProblemCode::UnknownSuite, name));
        }
        for (suite, obstacle) in &self.set_aside {
            let is_its_test = |selector: &String| match selector.split_once("::") {
                Some((lead, _)) => lead == suite.name,
                None => {
                    let file = workspace.root().join(selector);
                    let could_run = |suite: &Suite| may_hold_tests_of(suite, &file);
                    could_run(suite) && !self.suites.iter().any(could_run)
                }
            };
            if suites.contains(&suite.name) || tests.iter().any(is_its_test) {
                return Err(obstacle.clone());
            }
        }
        Ok(())
    }
}

fn disabled(code: ProblemCode, names: &str) -> Problem {
    let remedy = "Remove `enabled = false` there to run it.";
    Problem::new(code, format!("testloop.toml disables {names}"), remedy)
}

fn may_hold_tests_of(suite: &Suite, file: &Path) -> bool {
    let extension = file.extension().and_then(|extension| extension.to_str());
    let extensions = suite.runner.test_extensions();
    file.starts_with(&suite.folder) && extensions.contains(&extension.unwrap_or_default())
}

fn adjust(suites: &mut [Suite], name: &str, table: &SuiteConfig) -> Result<()> {
    let Some(index) = suites.iter().position(|suite| suite.name == name) else {
        let names: Vec<_> = suites.iter().map(|suite| suite.name.as_str()).collect();
        let known = match names[..] {
            [] => String::new(),
            _ => format!(", or name one of: {}", text::some_of(&names, 20)),
        };
        return Err(bad_key(
            &format!("suites.{name}"),
            "has no `runner`, and no suite of that name is detected",
            &format!(
                "{}Add `runner`{known}.",
                text::did_you_mean(name, names.iter().copied())
            ),
        ));
    };
    let suite = &mut suites[index];
    validate(suite.runner, name, table)?;
    if let Some(command) = &table.command {
        suite.command.clone_from(command);
    }
    suite.config = table.clone();
    Ok(())
}

fn add(suites: &mut Vec<Suite>, mut suite: Suite) {
    match suites.iter_mut().find(|other| other.name == suite.name) {
        Some(detected) => {
            if detected.folder == suite.folder {
                suite.nested.append(&mut detected.nested);
            }
            *detected = suite;
        }
        None => suites.push(suite),
    }
}

fn configured_suite(
    workspace: &Workspace,
    name: &str,
    table: &SuiteConfig,
    files: &Files<impl FnOnce() -> Vec<ProjectPath>>,
) -> Result<Suite> {
    let runner = runner_named(name, &table.runner)?;
    validate(runner, name, table)?;
    let place = workspace.confine("cwd", table.cwd.as_deref().unwrap_or("."))?;
    // Only a default command depends on the files.
    let files = if table.command.is_some() {
        &[][..]
    } else {
        files
    };
    let folder = Folder::new(workspace.root(), &place, files);
    Ok(Suite::new(name, runner, &folder, table.clone()))
}

fn validate(runner: &dyn Runner, suite: &str, table: &SuiteConfig) -> Result<()> {
    let keys = [
        ("report", table.report.is_some()),
        ("rerun", table.rerun.is_some()),
    ];
    for (key, is_set) in keys {
        if is_set && !runner.capabilities().extra_keys.contains(&key) {
            return Err(bad_key(
                &format!("suites.{suite}.{key}"),
                &format!("is not read by the {} runner", runner.name()),
                "Remove it, or set `runner = \"command\"`.",
            ));
        }
    }
    if table.shards.is_some() && runner.capabilities().granularity != Granularity::Case {
        return Err(bad_key(
            &format!("suites.{suite}.shards"),
            &format!("is not read by the {} runner", runner.name()),
            "Remove it, and give the runner its own option for workers in `command`.",
        ));
    }
    runner.validate(suite, table)
}

fn keep_out_of_worktrees(workspace: &Workspace, suites: &mut [Suite]) {
    let worktrees = workspace.git().nested_worktrees();
    for suite in suites {
        let folder = workspace.relative(&suite.folder).unwrap_or_default();
        let inside = worktrees.iter().filter_map(|path| path.below(&folder));
        let inside = inside.filter(|path| !path.is_empty());
        suite.nested.extend(inside.map(str::to_owned));
    }
}

pub fn no_suites() -> Problem {
    let mut names: Vec<_> = RUNNERS
        .iter()
        .filter(|runner| runner.capabilities().is_advertised)
        .map(|runner| runner.name())
        .collect();
    let last = names.pop().unwrap_or_default();
    Problem::new(
        ProblemCode::NoRunner,
        format!("no tests were detected for {} or {last}", names.join(", ")),
        "Start testloop with `--root` on the project, or describe a suite in testloop.toml: \
         `[suites.NAME]` with `runner` and, as needed, `cwd`, `command` and `report`. \
         project_status suggests one for dotnet.",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_for_no_suites_names_what_was_looked_for() {
        let message = no_suites().message;
        assert!(message.starts_with("no tests were detected for pytest, "));
        assert!(message.contains(" or ") && !message.contains("command"));
    }
}
