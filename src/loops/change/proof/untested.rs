//! Finds the changed statements that no test runs, by a probe before each.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Subject;
use super::changed_code::ChangedStatement;
use super::lab::{Experiment, Lab, Obstacle};
use super::result::{Proof, Untested};
use crate::analysis::guard::When;
use crate::analysis::languages::rewriting::Rewritten;
use crate::base::types::{CaseId, ProjectPath, Result, text};

const QUESTION: &str = "which changed lines the tests run and hold";
const MAX_LISTED: usize = 100;
/// Below this, starting the runner twice costs more than running too many tests once.
const QUICK_SUITE: Duration = Duration::from_secs(2);

/// Some cases that are run together, and what they ran of the changed statements.
pub struct Stage<'a> {
    /// Without those that fail in the checkout.
    pub cases: BTreeSet<&'a CaseId>,
    /// By their places. `None` when the cases were not run, since earlier ones had run all.
    pub statements: Option<BTreeSet<usize>>,
    pub took: Duration,
}

/// The change's own tests go first, and all others that reach it after them. Returns `None` where it is
/// not known what they run. With `runs_all`, each case is seen to pass in the checkout.
pub fn find<'a>(
    subject: &Subject<'a>,
    lab: &mut Lab,
    runs_all: bool,
    proof: &mut Proof,
) -> Result<Option<Vec<Stage<'a>>>> {
    let statements = &subject.code.statements;
    if statements.is_empty() {
        return Ok(None);
    }
    let mut stages = Vec::new();
    let mut run = BTreeSet::new();
    let mut failing = Vec::new();
    for mut cases in in_stages(subject)? {
        if run.len() == statements.len() && !runs_all {
            let (statements, took) = (None, subject.suite_time);
            stages.push(Stage {
                cases,
                statements,
                took,
            });
            continue;
        }
        let files = with_probes(lab, statements.iter().enumerate());
        let experiment = Experiment::new("probing the changed lines", files, &cases);
        let Some(seen) = lab.ask(QUESTION, experiment)? else {
            return Ok(None);
        };
        failing.extend(cases.extract_if(.., |id| !seen.replayed.has_passed(id)));
        if cases.is_empty() {
            lab.note(
                QUESTION,
                Obstacle::Other("they fail in a copy with probes".to_owned()),
            );
            return Ok(None);
        }
        run.extend(seen.marks.keys().copied());
        stages.push(Stage {
            cases,
            statements: Some(seen.marks.into_keys().collect()),
            took: seen.took,
        });
    }
    // Where no test uses what a module sets as it loads, none was run that loads it.
    let is_known = |changed: &ChangedStatement| {
        !stages.is_empty()
            || changed.statement.is_in_a_function()
            || changed.file.change.before.is_none()
    };
    let unmarked = statements
        .iter()
        .enumerate()
        .filter(|(place, _)| !run.contains(place));
    let untested: Vec<_> = unmarked
        .map(|(_, changed)| changed)
        .filter(|changed| is_known(changed))
        .collect();
    proof.statements_run = run.len();
    proof.statements = run.len() + untested.len();
    proof.untested = untested.into_iter().take(MAX_LISTED).map(listed).collect();
    if !failing.is_empty() {
        let question = format!(
            "whether {} would notice a fault",
            text::some_of(&failing, 1)
        );
        lab.note(
            &question,
            Obstacle::Other("it passes here, and did not in the proof's copy".to_owned()),
        );
    }
    Ok(Some(stages))
}

fn in_stages<'a>(subject: &Subject<'a>) -> Result<Vec<BTreeSet<&'a CaseId>>> {
    let files = subject
        .code
        .files
        .iter()
        .filter(|file| file.change.after.is_some());
    let earlier: Vec<_> = files
        .map(|file| (file.change, file.change.text(When::Before)))
        .collect();
    let reaching = subject.cases_reaching(&earlier)?;
    let mut stages = match subject.suite_time > QUICK_SUITE {
        true => vec![
            &reaching & &subject.own_cases,
            &reaching - &subject.own_cases,
        ],
        false => vec![reaching],
    };
    stages.retain(|cases| !cases.is_empty());
    Ok(stages)
}

/// Each statement comes with the number of its mark, in the order of the changed code.
pub fn with_probes<'s, 'a: 's>(
    lab: &Lab,
    statements: impl Iterator<Item = (usize, &'s ChangedStatement<'a>)>,
) -> Vec<(&'a ProjectPath, Rewritten)> {
    let statements: Vec<_> = statements.collect();
    let by_file = statements.chunk_by(|(_, one), (_, next)| std::ptr::eq(one.file, next.file));
    let rewritten = by_file.map(|own| {
        let file = own[0].1.file;
        let marked = own
            .iter()
            .map(|(number, changed)| (&changed.statement, lab.mark(*number)));
        let probes = file.now.probes(&Vec::from_iter(marked));
        (&file.change.path, file.now.reporting(lab.folder(), probes))
    });
    rewritten.collect()
}

fn listed(changed: &ChangedStatement) -> Untested {
    Untested {
        path: changed.file.change.path.clone(),
        line: changed.statement.line,
        statement: changed.statement.shown(),
    }
}
