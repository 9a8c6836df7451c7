//! Runs one check, by the rules of its layer.
//!
//! A check fails only when it ran and said no. One that could not be started, or lacks something
//! that it needs, is an error or is not run, and makes the gates incomplete instead.

use std::path::{Path, PathBuf};
use std::slice;
use std::time::Duration;

use serde_json::Value;

use super::budget::{self, Baselines};
use super::decision_cases;
use super::expand::Check;
use super::result::Status;
use crate::base::process::{self, Command, Ending, Stop, Worker};
use crate::base::types::{Problem, ProblemCode, ProjectPath, Result, Verdict, digest, json, text};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::{DEFAULT_TIMEOUT_SECONDS, Layer};
use crate::engine::checkout::Checkout;
use crate::engine::jobs::Job;
use crate::engine::runners::with_last_output;
use crate::engine::testing::{self, Reuse, RunSummary, TestRecord, TestRequest};

const DEFAULT_REPEATS: u32 = 3;
const MAX_WRONG_DECISIONS_SHOWN: usize = 4;
/// The exit codes with which a shell says that it could not start a program.
const NOT_STARTED: [i32; 2] = [126, 127];
const INTERPRETERS: &[&str] = &[
    "bash", "dash", "perl", "python", "python3", "ruby", "sh", "zsh",
];

pub struct CheckOutcome {
    pub status: Status,
    pub detail: Option<String>,
    /// The size of a budget check's output.
    pub output_bytes: Option<usize>,
    /// The files that its test runs counted as their own writing.
    pub written: Vec<ProjectPath>,
    pub tests_run_id: Option<String>,
    pub reused_from: Option<String>,
}

impl CheckOutcome {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: Some(detail.into()).filter(|detail| !detail.is_empty()),
            output_bytes: None,
            written: Vec::new(),
            tests_run_id: None,
            reused_from: None,
        }
    }

    pub fn of_problem(problem: &Problem) -> Self {
        Self::new(Status::Error, problem.to_string())
    }
}

#[derive(Clone, Copy)]
pub struct CheckRunner<'a> {
    /// Where the checks run.
    pub workspace: &'a Workspace,
    /// Set when `workspace` is that of a checkout.
    pub checkout: Option<&'a Checkout>,
    /// For logs and temporary files.
    pub dir: &'a Path,
    pub stop: &'a Stop,
    /// `None` while they are being measured anew.
    pub baselines: Option<&'a Baselines>,
}

