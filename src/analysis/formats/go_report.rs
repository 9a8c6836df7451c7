//! A saved stream of `go test -json`, read as a report.

use std::io::BufRead;

use super::go_json::{Stream, is_event};
use super::lines::for_each_line;
use super::{Fault, ReportReader};
use crate::base::types::{Outcome, Result, text};

pub fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut stream = Stream::new(reader.places, None);
    let mut damaged_failure = None;
    let unreadable = for_each_line(source, |line| {
        if is_damaged_failure(line) {
            damaged_failure = Some(text::clip(line, 200));
        }
        stream.line(line);
        take_cases(&mut stream, reader)
    })?;
    let open = stream.finish();
    for package in &open {
        stream.blame_running_tests(package);
    }
    take_cases(&mut stream, reader)?;
    reader.records.add(Outcome::Pass, stream.records.passed);
    reader.records.add(Outcome::Fail, stream.records.failed);
    reader.records.add(Outcome::Error, stream.records.errored);
    reader.records.add(Outcome::Skip, stream.records.skipped);
    let cut_off = open
        .first()
        .map(|package| format!("it ends before the result of {}", package.name));
    Ok(unreadable.or(damaged_failure).or(cut_off))
}

fn take_cases(stream: &mut Stream, reader: &mut ReportReader) -> Result<()> {
    for trial in stream.cases.drain(..) {
        reader.case(trial, &[])?;
    }
    Ok(())
}

fn is_damaged_failure(line: &str) -> bool {
    line.contains("\"Action\":\"fail\"") && !is_event(line)
}
