//! Getting testloop into a client: its skills, its registration, and a check-up.

mod clients;
mod doctor;
mod install;
mod program;
pub mod skills;

pub use clients::{Client, has_hooks};

use crate::engine::tool::Tool;

pub fn tools() -> Vec<Tool> {
    vec![
        install::install_tool(),
        install::uninstall_tool(),
        doctor::tool(),
    ]
}
