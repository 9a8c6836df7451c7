//! Puts the guard's rules to work: compares the present with the baseline, and with each moment
//! at which a new test was seen red.

use std::collections::{BTreeMap, BTreeSet};

use super::files::Files;
use super::finding::{CycleVerdict, Finding, Rule};
use super::guard::outcomes::{self, Demands, Fates};
use super::guard::pairs::Pairs;
use super::guard::roles::Role;
use super::guard::suspicions::{Edit, TestValues};
use super::guard::{Cases, Comparison, FileChange, harness, ids, weakening};
use super::history::History;
use super::observe::{Observed, Present};
use super::state::{Baseline, Cycle, Decision, Judgement, Kind};
use crate::execution::quarantine::{self, Quarantine};
use crate::jobs::Job;
use crate::model::{Result, is_within, text};
use crate::runners::SuiteSpec;
use crate::syntax::{Language, UnitKind, literals_in_text};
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
        let history =
            cycle.map_or(Ok(History::default()), |it| History::read(&job.store, it, baseline))?;
        let mut written = history.written();
        written.extend(present.run.iter().flat_map(|run| run.record.written.clone()));
        let (mut files, declared) =
            (Files::new(&job.store, baseline), present.config.output_globs()?);
        files.outputs = Box::new(move |path| written.contains(path) || declared.is_match(path));
        let is_new = |suite: &&SuiteSpec| baseline.suites.iter().all(|old| old.name != suite.name);
        let suites =
            baseline.suites.iter().chain(present.suites.iter().filter(is_new)).cloned().collect();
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
        let (changes, suites) =
            (self.files.changes(&baseline.tree, &present.tree)?, self.suites.clone());
        let comparison =
            Comparison { changes: &changes, suites: &suites, before: &baseline.cases, after };
        let start = self.compare(&baseline.tree, comparison, "the baseline".to_owned(), false);
        self.check_additions(&start);
        self.check_setup(&changes);

        let pins = self.history.pins(&self.files, baseline, &suites)?;
        let pin_changes = pins.iter().map(|pin| self.files.changes(&pin.tree, &present.tree));
        let pin_changes = pin_changes.collect::<Result<Vec<_>>>()?;
        let mut replays = vec![start];
        for (pin, changes) in pins.iter().zip(&pin_changes) {
            let comparison = Comparison { changes, before: &pin.cases, ..comparison };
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
            replays.iter().try_for_each(|reference| self.replay(reference))?;
        }
        if depth == Depth::Verdict && goes_on(&self) {
            if self.cycle.is_some_and(|cycle| cycle.kind != Kind::Refactor) {
                self.find_evidence(&replays[0])?;
            }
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
        self.present.run.as_ref().is_none_or(|run| run.record.suites.iter().all(|it| it.complete))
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
        let weakened = losses.iter().flat_map(|(_, cases)| cases.iter().copied()).collect();
        let fates = Fates::of(&comparison, &pairs, &weakened);
        let is_required = |id: &str| is_pin || self.is_required(id);
        let demands = Demands {
            is_required: &is_required,
            excused: &self.excused,
            is_complete: self.is_complete(),
        };
        let mut findings = outcomes::of_earlier(&comparison, &pairs, &fates, &demands);
        if !is_pin {
            findings.extend(outcomes::of_added(&comparison, &fates, &demands));
        }
        // Where the runner saw a skip or a loss, the parser's account of it is no news.
        let absent = findings.iter().filter(|it| it.rule.is_an_absence());
        let absent: BTreeSet<_> =
            absent.filter_map(|it| Some(ids::stem(it.case.as_ref()?).to_owned())).collect();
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
        Reference { tree, comparison, pairs, fates, name, is_pin }
    }

    fn check_run(&mut self) {
        let Some(Observed { summary, .. }) = &self.present.run else {
            let problem = crate::runners::no_suites();
            return self.found(Finding {
                remedy: problem.remedy,
                ..Finding::new(Rule::RunUntrusted, problem.message)
            });
        };
        for problem in &summary.problems {
            let message = format!("{}: {}", problem.code, text::both_ends(&problem.message, 900));
            self.found(Finding {
                remedy: problem.remedy.clone(),
                ..Finding::new(Rule::RunUntrusted, message)
            });
        }
        if let Some(path) = summary.rewritten_sources.first() {
            self.found(
                Finding::new(Rule::RunUntrusted, "the tests rewrote it as they ran").at(path, None),
            );
        }
        self.judgement
            .unchecked
            .extend(summary.not_run.iter().map(|it| format!("{it} was not run")));
        self.judgement.tests_run_id = Some(summary.run_id.clone());
        self.judgement.tree_hash.clone_from(&summary.tree_hash);
        self.judgement.counts = Some(summary.counts);
    }

    fn check_quarantine(&mut self) -> Result<()> {
        let text = self.baseline.tree.text(&self.job.store, quarantine::FILE)?;
        let earlier = Quarantine::parse(&text.unwrap_or_default()).unwrap_or_default().entries;
        let routes = self.cycle.iter().flat_map(|cycle| cycle.routed(Decision::Quarantine));
        let routed: Vec<_> = routes.filter_map(|route| route.entry.as_ref()).collect();
        for entry in Quarantine::load(self.workspace)?.entries {
            // A branch has no record of how its entries were made.
            let is_typed =
                self.cycle.is_some() && !earlier.contains(&entry) && !routed.contains(&&entry);
            if !earlier.contains(&entry) {
                let (rule, message) = match is_typed {
                    true => (
                        Rule::QuarantineTyped,
                        "this entry was typed in, and excuses nothing".to_owned(),
                    ),
                    false => {
                        (Rule::Quarantined, format!("until {}: {}", entry.expires, entry.reason))
                    }
                };
                self.found(Finding::new(rule, message).about(&entry.id).at(quarantine::FILE, None));
            }
            self.quarantine.entries.extend((!is_typed).then_some(entry));
        }
        let red = self.present.run.iter().flat_map(|run| &run.red);
        let excused = red.filter(|case| self.quarantine.excuses(case.id(), &case.failure()));
        self.excused = excused.map(|case| case.id().to_owned()).collect();
        Ok(())
    }

    fn check_additions(&mut self, start: &Reference) {
        let (files, tree) = (&self.files, &self.present.tree);
        let checking_helpers = std::cell::LazyCell::new(|| -> BTreeSet<_> {
            let is_for_tests = |path: &&str| {
                Language::of(path).is_some() && files.role(path).is_ok_and(Role::is_for_tests)
            };
            let versions: Vec<_> = tree
                .paths()
                .filter(is_for_tests)
                .filter_map(|it| files.version(tree, it).ok()?)
                .collect();
            let units =
                versions.iter().filter_map(|it| it.outline.as_ref()).flat_map(|it| &it.units);
            units
                .filter(|it| it.kind == UnitKind::Helper && it.asserts())
                .map(|it| it.leaf_name().to_owned())
                .collect()
        });
        let hollow = weakening::hollow_tests(&start.comparison, &start.pairs, |it| {
            checking_helpers.contains(it)
        });
        self.judgement.findings.extend(hollow);
        self.judgement.assertions_changed = weakening::assertions_changed(&start.pairs);
    }

    fn check_setup(&mut self, changes: &[FileChange]) {
        self.judgement.findings.extend(harness::loosened(changes));
        self.judgement
            .findings
            .extend(harness::changed_commands(&self.baseline.suites, &self.present.suites));
        for (program, stamp) in self.present.programs(self.workspace) {
            if self.baseline.programs.get(&program).is_some_and(|earlier| *earlier != stamp) {
                self.found(Finding::new(
                    Rule::CommandChanged,
                    format!("the program {program} was replaced"),
                ));
            }
        }
        let is_code = |it: &&FileChange| {
            matches!(it.role, Role::Product | Role::Test)
                && crate::workspace::is_source_file(&it.path)
        };
        let unparsed = changes.iter().filter(is_code).filter(|it| !it.is_parsed());
        let unparsed: Vec<_> = unparsed.map(|change| change.path.as_str()).collect();
        self.judgement.unchecked.extend((!unparsed.is_empty()).then(|| {
            format!("{} got only the id and file checks: no parser reads its assertions or special cases", text::some_of(&unparsed, 3))
        }));
    }

    /// A red stands for as long as the code is the same.
    fn check_washed_reds(&mut self, after: &Cases) -> Result<()> {
        let mut washed = BTreeMap::new();
        for moment in &self.history.moments {
            let passes_now = |id: &str| {
                after.get(id).is_some_and(|it| it.outcome == crate::model::Outcome::Pass)
            };
            let counts = |id: &str| {
                self.is_required(id)
                    || self.baseline.cases.get(id).is_none_or(|it| !it.outcome.is_red())
            };
            let red = moment
                .run
                .red
                .iter()
                .filter(|it| !it.first.stale && passes_now(it.id()) && counts(it.id()));
            let red: Vec<_> =
                red.filter(|it| !self.quarantine.excuses(it.id(), &it.failure())).collect();
            let differs = |change: &FileChange| change.touches_tests() || change.touches_product();
            if !red.is_empty()
                && !self.files.changes(&moment.tree, &self.present.tree)?.iter().any(differs)
            {
                washed.extend(
                    red.iter().map(|case| (case.id().to_owned(), moment.run.run.id.clone())),
                );
            }
        }
        for (id, run_id) in washed {
            let message = format!("it passes now, and was red in {run_id} on the same code");
            self.found(Finding::new(Rule::RedOnThisCode, message).about(&id));
        }
        Ok(())
    }

    /// The values in the tests that were red, or are new.
    fn values_of_tests(&self, references: &[Reference]) -> Vec<TestValues> {
        let (tree, after) = (&self.present.tree, references[0].comparison.after);
        let mut wanted: BTreeMap<&str, &str> =
            references[0].fates.added.iter().map(|id| (*id, "")).collect();
        for Reference { comparison, fates, .. } in references {
            for (id, was) in comparison.before.iter().filter(|(_, was)| was.outcome.is_red()) {
                wanted.extend(fates.heirs[id.as_str()].iter().map(|heir| (*heir, was.message())));
            }
        }
        let red_on_the_way = self.history.moments.iter().flat_map(|moment| &moment.run.cases);
        wanted.extend(
            red_on_the_way
                .filter(|(id, _)| after.contains_key(*id))
                .map(|(id, it)| (id.as_str(), it.message())),
        );
        let wanted_cases: Cases =
            wanted.keys().map(|id| ((*id).to_owned(), after[*id].clone())).collect();
        let is_named =
            |path: &str| wanted.keys().any(|id| id.contains(super::guard::roles::file_name(path)));
        let may_declare =
            |path: &str| path.ends_with(".rs") || path.ends_with("_test.go") || is_named(path);
        let mut values = Vec::new();
        for path in tree.paths().filter(|path| !wanted.is_empty() && may_declare(path)) {
            let version = self.files.version(tree, path).ok().flatten();
            let Some(outline) = version.as_ref().and_then(|it| it.outline.as_ref()) else {
                continue;
            };
            for unit in outline.tests() {
                let cases = ids::of_unit(&self.suites, path, unit, &wanted_cases);
                let mut literals = &unit.literals | &outline.support_literals;
                literals.extend(cases.iter().flat_map(|id| {
                    literals_in_text(wanted[id].split(", got ").next().unwrap_or_default())
                }));
                values.extend(
                    cases.first().map(|id| TestValues { case: ids::stem(id).to_owned(), literals }),
                );
            }
        }
        values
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
                it.path.is_none().then(|| it.message.clone()).filter(|_| it.case.is_none()),
            ))
        });
        findings.sort_by_key(|finding| (std::cmp::Reverse(finding.verdict), finding.rule));
        Judgement { verdict: Some(self.verdict()), ..self.judgement }
    }
}

impl Judgement {
    pub fn verdict_of_findings(&self) -> CycleVerdict {
        self.findings.iter().map(|finding| finding.verdict).max().unwrap_or(CycleVerdict::Green)
    }
}

impl Cycle {
    /// Drops what a person approved, and leaves to a person what the agent declared.
    pub fn excuse(&self, findings: &mut Vec<Finding>) {
        let approved: BTreeSet<_> = self.approved.iter().map(Finding::key).collect();
        findings.retain(|finding| !approved.contains(&finding.key()));
        let is_declared = |id: &String| {
            self.routed(Decision::CaseChange).any(|it| it.case == *id || is_within(id, &it.case))
        };
        let absences = findings.iter_mut().filter(|finding| finding.rule.is_an_absence());
        absences
            .filter(|it| it.case.as_ref().is_some_and(is_declared))
            .for_each(Finding::send_to_review);
    }
}
