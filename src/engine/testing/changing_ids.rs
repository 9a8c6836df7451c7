//! Follows cases whose id differs on each run, as it does when it holds a random value or the time.
//!
//! Such an id selects nothing the next time. So its file, package or class is run instead, and the
//! case's successors are picked from those results: the ids that no earlier run has had, under the
//! nearest parent of the old id that still has members. A deleted case has none.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::base::types::{Outcome, Purpose, RunnerId, RunnerTrial};
use crate::engine::runners::{Selection, Suite};

/// Old ids that have one parent, and the new cases under it.
pub struct Succession<'a> {
    parent: &'a str,
    pub old: Vec<&'a RunnerId>,
    pub new: Vec<&'a RunnerTrial>,
}

/// Whether something wider than the id can be run. A whole file's id is as wide as it gets.
pub fn can_widen(suite: &Suite, id: &RunnerId) -> bool {
    suite.can_select() && (id.name().is_some() || !suite.runner.capabilities().can_select)
}

/// A selection that holds these cases, whatever they are called now.
pub fn wider_selection(suite: &Suite, ids: &[RunnerId]) -> Selection {
    // A `rerun` template takes only the ids of cases.
    if !suite.runner.capabilities().can_select {
        return Selection::default();
    }
    let containers: BTreeSet<_> = ids.iter().map(RunnerId::container).collect();
    Selection::of_ids(containers.into_iter().map(RunnerId::from).collect())
}

/// The successors, among `trials`, of the `missing` ids that have any.
pub fn successions<'a>(
    missing: impl IntoIterator<Item = &'a RunnerId>,
    trials: &'a [RunnerTrial],
    known: &HashSet<RunnerId>,
) -> Vec<Succession<'a>> {
    let first_trials = || {
        trials
            .iter()
            .filter(|trial| trial.purpose == Purpose::First)
    };
    let living: HashSet<_> = first_trials()
        .flat_map(|trial| parents(&trial.case))
        .collect();
    let mut by_parent: BTreeMap<&str, Vec<&RunnerId>> = BTreeMap::new();
    for id in missing {
        if let Some(parent) = parents(id).find(|parent| living.contains(parent)) {
            by_parent.entry(parent).or_default().push(id);
        }
    }
    by_parent
        .into_iter()
        .map(|(parent, old)| Succession {
            parent,
            old,
            new: first_trials()
                .filter(|trial| is_under(&trial.case, parent) && !known.contains(&trial.case))
                .collect(),
        })
        .filter(|succession| !succession.new.is_empty())
        .collect()
}

/// Trials of successors under the ids of the `red` cases that they follow, for a rerun. `earlier` are
/// all cases of the first pass.
///
/// Nothing tells which successor follows which case. So there must be one for each id that vanished,
/// and either all of them pass or as many fail as did before.
pub fn stand_ins(
    red: &HashSet<&RunnerId>,
    earlier: &[RunnerId],
    trials: &[RunnerTrial],
    known: &HashSet<RunnerId>,
) -> Vec<RunnerTrial> {
    let reported: HashSet<_> = trials.iter().map(|trial| &trial.case).collect();
    let vanished: Vec<_> = earlier.iter().filter(|id| !reported.contains(id)).collect();
    let vanished_red = vanished.iter().copied().filter(|id| red.contains(id));
    let mut stand_ins = Vec::new();
    for Succession {
        parent,
        old,
        mut new,
    } in successions(vanished_red, trials, known)
    {
        if vanished.iter().filter(|id| is_under(id, parent)).count() != new.len() {
            continue;
        }
        if new.iter().any(|trial| trial.outcome != Outcome::Pass) {
            new.retain(|trial| trial.outcome.is_red());
        }
        if new.len() >= old.len() {
            stand_ins.extend(old.into_iter().zip(new).map(|(id, trial)| RunnerTrial {
                case: id.clone(),
                ..trial.clone()
            }));
        }
    }
    stand_ins
}

/// The empty parent is the suite.
fn is_under(id: &RunnerId, parent: &str) -> bool {
    parent.is_empty() || id.is_within(parent)
}

/// Nearest first, up to its container. An id with no container ends at the suite.
fn parents(id: &RunnerId) -> impl Iterator<Item = &str> {
    let has_container = id.name().is_some();
    let shortest = if has_container {
        id.container().len()
    } else {
        0
    };
    id.parents()
        .filter(move |parent| parent.len() >= shortest)
        .chain((!has_container).then_some(""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn successors(missing: &str, now: &[&str], known: &[&str]) -> Vec<String> {
        let missing = [RunnerId::from(missing)];
        let trials: Vec<_> = now
            .iter()
            .map(|id| RunnerTrial::new(*id, Outcome::Pass))
            .collect();
        let known = known.iter().map(|id| RunnerId::from(*id)).collect();
        successions(&missing, &trials, &known)
            .iter()
            .flat_map(|succession| &succession.new)
            .map(|trial| trial.case.to_string())
            .collect()
    }

    #[test]
    fn a_successor_is_new_and_under_the_nearest_parent_that_is_left() {
        let rows = ["a.py::t[9c]", "a.py::t[0]", "a.py::added"];
        assert_eq!(
            successors("a.py::t[3f]", &rows, &["a.py::t[0]"]),
            ["a.py::t[9c]"]
        );
        assert_eq!(
            successors("a.js::at 17 > sums", &["a.js::at 18 > sums"], &[]),
            ["a.js::at 18 > sums"]
        );
    }

    #[test]
    fn a_deleted_case_has_none() {
        let left = ["t/a.py::kept", "t/b.py::added"];
        assert!(successors("t/a.py::deleted", &left, &["t/a.py::kept"]).is_empty());
        assert!(successors("t/c.py::deleted", &left, &[]).is_empty());
    }
}
