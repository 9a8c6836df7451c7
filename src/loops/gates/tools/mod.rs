//! The tools of the gates.

mod init;
mod run_gates;
mod run_gates_reply;

use super::Guard;
use crate::engine::tool::Tool;

pub fn tools(guard: Guard) -> Vec<Tool> {
    vec![run_gates::tool(guard), init::tool()]
}
