//! Runs one check that is a command, by the rules of its layer.

use std::path::Path;
use std::time::Duration;

use super::budget::{self, Baselines};
use super::catalog::Check;
use super::replay;
use super::result::Status;
use crate::model::{Problem, Result, digest, json, text};
use crate::process::{self, Command, Ending, Stop, Worker};
use crate::runners::with_last_output;
use crate::workspace::Workspace;
use crate::workspace::config::{DEFAULT_TIMEOUT_SECONDS, Layer};

const DEFAULT_REPEATS: u32 = 3;
/// How a shell says that it could not start a program.
const NOT_STARTED: [i32; 2] = [126, 127];
const INTERPRETERS: &[&str] = &[
    "bash", "dash", "perl", "python", "python3", "ruby", "sh", "zsh",
];

pub struct Finding {
    pub status: Status,
    pub detail: Option<String>,
    /// Of a budget check's output.
    pub bytes: Option<usize>,
}

impl Finding {
    pub fn new(status: Status, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: Some(detail.into()).filter(|it| !it.is_empty()),
            bytes: None,
        }
    }

    pub fn of_problem(problem: &Problem) -> Self {
        Self::new(Status::Error, problem.to_string())
    }
}

#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub workspace: &'a Workspace,
    /// The real project, when `workspace` is a scratch checkout of it.
    pub original: Option<&'a Workspace>,
    /// For logs and scratch files.
    pub dir: &'a Path,
    pub stop: &'a Stop,
    /// `None` while they are being measured anew.
    pub baselines: Option<&'a Baselines>,
}

