//! Writes results as JUnit XML, which every CI system shows.

use quick_xml::escape::escape;

use crate::base::types::Secrets;

pub struct TestCase {
    pub class: String,
    pub name: String,
    pub duration_ms: u64,
    /// The XML element that says how it ended. A pass has none.
    pub element: Option<&'static str>,
    pub detail: String,
}

impl TestCase {
    /// Stands for what keeps a verdict from being green, so that no reader shows it as green.
    pub fn error(class: &str, name: &str, detail: String) -> Self {
        Self {
            class: class.to_owned(),
            name: name.to_owned(),
            duration_ms: 0,
            element: Some("error"),
            detail,
        }
    }

    fn to_xml(&self) -> String {
        let body = self.element.map_or_else(String::new, |element| {
            let message = xml_text(self.detail.lines().next().unwrap_or_default());
            let detail = xml_text(&self.detail);
            format!("<{element} message=\"{message}\">{detail}</{element}>")
        });
        format!(
            "  <testcase classname=\"{}\" name=\"{}\" time=\"{}\">{body}</testcase>\n",
            xml_text(&self.class),
            xml_text(&self.name),
            self.duration_ms as f64 / 1000.0
        )
    }
}

pub fn suite(name: &str, cases: &[TestCase]) -> String {
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n",
        xml_text(name),
        cases.len(),
        count_with(cases, "failure"),
        count_with(cases, "error"),
        count_with(cases, "skipped"),
    );
    xml.extend(cases.iter().map(TestCase::to_xml));
    xml + "</testsuite>\n"
}

fn count_with(cases: &[TestCase], element: &str) -> usize {
    cases
        .iter()
        .filter(|case| case.element == Some(element))
        .count()
}

/// Escapes text, and blanks the characters that XML cannot hold even when escaped.
fn xml_text(text: &str) -> String {
    let allowed = Secrets::own().mask(text).replace(
        |c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    );
    escape(allowed).into_owned()
}
