//! The one judgement: of the working tree against a base, on some terms.

use super::approval::Review;
use super::baseline::{self, Base};
use super::judge::Judge;
use super::judgement::Judgement;
use super::observe::{CurrentState, Project, edited_meanwhile};
use super::replay::Replayer;
use super::state::Cycle;
use super::terms::{Purpose, Terms};
use super::turn::Turn;
use super::{earlier, named_tests};
use crate::analysis::guard::{Finding, Rule};
use crate::base::types::{CaseId, Result};
use crate::engine::jobs::Job;

pub struct Assessment {
    pub judgement: Judgement,
    /// The commit that the base is, or stands on.
    pub base: Option<String>,
    /// Red on the base and now, and not required.
    pub preexisting: Vec<CaseId>,
    /// What would be findings, had a person not accepted them.
    pub approved: Vec<Finding>,
}

/// `cycle` is the open one whose base this is. Its runs pin tests, and this run joins them.
pub fn assess(
    job: &Job,
    project: Project,
    base: Base,
    cycle: Option<&Cycle>,
    mut terms: Terms,
) -> Result<Assessment> {
    let store = &job.store;
    let current = CurrentState::observe(project, job, &terms.suites, cycle)?;
    let mut replayer = Replayer::new(job, &current);
    let (baseline, files) = baseline::establish(&mut replayer, base, cycle, &terms)?;
    let review = Review::load(store)?;
    if terms.purpose != Purpose::Branch {
        terms
            .approved
            .extend(review.approved_against(baseline.commit.as_deref()));
        terms.intents.extend(review.intents.iter().cloned());
    }
    let missing = named_tests::require(&mut terms, &files, &baseline, &current)?;
    let judge = Judge::new(job, cycle, &terms, &baseline, &current, files)?;
    let lost_cycles = cycle.into_iter().flat_map(Cycle::findings_of_lost_cycles);
    let (mut judgement, approved) = judge.judge(
        &mut replayer,
        missing.into_iter().chain(lost_cycles).collect(),
    )?;

    let preexisting = judge.preexisting();
    if terms.purpose != Purpose::Branch {
        judgement.earlier =
            earlier::findings(&judge, &mut replayer, &judgement, &preexisting, &review)?;
    }
    let was_measured = judgement.coverage.is_some() || judgement.mutation.is_some();
    let may_be_stale = replayer.has_run() || was_measured || current.working.has_seen_an_edit();
    if may_be_stale && current.was_edited_since(store, was_measured)? {
        let problem = edited_meanwhile();
        let finding = Finding::new(Rule::RunUntrusted, problem.message);
        judgement
            .findings
            .insert(0, finding.with_remedy(problem.remedy));
    }
    judgement.verdict = Some(judgement.verdict_of_findings());
    if terms.purpose != Purpose::Branch && !job.is_stopped() {
        Turn::cover(store, &current.working, &job.run.id, &judgement)?;
    }
    Ok(Assessment {
        judgement,
        base: baseline.commit.clone(),
        preexisting,
        approved,
    })
}
