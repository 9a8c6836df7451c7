//! Accounts for every test of one `cargo test`, including those that printed no result.

use super::invocation::{Filter, Invoker};
use super::output::{Seen, TargetRun};
use super::target::{WHOLE_TARGET, option_for};
use crate::formats::rust_panic;
use crate::model::{Failure, FailureKind, Outcome, Problem, Result, Trial, text};
use crate::process::{Ending, Finished};
use crate::runners::{Closing, Sink, with_last_output};

/// Runs one invocation, and adds how it ended to `closing`.
pub fn run(
    cargo: &Invoker,
    filter: &Filter,
    sink: &mut dyn Sink,
    closing: &mut Closing,
) -> Result<()> {
    let (seen, finished) = cargo.test(filter, sink)?;
    closing.problems.extend(build_problem(&seen, &finished));
    closing.closed &= seen.built && seen.waiting.is_empty();
    if seen.built && !seen.waiting.is_empty() && !matches!(finished.ending, Ending::Stopped(_)) {
        let mut labels: Vec<_> = seen.waiting.values().map(|target| &target.label).collect();
        labels.sort();
        let cause = format!(
            "cargo ended before it started {}",
            text::some_of(&labels, 3)
        );
        closing.problems.push(Problem::new(
            "ended-early",
            cause,
            "Those tests have no results.",
        ));
    }
    let last = seen.runs.len().saturating_sub(1);
    for (index, run) in seen.runs.into_iter().enumerate() {
        let cargo_was_ended = index == last && finished.ending.exit_code().is_none();
        let mut target = Settling {
            cargo,
            filter,
            run,
            ending: cargo_was_ended.then_some(finished.ending),
            sink,
            closing,
        };
        target.settle()?;
    }
    if finished.ending != Ending::Exited(0) || closing.finished.ending == Ending::Exited(0) {
        closing.finished = finished;
    }
    Ok(())
}

pub fn build_problem(seen: &Seen, finished: &Finished) -> Option<Problem> {
    if seen.built || finished.ending.exit_code().is_none() {
        return None;
    }
    let message = match seen.build_errors.as_str() {
        "" => with_last_output(
            &format!("cargo {} without building the tests", finished.ending),
            finished,
        ),
        errors => format!("the tests do not build:\n{errors}"),
    };
    Some(Problem::new(
        "build-failed",
        message,
        "Fix the build, then run again.",
    ))
}

struct Settling<'a> {
    cargo: &'a Invoker<'a>,
    filter: &'a Filter,
    run: TargetRun,
    /// How cargo was ended, if that happened during this target.
    ending: Option<Ending>,
    sink: &'a mut dyn Sink,
    closing: &'a mut Closing,
}

