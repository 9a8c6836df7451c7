//! The job that scores the seed and the best skill on test, once, and ends the loop for good.
//!
//! Selection scores flatter the best skill, since it was chosen by them. No edit was chosen by the
//! test tasks, so the recommendation rests on those alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::acceptance::Action;
use super::backend::Backend;
use super::comparison::{self, Comparison, Plan};
use super::files::{REPORT, set_aside_unless};
use super::final_report;
use super::locked::LockedOptimization;
use super::scores::Usage;
use super::soundness;
use super::splits::Split;
use super::state::{Optimization, Scores};
use super::trial_pool::{self, Account, Halt, Side, TrialPool};
use crate::analysis::stats::Interval;
use crate::base::types::{Problem, ProblemCode, Result, word_enum};
use crate::base::workspace::{Workspace, replace_file};
use crate::engine::jobs::Job;

word_enum!(Recommendation {
    /// The whole interval is above zero.
    Ship = "ship",
    /// The data do not show a gain or a loss.
    Iterate = "iterate",
    /// No edit was kept, or the best skill scored below the seed.
    Discard = "discard",
});

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Finalized {
    pub name: String,
    /// Null until it has finished.
    pub recommendation: Option<Recommendation>,
    /// Test scores under the gate's metric.
    pub seed_score: Option<f64>,
    pub best_score: Option<f64>,
    /// Best less seed, paired by task.
    pub difference: Option<Interval>,
    /// The best skill's, on test.
    #[serde(flatten)]
    pub scores: Scores,
    pub trials: usize,
    pub errored: usize,
    /// Of the whole optimization.
    #[serde(flatten)]
    pub usage: Usage,
    pub caveats: Vec<String>,
    pub problems: Vec<Problem>,
    /// The path of skillopt.report.md.
    pub report: Option<String>,
}

pub fn run(
    job: &Job,
    workspace: &Workspace,
    state: &Optimization,
    backend: &Backend,
    mut record: Finalized,
) -> Result<(), Halt> {
    let Some(usable) = soundness::usable_tasks(job, backend, state, Split::Test)? else {
        return Err(Halt::Stopped);
    };
    // The budget is the loop's. Without this comparison, all that it bought would be unproven.
    let account = Account {
        max_cost_usd: None,
        ..Account::of(state)
    };
    let mut pool = TrialPool::new(job, account, backend, &usable.tasks);
    let has_changed = state.seed != *state.incumbent();
    let plan = Plan {
        metric: state.metric,
        samples: state.limits.test_samples,
        min_gain: state.limits.min_gain.filter(|_| has_changed),
    };
    let seed = Side::new(state, "test", &state.seed);
    let best = Side::new(state, "test", state.incumbent());
    let compared = comparison::compare(&mut pool, [&best, &seed], &plan, "test")?;
    record.problems = pool.problems();
    record.trials = compared.new.trials();
    record.errored = compared.new.errored();
    if compared.is_incomplete {
        let remedy = "Repair that, then finalize again. Graded trials are kept, and stay unseen.";
        record.problems.push(Problem::new(
            ProblemCode::NoVerdict,
            "errors left too few test trials to compare",
            remedy,
        ));
        return Ok(job.finish_with(&record)?);
    }

    let mut doubts = usable.warnings;
    doubts.extend(pool.mishaps(&seed, "of the seed")?);
    if has_changed {
        doubts.extend(pool.mishaps(&best, "of the best skill")?);
    }
    let optimization = LockedOptimization::named(workspace, &state.name)?;
    let (trials, usage) = trial_pool::spent(&job.store, &state.id)?;
    let path = optimization.folder().join(REPORT);
    record = Finalized {
        recommendation: Some(recommend(has_changed, compared.difference)),
        seed_score: compared.old.score(state.metric),
        best_score: compared.new.score(state.metric),
        difference: compared.difference,
        scores: compared.new.scores(),
        usage,
        caveats: [doubts, caveats(&optimization, backend, &compared)?].concat(),
        report: Some(workspace.display(&path)),
        ..record
    };
    let report = final_report::render(&optimization, &record, &compared, trials)?;
    Ok(store_result(job, optimization, &record, &report)?)
}

/// Ends the run, marks the optimization as finalized and writes its report, as one step.
fn store_result(
    job: &Job,
    mut optimization: LockedOptimization,
    record: &Finalized,
    report: &str,
) -> Result<()> {
    let path = optimization.folder().join(REPORT);
    set_aside_unless(&path, |present| present == report.as_bytes())?;
    optimization.state.final_run = Some(job.run.id.clone());
    optimization.state.report = Some(report.to_owned());
    job.store.atomically(|| {
        job.store
            .save_document(&optimization.state.name, &optimization.state)?;
        job.finish_with(record)?;
        // Inside the transaction, so that whoever sees the run finished finds the report.
        replace_file(&path, report.as_bytes())
    })
}

fn recommend(has_changed: bool, difference: Option<Interval>) -> Recommendation {
    match difference {
        _ if !has_changed => Recommendation::Discard,
        Some(difference) if difference.low > 0.0 => Recommendation::Ship,
        Some(difference) if difference.estimate < -1e-9 => Recommendation::Discard,
        _ => Recommendation::Iterate,
    }
}

fn caveats(
    optimization: &LockedOptimization,
    backend: &Backend,
    compared: &Comparison,
) -> Result<Vec<String>> {
    let state = &optimization.state;
    let errored = compared.old.errored() + compared.new.errored();
    let mut caveats = Vec::new();
    if state.seed == *state.incumbent() {
        caveats.push("No edit was kept, so the best skill is the seed.".to_owned());
    }
    caveats.push(format!(
        "The interval covers noise between attempts at the test tasks ({}), not other tasks.",
        compared.new.0.len()
    ));
    let provisional = state
        .steps
        .iter()
        .filter(|step| step.action == Action::Accept)
        .count();
    if provisional > 0 {
        caveats.push(format!(
            "Kept edits that were only provisional: {provisional}."
        ));
    }
    if errored > 0 {
        caveats.push(format!(
            "Test trials that errored: {errored}. The difference counts the best skill's as 0, and \
            leaves out tasks with no score for the seed."
        ));
    }
    if !backend.is_isolated() {
        caveats.push("Trials were not isolated: the agent could have read the tests.".to_owned());
    }
    if state.segments.len() > 1 {
        caveats.push("The pack or the rollout config changed during the loop.".to_owned());
    }
    if optimization.read_skill_folder()?.manifest() != *state.incumbent() {
        caveats.push(format!(
            "{} holds edits that were not kept. The best skill is the last one in \
            skillopt.snapshots.",
            state.skill_folder
        ));
    }
    if state.staged_skill.is_some() {
        caveats.push(format!(
            "testloop did not write to the source skill. To use the result, copy the files of {}.",
            state.skill_folder
        ));
    }
    caveats.extend(optimization.source_drift());
    Ok(caveats)
}
