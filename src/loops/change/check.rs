//! Judges finished work, or a whole branch, with no call before it.

use super::approval::Review;
use super::assess::{Assessment, assess};
use super::baseline::Base;
use super::cycle_base::CycleBase;
use super::observe::Project;
use super::state::{Cycle, Kind};
use super::terms::{Intent, Purpose, Terms};
use super::turn::Turn;
use super::view::CycleView;
use super::{marker, receipt};
use crate::analysis::guard::CycleVerdict;
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest, text};
use crate::base::workspace::Workspace;
use crate::engine::ci::{Ci, Fork};
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::versions::upstream::Arrivals;

#[derive(Debug, Default)]
pub struct CheckRequest {
    pub base: Option<String>,
    pub goal: Option<String>,
    pub kind: Option<Kind>,
    pub tests: Vec<String>,
    pub suites: Vec<String>,
    pub intents: Vec<Intent>,
}

/// A base, and how it was chosen.
struct Choice {
    base: Base,
    name: String,
    /// The open cycle whose base it is.
    cycle: Option<Cycle>,
}

pub fn start_check(
    workspace: &Workspace,
    ci: &mut Ci,
    mut request: CheckRequest,
) -> Result<StartedJob> {
    let requested = request.base.as_deref();
    let fork = if requested.is_some() || ci.has_event() {
        Some(ci.base(workspace, requested, None)?)
    } else {
        if ci.may_fetch {
            // The default choice may come to the default branch.
            ci.base(workspace, None, None)?;
        }
        None
    };
    let project = match &fork {
        Some(fork) => Project::read(&ci.hold_to(workspace, &fork.commit)?)?,
        None => Project::read(workspace)?,
    };
    request.suites = project.require(&request.suites, &request.tests)?;
    let choice = match fork {
        Some(fork) => against_fork(&project, fork)?,
        None => default_choice(&project)?,
    };
    start(project, choice, request, Purpose::Check)
}

pub fn start_guard(workspace: &Workspace, ci: &mut Ci, base: Option<&str>) -> Result<StartedJob> {
    let fork = ci.base(workspace, base, None)?;
    let project = Project::read(&ci.hold_to(workspace, &fork.commit)?)?;
    let choice = against_fork(&project, fork)?;
    start(project, choice, CheckRequest::default(), Purpose::Branch)
}

/// The same for a base that has been found, and for some suites only.
pub fn start_branch(
    workspace: &Workspace,
    commit: &str,
    suites: Vec<String>,
) -> Result<StartedJob> {
    let project = Project::read(workspace)?;
    let choice = against_commit(&project, commit.to_owned(), commit.to_owned())?;
    let request = CheckRequest {
        suites,
        ..CheckRequest::default()
    };
    start(project, choice, request, Purpose::Branch)
}

fn against_fork(project: &Project, fork: Fork) -> Result<Choice> {
    let revision = text::clip(&fork.name, 60);
    let name = if fork.has_moved_on {
        format!("the merge base with {revision}")
    } else {
        revision
    };
    against_commit(project, fork.commit, name)
}

fn against_commit(project: &Project, commit: String, name: String) -> Result<Choice> {
    Ok(Choice {
        base: Base::of_commit(project.working.at(&commit)?, commit),
        name,
        cycle: None,
    })
}

fn default_choice(project: &Project) -> Result<Choice> {
    let workspace = project.workspace();
    marker::recover(workspace)?;
    let store = Store::open_to_read(&workspace.state_dir())?;
    let mut note = None;
    if let Some(cycle) = Cycle::if_open(&store)? {
        let base = CycleBase::load(&store, &project.working, &cycle)?;
        if !base.has_switched() {
            return Ok(Choice {
                base: base.into_base(&store, &project.working, &cycle)?,
                name: format!("the start of {}", cycle.id),
                cycle: Some(cycle),
            });
        }
        note = Some(format!("{}, which is open on another branch", cycle.id));
    }
    let head = project.working.head().ok_or_else(|| no_commit(workspace))?;
    if let Some(mut base) = Turn::base(&store, &project.working)? {
        base.notes.extend(note);
        let name = "the start of the turn".to_owned();
        return Ok(Choice {
            base,
            name,
            cycle: None,
        });
    }
    let mut choice = against_commit(project, head.to_owned(), "HEAD".to_owned())?;
    if !project.differs_from(&choice.base.tree)?
        && let Some((commit, branch)) = workspace
            .git()
            .fork_point(head)
            .filter(|(commit, _)| commit != head)
    {
        choice = against_commit(project, commit, format!("the merge base with {branch}"))?;
    }
    Arrivals::being_merged(workspace.git(), head)?.apply_to(&mut choice.base.tree, &store)?;
    choice.base.notes.extend(note);
    Ok(choice)
}

