//! Runs one package's command, and accounts for all of its exit status.
//!
//! A script is more than its runner. A step that fails with no red test is named as the problem, and
//! the test programs that come after a failure are named as not run. A script that starts no runner
//! is followed by the runner alone if the package has one, and is otherwise read coarsely.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::JavaScript;
use super::coarse::{self, ReportFiles};
use super::journal::{self, Journal};
use super::launch::{Launch, Launched};
use super::order::Order;
use super::package::Package;
use super::script::Script;
use crate::base::process::Ending;
use crate::base::types::{Problem, ProblemCode, Result, RunnerId, text};
use crate::engine::runners::recording::RecordingSink;
use crate::engine::runners::{
    Invocation, InvocationOutcome, Runner, Sink, events, with_last_output,
};

pub struct PackageRun<'a> {
    pub invocation: &'a Invocation<'a>,
    pub runner: JavaScript,
    pub package: &'a Package,
    pub command: Vec<String>,
    pub order: &'a Order,
    pub deadline: Instant,
}

pub struct PackageResult {
    pub outcome: InvocationOutcome,
    pub listed: Vec<RunnerId>,
    /// Where test programs were started.
    pub folders: Vec<PathBuf>,
    pub has_started_node: bool,
}

impl PackageRun<'_> {
    pub fn run(&self, sink: &mut dyn Sink) -> Result<PackageResult> {
        let no_script = Script::default();
        let runs_script = self.package.is_test_command(&self.command);
        let script = if runs_script {
            &self.package.script
        } else {
            &no_script
        };
        let launch = Launch::prepare(self.invocation, &self.order_for(script))?;
        let reports = ReportFiles::before(self.package, &launch);
        let mut argv = self.command.clone();
        coarse::ask_bun_for_junit(&mut argv, self.package, &launch.report_file());
        let mut sink = RecordingSink::new(sink);
        let Launched { summary, journal } =
            launch.run(argv, &self.package.folder, self.deadline, &mut sink)?;

        let mut result = PackageResult {
            outcome: summary.outcome,
            listed: summary.listed,
            folders: journal
                .starts
                .iter()
                .map(|start| start.folder.clone())
                .collect(),
            has_started_node: journal.has_started(JavaScript::Node.name()),
        };
        let outcome = &mut result.outcome;
        if !outcome.ended_by_itself() {
            return Ok(result);
        }
        if journal.has_attached() {
            self.account_for_steps(script, &journal, summary.streams, sink.has_red(), outcome);
        } else if self.runner == JavaScript::Script || self.has_only_other_programs(&journal) {
            self.read_coarsely(script, &journal, &launch, &reports, outcome, &mut sink)?;
        } else if runs_script && !script.starts_a_runner() && !script.runs_other_packages() {
            return self.run_bare_after(script, &journal, result, &mut sink);
        } else {
            let problem = self.step_problem(script, &journal, outcome);
            outcome
                .problems
                .push(problem.unwrap_or_else(|| self.no_runner_seen(outcome)));
        }
        Ok(result)
    }

    fn order_for(&self, script: &Script) -> Order {
        let mut order = self.order.clone();
        // Beside another runner or package, a named file may be that one's.
        if script.test_steps().count() > 1 || script.runs_other_packages() {
            order.named_files.clear();
        }
        order.skips_other_programs |= self.runner != JavaScript::Script && !order.paths.is_empty();
        order
    }

    fn has_only_other_programs(&self, journal: &Journal) -> bool {
        !journal.starts.is_empty() && !self.order.is_narrowed
    }

    fn account_for_steps(
        &self,
        script: &Script,
        journal: &Journal,
        streams: events::Streams,
        has_red: bool,
        outcome: &mut InvocationOutcome,
    ) {
        // Each runner was skipped, since nothing of it is selected.
        outcome.closed |= streams.opened == 0;
        if streams.silent > 0 {
            let problem = events::never_began(&self.command, &outcome.finished);
            outcome.problems.push(problem);
        }
        if self.order.paths.is_empty() {
            outcome.notes.extend(note_on_other_programs(journal));
            outcome
                .not_run
                .extend(steps_not_reached(script, journal, outcome));
        }
        let is_explained = has_red || !outcome.closed || !outcome.problems.is_empty();
        if outcome.finished.ending == Ending::Exited(0) || is_explained {
            return;
        }
        let Some(step) = journal.failed_step(script, &self.package.folder) else {
            return;
        };
        // A coverage threshold cannot be met by a selection.
        let is_excused = self.order.is_narrowed && step.measures_coverage;
        if is_excused && !journal.has_a_failed_runner() && streams.opened > 0 {
            outcome.red_outside_selection = true;
            let note = format!("After the selected tests, {} failed.", step.name);
            outcome.notes.push(note);
        } else {
            outcome.problems.push(step.problem(&outcome.finished, true));
        }
    }

    fn read_coarsely(
        &self,
        script: &Script,
        journal: &Journal,
        launch: &Launch,
        reports: &ReportFiles,
        outcome: &mut InvocationOutcome,
        sink: &mut RecordingSink,
    ) -> Result<()> {
        outcome.closed = true;
        let has_failed = outcome.finished.ending != Ending::Exited(0);
        let failed_step = journal.failed_step(script, &self.package.folder);
        if let Some(report) = reports.read(self.invocation, &launch.output_file())? {
            let workspace = self.invocation.workspace;
            let written = report
                .files
                .iter()
                .filter_map(|file| workspace.relative(file));
            outcome.wrote.paths.extend(written);
            outcome.problems.extend(report.problems);
            for trial in report.trials {
                sink.trial(trial);
            }
            outcome
                .not_run
                .extend(steps_not_reached(script, journal, outcome));
            if has_failed && !sink.has_red() && outcome.problems.is_empty() {
                let problem = failed_step.map(|step| step.problem(&outcome.finished, true));
                outcome.problems.extend(problem);
            }
            return Ok(());
        }
        let has_failed_before_tests = has_failed && journal.has_failed_before_tests(script);
        let problem = match &failed_step {
            Some(step) if has_failed_before_tests => Some(step.problem(&outcome.finished, false)),
            _ => journal::missing_program(&self.command, &outcome.finished),
        };
        if let Some(problem) = problem {
            outcome.problems.push(problem);
            return Ok(());
        }
        let command = format!("`{}`", self.command.join(" "));
        let culprit = failed_step.map_or(command.clone(), |step| step.name);
        let place = self
            .package
            .folder
            .strip_prefix(&self.invocation.suite.folder);
        let place = place.unwrap_or(Path::new(""));
        sink.trial(coarse::one_case(place, &culprit, &outcome.finished));
        outcome.notes.push(format!(
            "{command} gives no TAP or JUnit, so it is one case, judged by its exit status."
        ));
        Ok(())
    }

    /// For a script that only lints, or that calls its runner as a library.
    fn run_bare_after(
        &self,
        script: &Script,
        journal: &Journal,
        of_script: PackageResult,
        sink: &mut RecordingSink,
    ) -> Result<PackageResult> {
        let bare = Self {
            command: self.package.bare_command(self.runner),
            ..*self
        };
        let mut result = bare.run(sink)?;
        let finished = &of_script.outcome.finished;
        if finished.ending != Ending::Exited(0) && !sink.has_red() {
            let problem = match journal.failed_step(script, &self.package.folder) {
                Some(step) => step.problem(finished, true),
                None => events::never_began(&self.command, finished),
            };
            result.outcome.problems.push(problem);
        }
        Ok(result)
    }

    fn step_problem(
        &self,
        script: &Script,
        journal: &Journal,
        outcome: &InvocationOutcome,
    ) -> Option<Problem> {
        let finished = &outcome.finished;
        if finished.ending == Ending::Exited(0) {
            return None;
        }
        let problem = match journal.failed_step(script, &self.package.folder) {
            Some(step) => Some(step.problem(finished, false)),
            None => journal::missing_program(&self.command, finished),
        };
        problem.or_else(|| Some(events::never_began(&self.command, finished)))
    }

    fn no_runner_seen(&self, outcome: &InvocationOutcome) -> Problem {
        let cause = format!(
            "`{}` ended, and no {} was seen to start",
            self.command.join(" "),
            self.runner.name()
        );
        Problem::new(
            ProblemCode::RunnerFailed,
            with_last_output(&cause, &outcome.finished),
            "The command must start it with node, and pass on PATH or NODE_OPTIONS. \
             Otherwise give the suite `runner = \"script\"` in testloop.toml.",
        )
    }
}

fn steps_not_reached(
    script: &Script,
    journal: &Journal,
    outcome: &InvocationOutcome,
) -> Vec<String> {
    if outcome.finished.ending == Ending::Exited(0) || script.runs_other_packages() {
        return Vec::new();
    }
    let left = script.test_steps().skip(journal.starts.len().max(1));
    left.map(|step| format!("`{}`, which the script did not reach", step.text))
        .collect()
}

fn note_on_other_programs(journal: &Journal) -> Option<String> {
    let others = journal.starts.iter().filter(|start| !start.is_attached);
    let mut programs: Vec<_> = others.map(|start| start.program.as_str()).collect();
    programs.sort_unstable();
    programs.dedup();
    (!programs.is_empty()).then(|| {
        let programs = text::some_of(&programs, 3);
        format!("The tests of {programs} are not counted, and are judged by the exit status.")
    })
}
