//! The commands that are not simply one tool each.

/// The commands that have subcommands, and what each is for.
pub const COMMAND_GROUPS: &[(&str, &str)] = &[
    ("cycle", "Drive a test cycle, and have its green judged"),
    ("optimize", "Improve a skill against a task pack"),
    ("scenario", "Test an agent against scenarios"),
    ("session", "Record a testing session"),
];

/// A command that calls a tool with one value of its `action` argument.
pub struct ActionCommand {
    /// The tool's command, and then the action.
    pub words: [&'static str; 2],
    pub about: &'static str,
    /// Its arguments among those that not every action of the tool takes.
    pub own_arguments: &'static [&'static str],
}

pub const ACTION_COMMANDS: &[ActionCommand] = &[
    ActionCommand {
        words: ["cycle", "start"],
        about: "Run the tests, and record the baseline",
        own_arguments: &["goal", "kind", "tests", "suites"],
    },
    ActionCommand {
        words: ["cycle", "status"],
        about: "Show the phase, the red cases and the next step",
        own_arguments: &[],
    },
    ActionCommand {
        words: ["cycle", "finish"],
        about: "Run the tests, and judge the change",
        own_arguments: &["tests"],
    },
    ActionCommand {
        words: ["cycle", "block"],
        about: "Hand the problem to a person",
        own_arguments: &["reason"],
    },
    ActionCommand {
        words: ["cycle", "resume"],
        about: "Go on with the open cycle",
        own_arguments: &["tests"],
    },
    ActionCommand {
        words: ["cycle", "discard"],
        about: "Drop the open cycle",
        own_arguments: &["reason"],
    },
    ActionCommand {
        words: ["scenario", "list"],
        about: "List the scenarios and their bundles",
        own_arguments: &[],
    },
    ActionCommand {
        words: ["scenario", "show"],
        about: "Show a scenario's contracts, personas and inputs",
        own_arguments: &[],
    },
    ActionCommand {
        words: ["scenario", "check"],
        about: "Check a scenario's quality",
        own_arguments: &["fix"],
    },
    ActionCommand {
        words: ["scenario", "synthesize"],
        about: "Have the model write personas and inputs",
        own_arguments: &["count"],
    },
    ActionCommand {
        words: ["scenario", "publish"],
        about: "Freeze a scenario as a numbered bundle",
        own_arguments: &["tag"],
    },
    ActionCommand {
        words: ["scenario", "import"],
        about: "Make a scenario of a promptfoo config or CSV, or of FluxLoop's inputs",
        own_arguments: &["file"],
    },
    ActionCommand {
        words: ["scenario", "profile"],
        about: "Stamp the agent profile, or say that it is stale",
        own_arguments: &["confirm"],
    },
    ActionCommand {
        words: ["scenario", "results"],
        about: "List the latest runs",
        own_arguments: &[],
    },
    ActionCommand {
        words: ["session", "start"],
        about: "Start a session, and fingerprint the project",
        own_arguments: &["goal", "actor"],
    },
    ActionCommand {
        words: ["session", "status"],
        about: "Show a session, the files that changed, and on request its events",
        own_arguments: &["type", "events", "exit_code"],
    },
    ActionCommand {
        words: ["session", "log"],
        about: "Add an event to a session",
        own_arguments: &[
            "type",
            "summary",
            "result",
            "rationale",
            "read",
            "write",
            "actor",
        ],
    },
    ActionCommand {
        words: ["session", "stop"],
        about: "Stop a session, and list the files that changed",
        own_arguments: &["summary", "result", "actor", "exit_code"],
    },
];
