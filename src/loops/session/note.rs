//! What a caller wants stored, and the checks that it must pass first.

use serde_json::Value;

use super::log::{Event, EventType};
use super::privacy::{Screen, rejection};
use super::record::{SCHEMA_VERSION, now};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result};

const MAX_TEXT_BYTES: usize = 4000;
const MAX_LABEL_BYTES: usize = 200;
const MAX_PATH_BYTES: usize = 1024;
const MAX_PATHS: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct Note {
    pub summary: Option<String>,
    pub result: Option<String>,
    pub rationale: Option<String>,
    pub actor: Option<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl Note {
    /// Checks sizes and privacy, and puts paths into their stored form.
    pub fn screened(mut self, screen: &Screen) -> Result<Self> {
        let texts = [
            ("summary", &self.summary, MAX_TEXT_BYTES),
            ("rationale", &self.rationale, MAX_TEXT_BYTES),
            ("result", &self.result, MAX_LABEL_BYTES),
            ("actor", &self.actor, MAX_LABEL_BYTES),
        ];
        for (field, text, max_bytes) in texts {
            check_sized(
                screen,
                field,
                text.as_deref().unwrap_or_default(),
                max_bytes,
            )?;
        }
        for (field, paths) in [("read", &mut self.read), ("write", &mut self.write)] {
            if paths.len() > MAX_PATHS {
                return Err(Problem::bad_argument(
                    field,
                    format!("has more than {MAX_PATHS} paths"),
                    "Name their folder instead.",
                ));
            }
            // The command lines of other tools separate paths with commas.
            *paths = paths
                .iter()
                .flat_map(|path| path.split(','))
                .map(str::to_owned)
                .collect();
            for path in paths {
                check_sized(screen, field, path, MAX_PATH_BYTES)?;
                *path = relative_path(field, path)?;
            }
        }
        Ok(self)
    }

    /// `actor` and `summary` stand in where the note has none. Other tools refuse empty fields.
    pub fn into_event(
        self,
        kind: EventType,
        slug: &str,
        id: &str,
        actor: &str,
        summary: &str,
    ) -> Event {
        Event {
            timestamp: now(),
            kind,
            actor: text_or(self.actor, actor),
            session_id: id.to_owned(),
            project_slug: slug.to_owned(),
            task_context: Value::Null,
            files_read: self.read,
            files_written: self.write,
            tool_summary: text_or(self.summary, summary),
            result_status: text_or(self.result, "ok"),
            rationale: text_or(self.rationale, "none given"),
            sequence: None,
            schema_version: Some(SCHEMA_VERSION),
        }
    }

    /// A session may write in its own folder, and to its index.
    pub fn check_writes(&self, session_folder: &ProjectPath, index: &ProjectPath) -> Result<()> {
        for path in &self.write {
            let path = ProjectPath::from(path.as_str());
            if path.below(session_folder).is_none() && path != *index {
                return Err(Problem::new(
                    ProblemCode::TestingSessionReadOnly,
                    format!(
                        "`write` names {path}, and the project is read-only in a testing session"
                    ),
                    format!("Write only under {session_folder}/. Nothing was stored."),
                ));
            }
        }
        Ok(())
    }
}

fn text_or(text: Option<String>, default: &str) -> String {
    text.filter(|text| !text.trim().is_empty())
        .unwrap_or_else(|| default.to_owned())
}

pub fn check_text(screen: &Screen, field: &str, text: &str) -> Result<()> {
    check_sized(screen, field, text, MAX_TEXT_BYTES)
}

fn check_sized(screen: &Screen, field: &str, text: &str, max_bytes: usize) -> Result<()> {
    if text.len() > max_bytes {
        let cause = format!("has {} bytes, and may have {max_bytes}", text.len());
        return Err(Problem::bad_argument(
            field,
            cause,
            "Shorten it. Nothing was stored.",
        ));
    }
    screen.check(field, text)
}

/// With forward slashes and no dots. Anything else could name a place on one machine.
pub fn relative_path(field: &str, path: &str) -> Result<String> {
    let path = path.trim().replace('\\', "/");
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !part.is_empty() && *part != ".")
        .collect();
    let has_a_drive_or_scheme = path.as_bytes().get(1) == Some(&b':') || path.contains(":/");
    if path.starts_with(['/', '~']) || has_a_drive_or_scheme || parts.contains(&"..") {
        Err(rejection(field, "path-not-relative"))
    } else if path.is_empty() {
        Err(Problem::bad_argument(
            field,
            "has an empty path",
            "Leave it out.",
        ))
    } else if parts.is_empty() {
        Ok(".".to_owned())
    } else {
        Ok(parts.join("/"))
    }
}
