//! JUnit XML, streamed. Cases are counted from their elements, since headers are often wrong.

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use quick_xml::events::{BytesRef, BytesStart, Event};

use super::capped_xml::CappedXml;
use super::{OUTPUT_BYTES, Places, trace};
use crate::model::{Outcome, Result, Trial, text};

const DEEPEST_NESTING: usize = 200;
const KEPT_TEXT_BYTES: usize = 64 * 1024;

/// Hands each case to `take`, and returns why the report cannot be trusted, if it cannot.
pub fn read(
    source: impl Read,
    places: &Places,
    take: &mut dyn FnMut(Trial) -> Result<()>,
) -> Result<Option<String>> {
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(source);
    let mut reader =
        quick_xml::Reader::from_reader(CappedXml::new(BufReader::with_capacity(1 << 16, decoded)));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut report = Report::default();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => {
                if let Err(fault) = report.open(&element) {
                    return Ok(Some(fault));
                }
            }
            Ok(Event::End(element)) => {
                if let Some(case) = report.close(element.local_name().as_ref()) {
                    take(case.into_trial(places))?;
                }
            }
            Ok(Event::Text(content)) => report.add_text(|| content.xml10_content()),
            Ok(Event::CData(content)) => report.add_text(|| content.xml10_content()),
            Ok(Event::GeneralRef(name)) => report.add_text(|| resolve(&name).into()),
            Ok(Event::Eof) => return Ok(report.fault_at_end()),
            Ok(_) => {}
            Err(quick_xml::Error::Io(error)) => return Ok(Some(error.to_string())),
            Err(error) => return Ok(Some(format!("it is not well-formed XML: {error}"))),
        }
    }
}

#[derive(Default)]
struct Report {
    depth: usize,
    has_root: bool,
    suites: Vec<String>,
    case: Option<Case>,
    /// The depth at which the open case began.
    case_depth: usize,
    text_goes_to: Option<Part>,
    header_claims_red: bool,
    has_red: bool,
}

#[derive(Clone, Copy)]
enum Part {
    Trace,
    Output,
}

#[derive(Default)]
struct Case {
    id: String,
    file: Option<String>,
    line: Option<u32>,
    duration_ms: Option<u64>,
    skipped: bool,
    red: Option<Outcome>,
    type_name: Option<String>,
    message: String,
    trace: String,
    output: String,
}

impl Report {
    fn open(&mut self, element: &BytesStart) -> Result<(), String> {
        let name = element.local_name();
        let name = name.as_ref();
        if self.depth == 0 && !["testsuites", "testsuite"].contains(&name) {
            return Err(format!("it is not JUnit XML: its root is <{}>", text::clip(name, 60)));
        }
        self.has_root = true;
        self.depth += 1;
        if self.depth > DEEPEST_NESTING {
            return Err(format!("it nests more than {DEEPEST_NESTING} elements deep"));
        }
        let suite = self.suites.last().map_or("", String::as_str);
        match (name, &mut self.case) {
            ("testsuites" | "testsuite", None) => {
                let claims = |key| {
                    attribute(element, key)
                        .is_some_and(|count| count.parse::<u64>().is_ok_and(|count| count > 0))
                };
                self.header_claims_red |= claims("failures") || claims("errors");
                self.suites.push(attribute(element, "name").unwrap_or_default());
            }
            ("testcase", None) => {
                self.case = Some(Case::new(element, suite));
                self.case_depth = self.depth;
            }
            ("testcase", Some(_)) => return Err("it has a testcase inside another".to_owned()),
            // The suite itself failed, as when its file does not load.
            ("failure" | "error", None) => {
                let mut case = Case { id: join_id(suite, "(suite)"), ..Case::default() };
                self.text_goes_to = case.mark_red(Outcome::Error, element);
                self.case = Some(case);
                self.case_depth = self.depth;
            }
            // A failed attempt before a pass is still the first result.
            ("failure" | "flakyFailure", Some(case)) => {
                self.text_goes_to = case.mark_red(Outcome::Fail, element)
            }
            ("error" | "flakyError", Some(case)) => {
                self.text_goes_to = case.mark_red(Outcome::Error, element)
            }
            ("skipped", Some(case)) => case.skipped = true,
            ("system-out" | "system-err", Some(_)) => self.text_goes_to = Some(Part::Output),
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self, name: &str) -> Option<Case> {
        self.depth = self.depth.saturating_sub(1);
        if self.case.is_none() && ["testsuites", "testsuite"].contains(&name) {
            self.suites.pop();
        }
        if self.depth <= self.case_depth {
            self.text_goes_to = None;
        }
        let case = self.case.take_if(|_| self.depth < self.case_depth)?;
        self.has_red |= case.red.is_some();
        Some(case)
    }

    fn add_text<'a>(&mut self, content: impl FnOnce() -> std::borrow::Cow<'a, str>) {
        let kept = match (&mut self.case, self.text_goes_to) {
            (Some(case), Some(Part::Trace)) => &mut case.trace,
            (Some(case), Some(Part::Output)) => &mut case.output,
            _ => return,
        };
        if kept.len() < KEPT_TEXT_BYTES {
            kept.push_str(&content());
        }
    }

