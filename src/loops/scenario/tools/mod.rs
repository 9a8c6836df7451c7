//! The tools of scenario testing.

mod run_scenario;
mod scenario;

use crate::engine::tool::Tool;

pub fn tools() -> Vec<Tool> {
    vec![scenario::tool(), run_scenario::tool()]
}
