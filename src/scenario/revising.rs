//! The actions that may rewrite a scenario's generated inputs.

use super::authoring::{Fix, ScenarioView, take_turn};
use super::definition::Scenario;
use super::grading::Grader;
use super::quality::{self, Flaw};
use super::synthesis::Writer;
use super::target::Target;
use crate::jobs::Job;
use crate::model::{Problem, Result, text};
use crate::workspace::Workspace;

impl ScenarioView {
    pub(super) fn check(
        &mut self,
        (workspace, job): (&Workspace, &Job),
        scenario: &Scenario,
        fix: Option<Fix>,
        writer: Option<Writer>,
    ) -> Result<()> {
        let inspect = || -> Result<_> {
            let content = scenario.content(workspace)?;
            let mut flaws = quality::errors(&content);
            let target = Target::of(workspace, scenario).err();
            flaws.extend(target.map(|problem| Flaw {
                problem,
                inputs: Vec::new(),
                blocks: true,
            }));
            flaws.extend(quality::warnings(&Grader {
                workspace,
                dir: &job.dir,
                stop: &job.stop,
                content: &content,
                judge: None,
            }));
            Ok((content, flaws))
        };
        let (mut content, mut flaws) = inspect()?;
        let is_fixable = |code: &str| {
            code.ends_with("duplicate") || code == "bad-input" && fix == Some(Fix::Drop)
        };
        let at_fault: Vec<_> = flaws
            .iter()
            .filter(|it| is_fixable(&it.problem.code))
            .flat_map(|it| it.inputs.clone())
            .collect();
        let mut done = String::new();
        if let Some(fix) = fix.filter(|_| !at_fault.is_empty()) {
            let no_model = || {
                Problem::new(
                    "no-model",
                    "refine needs a model",
                    "Add `model` to scenario.yaml, or reword the inputs yourself.",
                )
            };
            let single = content.inputs.iter().filter(|it| {
                fix == Fix::Refine && at_fault.contains(&it.id) && it.turns.is_empty()
            });
            let rewritten = single.map(|input| {
                Ok((
                    input.id.clone(),
                    writer.as_ref().ok_or_else(no_model)?.rewrite(input)?,
                ))
            });
            let rewritten = rewritten.collect::<Result<Vec<_>>>()?;
            let count = text::counted(
                if fix == Fix::Drop {
                    at_fault.len()
                } else {
                    rewritten.len()
                },
                "input",
            );
            done = format!(
                "{count} {} in {}; ",
                if fix == Fix::Drop {
                    "dropped"
                } else {
                    "reworded"
                },
                scenario.path("generated.yaml")
            );
            let (_turn, mut generated) = (take_turn(workspace)?, scenario.generated()?);
            generated
                .dropped
                .extend(at_fault.into_iter().filter(|_| fix == Fix::Drop));
            generated.rewritten.extend(rewritten);
            scenario.save_generated(generated)?;
            (content, flaws) = inspect()?;
        }
        self.summary = format!(
            "{done}{} among {}",
            text::counted(flaws.len(), "problem"),
            text::counted(content.inputs.len(), "input")
        );
        self.problems = flaws;
        self.describe(scenario, &content)
    }

    pub(super) fn synthesize(
        &mut self,
        workspace: &Workspace,
        scenario: &Scenario,
        count: usize,
        writer: Option<Writer>,
    ) -> Result<()> {
        let Some(writer) = writer else {
            self.describe(scenario, &scenario.content(workspace)?)?;
            "no model is configured, so nothing was written".clone_into(&mut self.summary);
            self.next_step = format!(
                "write them yourself in {}. Under `personas`, one {{name, description}} for each story, or 3 who differ in knowledge, patience and \
                 style. Under `inputs`, {count} of {{id, persona, input, expected}} in their voices, with edge cases; `turns` in place of `input` \
                 scripts a conversation. Then call scenario with `check`.",
                scenario.path("scenario.yaml")
            );
            return Ok(());
        };
        self.personas = writer.personas()?;
        self.inputs = writer.inputs(
            &[self.personas.clone(), writer.content.personas.clone()].concat(),
            count,
        )?;
        let (_turn, mut generated) = (take_turn(workspace)?, scenario.generated()?);
        generated.personas.extend(self.personas.iter().cloned());
        generated.inputs.extend(self.inputs.iter().cloned());
        scenario.save_generated(generated)?;
        self.describe(scenario, &scenario.content(workspace)?)?;
        let counts = [
            text::counted(self.personas.len(), "persona"),
            format!("{} of the {count} inputs asked for", self.inputs.len()),
        ];
        self.summary = format!(
            "added {} and {} to {}",
            counts[0],
            counts[1],
            scenario.path("generated.yaml")
        );
        "read them, then call scenario with `check`.".clone_into(&mut self.next_step);
        Ok(())
    }
}
