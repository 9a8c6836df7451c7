//! Runs the planned checks, layer by layer.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use super::budget::{self, Baselines};
use super::catalog::Check;
use super::check::{Finding, Runner};
use super::release::Release;
use super::result::{Gates, Stage, Status};
use crate::execution::{self, RunSummary, TestRequest};
use crate::jobs::{Job, in_parallel};
use crate::model::{Outcome, Problem, Progress, Result, Trial, Verdict, case_id, text};
use crate::workspace::config::{Config, Layer};
use crate::workspace::{Change, Snapshot, Workspace, is_scratch_file, is_source_file};

pub struct Gating<'a> {
    pub runner: Runner<'a>,
    pub job: &'a Job,
    pub config: &'a Config,
    pub gates: Gates,
    /// Those of the budget checks that passed.
    pub sizes: Baselines,
}

/// A check's place in the plan, what it found, how long it took, and what changed meanwhile.
type Ended = (usize, Finding, u64, Vec<String>);

/// `latest` is the tree when a check last ended.
fn watched(
    latest: &Mutex<Snapshot>,
    workspace: &Workspace,
    at: usize,
    work: impl FnOnce() -> Finding,
) -> Ended {
    let (began, found) = (Instant::now(), work());
    let (took, mut latest) = (
        began.elapsed().as_millis() as u64,
        latest.lock().unwrap_or_else(PoisonError::into_inner),
    );
    let now = latest.refreshed(workspace.root());
    let changes = now
        .changes_since(&latest)
        .into_iter()
        .filter(|(_, change)| *change != Change::Rewritten);
    let changed = changes.map(|(path, _)| path.to_owned()).collect();
    *latest = now;
    (at, found, took, changed)
}

