//! Which tasks are learnt from, which decide each step, and which are kept for the end.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{digest, text, word_enum};

word_enum!(Split { Train = "train", Selection = "selection", Test = "test" });

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Splits {
    pub train: Vec<String>,
    pub selection: Vec<String>,
    pub test: Vec<String>,
}

/// The key at fault, the cause and the remedy.
pub type Fault = (String, String, String);

impl Splits {
    pub fn of(&self, split: Split) -> &[String] {
        match split {
            Split::Train => &self.train,
            Split::Selection => &self.selection,
            Split::Test => &self.test,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Split, &String)> {
        let splits = [Split::Train, Split::Selection, Split::Test].into_iter();
        splits.flat_map(|split| self.of(split).iter().map(move |id| (split, id)))
    }

    /// These splits, checked against the pack's `tasks`, or derived when train and selection are empty.
    pub fn settle(&self, tasks: &[String]) -> Result<Self, Fault> {
        let fault = |split, cause: String, remedy: &str| {
            Err((format!("splits.{split}"), cause, remedy.to_owned()))
        };
        let mut first_in = HashMap::new();
        for (split, id) in self.all() {
            if !tasks.contains(id) {
                let suggestion = text::did_you_mean(id, tasks.iter().map(String::as_str));
                let remedy = format!("{suggestion}A task's id is its folder's name.");
                return fault(
                    split,
                    format!("names `{id}`, which is no task of the pack"),
                    &remedy,
                );
            }
            if let Some(other) = first_in.insert(id, split) {
                return fault(
                    split,
                    format!("names `{id}`, which is already in {other}"),
                    "Splits must be disjoint.",
                );
            }
        }
        let splits = if self.train.is_empty() && self.selection.is_empty() {
            self.derive(tasks)
        } else {
            self.clone()
        };
        if splits.selection.is_empty() {
            return fault(
                Split::Selection,
                "has no task".to_owned(),
                "List some, or give the pack at least 3 tasks.",
            );
        }
        Ok(splits)
    }

    /// 60%, 20% and the rest, with at least one task in each. The order is by hash, so it is the
    /// same on every machine.
    fn derive(&self, tasks: &[String]) -> Self {
        let mut rest: Vec<_> = tasks
            .iter()
            .filter(|id| !self.test.contains(id))
            .cloned()
            .collect();
        rest.sort_by_cached_key(|id| digest([id]));
        if rest.len() < 2 + usize::from(self.test.is_empty()) {
            return self.clone();
        }
        let selection = (tasks.len() / 5).clamp(1, rest.len() - 1);
        let train = if self.test.is_empty() {
            tasks.len() * 3 / 5
        } else {
            rest.len() - selection
        };
        let mut take = |count: usize| {
            let mut ids: Vec<_> = rest.drain(..count.min(rest.len())).collect();
            ids.sort();
            ids
        };
        Self {
            train: take(train),
            selection: take(selection),
            test: [take(usize::MAX), self.test.clone()].concat(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn derived_splits_use_each_task_once_and_leave_none_empty() {
        for (count, sizes) in [
            (3, [1, 1, 1]),
            (4, [2, 1, 1]),
            (6, [3, 1, 2]),
            (20, [12, 4, 4]),
        ] {
            let tasks: Vec<_> = (0..count).map(|n| format!("t{n}")).collect();
            let splits = Splits::default().settle(&tasks).unwrap();
            assert_eq!(
                [
                    splits.train.len(),
                    splits.selection.len(),
                    splits.test.len()
                ],
                sizes
            );
            assert_eq!(splits.settle(&tasks), Ok(splits.clone()));
        }
        assert!(Splits::default().settle(&["a".into(), "b".into()]).is_err());
    }
}
