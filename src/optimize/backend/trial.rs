//! One trial on the embedded backend: the agent works, and then the verifier grades.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::agents::Agent;
use super::dockerfile::{Image, expand};
use super::embedded::Embedded;
use super::{Backend, Order, read_end, shorten};
use crate::model::{IoContext, Result, random_hex, text};
use crate::optimize::LARGEST_SKILL;
use crate::optimize::pack::{LARGEST_TASK, Phase, Task};
use crate::optimize::scores::{Attempt, Grade, Rewards, Trajectory, Usage, rewards_from};
use crate::process::{self, Command, Ending};
use crate::workspace::{FileSet, read_text};

const HOME: &str = "/runtime/home";
const DEFAULT_AGENT_SECONDS: f64 = 1800.0;
const DEFAULT_VERIFIER_SECONDS: f64 = 600.0;
const VERIFIER_TRIES: usize = 3;
const LARGEST_LOG: u64 = 4 << 20;
const LARGEST_REWARD_FILE: u64 = 64 * 1024;

/// `None` when the job was stopped first.
pub fn run(embedded: &Embedded, backend: &Backend, task: &Task, order: &Order) -> Option<Attempt> {
    let mut attempt = Attempt {
        task: task.id.clone(),
        grade: Grade::Rewards(Rewards::new()),
        usage: Usage::default(),
        trajectory: None,
    };
    let graded =
        Trial::set_up(embedded, backend, task, order).and_then(|trial| trial.run(&mut attempt));
    attempt.grade = graded.unwrap_or_else(|problem| {
        Some(Grade::Infrastructure {
            cause: problem.message,
            may_pass: true,
        })
    })?;
    Some(attempt)
}

struct Trial<'a> {
    embedded: &'a Embedded,
    backend: &'a Backend,
    task: &'a Task,
    image: &'a Image,
    order: &'a Order<'a>,
    /// Holds `root`, which is all that the agent may write, and what is mounted into it.
    folder: TempDir,
}

impl<'a> Trial<'a> {
    fn set_up(
        embedded: &'a Embedded,
        backend: &'a Backend,
        task: &'a Task,
        order: &'a Order,
    ) -> Result<Self> {
        // In the open, an agent would find the project, and the tests, in the folders above its own.
        let parent = if embedded.is_isolated() {
            order.scratch.to_owned()
        } else {
            std::env::temp_dir()
        };
        let folder = tempfile::Builder::new()
            .prefix("trial-")
            .tempdir_in(&parent)
            .doing("create a folder in", &parent)?;
        let trial = Self {
            embedded,
            backend,
            task,
            image: &embedded.images[&task.id],
            order,
            folder,
        };
        for path in [
            &trial.image.workdir,
            Path::new("/app"),
            Path::new("/tmp"),
            Path::new(HOME),
        ] {
            create(&trial.on_host(path))?;
        }
        for (placed, file) in &trial.image.copies {
            let (source, placed) = (
                task.folder.join("environment").join(file),
                trial.on_host(placed),
            );
            create(placed.parent().unwrap_or(&placed))?;
            std::fs::copy(&source, &placed).doing("copy", &source)?;
            if trial.image.made_executable.contains(file) {
                std::fs::set_permissions(&placed, crate::platform::permissions(0o755))
                    .doing("copy", &source)?;
            }
        }
        for skill in backend.skills(order) {
            FileSet::read(skill, LARGEST_SKILL)?
                .write_into(&trial.on_host(&trial.skill_path(skill)))?;
        }
        Ok(trial)
    }

