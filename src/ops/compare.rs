//! compare_runs, for any two runs of one kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::execution::TestRecord;
use crate::model::{Outcome, Problem, Result, Run, RunKind, RunStatus, text};
use crate::optimize::{Rollout, Split};
use crate::stats::comparison::{Comparison, Sample, compare};
use crate::store::Store;

#[derive(Deserialize, JsonSchema)]
pub struct CompareRuns {
    /// The earlier run's id.
    baseline: String,
    /// The later run's id.
    candidate: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Compared {
    pub baseline: String,
    pub candidate: String,
    pub kind: RunKind,
    #[serde(flatten)]
    pub comparison: Comparison,
}

pub fn compare_runs(call: &Call, arguments: CompareRuns) -> Result<Compared> {
    let store = call.read_store()?;
    let runs = [
        store.run(&arguments.baseline)?,
        store.run(&arguments.candidate)?,
    ];
    let unlike = |cause: String| {
        Problem::new(
            "unlike-runs",
            cause,
            "Run both sides in the same way, changing only what is under test.",
        )
    };
    if runs[0].id == runs[1].id {
        return Err(Problem::bad_argument(
            "candidate",
            "is the baseline itself",
            "Give two runs.",
        ));
    }
    if runs[0].kind != runs[1].kind {
        return Err(unlike(format!(
            "they differ in kind: {} against {}",
            runs[0].kind, runs[1].kind
        )));
    }
    let (baseline, candidate) = (sample(&store, &runs[0])?, sample(&store, &runs[1])?);
    let value = |side: &Sample, name: &str| {
        text::clip(side.basis.get(name).map_or("none", String::as_str), 100)
    };
    let differences = baseline.unlike(&candidate).into_iter();
    let differences: Vec<_> = differences
        .map(|name| {
            format!(
                "{name} ({} against {})",
                value(&baseline, name),
                value(&candidate, name)
            )
        })
        .collect();
    if !differences.is_empty() {
        return Err(unlike(format!(
            "they differ in {}",
            text::some_of(&differences, 5)
        )));
    }
    let comparison = compare(&baseline, &candidate);
    if comparison.cases == 0 {
        return Err(unlike("no case has a result in both".to_owned()));
    }
    Ok(Compared {
        baseline: arguments.baseline,
        candidate: arguments.candidate,
        kind: runs[0].kind,
        comparison,
    })
}

fn sample(store: &Store, run: &Run) -> Result<Sample> {
    let refuse =
        |cause: &str, remedy| Problem::new("not-comparable", format!("{} {cause}", run.id), remedy);
    if run.status != RunStatus::Finished || run.refusal.is_some() {
        return Err(refuse(
            "has not run to its end",
            "Wait for it with get_run, or run it again.",
        ));
    }
    let mut sample = Sample {
        duration_ms: run.duration_ms().map(|ms| ms as f64),
        ..Sample::default()
    };
    for (case, outcome) in store.first_outcomes(run)? {
        // A task that errored is no failure of its skill.
        if outcome != Outcome::Skip && (outcome != Outcome::Error || run.kind != RunKind::Rollout) {
            sample.add(&case, outcome == Outcome::Pass);
        }
    }
    let problems = match run.kind {
        RunKind::Scenario => {
            let (own, problems) = crate::scenario::sample(store, run)?;
            sample = own;
            problems
        }
        RunKind::Tests | RunKind::Import => {
            let record: TestRecord = run.record()?;
            for suite in record.suites.iter().filter(|_| run.kind == RunKind::Tests) {
                let selection = [&suite.selection.paths[..], &suite.selection.ids].concat();
                sample.basis.insert(
                    format!("the command of {}", suite.name),
                    suite.command.join(" "),
                );
                sample.basis.extend((!selection.is_empty()).then(|| {
                    (
                        format!("the selection of {}", suite.name),
                        selection.join(" "),
                    )
                }));
            }
            record.problems
        }
        RunKind::Gates => {
            let mut gates: crate::gates::Gates = run.record()?;
            sample.basis = gates.basis;
            gates
                .problems
                .retain(|problem| problem.code == "tree-changed");
            gates.problems
        }
        RunKind::Rollout if run.record::<Rollout>()?.split == Split::Train => {
            let rollout: Rollout = run.record()?;
            sample.basis.insert("optimization".to_owned(), rollout.name);
            sample.cost_usd = rollout.usage.cost_usd;
            Vec::new()
        }
        _ => {
            return Err(refuse(
                "has no cases that may be compared",
                "Give runs of tests, scenarios or gates, or rollouts on train.",
            ));
        }
    };
    match problems.first() {
        Some(problem) => Err(refuse(
            &format!("cannot be trusted ({})", problem.code),
            "get_run shows why. Run it again.",
        )),
        None => Ok(sample),
    }
}
