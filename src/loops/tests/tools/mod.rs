//! One module for each tool: its arguments, description, operation and reply.

mod classify_result;
mod diagnose_failure;
mod import_history;
mod list_flaky;
mod run_tests;

pub use classify_result::Classification;

use crate::engine::tool::Tool;

pub fn tools(start: run_tests::StartTests) -> Vec<Tool> {
    vec![
        run_tests::tool(start),
        classify_result::tool(),
        diagnose_failure::tool(),
        list_flaky::tool(),
        import_history::tool(),
    ]
}
