//! Accounts for every test of one `cargo test`, including those that printed no result.
//!
//! A binary announces how many tests it has, and ends with a summary. When the results that were
//! read fall short of the announcement, the binary is asked for its list, to learn which are missing.
//! With a summary, those lines were only garbled by other output. Without one, the binary crashed or
//! hung, and the tests that were running are blamed. If several were, they are run again one at a
//! time to find the one that ends the process.

use super::commands::CargoCommands;
use super::filters::Filter;
use super::output::{CargoOutput, TargetRun};
use super::target::{WHOLE_TARGET, option_for};
use crate::analysis::formats::rust_panic;
use crate::base::process::{Ending, Finished};
use crate::base::types::{
    Failure, FailureKind, Outcome, Problem, ProblemCode, Result, RunnerId, RunnerTrial, text,
};
use crate::engine::runners::outcome::build_failed;
use crate::engine::runners::{InvocationOutcome, Sink, with_last_output};

/// Runs one `cargo test`, and adds how it ended to `outcome`.
pub fn run(
    cargo: &CargoCommands,
    filter: &Filter,
    sink: &mut dyn Sink,
    outcome: &mut InvocationOutcome,
) -> Result<()> {
    let (output, finished) = cargo.test(filter, sink)?;
    reconcile(cargo, filter, output, finished, sink, outcome)
}

fn reconcile(
    cargo: &CargoCommands,
    filter: &Filter,
    output: CargoOutput,
    finished: Finished,
    sink: &mut dyn Sink,
    outcome: &mut InvocationOutcome,
) -> Result<()> {
    outcome.problems.extend(build_problem(&output, &finished));
    outcome.executables.extend(output.executables.clone());
    outcome.closed &= output.built && output.waiting.is_empty();
    let was_stopped = matches!(finished.ending, Ending::Stopped(_));
    let has_failed_fast = cargo.fails_fast() && output.runs.iter().any(|run| run.failed);
    if output.built && !output.waiting.is_empty() && !was_stopped && !has_failed_fast {
        outcome.problems.push(targets_not_started(&output));
    }
    let last = output.runs.len().saturating_sub(1);
    for (index, run) in output.runs.into_iter().enumerate() {
        let cargo_was_ended = index == last && finished.ending.exit_code().is_none();
        let mut target = TargetReconciler {
            cargo,
            filter,
            run,
            ending: cargo_was_ended.then_some(finished.ending),
            sink,
            outcome,
        };
        target.reconcile()?;
    }
    // A later success does not replace an earlier failure.
    if finished.ending != Ending::Exited(0) || outcome.finished.ending == Ending::Exited(0) {
        outcome.finished = finished;
    }
    Ok(())
}

fn targets_not_started(output: &CargoOutput) -> Problem {
    let targets = output.waiting.values();
    let mut labels: Vec<_> = targets.map(|target| &target.label).collect();
    labels.sort();
    Problem::new(
        ProblemCode::EndedEarly,
        format!(
            "cargo ended before it started {}",
            text::some_of(&labels, 3)
        ),
        "Those tests have no results.",
    )
}

pub fn build_problem(output: &CargoOutput, finished: &Finished) -> Option<Problem> {
    if output.built || finished.ending.exit_code().is_none() {
        return None;
    }
    let message = match output.build_errors.as_str() {
        "" => with_last_output(
            &format!("cargo {} without building the tests", finished.ending),
            finished,
        ),
        errors => format!("the tests do not build:\n{errors}"),
    };
    Some(build_failed(message))
}

struct TargetReconciler<'a> {
    cargo: &'a CargoCommands<'a>,
    filter: &'a Filter,
    run: TargetRun,
    /// How cargo was ended, if that happened during this target.
    ending: Option<Ending>,
    sink: &'a mut dyn Sink,
    outcome: &'a mut InvocationOutcome,
}

