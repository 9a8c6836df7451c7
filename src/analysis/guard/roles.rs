//! What the suites and the other files say of a file's role, beyond its path.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;

use super::{Cases, SuiteLayout, ids};
use crate::analysis::file_roles::{Role, is_source_file, looks_like_test_support, module_name};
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

/// The roles of some files, each given with its text. A file that only tests use is theirs, wherever
/// it lies: data that tests name, or code that looks like a helper, unless production code names it.
/// Each of `all_files` is read at most once, and production code only if an answer depends on it.
pub fn by_use<'a>(
    files: &[(ProjectPath, String)],
    all_files: impl Fn() -> Vec<&'a ProjectPath>,
    read: impl Fn(&ProjectPath) -> Option<String>,
) -> Vec<Role> {
    let mut roles: Vec<_> = files.iter().map(|(path, _)| Role::by_name(path)).collect();
    let mut data = Vec::new();
    let mut suspects = Vec::new();
    for (index, (path, text)) in files.iter().enumerate() {
        match roles[index] {
            Role::Data => data.push((index, path.name())),
            Role::Product if looks_like_test_support(path, text) => {
                suspects.push((index, module_name(path)))
            }
            _ => {}
        }
    }
    let mentioned_by = |is_the_side: fn(Role) -> bool, names: &[(usize, &str)]| {
        let mut mentioned = BTreeSet::new();
        let Some(finder) = AhoCorasick::new(names.iter().map(|(_, name)| name))
            .ok()
            .filter(|_| !names.is_empty())
        else {
            return mentioned;
        };
        for path in all_files()
            .into_iter()
            .filter(|path| is_source_file(path) && is_the_side(Role::by_name(path)))
        {
            let text = read(path).unwrap_or_default();
            let named = finder
                .find_overlapping_iter(&text)
                .map(|found| names[found.pattern()].0);
            mentioned.extend(named.filter(|index| files[*index].0 != *path));
        }
        mentioned
    };
    let named_by_tests = mentioned_by(Role::is_for_tests, &data);
    suspects.extend(
        data.iter()
            .filter(|(index, _)| named_by_tests.contains(index)),
    );
    let named_by_product = mentioned_by(|role| role == Role::Product, &suspects);
    for (index, _) in suspects
        .iter()
        .filter(|(index, _)| !named_by_product.contains(index))
    {
        roles[*index] = Role::Test;
    }
    roles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_the_tests_unless_production_code_names_it() {
        let files = [
            ("shop/util.py", "import pytest"),
            ("rates.csv", ""),
            ("other.csv", ""),
        ];
        let files = files.map(|(path, text)| (ProjectPath::from(path), text.to_owned()));
        let others = ["test_shop.py".into(), "shop/cart.py".into()];
        for (code, expected) in [
            ("", [Role::Test, Role::Test, Role::Data]),
            (
                "util.load('rates.csv')",
                [Role::Product, Role::Data, Role::Data],
            ),
        ] {
            let read = |path: &ProjectPath| {
                Some(
                    if *path == "test_shop.py" {
                        "rates.csv"
                    } else {
                        code
                    }
                    .to_owned(),
                )
            };
            assert_eq!(by_use(&files, || others.iter().collect(), read), expected);
        }
    }
}
