//! The `scenario` tool: everything but running one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::bundle::Label;
use super::definition::{self, Content, Input, Persona, Scenario};
use super::memory::{PROFILE, Profile, Strategy};
use super::quality::{self, Flaw};
use super::summary::ScenarioRun;
use super::synthesis::Writer;
use crate::jobs::{self, Ticket};
use crate::model::{Problem, Result, RunKind, RunStatus, Verdict, digest, text, word_enum};
use crate::network::Model;
use crate::store::{NewRun, Store, create_state_dir};
use crate::workspace::config::Config;
use crate::workspace::{Workspace, lock};

pub(super) const DEFAULT_COUNT: usize = 10;
const RESULTS: u32 = 50;

word_enum!(#[derive(Default)] Action {
    #[default]
    List = "list",
    Show = "show",
    Check = "check",
    Synthesize = "synthesize",
    Publish = "publish",
    Profile = "profile",
    Results = "results",
});

word_enum!(Fix { Drop = "drop", Refine = "refine" });

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ScenarioRequest {
    /// What to do.
    action: Action,
    /// A folder in .testloop/scenarios/. Default: the only one.
    name: Option<String>,
    /// synthesize: how many inputs. Default 10.
    #[schemars(range(min = 1, max = 200))]
    count: Option<usize>,
    /// check: drop repeated inputs, or have the model reword them.
    fix: Option<Fix>,
    /// publish: a name for the bundle.
    tag: Option<String>,
    /// profile: it is still true, so stamp it unrevised.
    #[serde(default)]
    confirm: bool,
}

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

pub enum Written {
    Now(Box<ScenarioView>),
    /// It calls a model, or runs scripts.
    ByAJob(Store, Ticket),
}

pub fn act(workspace: &Workspace, request: ScenarioRequest) -> Result<Written> {
    let given = [
        ("count", request.count.is_some(), Action::Synthesize),
        ("fix", request.fix.is_some(), Action::Check),
        ("tag", request.tag.is_some(), Action::Publish),
        ("confirm", request.confirm, Action::Profile),
    ];
    if let Some((name, _, action)) = given
        .iter()
        .find(|(_, is_given, action)| *is_given && *action != request.action)
    {
        return Err(Problem::bad_argument(
            name,
            format!("goes with {action}"),
            "Leave it out.",
        ));
    }
    let mut view = ScenarioView {
        action: request.action,
        ..ScenarioView::default()
    };
    let load = || Scenario::load(workspace, request.name.as_deref());
    match request.action {
        Action::List => view.list(workspace, request.name.as_deref())?,
        Action::Results => view.results(workspace, request.name.as_deref())?,
        Action::Profile => view.profile(workspace, request.confirm)?,
        Action::Show => view.show(workspace, &load()?)?,
        Action::Publish => view.publish(workspace, &load()?, request.tag.clone())?,
        Action::Check | Action::Synthesize => {
            let scenario = load()?;
            let (content, model) = (
                scenario.content(workspace)?,
                scenario.model(&Config::load(workspace)?),
            );
            let needs_model =
                request.action == Action::Synthesize || request.fix == Some(Fix::Refine);
            let model = model
                .filter(|_| needs_model)
                .map(|it| Model::new(&it, workspace.root(), &workspace.state_dir()))
                .transpose()?;
            let (store, workspace) = (Store::open(&workspace.state_dir())?, workspace.clone());
            let key = digest([format!("{request:?}"), content.hash()]);
            let new = NewRun {
                kind: RunKind::Authoring,
                request_key: &key,
                record: &view.clone(),
            };
            let ticket = jobs::start(&workspace.clone(), &store, &new, move |job| {
                let profile = Profile::load(&workspace)?
                    .map(|it| text::clip(&it.text, 8000))
                    .unwrap_or_default();
                let writer = model.as_ref().map(|model| Writer {
                    model,
                    stop: &job.stop,
                    content: &content,
                    profile,
                });
                match request.action {
                    Action::Check => {
                        view.check((&workspace, job), &scenario, request.fix, writer)?
                    }
                    _ => view.synthesize(
                        &workspace,
                        &scenario,
                        request.count.unwrap_or(DEFAULT_COUNT),
                        writer,
                    )?,
                }
                job.finish_with(&view.with_profile(&workspace)?)
            })?;
            return Ok(Written::ByAJob(store, ticket));
        }
    }
    Ok(Written::Now(view.with_profile(workspace)?.into()))
}

pub(super) fn take_turn(workspace: &Workspace) -> Result<std::fs::File> {
    create_state_dir(&workspace.state_dir())?;
    lock(&workspace.state_dir().join("scenarios.lock"))
}

