//! The actions of the `scenario` tool that may call a model or a script, and so run as jobs. They
//! write only to generated.yaml, and never to the user's own file.

use super::authoring::{Action, ScenarioView};
use super::definition::{Content, GENERATED_FILE, SCENARIO_FILE, Scenario};
use super::memory::Profile;
use super::quality::{self, Flaw};
use super::synthesis::Writer;
use super::target::Target;
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, digest, text, word_enum};
use crate::base::workspace::Workspace;
use crate::base::workspace::config::Config;
use crate::engine::contracts::Grader;
use crate::engine::jobs::{self, Job, StartedJob};
use crate::engine::llm::Model;

/// How much of the agent profile the model is shown.
const MAX_PROFILE_BYTES: usize = 8000;

word_enum!(Fix {
    Drop = "drop",
    Refine = "refine",
});

#[derive(Debug, Clone, Copy)]
pub enum Revision {
    Check(Option<Fix>),
    Synthesize { count: usize },
}

struct Reviser<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    scenario: &'a Scenario,
    /// `None` when no model is configured, or none is needed.
    writer: Option<Writer<'a>>,
}

pub fn start(workspace: &Workspace, name: Option<&str>, revision: Revision) -> Result<StartedJob> {
    let scenario = Scenario::load(workspace, name)?;
    let content = scenario.content(workspace)?;
    let (action, needs_model) = match revision {
        Revision::Check(fix) => (Action::Check, fix == Some(Fix::Refine)),
        Revision::Synthesize { .. } => (Action::Synthesize, true),
    };
    let model = scenario
        .model(&Config::load(workspace)?)
        .filter(|_| needs_model)
        .map(|config| Model::new(&config, workspace.root(), &workspace.state_dir()))
        .transpose()?;

    let store = Store::open(&workspace.state_dir())?;
    let new_run = NewRun {
        kind: RunKind::Authoring,
        request_key: &digest([&scenario.name, &format!("{revision:?}"), &content.hash()]),
        record: &ScenarioView::new(action),
    };
    let job_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &store, &new_run, move |job| {
        let workspace = &job_workspace;
        let profile = Profile::load(workspace)?.map(|profile| profile.text);
        let reviser = Reviser {
            workspace,
            job,
            scenario: &scenario,
            writer: model.as_ref().map(|model| Writer {
                model,
                stop: &job.stop,
                content: &content,
                profile: text::clip(&profile.unwrap_or_default(), MAX_PROFILE_BYTES),
            }),
        };
        let mut view = match revision {
            Revision::Check(fix) => reviser.check(fix)?,
            Revision::Synthesize { count } => reviser.synthesize(count)?,
        };
        if job.is_stopped() {
            return Ok(());
        }
        view.profile_stale = Profile::staleness(workspace)?;
        job.finish_with(&view)
    })?;
    Ok(StartedJob { store, ticket })
}

impl Fix {
    fn mends(self, flaw: &Flaw) -> bool {
        match flaw.problem.code {
            ProblemCode::Duplicate | ProblemCode::NearDuplicate => true,
            ProblemCode::BadInput => self == Self::Drop,
            _ => false,
        }
    }
}

