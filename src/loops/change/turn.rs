//! The tree with which an agent's turn began, and whether a judgement covers what it did since.
//!
//! A client's hooks say when a turn begins and ends. The noted tree is then the base of a check. It
//! moves at a user's prompt, unless the agent's changes since it are unchecked or `not_done`, so that a
//! new turn washes nothing away. A worktree has one, whichever conversations work in it.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::baseline::{Base, Baseline};
use super::files::Files;
use super::judgement::Judgement;
use super::moment::code_differing;
pub use super::moment::{Moment, Present};
use super::observe::{CurrentState, Project};
use super::state::Cycle;
use super::static_checks::check_files_alone;
use crate::analysis::guard::{CycleVerdict, Finding, Rule};
use crate::base::store::{Document, Store};
use crate::base::types::{ProjectPath, Result};
use crate::engine::versions::{StoredTree, WorkingTree};

const DOCUMENT_NAME: &str = "turn";
/// With more uncommitted files, storing them would hold the user's prompt up.
const MAX_FILES_KEPT: usize = 2000;
/// A turn whose end no hook has seen is over after this.
const MAX_TURN_SECONDS: i64 = 86_400;

#[derive(Serialize, Deserialize)]
pub struct Turn {
    start: Moment,
    /// The last stop found nothing owed, so what has changed since is not the agent's. An interrupted
    /// turn has no stop.
    is_settled: bool,
    /// When the latest turn began.
    prompted_at: i64,
    latest: Option<Judged>,
}

/// The latest judgement since the start.
#[derive(Serialize, Deserialize)]
struct Judged {
    files: StoredTree,
    run_id: String,
    /// The first reason why it was `not_done`.
    objection: Option<Finding>,
}

/// What the agent owes for its changes.
pub enum Debt {
    /// No judgement covers these files. `latest_run` is that of the one before them.
    Check {
        paths: Vec<ProjectPath>,
        latest_run: Option<String>,
    },
    Remedy(Box<Finding>),
}

impl Document for Turn {
    const KIND: &'static str = "turn";
}

impl Turn {
    fn load(store: &Store) -> Result<Option<Self>> {
        store.document(DOCUMENT_NAME)
    }

    fn update(store: &Store, change: impl FnOnce(&mut Self)) -> Result<()> {
        store.atomically(|| match Self::load(store)? {
            Some(mut turn) => {
                change(&mut turn);
                store.save_document(DOCUMENT_NAME, &turn)
            }
            None => Ok(()),
        })
    }

    fn is_noted(store: &Store) -> Result<bool> {
        Ok(Self::load(store)?.is_some())
    }

    /// At a user's prompt. Returns the present, unless git has no commit to describe it by.
    pub fn begin(store: &Store, present: &Present) -> Result<Option<Moment>> {
        let earlier = Self::load(store)?;
        if let Some(turn) = &earlier
            && turn.start.is_now(present)
        {
            Self::update(store, Self::go_on)?;
            return Ok(Some(turn.start.clone()));
        }
        let working = present.working()?;
        let now = Moment::of(present)?;
        // The earlier tree may be of a commit that git has lost.
        let owes =
            |turn: &Self| !turn.is_settled && matches!(turn.debt(store, working), Ok(Some(_)));
        if earlier.as_ref().is_some_and(owes) {
            Self::update(store, Self::go_on)?;
        } else {
            Self::start_at(store, working, now.clone())?;
        }
        Ok(now)
    }

    fn go_on(&mut self) {
        self.is_settled = false;
        self.prompted_at = Timestamp::now().as_second();
    }

    fn is_under_way(&self) -> bool {
        !self.is_settled && Timestamp::now().as_second() - self.prompted_at < MAX_TURN_SECONDS
    }

    /// For a turn that is first seen when it may have made changes already.
    pub fn begin_at_head(store: &Store, present: &Present) -> Result<Option<Moment>> {
        let working = present.working()?;
        let head = Moment::of_head(present)?;
        Self::start_at(store, working, head.clone())?;
        Ok(head)
    }

