//! JSON Schemas from the Rust types.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::{InSession, Object, Tool, tools};
use crate::model::Result;
use crate::workspace::config::{Config, MAX_SECONDS};
use crate::workspace::replace_file;

impl Tool {
    /// Flat and portable: no references, unions, type lists or formats, which some clients refuse.
    pub fn input_schema(&self) -> Object {
        self.schema(false)
    }

    /// With the arguments that only a person at the command line may give.
    pub fn command_schema(&self) -> Object {
        self.schema(true)
    }

    fn schema(&self, is_for_a_person: bool) -> Object {
        let generated = self.operation.arguments_schema();
        let declared = generated["properties"].as_object().into_iter().flatten();
        let declared = declared.filter(|(_, schema)| is_for_a_person || schema["x-cli"] != true);
        let mut properties: Object = declared
            .map(|(name, schema)| (name.clone(), portable(schema)))
            .collect();
        let mut add = |name: &str, schema| properties.insert(name.to_owned(), schema);
        match self.in_session {
            InSession::Apart => None,
            _ => add(
                "session",
                json!({"type": "string", "description": "Binds the call to this testing session."}),
            ),
        };
        if self.waits {
            let description = "Seconds to wait before answering `running`. Default 45.";
            add(
                "wait_seconds",
                json!({"type": "integer", "description": description, "minimum": 0, "maximum": MAX_SECONDS}),
            );
        }
        add(
            "format",
            json!({"type": "string", "description": "`json` adds structured fields.", "enum": ["text", "json"]}),
        );
        if !self.paged.is_empty() {
            add(
                "offset",
                json!({"type": "integer", "description": "Where lists start.", "minimum": 0}),
            );
            add(
                "limit",
                json!({"type": "integer", "description": "Items per JSON list. Default 50.", "minimum": 1}),
            );
        }
        let mut schema = Object::new();
        schema.insert("type".to_owned(), "object".into());
        schema.insert("properties".to_owned(), properties.into());
        schema.extend(
            generated
                .get("required")
                .map(|names| ("required".to_owned(), names.clone())),
        );
        schema
    }

    fn result_schema(&self) -> Value {
        let mut schema = self.operation.result_schema();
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

pub(super) fn inlined<T: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

pub(super) fn of_result<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn portable(schema: &Value) -> Value {
    let mut flat = Object::new();
    let not_null = |value: &&Value| !value.is_null() && *value != "null";
    let first_type = schema["type"]
        .as_array()
        .and_then(|types| types.iter().find(not_null));
    flat.insert(
        "type".to_owned(),
        first_type.unwrap_or(&schema["type"]).clone(),
    );
    if let Some(description) = schema["description"].as_str() {
        flat.insert(
            "description".to_owned(),
            description.replace('\n', " ").into(),
        );
    }
    if let Some(words) = schema["enum"].as_array() {
        flat.insert(
            "enum".to_owned(),
            words.iter().filter(not_null).cloned().collect(),
        );
    }
    flat.extend(
        schema
            .get("items")
            .map(|items| ("items".to_owned(), portable(items))),
    );
    for bound in ["minimum", "maximum"] {
        flat.extend(
            schema
                .get(bound)
                .map(|value| (bound.to_owned(), value.clone())),
        );
    }
    flat.into()
}

/// Writes each tool's input and result schema, and those of the config files.
pub fn write_schemas(folder: &Path) -> Result<()> {
    let write = |name: String, schema: Value| {
        replace_file(&folder.join(name), format!("{schema:#}\n").as_bytes())
    };
    for tool in tools() {
        write(
            format!("{}.input.json", tool.name),
            tool.input_schema().into(),
        )?;
        write(format!("{}.result.json", tool.name), tool.result_schema())?;
    }
    config_schemas().into_iter().try_for_each(|(file, schema)| {
        write(format!("{}.json", file.trim_end_matches(".json")), schema)
    })
}

/// The files that users write.
pub(super) fn config_schemas() -> [(&'static str, Value); 3] {
    [
        ("testloop.toml", schemars::schema_for!(Config).to_value()),
        (
            "scenario.yaml",
            schemars::schema_for!(crate::scenario::ScenarioFile).to_value(),
        ),
        (
            "skillopt.config.json",
            schemars::schema_for!(crate::optimize::config::Config).to_value(),
        ),
    ]
}
