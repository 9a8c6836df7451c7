//! Output budgets, and the committed sizes that growth is measured from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Problem, Result};
use crate::workspace::config::CheckConfig;
use crate::workspace::{Workspace, read_json, replace_file, require_version};

pub const FILE: &str = ".testloop/budgets.json";
const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Baselines {
    schema_version: u32,
    /// By check.
    pub bytes: BTreeMap<String, usize>,
}

impl Baselines {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let path = workspace.root().join(FILE);
        let baselines: Self = if path.exists() {
            read_json(&path, FILE)?.0
        } else {
            Self::default()
        };
        require_version(FILE, baselines.schema_version, SCHEMA_VERSION).map(|()| baselines)
    }

    pub fn save(self, workspace: &Workspace) -> Result<()> {
        let text = serde_json::to_string_pretty(&Self {
            schema_version: SCHEMA_VERSION,
            ..self
        });
        replace_file(
            &workspace.root().join(FILE),
            (text.map_err(Problem::internal)? + "\n").as_bytes(),
        )
    }
}

/// Each limit that an output breaks.
pub fn breaches(check: &CheckConfig, output: &[u8], baseline: Option<usize>) -> Vec<String> {
    let (bytes, text) = (output.len(), String::from_utf8_lossy(output));
    let over = |size: usize, most: Option<usize>, unit| {
        most.filter(|most| size > *most)
            .map(|most| format!("{size} {unit}, over its ceiling of {most}"))
    };
    let grown = baseline
        .filter(|_| check.limits_growth())
        .and_then(|baseline| {
            let share =
                (baseline as f64 * check.growth_percent.unwrap_or(0.0) / 100.0).ceil() as usize;
            let allowance = share.max(check.growth_bytes.unwrap_or(0));
            (bytes > baseline.saturating_add(allowance)).then(|| {
                format!("{bytes} bytes, more than {allowance} over its baseline of {baseline}")
            })
        });
    let json = serde_json::from_str::<Value>(&text).ok();
    let pointers = check
        .require_json
        .iter()
        .filter(|it| json.as_ref().is_none_or(|json| json.pointer(it).is_none()));
    let pointers = pointers.map(|it| {
        format!(
            "no {it}{}",
            if json.is_none() {
                " (it is not JSON)"
            } else {
                ""
            }
        )
    });
    let texts = check
        .require_text
        .iter()
        .filter(|it| !text.contains(*it))
        .map(|it| format!("no \"{it}\""));
    let sizes = [
        over(bytes, check.max_bytes, "bytes"),
        over(text.lines().count(), check.max_lines, "lines"),
        grown,
    ];
    sizes
        .into_iter()
        .flatten()
        .chain(pointers)
        .chain(texts)
        .collect()
}
