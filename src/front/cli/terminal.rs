//! The person who waits for a command's job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::sys;
use crate::base::types::Progress;
use crate::engine::jobs::Caller;

/// Shows progress where stderr is a terminal. Ctrl-C cancels the job, and a second one exits.
pub struct Terminal {
    spinner: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Terminal {
    pub fn new() -> std::io::Result<Self> {
        let interrupted = sys::interruption()?;
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")
            .expect("the template is valid");
        Ok(Self {
            spinner: ProgressBar::new_spinner().with_style(style),
            interrupted,
        })
    }

    pub fn clear_progress(&self) {
        self.spinner.finish_and_clear();
    }
}

impl Caller for Terminal {
    fn progress(&self, progress: &Progress) {
        if self.spinner.is_finished() {
            self.spinner.reset();
        }
        self.spinner.set_message(progress.to_string());
        self.spinner.tick();
    }

    fn has_cancelled(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }
}
