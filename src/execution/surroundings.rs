//! Gathers what the classifier needs to know about the project and its environment.

use std::collections::{BTreeMap, HashSet};

use super::TestRecord;
use crate::model::{Result, Run, digest};
use crate::store::Store;
use crate::triage::{Drift, Surroundings};
use crate::workspace::{Snapshot, Workspace};

/// These are usually ignored by git, and read by the tests all the same.
const IGNORED_CONFIG: &[&str] = &[".env", ".env.local", ".env.test"];
const MOST_FILES_HASHED: usize = 200;

pub fn capture(
    workspace: &Workspace,
    tree: &Snapshot,
    is_output: impl Fn(&str) -> bool,
) -> Surroundings {
    let keys: std::collections::BTreeSet<_> = tree
        .files()
        .filter(|(path, _)| !is_output(path))
        .filter_map(|(path, _)| Surroundings::key_of(path))
        .collect();
    let keys: HashSet<_> = keys.into_iter().take(MOST_FILES_HASHED).collect();
    let mut files: BTreeMap<_, _> = keys
        .iter()
        .map(|key| ((*key).to_owned(), tree.hash_under(key)))
        .collect();
    files.extend(IGNORED_CONFIG.iter().filter_map(|name| {
        Some((
            (*name).to_owned(),
            digest([std::fs::read(workspace.root().join(name)).ok()?]),
        ))
    }));
    let variables = std::env::vars_os().map(|(name, value)| {
        (
            name.to_string_lossy().into_owned(),
            digest([value.as_encoded_bytes()])[..3].to_owned(),
        )
    });
    let is_code = |path: &str| {
        !is_output(path) && Surroundings::key_of(path).is_none_or(|key| !keys.contains(key))
    };
    Surroundings {
        code: tree.hash(is_code),
        files,
        variables: variables.collect(),
    }
}

/// What differs from the last run in which a case passed. With no case, any run that had a pass.
pub fn drift(
    store: &Store,
    run: &Run,
    now: &Surroundings,
    case: Option<&str>,
) -> Result<Option<Drift>> {
    let earlier = store
        .last_run_with_a_pass(run, case)?
        .filter(|_| !now.code.is_empty());
    earlier
        .map(|earlier| {
            Ok(now.drift_since(&earlier.id, &earlier.record::<TestRecord>()?.surroundings))
        })
        .transpose()
}
