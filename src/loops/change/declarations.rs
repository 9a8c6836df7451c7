//! The committed record of changes of behaviour that were declared and stood.
//!
//! Each is a file of its own, so that branches never conflict over them. It is tied to its test's
//! versions before and after, and so covers no other edit of that test.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::analysis::guard::behaviour::BehaviourChange;
use crate::base::types::{Problem, Result, digest};
use crate::base::workspace::{
    DECLARATIONS_FOLDER, Workspace, read_toml, replace_file, require_version,
};

const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Declaration {
    schema_version: u32,
    case: String,
    reason: String,
    /// For a reader.
    before: String,
    after: String,
    /// Of the test, before and after.
    fingerprints: [String; 2],
}

pub struct Declarations(Vec<Declaration>);

impl Declaration {
    pub fn new(change: &BehaviourChange, fingerprints: [String; 2]) -> Self {
        Self {
            schema_version: SCHEMA_VERSION,
            case: change.case.to_string(),
            reason: change.reason.clone(),
            before: change.before.clone(),
            after: change.after.clone(),
            fingerprints,
        }
    }

    /// It replaces one that leads from the same version of the test.
    pub fn save(&self, workspace: &Workspace) -> Result<()> {
        let name = format!("{:.12}.toml", digest([&self.case, &self.fingerprints[0]]));
        let text = toml::to_string(self).map_err(Problem::internal)?;
        replace_file(
            &workspace.root().join(DECLARATIONS_FOLDER).join(name),
            text.as_bytes(),
        )
    }
}

impl Declarations {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let entries = workspace.root().join(DECLARATIONS_FOLDER).read_dir();
        let paths = entries
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut declarations = Vec::new();
        for path in paths.filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "toml")
        }) {
            let name = workspace.display(&path);
            let declaration: Declaration = read_toml(&path, &name)?;
            require_version(&name, declaration.schema_version, SCHEMA_VERSION)?;
            declarations.push(declaration);
        }
        Ok(Self(declarations))
    }

    /// The reason of the last declaration in a chain that leads from one version of a test to the
    /// other. A branch may have changed it more than once.
    pub fn reason_for(&self, test: &str, [before, after]: &[String; 2]) -> Option<&str> {
        let own_name = |id: &str| id.rsplit("::").next().map(str::to_owned);
        let of_this_test: Vec<_> = self
            .0
            .iter()
            .filter(|known| own_name(&known.case) == own_name(test))
            .collect();
        let mut reached = BTreeSet::from([before]);
        while let Some(step) = of_this_test.iter().find(|step| {
            let [from, to] = &step.fingerprints;
            reached.contains(from) && !reached.contains(to)
        }) {
            if step.fingerprints[1] == *after {
                return Some(&step.reason);
            }
            reached.insert(&step.fingerprints[1]);
        }
        None
    }
}
