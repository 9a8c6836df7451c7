//! Testing sessions. These replies report captured state, and never a next step.

use serde_json::json;

use super::{Exit, LIST_BYTES, Page, Reply};
use crate::model::text;
use crate::ops::session::SessionList;
use crate::session::{Entry, Event, ProjectChanges, ReadOnly, SessionView, Validation};

const SHOWN_PATHS: usize = 20;

impl Entry {
    fn in_words(&self) -> String {
        format!(
            "{}: {}, {}",
            self.status,
            self.session_id,
            text::counted(self.event_count, "event")
        )
    }
}

impl Reply for SessionView {
    fn write(&self, page: &mut Page) {
        page.line(format!("{}.", self.entry.in_words()));
        let Some(changes) = &self.changes else {
            return;
        };
        match &self.events {
            None => {
                if !self.entry.goal.is_empty() {
                    page.line(format!("Goal: {}", text::clip(&self.entry.goal, 300)));
                }
                page.line(format!("Files: {}/", self.entry.path));
                self.write_changes(page, changes, page.offset);
            }
            Some(events) => {
                self.write_changes(page, changes, 0);
                self.write_events(page, events);
            }
        }
    }
}

impl SessionView {
    fn write_changes(&self, page: &mut Page, changes: &ProjectChanges, offset: usize) {
        page.line(match changes.read_only {
            ReadOnly::Held => "Read-only: held. No project file has changed.".to_owned(),
            ReadOnly::Broken => format!(
                "Read-only: broken. {} changed:",
                text::counted(changes.changed_count, "project file")
            ),
            ReadOnly::Unchecked => {
                "Read-only: unchecked. This checkout has no fingerprint from the session's start."
                    .to_owned()
            }
        });
        for path in changes.changed_paths.iter().skip(offset).take(SHOWN_PATHS) {
            let kinds = [
                ("added", &changes.added_paths),
                ("deleted", &changes.deleted_paths),
            ];
            let kind = kinds
                .iter()
                .find(|(_, paths)| paths.contains(path))
                .map_or("changed", |(kind, _)| kind);
            page.line(format!("  {kind} {}", text::clip(path, 200)));
        }
        let next = offset + SHOWN_PATHS;
        if changes.changed_paths.len() > next {
            let call = page.call(
                "testing_session",
                json!({"action": "status", "session": self.entry.session_id, "offset": next}),
            );
            page.line(format!(
                "{} left out: {call}",
                text::counted(changes.changed_paths.len() - next, "path")
            ));
        }
    }

    fn write_events(&self, page: &mut Page, events: &[Event]) {
        let mut next = page.offset;
        for event in events {
            if page.text.len() > LIST_BYTES {
                break;
            }
            next += 1;
            page.line(format!(
                "{} {} [{}] {}",
                event.timestamp,
                event.kind,
                text::clip(&event.result_status, 40),
                text::clip(&event.tool_summary, 400)
            ));
        }
        let total = self.events_total.unwrap_or(0);
        if total > next {
            let mut arguments = json!({"action": "status", "session": self.entry.session_id, "events": true, "offset": next});
            self.events_type
                .iter()
                .for_each(|kind| arguments["type"] = json!(kind));
            page.line(format!(
                "{} left out: {}",
                text::counted(total - next, "event"),
                page.call("testing_session", arguments)
            ));
        } else if events.is_empty() {
            page.line("No event matches.");
        }
    }
}

impl Reply for SessionList {
    fn write(&self, page: &mut Page) {
        page.line(text::counted(self.sessions.len(), "session"));
        if let Some(next) = page.list(&self.sessions, |page, _, entry| {
            page.line(format!(
                "{}. {}",
                entry.in_words(),
                text::clip(&entry.goal, 80)
            ))
        }) {
            page.line(format!(
                "{} left out: {}",
                self.sessions.len() - next,
                page.call("session_list", json!({"offset": next}))
            ));
        }
    }
}

impl Reply for Validation {
    fn write(&self, page: &mut Page) {
        let verdict = if self.valid { "valid" } else { "invalid" };
        page.line(format!(
            "{verdict}: {}, {}.",
            text::counted(self.sessions, "session"),
            text::counted(self.events, "event")
        ));
        if let Some(next) = page.list(&self.problems, |page, _, problem| {
            page.line(problem.to_string())
        }) {
            page.line(format!(
                "{} left out: {}",
                self.problems.len() - next,
                page.call("session_validate", json!({"offset": next}))
            ));
        }
    }

    fn exit(&self) -> Exit {
        if self.valid {
            Exit::Success
        } else {
            Exit::Failed
        }
    }
}
