//! Short questions to a program, such as git.
//!
//! These run without a supervisor, which would double their cost, and which only the `testloop`
//! binary can be. They still have a deadline, at which their whole process group is killed.

use std::ffi::OsStr;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use super::environment;
use crate::base::sys::{self, Source};

/// Long enough for git to check out a very large repository.
const TIMEOUT: Duration = Duration::from_secs(120);
const EXIT_POLL: Duration = Duration::from_micros(100);

#[derive(Debug, PartialEq, Eq)]
pub enum QueryError {
    /// The program is missing, or did not exit with 0.
    Failed,
    TimedOut(Duration),
}

pub struct Query {
    command: std::process::Command,
    timeout: Duration,
}

impl Query {
    pub fn new(program: &str, arguments: &[&str], cwd: &Path) -> Self {
        let mut command = std::process::Command::new(program);
        environment::withhold_keys(&mut command, &[]);
        sys::lead_own_group(&mut command);
        command
            .args(arguments)
            .current_dir(cwd)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        Self {
            command,
            timeout: TIMEOUT,
        }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Its standard input is a file, so that neither side waits for the other to read.
    pub fn input(mut self, bytes: &[u8]) -> Result<Self, QueryError> {
        let file = tempfile::tempfile().and_then(|mut file| {
            file.write_all(bytes)?;
            file.rewind()?;
            Ok(file)
        });
        self.command.stdin(file.map_err(|_| QueryError::Failed)?);
        Ok(self)
    }

    /// Runs it, and returns its standard output.
    pub fn output(mut self) -> Result<Vec<u8>, QueryError> {
        let mut child = self.command.spawn().map_err(|_| QueryError::Failed)?;
        let stdout = child.stdout.take().expect("stdout is piped");
        match self.finish(child, stdout)? {
            (true, output) => Ok(output),
            (false, _) => Err(QueryError::Failed),
        }
    }

    /// Runs it, and returns why it failed: its standard error, or why it did not start or end.
    pub fn complaint(mut self) -> Option<String> {
        self.command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = match self.command.spawn() {
            Ok(child) => child,
            Err(error) => return Some(format!("it does not start ({error})")),
        };
        let stderr = child.stderr.take().expect("stderr is piped");
        match self.finish(child, stderr) {
            Ok((true, _)) => None,
            Ok((false, output)) => Some(String::from_utf8_lossy(&output).into_owned()),
            Err(_) => Some("it does not end".to_owned()),
        }
    }

    /// Whether the child succeeded, and what it wrote to `pipe`.
    fn finish(
        &self,
        mut child: Child,
        pipe: impl Read + Source,
    ) -> Result<(bool, Vec<u8>), QueryError> {
        let deadline = Instant::now() + self.timeout;
        let output = read_until(pipe, deadline);
        while Instant::now() < deadline {
            match child.try_wait() {
                Ok(None) => std::thread::sleep(EXIT_POLL),
                Ok(Some(status)) => return Ok((status.success(), output)),
                Err(_) => return Err(QueryError::Failed),
            }
        }
        sys::kill_group(child.id() as i32);
        let _ = child.wait();
        Err(QueryError::TimedOut(self.timeout))
    }
}

fn read_until(mut pipe: impl Read + Source, deadline: Instant) -> Vec<u8> {
    let mut output = Vec::new();
    let mut buffer = vec![0; 64 * 1024];
    while let Some(time_left) = deadline.checked_duration_since(Instant::now()) {
        if let [true] = sys::wait_readable([Some(pipe.as_fd())], time_left) {
            match pipe.read(&mut buffer) {
                Ok(0) | Err(_) => break,
                Ok(read) => output.extend_from_slice(&buffer[..read]),
            }
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Query {
        Query::new("sh", &["-c", script], Path::new("/"))
    }

    #[test]
    fn only_a_program_that_succeeds_gives_its_output() {
        assert_eq!(shell("printf yes").output(), Ok(b"yes".to_vec()));
        assert_eq!(shell("printf no; exit 1").output(), Err(QueryError::Failed));
    }

    #[test]
    fn a_program_that_hangs_is_ended_whether_or_not_its_output_is_open() {
        let timeout = Duration::from_millis(50);
        for script in ["sleep 600", "exec >&-; sleep 600"] {
            let query = shell(script).timeout(timeout);
            assert_eq!(query.output(), Err(QueryError::TimedOut(timeout)));
        }
    }
}
