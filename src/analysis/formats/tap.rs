//! The Test Anything Protocol. A case is a top-level point; subtests are its details.
//!
//! A point's subtests are indented and come before it, and its diagnostics come after it. So each
//! point is held until the next begins. The plan, which may come first or last, is the only proof
//! that the stream is complete.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::lines::for_each_line;
use super::trace::Reported;
use super::{Fault, OUTPUT_BYTES, ReportReader};
use crate::base::types::{Outcome, Result, RunnerId, text};

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"^(?<not>not )?ok(?:$|[ \t]+)",
        // The point's number and the dash after it are both optional.
        r"(?:[0-9]+\b)?[ \t]*-?[ \t]*",
        r"(?<name>.*?)",
        // A directive, as in `# SKIP no network`.
        r"(?:[ \t]*(?:^|[ \t]|\B)#[ \t]*(?<directive>(?i:skip|todo)).*)?$",
    ))
});

#[derive(Default)]
struct Stream {
    points: usize,
    plan: Option<Plan>,
    /// The last point, whose diagnostics follow it.
    last: Option<HeldPoint>,
    /// The indent of the YAML block that is open.
    yaml_indent: Option<usize>,
    /// Those of the point that is yet to come.
    subtests: Option<Subtests>,
    fault: Fault,
}

#[derive(Clone, Copy)]
struct Plan {
    count: usize,
    points_before: usize,
}

struct Point {
    name: String,
    outcome: Outcome,
}

struct HeldPoint {
    id: RunnerId,
    outcome: Outcome,
    reported: Reported,
}

#[derive(Default)]
struct Subtests {
    first_failed: Option<String>,
    /// Their lines, from the first failure on.
    trace: String,
}

pub fn is_tap(line: &str) -> bool {
    line.starts_with("TAP version")
        || line.starts_with("Bail out!")
        || planned_count(line).is_some()
        || line.starts_with("not ok")
        // With a tab, it is go's line for a package.
        || line.starts_with("ok ") && !line.contains('\t')
}

pub fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut stream = Stream::default();
    let unreadable = for_each_line(source, |line| stream.line(line, reader))?;
    stream.hand_over(reader)?;
    let incomplete = stream.why_incomplete();
    Ok(unreadable.or(stream.fault).or(incomplete))
}

impl Stream {
    fn line(&mut self, line: &str, reader: &mut ReportReader) -> Result<()> {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        if self.yaml_indent.is_some() && (indent > 0 || content.is_empty()) {
            if content == "..." && self.yaml_indent == Some(indent) {
                self.yaml_indent = None;
            }
            self.keep(line);
            return Ok(());
        }
        self.yaml_indent = (content == "---" && indent > 0).then_some(indent);
        if content.starts_with("Bail out!") {
            self.fault = Some(format!("the runner gave up: {}", text::clip(content, 200)));
        } else if let Some(point) = Point::parse(content) {
            if indent == 0 {
                return self.take_point(point, reader);
            }
            let subtests = self.subtests.get_or_insert_default();
            if point.outcome.is_red() {
                subtests.first_failed.get_or_insert(point.name);
            }
        } else if let Some(count) = planned_count(line) {
            self.take_plan(count);
            return Ok(());
        }
        self.keep(line);
        Ok(())
    }

    fn take_plan(&mut self, count: usize) {
        if self.plan.is_some() && self.fault.is_none() {
            self.fault = Some("it has two plans".to_owned());
        }
        self.plan = Some(Plan {
            count,
            points_before: self.points,
        });
    }

    /// Adds a line to the trace of the failure that it belongs to, if there is one.
    fn keep(&mut self, line: &str) {
        let is_past_closing_plan = self.plan.is_some_and(|plan| plan.points_before > 0);
        let trace = match (&mut self.subtests, &mut self.last) {
            (Some(subtests), _) if subtests.first_failed.is_some() => &mut subtests.trace,
            (None, Some(last)) if last.outcome.is_red() && !is_past_closing_plan => {
                &mut last.reported.trace
            }
            _ => return,
        };
        if trace.len() < OUTPUT_BYTES && !line.starts_with("# Subtest") {
            trace.push_str(line);
            trace.push('\n');
        }
    }

    fn take_point(&mut self, point: Point, reader: &mut ReportReader) -> Result<()> {
        self.hand_over(reader)?;
        self.points += 1;
        let subtests = self.subtests.take().unwrap_or_default();
        let mut outcome = point.outcome;
        let mut reported = Reported {
            trace: subtests.trace,
            ..Reported::default()
        };
        if let Some(name) = subtests.first_failed {
            reported.message = format!("the subtest `{name}` failed");
            if outcome == Outcome::Pass {
                outcome = Outcome::Fail;
            }
        }
        let name = if point.name.is_empty() {
            self.points.to_string()
        } else {
            point.name
        };
        self.last = Some(HeldPoint {
            id: name.into(),
            outcome,
            reported,
        });
        Ok(())
    }

    fn hand_over(&mut self, reader: &mut ReportReader) -> Result<()> {
        let Some(point) = self.last.take() else {
            return Ok(());
        };
        let mut reported = point.reported;
        if point.outcome.is_red() && reported.message.is_empty() {
            reported.message = message_in(&reported.trace).unwrap_or("not ok").to_owned();
        }
        reader.record(reported.into_trial(point.id, point.outcome, &reader.places))
    }

    fn why_incomplete(&self) -> Fault {
        let Some(plan) = self.plan else {
            return Some("it has no plan, so it may be cut off".to_owned());
        };
        if plan.count != self.points {
            return Some(format!(
                "it planned {} tests, and has {}",
                plan.count, self.points
            ));
        }
        if plan.points_before != 0 && plan.points_before != self.points {
            return Some("its plan stands between results".to_owned());
        }
        let orphan = self.subtests.as_ref()?.first_failed.as_ref()?;
        Some(format!("the subtest `{orphan}` failed, and has no parent"))
    }
}

impl Point {
    fn parse(line: &str) -> Option<Self> {
        // Most lines are not points, and this is quicker than the pattern.
        if !line.starts_with("ok") && !line.starts_with("not ok") {
            return None;
        }
        let found = POINT.captures(line)?;
        let is_ok = found.name("not").is_none();
        let outcome = match found.name("directive") {
            None if is_ok => Outcome::Pass,
            None => Outcome::Fail,
            // TODO excuses a failure, and SKIP does not.
            Some(word) if !is_ok && word.as_str().eq_ignore_ascii_case("skip") => Outcome::Fail,
            Some(_) => Outcome::Skip,
        };
        Some(Self {
            name: found["name"].to_owned(),
            outcome,
        })
    }
}

/// 4, for `1..4`.
fn planned_count(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?
        .split([' ', '#'])
        .next()?
        .parse()
        .ok()
}

/// A one-line `message` or `error` of a YAML block, or else the first comment.
fn message_in(diagnostics: &str) -> Option<&str> {
    let mut lines = diagnostics
        .lines()
        .map(|line| line.trim_start_matches(['#', ' ']));
    let from_yaml = lines.clone().find_map(|line| {
        line.strip_prefix("message: ")
            .or(line.strip_prefix("error: "))
            .filter(|value| !value.starts_with(['|', '>']))
    });
    let first_line = lines.find(|line| !line.is_empty());
    from_yaml.or(first_line.filter(|line| *line != "---"))
}
