//! Turns what a caller asked for into a selection for each suite.

mod resolve;

use std::path::Path;

use super::affected::Narrowed;
use super::green_run::GreenRun;
use super::{TestRequest, globs, history};
use crate::base::store::Store;
use crate::base::types::{CaseId, Problem, ProblemCode, ProjectPath, Result, digest, text};
use crate::base::workspace::Workspace;
use crate::engine::runners::{Alias, Guidance, Selection, Suite};

/// What a caller asked for. The default is everything.
#[derive(Debug, Clone, Default)]
pub struct TestFilter {
    pub suites: Vec<String>,
    /// Ids, files, folders and globs.
    pub tests: Vec<String>,
    /// Text that the ids must hold.
    pub keyword: Option<String>,
    pub only_failed: bool,
}

impl TestFilter {
    /// Equal for filters that select the same cases, and `None` for everything.
    pub(super) fn key(&self) -> Option<String> {
        let is_everything = self.suites.is_empty()
            && self.tests.is_empty()
            && self.keyword.is_none()
            && !self.only_failed;
        (!is_everything).then(|| digest([format!("{self:?}")]))
    }
}

pub struct SuiteSelection {
    pub suite: Suite,
    pub selection: Selection,
    pub required_paths: Vec<RequiredPath>,
    pub guidance: Guidance,
    /// The caller asked for all of the suite, and later runs may build on this one.
    pub is_remembered: bool,
    /// The earlier run that stands for this one.
    pub green_run: Option<GreenRun>,
    pub narrowed: Option<Narrowed>,
}

