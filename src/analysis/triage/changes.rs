//! What differs between two runs of the same cases.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::types::{CaseId, Outcome};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Changes {
    /// The earlier runs that this one was compared with: the last comparable one of each suite.
    pub compared_with: Vec<String>,
    pub newly_red: Vec<CaseId>,
    pub newly_green: Vec<CaseId>,
    pub newly_skipped: Vec<CaseId>,
    pub gone: Vec<CaseId>,
    /// Those of `newly_skipped` and `gone` that were red: they no longer fail, and were not fixed.
    pub red_and_dropped: Vec<CaseId>,
}

impl Changes {
    /// Adds one suite's changes. `same_reach` says that every earlier case should have reported.
    pub fn add(
        &mut self,
        earlier_run: &str,
        earlier: &[(CaseId, Outcome)],
        now: &[(CaseId, Outcome)],
        same_reach: bool,
    ) {
        if !self.compared_with.iter().any(|run| run == earlier_run) {
            self.compared_with.push(earlier_run.to_owned());
        }
        let before = by_id(earlier);
        for (id, outcome) in now {
            let was = before.get(id.as_str()).copied();
            let was_red = was.is_some_and(Outcome::is_red);
            let has_changed = was.is_some_and(|was| was != *outcome);
            match outcome {
                Outcome::Fail | Outcome::Error if !was_red => self.newly_red.push(id.clone()),
                Outcome::Pass if has_changed => self.newly_green.push(id.clone()),
                Outcome::Skip if has_changed => {
                    self.newly_skipped.push(id.clone());
                    if was_red {
                        self.red_and_dropped.push(id.clone());
                    }
                }
                _ => {}
            }
        }
        if same_reach {
            self.add_gone(earlier, now);
        }
    }

    /// A file that does not load, or is skipped whole, reports in place of its tests. So neither
    /// they nor the file are gone when one takes over from the other.
    fn add_gone(&mut self, earlier: &[(CaseId, Outcome)], now: &[(CaseId, Outcome)]) {
        let present = by_id(now);
        // Most runs lose no case, and never need this.
        let present_containers: LazyCell<HashSet<_>, _> =
            LazyCell::new(|| now.iter().flat_map(|(id, _)| containers(id)).collect());
        for (id, was) in earlier {
            if present.contains_key(id.as_str()) {
                continue;
            }
            let container_outcome = containers(id).find_map(|container| present.get(container));
            match container_outcome {
                Some(outcome) if outcome.is_red() => continue,
                None if present_containers.contains(id.as_str()) => continue,
                Some(Outcome::Skip) if *was == Outcome::Skip => continue,
                Some(Outcome::Skip) => self.newly_skipped.push(id.clone()),
                _ => self.gone.push(id.clone()),
            }
            if was.is_red() {
                self.red_and_dropped.push(id.clone());
            }
        }
    }
}

fn by_id(cases: &[(CaseId, Outcome)]) -> HashMap<&str, Outcome> {
    cases
        .iter()
        .map(|(id, outcome)| (id.as_str(), *outcome))
        .collect()
}

/// The ids of the suite, file and classes that hold a case, outermost first.
fn containers(id: &CaseId) -> impl Iterator<Item = &str> {
    id.match_indices("::").map(|(end, _)| &id[..end])
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::{Error, Fail, Pass, Skip};

    fn owned(cases: &[(&str, Outcome)]) -> Vec<(CaseId, Outcome)> {
        cases
            .iter()
            .map(|&(id, outcome)| (id.into(), outcome))
            .collect()
    }

    fn changes(earlier: &[(&str, Outcome)], now: &[(&str, Outcome)]) -> Changes {
        let mut changes = Changes::default();
        changes.add("run-1", &owned(earlier), &owned(now), true);
        changes
    }

    #[test]
    fn a_red_case_that_is_skipped_or_deleted_is_singled_out() {
        let seen = changes(
            &[
                ("a", Pass),
                ("b", Fail),
                ("c", Fail),
                ("d", Fail),
                ("e", Pass),
            ],
            &[("a", Fail), ("b", Pass), ("c", Skip), ("new", Pass)],
        );
        assert_eq!(seen.newly_red, ["a"]);
        assert_eq!(seen.newly_green, ["b"]);
        assert_eq!(seen.newly_skipped, ["c"]);
        assert_eq!(seen.gone, ["d", "e"]);
        assert_eq!(seen.red_and_dropped, ["c", "d"]);
    }

    #[test]
    fn a_file_stands_in_for_its_tests() {
        let loaded = [("s::f.py::t", Fail)];
        let broken = [("s::f.py", Error)];
        assert_eq!(changes(&loaded, &broken).gone, [""; 0]);
        assert_eq!(changes(&broken, &loaded).gone, [""; 0]);
        assert_eq!(
            changes(&loaded, &[("s::f.py", Skip)]).red_and_dropped,
            ["s::f.py::t"]
        );
    }
}
