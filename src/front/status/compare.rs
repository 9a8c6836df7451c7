//! compare_runs, for any two runs of one kind.
//!
//! Each run becomes a sample: its cases' scores, and the basis that must be equal for a comparison
//! to be fair, such as the command and the selection. Runs that differ in their basis are refused.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::analysis::stats::comparison::{Comparison, Sample, Standing, compare};
use crate::base::store::Store;
use crate::base::types::{Outcome, Problem, ProblemCode, Result, Run, RunKind, RunStatus, text};
use crate::engine::testing::TestRecord;
use crate::engine::tool::{
    Availability, COMPARED_CASES_SHOWN, Call, Effect, Exit, InSession, Page, Reply, Tool, Toolset,
    operation, write_comparison,
};
use crate::loops::gates::GateRun;
use crate::loops::optimize::{Rollout, Split};
use crate::loops::scenario;

pub fn tool() -> Tool {
    Tool {
        name: "compare_runs",
        description: "Compare two runs of one kind, case by case: better, worse or inconclusive, with an interval.",
        availability: Availability::In(Toolset::Scenario),
        effect: Effect::Reads,
        in_session: InSession::Allowed,
        takes_worktree: false,
        command: &["compare"],
        positional: &["baseline", "candidate"],
        waits: false,
        paged: &["regressed", "fixed", "unpaired"],
        operation: operation(compare_runs),
    }
}

#[derive(Deserialize, JsonSchema)]
struct CompareRuns {
    /// The earlier run's id.
    baseline: String,
    /// The later run's id.
    candidate: String,
}

#[derive(Serialize, JsonSchema)]
struct Compared {
    baseline: String,
    candidate: String,
    kind: RunKind,
    #[serde(flatten)]
    comparison: Comparison,
}

fn compare_runs(call: &Call, arguments: CompareRuns) -> Result<Compared> {
    let store = call.read_store()?;
    let baseline_run = store.run(&arguments.baseline)?;
    let candidate_run = store.run(&arguments.candidate)?;
    if baseline_run.id == candidate_run.id {
        return Err(Problem::bad_argument(
            "candidate",
            "is the baseline itself",
            "Give two runs.",
        ));
    }
    if baseline_run.kind != candidate_run.kind {
        return Err(unlike_runs(format!(
            "they differ in kind: {} against {}",
            baseline_run.kind, candidate_run.kind
        )));
    }
    let baseline = sample(&store, &baseline_run)?;
    let candidate = sample(&store, &candidate_run)?;
    require_same_basis(&baseline, &candidate)?;
    let comparison = compare(&baseline, &candidate);
    if comparison.cases == 0 {
        return Err(unlike_runs("no case has a result in both"));
    }
    Ok(Compared {
        baseline: arguments.baseline,
        candidate: arguments.candidate,
        kind: baseline_run.kind,
        comparison,
    })
}

fn require_same_basis(baseline: &Sample, candidate: &Sample) -> Result<()> {
    let mut differences = Vec::new();
    for name in baseline.unlike(candidate) {
        let before = basis_value(baseline, name);
        let after = basis_value(candidate, name);
        differences.push(format!("{name} ({before} against {after})"));
    }
    if differences.is_empty() {
        return Ok(());
    }
    Err(unlike_runs(format!(
        "they differ in {}",
        text::some_of(&differences, 5)
    )))
}

fn basis_value(sample: &Sample, name: &str) -> String {
    text::clip(sample.basis.get(name).map_or("none", String::as_str), 100)
}

fn sample(store: &Store, run: &Run) -> Result<Sample> {
    if run.status != RunStatus::Finished || run.refusal.is_some() {
        let remedy = "Wait for it with get_run, or run it again.";
        return Err(not_comparable(run, "has not run to its end", remedy));
    }
    match run.kind {
        RunKind::Tests | RunKind::Import => sample_of_tests(store, run),
        RunKind::Gates => sample_of_gates(store, run),
        RunKind::Rollout => sample_of_rollout(store, run),
        RunKind::Scenario => {
            let (sample, problems) = scenario::sample(store, run)?;
            require_no_problem(run, &problems)?;
            Ok(sample)
        }
        _ => Err(no_comparable_cases(run)),
    }
}

