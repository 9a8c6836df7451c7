//! Pure functions of text and results. Nothing here uses the store or starts a process.

pub mod file_roles;
pub mod formats;
pub mod guard;
pub mod languages;
pub mod reach;
pub mod stats;
pub mod tasks;
pub mod triage;
