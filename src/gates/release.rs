//! The release baseline: the base revision against the candidate, on the same checks.

use std::time::Instant;

use super::catalog::{Check, demands};
use super::check::{Finding, Runner};
use super::edited::EditedTests;
use super::result::Status;
use crate::execution::{self, TestRequest, visit};
use crate::jobs::Job;
use crate::model::{Outcome, Problem, Progress, Result, text};
use crate::runners::{Selection, find_suites};
use crate::stats::comparison::{Comparison, Sample, Standing, compare};
use crate::workspace::config::{Config, ReleaseConfig};
use crate::workspace::{Change, PathIndex, Scratch, Snapshot, is_test_file};

/// A file in a command is the check's own, and not the code under test, if its path has one of these.
const CHECK_WORDS: &[&str] = &["bench", "check", "eval", "gate", "smoke", "verif"];

pub struct Release<'a> {
    pub runner: Runner<'a>,
    pub job: &'a Job,
    pub config: &'a Config,
    pub base_config: &'a Config,
    pub tree: &'a Snapshot,
}

pub struct Compared {
    pub found: Finding,
    pub comparison: Option<Comparison>,
    /// Cases that passed on the base, and that the candidate does not try as they were.
    pub lost: Vec<String>,
}

/// One side's trials.
#[derive(Default)]
struct Side {
    sample: Sample,
    /// The first fault that was no result.
    fault: Option<String>,
}

impl Release<'_> {
    pub fn compare(&self, commit: &str, checks: &[&Check]) -> Result<Compared> {
        let (workspace, limits) = (self.runner.workspace, &self.config.gates.release);
        let scratch = workspace.check_out(commit, &self.job.stop)?;
        let base_tree = Snapshot::of_checkout(scratch.workspace.root());
        scratch.lend_packages(workspace, workspace.root());
        let (mut base, mut candidate) = (Side::default(), Side::default());
        for check in checks {
            let name = check.id.split(':').next().unwrap_or_default();
            let own = demands(self.config, &self.config.checks[name]);
            let earlier = self
                .base_config
                .checks
                .get(name)
                .map_or(own.clone(), |it| demands(self.base_config, it));
            for (side, tree, demands) in [
                (&mut base, &base_tree, earlier),
                (&mut candidate, self.tree, own),
            ] {
                side.sample
                    .basis
                    .insert(format!("the settings of {}", check.id), demands);
                side.sample
                    .basis
                    .insert(format!("the files of {}", check.id), own_files(check, tree));
            }
        }
        let unlike = Vec::from_iter(base.sample.unlike(&candidate.sample));
        if !unlike.is_empty() {
            let cause = format!(
                "the two sides are not matched: {} differ from the base's. Merge the change to the checks first, or pass a `base` that has it",
                text::some_of(&unlike, 4)
            );
            let found = Finding::new(Status::Error, cause);
            return Ok(Compared {
                found,
                comparison: None,
                lost: Vec::new(),
            });
        }
        // The base starts with cold caches. Where time is limited, a first round is not counted.
        for round in u32::from(limits.max_time_ratio.is_none())..=limits.repeats {
            self.job.report(Progress::at(format!(
                "comparing with the base, round {round} of {}",
                limits.repeats
            )))?;
            for check in checks {
                let mut uncounted = Side::default();
                self.try_once(
                    check,
                    Some(&scratch),
                    if round == 0 {
                        &mut uncounted
                    } else {
                        &mut base
                    },
                )?;
                if round > 0 {
                    self.try_once(check, None, &mut candidate)?;
                }
            }
        }
        let has_passed = |scores: &Vec<f64>| scores.contains(&1.0);
        if !base.sample.scores.values().any(has_passed) {
            base.fault
                .get_or_insert("no check passed. It may need files that git ignores".to_owned());
        }
        let changes = self.tree.changes_since(&base_tree).into_iter();
        let edited: Vec<_> = changes
            .filter(|(_, change)| *change == Change::Modified)
            .map(|(file, _)| {
                EditedTests::between(file, [scratch.workspace.root(), workspace.root()])
            })
            .collect();
        let mut lost = Vec::new();
        base.sample.scores.retain(|case, scores| {
            let is_edited = edited.iter().any(|it| it.has(case));
            if has_passed(scores) && (is_edited || !candidate.sample.scores.contains_key(case)) {
                let what = if is_edited {
                    "was edited"
                } else {
                    "no longer runs"
                };
                lost.push(format!("{case} passed on the base, and {what}"));
            }
            !is_edited
        });
        let comparison = compare(&base.sample, &candidate.sample);
        let fault = scratch
            .doubts
            .first()
            .cloned()
            .or(base.fault.map(|it| format!("on the base, {it}")))
            .or(candidate.fault);
        Ok(Compared {
            found: judge(&comparison, limits, fault),
            comparison: Some(comparison),
            lost,
        })
    }

    fn try_once(&self, check: &Check, scratch: Option<&Scratch>, side: &mut Side) -> Result<()> {
        let (workspace, began) = (self.runner.workspace, Instant::now());
        let runner = scratch.map_or(self.runner, |it| Runner {
            workspace: &it.workspace,
            original: Some(workspace),
            ..self.runner
        });
        let (outcomes, fault) = match (&check.config.suite, scratch) {
            (Some(name), Some(scratch)) => {
                let suite = find_suites(workspace, self.config)?
                    .into_iter()
                    .find(|suite| suite.name == *name);
                let suite = suite.ok_or_else(crate::runners::no_suites)?;
                let seen = visit(
                    (workspace, scratch),
                    self.job,
                    (&suite, &Selection::default()),
                    None,
                    "base",
                )?;
                let fault = seen
                    .doubts
                    .first()
                    .cloned()
                    .or(seen.problems.first().map(Problem::gist));
                (
                    seen.trials
                        .into_iter()
                        .map(|trial| (trial.case, trial.outcome))
                        .collect(),
                    fault,
                )
            }
            (Some(name), None) => {
                let request = TestRequest::of_suites(std::slice::from_ref(name));
                let run = self
                    .job
                    .wait_for(&execution::start_tests(workspace, request)?.1)?;
                let problems = run.record::<execution::TestRecord>()?.problems;
                (
                    self.job.store.first_outcomes(&run)?,
                    problems.first().map(Problem::gist),
                )
            }
            (None, _) => match runner.run(check) {
                Finding {
                    status: Status::Passed,
                    ..
                } => (vec![(check.id.clone(), Outcome::Pass)], None),
                Finding {
                    status: Status::Failed,
                    ..
                } => (vec![(check.id.clone(), Outcome::Fail)], None),
                other => (
                    Vec::new(),
                    Some(format!(
                        "{}: {}",
                        check.id,
                        other.detail.unwrap_or_default()
                    )),
                ),
            },
        };
        let sample = &mut side.sample;
        *sample.duration_ms.get_or_insert(0.0) += began.elapsed().as_secs_f64() * 1000.0;
        runner
            .take_cost(check)
            .into_iter()
            .for_each(|cost| *sample.cost_usd.get_or_insert(0.0) += cost);
        for (case, outcome) in outcomes
            .iter()
            .filter(|(_, outcome)| *outcome != Outcome::Skip)
        {
            sample.add(case, *outcome == Outcome::Pass);
        }
        side.fault = side.fault.take().or(fault);
        Ok(())
    }
}

