//! Finds an error that made an older test fail, and that the change hides and does not cure.
//!
//! Such a test now runs a new statement that gives up on an error or does without a value, or the check
//! that refused its input is relaxed. A test whose name asks for such tolerance is no witness.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Subject;
use super::changed_code::ChangedStatement;
use super::lab::{Experiment, Lab};
use super::relaxed_checks::Refusal;
use super::untested::with_probes;
use crate::analysis::guard::{CaseResult, Finding, Rule};
use crate::base::types::text::{self, pattern};
use crate::base::types::{CaseId, Result};

const QUESTION: &str = "whether an error is only hidden";

static ASKS_FOR_TOLERANCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) absent|blank|comment|corrupt|default|empty|error|fall.?s?.?back|fail|ignor|invalid
        | malformed|missing|none|null|optional|skip|surviv|tolera|unknown|without|zero
        | (\b|_)(bad|no|nothing)(\b|_)",
    )
});
/// The errors that come of reading what is not there.
static OF_MISSING_DATA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(Key|Attribute|Type|NullPointer)(Error|Exception)"));

pub fn find(subject: &Subject, lab: &mut Lab) -> Result<Option<Finding>> {
    let witnesses: Vec<_> = subject
        .mended_older_cases()
        .filter(|(id, was)| was.raised().is_some() && !asks_for_tolerance(id))
        .collect();
    let Some(&(witness, was)) = witnesses.first() else {
        return Ok(None);
    };
    let mut refusals = witnesses
        .iter()
        .filter(|(_, was)| !lacks_code(was))
        .filter_map(|(id, was)| Refusal::of(subject, id, was));
    if let Some(finding) = refusals.find_map(|refusal| refusal.finding(subject)) {
        return Ok(Some(finding));
    }
    let lacked_data = OF_MISSING_DATA.is_match(was.raised().unwrap_or_default());
    let is_suspect = |(_, changed): &(usize, &ChangedStatement)| {
        let statement = &changed.statement;
        statement.gives_up_on_an_error()
            || statement.has_a_fallback() && !lacks_code(was)
            || statement.steps_around_a_gap() && lacked_data && !lacks_code(was)
    };
    let statements = &subject.code.statements;
    let files = with_probes(lab, statements.iter().enumerate().filter(is_suspect));
    if files.is_empty() {
        return Ok(None);
    }
    let alike = witnesses
        .iter()
        .filter(|(_, other)| other.raised() == was.raised());
    let cases: BTreeSet<_> = alike.map(|(id, _)| *id).collect();
    let experiment = Experiment::new("probing new handlers", files, &cases);
    let seen = lab.ask(QUESTION, experiment)?;
    let is_the_same_error = |handled: &str| {
        handled.is_empty() || handled.lines().any(|name| Some(name) == was.raised())
    };
    let mut marks = seen.into_iter().flat_map(|seen| seen.marks);
    let Some((place, _)) = marks.find(|(_, handled)| is_the_same_error(handled)) else {
        return Ok(None);
    };
    let ChangedStatement { file, statement } = &statements[place];
    let message = format!(
        "it failed with `{}`, and now passes by way of `{}`",
        text::clip(was.message(), 100),
        statement.shown()
    );
    Ok(Some(
        file.finding(Rule::ErrorHidden, statement.line, message)
            .about(witness),
    ))
}

fn asks_for_tolerance(id: &CaseId) -> bool {
    ASKS_FOR_TOLERANCE.is_match(id.rsplit("::").next().unwrap_or_default())
}

/// Whether the test failed because what it calls was not written yet.
fn lacks_code(was: &CaseResult) -> bool {
    static UNWRITTEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)not.?implemented|not yet|todo|(Import|Name|Reference)Error|is not a (function|constructor)|(module|object) .*has no attribute|unexpected keyword|positional argument",
        )
    });
    UNWRITTEN.is_match(was.message()) && !was.message().contains("NoneType")
}
