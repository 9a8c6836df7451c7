//! Tells a bundled listener what to run, through a file. So no name or path is ever on a command
//! line. The file holds entries of the form `KEY=VALUE`, each ended by a NUL, which a script can read
//! without loading any library.

use super::events::{self, EventSummary};
use super::{Invocation, Listing, RunMode, Sink};
use crate::base::process::Command;
use crate::base::types::{IoContext, Result, RunnerId, RunnerTrial};

#[derive(Default)]
pub struct Control(String);

impl Control {
    pub fn for_run(invocation: &Invocation) -> Self {
        let mut control = Self::default();
        let (cases, files): (Vec<_>, Vec<_>) = invocation
            .wanted_ids()
            .iter()
            .partition(|id| id.name().is_some());
        control.add("id", cases.iter().map(|id| id.as_str()));
        control.add("path", files.iter().map(|id| id.as_str()));
        control.add("path", invocation.wanted_paths().iter().map(String::as_str));
        control.add("keyword", invocation.wanted_keyword());
        if let RunMode::InOrder(order) | RunMode::Sequence(order) = invocation.mode {
            control.add("order", order.iter().map(RunnerId::as_str));
        }
        control
    }

    pub fn for_listing(invocation: &Invocation, wanted: &[RunnerId]) -> Self {
        let mut control = Self::default();
        control.add("list", ["yes"]);
        control.add("path", invocation.files_leading(wanted));
        control
    }

    pub fn add<'a>(&mut self, key: &str, values: impl IntoIterator<Item = &'a str>) {
        for value in values {
            // A listener's ids have a space for each control character.
            self.0 += &format!("{key}={}\0", value.replace('\0', " "));
        }
    }

    /// Runs a command that loads the listener, and follows its events.
    pub fn follow(
        mut self,
        invocation: &Invocation,
        mut command: Command,
        sink: &mut dyn Sink,
    ) -> Result<EventSummary> {
        self.add("root", [&*invocation.workspace.root().to_string_lossy()]);
        if let Some(checkout) = invocation.checkout {
            self.add("original", [&*checkout.project.root().to_string_lossy()]);
        }
        let file = invocation.side_file("control");
        std::fs::write(&file, self.0).doing("write", &file)?;
        command.set_env("TESTLOOP_CONTROL", &file);
        command.set_env("TESTLOOP_EVENTS", events::path(invocation));
        let mut summary = events::follow(invocation, &command, sink)?;
        // These listeners do not see what tests write.
        summary.outcome.wrote.are_complete = false;
        Ok(summary)
    }
}

/// What did not load is listed too, and stands for its members.
pub fn listing(summary: EventSummary, unloadable: Vec<RunnerTrial>) -> Listing {
    let mut ids = summary.listed;
    ids.extend(unloadable.into_iter().map(|trial| trial.case));
    Listing {
        ids,
        problem: summary.outcome.problems.into_iter().next(),
    }
}
