//! One trial on the embedded backend: the agent works, and then the verifier grades.
//!
//! Both run in the same root folder, so the verifier sees the agent's work. The tests are copied in
//! only after the agent has ended, and the reward is read from a log folder that the agent never
//! saw. A verifier that writes no reward is tried again; the agent is not.

mod agent_turn;
mod commands;
mod verifier_turn;

use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::TempDir;

use super::dockerfile::Image;
use super::embedded::Embedded;
use super::eval_grading::{self, Work};
use super::work::Files;
use super::{Backend, TrialBatch, shorten};
use crate::base::process::Ending;
use crate::base::sys;
use crate::base::types::{IoContext, Result, random_hex};
use crate::base::workspace::FileSet;
use crate::engine::contracts::Grader;
use crate::loops::optimize::MAX_SKILL_BYTES;
use crate::loops::optimize::evals::Eval;
use crate::loops::optimize::pack::{MAX_TASK_BYTES, Task};
use crate::loops::optimize::scores::{Attempt, Grade, Rewards, Trajectory};
use crate::loops::optimize::skill::{self, SkillText};

const HOME: &str = "/runtime/home";
const MAX_LOG_BYTES: u64 = 4 << 20;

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
        // What a program prints as it fails is as likely its error as its answer.
        let has_worked = !work.written.is_empty() || !output.tool_calls.is_empty();
        attempt.mishap = match ending {
            Ending::Exited(0) => output
                .is_cut_off
                .then(|| "met the model's length limit".to_owned()),
            _ => Some(ending.to_string()),
        };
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
            if let Some(mishap) = &attempt.mishap {
                output.transcript += &format!("[the agent {mishap}]");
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
