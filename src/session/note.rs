//! What a caller wants stored, and the checks that it must pass first.

use serde_json::Value;

use super::log::{Event, EventType};
use super::privacy::{Screen, rejection};
use super::record::{SCHEMA_VERSION, now};
use crate::model::{Problem, Result};

const LONGEST_TEXT: usize = 4000;
const LONGEST_LABEL: usize = 200;
const LONGEST_PATH: usize = 1024;
const MOST_PATHS: usize = 200;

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
            ("summary", &self.summary, LONGEST_TEXT),
            ("rationale", &self.rationale, LONGEST_TEXT),
            ("result", &self.result, LONGEST_LABEL),
            ("actor", &self.actor, LONGEST_LABEL),
        ];
        for (field, text, longest) in texts {
            check_sized(screen, field, text.as_deref().unwrap_or_default(), longest)?;
        }
        for (field, paths) in [("read", &mut self.read), ("write", &mut self.write)] {
            if paths.len() > MOST_PATHS {
                return Err(Problem::bad_argument(
                    field,
                    format!("has more than {MOST_PATHS} paths"),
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
                check_sized(screen, field, path, LONGEST_PATH)?;
                *path = relative_path(field, path)?;
            }
        }
        Ok(self)
    }

    /// `actor` and `summary` stand in where the note has none. Other tools refuse empty fields.
    pub fn into_event(
        self,
        kind: EventType,
        [slug, id]: [&str; 2],
        actor: &str,
        summary: &str,
    ) -> Event {
        let or = |text: Option<String>, otherwise: &str| {
            text.filter(|text| !text.trim().is_empty())
                .unwrap_or_else(|| otherwise.to_owned())
        };
        Event {
            timestamp: now(),
            kind,
            actor: or(self.actor, actor),
            session_id: id.to_owned(),
            project_slug: slug.to_owned(),
            task_context: Value::Null,
            files_read: self.read,
            files_written: self.write,
            tool_summary: or(self.summary, summary),
            result_status: or(self.result, "ok"),
            rationale: or(self.rationale, "none given"),
            sequence: None,
            schema_version: Some(SCHEMA_VERSION),
        }
    }

    /// A session may write in its own folder, and to its index.
    pub fn check_writes(&self, session_folder: &str, index: &str) -> Result<()> {
        match self
            .write
            .iter()
            .find(|path| !std::path::Path::new(path).starts_with(session_folder) && *path != index)
        {
            None => Ok(()),
            Some(path) => Err(Problem::new(
                "testing-session-read-only",
                format!("`write` names {path}, and the project is read-only in a testing session"),
                format!("Write only under {session_folder}/. Nothing was stored."),
            )),
        }
    }
}

pub fn check_text(screen: &Screen, field: &str, text: &str) -> Result<()> {
    check_sized(screen, field, text, LONGEST_TEXT)
}

fn check_sized(screen: &Screen, field: &str, text: &str, longest: usize) -> Result<()> {
    if text.len() > longest {
        let cause = format!("has {} bytes, and may have {longest}", text.len());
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
    } else {
        Ok(if parts.is_empty() {
            ".".to_owned()
        } else {
            parts.join("/")
        })
    }
}
