//! optimize_check: proves a pack sound. The oracle, which runs each task's own solution, must pass
//! every task, and the nop agent, which does nothing, must fail every task.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::write_unfinished;
use crate::base::store::{NewRun, Store};
use crate::base::types::{Problem, ProblemCode, Result, RunKind, RunStatus, digest, text};
use crate::base::workspace::Workspace;
use crate::engine::jobs::{self, Job, JobResult, StartedJob};
use crate::engine::tool::{
    Availability, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset, operation,
};
use crate::loops::optimize::backend::Backend;
use crate::loops::optimize::config::{ConfigFile, DEFAULT_FILE};
use crate::loops::optimize::pack::{self, SOLUTION, Task};
use crate::loops::optimize::scores::{Attempt, Grade, Metric};
use crate::loops::optimize::soundness::{self, ORACLE};
use crate::loops::optimize::state::Optimization;
use crate::loops::optimize::trial_pool::as_trial;

pub fn tool() -> Tool {
    Tool {
        name: "optimize_check",
        description: "Prove a task pack sound: each task's solution passes, and doing nothing fails.",
        availability: Availability::In(Toolset::Optimize),
        effect: Effect::RunsCode,
        in_session: InSession::Allowed,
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
    if file.config.evals.is_some() {
        return Err(file.bad_key(
            "evals",
            "have no solutions to check",
            "`testloop optimize eval` shows which of them pass without the skill.",
        ));
    }
    let mut warnings = Vec::new();
    let pack = match edited_copy(workspace, &file)? {
        Some(copy) => {
            warnings.push(format!(
                "{copy} was checked: it is edited, and trials use it."
            ));
            workspace.root().join(copy)
        }
        None => file.pack()?,
    };
    let ids = pack::task_ids(workspace, &file, &pack)?;
    let tasks = Task::load_all(workspace, &pack, &ids)?;
    for task in &tasks {
        task.require(SOLUTION)?;
    }
    file.config.rollout.agent = ORACLE.to_owned();
    let oracle = Backend::new(workspace, &file, tasks, vec![pack])?;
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
        check(job, &oracle, record)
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

/// Probes each task anew, whatever is known of it.
fn check(job: &Job, backend: &Backend, mut record: PackCheck) -> Result<()> {
    let mut tasks = Vec::from_iter(backend.tasks());
    tasks.retain(|task| backend.lacks_for(task).is_none());
    let mut attempts = BTreeMap::new();
    let probes = soundness::probe(job, backend, &tasks, &job.dir, &mut |agent, attempt| {
        attempts.insert((attempt.task.clone(), agent), attempt.clone());
        job.store.add_trials(&job.run, &[as_trial(agent, attempt)])
    })?;
    if job.is_stopped() {
        return Ok(());
    }
    let problem = |cause, remedy| Problem::new(ProblemCode::UnsoundTask, cause, remedy);
    for ((id, agent), attempt) in &attempts {
        if let Grade::Infrastructure { cause, .. } = &attempt.grade {
            let cause = format!("{id}: with the {agent} agent, {cause}");
            record.problems.push(problem(cause, "Repair the set-up."));
        }
    }
    for task in backend.tasks() {
        let id = &task.id;
        let Some(flaw) = soundness::flaw_of(backend, task, probes.get(id), Metric::HARD) else {
            continue;
        };
        let attempt = flaw
            .agent
            .and_then(|agent| attempts.get(&(id.clone(), agent)));
        let cause = format!("{id}: {}", flaw.cause);
        if flaw.sets_aside {
            let output = attempt.map(output_of).unwrap_or_default();
            record.problems.push(problem(cause + &output, flaw.remedy));
        } else {
            record.warnings.push(format!("{cause}. {}", flaw.remedy));
        }
    }
    record.sound = Some(record.problems.is_empty());
    job.finish_with(&record)
}

fn output_of(attempt: &Attempt) -> String {
    let trajectories = attempt.trajectory.iter();
    trajectories
        .flat_map(|trajectory| [&trajectory.agent, &trajectory.verifier])
        .filter(|output| !output.is_empty())
        .map(|output| format!("\n{}", text::both_ends(output, 300)))
        .collect()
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