    fn start_at(store: &Store, working: &Arc<WorkingTree>, start: Option<Moment>) -> Result<()> {
        let Some(start) = start.filter(|start| start.files.files.len() <= MAX_FILES_KEPT) else {
            return store.delete_document::<Self>(DOCUMENT_NAME);
        };
        let turn = Self {
            start,
            is_settled: false,
            prompted_at: Timestamp::now().as_second(),
            latest: None,
        };
        store.atomically(|| {
            turn.start.files.keep_contents(store, working)?;
            store.save_document(DOCUMENT_NAME, &turn)?;
            // A cycle that is starting has stored its files, and is not open yet.
            match store.running_runs()?.is_empty() {
                true => Cycle::release_files(store),
                false => Ok(()),
            }
        })
    }

    /// At a stop.
    pub fn end(store: &Store, present: &Present) -> Result<Option<Debt>> {
        let debt = match Self::load(store)? {
            Some(turn) if !turn.start.is_now(present) => turn.debt(store, present.working()?)?,
            _ => None,
        };
        Self::update(store, |turn| turn.is_settled = debt.is_none())?;
        Ok(debt)
    }

    fn debt(&self, store: &Store, working: &Arc<WorkingTree>) -> Result<Option<Debt>> {
        let mut paths = self.start.code_changed(store, working)?;
        if paths.is_empty() {
            return Ok(None);
        }
        if let Some(judged) = &self.latest {
            let unjudged = code_differing(store, working, &judged.files.load(working, None)?)?;
            if unjudged.is_empty() {
                return Ok(judged.objection.clone().map(Box::new).map(Debt::Remedy));
            }
            // A file that is back as it was is named only where nothing else is new.
            paths.retain(|path| unjudged.contains(path));
            if paths.is_empty() {
                paths = unjudged;
            }
        }
        let latest_run = self.latest.as_ref().map(|judged| judged.run_id.clone());
        Ok(Some(Debt::Check { paths, latest_run }))
    }

    /// Notes that a judgement covers the files of `working`.
    pub(super) fn cover(
        store: &Store,
        working: &Arc<WorkingTree>,
        run_id: &str,
        judgement: &Judgement,
    ) -> Result<()> {
        if !Self::is_noted(store)? {
            return Ok(());
        }
        let mut findings = judgement.findings.iter();
        let judged = Judged {
            files: StoredTree::of(working, None)?,
            run_id: run_id.to_owned(),
            objection: findings
                .find(|finding| finding.verdict == CycleVerdict::NotDone)
                .cloned(),
        };
        Self::update(store, |turn| turn.latest = Some(judged))
    }

    /// `None` between turns, when a check is a person's, and where git has lost its commit.
    pub(super) fn base(store: &Store, working: &Arc<WorkingTree>) -> Result<Option<Base>> {
        let Some(Self { start, .. }) = Self::load(store)?.filter(Self::is_under_way) else {
            return Ok(None);
        };
        Ok(start.tree(store, working).ok().map(|(tree, arrivals)| {
            let commit = arrivals
                .newest_shared_commit()
                .unwrap_or(&start.position.commit);
            Base {
                notes: tree.blind_spots(true),
                ..Base::of_commit(tree, commit.to_owned())
            }
        }))
    }

    /// The files whose content it needs kept.
    pub(super) fn files(store: &Store) -> Result<StoredTree> {
        Ok(Self::load(store)?
            .map(|turn| turn.start.files)
            .unwrap_or_default())
    }
}

/// The tests that were skipped or weakened, and the settings that were loosened, since the noted tree or
/// else since HEAD. It only reads files.
pub fn weakenings(store: &Store, present: &Present) -> Result<Vec<Finding>> {
    let project = Project::of(present.working()?.clone())?;
    let working = project.working.clone();
    let tree = match (Turn::base(store, &working)?, working.head()) {
        (Some(base), _) => base.tree,
        (None, Some(head)) => working.at(head)?,
        (None, None) => return Ok(Vec::new()),
    };
    let baseline = Baseline::as_started(tree, CurrentState::of(project, &[]).as_baseline());
    let mut findings =
        check_files_alone(&Files::new(store, &baseline)?, &baseline, &working.tree())?;
    // A changed expectation is mostly honest, and is declared at the check.
    findings.retain(|finding| matches!(finding.rule, Rule::TestWeakened | Rule::GateLoosened));
    Ok(findings)
}

/// Whether a check would find any tests to run.
pub fn has_suites(present: &Present) -> Result<bool> {
    Ok(
        !CurrentState::of(Project::of(present.working()?.clone())?, &[])
            .suites
            .is_empty(),
    )
}
