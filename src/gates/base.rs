//! The revision that a change is measured from, and what its gates were there.

use std::cell::LazyCell;

use super::budget::{self, Baselines};
use super::result::Stage;
use super::{replay, review};
use crate::model::{Problem, Result};
use crate::workspace::config::{Config, FILE_NAME};
use crate::workspace::{PathIndex, Snapshot, Workspace, parse_toml};

const USUAL_BASES: &[&str] = &[
    "origin/HEAD",
    "origin/main",
    "origin/master",
    "main",
    "master",
];

pub struct Base {
    pub name: String,
    /// Where the change began. At the release stage, the named commit itself.
    pub commit: String,
    /// `None` when it cannot be read.
    pub config: Option<Config>,
    is_asked_for: bool,
}

fn matcher(glob: &String) -> PathIndex<'_> {
    PathIndex::of(std::slice::from_ref(glob))
}

fn main_branch(workspace: &Workspace) -> Option<&'static str> {
    USUAL_BASES
        .iter()
        .copied()
        .find(|it| workspace.resolve_revision(it).is_ok())
}

fn config_at(workspace: &Workspace, revision: &str) -> Option<Config> {
    workspace
        .text_at(revision, FILE_NAME)
        .map_or(Some(Config::default()), |text| {
            parse_toml(&text, FILE_NAME).ok()
        })
}

impl Base {
    /// The pr and full stages can do without.
    pub fn find(
        workspace: &Workspace,
        config: &Config,
        stage: Stage,
        asked_for: Option<&str>,
    ) -> Result<Option<Self>> {
        let find = || {
            let name = asked_for.or(config.gates.base.as_deref());
            let Some(name) = name.or_else(|| main_branch(workspace)) else {
                let cause = "there is no main or master branch to measure from";
                let none = Problem::new("unknown-revision", cause, "Pass `base`.");
                return workspace.resolve_revision("HEAD").and(Err(none));
            };
            let tip = workspace.resolve_revision(name)?;
            let commit = if stage == Stage::Release {
                tip
            } else {
                workspace.merge_base(&tip)?
            };
            let (name, config) = (name.to_owned(), config_at(workspace, &commit));
            Ok(Self {
                name,
                commit,
                config,
                is_asked_for: asked_for.is_some(),
            })
        };
        match stage {
            Stage::Pr if asked_for.is_none() => Ok(None),
            Stage::Full if asked_for.is_none() => Ok(find().ok()),
            _ => find().map(Some),
        }
    }

    /// A base that is HEAD itself hides what was committed.
    pub fn blind_spot(&self, workspace: &Workspace, has_changes: bool) -> Option<Problem> {
        let is_head = workspace
            .resolve_revision("HEAD")
            .is_ok_and(|head| head == self.commit);
        let is_shallow = is_head && !self.is_asked_for && workspace.is_shallow();
        let remedy = match is_shallow {
            true => "This clone is shallow: run `git fetch --unshallow`, and pass `base`.",
            false => "Pass an earlier `base`, or use the full stage.",
        };
        (is_shallow || is_head && !has_changes).then(|| {
            let cause = format!(
                "the base `{}` holds HEAD, so no commit is judged",
                self.name
            );
            Problem::new("base-is-head", cause, remedy)
        })
    }

    /// What the change takes away from the gates.
    pub fn reviews(
        &self,
        workspace: &Workspace,
        config: &Config,
        tree: &LazyCell<Snapshot, impl FnOnce() -> Snapshot>,
    ) -> Vec<String> {
        let Some(before) = &self.config else {
            return vec![format!("the base's {FILE_NAME} cannot be read")];
        };
        let is_in_use = |glob: &String| {
            Some(matcher(glob)).is_some_and(|it| tree.files().any(|(file, _)| it.matches(file)))
        };
        let mut reviews = review::losses(before, config, is_in_use);

        // A change that names its own base would otherwise be compared with itself.
        let own_base = config.gates.base.as_ref().filter(|_| !self.is_asked_for);
        let agreed = own_base.and_then(|_| config_at(workspace, main_branch(workspace)?));
        if agreed.is_some_and(|it| !it.checks.is_empty() && it.gates.base != config.gates.base) {
            reviews.push(format!(
                "`base` is `{}`, unlike on the main branch",
                self.name
            ));
        }
        let deleted = LazyCell::new(|| workspace.deleted_since(&self.commit));
        for (name, check) in before
            .checks
            .iter()
            .filter(|it| config.checks.contains_key(it.0))
        {
            for index in check.glob.iter().map(matcher) {
                let gone = deleted.iter().filter(|file| index.matches(file));
                reviews.extend(gone.map(|file| format!("the check {name}:{file} was removed")));
            }
            for file in check.cases.iter() {
                let earlier = self.json_at::<Vec<replay::Case>>(workspace, file);
                let now = replay::load(workspace, file).unwrap_or_default();
                let lost = earlier
                    .iter()
                    .flatten()
                    .filter_map(|case| case.loss_in(&now));
                reviews.extend(lost.map(|what| format!("in the replay {name}, {what}")));
            }
        }
        let earlier = self
            .json_at::<Baselines>(workspace, budget::FILE)
            .unwrap_or_default();
        for (id, now) in Baselines::load(workspace).unwrap_or_default().bytes {
            let old = earlier.bytes.get(&id).filter(|old| **old < now);
            reviews.extend(old.map(|old| format!("the baseline of {id} grew from {old} to {now}")));
        }
        reviews
    }

    fn json_at<T: serde::de::DeserializeOwned>(
        &self,
        workspace: &Workspace,
        file: &str,
    ) -> Option<T> {
        serde_json::from_str(&workspace.text_at(&self.commit, file)?).ok()
    }
}
