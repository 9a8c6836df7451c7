//! `.testloop/test-memory/`: the agent profile, the test strategy and the results log.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::summary::ScenarioRun;
use crate::base::types::{IoContext, Result, RunKind, Verdict, digest, text};
use crate::base::workspace::config::Config;
use crate::base::workspace::{RESULTS_LOG, Workspace, lock, parse_yaml, read_text, replace_file};
use crate::engine::inputs::Inputs;

pub const PROFILE: &str = ".testloop/test-memory/agent-profile.md";
const STRATEGY: &str = ".testloop/test-memory/test-strategy.md";
/// The stamp is JSON in a comment, on the profile's first line.
const STAMP_START: &str = "<!-- testloop ";
const STAMP_END: &str = " -->";
const EMPTY_LOG: &str = "<!-- schema_version: 1 -->\n# Results log\n\n";
const EMPTY_PROFILE: &str =
    "# Agent profile\n\n## Role\n\n## Model and prompt\n\n## Tools\n\n## Known weak spots\n";
const EMPTY_STRATEGY: &str = "---\nschema_version: 1\nmulti_turn: false\nmax_turns: 8\nrepeats: 1\n---\n# Test strategy\n\n\
The settings above are the defaults of every scenario.\n\n## Objectives\n";

/// The front matter of test-strategy.md.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Strategy {
    #[serde(rename = "schema_version")]
    _schema_version: u32,
    pub multi_turn: Option<bool>,
    pub max_turns: Option<u32>,
    pub repeats: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    schema_version: u32,
    scan_date: String,
    /// A hash of the project's files.
    files: String,
    /// A hash of the profile's own text.
    text: String,
}

pub struct Profile {
    pub text: String,
    stamp: Option<Stamp>,
}

impl Strategy {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let path = workspace.root().join(STRATEGY);
        if !path.exists() {
            return Ok(Self::default());
        }
        let content = read_text(&path, STRATEGY)?;
        let parts = content
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"));
        match parts {
            Some((front_matter, _)) if !front_matter.trim().is_empty() => {
                parse_yaml(front_matter, STRATEGY)
            }
            _ => Ok(Self::default()),
        }
    }

    pub fn create_if_missing(workspace: &Workspace) -> Result<()> {
        let path = workspace.root().join(STRATEGY);
        if path.exists() {
            return Ok(());
        }
        replace_file(&path, EMPTY_STRATEGY.as_bytes())
    }
}

impl Profile {
    pub fn load(workspace: &Workspace) -> Result<Option<Self>> {
        let path = workspace.root().join(PROFILE);
        if !path.exists() {
            return Ok(None);
        }
        let content = read_text(&path, PROFILE)?;
        let (stamp, text) = content
            .strip_prefix(STAMP_START)
            .and_then(|rest| rest.split_once(STAMP_END))
            .unwrap_or(("", &content));
        Ok(Some(Self {
            text: text.trim_start_matches('\n').to_owned(),
            stamp: serde_json::from_str(stamp).ok(),
        }))
    }

    /// Whether the project's profile is stale. `None` when it has none.
    pub fn staleness(workspace: &Workspace) -> Result<Option<bool>> {
        Self::load(workspace)?
            .map(|profile| profile.is_stale(workspace))
            .transpose()
    }

    pub fn empty() -> Self {
        Self {
            text: EMPTY_PROFILE.to_owned(),
            stamp: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text == EMPTY_PROFILE
    }

    /// Whether it has been written or revised since it was last stamped.
    pub fn is_revised(&self) -> bool {
        self.stamp
            .as_ref()
            .is_none_or(|stamp| stamp.text != digest([&self.text]))
    }

    pub fn is_stale(&self, workspace: &Workspace) -> Result<bool> {
        let files = files_hash(workspace)?;
        Ok(self.stamp.as_ref().is_none_or(|stamp| stamp.files != files))
    }

    pub fn stamp(&self, workspace: &Workspace) -> Result<()> {
        let stamp = json!(Stamp {
            schema_version: 1,
            scan_date: format!("{:.0}", jiff::Timestamp::now()),
            files: files_hash(workspace)?,
            text: digest([&self.text]),
        });
        let content = format!("{STAMP_START}{stamp}{STAMP_END}\n{}", self.text);
        replace_file(&workspace.root().join(PROFILE), content.as_bytes())
    }
}

/// The stamp is committed, so this uses nothing that one machine's runs have learnt.
fn files_hash(workspace: &Workspace) -> Result<String> {
    let inputs = Inputs::declared(&Config::load(workspace)?, RunKind::Scenario)?;
    Ok(inputs.job_key(&workspace.snapshot()))
}

/// Puts a run above the earlier ones in the results log.
pub fn log_run(workspace: &Workspace, run: &ScenarioRun, duration: Duration) -> Result<()> {
    let path = workspace.root().join(RESULTS_LOG);
    let _lock = lock(&workspace.state_dir().join("results-log.lock"))?;
    let mut log = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => EMPTY_LOG.into(),
        Ok(log) if log.contains(&0) => {
            return Err(io::Error::other("it is not UTF-8 text")).doing("add to", &path);
        }
        log => log.doing("read", &path)?,
    };
    insert_entry(&mut log, &log_entry(run, duration));
    replace_file(&path, &log)
}

fn log_entry(run: &ScenarioRun, duration: Duration) -> String {
    let record = &run.record;
    let cases = run.counts.cases;
    let repeats = text::counted(record.repeats as usize, "repeat");
    let results = format!(
        "{} / {} ({}; {} crashed, {} unscored)",
        cases.passed,
        cases.failed,
        run.verdict.map_or("", Verdict::as_str),
        cases.errored,
        run.counts.unscored
    );
    let date = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");
    let name = text::markdown(&record.name);
    let mut entry = format!("## {date}: {name}\n\n| | |\n|---|---|\n");
    for (label, value) in [
        ("Run", run.run_id.clone()),
        ("Bundle", format!("v{}", record.bundle_version)),
        ("Input count", format!("{}, {repeats} each", cases.total)),
        ("Turn mode", record.turn_mode.clone()),
        ("Pass / Fail", results),
        ("Duration", format!("{:.1} s", duration.as_secs_f64())),
    ] {
        entry += &format!("| {label} | {value} |\n");
    }
    entry + "\n**Evaluation:**\n\n**Insight:**\n\n"
}

/// Inserts before the first entry, or at the end. People write their notes in the log, so it is
/// edited as bytes, and every byte that it had stays, a byte-order mark included.
fn insert_entry(log: &mut Vec<u8>, entry: &str) {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let start = if log.starts_with(BOM) { BOM.len() } else { 0 };
    let position = if log[start..].starts_with(b"## ") {
        start
    } else {
        memchr::memmem::find(log, b"\n## ").map_or(log.len(), |newline| newline + 1)
    };
    let is_at_line_start = position == start || log[..position].ends_with(b"\n");
    let gap = if is_at_line_start { "" } else { "\n\n" };
    let line_ending = if log.contains(&b'\r') { "\r\n" } else { "\n" };
    let insertion = format!("{gap}{entry}").replace('\n', line_ending);
    log.splice(position..position, insertion.into_bytes());
}
