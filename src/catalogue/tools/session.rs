//! Testing sessions.

use crate::catalogue::{Effect, InSession, Offer, Tool, Toolset, operation};
use crate::ops;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool {
            name: "testing_session",
            description: "Record a trial of a project's workflow, in files fit to commit, while the project stays \
                untouched. status and stop list the files that changed. Text is screened for private details, and \
                paths must be relative. Pass the id as `session` to other tools to have their runs logged.",
            offer: Offer::In(Toolset::Session),
            effect: Effect::Records,
            in_session: InSession::Apart,
            command: &["session"],
            positional: &["action"],
            waits: false,
            paged: &["changed_paths", "added_paths", "deleted_paths"],
            operation: operation(ops::session::testing_session),
        },
        Tool {
            name: "session_list",
            description: "List the testing sessions.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["session", "list"],
            positional: &[],
            waits: false,
            paged: &["sessions"],
            operation: operation(ops::session::list),
        },
        Tool {
            name: "session_validate",
            description: "Check that the stored sessions are whole, consistent and free of private details.",
            offer: Offer::CliOnly,
            effect: Effect::Reads,
            in_session: InSession::Apart,
            command: &["session", "validate"],
            positional: &[],
            waits: false,
            paged: &["problems"],
            operation: operation(ops::session::validate),
        },
    ]
}
