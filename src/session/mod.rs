//! Testing sessions: what did the agent do in this trial of a workflow, and did it leave the
//! project untouched? The files are the truth, since they are meant for commits.

mod log;
mod note;
mod privacy;
mod read_only;
mod record;
mod shelf;
mod validate;

use std::fs::File;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub use log::{Event, EventType};
pub use note::Note;
pub use read_only::{ProjectChanges, ReadOnly};
pub use record::{Entry, SessionStatus};
pub use validate::Validation;

use crate::model::{IoContext, Problem, Result, random_hex, text};
use crate::workspace::config::Config;
use crate::workspace::{Workspace, replace_file};
use privacy::Screen;
use record::{EVENTS, NOTES, STOPPED, Session};
use shelf::Shelf;

const DEFAULT_ACTOR: &str = "testing-session";

/// Captured state, and nothing else.
#[derive(Serialize, JsonSchema)]
pub struct SessionView {
    #[serde(flatten)]
    pub entry: Entry,
    pub index_path: String,
    /// Absent from the reply to a log, which does not look at the project.
    #[serde(flatten)]
    pub changes: Option<ProjectChanges>,
    /// The page of events that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<Event>>,
    /// How many events the filter matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events_total: Option<usize>,
    /// The type that `events` was filtered by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events_type: Option<EventType>,
}

/// The sessions of one project slug, or of all.
pub struct Sessions<'a> {
    workspace: &'a Workspace,
    slug: Option<&'a str>,
}

impl<'a> Sessions<'a> {
    pub fn new(workspace: &'a Workspace, slug: Option<&'a str>) -> Result<Self> {
        slug.map(shelf::check_slug).transpose()?;
        Ok(Self { workspace, slug })
    }

    pub fn start(&self, id: Option<&str>, goal: &str, note: Note) -> Result<SessionView> {
        let screen = self.screen()?;
        let slug = self
            .slug
            .map_or_else(|| shelf::default_slug(self.workspace), str::to_owned);
        let made_up = format!(
            "{slug:.70}-{}-{}",
            jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"),
            random_hex(3)
        );
        if let Some(id) = id {
            screen.check("session", id)?;
            shelf::check_id(id)?;
        }
        let id = id.unwrap_or(&made_up);
        screen.check("project", &slug)?;
        note::check_text(&screen, "goal", goal)?;
        let note = note.screened(&screen)?;
        let shelf = Shelf::of(self.workspace, &slug)?;
        let path = format!("{}/{id}", shelf.path);
        note.check_writes(&path, &shelf.index_path())?;
        shelf.read_index()?;
        let taken = || {
            Problem::new(
                "testing-session-exists",
                format!("there already is a session {id}"),
                "Leave `session` out to have an id made.",
            )
        };
        if Shelf::all(self.workspace, None)
            .iter()
            .any(|shelf| shelf.holds(id))
        {
            return Err(taken());
        }

        let mut started = note.into_event(
            EventType::Started,
            [&slug, id],
            DEFAULT_ACTOR,
            "Session started.",
        );
        (
            started.result_status,
            started.task_context,
            started.sequence,
        ) = ("active".to_owned(), json!({"goal": goal}), Some(1));
        read_only::take_fingerprint(self.workspace, &path, &started.timestamp)?;
        let mut preloaded = Note::default().into_event(
            EventType::PreloadComplete,
            [&slug, id],
            &started.actor,
            "Project fingerprinted.",
        );
        preloaded.sequence = Some(2);
        std::fs::create_dir_all(&shelf.folder).doing("create", &shelf.folder)?;
        let _lock = shelf.lock()?;
        let folder = shelf.folder.join(id);
        std::fs::create_dir(&folder).map_err(|_| taken())?;
        let goal = if goal.is_empty() {
            "(none)".to_owned()
        } else {
            text::markdown(goal)
        };
        let notes = format!(
            "# Testing Session {id}\n\nProject: {slug}\nStatus: active\nStarted: {}\nGoal: {goal}\n\nThis header is from the start. session.json has the current status.\n",
            started.timestamp
        );
        replace_file(&folder.join(NOTES), notes.as_bytes())?;
        replace_file(
            &folder.join(EVENTS),
            (started.to_line() + &preloaded.to_line()).as_bytes(),
        )?;
        let mut session = Session::load(&shelf, id)?;
        session.write_derived_files()?;
        Ok(view(
            session,
            Some(ProjectChanges {
                read_only: ReadOnly::Held,
                ..ProjectChanges::default()
            }),
        ))
    }

    /// `context` is what the server knows of the event, such as a run's id.
    pub fn log(
        &self,
        id: Option<&str>,
        kind: EventType,
        note: Note,
        context: serde_json::Value,
    ) -> Result<SessionView> {
        let screen = self.screen()?;
        let note = note.screened(&screen)?;
        let (mut session, _lock) = self.find(id)?;
        refuse_if_closed(&session.entry)?;
        let changes = (kind == EventType::Completed)
            .then(|| ProjectChanges::of(self.workspace, &session.entry));
        let context = changes
            .as_ref()
            .map_or(context, |changes| json!(changes.screened(&screen)));
        append(&mut session, kind, note, context, &screen)?;
        Ok(view(session, changes))
    }

