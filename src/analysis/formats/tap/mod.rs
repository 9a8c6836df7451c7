//! The Test Anything Protocol. A case is a point with no subtests, and its id is the names of its
//! parents and its own, as in `cart.js > total > rounds up`. A parent is a case only when it failed
//! although nothing in it did.
//!
//! Subtests are indented. They come before their parent's point, or after it between braces, and a
//! point's diagnostics come after it. So each top-level point is held, with its tree of subtests,
//! until the next begins.
//!
//! An output may hold several streams, and other programs' lines among them. A version line starts a
//! stream, and so does a plan or a first point once the stream before is complete. A stream's plan,
//! which may come first or last, is the only proof that it is.

mod diagnostics;
mod stream;
mod syntax;
mod tree;
mod yaml;

use std::io::BufRead;

use super::lines::for_each_line;
use super::{Fault, NO_KNOWN_FORMAT, ReportReader};
use crate::base::types::{Result, text};
use stream::Stream;
pub use syntax::is_version;
use syntax::{Line, Point};
use tree::Test;

/// The most memory that the subtests of one top-level point take.
const MAX_HELD_BYTES: usize = 64 << 20;
/// More lines than this that read `ok ...` are results, whatever follows them.
const MAX_STRAY_PASSES: usize = 100;

#[derive(Default)]
struct Parser {
    stream: Stream,
    has_ended_a_stream: bool,
    /// Passes with no number, outside any stream. A build step may print such a line too, so they
    /// count only if a plan or a point goes on from them.
    stray_passes: Vec<Point>,
    /// The indent of the YAML block that is open.
    yaml_indent: Option<usize>,
    /// The indent of the point whose diagnostics may follow.
    latest: Option<usize>,
    held_bytes: usize,
    fault: Fault,
}

pub fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut parser = Parser::default();
    let unreadable = for_each_line(source, |line| parser.line(line, reader))?;
    if !parser.has_ended_a_stream && !parser.stream.has_begun() {
        parser.adopt_stray_passes(reader)?;
    }
    parser.end_stream(reader)?;
    if !parser.has_ended_a_stream && parser.fault.is_none() {
        return Ok(Some(NO_KNOWN_FORMAT.to_owned()));
    }
    Ok(unreadable.or(parser.fault))
}

impl Parser {
    fn line(&mut self, line: &str, reader: &mut ReportReader) -> Result<()> {
        let (indent, parsed) = Line::parse(line);
        if let Some(yaml_indent) = self.yaml_indent {
            // vitest does not indent the further lines of a value, so only TAP itself breaks off a block.
            if indent >= yaml_indent || !parsed.is_structure() {
                self.yaml_line(line, yaml_indent);
                return Ok(());
            }
            self.yaml_indent = None;
        }
        match parsed {
            Line::Version if indent == 0 => {
                self.end_stream(reader)?;
                self.stream.has_version = true;
            }
            Line::BailOut(words) => {
                self.fault = Some(format!("the runner gave up: {}", text::clip(words, 200)));
            }
            Line::Plan(count) => self.plan(indent, count, reader)?,
            Line::Point(point) if indent == 0 => self.top_level_point(point, reader)?,
            Line::Point(point) => self.subtest(indent, point),
            Line::YamlStart if self.latest.is_some_and(|latest| indent > latest) => {
                self.yaml_indent = Some(indent);
            }
            Line::ClosingBrace if self.stream.close_braces(indent) => self.latest = None,
            Line::SubtestHeading => self.latest = None,
            Line::Comment(words) if indent == 0 && self.stream.takes_titles() => {
                self.stream.title = Some(words.to_owned());
                self.latest = None;
            }
            _ => self.keep(line, false),
        }
        Ok(())
    }

    fn yaml_line(&mut self, line: &str, yaml_indent: usize) {
        if line.len() == yaml_indent + 3 && line.trim_start() == "..." {
            self.yaml_indent = None;
        } else {
            self.keep(line, true);
        }
    }

    /// Adds a line to the diagnostics of the latest point, if that failed.
    fn keep(&mut self, line: &str, is_yaml: bool) {
        let level = self
            .latest
            .and_then(|indent| self.stream.levels.get_mut(&indent));
        if let Some(test) = level.and_then(|level| level.tests.last_mut())
            && test.point.outcome.is_red()
            && self.held_bytes < MAX_HELD_BYTES / 2
        {
            self.held_bytes += test.diagnostics.push(line, is_yaml);
        }
    }

