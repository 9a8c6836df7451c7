//! Scenario tests: does the agent under test keep its contracts, every time?
//!
//! A scenario is a folder of inputs and contracts (`definition`, `ground_truth`), which a model may
//! help to write (`synthesis`) and `quality` checks. Publishing freezes it as a `bundle`. A `run`
//! has a `conversation` with the `target` for each repeat of each of a bundle's inputs, has
//! `engine::contracts` grade it, and stores it as an `attempt`. `summary` reads those back.
//! `reply` reads what an agent sends, and `import` the suites of other tools.

mod attempt;
mod authoring;
mod bundle;
mod conversation;
mod definition;
mod export;
mod ground_truth;
mod import;
mod memory;
mod prepare;
mod quality;
mod reply;
mod revising;
mod run;
mod summary;
mod synthesis;
mod target;
pub mod tools;
mod variables;

pub use attempt::{Attempt, attempts};
pub use authoring::ScenarioView;
pub use definition::{ScenarioFile, names};
pub use summary::{ScenarioRun, sample};
#[cfg(any(test, fuzzing))]
pub use {ground_truth::GroundTruth, import::assertions, reply::Pointers, reply::read_reply};

pub use crate::engine::contracts::Grade;
