//! Layered gates: which checks must this diff pass, and did it?
//!
//! `plan` chooses the checks of a stage from testloop.toml and the diff, and `expand` turns each
//! glob into one check for each file. `run` then runs them layer by layer, through `check`. Beside
//! that, `base` and `review` name what the change takes away from the gates that judge it, and
//! `release` runs the same checks on the base revision, to compare the two.

mod audit;
mod base;
mod budget;
mod check;
mod decision_cases;
mod edited;
mod expand;
mod export;
mod lost_tests;
mod plan;
mod release;
mod result;
mod review;
mod run;
mod set_cover;
mod start;
pub mod tools;

pub use result::GateRun;
