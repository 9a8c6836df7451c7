//! Keeps a child's output in bounded space.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use crate::model::{Secrets, text};

/// How much of each end of one command's output its log keeps.
const LOG_END_BYTES: usize = 1 << 20;
const LAST_OUTPUT_BYTES: usize = 1200;

/// The last `limit` bytes of a stream.
#[derive(Debug, Clone)]
struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    dropped: usize,
}

impl Tail {
    fn new(limit: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            limit,
            dropped: 0,
        }
    }

    fn push(&mut self, bytes: &[u8]) {
        let kept = &bytes[bytes.len().saturating_sub(self.limit)..];
        let excess = (self.bytes.len() + kept.len()).saturating_sub(self.limit);
        self.bytes.drain(..excess);
        self.bytes.extend(kept);
        self.dropped += excess + bytes.len() - kept.len();
    }

    fn write_with_gap(mut self, out: &mut impl Write) -> io::Result<()> {
        if self.dropped > 0 {
            out.write_all(text::gap_note(self.dropped).as_bytes())?;
        }
        out.write_all(self.bytes.make_contiguous())
    }
}

/// Streams the start of the output to disk, and adds its end when the child is done.
pub struct CappedLog {
    file: File,
    head_room: usize,
    tail: Tail,
    last: Tail,
    /// What may turn out to be the start of a secret.
    held: Vec<u8>,
}

impl CappedLog {
    pub fn append_to(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: OpenOptions::new().create(true).append(true).open(path)?,
            head_room: LOG_END_BYTES,
            tail: Tail::new(LOG_END_BYTES),
            last: Tail::new(LAST_OUTPUT_BYTES),
            held: Vec::new(),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let masked = Secrets::own().mask_stream(&mut self.held, bytes);
        self.keep(&masked)
    }

    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (head, rest) = bytes.split_at(bytes.len().min(self.head_room));
        self.head_room -= head.len();
        self.tail.push(rest);
        self.last.push(bytes);
        self.file.write_all(head)
    }

    /// Completes the log, and returns its last whole lines.
    pub fn finish(mut self) -> io::Result<String> {
        let rest = std::mem::take(&mut self.held);
        self.keep(&rest)?;
        self.tail.write_with_gap(&mut self.file)?;
        let last = text::plain(self.last.bytes.make_contiguous());
        let whole_lines = match last.trim_end().split_once('\n') {
            Some((_, rest)) if self.last.dropped > 0 => rest,
            _ => &last,
        };
        Ok(whole_lines.trim().to_owned())
    }
}

/// Both ends of a stream, in memory.
#[derive(Debug, Clone)]
pub struct BothEnds {
    head: Vec<u8>,
    tail: Tail,
}

impl BothEnds {
    pub fn new(limit: usize) -> Self {
        Self {
            head: Vec::new(),
            tail: Tail::new(limit / 2),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.tail.limit - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.push(rest);
    }

    pub fn into_text(mut self) -> String {
        self.tail
            .write_with_gap(&mut self.head)
            .expect("writing to memory cannot fail");
        text::plain(&self.head)
    }
}

/// Cuts a stream into lines. An overlong line loses its middle, since a runner may append a
/// result to output that had no line break.
#[derive(Debug)]
pub struct Lines {
    current: BothEnds,
    limit: usize,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self {
            current: BothEnds::new(limit),
            limit,
        }
    }

    pub fn push(&mut self, bytes: &[u8], mut on_line: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            match piece.strip_suffix(b"\n") {
                Some(end) => {
                    self.current.push(end.strip_suffix(b"\r").unwrap_or(end));
                    on_line(&self.take_unfinished());
                }
                None => self.current.push(piece),
            }
        }
    }

    /// What has arrived since the last line break.
    pub fn take_unfinished(&mut self) -> String {
        std::mem::replace(&mut self.current, BothEnds::new(self.limit)).into_text()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_both_ends_and_counts_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut log = CappedLog::append_to(&path).unwrap();
        log.write(b"start").unwrap();
        log.write(&vec![b'x'; 3 * LOG_END_BYTES]).unwrap();
        log.write(b"\nend\n").unwrap();
        assert_eq!(log.finish().unwrap(), "end");
        let kept = std::fs::read_to_string(path).unwrap();
        assert!(kept.starts_with("start") && kept.ends_with("end\n"));
        assert!(kept.contains(&text::gap_note(LOG_END_BYTES + 10)));
    }

    #[test]
    fn lines_do_not_depend_on_how_the_stream_arrives() {
        let mut lines = Lines::new(100);
        let mut seen = Vec::new();
        for chunk in ["o", "ne\r\n\x1b[31mtwo\x1b[0m\nthr", "ee"] {
            lines.push(chunk.as_bytes(), |line| seen.push(line.to_owned()));
        }
        assert_eq!(seen, ["one", "two"]);
        assert_eq!(lines.take_unfinished(), "three");
    }
}
