//! The Test Anything Protocol. A case is a top-level point; subtests are its details.

use std::io::BufRead;
use std::sync::LazyLock;

use regex::Regex;

use super::trace::Reported;
use super::{Fault, OUTPUT_BYTES, ReportReader, for_each_line};
use crate::model::{Outcome, Result};

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"^(not )?ok(?:$|[ \t]+)([0-9]+\b)?[ \t]*-?[ \t]*(.*?)(?:[ \t]*(?:^|[ \t]|\B)#[ \t]*((?i:skip|todo)).*)?$";
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn is_tap(line: &str) -> bool {
    line.starts_with("TAP version")
        || line.starts_with("Bail out!")
        || plan(line).is_some()
        || line.starts_with("not ok")
        || line.starts_with("ok ") && !line.contains('\t')
}

fn plan(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?
        .split([' ', '#'])
        .next()?
        .parse()
        .ok()
}

fn point(line: &str) -> Option<(String, Outcome)> {
    let found =
        (line.starts_with("ok") || line.starts_with("not ok")).then(|| POINT.captures(line))??;
    let outcome = match (found.get(1), found.get(4)) {
        (Some(_), Some(directive)) if directive.as_str().eq_ignore_ascii_case("skip") => {
            Outcome::Fail
        }
        (_, Some(_)) => Outcome::Skip,
        (Some(_), None) => Outcome::Fail,
        (None, None) => Outcome::Pass,
    };
    Some((found[3].to_owned(), outcome))
}

#[derive(Default)]
struct Stream {
    points: usize,
    /// The count that was promised, and how many points came before the promise.
    plan: Option<(usize, usize)>,
    /// The last point, whose diagnostics follow it.
    last: Option<(String, Outcome, Reported)>,
    in_yaml: Option<usize>,
    /// Subtests come before their parent: their text, and the name of the first that failed.
    subtests: (String, Option<String>),
    in_subtests: bool,
    fault: Fault,
}

pub fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut stream = Stream::default();
    let unreadable = for_each_line(source, |line| stream.line(line, reader))?;
    stream.hand_over(reader)?;
    let unmet = match stream.plan {
        None => Some("it has no plan, so it may be cut off".to_owned()),
        Some((planned, _)) if planned != stream.points => Some(format!(
            "it planned {planned} tests, and has {}",
            stream.points
        )),
        Some((_, before)) if before != 0 && before != stream.points => {
            Some("its plan stands between results".to_owned())
        }
        _ => stream
            .subtests
            .1
            .map(|name| format!("the subtest `{name}` failed, and has no parent")),
    };
    Ok(unreadable.or(stream.fault).or(unmet))
}

impl Stream {
    fn line(&mut self, line: &str, reader: &mut ReportReader) -> Result<()> {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        if let Some(yaml_indent) = self.in_yaml.filter(|_| indent > 0 || text.is_empty()) {
            self.in_yaml = (text != "..." || indent != yaml_indent).then_some(yaml_indent);
            self.keep(line);
            return Ok(());
        }
        self.in_yaml = (text == "---" && indent > 0).then_some(indent);
        if text.starts_with("Bail out!") {
            self.fault = Some(format!(
                "the runner gave up: {}",
                crate::model::text::clip(text, 200)
            ));
        } else if let Some((name, outcome)) = point(text) {
            if indent == 0 {
                return self.take_point(name, outcome, reader);
            }
            self.in_subtests = true;
            self.subtests.1 = self.subtests.1.take().or(outcome.is_red().then_some(name));
        } else if let Some(planned) = plan(line) {
            self.fault = self
                .fault
                .take()
                .or(self.plan.map(|_| "it has two plans".to_owned()));
            self.plan = Some((planned, self.points));
            return Ok(());
        }
        self.keep(line);
        Ok(())
    }

    fn keep(&mut self, line: &str) {
        let kept = match &mut self.last {
            _ if self.in_subtests => self.subtests.1.as_ref().map(|_| &mut self.subtests.0),
            Some((_, outcome, reported))
                if outcome.is_red() && self.plan.is_none_or(|(_, before)| before == 0) =>
            {
                Some(&mut reported.trace)
            }
            _ => None,
        };
        if let Some(kept) =
            kept.filter(|kept| kept.len() < OUTPUT_BYTES && !line.starts_with("# Subtest"))
        {
            *kept += &format!("{line}\n");
        }
    }

    fn take_point(
        &mut self,
        name: String,
        outcome: Outcome,
        reader: &mut ReportReader,
    ) -> Result<()> {
        self.hand_over(reader)?;
        self.points += 1;
        self.in_subtests = false;
        let (trace, failed_subtest) = std::mem::take(&mut self.subtests);
        let outcome = if outcome == Outcome::Pass && failed_subtest.is_some() {
            Outcome::Fail
        } else {
            outcome
        };
        let message = failed_subtest
            .map(|name| format!("the subtest `{name}` failed"))
            .unwrap_or_default();
        let id = if name.is_empty() {
            self.points.to_string()
        } else {
            name
        };
        self.last = Some((
            id,
            outcome,
            Reported {
                trace,
                message,
                ..Reported::default()
            },
        ));
        Ok(())
    }

    fn hand_over(&mut self, reader: &mut ReportReader) -> Result<()> {
        let Some((id, outcome, mut reported)) = self.last.take() else {
            return Ok(());
        };
        if outcome.is_red() && reported.message.is_empty() {
            let mut lines = reported
                .trace
                .lines()
                .map(|line| line.trim_start_matches(['#', ' ']));
            let from_yaml = lines.clone().find_map(|line| {
                line.strip_prefix("message: ")
                    .or(line.strip_prefix("error: "))
                    .filter(|text| !text.starts_with(['|', '>']))
            });
            reported.message = from_yaml
                .or(lines
                    .find(|line| !line.is_empty())
                    .filter(|line| *line != "---"))
                .unwrap_or("not ok")
                .to_owned();
        }
        reader.record(reported.into_trial(id, outcome, &reader.places))
    }
}
