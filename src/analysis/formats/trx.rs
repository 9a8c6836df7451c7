//! TRX, the report of `dotnet test`. Its counters can miss skips, so results are counted instead.

use quick_xml::events::BytesStart;

use super::trace::Reported;
use super::xml::{Dialect, attributes};
use super::{Fault, ReportReader};
use crate::base::types::{Outcome, Result, RunnerId};

#[derive(Default)]
pub struct Trx {
    /// Results of data-driven tests nest.
    open: Vec<TestResult>,
    /// The name of the element whose text comes next.
    element: String,
    run_outcome: String,
    has_red: bool,
}

struct TestResult {
    id: RunnerId,
    outcome: Outcome,
    reported: Reported,
}

impl Dialect for Trx {
    fn open(&mut self, name: &str, element: &BytesStart, _depth: usize) {
        name.clone_into(&mut self.element);
        if name == "ResultSummary" {
            [self.run_outcome] = attributes(element, ["outcome"]).map(String::from);
        } else if name == "UnitTestResult" {
            let [id, outcome] = attributes(element, ["testName", "outcome"]);
            let outcome = match &*outcome {
                "Passed" | "Warning" => Outcome::Pass,
                "Failed" => Outcome::Fail,
                "NotExecuted" | "Inconclusive" | "Pending" => Outcome::Skip,
                _ => Outcome::Error,
            };
            self.has_red |= outcome.is_red();
            self.open.push(TestResult {
                id: id.into_owned().into(),
                outcome,
                reported: Reported::default(),
            });
        }
    }

    fn close(&mut self, name: &str, _depth: usize, reader: &mut ReportReader) -> Result<()> {
        self.element.clear();
        let Some(result) = self.open.pop_if(|_| name == "UnitTestResult") else {
            return Ok(());
        };
        let trial = result
            .reported
            .into_trial(result.id, result.outcome, &reader.places);
        reader.record(trial)
    }

    fn text(&mut self) -> Option<&mut String> {
        let red = self
            .open
            .last_mut()
            .filter(|result| result.outcome.is_red())?;
        let reported = &mut red.reported;
        match self.element.as_str() {
            "Message" => Some(&mut reported.message),
            "StackTrace" => Some(&mut reported.trace),
            "StdOut" | "StdErr" => Some(&mut reported.output),
            _ => None,
        }
    }

    fn finish(&mut self, _reader: &mut ReportReader) -> Result<Fault> {
        let is_sound = self.has_red
            || ["", "Completed", "Passed", "Warning"].contains(&self.run_outcome.as_str());
        Ok((!is_sound).then(|| {
            format!(
                "the run's outcome is {}, and none of its tests failed",
                self.run_outcome
            )
        }))
    }
}
