//! testloop referees a coding agent's test loops: the agent proposes, and the server runs,
//! measures, decides and records.
//!
//! Its interfaces are the MCP tools and the command line. ARCHITECTURE.md maps the modules.

mod analysis;
mod base;
mod engine;
mod front;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod loops;

use std::process::ExitCode;

use base::process::supervisor;

/// Runs the `testloop` program with this process's arguments.
pub fn main() -> ExitCode {
    let first_argument = std::env::args_os().nth(1);
    if first_argument.is_some_and(|argument| argument == supervisor::ARGUMENT) {
        supervisor::main()
    } else {
        base::logging::init();
        front::cli::main()
    }
}
