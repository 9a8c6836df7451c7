//! Inputs and their labels from CSV, TSV or JSON Lines, as people save them.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::definition::{Input, Scenario};
use crate::model::{Problem, Result, digest, text};
use crate::workspace::{Workspace, read_text};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How far down a header is looked for, under titles and notes.
const HEADER_ROWS: usize = 20;
const INPUT_NAMES: &[&str] = &["input", "question", "prompt", "query"];
const LABEL_NAMES: &[&str] = &["expected", "label", "answer", "ground_truth"];

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GroundTruth {
    /// From the scenario's folder, or else from the project root.
    pub file: String,
    /// Default: the column named input, question, prompt or query.
    pub input_column: Option<String>,
    /// Default: the column named expected, label, answer or ground_truth.
    pub label_column: Option<String>,
    /// Default: split.
    pub split_column: Option<String>,
    /// Take only the rows of this split.
    pub split: Option<String>,
    /// Take this many rows, chosen by `seed`.
    pub sample: Option<usize>,
    /// Default 42.
    pub seed: Option<u64>,
}

/// A row's line, and its cells by plain column name.
type Row = (u64, BTreeMap<String, String>);
/// A cause and a remedy.
type Fault = (String, String);

fn plain(name: &str) -> String {
    name.trim()
        .trim_start_matches('#')
        .trim()
        .to_lowercase()
        .split([' ', '-', '_', '\u{a0}'])
        .collect::<Vec<_>>()
        .join("_")
}

impl GroundTruth {
    pub fn inputs(&self, workspace: &Workspace, scenario: &Scenario) -> Result<Vec<Input>> {
        let beside = scenario.path(&self.file);
        let name = workspace.confine(
            "ground_truth.file",
            if workspace.root().join(&beside).exists() {
                &beside
            } else {
                &self.file
            },
        )?;
        let source = read_text(&workspace.root().join(&name), &name)?;
        self.read(&source).map_err(|(cause, remedy)| {
            Problem::new("bad-ground-truth", format!("{name}: {cause}"), remedy)
        })
    }

    pub fn read(&self, source: &str) -> Result<Vec<Input>, Fault> {
        let rows = if self.file.ends_with(".jsonl") || source.trim_start().starts_with('{') {
            json_rows(source)?
        } else {
            self.table_rows(source)?
        };
        let columns: BTreeSet<_> = rows
            .iter()
            .flat_map(|(_, cells)| cells.keys().cloned())
            .collect();
        let input_column = column(&columns, "input_column", &self.input_column, INPUT_NAMES)?;
        let label_column = column(&columns, "label_column", &self.label_column, LABEL_NAMES)?;
        let split = match &self.split {
            Some(split) => Some((
                plain(split),
                column(&columns, "split_column", &self.split_column, &["split"])?,
            )),
            None => None,
        };
        let (mut inputs, mut taken, mut splits) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (line, cells) in &rows {
            let cell = |name: &str| cells.get(name).filter(|cell| !cell.is_empty()).cloned();
            let filled = |name: &str| {
                cell(name).ok_or_else(|| {
                    (
                        format!("line {line} has no `{name}`"),
                        "Fill it in, or delete the row.".to_owned(),
                    )
                })
            };
            if let Some((wanted, column)) = &split {
                let its = plain(&filled(column)?);
                splits.insert(its.clone());
                let is_a_slip = wanted.len() > 3
                    && strsim::damerau_levenshtein(&its, wanted) == 1
                    && !its.contains(|c: char| c.is_ascii_digit());
                if is_a_slip {
                    return Err((
                        format!("line {line} has the split `{its}`"),
                        format!("Did you mean `{wanted}`? Correct it."),
                    ));
                }
                if its != *wanted {
                    continue;
                }
            }
            let (input, expected) = (Some(filled(&input_column)?), Some(filled(&label_column)?));
            let id = cell("id")
                .filter(|_| input_column != "id")
                .unwrap_or_default();
            inputs.push(
                Input {
                    id,
                    input,
                    expected,
                    persona: cell("persona"),
                    ..Input::default()
                }
                .identified(&mut taken),
            );
        }
        if inputs.is_empty() {
            let splits = text::some_of(&Vec::from_iter(splits), 10);
            return Err((
                format!(
                    "no row is in the split `{}`",
                    self.split.as_deref().unwrap_or_default()
                ),
                format!("It has: {splits}."),
            ));
        }
        // A hash orders the rows alike on every machine, and a new row displaces at most one other.
        let rank = |input: &Input| digest([&self.seed.unwrap_or(42).to_string(), &input.id]);
        let ranks: BTreeSet<_> = inputs.iter().map(rank).collect();
        let chosen: BTreeSet<_> = ranks
            .into_iter()
            .take(self.sample.unwrap_or(usize::MAX))
            .collect();
        inputs.retain(|input| chosen.contains(&rank(input)));
        Ok(inputs)
    }