    pub fn stop(&self, id: Option<&str>, mut note: Note) -> Result<SessionView> {
        // A session that broke the config must still be able to record that.
        let screen = self.screen().unwrap_or_default();
        note = Note {
            result: Some(STOPPED.to_owned()),
            ..note.screened(&screen)?
        };
        let (mut session, _lock) = self.find(id)?;
        let changes = self.changes(&session);
        match session.entry.status {
            SessionStatus::Stopped => session.write_derived_files()?,
            _ => append(
                &mut session,
                EventType::Completed,
                note,
                json!(changes.screened(&screen)),
                &screen,
            )?,
        }
        Ok(view(session, Some(changes)))
    }

    /// With `page`, also those of the events, or of the events of one type.
    pub fn status(
        &self,
        id: Option<&str>,
        page: Option<Range<usize>>,
        kind: Option<EventType>,
    ) -> Result<SessionView> {
        let (mut session, lock) = self.find(id)?;
        session.write_derived_files()?;
        drop(lock);
        let (mut events, mut total) = (Vec::new(), 0);
        if let Some(page) = &page {
            for event in session
                .log
                .lines()?
                .flatten()
                .filter(|event| kind.is_none_or(|kind| kind == event.kind))
            {
                events.extend(page.contains(&total).then_some(event));
                total += 1;
            }
        }
        let changes = self.changes(&session);
        let (events, events_total) = page.map(|_| (events, total)).unzip();
        Ok(SessionView {
            events,
            events_total,
            events_type: kind,
            ..view(session, Some(changes))
        })
    }

    /// Refuses unless this session exists and is open.
    pub fn require_open(&self, id: &str) -> Result<()> {
        refuse_if_closed(&self.find(Some(id))?.0.entry)
    }

    /// Oldest first, from their own files.
    pub fn list(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = Shelf::all(self.workspace, self.slug)
            .iter()
            .flat_map(Shelf::entries)
            .collect();
        entries.retain(|entry| self.slug.is_none_or(|slug| slug == entry.project_slug));
        entries.sort_by(|a, b| a.started_at.cmp(&b.started_at));
        entries
    }

    pub fn validate(&self) -> Result<Validation> {
        Validation::of(&Shelf::all(self.workspace, self.slug), &self.screen()?)
    }

    fn screen(&self) -> Result<Screen> {
        Screen::new(&Config::load(self.workspace)?.privacy)
    }

    /// What a closed session found when it closed. The project is free to change after that.
    fn changes(&self, session: &Session) -> ProjectChanges {
        match &session.log.last {
            Some(last) if !session.entry.status.is_open() && last.sequence.is_some() => {
                serde_json::from_value(last.task_context.clone()).unwrap_or_default()
            }
            _ => ProjectChanges::of(self.workspace, &session.entry),
        }
    }

    /// The session with this id; else the only open one; else the latest. It comes with its lock.
    fn find(&self, id: Option<&str>) -> Result<(Session, File)> {
        let id = id.map_or_else(|| self.default_id(), |id| Ok(id.to_owned()))?;
        shelf::check_id(&id)?;
        let shelf = Shelf::all(self.workspace, self.slug)
            .into_iter()
            .find(|shelf| shelf.holds(&id));
        let shelf = shelf.ok_or_else(|| {
            Problem::new(
                "testing-session-unknown",
                "no session has that id",
                "Pass the `session_id` that start gave. project_status lists open sessions.",
            )
        })?;
        let lock = shelf.lock()?;
        let session = Session::load(&shelf, &id)?;
        if self
            .slug
            .is_some_and(|slug| slug != session.entry.project_slug)
        {
            let cause = format!(
                "is not that of the session, which is {}",
                session.entry.project_slug
            );
            return Err(Problem::bad_argument("project", cause, "Leave it out."));
        }
        Ok((session, lock))
    }

    fn default_id(&self) -> Result<String> {
        let entries = self.list();
        let open: Vec<_> = entries
            .iter()
            .filter(|entry| entry.status.is_open())
            .map(|entry| &entry.session_id)
            .collect();
        if open.len() > 1 {
            return Err(Problem::bad_argument(
                "session",
                "is needed, since several are open",
                format!("Pass one of: {}.", text::some_of(&open, 8)),
            ));
        }
        let found = open
            .first()
            .copied()
            .or(entries.last().map(|entry| &entry.session_id));
        found.cloned().ok_or_else(|| {
            Problem::new(
                "testing-session-unknown",
                "no session has been started here",
                "Call testing_session with action start.",
            )
        })
    }
}

fn append(
    session: &mut Session,
    kind: EventType,
    note: Note,
    context: serde_json::Value,
    screen: &Screen,
) -> Result<()> {
    let entry = &session.entry;
    note.check_writes(&entry.path, &session.shelf.index_path())?;
    let summary = if note.result.as_deref() == Some(STOPPED) {
        "Session stopped."
    } else {
        kind.as_str()
    };
    // Another tool may have stored it unscreened.
    let actor = screen
        .broken_rule(&entry.actor)
        .map_or(entry.actor.as_str(), |_| DEFAULT_ACTOR);
    let event = note.into_event(
        kind,
        [&entry.project_slug, &entry.session_id],
        actor,
        summary,
    );
    session.append(Event {
        task_context: context,
        ..event
    })
}

fn refuse_if_closed(entry: &Entry) -> Result<()> {
    match entry.status.is_open() {
        true => Ok(()),
        false => Err(Problem::new(
            "testing-session-closed",
            format!("{} is {}", entry.session_id, entry.status),
            "Start a new session. Nothing was stored.",
        )),
    }
}

fn view(session: Session, changes: Option<ProjectChanges>) -> SessionView {
    SessionView {
        index_path: session.shelf.index_path(),
        entry: session.entry,
        changes,
        events: None,
        events_total: None,
        events_type: None,
    }
}