    fn run(&self, attempt: &mut Attempt) -> Result<Option<Grade>> {
        let logs = self.new_logs("logs")?;
        let (ending, output) = self.run_agent(&logs)?;
        let mut account = self.embedded.agent.account(&output, ending);
        let reported = read_end(&logs.join("agent/usage.json"), LARGEST_REWARD_FILE)
            .and_then(|json| serde_json::from_str(&json).ok());
        attempt.usage = reported
            .filter(|_| self.embedded.agent == Agent::Command)
            .unwrap_or(account.usage);
        let (grade, verifier_output) = match (ending, account.fault) {
            (Ending::Stopped(_), _) => return Ok(None),
            (_, Some(cause)) => (
                Some(Grade::Infrastructure {
                    cause,
                    may_pass: true,
                }),
                String::new(),
            ),
            _ => self.verify(&logs)?,
        };
        if let Some(kept) = self.order.keep_in {
            let kept = kept.join(format!("{}__{}", self.task.id, random_hex(3)));
            create(&kept)?;
            for (name, content) in [("agent.txt", &output), ("verifier.txt", &verifier_output)] {
                std::fs::write(kept.join(name), content).doing("write in", &kept)?;
            }
            if ending != Ending::Exited(0) {
                account.transcript += &format!("[the agent {ending}]");
            }
            let folder = kept.display().to_string();
            attempt.trajectory = Some(Trajectory {
                agent: shorten(&account.transcript),
                verifier: shorten(&verifier_output),
                folder,
            });
        }
        Ok(grade)
    }

    fn run_agent(&self, logs: &Path) -> Result<(Ending, String)> {
        let (settings, rollout) = (&self.task.settings, &self.backend.rollout);
        let mut argv: Vec<_> = self
            .embedded
            .argv
            .iter()
            .map(|argument| self.locate(argument))
            .collect();
        let mut mounts = vec![(logs.to_owned(), "/logs", "TESTLOOP_LOGS_DIR")];
        match self.embedded.agent {
            Agent::Nop => return Ok((Ending::Exited(0), String::new())),
            Agent::Oracle => {
                let solution = self.copy_of("solution")?;
                argv.push(format!("{}/solve.sh", self.seen_as(&solution, "/solution")));
                mounts.push((solution, "/solution", "TESTLOOP_SOLUTION_DIR"));
            }
            _ => {}
        }
        let seconds = rollout
            .agent_timeout_seconds
            .map(f64::from)
            .or(settings.agent.timeout_sec);
        let mut command = self.command(
            argv,
            &mounts,
            &settings.agent,
            seconds.unwrap_or(DEFAULT_AGENT_SECONDS),
        );
        if self.embedded.agent == Agent::Oracle {
            self.set_task_env(&mut command, &settings.solution.env);
        }
        command.pass_env.clone_from(&rollout.setup.env);
        let instruction = self.folder.path().join("instruction");
        let text = read_text(
            &self.task.folder.join("instruction.md"),
            &format!("{}/instruction.md", self.task.name),
        )?;
        std::fs::write(&instruction, text).doing("write", &instruction)?;
        command.stdin = Some(instruction);
        if let Some(skill) = self.order.skill {
            command.set_env("TESTLOOP_SKILL_DIR", self.inside(&self.skill_path(skill)));
        }
        if let Some(model) = &rollout.model {
            command.set_env("TESTLOOP_MODEL", model);
        }
        if self.embedded.agent == Agent::ClaudeCode && self.embedded.is_isolated() {
            // Claude Code refuses to skip its permission prompts as root, unless it is told this.
            command.set_env("IS_SANDBOX", "1");
        }
        self.start(&command, "agent.log")
    }

