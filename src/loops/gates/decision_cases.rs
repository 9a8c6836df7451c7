//! The cases of a replay check: decisions that a person expects, with the reason for each.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::types::{Problem, ProblemCode, Result, json};
use crate::base::workspace::{Workspace, read_json};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DecisionCase {
    pub id: String,
    /// The rule from which `expected` follows.
    pub rationale: String,
    input: Value,
    /// The output must have at least this.
    pub expected: Value,
    /// Changes to the input, as JSON merge patches, that must not change the decision.
    #[serde(default)]
    variants: Vec<Value>,
}

pub fn load(workspace: &Workspace, file: &str) -> Result<Vec<DecisionCase>> {
    let path = workspace.root().join(workspace.confine("cases", file)?);
    let (cases, _) = read_json::<Vec<DecisionCase>>(&path, file)?;
    match first_fault(&cases) {
        Some(cause) => Err(Problem::new(
            ProblemCode::BadConfig,
            format!("{file}: {cause}"),
            "Write it from the rule, not from today's output.",
        )),
        None => Ok(cases),
    }
}

fn first_fault(cases: &[DecisionCase]) -> Option<String> {
    for case in cases {
        let id = &case.id;
        if case.rationale.trim().is_empty() {
            return Some(format!("{id} has no rationale"));
        }
        if cases.iter().filter(|other| other.id == *id).count() > 1 {
            return Some(format!("two cases are called {id}"));
        }
        if json::demands_nothing(&case.expected) {
            return Some(format!("{id} expects nothing"));
        }
    }
    cases.is_empty().then(|| "it has no case".to_owned())
}

impl DecisionCase {
    /// How a later list of cases demands less than this case did.
    pub fn loss_in(&self, later: &[Self]) -> Option<String> {
        let loss = match later.iter().find(|case| case.id == self.id) {
            None => "was removed",
            Some(new) if json::mismatch(&self.expected, &new.expected).is_some() => {
                "expects something else"
            }
            Some(new) if new.input != self.input => "has another input",
            Some(new) if self.variants.iter().any(|old| !new.variants.contains(old)) => {
                "lost a variant"
            }
            Some(_) => return None,
        };
        Some(format!("{} {loss}", self.id))
    }

    /// Its input and then each variant, after the name by which a failure is reported.
    pub fn named_inputs(&self) -> Vec<(String, Value)> {
        let mut inputs = vec![(self.id.clone(), self.input.clone())];
        for (number, patch) in (1..).zip(&self.variants) {
            let name = format!("{}, variant {number}", self.id);
            inputs.push((name, merge_patch(self.input.clone(), patch)));
        }
        inputs
    }
}

/// RFC 7396: an object is merged field by field, `null` removes a field, and anything else replaces.
fn merge_patch(target: Value, patch: &Value) -> Value {
    let Value::Object(changes) = patch else {
        return patch.clone();
    };
    let mut fields = match target {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    for (name, change) in changes {
        let old = fields.shift_remove(name).unwrap_or_default();
        if !change.is_null() {
            fields.insert(name.clone(), merge_patch(old, change));
        }
    }
    fields.into()
}
