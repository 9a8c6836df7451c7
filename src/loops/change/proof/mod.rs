//! Shows by running whether the tests hold a change.
//!
//! The changed production code is rewritten in a checkout, and some tests are run on it, again and again
//! within one budget of time (`lab`). First come the experiments that can give a finding: `hidden_errors`,
//! `lenient_equality`, `narrow_fixes`, `idle_checks` and `weak_tests`. Each needs only the few tests that are new or were
//! red, and runs only where the text of the change gives it a reason. What is left of the budget goes to
//! advice: the changed statements that no test runs (`untested`), then the mutants of the others that no
//! test notices (`survivors`).

mod changed_code;
mod hidden_errors;
mod idle_checks;
mod lab;
mod lenient_equality;
mod narrow_fixes;
mod reach;
mod relaxed_checks;
mod result;
mod survivors;
mod untested;
mod weak_tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

pub use changed_code::may_hide_a_fault;
pub use result::{Proof, Survivor, Untested};

use super::checkout_results::KeptResult;
use super::judge::{EarlierState, Judge};
use super::judgement::Judgement;
use super::replay::Replayer;
use super::static_checks::new_or_once_red_cases;
use crate::analysis::guard::{CaseResult, Finding, Rule, TestDiff};
use crate::base::types::{CaseId, Outcome, Result};
use crate::base::workspace::config::ProofConfig;
use changed_code::{ChangedCode, ChangedFile};
use lab::Lab;

const LEAST_BUDGET: Duration = Duration::from_secs(10);
/// A run in a checkout is slower than one in the project, which has its caches.
const BUDGET_IN_RUNS: f64 = 1.2;

/// What the experiments read.
struct Subject<'a> {
    judge: &'a Judge<'a>,
    diff: &'a TestDiff<'a>,
    code: ChangedCode<'a>,
    /// The cases that pass now and were seen to fail without the change, with that failure.
    mended: BTreeMap<&'a CaseId, CaseResult>,
    /// Those cases, and the others that the change wrote.
    own_cases: BTreeSet<&'a CaseId>,
    /// How long the suites took in the project.
    suite_time: Duration,
}

/// `states` has the baseline first.
pub fn prove(
    judge: &Judge,
    replayer: &mut Replayer,
    states: &[EarlierState],
    judgement: &mut Judgement,
) -> Result<()> {
    let diff = &states[0].diff;
    let (files, passed_over) = ChangedFile::all_of(diff.comparison);
    let subject = Subject::of(judge, states, &files, judgement)?;
    let config = stricter(
        [judge.baseline.proof, judge.current.config.proof],
        subject.suite_time,
    );
    let request = ("proof", config, &subject.own_cases, subject.mended.keys());
    let kept = KeptResult::of(judge.job, judge.current, &judge.baseline.tree, request)?;
    let (mut proof, mut findings) = match kept.get() {
        Some(result) => result,
        None => {
            let mut lab = Lab::new(replayer, budget(config, subject.suite_time));
            let result = experiment(&subject, &mut lab, config)?;
            // With more of the build cached, another try may get further.
            let may_get_further =
                lab.is_out_of_time() && (config.threshold.is_some() || result.0.mutants == 0);
            if lab.has_run() && !may_get_further {
                kept.set(&result)?;
            }
            result
        }
    };
    proof.not_checked.extend(passed_over);
    // The two say the same, and have one remedy.
    let is_special_case = |finding: &&Finding| finding.rule == Rule::SpecialCase;
    let special_cases = Vec::from_iter(judgement.findings.iter().filter(is_special_case));
    findings.retain(|finding| {
        finding.rule != Rule::NarrowFix || special_cases.iter().all(|old| old.path != finding.path)
    });
    judgement.findings.extend(findings);
    judgement.findings.extend(shortfall(&proof, config));
    judgement.proof = proof;
    Ok(())
}

