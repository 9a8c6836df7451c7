//! The log of decisions, on standard error. Standard output belongs to replies and the protocol.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "TESTLOOP_LOG";

/// `TESTLOOP_LOG` sets the level of testloop's own messages. Libraries log only their errors, since
/// their debug messages hold whole requests.
pub fn init() {
    let setting = std::env::var(VARIABLE).unwrap_or_default();
    let level = setting.parse().unwrap_or_else(|_| {
        eprintln!("{VARIABLE} is `{setting}`, and must be off, error, warn, info, debug or trace.");
        LevelFilter::ERROR
    });
    let filter = Targets::new()
        .with_default(LevelFilter::ERROR)
        .with_target(env!("CARGO_CRATE_NAME"), level);
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .without_time();
    tracing_subscriber::registry()
        .with(output)
        .with(filter)
        .init();
}
