//! Long work: a run made by a thread of its own, which any process can watch or cancel.
//!
//! The job writes its progress and its result to the store, and holds a file lock while it lives.
//! A waiter polls the store, so it need not be in the same process. A cancel is a file in the run's
//! folder, which the job and its children look for. A call with the same request key as a running
//! job joins that job.

mod masking;
mod parallel;
pub mod queue;
mod result;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

pub use parallel::{cores, in_parallel};
pub use result::{JobOrAnswer, JobResult};
use serde::Serialize;

use crate::base::process::{Stop, StopReason};
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, Progress, Result, Run, RunStatus};
use crate::base::workspace::Workspace;

/// How often a waiter looks at the store. A job of this process wakes it sooner.
const POLL: Duration = Duration::from_millis(100);
/// How long a cancel waits for the job's processes to end.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(15);

static RUNNING_HERE: AtomicUsize = AtomicUsize::new(0);
static A_JOB_ENDED: Condvar = Condvar::new();

/// How many jobs of this process have ended.
fn jobs_ended() -> MutexGuard<'static, u64> {
    static COUNT: Mutex<u64> = Mutex::new(0);
    COUNT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why the end of a job of this process could not be stored, by its run.
fn unrecorded() -> MutexGuard<'static, BTreeMap<String, Problem>> {
    static UNRECORDED: Mutex<BTreeMap<String, Problem>> = Mutex::new(BTreeMap::new());
    UNRECORDED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whoever waits for a job: an MCP call or the CLI.
pub trait Caller {
    fn progress(&self, _progress: &Progress) {}
    fn has_cancelled(&self) -> bool {
        false
    }
}

impl Caller for () {}

/// What a job's work has to hand.
pub struct Job {
    pub store: Store,
    pub run: Run,
    /// For logs and scratch files.
    pub dir: PathBuf,
    pub stop: Stop,
}

impl Job {
    pub fn report(&self, progress: Progress) -> Result<()> {
        self.store.save_progress(&self.run, &progress)
    }

    /// Waits for a job that is a part of this one. It shares this one's progress and cancel.
    pub fn wait_for(&self, ticket: &Ticket) -> Result<Run> {
        if !ticket.started_here {
            queue::skip_queue(&self.store.run_dir(&ticket.run_id));
        }
        let run = wait(&self.store, ticket, None, self)?;
        run.refusal.clone().map_or(Ok(run), Err)
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.reason().is_some()
    }

    /// Ends the run now, for a job whose result must be stored in one step with something else.
    pub fn finish_with(&self, record: &impl Serialize) -> Result<()> {
        masking::mask_files_in(&self.dir);
        self.store.atomically(|| {
            self.store.save_record(&self.run, record)?;
            self.store.end_run(&self.run, RunStatus::Finished, None)
        })
    }
}

impl Caller for Job {
    fn progress(&self, progress: &Progress) {
        // Progress is a courtesy. A store that fails will fail the job's own writes.
        let _ = self.report(progress.clone());
    }

    fn has_cancelled(&self) -> bool {
        self.stop.reason() == Some(StopReason::Cancelled)
    }
}

pub struct Ticket {
    pub run_id: String,
    /// False when the call joined a job that was already running.
    started_here: bool,
}

impl Ticket {
    pub fn has_joined(&self) -> bool {
        !self.started_here
    }

    /// For watching a job that another call started.
    pub fn to_watch(run_id: &str) -> Self {
        Self {
            run_id: run_id.to_owned(),
            started_here: false,
        }
    }
}

/// A job that a call started or joined, with the store in which to watch it.
pub struct StartedJob {
    pub store: Store,
    pub ticket: Ticket,
}

