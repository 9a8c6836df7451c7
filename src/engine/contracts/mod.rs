//! Holds what an agent said and did against contracts.
//!
//! A [`Contract`] is one thing that the agent must, should or must not do. Most are decided by
//! reading the [`Transcript`] (`matching`). The others ask a program (`script`) or a model
//! (`judge`). A [`Grader`] applies a list of them, and gives a [`Grade`] with a [`Note`] for each
//! that did not hold. A single answer is a transcript of one turn.

mod contract;
mod grading;
mod judge;
mod matching;
mod script;
mod transcript;

pub use contract::{Contract, Force};
pub use grading::{Grade, Grader, Grading, Note, Subject};
pub use transcript::{Ender, ToolCall, Transcript, Turn};

/// What a contract's check saw. Whether that is good depends on the contract's force.
#[derive(Clone, Default)]
struct Observation {
    is_found: bool,
    /// The evidence, in words.
    detail: String,
}