    fn fault_at_end(&self) -> Option<String> {
        let fault = if !self.has_root {
            "it is empty, or not XML"
        } else if self.depth > 0 {
            "it is cut off before its end"
        } else if self.header_claims_red && !self.has_red {
            "its header counts failures that none of its cases shows"
        } else {
            return None;
        };
        Some(fault.to_owned())
    }
}

impl Case {
    fn new(element: &BytesStart, suite: &str) -> Self {
        let class = attribute(element, "classname").filter(|class| !class.is_empty());
        let name = attribute(element, "name").unwrap_or_else(|| "(unnamed)".to_owned());
        let seconds = attribute(element, "time").and_then(|time| time.parse::<f64>().ok());
        let status = attribute(element, "status").unwrap_or_default().to_lowercase();
        Self {
            id: join_id(class.as_deref().unwrap_or(suite), &name),
            file: attribute(element, "file"),
            line: attribute(element, "line").and_then(|line| line.parse().ok()),
            duration_ms: seconds
                .filter(|seconds| *seconds >= 0.0)
                .map(|seconds| (seconds * 1000.0) as u64),
            skipped: ["disabled", "skipped", "notrun"].contains(&status.as_str()),
            red: ["fail", "failed"].contains(&status.as_str()).then_some(Outcome::Fail),
            ..Self::default()
        }
    }

    /// An error outranks a failure. The first element's message is the one kept.
    fn mark_red(&mut self, outcome: Outcome, element: &BytesStart) -> Option<Part> {
        self.red = self.red.max(Some(outcome));
        if self.message.is_empty() && self.trace.is_empty() {
            self.type_name = attribute(element, "type");
            self.message = attribute(element, "message").unwrap_or_default();
        }
        Some(Part::Trace)
    }

    fn into_trial(self, places: &Places) -> Trial {
        let mut trial =
            Trial::new(self.id, if self.skipped { Outcome::Skip } else { Outcome::Pass });
        trial.duration_ms = self.duration_ms;
        if let Some(outcome) = self.red {
            let (message, trace) =
                (text::plain(self.message.as_bytes()), text::plain(self.trace.as_bytes()));
            let mut failure = trace::failure(
                self.type_name.as_deref(),
                &message,
                &trace,
                outcome == Outcome::Fail,
                places,
            );
            if failure.location.is_none() {
                let declared = self.file.zip(self.line);
                failure.location = declared.and_then(|(file, line)| places.location(&file, line));
            }
            let output = format!("{trace}\n{}", text::plain(self.output.as_bytes()));
            trial.outcome = outcome;
            trial.failure = Some(Box::new(failure));
            trial.output = text::both_ends(output.trim(), OUTPUT_BYTES);
        }
        trial
    }
}