/// Starts `work` as a job, or joins the running job that has the same request key.
/// An error from `work` becomes the run's refusal.
pub fn start(
    workspace: &Workspace,
    store: &Store,
    new: &NewRun<impl Serialize>,
    work: impl FnOnce(&Job) -> Result<()> + Send + 'static,
) -> Result<Ticket> {
    let own_store = Store::open(&workspace.state_dir())?;
    let (run, lock) = store.atomically(|| {
        store.tidy()?;
        match store.running_run_for(new.request_key)? {
            Some(run) if stop_of(store, &run.id).reason().is_none() => Ok((run, None)),
            _ => {
                let place = queue::Place::take()?;
                store
                    .begin_run(new)
                    .map(|(run, lock)| (run, Some((lock, place))))
            }
        }
    })?;
    let ticket = Ticket {
        run_id: run.id.clone(),
        started_here: lock.is_some(),
    };
    if let Some((lock, mut place)) = lock {
        let job = Job {
            dir: store.run_dir(&run.id),
            stop: stop_of(store, &run.id),
            store: own_store,
            run,
        };
        RUNNING_HERE.fetch_add(1, Ordering::Relaxed);
        std::thread::spawn(move || {
            run_job(&job, move |job| {
                place.wait_for_turn(job)?;
                if job.is_stopped() { Ok(()) } else { work(job) }
            });
            drop(lock);
            RUNNING_HERE.fetch_sub(1, Ordering::Relaxed);
            *jobs_ended() += 1;
            A_JOB_ENDED.notify_all();
        });
    }
    Ok(ticket)
}

fn run_job(job: &Job, work: impl FnOnce(&Job) -> Result<()>) {
    let result = catch_unwind(AssertUnwindSafe(|| work(job)))
        .unwrap_or_else(|panic| Err(Problem::from_panic(&*panic)));
    masking::mask_files_in(&job.dir);
    let status = match job.stop.reason() {
        None => RunStatus::Finished,
        Some(StopReason::Cancelled) => RunStatus::Cancelled,
        Some(StopReason::Interrupted) => RunStatus::Interrupted,
    };
    if let Err(problem) = job.store.end_run(&job.run, status, result.err().as_ref()) {
        // The run will read as interrupted, which is never green.
        unrecorded().insert(job.run.id.clone(), problem);
    }
}

/// Waits until the job ends or `limit` passes, and returns its run as it then stands.
pub fn wait(
    store: &Store,
    ticket: &Ticket,
    limit: Option<Duration>,
    caller: &dyn Caller,
) -> Result<Run> {
    wait_until(store, ticket, limit, caller, |_| false)
}

/// The same, and sooner if the running job has come far enough.
pub fn wait_until(
    store: &Store,
    ticket: &Ticket,
    limit: Option<Duration>,
    caller: &dyn Caller,
    is_far_enough: impl Fn(&Run) -> bool,
) -> Result<Run> {
    let give_up_at = limit.map(|limit| Instant::now() + limit);
    loop {
        let ended_before = *jobs_ended();
        let run = store.run(&ticket.run_id)?;
        store.require_not_deleted()?;
        if let Some(problem) = unrecorded().get(&run.id) {
            return Err(problem.clone());
        }
        let time_left = give_up_at.map_or(POLL, |at| at.saturating_duration_since(Instant::now()));
        if run.status != RunStatus::Running || time_left.is_zero() || is_far_enough(&run) {
            return Ok(run);
        }
        if caller.has_cancelled() {
            return if ticket.started_here {
                cancel(store, &run.id)
            } else {
                Ok(run)
            };
        }
        caller.progress(&run.progress);
        drop(
            A_JOB_ENDED.wait_timeout_while(jobs_ended(), time_left.min(POLL), |count| {
                *count == ended_before
            }),
        );
    }
}

/// Stops a job, whichever process runs it, and waits for it to end.
pub fn cancel(store: &Store, run_id: &str) -> Result<Run> {
    if store.run(run_id)?.status == RunStatus::Running {
        stop_of(store, run_id).cancel()?;
    }
    wait(store, &Ticket::to_watch(run_id), Some(CANCEL_TIMEOUT), &())
}

/// Whether a job of this process has yet to end.
pub fn any_running_here() -> bool {
    RUNNING_HERE.load(Ordering::Relaxed) > 0
}

fn stop_of(store: &Store, run_id: &str) -> Stop {
    Stop::new(store.run_dir(run_id).join("cancel"))
}
