//! The actions of the `scenario` tool that need no job, and the result that all its actions share.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bundle::Label;
use super::definition::{self, Content, Input, Persona, Scenario, lock_scenarios};
use super::memory::{PROFILE, Profile, Strategy};
use super::quality::{self, Flaw};
use super::summary::ScenarioRun;
use crate::base::store::Store;
use crate::base::types::{Problem, Result, RunKind, RunStatus, Verdict, text, word_enum};
use crate::base::workspace::Workspace;
use crate::engine::contracts::Contract;

const MAX_RESULTS: u32 = 50;
const MAX_TAG_BYTES: usize = 80;

word_enum!(
    #[derive(Default)]
    Action {
        #[default]
        List = "list",
        Show = "show",
        Check = "check",
        Synthesize = "synthesize",
        Publish = "publish",
        Profile = "profile",
        Results = "results",
        Import = "import",
    }
);

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScenarioView {
    pub action: Action,
    pub name: Option<String>,
    /// What was found or done, in a sentence.
    pub summary: String,
    /// The latest.
    pub bundle_version: Option<u32>,
    /// The files differ from that bundle.
    pub files_newer: Option<bool>,
    pub problems: Vec<Flaw>,
    /// Null when there is no profile.
    pub profile_stale: Option<bool>,
    pub bundles: Vec<Listed>,
    pub personas: Vec<Persona>,
    pub contracts: Vec<String>,
    pub inputs: Vec<Input>,
    pub runs: Vec<PastRun>,
    /// Of an import: what the scenario lacks of its source.
    pub not_converted: Vec<String>,
    pub next_step: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Listed {
    pub name: String,
    /// Absent for a scenario that has not been published.
    #[serde(flatten)]
    pub label: Option<Label>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PastRun {
    pub run_id: String,
    pub name: String,
    pub date: String,
    pub bundle_version: u32,
    pub status: RunStatus,
    pub verdict: Option<Verdict>,
    pub passed: usize,
    pub inputs: usize,
}

impl ScenarioView {
    pub(super) fn new(action: Action) -> Self {
        Self {
            action,
            ..Self::default()
        }
    }

    /// A view of one scenario: how its files stand to its latest bundle, and what to do next.
    pub(super) fn of_scenario(
        action: Action,
        scenario: &Scenario,
        content: &Content,
        problems: Vec<Flaw>,
    ) -> Result<Self> {
        let label = scenario.latest_bundle()?.map(|bundle| bundle.label);
        let files_newer = label.as_ref().map(|label| label.hash != content.hash());
        let next_step = if problems.iter().any(|flaw| flaw.blocks) {
            "mend the problems, then `check` again."
        } else if files_newer == Some(false) {
            "run_scenario."
        } else {
            "scenario with `publish`, then run_scenario."
        };
        Ok(Self {
            name: Some(scenario.name.clone()),
            bundle_version: label.map(|label| label.version),
            files_newer,
            problems,
            next_step: next_step.to_owned(),
            ..Self::new(action)
        })
    }
}

/// The bundles of one scenario, or of all.
pub fn list(workspace: &Workspace, only: Option<&str>) -> Result<ScenarioView> {
    let names = match only {
        Some(_) => vec![Scenario::load(workspace, only)?.name],
        None => definition::names(workspace),
    };
    let mut view = ScenarioView::new(Action::List);
    view.summary = text::counted(names.len(), "scenario");
    for name in &names {
        let labels = Scenario::load(workspace, Some(name)).and_then(|scenario| scenario.labels());
        let labels = labels.unwrap_or_else(|problem| {
            view.problems.push(Flaw::blocking(problem));
            Vec::new()
        });
        if names.len() == 1 {
            view.bundle_version = labels.first().map(|label| label.version);
        }
        if labels.is_empty() {
            view.bundles.push(Listed {
                name: name.clone(),
                label: None,
            });
        }
        view.bundles.extend(labels.into_iter().map(|label| Listed {
            name: name.clone(),
            label: Some(label),
        }));
    }
    if names.is_empty() {
        let how_to_start = definition::unknown_scenario("NAME", &names);
        view.next_step = format!("{}. {}", how_to_start.message, how_to_start.remedy);
    }
    Ok(view)
}

/// The latest runs of one scenario, or of all.
pub fn results(workspace: &Workspace, only: Option<&str>) -> Result<ScenarioView> {
    let store = Store::open_to_read(&workspace.state_dir())?;
    let mut runs = Vec::new();
    for run in store.runs_before(RunKind::Scenario, i64::MAX, MAX_RESULTS)? {
        let result = ScenarioRun::read(&store, &run)?;
        if only.is_some_and(|name| name != result.record.name) {
            continue;
        }
        let started = jiff::Timestamp::from_millisecond(run.started_ms).unwrap_or_default();
        runs.push(PastRun {
            run_id: run.id,
            name: result.record.name,
            date: format!("{started:.0}"),
            bundle_version: result.record.bundle_version,
            status: result.status,
            verdict: result.verdict,
            passed: result.counts.cases.passed,
            inputs: result.record.inputs,
        });
    }
    Ok(ScenarioView {
        summary: format!("{}, newest first", text::counted(runs.len(), "run")),
        runs,
        ..ScenarioView::new(Action::Results)
    })
}

/// Stamps the agent profile if it is new, revised or confirmed, and says how it stands.
pub fn profile(workspace: &Workspace, is_confirmed: bool) -> Result<ScenarioView> {
    let profile = Profile::load(workspace)?.unwrap_or_else(Profile::empty);
    let is_stamped_now = is_confirmed || profile.is_revised();
    if is_stamped_now {
        profile.stamp(workspace)?;
        Strategy::create_if_missing(workspace)?;
    }
    let (state, next_step) = if !is_stamped_now && profile.is_stale(workspace)? {
        (
            "stale: the project has changed since it was stamped",
            "revise it and call `profile` again, or pass `confirm` if it still holds.",
        )
    } else if profile.is_empty() {
        (
            "stamped, and empty",
            "read the agent's code, fill it in, and call `profile` again.",
        )
    } else if is_stamped_now {
        ("stamped", "")
    } else {
        ("current", "")
    };
    Ok(ScenarioView {
        summary: format!("{PROFILE} is {state}"),
        next_step: next_step.to_owned(),
        ..ScenarioView::new(Action::Profile)
    })
}

pub fn show(workspace: &Workspace, name: Option<&str>) -> Result<ScenarioView> {
    let scenario = Scenario::load(workspace, name)?;
    let content = scenario.content(workspace)?;
    let errors = quality::errors(&content);
    let view = ScenarioView::of_scenario(Action::Show, &scenario, &content, errors)?;
    let inputs = text::counted(content.inputs.len(), "input");
    Ok(ScenarioView {
        summary: format!("{inputs}, for the goal: {}", text::clip(&content.goal, 300)),
        contracts: content.contracts.iter().map(Contract::in_words).collect(),
        personas: content.personas,
        inputs: content.inputs,
        ..view
    })
}

pub fn publish(
    workspace: &Workspace,
    name: Option<&str>,
    tag: Option<String>,
) -> Result<ScenarioView> {
    let scenario = Scenario::load(workspace, name)?;
    let content = scenario.content(workspace)?;
    if let Some(flaw) = quality::errors(&content).into_iter().next() {
        return Err(flaw.problem);
    }
    if let Some(tag) = &tag
        && (tag.len() > MAX_TAG_BYTES || tag.chars().all(|c| c.is_ascii_digit()))
    {
        return Err(Problem::bad_argument(
            "tag",
            format!("is a number, or longer than {MAX_TAG_BYTES} bytes"),
            "Give a short name.",
        ));
    }
    let _lock = lock_scenarios(workspace)?;
    let published = scenario.publish(content.clone(), tag)?;
    Strategy::create_if_missing(workspace)?;
    let state = if published.is_new {
        "published"
    } else {
        "unchanged"
    };
    let inputs = text::counted(published.label.input_count, "input");
    let warnings = Vec::from_iter(quality::without_expected(&content));
    Ok(ScenarioView {
        summary: format!("{state}, with {inputs}"),
        ..ScenarioView::of_scenario(Action::Publish, &scenario, &content, warnings)?
    })
}
