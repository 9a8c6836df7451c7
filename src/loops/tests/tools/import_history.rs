//! `testloop import`.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::engine::testing::{self, ImportedHistory};
use crate::engine::tool::{Availability, Call, Effect, InSession, Page, Reply, Tool, operation};

pub fn tool() -> Tool {
    Tool {
        name: "import_history",
        description: "Import a folder of CI's test reports, so that the flakes which they show are known here. \
            They are marked unattested.",
        availability: Availability::CliOnly,
        effect: Effect::Records,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["import"],
        positional: &["folder"],
        waits: false,
        paged: &["problems"],
        operation: operation(import_history),
    }
}

#[derive(Deserialize, JsonSchema)]
struct ImportHistory {
    /// It is searched for JUnit XML, TRX, TAP, go test and jest JSON. Each report's path names its commit.
    folder: String,
    /// The commit of all the reports, where their paths name none.
    commit: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Imported {
    #[serde(flatten)]
    history: ImportedHistory,
    /// How many cases pass and fail on one commit, in all that has been imported.
    flaky: usize,
}

fn import_history(call: &Call, arguments: ImportHistory) -> Result<Imported> {
    let folder = Path::new(&arguments.folder);
    let history = testing::import_history(call.workspace, folder, arguments.commit.as_deref())?;
    if history.reports == 0 {
        return Err(history.problems.into_iter().next().unwrap_or_else(|| {
            Problem::new(
                ProblemCode::ReportMissing,
                format!("{} holds no report", folder.display()),
                "Give a folder with .xml, .trx, .tap or .json files. Unpack any archives first.",
            )
        }));
    }
    let flips = testing::reported_flips(&call.read_store()?)?;
    let cases = std::collections::BTreeSet::from_iter(flips.iter().map(|flip| &flip.id));
    Ok(Imported {
        flaky: cases.len(),
        history,
    })
}

impl Reply for Imported {
    fn write(&self, page: &mut Page) {
        let history = &self.history;
        page.line(format!(
            "imported (unattested): {} of {}. {} passed and failed on one commit.",
            text::counted(history.reports, "report"),
            text::counted(history.commits, "commit"),
            text::counted(self.flaky, "case"),
        ));
        if history.known > 0 {
            page.line(format!(
                "Known already: {}.",
                text::counted(history.known, "report")
            ));
        }
        if !history.problems.is_empty() {
            page.line(format!(
                "Left out: {}.",
                text::counted(history.problems.len(), "file")
            ));
            page.problems(&history.problems);
        }
        if self.flaky > 0 {
            page.line(format!(
                "Next: {} lists them.",
                page.call("list_flaky", json!({}))
            ));
        }
    }
}
