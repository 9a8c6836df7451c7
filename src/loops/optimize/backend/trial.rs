//! One trial on the embedded backend: the agent works, and then the verifier grades.
//!
//! Both run in the same root folder, so the verifier sees the agent's work. The tests are copied in
//! only after the agent has ended, and the reward is read from a log folder that the agent never
//! saw. A verifier that writes no reward is tried again; the agent is not.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::agents::{Agent, AgentOutput};
use super::dockerfile::{Image, expand};
use super::embedded::Embedded;
use super::eval_grading::{self, Work};
use super::rewards::{MAX_REWARD_FILE_BYTES, read_rewards};
use super::work::Files;
use super::{Backend, TrialBatch, chat, read_end, shorten};
use crate::base::process::{self, Command, Ending};
use crate::base::sys;
use crate::base::types::{IoContext, Result, random_hex};
use crate::base::workspace::FileSet;
use crate::engine::contracts::Grader;
use crate::engine::llm::Model;
use crate::loops::optimize::MAX_SKILL_BYTES;
use crate::loops::optimize::evals::Eval;
use crate::loops::optimize::pack::{MAX_TASK_BYTES, Phase, Task};
use crate::loops::optimize::scores::{Attempt, Grade, Rewards, Trajectory, Usage};
use crate::loops::optimize::skill::{self, SkillText};

const HOME: &str = "/runtime/home";
const DEFAULT_AGENT_SECONDS: f64 = 1800.0;
const DEFAULT_VERIFIER_SECONDS: f64 = 600.0;
/// By convention, the exit status for a program that cannot be run.
const CANNOT_RUN: i32 = 126;
const VERIFIER_TRIES: usize = 3;
const MAX_LOG_BYTES: u64 = 4 << 20;
/// Where a chat's answer is left for a verifier, and a command's standard output for an eval.
const ANSWER_FILE: &str = "answer.txt";
/// An agent loads a skill in its first steps or not at all, so the rest is not paid for.
const TRIGGER_TURNS: &str = "2";

/// `None` when the job was stopped first.
pub fn run(
    embedded: &Embedded,
    backend: &Backend,
    task: &Task,
    batch: &TrialBatch,
) -> Option<Attempt> {
    let mut attempt = Attempt::new(&task.id, Grade::Rewards(Rewards::new()));
    let graded =
        Trial::set_up(embedded, backend, task, batch).and_then(|trial| trial.run(&mut attempt));
    attempt.grade = match graded {
        Ok(grade) => grade?,
        Err(problem) => Grade::Infrastructure {
            cause: problem.message,
            is_transient: true,
        },
    };
    Some(attempt)
}

/// A folder outside the trial's root that a program in it is given.
struct Mount {
    folder: PathBuf,
    /// Where the sandbox shows it.
    path: &'static str,
    /// Names it for a script that must also work without a sandbox.
    variable: &'static str,
}

impl Mount {
    fn logs(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            path: "/logs",
            variable: "TESTLOOP_LOGS_DIR",
        }
    }

    fn tests(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            path: "/tests",
            variable: "TESTLOOP_TESTS_DIR",
        }
    }

    fn solution(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            path: "/solution",
            variable: "TESTLOOP_SOLUTION_DIR",
        }
    }
}

/// Whose turn it is in a trial.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Agent,
    Verifier,
}

struct Trial<'a> {
    embedded: &'a Embedded,
    backend: &'a Backend,
    task: &'a Task,
    image: &'a Image,
    batch: &'a TrialBatch<'a>,
    /// Holds `root`, which is all that the agent may write, and what is mounted into it.
    folder: TempDir,
}

impl<'a> Trial<'a> {
    fn set_up(
        embedded: &'a Embedded,
        backend: &'a Backend,
        task: &'a Task,
        batch: &'a TrialBatch,
    ) -> Result<Self> {
        // In the open, an agent would find the project, and the tests, in the folders above its
        // own.
        let parent = if embedded.is_isolated() {
            batch.scratch.to_owned()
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
            batch,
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
            let source = task.folder.join("environment").join(file);
            let placed = trial.on_host(placed);
            create(placed.parent().unwrap_or(&placed))?;
            std::fs::copy(&source, &placed).doing("copy", &source)?;
            if trial.image.made_executable.contains(file) {
                std::fs::set_permissions(&placed, sys::permissions(0o755))
                    .doing("copy", &source)?;
            }
        }
        if let Some(eval) = &task.eval {
            let work_folder = trial.on_host(&trial.image.workdir);
            eval.work_folder().write_into(&work_folder)?;
        }
        for skill in backend.skills(batch) {
            FileSet::read(skill, MAX_SKILL_BYTES)?
                .write_into(&trial.on_host(&trial.skill_path(skill)))?;
        }
        Ok(trial)
    }

