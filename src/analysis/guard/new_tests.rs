//! New tests that cannot fail, or that hide another.

use super::{Finding, LocatedItem, Rule, TestDiff, When, ids, short_diff};
use crate::analysis::languages::ItemKind;

/// Words by which a test says that running at all is its point.
const SMOKE_WORDS: &[&str] = &[
    "smoke", "notraise", "notthrow", "notpanic", "nopanic", "notcrash", "compiles",
];

/// `is_checking_helper` says whether a function of that name, in any file, can fail a test.
pub fn findings(diff: &TestDiff, is_checking_helper: impl Fn(&str) -> bool) -> Vec<Finding> {
    let mut findings = Vec::new();
    for test in &diff.matches.added {
        if test.item.kind != ItemKind::Test {
            continue;
        }
        let Some(&case) = test.cases(&diff.comparison).first() else {
            continue;
        };
        let finding = if is_hidden_by_a_namesake(test) {
            Finding::new(Rule::TestWeakened, "a later test of the same name hides it")
        } else if test.item.asserts()
            || needs_no_assertion(test)
            || test.item.calls.iter().any(|call| is_checking_helper(call))
        {
            continue;
        } else {
            Finding::new(
                Rule::AssertsNothing,
                "this new test checks nothing that could fail",
            )
        };
        findings.push(
            finding
                .about(ids::stem(case))
                .at(&test.change.path, Some(test.item.line))
                .with_diff(short_diff("", test.source())),
        );
    }
    findings
}

fn is_hidden_by_a_namesake(test: &LocatedItem) -> bool {
    let has_namesake = |when| {
        let items = test.change.items(when).iter();
        items.filter(|item| item.name == test.item.name).count() > 1
    };
    test.change
        .language()
        .is_some_and(|language| language.files().last_definition_wins)
        && has_namesake(When::After)
        && !has_namesake(When::Before)
}

pub fn needs_no_assertion(test: &LocatedItem) -> bool {
    let words = test.source().to_lowercase().replace(['_', ' '], "");
    let prefixes = test.change.language().map_or(&[][..], |language| {
        language.vocabulary().assertion_free_prefixes
    });
    SMOKE_WORDS.iter().any(|word| words.contains(word))
        || prefixes
            .iter()
            .any(|prefix| test.item.name.starts_with(prefix))
}
