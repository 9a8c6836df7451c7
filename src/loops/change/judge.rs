//! Puts the guard's rules to work on a change.
//!
//! The present is compared with the baseline, and with each run in which a new test was seen red.
//! The checks that only read come first. Those that run something follow, and are left out once the
//! verdict is `not_done`, since the agent has work to do anyway.

use super::baseline::{Baseline, reviews_behaviour_changes};
use super::behaviour::{ChangedTests, RunFacts};
use super::evidence;
use super::files::{Files, layouts_of};
use super::history::History;
use super::judgement::Judgement;
use super::measures::{self, MeasureKind};
use super::new_behaviour::failing_on_the_base;
use super::observe::CurrentState;
use super::proof;
use super::replay::Replayer;
use super::replay_checks::ReplayChecks;
use super::state::{Cycle, Decision};
use super::static_checks::{self, QuarantineCheck};
use super::terms::{Purpose, Terms};
use crate::analysis::guard::{
    Comparison, CycleVerdict, FileChange, Finding, Requirements, Rule, TestDiff, ids, suspicions,
};
use crate::base::types::{CaseId, Result, text};
use crate::base::workspace::Workspace;
use crate::engine::jobs::Job;
use crate::engine::runners::SuiteSpec;
use crate::engine::versions::Tree;

/// All that a judgement reads. The checks do not change it.
pub struct Judge<'a> {
    pub workspace: &'a Workspace,
    pub job: &'a Job,
    /// The open one whose base this is.
    pub cycle: Option<&'a Cycle>,
    pub terms: &'a Terms,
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
    pub tree: &'a Tree,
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
        job: &'a Job,
        cycle: Option<&'a Cycle>,
        terms: &'a Terms,
        baseline: &'a Baseline,
        current: &'a CurrentState,
        files: Files<'a>,
    ) -> Result<Self> {
        let workspace = current.workspace();
        let history = match cycle {
            Some(cycle) => History::of_cycle(&job.store, cycle, current)?,
            None if terms.purpose == Purpose::Check => {
                History::of_present_files(&job.store, current)?
            }
            None => History::default(),
        };
        Ok(Self {
            workspace,
            job,
            cycle,
            terms,
            baseline,
            current,
            files,
            history,
            suites: suites_to_judge(baseline, current),
            quarantine: QuarantineCheck::of(workspace, &job.store, cycle, baseline, current)?,
        })
    }

    /// `findings` are those that the caller has made already. Also returns those that a person approved.
    pub fn judge(
        &self,
        replayer: &mut Replayer,
        findings: Vec<Finding>,
    ) -> Result<(Judgement, Vec<Finding>)> {
        let mut judgement = Judgement {
            findings,
            unchecked: self.baseline.notes.clone(),
            ..Judgement::default()
        };
        if let Some(doubt) = self.baseline.doubts.first() {
            let message = format!("the base's results are not certain: {doubt}");
            judgement
                .findings
                .push(Finding::new(Rule::ReplayUnprovable, message));
        }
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
            after: self.current.cases(),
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
        let mut approved = self
            .terms
            .take_approved_as_they_are(&mut judgement.findings);
        self.check_by_running(replayer, &states, &mut judgement)?;
        approved.extend(self.terms.take_approved(&mut judgement.findings));
        judgement.conclude();
        Ok((judgement, approved))
    }

    pub fn is_required(&self, id: &CaseId) -> bool {
        self.terms.required.contains(id)
    }

    /// The stricter of the base's setting and the present one holds.
    pub fn reviews_behaviour_changes(&self) -> bool {
        self.baseline.reviews_behaviour_changes || reviews_behaviour_changes(&self.current.config)
    }

    /// The cases that were red on the base, are red now, and are not required.
    pub fn preexisting(&self) -> Vec<CaseId> {
        let now = self.current.cases();
        let is_still_red = |id: &&CaseId| now.get(*id).is_some_and(|now| now.outcome.is_red());
        let red = self.baseline.red_cases().map(|(id, _)| id);
        red.filter(is_still_red)
            .filter(|id| !self.is_required(id))
            .cloned()
            .collect()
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
        let elsewhere = start.diff.cases_for_other_platforms();
        if !elsewhere.is_empty() {
            judgement.unchecked.push(format!(
                "{}, for another platform",
                text::some_of(&elsewhere, 2)
            ));
        }
        let others = self
            .current
            .survey
            .suites
            .iter()
            .filter(|suite| self.suites.iter().all(|own| own.name != suite.name));
        judgement
            .unchecked
            .extend(others.map(|suite| format!("{} was not run", suite.name)));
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

    /// Leaves to a person what the agent declared, and what it had no means to declare.
    fn apply_declarations(&self, findings: &mut Vec<Finding>) {
        let declared: Vec<_> = self.terms.routed(Decision::CaseChange).collect();
        for route in &declared {
            let rule = route.rule.map_or("", |rule| rule.as_str());
            let message = format!("{rule}: {}", route.reason.as_deref().unwrap_or_default());
            findings.push(Finding::new(Rule::CaseChangeDeclared, message).about(&route.case));
        }
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.rule.is_an_absence())
        {
            let Some(case) = &finding.case else { continue };
            let goes_to_review = match (self.terms.purpose, finding.rule) {
                (Purpose::Branch, Rule::CaseGone)
                | (Purpose::Branch | Purpose::Check, Rule::NewCaseSkipped) => true,
                _ => declared
                    .iter()
                    .any(|route| ids::is_or_is_within(case, &route.case)),
            };
            let is_intended = self
                .terms
                .intents
                .iter()
                .any(|intent| intent.may_name(finding));
            if goes_to_review || is_intended {
                finding.send_to_review();
            } else if self.cycle.is_none() && finding.verdict == CycleVerdict::NotDone {
                finding.remedy = "Let the test run, and fix the code. If the user asked for this, name it in `intended`, for a review.".to_owned();
            }
        }
    }

    /// `states` has the baseline first.
    fn check_by_running(
        &self,
        replayer: &mut Replayer,
        states: &[EarlierState],
        judgement: &mut Judgement,
    ) -> Result<()> {
        let start = &states[0].diff;
        let goes_on =
            |judgement: &Judgement| judgement.verdict_of_findings() != CycleVerdict::NotDone;
        ChangedTests::of(self, start, &judgement.findings)?
            .soften_removals(&mut judgement.findings);
        let mut facts = RunFacts::default();
        if goes_on(judgement) && self.current.is_complete() {
            let mut checks = ReplayChecks::new(self, replayer, judgement);
            for state in states {
                checks.replay(state)?;
            }
            facts = checks.facts;
        }
        // The replay may have found more.
        let changed_tests = ChangedTests::of(self, start, &judgement.findings)?;
        if goes_on(judgement) {
            evidence::find(self, replayer, start, judgement)?;
            let declared = changed_tests.declared();
            facts.failing_on_the_base =
                failing_on_the_base(self, replayer, start.comparison.changes, &declared)?;
        }
        changed_tests.settle(&facts, judgement)?;
        if goes_on(judgement) {
            proof::prove(self, replayer, states, judgement)?;
        }
        if goes_on(judgement) {
            self.measure(start.comparison.changes, judgement)?;
        }
        Ok(())
    }

    /// The baseline's settings hold, so that a change cannot lower its own bar.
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
}
