//! Inputs and their labels from CSV, TSV or JSON Lines, as people save them.
//!
//! `rows` reads the file into cells by column. Here the input and label columns are chosen, the
//! rows of one split kept, and a sample drawn. Whatever could be read in two ways is refused, with
//! its line, since a label in the wrong place would go unnoticed.

pub mod rows;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::{Input, Scenario, TakenIds};
use crate::base::types::{Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::{Workspace, read_text};
use rows::Row;

const DEFAULT_SEED: u64 = 42;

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

/// How a column is found.
#[derive(Clone, Copy)]
struct Column<'a> {
    /// The setting that can name it.
    setting: &'static str,
    given_name: Option<&'a str>,
    usual_names: &'static [&'static str],
}

impl GroundTruth {
    pub fn inputs(&self, workspace: &Workspace, scenario: &Scenario) -> Result<Vec<Input>> {
        let beside_scenario = scenario.path(&self.file);
        let file = if workspace.root().join(&beside_scenario).exists() {
            &beside_scenario
        } else {
            &self.file
        };
        let file = workspace.confine("ground_truth.file", file)?;
        let source = read_text(&workspace.root().join(&file), &file)?;
        self.read(&source).map_err(|problem| Problem {
            message: format!("{file}: {}", problem.message),
            ..problem
        })
    }

    pub fn read(&self, source: &str) -> Result<Vec<Input>> {
        let input = Column {
            setting: "input_column",
            given_name: self.input_column.as_deref(),
            usual_names: &["input", "question", "prompt", "query"],
        };
        let label = Column {
            setting: "label_column",
            given_name: self.label_column.as_deref(),
            usual_names: &["expected", "label", "answer", "ground_truth"],
        };
        let mut rows = if self.file.ends_with(".jsonl") || source.trim_start().starts_with('{') {
            rows::from_json_lines(source)?
        } else {
            rows::from_table(source, &[input, label])?
        };
        let columns: BTreeSet<_> = rows
            .iter()
            .flat_map(|row| row.cells.keys().cloned())
            .collect();
        let input_column = input.find_in(&columns)?;
        let label_column = label.find_in(&columns)?;
        if label_column.starts_with("__expected") {
            let cause = format!("`{label_column}` holds promptfoo's assertions, and not answers");
            return Err(bad_table(
                cause,
                "Convert the file with `testloop scenario import`.",
            ));
        }
        if let Some(split) = &self.split {
            let column = Column {
                setting: "split_column",
                given_name: self.split_column.as_deref(),
                usual_names: &["split"],
            };
            rows = rows_of_split(rows, column.find_in(&columns)?, split)?;
        }
        let mut inputs = Vec::new();
        let mut taken_ids = TakenIds::default();
        for row in &rows {
            let id = row.cell("id").filter(|_| input_column != "id");
            let mut input = Input {
                id: id.unwrap_or_default().to_owned(),
                input: Some(row.required_cell(input_column)?.to_owned()),
                expected: Some(row.required_cell(label_column)?.to_owned()),
                persona: row.cell("persona").map(str::to_owned),
                ..Input::default()
            };
            input.assign_id(&mut taken_ids);
            inputs.push(input);
        }
        if let Some(size) = self.sample {
            let ranks: BTreeSet<_> = inputs.iter().map(|input| self.rank(input)).collect();
            let chosen: BTreeSet<_> = ranks.into_iter().take(size).collect();
            inputs.retain(|input| chosen.contains(&self.rank(input)));
        }
        Ok(inputs)
    }

    /// A sample is the rows of the lowest ranks. A hash orders them alike on every machine, and
    /// lets a new row displace at most one other.
    fn rank(&self, input: &Input) -> String {
        digest([&self.seed.unwrap_or(DEFAULT_SEED).to_string(), &input.id])
    }
}

