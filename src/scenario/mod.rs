//! Scenario tests: does the agent under test keep its contracts, every time?

mod authoring;
mod bundle;
mod contract;
mod conversation;
mod definition;
mod grading;
mod ground_truth;
mod memory;
mod prepare;
mod quality;
mod revising;
mod run;
mod summary;
mod synthesis;
mod target;

pub use authoring::{Action, ScenarioRequest, ScenarioView, Written, act};
pub use definition::{ScenarioFile, names};
pub use grading::{Attempt, Grade, INCOMPLETE};
#[cfg(any(test, fuzzing))]
pub use ground_truth::GroundTruth;
pub use run::{RunRequest, start_run};
pub use summary::{ScenarioRun, attempts, sample};
