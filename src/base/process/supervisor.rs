//! The small process that stands between testloop and each child.
//!
//! A server killed with `kill -9` can clean up nothing, so this process does it. Its stdin is a
//! socket to the server: orders arrive on it, reports go back on it, and its closing means
//! that the server is gone. It adopts orphans, so a descendant that left the child's process group
//! or session is still found.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::base::sys::{self, Death};

/// The first argument that makes the binary act as a supervisor.
pub const ARGUMENT: &str = "__supervise";

/// Time between TERM and KILL after a time-out or a cancel, for a runner to tear down.
const GRACE: Duration = Duration::from_secs(2);
/// The same when nobody waits for results: the server is gone, or only leftovers remain.
const SHORT_GRACE: Duration = Duration::from_millis(200);
/// A process that outlasts KILL this long is stuck in the kernel or belongs to another user.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub argv: Vec<String>,
    pub cwd: OsString,
    pub stdin: Option<OsString>,
    /// The supervisor leaves after it, which closes the output.
    pub is_last: bool,
}

impl Order {
    pub fn of(command: &super::Command) -> Self {
        Self {
            argv: command.argv.clone(),
            cwd: command.cwd.clone().into(),
            stdin: command.stdin.clone().map(OsString::from),
            is_last: true,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started(i32),
    CouldNotStart(String),
    Exited(i32),
    Signalled(i32),
}

enum Event {
    Order(Order),
    ChildChanged,
    /// The server wants the child to end.
    Stop,
    /// The server is gone, or this process was told to end.
    Leave,
}

pub fn main() -> ExitCode {
    match supervise() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn supervise() -> io::Result<()> {
    let mut control = sys::control_socket()?;
    sys::adopt_orphans();
    let events = listen(control.try_clone()?)?;
    let mut report = |report: Report| {
        // With the server gone there is nobody to tell, and the clean-up must still happen.
        let _ = control.write_all(format!("{}\n", serde_json::json!(report)).as_bytes());
    };
    let mut is_leaving = false;
    while !is_leaving {
        let order = match events.recv() {
            Ok(Event::Order(order)) => order,
            Ok(Event::ChildChanged | Event::Stop) => continue,
            Ok(Event::Leave) | Err(_) => break,
        };
        is_leaving = order.is_last;
        let mut command = std::process::Command::new(&order.argv[0]);
        command
            .args(&order.argv[1..])
            .current_dir(&order.cwd)
            .stdin(Stdio::null());
        if let Some(path) = &order.stdin {
            command.stdin(std::fs::File::open(path)?);
        }
        match sys::spawn_in_own_group(command) {
            Ok(child) => {
                report(Report::Started(child));
                let Some(ending) = wait_and_sweep(child, &events, &mut is_leaving) else {
                    break;
                };
                report(match ending {
                    Death::Exited(code) => Report::Exited(code),
                    Death::Signalled(signal) => Report::Signalled(signal),
                });
            }
            Err(error) => report(Report::CouldNotStart(error.to_string())),
        }
    }
    Ok(())
}

fn listen(orders: impl Read + Send + 'static) -> io::Result<Receiver<Event>> {
    let (sender, events) = mpsc::channel();
    let signal_sender = sender.clone();
    sys::on_signals(move |is_child| {
        let _ = signal_sender.send(if is_child {
            Event::ChildChanged
        } else {
            Event::Leave
        });
    })?;
    std::thread::spawn(move || {
        for line in BufReader::new(orders).lines().map_while(Result::ok) {
            let _ = sender.send(serde_json::from_str(&line).map_or(Event::Stop, Event::Order));
        }
        let _ = sender.send(Event::Leave);
    });
    Ok(events)
}

/// Waits until the child and all its descendants are gone, and returns how the child ended.
fn wait_and_sweep(child: i32, events: &Receiver<Event>, is_leaving: &mut bool) -> Option<Death> {
    let mut ending = None;
    let mut kill_at: Option<Instant> = None;
    loop {
        let event = match kill_at {
            None => events.recv().map_err(RecvTimeoutError::from),
            Some(_) => events.recv_timeout(SWEEP_INTERVAL),
        };
        let anyone_left = sys::reap(child, &mut ending);
        *is_leaving |= matches!(event, Ok(Event::Leave));
        let grace = match event {
            Ok(Event::Stop) => Some(GRACE),
            Ok(Event::Leave) => Some(SHORT_GRACE),
            _ => (ending.is_some() && kill_at.is_none()).then_some(SHORT_GRACE),
        };
        if !anyone_left {
            return ending;
        }
        let now = Instant::now();
        if let Some(grace) = grace {
            if kill_at.is_none() {
                sys::terminate_descendants(child);
            }
            kill_at = Some(kill_at.map_or(now + grace, |at| at.min(now + grace)));
        }
        match kill_at {
            Some(at) if now >= at + KILL_TIMEOUT => return ending,
            Some(at) if now >= at => sys::kill_descendants(child),
            _ => {}
        }
    }
}
