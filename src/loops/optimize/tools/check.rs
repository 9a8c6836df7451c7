//! optimize_check: proves a pack sound. The oracle, which runs each task's own solution, must pass
//! every task, and the nop agent, which does nothing, must fail every task.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write_unfinished;
use crate::base::store::{NewRun, Store};
use crate::base::types::{
    Problem, ProblemCode, Progress, Result, RunKind, RunStatus, digest, text,
};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Job, JobResult, StartedJob};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, operation,
};
use crate::loops::optimize::backend::{Backend, TrialBatch};
use crate::loops::optimize::config::{ConfigFile, DEFAULT_FILE};
use crate::loops::optimize::pack::{self, SOLUTION, Task};
use crate::loops::optimize::scores::{Attempt, Grade, Metric};
use crate::loops::optimize::state::Optimization;
use crate::loops::optimize::trial_pool::as_trial;

const ORACLE: &str = "oracle";
const NOP: &str = "nop";

pub fn tool() -> Tool {
    Tool {
        name: "optimize_check",
        description: "Prove a task pack sound: the oracle passes each task, and doing nothing \
            fails it.",
        availability: Availability::CliOnly,
        effect: Effect::RunsCode,
        in_session: InSession::Ignored,
        takes_worktree: false,
        command: &["optimize", "check"],
        positional: &[],
        waits: true,
        paged: &[],
        operation: operation(check_pack),
    }
}

#[derive(Deserialize, JsonSchema)]
struct CheckPack {
    /// Default: skillopt.config.json.
    config: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PackCheck {
    /// Null until it has finished.
    pub sound: Option<bool>,
    pub tasks: usize,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

fn check_pack(call: &Call, arguments: CheckPack) -> Result<JobResult<PackCheck>> {
    let config = arguments.config.as_deref().unwrap_or(DEFAULT_FILE);
    call.result_of(&start(call.workspace, config)?)
}

fn start(workspace: &Workspace, config: &str) -> Result<StartedJob> {
    let mut file = ConfigFile::load(workspace, config)?;
    let mut warnings = Vec::new();
    let pack = match edited_copy(workspace, &file)? {
        Some(copy) => {
            warnings.push(format!(
                "{copy} was checked: it is edited, and trials use it."
            ));
            workspace.root().join(copy)
        }
        None => file.existing("taskPack", &file.config.task_pack)?,
    };
    let ids = pack::task_ids(&file, &pack)?;
    let tasks = Task::load_all(workspace, &pack, &ids)?;
    for task in &tasks {
        task.require(SOLUTION)?;
    }
    file.config.rollout.agent = ORACLE.to_owned();
    let oracle = Backend::new(workspace, &file, tasks.clone(), vec![pack.clone()])?;
    file.config.rollout.agent = NOP.to_owned();
    let nop = Backend::new(workspace, &file, tasks, vec![pack])?;
    warnings.extend(oracle.warnings());
    let record = PackCheck {
        tasks: ids.len(),
        warnings,
        ..PackCheck::default()
    };
    let store = Store::open(&workspace.state_dir())?;
    let new = NewRun {
        kind: RunKind::PackCheck,
        request_key: &digest(["check", &oracle.config_hash()?]),
        record: &record.clone(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let mut problems = try_agent(job, &oracle, ORACLE, &ids)?;
        problems.extend(try_agent(job, &nop, NOP, &ids)?);
        if job.is_stopped() {
            return Ok(());
        }
        job.finish_with(&PackCheck {
            sound: Some(problems.is_empty()),
            problems,
            ..record
        })
    })?;
    Ok(StartedJob { store, ticket })
}

/// An open optimization's copy of the pack, if that no longer follows its source.
fn edited_copy(workspace: &Workspace, file: &ConfigFile) -> Result<Option<String>> {
    let known: Vec<Optimization> = Store::open_to_read(&workspace.state_dir())?.documents()?;
    Ok(known
        .into_iter()
        .filter(|state| state.config == file.name && state.final_run.is_none())
        .find(|state| has_edited_copy(workspace, state))
        .map(|state| state.pack))
}

fn has_edited_copy(workspace: &Workspace, state: &Optimization) -> bool {
    let Some(staged) = &state.staged_pack else {
        return false;
    };
    let copy = workspace.root().join(&state.pack);
    pack::hash(&copy, &state.splits.task_ids()).is_ok_and(|hash| hash != staged.copy_hash)
}

/// Runs one attempt at each task. Returns the problems in the order of the tasks' ids.
fn try_agent(job: &Job, backend: &Backend, agent: &str, ids: &[String]) -> Result<Vec<Problem>> {
    let tasks: Vec<_> = ids.iter().map(String::as_str).collect();
    let logs = job.dir.join(agent);
    let batch = TrialBatch {
        tasks: &tasks,
        skill: None,
        log_dir: Some(&logs),
        scratch: &job.dir,
        stop: &job.stop,
    };
    let mut progress = Progress {
        total: Some(tasks.len()),
        ..Progress::at(agent)
    };
    let mut problems = BTreeMap::new();
    backend.run(&batch, &mut |attempt| {
        job.store
            .add_trials(&job.run, &[as_trial(agent, &attempt)])?;
        if let Some(problem) = problem_with(&attempt, agent) {
            problems.insert(attempt.task, problem);
        }
        progress.done += 1;
        job.report(progress.clone())
    })?;
    Ok(problems.into_values().collect())
}

/// What the attempt shows to be wrong with its task, if anything.
fn problem_with(attempt: &Attempt, agent: &str) -> Option<Problem> {
    let should_pass = agent == ORACLE;
    let output: String = attempt
        .trajectory
        .iter()
        .flat_map(|trajectory| [&trajectory.agent, &trajectory.verifier])
        .filter(|output| !output.is_empty())
        .map(|output| format!("\n{}", text::both_ends(output, 300)))
        .collect();
    let (cause, remedy) = match &attempt.grade {
        Grade::Rewards(rewards) if (Metric::HARD.score(rewards) >= 1.0) == should_pass => {
            return None;
        }
        Grade::Rewards(_) if should_pass => (
            format!("the oracle's solution fails{output}"),
            "Repair solution/solve.sh or the verifier.",
        ),
        Grade::Rewards(_) => (
            "it passes when the agent does nothing (nop)".to_owned(),
            "Make the verifier check the agent's work.",
        ),
        Grade::VerifierFault(cause) | Grade::Infrastructure { cause, .. } => (
            format!("with the {agent} agent, {cause}{output}"),
            "Make the verifier write a reward in every case.",
        ),
    };
    Some(Problem::new(
        ProblemCode::UnsoundTask,
        format!("{}: {cause}", attempt.task),
        remedy,
    ))
}

impl Reply for JobResult<PackCheck> {
    fn write(&self, page: &mut Page) {
        if self.status != RunStatus::Finished {
            write_unfinished(self, page);
            return;
        }
        let tasks = text::counted(self.result.tasks, "task");
        page.line(match self.result.problems.len() {
            0 => format!("sound: in {tasks}, the oracle passes each and nop fails each."),
            count => format!("unsound: {} in {tasks}.", text::counted(count, "problem")),
        });
        page.problems(&self.result.problems);
        page.warnings(&self.result.warnings);
    }

    fn exit(&self) -> Exit {
        match self.result.sound {
            Some(true) => Exit::Success,
            Some(false) => Exit::Failed,
            None => Exit::Undecided,
        }
    }
}
