//! The tools of the gates.

mod init;
mod run_gates;
mod run_gates_reply;

use crate::engine::tool::Tool;

pub fn tools() -> Vec<Tool> {
    vec![run_gates::tool(), init::tool()]
}
