//! Output budgets, and the committed sizes that growth is measured from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::types::{Problem, Result, text};
use crate::base::workspace::config::CheckConfig;
use crate::base::workspace::{Workspace, read_json, replace_file, require_version};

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
        if !path.exists() {
            return Ok(Self::default());
        }
        let (baselines, _) = read_json::<Self>(&path, FILE)?;
        require_version(FILE, baselines.schema_version, SCHEMA_VERSION)?;
        Ok(baselines)
    }

    pub fn save(mut self, workspace: &Workspace) -> Result<()> {
        self.schema_version = SCHEMA_VERSION;
        let json = serde_json::to_string_pretty(&self).map_err(Problem::internal)? + "\n";
        replace_file(&workspace.root().join(FILE), json.as_bytes())
    }
}

/// Each limit that an output breaks, in words that follow "its output has".
pub fn breaches(check: &CheckConfig, output: &[u8], baseline: Option<usize>) -> Vec<String> {
    let bytes = output.len();
    let output = text::decode(output);
    let mut breaches = Vec::new();
    for (size, ceiling, unit) in [
        (bytes, check.max_bytes, "bytes"),
        (output.lines().count(), check.max_lines, "lines"),
    ] {
        if let Some(ceiling) = ceiling
            && size > ceiling
        {
            breaches.push(format!("{size} {unit}, over its ceiling of {ceiling}"));
        }
    }
    if let Some(baseline) = baseline
        && check.limits_growth()
    {
        let allowance = allowed_growth(check, baseline);
        if bytes > baseline.saturating_add(allowance) {
            breaches.push(format!(
                "{bytes} bytes, more than {allowance} over its baseline of {baseline}"
            ));
        }
    }
    let json = serde_json::from_str::<Value>(&output);
    for pointer in &check.require_json {
        match &json {
            Ok(json) if json.pointer(pointer).is_some() => {}
            Ok(_) => breaches.push(format!("no {pointer}")),
            Err(_) => breaches.push(format!("no {pointer} (it is not JSON)")),
        }
    }
    for required in &check.require_text {
        if !output.contains(required) {
            breaches.push(format!("no \"{required}\""));
        }
    }
    breaches
}

fn allowed_growth(check: &CheckConfig, baseline: usize) -> usize {
    let percent = check.growth_percent.unwrap_or(0.0);
    let by_percent = (baseline as f64 * percent / 100.0).ceil() as usize;
    by_percent.max(check.growth_bytes.unwrap_or(0))
}
