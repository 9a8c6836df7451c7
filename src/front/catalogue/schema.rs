//! JSON Schemas from the Rust types.
//!
//! An argument asks the catalogue for special handling with a marker in its schema, as in
//! `#[schemars(extend("x-masked" = true))]`. No marker is published.

use std::path::Path;

use schemars::schema_for;
use serde_json::{Value, json};

use super::tools;
use crate::base::types::Result;
use crate::base::workspace::config::{Config, MAX_SECONDS};
use crate::base::workspace::replace_file;
use crate::engine::tool::{InSession, Object, Tool};
use crate::loops::{optimize, scenario};

/// Marks an argument that only a person at the command line may give.
const CLI_ONLY: &str = "x-cli";
/// Marks text that ends up in files meant for commits, so that secrets in it are masked on arrival.
pub const MASKED: &str = "x-masked";
/// Marks a string for which a client may send a number.
pub const ACCEPTS_NUMBER: &str = "x-accepts-number";
/// The markers that checking a call's arguments needs.
const CALL_MARKERS: [&str; 2] = [MASKED, ACCEPTS_NUMBER];

/// Who makes a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Through MCP.
    Agent,
    /// At the command line.
    Person,
}

impl Tool {
    /// Flat and portable: no references, unions, type lists or formats, which some clients refuse.
    pub fn input_schema(&self) -> Object {
        without_markers(self.schema_with_markers(Audience::Agent))
    }

    /// With the arguments that only a person at the command line may give.
    pub fn command_schema(&self) -> Object {
        without_markers(self.schema_with_markers(Audience::Person))
    }

    pub(super) fn schema_with_markers(&self, audience: Audience) -> Object {
        let generated = self.operation.arguments_schema();
        let mut properties = Object::new();
        for (name, property) in generated["properties"].as_object().into_iter().flatten() {
            if audience == Audience::Person || property[CLI_ONLY] != true {
                properties.insert(name.clone(), portable(property));
            }
        }
        for (name, property) in self.common_properties() {
            properties.insert(name.to_owned(), property);
        }
        let mut schema = Object::new();
        schema.insert("type".to_owned(), "object".into());
        schema.insert("properties".to_owned(), properties.into());
        if let Some(names) = generated.get("required") {
            schema.insert("required".to_owned(), names.clone());
        }
        schema
    }

    /// The arguments that the catalogue handles, and that the tool's operation never sees.
    fn common_properties(&self) -> Vec<(&'static str, Value)> {
        let mut properties = Vec::new();
        if self.in_session != InSession::Ignored {
            let session = json!({
                "type": "string",
                "description": "Testing session id.",
            });
            properties.push(("session", session));
        }
        if self.takes_worktree {
            let worktree = json!({
                "type": "string",
                "description": "Your worktree's path.",
            });
            properties.push(("worktree", worktree));
        }
        if self.waits {
            let wait_seconds = json!({
                "type": "integer",
                "description": "Time to wait. Default 45.",
                "minimum": 0,
                "maximum": MAX_SECONDS,
            });
            properties.push(("wait_seconds", wait_seconds));
        }
        let format = json!({
            "type": "string",
            "description": "`json` adds fields.",
            "enum": ["text", "json"],
        });
        properties.push(("format", format));
        if !self.paged.is_empty() {
            let offset = json!({
                "type": "integer",
                "description": "List start.",
                "minimum": 0,
            });
            let limit = json!({
                "type": "integer",
                "description": "JSON page size. Default 50.",
                "minimum": 1,
            });
            properties.extend([("offset", offset), ("limit", limit)]);
        }
        properties
    }

    fn result_schema(&self) -> Value {
        let mut schema = self.operation.result_schema();
        if self.takes_worktree {
            schema["properties"]["worktree"] = json!({
                "description": "The one that this is about, where the repository has several.",
                "type": "string",
            });
        }
        if !self.paged.is_empty() {
            schema["properties"]["page"] = json!({
                "description": format!("The part shown of these lists, and their full lengths: {}.", self.paged.join(", ")),
                "type": "object",
                "properties": {
                    "offset": {"type": "integer"},
                    "limit": {"type": "integer"},
                    "totals": {"type": "object", "additionalProperties": {"type": "integer"}},
                },
            });
        }
        schema
    }
}

