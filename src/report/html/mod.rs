//! The report as one HTML file. It has no script, and loads nothing.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};

use super::{Page, Reply};
use crate::model::{Problem, Result, text};
use crate::ops::Call;
use crate::ops::overview::{self, Reported, WriteReport};
use crate::workspace::replace_file;

/// Whatever is put into a template whose name ends in .html is escaped.
const TEMPLATES: &[(&str, &str)] = &[
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("style.css", include_str!("style.css")),
];

pub fn write_report(call: &Call, arguments: WriteReport) -> Result<Reported> {
    let (overview, path) = overview::gather(call, arguments)?;
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("percent", |share: Option<f64>| text::percent(share));
    templates.add_filter("points", text::points);
    templates.add_filter("counted", |count: usize, noun: &str| {
        text::counted(count, noun)
    });
    templates.add_filter("ends", |long: &str| text::both_ends(long, 4000));
    let page = TEMPLATES
        .iter()
        .try_for_each(|(name, source)| templates.add_template(name, source));
    let page = page.and_then(|()| {
        templates
            .get_template("page.html")?
            .render(Serde(&overview))
    });
    replace_file(
        &path,
        page.map_err(|error| Problem::internal(format!("{error:#}")))?
            .as_bytes(),
    )?;
    Ok(Reported { path })
}

impl Reply for Reported {
    fn write(&self, page: &mut Page) {
        page.line(format!("Wrote {}", self.path.display()));
    }
}
