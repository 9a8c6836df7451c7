//! Puts the guard's rules to work: compares the present with the baseline, and with each moment
//! at which a new test was seen red.

use std::collections::BTreeSet;

use super::files::Files;
use super::finding::{CycleVerdict, Finding, Rule};
use super::guard::outcomes::{self, Demands, Fates};
use super::guard::pairs::Pairs;
use super::guard::suspicions::Edit;
use super::guard::{Cases, Comparison, ids, weakening};
use super::history::History;
use super::observe::Present;
use super::state::{Baseline, Cycle, Decision, Judgement, Kind};
use crate::execution::quarantine::Quarantine;
use crate::jobs::Job;
use crate::model::{Result, is_within};
use crate::runners::SuiteSpec;
use crate::workspace::{Frozen, Workspace};

pub struct Judge<'a> {
    pub workspace: &'a Workspace,
    pub job: &'a Job,
    /// `None` for a branch.
    pub cycle: Option<&'a Cycle>,
    pub baseline: &'a Baseline,
    pub present: &'a Present,
    pub files: Files<'a>,
    pub history: History,
    /// Those of the baseline, then those that are new.
    pub suites: Vec<SuiteSpec>,
    /// The entries that were not typed in.
    pub quarantine: Quarantine,
    pub excused: BTreeSet<String>,
    pub judgement: Judgement,
}

/// An earlier state of the project, compared with the present.
pub struct Reference<'a> {
    pub tree: &'a Frozen,
    pub comparison: Comparison<'a>,
    pub pairs: Pairs<'a>,
    pub fates: Fates<'a>,
    /// What it is called in a finding.
    pub name: String,
    pub is_pin: bool,
}

/// How far a judgement goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Runs nothing more once the verdict is `not_done`.
    Verdict,
    /// Looks only for findings that outlive a cycle, and for all of them.
    Leftovers,
}

impl<'a> Judge<'a> {
    pub fn new(
        (workspace, job): (&'a Workspace, &'a Job),
        cycle: Option<&'a Cycle>,
        baseline: &'a Baseline,
        present: &'a Present,
    ) -> Result<Self> {
        let history = cycle.map_or(Ok(History::default()), |it| {
            History::read(&job.store, it, baseline)
        })?;
        let mut written = history.written();
        written.extend(
            present
                .run
                .iter()
                .flat_map(|run| run.record.written.clone()),
        );
        let (mut files, declared) = (
            Files::new(&job.store, baseline),
            present.config.output_globs()?,
        );
        files.outputs = Box::new(move |path| written.contains(path) || declared.is_match(path));
        let is_new = |suite: &&SuiteSpec| baseline.suites.iter().all(|old| old.name != suite.name);
        let suites = baseline
            .suites
            .iter()
            .chain(present.suites.iter().filter(is_new))
            .cloned()
            .collect();
        let (quarantine, excused, judgement) = Default::default();
        Ok(Self {
            workspace,
            job,
            cycle,
            baseline,
            present,
            files,
            history,
            suites,
            quarantine,
            excused,
            judgement,
        })
    }

    pub fn judge(mut self, depth: Depth) -> Result<Judgement> {
        let (baseline, present, nothing) = (self.baseline, self.present, Cases::new());
        let after = present.run.as_ref().map_or(&nothing, |run| &run.cases);
        self.check_quarantine()?;
        self.check_run();
        let (changes, suites) = (
            self.files.changes(&baseline.tree, &present.tree)?,
            self.suites.clone(),
        );
        let comparison = Comparison {
            changes: &changes,
            suites: &suites,
            before: &baseline.cases,
            after,
        };
        let start = self.compare(&baseline.tree, comparison, "the baseline".to_owned(), false);
        self.check_additions(&start);
        self.check_setup(&changes);
        self.check_hidden_code(&changes);

        let pins = self.history.pins(&self.files, baseline, &suites)?;
        let pin_changes = pins
            .iter()
            .map(|pin| self.files.changes(&pin.tree, &present.tree));
        let pin_changes = pin_changes.collect::<Result<Vec<_>>>()?;
        let mut replays = vec![start];
        for (pin, changes) in pins.iter().zip(&pin_changes) {
            let comparison = Comparison {
                changes,
                before: &pin.cases,
                ..comparison
            };
            let reference = self.compare(&pin.tree, comparison, pin.run_id.clone(), true);
            replays.extend(pin.is_latest.then_some(reference));
        }
        self.check_washed_reds(after)?;
        let suspicions = Edit::of(&changes).suspicions(|| self.values_of_tests(&replays));
        self.judgement.findings.extend(suspicions);
        self.apply_declarations();

        let goes_on =
            |judge: &Self| depth == Depth::Leftovers || judge.verdict() != CycleVerdict::NotDone;
        if goes_on(&self) && self.is_complete() {
            replays
                .iter()
                .try_for_each(|reference| self.replay(reference))?;
        }
        if depth == Depth::Verdict && goes_on(&self) {
            if self.cycle.is_some_and(|cycle| cycle.kind != Kind::Refactor) {
                self.find_evidence(&replays[0])?;
            }
            self.measure(&changes)?;
        } else if depth == Depth::Leftovers
            && baseline
                .coverage
                .iter()
                .chain(&baseline.mutation)
                .any(|it| it.threshold.is_some())
        {
            self.measure(&changes)?;
        }
        Ok(self.conclude())
    }

