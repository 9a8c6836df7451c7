//! `testloop hook`, which a client calls at points in its agent's turn.
//!
//! `policy` decides, from events that are the same for every client. `claude` turns Claude Code's
//! JSON into those events, and decisions back into its JSON.

mod claude;
mod policy;

use std::io::Read;
use std::path::Path;

use serde_json::Value;

use crate::base::types::Result;
use crate::base::workspace::Workspace;

/// The answer to print, if there is anything to say.
pub fn answer(root: Option<&Path>, input: impl Read) -> Result<Option<Value>> {
    let input = claude::Input::read(input)?;
    let workspace = match input.project_folder() {
        Some(folder) if root.is_none() => Workspace::around(&folder)?,
        _ => Workspace::locate(root)?,
    };
    let Some(event) = input.event() else {
        return Ok(None);
    };
    let decision = policy::decide(&workspace, input.conversation(), &event)?;
    tracing::debug!(?decision, "answered a hook");
    Ok(claude::output(decision))
}
