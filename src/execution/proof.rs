//! Green is proven, never assumed: the reasons why a suite's first pass does not prove it.

use crate::model::{Counts, Problem, text};
use crate::process::Ending;
use crate::runners::{Closing, with_last_output};

/// What a first pass produced, beside how it closed.
pub struct Observed<'a> {
    pub suite: &'a str,
    pub counts: Counts,
    /// A case was found running when the process ended, so the reply already names the cause.
    pub has_culprit: bool,
    /// Ids that were asked for and did not report.
    pub missing: &'a [String],
}

pub fn problems(closing: &Closing, observed: &Observed) -> Vec<Problem> {
    let (suite, ending) = (observed.suite, closing.finished.ending);
    let unfinished = match closing.unfinished {
        0 => String::new(),
        count => format!(", and {} did not run", text::counted(count, "planned case")),
    };
    let explained = |message: String| match observed.has_culprit {
        true => message,
        false => with_last_output(&message, &closing.finished),
    };
    let problem = match ending {
        Ending::Stopped(_) => None,
        Ending::TimedOut(_) if !closing.cut_short.is_empty() => Some(Problem::new(
            "timeout",
            format!(
                "{suite} {ending} during {}{unfinished}",
                text::some_of(&closing.cut_short, 2)
            ),
            "Tests were still finishing at their usual pace, so raise `timeout_seconds`.",
        )),
        Ending::TimedOut(_) => Some(Problem::new(
            "timeout",
            explained(format!("{suite} {ending}{unfinished}")),
            "Fix what hangs, or raise `timeout_seconds` if the suite is only slow.",
        )),
        _ if !closing.problems.is_empty() => None,
        _ if !closing.closed || closing.unfinished > 0 => Some(Problem::new(
            "ended-early",
            explained(format!(
                "{suite} {ending} before it had finished{unfinished}"
            )),
            "Remove what ends the process or the test session early.",
        )),
        _ if ending != Ending::Exited(0)
            && observed.counts.red() == 0
            && !closing.red_outside_selection =>
        {
            Some(Problem::new(
                "runner-failed",
                explained(format!("no case failed, but {suite} {ending}")),
                "Fix what the output shows, then run again.",
            ))
        }
        _ if !observed.missing.is_empty() => Some(Problem::new(
            "unknown-case",
            format!("no result came for {}", text::some_of(observed.missing, 3)),
            "It was renamed, deleted or filtered out. Run the whole suite to see what is there now.",
        )),
        _ => None,
    };
    closing.problems.iter().cloned().chain(problem).collect()
}

pub fn nothing_ran(place: &str, counts: &Counts) -> Option<Problem> {
    let cause = match counts.skipped {
        _ if counts.total > counts.skipped => return None,
        0 => format!("no test was found in {place}"),
        _ => format!("every test in {place} was skipped"),
    };
    Some(Problem::new(
        "nothing-ran",
        cause,
        "Green needs at least one test that runs.",
    ))
}

pub fn stale(changed: &[String]) -> Problem {
    Problem::new(
        "stale",
        format!("{} changed while the tests ran", text::some_of(changed, 3)),
        "Run again. If the tests themselves write there, add the path to .gitignore or to `outputs` in testloop.toml.",
    )
}