impl Reviser<'_> {
    fn check(&self, fix: Option<Fix>) -> Result<ScenarioView> {
        let mut content = self.scenario.content(self.workspace)?;
        let mut flaws = self.find_flaws(&content);
        let mut summary = String::new();
        let at_fault: Vec<_> = flaws
            .iter()
            .filter(|flaw| fix.is_some_and(|fix| fix.mends(flaw)))
            .flat_map(|flaw| flaw.inputs.clone())
            .collect();
        // A search that was cut short has not found them all.
        if let Some(fix) = fix.filter(|_| !self.job.is_stopped())
            && !at_fault.is_empty()
        {
            let done = match fix {
                Fix::Drop => self.drop_inputs(at_fault)?,
                Fix::Refine => self.reword_inputs(&content, &at_fault)?,
            };
            summary = format!("{done} in {}; ", self.scenario.path(GENERATED_FILE));
            content = self.scenario.content(self.workspace)?;
            flaws = self.find_flaws(&content);
        }
        summary += &format!(
            "{} among {}",
            text::counted(flaws.len(), "problem"),
            text::counted(content.inputs.len(), "input")
        );
        Ok(ScenarioView {
            summary,
            ..ScenarioView::of_scenario(Action::Check, self.scenario, &content, flaws)?
        })
    }

    fn find_flaws(&self, content: &Content) -> Vec<Flaw> {
        let mut flaws = quality::errors(content);
        if let Err(problem) = Target::of(self.workspace, self.scenario) {
            flaws.push(Flaw::blocking(problem));
        }
        let grader = Grader {
            cwd: self.workspace.root(),
            temp_dir: &self.job.dir,
            stop: &self.job.stop,
            judge: None,
        };
        flaws.extend(quality::warnings(content, &grader));
        flaws
    }

    /// Returns what was done, in words.
    fn drop_inputs(&self, ids: Vec<String>) -> Result<String> {
        let count = text::counted(ids.len(), "input");
        self.scenario
            .edit_generated(self.workspace, |generated| generated.dropped.extend(ids))?;
        Ok(format!("{count} dropped"))
    }

    /// Returns what was done, in words. Scripted conversations are left as they are.
    fn reword_inputs(&self, content: &Content, ids: &[String]) -> Result<String> {
        let mut wordings = Vec::new();
        for input in &content.inputs {
            if ids.contains(&input.id) && input.turns.is_empty() {
                let writer = self.writer.as_ref().ok_or_else(|| {
                    Problem::new(
                        ProblemCode::NoModel,
                        "refine needs a model",
                        "Add `model` to scenario.yaml, or reword the inputs yourself.",
                    )
                })?;
                wordings.push((input.id.clone(), writer.reword(input)?));
            }
        }
        let count = text::counted(wordings.len(), "input");
        self.scenario.edit_generated(self.workspace, |generated| {
            generated.rewritten.extend(wordings);
        })?;
        Ok(format!("{count} reworded"))
    }

    fn synthesize(&self, count: usize) -> Result<ScenarioView> {
        let Some(writer) = &self.writer else {
            return Ok(ScenarioView {
                summary: "no model is configured, so nothing was written".to_owned(),
                next_step: format!(
                    "write them yourself in {}. Under `personas`, one {{name, description}} for \
                     each story, or 3 who differ in knowledge, patience and style. Under `inputs`, \
                     {count} of {{id, persona, input, expected}} in their voices, with edge cases; \
                     `turns` in place of `input` scripts a conversation. \
                     Then call scenario with `check`.",
                    self.scenario.path(SCENARIO_FILE)
                ),
                ..self.view_after_synthesis()?
            });
        };
        let personas = writer.personas()?;
        let all_personas = [&personas[..], &writer.content.personas].concat();
        let inputs = writer.inputs(&all_personas, count)?;
        self.scenario.edit_generated(self.workspace, |generated| {
            generated.personas.extend_from_slice(&personas);
            generated.inputs.extend_from_slice(&inputs);
        })?;
        Ok(ScenarioView {
            summary: format!(
                "added {} and {} of the {count} inputs asked for to {}",
                text::counted(personas.len(), "persona"),
                inputs.len(),
                self.scenario.path(GENERATED_FILE)
            ),
            next_step: "read them, then call scenario with `check`.".to_owned(),
            personas,
            inputs,
            ..self.view_after_synthesis()?
        })
    }

    fn view_after_synthesis(&self) -> Result<ScenarioView> {
        let content = self.scenario.content(self.workspace)?;
        ScenarioView::of_scenario(Action::Synthesize, self.scenario, &content, Vec::new())
    }
}
