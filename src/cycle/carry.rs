//! Findings that outlive their cycle. Each is judged again from that cycle's own baseline, so it
//! goes when it is undone.

use super::finding::{CycleVerdict, Finding, Rule};
use super::guard::ids;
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
        let is_green = self
            .judgement
            .as_ref()
            .is_some_and(|it| it.verdict == Some(CycleVerdict::Green));
        let is_clean = self.standing != Standing::Discarded && is_green;
        let own = (!is_clean).then_some(self.number);
        self.inherited
            .iter()
            .copied()
            .chain(own)
            .filter(|_| !self.is_settled)
            .collect()
    }

    /// Whether a finding is this cycle's doing, and not that of later work.
    fn left(&self, finding: &Finding) -> bool {
        let is_required = finding.case.as_ref().is_some_and(|case| {
            self.required
                .iter()
                .any(|id| ids::stem(id) == ids::stem(case))
        });
        if self.standing == Standing::Closed {
            let mut own = self
                .judgement
                .iter()
                .flat_map(|judgement| &judgement.findings);
            return own.any(|own| {
                own.subject() == finding.subject() || own.is_about_the_case_of(finding)
            });
        }
        let is_setting =
            |path: &String| matches!(roles::by_name(path), Role::Harness | Role::Manifest);
        let has_any_cause = matches!(
            finding.rule,
            Rule::CaseBroken
                | Rule::PreexistingChanged
                | Rule::ReplayFailed
                | Rule::ReplayUnprovable
        );
        let is_in_its_files = has_any_cause
            || finding
                .path
                .as_ref()
                .is_none_or(|path| self.touched.contains(path));
        is_required
            || finding.rule == Rule::RedOnThisCode
            || !self.touched.is_empty() && is_in_its_files
            || self.touched.iter().any(is_setting)
    }

    /// Whether a finding of this cycle is merely the undoing of one that it came with.
    pub fn has_undone(&self, finding: &Finding, still_open: &[Finding]) -> bool {
        let is_alike = |other: &Finding| {
            other.is_about_the_case_of(finding)
                || other.case.is_none() && other.path == finding.path
        };
        let is_a_change = matches!(
            finding.rule,
            Rule::TestWeakened
                | Rule::ExpectationChanged
                | Rule::TestFileChanged
                | Rule::ReplayFailed
                | Rule::CommandChanged
        );
        is_a_change && self.came_with.iter().any(is_alike) && !still_open.iter().any(is_alike)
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
            false => Some(Present::observe(
                workspace,
                job,
                &baseline.chosen,
                (&baseline.tree, None),
            )?),
        };
        let judge = Judge::new(
            (workspace, job),
            Some(&cycle),
            &baseline,
            own_run.as_ref().unwrap_or(present),
        )?;
        let mut findings = judge.judge(Depth::Leftovers)?.findings;
        // What does not run to its end cannot show that nothing is missing.
        let is_unknown = findings
            .iter()
            .any(|finding| finding.rule == Rule::RunUntrusted);
        findings.retain(|it| it.rule.outlives_a_cycle() && cycle.left(it));
        open.extend((is_unknown || !findings.is_empty()).then_some(number));
        findings.retain(|it| carried.iter().all(|known| known.subject() != it.subject()));
        carried.extend(findings.into_iter().map(|it| Finding {
            carried_from: Some(cycle.id.clone()),
            ..it
        }));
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
    let kept = kept
        .iter()
        .map(|(number, baseline, sightings)| (*number, baseline, sightings));
    let mut trees = Vec::new();
    for (number, baseline, sightings) in kept.chain([(cycle.number, baseline, sightings)]) {
        store.save_document(&name_of(number), baseline)?;
        store.save_document(&name_of(number), sightings)?;
        trees.push(baseline.tree.clone());
        trees.extend(
            sightings
                .0
                .iter()
                .map(|sighting| sighting.tree(&Frozen::default())),
        );
    }
    Frozen::prune(store, &trees)
}
