//! Reads a ground-truth file into rows of named cells.
//!
//! A spreadsheet's export may use any of several separators, and have titles and notes above its
//! header. So the header is the topmost row that, under some separator, names all the columns that
//! are needed. That settles the separator too.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{Column, bad_table, normalize};
use crate::base::types::{Problem, Result, text};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header is looked for.
const MAX_HEADER_ROW: usize = 20;

pub struct Row {
    pub line: usize,
    /// By normalized column name.
    pub cells: BTreeMap<String, String>,
}

/// A row of a table, before its columns are known.
#[derive(Default)]
struct Record {
    line: usize,
    cells: Vec<String>,
    has_a_stray_quote: bool,
}

impl Record {
    fn checked(self) -> Result<(usize, Vec<String>)> {
        if self.has_a_stray_quote {
            let cause = format!("a quote on line {} is never closed", self.line);
            return Err(bad_table(
                cause,
                "Close it. Within quotes, a quote is written twice.",
            ));
        }
        Ok((self.line, self.cells))
    }
}

/// A table whose first row is its header, under the separator that gives that the most cells.
/// Each cell comes with its column's name, as that is written.
pub fn from_plain_table(source: &str) -> Result<Vec<Vec<(String, String)>>> {
    let width = |separator: &u8| {
        records(source, *separator)
            .next()
            .map(|header| Reverse(header.cells.len()))
    };
    let separator = SEPARATORS.into_iter().min_by_key(width).unwrap_or(b',');
    let mut records = records(source, separator);
    let header = records.next().unwrap_or_default().cells;
    let row = |record: Record| {
        let (line, cells) = record.checked()?;
        if cells.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            let cause = format!("line {line} has more cells than the header");
            return Err(bad_table(
                cause,
                "Put quotes around a cell that holds the separator.",
            ));
        }
        Ok(header.iter().cloned().zip(cells).collect())
    };
    records.map(row).collect()
}

/// Such a quote is no error to the reader: it takes the rows up to the next quote into one cell. A
/// cell that is rightly quoted stands in the source just as it would be written.
fn has_a_stray_quote(source: &str, record: &csv::StringRecord) -> bool {
    let start = record.position().map_or(0, |start| start.byte() as usize);
    let longest = 2 * record.as_slice().len() + 3 * record.len();
    let rest = source[start..].trim_start_matches('\n');
    let written = &rest[..rest.floor_char_boundary(longest)];
    let mut long_cells = record.iter().filter(|cell| cell.contains('\n'));
    let is_quoted = |cell: &str| written.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    long_cells.any(|cell| !is_quoted(cell) && !is_quoted(cell.trim_end_matches(' ')))
}

impl Row {
    /// `None` for an empty cell too.
    pub fn cell(&self, column: &str) -> Option<&str> {
        let cell = self.cells.get(column)?;
        (!cell.is_empty()).then_some(cell)
    }

    pub fn required_cell(&self, column: &str) -> Result<&str> {
        self.cell(column).ok_or_else(|| {
            bad_table(
                format!("line {} has no `{column}`", self.line),
                "Fill it in, or delete the row.",
            )
        })
    }
}

pub(super) fn from_table(source: &str, needed: &[Column]) -> Result<Vec<Row>> {
    let (header_index, separator) = SEPARATORS
        .into_iter()
        .filter_map(|separator| Some((find_header(source, separator, needed)?, separator)))
        .min()
        .ok_or_else(|| no_header(source))?;
    let mut records = records(source, separator).skip(header_index);
    let header = records.next().unwrap_or_default().cells;
    let names = column_names(&header)?;
    let width = names
        .iter()
        .rposition(|name| !name.is_empty())
        .map_or(0, |last| last + 1);
    let mut rows = Vec::new();
    // Files that were joined repeat their header.
    for record in records.filter(|record| record.cells != header) {
        let (line, cells) = record.checked()?;
        if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            let separator = char::from(separator).escape_default();
            return Err(bad_table(
                format!("line {line} has more cells than the header"),
                format!("Put quotes around a cell that holds `{separator}`."),
            ));
        }
        let cells = names.iter().cloned().zip(cells).collect();
        rows.push(Row { line, cells });
    }
    Ok(rows)
}

/// The rows that are not empty, with their cells trimmed.
fn records(source: &str, separator: u8) -> impl Iterator<Item = Record> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(source.as_bytes())
        .into_records()
        .flatten()
        .map(|record| Record {
            line: record.position().map_or(1, |start| line_at(source, start)),
            cells: record.iter().map(|cell| cell.trim().to_owned()).collect(),
            has_a_stray_quote: has_a_stray_quote(source, &record),
        })
        .filter(|record| record.cells.iter().any(|cell| !cell.is_empty()))
}

/// The reader puts a record's start where the last one ended, which is before any empty lines.
fn line_at(source: &str, start: &csv::Position) -> usize {
    let rest = source[start.byte() as usize..].bytes();
    start.line() as usize + rest.take_while(|byte| *byte == b'\n').count()
}

fn find_header(source: &str, separator: u8, needed: &[Column]) -> Option<usize> {
    records(source, separator)
        .take(MAX_HEADER_ROW)
        .position(|record| {
            let names: Vec<_> = record.cells.iter().map(|cell| normalize(cell)).collect();
            needed
                .iter()
                .all(|column| names.iter().any(|name| column.matches(name)))
        })
}

fn no_header(source: &str) -> Problem {
    let widest = SEPARATORS
        .into_iter()
        .flat_map(|separator| records(source, separator).take(3))
        .min_by_key(|record| Reverse(record.cells.len()))
        .unwrap_or_default();
    bad_table(
        format!(
            "no header names an input and a label column. Its widest first row is: {}",
            text::some_of(&widest.cells, 8)
        ),
        "Set `input_column` and `label_column` to the header's names.",
    )
}

fn column_names(header: &[String]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for cell in header {
        let name = normalize(cell);
        if !name.is_empty() && names.contains(&name) {
            let cause = format!("two columns are named `{name}`");
            return Err(bad_table(cause, "Rename one."));
        }
        names.push(name);
    }
    Ok(names)
}

pub fn from_json_lines(source: &str) -> Result<Vec<Row>> {
    let mut objects = serde_json::Deserializer::from_str(source)
        .into_iter::<BTreeMap<String, Option<&RawValue>>>();
    let mut rows = Vec::new();
    let mut line = 1;
    let mut start = 0;
    while let Some(object) = objects.next() {
        let object = object.map_err(|error| {
            bad_table(
                format!("it is not JSON Lines: {error}"),
                "Write one JSON object on each line, and nothing else.",
            )
        })?;
        let end = objects.byte_offset();
        line += source[start..end].matches('\n').count();
        start = end;
        let cells = object
            .into_iter()
            .filter_map(|(name, value)| Some((normalize(&name), json_cell(value?))))
            .collect();
        rows.push(Row { line, cells });
    }
    Ok(rows)
}

/// What is not a string stays as it was typed, so that `1.50` does not become `1.5`.
fn json_cell(value: &RawValue) -> String {
    match serde_json::from_str::<String>(value.get()) {
        Ok(text) => text.trim().to_owned(),
        Err(_) => value.get().to_owned(),
    }
}
