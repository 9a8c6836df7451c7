//! Runs a suite: its command, and then that of each member package which the command did not reach.
//!
//! A script that chooses the packages itself, as `pnpm -r test` does, is taken at its word: a member
//! that it leaves out is named, and runs only when it is selected.

use std::collections::HashSet;
use std::path::Path;
use std::time::Instant;

use super::order::Order;
use super::package::Package;
use super::package_run::{PackageResult, PackageRun};
use super::{JavaScript, detect, members, names, operands};
use crate::base::process::Ending;
use crate::base::types::{Outcome, ProjectPath, Result, RunnerId, RunnerTrial, text};
use crate::engine::runners::{FilteredSink, Folder, Invocation, InvocationOutcome, Listing, Sink};

pub fn list(runner: JavaScript, invocation: &Invocation, wanted: &[RunnerId]) -> Result<Listing> {
    let order = Order::to_list(runner, invocation, wanted);
    let mut skipped = Vec::new();
    let result = run_packages(runner, invocation, &order, &mut skipped)?;
    let mut ids = result.listed;
    ids.extend(skipped.into_iter().map(|trial| trial.case));
    // From version 22, node does not report what it leaves out. A wrong name then shows as a case
    // that never ran.
    if ids.is_empty() && result.has_started_node && !order.paths.is_empty() {
        ids = wanted.to_vec();
    }
    Ok(Listing {
        ids,
        problem: result.outcome.problems.into_iter().next(),
    })
}

pub fn run(
    runner: JavaScript,
    invocation: &Invocation,
    sink: &mut dyn Sink,
) -> Result<InvocationOutcome> {
    let order = Order::to_run(runner, invocation);
    // node names a test after the file that declared it, which may be a helper.
    let mut sink = if runner == JavaScript::Node && !invocation.wanted_paths().is_empty() {
        FilteredSink::of_ids(&[], sink)
    } else {
        FilteredSink::new(invocation, sink)
    };
    let mut outcome = if order.title_pattern.is_some() {
        run_by_name(runner, invocation, order, &mut sink)?
    } else {
        run_packages(runner, invocation, &order, &mut sink)?.outcome
    };
    outcome.red_outside_selection |= sink.dropped_red;
    Ok(outcome)
}

/// In node a subtest runs only if its parent's name matches too, and a suite that matches runs
/// whole. An id does not say which kind its parents are, so they are matched only in a second try.
fn run_by_name(
    runner: JavaScript,
    invocation: &Invocation,
    mut order: Order,
    sink: &mut dyn Sink,
) -> Result<InvocationOutcome> {
    let mut trials = Vec::new();
    let first_try = run_packages(runner, invocation, &order, &mut trials)?;
    let has_exited = first_try.outcome.finished.ending.exit_code().is_some();
    let ids = invocation.wanted_ids();
    if first_try.has_started_node && has_exited && ids.iter().any(|id| was_shut_out(id, &trials)) {
        order.title_pattern = names::of_ids(ids).and_then(|all| names::title_pattern(&all, true));
        return Ok(run_packages(runner, invocation, &order, sink)?.outcome);
    }
    for trial in trials {
        sink.trial(trial);
    }
    Ok(first_try.outcome)
}

/// Whether a case did not run because its parent was filtered out.
fn was_shut_out(id: &RunnerId, trials: &[RunnerTrial]) -> bool {
    trials.is_empty()
        || trials
            .iter()
            .any(|trial| trial.outcome == Outcome::Skip && id.is_within(&trial.case))
}

