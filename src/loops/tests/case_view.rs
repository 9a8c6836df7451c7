//! One case of a run, as get_run shows it: its trials and its output.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::failure_text::write_failure;
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, Purpose, Result, Run, RunKind, RunStatus, Trial, text};
use crate::engine::testing::FailedCase;
use crate::engine::testing::lookup::{one_case_named, require_test_cases};
use crate::engine::tool::{LIST_BYTES, Page, Reply};

const MAX_LINE_BYTES: usize = LIST_BYTES / 6;

#[derive(Serialize, JsonSchema)]
pub struct CaseView {
    pub run_id: String,
    pub status: RunStatus,
    pub id: CaseId,
    pub trials: Vec<Trial>,
    /// Set when the case is red.
    pub failure: Option<FailedCase>,
    /// The trace and captured output of its first red trial, with both ends kept.
    pub output: String,
}

impl CaseView {
    pub fn read(store: &Store, run: &Run, name: &str) -> Result<Self> {
        if !matches!(run.kind, RunKind::Scenario | RunKind::Gates) {
            require_test_cases(run)?;
        }
        let id = one_case_named(store, run, name)?;
        let trials = store.trials_of_case(run, &id)?;
        Ok(Self {
            run_id: run.id.clone(),
            status: run.status,
            id,
            failure: RedCase::gather(trials.clone()).first().map(FailedCase::new),
            output: most_useful_output(&trials).to_owned(),
            trials,
        })
    }
}

/// That of the first red trial, or else of a skip, or else of a pass.
fn most_useful_output(trials: &[Trial]) -> &str {
    trials
        .iter()
        .filter(|trial| !trial.output.is_empty())
        .min_by_key(|trial| match trial.outcome {
            Outcome::Fail | Outcome::Error => 0,
            Outcome::Skip => 1,
            Outcome::Pass => 2,
        })
        .map_or("", |trial| &trial.output)
}

impl Reply for CaseView {
    fn write(&self, page: &mut Page) {
        let trials: Vec<_> = self.trials.iter().map(trial_in_words).collect();
        page.line(format!(
            "{} in {}: {}",
            text::clip(&self.id, 400),
            self.run_id,
            text::some_of(&trials, 12)
        ));
        if let Some(failure) = &self.failure
            && page.offset() == 0
        {
            write_failure(page, "", failure);
        }
        let lines: Vec<_> = self.output.lines().collect();
        let next = page.list(&lines, |page, _, line| {
            page.line(format!("| {}", text::clip(line, MAX_LINE_BYTES)));
        });
        if let Some(next) = next {
            let left_out = text::counted(lines.len() - next, "line");
            let call = page.call(
                "get_run",
                json!({"run_id": self.run_id, "case": self.id, "offset": next}),
            );
            page.line(format!("{left_out} left out: {call}"));
        }
    }
}

fn trial_in_words(trial: &Trial) -> String {
    let mut words = trial.outcome.to_string();
    if trial.purpose == Purpose::OriginalOrder {
        words += " (original order)";
    }
    if trial.stale {
        words += " (stale)";
    }
    words
}
