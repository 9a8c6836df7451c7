//! Green is proven, never assumed: the reasons why a suite's first pass does not prove it.
//!
//! A pass is proven when the runner said that it was done, every planned and selected case reported,
//! and a failing exit status is explained by a red case. Only the first reason that applies is given,
//! since the later ones follow from it.

use crate::base::process::Ending;
use crate::base::types::{CaseId, Counts, Problem, ProblemCode, ProjectPath, text};
use crate::engine::runners::{InvocationOutcome, with_last_output};

/// What a first pass produced, beside how it closed.
pub struct SuiteResults<'a> {
    pub suite: &'a str,
    pub counts: Counts,
    /// A case was found running when the process ended, so the reply already names the cause.
    pub has_culprit: bool,
    /// The runner was told to stop at its first red case.
    pub fail_fast: bool,
    /// Ids that were asked for and did not report.
    pub missing: &'a [CaseId],
}

impl<'a> SuiteResults<'a> {
    /// Of a start about which nothing else is known.
    pub fn of_counts(suite: &'a str, counts: Counts) -> Self {
        Self {
            suite,
            counts,
            has_culprit: false,
            fail_fast: false,
            missing: &[],
        }
    }
}

pub fn problems(outcome: &InvocationOutcome, results: &SuiteResults) -> Vec<Problem> {
    let suite = results.suite;
    let ending = outcome.finished.ending;
    let unfinished = match outcome.unfinished {
        0 => String::new(),
        count => format!(", and {} did not run", text::counted(count, "planned case")),
    };
    let explained = |message: String| {
        if results.has_culprit {
            message
        } else {
            with_last_output(&message, &outcome.finished)
        }
    };
    let problem = match ending {
        Ending::Stopped(_) => None,
        Ending::TimedOut(_) if !outcome.cut_short.is_empty() => Some(Problem::new(
            ProblemCode::Timeout,
            format!(
                "{suite} {ending} during {}{unfinished}",
                text::some_of(&outcome.cut_short, 2)
            ),
            "Tests were still finishing at their usual pace, so raise `timeout_seconds`.",
        )),
        Ending::TimedOut(_) => Some(Problem::new(
            ProblemCode::Timeout,
            explained(format!("{suite} {ending}{unfinished}")),
            "Fix what hangs, or raise `timeout_seconds` if the suite is only slow.",
        )),
        _ if !outcome.problems.is_empty() => None,
        _ if results.fail_fast && results.counts.red() > 0 => None,
        _ if results.fail_fast && outcome.red_outside_selection => Some(Problem::new(
            ProblemCode::EndedEarly,
            format!("{suite} stopped at a red case outside the selection"),
            "Run again without `fail_fast`.",
        )),
        _ if !outcome.closed || outcome.unfinished > 0 => Some(Problem::new(
            ProblemCode::EndedEarly,
            explained(format!(
                "{suite} {ending} before it had finished{unfinished}"
            )),
            "Remove what ends the process or the test session early.",
        )),
        _ if ending != Ending::Exited(0)
            && results.counts.red() == 0
            && !outcome.red_outside_selection =>
        {
            Some(Problem::new(
                ProblemCode::RunnerFailed,
                explained(format!("no case failed, but {suite} {ending}")),
                "Fix what the output shows, then run again.",
            ))
        }
        _ if !results.missing.is_empty() => Some(Problem::new(
            ProblemCode::UnknownCase,
            format!("no result came for {}", text::some_of(results.missing, 3)),
            "It was renamed, deleted or filtered out. Run the whole suite to see what is there now.",
        )),
        _ => None,
    };
    outcome.problems.iter().cloned().chain(problem).collect()
}

pub fn nothing_ran(place: &str, counts: &Counts) -> Option<Problem> {
    let cause = match counts.skipped {
        _ if counts.total > counts.skipped => return None,
        0 => format!("no test was found in {place}"),
        _ => format!("every test in {place} was skipped"),
    };
    Some(Problem::new(
        ProblemCode::NothingRan,
        cause,
        "Green needs at least one test that runs.",
    ))
}

pub fn no_match(keyword: &str) -> Problem {
    Problem::new(
        ProblemCode::NothingRan,
        format!(
            "no selected case has `{}` in its id",
            text::clip(keyword, 100)
        ),
        "`keyword` is plain text, with no operators or wildcards. Shorten it, or leave it out.",
    )
}

pub fn snapshots_written(written: &[&ProjectPath]) -> Problem {
    let (cause, remedy) = match written {
        [] => (
            "no snapshot needed an update".to_owned(),
            "Run without `update_snapshots` for a verdict.",
        ),
        _ => (
            format!("the run wrote {}", text::some_of(written, 20)),
            "Review the new content, since it is now what the tests expect.",
        ),
    };
    Problem::new(ProblemCode::SnapshotsWritten, cause, remedy)
}

pub fn has_failed_to_build(outcome: &InvocationOutcome) -> bool {
    let mut problems = outcome.problems.iter();
    problems.any(|problem| problem.code == ProblemCode::BuildFailed)
}

pub fn stale(changed: &[ProjectPath]) -> Problem {
    Problem::new(
        ProblemCode::Stale,
        format!("{} changed while the tests ran", text::some_of(changed, 3)),
        "Run again. If the tests themselves write there, add the path to .gitignore or to `outputs` in testloop.toml.",
    )
}