impl Gating<'_> {
    pub fn run(mut self, checks: &[Check], base_config: &Config, tree: &Snapshot) -> Result<()> {
        let (runner, job) = (self.runner, self.job);
        let runs_alone = |check: &Check| {
            check.config.layer != Layer::Smoke
                || check.config.serial
                || check.config.suite.is_some()
        };
        let numbered: Vec<_> = checks.iter().enumerate().collect();
        let threads = self
            .config
            .gates
            .jobs
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(2, usize::from));
        let latest = Mutex::new(tree.clone());
        for batch in numbered.chunk_by(|a, b| !runs_alone(a.1) && !runs_alone(b.1)) {
            let (at, first) = batch[0];
            job.report(Progress {
                done: at,
                total: Some(self.gates.checks.len()),
                ..Progress::at(format!("checking {}", first.id))
            })?;
            if first.config.layer == Layer::Model && self.gates.has_failed() {
                self.record(vec![(
                    at,
                    Finding::new(Status::NotRun, "another check has failed"),
                    0,
                    Vec::new(),
                )])?;
            } else if let Some(suite) = &first.config.suite {
                let ended = watched(&latest, runner.workspace, at, || {
                    self.run_suite(first, suite)
                        .unwrap_or_else(|it| Finding::of_problem(&it))
                });
                self.record(vec![ended])?;
            } else {
                let work = |(): &mut (), (at, check): &(usize, &Check)| {
                    Some(watched(&latest, runner.workspace, *at, || {
                        runner.run(check)
                    }))
                };
                in_parallel(batch, threads, work, |ended| self.record(ended))?;
            }
        }
        if let Some(commit) = self
            .gates
            .base
            .clone()
            .filter(|_| self.gates.stage == Stage::Release)
        {
            let of_layers = |layers: &[Layer]| -> Vec<_> {
                checks
                    .iter()
                    .filter(|it| layers.contains(&it.config.layer) && !it.config.is_advisory())
                    .collect()
            };
            let own = Some(of_layers(&[Layer::Release])).filter(|own| !own.is_empty());
            let compared =
                own.unwrap_or_else(|| of_layers(&[Layer::Unit, Layer::Smoke, Layer::Replay]));
            let (release, mut comparison) = (
                Release {
                    runner,
                    job,
                    config: self.config,
                    base_config,
                    tree,
                },
                None,
            );
            let mut lost = Vec::new();
            let ended = watched(&latest, runner.workspace, checks.len(), || {
                match self.gates.has_failed() {
                    true => Finding::new(Status::NotRun, "another check has failed"),
                    false => release.compare(&commit, &compared).map_or_else(
                        |it| Finding::of_problem(&it),
                        |compared| {
                            (comparison, lost) = (compared.comparison, compared.lost);
                            compared.found
                        },
                    ),
                }
            });
            self.gates.release = comparison;
            self.gates.reviews.extend(lost);
            self.record(vec![ended])?;
        }
        if job.is_stopped() {
            return Ok(());
        }
        self.note_changes(tree);
        if runner.baselines.is_none() && !self.sizes.bytes.is_empty() {
            let mut baselines = Baselines::load(runner.workspace)?;
            baselines.bytes.retain(|id, _| {
                self.config
                    .checks
                    .contains_key(id.split(':').next().unwrap_or_default())
            });
            let measured = text::some_of(&Vec::from_iter(self.sizes.bytes.keys()), 5);
            baselines.bytes.extend(self.sizes.bytes);
            baselines.save(runner.workspace)?;
            self.gates.warnings.push(format!(
                "{} now holds the sizes of {measured}. Commit it.",
                budget::FILE
            ));
        }
        self.gates.decide();
        job.finish_with(&self.gates)
    }

    fn run_suite(&self, check: &Check, suite: &String) -> Result<Finding> {
        let timeout = check
            .config
            .timeout_seconds
            .map(std::time::Duration::from_secs);
        let request = TestRequest {
            timeout,
            ..TestRequest::of_suites(std::slice::from_ref(suite))
        };
        let (_, ticket) = execution::start_tests(self.runner.workspace, request)?;
        let run = RunSummary::read(&self.job.store, &self.job.wait_for(&ticket)?)?;
        let red: Vec<_> = run
            .failures
            .iter()
            .filter(|case| !case.quarantined)
            .collect();
        Ok(match run.problems.first() {
            _ if !red.is_empty() => Finding::new(
                Status::Failed,
                format!(
                    "red in {} (classify_result says why): {}\n{}",
                    run.run_id,
                    text::some_of(&red.iter().map(|case| &case.id).collect::<Vec<_>>(), 3),
                    text::clip(&red[0].message, 300)
                ),
            ),
            Some(problem) => {
                let status = if problem.code == "build-failed" {
                    Status::Failed
                } else {
                    Status::Error
                };
                Finding::new(status, format!("in {}, {}", run.run_id, problem.gist()))
            }
            None if run.verdict == Some(Verdict::Error)
                || run.counts.passed == 0
                || self.job.is_stopped() =>
            {
                Finding::new(Status::Error, format!("{} has no result", run.run_id))
            }
            None => {
                let passed = format!(
                    "{} passed, {} quarantined ({})",
                    run.counts.passed, run.counts.quarantined, run.run_id
                );
                self.runner
                    .negative(check, Finding::new(Status::Passed, passed))?
            }
        })
    }

    fn record(&mut self, ended: Vec<Ended>) -> Result<()> {
        let (outputs, mut trials) = (self.config.output_globs()?, Vec::new());
        for (at, found, took, mut changed) in ended {
            let result = &mut self.gates.checks[at];
            changed.retain(|path| !outputs.is_match(path));
            (
                result.status,
                result.detail,
                result.duration_ms,
                result.changed_paths,
            ) = (found.status, found.detail, Some(took), changed);
            self.sizes.bytes.extend(
                found
                    .bytes
                    .filter(|_| found.status == Status::Passed)
                    .map(|bytes| (result.id.clone(), bytes)),
            );
            let outcome = match found.status {
                Status::Passed => Outcome::Pass,
                Status::Failed => Outcome::Fail,
                _ => Outcome::Skip,
            };
            let output = result.detail.clone().unwrap_or_default();
            trials.push(Trial {
                duration_ms: Some(took),
                output,
                ..Trial::new(case_id("gates", &result.id), outcome)
            });
        }
        let (store, run) = (&self.job.store, &self.job.run);
        store.atomically(|| {
            store.add_trials(run, &trials)?;
            store.save_tree_hash(run, self.gates.tree_hash.as_deref().unwrap_or_default())?;
            store.save_record(run, &self.gates)
        })
    }

    /// Litter is reported. A change to what was tested means that the results are about another tree.
    fn note_changes(&mut self, tree: &Snapshot) {
        let existing = LazyCell::new(|| tree.files().map(|(path, _)| path).collect::<HashSet<_>>());
        let is_an_input = |path: &String| {
            is_source_file(path) || !is_scratch_file(path) && existing.contains(path.as_str())
        };
        for check in self
            .gates
            .checks
            .iter()
            .filter(|check| !check.changed_paths.is_empty())
        {
            let cause = format!(
                "{} changed while {}{} ran",
                text::some_of(&check.changed_paths, 3),
                check.id,
                if check.layer == Layer::Smoke {
                    " and any smokes beside it"
                } else {
                    ""
                }
            );
            match check.changed_paths.iter().any(is_an_input) {
                true => self.gates.problems.push(Problem::new(
                    "tree-changed",
                    cause,
                    "Run again. If a check is meant to write there, add the path to `outputs`.",
                )),
                false => self.gates.warnings.push(format!("{cause}.")),
            }
        }
    }
}
