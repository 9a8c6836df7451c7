//! Published versions of a scenario's content, numbered and hashed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::definition::{Content, Scenario};
use crate::base::types::{Problem, ProblemCode, Result, text};
use crate::base::workspace::{read_json, replace_file, require_version};

const FOLDER: &str = "bundles";
const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Label {
    pub version: u32,
    pub tag: Option<String>,
    pub date: String,
    pub input_count: usize,
    pub hash: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    schema_version: u32,
    #[serde(flatten)]
    pub label: Label,
    pub content: Content,
}

pub struct Published {
    pub label: Label,
    /// False when the latest bundle had the same content.
    pub is_new: bool,
}

impl Scenario {
    /// Oldest first.
    fn versions(&self) -> Vec<u32> {
        let Ok(entries) = self.folder.join(FOLDER).read_dir() else {
            return Vec::new();
        };
        let mut versions: Vec<_> = entries
            .flatten()
            .filter_map(|entry| version_of_file(entry.file_name().to_str()?))
            .collect();
        versions.sort_unstable();
        versions
    }

    fn read_bundle(&self, version: u32) -> Result<Bundle> {
        let file = file_of_version(version);
        let name = self.path(&file);
        let (bundle, _) = read_json::<Bundle>(&self.folder.join(&file), &name)?;
        require_version(&name, bundle.schema_version, SCHEMA_VERSION)?;
        if bundle.content.hash() != bundle.label.hash || bundle.label.version != version {
            return Err(Problem::new(
                ProblemCode::BundleChanged,
                format!("{name} was changed after it was published"),
                "Restore or delete it. Edit scenario.yaml, and publish again.",
            ));
        }
        Ok(bundle)
    }

    /// Newest first.
    pub fn labels(&self) -> Result<Vec<Label>> {
        self.versions()
            .into_iter()
            .rev()
            .map(|version| Ok(self.read_bundle(version)?.label))
            .collect()
    }

    pub fn latest_bundle(&self) -> Result<Option<Bundle>> {
        self.versions()
            .last()
            .map(|version| self.read_bundle(*version))
            .transpose()
    }

    /// By its number, else by its tag, else as `vNUMBER`.
    pub fn bundle(&self, wanted: &str) -> Result<Bundle> {
        if let Some(version) = self.published_version(wanted) {
            return self.read_bundle(version);
        }
        let version = self
            .labels()?
            .into_iter()
            .find(|label| label.tag.as_deref() == Some(wanted))
            .map(|label| label.version)
            .or_else(|| self.published_version(wanted.strip_prefix('v')?))
            .ok_or_else(|| {
                Problem::new(
                    ProblemCode::UnknownBundle,
                    format!("{} has no bundle `{}`", self.name, text::clip(wanted, 80)),
                    "scenario with `list` shows them.",
                )
            })?;
        self.read_bundle(version)
    }

    fn published_version(&self, number: &str) -> Option<u32> {
        let version = number.parse().ok()?;
        self.versions().contains(&version).then_some(version)
    }

    /// Content that equals the latest bundle's makes no new one, though it may get a new tag.
    pub fn publish(&self, content: Content, tag: Option<String>) -> Result<Published> {
        let hash = content.hash();
        let latest = self.latest_bundle()?.map(|bundle| bundle.label);
        let is_new = latest.as_ref().is_none_or(|label| label.hash != hash);
        let label = match latest {
            Some(label) if !is_new && (tag.is_none() || tag == label.tag) => {
                return Ok(Published { label, is_new });
            }
            Some(label) if !is_new => Label { tag, ..label },
            latest => Label {
                version: latest.map_or(1, |label| label.version + 1),
                tag,
                date: format!("{:.0}", jiff::Timestamp::now()),
                input_count: content.inputs.len(),
                hash,
            },
        };
        let bundle = Bundle {
            schema_version: SCHEMA_VERSION,
            label: label.clone(),
            content,
        };
        let json = serde_json::to_string_pretty(&bundle).map_err(Problem::internal)? + "\n";
        let path = self.folder.join(file_of_version(label.version));
        replace_file(&path, json.as_bytes())?;
        Ok(Published { label, is_new })
    }
}

fn file_of_version(version: u32) -> String {
    format!("{FOLDER}/{version:04}.json")
}

fn version_of_file(name: &str) -> Option<u32> {
    name.strip_suffix(".json")?.parse().ok()
}
