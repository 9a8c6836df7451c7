//! What a hook is told and what it decides, in terms that are the same for every client.

use std::path::PathBuf;

pub struct Call {
    /// The client's own conversation, and no testing session.
    pub conversation: String,
    /// Where the agent is now.
    pub cwd: Option<PathBuf>,
    /// The folder that an editor has open, which is the root of its server too.
    pub open_folder: Option<PathBuf>,
    pub event: Event,
}

pub enum Event {
    /// A turn begins with this text. Some clients send a hook's own words so.
    Prompt(String),
    Before(Action),
    After {
        action: Action,
        response: String,
    },
    /// The agent wants to end its turn, while these tasks of its own still run.
    Stop(Vec<Task>),
}

pub struct Task {
    pub id: String,
    /// It may be a server, which never ends.
    pub is_a_command: bool,
}

/// A tool call of the agent.
pub enum Action {
    Shell(String),
    /// The paths may be relative to the call's `cwd`.
    Edit(Vec<PathBuf>),
    /// One of testloop's tools, through MCP, with its `action`.
    Tool {
        name: String,
        action: String,
    },
}

#[derive(Debug)]
pub enum Decision {
    Allow,
    /// The action is refused, for this reason.
    Deny(String),
    /// The agent reads this along with its action's result.
    Remark(String),
    /// The agent is to go on instead of stopping, with this instruction.
    SendBack(String),
}

impl Action {
    pub fn starts_a_session(&self) -> bool {
        self.is("testing_session", ["session", "start"])
    }

    pub fn takes_up_a_cycle(&self) -> bool {
        self.is("test_cycle", ["cycle", "start"]) || self.is("test_cycle", ["cycle", "resume"])
    }

    pub fn approves(&self) -> bool {
        self.is("test_cycle", ["cycle", "approve"])
    }

    /// Through MCP or the command line.
    fn is(&self, tool: &str, subcommand: [&str; 2]) -> bool {
        match self {
            // A client leads a tool's name with that of its server, which the user chooses.
            Self::Tool { name, action } => name.ends_with(tool) && action == subcommand[1],
            Self::Shell(line) => commands(line).any(|command| runs_testloop(command, subcommand)),
            Self::Edit(_) => false,
        }
    }
}

/// Shell commands are judged by their words. That stops slips, and not a determined agent.
pub fn commands(line: &str) -> impl Iterator<Item = &str> {
    line.split([';', '&', '|', '\n'])
}

fn runs_testloop(command: &str, subcommand: [&str; 2]) -> bool {
    let words: Vec<_> = command.split_whitespace().collect();
    let is_testloop = |word: &&str| word.ends_with("testloop") || word.ends_with("testloop-mcp");
    let launchers = words
        .iter()
        .take_while(|word| ["npx", "uvx", "uv", "run", "-y"].contains(word));
    words.get(launchers.count()).is_some_and(is_testloop)
        && !words.contains(&"--help")
        && words.windows(2).any(|pair| pair == subcommand)
}
