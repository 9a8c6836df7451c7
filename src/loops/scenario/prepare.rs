//! What is settled and checked before a run spends anything.
//!
//! Each setting comes from the call, else from scenario.yaml, else from the test strategy, else
//! from its default. All that keeps the scenario from running is named in one refusal.

use std::collections::{BTreeMap, HashSet};

use super::bundle::Bundle;
use super::conversation::TurnLimits;
use super::definition::{Content, MAX_REPEATS, MAX_TURNS, Scenario, ScenarioFile};
use super::memory::{Profile, Strategy};
use super::quality;
use super::summary::ScenarioRecord;
use super::target::Target;
use crate::base::types::{Problem, ProblemCode, Result, digest, text};
use crate::base::workspace::config::{Config, ModelConfig};
use crate::base::workspace::{Snapshot, Workspace};
use crate::engine::inputs::Inputs;
use crate::engine::llm::Model;

const DEFAULT_MAX_TURNS: u32 = 8;
const DEFAULT_MIN_TURNS: u32 = 2;
const DEFAULT_CONCURRENCY: u32 = 4;

pub struct RunRequest {
    pub name: Option<String>,
    pub bundle: Option<String>,
    pub repeats: Option<u32>,
    pub multi_turn: Option<bool>,
    pub max_turns: Option<u32>,
    /// A run whose transcripts stand in for the target.
    pub regrade: Option<String>,
    /// The ids of the only inputs to run. Empty for all.
    pub inputs: Vec<String>,
    pub min_pass_rate: Option<f64>,
}

/// A run that lacks nothing.
pub struct Plan {
    pub scenario: Scenario,
    pub bundle: Bundle,
    /// `None` for a regrade.
    pub target: Option<Target>,
    /// The judge and the simulated user, if either is needed.
    pub model: Option<Model>,
    model_name: String,
    /// Set when a simulated user takes part.
    pub turns: Option<TurnLimits>,
    repeats: u32,
    /// The run names no bundle, and the files differ from the latest.
    has_newer_files: bool,
    /// They differ in their inputs or contracts.
    is_outdated: bool,
}

impl Plan {
    pub fn new(
        workspace: &Workspace,
        config: &Config,
        scenario: Scenario,
        request: &RunRequest,
    ) -> Result<Self> {
        let strategy = Strategy::load(workspace)?;
        let bundle = match &request.bundle {
            Some(name) => Some(scenario.bundle(name)?),
            None => scenario.latest_bundle()?,
        };
        let content = match &bundle {
            Some(bundle) => &bundle.content,
            None => &scenario.content(workspace)?,
        };
        let mut missing = Vec::new();
        let mut target = None;
        if request.regrade.is_none() {
            match Target::of(workspace, &scenario) {
                Ok(found) => target = Some(found),
                Err(problem) => missing.push(problem),
            }
        }
        let flaws = quality::errors(content);
        missing.extend(flaws.into_iter().map(|flaw| flaw.problem));
        if bundle.is_none() {
            missing.push(Problem::new(
                ProblemCode::NoBundle,
                "no bundle is published",
                "Call scenario with `publish`.",
            ));
        }
        let turns = simulated_turns(request, &scenario.file, &strategy, content);
        let mut model = None;
        let mut model_name = "none".to_owned();
        if let Some(user) = user_of_model(content, turns) {
            match connect(workspace, scenario.model(config), user) {
                Ok((connected, name)) => {
                    model = Some(connected);
                    model_name = name;
                }
                Err(problem) => missing.push(problem),
            }
        }
        let Some(mut bundle) = bundle.filter(|_| missing.is_empty()) else {
            return Err(not_ready(&scenario.name, &missing));
        };
        let mut has_newer_files = false;
        let mut is_outdated = false;
        if request.bundle.is_none() {
            let files = scenario.content(workspace).ok();
            has_newer_files = files
                .as_ref()
                .is_none_or(|files| files.hash() != bundle.label.hash);
            is_outdated = files.is_none_or(|files| !files.has_the_checks_of(&bundle.content));
        }
        keep_only(&mut bundle.content, &request.inputs)?;
        let repeats = request.repeats.or(scenario.file.repeats);
        Ok(Self {
            repeats: repeats.or(strategy.repeats).unwrap_or(1),
            has_newer_files,
            is_outdated,
            scenario,
            bundle,
            target,
            model,
            model_name,
            turns,
        })
    }

    pub fn concurrency(&self) -> usize {
        let setting = self.scenario.file.concurrency;
        setting.unwrap_or(DEFAULT_CONCURRENCY) as usize
    }

    /// The run's record at its start. A regrade takes over how `regraded` ran, and its problems.
    pub fn new_record(
        &self,
        workspace: &Workspace,
        request: &RunRequest,
        regraded: Option<ScenarioRecord>,
        tree: &Snapshot,
    ) -> Result<ScenarioRecord> {
        let mut record = ScenarioRecord {
            name: self.scenario.name.clone(),
            bundle_version: self.bundle.label.version,
            inputs: self.bundle.content.inputs.len(),
            left_out: self.bundle.label.input_count - self.bundle.content.inputs.len(),
            is_outdated: self.is_outdated,
            min_pass_rate: request.min_pass_rate.or(self.scenario.file.min_pass_rate),
            repeats: self.repeats.clamp(1, MAX_REPEATS),
            turn_mode: self.turn_mode(),
            regraded: request.regrade.clone(),
            warnings: self.warnings(workspace)?,
            ..ScenarioRecord::default()
        };
        if let Some(regraded) = regraded {
            record.repeats = regraded.repeats;
            record.turn_mode = regraded.turn_mode;
            record.problems = regraded.problems;
        }
        record.basis = self.basis(&record.turn_mode, tree);
        if record.left_out > 0 {
            let ids = digest(self.bundle.content.inputs.iter().map(|input| &input.id));
            record
                .basis
                .insert("inputs".to_owned(), ids[..12].to_owned());
        }
        // Stored runs hold this key, so a change to how these values print keeps them from resuming.
        let settings = (
            &record.basis,
            record.repeats,
            &record.regraded,
            &self.scenario.file.target,
        );
        record.resume_key = digest([format!("{settings:?}"), Inputs::source_key(tree)]);
        Ok(record)
    }

