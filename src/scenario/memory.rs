//! `.testloop/test-memory/`: the agent profile, the test strategy and the results log.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::summary::ScenarioRun;
use crate::model::{IoContext, Result, digest, text};
use crate::workspace::config::Config;
use crate::workspace::{RESULTS_LOG, Workspace, lock, parse_yaml, read_text, replace_file};

pub const PROFILE: &str = ".testloop/test-memory/agent-profile.md";
const STRATEGY: &str = ".testloop/test-memory/test-strategy.md";
const STAMP: (&str, &str) = ("<!-- testloop ", " -->");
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
    /// Hashes of the project's files, and of the profile's own text.
    files: String,
    text: String,
}

pub struct Profile {
    pub text: String,
    stamp: Option<Stamp>,
}

fn path(workspace: &Workspace, file: &str) -> PathBuf {
    workspace.root().join(file)
}

impl Strategy {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let path = path(workspace, STRATEGY);
        let text = if path.exists() {
            read_text(&path, STRATEGY)?
        } else {
            String::new()
        };
        let front = text
            .strip_prefix("---")
            .and_then(|rest| rest.split_once("\n---"));
        front
            .filter(|(it, _)| !it.trim().is_empty())
            .map_or(Ok(Self::default()), |(front, _)| {
                parse_yaml(front, STRATEGY)
            })
    }

    pub fn create_if_missing(workspace: &Workspace) -> Result<()> {
        let path = path(workspace, STRATEGY);
        if path.exists() {
            Ok(())
        } else {
            replace_file(&path, EMPTY_STRATEGY.as_bytes())
        }
    }
}

impl Profile {
    pub fn load(workspace: &Workspace) -> Result<Option<Self>> {
        let path = path(workspace, PROFILE);
        let read = |whole: String| {
            let stamped = whole
                .strip_prefix(STAMP.0)
                .and_then(|rest| rest.split_once(STAMP.1));
            let (stamp, text) = stamped.unwrap_or(("", &whole));
            Self {
                text: text.trim_start_matches('\n').to_owned(),
                stamp: serde_json::from_str(stamp).ok(),
            }
        };
        path.exists()
            .then(|| read_text(&path, PROFILE).map(read))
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
        let scan_date = format!("{:.0}", jiff::Timestamp::now());
        let stamp = Stamp {
            schema_version: 1,
            scan_date,
            files: files_hash(workspace)?,
            text: digest([&self.text]),
        };
        let whole = format!(
            "{}{}{}\n{}",
            STAMP.0,
            serde_json::json!(stamp),
            STAMP.1,
            self.text
        );
        replace_file(&path(workspace, PROFILE), whole.as_bytes())
    }
}

fn files_hash(workspace: &Workspace) -> Result<String> {
    let outputs = Config::load(workspace)?.output_globs()?;
    Ok(workspace.snapshot().hash(|path| {
        !path.starts_with(".testloop/") && !path.ends_with(".log") && !outputs.is_match(path)
    }))
}

/// Puts a run above the earlier ones. Every other byte of the file stays as it is.
pub fn log_run(
    workspace: &Workspace,
    run: &ScenarioRun,
    verdict: &str,
    seconds: f64,
) -> Result<()> {
    let (counts, name) = (run.counts, text::markdown(&run.record.name));
    let rows = [
        ("Run", run.run_id.clone()),
        ("Bundle", format!("v{}", run.record.bundle_version)),
        (
            "Input count",
            format!(
                "{}, {} each",
                counts.cases.total,
                text::counted(run.record.repeats as usize, "repeat")
            ),
        ),
        ("Turn mode", run.record.turn_mode.clone()),
        (
            "Pass / Fail",
            format!(
                "{} / {} ({verdict}; {} crashed, {} unscored)",
                counts.cases.passed, counts.cases.failed, counts.cases.errored, counts.unscored
            ),
        ),
        ("Duration", format!("{seconds:.1} s")),
    ];
    let rows: String = rows
        .iter()
        .map(|(name, value)| format!("| {name} | {value} |\n"))
        .collect();
    let date = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC");
    let entry = format!(
        "## {date}: {name}\n\n| | |\n|---|---|\n{rows}\n**Evaluation:**\n\n**Insight:**\n\n"
    );

    let (path, _turn) = (
        path(workspace, RESULTS_LOG),
        lock(&workspace.state_dir().join("results-log.lock"))?,
    );
    let mut log = match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            b"<!-- schema_version: 1 -->\n# Results log\n\n".to_vec()
        }
        Ok(log) if log.contains(&0) => {
            Err(std::io::Error::other("it is not UTF-8 text")).doing("add to", &path)?
        }
        log => log.doing("read", &path)?,
    };
    let body = log.len() - log.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&log).len();
    let first_entry = if log[body..].starts_with(b"## ") {
        Some(body)
    } else {
        memchr::memmem::find(&log, b"\n## ").map(|at| at + 1)
    };
    let at = first_entry.unwrap_or(log.len());
    let gap = if at > body && !log[..at].ends_with(b"\n") {
        "\n\n"
    } else {
        ""
    };
    let ending = if log.contains(&b'\r') { "\r\n" } else { "\n" };
    log.splice(
        at..at,
        format!("{gap}{entry}").replace('\n', ending).into_bytes(),
    );
    replace_file(&path, &log)
}
