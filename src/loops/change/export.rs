//! The judgement of a change, in the forms that CI shows.

use std::collections::BTreeMap;

use super::receipt;
use super::view::CycleView;
use crate::analysis::guard::{CycleVerdict, Finding};
use crate::analysis::triage::RedCase;
use crate::base::store::Store;
use crate::base::types::{CaseId, Outcome, Result, RunStatus};
use crate::engine::ci::{Annotation, Report};
use crate::engine::jobs::JobResult;
use crate::engine::junit::{self, TestCase};

pub const TITLE: &str = "Change";

pub fn report(store: &Store, job: &JobResult<CycleView>) -> Result<Report> {
    let view = &job.result;
    let judgement = &view.judgement;
    let verdict = judgement
        .verdict
        .filter(|_| job.status == RunStatus::Finished);
    let word = verdict.map_or(job.status.as_str(), CycleVerdict::as_str);

    let mut cases = test_cases(store, view)?;
    cases.extend(judgement.findings.iter().map(case_of_finding));
    if verdict.is_none() {
        let detail = format!("the judgement was {word}");
        cases.push(TestCase::error(TITLE, "no verdict", detail));
    }
    let findings = judgement.findings.iter().map(Annotation::of_finding);
    let changes = judgement.behaviour_changes.iter();
    Ok(Report {
        verdict: word,
        junit: junit::suite(TITLE, &cases),
        markdown: receipt::lines_of_change(word, view, &[]).join("\n") + "\n",
        annotations: findings
            .chain(changes.map(Annotation::of_behaviour_change))
            .collect(),
    })
}

/// Each test as it ran, so that the report also serves as history. That includes a red one which
/// does not count against the change.
fn test_cases(store: &Store, view: &CycleView) -> Result<Vec<TestCase>> {
    let Some(run_id) = &view.judgement.tests_run_id else {
        return Ok(Vec::new());
    };
    let run = store.run(run_id)?;
    let red = RedCase::gather(store.red_and_further_trials(&run)?);
    let red: BTreeMap<_, _> = red.iter().map(|case| (case.id(), case)).collect();
    let case_of = |(id, outcome): (CaseId, Outcome)| TestCase {
        class: id.suite().to_owned(),
        name: id.runner_id().to_string(),
        duration_ms: 0,
        element: match outcome {
            Outcome::Pass => None,
            Outcome::Fail => Some("failure"),
            Outcome::Error => Some("error"),
            Outcome::Skip => Some("skipped"),
        },
        detail: red.get(&id).map_or(String::new(), |case| {
            format!("{}\n{}", case.failure().headline(), case.first.output)
        }),
    };
    Ok(store
        .first_outcomes(&run)?
        .into_iter()
        .map(case_of)
        .collect())
}

fn case_of_finding(finding: &Finding) -> TestCase {
    let name = format!("{} {}", finding.rule, finding.whereabouts());
    let detail = format!("{}\n{}", finding.message, finding.remedy);
    let element = match finding.verdict {
        CycleVerdict::NotDone => "failure",
        CycleVerdict::NeedsReview | CycleVerdict::Green => "error",
    };
    TestCase {
        element: Some(element),
        ..TestCase::error("guard", name.trim_end(), detail)
    }
}
