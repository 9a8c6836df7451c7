//! Every child process starts here.
//!
//! The project's code runs under a supervisor, which ends all its descendants. A short [`Query`] to
//! a trusted program has only a deadline.

mod capture;
mod environment;
mod query;
mod stop;
mod supervised;
pub mod supervisor;
mod worker;

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use environment::passed_variables;
pub use query::{Query, QueryError};
pub use stop::{Stop, StopReason, interrupt_all_jobs};
pub use supervised::spawn_self;
pub use worker::{MAX_ANSWER_BYTES, Worker, ask};

use crate::base::sys;
use crate::base::types::{BothEnds, IoContext, Problem, ProblemCode, Result};
use capture::CappedLog;
use supervised::Supervised;
use supervisor::{Order, Report};

/// How often a running child's observer is polled, and its deadline and stop are checked.
const TICK: Duration = Duration::from_millis(50);
/// How long output is still read after the supervisor has gone. One fixed deadline, so that a
/// stray writer cannot hold the call open.
const DRAIN: Duration = Duration::from_millis(200);

/// What to run. Nothing here passes through a shell.
#[derive(Debug, Clone)]
pub struct Command {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, OsString)>,
    /// Variables that would otherwise be withheld.
    pub pass_env: Vec<String>,
    /// Passes on only the basics, such as PATH, beside `env` and `pass_env`.
    pub clean_env: bool,
    /// A file to read as stdin, which is otherwise null.
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
}

impl Command {
    pub fn new(argv: Vec<String>, cwd: &Path, timeout: Duration) -> Self {
        Self {
            argv,
            cwd: cwd.to_owned(),
            env: Vec::new(),
            pass_env: Vec::new(),
            clean_env: false,
            stdin: None,
            timeout,
        }
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.to_owned(), value.into()));
    }
}

/// How a child ended. A time-out or a stop stays that, however the child then exits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut(Duration),
    Stopped(StopReason),
}

impl Ending {
    pub fn exit_code(self) -> Option<i32> {
        match self {
            Self::Exited(code) => Some(code),
            _ => None,
        }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with status {code}"),
            Self::Signalled(signal) => {
                write!(f, "was killed by {}", sys::signal_name(*signal))
            }
            Self::TimedOut(limit) => {
                write!(
                    f,
                    "was stopped at its {:.0} s deadline",
                    limit.as_secs_f64()
                )
            }
            Self::Stopped(_) => f.write_str("was stopped"),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    /// The last lines of output, to explain a runner that failed with no result.
    pub last_output: String,
}

impl Default for Finished {
    fn default() -> Self {
        Self {
            ending: Ending::Exited(0),
            last_output: String::new(),
        }
    }
}

/// Follows a child while it runs.
pub trait Observer {
    /// Standard output and standard error, merged in the order they were written.
    fn output(&mut self, _bytes: &[u8]) {}
    /// Called regularly. An error ends the child.
    fn tick(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}

impl Observer for BothEnds {
    fn output(&mut self, bytes: &[u8]) {
        self.push(bytes);
    }
}

/// Runs `command` to its end, and appends its output to `log`.
/// When this returns, none of its descendants is left.
pub fn run(
    command: &Command,
    log: &Path,
    stop: &Stop,
    observer: &mut dyn Observer,
) -> Result<Finished> {
    if let Some(reason) = stop.reason() {
        return Ok(Finished {
            ending: Ending::Stopped(reason),
            last_output: String::new(),
        });
    }
    let mut capped = CappedLog::append_to(log).doing("open the log", log)?;
    let mut child =
        Supervised::start(command, None).doing("start a supervisor in", &command.cwd)?;
    child.send(&Order::of(command))?;

    let deadline = Instant::now() + command.timeout;
    let mut next_tick = Instant::now() + TICK;
    let mut cut_short = None;
    let mut give_up_at = None;
    let mut buffer = vec![0; 64 * 1024];
    let mut replies = Vec::new();
    let mut output_open = true;
    let mut control_open = true;
    while (output_open || control_open) && give_up_at.is_none_or(|at| Instant::now() < at) {
        let (output_ready, control_ready) = child.wait_readable(output_open, control_open, TICK);
        if output_ready {
            let read = child.output.read(&mut buffer).unwrap_or(0);
            output_open = read > 0;
            capped.write(&buffer[..read]).doing("write the log", log)?;
            observer.output(&buffer[..read]);
        }
        if control_ready {
            let read = child.control.read(&mut buffer).unwrap_or(0);
            replies.extend_from_slice(&buffer[..read]);
            if read == 0 {
                control_open = false;
                give_up_at = Some(Instant::now() + DRAIN);
            }
        }
        if Instant::now() >= next_tick {
            observer.tick()?;
            next_tick = Instant::now() + TICK;
            if cut_short.is_none() && control_open {
                let timed_out =
                    (Instant::now() >= deadline).then_some(Ending::TimedOut(command.timeout));
                cut_short = stop.reason().map(Ending::Stopped).or(timed_out);
                match cut_short {
                    Some(Ending::Stopped(StopReason::Interrupted)) => child.hang_up(),
                    Some(_) => child.ask_to_stop(),
                    None => {}
                }
            }
        }
    }
    let last_output = capped.finish().doing("write the log", log)?;
    let ending = read_ending(&replies, command)?;
    Ok(Finished {
        ending: cut_short.unwrap_or(ending),
        last_output,
    })
}

pub fn require_program(argv: &[String], cwd: &Path) -> Result<()> {
    require_program_on(std::env::var_os("PATH"), argv, cwd)
}

pub fn require_program_on(path: Option<OsString>, argv: &[String], cwd: &Path) -> Result<()> {
    let program = argv.first().map_or("", String::as_str);
    let found = which::which_in(program, path, cwd);
    found
        .map(drop)
        .map_err(|_| cannot_start(program, "no such program"))
}

pub fn cannot_start(program: &str, cause: &str) -> Problem {
    Problem::new(
        ProblemCode::RunnerMissing,
        format!("cannot start `{program}`: {cause}"),
        "Install it (for a package of the project, install the project's dependencies), or set `command` in testloop.toml.",
    )
}

fn read_ending(replies: &[u8], command: &Command) -> Result<Ending> {
    let last = BufReader::new(replies)
        .lines()
        .map_while(|line| line.ok())
        .last();
    match last.and_then(|line| serde_json::from_str(&line).ok()) {
        Some(Report::Exited(code)) => Ok(Ending::Exited(code)),
        Some(Report::Signalled(signal)) => Ok(Ending::Signalled(signal)),
        Some(Report::CouldNotStart(cause)) => Err(cannot_start(&command.argv[0], &cause)),
        // The supervisor itself was killed. The child's group is all that can still be found.
        Some(Report::Started(pid)) => Ok(Ending::Signalled(sys::kill_group(pid))),
        None => Err(Problem::internal(
            "the supervisor ended before it started the command",
        )),
    }
}
