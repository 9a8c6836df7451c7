//! One session's files. session.json is derived from the log, and is rebuilt when it is damaged.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::log::{Event, EventType, Log};
use super::shelf::Shelf;
use crate::model::{Problem, Result, word_enum};
use crate::workspace::{read_text, replace_file};

pub const SCHEMA_VERSION: u32 = 1;
pub const EVENTS: &str = "events.jsonl";
pub const NOTES: &str = "notes.md";
pub const SESSION: &str = "session.json";
/// The result that makes a `completed` event a stop.
pub const STOPPED: &str = "stopped";

word_enum!(SessionStatus { Active = "active", Blocked = "blocked", Completed = "completed", Stopped = "stopped" });

impl SessionStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Active | Self::Blocked)
    }

    fn after(event: &Event) -> Self {
        match event.kind {
            EventType::Blocked => Self::Blocked,
            EventType::Completed if event.result_status == STOPPED => Self::Stopped,
            EventType::Completed => Self::Completed,
            _ => Self::Active,
        }
    }
}

/// A session as the index lists it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub session_id: String,
    pub project_slug: String,
    pub status: SessionStatus,
    pub goal: String,
    pub actor: String,
    pub started_at: String,
    pub updated_at: String,
    pub stopped_at: Option<String>,
    /// Its folder. Paths are from the project root.
    pub path: String,
    pub session_path: String,
    pub events_path: String,
    pub notes_path: String,
    pub event_count: usize,
}

pub struct Session {
    pub shelf: Shelf,
    pub entry: Entry,
    pub log: Log,
    /// session.json as it was found. Keys that other tools added are kept.
    pub stored: Option<Value>,
}

impl Session {
    pub fn load(shelf: &Shelf, id: &str) -> Result<Self> {
        let (folder, path) = (shelf.folder.join(id), format!("{}/{id}", shelf.path));
        let log = Log::open(&folder.join(EVENTS))?;
        let stored = read_json(&folder.join(SESSION))?.filter(Value::is_object);
        let (Some(first), Some(last)) = (log.lines()?.flatten().next(), &log.last) else {
            return Err(Problem::new(
                "testing-session-damaged",
                format!("{path}/{EVENTS} holds no event"),
                "Restore it from git, or start a new session.",
            ));
        };
        let text = |key: &str, otherwise: &str| {
            stored
                .as_ref()
                .and_then(|stored| stored[key].as_str())
                .unwrap_or(otherwise)
                .to_owned()
        };
        let mut entry = Entry {
            session_id: id.to_owned(),
            project_slug: first.project_slug.clone(),
            status: SessionStatus::Active,
            goal: text(
                "goal",
                first.task_context["goal"].as_str().unwrap_or_default(),
            ),
            actor: text("actor", &first.actor),
            started_at: text("started_at", &first.timestamp),
            updated_at: String::new(),
            stopped_at: None,
            session_path: format!("{path}/{SESSION}"),
            events_path: format!("{path}/{EVENTS}"),
            notes_path: format!("{path}/{NOTES}"),
            path,
            event_count: 0,
        };
        entry.follow(&log);
        // Other tools take their own timestamps, and never leave `blocked`. Their record stands.
        if last.sequence.is_none() {
            entry.updated_at = text("updated_at", &entry.updated_at);
            entry.stopped_at = entry.stopped_at.map(|at| text("stopped_at", &at));
            if entry.status == SessionStatus::Active
                && text("status", "") == SessionStatus::Blocked.as_str()
            {
                entry.status = SessionStatus::Blocked;
            }
        }
        Ok(Self {
            shelf: shelf.clone(),
            entry,
            log,
            stored,
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.shelf.folder.join(&self.entry.session_id).join(name)
    }

    pub fn append(&mut self, event: Event) -> Result<()> {
        // An index from a newer release refuses the call before anything is written.
        self.shelf.read_index()?;
        self.log.append(event)?;
        self.entry.follow(&self.log);
        self.write_derived_files()
    }

    /// Writes session.json and the index, where they disagree with the log.
    pub fn write_derived_files(&mut self) -> Result<()> {
        let mut record = self
            .stored
            .clone()
            .unwrap_or_else(|| json!({"schema_version": SCHEMA_VERSION}));
        for (key, value) in json!(self.entry)
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| *key != "event_count")
        {
            record[key] = value.clone();
        }
        if record.get("read_only_boundary").is_none() {
            let shelf = if self.shelf.path.starts_with("projects/") {
                self.shelf.path.replacen(
                    &format!("/{}/", self.entry.project_slug),
                    "/<project-slug>/",
                    1,
                )
            } else {
                self.shelf.path.clone()
            };
            record["read_only_boundary"] = json!({
                "normal_project_state": "read-only",
                "allowed_writes": [format!("{shelf}/index.json"), format!("{shelf}/<session-id>/")],
            });
        }
        if self.stored.as_ref() != Some(&record) {
            write_json(&self.file(SESSION), &record)?;
            self.stored = Some(record);
        }
        self.shelf.index(&self.entry)
    }
}

impl Entry {
    fn follow(&mut self, log: &Log) {
        self.event_count = log.count;
        if let Some(last) = &log.last {
            self.status = SessionStatus::after(last);
            self.updated_at.clone_from(&last.timestamp);
            self.stopped_at =
                (self.status == SessionStatus::Stopped).then(|| last.timestamp.clone());
        }
    }
}

pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// `None` for a file that is missing or damaged, and an error for one from a newer release.
pub fn read_json(path: &Path) -> Result<Option<Value>> {
    let value: Option<Value> = read_text(path, "")
        .ok()
        .and_then(|text| serde_json::from_str(&text).ok());
    match value
        .as_ref()
        .and_then(|value| value["schema_version"].as_u64())
    {
        Some(version) if version > SCHEMA_VERSION.into() => Err(Problem::new(
            "testing-session-too-new",
            format!("{} has schema_version {version}", path.display()),
            "Upgrade testloop. The file was left untouched.",
        )),
        _ => Ok(value),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace_file(path, format!("{:#}\n", json!(value)).as_bytes())
}
