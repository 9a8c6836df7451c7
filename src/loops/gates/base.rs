//! The revision that a change is measured from, and what its gates were there.

use std::cell::LazyCell;
use std::slice;

use serde::de::DeserializeOwned;

use super::budget::{self, Baselines};
use super::decision_cases::{self, DecisionCase};
use super::result::Stage;
use super::start::LazyTree;
use crate::analysis::guard::gate_settings;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::config::{Config, FILE_NAME};
use crate::base::workspace::{PathIndex, Workspace, parse_toml};
use crate::engine::ci::{Ci, Fork, main_branch};

pub struct Base {
    pub name: String,
    /// Where the change began. At the release stage, the named commit itself.
    pub commit: String,
    /// `None` when it cannot be read.
    pub config: Option<Config>,
    /// Whether the call or the CI job named it.
    is_explicit: bool,
}

impl Base {
    /// The premerge and release stages need one. The others do without where none is found, unless it
    /// was asked for. Outside CI the pr stage looks for none.
    pub fn find(
        workspace: &Workspace,
        ci: &Ci,
        config: &Config,
        stage: Stage,
        requested: Option<&str>,
    ) -> Result<Option<Self>> {
        let is_asked_for = requested.is_some() || ci.may_fetch;
        if stage == Stage::Pr && !is_asked_for && !ci.has_event() {
            return Ok(None);
        }
        let configured = config.gates.base.as_deref();
        let found = match stage {
            Stage::Release => ci.revision(workspace, requested, configured),
            _ => ci.base(workspace, requested, configured),
        };
        let Fork { name, commit, .. } = match found {
            Err(_) if !is_asked_for && matches!(stage, Stage::Pr | Stage::Full) => return Ok(None),
            found => found?,
        };
        Ok(Some(Self {
            name,
            config: config_at(workspace, &commit),
            commit,
            is_explicit: requested.is_some() || ci.has_event(),
        }))
    }

    /// A base that is HEAD itself hides what was committed. That is a problem when nothing else has
    /// changed, and in a shallow clone, where the real base may be missing.
    pub fn blind_spot(&self, workspace: &Workspace, has_changes: bool) -> Option<Problem> {
        let git = workspace.git();
        if git.resolve("HEAD").ok()? != self.commit {
            return None;
        }
        let remedy = if !self.is_explicit && git.is_shallow() {
            "This clone is shallow: pass `base`, with `--fetch` or after `git fetch --unshallow`."
        } else if !has_changes {
            "Pass an earlier `base`, or use the full stage."
        } else {
            return None;
        };
        let name = &self.name;
        let cause = format!("the base `{name}` holds HEAD, so no commit is judged");
        Some(Problem::new(ProblemCode::BaseIsHead, cause, remedy))
    }

    /// What the change takes away from the gates.
    pub fn reviews(&self, workspace: &Workspace, config: &Config, tree: &LazyTree) -> Vec<String> {
        let Some(before) = &self.config else {
            return vec![format!("the base's {FILE_NAME} cannot be read")];
        };
        let mut reviews = gate_settings::losses(before, config, |glob| tree.has_match(glob));
        if self.is_set_by_the_change(workspace, config) {
            let name = &self.name;
            reviews.push(format!("`base` is `{name}`, unlike on the main branch"));
        }
        let deleted = LazyCell::new(|| workspace.git().deleted_since(&self.commit));
        for (name, check) in &before.checks {
            if !config.checks.contains_key(name) {
                continue;
            }
            if let Some(glob) = &check.glob {
                let index = PathIndex::of(slice::from_ref(glob));
                for file in deleted.iter().filter(|file| index.matches(file)) {
                    reviews.push(format!("the check {name}:{file} was removed"));
                }
            }
            if let Some(file) = &check.cases {
                for loss in self.lost_decision_cases(workspace, file) {
                    reviews.push(format!("in the replay {name}, {loss}"));
                }
            }
        }
        reviews.extend(self.raised_baselines(workspace));
        reviews
    }

    /// A change could name its own branch in testloop.toml, and so be compared with itself.
    fn is_set_by_the_change(&self, workspace: &Workspace, config: &Config) -> bool {
        if self.is_explicit || config.gates.base.is_none() {
            return false;
        }
        main_branch(workspace)
            .and_then(|branch| config_at(workspace, &branch))
            .is_some_and(|main| !main.checks.is_empty() && main.gates.base != config.gates.base)
    }

    fn lost_decision_cases(&self, workspace: &Workspace, file: &str) -> Vec<String> {
        let before: Vec<DecisionCase> = self.read_json(workspace, file).unwrap_or_default();
        let after = decision_cases::load(workspace, file).unwrap_or_default();
        before
            .iter()
            .filter_map(|case| case.loss_in(&after))
            .collect()
    }

    fn raised_baselines(&self, workspace: &Workspace) -> Vec<String> {
        let before: Baselines = self.read_json(workspace, budget::FILE).unwrap_or_default();
        let mut raised = Vec::new();
        for (id, new) in Baselines::load(workspace).unwrap_or_default().bytes {
            if let Some(&old) = before.bytes.get(&id)
                && old < new
            {
                raised.push(format!("the baseline of {id} grew from {old} to {new}"));
            }
        }
        raised
    }

    fn read_json<T: DeserializeOwned>(&self, workspace: &Workspace, file: &str) -> Option<T> {
        serde_json::from_str(&workspace.git().text_at(&self.commit, file)?).ok()
    }
}

/// The default where the revision has no such file, and `None` where it has a broken one.
fn config_at(workspace: &Workspace, revision: &str) -> Option<Config> {
    match workspace.git().text_at(revision, FILE_NAME) {
        Some(text) => parse_toml(&text, FILE_NAME).ok(),
        None => Some(Config::default()),
    }
}
