//! Which tasks are learnt from, which decide each step, and which are kept for the end.
//!
//! A skill that is edited to pass some tasks looks better on those than it is. So the caller sees
//! the failures of *train* tasks only. *Selection* tasks decide whether an edit is kept, and show
//! nothing but totals. Many such decisions still fit the skill to them a little, so *test* tasks
//! are scored once, when the loop has ended. The splits are disjoint, and frozen when the
//! optimization starts.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::types::{digest, text, word_enum};

word_enum!(Split { Train = "train", Selection = "selection", Test = "test" });

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Splits {
    #[serde(deserialize_with = "ids")]
    pub train: Vec<String>,
    #[serde(deserialize_with = "ids")]
    pub selection: Vec<String>,
    #[serde(deserialize_with = "ids")]
    pub test: Vec<String>,
}

/// Evals are numbered, so an id may be written as a number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an id must be a text or a whole number")]
pub enum WrittenId {
    Text(String),
    Number(i64),
}

impl From<WrittenId> for String {
    fn from(id: WrittenId) -> Self {
        match id {
            WrittenId::Text(text) => text,
            WrittenId::Number(number) => number.to_string(),
        }
    }
}

fn ids<'de, D: serde::Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    let written = Vec::<WrittenId>::deserialize(list)?;
    Ok(written.into_iter().map(String::from).collect())
}

/// Why the splits in a config cannot be used.
#[derive(Debug, PartialEq)]
pub struct SplitError {
    pub split: Split,
    pub cause: String,
    pub remedy: String,
}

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

    /// The ids of every task: train, then selection, then test.
    pub fn task_ids(&self) -> Vec<String> {
        self.all().map(|(_, id)| id.clone()).collect()
    }

    /// Whether a config lists its splits, rather than leaving them to be derived.
    pub fn is_explicit(&self) -> bool {
        !self.train.is_empty() || !self.selection.is_empty()
    }

    /// These splits, checked against the pack's `tasks`, or derived when train and selection are
    /// empty.
    pub fn resolve(&self, tasks: &[String]) -> Result<Self, SplitError> {
        let mut split_of = HashMap::new();
        for (split, id) in self.all() {
            if !tasks.contains(id) {
                let suggestion = text::did_you_mean(id, tasks.iter().map(String::as_str));
                return Err(SplitError {
                    split,
                    cause: format!("names `{id}`, which is no task of the pack"),
                    remedy: format!(
                        "{suggestion}A task's id is its folder's name, or its eval's `id`."
                    ),
                });
            }
            if let Some(other) = split_of.insert(id, split) {
                return Err(SplitError {
                    split,
                    cause: format!("names `{id}`, which is already in {other}"),
                    remedy: "Splits must be disjoint.".to_owned(),
                });
            }
        }
        let splits = if self.is_explicit() {
            self.clone()
        } else {
            self.derive(tasks)
        };
        if splits.selection.is_empty() {
            return Err(SplitError {
                split: Split::Selection,
                cause: "has no task".to_owned(),
                remedy: "List some, or give the pack at least 3 tasks.".to_owned(),
            });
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
        let splits_to_fill = if self.test.is_empty() { 3 } else { 2 };
        if rest.len() < splits_to_fill {
            return self.clone();
        }
        let selection = (tasks.len() / 5).clamp(1, rest.len() - 1);
        let train = if self.test.is_empty() {
            tasks.len() * 3 / 5
        } else {
            rest.len() - selection
        };
        let train = take_sorted(&mut rest, train);
        let selection = take_sorted(&mut rest, selection);
        rest.sort();
        Self {
            train,
            selection,
            test: [rest, self.test.clone()].concat(),
        }
    }
}

/// Removes up to `count` ids from the front.
fn take_sorted(ids: &mut Vec<String>, count: usize) -> Vec<String> {
    let mut taken: Vec<_> = ids.drain(..count.min(ids.len())).collect();
    taken.sort();
    taken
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
            let splits = Splits::default().resolve(&tasks).unwrap();
            assert_eq!(
                [
                    splits.train.len(),
                    splits.selection.len(),
                    splits.test.len()
                ],
                sizes
            );
            assert_eq!(splits.resolve(&tasks), Ok(splits.clone()));
        }
        assert!(
            Splits::default()
                .resolve(&["a".into(), "b".into()])
                .is_err()
        );
    }
}
