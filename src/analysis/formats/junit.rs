//! JUnit XML in its many dialects. Cases are counted from their elements, since headers are often wrong.
//!
//! A `testcase` passes unless a child or its `status` says otherwise. Runners that retry record the
//! failed attempts in two ways: Surefire as children such as `flakyFailure`, and pytest as empty
//! `testcase` elements of the same name. Either way the first attempt becomes the case's result, and
//! the others its reruns.

use quick_xml::events::BytesStart;

use super::trace::Reported;
use super::xml::{Dialect, attributes};
use super::{Fault, ReportReader};
use crate::base::types::{Outcome, Result, RunnerId};

#[derive(Default)]
pub struct Junit {
    /// The names of the open suites, outermost first.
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
    id: RunnerId,
    depth: usize,
    /// False for a suite's own error, which stands outside any testcase.
    is_record: bool,
    /// The file and line that its attributes give.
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
                case.describe(element);
                self.text_goes_to = Some(Part::Trace);
                self.case = Some(case);
            }
            ("failure" | "error", Some(case)) => {
                // An error outranks a failure.
                case.red = case.red.max(Some(outcome_of(name)));
                case.describe(element);
                self.text_goes_to = Some(Part::Trace);
            }
            ("flakyFailure" | "flakyError" | "rerunFailure" | "rerunError", Some(case)) => {
                case.other_attempts.push(outcome_of(name));
                case.describe(element);
                self.text_goes_to = Some(Part::Trace);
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
        if case.is_record {
            reader.records.add(case.outcome(), 1);
        }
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
        for case in [self.held.take(), cut_off_red].into_iter().flatten() {
            case.hand_over(reader)?;
        }
        if self.fault.is_none() && self.header_claims_red && !self.has_red {
            self.fault = Some("its header counts failures that none of its cases shows".to_owned());
        }
        Ok(self.fault.take())
    }
}

impl Case {
    fn new(element: &BytesStart, suite: &str, depth: usize) -> Self {
        let [class, name, time, status, file, line] = attributes(
            element,
            ["classname", "name", "time", "status", "file", "line"],
        );
        let status = status.to_ascii_lowercase();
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
            skipped: matches!(status.as_str(), "disabled" | "skipped" | "notrun"),
            red: matches!(status.as_str(), "fail" | "failed").then_some(Outcome::Fail),
            ..Self::default()
        }
    }

    /// The first red element's message is the one kept.
    fn describe(&mut self, element: &BytesStart) {
        if self.reported.message.is_empty() && self.reported.trace.is_empty() {
            let [type_name, message] = attributes(element, ["type", "message"]);
            self.reported.type_name = type_name.into_owned();
            self.reported.message = message.into_owned();
        }
    }

    fn outcome(&self) -> Outcome {
        match self.red {
            Some(red) => red,
            None if self.skipped => Outcome::Skip,
            None => Outcome::Pass,
        }
    }

    /// A failed attempt before a pass is still the case's first result.
    fn hand_over(self, reader: &mut ReportReader) -> Result<()> {
        let mut first = self.outcome();
        let mut retries = self.other_attempts;
        if !retries.is_empty() {
            retries.push(first);
            first = retries.remove(0);
        }
        let mut trial = self.reported.into_trial(self.id, first, &reader.places);
        if let Some(failure) = &mut trial.failure
            && failure.location.is_none()
            && let Some((file, line)) = self.declared_at
        {
            failure.location = reader.places.location(&file, line);
        }
        trial.duration_ms = self.duration_ms;
        reader.case(trial, &retries)
    }
}

fn outcome_of(element: &str) -> Outcome {
    match element {
        "failure" | "flakyFailure" | "rerunFailure" => Outcome::Fail,
        _ => Outcome::Error,
    }
}

fn join_id(class: &str, name: &str) -> RunnerId {
    if class.is_empty() {
        name.into()
    } else {
        RunnerId::new(class, name)
    }
}
