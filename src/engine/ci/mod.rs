//! Judging a change in CI: what `testloop check`, `guard` and `gates` share there.
//!
//! `pipeline` reads from a job's variables what its change is measured from, and `base` finds that in
//! the clone, or fetches it. `settings` then holds the change to the base's testloop.toml. Whatever
//! comes of the judgement, `delivery` writes its reports, and on GitHub its annotations and summary.
//!
//! Only the command line does this. An agent that works in a CI job calls the tools as it does
//! anywhere else.

mod annotation;
mod base;
mod delivery;
mod pipeline;
mod settings;

pub use annotation::{Annotation, Level, without_commands};
pub use base::Fork;
pub use delivery::{CiArguments, Delivered, Report, deliver};
pub use pipeline::is_github;

use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::config::JobOutcome;
use crate::base::workspace::{STATE_FOLDER, Workspace};
use base::Target;
use pipeline::{Event, Pipeline};

/// The circumstances of one call. The default is that of a call outside CI.
#[derive(Default)]
pub struct Ci {
    pipeline: Option<Pipeline>,
    pub may_fetch: bool,
    /// Whether the base's settings let `needs_review` pass the job.
    accepts_review: bool,
}

impl Ci {
    /// Whether the call is made for a pull request, a merge queue or a push.
    pub fn has_event(&self) -> bool {
        self.event().is_some()
    }

    fn event(&self) -> Option<&Event> {
        self.pipeline.as_ref()?.event.as_ref()
    }

    /// The first of: the `requested` revision, the event's base, the `configured` revision, and the
    /// default branch.
    pub fn base(
        &self,
        workspace: &Workspace,
        requested: Option<&str>,
        configured: Option<&str>,
    ) -> Result<Fork> {
        self.target(workspace, requested, configured)?
            .fork(workspace.git(), self.may_fetch)
    }

    /// The same revision itself, which HEAD need not descend from.
    pub fn revision(
        &self,
        workspace: &Workspace,
        requested: Option<&str>,
        configured: Option<&str>,
    ) -> Result<Fork> {
        self.target(workspace, requested, configured)?
            .tip(workspace.git(), self.may_fetch)
    }

    fn target(
        &self,
        workspace: &Workspace,
        requested: Option<&str>,
        configured: Option<&str>,
    ) -> Result<Target> {
        // Having no repository, or no commit, is the more useful thing to say.
        let head = workspace.git().resolve("HEAD")?;
        let pipeline = self.pipeline.as_ref();
        let default_branch = pipeline.and_then(|pipeline| pipeline.default_branch.as_deref());
        Ok(match (requested, self.event(), configured) {
            (Some(revision), ..) | (None, None, Some(revision)) => Target::named(revision),
            (None, Some(event), _) => {
                Target::of_event(event, default_branch, workspace.git(), &head)?
            }
            (None, None, None) => Target::default_branch(default_branch),
        })
    }

    /// The project as it is to be judged. In CI it is held to the settings of the `base` commit.
    pub fn hold_to(&mut self, workspace: &Workspace, base: &str) -> Result<Workspace> {
        if self.pipeline.is_none() {
            return Ok(workspace.clone());
        }
        let Some(earlier) = settings::of_base(workspace, base) else {
            return Ok(workspace.clone());
        };
        self.accepts_review = earlier.ci.needs_review == Some(JobOutcome::Pass);
        settings::hold_to(workspace, base, earlier)
    }

    /// For a review that the base's settings cannot wave through.
    pub fn fail_on_review(&mut self) {
        self.accepts_review = false;
    }

    /// The usual remedy for an empty change is meant for someone at a terminal.
    fn explained(&self, problem: Problem) -> Problem {
        if self.pipeline.is_none() || problem.code != ProblemCode::BaseIsHead {
            return problem;
        }
        let remedy = match self.event() {
            None => {
                "No change started this job. Run it for pull requests and pushes only, or pass `--base`."
            }
            Some(Event::Push { .. }) => {
                "The commit before the push is unknown, as after a forced push. Pass `--base`."
            }
            Some(Event::Merge { .. }) => {
                "The job may have checked out the base, as pull_request_target does. Check out the pull request."
            }
        };
        Problem::new(problem.code, problem.message, remedy)
    }

    /// A store that came with the change could hold approvals and results of its author's making.
    fn refuse_committed_state(&self, workspace: &Workspace) -> Result<()> {
        if self.pipeline.is_some() && workspace.git().tracks_any_in(STATE_FOLDER) {
            return Err(Problem::new(
                ProblemCode::StateCommitted,
                format!("git tracks files in {STATE_FOLDER}, which CI cannot trust"),
                format!("Run `git rm -r --cached {STATE_FOLDER}`, and commit."),
            ));
        }
        Ok(())
    }
}

/// What is judged is the working tree, and pre-commit may be pushing another commit.
fn refuse_other_push(workspace: &Workspace) -> Result<()> {
    let git = workspace.git();
    match pipeline::variable("PRE_COMMIT_TO_REF") {
        Some(pushed) if git.resolve(&pushed).ok() != git.head() => Err(Problem::new(
            ProblemCode::PushNotCheckedOut,
            format!("the push is of {pushed}, which is not checked out"),
            "Check out what you push.",
        )),
        _ => Ok(()),
    }
}

/// The main branch that this clone has, by the name that finds it.
pub fn main_branch(workspace: &Workspace) -> Option<String> {
    let found = Target::default_branch(None).tip(workspace.git(), false);
    found.ok().map(|found| found.name)
}