pub fn required_names(schema: &Object) -> impl Iterator<Item = &str> {
    let names = schema.get("required").and_then(Value::as_array);
    names.into_iter().flatten().filter_map(Value::as_str)
}

/// Keeps only the keywords that every client knows. An optional argument loses its `null`.
fn portable(property: &Value) -> Value {
    let mut flat = Object::new();
    let types = property["type"].as_array();
    let main_type = types.and_then(|types| types.iter().find(|kind| is_not_null(kind)));
    flat.insert(
        "type".to_owned(),
        main_type.unwrap_or(&property["type"]).clone(),
    );
    if let Some(description) = property["description"].as_str() {
        flat.insert(
            "description".to_owned(),
            description.replace('\n', " ").into(),
        );
    }
    if let Some(choices) = property["enum"].as_array() {
        let choices = choices.iter().filter(|choice| is_not_null(choice));
        flat.insert("enum".to_owned(), choices.cloned().collect());
    }
    if let Some(items) = property.get("items") {
        flat.insert("items".to_owned(), portable(items));
    }
    for keyword in ["minimum", "maximum"].into_iter().chain(CALL_MARKERS) {
        if let Some(value) = property.get(keyword) {
            flat.insert(keyword.to_owned(), value.clone());
        }
    }
    flat.into()
}

/// A list of types spells it `"null"`, and a list of values `null`.
fn is_not_null(value: &Value) -> bool {
    !value.is_null() && value != "null"
}

fn without_markers(mut schema: Object) -> Object {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            property.retain(|keyword, _| !CALL_MARKERS.contains(&keyword.as_str()));
        }
    }
    schema
}

/// Writes each tool's input and result schema, and those of the config files.
pub fn write_schemas(folder: &Path) -> Result<()> {
    for tool in tools() {
        write_schema(
            folder,
            &format!("{}.input", tool.name),
            &tool.input_schema().into(),
        )?;
        write_schema(
            folder,
            &format!("{}.result", tool.name),
            &tool.result_schema(),
        )?;
    }
    for (file, schema) in config_schemas() {
        write_schema(folder, file.trim_end_matches(".json"), &schema)?;
    }
    Ok(())
}

fn write_schema(folder: &Path, stem: &str, schema: &Value) -> Result<()> {
    let path = folder.join(format!("{stem}.json"));
    replace_file(&path, format!("{schema:#}\n").as_bytes())
}

/// The files that users write.
pub(super) fn config_schemas() -> [(&'static str, Value); 3] {
    [
        ("testloop.toml", schema_for!(Config).to_value()),
        (
            "scenario.yaml",
            schema_for!(scenario::ScenarioFile).to_value(),
        ),
        (
            "skillopt.config.json",
            schema_for!(optimize::config::Config).to_value(),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked_with(marker: &str) -> Vec<String> {
        let mut marked = Vec::new();
        for tool in tools() {
            let schema = tool.schema_with_markers(Audience::Person);
            for (name, property) in schema["properties"].as_object().unwrap() {
                if property[marker] == true {
                    marked.push(format!("{}.{name}", tool.name));
                }
            }
        }
        marked.sort();
        marked
    }

    #[test]
    fn markers_reach_the_argument_check_and_are_not_published() {
        assert_eq!(
            marked_with(MASKED),
            [
                "check_change.goal",
                "check_change.reason",
                "log_step.edit",
                "route_case.reason",
                "test_cycle.goal",
                "test_cycle.reason"
            ]
        );
        assert_eq!(marked_with(ACCEPTS_NUMBER), ["run_scenario.bundle"]);
        for tool in tools() {
            for schema in [tool.input_schema(), tool.command_schema()] {
                let text = Value::from(schema).to_string();
                assert!(!text.contains("\"x-"), "{text}");
            }
        }
    }
}
