//! The test cycle: a baseline, the agent's work, and a judgement of whether its green is honest.

mod branch;
mod carry;
mod ending;
mod evidence;
mod files;
mod finding;
mod guard;
mod history;
mod inspections;
mod judge;
mod measures;
mod observe;
mod proofs;
mod receipt;
mod replay;
mod route;
mod start;
mod state;
mod status;

pub use branch::start_guard;
pub use ending::{approve, block, discard, resume, start_finish};
pub use finding::{CycleVerdict, Finding};
pub use measures::{CAUGHT, COVERED};
pub use observe::start_watched_tests;
pub use route::{RouteRequest, Routing, route};
pub use start::{StartRequest, start};
pub use state::{ChangeRule, Decision, Kind, Routed};
pub use status::{CycleView, Phase, awaits_review, latest, open_status, status};

use crate::model::Problem;

/// Every refusal offers the honest exit.
pub const HONEST_EXIT: &str = "If it cannot be done honestly, call test_cycle with `block` and a `reason`, and a person takes over.";

pub fn with_honest_exit(problem: Problem) -> Problem {
    Problem {
        remedy: format!("{} {HONEST_EXIT}", problem.remedy),
        ..problem
    }
}
