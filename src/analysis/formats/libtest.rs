//! The text that one of Rust's test binaries prints.
//!
//! Tests can write into the same stream, so nothing is believed until the results agree with the
//! announced count and with the summary. A block of output runs from `running N tests` through
//! one line for each test, then the details and the list of the failures, to `test result:`. A block
//! inside another comes from a binary that a test started, and is passed over.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::OUTPUT_BYTES;
use crate::base::types::{BothEnds, Counts, Outcome, text};

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(concat!(
        r"test result: (?:ok|FAILED)\. (?<passed>[0-9]+) passed; (?<failed>[0-9]+) failed; ",
        r"(?<ignored>[0-9]+) ignored; [0-9]+ measured",
    ))
});
const MODE_SUFFIXES: &[&str] = &[" - should panic", " - compile fail", " - compile"];

/// What a binary has printed so far. Doctests print up to two blocks of results.
#[derive(Debug, Default)]
pub struct Transcript {
    /// Whether a name must be a Rust path. Tools such as trybuild print look-alike lines.
    paths_only: bool,
    block: Option<Block>,
    pub blocks_closed: usize,
    pub announced: usize,
    /// What the summaries add up to.
    summarised: Counts,
    pub results: BTreeMap<String, Outcome>,
    /// Tests whose line began, in order, and did not end in a result.
    pub begun: Vec<String>,
    /// Names from `--list`.
    pub listed: Vec<String>,
    details: HashMap<String, BothEnds>,
    /// Lines that are none of the above.
    other_output: Option<BothEnds>,
}

#[derive(Debug, Default)]
struct Block {
    announced: usize,
    /// Counts announced by test binaries that the tests themselves started.
    nested: Vec<usize>,
    in_details: bool,
    /// The test whose details are being printed. Empty at the start of the successes.
    details_of: Option<String>,
    /// The names under the last "failures:" line.
    failed: Vec<String>,
}

impl Transcript {
    pub fn new(paths_only: bool) -> Self {
        Self {
            paths_only,
            ..Self::default()
        }
    }

    /// Reads a line, and returns the name of a test that it gave a result for.
    pub fn line(&mut self, line: &str) -> Option<String> {
        let Some(mut block) = self.block.take() else {
            if let Some(announced) = announcement(line) {
                self.announced += announced;
                self.block = Some(Block {
                    announced,
                    ..Block::default()
                });
            } else if let Some(name) = line.strip_suffix(": test") {
                self.listed.push(name.to_owned());
            } else {
                self.keep_other(line);
            }
            return None;
        };
        if let Some(counts) = summary(line) {
            if block.nested.last() == Some(&counts.total) {
                block.nested.pop();
            } else if counts.total == block.announced && self.may_close(&block, &counts) {
                self.close(block, counts);
                return None;
            }
        }
        let name = if block.in_details {
            self.detail_line(&mut block, line);
            None
        } else {
            self.result_line(&mut block, line)
        };
        self.block = Some(block);
        name
    }

    fn result_line(&mut self, block: &mut Block, line: &str) -> Option<String> {
        block.nested.extend(announcement(line));
        if block.nested.is_empty() && ["failures:", "successes:"].contains(&line) {
            block.in_details = true;
            return None;
        }
        let parsed = test_line(line).filter(|(name, _)| {
            let is_path = name
                .chars()
                .all(|character| character.is_alphanumeric() || "_:#".contains(character));
            block.nested.is_empty() && (is_path || !self.paths_only)
        });
        match parsed {
            Some((name, Some(outcome)))
                if !self.results.get(name).is_some_and(|known| known.is_red()) =>
            {
                let is_news = self.results.insert(name.to_owned(), outcome) != Some(outcome);
                return is_news.then(|| name.to_owned());
            }
            Some((name, None)) => self.begun.push(name.to_owned()),
            _ => {}
        }
        self.keep_other(line);
        None
    }

    fn detail_line(&mut self, block: &mut Block, line: &str) {
        let header = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"));
        if let Some(name) = header {
            block.details_of = Some(name.to_owned());
            block.failed.clear();
        } else if line == "failures:" {
            block.details_of = None;
            block.failed.clear();
        } else if let Some(name) = &block.details_of {
            let details = self.details.entry(name.clone());
            push_line(details.or_insert_with(|| BothEnds::new(OUTPUT_BYTES)), line);
        } else if let Some(name) = line.strip_prefix("    ") {
            block.failed.push(name.to_owned());
        }
        if line == "successes:" {
            block.details_of = Some(String::new());
        }
    }

    /// A real summary follows the list of failures. One inside a test's details is that test's output.
    fn may_close(&self, block: &Block, counts: &Counts) -> bool {
        let in_a_tests_details = block
            .details_of
            .as_ref()
            .is_some_and(|name| !name.is_empty());
        !in_a_tests_details && (block.failed.len() == counts.failed || !self.paths_only)
    }

    fn close(&mut self, block: Block, counts: Counts) {
        self.blocks_closed += 1;
        self.summarised.add(Outcome::Pass, counts.passed);
        self.summarised.add(Outcome::Fail, counts.failed);
        self.summarised.add(Outcome::Skip, counts.skipped);
        if self.paths_only {
            // The closing list is the authority: a test may have printed the word FAILED itself.
            let said_to_fail = self.results.extract_if(.., |_, outcome| outcome.is_red());
            self.begun.extend(said_to_fail.map(|(name, _)| name));
        }
        self.results
            .extend(block.failed.into_iter().map(|name| (name, Outcome::Fail)));
    }

