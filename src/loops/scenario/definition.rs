//! A scenario's files: `scenario.yaml`, which is the user's, and `generated.yaml`, which is ours.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ground_truth::GroundTruth;
use super::target::TargetConfig;
use super::variables::{self, Variables};
use crate::base::store::create_state_dir;
use crate::base::types::{Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::config::{Config, ModelConfig};
use crate::base::workspace::{
    Workspace, bad_key_in, lock, read_yaml, replace_file, require_version,
};
use crate::engine::contracts::Contract;

pub const FOLDER: &str = ".testloop/scenarios";
pub const SCENARIO_FILE: &str = "scenario.yaml";
pub const GENERATED_FILE: &str = "generated.yaml";
const SCHEMA_VERSION: u32 = 1;
const MAX_INPUTS: usize = 100_000;
const MAX_CONCURRENCY: u32 = 64;
pub const MAX_TURNS: u32 = 100;
pub const MAX_REPEATS: u32 = 100;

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
    /// By a tool's name: what is sent back when the agent calls it, so that the turn goes on.
    pub tool_results: BTreeMap<String, Value>,
    /// The share of inputs that must pass, from 0 to 1. Default 1.
    pub min_pass_rate: Option<f64>,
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
    /// They take the place of `{{ NAME }}` in its texts, in contracts and in the target's request.
    #[serde(skip_serializing_if = "Variables::is_empty")]
    pub vars: Variables,
    /// In place of the scenario's own, for the same tools.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_results: BTreeMap<String, Value>,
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
    // Bundles hold a hash of this JSON, so a new field must be left out when it is not given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tool_results: BTreeMap<String, Value>,
}

/// The ids of inputs that are in use.
#[derive(Default)]
pub struct TakenIds {
    ids: BTreeSet<String>,
    /// The last number that each stem got, so that a much repeated text needs no search.
    last_numbers: BTreeMap<String, usize>,
}

impl TakenIds {
    pub fn of(inputs: &[Input]) -> Self {
        Self {
            ids: inputs.iter().map(|input| input.id.clone()).collect(),
            ..Self::default()
        }
    }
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
    /// What the user says, unless a simulated user adds to it.
    pub fn messages(&self) -> &[String] {
        if self.turns.is_empty() {
            self.input.as_slice()
        } else {
            &self.turns
        }
    }

    /// A hash of what the user says, and of who that is.
    pub fn script_hash(&self) -> String {
        let has_more = !self.vars.is_empty() || !self.tool_results.is_empty();
        let more = has_more.then(|| serde_json::json!([self.vars, self.tool_results]).to_string());
        digest(self.messages().iter().chain(&self.persona).chain(&more))
    }

    pub fn has_expected(&self) -> bool {
        self.expected
            .as_ref()
            .is_some_and(|expected| !expected.trim().is_empty())
    }

    /// If it has no id, gives it one that stays the same when other inputs come and go.
    pub fn assign_id(&mut self, taken: &mut TakenIds) {
        if !self.id.is_empty() {
            return;
        }
        let stem = format!("i-{}", &digest(self.messages())[..6]);
        self.id.clone_from(&stem);
        let number = taken.last_numbers.entry(stem.clone()).or_insert(1);
        while !taken.ids.insert(self.id.clone()) {
            *number += 1;
            self.id = format!("{stem}-{number}");
        }
    }
}

impl Content {
    pub fn hash(&self) -> String {
        digest([serde_json::to_string(self).expect("content has string keys")])
    }

    /// The scenario's contracts and the input's own, but for those that need an `expected` it lacks.
    pub fn contracts_of<'a>(&'a self, input: &'a Input) -> impl Iterator<Item = &'a Contract> {
        self.contracts
            .iter()
            .chain(&input.contracts)
            .filter(|contract| !contract.needs_expected() || input.has_expected())
    }

    pub fn all_contracts(&self) -> impl Iterator<Item = &Contract> {
        self.contracts
            .iter()
            .chain(self.inputs.iter().flat_map(|input| &input.contracts))
    }

    pub fn persona_of(&self, input: &Input) -> Option<&Persona> {
        let name = input.persona.as_ref()?;
        self.personas.iter().find(|persona| persona.name == *name)
    }

    pub fn story(&self, name: &str) -> Option<&Story> {
        self.stories.iter().find(|story| story.name() == name)
    }

    pub fn tool_result<'a>(&'a self, input: &'a Input, tool: &str) -> Option<&'a Value> {
        input.tool_results.get(tool).or(self.tool_results.get(tool))
    }

    /// Whether both ask the same of the agent, and hold it to the same.
    pub fn has_the_checks_of(&self, other: &Self) -> bool {
        (&self.contracts, &self.inputs, &self.tool_results)
            == (&other.contracts, &other.inputs, &other.tool_results)
    }
}

/// The project's scenarios, in order.
pub fn names(workspace: &Workspace) -> Vec<String> {
    let Ok(entries) = workspace.root().join(FOLDER).read_dir() else {
        return Vec::new();
    };
    let mut names: Vec<_> = entries
        .flatten()
        .filter(|entry| entry.path().join(SCENARIO_FILE).exists())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort_unstable();
    names
}

/// Held while testloop rewrites any scenario's files, so that two calls lose neither's work.
pub fn lock_scenarios(workspace: &Workspace) -> Result<File> {
    create_state_dir(&workspace.state_dir())?;
    lock(&workspace.state_dir().join("scenarios.lock"))
}

