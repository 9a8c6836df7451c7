//! Parsers for what test runners write.

mod capped_xml;
mod junit;
pub mod libtest;
mod places;
pub mod rust_panic;
mod trace;

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

pub use places::Places;

use crate::model::{Problem, Result, Trial};

/// How much of a red trial's trace and output is kept.
pub const OUTPUT_BYTES: usize = 8000;
/// How much of a message or a compared value is kept.
const VALUE_BYTES: usize = 2000;

/// Reads the report files of one run.
pub struct ReportReader<'a> {
    places: Places<'a>,
    /// How often each id has come, by its hash: a large report's ids would not fit in memory.
    occurrences: HashMap<u64, u32>,
    hasher: RandomState,
}

impl<'a> ReportReader<'a> {
    pub fn new(places: Places<'a>) -> Self {
        Self { places, occurrences: HashMap::new(), hasher: RandomState::new() }
    }

    /// Hands each case to `take`, and returns what is wrong with the file. Cases read before a
    /// fault still count. A repeated id is numbered, so that a pass never hides a failure.
    pub fn read(
        &mut self,
        path: &Path,
        take: &mut dyn FnMut(Trial) -> Result<()>,
    ) -> Result<Option<Problem>> {
        let mut take_numbered = |mut trial: Trial| {
            let count = self.occurrences.entry(self.hasher.hash_one(&trial.case)).or_default();
            *count += 1;
            if *count > 1 {
                trial.case = format!("{} #{count}", trial.case);
            }
            take(trial)
        };
        let fault = match File::open(path) {
            Ok(file) => junit::read(file, &self.places, &mut take_numbered)?,
            Err(error) => Some(error.to_string()),
        };
        Ok(fault.map(|cause| {
            Problem::new(
                "report-unreadable",
                format!("{}: {cause}", self.places.display(path)),
                "Make the runner write a complete JUnit XML report, then try again.",
            )
        }))
    }
}
