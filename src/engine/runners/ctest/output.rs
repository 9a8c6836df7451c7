//! Follows the output of `ctest --verbose`.
//!
//! CTest puts a test's number before each line that the test prints, so those lines cannot pass for
//! its own. A line that announces or ends a test counts only if its number and name agree with the
//! listing. Results are handed over as they come, so a deadline loses none, and names the test that hung.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::failure;
use super::listing::Test;
use crate::analysis::formats::OUTPUT_BYTES;
use crate::base::process::{Finished, Observer};
use crate::base::types::{BothEnds, FailureKind, Lines, Purpose, Result, RunnerTrial, text};
use crate::engine::runners::{Invocation, InvocationOutcome, Sink, StallDetector};

const MAX_LINE_BYTES: usize = 64 * 1024;
/// The last of the lines that CTest itself prints under a test's number.
const END_OF_PREAMBLE: &str = "Test timeout computed to be: ";

static PRINTED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^(\d+): (.*)"));
static START: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^ +Start +(\d+): (.*)"));
static RESULT: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^ *(?:\d+/ *\d+)? +Test +#(\d+): (.*)"));
static SECONDS: LazyLock<Regex> = LazyLock::new(|| text::pattern(r" *(\d+\.\d+) sec$"));
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"^(\d+% tests passed.* out of \d+|No tests were found!!!)"));

pub struct OutputParser<'a> {
    lines: Lines,
    state: State<'a>,
}

struct State<'a> {
    invocation: &'a Invocation<'a>,
    tests: HashMap<usize, &'a Test>,
    wanted: &'a BTreeSet<usize>,
    sink: &'a mut dyn Sink,
    /// What each running test has printed.
    running: BTreeMap<usize, BothEnds>,
    /// A result whose test has a line break in its name, and the text so far.
    split_result: Option<(usize, String)>,
    /// Whether each test that has ended was red.
    ended: HashMap<usize, bool>,
    stalls: StallDetector,
    has_summary: bool,
}

impl<'a> OutputParser<'a> {
    pub fn new(
        invocation: &'a Invocation<'a>,
        tests: &'a [Test],
        wanted: &'a BTreeSet<usize>,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let state = State {
            invocation,
            tests: tests.iter().map(|test| (test.number, test)).collect(),
            wanted,
            sink,
            running: BTreeMap::new(),
            split_result: None,
            ended: HashMap::new(),
            stalls: StallDetector::default(),
            has_summary: false,
        };
        Self {
            lines: Lines::new(MAX_LINE_BYTES),
            state,
        }
    }

    pub fn finish(self, finished: Finished) -> InvocationOutcome {
        let mut state = self.state;
        let mut outcome = InvocationOutcome::new(finished);
        outcome.closed = state.has_summary && state.running.is_empty();
        for (number, printed) in std::mem::take(&mut state.running) {
            let test = state.tests[&number];
            let ending = outcome.finished.ending;
            if let Some(mut trial) = outcome.cut_off(&test.id, ending, &state.stalls) {
                let location = failure::declaration(test, &state.invocation.places());
                trial.failure.get_or_insert_default().location = location;
                trial.output = printed.into_text();
                state.sink.trial(trial);
                state.ended.insert(number, true);
            }
        }
        let left = state
            .wanted
            .iter()
            .filter(|number| !state.ended.contains_key(number));
        outcome.unfinished = left.count();
        let has_red = state.ended.values().any(|is_red| *is_red);
        if outcome.closed
            && has_red
            && outcome.unfinished > 0
            && !state.invocation.switches.fail_fast
        {
            let left = text::counted(std::mem::take(&mut outcome.unfinished), "case");
            let name = &state.invocation.suite.name;
            outcome.not_run.push(format!(
                "{left} of {name}, since its settings stop it at a failure"
            ));
        }
        outcome
    }
}

impl State<'_> {
    fn line(&mut self, line: &str) {
        let numbered = |pattern: &Regex| {
            let found = pattern.captures(line)?;
            Some((found[1].parse::<usize>().ok()?, found.get(2)?.as_str()))
        };
        if let Some((number, start)) = self.split_result.take() {
            self.result(number, &format!("{start}\n{line}"));
        } else if let Some((number, printed)) = numbered(&PRINTED) {
            self.printed(number, printed);
        } else if let Some((number, name)) = numbered(&START) {
            if self
                .tests
                .get(&number)
                .is_some_and(|test| test.name.lines().next() == Some(name))
            {
                self.stalls.step();
                self.running.insert(number, BothEnds::new(OUTPUT_BYTES));
            }
        } else if let Some((number, rest)) = numbered(&RESULT) {
            self.result(number, rest);
        } else {
            self.has_summary |= self.running.is_empty() && SUMMARY.is_match(line);
        }
    }

    fn printed(&mut self, number: usize, line: &str) {
        let Some(printed) = self.running.get_mut(&number) else {
            return;
        };
        if line.starts_with(END_OF_PREAMBLE) {
            *printed = BothEnds::new(OUTPUT_BYTES);
        } else {
            printed.push(format!("{line}\n").as_bytes());
        }
    }

    /// `rest` is the test's name, a row of dots, its status and its time.
    fn result(&mut self, number: usize, rest: &str) {
        let Some(&test) = self.tests.get(&number) else {
            return;
        };
        let Some(status) = rest.strip_prefix(&format!("{} .", test.name)) else {
            if test.name.starts_with(&format!("{rest}\n")) {
                self.split_result = Some((number, rest.to_owned()));
            }
            return;
        };
        // A test that CTest cannot schedule is never announced.
        let printed = self.running.remove(&number).map(BothEnds::into_text);
        let seconds = SECONDS
            .captures(status)
            .and_then(|time| time[1].parse::<f64>().ok());
        let status = SECONDS.replace(status.trim_start_matches(['.', ' ']), "");
        let places = self.invocation.places();
        let mut trial = failure::trial(test, status.trim(), &printed.unwrap_or_default(), &places);
        trial.duration_ms = seconds.map(|seconds| (seconds * 1000.0) as u64);
        self.hand_over(number, trial);
    }

    fn hand_over(&mut self, number: usize, mut trial: RunnerTrial) {
        let is_red = trial.outcome.is_red();
        let was_red = self.ended.get(&number).copied();
        self.ended.insert(number, is_red || was_red == Some(true));
        if !self.wanted.contains(&number) {
            // A fixture or prerequisite is news only when it fails.
            match &mut trial.failure {
                Some(failure) => failure.kind = FailureKind::Fixture,
                None => return,
            }
        }
        match was_red {
            // Under `--repeat`, the first failure is the result.
            Some(true) => trial.purpose = Purpose::Rerun,
            Some(false) if !is_red => return,
            _ => {}
        }
        self.sink.trial(trial);
    }
}

impl Observer for OutputParser<'_> {
    fn output(&mut self, bytes: &[u8]) {
        self.lines
            .push(bytes, |line| self.state.line(&text::plain(line.as_bytes())));
    }

    fn tick(&mut self) -> Result<()> {
        self.state.sink.flush()
    }
}
