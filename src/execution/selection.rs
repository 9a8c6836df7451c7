//! Turns what a caller asked for into a selection for each suite.

use std::path::Path;

use super::names::match_name;
use super::{Execution, history};
use crate::model::{Problem, Progress, Result, case_id, split_case_id, text};
use crate::runners::{Selection, Suite};
use crate::store::Store;
use crate::workspace::Workspace;

/// What a caller asked for. The default is everything.
#[derive(Debug, Clone, Default)]
pub struct Wish {
    pub suites: Vec<String>,
    /// Ids, files and folders.
    pub tests: Vec<String>,
    pub only_failed: bool,
}

pub struct Part {
    pub suite: Suite,
    pub selection: Selection,
}

/// A wish, resolved as far as is possible without starting a runner.
pub struct Plan {
    parts: Vec<Part>,
    /// Names that only the runners' own lists can resolve.
    names: Vec<String>,
    /// Whether the suites run whole, as opposed to the parts that have a selection.
    whole_suites: bool,
    pub is_full: bool,
}

impl Plan {
    pub fn new(workspace: &Workspace, mut suites: Vec<Suite>, wish: &Wish) -> Result<Self> {
        let suite_count = suites.len();
        choose_suites(&mut suites, &wish.suites)?;
        let whole_suites = wish.tests.is_empty() && !wish.only_failed;
        let parts = suites.into_iter().map(|suite| Part {
            suite,
            selection: Selection::default(),
        });
        let mut plan = Self {
            is_full: whole_suites && parts.len() == suite_count,
            parts: parts.collect(),
            names: Vec::new(),
            whole_suites,
        };
        if !whole_suites {
            let store = Store::open_to_read(&workspace.state_dir())?;
            for selector in &wish.tests {
                plan.add_selector(workspace, &store, selector)?;
            }
            if wish.only_failed {
                plan.add_failed(&store)?;
            }
        }
        Ok(plan)
    }

    fn add_selector(&mut self, workspace: &Workspace, store: &Store, selector: &str) -> Result<()> {
        if selector.trim().is_empty() {
            return Err(Problem::bad_argument(
                "tests",
                "has an empty entry",
                "Give ids, files or folders.",
            ));
        }
        if !selector.contains("::") {
            let path = workspace.root().join(workspace.confine("tests", selector)?);
            if path.exists() {
                return self.add_path(selector, &path);
            }
        }
        if !(store.has_seen_case(selector)? && self.add_id(selector)) {
            self.names.push(selector.to_owned());
        }
        Ok(())
    }

    fn add_path(&mut self, selector: &str, path: &Path) -> Result<()> {
        let extension = path
            .extension()
            .and_then(|extension| extension.to_str())
            .unwrap_or_default();
        let mut taken = false;
        for Part { suite, selection } in &mut self.parts {
            let holds_its_tests = suite.runner.test_extensions().contains(&extension)
                || path.is_dir() && !suite.runner.test_extensions().is_empty();
            let inside = match path.strip_prefix(&suite.folder) {
                _ if suite.folder.starts_with(path) => Path::new("."),
                Ok(inside)
                    if holds_its_tests
                        && !suite.nested.iter().any(|nested| inside.starts_with(nested)) =>
                {
                    inside
                }
                _ => continue,
            };
            selection.paths.push(inside.to_string_lossy().into_owned());
            taken = true;
        }
        if taken {
            return Ok(());
        }
        Err(Problem::new(
            "unknown-case",
            format!("no suite can run `{selector}` by its path"),
            "Give a test file or folder inside a suite's folder, or leave `tests` out to run everything.",
        ))
    }

    /// Returns whether the id's suite is among those chosen.
    fn add_id(&mut self, id: &str) -> bool {
        let (suite, runner_id) = split_case_id(id);
        let part = self.parts.iter_mut().find(|part| part.suite.name == suite);
        part.map(|part| part.selection.ids.push(runner_id.to_owned()))
            .is_some()
    }

    fn add_failed(&mut self, store: &Store) -> Result<()> {
        let mut failed = Vec::new();
        for part in &self.parts {
            failed.extend(history::still_red(store, &part.suite.name)?);
        }
        if failed.is_empty() {
            let remedy = "Leave `only_failed` out to run everything.";
            return Err(Problem::new(
                "nothing-to-run",
                "no case was red when it last ran",
                remedy,
            ));
        }
        failed.iter().for_each(|id| _ = self.add_id(id));
        Ok(())
    }
}

/// Keeps the suites that are wanted. With none wanted, all are.
pub fn choose_suites(suites: &mut Vec<Suite>, wanted: &[String]) -> Result<()> {
    if suites.is_empty() {
        return Err(crate::runners::no_suites());
    }
    let names: Vec<_> = suites.iter().map(|suite| suite.name.clone()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        let suggestion = text::did_you_mean(unknown, names.iter().map(String::as_str));
        return Err(Problem::new(
            "unknown-suite",
            format!("this project has no suite `{}`", text::clip(unknown, 80)),
            format!("{suggestion}Its suites: {}.", text::some_of(&names, 20)),
        ));
    }
    suites.retain(|suite| wanted.is_empty() || wanted.contains(&suite.name));
    Ok(())
}

impl Execution<'_> {
    /// Completes the plan, and returns the suites that have something to run.
    pub(super) fn resolve(&mut self, mut plan: Plan) -> Result<Vec<Part>> {
        let names = std::mem::take(&mut plan.names);
        if !names.is_empty() {
            let (known, problems) = self.list(&plan.parts, &names)?;
            for name in &names {
                match match_name(name, &known) {
                    Ok(ids) => ids.iter().for_each(|id| _ = plan.add_id(id)),
                    Err(_) if self.is_stopped() => return Ok(Vec::new()),
                    Err(unknown) if problems.is_empty() => return Err(unknown),
                    // The case may well exist, in code that does not build.
                    Err(_) => {
                        self.record.problems = problems;
                        return Ok(Vec::new());
                    }
                }
            }
        }
        plan.parts
            .retain(|part| plan.whole_suites || !part.selection.is_everything());
        for Part { suite, selection } in &mut plan.parts {
            selection.ids.sort();
            selection.ids.dedup();
            if !suite.can_select() || selection.paths.iter().any(|path| path == ".") {
                *selection = Selection::default();
            }
        }
        Ok(plan.parts)
    }

    /// The ids of the suites that `names` could mean, and why the list may be short.
    fn list(&self, parts: &[Part], names: &[String]) -> Result<(Vec<String>, Vec<Problem>)> {
        let (mut known, mut problems) = (Vec::new(), Vec::new());
        let names_a_suite = |name: &str| {
            parts
                .iter()
                .any(|part| part.suite.name == split_case_id(name).0)
        };
        for Part { suite, .. } in parts {
            let wanted = names.iter().filter_map(|name| match split_case_id(name) {
                (named, runner_id) if named == suite.name => Some(runner_id),
                _ => (!names_a_suite(name)).then_some(name.as_str()),
            });
            let wanted: Vec<_> = wanted.collect();
            if wanted.is_empty() {
                continue;
            }
            self.job
                .report(Progress::at(format!("listing the tests of {}", suite.name)))?;
            let listing = suite
                .runner
                .list(&self.start(suite, &Selection::default(), "list"), &wanted)?;
            if listing.ids.is_empty() {
                // Some runners cannot list.
                known.extend(history::last_known_ids(&self.job.store, &suite.name)?);
            }
            known.extend(listing.ids.iter().map(|id| case_id(&suite.name, id)));
            problems.extend(listing.problem);
        }
        Ok((known, problems))
    }
}