impl Settling<'_> {
    fn settle(&mut self) -> Result<()> {
        let transcript = &self.run.transcript;
        if !self.run.target.has_harness && transcript.announced == 0 && !transcript.is_closed() {
            self.settle_whole_target();
            return Ok(());
        }
        let missing = self.names_without_result()?;
        if self.run.transcript.is_closed() {
            self.run.transcript.settle_garbled(&missing);
            if !self.run.transcript.agrees_with_summary() {
                self.closing.problems.push(Problem::new(
                    "results-unreadable",
                    format!("the results that {} printed disagree with its summary", self.run.target.label),
                    "Keep tests and their child processes from writing test results to the real stdout.",
                ));
            }
        }
        self.run
            .emit_results(&missing, &self.cargo.places(), self.sink);
        if !self.run.transcript.is_closed() {
            self.closing.closed = false;
            let named = self.name_culprits(&missing)?;
            let transcript = &self.run.transcript;
            self.closing.unfinished += transcript
                .announced
                .saturating_sub(transcript.results.len() + named);
        }
        Ok(())
    }

    /// A target with its own `main` is one case, judged by its exit status.
    fn settle_whole_target(&mut self) {
        let id = self.run.target.id(WHOLE_TARGET);
        if self.ending.is_some() {
            self.closing.closed = false;
            self.blame(WHOLE_TARGET, &id);
        } else if self.run.failed {
            let output = self.run.transcript.take_other_output();
            let own_output = output
                .split("error: test failed, to rerun")
                .next()
                .unwrap_or_default();
            let failure = rust_panic::failure(own_output, &self.cargo.places());
            self.sink.trial(Trial {
                output,
                ..Trial::red(id, Outcome::Fail, failure)
            });
        } else {
            self.sink.trial(Trial::new(id, Outcome::Pass));
        }
    }

    /// In the order in which the binary starts them. The binary is asked only when it has to be.
    fn names_without_result(&self) -> Result<Vec<String>> {
        let transcript = &self.run.transcript;
        let has_no_result = |name: &String| !transcript.results.contains_key(name);
        let begun: Vec<_> = transcript
            .begun
            .iter()
            .filter(|name| has_no_result(name))
            .cloned()
            .collect();
        if transcript.results.len() + begun.len() >= transcript.announced {
            return Ok(begun);
        }
        let filter = Filter {
            targets: [option_for(&self.run.target.label)].into(),
            ..self.filter.clone()
        };
        let mut runs = self.cargo.list(&filter)?.runs.into_iter();
        let listed = runs.find(|run| run.target.label == self.run.target.label);
        Ok(listed
            .into_iter()
            .flat_map(|run| run.transcript.listed)
            .filter(has_no_result)
            .collect())
    }

    /// Reports the tests that were running when the binary ended. Returns how many of `missing`
    /// now have a result.
    fn name_culprits(&mut self, missing: &[String]) -> Result<usize> {
        let serial = self.filter.one_at_a_time || self.cargo.threads() == 1;
        let culprits: Vec<_> = if serial {
            self.run
                .transcript
                .begun
                .last()
                .filter(|name| missing.contains(name))
                .cloned()
                .into_iter()
                .collect()
        } else if self.ending.is_some() || missing.len() <= 1 {
            missing.iter().take(self.cargo.threads()).cloned().collect()
        } else if self.run.target.is_doc() {
            Vec::new()
        } else {
            return self.find_crash(missing);
        };
        let ids = self
            .run
            .target
            .ids(self.run.transcript.results.keys().chain(missing));
        for name in &culprits {
            self.blame(name, &ids[name]);
        }
        Ok(culprits.len())
    }

    /// With several tests running, the output does not say which one ended the process. Run one at
    /// a time, each is named before it starts.
    fn find_crash(&mut self, missing: &[String]) -> Result<usize> {
        let filter = Filter {
            targets: [option_for(&self.run.target.label)].into(),
            names: missing.iter().cloned().collect(),
            exact: true,
            one_at_a_time: true,
        };
        let mut trials = Vec::new();
        let mut closing = Closing::new(Finished::default());
        run(self.cargo, &filter, &mut trials, &mut closing)?;
        let ids: Vec<_> = missing
            .iter()
            .map(|name| self.run.target.id(name))
            .collect();
        trials.retain(|trial| ids.contains(&trial.case));
        let found = trials.len();
        trials.into_iter().for_each(|trial| self.sink.trial(trial));
        Ok(found)
    }

    fn blame(&mut self, name: &str, id: &str) {
        let trial = match (self.ending, &self.run.exit) {
            (Some(ending), _) => self.closing.cut_off(id, ending, &self.run.pace),
            (None, None) if !self.run.failed => {
                self.closing.cut_off(id, Ending::Exited(0), &self.run.pace)
            }
            (None, exit) => {
                let exit = exit.as_deref().unwrap_or("exit status: 101");
                let message = format!("the process ended in the middle of this test ({exit})");
                Some(Trial::red(
                    id,
                    Outcome::Error,
                    Failure::new(FailureKind::Crash, message),
                ))
            }
        };
        if let Some(mut trial) = trial {
            trial.failure.get_or_insert_default().location =
                self.run.target.definition_of(name, &self.cargo.places());
            trial.output = self.run.transcript.take_other_output();
            self.sink.trial(trial);
        }
    }
}
