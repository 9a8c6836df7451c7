//! Setting testloop up, and looking at what it recorded.

use crate::catalogue::{Effect, InSession, Offer, Operation, Tool, operation};
use crate::{ops, report};

pub fn tools() -> Vec<Tool> {
    let tool = |command: &'static [&'static str],
                description,
                effect,
                operation: Box<dyn Operation>| Tool {
        name: command[0],
        description,
        offer: Offer::CliOnly,
        effect,
        in_session: InSession::Apart,
        command,
        positional: &["client"],
        waits: false,
        paged: &[],
        operation,
    };
    vec![
        tool(
            &["install"],
            "Register the server with a client, and copy the skills, in this project.",
            Effect::Edits,
            operation(ops::setup::install),
        ),
        tool(
            &["uninstall"],
            "Undo an install.",
            Effect::Edits,
            operation(ops::setup::uninstall),
        ),
        tool(
            &["doctor"],
            "Check the runners, the store, bubblewrap, Harbor and the keys.",
            Effect::Reads,
            operation(ops::setup::doctor),
        ),
        tool(
            &["report"],
            "Write the latest results of every loop as one HTML file.",
            Effect::Records,
            operation(report::write_report),
        ),
    ]
}