fn no_commit(workspace: &Workspace) -> Problem {
    workspace.git().obstacle().unwrap_or_else(|| {
        Problem::new(
            ProblemCode::NoGit,
            "there is no `base` to compare with: the project has no commit in git, and no open cycle",
            "Commit the project to git, or call test_cycle with `start` before you edit. run_tests needs neither.",
        )
    })
}

fn start(
    project: Project,
    choice: Choice,
    request: CheckRequest,
    purpose: Purpose,
) -> Result<StartedJob> {
    let is_head = choice.base.commit.as_deref() == project.working.head();
    // A commit that changes no file is a branch all the same.
    if !project.differs_from(&choice.base.tree)? && (is_head || purpose == Purpose::Check) {
        return Err(Problem::new(
            ProblemCode::BaseIsHead,
            format!(
                "no file differs from the base, {}, so there is no change to judge",
                choice.name
            ),
            "To judge earlier work, pass `base`: HEAD for all that is uncommitted, or the commit before it, such as HEAD~1.",
        ));
    }
    let workspace = project.workspace().clone();
    let store = Store::open(&workspace.state_dir())?;
    let view = CycleView {
        goal: request.goal.clone().unwrap_or_default(),
        kind: request.kind,
        base: choice.base.commit.clone(),
        base_name: (purpose == Purpose::Check).then(|| choice.name.clone()),
        ..CycleView::default()
    };
    let new_run = NewRun {
        kind: RunKind::Cycle,
        request_key: &digest([format!("{view:?} {request:?}"), project.key(&store)?]),
        record: &view.clone(),
    };
    let ticket = jobs::start(&workspace, &store, &new_run, move |job| {
        let workspace = project.workspace().clone();
        let intents = request.intents.clone();
        let mut terms = Terms {
            kind: request.kind,
            suites: request.suites,
            named: request.tests,
            intents: request.intents,
            ..Terms::new(purpose)
        };
        if let Some(cycle) = &choice.cycle {
            terms = terms.with_decisions_of(cycle);
        }
        let assessment = assess(job, project, choice.base, choice.cycle.as_ref(), terms)?;
        if job.is_stopped() {
            return Ok(());
        }
        let view = view_of(&assessment, view, purpose);
        match purpose {
            Purpose::Branch => job.finish_with(&view),
            _ => record(
                &workspace,
                job,
                view,
                &assessment,
                choice.cycle.as_ref(),
                intents,
            ),
        }
    })?;
    Ok(StartedJob { store, ticket })
}

fn view_of(assessment: &Assessment, view: CycleView, purpose: Purpose) -> CycleView {
    let next_step = match (assessment.judgement.verdict_of_findings(), purpose) {
        (CycleVerdict::Green, _) => "",
        (CycleVerdict::NotDone, Purpose::Branch) => "do what the remedies say.",
        (CycleVerdict::NeedsReview, Purpose::Branch) => {
            "a person reads these findings. `--json` has each one's diff."
        }
        (CycleVerdict::NotDone, _) => {
            "do what the remedies say, then check_change again. If it cannot be done honestly, tell the user why."
        }
        (CycleVerdict::NeedsReview, _) => {
            "do what the remedies say, or show the user these findings. This is not green."
        }
    };
    CycleView {
        judgement: assessment.judgement.clone(),
        preexisting: assessment.preexisting.clone(),
        approved: assessment.approved.len(),
        next_step: next_step.to_owned(),
        ..view
    }
}

fn record(
    workspace: &Workspace,
    job: &Job,
    mut view: CycleView,
    assessment: &Assessment,
    cycle: Option<&Cycle>,
    intents: Vec<Intent>,
) -> Result<()> {
    let store = &job.store;
    let verdict = assessment.judgement.verdict_of_findings();
    store.atomically(|| {
        if let Some(cycle) = cycle {
            // Ending a cycle removes the files of its base.
            cycle.update(store, |_| {})?;
        } else if verdict == CycleVerdict::Green {
            Cycle::stop_handing_on(store)?;
        }
        view.receipt = Some(receipt::write_for_check(
            workspace,
            &view,
            &assessment.approved,
        )?);
        Review::update(store, |review| {
            review.latest_check = Some(view.clone());
            // What was declared holds until the change gets as far as having it checked.
            review.intents.extend(intents);
            review.intents.dedup();
            if verdict != CycleVerdict::NotDone {
                review.intents.clear();
            }
        })?;
        job.finish_with(&view)
    })
}
