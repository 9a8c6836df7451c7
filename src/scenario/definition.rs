//! A scenario's files: `scenario.yaml`, which is the user's, and `generated.yaml`, which is ours.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::contract::Contract;
use super::ground_truth::GroundTruth;
use super::target::TargetConfig;
use crate::model::{Problem, Result, digest, text};
use crate::workspace::config::{Config, ModelConfig};
use crate::workspace::{Workspace, bad_key_in, read_yaml, replace_file, require_version};

const FOLDER: &str = ".testloop/scenarios";
const SCHEMA_VERSION: u32 = 1;
pub const MOST_INPUTS: usize = 100_000;
pub const MOST_TURNS: u32 = 100;
pub const MOST_REPEATS: u32 = 100;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ScenarioFile {
    pub goal: String,
    pub description: Option<String>,
    /// The agent under test.
    pub target: Option<TargetConfig>,
    /// The judge, the simulated user and the writer of inputs. Default: `[model]` in testloop.toml.
    pub model: Option<ModelConfig>,
    pub personas: Vec<Persona>,
    pub stories: Vec<Story>,
    pub inputs: Vec<Input>,
    /// A table of further inputs, with what is expected of each.
    pub ground_truth: Option<GroundTruth>,
    pub contracts: Vec<Contract>,
    pub repeats: Option<u32>,
    /// Conversations at once. Default 4.
    pub concurrency: Option<u32>,
    /// Whether a simulated user goes on after each single input.
    pub multi_turn: Option<bool>,
    pub max_turns: Option<u32>,
    /// The simulated user may not leave before this turn. Default 2.
    pub min_turns: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Persona {
    pub name: String,
    /// `description`, and anything else that says who this is.
    #[serde(flatten)]
    pub traits: BTreeMap<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Story {
    Title(String),
    /// `id`, `title`, `narrative`, and anything else.
    Full(BTreeMap<String, Value>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    /// Default: made from its text.
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona: Option<String>,
    /// A story's id or title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub story: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// In place of `input`: what the user says, turn by turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    /// Beside the scenario's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub contracts: Vec<Contract>,
}

/// What `synthesize` and `check` have added and changed.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Generated {
    schema_version: u32,
    pub personas: Vec<Persona>,
    pub inputs: Vec<Input>,
    /// Ids that are left out, whichever file has them.
    pub dropped: BTreeSet<String>,
    /// New texts by id.
    pub rewritten: BTreeMap<String, String>,
}

/// What a bundle freezes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub goal: String,
    pub personas: Vec<Persona>,
    pub stories: Vec<Story>,
    pub inputs: Vec<Input>,
    pub contracts: Vec<Contract>,
}

pub struct Scenario {
    pub name: String,
    pub folder: PathBuf,
    pub file: ScenarioFile,
}

impl Story {
    pub fn name(&self) -> &str {
        match self {
            Self::Title(title) => title,
            Self::Full(fields) => ["id", "title"]
                .iter()
                .find_map(|key| fields.get(*key)?.as_str())
                .unwrap_or_default(),
        }
    }
}

impl Input {
    pub fn messages(&self) -> &[String] {
        if self.turns.is_empty() {
            self.input.as_slice()
        } else {
            &self.turns
        }
    }

    /// Gives it an id that stays the same when other inputs come and go.
    pub fn identified(mut self, taken: &mut BTreeSet<String>) -> Self {
        if self.id.is_empty() {
            let stem = format!("i-{}", &digest(self.messages())[..6]);
            let numbered = (2..).map(|number| format!("{stem}-{number}"));
            self.id = [stem.clone()]
                .into_iter()
                .chain(numbered)
                .find(|id| !taken.contains(id))
                .unwrap_or_default();
            taken.insert(self.id.clone());
        }
        self
    }
}

impl Content {
    pub fn contracts_of<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = &'a Contract> {
        self.contracts
            .iter()
            .chain(&input.contracts)
            .filter(|contract| contract.applies_to(input))
    }

    pub fn all_contracts(&self) -> impl Iterator<Item = &Contract> {
        self.contracts
            .iter()
            .chain(self.inputs.iter().flat_map(|input| &input.contracts))
    }
}

pub fn names(workspace: &Workspace) -> Vec<String> {
    let entries = workspace
        .root()
        .join(FOLDER)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let scenarios = entries.filter(|entry| entry.path().join("scenario.yaml").exists());
    let names: BTreeSet<_> = scenarios
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.into_iter().collect()
}

