//! Parsers for what test runners write.
//!
//! [`ReportReader`] tells a report's format from its first bytes, and streams it to that format's
//! parser, so a report of any size is read in bounded memory. A report that cannot be trusted gives
//! the cases read so far and a fault, which keeps the run from being green.

mod capped_json;
mod capped_xml;
pub mod coverage;
mod go_build;
mod go_failure;
pub mod go_json;
mod go_report;
pub mod javascript;
mod jest_json;
mod junit;
pub mod libtest;
mod lines;
mod places;
pub mod rust_panic;
mod tap;
pub mod trace;
mod trx;
mod xml;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use foldhash::quality::RandomState;

pub use places::Places;

use crate::base::types::{
    Counts, Outcome, Problem, ProblemCode, Purpose, Result, RunnerTrial, text,
};

/// How much of a red trial's trace and output is kept.
pub const OUTPUT_BYTES: usize = 8000;
/// How much of a message or a compared value is kept.
const VALUE_BYTES: usize = 2000;
/// How much of a file is looked at to tell its format.
const SNIFFED_BYTES: u64 = 64 * 1024;
const XML_STARTS: &[&str] = &["<?xml", "<testsuite", "<TestRun"];
const NO_KNOWN_FORMAT: &str = "it is in no known report format";
const NOT_ONE_TEXT: &str = "it is not text in one encoding";

/// Why a report cannot be trusted, if it cannot.
type Fault = Option<String>;

/// Reads the report files of one run.
pub struct ReportReader<'a> {
    places: Places<'a>,
    take: &'a mut dyn FnMut(RunnerTrial) -> Result<()>,
    /// The files' own records, which are not always the same as their cases.
    pub records: Counts,
    /// False for a caller that gives the cases other ids, and so numbers the repeated ones itself.
    pub numbers_repeats: bool,
    /// The ids that have come, by hash: a large report's ids would not fit in memory.
    seen: HashSet<u64, RandomState>,
    /// How many times each repeated id has come.
    repeats: HashMap<u64, u32, RandomState>,
    hasher: RandomState,
}

impl<'a> ReportReader<'a> {
    pub fn new(places: Places<'a>, take: &'a mut dyn FnMut(RunnerTrial) -> Result<()>) -> Self {
        Self {
            places,
            take,
            records: Counts::default(),
            numbers_repeats: true,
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
                ProblemCode::ReportUnreadable,
                format!("{}: {cause}", self.places.display(path)),
                "Make the runner write a complete report: JUnit XML, TRX, TAP, go test JSON or jest JSON.",
            )
        }))
    }

    pub fn read_from(&mut self, source: impl Read) -> Result<Fault> {
        // The streaming form of `text::decode`.
        let mut decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .strip_bom(true)
            .build(source);
        let mut start = Vec::new();
        if let Err(error) = decoded.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start) {
            return Ok(Some(error.to_string()));
        }
        let format = Format::sniff(&text::decode(&start));
        let source = BufReader::with_capacity(1 << 16, start.as_slice().chain(decoded));
        match format {
            Format::Xml => xml::read(source, self),
            Format::GoJson => go_report::read(source, self),
            Format::JestJson => jest_json::read(source, self),
            Format::Tap => tap::read(source, self),
            Format::Empty => Ok(Some("it is empty".to_owned())),
        }
    }

    /// A record that is one case.
    fn record(&mut self, trial: RunnerTrial) -> Result<()> {
        self.records.add(trial.outcome, 1);
        self.case(trial, &[])
    }

    /// A case, with the outcomes of the runner's own retries. A repeated id is numbered, so that a
    /// pass never hides a failure.
    fn case(&mut self, mut first: RunnerTrial, retries: &[Outcome]) -> Result<()> {
        let hash = self.hasher.hash_one(&first.case);
        if self.numbers_repeats && !self.seen.insert(hash) {
            let count = self.repeats.entry(hash).or_insert(1);
            *count += 1;
            first.case = format!("{} #{count}", first.case).into();
        }
        if retries.is_empty() {
            return (self.take)(first);
        }
        let id = first.case.clone();
        (self.take)(first)?;
        for outcome in retries {
            (self.take)(RunnerTrial {
                purpose: Purpose::Rerun,
                ..RunnerTrial::new(&id, *outcome)
            })?;
        }
        Ok(())
    }
}

enum Format {
    Xml,
    GoJson,
    JestJson,
    Tap,
    Empty,
}

impl Format {
    fn sniff(start: &str) -> Self {
        let any_line = |test: fn(&str) -> bool| start.lines().any(test);
        let mut openings = start.lines().filter(|line| {
            tap::is_version(line)
                || is_go_event(line)
                || XML_STARTS.iter().any(|tag| line.contains(tag))
        });
        match start.trim_start().chars().next() {
            None => Self::Empty,
            // What a build or a test prints around TAP may look like anything.
            _ if openings.next().is_some_and(tap::is_version) => Self::Tap,
            Some('<') => Self::Xml,
            _ if any_line(is_go_event) => Self::GoJson,
            Some('{') => Self::JestJson,
            // Some runners print a banner first.
            _ if any_line(|line| starts_with_any(line, &["<?xml", "<testsuite"])) => Self::Xml,
            // Any amount of a build's output may come before TAP, so it is looked for to the end.
            _ => Self::Tap,
        }
    }
}

fn is_go_event(line: &str) -> bool {
    line.starts_with('{') && line.contains("\"Action\":")
}

/// Whether what follows the end of a report has no ASCII at all. UTF-8 that was appended to a UTF-16
/// file decodes to such text, and may hold a failure.
fn is_undecoded_tail(tail: &str) -> bool {
    let tail = tail.trim();
    !tail.is_empty() && !tail.chars().any(|character| character.is_ascii())
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests;
