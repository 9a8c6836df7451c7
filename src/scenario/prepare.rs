//! What is checked before a run spends anything.

use super::bundle::Bundle;
use super::definition::{MOST_REPEATS, MOST_TURNS, Scenario};
use super::memory::{Profile, Strategy};
use super::run::{Plan, RunRequest};
use super::summary::Record;
use super::target::Target;
use crate::model::{Problem, Result, Run, RunKind, RunStatus, digest};
use crate::network::Model;
use crate::workspace::Workspace;
use crate::workspace::config::Config;
use std::collections::BTreeMap;

const DEFAULT_MAX_TURNS: u32 = 8;
const DEFAULT_MIN_TURNS: u32 = 2;
const DEFAULT_CONCURRENCY: u32 = 4;

pub(super) fn regradable(run: &Run) -> Result<Record> {
    if run.kind != RunKind::Scenario || run.status == RunStatus::Running || run.refusal.is_some() {
        return Err(Problem::bad_argument(
            "regrade",
            "does not name a scenario run that has ended",
            "scenario with `results` lists them.",
        ));
    }
    run.record()
}

/// Checks everything that needs no call, and names all that is missing at once.
pub(super) fn prepare(
    workspace: &Workspace,
    scenario: &Scenario,
    request: &RunRequest,
    earlier: Option<Record>,
) -> Result<(Plan, Record)> {
    let (config, strategy, file) = (
        Config::load(workspace)?,
        Strategy::load(workspace)?,
        &scenario.file,
    );
    let mut missing = Vec::new();
    let target = earlier
        .is_none()
        .then(|| {
            Target::of(workspace, scenario)
                .map_err(|it| missing.push(it))
                .ok()
        })
        .flatten();
    let bundle = request.bundle.as_ref().map_or_else(
        || scenario.latest_bundle(),
        |it| scenario.bundle(it).map(Some),
    )?;
    let (label, content) = match bundle {
        Some(Bundle { label, content, .. }) => (Some(label), content),
        None => (None, scenario.content(workspace)?),
    };
    missing.extend(
        super::quality::errors(&content)
            .into_iter()
            .map(|flaw| flaw.problem),
    );
    if label.is_none() {
        missing.push(Problem::new(
            "no-bundle",
            "no bundle is published",
            "Call scenario with `publish`.",
        ));
    }
    let is_simulated = request
        .multi_turn
        .or(request.max_turns.map(|_| true))
        .or(file.multi_turn)
        .or(strategy.multi_turn)
        .unwrap_or(false);
    let is_simulated = is_simulated
        && earlier.is_none()
        && content.inputs.iter().any(|input| input.turns.is_empty());
    let max_turns = request
        .max_turns
        .or(file.max_turns)
        .or(strategy.max_turns)
        .unwrap_or(DEFAULT_MAX_TURNS)
        .clamp(1, MOST_TURNS);
    let has_rubric = content
        .all_contracts()
        .any(|contract| contract.rubric.is_some());
    let model_config = scenario
        .model(&config)
        .filter(|_| is_simulated || has_rubric);
    let model = model_config
        .as_ref()
        .map(|it| Model::new(it, workspace.root(), &workspace.state_dir()));
    let model = model.and_then(|model| model.map_err(|problem| missing.push(problem)).ok());
    if model_config.is_none() && (is_simulated || has_rubric) {
        let cause = format!(
            "{} needs a model",
            if is_simulated {
                "a simulated user"
            } else {
                "a rubric"
            }
        );
        missing.push(Problem::new(
            "no-model",
            cause,
            "Add `model` to scenario.yaml, with `provider` and `name`, or `command`.",
        ));
    }
    let Some(label) = label.filter(|_| missing.is_empty()) else {
        return Err(not_ready(&scenario.name, &missing));
    };

    let turn_mode = match &earlier {
        Some(earlier) => earlier.turn_mode.clone(),
        None if is_simulated => format!("simulated user, up to {max_turns} turns"),
        None if content.inputs.iter().any(|input| input.turns.len() > 1) => {
            "scripted turns".to_owned()
        }
        None => "single turn".to_owned(),
    };
    let (tree, outputs) = (workspace.snapshot(), config.output_globs()?);
    let scripts = content
        .all_contracts()
        .flat_map(|it| &it.script)
        .map(|word| tree.hash_under(word.trim_start_matches("./")));
    let model_name = model_config.map(|it| {
        it.name
            .or(it.command.map(|argv| argv.join(" ")))
            .unwrap_or_default()
    });
    let basis = [
        ("scenario", scenario.name.clone()),
        ("bundle", label.hash[..12].to_owned()),
        ("turn mode", turn_mode.clone()),
        ("model", model_name.unwrap_or("none".to_owned())),
        ("contract scripts", digest(scripts)[..12].to_owned()),
    ];
    let mut warnings = Vec::from_iter(
        super::quality::without_expected(&content).map(|it| format!("{}.", it.problem.message)),
    );
    if request.bundle.is_none()
        && !scenario
            .content(workspace)
            .is_ok_and(|now| now.hash() == label.hash)
    {
        warnings.push(format!("the files are newer than bundle v{}, which is what ran. scenario with `publish` freezes them.", label.version));
    }
    if Profile::load(workspace)?
        .map(|profile| profile.is_stale(workspace))
        .transpose()?
        == Some(true)
    {
        warnings.push("the agent profile is stale.".to_owned());
    }
    let record = Record {
        name: scenario.name.clone(),
        bundle_version: label.version,
        inputs: content.inputs.len(),
        repeats: earlier
            .as_ref()
            .map(|it| it.repeats)
            .or(request.repeats)
            .or(file.repeats)
            .or(strategy.repeats)
            .unwrap_or(1)
            .clamp(1, MOST_REPEATS),
        turn_mode,
        basis: BTreeMap::from(basis.map(|(name, value)| (name.to_owned(), value))),
        regraded: request.regrade.clone(),
        problems: earlier.map(|it| it.problems).unwrap_or_default(),
        warnings,
        ..Record::default()
    };
    let is_an_input = move |path: &str| {
        !path.starts_with(".testloop/") && !path.ends_with(".log") && !outputs.is_match(path)
    };
    let plan = Plan {
        content,
        target,
        target_setting: format!("{:?}", file.target),
        model,
        turns: is_simulated.then(|| (file.min_turns.unwrap_or(DEFAULT_MIN_TURNS), max_turns)),
        concurrency: file.concurrency.unwrap_or(DEFAULT_CONCURRENCY) as usize,
        tree,
        is_an_input: Box::new(is_an_input),
    };
    Ok((plan, record))
}

pub(super) fn not_ready(name: &str, missing: &[Problem]) -> Problem {
    let steps: String = (1..)
        .zip(missing)
        .map(|(number, problem)| format!("\n{number}. {problem}"))
        .collect();
    Problem::new(
        "scenario-not-ready",
        format!("{name} cannot run yet:{steps}"),
        "Do these in order, then call run_scenario again.",
    )
}
