//! The release baseline: the base revision against the candidate, on the same checks.
//!
//! The base is checked out beside the project. The comparison is refused unless each check has the
//! same settings and the same files of its own on both sides. The sides then take turns for
//! `repeats` rounds, so that a drift in the machine's speed touches both, and their cases are
//! compared in pairs. A test that was edited or no longer runs has no pair: it goes to review.

use std::slice;
use std::time::Instant;

use super::check::{CheckOutcome, CheckRunner};
use super::edited::EditedTests;
use super::expand::{Check, name_in_config, named_parts, settings_hash};
use super::result::Status;
use crate::analysis::file_roles::is_test_file;
use crate::analysis::stats::comparison::{Comparison, Sample, Standing, compare};
use crate::base::types::{Outcome, Problem, Progress, ProjectPath, Result, text};
use crate::base::workspace::config::{Config, Layer, ReleaseConfig};
use crate::base::workspace::{Change, PathIndex, Snapshot};
use crate::engine::checkout::Checkout;
use crate::engine::jobs::Job;
use crate::engine::runners::{Alias, Selection, Switches, find_suites, no_suites};
use crate::engine::testing::{self, CheckoutRequest, TestRecord, TestRequest, run_in_checkout};

/// A file in a command is the check's own, and not the code under test, if its path has one of these.
const CHECK_WORDS: &[&str] = &["bench", "check", "eval", "gate", "smoke", "verif"];

pub struct Release<'a> {
    /// Runs checks on the candidate, which is the project as it is.
    pub runner: CheckRunner<'a>,
    pub job: &'a Job,
    pub config: &'a Config,
    pub base_config: &'a Config,
    /// The candidate's files.
    pub tree: &'a Snapshot,
}

pub struct ReleaseResult {
    pub outcome: CheckOutcome,
    pub comparison: Option<Comparison>,
    /// Cases that passed on the base, and that the candidate does not try as they were.
    pub lost_cases: Vec<String>,
}

/// All that was measured of the base, or of the candidate.
#[derive(Default)]
struct Side {
    sample: Sample,
    /// Why a check first gave no result.
    fault: Option<String>,
    written: Vec<ProjectPath>,
}

/// What one run of one check gave.
#[derive(Default)]
struct Measurement {
    /// By case. A command is one case.
    outcomes: Vec<(String, Outcome)>,
    fault: Option<String>,
    written: Vec<ProjectPath>,
}

