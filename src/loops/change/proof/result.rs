//! What the proof says, as fields and in words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::types::{ProjectPath, text};

const MAX_SURVIVORS_SHOWN: usize = 3;
const MAX_PLACES_SHOWN: usize = 4;

/// Whether the tests hold the changed production code. It advises, unless `[proof]` has a threshold.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Proof {
    /// How many changed statements were watched.
    pub statements: usize,
    /// How many of them a test runs.
    pub statements_run: usize,
    /// The others, up to 100.
    pub untested: Vec<Untested>,
    /// How many mutants were built and run.
    pub mutants: usize,
    /// How many of them made a test fail or hang.
    pub caught: usize,
    /// The others.
    pub survivors: Vec<Survivor>,
    /// What the proof leaves open, and why.
    pub not_checked: Vec<String>,
    /// How long it took.
    pub seconds: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Untested {
    pub path: ProjectPath,
    pub line: u32,
    /// Its first line.
    pub statement: String,
}

/// A fault in one line, which ran, and with which every test passed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Survivor {
    pub path: ProjectPath,
    pub line: u32,
    /// The line after `-`, and on the next line the mutant after `+`.
    pub diff: String,
    /// The test to add.
    pub test: String,
}

impl Proof {
    /// A line for each thing to act on, else one that says that all is held.
    pub fn in_words(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.untested.is_empty() {
            lines.push(format!(
                "No test runs {} of {}: {}.",
                self.statements - self.statements_run,
                text::counted(self.statements, "changed statement"),
                text::some_of(&self.untested_places(), MAX_PLACES_SHOWN)
            ));
        }
        let shown = self.survivors.iter().take(MAX_SURVIVORS_SHOWN);
        lines.extend(shown.map(Survivor::in_words));
        if lines.is_empty() && self.statements > 0 {
            lines.push(format!("Proof: {}.", self.counts_in_words()));
        }
        lines
    }

    pub fn counts_in_words(&self) -> String {
        let statements = text::counted(self.statements, "changed statement");
        let run = format!("tests run {} of {statements}", self.statements_run);
        match self.mutants {
            0 => run,
            all => format!(
                "{run}, and catch {} of {}",
                self.caught,
                text::counted(all, "mutant")
            ),
        }
    }

    /// Neighbouring lines are joined, as in `shop.py:6-9`.
    fn untested_places(&self) -> Vec<String> {
        let stretches = self
            .untested
            .chunk_by(|one, next| one.path == next.path && next.line <= one.line + 2);
        let place = |stretch: &[Untested]| match (&stretch[0], stretch[stretch.len() - 1].line) {
            (first, last) if last == first.line => format!("{}:{last}", first.path),
            (first, last) => format!("{}:{}-{last}", first.path, first.line),
        };
        stretches.map(place).collect()
    }
}

impl Survivor {
    fn in_words(&self) -> String {
        let (before, after) = self.diff.split_once("\n+").unwrap_or_default();
        let [before, after] = excerpts(before.strip_prefix('-').unwrap_or(before), after);
        format!(
            "No test notices {}:{} `{before}` → `{after}`. Add {}.",
            self.path, self.line, self.test
        )
    }
}

/// Long lines are shown from a little before their difference.
fn excerpts(before: &str, after: &str) -> [String; 2] {
    const LEAD: usize = 30;
    const WIDTH: usize = 64;
    let common = before
        .chars()
        .zip(after.chars())
        .take_while(|(a, b)| a == b);
    let skipped = common.count().saturating_sub(LEAD);
    [before, after].map(|line| match line.len() > WIDTH && skipped > 0 {
        true => text::clip(
            &format!("…{}", String::from_iter(line.chars().skip(skipped))),
            WIDTH,
        ),
        false => text::clip(line, WIDTH),
    })
}
