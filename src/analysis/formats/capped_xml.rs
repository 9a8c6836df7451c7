//! Shortens long text before the XML parser sees it, since the parser holds each text, CDATA
//! section and attribute whole, and one of them can be most of a very large file.
//!
//! A small state machine follows where each of those begins and ends. It passes the markup through,
//! and drops what a text has beyond the limit, so the output is well formed if the input was.

use std::io::{self, BufRead, Read};

/// Bytes kept of one text, section, comment or attribute value.
const KEPT_BYTES: usize = 32 * 1024;
const MAX_TAG_BYTES: usize = 1 << 20;
const CDATA_OPENING: &[u8] = b"<![CDATA[";
const COMMENT_OPENING: &[u8] = b"<!--";

#[derive(Clone, Copy)]
enum State {
    Text,
    /// After `<`, until it is clear what was opened.
    Opening,
    Tag,
    Quoted(u8),
    /// In CDATA or a comment, which ends with this byte twice and `>`.
    Section(u8),
}

pub struct CappedXml<R> {
    source: R,
    filter: Filter,
    /// How much of the filter's output has been consumed.
    handed_over: usize,
}

struct Filter {
    state: State,
    output: Vec<u8>,
    /// The bytes since `<`, in the state `Opening`.
    opening: Vec<u8>,
    /// What the current text may still add.
    room: usize,
    was_cut: bool,
    tag_bytes: usize,
    /// The latest bytes of a section, since its end may be split between two reads.
    last_two: [u8; 2],
}

impl<R: BufRead> CappedXml<R> {
    pub fn new(source: R) -> Self {
        let filter = Filter {
            state: State::Text,
            output: Vec::new(),
            opening: Vec::new(),
            room: KEPT_BYTES,
            was_cut: false,
            tag_bytes: 0,
            last_two: [0; 2],
        };
        Self {
            source,
            filter,
            handed_over: 0,
        }
    }
}

impl<R: BufRead> BufRead for CappedXml<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.handed_over == self.filter.output.len() {
            self.filter.output.clear();
            self.handed_over = 0;
            let mut chunk = self.source.fill_buf()?;
            let length = chunk.len();
            if length == 0 {
                break;
            }
            while !chunk.is_empty() {
                chunk = &chunk[self.filter.advance(chunk)?..];
            }
            self.source.consume(length);
        }
        Ok(&self.filter.output[self.handed_over..])
    }

    fn consume(&mut self, amount: usize) {
        self.handed_over += amount;
    }
}

impl<R: BufRead> Read for CappedXml<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

impl Filter {
    /// Handles the start of `input`, and returns how many bytes that was.
    fn advance(&mut self, input: &[u8]) -> io::Result<usize> {
        match self.state {
            State::Text => Ok(self.keep_until(input, b'<', State::Opening)),
            State::Quoted(quote) => Ok(self.keep_until(input, quote, State::Tag)),
            State::Opening => self.open(input[0]),
            State::Tag => self.copy_tag(input),
            State::Section(closer) => Ok(self.keep_section(input, closer)),
        }
    }

    fn enter(&mut self, state: State) {
        self.state = state;
        self.room = KEPT_BYTES;
        self.was_cut = false;
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.was_cut {
            return;
        }
        let fits = bytes.len().min(self.room);
        let rest_of_character = bytes[fits..]
            .iter()
            .take_while(|&&byte| is_utf8_continuation(byte))
            .count();
        self.output
            .extend_from_slice(&bytes[..fits + rest_of_character]);
        self.room -= fits;
        self.was_cut = fits + rest_of_character < bytes.len();
    }

    fn keep_until(&mut self, input: &[u8], end: u8, next: State) -> usize {
        let Some(at) = memchr::memchr(end, input) else {
            self.keep(input);
            return input.len();
        };
        self.keep(&input[..at]);
        self.output.push(end);
        if let State::Opening = next {
            self.opening.clear();
            self.opening.push(end);
            self.tag_bytes = 0;
        } else {
            self.tag_bytes += KEPT_BYTES - self.room;
        }
        self.enter(next);
        at + 1
    }

    fn open(&mut self, byte: u8) -> io::Result<usize> {
        if self.opening.len() == 1 && byte != b'!' {
            self.enter(State::Tag);
            return Ok(0);
        }
        self.opening.push(byte);
        self.output.push(byte);
        self.last_two = [0; 2];
        match self.opening.as_slice() {
            CDATA_OPENING => self.enter(State::Section(b']')),
            COMMENT_OPENING => self.enter(State::Section(b'-')),
            begun if CDATA_OPENING.starts_with(begun) || COMMENT_OPENING.starts_with(begun) => {}
            _ => return Err(io::Error::other("it has a DTD, which reports may not have")),
        }
        Ok(1)
    }

    fn copy_tag(&mut self, input: &[u8]) -> io::Result<usize> {
        let end = input
            .iter()
            .position(|byte| matches!(byte, b'>' | b'"' | b'\''));
        let length = end.map_or(input.len(), |at| at + 1);
        self.tag_bytes += length;
        if self.tag_bytes > MAX_TAG_BYTES {
            return Err(io::Error::other("it has a tag of more than 1 MiB"));
        }
        self.output.extend_from_slice(&input[..length]);
        match end.map(|at| input[at]) {
            Some(b'>') => self.enter(State::Text),
            Some(quote) => self.enter(State::Quoted(quote)),
            None => {}
        }
        Ok(length)
    }

    fn keep_section(&mut self, input: &[u8], closer: u8) -> usize {
        let end = memchr::memchr(b'>', input);
        let body = &input[..end.unwrap_or(input.len())];
        self.keep(body);
        for &byte in &body[body.len().saturating_sub(2)..] {
            self.last_two = [self.last_two[1], byte];
        }
        if end.is_none() {
            return input.len();
        }
        if self.last_two == [closer; 2] {
            if self.was_cut {
                self.output.extend_from_slice(&[closer; 2]);
            }
            self.output.push(b'>');
            self.enter(State::Text);
        } else {
            self.keep(b">");
            self.last_two = [0; 2];
        }
        body.len() + 1
    }
}

fn is_utf8_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capped(xml: &str, chunk: usize) -> String {
        let source = io::BufReader::with_capacity(chunk, xml.as_bytes());
        io::read_to_string(CappedXml::new(source)).unwrap()
    }

    #[test]
    fn short_documents_pass_unchanged_however_they_arrive() {
        let xml = r#"<?xml version="1.0"?><a b='x>"y'><!-- <c> -->é &lt;<![CDATA[ ]> <d> ]]]></a>"#;
        for chunk in 1..20 {
            assert_eq!(capped(xml, chunk), xml);
        }
    }

    #[test]
    fn long_runs_are_cut_between_characters_and_stay_well_formed() {
        let document = |text: &str| format!("<a b=\"{text}\">{text}<![CDATA[{text}]]><c/></a>");
        let kept = "€".repeat(KEPT_BYTES.div_ceil(3));
        for chunk in [1, 7, 8192] {
            assert_eq!(
                capped(&document(&"€".repeat(KEPT_BYTES)), chunk),
                document(&kept)
            );
        }
    }
}
