//! Runs a suite in a scratch copy of the project, and says whether the copy's code was what ran.

use std::time::Duration;

use super::proof::{self, Observed};
use crate::jobs::Job;
use crate::model::{Counts, Problem, Purpose, Result, Trial, case_id};
use crate::runners::{Focus, Selection, Start, Suite};
use crate::workspace::{Scratch, Workspace};

#[derive(Debug, Default)]
pub struct Visit {
    /// First trials, with full ids.
    pub trials: Vec<Trial>,
    /// Why the trials may be incomplete.
    pub problems: Vec<Problem>,
    /// Why the code that ran may not be the copy's.
    pub doubts: Vec<String>,
}

/// `suite` is as in the real project. `step` names the log.
pub fn visit(
    (project, scratch): (&Workspace, &Scratch),
    job: &Job,
    (suite, selection): (&Suite, &Selection),
    timeout: Option<Duration>,
    step: &str,
) -> Result<Visit> {
    let folder = scratch
        .workspace
        .root()
        .join(project.relative(&suite.folder).unwrap_or_default());
    if !folder.is_dir() {
        return Ok(Visit::default());
    }
    scratch.lend_packages(project, &suite.folder);
    let is_left_behind = |word: &str| word.starts_with("../") && !folder.join(word).exists();
    let command = suite.command.iter().map(|word| match is_left_behind(word) {
        true => suite.folder.join(word).to_string_lossy().into_owned(),
        false => word.clone(),
    });
    let there = Suite {
        folder: folder.components().collect(),
        command: command.collect(),
        ..suite.clone()
    };
    let start = Start {
        workspace: &scratch.workspace,
        tree: &scratch.workspace.snapshot(),
        suite: &there,
        selection,
        focus: Focus::Whole,
        timeout: timeout.unwrap_or_else(|| suite.timeout()),
        stop: &job.stop,
        log: job
            .dir
            .join(format!("{}.{step}.log", suite.name.replace('/', "+"))),
        original_root: Some(project.root()),
    };
    let mut trials = Vec::new();
    let closing = match suite.runner.run(&start, &mut trials) {
        Err(problem) if problem.code == "runner-missing" => {
            return Ok(Visit {
                problems: vec![problem],
                ..Visit::default()
            });
        }
        closing => closing?,
    };
    trials.retain(|trial| trial.purpose == Purpose::First);
    let mut counts = Counts::default();
    for trial in &mut trials {
        trial.case = case_id(&suite.name, &trial.case);
        counts.add(trial.outcome, 1);
    }
    let observed = Observed {
        suite: &suite.name,
        counts,
        has_culprit: false,
        missing: &[],
    };
    let foreign = closing.foreign_code.first();
    let foreign =
        foreign.map(|file| format!("today's {file} was loaded, as through an editable install"));
    Ok(Visit {
        problems: proof::problems(&closing, &observed),
        doubts: scratch.doubts.iter().cloned().chain(foreign).collect(),
        trials,
    })
}
