//! check_change, test_cycle, route_case, and their relatives at the command line.

mod approve;
mod check_change;
mod cycle_reply;
mod guard;
mod route_case;
mod test_cycle;

use super::{CycleView, export, open_status, with_honest_exit};
use crate::base::types::{Problem, Result};
use crate::engine::ci::{Ci, CiArguments, Delivered, deliver};
use crate::engine::jobs::{JobResult, StartedJob};
use crate::engine::tool::{Call, Tool};

const MAX_TEXT_BYTES: usize = 2000;
/// The lists of a `CycleView` that are paged.
const CYCLE_LISTS: &[&str] = &[
    "findings",
    "required",
    "preexisting",
    "differs_from_head",
    "red",
    "evidence",
    "red_to_green",
    "behaviour_changes",
    "earlier",
];

pub fn tools() -> Vec<Tool> {
    vec![
        check_change::tool(),
        test_cycle::tool(),
        route_case::tool(),
        approve::tool(),
        guard::tool(),
    ]
}

/// Waits for a judgement, and writes the reports that were asked for.
fn deliver_judgement(
    call: &Call,
    arguments: &CiArguments,
    start: impl FnOnce(&mut Ci) -> Result<StartedJob>,
) -> Result<Delivered<JobResult<CycleView>>> {
    deliver(
        call,
        arguments,
        export::TITLE,
        |ci| call.result_of(&start(ci)?),
        |result| export::report(&call.read_store()?, result),
    )
}

fn offer_exit(call: &Call, problem: Problem) -> Problem {
    match call.read_store().and_then(|store| open_status(&store)) {
        Ok(Some(_)) => with_honest_exit(problem),
        _ => problem,
    }
}

/// A blank text counts as none.
fn short_text(name: &str, text: Option<String>) -> Result<Option<String>> {
    match text.filter(|text| !text.trim().is_empty()) {
        Some(text) if text.len() > MAX_TEXT_BYTES => Err(Problem::bad_argument(
            name,
            format!("is longer than {MAX_TEXT_BYTES} bytes"),
            "Shorten it.",
        )),
        text => Ok(text),
    }
}