impl CheckRunner<'_> {
    /// Runs a check that is a command.
    pub fn run(&self, check: &Check) -> CheckOutcome {
        let outcome = match check.config.layer {
            Layer::Budget => self.run_budget(check),
            Layer::Replay => self.run_replay(check),
            Layer::Model => self.run_repeatedly(check),
            Layer::Unit | Layer::Smoke | Layer::Release => self.run_once(check),
        };
        let outcome = outcome
            .and_then(|outcome| self.with_negative_case(check, outcome))
            .unwrap_or_else(|problem| CheckOutcome::of_problem(&problem));
        if self.stop.reason().is_some() {
            CheckOutcome::new(Status::NotRun, "the run was stopped")
        } else {
            outcome
        }
    }

    /// Runs a check that is a test suite, as a test run of its own.
    pub fn run_suite(&self, job: &Job, check: &Check, suite: &String) -> CheckOutcome {
        self.try_run_suite(job, check, suite)
            .unwrap_or_else(|problem| CheckOutcome::of_problem(&problem))
    }

    fn try_run_suite(&self, job: &Job, check: &Check, suite: &String) -> Result<CheckOutcome> {
        let request = TestRequest {
            timeout: check.config.timeout_seconds.map(Duration::from_secs),
            reuse: match check.config.allows_reuse() {
                true => Reuse::GreenRuns,
                false => Reuse::Nothing,
            },
            ..TestRequest::of_suites(slice::from_ref(suite))
        };
        let run = job.wait_for(&testing::start_tests(self.workspace, request)?.ticket)?;
        let outcome = suite_outcome(&RunSummary::read(&job.store, &run)?, job.is_stopped());
        Ok(CheckOutcome {
            written: Vec::from_iter(run.record::<TestRecord>()?.watch.outputs),
            tests_run_id: Some(run.id.clone()),
            ..self.with_negative_case(check, outcome)?
        })
    }

    /// The cost that the check's latest start wrote to `$TESTLOOP_COST`. It is given only once.
    pub fn take_cost(&self, check: &Check) -> Option<f64> {
        let path = self.side_file(check, "cost");
        let bytes = std::fs::read(&path).ok()?;
        let cost: f64 = text::decode(&bytes).trim().parse().ok()?;
        std::fs::remove_file(path).ok()?;
        (cost >= 0.0).then_some(cost)
    }

    fn side_file(&self, check: &Check, extension: &str) -> PathBuf {
        let name = check.id.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = text::clip(&name, 60);
        // Two ids may give the same name.
        let hash = &digest([&check.id])[..6];
        self.dir.join(format!("{name}-{hash}.{extension}"))
    }

    fn main_command(&self, check: &Check) -> Result<Command> {
        self.command(check, check.config.command.as_deref().unwrap_or_default())
    }

    fn command(&self, check: &Check, argv: &[String]) -> Result<Command> {
        let config = &check.config;
        let cwd = config.cwd.as_deref().unwrap_or(".");
        let cwd = self.workspace.confine("cwd", cwd)?;
        let seconds = config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let mut command = Command::new(
            argv.to_vec(),
            &self.workspace.root().join(cwd),
            Duration::from_secs(seconds),
        );
        command.pass_env = [&config.pass_env[..], &config.needs_env].concat();
        command.set_env("TESTLOOP_COST", self.side_file(check, "cost"));
        if let Some(checkout) = self.checkout {
            checkout.isolate(&mut command);
        }
        Ok(command)
    }

    fn run_once(&self, check: &Check) -> Result<CheckOutcome> {
        let command = self.main_command(check)?;
        let finished = process::run(&command, &self.side_file(check, "log"), self.stop, &mut ())?;
        let status = match finished.ending {
            Ending::Exited(0) => return Ok(CheckOutcome::new(Status::Passed, "")),
            Ending::Exited(code) if NOT_STARTED.contains(&code) => Status::Error,
            _ => Status::Failed,
        };
        let detail = with_last_output(&format!("it {}", finished.ending), &finished);
        Ok(CheckOutcome::new(status, detail))
    }

    /// A pass stands only if the check's negative case, where it has one, runs and fails.
    fn with_negative_case(&self, check: &Check, outcome: CheckOutcome) -> Result<CheckOutcome> {
        let (Status::Passed, Some(argv)) = (outcome.status, &check.config.negative) else {
            return Ok(outcome);
        };
        let command = self.command(check, argv)?;
        // An interpreter without its script fails as a sound negative case would.
        if let Some(script) = script_of(argv)
            && !command.cwd.join(script).exists()
        {
            let detail = format!("its negative case lacks {script}");
            return Ok(CheckOutcome::new(Status::Error, detail));
        }
        let finished = process::run(&command, &self.side_file(check, "log"), self.stop, &mut ())?;
        Ok(match finished.ending {
            Ending::Exited(0) => CheckOutcome::new(
                Status::Failed,
                "its negative case passed too, so it cannot fail",
            ),
            Ending::Exited(code) if !NOT_STARTED.contains(&code) => outcome,
            ending => CheckOutcome::new(
                Status::Error,
                with_last_output(&format!("its negative case {ending}"), &finished),
            ),
        })
    }

    fn run_budget(&self, check: &Check) -> Result<CheckOutcome> {
        let answer = process::ask(&self.main_command(check)?, b"", self.dir, self.stop)?;
        if let Some(fault) = answer.fault() {
            return Ok(CheckOutcome::new(Status::Failed, format!("it {fault}")));
        }
        let baseline = self
            .baselines
            .and_then(|baselines| baselines.bytes.get(&check.id))
            .copied();
        let breaches = budget::breaches(&check.config, &answer.output, baseline);
        let bytes = answer.output.len();
        let outcome = if !breaches.is_empty() {
            let detail = format!("its output has {}", breaches.join("; "));
            CheckOutcome::new(Status::Failed, detail)
        } else if check.config.limits_growth() && self.baselines.is_some() && baseline.is_none() {
            CheckOutcome::new(
                Status::Error,
                "it has no baseline. A person records one with `testloop gates --update-budgets`",
            )
        } else {
            CheckOutcome::new(Status::Passed, format!("{bytes} bytes"))
        };
        Ok(CheckOutcome {
            output_bytes: Some(bytes),
            ..outcome
        })
    }

    fn run_replay(&self, check: &Check) -> Result<CheckOutcome> {
        let file = check.config.cases.as_deref().unwrap_or_default();
        let cases = decision_cases::load(self.workspace, file)?;
        let command = self.main_command(check)?;
        let mut worker = Worker::start(&command, self.dir)?;
        let mut wrong = Vec::new();
        let mut tried = 0;
        'cases: for case in &cases {
            for (name, input) in case.named_inputs() {
                let answer = worker.ask(&command, format!("{input}\n").as_bytes(), self.stop)?;
                tried += 1;
                let cause = match answer.fault() {
                    Some(fault) => Some(format!("the command {fault}")),
                    None => why_wrong(&text::decode(&answer.output), &case.expected),
                };
                if let Some(cause) = cause {
                    let cause = text::clip(&cause, 300);
                    let rationale = text::clip(&case.rationale, 160);
                    wrong.push(format!("{name}: {cause} ({rationale})"));
                }
                // A command that hung or was killed would likely do so for each further input.
                if !matches!(answer.ending, Some(Ending::Exited(_))) {
                    break 'cases;
                }
            }
        }
        if wrong.is_empty() {
            let detail = text::counted(tried, "decision");
            return Ok(CheckOutcome::new(Status::Passed, detail));
        }
        let count = wrong.len();
        wrong.truncate(MAX_WRONG_DECISIONS_SHOWN);
        let shown = wrong.join("\n");
        let detail = format!("{count} of {tried} decisions are wrong:\n{shown}");
        Ok(CheckOutcome::new(Status::Failed, detail))
    }

    /// A check that calls a model is judged by its pass rate.
    fn run_repeatedly(&self, check: &Check) -> Result<CheckOutcome> {
        let config = &check.config;
        let unset: Vec<_> = config
            .needs_env
            .iter()
            .filter(|name| std::env::var_os(name).is_none_or(|value| value.is_empty()))
            .collect();
        if !unset.is_empty() {
            let detail = format!("it needs {}", text::some_of(&unset, 5));
            return Ok(CheckOutcome::new(Status::NotRun, detail));
        }
        let repeats = config.repeats.unwrap_or(DEFAULT_REPEATS);
        let mut passes = 0;
        let mut last_miss = None;
        for _ in 0..repeats {
            let outcome = self.run_once(check)?;
            if outcome.status == Status::Passed {
                passes += 1;
            } else {
                last_miss = Some(outcome);
            }
        }
        let pass_rate = f64::from(passes) / f64::from(repeats);
        let tally = format!("{passes} of {repeats} repeats passed");
        Ok(match last_miss {
            Some(miss) if pass_rate < config.min_pass_rate.unwrap_or(1.0) => {
                let detail = miss.detail.unwrap_or_default();
                CheckOutcome::new(miss.status, format!("{tally}. In one, {detail}"))
            }
            _ => CheckOutcome::new(Status::Passed, tally),
        })
    }
}

