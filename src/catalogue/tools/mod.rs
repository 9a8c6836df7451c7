//! The list of tools.

mod cycle;
mod gates;
mod optimize;
mod scenario;
mod session;
mod setup;
mod tests;

use super::Tool;

/// The CLI's commands that have commands of their own, and what each is for.
pub const COMMAND_GROUPS: &[(&str, &str)] = &[
    ("cycle", "Drive a test cycle, and have its green judged"),
    ("optimize", "Improve a skill against a task pack"),
    ("scenario", "Test an agent against scenarios"),
    ("session", "Record a testing session"),
];

/// The CLI's commands that are one action of a tool: their words, and what each does.
/// The last part names the arguments that not every action of the tool takes.
pub const ACTION_COMMANDS: &[([&str; 2], &str, &[&str])] = &[
    (
        ["cycle", "start"],
        "Run the tests, and record the baseline",
        &["goal", "kind", "tests", "suites"],
    ),
    (
        ["cycle", "status"],
        "Show the phase, the red cases and the next step",
        &[],
    ),
    (
        ["cycle", "finish"],
        "Run the tests, and judge the change",
        &[],
    ),
    (
        ["cycle", "block"],
        "Hand the problem to a person",
        &["reason"],
    ),
    (["cycle", "resume"], "Go on with the open cycle", &[]),
    (
        ["cycle", "discard"],
        "Drop the open cycle. Its findings carry over",
        &["reason"],
    ),
    (
        ["scenario", "list"],
        "List the scenarios and their bundles",
        &[],
    ),
    (
        ["scenario", "show"],
        "Show a scenario's contracts, personas and inputs",
        &[],
    ),
    (
        ["scenario", "check"],
        "Check a scenario's quality",
        &["fix"],
    ),
    (
        ["scenario", "synthesize"],
        "Have the model write personas and inputs",
        &["count"],
    ),
    (
        ["scenario", "publish"],
        "Freeze a scenario as a numbered bundle",
        &["tag"],
    ),
    (
        ["scenario", "profile"],
        "Stamp the agent profile, or say that it is stale",
        &["confirm"],
    ),
    (["scenario", "results"], "List the latest runs", &[]),
    (
        ["session", "start"],
        "Start a session, and fingerprint the project",
        &["goal", "actor"],
    ),
    (
        ["session", "status"],
        "Show a session, the files that changed, and on request its events",
        &["type", "events"],
    ),
    (
        ["session", "log"],
        "Add an event to a session",
        &[
            "type",
            "summary",
            "result",
            "rationale",
            "read",
            "write",
            "actor",
        ],
    ),
    (
        ["session", "stop"],
        "Stop a session, and list the files that changed",
        &["summary", "result", "actor"],
    ),
];

pub fn tools() -> Vec<Tool> {
    [
        tests::tools(),
        cycle::tools(),
        optimize::tools(),
        session::tools(),
        scenario::tools(),
        gates::tools(),
        setup::tools(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
