//! The JSON report of jest and vitest, read one test file at a time.
//!
//! The report is one JSON object that may not fit in memory. So a serde visitor walks it, and hands
//! over the cases of each entry of `testResults` as soon as that entry has been parsed.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::capped_json::CappedJson;
use super::javascript::Thrown;
use super::{Fault, ReportReader};
use crate::base::types::{FailureKind, Outcome, Problem, Result, RunnerId, RunnerTrial};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

/// Kept small: a file's name comes after its tests, so they wait for it.
#[derive(Deserialize)]
#[serde(from = "WrittenTest")]
struct Test {
    name: Box<str>,
    outcome: Outcome,
    retries: u8,
    failure: Option<Box<str>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    invocations: Option<u8>,
    failure_messages: Option<Vec<String>>,
}

impl From<WrittenTest> for Test {
    fn from(mut test: WrittenTest) -> Self {
        test.ancestor_titles.retain(|title| !title.is_empty());
        test.ancestor_titles.push(test.title);
        Self {
            name: test.ancestor_titles.join(" > ").into(),
            outcome: match test.status.as_str() {
                "passed" => Outcome::Pass,
                "failed" => Outcome::Fail,
                "pending" | "skipped" | "todo" | "disabled" => Outcome::Skip,
                _ => Outcome::Error,
            },
            retries: test.invocations.unwrap_or(1).saturating_sub(1),
            failure: test
                .failure_messages
                .into_iter()
                .flatten()
                .next()
                .map(Into::into),
        }
    }
}

struct Report<'r, 'a> {
    reader: &'r mut ReportReader<'a>,
    has_files: bool,
    has_red: bool,
    claims_failure: bool,
    /// Why the taker of cases stopped the reading.
    refusal: Option<Problem>,
}

pub fn read(source: impl Read, reader: &mut ReportReader) -> Result<Fault> {
    let mut report = Report {
        reader,
        has_files: false,
        has_red: false,
        claims_failure: false,
        refusal: None,
    };
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(CappedJson::new(source)));
    let parsed = json.deserialize_map(&mut report).and_then(|()| json.end());
    if let Some(problem) = report.refusal {
        return Err(problem);
    }
    Ok(match parsed {
        Err(error) => Some(format!("it is not a complete jest report: {error}")),
        Ok(()) if !report.has_files => Some("it is JSON, and has no `testResults`".to_owned()),
        Ok(()) if report.claims_failure && !report.has_red => {
            Some("it says that the run failed, and none of its tests did".to_owned())
        }
        Ok(()) => None,
    })
}

impl<'de> Visitor<'de> for &mut Report<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a report, or its list of test files")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "testResults" => map.next_value_seed(&mut *self)?,
                "success" => self.claims_failure |= !map.next_value::<bool>()?,
                "wasInterrupted" => self.claims_failure |= map.next_value::<bool>()?,
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut files: S) -> Result<(), S::Error> {
        self.has_files = true;
        while let Some(file) = files.next_element()? {
            if let Err(problem) = self.take_file(file) {
                self.refusal = Some(problem);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Report<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl Report<'_, '_> {
    fn take_file(&mut self, file: File) -> Result<()> {
        let places = self.reader.places;
        let name = places.display(file.name.as_ref());
        let has_red_test = file
            .assertion_results
            .iter()
            .any(|test| test.outcome.is_red());
        self.has_red |= has_red_test || file.status == "failed";
        for test in file.assertion_results {
            self.take_test(&name, &test)?;
        }
        if file.status == "failed" && !has_red_test {
            let thrown = Thrown::from_text(&file.message.unwrap_or_default());
            let trial = thrown.into_trial(
                name.into(),
                Outcome::Error,
                Some(FailureKind::Load),
                &places,
            );
            self.reader.case(trial, &[])?;
        }
        Ok(())
    }

    /// Only the last attempt's outcome is in the report. Any before it must have failed.
    fn take_test(&mut self, file: &str, test: &Test) -> Result<()> {
        self.reader.records.add(test.outcome, 1);
        let mut attempts = vec![Outcome::Fail; test.retries.into()];
        attempts.push(test.outcome);
        let first = attempts[0];
        let id = RunnerId::new(file, &test.name);
        let trial = if first.is_red() {
            let printed = test.failure.as_deref().unwrap_or("failed before a retry");
            Thrown::from_text(printed).into_trial(id, first, None, &self.reader.places)
        } else {
            RunnerTrial::new(id, first)
        };
        self.reader.case(trial, &attempts[1..])
    }
}
