//! Published versions of a scenario's content, numbered and hashed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::definition::{Content, Scenario};
use crate::model::{Problem, Result, digest, text};
use crate::workspace::{read_json, replace_file, require_version};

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

impl Content {
    pub fn hash(&self) -> String {
        digest([serde_json::to_string(self).expect("content has string keys")])
    }
}

impl Scenario {
    /// Oldest first.
    fn versions(&self) -> Vec<u32> {
        let entries = self
            .folder
            .join("bundles")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        let version = |entry: std::fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_suffix(".json")?
                .parse()
                .ok()
        };
        let mut versions: Vec<_> = entries.filter_map(version).collect();
        versions.sort_unstable();
        versions
    }

    fn read_bundle(&self, version: u32) -> Result<Bundle> {
        let file = format!("bundles/{version:04}.json");
        let (bundle, _): (Bundle, _) = read_json(&self.folder.join(&file), &self.path(&file))?;
        require_version(&self.path(&file), bundle.schema_version, SCHEMA_VERSION)?;
        if bundle.content.hash() != bundle.label.hash || bundle.label.version != version {
            let cause = format!("{} was changed after it was published", self.path(&file));
            return Err(Problem::new(
                "bundle-changed",
                cause,
                "Restore or delete it. Edit scenario.yaml, and publish again.",
            ));
        }
        Ok(bundle)
    }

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

    /// By its number, or by its tag.
    pub fn bundle(&self, wanted: &str) -> Result<Bundle> {
        let known = |number: &str| {
            number
                .parse()
                .ok()
                .filter(|it| self.versions().contains(it))
        };
        if let Some(version) = known(wanted) {
            return self.read_bundle(version);
        }
        let tagged = self
            .labels()?
            .into_iter()
            .find(|label| label.tag.as_deref() == Some(wanted));
        let version = tagged
            .map(|label| label.version)
            .or(wanted.strip_prefix('v').and_then(known));
        self.read_bundle(version.ok_or_else(|| {
            let cause = format!("{} has no bundle `{}`", self.name, text::clip(wanted, 80));
            Problem::new("unknown-bundle", cause, "scenario with `list` shows them.")
        })?)
    }

    /// Returns the bundle's label, and whether it is new.
    pub fn publish(&self, content: Content, tag: Option<String>) -> Result<(Label, bool)> {
        let (hash, latest) = (
            content.hash(),
            self.latest_bundle()?.map(|bundle| bundle.label),
        );
        let (label, is_new) = match latest {
            Some(label) if label.hash == hash && (tag.is_none() || tag == label.tag) => {
                return Ok((label, false));
            }
            Some(label) if label.hash == hash => (Label { tag, ..label }, false),
            earlier => {
                let (version, date) = (
                    earlier.map_or(1, |it| it.version + 1),
                    format!("{:.0}", jiff::Timestamp::now()),
                );
                (
                    Label {
                        version,
                        tag,
                        date,
                        input_count: content.inputs.len(),
                        hash,
                    },
                    true,
                )
            }
        };
        let bundle = Bundle {
            schema_version: SCHEMA_VERSION,
            label,
            content,
        };
        let text = serde_json::to_string_pretty(&bundle).map_err(Problem::internal)? + "\n";
        replace_file(
            &self
                .folder
                .join(format!("bundles/{:04}.json", bundle.label.version)),
            text.as_bytes(),
        )?;
        Ok((bundle.label, is_new))
    }
}
