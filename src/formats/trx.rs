//! TRX, the report of `dotnet test`. Its counters can miss skips, so results are counted instead.

use quick_xml::events::BytesStart;

use super::trace::Reported;
use super::xml::{Dialect, attributes};
use super::{Fault, ReportReader};
use crate::model::{Outcome, Result};

#[derive(Default)]
pub struct Trx {
    /// Results of data-driven tests nest.
    open: Vec<(String, Outcome, Reported)>,
    element: String,
    run_outcome: String,
    has_red: bool,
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
            self.open
                .push((id.into_owned(), outcome, Reported::default()));
        }
    }

    fn close(&mut self, name: &str, _depth: usize, reader: &mut ReportReader) -> Result<()> {
        self.element.clear();
        match self.open.pop_if(|_| name == "UnitTestResult") {
            Some((id, outcome, reported)) => {
                reader.record(reported.into_trial(id, outcome, &reader.places))
            }
            None => Ok(()),
        }
    }

    fn text(&mut self) -> Option<&mut String> {
        let (_, _, reported) = self
            .open
            .last_mut()
            .filter(|(_, outcome, _)| outcome.is_red())?;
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
