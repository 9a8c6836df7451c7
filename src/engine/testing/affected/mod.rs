//! Runs only what the edits since the last run can reach.
//!
//! A whole run of a suite leaves a record: its files, its cases, and what each of those uses. `reach`
//! compares the project with that, `narrow` turns the answer into a selection and an order, and
//! `update` brings the record up to date afterwards. The record only saves time, so it lies beside
//! the store, and one that cannot be read is as good as none.

mod by_case;
mod by_imports;
mod narrow;
mod reach;
mod record;
mod update;

pub use narrow::Narrowed;
pub use reach::{Reach, reach_of_versions};
pub use record::Record;
