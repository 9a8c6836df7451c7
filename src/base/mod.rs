//! What every other layer stands on: plain types, the system, child processes, the store and the
//! project on disk.

#[cfg(test)]
pub mod damage;
pub mod git;
pub mod logging;
pub mod process;
pub mod store;
pub mod sys;
pub mod types;
pub mod workspace;
