//! The real binary, on small projects made for each test, through a real MCP client or the CLI.
//! The ignored tests need tools from `scripts/install-tools`, and `scripts/test` runs them too.

mod bad_input;
mod cargo_runner;
mod catalogue;
mod cli;
mod command_runner;
mod configuration;
mod corpus;
mod cycle;
mod diagnose;
mod documents;
mod faults;
mod gates;
mod go_runner;
mod hooks;
mod javascript;
mod jobs;
mod layering;
mod limits;
mod logging;
mod optimize;
mod own_options;
mod planted_faults;
mod processes;
mod promises;
mod pytest_runner;
mod replies;
mod reruns;
mod rust_selection;
mod scenario;
mod selection;
mod session;
mod setup;
mod staleness;
mod store;
mod support;