impl Release<'_> {
    pub fn compare(&self, commit: &str, planned: &[Check]) -> Result<ReleaseResult> {
        let workspace = self.runner.workspace;
        let checks = checks_to_compare(planned);
        let checkout = Checkout::of_commit(workspace, commit)?;
        let base_tree = Snapshot::of_checkout(checkout.root());
        checkout.link_dependencies(workspace.root());

        let mut base = self.side(&checks, self.base_config, &base_tree);
        let mut candidate = self.side(&checks, self.config, self.tree);
        let unlike = Vec::from_iter(base.sample.unlike(&candidate.sample));
        if !unlike.is_empty() {
            let cause = format!(
                "the two sides are not matched: {} differ from the base's. \
                 Merge the change to the checks first, or pass a `base` that has it",
                text::some_of(&unlike, 4)
            );
            return Ok(ReleaseResult {
                outcome: CheckOutcome::new(Status::Error, cause),
                comparison: None,
                lost_cases: Vec::new(),
            });
        }

        self.run_rounds(&checks, &checkout, &mut base, &mut candidate)?;
        let any_passed = base.sample.scores.values().any(|scores| has_passed(scores));
        if !any_passed && base.fault.is_none() {
            base.fault = Some("no check passed. It may need files that git ignores".to_owned());
        }
        let edited: Vec<_> = self
            .tree
            .changes_since(&base_tree)
            .into_iter()
            .filter(|(_, change)| *change == Change::Modified)
            .map(|(file, _)| EditedTests::between(file, [checkout.root(), workspace.root()]))
            .collect();
        let lost_cases = set_aside_lost_cases(&mut base.sample, &candidate.sample, &edited);
        let comparison = compare(&base.sample, &candidate.sample);

        let checkout_fault = checkout.warnings.first().cloned();
        let base_fault = base.fault.map(|fault| format!("on the base, {fault}"));
        let mut outcome = match checkout_fault.or(base_fault).or(candidate.fault) {
            Some(fault) => CheckOutcome::new(Status::Error, fault),
            None => judge(&comparison, &self.config.gates.release),
        };
        outcome.written = candidate.written;
        Ok(ReleaseResult {
            outcome,
            comparison: Some(comparison),
            lost_cases,
        })
    }

    /// A side with nothing measured yet, and with the hashes that must equal the other side's.
    fn side(&self, checks: &[&Check], config: &Config, tree: &Snapshot) -> Side {
        let mut side = Side::default();
        for check in checks {
            let name = name_in_config(&check.id);
            // A check that the base does not have runs there with the candidate's settings.
            let settings = match config.checks.get(name) {
                Some(settings) => settings_hash(config, settings),
                None => settings_hash(self.config, &self.config.checks[name]),
            };
            let files = own_files_hash(check, tree);
            let basis = &mut side.sample.basis;
            basis.insert(format!("the settings of {}", check.id), settings);
            basis.insert(format!("the files of {}", check.id), files);
        }
        side
    }

    fn run_rounds(
        &self,
        checks: &[&Check],
        checkout: &Checkout,
        base: &mut Side,
        candidate: &mut Side,
    ) -> Result<()> {
        let limits = &self.config.gates.release;
        // The base starts with cold caches. Where time is limited, it gets a round that does not count.
        if limits.max_time_ratio.is_some() {
            self.report_round(0)?;
            for check in checks {
                self.measure(check, Some(checkout), &mut Side::default())?;
            }
        }
        for round in 1..=limits.repeats {
            self.report_round(round)?;
            for check in checks {
                self.measure(check, Some(checkout), base)?;
                self.measure(check, None, candidate)?;
            }
        }
        Ok(())
    }

    fn report_round(&self, round: u32) -> Result<()> {
        let rounds = self.config.gates.release.repeats;
        let step = format!("comparing with the base, round {round} of {rounds}");
        self.job.report(Progress::at(step))
    }

    /// Runs a check once, in the checkout or else in the project, and adds the result to `side`.
    fn measure(&self, check: &Check, checkout: Option<&Checkout>, side: &mut Side) -> Result<()> {
        let began = Instant::now();
        let runner = CheckRunner {
            workspace: checkout.map_or(self.runner.workspace, |checkout| &checkout.workspace),
            checkout,
            ..self.runner
        };
        let measurement = match (&check.config.suite, checkout) {
            (Some(suite), Some(checkout)) => self.run_base_suite(suite, checkout)?,
            (Some(suite), None) => self.run_candidate_suite(suite)?,
            (None, _) => run_command(&runner, check),
        };
        let sample = &mut side.sample;
        *sample.duration_ms.get_or_insert(0.0) += began.elapsed().as_secs_f64() * 1000.0;
        if let Some(cost) = runner.take_cost(check) {
            *sample.cost_usd.get_or_insert(0.0) += cost;
        }
        for (case, outcome) in measurement.outcomes {
            if outcome != Outcome::Skip {
                sample.add(&case, outcome == Outcome::Pass);
            }
        }
        if side.fault.is_none() {
            side.fault = measurement.fault;
        }
        side.written.extend(measurement.written);
        Ok(())
    }

    fn run_base_suite(&self, name: &str, checkout: &Checkout) -> Result<Measurement> {
        let workspace = self.runner.workspace;
        let suites = find_suites(workspace, self.config)?;
        let alias = Alias::find(workspace, &suites, name);
        let name = alias.as_ref().map_or(name, |alias| &alias.suite);
        let suite = suites
            .into_iter()
            .find(|suite| suite.name == name)
            .ok_or_else(no_suites)?;
        let selection = Selection {
            paths: alias.iter().map(|alias| alias.in_suite.clone()).collect(),
            ..Selection::default()
        };
        let request = CheckoutRequest {
            suite: &suite,
            selection: &selection,
            timeout: None,
            switches: Switches::default(),
            step: "base",
        };
        let run = run_in_checkout(checkout, self.job, &request)?;
        let warning = run.isolation_warnings.first().cloned();
        let trials = run.trials.into_iter();
        Ok(Measurement {
            outcomes: trials
                .map(|trial| (trial.case.into(), trial.outcome))
                .collect(),
            fault: warning.or_else(|| run.problems.first().map(Problem::gist)),
            written: Vec::new(),
        })
    }

    fn run_candidate_suite(&self, name: &String) -> Result<Measurement> {
        // Each repeat must be a trial of its own.
        let request = TestRequest {
            reuse: testing::Reuse::Nothing,
            ..TestRequest::of_suites(slice::from_ref(name))
        };
        let started = testing::start_tests(self.runner.workspace, request)?;
        let run = self.job.wait_for(&started.ticket)?;
        let record: TestRecord = run.record()?;
        let outcomes = self.job.store.first_outcomes(&run)?.into_iter();
        Ok(Measurement {
            outcomes: outcomes
                .map(|(case, outcome)| (case.into(), outcome))
                .collect(),
            fault: record.problems.first().map(Problem::gist),
            written: Vec::from_iter(record.watch.outputs),
        })
    }
}

