//! Limits how many jobs one process runs at once. The others wait their turn, in order.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{Job, POLL};
use crate::model::{Problem, Progress, Result};

pub const DEFAULT_RUNNING: u16 = 4;
pub const DEFAULT_WAITING: u16 = 32;

struct Queue {
    most_running: usize,
    most_waiting: usize,
    running: usize,
    waiting: VecDeque<u64>,
    last_number: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue {
    most_running: DEFAULT_RUNNING as usize,
    most_waiting: DEFAULT_WAITING as usize,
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
    (queue.most_running, queue.most_waiting) = (running.into(), waiting.into());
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
        if queue.running + queue.waiting.len() >= queue.most_running + queue.most_waiting {
            return Err(Problem::new(
                "queue-full",
                format!(
                    "this server runs {} jobs, and {} more wait",
                    queue.most_running, queue.most_waiting
                ),
                "Wait for one with get_run, or end one with cancel_run. project_status lists them.",
            ));
        }
        queue.last_number += 1;
        let number = queue.last_number;
        queue.waiting.push_back(number);
        Ok(Self::Waiting(number))
    }

    /// On the job's own thread. A job that is stopped goes ahead at once, and so ends.
    pub fn wait_for_turn(&mut self, job: &Job) -> Result<()> {
        IS_A_JOB.set(true);
        let Self::Waiting(number) = *self else { return Ok(()) };
        let mut has_waited = false;
        loop {
            let mut queue = queue();
            let ahead = queue.waiting.iter().take_while(|it| **it != number).count();
            if queue.running + ahead < queue.most_running || job.is_stopped() {
                queue.waiting.retain(|it| *it != number);
                queue.running += 1;
                break;
            }
            drop(MOVED.wait_timeout(queue, POLL));
            if !std::mem::replace(&mut has_waited, true) {
                job.report(Progress::at("queued"))?;
            }
        }
        // Its old value has left the queue already.
        *self = Self::Running;
        if has_waited { job.report(Progress::at("starting")) } else { Ok(()) }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        match self {
            Self::Waiting(number) => queue().waiting.retain(|it| it != number),
            Self::Running => queue().running -= 1,
            Self::Part => {}
        }
        MOVED.notify_all();
    }
}

/// Frees a turn while a job waits for another that it joined, since that one may be in the queue.
pub fn lending_turn<T>(wait: impl FnOnce() -> T) -> T {
    queue().most_running += 1;
    MOVED.notify_all();
    let result = wait();
    queue().most_running -= 1;
    result
}
