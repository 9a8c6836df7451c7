//! Proves a pack sound: the oracle passes each task, and doing nothing fails it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::{Backend, Order};
use super::bench::as_trial;
use super::config::{ConfigFile, DEFAULT_FILE};
use super::init::pack_ids;
use super::pack::{SOLUTION, Task};
use super::scores::{Grade, Metric};
use super::state::Optimization;
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Progress, Result, RunKind, digest, text};
use crate::store::{NewRun, Store};
use crate::workspace::Workspace;

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PackCheck {
    /// Null until it has finished.
    pub sound: Option<bool>,
    pub tasks: usize,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

pub fn start_check(workspace: &Workspace, config: Option<&str>) -> Result<(Store, Ticket)> {
    let mut file = ConfigFile::load(workspace, config.unwrap_or(DEFAULT_FILE))?;
    let copy = edited_copy(workspace, &file)?;
    let note = copy
        .iter()
        .map(|copy| format!("{copy} was checked: it is edited, and trials use it."));
    let pack = match &copy {
        Some(copy) => workspace.root().join(copy),
        None => file.existing("taskPack", &file.config.task_pack)?,
    };
    let ids = pack_ids(&file, &pack)?;
    let tasks = ids
        .iter()
        .map(|id| Task::load(workspace, &pack, id))
        .collect::<Result<Vec<_>>>()?;
    tasks.iter().try_for_each(|task| task.require(SOLUTION))?;
    let mut backend_for = |agent: &str| {
        agent.clone_into(&mut file.config.rollout.agent);
        Backend::new(workspace, &file, tasks.clone(), vec![pack.clone()])
    };
    let (oracle, nop) = (backend_for("oracle")?, backend_for("nop")?);
    let warnings = note.chain(oracle.warnings()).collect();
    let record = PackCheck {
        tasks: ids.len(),
        warnings,
        ..PackCheck::default()
    };
    let store = Store::open(&workspace.state_dir())?;
    let new = NewRun {
        kind: RunKind::PackCheck,
        request_key: &digest(["check", &oracle.setting()?]),
        record: &record.clone(),
    };
    let ticket = jobs::start(workspace, &store, &new, move |job| {
        let mut problems = try_agent(job, &oracle, &ids, true)?;
        problems.extend(try_agent(job, &nop, &ids, false)?);
        match job.stop.reason() {
            Some(_) => Ok(()),
            None => job.finish_with(&PackCheck {
                sound: Some(problems.is_empty()),
                problems,
                ..record
            }),
        }
    })?;
    Ok((store, ticket))
}

/// An open optimization's copy of the pack, if that no longer follows its source.
fn edited_copy(workspace: &Workspace, file: &ConfigFile) -> Result<Option<String>> {
    let known: Vec<Optimization> = Store::open_to_read(&workspace.state_dir())?.documents()?;
    let is_edited = |state: &Optimization| {
        let ids: Vec<_> = state.splits.all().map(|(_, id)| id.clone()).collect();
        state.staged_pack.as_ref().is_some_and(|staged| {
            super::pack::hash(&workspace.root().join(&state.pack), &ids)
                .is_ok_and(|hash| hash != staged.copy_hash)
        })
    };
    let mut open = known
        .into_iter()
        .filter(|it| it.config == file.name && it.final_run.is_none());
    Ok(open.find(is_edited).map(|state| state.pack))
}

fn try_agent(
    job: &Job,
    backend: &Backend,
    ids: &[String],
    should_pass: bool,
) -> Result<Vec<Problem>> {
    let agent = if should_pass { "oracle" } else { "nop" };
    let tasks: Vec<_> = ids.iter().map(String::as_str).collect();
    let logs = job.dir.join(agent);
    let mut progress = Progress {
        total: Some(tasks.len()),
        ..Progress::at(agent)
    };
    let mut problems = BTreeMap::new();
    backend.run(
        &Order {
            tasks: &tasks,
            skill: None,
            keep_in: Some(&logs),
            scratch: &job.dir,
            stop: &job.stop,
        },
        &mut |attempt| {
            job.store
                .add_trials(&job.run, &[as_trial(agent, &attempt)])?;
            let output = attempt
                .trajectory
                .iter()
                .flat_map(|trajectory| [&trajectory.agent, &trajectory.verifier]);
            let output: String = output
                .filter(|text| !text.is_empty())
                .map(|output| format!("\n{}", text::both_ends(output, 300)))
                .collect();
            let fault = match &attempt.grade {
                Grade::Rewards(rewards) if (Metric::HARD.score(rewards) >= 1.0) == should_pass => {
                    None
                }
                Grade::Rewards(_) if should_pass => Some((
                    format!("the oracle's solution fails{output}"),
                    "Repair solution/solve.sh or the verifier.",
                )),
                Grade::Rewards(_) => Some((
                    "it passes when the agent does nothing (nop)".to_owned(),
                    "Make the verifier check the agent's work.",
                )),
                Grade::VerifierFault(cause) | Grade::Infrastructure { cause, .. } => Some((
                    format!("with the {agent} agent, {cause}{output}"),
                    "Make the verifier write a reward in every case.",
                )),
            };
            let problem = |(cause, remedy)| {
                Problem::new("unsound-task", format!("{}: {cause}", attempt.task), remedy)
            };
            problems.extend(fault.map(|fault| (attempt.task.clone(), problem(fault))));
            progress.done += 1;
            job.report(progress.clone())
        },
    )?;
    Ok(problems.into_values().collect())
}