    fn plan(&mut self, indent: usize, count: usize, reader: &mut ReportReader) -> Result<()> {
        if indent == 0 {
            self.begin_stream_if_due(count == self.stray_passes.len(), reader)?;
            if self.stream.top().has_plan() {
                self.fault.get_or_insert("it has two plans".to_owned());
            }
        }
        self.stream.levels.entry(indent).or_default().plan(count);
        self.latest = None;
        Ok(())
    }

    fn top_level_point(&mut self, point: Point, reader: &mut ReportReader) -> Result<()> {
        let is_outside_a_stream = !self.stream.has_begun() || self.stream.is_complete();
        let strays = self.stray_passes.len();
        if is_outside_a_stream && point.could_be_other_output() && strays < MAX_STRAY_PASSES {
            self.stray_passes.push(point);
            self.latest = None;
            return Ok(());
        }
        let follows_strays = point.number.is_none_or(|number| number == strays + 1);
        if point.number.is_none_or(|number| number == 1) || follows_strays && strays > 0 {
            self.begin_stream_if_due(follows_strays, reader)?;
        }
        self.add_top_level(point, reader)
    }

    fn begin_stream_if_due(&mut self, with_strays: bool, reader: &mut ReportReader) -> Result<()> {
        let strays = std::mem::take(&mut self.stray_passes);
        if self.stream.is_complete() {
            // Subtests that came after the plan belong to the new stream's first point.
            let subtests = self.stream.levels.split_off(&1);
            self.end_stream(reader)?;
            self.stream.levels = subtests;
        }
        if with_strays {
            self.stray_passes = strays;
            self.adopt_stray_passes(reader)?;
        }
        Ok(())
    }

    fn adopt_stray_passes(&mut self, reader: &mut ReportReader) -> Result<()> {
        for point in std::mem::take(&mut self.stray_passes) {
            self.add_top_level(point, reader)?;
        }
        Ok(())
    }

    fn add_top_level(&mut self, point: Point, reader: &mut ReportReader) -> Result<()> {
        self.hand_over(reader)?;
        if point.has_dash {
            self.stream.title = None;
        }
        let title = self.stream.title.clone();
        self.stream.add(0, point, title);
        self.latest = Some(0);
        Ok(())
    }

    fn subtest(&mut self, indent: usize, point: Point) {
        self.held_bytes += size_of::<Test>() + point.name.len();
        if self.held_bytes > MAX_HELD_BYTES {
            self.fault
                .get_or_insert("one of its tests has too many subtests".to_owned());
            self.latest = None;
        } else {
            self.stream.add(indent, point, None);
            self.latest = Some(indent);
        }
    }

    /// Reports the cases of the top-level point that is held.
    fn hand_over(&mut self, reader: &mut ReportReader) -> Result<()> {
        self.held_bytes = 0;
        if let Some(test) = self.stream.top().tests.pop() {
            let outcome = test.outcome();
            self.stream.has_red |= outcome.is_red();
            reader.records.add(outcome, 1);
            self.fault = self.fault.take().or_else(|| test.why_incomplete());
            test.report("", false, reader)?;
        }
        Ok(())
    }

    fn end_stream(&mut self, reader: &mut ReportReader) -> Result<()> {
        let has_begun = self.stream.has_begun();
        let is_cut_off = self.stream.close_braces_of_subtests();
        self.hand_over(reader)?;
        let mut orphans = self.stream.take_subtests(0).tests;
        orphans.retain(|test| test.outcome().is_red());
        let has_red = self.stream.has_red;
        let unmet_plan = self.stream.top().why_incomplete(has_red);
        let fault = unmet_plan
            .filter(|_| has_begun)
            .or(is_cut_off.then(|| "it ends inside a test".to_owned()))
            .or_else(|| {
                Some(format!(
                    "the subtest `{}` has no parent",
                    orphans.first()?.point.name
                ))
            });
        for orphan in orphans {
            reader.records.add(orphan.outcome(), 1);
            orphan.report("", false, reader)?;
        }
        self.fault = self.fault.take().or(fault);
        self.has_ended_a_stream |= has_begun;
        self.stream = Stream::default();
        self.stray_passes.clear();
        self.latest = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