fn run_packages(
    runner: JavaScript,
    invocation: &Invocation,
    order: &Order,
    sink: &mut dyn Sink,
) -> Result<PackageResult> {
    let suite = invocation.suite;
    let package = Package::at(&suite.folder);
    let members = members::packages_in(&suite.folder, invocation.files());
    link_dependencies(invocation, &members);
    let own = PackageRun {
        invocation,
        runner,
        package: &package,
        command: operands::expand(invocation)?,
        order,
        deadline: Instant::now() + invocation.timeout,
    };
    let mut sink = FileTally::new(sink);
    let mut result = own.run(&mut sink)?;
    // Tables in testloop.toml say all that is to run.
    if suite.is_configured() || suite.config.command.is_some() {
        return Ok(result);
    }
    if !order.is_narrowed {
        let note = note_on_playwright(runner, invocation, &package);
        result.outcome.notes.extend(note);
    }

    let chooses_packages = package.script.runs_other_packages() && order.paths.is_empty();
    let mut left_out = Vec::new();
    for member in members
        .iter()
        .filter(|member| order.reaches(&member.folder))
    {
        let place = member
            .folder
            .strip_prefix(&suite.folder)
            .unwrap_or(&member.folder);
        let is_reached = sink.has_file_in(place)
            || result
                .listed
                .iter()
                .any(|id| Path::new(id.container()).starts_with(place))
            || result
                .folders
                .iter()
                .any(|folder| folder.starts_with(&member.folder));
        if is_reached || !result.outcome.ended_by_itself() {
            continue;
        }
        let Some((runner, command)) = suite_of(invocation, member) else {
            continue;
        };
        let has_failed = result.outcome.finished.ending != Ending::Exited(0);
        if chooses_packages || has_failed && (invocation.switches.fail_fast || sink.is_empty()) {
            // Whether another kind of script ran cannot be seen.
            if runner != JavaScript::Script || !chooses_packages {
                left_out.push(place.display().to_string());
            }
            continue;
        }
        sink.start_another_command();
        let of_member = PackageRun {
            runner,
            package: member,
            command,
            ..own
        };
        add(&mut result, of_member.run(&mut sink)?);
    }
    name_members_left_out(&left_out, &mut result.outcome);
    Ok(result)
}

/// The runner and command that a member would have as a suite of its own.
fn suite_of(invocation: &Invocation, member: &Package) -> Option<(JavaScript, Vec<String>)> {
    let workspace = invocation.workspace;
    let place = workspace.relative(&member.folder)?;
    let files = invocation.tree.files().map(|(file, _)| file);
    let files: Vec<ProjectPath> = files
        .filter(|file| file.below(&place).is_some())
        .cloned()
        .collect();
    let folder = Folder::new(workspace.root(), &place, &files);
    let (runner, _) = detect::runner_of(&folder)?;
    Some((runner, detect::command(&folder, runner)))
}

fn link_dependencies(invocation: &Invocation, members: &[Package]) {
    let Some(checkout) = invocation.checkout else {
        return;
    };
    for member in members {
        if let Some(place) = invocation.workspace.relative(&member.folder) {
            checkout.link_dependencies(&checkout.project.root().join(place));
        }
    }
}

fn add(all: &mut PackageResult, one: PackageResult) {
    all.listed.extend(one.listed);
    all.folders.extend(one.folders);
    all.has_started_node |= one.has_started_node;
    all.outcome.add(one.outcome);
}

fn name_members_left_out(places: &[String], outcome: &mut InvocationOutcome) {
    if places.is_empty() {
        return;
    }
    let places = text::some_of(places, 5);
    if outcome.finished.ending == Ending::Exited(0) {
        let note = format!("The `test` script leaves out the tests of {places}.");
        outcome.notes.push(note);
    } else {
        let phrase = format!("{places}, which the script did not reach");
        outcome.not_run.push(phrase);
    }
}

fn note_on_playwright(
    runner: JavaScript,
    invocation: &Invocation,
    package: &Package,
) -> Option<String> {
    let runs_it = runner == JavaScript::Playwright || package.script.starts(JavaScript::Playwright);
    let config = detect::playwright_config(invocation.files()).filter(|_| !runs_it)?;
    Some(format!(
        "The test command leaves out the tests of {config}."
    ))
}

/// Passes results on, and remembers which files they came from.
struct FileTally<'a> {
    sink: &'a mut dyn Sink,
    files: HashSet<String>,
    planned_earlier: usize,
    planned_now: usize,
}

impl<'a> FileTally<'a> {
    fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            files: HashSet::new(),
            planned_earlier: 0,
            planned_now: 0,
        }
    }

    fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    fn has_file_in(&self, folder: &Path) -> bool {
        self.files
            .iter()
            .any(|file| Path::new(file).starts_with(folder))
    }

    fn start_another_command(&mut self) {
        self.planned_earlier += std::mem::take(&mut self.planned_now);
    }
}

impl Sink for FileTally<'_> {
    fn planned(&mut self, cases: usize) {
        self.planned_now = cases;
        self.sink.planned(self.planned_earlier + cases);
    }

    fn trial(&mut self, trial: RunnerTrial) {
        if !self.files.contains(trial.case.container()) {
            self.files.insert(trial.case.container().to_owned());
        }
        self.sink.trial(trial);
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.flush()
    }
}