impl Scenario {
    /// With no name, the only scenario.
    pub fn load(workspace: &Workspace, name: Option<&str>) -> Result<Self> {
        let known = names(workspace);
        let name = match (name, &known[..]) {
            (Some(name), _) if known.iter().any(|other| other == name) => name,
            (None, [only]) => only,
            (None, [_, ..]) => {
                let remedy = format!("Give one of: {}.", text::some_of(&known, 20));
                return Err(Problem::bad_argument("name", "is missing", remedy));
            }
            _ => return Err(unknown_scenario(name.unwrap_or("NAME"), &known)),
        };
        let folder = workspace.root().join(FOLDER).join(name);
        let file = read_yaml(
            &folder.join(SCENARIO_FILE),
            &format!("{FOLDER}/{name}/{SCENARIO_FILE}"),
        )?;
        let scenario = Self {
            name: name.to_owned(),
            folder,
            file,
        };
        scenario.check_ranges()?;
        Ok(scenario)
    }

    fn check_ranges(&self) -> Result<()> {
        for (key, value, max) in [
            ("repeats", self.file.repeats, MAX_REPEATS),
            ("concurrency", self.file.concurrency, MAX_CONCURRENCY),
            ("max_turns", self.file.max_turns, MAX_TURNS),
            ("min_turns", self.file.min_turns, MAX_TURNS),
        ] {
            if value.is_some_and(|value| !(1..=max).contains(&value)) {
                return Err(self.bad_key(key, "is out of range", &format!("Give 1 to {max}.")));
            }
        }
        if self
            .file
            .min_pass_rate
            .is_some_and(|rate| !(rate > 0.0 && rate <= 1.0))
        {
            let remedy = "Give a share above 0 and up to 1: 0.9 is 90%.";
            return Err(self.bad_key("min_pass_rate", "is out of range", remedy));
        }
        Ok(())
    }

    /// One of its files, from the project root.
    pub fn path(&self, file: &str) -> String {
        format!("{FOLDER}/{}/{file}", self.name)
    }

    pub fn bad_key(&self, key: &str, cause: &str, remedy: &str) -> Problem {
        bad_key_in(&self.path(SCENARIO_FILE), key, cause, remedy)
    }

    pub fn model(&self, config: &Config) -> Option<ModelConfig> {
        self.file.model.clone().or(config.model.clone())
    }

    fn generated(&self) -> Result<Generated> {
        let path = self.folder.join(GENERATED_FILE);
        if !path.exists() {
            return Ok(Generated::default());
        }
        let name = self.path(GENERATED_FILE);
        let generated: Generated = read_yaml(&path, &name)?;
        require_version(&name, generated.schema_version, SCHEMA_VERSION)?;
        Ok(generated)
    }

    pub fn edit_generated(
        &self,
        workspace: &Workspace,
        edit: impl FnOnce(&mut Generated),
    ) -> Result<()> {
        let _lock = lock_scenarios(workspace)?;
        let mut generated = self.generated()?;
        edit(&mut generated);
        generated.schema_version = SCHEMA_VERSION;
        let yaml = serde_saphyr::to_string(&generated).map_err(Problem::internal)?;
        replace_file(&self.folder.join(GENERATED_FILE), yaml.as_bytes())
    }

    /// Its files as they are now, put together.
    pub fn content(&self, workspace: &Workspace) -> Result<Content> {
        let file = &self.file;
        let generated = self.generated()?;
        let mut inputs = file.inputs.clone();
        if let Some(table) = &file.ground_truth {
            inputs.extend(table.inputs(workspace, self)?);
        }
        inputs.extend(generated.inputs);
        if inputs.len() > MAX_INPUTS {
            return Err(self.bad_key(
                "inputs",
                &format!("are more than {MAX_INPUTS}"),
                "Use `sample`, or split the scenario.",
            ));
        }
        let mut taken = TakenIds::of(&inputs);
        for input in &mut inputs {
            let texts = input
                .input
                .iter_mut()
                .chain(&mut input.turns)
                .chain(&mut input.expected);
            for text in texts.filter(|_| !input.vars.is_empty()) {
                *text = variables::fill_text(text, &input.vars);
            }
            // The id comes from the first wording, so a rewording keeps it.
            input.assign_id(&mut taken);
            if let Some(rewritten) = generated.rewritten.get(&input.id)
                && input.turns.is_empty()
            {
                input.input = Some(rewritten.clone());
            }
        }
        inputs.retain(|input| !generated.dropped.contains(&input.id));
        Ok(Content {
            goal: file.goal.clone(),
            personas: [file.personas.clone(), generated.personas].concat(),
            stories: file.stories.clone(),
            inputs,
            contracts: file.contracts.clone(),
            tool_results: file.tool_results.clone(),
        })
    }
}

pub fn unknown_scenario(name: &str, known: &[String]) -> Problem {
    let name = text::clip(name, 80);
    Problem::new(
        ProblemCode::UnknownScenario,
        format!("there is no {FOLDER}/{name}/scenario.yaml"),
        format!(
            "{}Write it with `goal`, `target` (`command`, `url` or `python`), `inputs` (each with `input` or `turns`) \
             and `contracts`, such as {{type: must, contains: TEXT}}. Then call scenario with `check` and `publish`, and run_scenario.",
            text::did_you_mean(&name, known.iter().map(String::as_str))
        ),
    )
}
