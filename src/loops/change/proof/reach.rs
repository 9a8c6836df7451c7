//! Which of the passing cases may run some code, by the record of their last run.

use std::collections::{BTreeMap, BTreeSet};

use super::Subject;
use super::changed_code::may_test;
use crate::analysis::guard::FileChange;
use crate::base::types::{CaseId, Outcome, Result};
use crate::engine::testing::reach_of_versions;

impl<'a> Subject<'a> {
    /// The cases for which it may matter if each of some files had another text.
    pub(super) fn cases_reaching(
        &self,
        others: &[(&FileChange, &str)],
    ) -> Result<BTreeSet<&'a CaseId>> {
        let current = self.judge.current;
        let working = &current.working;
        let mut cases = BTreeSet::new();
        for layout in self.diff.comparison.suites {
            let own = others.iter().filter(|(change, _)| may_test(layout, change));
            let versions: BTreeMap<_, _> =
                own.map(|(change, text)| (&change.path, *text)).collect();
            let spec = current.suites.iter().find(|spec| spec.name == layout.name);
            let (Some(spec), Some(run), false) = (spec, &current.run, versions.is_empty()) else {
                continue;
            };
            let suite = spec.in_project(current.workspace())?;
            let run_id = run.origin_of(&spec.name);
            let reach = reach_of_versions(
                &working.workspace,
                &working.snapshot,
                &suite,
                run_id,
                &versions,
            );
            let is_reached = |id: &CaseId| {
                let id = id.runner_id();
                reach.as_ref().is_none_or(|reach| {
                    reach.cases.contains(&id) || reach.containers.contains(id.container())
                })
            };
            let passing = current
                .cases()
                .iter()
                .filter(|(_, now)| now.outcome == Outcome::Pass);
            let ids = passing.map(|(id, _)| id);
            cases.extend(ids.filter(|id| id.suite() == spec.name && is_reached(id)));
        }
        Ok(cases)
    }
}
