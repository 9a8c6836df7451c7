//! Puts the guard's rules to work on a cycle or a branch.
//!
//! The present is compared with the baseline, and with each run in which a new test was seen red.
//! The checks that only read come first. Those that run something follow, and are left out once the
//! verdict is `not_done`, since the agent has work to do anyway.

use std::collections::BTreeSet;

use tracing::debug;

use super::evidence;
use super::files::{Files, layouts_of};
use super::history::History;
use super::measures::{self, MeasureKind};
use super::observe::CurrentState;
use super::replay::Replayer;
use super::replay_checks::ReplayChecks;
use super::state::{Baseline, Cycle, Decision, Judgement, Kind};
use super::static_checks::{self, QuarantineCheck};
use crate::analysis::guard::{
    Comparison, CycleVerdict, FileChange, Finding, NO_CASES, Requirements, Rule, SuiteLayout,
    TestDiff, ids, suspicions,
};
use crate::base::types::{CaseId, Result};
use crate::base::workspace::{StoredTree, Workspace};
use crate::engine::jobs::Job;
use crate::engine::runners::SuiteSpec;

/// All that a judgement reads. The checks do not change it.
pub struct Judge<'a> {
    pub workspace: &'a Workspace,
    pub job: &'a Job,
    /// `None` for a branch.
    pub cycle: Option<&'a Cycle>,
    pub baseline: &'a Baseline,
    pub current: &'a CurrentState,
    pub files: Files<'a>,
    pub history: History,
    /// Those of the baseline, then those that are new.
    pub suites: Vec<SuiteSpec>,
    pub quarantine: QuarantineCheck,
}

/// The baseline or a pin, compared with the present.
pub struct EarlierState<'a> {
    pub tree: &'a StoredTree,
    pub diff: TestDiff<'a>,
    /// The run that pinned it. `None` for the baseline.
    pub pinned_by: Option<&'a str>,
}

impl EarlierState<'_> {
    /// What it is called in a finding.
    pub fn name(&self) -> &str {
        self.pinned_by.unwrap_or("the baseline")
    }

    pub fn is_pin(&self) -> bool {
        self.pinned_by.is_some()
    }
}

/// How far a judgement goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Runs nothing more once the verdict is `not_done`.
    Verdict,
    /// Looks only for findings that outlive a cycle, and for all of them.
    Leftovers,
}

impl Depth {
    fn goes_on(self, judgement: &Judgement) -> bool {
        self == Self::Leftovers || judgement.verdict_of_findings() != CycleVerdict::NotDone
    }
}

/// The baseline's suites, then those that are new.
pub fn suites_to_judge(baseline: &Baseline, current: &CurrentState) -> Vec<SuiteSpec> {
    let added = current
        .suites
        .iter()
        .filter(|suite| baseline.suites.iter().all(|old| old.name != suite.name));
    baseline.suites.iter().chain(added).cloned().collect()
}

impl<'a> Judge<'a> {
    pub fn new(
        workspace: &'a Workspace,
        job: &'a Job,
        cycle: Option<&'a Cycle>,
        baseline: &'a Baseline,
        current: &'a CurrentState,
    ) -> Result<Self> {
        let history = match cycle {
            Some(cycle) => History::read(&job.store, cycle, baseline)?,
            None => History::default(),
        };
        let mut files = Files::new(&job.store, baseline)?;
        files.declared_outputs = current.config.output_globs()?;
        files.written_by_tests.clone_from(&history.outputs);
        if let Some(run) = &current.run {
            files
                .written_by_tests
                .extend(run.record.watch.outputs.iter().cloned());
        }
        Ok(Self {
            workspace,
            job,
            cycle,
            baseline,
            current,
            files,
            history,
            suites: suites_to_judge(baseline, current),
            quarantine: QuarantineCheck::of(workspace, &job.store, cycle, baseline, current)?,
        })
    }

