//! The server's end of a supervisor.

use std::io::{self, PipeReader, PipeWriter, Write};
use std::net::Shutdown;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::Duration;

use super::supervisor::{self, Order};
use super::{Command, environment};
use crate::base::sys::{self, Socket, Source};
use crate::base::types::Problem;

/// Dropping it ends the child.
pub(super) struct Supervised {
    supervisor: Child,
    pub control: Socket,
    pub output: PipeReader,
}

impl Supervised {
    /// Standard error joins the output, unless it has a pipe of its own.
    pub fn start(command: &Command, errors: Option<PipeWriter>) -> io::Result<Self> {
        let (control, supervisor_end) = Socket::pair()?;
        let (output, writer) = io::pipe()?;
        let mut supervisor = std::process::Command::new(own_binary()?);
        if command.clean_env {
            environment::keep_basics(&mut supervisor, &command.pass_env);
        } else {
            environment::withhold_keys(&mut supervisor, &command.pass_env);
        }
        sys::set_apart(&mut supervisor, "tl-supervisor", supervisor_end);
        supervisor
            .arg(supervisor::ARGUMENT)
            .envs(command.env.iter().map(|(name, value)| (name, value)))
            .stdout(writer.try_clone()?)
            .stderr(errors.unwrap_or(writer));
        Ok(Self {
            supervisor: supervisor.spawn()?,
            control,
            output,
        })
    }

    /// Whether the output and the control socket can be read without blocking.
    pub fn wait_readable(&self, output: bool, control: bool, timeout: Duration) -> (bool, bool) {
        sys::wait_readable(
            [
                output.then(|| self.output.as_fd()),
                control.then(|| self.control.as_fd()),
            ],
            timeout,
        )
        .into()
    }

    /// The same for the output, `errors` and the control socket.
    pub fn wait_for_any(&self, errors: &PipeReader, timeout: Duration) -> [bool; 3] {
        sys::wait_readable(
            [self.output.as_fd(), errors.as_fd(), self.control.as_fd()].map(Some),
            timeout,
        )
    }

    pub fn send(&mut self, order: &Order) -> Result<(), Problem> {
        let line = format!("{}\n", serde_json::json!(order));
        self.control
            .write_all(line.as_bytes())
            .map_err(Problem::internal)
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
    if link.exists() {
        Ok(link.to_owned())
    } else {
        std::env::current_exe()
    }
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
