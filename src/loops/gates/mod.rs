//! Layered gates: which checks must this diff pass, and did it?
//!
//! `plan` chooses the checks of a stage from testloop.toml and the diff, and `expand` turns each
//! glob into one check for each file. `run` then runs them layer by layer, through `check`, apart
//! from those whose pass it can `reuse`. Beside that, `base` names what the change takes
//! away from the gates that judge it, the guard names what it takes from the tests, and `release` runs
//! the same checks on the base revision, to compare the two.

mod audit;
mod base;
mod budget;
mod check;
mod decision_cases;
mod derive;
mod edited;
mod expand;
mod export;
mod plan;
mod release;
mod result;
mod reuse;
mod run;
mod set_cover;
mod start;
pub mod tools;

pub use result::GateRun;

use crate::analysis::guard::BranchReview;
use crate::base::types::Result;
use crate::base::workspace::Workspace;
use crate::engine::jobs::Job;

/// Judges the working tree against a commit, given the suites that were green just now. Another loop
/// owns that judgement, so the catalogue hands it in.
pub type Guard = fn(&Job, &Workspace, &str, &[String]) -> Result<BranchReview>;
