//! Reads a stored test run back as a result, at any point of its life.

use schemars::JsonSchema;
use serde::Serialize;

use super::TestRecord;
use crate::analysis::triage::{Changes, RedCase, group_by_cause};
use crate::base::store::Store;
use crate::base::types::{
    CaseId, Counts, FailureKind, Outcome, Problem, ProblemCode, Progress, ProjectPath, Result, Run,
    RunStatus, Verdict, word_enum,
};

word_enum!(Scope {
    /// Every case of every suite was asked for.
    Full = "full",
    Partial = "partial",
});

#[derive(Debug, Serialize, JsonSchema)]
pub struct RunSummary {
    pub run_id: String,
    pub status: RunStatus,
    /// Null while it is undecided. It is `red` as soon as the first pass is, while reruns go on.
    pub verdict: Option<Verdict>,
    pub scope: Scope,
    /// Tests that no suite runs, or that the run did not reach, each with the reason.
    pub not_run: Vec<String>,
    /// What the project's own command leaves out, and which results are coarse.
    pub notes: Vec<String>,
    pub counts: Counts,
    /// Why the run is not to be trusted as a whole.
    pub problems: Vec<Problem>,
    /// Red cases, those of the largest group first.
    pub failures: Vec<FailedCase>,
    pub groups: Vec<Group>,
    #[serde(flatten)]
    pub changes: Changes,
    /// Files changed during the run, so it is about an older tree.
    pub stale: bool,
    /// Source files that the tests themselves changed. The verdict is about their earlier content.
    pub rewritten_sources: Vec<ProjectPath>,
    /// With `update_snapshots`: the files that were written or removed.
    pub snapshots_written: Vec<ProjectPath>,
    /// How many further trials each red case should get.
    pub reruns: u32,
    /// Further trials that were not made, or were stale.
    pub reruns_not_made: usize,
    /// Why not.
    pub rerun_notes: Vec<String>,
    pub suites: Vec<SuiteSummary>,
    pub tree_hash: Option<String>,
    pub duration_ms: Option<i64>,
    /// Set while it runs.
    pub progress: Option<Progress>,
    /// The folder of the runners' output, from the project root.
    pub logs: String,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FailedCase {
    pub id: CaseId,
    /// The first trial, then the reruns.
    pub outcomes: Vec<Outcome>,
    pub flip_observed: bool,
    /// It is a known flake, and does not gate a cycle or a gate.
    pub quarantined: bool,
    /// After a flip: the outcome among the same cases as at first.
    pub original_order: Option<Outcome>,
    pub kind: FailureKind,
    pub message: String,
    /// `file:line` in the project.
    pub location: Option<String>,
    pub source_line: Option<String>,
    pub expected: Option<String>,
    pub actual: Option<String>,
}

/// Failures with one cause. They are consecutive in `failures`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Group {
    /// The index of its first entry in `failures`.
    pub first: usize,
    pub count: usize,
    pub message: String,
    pub location: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SuiteSummary {
    pub name: String,
    pub runner: String,
    pub command: Vec<String>,
    pub exit_code: Option<i32>,
    pub counts: Counts,
    /// The earlier run, on the same files and environment, whose results these are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<String>,
}

impl RunSummary {
    /// As in "pytest from run-1a2b", for each suite that was not run again.
    pub fn reused_suites(&self) -> Vec<String> {
        let in_words = |suite: &SuiteSummary| {
            Some(format!(
                "{} from {}",
                suite.name,
                suite.reused_from.as_ref()?
            ))
        };
        self.suites.iter().filter_map(in_words).collect()
    }

    pub fn read(store: &Store, run: &Run) -> Result<Self> {
        Ok(Self::with_red_cases(store, run)?.0)
    }

