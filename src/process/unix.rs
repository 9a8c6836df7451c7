//! The system calls behind the process layer.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::supervisor::{self, Order, Report};
use super::{Command, environment};
use crate::model::Problem;

/// The server's end of a supervisor. Dropping it ends the child.
pub(super) struct Supervised {
    supervisor: Child,
    pub control: UnixStream,
    pub output: PipeReader,
}

impl Supervised {
    /// Standard error joins the output, unless it has a pipe of its own.
    pub fn start(command: &Command, errors: Option<PipeWriter>) -> io::Result<Self> {
        let (control, supervisor_end) = UnixStream::pair()?;
        let (output, writer) = io::pipe()?;
        let mut supervisor = std::process::Command::new(own_binary()?);
        if command.clean_env {
            environment::keep_basics(&mut supervisor, &command.pass_env);
        } else {
            environment::withhold_keys(&mut supervisor, &command.pass_env);
        }
        supervisor
            // Another name and group, so that what kills the server does not kill this too.
            .arg0("tl-supervisor")
            .process_group(0)
            .arg(supervisor::ARGUMENT)
            .envs(command.env.iter().map(|(name, value)| (name, value)))
            .stdin(OwnedFd::from(supervisor_end))
            .stdout(writer.try_clone()?)
            .stderr(errors.unwrap_or(writer));
        Ok(Self { supervisor: supervisor.spawn()?, control, output })
    }

    /// Whether the output and the control socket can be read without blocking.
    pub fn wait_readable(&self, output: bool, control: bool, timeout: Duration) -> (bool, bool) {
        let mut watched: Vec<_> = [(output, self.output.as_fd()), (control, self.control.as_fd())]
            .into_iter()
            .filter(|(open, _)| *open)
            .map(|(_, fd)| PollFd::new(fd, PollFlags::POLLIN))
            .collect();
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        if poll(&mut watched, timeout).is_err() {
            return (false, false);
        }
        let mut ready = watched.iter().map(|fd| fd.any().unwrap_or(true));
        let output_ready = output && ready.next() == Some(true);
        (output_ready, control && ready.next() == Some(true))
    }

    /// Whether the output, `errors` and the control socket can be read without blocking.
    pub fn wait_for_any(&self, errors: &PipeReader, timeout: Duration) -> [bool; 3] {
        let sources = [self.output.as_fd(), errors.as_fd(), self.control.as_fd()];
        let mut watched = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        while poll(&mut watched, timeout) == Err(Errno::EINTR) {}
        watched.map(|fd| fd.any().unwrap_or(true))
    }

    pub fn send(&mut self, order: &Order) -> Result<(), Problem> {
        let line = format!("{}\n", serde_json::json!(order));
        self.control.write_all(line.as_bytes()).map_err(Problem::internal)
    }

    /// Ends the child with the full grace period. An error means that it has already ended.
    pub fn ask_to_stop(&mut self) {
        let _ = self.control.write_all(b"!\n");
    }

    /// Ends the child as the server's death would.
    pub fn hang_up(&self) {
        let _ = self.control.shutdown(Shutdown::Write);
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.supervisor.wait();
    }
}

fn own_binary() -> io::Result<PathBuf> {
    // This link still works after an upgrade has replaced the file.
    let link = Path::new("/proc/self/exe");
    if link.exists() { Ok(link.to_owned()) } else { std::env::current_exe() }
}

/// Starts this binary with piped stdin and stdout, as an MCP client starts a server.
pub fn spawn_self(arguments: &[&str], cwd: &Path) -> io::Result<tokio::process::Child> {
    tokio::process::Command::new(std::env::current_exe()?)
        .args(arguments)
        .current_dir(cwd)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
}

/// The standard output of a short query that runs none of the project's code, such as one to git.
/// `None` when the program is missing or fails.
pub fn quiet_output(argv: &[&str], cwd: &Path) -> Option<Vec<u8>> {
    let mut command = std::process::Command::new(argv[0]);
    environment::withhold_keys(&mut command, &[]);
    command.args(&argv[1..]).current_dir(cwd).stdin(Stdio::null());
    let output = command.output().ok()?;
    output.status.success().then_some(output.stdout)
}

