//! Checks stored sessions before they are committed. It changes nothing.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::note::relative_path;
use super::privacy::Screen;
use super::record::{EVENTS, SESSION, Session};
use super::session_dir::SessionDir;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::base::workspace::{read_text, visible_files};

const REBUILD: &str = "`testloop session status --session ID` rebuilds it from the log.";

#[derive(Default, Serialize, JsonSchema)]
pub struct Validation {
    pub valid: bool,
    pub sessions: usize,
    pub events: usize,
    pub problems: Vec<Problem>,
}

impl Validation {
    pub(super) fn of(dirs: &[SessionDir], screen: &Screen) -> Result<Self> {
        let mut found = Self::default();
        for dir in dirs {
            let _lock = dir.lock()?;
            found.check_dir(dir, screen)?;
        }
        found.valid = found.problems.is_empty();
        Ok(found)
    }

    fn fault(&mut self, cause: String, remedy: &str) {
        self.problems.push(Problem::new(
            ProblemCode::TestingSessionInvalid,
            cause,
            remedy,
        ));
    }

    fn check_dir(&mut self, dir: &SessionDir, screen: &Screen) -> Result<()> {
        let index_path = dir.index_path();
        let ids = dir.session_ids();
        let listed = dir.read_index()?.map(|index| index.sessions);
        if listed.is_none() && !ids.is_empty() {
            self.fault(format!("{index_path} is missing or damaged"), REBUILD);
        }
        let mut seen = HashSet::new();
        for entry in listed.iter().flatten() {
            let id = &entry.session_id;
            let is_repeated = !seen.insert(id);
            if is_repeated || !ids.contains(id) {
                self.fault(
                    format!("{index_path} lists {id} twice, or it has no log"),
                    REBUILD,
                );
            }
        }
        for id in &ids {
            self.sessions += 1;
            match Session::load(dir, id) {
                Ok(session) => {
                    if listed
                        .as_ref()
                        .is_some_and(|listed| !listed.contains(&session.entry))
                    {
                        self.fault(
                            format!("{index_path} disagrees with the log of {id}"),
                            REBUILD,
                        );
                    }
                    self.check_session(&session, screen)?;
                }
                Err(problem) => self.problems.push(problem),
            }
        }
        Ok(())
    }

    fn check_session(&mut self, session: &Session, screen: &Screen) -> Result<()> {
        let entry = &session.entry;
        let stored = session.stored.clone().unwrap_or_default();
        if entry
            .stored_fields()
            .any(|(key, value)| stored[key] != value)
        {
            self.fault(
                format!(
                    "{} is missing, damaged or disagrees with the log",
                    entry.session_path
                ),
                REBUILD,
            );
        }
        self.screen_json(screen, &entry.session_path, &stored);
        self.screen_other_files(session, screen);
        self.check_log(session, screen)
    }

    /// The notes, and whatever else was put in the session's folder.
    fn screen_other_files(&mut self, session: &Session, screen: &Screen) {
        let folder = session.file("");
        for name in visible_files(&folder, 8) {
            if name == EVENTS || name == SESSION {
                continue;
            }
            let content = read_text(&folder.join(&name), &name).unwrap_or_default();
            for (number, line) in (1..).zip(content.lines()) {
                let place = format!("{}/{name} line {number}", session.entry.path);
                self.screen_text(screen, &place, line);
            }
        }
    }

    fn check_log(&mut self, session: &Session, screen: &Screen) -> Result<()> {
        let entry = &session.entry;
        let mut lines = (1..).zip(session.log.lines()?).peekable();
        while let Some((number, event)) = lines.next() {
            let place = format!("{} line {number}", entry.events_path);
            let Some(event) = event else {
                let is_torn = lines.peek().is_none() && session.log.is_torn();
                self.fault(
                    format!("{place} is not an event"),
                    if is_torn {
                        "A write was cut short. The next log or stop removes it."
                    } else {
                        "Restore it from git."
                    },
                );
                continue;
            };
            self.events += 1;
            if event.session_id != entry.session_id
                || event.project_slug != entry.project_slug
                || event.sequence.is_some_and(|sequence| sequence != number)
            {
                self.fault(
                    format!("{place} is out of place: its session, project or sequence is another"),
                    "Restore the log from git.",
                );
                return Ok(());
            }
            if event
                .files_read
                .iter()
                .chain(&event.files_written)
                .any(|path| relative_path("", path).is_err())
            {
                self.fault(
                    format!("{place} has a path that is not relative to the repository"),
                    "Correct it.",
                );
            }
            self.screen_json(screen, &place, &json!(event));
        }
        Ok(())
    }

    /// Screens every string in a value.
    fn screen_json(&mut self, screen: &Screen, place: &str, value: &Value) {
        match value {
            Value::String(text) => self.screen_text(screen, place, text),
            Value::Array(items) => {
                for item in items {
                    self.screen_json(screen, place, item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values() {
                    self.screen_json(screen, place, field);
                }
            }
            _ => {}
        }
    }

    fn screen_text(&mut self, screen: &Screen, place: &str, text: &str) {
        if let Some(rule) = screen.broken_rule(text) {
            self.problems.push(Problem::new(
                ProblemCode::TestingSessionPrivacyRejected,
                format!("{place} breaks the rule `{rule}`"),
                "Remove the detail before you commit.",
            ));
        }
    }
}
