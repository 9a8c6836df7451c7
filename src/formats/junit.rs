//! JUnit XML in its many dialects. Cases are counted from their elements, since headers are often wrong.

use quick_xml::events::BytesStart;

use super::trace::Reported;
use super::xml::{Dialect, attributes};
use super::{Fault, ReportReader};
use crate::model::{Outcome, Result, Trial};

#[derive(Default)]
pub struct Junit {
    suites: Vec<String>,
    case: Option<Case>,
    /// A pytest case is held until the next shows whether it was a failed attempt.
    held: Option<Case>,
    text_goes_to: Option<Part>,
    header_claims_red: bool,
    has_red: bool,
    fault: Fault,
}

#[derive(Clone, Copy)]
enum Part {
    Trace,
    Output,
}

#[derive(Default)]
struct Case {
    id: String,
    depth: usize,
    /// False for a suite's own error, which stands outside any testcase.
    is_record: bool,
    declared_at: Option<(String, u32)>,
    duration_ms: Option<u64>,
    skipped: bool,
    red: Option<Outcome>,
    /// Failed attempts beside the one that gave the record its result.
    other_attempts: Vec<Outcome>,
    reported: Reported,
}

impl Dialect for Junit {
    fn open(&mut self, name: &str, element: &BytesStart, depth: usize) {
        let suite = self.suites.last().map_or("", String::as_str);
        match (name, &mut self.case) {
            ("testsuites" | "testsuite", None) => {
                let [name, failures, errors] = attributes(element, ["name", "failures", "errors"]);
                self.header_claims_red |= [failures, errors]
                    .iter()
                    .any(|count| count.parse::<u64>().is_ok_and(|count| count > 0));
                self.suites.push(name.into_owned());
            }
            ("testcase", None) => {
                if suite == "pytest" && attributes(element, ["name"])[0].is_empty() {
                    self.fault = Some("pytest ended in the middle of a test".to_owned());
                }
                self.case = Some(Case::new(element, suite, depth));
            }
            ("testcase", Some(_)) => {
                self.fault = Some("it has a testcase inside another".to_owned())
            }
            ("failure" | "error", None) => {
                let mut case = Case {
                    id: join_id(suite, "(suite)"),
                    depth,
                    red: Some(Outcome::Error),
                    ..Case::default()
                };
                self.text_goes_to = case.describe(element);
                self.case = Some(case);
            }
            ("failure" | "error", Some(case)) => {
                // An error outranks a failure.
                case.red = case.red.max(Some(outcome_of(name)));
                self.text_goes_to = case.describe(element);
            }
            ("flakyFailure" | "flakyError" | "rerunFailure" | "rerunError", Some(case)) => {
                case.other_attempts.push(outcome_of(name));
                self.text_goes_to = case.describe(element);
            }
            ("skipped", Some(case)) => case.skipped = true,
            ("system-out" | "system-err", Some(_)) => self.text_goes_to = Some(Part::Output),
            _ => {}
        }
    }

    fn close(&mut self, name: &str, depth: usize, reader: &mut ReportReader) -> Result<()> {
        if self.case.is_none() && ["testsuites", "testsuite"].contains(&name) {
            self.suites.pop();
        }
        if self
            .case
            .as_ref()
            .is_none_or(|case| depth <= case.depth + 1)
        {
            self.text_goes_to = None;
        }
        let Some(mut case) = self.case.take_if(|case| depth == case.depth) else {
            return Ok(());
        };
        self.has_red |= case.red.is_some() || !case.other_attempts.is_empty();
        reader
            .records
            .add(case.outcome(), usize::from(case.is_record));
        match self.held.take() {
            // pytest-rerunfailures writes each failed attempt as an empty record.
            Some(held) if held.id == case.id && held.outcome() == Outcome::Pass => {
                case.other_attempts = [held.other_attempts, vec![Outcome::Fail]].concat();
            }
            Some(held) => held.hand_over(reader)?,
            None => {}
        }
        if self.suites.last().is_some_and(|suite| suite == "pytest") {
            self.held = Some(case);
            return Ok(());
        }
        case.hand_over(reader)
    }

    fn text(&mut self) -> Option<&mut String> {
        let reported = &mut self.case.as_mut()?.reported;
        Some(match self.text_goes_to? {
            Part::Trace => &mut reported.trace,
            Part::Output => &mut reported.output,
        })
    }

    fn finish(&mut self, reader: &mut ReportReader) -> Result<Fault> {
        let cut_off_red = self.case.take().filter(|case| case.red.is_some());
        self.held
            .take()
            .into_iter()
            .chain(cut_off_red)
            .try_for_each(|case| case.hand_over(reader))?;
        let unexplained = self.header_claims_red && !self.has_red;
        Ok(self.fault.take().or(unexplained
            .then(|| "its header counts failures that none of its cases shows".to_owned())))
    }
}

impl Case {
    fn new(element: &BytesStart, suite: &str, depth: usize) -> Self {
        let [class, name, time, status, file, line] = attributes(
            element,
            ["classname", "name", "time", "status", "file", "line"],
        );
        let has_status =
            |words: &[&str]| words.iter().any(|word| status.eq_ignore_ascii_case(word));
        Self {
            id: join_id(
                if class.is_empty() { suite } else { &class },
                if name.is_empty() { "(unnamed)" } else { &name },
            ),
            depth,
            is_record: true,
            declared_at: line.parse().ok().map(|line| (file.into_owned(), line)),
            duration_ms: time
                .parse::<f64>()
                .ok()
                .filter(|seconds| *seconds >= 0.0)
                .map(|seconds| (seconds * 1000.0) as u64),
            skipped: has_status(&["disabled", "skipped", "notrun"]),
            red: has_status(&["fail", "failed"]).then_some(Outcome::Fail),
            ..Self::default()
        }
    }

    /// The first red element's message is the one kept.
    fn describe(&mut self, element: &BytesStart) -> Option<Part> {
        if self.reported.message.is_empty() && self.reported.trace.is_empty() {
            [self.reported.type_name, self.reported.message] =
                attributes(element, ["type", "message"]).map(String::from);
        }
        Some(Part::Trace)
    }

    fn outcome(&self) -> Outcome {
        self.red.unwrap_or(if self.skipped {
            Outcome::Skip
        } else {
            Outcome::Pass
        })
    }

    /// A failed attempt before a pass is still the case's first result.
    fn hand_over(mut self, reader: &mut ReportReader) -> Result<()> {
        let (mut first, mut retries) = (self.outcome(), std::mem::take(&mut self.other_attempts));
        if !retries.is_empty() {
            retries.push(first);
            first = retries.remove(0);
        }
        let mut trial = self.reported.into_trial(self.id, first, &reader.places);
        if let Some(failure) = trial
            .failure
            .as_mut()
            .filter(|failure| failure.location.is_none())
        {
            failure.location = self
                .declared_at
                .and_then(|(file, line)| reader.places.location(&file, line));
        }
        reader.case(
            Trial {
                duration_ms: self.duration_ms,
                ..trial
            },
            &retries,
        )
    }
}

fn outcome_of(element: &str) -> Outcome {
    if element.ends_with("ailure") {
        Outcome::Fail
    } else {
        Outcome::Error
    }
}

fn join_id(class: &str, name: &str) -> String {
    if class.is_empty() {
        name.to_owned()
    } else {
        [class, name].join("::")
    }
}
