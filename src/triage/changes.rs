//! What differs between two runs of the same cases.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Outcome;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Changes {
    /// The earlier runs that this one was compared with: the last comparable one of each suite.
    pub compared_with: Vec<String>,
    pub newly_red: Vec<String>,
    pub newly_green: Vec<String>,
    pub newly_skipped: Vec<String>,
    pub gone: Vec<String>,
    /// Those of `newly_skipped` and `gone` that were red: they no longer fail, and were not fixed.
    pub red_and_dropped: Vec<String>,
}

impl Changes {
    /// Adds one suite's changes. `same_reach` says that every earlier case should have reported.
    pub fn add(
        &mut self,
        earlier_run: &str,
        earlier: &[(String, Outcome)],
        now: &[(String, Outcome)],
        same_reach: bool,
    ) {
        if !self.compared_with.iter().any(|run| run == earlier_run) {
            self.compared_with.push(earlier_run.to_owned());
        }
        let before: HashMap<_, _> = earlier
            .iter()
            .map(|(id, outcome)| (id.as_str(), *outcome))
            .collect();
        for (id, outcome) in now {
            let was = before.get(id.as_str()).copied();
            let was_red = was.is_some_and(Outcome::is_red);
            match outcome {
                Outcome::Fail | Outcome::Error if !was_red => self.newly_red.push(id.clone()),
                Outcome::Pass if was.is_some_and(|was| was != Outcome::Pass) => {
                    self.newly_green.push(id.clone())
                }
                Outcome::Skip if was.is_some_and(|was| was != Outcome::Skip) => {
                    self.newly_skipped.push(id.clone());
                    self.red_and_dropped.extend(was_red.then(|| id.clone()));
                }
                _ => {}
            }
        }
        if same_reach {
            self.add_gone(earlier, now);
        }
    }

    /// A file that does not load, or is skipped whole, stands in for its tests.
    fn add_gone(&mut self, earlier: &[(String, Outcome)], now: &[(String, Outcome)]) {
        let present: HashMap<_, _> = now
            .iter()
            .map(|(id, outcome)| (id.as_str(), *outcome))
            .collect();
        let mut now_parents = None;
        for (id, was) in earlier
            .iter()
            .filter(|(id, _)| !present.contains_key(id.as_str()))
        {
            let stand_in = parents(id).find_map(|parent| present.get(parent));
            let now_parents: &HashSet<_> = now_parents
                .get_or_insert_with(|| now.iter().flat_map(|(id, _)| parents(id)).collect());
            match stand_in {
                Some(outcome) if outcome.is_red() => continue,
                None if now_parents.contains(id.as_str()) => continue,
                Some(Outcome::Skip) if *was == Outcome::Skip => continue,
                Some(Outcome::Skip) => self.newly_skipped.push(id.clone()),
                _ => self.gone.push(id.clone()),
            }
            self.red_and_dropped
                .extend(was.is_red().then(|| id.clone()));
        }
    }
}

fn parents(id: &str) -> impl Iterator<Item = &str> {
    id.match_indices("::").map(|(at, _)| &id[..at])
}

#[cfg(test)]
mod tests {
    use super::*;
    use Outcome::{Error, Fail, Pass, Skip};

    fn changes(earlier: &[(&str, Outcome)], now: &[(&str, Outcome)]) -> Changes {
        let owned = |cases: &[(&str, Outcome)]| -> Vec<_> {
            cases
                .iter()
                .map(|(id, outcome)| (id.to_string(), *outcome))
                .collect()
        };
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
        assert_eq!(
            (seen.newly_red, seen.newly_green),
            (vec!["a".into()], vec!["b".into()])
        );
        assert_eq!(
            (seen.newly_skipped, seen.gone),
            (vec!["c".into()], vec!["d".into(), "e".into()])
        );
        assert_eq!(seen.red_and_dropped, ["c", "d"]);
    }

    #[test]
    fn a_file_stands_in_for_its_tests() {
        let (loaded, broken) = ([("s::f.py::t", Fail)], [("s::f.py", Error)]);
        assert_eq!(changes(&loaded, &broken).gone, [""; 0]);
        assert_eq!(changes(&broken, &loaded).gone, [""; 0]);
        assert_eq!(
            changes(&loaded, &[("s::f.py", Skip)]).red_and_dropped,
            ["s::f.py::t"]
        );
    }
}
