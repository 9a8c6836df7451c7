//! Shortens long strings before the JSON parser sees them, since it holds each one whole.

use std::io::{self, Read};

const KEPT_BYTES: usize = 32 * 1024;

pub struct CappedJson<R> {
    source: R,
    /// The length so far of the string that is open.
    string_bytes: Option<usize>,
    escape: Escape,
    /// The rest of the open string is being dropped.
    is_cut: bool,
}

/// How far into an escape the string is. A cut never falls inside one.
#[derive(Clone, Copy)]
enum Escape {
    Outside,
    AfterBackslash,
    /// In `\uXXXX`, with this many digits still to come.
    Digits(u8),
}

impl<R> CappedJson<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            string_bytes: None,
            escape: Escape::Outside,
            is_cut: false,
        }
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let Some(length) = &mut self.string_bytes else {
            self.string_bytes = (byte == b'"').then_some(0);
            return true;
        };
        *length += 1;
        match (self.escape, byte) {
            (Escape::Outside, b'"') => {
                self.string_bytes = None;
                self.is_cut = false;
            }
            (Escape::Outside, b'\\') => self.escape = Escape::AfterBackslash,
            (Escape::Outside, _) => self.is_cut |= may_cut_before(byte, *length),
            (Escape::AfterBackslash, b'u') => self.escape = Escape::Digits(4),
            (Escape::AfterBackslash | Escape::Digits(1), _) => self.escape = Escape::Outside,
            (Escape::Digits(left), _) => self.escape = Escape::Digits(left - 1),
        }
        !self.is_cut
    }
}

/// A cut falls before an ASCII character, so that none is split, surrogate pairs included. In text
/// that goes on without any, it falls before the first byte of a UTF-8 sequence.
fn may_cut_before(byte: u8, length: usize) -> bool {
    let starts_a_sequence = byte >= 0xC0;
    length > KEPT_BYTES && byte.is_ascii() || length > 2 * KEPT_BYTES && starts_a_sequence
}

impl<R: Read> Read for CappedJson<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.source.read(buffer)?;
            let mut kept = 0;
            for at in 0..read {
                let byte = buffer[at];
                if self.keeps(byte) {
                    // Raw control characters are not JSON, and some runners write them.
                    buffer[kept] = if byte < b' ' { b' ' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