    /// The summary, and the red cases in the order of its `failures`.
    pub fn with_red_cases(store: &Store, run: &Run) -> Result<(Self, Vec<RedCase>)> {
        if let Some(refusal) = &run.refusal {
            return Err(refusal.clone());
        }
        let mut record: TestRecord = run.record()?;
        let mut counts = store.counts(run)?;
        counts.reused = record.reused_cases();
        counts.total += counts.reused;
        let (red, groups) = in_groups(RedCase::gather(store.red_and_further_trials(run)?));
        let is_running = run.status == RunStatus::Running;
        let verdict = verdict(run.status, &record, &counts);
        let counts = Counts {
            quarantined: record.quarantined.len(),
            ..record.records.unwrap_or(counts)
        };
        let failed = |case: &RedCase| FailedCase {
            quarantined: record.quarantined.contains(case.id()),
            ..FailedCase::new(case)
        };
        record
            .problems
            .extend(early_end(run.status).filter(|_| verdict == Some(Verdict::Error)));
        let not_made = red
            .iter()
            .map(|case| (record.reruns as usize).saturating_sub(case.reruns.len()));
        let suites = record.suites.into_iter().map(|suite| SuiteSummary {
            name: suite.name,
            runner: suite.runner,
            command: suite.command,
            exit_code: suite.exit_code,
            counts: suite.counts,
            reused_from: suite.reused_from,
        });
        let summary = Self {
            run_id: run.id.clone(),
            status: run.status,
            verdict,
            scope: if record.full {
                Scope::Full
            } else {
                Scope::Partial
            },
            counts,
            not_run: record.not_run,
            // A reply shows only its first notes.
            notes: [record.contradictions, record.notes].concat(),
            problems: record.problems,
            failures: red.iter().map(failed).collect(),
            groups,
            changes: record.changes,
            stale: record.edited_during_reruns || !record.watch.changed_inputs.is_empty(),
            rewritten_sources: record.rewritten_sources,
            snapshots_written: Vec::from_iter(record.snapshots_written),
            reruns: record.reruns,
            reruns_not_made: if is_running { 0 } else { not_made.sum() },
            rerun_notes: record.rerun_notes,
            suites: suites.collect(),
            tree_hash: run.tree_hash.clone(),
            duration_ms: run.duration_ms(),
            progress: is_running.then(|| run.progress.clone()),
            logs: format!(".testloop/state/runs/{}", run.id),
        };
        Ok((summary, red))
    }
}

fn verdict(status: RunStatus, record: &TestRecord, counts: &Counts) -> Option<Verdict> {
    let proven = record.first_pass_done
        && record.problems.is_empty()
        && record.records.unwrap_or(*counts).passed + counts.reused > 0;
    match status {
        _ if record.first_pass_done && counts.red() > 0 => Some(Verdict::Red),
        RunStatus::Running => None,
        RunStatus::Finished if proven => Some(Verdict::Green),
        _ => Some(Verdict::Error),
    }
}

/// Why a run that did not finish has no verdict.
pub fn early_end(status: RunStatus) -> Option<Problem> {
    let (code, cause) = match status {
        RunStatus::Cancelled => (
            ProblemCode::Cancelled,
            "the run was cancelled, and these are the results it had",
        ),
        RunStatus::Interrupted => (
            ProblemCode::Interrupted,
            "the server ended during the run, and these are the results it had",
        ),
        RunStatus::Running | RunStatus::Finished => return None,
    };
    Some(Problem::new(code, cause, "Run again for a verdict."))
}

/// Orders the cases by group. Within one, those that flipped come first, so that replies show them.
fn in_groups(cases: Vec<RedCase>) -> (Vec<RedCase>, Vec<Group>) {
    let failures: Vec<_> = cases.iter().map(RedCase::failure).collect();
    let mut cases: Vec<_> = cases.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    let mut groups = Vec::new();
    for mut members in group_by_cause(&failures) {
        members.sort_by_key(|&index| !cases[index].as_ref().is_some_and(RedCase::flipped));
        groups.push(Group {
            first: ordered.len(),
            count: members.len(),
            message: failures[members[0]].headline(),
            location: failures[members[0]]
                .location
                .as_ref()
                .map(ToString::to_string),
        });
        ordered.extend(members.into_iter().filter_map(|index| cases[index].take()));
    }
    (ordered, groups)
}

impl FailedCase {
    pub fn new(case: &RedCase) -> Self {
        let failure = case.failure();
        Self {
            id: case.id().clone(),
            outcomes: case.outcomes(),
            flip_observed: case.flipped(),
            quarantined: false,
            original_order: case.original_order,
            kind: failure.kind,
            message: failure.headline(),
            location: failure.location.map(|location| location.to_string()),
            source_line: failure.source_line,
            expected: failure.expected,
            actual: failure.actual,
        }
    }
}