    fn turn_mode(&self) -> String {
        let inputs = &self.bundle.content.inputs;
        if let Some(turns) = self.turns {
            format!("simulated user, up to {} turns", turns.max)
        } else if inputs.iter().any(|input| input.turns.len() > 1) {
            "scripted turns".to_owned()
        } else {
            "single turn".to_owned()
        }
    }

    /// What must be equal for two runs to be compared.
    fn basis(&self, turn_mode: &str, tree: &Snapshot) -> BTreeMap<String, String> {
        // Any word of a script's command may name a file of the project.
        let contracts = self.bundle.content.all_contracts();
        let script_files = contracts
            .flat_map(|contract| &contract.script)
            .map(|word| tree.hash_under(word.trim_start_matches("./")));
        let scripts_hash = digest(script_files);
        let parts = [
            ("scenario", self.scenario.name.as_str()),
            ("bundle", &self.bundle.label.hash[..12]),
            ("turn mode", turn_mode),
            ("model", &self.model_name),
            ("contract scripts", &scripts_hash[..12]),
        ];
        BTreeMap::from(parts.map(|(name, value)| (name.to_owned(), value.to_owned())))
    }

    fn warnings(&self, workspace: &Workspace) -> Result<Vec<String>> {
        let Bundle { label, content, .. } = &self.bundle;
        let mut warnings = Vec::new();
        if let Some(flaw) = quality::without_expected(content) {
            warnings.push(format!("{}.", flaw.problem.message));
        }
        if self.has_newer_files {
            warnings.push(format!(
                "the files are newer than bundle v{}, which is what ran. \
                 scenario with `publish` freezes them.",
                label.version
            ));
        }
        if Profile::staleness(workspace)? == Some(true) {
            warnings.push("the agent profile is stale.".to_owned());
        }
        Ok(warnings)
    }
}

fn keep_only(content: &mut Content, ids: &[String]) -> Result<()> {
    let known: HashSet<_> = content
        .inputs
        .iter()
        .map(|input| input.id.as_str())
        .collect();
    if let Some(unknown) = ids.iter().find(|id| !known.contains(id.as_str())) {
        let cause = format!(
            "names `{}`, which the bundle lacks",
            text::clip(unknown, 80)
        );
        let remedy = text::did_you_mean(unknown, known) + "scenario with `show` lists the ids.";
        return Err(Problem::bad_argument("inputs", cause, remedy));
    }
    let wanted: HashSet<_> = ids.iter().collect();
    content
        .inputs
        .retain(|input| wanted.is_empty() || wanted.contains(&input.id));
    Ok(())
}

/// `None` unless a simulated user is asked for, and has a conversation to lead.
fn simulated_turns(
    request: &RunRequest,
    file: &ScenarioFile,
    strategy: &Strategy,
    content: &Content,
) -> Option<TurnLimits> {
    let is_asked_for = request
        .multi_turn
        .or(request.max_turns.map(|_| true))
        .or(file.multi_turn)
        .or(strategy.multi_turn)
        .unwrap_or(false);
    let has_unscripted_input = content.inputs.iter().any(|input| input.turns.is_empty());
    if !is_asked_for || !has_unscripted_input || request.regrade.is_some() {
        return None;
    }
    let max = request.max_turns.or(file.max_turns).or(strategy.max_turns);
    Some(TurnLimits {
        min: file.min_turns.unwrap_or(DEFAULT_MIN_TURNS) as usize,
        max: max.unwrap_or(DEFAULT_MAX_TURNS).clamp(1, MAX_TURNS) as usize,
    })
}

/// What needs a model in this run, in words.
fn user_of_model(content: &Content, turns: Option<TurnLimits>) -> Option<&'static str> {
    let mut contracts = content.all_contracts();
    if turns.is_some() {
        Some("a simulated user")
    } else if contracts.any(|contract| contract.rubric.is_some()) {
        Some("a rubric")
    } else {
        None
    }
}

/// The model, and its name or else its command.
fn connect(
    workspace: &Workspace,
    config: Option<ModelConfig>,
    user: &str,
) -> Result<(Model, String)> {
    let config = config.ok_or_else(|| {
        Problem::new(
            ProblemCode::NoModel,
            format!("{user} needs a model"),
            "Add `model` to scenario.yaml, with `provider` and `name`, or `command`.",
        )
    })?;
    let model = Model::new(&config, workspace.root(), &workspace.state_dir())?;
    let command = config.command.unwrap_or_default().join(" ");
    Ok((model, config.name.unwrap_or(command)))
}

pub fn not_ready(name: &str, missing: &[Problem]) -> Problem {
    let mut cause = format!("{name} cannot run yet:");
    for (number, problem) in (1..).zip(missing) {
        cause += &format!("\n{number}. {problem}");
    }
    Problem::new(
        ProblemCode::ScenarioNotReady,
        cause,
        "Do these in order, then call run_scenario again.",
    )
}
