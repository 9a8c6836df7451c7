//! What a person has accepted, and what waits for one.

use serde::{Deserialize, Serialize};

use super::state::{Cycle, Standing};
use super::terms::Intent;
use super::view::CycleView;
use super::{finish, progress};
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::base::store::{Document, Store};
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::Workspace;
use crate::engine::versions::WorkingTree;

const DOCUMENT_NAME: &str = "review";
/// The oldest are forgotten.
const MAX_APPROVALS: usize = 500;

/// What passes from one judgement to the next, apart from a cycle.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// The latest check, unless a cycle has been started or judged since.
    pub latest_check: Option<CycleView>,
    approvals: Vec<Approval>,
    /// Declared, and not yet tied to a change.
    pub intents: Vec<Intent>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Approval {
    /// The commit that the change was compared with.
    base: Option<String>,
    finding: Finding,
}

impl Document for Review {
    const KIND: &'static str = "change-review";
}

impl Review {
    pub fn load(store: &Store) -> Result<Self> {
        Ok(store.document(DOCUMENT_NAME)?.unwrap_or_default())
    }

    pub fn update(store: &Store, change: impl FnOnce(&mut Self)) -> Result<()> {
        store.atomically(|| {
            let mut review = Self::load(store)?;
            change(&mut review);
            store.save_document(DOCUMENT_NAME, &review)
        })
    }

    /// An approval holds against one base, so that the same finding in later work is seen again.
    pub fn approved_against(&self, base: Option<&str>) -> impl Iterator<Item = Finding> {
        self.approvals
            .iter()
            .filter(move |approval| base.is_some() && approval.base.as_deref() == base)
            .map(|approval| approval.finding.clone())
    }

    /// Whether a person has seen this change, against any base.
    pub fn has_approved(&self, finding: &Finding) -> bool {
        self.approvals.iter().any(|Approval { finding: seen, .. }| {
            seen.key() == finding.key() || seen.diff.is_some() && seen.diff == finding.diff
        })
    }

    fn approve(&mut self, base: Option<&String>, findings: &[Finding]) {
        self.approvals
            .extend(findings.iter().map(|finding| Approval {
                base: base.cloned(),
                finding: finding.clone(),
            }));
        let excess = self.approvals.len().saturating_sub(MAX_APPROVALS);
        self.approvals.drain(..excess);
    }
}

/// A person accepts the findings that the latest check or cycle has shown.
pub fn approve(workspace: &Workspace) -> Result<CycleView> {
    if !workspace.state_dir().exists() {
        return Err(nothing_to_approve());
    }
    let store = Store::open(&workspace.state_dir())?;
    if let Some(view) = store.atomically(|| approve_check(&store))? {
        return Ok(view);
    }
    let cycle = store.atomically(|| approve_cycle(&store))?;
    let view = finish::leave_receipt(workspace, &cycle)?;
    if cycle.standing == Standing::Open {
        progress::view(&store, &WorkingTree::read(workspace)?, &cycle)
    } else {
        Ok(view)
    }
}

fn approve_check(store: &Store) -> Result<Option<CycleView>> {
    let Some(mut view) = Review::load(store)?.latest_check else {
        return Ok(None);
    };
    let judgement = &mut view.judgement;
    let mut approved = std::mem::take(&mut judgement.earlier);
    approved.extend(
        judgement
            .findings
            .extract_if(.., |finding| finding.verdict == CycleVerdict::NeedsReview),
    );
    if approved.is_empty() {
        return Ok(None);
    }
    judgement.verdict = None;
    view.approved += approved.len();
    view.receipt = None;
    view.next_step = "check_change again, for a verdict and a receipt.".to_owned();
    Review::update(store, |review| {
        review.approve(view.base.as_ref(), &approved);
        review.latest_check = None;
    })?;
    Ok(Some(view))
}

fn approve_cycle(store: &Store) -> Result<Cycle> {
    let mut cycle: Cycle = store.last_document()?.ok_or_else(nothing_to_approve)?;
    let mut approved = std::mem::take(&mut cycle.left_by_earlier_cycles);
    if let Some(judgement) = &mut cycle.judgement {
        let for_a_person = judgement.findings.extract_if(.., |finding| {
            finding.rule.is_about_the_means() || finding.verdict == CycleVerdict::NeedsReview
        });
        for finding in for_a_person.chain(judgement.earlier.drain(..)) {
            if approved.iter().all(|known| known.key() != finding.key()) {
                approved.push(finding);
            }
        }
    }
    if approved.is_empty() {
        return Err(nothing_to_approve());
    }
    let base = cycle.position.as_ref().map(|position| &position.commit);
    Review::update(store, |review| review.approve(base, &approved))?;
    cycle.approved.extend(approved);
    cycle.is_settled = !cycle.is_open();
    cycle.save(store)?;
    Ok(cycle)
}

fn nothing_to_approve() -> Problem {
    Problem::new(
        ProblemCode::NothingToApprove,
        "no check or cycle has an open finding",
        "`testloop check` judges the work as it is.",
    )
}