fn suite_outcome(run: &RunSummary, was_stopped: bool) -> CheckOutcome {
    let run_id = &run.run_id;
    let red: Vec<_> = run
        .failures
        .iter()
        .filter(|case| !case.quarantined)
        .collect();
    if let Some(first) = red.first() {
        let ids: Vec<_> = red.iter().map(|case| &case.id).collect();
        let detail = format!(
            "red in {run_id} (classify_result says why): {}\n{}",
            text::some_of(&ids, 3),
            text::clip(&first.message, 300)
        );
        return CheckOutcome::new(Status::Failed, detail);
    }
    if let Some(problem) = run.problems.first() {
        let status = match problem.code {
            ProblemCode::BuildFailed => Status::Failed,
            _ => Status::Error,
        };
        return CheckOutcome::new(status, format!("in {run_id}, {}", problem.gist()));
    }
    if run.verdict == Some(Verdict::Error) || run.counts.passed == 0 || was_stopped {
        return CheckOutcome::new(Status::Error, format!("{run_id} has no result"));
    }
    let suite = run.suites.first();
    let reused_from = suite.and_then(|suite| suite.reused_from.clone());
    let source = match &reused_from {
        Some(earlier) => format!("reused from {earlier}"),
        None => run_id.clone(),
    };
    let detail = format!(
        "{} passed, {} quarantined ({source})",
        run.counts.passed, run.counts.quarantined
    );
    CheckOutcome {
        reused_from,
        ..CheckOutcome::new(Status::Passed, detail)
    }
}

/// The script of a command such as `sh check.sh`.
fn script_of(argv: &[String]) -> Option<&str> {
    let [program, script, ..] = argv else {
        return None;
    };
    let name = Path::new(program).file_name()?.to_str()?;
    (INTERPRETERS.contains(&name) && !script.starts_with('-')).then_some(script)
}

/// `None` when the output is the expected decision.
fn why_wrong(output: &str, expected: &Value) -> Option<String> {
    match serde_json::from_str(output) {
        Ok(decision) => json::mismatch(expected, &decision),
        Err(_) => Some(format!(
            "the output is not JSON: {}",
            text::clip(output.trim(), 80)
        )),
    }
}