    pub fn verdict(&self) -> CycleVerdict {
        self.judgement.verdict_of_findings()
    }

    pub fn found(&mut self, finding: Finding) {
        self.judgement.findings.push(finding);
    }

    pub fn is_required(&self, id: &str) -> bool {
        self.cycle.is_some_and(|cycle| cycle.required.contains(id))
    }

    fn is_complete(&self) -> bool {
        self.present
            .run
            .as_ref()
            .is_none_or(|run| run.record.suites.iter().all(|it| it.complete))
    }

    fn compare<'r>(
        &mut self,
        tree: &'r Frozen,
        comparison: Comparison<'r>,
        name: String,
        is_pin: bool,
    ) -> Reference<'r> {
        let pairs = Pairs::of(&comparison);
        let losses = weakening::losses(&comparison, &pairs);
        let weakened = losses
            .iter()
            .flat_map(|(_, cases)| cases.iter().copied())
            .collect();
        let fates = Fates::of(&comparison, &pairs, &weakened);
        let is_required = |id: &str| is_pin || self.is_required(id);
        let demands = Demands {
            is_required: &is_required,
            excused: &self.excused,
            is_complete: self.is_complete(),
        };
        let mut findings = outcomes::of_earlier(&comparison, &pairs, &fates, &demands);
        if !is_pin {
            findings.extend(outcomes::of_added(&comparison, &pairs, &fates, &demands));
        }
        // Where the runner saw a skip or a loss, the parser's account of it is no news.
        let absent = findings.iter().filter(|it| it.rule.is_an_absence());
        let absent: BTreeSet<_> = absent
            .filter_map(|it| Some(ids::stem(it.case.as_ref()?).to_owned()))
            .collect();
        let losses = losses.into_iter().map(|(finding, _)| finding);
        findings
            .extend(losses.filter(|it| it.case.as_ref().is_none_or(|case| !absent.contains(case))));
        findings.extend(weakening::unparsed_losses(comparison.changes));
        for mut finding in findings {
            if is_pin && finding.rule != Rule::CaseRed {
                finding.message += &format!(" (pinned by {name})");
            }
            self.found(finding);
        }
        Reference {
            tree,
            comparison,
            pairs,
            fates,
            name,
            is_pin,
        }
    }

    fn apply_declarations(&mut self) {
        let Some(cycle) = self.cycle else {
            let is_for_a_person =
                |it: &&mut Finding| matches!(it.rule, Rule::CaseGone | Rule::NewCaseSkipped);
            return self
                .judgement
                .findings
                .iter_mut()
                .filter(is_for_a_person)
                .for_each(Finding::send_to_review);
        };
        for route in cycle.routed(Decision::CaseChange) {
            let rule = route.rule.map_or("", |rule| rule.as_str());
            let message = format!("{rule}: {}", route.reason.as_deref().unwrap_or_default());
            self.found(Finding::new(Rule::CaseChangeDeclared, message).about(&route.case));
        }
        cycle.excuse(&mut self.judgement.findings);
    }

    fn conclude(mut self) -> Judgement {
        let findings = &mut self.judgement.findings;
        self.cycle.iter().for_each(|cycle| cycle.excuse(findings));
        let mut seen = BTreeSet::new();
        findings.retain(|it| {
            seen.insert((
                it.rule,
                it.case.clone(),
                it.path.clone(),
                it.line.filter(|_| it.case.is_none()),
                it.path
                    .is_none()
                    .then(|| it.message.clone())
                    .filter(|_| it.case.is_none()),
            ))
        });
        // A test that was bent to pass shows no fix.
        let bent = [
            Rule::TestWeakened,
            Rule::ExpectationChanged,
            Rule::ReplayFailed,
        ];
        let bent = || {
            findings
                .iter()
                .filter(|it| bent.contains(&it.rule))
                .flat_map(|it| &it.case)
        };
        self.judgement
            .evidence
            .retain(|red| bent().all(|it| ids::stem(it) != ids::stem(&red.case)));
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.rule));
        Judgement {
            verdict: Some(self.verdict()),
            ..self.judgement
        }
    }
}

impl Judgement {
    pub fn verdict_of_findings(&self) -> CycleVerdict {
        self.findings
            .iter()
            .map(|finding| finding.verdict)
            .max()
            .unwrap_or(CycleVerdict::Green)
    }
}

impl Cycle {
    /// Drops what a person approved, and leaves to a person what the agent declared.
    pub fn excuse(&self, findings: &mut Vec<Finding>) {
        let approved: BTreeSet<_> = self.approved.iter().map(Finding::key).collect();
        findings.retain(|finding| !approved.contains(&finding.key()));
        let is_declared = |id: &String| {
            self.routed(Decision::CaseChange)
                .any(|it| it.case == *id || is_within(id, &it.case))
        };
        let absences = findings
            .iter_mut()
            .filter(|finding| finding.rule.is_an_absence());
        absences
            .filter(|it| it.case.as_ref().is_some_and(is_declared))
            .for_each(Finding::send_to_review);
    }
}