    /// Fills in the attempt's usage, crash and trajectory. Returns its grade, or `None` if the job
    /// was stopped.
    fn run(&self, attempt: &mut Attempt) -> Result<Option<Grade>> {
        let logs = self.new_logs("logs")?;
        let files_before = self.files();
        let started = Instant::now();
        let (ending, printed, mut output) = self.run_agent(&logs)?;
        let work = Work {
            output: &output,
            latency_ms: started.elapsed().as_millis() as u64,
            folder: &self.on_host(&self.image.workdir),
            written: &self.files().written_since(&files_before),
            skill_names: &self.batch.skill.map(skill::names_of).unwrap_or_default(),
        };
        attempt.usage = self.reported_usage(&logs).unwrap_or(output.usage);
        let has_failed = matches!(ending, Ending::Exited(1..) | Ending::Signalled(_));
        let has_worked = !work.written.is_empty()
            || !output.answer.trim().is_empty()
            || !output.tool_calls.is_empty();
        attempt.crash = (has_failed && !has_worked).then(|| output.ending_in_words(ending));
        let (grade, verifier_output) = match (self.fault(&work), &self.task.eval) {
            _ if matches!(ending, Ending::Stopped(_)) => return Ok(None),
            (Some(fault), _) => (Some(fault), String::new()),
            (None, Some(eval)) => self.grade_eval(eval, &work),
            (None, None) => self.verify(&logs)?,
        };
        if let Some(log_dir) = self.batch.log_dir {
            let kept = log_dir.join(format!("{}__{}", self.task.id, random_hex(3)));
            create(&kept)?;
            for (name, content) in [("agent.txt", &printed), ("verifier.txt", &verifier_output)] {
                std::fs::write(kept.join(name), content).doing("write in", &kept)?;
            }
            if ending != Ending::Exited(0) {
                output.transcript += &format!("[the agent {ending}]");
            }
            attempt.trajectory = Some(Trajectory {
                agent: shorten(&output.transcript),
                verifier: shorten(&verifier_output),
                folder: kept.display().to_string(),
            });
        }
        Ok(grade)
    }

    fn files(&self) -> Files {
        let mut scratch = vec![self.on_host(Path::new(HOME))];
        if !self.image.workdir.starts_with("/tmp") {
            scratch.push(self.on_host(Path::new("/tmp")));
        }
        Files::in_root(&self.on_host(Path::new("/")), &scratch)
    }

    /// Why the agent did not get its chance.
    fn fault(&self, work: &Work) -> Option<Grade> {
        if let Some(cause) = &work.output.fault {
            return Some(Grade::Infrastructure {
                cause: cause.clone(),
                is_transient: true,
            });
        }
        let offered = work.output.offered_skills.as_ref()?;
        let fields = SkillText::in_folder(self.batch.skill?).fields();
        // Claude Code lists only the skills that a user may invoke.
        let is_listed = fields.unwrap_or_default().user_invocable != Some(false);
        let is_found = work.skill_names.iter().any(|name| offered.contains(name));
        (is_listed && !is_found).then(|| Grade::Infrastructure {
            cause: "the agent started without the skill: it skips skills, or cannot read SKILL.md"
                .to_owned(),
            is_transient: false,
        })
    }

    fn grade_eval(&self, eval: &Eval, work: &Work) -> (Option<Grade>, String) {
        let grader = Grader {
            cwd: &self.embedded.project_root,
            temp_dir: self.batch.scratch,
            stop: self.batch.stop,
            judge: self.embedded.judge.as_deref(),
        };
        let (grade, notes) = eval_grading::grade(eval, work, &grader);
        (self.batch.stop.reason().is_none().then_some(grade), notes)
    }

    /// A `command` agent may report its own cost in a file.
    fn reported_usage(&self, logs: &Path) -> Option<Usage> {
        if self.embedded.agent != Agent::Command {
            return None;
        }
        let json = read_end(&logs.join("agent/usage.json"), MAX_REWARD_FILE_BYTES)?;
        serde_json::from_str(&json).ok()
    }

    /// How it ended, all that it printed, and what that says.
    fn run_agent(&self, logs: &Path) -> Result<(Ending, String, AgentOutput)> {
        let agent = self.embedded.agent;
        if let Some(model) = self.embedded.chat.as_ref().filter(|_| agent == Agent::Chat) {
            return self.run_chat(model);
        }
        let (ending, mut printed) = self.run_program(logs)?;
        let mut answer = None;
        if self.answers_on_stdout() {
            answer = read_end(&logs.join("agent").join(ANSWER_FILE), MAX_LOG_BYTES);
            printed += answer.as_deref().unwrap_or_default();
        }
        let mut output = agent.read_output(&printed, ending);
        if let Some(answer) = answer {
            output.answer = answer.trim().to_owned();
        }
        Ok((ending, printed, output))
    }

