//! Hides a tool's argument and result types, so that one list can hold every tool.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Call, Exit, Page, Reply};
use crate::base::types::{Problem, Result};

pub type Object = Map<String, Value>;

pub struct Answer {
    pub text: String,
    /// Present when the call asked for `format: "json"`.
    pub json: Option<Value>,
    pub exit: Exit,
    /// The id and verdict of the run that it reports.
    pub run: Option<(String, &'static str)>,
    pub workflow_commands: Vec<String>,
}

/// A function from typed arguments to a typed result, with those types hidden.
pub trait Operation: Send + Sync {
    fn arguments_schema(&self) -> Value;
    fn result_schema(&self) -> Value;
    fn run(&self, call: &Call, arguments: Object, page: Page, as_json: bool) -> Result<Answer>;
}

/// The doc comments of `A`'s fields are the descriptions of the tool's arguments.
pub fn operation<A, R>(
    function: impl Fn(&Call, A) -> Result<R> + Send + Sync + 'static,
) -> Box<dyn Operation>
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Reply + 'static,
{
    Box::new(Typed(Box::new(function)))
}

type Function<A, R> = dyn Fn(&Call, A) -> Result<R> + Send + Sync;

struct Typed<A, R>(Box<Function<A, R>>);

impl<A: DeserializeOwned + JsonSchema, R: Reply> Operation for Typed<A, R> {
    fn arguments_schema(&self) -> Value {
        inlined::<A>()
    }

    fn result_schema(&self) -> Value {
        of_result::<R>()
    }

    fn run(&self, call: &Call, arguments: Object, mut page: Page, as_json: bool) -> Result<Answer> {
        let arguments =
            serde_path_to_error::deserialize(Value::Object(arguments)).map_err(|error| {
                Problem::bad_argument(
                    &error.path().to_string(),
                    format!("is not valid: {}", error.inner()),
                    "Correct it.",
                )
            })?;
        let reply = (self.0)(call, arguments)?;
        reply.write(&mut page);
        Ok(Answer {
            text: page.finish(),
            json: as_json
                .then(|| serde_json::to_value(&reply))
                .transpose()
                .map_err(Problem::internal)?,
            exit: reply.exit(),
            workflow_commands: reply.workflow_commands().to_vec(),
            run: reply.run().map(|(id, verdict)| (id.to_owned(), verdict)),
        })
    }
}

fn inlined<T: JsonSchema>() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn of_result<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}
