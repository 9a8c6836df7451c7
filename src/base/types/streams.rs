//! Holds a stream of any length in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Write};

use super::text;

/// The last `limit` bytes of a stream.
#[derive(Debug, Clone)]
pub struct Tail {
    bytes: VecDeque<u8>,
    limit: usize,
    dropped: usize,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self {
            bytes: VecDeque::new(),
            limit,
            dropped: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let kept = &bytes[bytes.len().saturating_sub(self.limit)..];
        let excess = (self.bytes.len() + kept.len()).saturating_sub(self.limit);
        self.bytes.drain(..excess);
        self.bytes.extend(kept);
        self.dropped += excess + bytes.len() - kept.len();
    }

    /// The whole lines that it holds, as text.
    pub fn into_lines(mut self) -> String {
        let text = text::plain(self.bytes.make_contiguous());
        let whole_lines = match text.trim_end().split_once('\n') {
            Some((_, rest)) if self.dropped > 0 => rest,
            _ => &text,
        };
        whole_lines.trim().to_owned()
    }

    pub fn write_with_gap(mut self, out: &mut impl Write) -> io::Result<()> {
        if self.dropped > 0 {
            out.write_all(text::gap_note(self.dropped).as_bytes())?;
        }
        out.write_all(self.bytes.make_contiguous())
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
