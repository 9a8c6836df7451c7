//! A set of trials, stamped with what was tested.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Outcome, Problem, Result, word_enum};

word_enum!(RunKind {
    Tests = "tests",
    /// A report that testloop read but did not see being made.
    Import = "import",
    /// Trials of a skill on one split of a task pack.
    Rollout = "rollout",
    /// The seed and the best skill on the test split.
    Finalize = "finalize",
    PackCheck = "pack_check",
    /// A skill's evals, with it and without it.
    SkillEval = "skill_eval",
    /// An optimization in which a model proposes the edits.
    OptimizeRun = "optimize_run",
    /// A probe of one case.
    Diagnosis = "diagnosis",
    /// The start or the judgement of a test cycle, or the judgement of a branch.
    Cycle = "cycle",
    /// A regression case, tried on a cycle's baseline.
    Route = "route",
    Gates = "gates",
    Scenario = "scenario",
    /// The check of a scenario, or the writing of its inputs.
    Authoring = "authoring",
});

word_enum!(RunStatus {
    Running = "running",
    Finished = "finished",
    Cancelled = "cancelled",
    /// The process that ran it ended first.
    Interrupted = "interrupted",
});

word_enum!(Verdict {
    Green = "green",
    Red = "red",
    /// The run cannot be trusted, or nothing ran.
    Error = "error",
});

#[derive(Debug, Clone)]
pub struct Run {
    /// Orders the runs of a project.
    pub number: i64,
    pub id: String,
    pub kind: RunKind,
    pub status: RunStatus,
    pub tree_hash: Option<String>,
    pub started_ms: i64,
    pub finished_ms: Option<i64>,
    pub progress: Progress,
    /// Set when the job could not do what was asked; every reply about the run is then this error.
    pub refusal: Option<Problem>,
    /// What the loop that owns this kind of run keeps about it, as JSON.
    pub record: String,
}

impl Run {
    pub fn record<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.record)
            .map_err(|error| Problem::internal(format!("run {} is unreadable: {error}", self.id)))
    }

    pub fn duration_ms(&self) -> Option<i64> {
        self.finished_ms.map(|end| end - self.started_ms)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// What the job is doing, in words.
    pub step: String,
    pub done: usize,
    pub total: Option<usize>,
}

impl Progress {
    /// A step that has nothing to count yet.
    pub fn at(step: impl Into<String>) -> Self {
        Self {
            step: step.into(),
            ..Self::default()
        }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.done, self.total) {
            (done, Some(total)) => write!(f, "{}, {done}/{total}", self.step),
            (0, None) => f.write_str(&self.step),
            (done, None) => write!(f, "{}, {done} done", self.step),
        }
    }
}

/// Cases by the outcome of their first trial.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub total: usize,
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
    /// Those of the failed and errored that are known flakes, and do not gate.
    pub quarantined: usize,
    /// With `affected`: those that no edit reached, and that were not run. They are in `total` alone.
    #[serde(default)]
    pub reused: usize,
}

impl Counts {
    pub fn add(&mut self, outcome: Outcome, cases: usize) {
        self.total += cases;
        *match outcome {
            Outcome::Pass => &mut self.passed,
            Outcome::Fail => &mut self.failed,
            Outcome::Error => &mut self.errored,
            Outcome::Skip => &mut self.skipped,
        } += cases;
    }

    pub fn red(&self) -> usize {
        self.failed + self.errored
    }
}