fn join_id(class: &str, name: &str) -> String {
    if class.is_empty() { name.to_owned() } else { format!("{class}::{name}") }
}

/// An attribute's value. One with a reference that cannot be resolved is kept as written.
fn attribute(element: &BytesStart, key: &str) -> Option<String> {
    let mut attributes = element.attributes();
    let found = attributes.with_checks(false).flatten().find(|found| found.key.as_ref() == key)?;
    Some(
        quick_xml::escape::unescape(&found.value)
            .map_or_else(|_| found.value.to_string(), Into::into),
    )
}

fn resolve(reference: &BytesRef) -> String {
    let written = format!("&{};", reference.xml10_content());
    quick_xml::escape::unescape(&written).map_or_else(|_| written.clone(), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::Workspace;

    fn parse(xml: &[u8]) -> (Vec<Trial>, Option<String>) {
        let workspace = Workspace::locate(Some(env!("CARGO_MANIFEST_DIR").as_ref())).unwrap();
        let mut trials = Vec::new();
        let mut take = |trial| {
            trials.push(trial);
            Ok(())
        };
        let fault = read(xml, &Places::new(&workspace, workspace.root()), &mut take).unwrap();
        (trials, fault)
    }

    #[test]
    fn cases_are_found_at_any_depth_with_their_worst_result() {
        let (trials, fault) = parse(
            br#"<testsuites><testsuite name="outer" tests="1">
                  <testsuite name="inner"><testcase name="a" time="0,03"/></testsuite>
                  <testcase classname="C" name="b &amp; c"><skipped/></testcase>
                  <testcase name="d"><failure/><error message="boom"/></testcase>
                  <testcase name="e"><flakyFailure message="once"/></testcase>
                  <error message="did not load"/>
                </testsuite></testsuites>"#,
        );
        let seen: Vec<_> =
            trials.iter().map(|trial| format!("{} {}", trial.case, trial.outcome)).collect();
        let expected = [
            "inner::a pass",
            "C::b & c skip",
            "outer::d error",
            "outer::e fail",
            "outer::(suite) error",
        ];
        assert_eq!(seen, expected);
        assert_eq!(fault, None);
    }

    #[test]
    fn a_failure_gives_its_values_and_its_place_in_the_project() {
        let (trials, _) = parse(
            b"<testsuite><testcase name=\"a\">\
              <failure type=\"AssertionFailedError\" message=\"&#27;[1mexpected: &lt;1&gt; but was: &lt;2&gt;\">\
              at lib (/elsewhere/lib.rs:3)\nat main (src/main.rs:2)</failure></testcase></testsuite>",
        );
        let failure = trials[0].failure.as_ref().unwrap();
        assert_eq!(failure.message, "expected: <1> but was: <2>");
        assert_eq!(
            (failure.expected.as_deref(), failure.actual.as_deref()),
            (Some("1"), Some("2"))
        );
        assert_eq!(failure.location.as_ref().unwrap().to_string(), "src/main.rs:2");
    }

    #[test]
    fn a_report_that_cannot_be_trusted_says_why() {
        let deep = "<testsuite>".repeat(DEEPEST_NESTING + 1);
        for (xml, cause) in [
            ("", "empty"),
            ("<html/>", "root is <html>"),
            ("<testsuite><testcase name='a'/>", "cut off"),
            ("<testsuite><testcase></testsuite>", "well-formed"),
            ("<!DOCTYPE x [<!ENTITY a 'b'>]><testsuite/>", "DTD"),
            ("<testsuite failures='1'><testcase name='a'/></testsuite>", "header"),
            (&deep, "nests"),
        ] {
            let fault = parse(xml.as_bytes()).1.unwrap_or_default();
            assert!(fault.contains(cause), "{xml}: {fault}");
        }
    }

    #[test]
    fn utf16_reads_like_utf8() {
        let xml = "\u{feff}<testsuite><testcase name='é'/></testsuite>";
        let wide: Vec<u8> = xml.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(&wide), (vec![Trial::new("é", Outcome::Pass)], None));
    }
}
