//! Parsers for what test runners write.

mod capped_json;
mod capped_xml;
pub mod coverage;
pub mod go_json;
pub mod javascript;
mod jest_json;
mod junit;
pub mod libtest;
mod places;
pub mod rust_panic;
mod tap;
pub mod trace;
mod trx;
mod xml;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::quality::RandomState;

pub use places::Places;

use crate::model::{Counts, Outcome, Problem, Purpose, Result, Trial};
use crate::process::Lines;

/// How much of a red trial's trace and output is kept.
pub const OUTPUT_BYTES: usize = 8000;
/// How much of a message or a compared value is kept.
const VALUE_BYTES: usize = 2000;
/// How much of a file is looked at to tell its format.
const SNIFFED_BYTES: u64 = 64 * 1024;
const LONGEST_LINE: usize = 256 * 1024;

/// Why a report cannot be trusted, if it cannot.
type Fault = Option<String>;

/// Reads the report files of one run.
pub struct ReportReader<'a> {
    places: Places<'a>,
    take: &'a mut dyn FnMut(Trial) -> Result<()>,
    /// The files' own records, which are not always the same as their cases.
    pub records: Counts,
    /// The ids that have come, by hash: a large report's ids would not fit in memory.
    seen: HashSet<u64, RandomState>,
    /// How often each of the repeated ones has.
    repeats: HashMap<u64, u32, RandomState>,
    hasher: RandomState,
}

impl<'a> ReportReader<'a> {
    pub fn new(places: Places<'a>, take: &'a mut dyn FnMut(Trial) -> Result<()>) -> Self {
        Self {
            places,
            take,
            records: Counts::default(),
            seen: HashSet::default(),
            repeats: HashMap::default(),
            hasher: RandomState::default(),
        }
    }

    /// Hands over each case, and returns what is wrong with the file. Cases before a fault still count.
    pub fn read(&mut self, path: &Path) -> Result<Option<Problem>> {
        let fault = match File::open(path) {
            Ok(file) => self.read_from(file)?,
            Err(error) => Some(error.to_string()),
        };
        Ok(fault.map(|cause| {
            Problem::new(
                "report-unreadable",
                format!("{}: {cause}", self.places.display(path)),
                "Make the runner write a complete report: JUnit XML, TRX, TAP, go test JSON or jest JSON.",
            )
        }))
    }

    pub fn read_from(&mut self, source: impl Read) -> Result<Fault> {
        let mut decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .strip_bom(true)
            .build(source);
        let mut start = Vec::new();
        if let Err(error) = decoded.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start) {
            return Ok(Some(error.to_string()));
        }
        let text = String::from_utf8_lossy(&start);
        let any_line = |is: fn(&str) -> bool| text.lines().any(is);
        let source = BufReader::with_capacity(1 << 16, start.as_slice().chain(decoded));
        match text.trim_start().chars().next() {
            None => Ok(Some("it is empty".to_owned())),
            Some('<') => xml::read(source, self),
            _ if any_line(|line| line.starts_with('{') && line.contains("\"Action\":")) => {
                go_json::read(source, self)
            }
            Some('{') => jest_json::read(source, self),
            // Some runners print a banner first.
            _ if any_line(|line| line.starts_with("<?xml") || line.starts_with("<testsuite")) => {
                xml::read(source, self)
            }
            _ if any_line(tap::is_tap) => tap::read(source, self),
            _ => Ok(Some("it is in no known report format".to_owned())),
        }
    }

    /// A record that is one case.
    fn record(&mut self, trial: Trial) -> Result<()> {
        self.records.add(trial.outcome, 1);
        self.case(trial, &[])
    }

    /// A case, with the outcomes of the runner's own retries. A repeated id is numbered, so that a
    /// pass never hides a failure.
    fn case(&mut self, mut first: Trial, retries: &[Outcome]) -> Result<()> {
        let hash = self.hasher.hash_one(&first.case);
        if !self.seen.insert(hash) {
            let count = self.repeats.entry(hash).or_insert(1);
            *count += 1;
            first.case = format!("{} #{count}", first.case);
        }
        let retries: Vec<_> = retries
            .iter()
            .map(|outcome| Trial {
                purpose: Purpose::Rerun,
                ..Trial::new(&first.case, *outcome)
            })
            .collect();
        std::iter::once(first)
            .chain(retries)
            .try_for_each(&mut *self.take)
    }
}

/// Hands over each line, in bounded memory.
fn for_each_line(
    mut source: impl BufRead,
    mut take: impl FnMut(&str) -> Result<()>,
) -> Result<Fault> {
    let mut lines = Lines::new(LONGEST_LINE);
    let (mut taken, mut is_garbled) = (Ok(()), false);
    // Files that were joined may differ in encoding or line ending, and hide a result so.
    let mut take = |line: &str| {
        is_garbled |= line.contains("o\0k\0") || line.contains("\0\"\0A\0c");
        line.split('\r')
            .try_for_each(|line| take(line.trim_start_matches('\u{feff}')))
    };
    loop {
        let chunk = match source.fill_buf() {
            Ok([]) => break take(&lines.take_unfinished())?,
            Ok(chunk) => chunk,
            Err(error) => return Ok(Some(error.to_string())),
        };
        lines.push(chunk, |line| {
            taken = taken.clone().and_then(|()| take(line))
        });
        let length = chunk.len();
        source.consume(length);
        taken.clone()?;
    }
    Ok(is_garbled.then(|| "a part of it is UTF-16, and the rest is not".to_owned()))
}

#[cfg(test)]
mod tests;