impl ScenarioView {
    fn with_profile(self, workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            profile_stale: Profile::load(workspace)?
                .map(|it| it.is_stale(workspace))
                .transpose()?,
            ..self
        })
    }

    pub(super) fn describe(&mut self, scenario: &Scenario, content: &Content) -> Result<()> {
        let label = scenario.latest_bundle()?.map(|bundle| bundle.label);
        self.name = Some(scenario.name.clone());
        self.bundle_version = label.as_ref().map(|label| label.version);
        self.files_newer = label.map(|label| label.hash != content.hash());
        self.next_step = match self.files_newer {
            _ if self.problems.iter().any(|flaw| flaw.blocks) => {
                "mend the problems, then `check` again."
            }
            Some(false) => "run_scenario.",
            _ => "scenario with `publish`, then run_scenario.",
        }
        .to_owned();
        Ok(())
    }

    fn list(&mut self, workspace: &Workspace, only: Option<&str>) -> Result<()> {
        let names = match only {
            Some(_) => vec![Scenario::load(workspace, only)?.name],
            None => definition::names(workspace),
        };
        for name in &names {
            let labels =
                Scenario::load(workspace, Some(name)).and_then(|scenario| scenario.labels());
            let labels = labels.unwrap_or_else(|problem| {
                self.problems.push(Flaw {
                    problem,
                    inputs: Vec::new(),
                    blocks: true,
                });
                Vec::new()
            });
            self.bundle_version = labels
                .first()
                .filter(|_| names.len() == 1)
                .map(|label| label.version);
            let unpublished = labels.is_empty().then_some(None);
            self.bundles.extend(
                labels
                    .into_iter()
                    .map(Some)
                    .chain(unpublished)
                    .map(|label| Listed {
                        name: name.clone(),
                        label,
                    }),
            );
        }
        self.summary = text::counted(names.len(), "scenario");
        self.next_step = Scenario::load(workspace, None)
            .err()
            .filter(|_| names.is_empty())
            .map(|it| format!("{}. {}", it.message, it.remedy))
            .unwrap_or_default();
        Ok(())
    }

    fn results(&mut self, workspace: &Workspace, only: Option<&str>) -> Result<()> {
        let store = Store::open_to_read(&workspace.state_dir())?;
        for run in store.runs_before(RunKind::Scenario, i64::MAX, RESULTS)? {
            let result = ScenarioRun::read(&store, &run)?;
            self.runs.extend(
                only.is_none_or(|name| name == result.record.name)
                    .then(|| PastRun {
                        run_id: run.id,
                        name: result.record.name,
                        date: format!(
                            "{:.0}",
                            jiff::Timestamp::from_millisecond(run.started_ms).unwrap_or_default()
                        ),
                        bundle_version: result.record.bundle_version,
                        status: result.status,
                        verdict: result.verdict,
                        passed: result.counts.cases.passed,
                        inputs: result.record.inputs,
                    }),
            );
        }
        self.summary = format!("{}, newest first", text::counted(self.runs.len(), "run"));
        Ok(())
    }

    fn profile(&mut self, workspace: &Workspace, is_confirmed: bool) -> Result<()> {
        let profile = Profile::load(workspace)?.unwrap_or_else(Profile::empty);
        let stamps = is_confirmed || profile.is_revised();
        if stamps {
            profile.stamp(workspace)?;
            Strategy::create_if_missing(workspace)?;
        }
        let (state, next_step) = match profile.is_stale(workspace)? && !stamps {
            true => (
                "stale: the project has changed since it was stamped",
                "revise it and call `profile` again, or pass `confirm` if it still holds.",
            ),
            false if profile.is_empty() => (
                "stamped, and empty",
                "read the agent's code, fill it in, and call `profile` again.",
            ),
            false => (if stamps { "stamped" } else { "current" }, ""),
        };
        (self.summary, self.next_step) = (format!("{PROFILE} is {state}"), next_step.to_owned());
        Ok(())
    }

    fn show(&mut self, workspace: &Workspace, scenario: &Scenario) -> Result<()> {
        let content = scenario.content(workspace)?;
        self.problems = quality::errors(&content);
        self.describe(scenario, &content)?;
        self.summary = format!(
            "{}, for the goal: {}",
            text::counted(content.inputs.len(), "input"),
            text::clip(&content.goal, 300)
        );
        self.contracts = content
            .contracts
            .iter()
            .map(|contract| contract.in_words())
            .collect();
        (self.personas, self.inputs) = (content.personas, content.inputs);
        Ok(())
    }

    fn publish(
        &mut self,
        workspace: &Workspace,
        scenario: &Scenario,
        tag: Option<String>,
    ) -> Result<()> {
        let content = scenario.content(workspace)?;
        if let Some(flaw) = quality::errors(&content).into_iter().next() {
            return Err(flaw.problem);
        }
        if tag
            .as_ref()
            .is_some_and(|tag| tag.len() > 80 || tag.chars().all(|c| c.is_ascii_digit()))
        {
            return Err(Problem::bad_argument(
                "tag",
                "is a number, or longer than 80 bytes",
                "Give a short name.",
            ));
        }
        self.problems.extend(quality::without_expected(&content));
        let _turn = take_turn(workspace)?;
        let (label, is_new) = scenario.publish(content.clone(), tag)?;
        Strategy::create_if_missing(workspace)?;
        self.summary = format!(
            "{}, with {}",
            if is_new { "published" } else { "unchanged" },
            text::counted(label.input_count, "input")
        );
        self.describe(scenario, &content)
    }
}
