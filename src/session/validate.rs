//! Checks stored sessions before they are committed. It changes nothing.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::note::relative_path;
use super::privacy::Screen;
use super::record::{EVENTS, SESSION, Session};
use super::shelf::Shelf;
use crate::model::{Problem, Result};
use crate::workspace::{read_text, visible_files};

const REBUILD: &str = "`testloop session status --session ID` rebuilds it from the log.";

#[derive(Default, Serialize, JsonSchema)]
pub struct Validation {
    pub valid: bool,
    pub sessions: usize,
    pub events: usize,
    pub problems: Vec<Problem>,
}

impl Validation {
    pub(super) fn of(shelves: &[Shelf], screen: &Screen) -> Result<Self> {
        let mut found = Self::default();
        for shelf in shelves {
            let _lock = shelf.lock()?;
            found.check_shelf(shelf, screen)?;
        }
        found.valid = found.problems.is_empty();
        Ok(found)
    }

    fn fault(&mut self, cause: String, remedy: &str) {
        self.problems
            .push(Problem::new("testing-session-invalid", cause, remedy));
    }

    fn check_shelf(&mut self, shelf: &Shelf, screen: &Screen) -> Result<()> {
        let (index_path, ids) = (shelf.index_path(), shelf.session_ids());
        let listed = shelf.read_index()?.map(|index| index.sessions);
        if listed.is_none() && !ids.is_empty() {
            self.fault(format!("{index_path} is missing or damaged"), REBUILD);
        }
        let mut seen = HashSet::new();
        for entry in listed
            .iter()
            .flatten()
            .filter(|entry| !ids.contains(&entry.session_id) || !seen.insert(&entry.session_id))
        {
            self.fault(
                format!(
                    "{index_path} lists {} twice, or it has no log",
                    entry.session_id
                ),
                REBUILD,
            );
        }
        for id in &ids {
            self.sessions += 1;
            match Session::load(shelf, id) {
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
        if json!(entry)
            .as_object()
            .into_iter()
            .flatten()
            .any(|(key, value)| key != "event_count" && stored[key] != *value)
        {
            self.fault(
                format!(
                    "{} is missing, damaged or disagrees with the log",
                    entry.session_path
                ),
                REBUILD,
            );
        }
        self.screen(screen, &entry.session_path, &stored);
        let folder = session.file("");
        for name in
            visible_files(&folder, 8).filter(|name| ![EVENTS, SESSION].contains(&name.as_str()))
        {
            for (number, line) in (1..).zip(
                read_text(&folder.join(&name), &name)
                    .unwrap_or_default()
                    .lines(),
            ) {
                self.screen(
                    screen,
                    &format!("{}/{name} line {number}", entry.path),
                    &line.into(),
                );
            }
        }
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
            self.screen(screen, &place, &json!(event));
        }
        Ok(())
    }

    fn screen(&mut self, screen: &Screen, place: &str, value: &Value) {
        match value {
            Value::String(text) => self.problems.extend(screen.broken_rule(text).map(|rule| {
                Problem::new(
                    "testing-session-privacy-rejected",
                    format!("{place} breaks the rule `{rule}`"),
                    "Remove the detail before you commit.",
                )
            })),
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.screen(screen, place, item)),
            Value::Object(fields) => fields
                .values()
                .for_each(|field| self.screen(screen, place, field)),
            _ => {}
        }
    }
}