/// A selected file or folder from which a result must come, in this suite or another.
pub struct RequiredPath {
    pub path: ProjectPath,
    /// As the suite's selection has it.
    pub in_suite: String,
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
    pub fn new(
        workspace: &Workspace,
        mut suites: Vec<Suite>,
        request: &TestRequest,
    ) -> Result<Self> {
        let filter = &request.filter;
        let suite_count = suites.len();
        let package = match &filter.suites[..] {
            [name] => Alias::find(workspace, &suites, name),
            _ => None,
        };
        choose_suites(workspace, &mut suites, &filter.suites)?;
        let whole_suites = filter.tests.is_empty() && !filter.only_failed && package.is_none();
        let suites = suites.into_iter().map(|suite| SuiteSelection {
            suite,
            selection: Selection::default(),
            required_paths: Vec::new(),
            guidance: Guidance::default(),
            is_remembered: false,
            green_run: None,
            narrowed: None,
        });
        let mut plan = Self {
            is_full: whole_suites && filter.keyword.is_none() && suites.len() == suite_count,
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
                plan.add_failed(&store, package.as_ref())?;
            } else if let Some(package) = package.filter(|_| filter.tests.is_empty()) {
                plan.add_selector(workspace, &store, &package.folder)?;
            }
        }
        if plan.names.is_empty() {
            plan.keep_suites_with_work();
        }
        if request.switches.update_snapshots {
            require_snapshots(&plan.suites)?;
        }
        Ok(plan)
    }

    fn keep_suites_with_work(&mut self) {
        self.suites
            .retain(|chosen| self.whole_suites || !chosen.selection.is_everything());
    }

    fn add_selector(&mut self, workspace: &Workspace, store: &Store, selector: &str) -> Result<()> {
        if selector.trim().is_empty() {
            return Err(Problem::bad_argument(
                "tests",
                "has an empty entry",
                "Give ids, files, folders or globs.",
            ));
        }
        // A name may hold NUL, which no path can.
        if !selector.contains("::") && !selector.contains('\0') {
            let path = workspace.confine("tests", selector)?;
            if workspace.root().join(&path).exists() {
                refuse_another_worktree(workspace, &path)?;
                let is_taken = self.add_path(workspace, &path, true);
                return is_taken.then_some(()).ok_or_else(|| no_suite_for(selector));
            }
            if globs::is_glob(selector) && self.add_glob(workspace, selector)? {
                return Ok(());
            }
        }
        if !(store.has_seen_case(selector)? && self.add_id(&selector.into())) {
            self.names.push(selector.to_owned());
        }
        Ok(())
    }

    /// Returns whether it matches anything. If not, it may be a name, such as `test_rows[1]`.
    fn add_glob(&mut self, workspace: &Workspace, selector: &str) -> Result<bool> {
        let matches = globs::expand(workspace, selector)?;
        let mut is_taken = false;
        for found in &matches {
            is_taken |= self.add_path(workspace, &found.path, found.holds_tests);
        }
        if !matches.is_empty() && !is_taken {
            return Err(no_suite_for(selector));
        }
        Ok(is_taken)
    }

    /// Gives a path to each suite that may have tests there, and returns whether any has.
    fn add_path(&mut self, workspace: &Workspace, path: &ProjectPath, is_required: bool) -> bool {
        let mut is_taken = false;
        for chosen in &mut self.suites {
            if let Some(in_suite) = path_in_suite(workspace, path, &chosen.suite) {
                chosen.add_path(path, in_suite, is_required);
                is_taken = true;
            }
        }
        is_taken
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

    /// With a `package`, only those of its cases, where ids show that.
    fn add_failed(&mut self, store: &Store, package: Option<&Alias>) -> Result<()> {
        let mut failed = Vec::new();
        for SuiteSelection { suite, .. } in &self.suites {
            let mut red = history::still_red(store, &suite.name)?;
            if let Some(package) = package
                && suite.runner.capabilities().ids_start_with_file
            {
                red.retain(|id| id.runner_id().is_within(&package.in_suite));
            }
            failed.extend(red);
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

impl SuiteSelection {
    pub fn needs_a_runner(&self) -> bool {
        self.green_run.is_none()
            && self
                .narrowed
                .as_ref()
                .is_none_or(|narrowed| !narrowed.is_idle)
    }

    pub fn reused_cases(&self) -> usize {
        self.narrowed
            .as_ref()
            .map_or(0, |narrowed| narrowed.reused.len())
    }

    fn add_path(&mut self, path: &ProjectPath, in_suite: String, is_required: bool) {
        self.selection.paths.push(in_suite.clone());
        if is_required {
            let path = path.clone();
            self.required_paths.push(RequiredPath { path, in_suite });
        }
    }
}

/// A path from the suite's folder, if the suite may have tests there. `.` is all of the suite.
fn path_in_suite(workspace: &Workspace, path: &ProjectPath, suite: &Suite) -> Option<String> {
    let absolute = workspace.root().join(path);
    if suite.folder.starts_with(&absolute) {
        return Some(".".to_owned());
    }
    let inside: &Path = absolute.strip_prefix(&suite.folder).ok()?;
    let extensions = suite.runner.test_extensions();
    let may_hold_its_tests =
        extensions.contains(&path.extension()) || absolute.is_dir() && !extensions.is_empty();
    let is_nested = suite.nested.iter().any(|nested| inside.starts_with(nested));
    (may_hold_its_tests && !is_nested).then(|| inside.to_string_lossy().into_owned())
}

fn refuse_another_worktree(workspace: &Workspace, path: &ProjectPath) -> Result<()> {
    let worktrees = workspace.git().nested_worktrees();
    match worktrees.iter().find(|top| path.below(top).is_some()) {
        Some(top) => Err(Problem::new(
            ProblemCode::PathOutsideRoot,
            format!("`tests` names {path}, which belongs to another git worktree"),
            format!("Start testloop in {top}, or with `--root` on it."),
        )),
        None => Ok(()),
    }
}

fn no_suite_for(selector: &str) -> Problem {
    Problem::new(
        ProblemCode::UnknownCase,
        format!("no suite can run `{selector}` by its path"),
        "Give a test file or folder inside a suite's folder, or leave `tests` out to run everything.",
    )
}

fn updates_snapshots(chosen: &SuiteSelection) -> bool {
    chosen.suite.runner.capabilities().updates_snapshots
}

fn require_snapshots(suites: &[SuiteSelection]) -> Result<()> {
    if suites.iter().any(updates_snapshots) {
        return Ok(());
    }
    let names: Vec<_> = suites.iter().map(|chosen| &chosen.suite.name).collect();
    Err(Problem::new(
        ProblemCode::NoSnapshots,
        format!(
            "testloop cannot update the snapshots of {}",
            text::some_of(&names, 5)
        ),
        "Update them with the project's own command, then run without `update_snapshots`.",
    ))
}

/// Keeps the suites that are wanted, by their name or an alias. With none wanted, all are.
pub fn choose_suites(
    workspace: &Workspace,
    suites: &mut Vec<Suite>,
    wanted: &[String],
) -> Result<()> {
    let wanted: Vec<_> = wanted
        .iter()
        .map(|name| Alias::resolve(workspace, suites, name))
        .collect();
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