/// The checks of the release layer. A project that has none is compared on its repeatable checks.
fn checks_to_compare(planned: &[Check]) -> Vec<&Check> {
    let release_checks = deciding_checks(planned, &[Layer::Release]);
    if release_checks.is_empty() {
        deciding_checks(planned, &[Layer::Unit, Layer::Smoke, Layer::Replay])
    } else {
        release_checks
    }
}

fn deciding_checks<'a>(checks: &'a [Check], layers: &[Layer]) -> Vec<&'a Check> {
    checks
        .iter()
        .filter(|check| layers.contains(&check.config.layer) && !check.config.is_advisory())
        .collect()
}

fn run_command(runner: &CheckRunner, check: &Check) -> Measurement {
    let mut measurement = Measurement::default();
    let outcome = runner.run(check);
    match outcome.status {
        Status::Passed => measurement.outcomes.push((check.id.clone(), Outcome::Pass)),
        Status::Failed => measurement.outcomes.push((check.id.clone(), Outcome::Fail)),
        Status::Planned | Status::Error | Status::NotRun => {
            let detail = outcome.detail.unwrap_or_default();
            measurement.fault = Some(format!("{}: {detail}", check.id));
        }
    }
    measurement
}

fn has_passed(scores: &[f64]) -> bool {
    scores.contains(&1.0)
}

/// Takes the edited tests out of the base's sample. Returns a line for each case that passed there,
/// and is edited or gone.
fn set_aside_lost_cases(
    base: &mut Sample,
    candidate: &Sample,
    edited: &[EditedTests],
) -> Vec<String> {
    let mut lost = Vec::new();
    base.scores.retain(|case, scores| {
        let is_edited = edited.iter().any(|tests| tests.has(case));
        if has_passed(scores) {
            if is_edited {
                lost.push(format!("{case} passed on the base, and was edited"));
            } else if !candidate.scores.contains_key(case) {
                lost.push(format!("{case} passed on the base, and no longer runs"));
            }
        }
        !is_edited
    });
    lost
}

/// A hash of the files that make a check what it is: those that its settings name, and those in
/// its commands that look like tests or checks.
fn own_files_hash(check: &Check, tree: &Snapshot) -> String {
    let config = &check.config;
    let cwd = config.cwd.as_deref().unwrap_or_default();
    let commands = config.command.iter().chain(&config.negative);
    let mut named: Vec<ProjectPath> = Vec::new();
    // An argument may be a line of shell.
    for word in commands.flatten().flat_map(|argument| argument.split(' ')) {
        if is_test_file(&word.into()) || CHECK_WORDS.iter().any(|sign| word.contains(sign)) {
            let parts: Vec<_> = named_parts(cwd).chain(named_parts(word)).collect();
            named.push(parts.join("/").into());
        }
    }
    named.extend(check.file.clone());
    named.extend(config.cases.clone().map(ProjectPath::from));
    let declared = PathIndex::of(&config.files);
    tree.hash(|path| declared.matches(path) || named.contains(path))
}

fn judge(comparison: &Comparison, limits: &ReleaseConfig) -> CheckOutcome {
    if comparison.verdict == Standing::Worse {
        return CheckOutcome::new(Status::Failed, "the candidate is worse than the base");
    }
    let ratios = [
        ("time", ratio(comparison.duration_ms), limits.max_time_ratio),
        ("cost", ratio(comparison.cost_usd), limits.max_cost_ratio),
    ];
    for (name, ratio, limit) in ratios {
        if let (Some(ratio), Some(limit)) = (ratio, limit)
            && ratio > limit
        {
            let excess =
                format!("its {name} is {ratio:.2} times the base's, over the limit of {limit}");
            return CheckOutcome::new(Status::Failed, excess);
        }
    }
    let lacks_a_ratio = ratios
        .iter()
        .any(|(_, ratio, limit)| ratio.is_none() && limit.is_some());
    if comparison.cases < limits.min_cases {
        let cause = format!(
            "too little evidence: {}, and `min_cases` is {}",
            text::counted(comparison.cases, "paired case"),
            limits.min_cases
        );
        CheckOutcome::new(Status::Error, cause)
    } else if !comparison.regressed.is_empty() && comparison.verdict == Standing::Inconclusive {
        CheckOutcome::new(
            Status::Error,
            "too little evidence: some cases did worse, and it could be chance. Raise `repeats`",
        )
    } else if lacks_a_ratio {
        CheckOutcome::new(Status::Error, "no check wrote a cost to $TESTLOOP_COST")
    } else {
        CheckOutcome::new(Status::Passed, "no case did measurably worse")
    }
}

/// The candidate's figure over the base's. Two zeros count as equal.
fn ratio(figures: [Option<f64>; 2]) -> Option<f64> {
    let [Some(base), Some(candidate)] = figures else {
        return None;
    };
    Some(if candidate == base {
        1.0
    } else {
        candidate / base
    })
}
