//! Reads a report that is made of lines.
//!
//! TAP and go's JSON both allow lines of other output, so a result that was not decoded properly
//! would be passed over as noise. A report with such a part, as when files in two encodings were
//! joined, is therefore refused as a whole.

use std::io::BufRead;

use super::{Fault, NOT_ONE_TEXT, is_undecoded_tail};
use crate::base::types::{Lines, Result};

const MAX_LINE_BYTES: usize = 256 * 1024;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Hands over each line, in bounded memory. LF, CR LF and a lone CR all end a line.
pub fn for_each_line(
    mut source: impl BufRead,
    mut take: impl FnMut(&str) -> Result<()>,
) -> Result<Fault> {
    let mut lines = Lines::new(MAX_LINE_BYTES);
    let mut is_text = true;
    loop {
        let chunk = match source.fill_buf() {
            Ok(chunk) => chunk,
            Err(error) => return Ok(Some(error.to_string())),
        };
        let length = chunk.len();
        let mut complete = Vec::new();
        lines.push(chunk, |line| complete.push(line.to_owned()));
        source.consume(length);
        let is_at_end = length == 0;
        if is_at_end {
            let tail = lines.take_unfinished();
            is_text &= !is_undecoded_tail(&tail);
            complete.push(tail);
        }
        for line in complete.iter().flat_map(|line| line.split('\r')) {
            is_text &= !line.contains('\0') && !line.starts_with(BYTE_ORDER_MARK);
            take(line)?;
        }
        if is_at_end {
            return Ok((!is_text).then(|| NOT_ONE_TEXT.to_owned()));
        }
    }
}
