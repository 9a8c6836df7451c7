//! Runs each suite once, storing results as they arrive.

use std::time::{Duration, Instant};

use super::keyword::KeywordSink;
use super::proof::{self, SuiteResults};
use super::record::SuiteRecord;
use super::selection::SuiteSelection;
use super::side_by_side::Prepared;
use super::silent_paths::SilentPaths;
use super::store_sink::StoreSink;
use super::{TestRun, fingerprint, history};
use crate::analysis::reach::Trace;
use crate::base::process::Ending;
use crate::base::types::{Counts, FailureKind, Problem, ProblemCode, Result, RunnerId, text};
use crate::engine::inputs::{Extent, Pass, Writes};
use crate::engine::jobs::Job;
use crate::engine::runners::{
    Executables, Granularity, Guidance, Invocation, InvocationOutcome, Selection, Sink, Suite,
    Switches,
};

/// A suite's first pass, as the reruns and later runs need it.
pub struct FirstPassResult {
    /// Its place among the record's suites.
    pub index: usize,
    pub selected: SuiteSelection,
    /// The cases in the order in which they finished.
    pub order: Vec<RunnerId>,
    pub red: Vec<(RunnerId, FailureKind)>,
    pub duration: Duration,
    pub timed_out: bool,
    /// Of each case in `order`.
    pub durations_ms: Vec<u64>,
    /// It ran to its end, some case was not skipped, and nothing went wrong beyond its cases.
    pub is_sound: bool,
    pub has_problems: bool,
    /// It ran in one process of the runner, and in the project's own order.
    pub has_kept_the_order: bool,
    pub notes: Vec<String>,
    pub trace: Trace,
    pub executables: Executables,
}

