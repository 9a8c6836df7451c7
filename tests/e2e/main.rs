//! The real binary, on small projects made for each test, through a real MCP client or the CLI.
//! `scripts/install-tools` provides the runners.

mod bad_input;
mod cargo_runner;
mod catalogue;
mod cli;
mod command_runner;
mod corpus;
mod cycle;
mod diagnose;
mod gates;
mod jobs;
mod optimize;
mod own_options;
mod planted_faults;
mod processes;
mod pytest_runner;
mod reruns;
mod scenario;
mod session;
mod staleness;
mod store;
mod support;