/// A hash of the files that make a check what it is.
fn own_files(check: &Check, tree: &Snapshot) -> String {
    let cwd = check.config.cwd.as_deref().unwrap_or_default();
    let folder = |word: &str| {
        format!("{cwd}/{word}")
            .split('/')
            .filter(|it| !["", "."].contains(it))
            .collect::<Vec<_>>()
            .join("/")
    };
    let words = check
        .config
        .command
        .iter()
        .chain(&check.config.negative)
        .flatten()
        .flat_map(|word| word.split(' '));
    let named =
        words.filter(|word| is_test_file(word) || CHECK_WORDS.iter().any(|it| word.contains(it)));
    let named: Vec<_> = named
        .map(folder)
        .chain(check.file.clone())
        .chain(check.config.cases.clone())
        .collect();
    let declared = PathIndex::of(&check.config.files);
    tree.hash(|path| declared.matches(path) || named.iter().any(|it| it == path))
}

fn judge(comparison: &Comparison, limits: &ReleaseConfig, fault: Option<String>) -> Finding {
    let ratio = |[base, candidate]: [Option<f64>; 2]| {
        base.zip(candidate)
            .map(|(base, it)| if it == base { 1.0 } else { it / base })
    };
    let ratios = [
        ("time", ratio(comparison.duration_ms), limits.max_time_ratio),
        ("cost", ratio(comparison.cost_usd), limits.max_cost_ratio),
    ];
    let excess = ratios.iter().find_map(|(name, ratio, most)| {
        let (ratio, most) = ratio.zip(*most).filter(|(ratio, most)| ratio > most)?;
        Some(format!(
            "its {name} is {ratio:.2} times the base's, over the limit of {most}"
        ))
    });
    let doubt = if comparison.cases < limits.min_cases {
        Some(format!(
            "too little evidence: {}, and `min_cases` is {}",
            text::counted(comparison.cases, "paired case"),
            limits.min_cases
        ))
    } else if !comparison.regressed.is_empty() && comparison.verdict == Standing::Inconclusive {
        Some(
            "too little evidence: some cases did worse, and it could be chance. Raise `repeats`"
                .to_owned(),
        )
    } else {
        ratios
            .iter()
            .any(|(_, ratio, most)| ratio.is_none() && most.is_some())
            .then(|| "no check wrote a cost to $TESTLOOP_COST".to_owned())
    };
    match (fault, excess, doubt) {
        (Some(fault), ..) => Finding::new(Status::Error, fault),
        _ if comparison.verdict == Standing::Worse => {
            Finding::new(Status::Failed, "the candidate is worse than the base")
        }
        (_, Some(excess), _) => Finding::new(Status::Failed, excess),
        (.., Some(doubt)) => Finding::new(Status::Error, doubt),
        _ => Finding::new(Status::Passed, "no case did measurably worse"),
    }
}