/// A change can raise its own bar, and cannot lower it.
fn stricter(configs: [ProofConfig; 2], suite_time: Duration) -> ProofConfig {
    let longest = configs.iter().max_by_key(|own| budget(**own, suite_time));
    ProofConfig {
        seconds: longest.and_then(|own| own.seconds),
        threshold: configs
            .iter()
            .filter_map(|own| own.threshold)
            .reduce(f64::max),
    }
}

fn budget(config: ProofConfig, suite_time: Duration) -> Duration {
    let default = LEAST_BUDGET.max(suite_time.mul_f64(BUDGET_IN_RUNS));
    config.seconds.map_or(default, Duration::from_secs)
}

fn experiment(
    subject: &Subject,
    lab: &mut Lab,
    config: ProofConfig,
) -> Result<(Proof, Vec<Finding>)> {
    let mut findings = Vec::from_iter(hidden_errors::find(subject, lab)?);
    findings.extend(lenient_equality::find(subject, lab)?);
    findings.extend(narrow_fixes::find(subject, lab)?);
    findings.extend(idle_checks::find(subject, lab)?);
    findings.extend(weak_tests::find(subject, lab)?);
    let mut proof = Proof::default();
    let is_gated = config.threshold.is_some();
    if let Some(coverage) = untested::find(subject, lab, is_gated, &mut proof)? {
        survivors::find(subject, lab, &coverage, is_gated, &mut proof)?;
    }
    proof.not_checked = lab.notes();
    proof.seconds = lab.seconds_spent();
    Ok((proof, findings))
}

/// A statement that no test runs counts as a mutant that survived.
fn shortfall(proof: &Proof, config: ProofConfig) -> Option<Finding> {
    let threshold = config.threshold?;
    if let Some(gap) = proof.not_checked.first() {
        let message = format!("proof: not measured (threshold {threshold}%): {gap}");
        let remedy = "Remove that cause. `seconds` in `[proof]` gives it more time.";
        return Some(Finding::new(Rule::BelowThreshold, message).with_remedy(remedy.to_owned()));
    }
    let total = proof.mutants + proof.statements - proof.statements_run;
    let percent = 100.0 * proof.caught as f64 / total.max(1) as f64;
    let message = format!(
        "proof: the tests notice {} of {total} faults on the changed lines (threshold {threshold}%)",
        proof.caught
    );
    (total > 0 && percent < threshold).then(|| Finding::new(Rule::BelowThreshold, message))
}

impl<'a> Subject<'a> {
    fn of(
        judge: &'a Judge<'a>,
        states: &'a [EarlierState<'a>],
        files: &'a [ChangedFile<'a>],
        judgement: &Judgement,
    ) -> Result<Self> {
        let diff = &states[0].diff;
        let now = diff.comparison.after;
        let passing = |id: &CaseId| {
            let (id, result) = now.get_key_value(id)?;
            (result.outcome == Outcome::Pass).then_some(id)
        };
        let mut mended = BTreeMap::new();
        let mut own_cases = BTreeSet::new();
        for (id, was) in new_or_once_red_cases(judge, states) {
            own_cases.extend(passing(&id));
            mended.extend(passing(&id).filter(|_| was.outcome.is_red()).zip(Some(was)));
        }
        for id in judgement
            .evidence
            .iter()
            .filter_map(|red| passing(&red.case))
        {
            own_cases.insert(id);
            mended.entry(id).or_insert(CaseResult::new(Outcome::Fail));
        }
        Ok(Self {
            judge,
            diff,
            code: ChangedCode::of(files),
            mended,
            own_cases,
            suite_time: judge.current.suite_time(&judge.job.store)?,
        })
    }

    fn is_new(&self, id: &CaseId) -> bool {
        self.diff.mapping.added.contains(&id)
    }

    /// The mended cases that are older than the change, and so are not its author's word.
    fn mended_older_cases(&self) -> impl Iterator<Item = (&'a CaseId, &CaseResult)> {
        let all = self.mended.iter().map(|(id, was)| (*id, was));
        all.filter(|(id, _)| !self.is_new(id))
    }
}