    /// Grades in a fresh log folder, so that a reward that the agent planted is never read.
    fn verify(&self, agent_logs: &Path) -> Result<(Option<Grade>, String)> {
        let (verifier, rollout) = (&self.task.settings.verifier, &self.backend.rollout);
        let seconds = rollout
            .verifier_timeout_seconds
            .map(f64::from)
            .or(verifier.timeout_sec);
        let tests = self.copy_of("tests")?;
        // Whatever the agent left at this path would get in the way of the mount.
        let _ = std::fs::remove_file(self.on_host(Path::new("/tests")));
        let mut earlier_logs = agent_logs.to_owned();
        let mut tries = 0;
        loop {
            tries += 1;
            let logs = self.new_logs(&format!("graded-{tries}"))?;
            for part in ["agent", "artifacts"] {
                let _ = std::fs::rename(earlier_logs.join(part), logs.join(part));
            }
            let argv = vec![
                "bash".to_owned(),
                format!("{}/test.sh", self.seen_as(&tests, "/tests")),
            ];
            let argv = if starts_another_interpreter(&tests.join("test.sh")) {
                argv[1..].to_vec()
            } else {
                argv
            };
            let mounts = [
                (logs.clone(), "/logs", "TESTLOOP_LOGS_DIR"),
                (tests.clone(), "/tests", "TESTLOOP_TESTS_DIR"),
            ];
            let command = self.command(
                argv,
                &mounts,
                verifier,
                seconds.unwrap_or(DEFAULT_VERIFIER_SECONDS),
            );
            let (ending, output) = self.start(&command, &format!("verifier-{tries}.log"))?;
            let grade = match (ending, read_rewards(&logs.join("verifier"))) {
                (Ending::Stopped(_), _) => None,
                (Ending::TimedOut(_), _) => {
                    Some(Grade::VerifierFault(format!("tests/test.sh {ending}")))
                }
                (_, Ok(rewards)) => Some(Grade::Rewards(rewards)),
                (_, Err(cause)) if tries == VERIFIER_TRIES => Some(Grade::VerifierFault(cause)),
                _ => {
                    earlier_logs = logs;
                    continue;
                }
            };
            return Ok((grade, output));
        }
    }

    /// `mounts` are folders, with the path and the variable under which a task finds each.
    fn command(
        &self,
        argv: Vec<String>,
        mounts: &[(PathBuf, &str, &str)],
        phase: &Phase,
        seconds: f64,
    ) -> Command {
        let (workdir, environment) = (&self.image.workdir, &self.task.settings.environment);
        let timeout = Duration::from_secs_f64(seconds);
        let mut command = match &self.embedded.sandbox {
            None => Command::new(argv, &self.on_host(workdir), timeout),
            Some(sandbox) => {
                let needs_a_model = self.embedded.agent.uses_a_model()
                    && std::ptr::eq(phase, &self.task.settings.agent);
                let network = needs_a_model
                    || environment.allow_internet != Some(false)
                        && phase
                            .network_mode
                            .as_ref()
                            .or(environment.network_mode.as_ref())
                            .is_none_or(|mode| mode == "public");
                let copied = self
                    .image
                    .copies
                    .iter()
                    .map(|(path, _)| path.clone())
                    .filter(|path| !path.starts_with(workdir));
                let own: Vec<_> = copied.chain([workdir.clone()]).collect();
                let mounts: Vec<_> = mounts
                    .iter()
                    .map(|(folder, path, _)| (folder.as_path(), *path))
                    .collect();
                let argv = sandbox.wrap(
                    &self.on_host(Path::new("/")),
                    &own,
                    &mounts,
                    workdir,
                    network,
                    &argv,
                );
                Command::new(argv, Path::new("/"), timeout)
            }
        };
        command.clean_env = true;
        for (name, path) in [
            ("HOME", Path::new(HOME)),
            ("TMPDIR", Path::new("/tmp")),
            ("TESTLOOP_APP_DIR", workdir),
        ] {
            command.set_env(name, self.inside(path));
        }
        self.image
            .env
            .iter()
            .for_each(|(name, value)| command.set_env(name, value));
        self.set_task_env(&mut command, &environment.env);
        self.set_task_env(&mut command, &phase.env);
        mounts.iter().for_each(|(folder, path, variable)| {
            command.set_env(variable, self.seen_as(folder, path))
        });
        command
    }

    /// A task's `${NAME}` gets the server's value only if the config passes that name.
    fn set_task_env(&self, command: &mut Command, variables: &BTreeMap<String, String>) {
        let passed = |name: &str| {
            std::env::var(name).ok().filter(|_| {
                self.backend
                    .rollout
                    .setup
                    .env
                    .iter()
                    .any(|passed| passed == name)
            })
        };
        for (name, value) in variables {
            command.set_env(
                name,
                if value.starts_with("${") {
                    expand(value, passed)
                } else {
                    value.clone()
                },
            );
        }
    }

