//! Testing sessions: what did the agent do in this trial of a workflow, and did it leave the
//! project untouched?
//!
//! A session lives in files that are meant for commits, and not in the store. Its events are
//! appended to a log (`log`). Its summary (`record`) and the index of its folder (`session_dir`)
//! are derived from that log, and rebuilt when they disagree with it. Text must pass the `privacy`
//! screen before it is written, and a fingerprint from the start shows whether the project changed
//! (`read_only`).

mod log;
mod note;
mod privacy;
mod read_only;
mod record;

mod session_dir;
pub mod tools;
mod validate;

use std::fs::File;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

pub use log::{Event, EventType};
pub use note::Note;
pub use read_only::{ProjectChanges, ReadOnly};
pub use record::{Entry, SessionStatus};
pub use validate::Validation;

use crate::base::types::{IoContext, Problem, ProblemCode, ProjectPath, Result, random_hex, text};
use crate::base::workspace::config::Config;
use crate::base::workspace::{Workspace, replace_file};
use privacy::Screen;
use record::{EVENTS, NOTES, STOPPED, Session};
use session_dir::SessionDir;

const DEFAULT_ACTOR: &str = "testing-session";

/// Captured state, and nothing else.
#[derive(Serialize, JsonSchema)]
pub struct SessionView {
    #[serde(flatten)]
    pub entry: Entry,
    pub index_path: ProjectPath,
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
        if let Some(slug) = slug {
            session_dir::check_slug(slug)?;
        }
        Ok(Self { workspace, slug })
    }

    pub fn start(&self, id: Option<&str>, goal: &str, note: Note) -> Result<SessionView> {
        let screen = self.screen()?;
        let slug = match self.slug {
            Some(slug) => slug.to_owned(),
            None => session_dir::default_slug(self.workspace),
        };
        let id = match id {
            Some(id) => {
                screen.check("session", id)?;
                session_dir::check_id(id)?;
                id.to_owned()
            }
            None => new_id(&slug),
        };
        screen.check("project", &slug)?;
        note::check_text(&screen, "goal", goal)?;
        let note = note.screened(&screen)?;
        let dir = SessionDir::of(self.workspace, &slug)?;
        let path = dir.path_of(&id);
        note.check_writes(&path, &dir.index_path())?;
        // An index from a newer release refuses the call before anything is written.
        dir.read_index()?;
        if SessionDir::all(self.workspace, None)
            .iter()
            .any(|dir| dir.holds(&id))
        {
            return Err(id_taken(&id));
        }

        let started = Event {
            result_status: "active".to_owned(),
            task_context: json!({"goal": goal}),
            sequence: Some(1),
            ..note.into_event(
                EventType::Started,
                &slug,
                &id,
                DEFAULT_ACTOR,
                "Session started.",
            )
        };
        read_only::take_fingerprint(self.workspace, &path, &started.timestamp)?;
        let session = create_files(&dir, &started, goal)?;
        let unchanged = ProjectChanges {
            read_only: ReadOnly::Held,
            ..ProjectChanges::default()
        };
        Ok(view(session, Some(unchanged)))
    }

    /// `context` is what the server knows of the event, such as a run's id.
    pub fn log(
        &self,
        id: Option<&str>,
        kind: EventType,
        note: Note,
        context: Value,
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

    pub fn stop(&self, id: Option<&str>, note: Note) -> Result<SessionView> {
        // A session that broke the config must still be able to record that.
        let screen = self.screen().unwrap_or_default();
        let note = Note {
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

    /// With `page`, the view also has that range of the events, or of the events of type `kind`.
    pub fn status(
        &self,
        id: Option<&str>,
        page: Option<Range<usize>>,
        kind: Option<EventType>,
    ) -> Result<SessionView> {
        let (mut session, lock) = self.find(id)?;
        session.write_derived_files()?;
        drop(lock);
        let listed = page.map(|page| session.log.page(page, kind)).transpose()?;
        let (events, events_total) = listed.unzip();
        let changes = self.changes(&session);
        Ok(SessionView {
            events,
            events_total,
            events_type: kind,
            ..view(session, Some(changes))
        })
    }

    /// Refuses unless this session exists and is open.
    pub fn require_open(&self, id: &str) -> Result<()> {
        let (session, _lock) = self.find(Some(id))?;
        refuse_if_closed(&session.entry)
    }

    /// Oldest first, from their own files.
    pub fn list(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = SessionDir::all(self.workspace, self.slug)
            .iter()
            .flat_map(SessionDir::entries)
            .collect();
        entries.retain(|entry| self.slug.is_none_or(|slug| slug == entry.project_slug));
        entries.sort_by(|a, b| a.started_at.cmp(&b.started_at));
        entries
    }

    pub fn validate(&self) -> Result<Validation> {
        Validation::of(&SessionDir::all(self.workspace, self.slug), &self.screen()?)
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
        let id = match id {
            Some(id) => id.to_owned(),
            None => self.default_id()?,
        };
        session_dir::check_id(&id)?;
        let dir = SessionDir::all(self.workspace, self.slug)
            .into_iter()
            .find(|dir| dir.holds(&id));
        let dir = dir.ok_or_else(|| {
            Problem::new(
                ProblemCode::TestingSessionUnknown,
                "no session has that id",
                "Pass the `session_id` that start gave. project_status lists open sessions.",
            )
        })?;
        let lock = dir.lock()?;
        let session = Session::load(&dir, &id)?;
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
                ProblemCode::TestingSessionUnknown,
                "no session has been started here",
                "Call testing_session with action start.",
            )
        })
    }
}

