//! Scenario tests: does the agent under test keep its contracts, every time?
//!
//! A scenario is a folder of inputs and contracts (`definition`, `ground_truth`), which a model may
//! help to write (`synthesis`) and `quality` checks. Publishing freezes it as a `bundle`. A `run`
//! has a `conversation` with the `target` for each repeat of each of a bundle's inputs, has
//! `engine::contracts` grade it, and stores it as an `attempt`. `summary` reads those back.

mod attempt;
mod authoring;
mod bundle;
mod conversation;
mod definition;
mod ground_truth;
mod memory;
mod prepare;
mod quality;
mod revising;
mod run;
mod summary;
mod synthesis;
mod target;
mod target_reply;
pub mod tools;

pub use attempt::{Attempt, attempts};
pub use authoring::ScenarioView;
pub use definition::{ScenarioFile, names};
#[cfg(any(test, fuzzing))]
pub use ground_truth::GroundTruth;
pub use summary::{ScenarioRun, sample};

pub use crate::engine::contracts::Grade;