    fn run_chat(&self, model: &Model) -> Result<(Ending, String, AgentOutput)> {
        let skills: Vec<_> = self.backend.skills(self.batch).collect();
        let output = chat::run(model, self.task, &skills, self.batch.stop)?;
        if self.task.eval.is_none() {
            let path = self.on_host(&self.image.workdir).join(ANSWER_FILE);
            std::fs::write(&path, &output.answer).doing("write", &path)?;
        }
        let stopped = self.batch.stop.reason().map(Ending::Stopped);
        let ending = stopped.unwrap_or(Ending::Exited(0));
        Ok((ending, output.transcript.clone(), output))
    }

    fn answers_on_stdout(&self) -> bool {
        self.embedded.agent == Agent::Command && self.task.eval.is_some()
    }

    fn run_program(&self, logs: &Path) -> Result<(Ending, String)> {
        let rollout = &self.backend.rollout;
        let mut argv: Vec<_> = self
            .embedded
            .argv
            .iter()
            .map(|argument| self.locate(argument))
            .collect();
        let mut mounts = vec![Mount::logs(logs)];
        match self.embedded.agent {
            Agent::Nop => return Ok((Ending::Exited(0), String::new())),
            Agent::Oracle => {
                let solution = Mount::solution(&self.copy_of("solution")?);
                argv.push(format!("{}/solve.sh", self.seen_as(&solution)));
                mounts.push(solution);
            }
            Agent::ClaudeCode if self.task.is_a_trigger_query() => {
                argv.extend(["--max-turns", TRIGGER_TURNS].map(str::to_owned));
            }
            // The log merges standard output with standard error, which is no part of the answer.
            _ if self.answers_on_stdout() => {
                let answer = format!("{}/agent/{ANSWER_FILE}", self.seen_as(&mounts[0]));
                let redirect = ["sh", "-c", r#"exec "$@" > "$0""#, &answer];
                argv.splice(..0, redirect.map(str::to_owned));
            }
            _ => {}
        }
        let mut command = self.command(Turn::Agent, argv, &mounts);
        if self.embedded.agent == Agent::Oracle {
            self.set_task_env(&mut command, &self.task.settings.solution.env);
        }
        command.pass_env.clone_from(&rollout.setup.env);
        let instruction = self.folder.path().join("instruction");
        std::fs::write(&instruction, self.task.instruction()?).doing("write", &instruction)?;
        command.stdin = Some(instruction);
        let skill_folder = self
            .batch
            .skill
            .map(|skill| self.inside(&self.skill_path(skill)));
        command.set_env("TESTLOOP_SKILL_DIR", skill_folder.unwrap_or_default());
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
            let (ending, output) = self.run_verifier(&tests, &logs, tries)?;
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

    fn run_verifier(
        &self,
        tests: &Path,
        logs: &Path,
        try_number: usize,
    ) -> Result<(Ending, String)> {
        let mount = Mount::tests(tests);
        let script = format!("{}/test.sh", self.seen_as(&mount));
        let argv = if starts_another_interpreter(&tests.join("test.sh")) {
            vec![script]
        } else {
            vec!["bash".to_owned(), script]
        };
        let command = self.command(Turn::Verifier, argv, &[Mount::logs(logs), mount]);
        self.start(&command, &format!("verifier-{try_number}.log"))
    }

    fn command(&self, turn: Turn, argv: Vec<String>, mounts: &[Mount]) -> Command {
        let workdir = &self.image.workdir;
        let timeout = self.timeout(turn);
        let mut command = match &self.embedded.sandbox {
            None => Command::new(argv, &self.on_host(workdir), timeout),
            Some(sandbox) => {
                let root = self.on_host(Path::new("/"));
                let mounts: Vec<_> = mounts
                    .iter()
                    .map(|mount| (mount.folder.as_path(), mount.path))
                    .collect();
                let network = self.has_network(turn);
                let argv = sandbox.wrap(&root, &self.own_paths(), &mounts, workdir, network, &argv);
                Command::new(argv, Path::new("/"), timeout)
            }
        };
        command.clean_env = true;
        command.set_env("HOME", self.inside(Path::new(HOME)));
        command.set_env("TMPDIR", self.inside(Path::new("/tmp")));
        command.set_env("TESTLOOP_APP_DIR", self.inside(workdir));
        for (name, value) in &self.image.env {
            command.set_env(name, value);
        }
        self.set_task_env(&mut command, &self.task.settings.environment.env);
        self.set_task_env(&mut command, &self.settings(turn).env);
        for mount in mounts {
            command.set_env(mount.variable, self.seen_as(mount));
        }
        command
    }

    fn settings(&self, turn: Turn) -> &Phase {
        match turn {
            Turn::Agent => &self.task.settings.agent,
            Turn::Verifier => &self.task.settings.verifier,
        }
    }

    /// The config's limit, or else the task's, or else the default.
    fn timeout(&self, turn: Turn) -> Duration {
        let rollout = &self.backend.rollout;
        let (configured, default) = match turn {
            Turn::Agent => (rollout.agent_timeout_seconds, DEFAULT_AGENT_SECONDS),
            Turn::Verifier => (rollout.verifier_timeout_seconds, DEFAULT_VERIFIER_SECONDS),
        };
        let seconds = configured
            .map(f64::from)
            .or(self.settings(turn).timeout_sec);
        Duration::from_secs_f64(seconds.unwrap_or(default))
    }

    fn has_network(&self, turn: Turn) -> bool {
        // A model agent must reach its provider, whatever the task says.
        if turn == Turn::Agent && self.embedded.agent.is_a_coding_client() {
            return true;
        }
        let environment = &self.task.settings.environment;
        let mode = self
            .settings(turn)
            .network_mode
            .as_ref()
            .or(environment.network_mode.as_ref());
        environment.allow_internet != Some(false) && mode.is_none_or(|mode| mode == "public")
    }

    /// The paths at which the image has something, so that the host must not show through.
    fn own_paths(&self) -> Vec<PathBuf> {
        let workdir = &self.image.workdir;
        self.image
            .copies
            .iter()
            .map(|(path, _)| path)
            .filter(|path| !path.starts_with(workdir))
            .chain([workdir])
            .cloned()
            .collect()
    }

    /// A task's `${NAME}` gets the server's value only if the config passes that name.
    fn set_task_env(&self, command: &mut Command, variables: &BTreeMap<String, String>) {
        for (name, value) in variables {
            if value.starts_with("${") {
                command.set_env(name, expand(value, |name| self.passed_variable(name)));
            } else {
                command.set_env(name, value);
            }
        }
    }

    fn passed_variable(&self, name: &str) -> Option<String> {
        let passed = &self.backend.rollout.setup.env;
        if passed.iter().any(|passed| passed == name) {
            std::env::var(name).ok()
        } else {
            None
        }
    }

    fn start(&self, command: &Command, log: &str) -> Result<(Ending, String)> {
        let log = self.folder.path().join(log);
        let finished = process::run(command, &log, self.batch.stop, &mut ())?;
        // bubblewrap's own failure, as opposed to that of the program in it.
        let sandbox_failed = self.embedded.is_isolated()
            && finished.ending == Ending::Exited(1)
            && finished.last_output.starts_with("bwrap: ");
        let ending = if sandbox_failed {
            Ending::Exited(CANNOT_RUN)
        } else {
            finished.ending
        };
        Ok((ending, read_end(&log, MAX_LOG_BYTES).unwrap_or_default()))
    }

    /// An argument that names a file beside the config, and none in the work folder, means that
    /// file.
    fn locate(&self, argument: &str) -> String {
        let beside_config = self.backend.config_folder.join(argument);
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
        let mut files = FileSet::read(&self.task.folder.join(part), MAX_TASK_BYTES)?;
        for (name, content) in &mut files.0 {
            content.executable |= name.ends_with(".sh");
        }
        files.write_into(&copy)?;
        Ok(copy)
    }

    fn new_logs(&self, name: &str) -> Result<PathBuf> {
        let logs = self.folder.path().join(format!("{name}-{}", random_hex(4)));
        for part in ["agent", "artifacts", "verifier"] {
            create(&logs.join(part))?;
        }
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

    /// What the trial's processes call a mounted folder.
    fn seen_as(&self, mount: &Mount) -> String {
        if self.embedded.is_isolated() {
            mount.path.to_owned()
        } else {
            mount.folder.display().to_string()
        }
    }
}

fn create(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder).doing("create", folder)
}

/// Whether its `#!` line names something other than a shell. It reads bytes, as the kernel will.
fn starts_another_interpreter(script: &Path) -> bool {
    let source = std::fs::read(script).unwrap_or_default();
    let first_line = source
        .split(|byte| *byte == b'\n')
        .next()
        .unwrap_or_default();
    first_line.starts_with(b"#!") && !first_line.ends_with(b"sh")
}