fn new_id(slug: &str) -> String {
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    format!("{slug:.70}-{time}-{}", random_hex(3))
}

fn id_taken(id: &str) -> Problem {
    Problem::new(
        ProblemCode::TestingSessionExists,
        format!("there already is a session {id}"),
        "Leave `session` out to have an id made.",
    )
}

/// Writes a new session's folder. Its log opens with `started`, and the event for the fingerprint.
fn create_files(dir: &SessionDir, started: &Event, goal: &str) -> Result<Session> {
    let id = &started.session_id;
    let slug = &started.project_slug;
    let mut preloaded = Note::default().into_event(
        EventType::PreloadComplete,
        slug,
        id,
        &started.actor,
        "Project fingerprinted.",
    );
    preloaded.sequence = Some(2);
    std::fs::create_dir_all(&dir.folder).doing("create", &dir.folder)?;
    let _lock = dir.lock()?;
    let folder = dir.folder.join(id);
    std::fs::create_dir(&folder).map_err(|_| id_taken(id))?;
    let goal = if goal.is_empty() {
        "(none)".to_owned()
    } else {
        text::markdown(goal)
    };
    let notes = format!(
        "# Testing Session {id}\n\nProject: {slug}\nStatus: active\nStarted: {}\nGoal: {goal}\n\n\
        This header is from the start. session.json has the current status.\n",
        started.timestamp
    );
    replace_file(&folder.join(NOTES), notes.as_bytes())?;
    let events = started.to_line() + &preloaded.to_line();
    replace_file(&folder.join(EVENTS), events.as_bytes())?;
    let mut session = Session::load(dir, id)?;
    session.write_derived_files()?;
    Ok(session)
}

fn append(
    session: &mut Session,
    kind: EventType,
    note: Note,
    context: Value,
    screen: &Screen,
) -> Result<()> {
    let entry = &session.entry;
    note.check_writes(&entry.path, &session.dir.index_path())?;
    let summary = if note.result.as_deref() == Some(STOPPED) {
        "Session stopped."
    } else {
        kind.as_str()
    };
    // Another tool may have stored the session's actor unscreened.
    let actor = match screen.broken_rule(&entry.actor) {
        Some(_) => DEFAULT_ACTOR,
        None => &entry.actor,
    };
    let event = note.into_event(kind, &entry.project_slug, &entry.session_id, actor, summary);
    session.append(Event {
        task_context: context,
        ..event
    })
}

fn refuse_if_closed(entry: &Entry) -> Result<()> {
    if entry.status.is_open() {
        return Ok(());
    }
    Err(Problem::new(
        ProblemCode::TestingSessionClosed,
        format!("{} is {}", entry.session_id, entry.status),
        "Start a new session. Nothing was stored.",
    ))
}

fn view(session: Session, changes: Option<ProjectChanges>) -> SessionView {
    SessionView {
        index_path: session.dir.index_path(),
        entry: session.entry,
        changes,
        events: None,
        events_total: None,
        events_type: None,
    }
}
