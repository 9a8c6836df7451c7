//! Turns ids into the filters of as few `cargo test` commands as can run them.

use std::collections::BTreeSet;

use super::target::{self, WHOLE_TARGET};
use crate::base::types::RunnerId;

/// Which tests one `cargo test` runs. The default is all that the suite's command runs.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Cargo's options for targets.
    pub targets: BTreeSet<String>,
    pub names: BTreeSet<String>,
    /// Whether `names` are whole names, and not parts of them.
    pub exact: bool,
    pub one_at_a_time: bool,
}

/// Cargo cannot mix doctests with other targets, and a target with its own `main` must not be handed
/// names. An id that is only a target's label stands for all of it.
pub fn for_ids(ids: &[RunnerId]) -> Vec<Filter> {
    let mut named = Filter {
        exact: true,
        ..Filter::default()
    };
    let mut whole_targets = Filter::default();
    let mut doctests = Filter::default();
    let mut wants_all_doctests = false;
    for id in ids {
        let label = id.container();
        let option = target::option_for(label);
        match id.name() {
            name if target::is_doc(label) => {
                doctests.targets.insert(option);
                let pattern = name.map(target::doctest_filter);
                doctests.names.extend(pattern.map(str::to_owned));
                wants_all_doctests |= name.is_none();
            }
            None | Some(WHOLE_TARGET) => {
                whole_targets.targets.insert(option);
            }
            Some(name) => {
                named.targets.insert(option);
                named.names.insert(name.to_owned());
            }
        }
    }
    if wants_all_doctests {
        doctests.names.clear();
    }
    // No test may report twice.
    named.targets = &named.targets - &whole_targets.targets;
    [named, whole_targets, doctests]
        .into_iter()
        .filter(|filter| !filter.targets.is_empty())
        .collect()
}
