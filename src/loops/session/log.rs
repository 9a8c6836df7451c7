//! events.jsonl, the log from which all else about a session is derived.
//!
//! Each event carries its number, so the last line alone tells the count and the status, and an
//! append costs the same at any length. A last line with no line break is either a whole event, as
//! an editor leaves it, or a write that was cut short. The next append completes the one and
//! removes the other.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::types::{IoContext, Result, text, word_enum};

word_enum!(EventType {
    Started = "started",
    PreloadComplete = "preload_complete",
    Decision = "decision",
    ToolRun = "tool_run",
    ArtifactRead = "artifact_read",
    Finding = "finding",
    Blocked = "blocked",
    Completed = "completed",
});

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub timestamp: String,
    #[serde(rename = "type")]
    pub kind: EventType,
    #[serde(default)]
    pub actor: String,
    pub session_id: String,
    pub project_slug: String,
    #[serde(default)]
    pub task_context: serde_json::Value,
    #[serde(default)]
    pub files_read: Vec<String>,
    #[serde(default)]
    pub files_written: Vec<String>,
    #[serde(default)]
    pub tool_summary: String,
    #[serde(default)]
    pub result_status: String,
    #[serde(default)]
    pub rationale: String,
    /// Its place in the log, from 1. Events written by other tools have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_version: Option<u32>,
}

impl Event {
    pub fn to_line(&self) -> String {
        format!("{}\n", serde_json::json!(self))
    }
}

pub struct Log {
    path: PathBuf,
    pub count: usize,
    pub last: Option<Event>,
    ending: Ending,
}

/// How the file ends.
#[derive(Clone, Copy)]
enum Ending {
    /// With a line break, or empty.
    Clean,
    /// With a whole event that lacks its line break.
    MissingBreak,
    /// With part of an event, which starts at this offset.
    Torn(u64),
}

impl Log {
    /// Reads only the end of the file, unless its last event carries no number.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).doing("read", path)?;
        let length = file.metadata().doing("read", path)?.len();
        let (start, unfinished) = line_ending_at(&mut file, length).doing("read", path)?;
        let mut last = parse(&unfinished);
        let ending = if start == length {
            Ending::Clean
        } else if last.is_some() {
            Ending::MissingBreak
        } else {
            Ending::Torn(start)
        };
        if last.is_none() && start > 0 {
            let (_, line) = line_ending_at(&mut file, start - 1).doing("read", path)?;
            last = parse(&line);
        }
        let mut log = Self {
            path: path.to_owned(),
            count: 0,
            last: None,
            ending,
        };
        if let Some(sequence) = last.as_ref().and_then(|event| event.sequence) {
            log.count = sequence;
            log.last = last;
        } else {
            for event in log.lines()?.flatten() {
                log.count += 1;
                log.last = Some(event);
            }
        }
        Ok(log)
    }

    /// Whether a write was cut short. Such an event was never acknowledged.
    pub fn is_torn(&self) -> bool {
        matches!(self.ending, Ending::Torn(_))
    }

    pub fn append(&mut self, mut event: Event) -> Result<()> {
        event.sequence = Some(self.count + 1);
        self.write_line(event.to_line())
            .doing("write", &self.path)?;
        self.count += 1;
        self.last = Some(event);
        self.ending = Ending::Clean;
        Ok(())
    }

    fn write_line(&self, mut line: String) -> io::Result<()> {
        let mut file = OpenOptions::new().append(true).open(&self.path)?;
        match self.ending {
            Ending::Clean => {}
            Ending::MissingBreak => line.insert(0, '\n'),
            Ending::Torn(start) => file.set_len(start)?,
        }
        file.write_all(line.as_bytes())
    }

    /// A range of the events, or of those of one type, and how many of them there are in all.
    pub fn page(
        &self,
        range: Range<usize>,
        kind: Option<EventType>,
    ) -> Result<(Vec<Event>, usize)> {
        let mut events = Vec::new();
        let mut total = 0;
        for event in self.lines()?.flatten() {
            if kind.is_some_and(|kind| kind != event.kind) {
                continue;
            }
            if range.contains(&total) {
                events.push(event);
            }
            total += 1;
        }
        Ok((events, total))
    }

    /// Each line that is not blank: its event, or `None` where it has none.
    pub fn lines(&self) -> Result<impl Iterator<Item = Option<Event>> + use<>> {
        let lines = BufReader::new(File::open(&self.path).doing("read", &self.path)?).split(b'\n');
        Ok(lines
            .map_while(io::Result::ok)
            .filter(|line| !line.trim_ascii().is_empty())
            .map(|line| parse(&line)))
    }
}

fn parse(line: &[u8]) -> Option<Event> {
    // The log is split and appended to as UTF-8, so a line in another encoding counts as damaged.
    str::from_utf8(line).ok()?;
    serde_json::from_str(&text::decode(line)).ok()
}

/// The bytes between `end` and the line break before it, and where they start.
fn line_ending_at(file: &mut File, end: u64) -> io::Result<(u64, Vec<u8>)> {
    let mut window = 2048;
    loop {
        let from = end.saturating_sub(window);
        let mut bytes = vec![0; (end - from) as usize];
        file.seek(SeekFrom::Start(from))?;
        file.read_exact(&mut bytes)?;
        match memchr::memrchr(b'\n', &bytes) {
            Some(at) => return Ok((from + at as u64 + 1, bytes.split_off(at + 1))),
            None if from == 0 => return Ok((0, bytes)),
            None => window *= 8,
        }
    }
}