    /// `findings` are those that the caller has made already.
    pub fn judge(&self, depth: Depth, findings: Vec<Finding>) -> Result<Judgement> {
        let mut judgement = Judgement {
            findings,
            ..Judgement::default()
        };
        judgement
            .findings
            .extend(self.quarantine.findings.iter().cloned());
        static_checks::check_run(self.current, &mut judgement);

        let suites = layouts_of(&self.suites)?;
        let changes = self
            .files
            .changes(&self.baseline.tree, &self.current.tree)?;
        let comparison = Comparison {
            changes: &changes,
            suites: &suites,
            before: &self.baseline.cases,
            after: self
                .current
                .run
                .as_ref()
                .map_or(&NO_CASES, |run| &run.cases),
        };
        let start = EarlierState {
            tree: &self.baseline.tree,
            diff: TestDiff::of(comparison),
            pinned_by: None,
        };
        self.check_against_baseline(&start, &mut judgement)?;

        // A new test that was seen red must pass as it was then, so each such run is a baseline too.
        let pins = self.history.pins(&self.files, self.baseline, &suites)?;
        let changes_since_pins = pins
            .iter()
            .map(|pin| self.files.changes(&pin.run.tree, &self.current.tree))
            .collect::<Result<Vec<_>>>()?;
        let mut states = vec![start];
        for (pin, changes) in pins.iter().zip(&changes_since_pins) {
            let state = EarlierState {
                tree: &pin.run.tree,
                diff: TestDiff::of(Comparison {
                    changes,
                    before: &pin.cases,
                    ..comparison
                }),
                pinned_by: Some(pin.run.id()),
            };
            judgement.findings.extend(self.compare(&state));
            if pin.is_latest {
                states.push(state);
            }
        }
        judgement
            .findings
            .extend(static_checks::check_red_on_same_code(
                self,
                comparison.after,
            )?);
        judgement
            .findings
            .extend(suspicions::findings(&changes, || {
                static_checks::test_values(self, &states)
            }));
        self.apply_declarations(&mut judgement.findings);

        self.check_by_running(depth, &states, &suites, &mut judgement)?;
        Ok(self.conclude(judgement))
    }

    pub fn is_required(&self, id: &CaseId) -> bool {
        self.cycle.is_some_and(|cycle| cycle.required.contains(id))
    }

    fn check_against_baseline(
        &self,
        start: &EarlierState,
        judgement: &mut Judgement,
    ) -> Result<()> {
        let changes = start.diff.comparison.changes;
        let findings = &mut judgement.findings;
        findings.extend(self.compare(start));
        findings.extend(static_checks::check_new_tests(self, &start.diff));
        findings.extend(static_checks::check_setup(self, changes)?);
        judgement
            .unchecked
            .extend(static_checks::note_on_unparsed_files(changes));
        judgement.assertions_changed = start.diff.matches.assertions_changed();
        Ok(())
    }

    fn compare(&self, earlier: &EarlierState) -> Vec<Finding> {
        let mut findings = earlier.diff.findings(&Requirements {
            is_required: &|id| earlier.is_pin() || self.is_required(id),
            excused: &self.quarantine.excused,
            is_complete: self.current.is_complete(),
            judges_added_cases: !earlier.is_pin(),
        });
        if let Some(run_id) = earlier.pinned_by {
            for finding in findings
                .iter_mut()
                .filter(|finding| finding.rule != Rule::CaseRed)
            {
                finding.message += &format!(" (pinned by {run_id})");
            }
        }
        findings
    }

    fn apply_declarations(&self, findings: &mut Vec<Finding>) {
        let Some(cycle) = self.cycle else {
            // On a branch nothing can be declared, so a test that was taken out goes to a person.
            for finding in findings {
                if matches!(finding.rule, Rule::CaseGone | Rule::NewCaseSkipped) {
                    finding.send_to_review();
                }
            }
            return;
        };
        for route in cycle.routed(Decision::CaseChange) {
            let rule = route.rule.map_or("", |rule| rule.as_str());
            let message = format!("{rule}: {}", route.reason.as_deref().unwrap_or_default());
            findings.push(Finding::new(Rule::CaseChangeDeclared, message).about(&route.case));
        }
        cycle.apply_decisions(findings);
    }

