//! Streams an XML report to the reader of its dialect.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::capped_xml::CappedXml;
use super::{Fault, NOT_ONE_TEXT, ReportReader, is_undecoded_tail, junit, trx};
use crate::base::types::{Result, text};

const MAX_DEPTH: usize = 200;
const KEPT_TEXT_BYTES: usize = 64 * 1024;

/// Turns the elements of one XML format into cases.
pub trait Dialect {
    fn open(&mut self, name: &str, element: &BytesStart, depth: usize);
    /// `depth` is the one that the element was opened with.
    fn close(&mut self, name: &str, depth: usize, reader: &mut ReportReader) -> Result<()>;
    /// Where text goes now, if it is wanted.
    fn text(&mut self) -> Option<&mut String>;
    fn finish(&mut self, reader: &mut ReportReader) -> Result<Fault>;
}

pub fn read(source: impl BufRead, reader: &mut ReportReader) -> Result<Fault> {
    let mut xml = quick_xml::Reader::from_reader(CappedXml::new(source));
    xml.config_mut().expand_empty_elements = true;
    xml.config_mut().allow_dangling_amp = true;
    let mut dialect: Option<Box<dyn Dialect>> = None;
    let fault = read_events(&mut xml, &mut dialect, reader)?;
    // The cases before a fault still count, so the dialect is finished either way.
    let dialect_fault = match &mut dialect {
        Some(dialect) => dialect.finish(reader)?,
        None => None,
    };
    Ok(fault.or(dialect_fault))
}

/// Reads to the end or to the first fault. The root element sets `dialect`.
fn read_events(
    xml: &mut quick_xml::Reader<impl BufRead>,
    dialect: &mut Option<Box<dyn Dialect>>,
    reader: &mut ReportReader,
) -> Result<Fault> {
    let mut buffer = Vec::new();
    let mut depth = 0;
    let cause = loop {
        buffer.clear();
        let event = match xml.read_event_into(&mut buffer) {
            Ok(Event::Eof) if dialect.is_none() => break "it holds no element".to_owned(),
            Ok(Event::Eof) if depth > 0 => break "it is cut off before its end".to_owned(),
            Ok(Event::Eof) => return Ok(None),
            Ok(Event::Start(_)) if depth == MAX_DEPTH => {
                break format!("it nests more than {MAX_DEPTH} elements deep");
            }
            Ok(event) => event,
            Err(quick_xml::Error::Io(error)) => break error.to_string(),
            Err(error) => break format!("it is not well-formed XML: {error}"),
        };
        if let (Event::Start(root), None) = (&event, &dialect) {
            match dialect_for(root.local_name().as_ref()) {
                Ok(found) => *dialect = Some(found),
                Err(cause) => break cause,
            }
        }
        let Some(dialect) = dialect.as_mut() else {
            continue;
        };
        match &event {
            Event::Start(element) => {
                depth += 1;
                dialect.open(element.local_name().as_ref(), element, depth);
            }
            Event::End(element) => {
                dialect.close(element.local_name().as_ref(), depth, reader)?;
                depth = depth.saturating_sub(1);
            }
            _ if depth == 0 && is_undecoded_tail(&text_of(&event)) => {
                break NOT_ONE_TEXT.to_owned();
            }
            _ => {
                if let Some(kept) = dialect.text()
                    && kept.len() < KEPT_TEXT_BYTES
                {
                    kept.push_str(&text_of(&event));
                }
            }
        }
    };
    Ok(Some(cause))
}

fn dialect_for(root: &str) -> Result<Box<dyn Dialect>, String> {
    match root {
        "testsuites" | "testsuite" => Ok(Box::new(junit::Junit::default())),
        "TestRun" => Ok(Box::new(trx::Trx::default())),
        other => Err(format!(
            "it is neither JUnit XML nor TRX: its root is <{}>",
            text::clip(other, 60)
        )),
    }
}

fn text_of<'a>(event: &Event<'a>) -> Cow<'a, str> {
    match event {
        Event::Text(content) => content.xml10_content(),
        Event::CData(content) => content.xml10_content(),
        Event::GeneralRef(name) => resolved(format!("&{};", name.xml10_content()).into()),
        _ => "".into(),
    }
}

/// Text with a reference that cannot be resolved is kept as written.
fn resolved(text: Cow<str>) -> Cow<str> {
    match unescape(&text) {
        Ok(Cow::Owned(plain)) => plain.into(),
        _ => text,
    }
}

/// The values of some attributes, in one pass. An absent one is empty.
pub fn attributes<'a, const N: usize>(
    element: &'a BytesStart,
    keys: [&str; N],
) -> [Cow<'a, str>; N] {
    let mut values = [const { Cow::Borrowed("") }; N];
    for found in element.attributes().with_checks(false).flatten() {
        if let Some(index) = keys.iter().position(|key| found.key.as_ref() == *key) {
            values[index] = resolved(found.value);
        }
    }
    values
}
