//! Limits how many jobs one process runs at once. The others wait their turn, in order.

use std::cell::Cell;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Job, POLL};
use crate::base::types::{Problem, ProblemCode, Progress, Result};

pub const DEFAULT_RUNNING: u16 = 4;
pub const DEFAULT_WAITING: u16 = 32;
const SKIP_QUEUE_FILE: &str = "hurry";

struct Queue {
    max_running: usize,
    max_waiting: usize,
    running: usize,
    waiting: VecDeque<u64>,
    last_number: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    max_running: DEFAULT_RUNNING as usize,
    max_waiting: DEFAULT_WAITING as usize,
    running: 0,
    waiting: VecDeque::new(),
    last_number: 0,
});
static MOVED: Condvar = Condvar::new();

thread_local! {
    static IS_A_JOB: Cell<bool> = const { Cell::new(false) };
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn set_limits(running: u16, waiting: u16) {
    let mut queue = queue();
    queue.max_running = running.into();
    queue.max_waiting = waiting.into();
}

pub enum Place {
    Waiting(u64),
    Running,
    /// A job that another starts runs in that one's turn.
    Part,
}

impl Place {
    pub fn take() -> Result<Self> {
        if IS_A_JOB.get() {
            return Ok(Self::Part);
        }
        let mut queue = queue();
        if queue.running + queue.waiting.len() >= queue.max_running + queue.max_waiting {
            return Err(Problem::new(
                ProblemCode::QueueFull,
                format!(
                    "this server is at its limit of jobs: {} running and {} waiting",
                    queue.max_running, queue.max_waiting
                ),
                "Wait for one with get_run, or end one with cancel_run. project_status lists them.",
            ));
        }
        queue.last_number += 1;
        let number = queue.last_number;
        queue.waiting.push_back(number);
        Ok(Self::Waiting(number))
    }

    /// On the job's own thread. The wait also ends when the job is stopped.
    pub fn wait_for_turn(&mut self, job: &Job) -> Result<()> {
        IS_A_JOB.set(true);
        let Self::Waiting(number) = *self else {
            return Ok(());
        };
        let mut has_waited = false;
        loop {
            let mut queue = queue();
            let ahead = queue
                .waiting
                .iter()
                .take_while(|other| **other != number)
                .count();
            if queue.running + ahead < queue.max_running
                || job.is_stopped()
                || job.dir.join(SKIP_QUEUE_FILE).exists()
            {
                queue.waiting.retain(|other| *other != number);
                queue.running += 1;
                break;
            }
            drop(MOVED.wait_timeout(queue, POLL));
            if !std::mem::replace(&mut has_waited, true) {
                job.report(Progress::at("queued"))?;
            }
        }
        // This drops `Waiting`, whose number was removed above under the lock.
        *self = Self::Running;
        if has_waited {
            job.report(Progress::at("starting"))
        } else {
            Ok(())
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        match self {
            Self::Waiting(number) => queue().waiting.retain(|other| other != number),
            Self::Running => queue().running -= 1,
            Self::Part => {}
        }
        MOVED.notify_all();
    }
}

/// Lets a queued job go ahead, whichever process has it. A job that waits for it holds a turn, and
/// perhaps a lock that the others need.
pub fn skip_queue(run_dir: &Path) {
    // A job whose folder is gone has ended.
    let _ = std::fs::write(run_dir.join(SKIP_QUEUE_FILE), "");
}
