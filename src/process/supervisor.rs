//! The small process that stands between testloop and each child.
//!
//! A server killed with `kill -9` can clean up nothing, so this process does it. Its stdin is a
//! socket to the server: the order arrives on it, reports go back on it, and its closing means
//! that the server is gone. It adopts orphans, so a descendant that left the child's process group
//! or session is still found.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::unix;

/// The first argument that makes the binary act as a supervisor.
pub const ARGUMENT: &str = "__supervise";

/// Time between TERM and KILL after a time-out or a cancel, for a runner to tear down.
const GRACE: Duration = Duration::from_secs(2);
/// The same when nobody waits for results: the server is gone, or only leftovers remain.
const SHORT_GRACE: Duration = Duration::from_millis(200);
/// A process that outlasts KILL this long is stuck in the kernel or belongs to another user.
const KILL_PATIENCE: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<String>,
    pub cwd: OsString,
    pub stdin: Option<OsString>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started(i32),
    CouldNotStart(String),
    Exited(i32),
    Signalled(i32),
}

enum Event {
    ChildChanged,
    EndWithin(Duration),
}

pub fn main() -> ExitCode {
    match supervise() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn supervise() -> io::Result<()> {
    let mut control = unix::control_socket()?;
    let mut orders = BufReader::new(control.try_clone()?);
    let mut line = String::new();
    orders.read_line(&mut line)?;
    let order: Order = serde_json::from_str(&line)?;
    let mut report = |report: Report| {
        // With the server gone there is nobody to tell, and the clean-up must still happen.
        let _ = writeln!(control, "{}", serde_json::json!(report));
    };

    unix::adopt_orphans();
    let events = listen(orders)?;
    let mut command = std::process::Command::new(&order.argv[0]);
    command.args(&order.argv[1..]).current_dir(&order.cwd).stdin(Stdio::null());
    if let Some(path) = &order.stdin {
        command.stdin(std::fs::File::open(path)?);
    }
    let child = match unix::spawn_in_own_group(command) {
        Ok(child) => child,
        Err(error) => {
            report(Report::CouldNotStart(error.to_string()));
            return Ok(());
        }
    };
    report(Report::Started(child));
    if let Some(ending) = wait_and_sweep(child, &events) {
        report(ending);
    }
    Ok(())
}

fn listen(orders: impl Read + Send + 'static) -> io::Result<Receiver<Event>> {
    let (sender, events) = mpsc::channel();
    let signal_sender = sender.clone();
    unix::on_signals(move |is_child| {
        let event = if is_child { Event::ChildChanged } else { Event::EndWithin(SHORT_GRACE) };
        let _ = signal_sender.send(event);
    })?;
    std::thread::spawn(move || {
        for _request in BufReader::new(orders).bytes().map_while(Result::ok) {
            let _ = sender.send(Event::EndWithin(GRACE));
        }
        let _ = sender.send(Event::EndWithin(SHORT_GRACE));
    });
    Ok(events)
}

/// Waits until the child and all its descendants are gone, and returns how the child ended.
fn wait_and_sweep(child: i32, events: &Receiver<Event>) -> Option<Report> {
    let mut ending = None;
    let mut kill_at: Option<Instant> = None;
    loop {
        let event = match kill_at {
            None => events.recv().map_err(RecvTimeoutError::from),
            Some(_) => events.recv_timeout(SWEEP_INTERVAL),
        };
        let anyone_left = unix::reap(child, &mut ending);
        let grace = match event {
            Ok(Event::EndWithin(grace)) => Some(grace),
            _ => (ending.is_some() && kill_at.is_none()).then_some(SHORT_GRACE),
        };
        if !anyone_left {
            return ending;
        }
        let now = Instant::now();
        if let Some(grace) = grace {
            if kill_at.is_none() {
                unix::terminate_descendants(child);
            }
            kill_at = Some(kill_at.map_or(now + grace, |at| at.min(now + grace)));
        }
        match kill_at {
            Some(at) if now >= at + KILL_PATIENCE => return ending,
            Some(at) if now >= at => unix::kill_descendants(child),
            _ => {}
        }
    }
}
