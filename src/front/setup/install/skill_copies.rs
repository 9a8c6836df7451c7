//! Copies the skills into a client's folder, and takes them out again.
//!
//! A record of hashes beside them tells those that testloop wrote from those that the user wrote or
//! edited, which are kept. It also says for which clients they are, since some share a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::Files;
use crate::base::types::{Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::require_version;
use crate::front::setup::{Client, skills};

pub const SKILL_FILE: &str = "SKILL.md";
pub const RECORD_FILE: &str = ".testloop-skills.json";
const SCHEMA_VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct SkillRecord {
    schema_version: u32,
    /// Of each skill's text as it was written, by its name.
    hashes: BTreeMap<String, String>,
    #[serde(default)]
    pub clients: BTreeSet<Client>,
}

impl SkillRecord {
    /// `client` is one that uses the folder.
    pub fn read(files: &Files, folder: &Path, client: Client) -> Result<Self> {
        let path = folder.join(RECORD_FILE);
        let Some(json) = files.read(&path)? else {
            return Ok(Self::default());
        };
        let name = path.display().to_string();
        let mut record: Self =
            serde_json::from_str(&text::decode(json.as_bytes())).map_err(|error| {
                Problem::new(
                    ProblemCode::BadConfig,
                    format!("{name}: {error}"),
                    "Delete it, and install again.",
                )
            })?;
        require_version(&name, record.schema_version, SCHEMA_VERSION)?;
        // A record that names none is from before Copilot CLI came to share VS Code's folder.
        if record.clients.is_empty() {
            record.clients.insert(if client == Client::Copilot {
                Client::VsCode
            } else {
                client
            });
        }
        Ok(record)
    }

    /// Plans the folder for the record's clients. Returns the skills that are not testloop's own.
    pub fn plan(self, files: &mut Files, folder: &Path) -> Result<Vec<PathBuf>> {
        // A skill that an earlier release wrote, and that is no longer bundled, is removed.
        let mut texts: BTreeMap<_, _> = self
            .hashes
            .keys()
            .map(|name| (name.as_str(), None))
            .collect();
        texts.extend(skills::all().map(|skill| (skill.name, Some(skill.text))));
        // The record is a file in the project, so a name in it must not lead out of the folder.
        texts.retain(|name, _| !name.contains(['/', '.']));

        let is_wanted = !self.clients.is_empty();
        let mut hashes = BTreeMap::new();
        let mut kept = Vec::new();
        for (name, text) in texts {
            let file = folder.join(name).join(SKILL_FILE);
            let is_the_users = |present: &String| {
                Some(present.as_str()) != text && self.hashes.get(name) != Some(&digest([present]))
            };
            if files.read(&file)?.as_ref().is_some_and(is_the_users) {
                kept.push(file);
                continue;
            }
            hashes.extend(text.map(|text| (name.to_owned(), digest([text]))));
            files.set(&file, text.filter(|_| is_wanted).map(str::to_owned));
        }
        let record = Self {
            schema_version: SCHEMA_VERSION,
            hashes,
            clients: self.clients,
        };
        let json = format!("{:#}\n", serde_json::json!(record));
        files.set(&folder.join(RECORD_FILE), is_wanted.then_some(json));
        Ok(kept)
    }
}