impl Scenario {
    /// With no name, the only scenario.
    pub fn load(workspace: &Workspace, name: Option<&str>) -> Result<Self> {
        let known = names(workspace);
        let name = match (name, &known[..]) {
            (Some(name), _) if known.iter().any(|it| it == name) => name,
            (None, [only]) => only,
            (None, [_, ..]) => {
                return Err(Problem::bad_argument(
                    "name",
                    "is missing",
                    format!("Give one of: {}.", text::some_of(&known, 20)),
                ));
            }
            _ => return Err(unknown(name.unwrap_or("NAME"), &known)),
        };
        let folder = workspace.root().join(FOLDER).join(name);
        let mut scenario = Self {
            name: name.to_owned(),
            folder,
            file: ScenarioFile::default(),
        };
        scenario.file = read_yaml(
            &scenario.folder.join("scenario.yaml"),
            &scenario.path("scenario.yaml"),
        )?;
        let file = &scenario.file;
        let limits = [
            ("repeats", file.repeats, MOST_REPEATS),
            ("concurrency", file.concurrency, 64),
            ("max_turns", file.max_turns, MOST_TURNS),
            ("min_turns", file.min_turns, MOST_TURNS),
        ];
        match limits
            .iter()
            .find(|(_, value, most)| value.is_some_and(|it| !(1..=*most).contains(&it)))
        {
            Some((key, _, most)) => {
                Err(scenario.bad_key(key, "is out of range", &format!("Give 1 to {most}.")))
            }
            None => Ok(scenario),
        }
    }

    /// One of its files, from the project root.
    pub fn path(&self, file: &str) -> String {
        format!("{FOLDER}/{}/{file}", self.name)
    }

    pub fn bad_key(&self, key: &str, cause: &str, remedy: &str) -> Problem {
        bad_key_in(&self.path("scenario.yaml"), key, cause, remedy)
    }

    pub fn model(&self, config: &Config) -> Option<ModelConfig> {
        self.file.model.clone().or(config.model.clone())
    }

    pub fn generated(&self) -> Result<Generated> {
        let (path, name) = (
            self.folder.join("generated.yaml"),
            self.path("generated.yaml"),
        );
        let generated: Generated = if path.exists() {
            read_yaml(&path, &name)?
        } else {
            Generated::default()
        };
        require_version(&name, generated.schema_version, SCHEMA_VERSION).map(|()| generated)
    }

    pub fn save_generated(&self, generated: Generated) -> Result<()> {
        let text = serde_saphyr::to_string(&Generated {
            schema_version: SCHEMA_VERSION,
            ..generated
        });
        replace_file(
            &self.folder.join("generated.yaml"),
            text.map_err(Problem::internal)?.as_bytes(),
        )
    }

    /// Its files as they are now, put together.
    pub fn content(&self, workspace: &Workspace) -> Result<Content> {
        let (file, generated) = (&self.file, self.generated()?);
        let table = file
            .ground_truth
            .as_ref()
            .map(|table| table.inputs(workspace, self))
            .transpose()?;
        let inputs = [
            file.inputs.clone(),
            table.unwrap_or_default(),
            generated.inputs,
        ]
        .concat();
        if inputs.len() > MOST_INPUTS {
            return Err(self.bad_key(
                "inputs",
                &format!("are more than {MOST_INPUTS}"),
                "Use `sample`, or split the scenario.",
            ));
        }
        let mut taken = inputs.iter().map(|input| input.id.clone()).collect();
        let inputs = inputs.into_iter().map(|input| input.identified(&mut taken));
        let inputs = inputs
            .filter(|input| !generated.dropped.contains(&input.id))
            .map(|mut input| {
                let rewritten = generated
                    .rewritten
                    .get(&input.id)
                    .filter(|_| input.turns.is_empty());
                input.input = rewritten.cloned().or(input.input);
                input
            });
        Ok(Content {
            goal: file.goal.clone(),
            personas: [file.personas.clone(), generated.personas].concat(),
            stories: file.stories.clone(),
            inputs: inputs.collect(),
            contracts: file.contracts.clone(),
        })
    }
}

fn unknown(name: &str, known: &[String]) -> Problem {
    let name = text::clip(name, 80);
    Problem::new(
        "unknown-scenario",
        format!("there is no {FOLDER}/{name}/scenario.yaml"),
        format!(
            "{}Write it with `goal`, `target` (`command`, `url` or `python`), `inputs` (each with `input` or `turns`) \
             and `contracts`, such as {{type: must, contains: TEXT}}. Then call scenario with `check` and `publish`, and run_scenario.",
            text::did_you_mean(&name, known.iter().map(String::as_str))
        ),
    )
}
