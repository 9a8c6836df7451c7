//! A case whose first trial was red, with its further trials in the same run.

use std::collections::HashMap;

use crate::base::types::{CaseId, Failure, Outcome, Purpose, Trial};

#[derive(Debug, Clone)]
pub struct RedCase {
    pub first: Trial,
    /// Stale trials are left out here and in `original_order`: they are no evidence.
    pub reruns: Vec<Trial>,
    pub original_order: Option<Outcome>,
}

impl RedCase {
    /// Gathers one run's trials, given in the order they were made.
    pub fn gather(trials: Vec<Trial>) -> Vec<Self> {
        let mut cases: Vec<Self> = Vec::new();
        let mut index_of = HashMap::new();
        for trial in trials {
            match (trial.purpose, index_of.get(&trial.case).copied()) {
                (Purpose::First, None) if trial.outcome.is_red() => {
                    index_of.insert(trial.case.clone(), cases.len());
                    cases.push(Self {
                        first: trial,
                        reruns: Vec::new(),
                        original_order: None,
                    });
                }
                (Purpose::Rerun, Some(index)) if !trial.stale => cases[index].reruns.push(trial),
                (Purpose::OriginalOrder, Some(index)) if !trial.stale => {
                    cases[index].original_order = Some(trial.outcome);
                }
                _ => {}
            }
        }
        cases
    }

    pub fn id(&self) -> &CaseId {
        &self.first.case
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.trials().map(|trial| trial.outcome).collect()
    }

    /// Whether it both failed and passed on one tree.
    pub fn flipped(&self) -> bool {
        !self.first.stale
            && self
                .reruns
                .iter()
                .any(|rerun| rerun.outcome == Outcome::Pass)
    }

    /// The first failure that says anything. A runner that ends early can lose the first one's details.
    pub fn failure(&self) -> Failure {
        let mut failures = self.trials().filter_map(|trial| trial.failure.as_deref());
        let with_details = failures.find(|failure| !failure.headline().is_empty());
        with_details.cloned().unwrap_or_else(|| Failure {
            message: "failed, and the runner ended before it gave details".to_owned(),
            ..self.first.failure.as_deref().cloned().unwrap_or_default()
        })
    }

    fn trials(&self) -> impl Iterator<Item = &Trial> {
        std::iter::once(&self.first).chain(&self.reruns)
    }
}
