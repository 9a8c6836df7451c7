//! Starting, watching and ending processes.

use std::collections::HashMap;
use std::io;
pub use std::os::fd::AsFd as Source;
use std::os::fd::{BorrowedFd, OwnedFd};
pub use std::os::unix::net::UnixStream as Socket;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

pub enum Death {
    Exited(i32),
    Signalled(i32),
}

/// Which of some sources can be read without blocking. One that is `None` cannot.
pub fn wait_readable<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    timeout: Duration,
) -> [bool; N] {
    let mut watched: Vec<_> = sources
        .iter()
        .flatten()
        .map(|fd| PollFd::new(*fd, PollFlags::POLLIN))
        .collect();
    let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
    while poll(&mut watched, timeout) == Err(Errno::EINTR) {}
    let mut ready = watched.iter().map(|fd| fd.any().unwrap_or(true));
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}

/// Gives a process another name and group, so that what kills this one does not kill it too.
pub fn set_apart(command: &mut std::process::Command, name: &str, stdin: Socket) {
    command
        .arg0(name)
        .process_group(0)
        .stdin(OwnedFd::from(stdin));
}

/// Lets `kill_group` reach all that the process starts.
pub fn lead_own_group(command: &mut std::process::Command) {
    command.process_group(0);
}

/// Makes a named pipe, and opens it both ways so that neither end waits for the other.
pub fn named_pipe(path: &Path) -> io::Result<std::fs::File> {
    let _ = std::fs::remove_file(path);
    nix::unistd::mkfifo(path, nix::sys::stat::Mode::S_IRWXU)?;
    std::fs::File::options().read(true).write(true).open(path)
}

pub fn control_socket() -> io::Result<Socket> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_child_subreaper(true);
}

pub fn spawn_in_own_group(mut command: std::process::Command) -> io::Result<i32> {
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
pub fn reap(child: i32, ending: &mut Option<Death>) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) => return true,
            Ok(WaitStatus::Exited(pid, code)) if pid.as_raw() == child => {
                *ending = Some(Death::Exited(code));
            }
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid.as_raw() == child => {
                *ending = Some(Death::Signalled(signal as i32));
            }
            // Where orphans cannot be adopted, the child's group is the only trace of them.
            Err(Errno::ECHILD) => {
                return !cfg!(target_os = "linux") && killpg(Pid::from_raw(child), None).is_ok();
            }
            Ok(_) | Err(_) => {}
        }
    }
}

pub fn terminate_descendants(child: i32) {
    signal_descendants(child, Signal::SIGTERM);
}

pub fn kill_descendants(child: i32) {
    signal_descendants(child, Signal::SIGKILL);
}

/// Kills a process group, and returns the number of the signal used.
pub fn kill_group(leader: i32) -> i32 {
    let _ = killpg(Pid::from_raw(leader), Signal::SIGKILL);
    Signal::SIGKILL as i32
}

fn signal_descendants(child: i32, signal: Signal) {
    let mut children = children_by_parent();
    let mut pending = children
        .remove(&(std::process::id() as i32))
        .unwrap_or_default();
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

pub fn signal_name(number: i32) -> String {
    Signal::try_from(number)
        .map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}
