//! Judges a change: is it green, and honestly so?
//!
//! A verdict comes from two trees, the base and the working tree, and from what was seen to run on
//! them. `assess` makes it, for three callers: `check` judges finished work or a whole branch against a
//! commit, and `finish` judges a cycle against the tree at its `start`. It runs the suites, finds the
//! base's results (`baseline`), and has `judge` compare the two by the rules of `analysis::guard`.
//!
//! Two questions need further runs, in a checkout: whether the earlier tests pass on the new code
//! (`replay_checks`), and whether a new test fails on the earlier code (`evidence`). Their answers also
//! decide whether a declared change of `behaviour` stands. The `proof` runs tests on
//! rewritten code, to see whether they hold the change. What the branch held before the base is
//! listed by `earlier`, and does not count.
//!
//! While a cycle is open, each test run is stored with the files that it saw, so that a new test which
//! was seen red is pinned: it must later pass as it was then (`history`).

mod approval;
mod assess;
mod base_scope;
mod baseline;
mod behaviour;
mod branch_review;
mod cargo_mutants;
mod check;
mod checkout_results;
mod cycle_base;
mod declarations;
mod earlier;
mod evidence;
mod export;
mod files;
mod finish;
mod history;
mod judge;
mod judgement;
mod loaded_run;
mod marker;
mod measures;
mod moment;
mod named_tests;
mod new_behaviour;
mod observe;
mod progress;
mod proof;
mod receipt;
mod replay;
mod replay_checks;
mod replay_scope;
mod route;
mod start;
mod state;
mod static_checks;
mod status;
mod terms;
pub mod tools;
pub mod turn;
mod view;

pub use branch_review::review_branch;
pub use observe::start_watched_tests;
pub use state::Routed;
pub use status::{awaits_review, latest, open_since, open_status, status};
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
