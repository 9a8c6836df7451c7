//! What the suites and the other files say of a file's role, beyond its path.

use super::{Cases, SuiteLayout, ids};
use crate::analysis::file_roles::{Mentions, Role, is_source_file};
use crate::base::types::{CaseId, ProjectPath};

/// A file that a suite's command starts is harness, and a document that holds cases is a test.
pub fn given_by_suites(path: &ProjectPath, suites: &[SuiteLayout], cases: &Cases) -> Option<Role> {
    let mut holders = suites
        .iter()
        .filter_map(|suite| Some((suite, suite.inside(path)?)));
    let role = Role::by_name(path);
    let is_started = holders.clone().any(|(suite, file)| starts(suite, file));
    if is_started && matches!(role, Role::Product | Role::CiConfig | Role::Data) {
        return Some(Role::Harness);
    }
    let holds_cases = holders.any(|(suite, file)| {
        let lead = CaseId::new(&suite.name, &format!("{file}::"));
        ids::starting_with(cases, &lead).count() > 0
    });
    (holds_cases && matches!(role, Role::Prose | Role::Data)).then_some(Role::Test)
}

/// Whether the command has the file as a word, or as an option's value.
fn starts(suite: &SuiteLayout, file: &str) -> bool {
    suite
        .command
        .iter()
        .flat_map(|word| word.split(' '))
        .any(|word| word.trim_start_matches("./").rsplit('=').next() == Some(file))
}

/// Which sides of the project mention the file `own`. `mentions_it` reads one of the `paths`.
pub fn mentions<'a>(
    own: &ProjectPath,
    paths: impl Iterator<Item = &'a ProjectPath>,
    mentions_it: impl Fn(&ProjectPath) -> bool,
) -> Mentions {
    let mut mentions = Mentions::default();
    for path in paths {
        if path != own && is_source_file(path) && mentions_it(path) {
            let role = Role::by_name(path);
            mentions.by_tests |= role.is_for_tests();
            mentions.by_product |= role == Role::Product;
        }
    }
    mentions
}
