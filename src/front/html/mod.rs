//! `testloop report`: the latest results as one HTML file. It has no script, and loads nothing.

mod overview;

use std::path::{Path, PathBuf};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::store::create_state_dir;
use crate::base::types::{Problem, Result, text};
use crate::base::workspace::replace_file;
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};
use overview::Overview;

/// Whatever is put into a template whose name ends in .html is escaped.
const TEMPLATES: &[(&str, &str)] = &[
    ("page.html", include_str!("page.html")),
    ("parts.html", include_str!("parts.html")),
    ("style.css", include_str!("style.css")),
];

pub fn tool() -> Tool {
    Tool {
        name: "report",
        description: "Write the latest results of every loop as one HTML file.",
        availability: Availability::CliOnly,
        effect: Effect::Records,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["report"],
        positional: &[],
        waits: false,
        paged: &[],
        operation: operation(write_report),
    }
}

#[derive(Deserialize, JsonSchema)]
struct WriteReport {
    /// The file to write. Default: .testloop/state/report.html.
    output: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Reported {
    path: PathBuf,
}

fn write_report(call: &Call, arguments: WriteReport) -> Result<Reported> {
    let overview = Overview::gather(call.workspace, &call.read_store()?)?;
    let page = render(&overview).map_err(|error| Problem::internal(format!("{error:#}")))?;
    let path = match arguments.output {
        // With `./` in front, even a bare name has a folder to be written in.
        Some(output) => Path::new(".").join(output).components().collect(),
        None => {
            let state_dir = call.workspace.state_dir();
            create_state_dir(&state_dir)?;
            state_dir.join("report.html")
        }
    };
    replace_file(&path, page.as_bytes())?;
    Ok(Reported { path })
}

fn render(overview: &Overview) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    templates.add_filter("percent", |share: Option<f64>| text::percent(share));
    templates.add_filter("points", text::points);
    templates.add_filter("counted", |count: usize, noun: &str| {
        text::counted(count, noun)
    });
    templates.add_filter("ends", |long: &str| text::both_ends(long, 4000));
    for (name, source) in TEMPLATES {
        templates.add_template(name, source)?;
    }
    templates.get_template("page.html")?.render(Serde(overview))
}

impl Reply for Reported {
    fn write(&self, page: &mut Page) {
        page.line(format!("Wrote {}", self.path.display()));
    }
}
