//! Tells an outage from an agent's own failure.
//!
//! An agent that exits with an error before doing any work may have failed at its task, or may have
//! found its model down. One trial cannot say which. So such trials are held back until another of
//! their batch shows work. If none does, the crash is the pattern.

use super::scores::{Attempt, Grade, Metric};

#[derive(Default)]
pub struct CrashWatch {
    held: Vec<Attempt>,
    has_seen_work: bool,
}

impl CrashWatch {
    /// The attempts that may be stored now that this one has ended.
    pub fn pass_on(&mut self, mut attempt: Attempt) -> Vec<Attempt> {
        match &attempt.grade {
            Grade::Infrastructure { .. } => return vec![attempt],
            Grade::Rewards(rewards) if Metric::HARD.score(rewards) >= 1.0 => attempt.crash = None,
            Grade::Rewards(_) | Grade::VerifierFault(_) => {}
        }
        self.has_seen_work |= attempt.crash.is_none();
        self.held.push(attempt);
        match self.has_seen_work {
            true => std::mem::take(&mut self.held),
            false => Vec::new(),
        }
    }

    pub fn has_seen_work(&self) -> bool {
        self.has_seen_work
    }

    /// At the end of the batch: the crashes, if there was nothing else.
    pub fn into_pattern(self) -> Vec<Attempt> {
        self.held
    }
}

pub fn as_outage(attempt: Attempt) -> Attempt {
    let crash = attempt.crash.as_deref().unwrap_or_default();
    let grade = Grade::Infrastructure {
        cause: format!("no trial did any work, and {crash}"),
        is_transient: true,
    };
    Attempt { grade, ..attempt }
}
