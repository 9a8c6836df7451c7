//! Runs trials through `harbor run`, on Docker or a cloud sandbox.
//!
//! A batch becomes one or more Harbor jobs. Harbor writes a result.json for each trial, and those
//! are picked up while it runs. A trial that has none when Harbor ends is an infrastructure error.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Backend, TrialBatch, read_end, shorten};
use crate::base::process::{self, Command, Observer};
use crate::base::types::{IoContext, Result, random_hex, text};
use crate::base::workspace::config::MAX_SECONDS;
use crate::loops::optimize::config::ConfigFile;
use crate::loops::optimize::scores::{Attempt, Grade, Trajectory, Usage, rewards_from};

const PROGRAM: &str = "harbor";
const SCAN_INTERVAL: Duration = Duration::from_millis(200);
const MAX_RESULT_BYTES: u64 = 16 << 20;
const VERIFIER_FAULTS: &[&str] = &[
    "RewardFileEmptyError",
    "RewardFileNotFoundError",
    "VerifierOutputParseError",
    "VerifierTimeoutError",
];
/// Errors that trying again will not cure. Newer versions of Harbor say so themselves.
const SETUP_FAULTS: &[&str] = &[
    "AgentAuthenticationError",
    "ApiProviderResourceNotFoundError",
    "AuthenticationError",
    "BadRequestError",
    "BudgetExceededError",
    "CancelledError",
    "MissingExtraError",
    "ModelNotFoundError",
    "NotFoundError",
    "PermissionDeniedError",
    "UnsupportedModelParametersError",
    "UnsupportedParamsError",
];
/// After these a reward says nothing of the skill. Newer versions of Harbor say so themselves.
const PROVIDER_FAULTS: &[&str] = &[
    "ApiError",
    "ApiOverloadedError",
    "ApiRateLimitError",
    "ApiUsageLimitError",
    "NetworkConnectionError",
];

pub fn check_installed(file: &ConfigFile) -> Result<()> {
    which::which(PROGRAM).map(drop).map_err(|_| {
        let cause = format!(
            "is `{}`, which needs Harbor, and `harbor` is not on the server's PATH",
            file.config.rollout.backend
        );
        file.bad_key(
            "rollout.backend",
            &cause,
            "Install it (`uv tool install harbor`, Python 3.12 or later), or use `embedded`.",
        )
    })
}

/// One job for each number of attempts, since a job gives all its tasks the same.
pub fn run(
    backend: &Backend,
    batch: &TrialBatch,
    on_attempt: &mut dyn FnMut(Attempt) -> Result<()>,
) -> Result<()> {
    let mut attempts_of: BTreeMap<&str, usize> = BTreeMap::new();
    for task in batch.tasks {
        *attempts_of.entry(task).or_default() += 1;
    }
    let mut tasks_with: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for (task, attempts) in attempts_of {
        tasks_with.entry(attempts).or_default().push(task);
    }
    for (attempts, tasks) in tasks_with {
        run_job(backend, batch, &tasks, attempts, on_attempt)?;
    }
    Ok(())
}

fn run_job(
    backend: &Backend,
    batch: &TrialBatch,
    tasks: &[&str],
    attempts: usize,
    on_attempt: &mut dyn FnMut(Attempt) -> Result<()>,
) -> Result<()> {
    // Harbor's own output shows each task's reward, so for held-out tasks all of it is removed.
    let scratch = tempfile::tempdir_in(batch.scratch).doing("create a folder in", batch.scratch)?;
    let jobs_dir = batch.log_dir.unwrap_or(scratch.path());
    let name = format!("harbor-{}", random_hex(4));
    let config = scratch.path().join("job.json");
    std::fs::write(
        &config,
        job_config(backend, batch, tasks, attempts, jobs_dir, &name).to_string(),
    )
    .doing("write", &config)?;

    let mut watcher = ResultWatcher {
        job: jobs_dir.join(name),
        keeps_trajectories: batch.log_dir.is_some(),
        awaited: tasks.iter().map(|task| (*task, attempts)).collect(),
        seen: HashSet::new(),
        scanned_at: Instant::now(),
        on_attempt,
    };
    let finished = process::run(
        &command(backend, &config),
        &scratch.path().join("harbor.log"),
        batch.stop,
        &mut watcher,
    )?;
    watcher.scan()?;
    if batch.stop.reason().is_some() {
        return Ok(());
    }
    let mut cause = format!("Harbor {} with no result for this trial", finished.ending);
    // Once a trial has ended, Harbor's output may show a held-out task's reward.
    if watcher.seen.is_empty() {
        let lines: Vec<_> = finished.last_output.lines().collect();
        let last_lines = lines[lines.len().saturating_sub(3)..].join(" ");
        cause += &format!(": {}", text::both_ends(&last_lines, 400));
    }
    watcher.fail_awaited(&cause)
}