impl Runner<'_> {
    pub fn run(&self, check: &Check) -> Finding {
        let found = match check.config.layer {
            Layer::Budget => self.budget(check),
            Layer::Replay => self.replay(check),
            Layer::Model => self.model(check),
            Layer::Unit | Layer::Smoke | Layer::Release => self.plain(check),
        };
        let found = found.and_then(|found| {
            if found.status == Status::Passed {
                self.negative(check, found)
            } else {
                Ok(found)
            }
        });
        let found = found.unwrap_or_else(|problem| Finding::of_problem(&problem));
        if self.stop.reason().is_some() {
            Finding::new(Status::NotRun, "the run was stopped")
        } else {
            found
        }
    }

    /// The cost that the check's latest start reported.
    pub fn take_cost(&self, check: &Check) -> Option<f64> {
        let path = self.file(check, "cost");
        let cost = std::fs::read_to_string(&path)
            .ok()?
            .trim()
            .parse()
            .ok()
            .filter(|it: &f64| *it >= 0.0);
        std::fs::remove_file(path).ok().and(cost)
    }

    fn file(&self, check: &Check, extension: &str) -> std::path::PathBuf {
        let name = text::clip(
            &check.id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
            60,
        );
        self.dir
            .join(format!("{name}-{}.{extension}", &digest([&check.id])[..6]))
    }

    fn command(&self, check: &Check, argv: &Option<Vec<String>>) -> Result<Command> {
        let config = &check.config;
        let folder = self.workspace.root().join(
            self.workspace
                .confine("cwd", config.cwd.as_deref().unwrap_or("."))?,
        );
        let timeout =
            Duration::from_secs(config.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS));
        let mut command = Command::new(argv.clone().unwrap_or_default(), &folder, timeout);
        command.pass_env = [&config.pass_env[..], &config.needs_env].concat();
        command.set_env("TESTLOOP_COST", self.file(check, "cost"));
        self.original
            .iter()
            .for_each(|project| command.spare(project.root()));
        Ok(command)
    }

    fn plain(&self, check: &Check) -> Result<Finding> {
        let command = self.command(check, &check.config.command)?;
        let finished = process::run(&command, &self.file(check, "log"), self.stop, &mut ())?;
        let status = match finished.ending {
            Ending::Exited(0) => return Ok(Finding::new(Status::Passed, "")),
            Ending::Exited(code) if NOT_STARTED.contains(&code) => Status::Error,
            _ => Status::Failed,
        };
        Ok(Finding::new(
            status,
            with_last_output(&format!("it {}", finished.ending), &finished),
        ))
    }

    pub fn negative(&self, check: &Check, found: Finding) -> Result<Finding> {
        if check.config.negative.is_none() {
            return Ok(found);
        }
        let command = self.command(check, &check.config.negative)?;
        // An interpreter without its script fails as a sound negative case would.
        if let [program, script, ..] = &check.config.negative.as_deref().unwrap_or_default()
            && INTERPRETERS
                .iter()
                .any(|it| program.rsplit('/').next() == Some(it))
            && !script.starts_with('-')
            && !command.cwd.join(script).exists()
        {
            return Ok(Finding::new(
                Status::Error,
                format!("its negative case lacks {script}"),
            ));
        }
        let finished = process::run(&command, &self.file(check, "log"), self.stop, &mut ())?;
        Ok(match finished.ending {
            Ending::Exited(0) => Finding::new(
                Status::Failed,
                "its negative case passed too, so it cannot fail",
            ),
            Ending::Exited(code) if !NOT_STARTED.contains(&code) => found,
            ending => Finding::new(
                Status::Error,
                with_last_output(&format!("its negative case {ending}"), &finished),
            ),
        })
    }

    fn budget(&self, check: &Check) -> Result<Finding> {
        let answer = process::ask(
            &self.command(check, &check.config.command)?,
            b"",
            self.dir,
            self.stop,
        )?;
        if let Some(fault) = answer.fault() {
            return Ok(Finding::new(Status::Failed, format!("it {fault}")));
        }
        let baseline = self
            .baselines
            .and_then(|it| it.bytes.get(&check.id))
            .copied();
        let (breaches, bytes) = (
            budget::breaches(&check.config, &answer.output, baseline),
            answer.output.len(),
        );
        let found = if !breaches.is_empty() {
            Finding::new(
                Status::Failed,
                format!("its output has {}", breaches.join("; ")),
            )
        } else if check.config.limits_growth() && self.baselines.is_some() && baseline.is_none() {
            Finding::new(
                Status::Error,
                "it has no baseline. A person records one with `testloop gates --update-budgets`",
            )
        } else {
            Finding::new(Status::Passed, format!("{bytes} bytes"))
        };
        Ok(Finding {
            bytes: Some(bytes),
            ..found
        })
    }

    fn replay(&self, check: &Check) -> Result<Finding> {
        let cases = replay::load(
            self.workspace,
            check.config.cases.as_deref().unwrap_or_default(),
        )?;
        let command = self.command(check, &check.config.command)?;
        let (mut worker, mut wrong, mut tried) =
            (Worker::start(&command, self.dir)?, Vec::new(), 0);
        for (case, (name, input)) in cases
            .iter()
            .flat_map(|case| case.inputs().map(move |input| (case, input)))
        {
            let answer = worker.ask(&command, format!("{input}\n").as_bytes(), self.stop)?;
            let cause = answer
                .fault()
                .map(|fault| format!("the command {fault}"))
                .or_else(|| match serde_json::from_slice(&answer.output) {
                    Ok(decision) => json::mismatch(&case.expected, &decision),
                    Err(_) => Some(format!(
                        "the output is not JSON: {}",
                        text::clip(answer.text().trim(), 80)
                    )),
                });
            wrong.extend(cause.map(|cause| {
                format!(
                    "{name}: {} ({})",
                    text::clip(&cause, 300),
                    text::clip(&case.rationale, 160)
                )
            }));
            tried += 1;
            if !matches!(answer.ending, Some(Ending::Exited(_))) {
                break;
            }
        }
        Ok(match wrong.len() {
            0 => Finding::new(Status::Passed, text::counted(tried, "decision")),
            count => Finding::new(
                Status::Failed,
                format!(
                    "{count} of {tried} decisions are wrong:\n{}",
                    wrong[..count.min(4)].join("\n")
                ),
            ),
        })
    }

    fn model(&self, check: &Check) -> Result<Finding> {
        let is_unset = |name: &&String| std::env::var_os(name).is_none_or(|value| value.is_empty());
        let unset: Vec<_> = check.config.needs_env.iter().filter(is_unset).collect();
        if !unset.is_empty() {
            return Ok(Finding::new(
                Status::NotRun,
                format!("it needs {}", text::some_of(&unset, 5)),
            ));
        }
        let repeats = check.config.repeats.unwrap_or(DEFAULT_REPEATS) as usize;
        let mut misses = (0..repeats)
            .map(|_| self.plain(check))
            .collect::<Result<Vec<_>>>()?;
        misses.retain(|found| found.status != Status::Passed);
        let passes = repeats - misses.len();
        let is_enough = passes as f64 / repeats as f64 >= check.config.min_pass_rate.unwrap_or(1.0);
        Ok(match misses.pop().filter(|_| !is_enough) {
            Some(miss) => Finding::new(
                miss.status,
                format!(
                    "{passes} of {repeats} repeats passed. In one, {}",
                    miss.detail.unwrap_or_default()
                ),
            ),
            None => Finding::new(
                Status::Passed,
                format!("{passes} of {repeats} repeats passed"),
            ),
        })
    }
}
