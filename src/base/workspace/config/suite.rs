//! A suite's table in `testloop.toml`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{bad_key, check_command, check_folder, check_range, check_seconds, glob_set};
use crate::base::types::Result;
use crate::base::workspace::Workspace;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteConfig {
    /// The adapter that runs the suite and reads its results. Without it, the table adjusts the
    /// detected suite of its name.
    #[serde(default)]
    pub runner: String,
    /// False drops the suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The program and its arguments. Optional, except for the `command` runner.
    pub command: Option<Vec<String>>,
    /// The folder to run in, from the project root.
    pub cwd: Option<String>,
    /// For the `command` runner: a glob, from `cwd`, of the reports that it writes.
    pub report: Option<String>,
    /// For the `command` runner: a command that runs some cases. A word that is `{ids}` becomes all
    /// their ids; with `{id}`, `{class}` or `{name}` in a word, it is started once for each.
    pub rerun: Option<Vec<String>>,
    /// Variables to set for the runner.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables to pass on that are otherwise withheld.
    #[serde(default)]
    pub pass_env: Vec<String>,
    /// The deadline for one start of the runner. Default 600.
    pub timeout_seconds: Option<u64>,
    /// The time for all reruns together. Default: room for each rerun to take as long as the first pass.
    pub rerun_budget_seconds: Option<u64>,
    /// False makes it run each time, as it must if it depends on a service or on the date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reuse: Option<bool>,
    /// True lets it run beside the other suites that say so. They must share no port or database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<bool>,
    /// For Python: into how many processes run_tests may split its files, within the machine's cores.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<usize>,
}

impl SuiteConfig {
    /// Whether it only changes a detected suite. So does the empty table of one that has none.
    pub fn is_adjustment(&self) -> bool {
        self.runner.is_empty()
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn allows_reuse(&self) -> bool {
        self.reuse != Some(false)
    }

    pub(super) fn validate(&self, name: &str, workspace: &Workspace) -> Result<()> {
        let key = |key: &str| format!("suites.{name}.{key}");
        // An adjustment has a detected suite's name, which holds whatever its folder's does.
        if !self.is_adjustment() {
            check_suite_name(name)?;
        } else if self.cwd.is_some() {
            return Err(bad_key(
                &key("cwd"),
                "needs `runner`, since a detected suite keeps its folder",
                "Add `runner`, or remove `cwd`.",
            ));
        }
        for (variable, value) in &self.env {
            if variable.is_empty() || variable.contains(['=', '\0']) || value.contains('\0') {
                return Err(bad_key(
                    &key("env"),
                    &format!("cannot set {variable:?}"),
                    "Give each variable a name with no `=`, and text with no NUL.",
                ));
            }
        }
        self.command
            .iter()
            .try_for_each(|argv| check_command(&key("command"), argv))?;
        check_folder(&key("cwd"), self.cwd.as_deref(), workspace)?;
        if let Some(report) = &self.report {
            glob_set(&key("report"), std::slice::from_ref(report))?;
        }
        check_range(&key("shards"), self.shards, 1.., "Give 1 or more.")?;
        check_seconds(&key("timeout_seconds"), self.timeout_seconds)?;
        check_seconds(&key("rerun_budget_seconds"), self.rerun_budget_seconds)
    }
}

fn check_suite_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.@/".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(bad_key(
            &format!("suites.{name}"),
            "is not a valid suite name",
            "Name it with letters, digits, `-`, `_`, `.`, `@` or `/`.",
        ));
    }
    Ok(())
}
