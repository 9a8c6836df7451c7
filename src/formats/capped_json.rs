//! Shortens long strings before the JSON parser sees them, since it holds each one whole.

use std::io::{self, Read};

const KEPT_BYTES: usize = 32 * 1024;

pub struct CappedJson<R> {
    source: R,
    /// The length so far of the string that is open.
    string: Option<usize>,
    /// Bytes of an escape that are still to come. A cut never falls inside one.
    escape: u8,
    is_cut: bool,
}

impl<R> CappedJson<R> {
    pub fn new(source: R) -> Self {
        Self {
            source,
            string: None,
            escape: 0,
            is_cut: false,
        }
    }

    fn keeps(&mut self, byte: u8) -> bool {
        let Some(length) = &mut self.string else {
            self.string = (byte == b'"').then_some(0);
            return true;
        };
        *length += 1;
        match (self.escape, byte) {
            (0, b'"') => {
                (self.string, self.is_cut) = (None, false);
                return true;
            }
            (0, b'\\') => self.escape = u8::MAX,
            // Cut before an ASCII character, so that none is split, surrogate pairs included.
            (0, _) => {
                self.is_cut |= *length > KEPT_BYTES && byte.is_ascii()
                    || *length > 2 * KEPT_BYTES && byte >= 0xC0
            }
            (u8::MAX, b'u') => self.escape = 4,
            (u8::MAX, _) => self.escape = 0,
            _ => self.escape -= 1,
        }
        !self.is_cut
    }
}

impl<R: Read> Read for CappedJson<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.source.read(buffer)?, 0);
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