    fn table_rows(&self, source: &str) -> Result<Vec<Row>, Fault> {
        let records = |separator| {
            let reader = csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .from_reader(source.as_bytes());
            let cells = |record: csv::StringRecord| {
                // A record starts where the last one ended, before any empty lines.
                let at = record
                    .position()
                    .map_or((1, 0), |at| (at.line(), at.byte() as usize));
                let line = at.0
                    + source[at.1..]
                        .bytes()
                        .take_while(|byte| *byte == b'\n')
                        .count() as u64;
                (
                    line,
                    record
                        .iter()
                        .map(|cell| cell.trim().to_owned())
                        .collect::<Vec<_>>(),
                )
            };
            reader
                .into_records()
                .flatten()
                .map(cells)
                .filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty()))
        };
        let is_header = |cells: &[String]| {
            let has = |given: &Option<String>, usual: &[&str]| {
                cells.iter().map(|cell| plain(cell)).any(|name| {
                    given
                        .as_ref()
                        .map_or(usual.contains(&name.as_str()), |it| plain(it) == name)
                })
            };
            has(&self.input_column, INPUT_NAMES) && has(&self.label_column, LABEL_NAMES)
        };
        let header_at = |separator| {
            Some((
                records(separator)
                    .take(HEADER_ROWS)
                    .position(|(_, cells)| is_header(&cells))?,
                separator,
            ))
        };
        let Some((at, separator)) = SEPARATORS.into_iter().filter_map(header_at).min() else {
            let widest = SEPARATORS
                .into_iter()
                .flat_map(|it| records(it).take(3))
                .min_by_key(|(_, cells)| std::cmp::Reverse(cells.len()));
            let cause = format!(
                "no header names an input and a label column. Its widest first row is: {}",
                text::some_of(&widest.unwrap_or_default().1, 8)
            );
            return Err((
                cause,
                "Set `input_column` and `label_column` to the header's names.".to_owned(),
            ));
        };
        let mut records = records(separator).skip(at);
        let header = records.next().unwrap_or_default().1;
        let names: Vec<_> = header.iter().map(|name| plain(name)).collect();
        if let Some((_, twice)) = names
            .iter()
            .enumerate()
            .find(|(at, name)| !name.is_empty() && names[..*at].contains(name))
        {
            return Err((
                format!("two columns are named `{twice}`"),
                "Rename one.".to_owned(),
            ));
        }
        let width = names
            .iter()
            .rposition(|name| !name.is_empty())
            .map_or(0, |last| last + 1);
        let mut rows = Vec::new();
        for (line, cells) in records.filter(|(_, cells)| *cells != header) {
            if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                let remedy = format!(
                    "Put quotes around a cell that holds `{}`.",
                    char::from(separator).escape_default()
                );
                return Err((
                    format!("line {line} has more cells than the header"),
                    remedy,
                ));
            }
            rows.push((line, names.iter().cloned().zip(cells).collect()));
        }
        // A quote that is never closed takes all later rows into one cell.
        let last = rows.last().filter(|(_, cells): &&Row| {
            cells.values().any(|it| it.contains('\n')) && !source.trim_end().ends_with('"')
        });
        match last.filter(|_| source.matches('"').count() % 2 == 1) {
            Some((line, _)) => Err((
                format!("a quote on line {line} is never closed"),
                "Close it.".to_owned(),
            )),
            None => Ok(rows),
        }
    }
}