fn sample_of_tests(store: &Store, run: &Run) -> Result<Sample> {
    let record: TestRecord = run.record()?;
    require_no_problem(run, &record.problems)?;
    let mut sample = first_outcomes(store, run)?;
    // Nothing is known of how an imported report was made.
    if run.kind == RunKind::Import {
        return Ok(sample);
    }
    for suite in &record.suites {
        let command = suite.command.join(" ");
        sample
            .basis
            .insert(format!("the command of {}", suite.name), command);
        let paths = suite.selection.paths.iter().map(|path| path.as_str());
        let ids = suite.selection.ids.iter().map(|id| id.as_str());
        let keyword = suite.selection.keyword.as_deref();
        let selection: Vec<_> = paths.chain(ids).chain(keyword).collect();
        if !selection.is_empty() {
            sample.basis.insert(
                format!("the selection of {}", suite.name),
                selection.join(" "),
            );
        }
    }
    Ok(sample)
}

fn sample_of_gates(store: &Store, run: &Run) -> Result<Sample> {
    let mut gates: GateRun = run.record()?;
    // Their other problems leave each check's result valid.
    gates
        .problems
        .retain(|problem| problem.code == ProblemCode::TreeChanged);
    require_no_problem(run, &gates.problems)?;
    Ok(Sample {
        basis: gates.basis,
        ..first_outcomes(store, run)?
    })
}

fn sample_of_rollout(store: &Store, run: &Run) -> Result<Sample> {
    let rollout: Rollout = run.record()?;
    // The tasks of the other splits are held out, and a comparison would name them.
    if rollout.split != Split::Train {
        return Err(no_comparable_cases(run));
    }
    let mut sample = first_outcomes(store, run)?;
    sample.basis.insert("optimization".to_owned(), rollout.name);
    sample.cost_usd = rollout.usage.cost_usd;
    Ok(sample)
}

fn first_outcomes(store: &Store, run: &Run) -> Result<Sample> {
    let mut sample = Sample {
        duration_ms: run.duration_ms().map(|ms| ms as f64),
        ..Sample::default()
    };
    for (case, outcome) in store.first_outcomes(run)? {
        match outcome {
            Outcome::Skip => {}
            // A task that errored is no failure of its skill.
            Outcome::Error if run.kind == RunKind::Rollout => {}
            _ => sample.add(&case, outcome == Outcome::Pass),
        }
    }
    Ok(sample)
}

fn require_no_problem(run: &Run, problems: &[Problem]) -> Result<()> {
    let Some(problem) = problems.first() else {
        return Ok(());
    };
    let cause = format!("cannot be trusted ({})", problem.code);
    Err(not_comparable(
        run,
        &cause,
        "get_run shows why. Run it again.",
    ))
}

fn no_comparable_cases(run: &Run) -> Problem {
    not_comparable(
        run,
        "has no cases that may be compared",
        "Give runs of tests, scenarios or gates, or rollouts on train.",
    )
}

fn not_comparable(run: &Run, cause: &str, remedy: &str) -> Problem {
    Problem::new(
        ProblemCode::NotComparable,
        format!("{} {cause}", run.id),
        remedy,
    )
}

fn unlike_runs(cause: impl Into<String>) -> Problem {
    let remedy = "Run both sides in the same way, changing only what is under test.";
    Problem::new(ProblemCode::UnlikeRuns, cause, remedy)
}

impl Reply for Compared {
    fn write(&self, page: &mut Page) {
        let comparison = &self.comparison;
        write_comparison("", comparison, page);
        let lists = [
            &comparison.regressed,
            &comparison.fixed,
            &comparison.unpaired,
        ];
        if lists.iter().any(|cases| cases.len() > COMPARED_CASES_SHOWN) {
            page.line("The JSON format lists every case.");
        }
        let unit = if self.kind == RunKind::Scenario {
            " for each trial"
        } else {
            ""
        };
        if let [Some(before), Some(after)] = comparison.duration_ms {
            page.line(format!("Time{unit}: {before:.0} ms, then {after:.0} ms."));
        }
        if let [Some(before), Some(after)] = comparison.cost_usd {
            page.line(format!("Cost{unit}: ${before:.4}, then ${after:.4}."));
        }
        if comparison.verdict == Standing::Inconclusive {
            page.line("The data do not decide. That is not evidence that they are equal; more cases or repeats narrow the interval.");
        }
    }

    fn exit(&self) -> Exit {
        match self.comparison.verdict {
            Standing::Better => Exit::Success,
            Standing::Worse => Exit::Failed,
            Standing::Inconclusive => Exit::Undecided,
        }
    }
}
