//! Finds new tests whose checks never run, as in a loop over nothing or a callback that nobody calls.

use std::collections::BTreeSet;

use super::Subject;
use super::lab::{Experiment, Lab};
use super::weak_tests::{NewTest, new_tests};
use crate::analysis::guard::{Finding, When};
use crate::analysis::languages::rewriting::{Program, Statement};
use crate::analysis::languages::{Check, TestItem};
use crate::base::types::Result;

const QUESTION: &str = "whether the new tests' checks run";

pub fn find(subject: &Subject, lab: &mut Lab) -> Result<Vec<Finding>> {
    let tests = new_tests(subject);
    let mut doubted: Vec<&NewTest> = Vec::new();
    let mut files = Vec::new();
    for own_tests in tests.chunk_by(|one, next| one.test.change.path == next.test.change.path) {
        let change = own_tests[0].test.change;
        let Some(program) = Program::parse_with_tests(&change.path, change.text(When::After))
        else {
            continue;
        };
        let statements = program.statements();
        let mut marked = Vec::new();
        for test in own_tests {
            if let Some(checking) = uncertain_checks(test.test.item, &statements) {
                marked.extend(
                    checking
                        .into_iter()
                        .map(|statement| (statement, lab.mark(doubted.len()))),
                );
                doubted.push(test);
            }
        }
        if !marked.is_empty() {
            files.push((
                &change.path,
                program.reporting(lab.folder(), program.probes(&marked)),
            ));
        }
    }
    let cases: BTreeSet<_> = doubted
        .iter()
        .flat_map(|test| test.cases.iter().copied())
        .collect();
    if cases.is_empty() {
        return Ok(Vec::new());
    }
    let Some(seen) = lab.ask(
        QUESTION,
        Experiment::new("probing new tests", files, &cases),
    )?
    else {
        return Ok(Vec::new());
    };
    let is_idle = |(number, test): &(usize, &NewTest)| {
        !seen.marks.contains_key(number) && test.cases.iter().all(|id| seen.replayed.has_passed(id))
    };
    let idle = doubted.into_iter().enumerate().filter(is_idle);
    Ok(idle
        .map(|(_, test)| test.finding("no check of this new test is ever reached".to_owned()))
        .collect())
}

/// The statement of each of a test's checks, if all of them may be passed by.
fn uncertain_checks<'s, 't>(
    test: &TestItem,
    statements: &'s [Statement<'t>],
) -> Option<Vec<&'s Statement<'t>>> {
    let statement_of = |check: &Check| {
        // One that has no values to compare, such as `fail()`, is meant not to be reached.
        let innermost = statements
            .iter()
            .rfind(|own| own.has_byte(check.start_byte) && check.names.len() > 1)?;
        (innermost.depends_on_data_in(&test.bytes) && innermost.takes_a_probe())
            .then_some(innermost)
    };
    test.checks.iter().map(statement_of).collect()
}
