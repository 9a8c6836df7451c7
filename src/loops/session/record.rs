//! One session's files. session.json is derived from the log, and is rebuilt when it is damaged.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::log::{Event, EventType, Log};
use super::session_dir::SessionDir;
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, text, word_enum};
use crate::base::workspace::{read_text, replace_file};

pub const SCHEMA_VERSION: u32 = 1;
pub const EVENTS: &str = "events.jsonl";
pub const NOTES: &str = "notes.md";
pub const SESSION: &str = "session.json";
/// The result that makes a `completed` event a stop.
pub const STOPPED: &str = "stopped";

word_enum!(SessionStatus {
    Active = "active",
    Blocked = "blocked",
    Completed = "completed",
    Stopped = "stopped",
});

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
    pub path: ProjectPath,
    pub session_path: ProjectPath,
    pub events_path: ProjectPath,
    pub notes_path: ProjectPath,
    pub event_count: usize,
}

pub struct Session {
    pub dir: SessionDir,
    pub entry: Entry,
    pub log: Log,
    /// session.json as it was found. Keys that other tools added are kept.
    pub stored: Option<Value>,
}

impl Session {
    pub fn load(dir: &SessionDir, id: &str) -> Result<Self> {
        let folder = dir.folder.join(id);
        let path = dir.path_of(id);
        let log = Log::open(&folder.join(EVENTS))?;
        let stored = read_json(&folder.join(SESSION))?.filter(Value::is_object);
        let (Some(first), Some(last)) = (log.lines()?.flatten().next(), &log.last) else {
            return Err(Problem::new(
                ProblemCode::TestingSessionDamaged,
                format!("{path}/{EVENTS} holds no event"),
                "Restore it from git, or start a new session.",
            ));
        };
        let record = stored.as_ref().unwrap_or(&Value::Null);
        let mut entry = Entry {
            session_id: id.to_owned(),
            project_slug: first.project_slug.clone(),
            status: SessionStatus::Active,
            goal: field_or(
                record,
                "goal",
                first.task_context["goal"].as_str().unwrap_or_default(),
            ),
            actor: field_or(record, "actor", &first.actor),
            started_at: field_or(record, "started_at", &first.timestamp),
            updated_at: String::new(),
            stopped_at: None,
            session_path: format!("{path}/{SESSION}").into(),
            events_path: format!("{path}/{EVENTS}").into(),
            notes_path: format!("{path}/{NOTES}").into(),
            path,
            event_count: 0,
        };
        entry.follow(&log);
        if last.sequence.is_none() {
            entry.follow_foreign_record(record);
        }
        Ok(Self {
            dir: dir.clone(),
            entry,
            log,
            stored,
        })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.folder.join(&self.entry.session_id).join(name)
    }

    pub fn append(&mut self, event: Event) -> Result<()> {
        // An index from a newer release refuses the call before anything is written.
        self.dir.read_index()?;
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
        for (key, value) in self.entry.stored_fields() {
            record[key] = value;
        }
        if record.get("read_only_boundary").is_none() {
            record["read_only_boundary"] = self.read_only_boundary();
        }
        if self.stored.as_ref() != Some(&record) {
            write_json(&self.file(SESSION), &record)?;
            self.stored = Some(record);
        }
        self.dir.update_index(&self.entry)
    }

    /// What a session may write, as session.json states it for other tools.
    fn read_only_boundary(&self) -> Value {
        let mut dir = self.dir.path.to_string();
        if dir.starts_with("projects/") {
            let slug = format!("/{}/", self.entry.project_slug);
            dir = dir.replacen(&slug, "/<project-slug>/", 1);
        }
        json!({
            "normal_project_state": "read-only",
            "allowed_writes": [format!("{dir}/index.json"), format!("{dir}/<session-id>/")],
        })
    }
}

impl Entry {
    pub(super) fn in_words(&self) -> String {
        format!(
            "{}: {}, {}",
            self.status,
            self.session_id,
            text::counted(self.event_count, "event")
        )
    }

    /// The keys and values that session.json repeats.
    pub(super) fn stored_fields(&self) -> impl Iterator<Item = (String, Value)> {
        let fields = json!(self).as_object().cloned().unwrap_or_default();
        fields.into_iter().filter(|(key, _)| key != "event_count")
    }

    /// Other tools take their own timestamps, and never leave `blocked`. So when one of them wrote
    /// the last event, its session.json wins over the log.
    fn follow_foreign_record(&mut self, record: &Value) {
        self.updated_at = field_or(record, "updated_at", &self.updated_at);
        if let Some(stopped_at) = &mut self.stopped_at {
            *stopped_at = field_or(record, "stopped_at", stopped_at);
        }
        if self.status == SessionStatus::Active
            && record["status"] == SessionStatus::Blocked.as_str()
        {
            self.status = SessionStatus::Blocked;
        }
    }

    /// Takes over what the end of the log tells.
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

fn field_or(record: &Value, key: &str, default: &str) -> String {
    record[key].as_str().unwrap_or(default).to_owned()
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
            ProblemCode::TestingSessionTooNew,
            format!("{} has schema_version {version}", path.display()),
            "Upgrade testloop. The file was left untouched.",
        )),
        _ => Ok(value),
    }
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    replace_file(path, format!("{:#}\n", json!(value)).as_bytes())
}