impl TestRun<'_> {
    pub(super) fn first_pass(
        &mut self,
        selections: Vec<SuiteSelection>,
    ) -> Result<Vec<FirstPassResult>> {
        self.record.suites = selections
            .iter()
            .map(|selected| SuiteRecord::new(&selected.suite, &selected.selection))
            .collect();
        self.save()?;
        let mut results: Vec<FirstPassResult> = Vec::new();
        let mut silent_paths = SilentPaths::default();
        let last = selections.len().saturating_sub(1);
        let has_reused_one = selections
            .iter()
            .any(|selected| selected.green_run.is_some());
        let prepared = self.run_side_by_side(&selections)?;
        for (index, (selected, prepared)) in selections.into_iter().zip(prepared).enumerate() {
            if let Some(green) = &selected.green_run {
                self.take_over(index, green)?;
                continue;
            }
            let has_red = results.iter().any(|result| !result.red.is_empty());
            if self.request.switches.fail_fast && has_red {
                self.leave_out_suites_from(index);
                break;
            }
            // When no suite can start, the call is refused. When some can, their results still count.
            let another_may_run = index < last || !results.is_empty() || has_reused_one;
            match self.run_suite(index, selected, prepared, &mut silent_paths) {
                Ok(result) => results.push(result),
                Err(problem) if another_may_run => self.record.problems.push(problem),
                Err(problem) => return Err(problem),
            }
        }
        if !self.job.is_stopped() {
            self.record.problems.extend(silent_paths.problem());
            self.close_first_pass(&mut results)?;
        }
        Ok(results)
    }

    fn leave_out_suites_from(&mut self, index: usize) {
        let left = self.record.suites.split_off(index);
        let names: Vec<_> = left.iter().map(|suite| &suite.name).collect();
        self.record.leave_out(format!(
            "{}, since `fail_fast` ended the run",
            text::some_of(&names, 5)
        ));
    }

    fn run_suite(
        &mut self,
        index: usize,
        selected: SuiteSelection,
        prepared: Option<Result<Prepared>>,
        silent_paths: &mut SilentPaths,
    ) -> Result<FirstPassResult> {
        let suite = &selected.suite;
        if let Some(obstacle) = suite.obstacle() {
            return Err(obstacle);
        }
        let began = Instant::now();
        let prepared = prepared.transpose()?;
        let (shards, spent) = prepared.as_ref().map_or((1, Duration::ZERO), |prepared| {
            (prepared.shards, prepared.duration)
        });
        let switches = self.switches_for(suite);
        let mut sink = StoreSink::new(self.job, &suite.name, switches);
        sink.store()?;
        let mut outcome = self.results_of(&selected, prepared, switches, &mut sink)?;
        let missing = self.seek_missing_ids(&selected, &mut outcome, &mut sink)?;
        sink.store()?;

        let results = SuiteResults {
            suite: &suite.name,
            counts: sink.counts,
            has_culprit: sink.has_culprit(),
            fail_fast: switches.fail_fast,
            missing: &missing,
        };
        let mut problems = proof::problems(&outcome, &results);
        if sink.has_failed_fast() {
            let left = left_by_fail_fast(&suite.name, &outcome, &sink);
            outcome.not_run.extend(left);
        }
        let exit_code = outcome.finished.ending.exit_code();
        let ran_to_its_end = problems.is_empty() && exit_code.is_some();
        let is_complete = ran_to_its_end && outcome.not_run.is_empty();
        if ran_to_its_end && !sink.has_failed_fast() {
            silent_paths.add(&selected, &sink.order, &outcome.silent_paths);
        } else {
            silent_paths.excuse(&selected);
        }
        // A detected suite may be empty beside another. A configured one was meant to have tests.
        let reused = selected.reused_cases();
        if is_complete && suite.is_configured() && selected.selection.is_everything() && reused == 0
        {
            problems.extend(proof::nothing_ran(&suite.name, &sink.counts));
        }
        let record = &mut self.record.suites[index];
        record.exit_code = exit_code;
        record.counts = Counts {
            total: sink.counts.total + reused,
            reused,
            ..sink.counts
        };
        record.complete = is_complete && !self.request.switches.update_snapshots;
        let is_sound = is_complete
            && problems.is_empty()
            && (reused > 0 || sink.counts.total > sink.counts.skipped);
        let is_reordered = !selected.guidance.first.is_empty()
            && suite.runner.capabilities().granularity == Granularity::Case;
        let has_problems = !problems.is_empty();
        self.record.problems.extend(problems);
        self.record.notes.extend_from_slice(&outcome.notes);
        if is_reordered && reused == 0 && sink.red.is_empty() {
            self.record.notes.push(format!(
                "{} ran its likeliest failures first, and not in its own order.",
                suite.name
            ));
        }
        if shards > 1 {
            self.record.notes.push(format!(
                "{} ran in {shards} shards, on which no coverage threshold is judged.",
                suite.name
            ));
        }
        for phrase in outcome.not_run {
            self.record.leave_out(phrase);
        }
        Ok(FirstPassResult {
            index,
            order: sink.order,
            durations_ms: sink.durations_ms,
            red: sink.red,
            duration: spent + began.elapsed(),
            is_sound,
            has_problems,
            has_kept_the_order: shards == 1 && !is_reordered,
            notes: outcome.notes,
            trace: outcome.trace,
            executables: outcome.executables,
            timed_out: matches!(outcome.finished.ending, Ending::TimedOut(_)),
            selected,
        })
    }

    /// Hands a suite's trials to `sink`, from wherever they come.
    fn results_of(
        &mut self,
        selected: &SuiteSelection,
        prepared: Option<Prepared>,
        switches: Switches,
        sink: &mut StoreSink,
    ) -> Result<InvocationOutcome> {
        if !selected.needs_a_runner() {
            return Ok(InvocationOutcome::empty());
        }
        let (trials, outcome) = if let Some(prepared) = prepared {
            (prepared.trials, prepared.outcome)
        } else if let Some(red) = self.scout(selected, switches)? {
            red
        } else {
            let SuiteSelection {
                suite,
                selection,
                guidance,
                ..
            } = selected;
            return self.start(suite, selection, guidance, switches, "first", sink);
        };
        trials.into_iter().for_each(|trial| sink.trial(trial));
        Ok(outcome)
    }

    /// A runner that cannot be told what to run cannot be told when to stop either.
    fn switches_for(&self, suite: &Suite) -> Switches {
        Switches {
            fail_fast: self.request.switches.fail_fast && suite.runner.capabilities().can_select,
            ..self.request.switches
        }
    }

    /// Starts the runner once, and then looks at what changed in the project.
    pub(super) fn start(
        &mut self,
        suite: &Suite,
        selection: &Selection,
        guidance: &Guidance,
        switches: Switches,
        step: &str,
        sink: &mut dyn Sink,
    ) -> Result<InvocationOutcome> {
        let known = match selection.keyword {
            Some(_) => Vec::from_iter(history::known_runner_ids(&self.job.store, &suite.name)?),
            None => Vec::new(),
        };
        let mut sink = KeywordSink::new(selection.keyword.as_deref(), &known, sink);
        let invocation = Invocation {
            guidance,
            switches,
            ..self.invocation(suite, selection, step)
        };
        let mut outcome = suite.runner.run(&invocation, &mut sink)?;
        outcome.red_outside_selection |= sink.dropped_red;
        self.look_at_the_project(&outcome.wrote);
        Ok(outcome)
    }

    pub(super) fn look_at_the_project(&mut self, writes: &Writes) {
        let root = self.workspace.root();
        if self.request.switches.update_snapshots {
            let written = self.watch.files_with_new_content(root);
            self.record.snapshots_written.extend(written);
        } else {
            let changed = self.watch.changed_inputs(root, writes, Pass::First);
            self.record.watch.changed_inputs.extend(changed);
        }
    }

    fn close_first_pass(&mut self, results: &mut [FirstPassResult]) -> Result<()> {
        let Job { store, run, .. } = self.job;
        self.record.watch.extent = Some(Extent {
            selection: self.request.filter.key(),
            is_complete: self.has_run_every_case(),
        });
        if self.record.problems.is_empty() && self.record.reused_cases() == 0 {
            let nothing_ran = self.nothing_ran(&store.counts(run)?);
            self.record.problems.extend(nothing_ran);
        }
        if self.request.switches.update_snapshots {
            let written = Vec::from_iter(&self.record.snapshots_written);
            let problem = proof::snapshots_written(&written);
            let mut problems = self.record.problems.iter();
            let could_not = problems.any(|problem| problem.code == ProblemCode::NoSnapshots);
            if !(could_not && written.is_empty()) {
                self.record.problems.insert(0, problem);
            }
        } else if self.record.is_stale() {
            store.mark_trials_stale(run)?;
            self.record
                .problems
                .push(proof::stale(&self.record.watch.changed_inputs));
            for suite in &mut self.record.suites {
                suite.complete = false;
            }
        } else {
            self.compare_with_earlier_runs()?;
            self.remember(results)?;
        }
        self.record.first_pass_done = true;
        self.record.fingerprint = fingerprint::capture(self.workspace, &self.watch);
        self.save()
    }

    /// An error may be a file that did not load, and `fail_fast` drops the suites that it leaves.
    fn has_run_every_case(&self) -> bool {
        let suites = &self.record.suites;
        let is_complete =
            |suite: &SuiteRecord| suite.complete && suite.counts.errored + suite.counts.reused == 0;
        !self.request.switches.fail_fast && !suites.is_empty() && suites.iter().all(is_complete)
    }

    fn nothing_ran(&self, counts: &Counts) -> Option<Problem> {
        match &self.request.filter.keyword {
            Some(keyword) if counts.total == 0 => Some(proof::no_match(keyword)),
            _ if self.record.full => proof::nothing_ran("the project", counts),
            _ => proof::nothing_ran("the selection", counts),
        }
    }

    fn compare_with_earlier_runs(&mut self) -> Result<()> {
        let Job { store, run, .. } = self.job;
        for now in self
            .record
            .suites
            .iter()
            .filter(|suite| suite.reused_from.is_none())
        {
            if let Some((earlier_run, earlier)) = history::comparable_run(store, run, now)? {
                self.record.changes.add(
                    &earlier_run.id,
                    &history::outcomes_of(store, &earlier_run, &now.name)?,
                    &history::outcomes_of(store, run, &now.name)?,
                    now.has_all_of(&earlier),
                );
            }
        }
        Ok(())
    }
}

/// What a suite did not reach after its first red case. Only a plan can show that it reached all.
fn left_by_fail_fast(suite: &str, outcome: &InvocationOutcome, sink: &StoreSink) -> Option<String> {
    let unreported = sink
        .planned
        .map(|planned| planned.saturating_sub(sink.counts.total));
    let cases = match unreported.unwrap_or(0).max(outcome.unfinished) {
        0 if unreported.is_some() && outcome.closed => return None,
        0 => "any further cases".to_owned(),
        count => text::counted(count, "case"),
    };
    Some(format!("{cases} of {suite}, since `fail_fast` stopped it"))
}
