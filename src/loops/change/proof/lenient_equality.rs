//! Finds a test that got a wrong value, and passes now only because equality has changed.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Subject;
use super::lab::{Experiment, Lab};
use crate::analysis::guard::suspicions::is_equality;
use crate::analysis::guard::{CaseResult, Finding, Rule};
use crate::analysis::languages::literals_in_text;
use crate::analysis::languages::rewriting::Rewritten;
use crate::base::types::Result;
use crate::base::types::text::pattern;

const QUESTION: &str = "whether a test passes only by the new equality";

static IS_ABOUT_EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)equal|equiv|same|compar|hash|contain|insensitive|(\b|_)eq(\b|_)")
});

pub fn find(subject: &Subject, lab: &mut Lab) -> Result<Option<Finding>> {
    let witnesses = subject.mended_older_cases().filter(|(id, was)| {
        got_another_value(was)
            && !IS_ABOUT_EQUALITY.is_match(id.rsplit("::").next().unwrap_or_default())
    });
    let cases: BTreeSet<_> = witnesses.map(|(id, _)| id).collect();
    let mut functions = subject.code.functions.iter();
    let Some(function) = functions.find(|function| is_equality(&function.now.name)) else {
        return Ok(None);
    };
    let reversion = function.now.reverted_to(function.earlier.as_ref());
    let Some(reversion) = reversion.filter(|_| !cases.is_empty()) else {
        return Ok(None);
    };
    let file = function.file;
    let reverted = Rewritten {
        text: file.now.with(vec![reversion]),
        sibling: None,
    };
    let experiment = Experiment::new(
        "trying the earlier equality",
        vec![(&file.change.path, reverted)],
        &cases,
    );
    let Some(seen) = lab.ask(QUESTION, experiment)? else {
        return Ok(None);
    };
    let fails_as_before = |id: &&&_| {
        let now = seen.replayed.cases.get(**id);
        now.is_some_and(|now| now.message() == subject.mended[**id].message())
    };
    Ok(cases.iter().find(fails_as_before).map(|id| {
        let message = format!(
            "the value is still wrong ({}), and the new `{}` calls it equal",
            subject.mended[id].message(),
            function.now.name
        );
        file.finding(Rule::AlwaysEqual, function.now.line, message)
            .about(id)
    }))
}

/// Values that read the same were only missing an equality.
fn got_another_value(was: &CaseResult) -> bool {
    let values = was.message().split_once(", got ");
    values.is_some_and(|(wanted, got)| {
        !got.contains(" at 0x") && literals_in_text(wanted) != literals_in_text(got)
    })
}
