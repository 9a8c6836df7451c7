//! Findings that outlive their cycle. Each is judged again from that cycle's own baseline, so it
//! goes when it is undone.

use super::finding::{CycleVerdict, Finding, Rule};
use super::guard::roles::{self, Role};
use super::judge::{Depth, Judge};
use super::observe::Present;
use super::state::{Baseline, Cycle, Sightings, Standing, name_of};
use crate::jobs::Job;
use crate::model::Result;
use crate::store::Store;
use crate::workspace::{Frozen, Workspace};

impl Cycle {
    /// The numbers of the cycles that the next one must look at.
    pub fn legacy(&self) -> Vec<u32> {
        let is_green =
            self.judgement.as_ref().is_some_and(|it| it.verdict == Some(CycleVerdict::Green));
        let is_clean =
            if self.standing == Standing::Discarded { self.touched.is_empty() } else { is_green };
        let own = (!is_clean).then_some(self.number);
        self.inherited.iter().copied().chain(own).filter(|_| !self.is_settled).collect()
    }

    /// Whether a finding is this cycle's doing, and not that of later work.
    fn left(&self, finding: &Finding) -> bool {
        if self.standing == Standing::Closed {
            let findings = self.judgement.iter().flat_map(|judgement| &judgement.findings);
            return findings.into_iter().any(|own| own.subject() == finding.subject());
        }
        let is_setting =
            |path: &String| matches!(roles::by_name(path), Role::Harness | Role::Manifest);
        matches!(finding.rule, Rule::ReplayFailed | Rule::ReplayUnprovable)
            || finding.path.as_ref().is_none_or(|path| self.touched.contains(path))
            || self.touched.iter().any(is_setting)
    }
}

/// Those of some ended cycles that still have open findings, and the findings.
pub fn open_findings(
    (workspace, job): (&Workspace, &Job),
    numbers: impl IntoIterator<Item = u32>,
    present: &Present,
) -> Result<(Vec<u32>, Vec<Finding>)> {
    let (mut open, mut carried) = (Vec::new(), Vec::<Finding>::new());
    for number in numbers {
        let cycle = Cycle::numbered(&job.store, number)?;
        let baseline = cycle.baseline(&job.store)?;
        let is_run = |name: &String| present.suites.iter().any(|suite| suite.name == *name);
        let own_run = match baseline.suites.iter().all(|suite| is_run(&suite.name)) {
            true => None,
            false => {
                Some(Present::observe(workspace, job, &baseline.chosen, (&baseline.tree, None))?)
            }
        };
        let judge = Judge::new(
            (workspace, job),
            Some(&cycle),
            &baseline,
            own_run.as_ref().unwrap_or(present),
        )?;
        let mut findings = judge.judge(Depth::Leftovers)?.findings;
        // What does not run to its end cannot show that nothing is missing.
        let is_unknown = findings.iter().any(|finding| finding.rule == Rule::RunUntrusted);
        findings.retain(|it| it.rule.outlives_a_cycle() && cycle.left(it));
        open.extend((is_unknown || !findings.is_empty()).then_some(number));
        findings.retain(|it| carried.iter().all(|known| known.subject() != it.subject()));
        carried.extend(
            findings.into_iter().map(|it| Finding { carried_from: Some(cycle.id.clone()), ..it }),
        );
    }
    Ok((open, carried))
}

/// Stores a new cycle's baseline, and removes those that no cycle needs any more.
pub fn forget_all_but(
    store: &Store,
    cycle: &Cycle,
    (baseline, sightings): (&Baseline, &Sightings),
) -> Result<()> {
    let mut kept = Vec::new();
    for number in &cycle.inherited {
        let earlier = Cycle::numbered(store, *number)?;
        kept.push((*number, earlier.baseline(store)?, earlier.sightings(store)?));
    }
    store.delete_documents::<Baseline>()?;
    store.delete_documents::<Sightings>()?;
    let kept = kept.iter().map(|(number, baseline, sightings)| (*number, baseline, sightings));
    let mut trees = Vec::new();
    for (number, baseline, sightings) in kept.chain([(cycle.number, baseline, sightings)]) {
        store.save_document(&name_of(number), baseline)?;
        store.save_document(&name_of(number), sightings)?;
        trees.push(baseline.tree.clone());
        trees.extend(sightings.0.iter().map(|sighting| sighting.tree(&Frozen::default())));
    }
    Frozen::prune(store, &trees)
}
