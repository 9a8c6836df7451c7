//! Completes a plan with what only the runners know: the cases that a name stands for.

use super::{Plan, SuiteSelection, require_snapshots, updates_snapshots};
use crate::base::types::{CaseId, Problem, Progress, Result, RunnerId};
use crate::engine::runners::{Selection, Suite};
use crate::engine::testing::{TestRun, history, match_name};

impl TestRun<'_> {
    /// Completes the plan, and returns the suites that have something to run.
    pub(in crate::engine::testing) fn resolve(
        &mut self,
        mut plan: Plan,
    ) -> Result<Vec<SuiteSelection>> {
        let names = std::mem::take(&mut plan.names);
        if !names.is_empty() {
            let (known, problems) = self.list(&plan.suites, &names)?;
            for name in &names {
                match match_name(name, &known) {
                    Ok(ids) => {
                        for id in ids {
                            plan.add_id(id);
                        }
                    }
                    Err(_) if self.job.is_stopped() => return Ok(Vec::new()),
                    Err(unknown) if problems.is_empty() => return Err(unknown),
                    // The case may well exist, in code that does not build.
                    Err(_) => {
                        self.record.problems = problems;
                        return Ok(Vec::new());
                    }
                }
            }
        }
        plan.keep_suites_with_work();
        if self.request.switches.update_snapshots {
            require_snapshots(&plan.suites)?;
            for chosen in plan
                .suites
                .extract_if(.., |chosen| !updates_snapshots(chosen))
            {
                let name = chosen.suite.name;
                self.record
                    .leave_out(format!("{name}, which cannot update snapshots"));
            }
        }
        for SuiteSelection {
            suite, selection, ..
        } in &mut plan.suites
        {
            selection.paths.sort();
            selection.paths.dedup();
            selection.ids.sort();
            selection.ids.dedup();
            if !suite.can_select() || selection.paths.iter().any(|path| path == ".") {
                *selection = Selection::default();
            }
            selection.keyword.clone_from(&self.request.filter.keyword);
        }
        Ok(plan.suites)
    }

    /// The ids of the suites that `names` could mean, and why the list may be short.
    fn list(
        &self,
        suites: &[SuiteSelection],
        names: &[String],
    ) -> Result<(Vec<CaseId>, Vec<Problem>)> {
        let mut known = Vec::new();
        let mut problems = Vec::new();
        for SuiteSelection { suite, .. } in suites {
            let wanted: Vec<_> = names
                .iter()
                .filter_map(|name| name_in_suite(name, suite, suites))
                .collect();
            if wanted.is_empty() {
                continue;
            }
            match suite.obstacle() {
                Some(obstacle) if suites.len() == 1 => return Err(obstacle),
                Some(obstacle) => {
                    problems.push(obstacle);
                    continue;
                }
                None => {}
            }
            self.job
                .report(Progress::at(format!("listing the tests of {}", suite.name)))?;
            let listing = suite.runner.list(
                &self.invocation(suite, &Selection::default(), "list"),
                &wanted,
            )?;
            if listing.ids.is_empty() {
                // Some runners cannot list.
                known.extend(history::last_known_ids(&self.job.store, &suite.name)?);
            }
            known.extend(listing.ids.iter().map(|id| CaseId::new(&suite.name, id)));
            problems.extend(listing.problem);
        }
        Ok((known, problems))
    }
}

/// What to look for in `suite`'s list. `None` when the name starts with another of the suites.
fn name_in_suite(name: &str, suite: &Suite, all: &[SuiteSelection]) -> Option<RunnerId> {
    let id = CaseId::from(name);
    if id.suite() == suite.name {
        return Some(id.runner_id());
    }
    let names_another = all.iter().any(|other| other.suite.name == id.suite());
    (!names_another).then(|| name.into())
}
