//! The committed list of flaky failures that do not gate.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::triage::signature;
use crate::base::types::{CaseId, Failure, Problem, Result, digest};
use crate::base::workspace::{Workspace, parse_toml, read_text, replace_file, require_version};

pub const FILE: &str = ".testloop/quarantine.toml";
const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quarantine {
    schema_version: u32,
    #[serde(rename = "case")]
    pub entries: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub id: String,
    /// A hash of the one kind of failure that is excused.
    pub signature: String,
    /// That failure, for a reader.
    #[serde(default)]
    pub failure: String,
    #[serde(default)]
    pub reason: String,
    /// The last day on which it applies, as YYYY-MM-DD in UTC.
    pub expires: String,
}

impl Entry {
    pub fn signature_of(failure: &Failure) -> String {
        digest([signature(failure)])[..16].to_owned()
    }

    /// An entry outlasts the move of its package into a suite further out.
    fn is_about(&self, id: &str) -> bool {
        let moved = CaseId::from(self.id.as_str()).in_covering_suite(CaseId::from(id).suite());
        self.id == id || moved.is_some_and(|moved| moved == id)
    }

    /// A date that cannot be read has passed.
    pub fn has_expired(&self) -> bool {
        !self
            .expires
            .parse()
            .is_ok_and(|last_day: Date| today() <= last_day)
    }
}

pub fn today() -> Date {
    jiff::tz::Offset::UTC
        .to_datetime(jiff::Timestamp::now())
        .date()
}

impl Quarantine {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let path = workspace.root().join(FILE);
        if path.exists() {
            Self::parse(&read_text(&path, FILE)?)
        } else {
            Ok(Self::default())
        }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let quarantine: Self = parse_toml(text, FILE)?;
        require_version(FILE, quarantine.schema_version, SCHEMA_VERSION).map(|()| quarantine)
    }

    pub fn save(mut self, workspace: &Workspace) -> Result<()> {
        self.schema_version = SCHEMA_VERSION;
        self.entries.sort_by(|a, b| a.id.cmp(&b.id));
        let text = toml::to_string(&self).map_err(Problem::internal)?;
        replace_file(&workspace.root().join(FILE), text.as_bytes())
    }

    pub fn excuses(&self, id: &str, failure: &Failure) -> bool {
        let mut entries = self
            .entries
            .iter()
            .filter(|entry| entry.is_about(id) && !entry.has_expired());
        entries.any(|entry| entry.signature == Entry::signature_of(failure))
    }
}
