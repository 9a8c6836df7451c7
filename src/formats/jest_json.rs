//! The JSON report of jest and vitest, read one test file at a time.

use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::capped_json::CappedJson;
use super::javascript::Thrown;
use super::{Fault, ReportReader};
use crate::model::{FailureKind, Outcome, Problem, Result, Trial};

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
    report.refusal.map_or(Ok(()), Err)?;
    Ok(match parsed {
        Err(error) => Some(format!("it is not a complete jest report: {error}")),
        Ok(()) if !report.has_files => Some("it is JSON, and has no `testResults`".to_owned()),
        Ok(()) => (report.claims_failure && !report.has_red)
            .then(|| "it says that the run failed, and none of its tests did".to_owned()),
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
                _ => drop(map.next_value::<IgnoredAny>()?),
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
            self.reader.records.add(test.outcome, 1);
            let mut retries = vec![Outcome::Fail; test.retries.into()];
            retries.push(test.outcome);
            let (id, first) = (format!("{name}::{}", test.name), retries.remove(0));
            let thrown =
                || Thrown::from_text(test.failure.as_deref().unwrap_or("failed before a retry"));
            let trial = if first.is_red() {
                thrown().into_trial(id, first, None, &places)
            } else {
                Trial::new(id, first)
            };
            self.reader.case(trial, &retries)?;
        }
        if file.status == "failed" && !has_red_test {
            let thrown = Thrown::from_text(&file.message.unwrap_or_default());
            self.reader.case(
                thrown.into_trial(name, Outcome::Error, Some(FailureKind::Load), &places),
                &[],
            )?;
        }
        Ok(())
    }
}
