//! The tools of testing sessions. Their replies report captured state, and never a next step.

mod list;
mod testing_session;
mod validate;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::tool::Tool;

pub fn tools() -> Vec<Tool> {
    vec![testing_session::tool(), list::tool(), validate::tool()]
}

#[derive(Deserialize, JsonSchema)]
struct OfProject {
    /// A project's slug. Default: all.
    project: Option<String>,
}
