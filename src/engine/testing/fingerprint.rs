//! Records what a run's environment was, so that the classifier can see what has drifted.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::TestRecord;
use crate::analysis::triage::{Drift, EnvironmentFingerprint};
use crate::base::store::Store;
use crate::base::types::{CaseId, Result, Run, digest};
use crate::base::workspace::Workspace;
use crate::engine::inputs::TreeWatch;

/// These are usually ignored by git, and read by the tests all the same.
const IGNORED_CONFIG: &[&str] = &[".env", ".env.local", ".env.test"];
const MAX_FILES_HASHED: usize = 200;
/// Enough to notice a new value, and too little to find out a secret one.
const VARIABLE_HASH_DIGITS: usize = 3;

pub fn capture(workspace: &Workspace, watch: &TreeWatch) -> EnvironmentFingerprint {
    let tree = watch.at_start();
    let inputs = tree
        .files()
        .map(|(path, _)| path)
        .filter(|path| watch.is_input(path));
    let keyed: Vec<_> = inputs
        .filter_map(|path| Some((path, EnvironmentFingerprint::key_of(path)?)))
        .collect();
    let keys: BTreeSet<_> = keyed.iter().map(|(_, key)| *key).collect();
    let keys: HashSet<_> = keys.into_iter().take(MAX_FILES_HASHED).collect();
    let mut files: BTreeMap<_, _> = keys
        .iter()
        .map(|key| ((*key).to_owned(), tree.hash_under(key)))
        .collect();
    for name in IGNORED_CONFIG {
        if let Ok(content) = std::fs::read(workspace.root().join(name)) {
            files.insert((*name).to_owned(), digest([content]));
        }
    }
    let variables = std::env::vars_os().map(|(name, value)| {
        let hash = digest([value.as_encoded_bytes()]);
        (
            name.to_string_lossy().into_owned(),
            hash[..VARIABLE_HASH_DIGITS].to_owned(),
        )
    });
    let hashed_apart: BTreeSet<_> = keyed
        .iter()
        .filter(|(_, key)| keys.contains(key))
        .map(|(path, _)| *path)
        .collect();
    let code = tree.hash(|path| watch.is_input(path) && !hashed_apart.contains(path));
    EnvironmentFingerprint {
        code,
        files,
        variables: variables.collect(),
    }
}

/// What differs from the last run in which a case passed. With no case, any run that had a pass.
pub fn drift(
    store: &Store,
    run: &Run,
    now: &EnvironmentFingerprint,
    case: Option<&CaseId>,
) -> Result<Option<Drift>> {
    // An imported report has no fingerprint.
    if now.code.is_empty() {
        return Ok(None);
    }
    let Some(earlier) = store.last_run_with_a_pass(run, case.map(CaseId::as_str))? else {
        return Ok(None);
    };
    let then = earlier.record::<TestRecord>()?.fingerprint;
    Ok(Some(now.drift_since(&earlier.id, &then)))
}
