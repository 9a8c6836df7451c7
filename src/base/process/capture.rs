//! Keeps a child's log to a bounded size, with secrets masked.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use crate::base::types::{Secrets, Tail};

/// How much of each end of one command's output its log keeps.
const LOG_END_BYTES: usize = 1 << 20;
const LAST_OUTPUT_BYTES: usize = 1200;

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
        Ok(self.last.into_lines())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::types::text;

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
}
