//! Turns what a caller asked for into a selection for each suite.

use std::path::Path;

use super::names::match_name;
use super::{TestRun, history};
use crate::base::store::Store;
use crate::base::types::{CaseId, Problem, ProblemCode, Progress, Result, RunnerId, text};
use crate::base::workspace::Workspace;
use crate::engine::runners::{Selection, Suite};

/// What a caller asked for. The default is everything.
#[derive(Debug, Clone, Default)]
pub struct TestFilter {
    pub suites: Vec<String>,
    /// Ids, files and folders.
    pub tests: Vec<String>,
    pub only_failed: bool,
}

pub struct SuiteSelection {
    pub suite: Suite,
    pub selection: Selection,
}

/// A filter, resolved as far as is possible without starting a runner.
pub struct Plan {
    suites: Vec<SuiteSelection>,
    /// Names that only the runners' own lists can resolve.
    names: Vec<String>,
    /// Whether the suites run whole, as opposed to only those that have a selection.
    whole_suites: bool,
    pub is_full: bool,
}

impl Plan {
    pub fn new(workspace: &Workspace, mut suites: Vec<Suite>, filter: &TestFilter) -> Result<Self> {
        let suite_count = suites.len();
        choose_suites(&mut suites, &filter.suites)?;
        let whole_suites = filter.tests.is_empty() && !filter.only_failed;
        let suites = suites.into_iter().map(|suite| SuiteSelection {
            suite,
            selection: Selection::default(),
        });
        let mut plan = Self {
            is_full: whole_suites && suites.len() == suite_count,
            suites: suites.collect(),
            names: Vec::new(),
            whole_suites,
        };
        if !whole_suites {
            let store = Store::open_to_read(&workspace.state_dir())?;
            for selector in &filter.tests {
                plan.add_selector(workspace, &store, selector)?;
            }
            if filter.only_failed {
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
        if !(store.has_seen_case(selector)? && self.add_id(&selector.into())) {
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
        for SuiteSelection { suite, selection } in &mut self.suites {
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
            ProblemCode::UnknownCase,
            format!("no suite can run `{selector}` by its path"),
            "Give a test file or folder inside a suite's folder, or leave `tests` out to run everything.",
        ))
    }

    /// Returns whether the id's suite is among those chosen.
    fn add_id(&mut self, id: &CaseId) -> bool {
        let chosen = self
            .suites
            .iter_mut()
            .find(|chosen| chosen.suite.name == id.suite());
        chosen
            .map(|chosen| chosen.selection.ids.push(id.runner_id()))
            .is_some()
    }

    fn add_failed(&mut self, store: &Store) -> Result<()> {
        let mut failed = Vec::new();
        for chosen in &self.suites {
            failed.extend(history::still_red(store, &chosen.suite.name)?);
        }
        if failed.is_empty() {
            let remedy = "Leave `only_failed` out to run everything.";
            return Err(Problem::new(
                ProblemCode::NothingToRun,
                "no case was red when it last ran",
                remedy,
            ));
        }
        for id in &failed {
            self.add_id(id);
        }
        Ok(())
    }
}

/// Keeps the suites that are wanted. With none wanted, all are.
pub fn choose_suites(suites: &mut Vec<Suite>, wanted: &[String]) -> Result<()> {
    if suites.is_empty() {
        return Err(crate::engine::runners::no_suites());
    }
    let names: Vec<_> = suites.iter().map(|suite| suite.name.clone()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(name)) {
        let suggestion = text::did_you_mean(unknown, names.iter().map(String::as_str));
        return Err(Problem::new(
            ProblemCode::UnknownSuite,
            format!("this project has no suite `{}`", text::clip(unknown, 80)),
            format!("{suggestion}Its suites: {}.", text::some_of(&names, 20)),
        ));
    }
    suites.retain(|suite| wanted.is_empty() || wanted.contains(&suite.name));
    Ok(())
}

impl TestRun<'_> {
    /// Completes the plan, and returns the suites that have something to run.
    pub(super) fn resolve(&mut self, mut plan: Plan) -> Result<Vec<SuiteSelection>> {
        let names = std::mem::take(&mut plan.names);
        if !names.is_empty() {
            let (known, problems) = self.list(&plan.suites, &names)?;
            for name in &names {
                match match_name(name, &known) {
                    Ok(ids) => {
                        for id in ids {
                            plan.add_id(id);
                        }
                    }
                    Err(_) if self.job.is_stopped() => return Ok(Vec::new()),
                    Err(unknown) if problems.is_empty() => return Err(unknown),
                    // The case may well exist, in code that does not build.
                    Err(_) => {
                        self.record.problems = problems;
                        return Ok(Vec::new());
                    }
                }
            }
        }
        plan.suites
            .retain(|chosen| plan.whole_suites || !chosen.selection.is_everything());
        for SuiteSelection { suite, selection } in &mut plan.suites {
            selection.ids.sort();
            selection.ids.dedup();
            if !suite.can_select() || selection.paths.iter().any(|path| path == ".") {
                *selection = Selection::default();
            }
        }
        Ok(plan.suites)
    }

    /// The ids of the suites that `names` could mean, and why the list may be short.
    fn list(
        &self,
        suites: &[SuiteSelection],
        names: &[String],
    ) -> Result<(Vec<CaseId>, Vec<Problem>)> {
        let mut known = Vec::new();
        let mut problems = Vec::new();
        for SuiteSelection { suite, .. } in suites {
            let wanted: Vec<_> = names
                .iter()
                .filter_map(|name| name_in_suite(name, suite, suites))
                .collect();
            if wanted.is_empty() {
                continue;
            }
            self.job
                .report(Progress::at(format!("listing the tests of {}", suite.name)))?;
            let listing = suite.runner.list(
                &self.invocation(suite, &Selection::default(), "list"),
                &wanted,
            )?;
            if listing.ids.is_empty() {
                // Some runners cannot list.
                known.extend(history::last_known_ids(&self.job.store, &suite.name)?);
            }
            known.extend(listing.ids.iter().map(|id| CaseId::new(&suite.name, id)));
            problems.extend(listing.problem);
        }
        Ok((known, problems))
    }
}

/// What to look for in `suite`'s list. `None` when the name starts with another of the suites.
fn name_in_suite(name: &str, suite: &Suite, all: &[SuiteSelection]) -> Option<RunnerId> {
    let id = CaseId::from(name);
    if id.suite() == suite.name {
        return Some(id.runner_id());
    }
    let names_another = all.iter().any(|other| other.suite.name == id.suite());
    (!names_another).then(|| name.into())
}
