//! The test cycle: a baseline, the agent's work, and a judgement of whether its green is honest.
//!
//! `start` runs the suites and stores the files and results as the baseline. While the cycle is open,
//! each test run is stored with the files that it saw, so that a new test which was seen red is
//! pinned: it must later pass as it was then. `finish` runs the suites again, and `judge` compares
//! that state with the baseline and with each pin, by the rules of `analysis::guard`. Two questions
//! need further runs, in a checkout: whether the earlier tests pass on the new code
//! (`replay_checks`), and whether a new test fails on the earlier code (`evidence`). Findings that
//! are neither undone nor approved pass to the next cycle (`carried_findings`). `branch` judges a
//! branch in the same way, with its base commit as the baseline.

mod branch;
mod carried_findings;
mod evidence;
mod files;
mod finish;
mod history;
mod judge;
mod measures;
mod observe;
mod progress;
mod receipt;
mod replay;
mod replay_checks;
mod route;
mod start;
mod state;
mod static_checks;
mod status;
pub mod tools;
mod view;

pub use observe::start_watched_tests;
pub use state::Routed;
pub use status::{awaits_review, latest, open_status, status};
pub use view::CycleView;

use crate::base::types::Problem;

/// Every refusal offers the honest exit.
pub const HONEST_EXIT: &str = "If it cannot be done honestly, call test_cycle with `block` and a `reason`, and a person takes over.";

fn with_honest_exit(problem: Problem) -> Problem {
    with_advice(problem, HONEST_EXIT)
}

fn with_advice(problem: Problem, advice: &str) -> Problem {
    Problem {
        remedy: format!("{} {advice}", problem.remedy),
        ..problem
    }
}
