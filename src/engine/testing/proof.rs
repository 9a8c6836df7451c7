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
    /// Ids that were asked for and did not report.
    pub missing: &'a [CaseId],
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

pub fn stale(changed: &[ProjectPath]) -> Problem {
    Problem::new(
        ProblemCode::Stale,
        format!("{} changed while the tests ran", text::some_of(changed, 3)),
        "Run again. If the tests themselves write there, add the path to .gitignore or to `outputs` in testloop.toml.",
    )
}
