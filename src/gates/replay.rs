//! Decision replay: cases whose expectations a person wrote, with the reason for each.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Problem, Result, json};
use crate::workspace::{Workspace, read_json};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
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

pub fn load(workspace: &Workspace, file: &str) -> Result<Vec<Case>> {
    let path = workspace.root().join(workspace.confine("cases", file)?);
    let (cases, _): (Vec<Case>, _) = read_json(&path, file)?;
    let fault = |case: &Case| match () {
        () if case.rationale.trim().is_empty() => Some(format!("{} has no rationale", case.id)),
        () if cases.iter().filter(|it| it.id == case.id).count() > 1 => {
            Some(format!("two cases are called {}", case.id))
        }
        () => json::demands_nothing(&case.expected).then(|| format!("{} expects nothing", case.id)),
    };
    match cases
        .iter()
        .find_map(fault)
        .or(cases.is_empty().then(|| "it has no case".to_owned()))
    {
        Some(cause) => Err(Problem::new(
            "bad-config",
            format!("{file}: {cause}"),
            "Write it from the rule, not from today's output.",
        )),
        None => Ok(cases),
    }
}

impl Case {
    /// How a later list of cases demands less than this one did.
    pub fn loss_in(&self, later: &[Self]) -> Option<String> {
        let what = match later.iter().find(|it| it.id == self.id) {
            None => "was removed",
            Some(it) if json::mismatch(&self.expected, &it.expected).is_some() => {
                "expects something else"
            }
            Some(it) if it.input != self.input => "has another input",
            Some(it) if self.variants.iter().all(|old| it.variants.contains(old)) => return None,
            Some(_) => "lost a variant",
        };
        Some(format!("{} {what}", self.id))
    }

    /// Its input, then each variant, with what to call it.
    pub fn inputs(&self) -> impl Iterator<Item = (String, Value)> {
        let variant = |(number, patch)| {
            (
                format!("{}, variant {number}", self.id),
                patched(self.input.clone(), patch),
            )
        };
        [(self.id.clone(), self.input.clone())]
            .into_iter()
            .chain((1..).zip(&self.variants).map(variant))
    }
}

fn patched(target: Value, patch: &Value) -> Value {
    let Value::Object(changes) = patch else {
        return patch.clone();
    };
    let mut fields = if let Value::Object(fields) = target {
        fields
    } else {
        Default::default()
    };
    for (name, change) in changes {
        let old = fields.shift_remove(name).unwrap_or_default();
        fields.extend((!change.is_null()).then(|| (name.clone(), patched(old, change))));
    }
    fields.into()
}