    fn start(&self, command: &Command, log: &str) -> Result<(Ending, String)> {
        let log = self.folder.path().join(log);
        let finished = process::run(command, &log, self.order.stop, &mut ())?;
        // bubblewrap's own failure, as opposed to that of the program in it.
        let broke = self.embedded.is_isolated()
            && finished.ending == Ending::Exited(1)
            && finished.last_output.starts_with("bwrap: ");
        Ok((
            if broke {
                Ending::Exited(126)
            } else {
                finished.ending
            },
            read_end(&log, LARGEST_LOG).unwrap_or_default(),
        ))
    }

    /// An argument that names a file beside the config, and none in the work folder, means that file.
    fn locate(&self, argument: &str) -> String {
        let beside_config = self.embedded.config_folder.join(argument);
        let is_meant = self.embedded.agent == Agent::Command
            && beside_config.is_file()
            && !self.on_host(&self.image.workdir).join(argument).exists();
        if is_meant {
            beside_config.display().to_string()
        } else {
            argument.to_owned()
        }
    }

    fn copy_of(&self, part: &str) -> Result<PathBuf> {
        let copy = self.folder.path().join(part);
        let mut files = FileSet::read(&self.task.folder.join(part), LARGEST_TASK)?;
        files
            .0
            .iter_mut()
            .for_each(|(name, content)| content.executable |= name.ends_with(".sh"));
        files.write_into(&copy)?;
        Ok(copy)
    }

    fn new_logs(&self, name: &str) -> Result<PathBuf> {
        let logs = self.folder.path().join(format!("{name}-{}", random_hex(4)));
        ["agent", "artifacts", "verifier"]
            .iter()
            .try_for_each(|part| create(&logs.join(part)))?;
        Ok(logs)
    }

    fn skill_path(&self, skill: &Path) -> PathBuf {
        Path::new(HOME)
            .join(self.embedded.agent.skills_folder())
            .join(skill.file_name().unwrap_or_default())
    }

    /// Where a path of the trial's root really is.
    fn on_host(&self, path: &Path) -> PathBuf {
        self.folder
            .path()
            .join("root")
            .join(path.strip_prefix("/").unwrap_or(path))
    }

    /// What the trial's processes call a path of its root.
    fn inside(&self, path: &Path) -> PathBuf {
        if self.embedded.is_isolated() {
            path.to_owned()
        } else {
            self.on_host(path)
        }
    }

    /// What they call a mounted folder.
    fn seen_as(&self, folder: &Path, path: &str) -> String {
        if self.embedded.is_isolated() {
            path.to_owned()
        } else {
            folder.display().to_string()
        }
    }
}

fn create(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).doing("create", folder)
}

fn starts_another_interpreter(script: &Path) -> bool {
    let source = std::fs::read_to_string(script).unwrap_or_default();
    source
        .lines()
        .next()
        .is_some_and(|line| line.starts_with("#!") && !line.ends_with("sh"))
}

/// reward.json wins over reward.txt.
fn read_rewards(folder: &Path) -> Result<Rewards, String> {
    let read = |name| read_end(&folder.join(name), LARGEST_REWARD_FILE);
    if let Some(json) = read("reward.json") {
        let value =
            serde_json::from_str(&json).map_err(|error| format!("is not valid JSON: {error}"));
        return value
            .and_then(|value| rewards_from(&value))
            .map_err(|cause| format!("/logs/verifier/reward.json {cause}"));
    }
    let written = read("reward.txt")
        .ok_or("tests/test.sh wrote neither /logs/verifier/reward.json nor reward.txt")?;
    match written.trim().parse::<f64>() {
        Ok(reward) if reward.is_finite() => Ok([("reward".to_owned(), reward)].into()),
        _ => Err(format!(
            "/logs/verifier/reward.txt holds `{}`, which is not a number",
            text::clip(written.trim(), 40)
        )),
    }
}
