//! With `fail_fast`, tries the likeliest failures first where the runner cannot be told an order.

use std::collections::BTreeSet;

use super::TestRun;
use super::selection::SuiteSelection;
use crate::base::types::{Result, RunnerId, RunnerTrial};
use crate::engine::runners::{Granularity, Guidance, InvocationOutcome, Selection, Switches};

impl TestRun<'_> {
    /// Starts the runner on them alone. Only a red result is kept: the suite then need not run.
    pub(super) fn scout(
        &mut self,
        selected: &SuiteSelection,
        switches: Switches,
    ) -> Result<Option<(Vec<RunnerTrial>, InvocationOutcome)>> {
        let suite = &selected.suite;
        let follows_guidance = suite.runner.capabilities().granularity == Granularity::Case;
        let likeliest = selected.guidance.first.first();
        let Some(likeliest) = likeliest.filter(|_| switches.fail_fast && !follows_guidance) else {
            return Ok(None);
        };
        let containers: BTreeSet<_> = likeliest.iter().map(RunnerId::container).collect();
        let asked = selected.selection.paths.len() + selected.selection.ids.len();
        let selection = match suite.runner.capabilities().granularity {
            // They are all that the suite's run has.
            _ if asked == containers.len() => return Ok(None),
            Granularity::Suite => Selection::of_ids(likeliest.clone()),
            Granularity::TestFile => Selection {
                paths: containers.into_iter().map(str::to_owned).collect(),
                ..Selection::default()
            },
            _ => Selection::of_ids(containers.into_iter().map(RunnerId::from).collect()),
        };
        let mut trials: Vec<RunnerTrial> = Vec::new();
        let mut outcome = self.start(
            suite,
            &selection,
            Guidance::NONE,
            switches,
            "likeliest",
            &mut trials,
        )?;
        // This counts only the likeliest, and would understate what the suite left out.
        outcome.unfinished = 0;
        let is_red = trials.iter().any(|trial| trial.outcome.is_red());
        Ok(is_red.then_some((trials, outcome)))
    }
}