fn json_rows(source: &str) -> Result<Vec<Row>, Fault> {
    // A number stays as it was typed.
    let cell = |raw: &RawValue| {
        serde_json::from_str::<String>(raw.get())
            .map_or_else(|_| raw.get().to_owned(), |text| text.trim().to_owned())
    };
    let mut objects = serde_json::Deserializer::from_str(source)
        .into_iter::<BTreeMap<String, Option<&RawValue>>>();
    let (mut rows, mut line) = (Vec::new(), 1);
    loop {
        let start = objects.byte_offset();
        let Some(object) = objects.next() else {
            return Ok(rows);
        };
        let remedy = "Write one JSON object on each line, and nothing else.".to_owned();
        let object = object.map_err(|error| (format!("it is not JSON Lines: {error}"), remedy))?;
        line += source[start..objects.byte_offset()].matches('\n').count() as u64;
        rows.push((
            line,
            object
                .into_iter()
                .filter_map(|(name, raw)| Some((plain(&name), cell(raw?))))
                .collect(),
        ));
    }
}

fn column(
    columns: &BTreeSet<String>,
    key: &str,
    given: &Option<String>,
    usual: &[&str],
) -> Result<String, Fault> {
    let fits = |name: &&String| {
        given
            .as_ref()
            .map_or(usual.contains(&name.as_str()), |given| {
                plain(given) == **name
            })
    };
    let remedy = format!(
        "Set `{key}` to one of: {}.",
        text::some_of(&Vec::from_iter(columns), 12)
    );
    match columns.iter().filter(fits).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] if columns.is_empty() => Err(("it has no rows".to_owned(), "Add some.".to_owned())),
        [] => Err((
            format!(
                "it has no column `{}`",
                given.as_deref().unwrap_or(usual[0])
            ),
            remedy,
        )),
        [one, other, ..] => Err((
            format!(
                "both `{one}` and `{other}` could be the {}",
                key.replace('_', " ")
            ),
            remedy,
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(source: &str) -> Result<Vec<String>, String> {
        let inputs = GroundTruth::default()
            .read(source)
            .map_err(|(cause, _)| cause)?;
        Ok(inputs
            .into_iter()
            .map(|it| format!("{}={}", it.input.unwrap(), it.expected.unwrap()))
            .collect())
    }

    #[test]
    fn a_table_reads_alike_however_it_was_saved() {
        for source in [
            "input,label\n\"a, b\",1\nc,2",
            "sep=;\nRefunds; May\n\n Question ;LABEL;;\na, b;1;;\n;;;\nc; 2;;\n",
            "\tinput\tlabel\n0\ta, b\t1\n\tinput\tlabel\n1\tc\t2\n",
            "{\"Input\": \"a, b\", \"label\": 1}\n\n{\"input\": \"c\", \"label\": \"2\"}\n",
        ] {
            assert_eq!(pairs(source).unwrap(), ["a, b=1", "c=2"], "{source}");
        }
    }

    #[test]
    fn an_ambiguous_table_names_its_cause() {
        for (source, cause) in [
            ("input,label,answer\na,1,2", "both `answer` and `label`"),
            ("input,label\n\n\na, b,1", "line 4 has more cells"),
            ("input,label\na,", "line 2 has no `label`"),
            ("input,label\na,\"1\nb,2\n", "never closed"),
            ("input,label,Label\na,1,2", "two columns"),
            ("text;gold\na;1", "text, gold"),
            ("{\"input\": \"a\", \"label\": 1}\n{", "line 2"),
        ] {
            let found = pairs(source).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }

    #[test]
    fn a_sample_depends_on_the_seed_and_the_split_alone() {
        let rows: String = (0..40)
            .map(|n| format!("q{n},a,{}\n", ["Test", "train"][n % 2]))
            .collect();
        let sample = |seed, rows: &str| -> BTreeSet<_> {
            let table = GroundTruth {
                split: Some("test".into()),
                sample: Some(5),
                seed,
                ..GroundTruth::default()
            };
            table
                .read(&format!("input,label,split\n{rows}"))
                .unwrap()
                .into_iter()
                .map(|it| it.input.unwrap())
                .collect()
        };
        assert!(
            sample(None, &rows)
                .iter()
                .filter(|it| it.ends_with(['0', '2', '4', '6', '8']))
                .count()
                == 5
        );
        assert_eq!(
            sample(None, &rows),
            sample(Some(42), &rows.lines().rev().collect::<Vec<_>>().join("\n"))
        );
        assert_ne!(sample(None, &rows), sample(Some(1), &rows));
    }
}
