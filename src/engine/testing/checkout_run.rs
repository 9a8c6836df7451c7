//! Runs a suite in a checkout, and says whether the checkout's code was what ran.

use std::path::Path;
use std::time::Duration;

use super::proof::{self, SuiteResults};
use crate::base::types::{Counts, Problem, ProblemCode, Purpose, Result, RunnerTrial, Trial};
use crate::engine::checkout::Checkout;
use crate::engine::jobs::Job;
use crate::engine::runners::{Guidance, Invocation, RunMode, Selection, Suite, Switches};

pub struct CheckoutRequest<'a> {
    /// As it is in the real project.
    pub suite: &'a Suite,
    pub selection: &'a Selection,
    /// Overrides the suite's own.
    pub timeout: Option<Duration>,
    pub switches: Switches,
    /// Names the log.
    pub step: &'a str,
}

#[derive(Debug, Default)]
pub struct CheckoutRun {
    /// First trials only. Empty when that version has no such suite.
    pub trials: Vec<Trial>,
    /// Why the trials may be incomplete.
    pub problems: Vec<Problem>,
    /// Those of `problems` that the runner itself reported, such as a failed build.
    pub runner_problems: Vec<Problem>,
    /// Why the code that ran may not be the checkout's.
    pub isolation_warnings: Vec<String>,
}

pub fn run_in_checkout(
    checkout: &Checkout,
    job: &Job,
    request: &CheckoutRequest,
) -> Result<CheckoutRun> {
    let folder = checkout.copy_of(&request.suite.folder);
    if !folder.is_dir() {
        return Ok(CheckoutRun::default());
    }
    checkout.link_dependencies(&request.suite.folder);
    let suite = moved_to(request.suite, &folder);
    let invocation = Invocation {
        workspace: &checkout.workspace,
        tree: &checkout.workspace.snapshot(),
        suite: &suite,
        selection: request.selection,
        guidance: Guidance::NONE,
        mode: RunMode::Whole,
        switches: request.switches,
        timeout: request.timeout.unwrap_or_else(|| suite.timeout()),
        stop: &job.stop,
        log: suite.log_path(&job.dir, request.step),
        checkout: Some(checkout),
    };
    let mut reported: Vec<RunnerTrial> = Vec::new();
    let outcome = match suite.runner.run(&invocation, &mut reported) {
        Err(problem) if problem.code == ProblemCode::RunnerMissing => {
            return Ok(CheckoutRun {
                problems: vec![problem.clone()],
                runner_problems: vec![problem],
                ..CheckoutRun::default()
            });
        }
        outcome => outcome?,
    };
    let trials: Vec<_> = reported
        .into_iter()
        .filter(|trial| trial.purpose == Purpose::First)
        .map(|trial| with_project_paths(trial.in_suite(&suite.name), checkout))
        .collect();
    let mut counts = Counts::default();
    for trial in &trials {
        counts.add(trial.outcome, 1);
    }
    let results = SuiteResults {
        fail_fast: request.switches.fail_fast,
        ..SuiteResults::of_counts(&suite.name, counts)
    };
    let mut isolation_warnings = checkout.warnings.clone();
    if let Some(file) = outcome.foreign_code.first() {
        isolation_warnings.push(format!(
            "today's {file} was loaded, as through an editable install"
        ));
    }
    Ok(CheckoutRun {
        problems: proof::problems(&outcome, &results),
        runner_problems: outcome.problems,
        isolation_warnings,
        trials,
    })
}

/// A failure that names the checkout's folder is worded as it would be in the project.
fn with_project_paths(mut trial: Trial, checkout: &Checkout) -> Trial {
    if let Some(failure) = &mut trial.failure {
        let [copy, project] = [checkout.root(), checkout.project.root()].map(Path::to_string_lossy);
        failure.message = failure.message.replace(&*copy, &project);
    }
    trial
}

/// A word of the command that leads out of the folder, to what the checkout lacks, keeps its target.
fn moved_to(suite: &Suite, folder: &Path) -> Suite {
    let command = suite.command.iter().map(|word| {
        if word.starts_with("../") && !folder.join(word).exists() {
            suite.folder.join(word).to_string_lossy().into_owned()
        } else {
            word.clone()
        }
    });
    Suite {
        folder: folder.to_owned(),
        command: command.collect(),
        ..suite.clone()
    }
}
