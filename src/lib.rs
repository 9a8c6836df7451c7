//! testloop referees a coding agent's test loops: the agent proposes, and the server runs,
//! measures, decides and records.
//!
//! Its interfaces are the MCP tools and the command line. ARCHITECTURE.md maps the modules.

mod catalogue;
mod cli;
mod cycle;
mod execution;
mod formats;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gates;
mod jobs;
mod mcp;
mod model;
mod network;
mod ops;
mod optimize;
mod platform;
mod process;
mod report;
mod runners;
mod scenario;
mod session;
mod setup;
mod stats;
mod store;
mod syntax;
mod triage;
mod workspace;

use std::process::ExitCode;

/// Runs the `testloop` program with this process's arguments.
pub fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|first| first == process::supervisor::ARGUMENT)
    {
        process::supervisor::main()
    } else {
        cli::main()
    }
}
