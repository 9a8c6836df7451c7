//! Adapters that start a test runner and report what it did. They observe, and judge nothing.
//!
//! To add a runner, implement [`Runner`] in a module of its own and list it in `RUNNERS`. Its
//! results can reach the [`Sink`] in three ways:
//!
//! - It writes report files: `report::ReportCollector` runs it and reads them, as for `command`.
//! - It can load a reporter of ours: `events::follow` reads what that writes, as for pytest and jest.
//! - It prints its results: a parser observes `Invocation::execute`, as for cargo and go.

mod alias;
mod cargo;
mod command;
mod control;
mod ctest;
mod detect;
mod events;
mod folder;
mod go;
mod invocation;
mod javascript;
mod jvm;
mod nextest;
mod options;
mod outcome;
mod phpunit;
mod python;
mod recording;
mod report;
mod rspec;
mod runner;
mod sink;
mod suite;
mod survey;
#[cfg(test)]
mod transcripts;
mod unrun;

pub use alias::Alias;
pub use detect::is_name_of_detected_suite;
pub use folder::Folder;
pub use go::packages_by_folder;
pub use invocation::{Guidance, Invocation, RunMode, Selection, Switches};
use options::strings;
use outcome::StallDetector;
pub use outcome::{Executables, InvocationOutcome, SilentPath, with_last_output};
pub use python::python_of;
pub use runner::{Capabilities, Detection, Granularity, Listing, Runner};
use sink::FilteredSink;
pub use sink::Sink;
pub use suite::{Suite, SuiteSpec};
pub use survey::{Survey, find_suites, no_suites};
pub use unrun::Suggestion;

/// In the order in which a folder's suites are detected and run.
const RUNNERS: &[&dyn Runner] = &[
    &python::Python::Pytest,
    &python::Python::Unittest,
    &python::Python::Django,
    &cargo::Cargo,
    &nextest::Nextest,
    &javascript::JavaScript::Vitest,
    &javascript::JavaScript::Jest,
    &javascript::JavaScript::Node,
    &javascript::JavaScript::Mocha,
    &javascript::JavaScript::Playwright,
    &javascript::JavaScript::Script,
    &go::Go,
    &jvm::Maven,
    &jvm::Gradle,
    &rspec::Rspec,
    &phpunit::Phpunit,
    &ctest::Ctest,
    &command::AnyCommand,
];