/// Makes a named pipe, and opens it both ways so that neither end waits for the other.
pub(super) fn named_pipe(path: &Path) -> io::Result<std::fs::File> {
    let _ = std::fs::remove_file(path);
    nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU)?;
    std::fs::File::options().read(true).write(true).open(path)
}

pub(super) fn control_socket() -> io::Result<UnixStream> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub(super) fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

/// Calls `handle(true)` when a child ends, and `handle(false)` when this process is told to.
pub(super) fn on_signals(handle: impl Fn(bool) + Send + 'static) -> io::Result<()> {
    let mut signals =
        signal_hook::iterator::Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT])?;
    std::thread::spawn(move || signals.forever().for_each(|signal| handle(signal == SIGCHLD)));
    Ok(())
}

pub(super) fn spawn_in_own_group(mut command: std::process::Command) -> io::Result<i32> {
    // SAFETY: the closure makes two system calls and allocates nothing, so it is safe after fork.
    unsafe {
        command.pre_exec(|| {
            // A session as well as a group: with no terminal, a password prompt fails, not hangs.
            nix::unistd::setsid()?;
            #[cfg(target_os = "linux")]
            nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
            Ok(())
        });
    }
    Ok(command.spawn()?.id() as i32)
}

/// Collects every process that has ended, noting how `child` did. Returns whether any is left.
pub(super) fn reap(child: i32, ending: &mut Option<Report>) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(WaitStatus::Exited(pid, code)) if pid.as_raw() == child => {
                *ending = Some(Report::Exited(code));
            }
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid.as_raw() == child => {
                *ending = Some(Report::Signalled(signal as i32));
            }
            // Where orphans cannot be adopted, the child's group is the only trace of them.
            Err(Errno::ECHILD) => {
                return !cfg!(target_os = "linux") && killpg(Pid::from_raw(child), None).is_ok();
            }
            Ok(_) | Err(_) => {}
        }
    }
}

pub(super) fn terminate_descendants(child: i32) {
    signal_descendants(child, Signal::SIGTERM);
}

pub(super) fn kill_descendants(child: i32) {
    signal_descendants(child, Signal::SIGKILL);
}

/// Kills a process group, and returns the number of the signal used.
pub(super) fn kill_group(leader: i32) -> i32 {
    let _ = killpg(Pid::from_raw(leader), Signal::SIGKILL);
    Signal::SIGKILL as i32
}

fn signal_descendants(child: i32, signal: Signal) {
    let mut children = children_by_parent();
    let mut pending = children.remove(&(std::process::id() as i32)).unwrap_or_default();
    // The group gets one signal, which no fork can outrun; the others are signalled one by one.
    let _ = killpg(Pid::from_raw(child), signal);
    while let Some((pid, group)) = pending.pop() {
        if group != child {
            let _ = kill(Pid::from_raw(pid), signal);
        }
        pending.extend(children.remove(&pid).unwrap_or_default());
    }
}

/// Each process's id and group, under its parent's id. Empty where there is no /proc.
fn children_by_parent() -> HashMap<i32, Vec<(i32, i32)>> {
    let read = |entry: std::fs::DirEntry| {
        let pid: i32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name before these fields may hold anything, brackets included.
        let fields = &stat[stat.iter().rposition(|&byte| byte == b')')? + 1..];
        let mut numbers = str::from_utf8(fields).ok()?.split_whitespace().skip(1);
        let parent: i32 = numbers.next()?.parse().ok()?;
        Some((parent, (pid, numbers.next()?.parse().ok()?)))
    };
    let mut children: HashMap<_, Vec<_>> = HashMap::new();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    for (parent, process) in entries.filter_map(read) {
        children.entry(parent).or_default().push(process);
    }
    children
}

pub(super) fn signal_name(number: i32) -> String {
    Signal::try_from(number)
        .map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}