fn command(backend: &Backend, config: &Path) -> Command {
    // Harbor would otherwise ask before it gives a task the variables that its task.toml names.
    let argv = [
        PROGRAM,
        "run",
        "--yes",
        "--config",
        &config.to_string_lossy(),
    ]
    .map(str::to_owned)
    .into();
    // Harbor applies each trial's own limits.
    let mut command = Command::new(
        argv,
        &backend.config_folder,
        Duration::from_secs(MAX_SECONDS),
    );
    command.pass_env.clone_from(&backend.rollout.setup.env);
    command.set_env("NO_COLOR", "1");
    command.set_env("HARBOR_TELEMETRY", "0");
    command
}

/// Harbor takes a `module:Class` under one key, and the name of something built in under another.
fn key_for(name: &str, built_in_key: &'static str) -> &'static str {
    if name.contains(':') {
        "import_path"
    } else {
        built_in_key
    }
}

fn job_config(
    backend: &Backend,
    batch: &TrialBatch,
    tasks: &[&str],
    attempts: usize,
    jobs_dir: &Path,
    name: &str,
) -> Value {
    let rollout = &backend.rollout;
    let set = rollout
        .setup
        .env
        .iter()
        .filter(|name| std::env::var_os(name).is_some());
    // Templates, so that no value is written to disk.
    let env: BTreeMap<_, _> = set.map(|name| (name, format!("${{{name}}}"))).collect();
    let mut agent = json!({
        key_for(&rollout.agent, "name"): rollout.agent,
        "env": env,
        "override_timeout_sec": rollout.agent_timeout_seconds,
    });
    // Harbor fails a trial that gives these two a skill.
    if !["oracle", "nop"].contains(&rollout.agent.as_str()) {
        agent["model_name"] = json!(rollout.model);
        agent["skills"] = json!(backend.skills(batch).collect::<Vec<_>>());
    }
    let tasks: Vec<_> = tasks
        .iter()
        .map(|id| json!({"path": backend.task(id).folder}))
        .collect();
    json!({
        "job_name": name,
        "jobs_dir": jobs_dir,
        "n_attempts": attempts,
        "n_concurrent_trials": rollout.concurrency,
        "quiet": true,
        "environment": {key_for(&rollout.backend, "type"): rollout.backend, "force_build": false},
        "verifier": {"override_timeout_sec": rollout.verifier_timeout_seconds},
        "agents": [agent],
        "tasks": tasks,
    })
}

/// Picks up each trial's result as it appears, so that a crash loses none that was paid for.
struct ResultWatcher<'a> {
    job: PathBuf,
    keeps_trajectories: bool,
    /// How many results of each task are still to come.
    awaited: BTreeMap<&'a str, usize>,
    seen: HashSet<PathBuf>,
    scanned_at: Instant,
    on_attempt: &'a mut dyn FnMut(Attempt) -> Result<()>,
}

impl Observer for ResultWatcher<'_> {
    fn tick(&mut self) -> Result<()> {
        if self.scanned_at.elapsed() >= SCAN_INTERVAL {
            self.scan()
        } else {
            Ok(())
        }
    }
}

impl ResultWatcher<'_> {
    /// Reports an infrastructure error for each result that never came.
    fn fail_awaited(self, cause: &str) -> Result<()> {
        for (task, missing) in self.awaited {
            for _ in 0..missing {
                let grade = Grade::Infrastructure {
                    cause: cause.to_owned(),
                    is_transient: true,
                };
                (self.on_attempt)(Attempt::new(task, grade))?;
            }
        }
        Ok(())
    }

    fn scan(&mut self) -> Result<()> {
        self.scanned_at = Instant::now();
        let folders = std::fs::read_dir(&self.job)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for folder in folders {
            if self.seen.contains(&folder) {
                continue;
            }
            // One that is still being written does not parse, and is read at the next scan.
            let Some(result) = read_json(&folder.join("result.json"))
                .filter(|result| !result["finished_at"].is_null())
            else {
                continue;
            };
            let task = result["task_id"]["path"]
                .as_str()
                .and_then(|path| path.rsplit('/').next())
                .unwrap_or_default();
            if let Some(missing) = self.awaited.get_mut(task).filter(|missing| **missing > 0) {
                *missing -= 1;
                let trajectory = self.keeps_trajectories.then(|| trajectory(&folder));
                let usage = parts(&result)
                    .map(|part| usage(&part["agent_result"]))
                    .sum();
                (self.on_attempt)(Attempt {
                    task: task.to_owned(),
                    grade: grade(&result),
                    usage,
                    trajectory,
                    mishap: result["exception_info"]["exception_type"]
                        .as_str()
                        .map(|kind| format!("ended with {kind}")),
                    crash: crash(&result, usage),
                })?;
            }
            self.seen.insert(folder);
        }
        Ok(())
    }
}

fn read_log(path: &Path) -> String {
    read_end(path, MAX_RESULT_BYTES).unwrap_or_default()
}

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&read_end(path, MAX_RESULT_BYTES)?).ok()
}