impl Column<'_> {
    /// `name` is normalized.
    fn matches(self, name: &str) -> bool {
        match self.given_name {
            Some(given) => normalize(given) == name,
            None => self.usual_names.contains(&name),
        }
    }

    fn find_in(self, columns: &BTreeSet<String>) -> Result<&str> {
        if columns.is_empty() {
            return Err(bad_table("it has no rows", "Add some."));
        }
        let matching: Vec<_> = columns.iter().filter(|name| self.matches(name)).collect();
        let cause = match matching[..] {
            [only] => return Ok(only),
            [] => {
                let name = self.given_name.unwrap_or(self.usual_names[0]);
                format!("it has no column `{name}`")
            }
            [one, other, ..] => {
                let role = self.setting.replace('_', " ");
                format!("both `{one}` and `{other}` could be the {role}")
            }
        };
        let names = text::some_of(&Vec::from_iter(columns), 12);
        let remedy = format!("Set `{}` to one of: {names}.", self.setting);
        Err(bad_table(cause, remedy))
    }
}

fn rows_of_split(rows: Vec<Row>, column: &str, split: &str) -> Result<Vec<Row>> {
    let wanted = normalize(split);
    let mut kept = Vec::new();
    let mut other_splits = BTreeSet::new();
    for row in rows {
        let found = normalize(row.required_cell(column)?);
        if found == wanted {
            kept.push(row);
        } else if is_typo_of(&found, &wanted) {
            return Err(bad_table(
                format!("line {} has the split `{found}`", row.line),
                format!("Did you mean `{wanted}`? Correct it."),
            ));
        } else {
            other_splits.insert(found);
        }
    }
    if kept.is_empty() {
        let others = text::some_of(&Vec::from_iter(other_splits), 10);
        return Err(bad_table(
            format!("no row is in the split `{split}`"),
            format!("It has: {others}."),
        ));
    }
    Ok(kept)
}

/// Short names, and numbered ones such as `fold1`, are often one letter apart on purpose.
fn is_typo_of(name: &str, wanted: &str) -> bool {
    wanted.len() > 3
        && !name.contains(|c: char| c.is_ascii_digit())
        && strsim::damerau_levenshtein(name, wanted) == 1
}

/// `# Ground Truth` becomes `ground_truth`.
fn normalize(name: &str) -> String {
    let name = name.trim().trim_start_matches('#').trim();
    name.to_lowercase().replace([' ', '-', '\u{a0}'], "_")
}

fn bad_table(cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
    Problem::new(ProblemCode::BadGroundTruth, cause, remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(source: &str) -> Result<Vec<String>, String> {
        let inputs = GroundTruth::default()
            .read(source)
            .map_err(|problem| problem.message)?;
        Ok(inputs
            .into_iter()
            .map(|row| format!("{}={}", row.input.unwrap(), row.expected.unwrap()))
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
            (
                "input,label\n\"5 inch,1\nb,2\n\"c\",3\nd,4",
                "quote on line 2",
            ),
            ("input,label,Label\na,1,2", "two columns"),
            ("text;gold\na;1", "text, gold"),
            ("{\"input\": \"a\", \"label\": 1}\n{", "line 2"),
        ] {
            let found = pairs(source).unwrap_err();
            assert!(found.contains(cause), "{found}");
        }
    }

    fn sample(seed: Option<u64>, rows: &str) -> BTreeSet<String> {
        let table = GroundTruth {
            split: Some("test".into()),
            sample: Some(5),
            seed,
            ..GroundTruth::default()
        };
        let inputs = table.read(&format!("input,label,split\n{rows}")).unwrap();
        inputs.into_iter().map(|row| row.input.unwrap()).collect()
    }

    #[test]
    fn a_sample_depends_on_the_seed_and_the_split_alone() {
        let rows: String = (0..40)
            .map(|n| format!("q{n},a,{}\n", ["Test", "train"][n % 2]))
            .collect();
        let reversed = Vec::from_iter(rows.lines().rev()).join("\n");
        let chosen = sample(None, &rows);
        let of_the_split = chosen
            .iter()
            .filter(|question| question.ends_with(['0', '2', '4', '6', '8']));
        assert_eq!(of_the_split.count(), 5);
        assert_eq!(chosen, sample(Some(42), &reversed));
        assert_ne!(chosen, sample(Some(1), &rows));
    }
}
