//! Waits with a deadline. The limits are generous: they only keep a broken test from hanging.

use std::io::Read;
use std::process::{Child, Command, Output, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// For something that takes a moment, such as the end of a process that was signalled.
pub(super) const EVENT_TIMEOUT: Duration = Duration::from_secs(60);
/// For a command or a call, which may build and run a suite. Longer than a call's `wait_seconds`.
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(360);

/// Waits for something that is bound to happen.
#[track_caller]
pub fn wait_until(what: &str, has_happened: impl FnMut() -> bool) {
    assert!(
        poll(EVENT_TIMEOUT, Duration::from_millis(20), has_happened),
        "gave up waiting until {what}"
    );
}

/// As `Command::output`, with a deadline.
#[track_caller]
pub fn output_of(command: &mut Command) -> Output {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    wait_for_output(command.spawn().unwrap())
}

/// As `Child::wait_with_output`, with a deadline at which the child is killed.
#[track_caller]
pub fn wait_for_output(mut child: Child) -> Output {
    let stdout = read_in_background(child.stdout.take());
    let stderr = read_in_background(child.stderr.take());
    let has_ended = poll(COMMAND_TIMEOUT, Duration::from_millis(2), || {
        stdout.is_finished() && stderr.is_finished() && child.try_wait().unwrap().is_some()
    });
    if !has_ended {
        child.kill().unwrap();
        panic!("gave up waiting until a child ends and closes its output");
    }
    Output {
        status: child.wait().unwrap(),
        stdout: stdout.join().unwrap(),
        stderr: stderr.join().unwrap(),
    }
}

fn read_in_background(pipe: Option<impl Read + Send + 'static>) -> JoinHandle<Vec<u8>> {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        bytes
    })
}

/// Whether it happened in time.
fn poll(timeout: Duration, interval: Duration, mut has_happened: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + timeout;
    while !has_happened() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(interval);
    }
    true
}
