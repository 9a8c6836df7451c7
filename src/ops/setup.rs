//! `testloop install`, `uninstall` and `doctor`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Call;
use crate::model::Result;
use crate::setup::doctor::{self, Checkup};
use crate::setup::install::{self, Client, Installed};

#[derive(Deserialize, JsonSchema)]
pub struct Install {
    /// The client whose files in this project change.
    client: Client,
    /// Say what would change.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Doctor {}

pub fn install(call: &Call, arguments: Install) -> Result<Installed> {
    install::install(call.workspace, arguments.client, false, arguments.dry_run)
}

pub fn uninstall(call: &Call, arguments: Install) -> Result<Installed> {
    install::install(call.workspace, arguments.client, true, arguments.dry_run)
}

pub fn doctor(call: &Call, _: Doctor) -> Result<Checkup> {
    Ok(doctor::examine(call.workspace))
}
