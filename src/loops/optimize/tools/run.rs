//! optimize_run: the whole loop, with edits from the configured model.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{finalize, init, write_unfinished};
use crate::base::store::NewRun;
use crate::base::types::text::percent;
use crate::base::types::{Problem, ProblemCode, Result, RunKind, RunStatus};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, JobResult, StartedJob};
use crate::engine::llm::Model;
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, operation,
};
use crate::loops::optimize::acceptance::Action;
use crate::loops::optimize::config::ConfigFile;
use crate::loops::optimize::locked::LockedOptimization;
use crate::loops::optimize::quick_start::{self, Options};
use crate::loops::optimize::sizing;
use crate::loops::optimize::state::Optimization;
use crate::loops::optimize::unattended::{self, OptimizeRun};

pub fn tool() -> Tool {
    Tool {
        name: "optimize_run",
        description: "Run the whole loop, with edits from the configured model. The gate decides \
            each one, and the loop is finalized when it stops. Run it again to resume.",
        availability: Availability::CliOnly,
        effect: Effect::RunsCode,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "run"],
        positional: &["skill"],
        waits: true,
        paged: &[],
        operation: operation(run),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Run {
    /// A skill's folder with evals/evals.json, for which the config is written.
    skill: Option<String>,
    /// Default: skillopt.config.json.
    config: Option<String>,
    #[serde(flatten)]
    options: Options,
    /// In place of `maxSteps`: the steps, the baseline included.
    #[schemars(range(min = 1, max = 1000))]
    max_steps: Option<u32>,
    /// In place of `maxTrials`.
    #[schemars(range(min = 1))]
    max_trials: Option<u32>,
    /// In place of `maxCostUsd`.
    #[schemars(range(min = 0.01))]
    max_cost_usd: Option<f64>,
    /// In place of `minGain`: the smallest gain worth finding, such as 0.2.
    #[schemars(range(min = 0.01, max = 1))]
    min_gain: Option<f64>,
}

fn run(call: &Call, arguments: Run) -> Result<JobResult<OptimizeRun>> {
    call.result_of(&start(call.workspace, &arguments)?)
}

fn start(workspace: &Workspace, arguments: &Run) -> Result<StartedJob> {
    let config = arguments.config.as_deref();
    let opened = match &arguments.skill {
        Some(skill) => {
            let skill = quick_start::typed_path(workspace, skill);
            init::open_for_skill(workspace, &skill, &arguments.options, None, config)?
        }
        None if arguments.options == Options::default() => init::open(workspace, None, config)?,
        None => {
            let cause = "is missing, and the options for agent, model and evals need it";
            let remedy = "Give the skill's folder, or set those in the config.";
            return Err(Problem::bad_argument("skill", cause, remedy));
        }
    };
    let mut optimization = LockedOptimization::named(workspace, &opened.status.name)?;
    optimization.state.refuse_if_finalized()?;
    let file = ConfigFile::load(workspace, &optimization.state.config)?;
    let model = file.model(workspace, "proposing edits")?;
    let model = Model::new(&model, workspace.root(), &workspace.state_dir())?;
    let limits = &mut optimization.state.limits;
    limits.max_steps = arguments.max_steps.unwrap_or(limits.max_steps);
    limits.max_trials = arguments.max_trials.or(limits.max_trials);
    limits.max_cost_usd = arguments.max_cost_usd.or(limits.max_cost_usd);
    limits.min_gain = arguments.min_gain.or(limits.min_gain);
    require_room_for_an_edit(&optimization.state)?;
    optimization.save()?;

    let record = OptimizeRun {
        name: opened.status.name,
        warnings: opened.warnings,
        ..OptimizeRun::default()
    };
    let new = NewRun {
        kind: RunKind::OptimizeRun,
        request_key: &format!("{} run", optimization.state.id),
        record: &record.clone(),
    };
    let own_workspace = workspace.clone();
    let ticket = jobs::start(workspace, &optimization.store, &new, move |job| {
        unattended::run(job, &own_workspace, &model, record)
    })?;
    Ok(StartedJob {
        store: optimization.store,
        ticket,
    })
}

/// A loop that stops is finalized, which would spend the test split on no edit at all.
fn require_room_for_an_edit(state: &Optimization) -> Result<()> {
    let needed = sizing::trials_for_a_first_edit(state);
    let is_too_small = state
        .limits
        .max_trials
        .is_some_and(|most| (most as usize) < needed);
    if is_too_small && state.steps.len() <= 1 {
        return Err(Problem::new(
            ProblemCode::BudgetTooSmall,
            format!(
                "the baseline and one edit can take {needed} trials, which the budget does not allow"
            ),
            "Raise --max-trials or `maxTrials`.",
        ));
    }
    Ok(())
}

impl Reply for JobResult<OptimizeRun> {
    fn write(&self, page: &mut Page) {
        if self.status != RunStatus::Finished {
            return write_unfinished(self, page);
        }
        let run = &self.result;
        match &run.result {
            Some(result) => finalize::write_result(result, &self.run_id, page),
            None => page.line(format!(
                "not finished: run it again to go on. {}",
                self.run_id
            )),
        }
        page.problems(&run.problems);
        page.list(&run.steps, |page, index, step| {
            let best = percent(Some(step.best_score));
            let note = if step.action == Action::Accept {
                " (provisional)"
            } else {
                ""
            };
            let heading = format!("{}. {}{note}, best {best}: ", index + 1, step.action);
            page.block(&heading, &step.edit);
        });
        if let Some(reason) = &run.stopped_because {
            page.line(format!("The loop stopped ({reason})."));
        }
        if let Some(cost) = run
            .result
            .as_ref()
            .and_then(|result| result.usage.in_words())
        {
            page.line(format!("Trials: {cost}."));
        }
        if run.proposer_tokens > 0 {
            page.line(format!("Proposals: {} tokens.", run.proposer_tokens));
        }
        page.warnings(&run.warnings);
    }

    fn exit(&self) -> Exit {
        self.result
            .result
            .as_ref()
            .map_or(Exit::Undecided, finalize::exit_of)
    }
}