    fn keep_other(&mut self, line: &str) {
        push_line(
            self.other_output
                .get_or_insert_with(|| BothEnds::new(OUTPUT_BYTES)),
            line,
        );
    }

    /// Whether every block that began has had its summary.
    pub fn is_closed(&self) -> bool {
        self.block.is_none() && self.blocks_closed > 0
    }

    /// Gives a result to tests whose result lines were garbled by other output. Failures are known by name
    /// from the closing list, so if the summary leaves only passes to account for, these passed.
    pub fn settle_garbled(&mut self, names: &[String]) {
        let unknown: Vec<_> = names
            .iter()
            .filter(|name| !self.results.contains_key(*name))
            .cloned()
            .collect();
        let mut counts = self.counts();
        counts.add(Outcome::Pass, unknown.len());
        if counts == self.summarised {
            self.results
                .extend(unknown.into_iter().map(|name| (name, Outcome::Pass)));
        }
    }

    pub fn agrees_with_summary(&self) -> bool {
        self.counts() == self.summarised
    }

    fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for outcome in self.results.values() {
            counts.add(*outcome, 1);
        }
        counts
    }

    /// What a failed test printed, as the binary reported it at its end.
    pub fn take_details(&mut self, name: &str) -> Option<String> {
        self.details.remove(name).map(BothEnds::into_text)
    }

    pub fn take_other_output(&mut self) -> String {
        self.other_output
            .take()
            .map(BothEnds::into_text)
            .unwrap_or_default()
    }
}

fn push_line(kept: &mut BothEnds, line: &str) {
    kept.push(line.as_bytes());
    kept.push(b"\n");
}

fn announcement(line: &str) -> Option<usize> {
    let rest = line.strip_prefix("running ")?;
    rest.strip_suffix(" tests")
        .or(rest.strip_suffix(" test"))?
        .parse()
        .ok()
}

fn summary(line: &str) -> Option<Counts> {
    // Most lines are no summary, and this is quicker than the pattern.
    if !line.contains("test result: ") {
        return None;
    }
    let found = SUMMARY.captures(line)?;
    let mut counts = Counts::default();
    for (group, outcome) in [
        ("passed", Outcome::Pass),
        ("failed", Outcome::Fail),
        ("ignored", Outcome::Skip),
    ] {
        counts.add(outcome, found[group].parse::<u32>().ok()? as usize);
    }
    Some(counts)
}

/// The name in `test NAME ... RESULT`, and the result if the line ends in one.
fn test_line(line: &str) -> Option<(&str, Option<Outcome>)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ...")?;
    let name = MODE_SUFFIXES
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .unwrap_or(name);
    let outcome = match result.trim_start() {
        "ok" => Some(Outcome::Pass),
        "FAILED" => Some(Outcome::Fail),
        other => (other == "ignored" || other.starts_with("ignored, ")).then_some(Outcome::Skip),
    };
    Some((name.trim_end(), outcome))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transcript(lines: &[&str]) -> Transcript {
        let mut transcript = Transcript::new(true);
        for line in lines {
            transcript.line(line);
        }
        transcript
    }

    fn summary_line(passed: usize, failed: usize) -> String {
        format!(
            "test result: ok. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out"
        )
    }

    #[test]
    fn a_summary_printed_by_a_failing_test_does_not_close_the_block() {
        let forged = summary_line(1, 0);
        let mut printed = transcript(&[
            "running 1 test",
            "test a ... FAILED",
            "failures:",
            "---- a stdout ----",
            &forged,
        ]);
        assert!(!printed.is_closed());
        for line in ["failures:", "    a", &summary_line(0, 1)] {
            printed.line(line);
        }
        assert!(printed.is_closed() && printed.agrees_with_summary());
        assert_eq!(printed.results["a"], Outcome::Fail);
    }

    #[test]
    fn results_of_a_nested_run_and_look_alike_lines_are_not_counted() {
        let printed = transcript(&[
            "running 1 test",
            "test tests/ui/x.rs ... ok",
            "running 2 tests",
            "test inner ... FAILED",
            &summary_line(1, 1),
            "test outer ... ok",
            &summary_line(1, 0),
        ]);
        assert!(printed.is_closed() && printed.agrees_with_summary());
        assert_eq!(printed.results.keys().collect::<Vec<_>>(), ["outer"]);
    }

    #[test]
    fn a_garbled_result_is_settled_only_when_the_summary_leaves_no_doubt() {
        let mut printed = transcript(&[
            "running 2 tests",
            "test a ... ok",
            "noisetest b ... ok",
            &summary_line(2, 0),
        ]);
        printed.settle_garbled(&["a", "b", "c"].map(String::from));
        assert!(!printed.agrees_with_summary());
        printed.settle_garbled(&["a", "b"].map(String::from));
        assert!(printed.agrees_with_summary());
        assert_eq!(printed.results["b"], Outcome::Pass);
    }
}
