//! Streams an XML report to the reader of its dialect.

use std::borrow::Cow;
use std::io::BufRead;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::capped_xml::CappedXml;
use super::{Fault, ReportReader, junit, trx};
use crate::model::{Result, text};

const DEEPEST_NESTING: usize = 200;
const KEPT_TEXT_BYTES: usize = 64 * 1024;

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
    let (mut buffer, mut depth) = (Vec::new(), 0);
    let fault = loop {
        buffer.clear();
        let event = match xml.read_event_into(&mut buffer) {
            Ok(Event::Eof) if dialect.is_none() => break Some("it holds no element".to_owned()),
            Ok(Event::Eof) => break (depth > 0).then(|| "it is cut off before its end".to_owned()),
            Ok(Event::Start(_)) if depth == DEEPEST_NESTING => {
                break Some(format!(
                    "it nests more than {DEEPEST_NESTING} elements deep"
                ));
            }
            Ok(event) => event,
            Err(quick_xml::Error::Io(error)) => break Some(error.to_string()),
            Err(error) => break Some(format!("it is not well-formed XML: {error}")),
        };
        if let (Event::Start(root), None) = (&event, &dialect) {
            dialect = Some(match root.local_name().as_ref() {
                "testsuites" | "testsuite" => Box::new(junit::Junit::default()),
                "TestRun" => Box::new(trx::Trx::default()),
                other => {
                    break Some(format!(
                        "it is neither JUnit XML nor TRX: its root is <{}>",
                        text::clip(other, 60)
                    ));
                }
            });
        }
        let Some(dialect) = &mut dialect else {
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
            _ => dialect
                .text()
                .filter(|kept| kept.len() < KEPT_TEXT_BYTES)
                .into_iter()
                .for_each(|kept| kept.push_str(&text_of(&event))),
        }
    };
    let own_fault = dialect
        .map(|mut dialect| dialect.finish(reader))
        .transpose()?
        .flatten();
    Ok(fault.or(own_fault))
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