/// A trial, then its steps. A task with steps has its costs and faults there.
fn parts(result: &Value) -> impl Iterator<Item = &Value> {
    [result]
        .into_iter()
        .chain(result["step_results"].as_array().into_iter().flatten())
}

fn grade(result: &Value) -> Grade {
    let fault = parts(result)
        .map(|part| &part["exception_info"])
        .find(|fault| fault.is_object());
    let fault = fault.unwrap_or(&Value::Null);
    let kind = fault["exception_type"].as_str().unwrap_or_default();
    let is_valid = result["reward_valid"]
        .as_bool()
        .unwrap_or(!PROVIDER_FAULTS.contains(&kind) && !SETUP_FAULTS.contains(&kind));
    let message = fault["exception_message"].as_str().unwrap_or_default();
    let cause = format!(
        "{kind}: {}",
        text::clip(message.lines().next().unwrap_or_default(), 300)
    );
    match rewards_from(&result["verifier_result"]["rewards"]) {
        Ok(rewards) if is_valid => Grade::Rewards(rewards),
        Err(fault) if kind.is_empty() => Grade::VerifierFault(format!("the reward file {fault}")),
        _ if VERIFIER_FAULTS.contains(&kind) => Grade::VerifierFault(cause),
        _ => Grade::Infrastructure {
            cause,
            is_transient: fault["policy"]["should_retry"]
                .as_bool()
                .unwrap_or(!SETUP_FAULTS.contains(&kind)),
        },
    }
}

/// The agent's files are out of sight here, so its tokens show whether it did any work.
fn crash(result: &Value, usage: Usage) -> Option<String> {
    let kind = result["exception_info"]["exception_type"].as_str()?;
    let is_idle = usage.tokens.is_none_or(|tokens| tokens == 0);
    (kind == "NonZeroAgentExitCodeError" && is_idle).then(|| format!("the agent ended with {kind}"))
}

fn usage(agent: &Value) -> Usage {
    let tokens = ["n_input_tokens", "n_output_tokens"]
        .iter()
        .filter_map(|name| agent[name].as_u64());
    Usage {
        cost_usd: agent["cost_usd"].as_f64(),
        tokens: tokens.reduce(u64::saturating_add),
    }
}

/// The agent's own steps from its ATIF trajectory. The oracle has only a log.
fn trajectory(folder: &Path) -> Trajectory {
    let mut transcript = read_log(&folder.join("agent/oracle.txt"));
    let atif = read_json(&folder.join("agent/trajectory.json")).unwrap_or_default();
    for step in atif["steps"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|step| step["source"] == "agent")
    {
        let calls = step["tool_calls"].as_array().into_iter().flatten();
        let calls = calls.map(|call| {
            format!(
                "{} {}",
                call["function_name"].as_str().unwrap_or_default(),
                call["arguments"]
            )
        });
        for line in step["message"]
            .as_str()
            .map(str::to_owned)
            .into_iter()
            .chain(calls)
        {
            transcript += &format!("{}\n", text::clip(&line, 400));
        }
    }
    Trajectory {
        agent: shorten(&transcript),
        verifier: shorten(&read_log(&folder.join("verifier/test-stdout.txt"))),
        folder: folder.display().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reward_counts_only_when_the_agent_had_its_chance() {
        let graded = |kind: &str, rewards: Value, valid: Value| {
            let result = json!({
                "exception_info": {"exception_type": kind},
                "verifier_result": {"rewards": rewards},
                "reward_valid": valid,
            });
            match grade(&result) {
                Grade::Rewards(_) => "counts",
                Grade::VerifierFault(_) => "verifier",
                Grade::Infrastructure {
                    is_transient: true, ..
                } => "retry",
                Grade::Infrastructure {
                    is_transient: false,
                    ..
                } => "give up",
            }
        };
        let step = json!({"exception_info": {"exception_type": "ApiRateLimitError"}});
        assert!(matches!(
            grade(&json!({"step_results": [{}, step]})),
            Grade::Infrastructure { .. }
        ));
        let policy = json!({"exception_type": "SomeNewError", "policy": {"should_retry": false}});
        assert!(matches!(
            grade(&json!({"exception_info": policy})),
            Grade::Infrastructure {
                is_transient: false,
                ..
            }
        ));
        let zero = || json!({"reward": 0});
        assert_eq!(graded("AgentTimeoutError", zero(), Value::Null), "counts");
        assert_eq!(graded("ApiRateLimitError", zero(), Value::Null), "retry");
        assert_eq!(graded("SomeNewError", zero(), json!(false)), "retry");
        assert_eq!(graded("ModelNotFoundError", zero(), Value::Null), "give up");
        assert_eq!(
            graded("BudgetExceededError", zero(), json!(false)),
            "give up"
        );
        assert_eq!(
            graded("RewardFileNotFoundError", Value::Null, json!(false)),
            "verifier"
        );
    }
}