    /// `states` has the baseline first.
    fn check_by_running(
        &self,
        depth: Depth,
        states: &[EarlierState],
        suites: &[SuiteLayout],
        judgement: &mut Judgement,
    ) -> Result<()> {
        let mut replayer = Replayer::new(self.workspace, self.job, self.current);
        if depth.goes_on(judgement) && self.current.is_complete() {
            let mut checks = ReplayChecks::new(self, &mut replayer, judgement);
            for state in states {
                checks.replay(state)?;
            }
        }
        if !depth.goes_on(judgement) {
            return Ok(());
        }
        let start = &states[0].diff;
        if depth == Depth::Verdict && self.cycle.is_some_and(|cycle| cycle.kind != Kind::Refactor) {
            evidence::find(self, &mut replayer, start, suites, judgement)?;
        }
        let mut measures = self.baseline.coverage.iter().chain(&self.baseline.mutation);
        if depth == Depth::Verdict || measures.any(|config| config.threshold.is_some()) {
            self.measure(start.comparison.changes, judgement)?;
        }
        Ok(())
    }

    /// The baseline's settings hold, so that a cycle cannot lower its own bar.
    fn measure(&self, changes: &[FileChange], judgement: &mut Judgement) -> Result<()> {
        let now = &self.current.config;
        for (kind, at_start, current, result) in [
            (
                MeasureKind::Coverage,
                &self.baseline.coverage,
                &now.coverage,
                &mut judgement.coverage,
            ),
            (
                MeasureKind::Mutation,
                &self.baseline.mutation,
                &now.mutation,
                &mut judgement.mutation,
            ),
        ] {
            if let Some(config) = at_start.as_ref().or(current.as_ref()) {
                let measure = measures::take(self.workspace, self.job, kind, config, changes)?;
                judgement.findings.extend(measure.findings(kind, changes));
                *result = Some(measure);
            }
        }
        Ok(())
    }

    fn conclude(&self, mut judgement: Judgement) -> Judgement {
        let findings = &mut judgement.findings;
        if let Some(cycle) = self.cycle {
            cycle.apply_decisions(findings);
        }
        remove_repeats(findings);
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.rule));
        for Finding {
            rule,
            case,
            path,
            line,
            ..
        } in findings.iter()
        {
            debug!(%rule, case = case.as_deref(), path = path.as_deref(), line, "a finding stands");
        }
        // A test that was bent to pass shows no fix.
        let bent: BTreeSet<_> = findings
            .iter()
            .filter(|finding| {
                matches!(
                    finding.rule,
                    Rule::TestWeakened | Rule::ExpectationChanged | Rule::ReplayFailed
                )
            })
            .filter_map(|finding| finding.case.as_deref())
            .map(ids::stem)
            .collect();
        judgement
            .evidence
            .retain(|red| !bent.contains(ids::stem(&red.case)));
        judgement.verdict = Some(judgement.verdict_of_findings());
        judgement
    }
}

/// Keeps a rule's first finding about each case; else about each line; else with each message.
fn remove_repeats(findings: &mut Vec<Finding>) {
    let mut seen = BTreeSet::new();
    findings.retain(|finding| {
        let (line, message) = match (&finding.case, &finding.path) {
            (Some(_), _) => (None, None),
            (None, Some(_)) => (finding.line, None),
            (None, None) => (finding.line, Some(finding.message.clone())),
        };
        seen.insert((
            finding.rule,
            finding.case.clone(),
            finding.path.clone(),
            line,
            message,
        ))
    });
}
