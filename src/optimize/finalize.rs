//! Scores the seed and the best skill on test, once, and ends the loop for good.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::bench::{self, Bench, Halt, Side};
use super::files::{REPORT, set_aside_unless};
use super::scores::{Metric, Results, Usage};
use super::state::{Optimization, Scores};
use super::{Open, final_report};
use crate::jobs::{self, Job, Ticket};
use crate::model::{Problem, Result, RunKind, word_enum};
use crate::stats::{Interval, paired};
use crate::store::{NewRun, Store};
use crate::workspace::{Workspace, replace_file};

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

impl Open<'_> {
    pub fn start_finalize(mut self) -> Result<(Store, Ticket)> {
        if let Some(run_id) = &self.state.final_run {
            return Ok((self.store, Ticket::to_watch(run_id)));
        }
        let key = format!("{} finalize", self.state.id);
        self.refuse_if_busy(Some(&key))?;
        let (backend, _) = self.prepare()?;
        if self
            .pending_for_skill_on_disk()?
            .is_some_and(|index| self.state.measurements[index].action.keeps())
        {
            let cause = "the skill on disk passed the gate, and finalizing now would drop it";
            return Err(Problem::new("step-pending", cause, "Call log_step first."));
        }
        if self.state.steps.is_empty() {
            let remedy =
                "Call run_rollout on selection, then log_step. Test can be scored only once.";
            return Err(Problem::new(
                "no-baseline",
                "no step has been logged",
                remedy,
            ));
        }
        self.abandon_pending()?;
        self.save()?;
        let record = Finalized {
            name: self.state.name.clone(),
            ..Finalized::default()
        };
        let new = NewRun {
            kind: RunKind::Finalize,
            request_key: &key,
            record: &record.clone(),
        };
        let (workspace, state) = (self.workspace.clone(), self.state.clone());
        let work = move |job: &Job| match finalize(job, &workspace, &state, &backend, record) {
            Err(Halt::Failed(problem)) => Err(problem),
            _ => Ok(()),
        };
        let ticket = jobs::start(self.workspace, &self.store, &new, work)?;
        Ok((self.store, ticket))
    }
}

fn finalize(
    job: &Job,
    workspace: &Workspace,
    state: &Optimization,
    backend: &Backend,
    mut record: Finalized,
) -> Result<(), Halt> {
    let mut bench = Bench::new(job, state, backend, &state.splits.test);
    // The budget is the loop's. Without this comparison, all that it bought would be unproven.
    bench.max_cost_usd = None;
    let samples = state.limits.test_samples;
    let [seed, best] =
        [&state.seed, state.incumbent()].map(|skill| Side::new(state, "test", skill));
    bench.fill(&[&seed, &best], samples, "test")?;
    let [seed_results, best_results] = [
        bench.results(&seed, samples)?,
        bench.results(&best, samples)?,
    ];
    record.problems = bench.problems();
    (record.trials, record.errored) = (best_results.trials(), best_results.errored());
    let pairs = best_results.against(&seed_results, state.metric);
    let difference = paired::difference(&pairs);
    if bench.lacks_trials(&seed)
        || bench.lacks_trials(&best)
        || difference.is_none() && !state.splits.test.is_empty()
    {
        let remedy = "Repair that, then finalize again. Graded trials are kept, and stay unseen.";
        record.problems.push(Problem::new(
            "no-verdict",
            "errors left too few test trials to compare",
            remedy,
        ));
        return Ok(job.finish_with(&record)?);
    }

    let mut open = Open::named(workspace, &state.name)?;
    let (trials, usage) = bench::spent(&job.store, state)?;
    let path = open.folder().join(REPORT);
    record = Finalized {
        recommendation: Some(recommend(state.seed != *state.incumbent(), difference)),
        seed_score: seed_results.score(state.metric),
        best_score: best_results.score(state.metric),
        difference,
        scores: Scores {
            hard: best_results.score(Metric::HARD),
            soft: best_results.score(Metric::SOFT),
        },
        usage,
        caveats: caveats(&open, backend, &seed_results, &best_results)?,
        report: Some(workspace.display(&path)),
        ..record
    };
    let report = final_report::write(&open, &record, [&seed_results, &best_results], trials)?;
    set_aside_unless(&path, |present| present == report.as_bytes())?;
    open.state.final_run = Some(job.run.id.clone());
    open.state.report = Some(report);
    job.store.atomically(|| {
        job.store.save_document(&state.name, &open.state)?;
        job.finish_with(&record)?;
        // Inside the transaction, so that whoever sees the run finished finds the report.
        replace_file(
            &path,
            open.state.report.as_deref().unwrap_or_default().as_bytes(),
        )
    })?;
    Ok(())
}

fn recommend(has_changed: bool, difference: Option<Interval>) -> Recommendation {
    match difference {
        _ if !has_changed => Recommendation::Discard,
        Some(difference) if difference.low > 0.0 => Recommendation::Ship,
        Some(difference) if difference.estimate < -1e-9 => Recommendation::Discard,
        _ => Recommendation::Iterate,
    }
}

fn caveats(open: &Open, backend: &Backend, seed: &Results, best: &Results) -> Result<Vec<String>> {
    let state = &open.state;
    let provisional = state
        .steps
        .iter()
        .filter(|step| step.action == super::Action::Accept)
        .count();
    let errored = seed.errored() + best.errored();
    let caveats = [
        (
            state.seed == *state.incumbent(),
            "No edit was kept, so the best skill is the seed.".to_owned(),
        ),
        (
            true,
            format!(
                "The interval covers noise between attempts at the test tasks ({}), not other tasks.",
                state.splits.test.len()
            ),
        ),
        (
            provisional > 0,
            format!("Kept edits that were only provisional: {provisional}."),
        ),
        (
            errored > 0,
            format!(
                "Test trials that errored: {errored}. The difference counts the best skill's as 0, and leaves out tasks with no score for the seed."
            ),
        ),
        (
            !backend.is_isolated(),
            "Trials were not isolated: the agent could have read the tests.".to_owned(),
        ),
        (
            state.segments.len() > 1,
            "The pack or the rollout config changed during the loop.".to_owned(),
        ),
        (
            open.read_skill_folder()?.manifest() != *state.incumbent(),
            format!(
                "{} holds edits that were not kept. The best skill is the last one in skillopt.snapshots.",
                state.skill_folder
            ),
        ),
        (
            state.staged_skill.is_some(),
            format!(
                "testloop did not write to the source skill. To use the result, copy the files of {}.",
                state.skill_folder
            ),
        ),
    ];
    let caveats = caveats
        .into_iter()
        .filter_map(|(applies, caveat)| applies.then_some(caveat));
    Ok(caveats.chain(open.source_drift()).collect())
}
