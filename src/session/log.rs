//! events.jsonl, which is a session's truth. Adding to it costs the same at any length.

use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{IoContext, Result, word_enum};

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
    /// Where a last line that has no line break starts.
    unfinished_from: Option<u64>,
    /// That line is a whole event, and lacks only the break.
    unfinished_is_whole: bool,
}

impl Log {
    /// Reads only the end of the file, unless its last event carries no number.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path).doing("read", path)?;
        let length = file.metadata().doing("read", path)?.len();
        let (start, unfinished) = line_ending_at(&mut file, length).doing("read", path)?;
        let mut last = parse(&unfinished);
        let unfinished_is_whole = last.is_some();
        if last.is_none() && start > 0 {
            last = parse(&line_ending_at(&mut file, start - 1).doing("read", path)?.1);
        }
        let count = last.as_ref().and_then(|event| event.sequence);
        let mut log = Self {
            path: path.to_owned(),
            count: count.unwrap_or(0),
            last,
            unfinished_from: (start < length).then_some(start),
            unfinished_is_whole,
        };
        if count.is_none() {
            (log.count, log.last) = log
                .lines()?
                .flatten()
                .fold((0, None), |(count, _), event| (count + 1, Some(event)));
        }
        Ok(log)
    }

    /// Whether a write was cut short. Such an event was never acknowledged.
    pub fn is_torn(&self) -> bool {
        self.unfinished_from.is_some() && !self.unfinished_is_whole
    }

    pub fn append(&mut self, mut event: Event) -> Result<()> {
        event.sequence = Some(self.count + 1);
        let write = || {
            let mut file = OpenOptions::new().append(true).open(&self.path)?;
            if let Some(start) = self.unfinished_from.filter(|_| self.is_torn()) {
                file.set_len(start)?;
            }
            let missing_break = if self.unfinished_is_whole { "\n" } else { "" };
            file.write_all(format!("{missing_break}{}", event.to_line()).as_bytes())
        };
        write().doing("write", &self.path)?;
        (self.count, self.last) = (self.count + 1, Some(event));
        (self.unfinished_from, self.unfinished_is_whole) = (None, false);
        Ok(())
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
    serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)).ok()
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