impl TargetReconciler<'_> {
    fn reconcile(&mut self) -> Result<()> {
        let transcript = &self.run.transcript;
        if !self.run.target.has_harness && transcript.announced == 0 && !transcript.is_closed() {
            self.report_whole_target();
            return Ok(());
        }
        let missing = self.names_without_result()?;
        if self.run.transcript.is_closed() {
            self.run.transcript.settle_garbled(&missing);
            if !self.run.transcript.agrees_with_summary() {
                self.outcome.problems.push(Problem::new(
                    ProblemCode::ResultsUnreadable,
                    format!("the results that {} printed disagree with its summary", self.run.target.label),
                    "Keep tests and their child processes from writing test results to the real stdout.",
                ));
            }
        }
        self.run
            .emit_results(&missing, &self.cargo.places(), self.sink);
        if !self.run.transcript.is_closed() {
            self.outcome.closed = false;
            let named = self.name_culprits(&missing)?;
            let transcript = &self.run.transcript;
            self.outcome.unfinished += transcript
                .announced
                .saturating_sub(transcript.results.len() + named);
        }
        Ok(())
    }

    /// A target with its own `main` is one case, judged by its exit status.
    fn report_whole_target(&mut self) {
        let id = self.run.target.id(WHOLE_TARGET);
        if self.ending.is_some() {
            self.outcome.closed = false;
            self.blame(WHOLE_TARGET, &id);
        } else if self.run.failed {
            let output = self.run.transcript.take_other_output();
            let own_output = output
                .split("error: test failed, to rerun")
                .next()
                .unwrap_or_default();
            let failure = rust_panic::failure(own_output, &self.cargo.places());
            self.sink.trial(RunnerTrial {
                output,
                ..RunnerTrial::red(id, Outcome::Fail, failure)
            });
        } else {
            self.sink.trial(RunnerTrial::new(id, Outcome::Pass));
        }
    }

    /// In the order in which the binary starts them. The binary is asked only when it has to be.
    fn names_without_result(&self) -> Result<Vec<String>> {
        let transcript = &self.run.transcript;
        let begun = self.without_result(&transcript.begun);
        if transcript.results.len() + begun.len() >= transcript.announced {
            return Ok(begun);
        }
        let label = &self.run.target.label;
        let filter = Filter {
            targets: [option_for(label)].into(),
            ..self.filter.clone()
        };
        let (listing, _) = self.cargo.list(&filter)?;
        Ok(listing
            .runs
            .iter()
            .find(|run| run.target.label == *label)
            .map(|run| self.without_result(&run.transcript.listed))
            .unwrap_or_default())
    }

    fn without_result(&self, names: &[String]) -> Vec<String> {
        names
            .iter()
            .filter(|name| !self.run.transcript.results.contains_key(*name))
            .cloned()
            .collect()
    }

    /// Reports the tests that were running when the binary ended. Returns how many of `missing`
    /// now have a result.
    fn name_culprits(&mut self, missing: &[String]) -> Result<usize> {
        let transcript = &self.run.transcript;
        let threads = self.cargo.threads();
        let culprits = if self.filter.one_at_a_time || threads == 1 {
            // One at a time, a test's name is printed before it runs.
            let last_begun = transcript.begun.last();
            Vec::from_iter(last_begun.filter(|name| missing.contains(name)).cloned())
        } else if self.ending.is_some() || missing.len() <= 1 {
            // Tests start in order, so the first ones with no result held the threads.
            missing.iter().take(threads).cloned().collect()
        } else if self.run.target.is_doc() {
            Vec::new()
        } else {
            return self.find_crash(missing);
        };
        let ids = self
            .run
            .target
            .ids(transcript.results.keys().chain(missing));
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
        let mut outcome = InvocationOutcome::new(Finished::default());
        run(self.cargo, &filter, &mut trials, &mut outcome)?;
        let ids: Vec<_> = missing
            .iter()
            .map(|name| self.run.target.id(name))
            .collect();
        trials.retain(|trial| ids.contains(&trial.case));
        let found = trials.len();
        for trial in trials {
            self.sink.trial(trial);
        }
        Ok(found)
    }

    fn blame(&mut self, name: &str, id: &RunnerId) {
        let trial = match (self.ending, &self.run.exit) {
            (Some(ending), _) => self.outcome.cut_off(id, ending, &self.run.stalls),
            // Cargo saw no failure, so the test called `exit(0)`.
            (None, None) if !self.run.failed => {
                self.outcome
                    .cut_off(id, Ending::Exited(0), &self.run.stalls)
            }
            (None, exit) => {
                let exit = exit.as_deref().unwrap_or("exit status: 101");
                let message = format!("the process ended in the middle of this test ({exit})");
                Some(RunnerTrial::red(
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::process::Observer;
    use crate::engine::runners::cargo::output::OutputParser;
    use crate::engine::runners::{Invocation, transcripts};

    const COMMAND: &[&str] = &["cargo", "test", "--", "--test-threads=1"];

    fn replay(
        invocation: &Invocation,
        printed: &str,
        finished: Finished,
        sink: &mut dyn Sink,
    ) -> InvocationOutcome {
        let mut parser = OutputParser::new(invocation.places(), sink);
        parser.output(printed.as_bytes());
        let output = parser.finish();
        let cargo = CargoCommands::new(invocation);
        let filter = Filter::default();
        let mut outcome = InvocationOutcome::empty();
        reconcile(&cargo, &filter, output, finished, sink, &mut outcome).unwrap();
        outcome
    }

    #[test]
    fn a_pass_a_failure_an_ignored_test_and_a_doctest_are_told_apart() {
        transcripts::check("cargo-mixed", COMMAND, replay);
    }

    #[test]
    fn a_test_that_exits_with_status_0_is_red() {
        transcripts::check("cargo-crash", COMMAND, replay);
    }

    #[test]
    fn a_failed_build_gives_the_compilers_errors() {
        transcripts::check("cargo-unbuildable", COMMAND, replay);
    }
}
