//! The signal that tells a job's children to end early.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::base::types::{IoContext, Result};

static SHUTTING_DOWN: AtomicBool = AtomicBool::new(false);

/// Stops every job of this process, now and from now on.
pub fn interrupt_all_jobs() {
    SHUTTING_DOWN.store(true, Ordering::Relaxed);
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    Cancelled,
    /// This process is about to exit, or the job has lost its state.
    Interrupted,
}

/// A job's stop flag. It is a file, so that any process can raise it.
#[derive(Debug, Clone)]
pub struct Stop {
    flag: PathBuf,
}

impl Stop {
    pub fn new(flag: PathBuf) -> Self {
        Self { flag }
    }

    pub fn cancel(&self) -> Result<()> {
        std::fs::write(&self.flag, "").doing("write", &self.flag)
    }

    pub fn reason(&self) -> Option<StopReason> {
        // Shutdown comes first: it also cancels open calls, which is no request from the user.
        // A job whose folder was deleted could be neither watched nor cancelled.
        if SHUTTING_DOWN.load(Ordering::Relaxed)
            || self.flag.parent().is_some_and(|folder| !folder.exists())
        {
            Some(StopReason::Interrupted)
        } else {
            self.flag.exists().then_some(StopReason::Cancelled)
        }
    }
}
