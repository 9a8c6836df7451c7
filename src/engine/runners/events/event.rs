//! What a reporter can say.

use serde::Deserialize;

use crate::analysis::formats::Places;
use crate::analysis::formats::javascript::Thrown;
use crate::base::types::{
    Failure, FailureKind, Location, Outcome, Problem, ProjectPath, Purpose, RunnerId, RunnerTrial,
};
use crate::engine::runners::Sink;

#[derive(Deserialize)]
pub struct Line {
    /// Tells apart the runners that one command started.
    #[serde(default)]
    pub source: u32,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// A file starts to load, where files load one at a time.
    Loading {
        id: RunnerId,
    },
    Listed {
        id: RunnerId,
    },
    Plan {
        cases: usize,
    },
    Start {
        id: RunnerId,
        location: Option<Location>,
    },
    /// Written at once by the process that ran the test, whose full result may come late or never.
    Stop {
        id: RunnerId,
        outcome: Option<Outcome>,
    },
    Result(Box<CaseResult>),
    /// All of a file's results have come.
    FileDone {
        id: RunnerId,
    },
    Problem(Problem),
    /// The tests wrote this file.
    Wrote {
        path: ProjectPath,
    },
    /// The tests changed this file's times, and not its content.
    Touched {
        path: ProjectPath,
    },
    /// A sentence for the reply.
    Note {
        text: String,
    },
    /// Why a selected path gives no result.
    Silent {
        path: String,
        reason: String,
    },
    /// The tests started a process, whose writes cannot be seen.
    Spawned,
    /// In a checkout, this file was loaded from the real project.
    Foreign {
        path: ProjectPath,
    },
    End,
}

#[derive(Deserialize)]
pub struct CaseResult {
    pub id: RunnerId,
    pub outcome: Outcome,
    /// False for a file that was skipped or failed to load, which is in no plan.
    #[serde(default, rename = "test")]
    pub is_test: bool,
    seconds: Option<f64>,
    /// From Python. JavaScript sends `thrown`, and `kind` where it was not the test's body.
    failure: Option<Box<Failure>>,
    thrown: Option<Thrown>,
    kind: Option<FailureKind>,
    /// Where the test is declared, for a failure that names no place.
    location: Option<Location>,
    #[serde(default)]
    output: String,
    /// The outcomes of the runner's own retries.
    #[serde(default)]
    retries: Vec<Outcome>,
}

impl CaseResult {
    /// Hands over the first attempt, and then each of the runner's own retries.
    pub fn hand_over(self, places: &Places, sink: &mut dyn Sink) {
        let mut trial = match self.thrown {
            Some(thrown) => thrown.into_trial(self.id.clone(), self.outcome, self.kind, places),
            None => RunnerTrial {
                failure: self.failure,
                output: self.output,
                ..RunnerTrial::new(&self.id, self.outcome)
            },
        };
        trial.duration_ms = self.seconds.map(|seconds| (seconds * 1000.0) as u64);
        if let Some(failure) = &mut trial.failure
            && failure.location.is_none()
        {
            failure.location = self.location;
        }
        sink.trial(trial);
        for outcome in self.retries {
            sink.trial(RunnerTrial {
                purpose: Purpose::Rerun,
                ..RunnerTrial::new(&self.id, outcome)
            });
        }
    }
}
