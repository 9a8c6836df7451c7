//! Connects a runner's ids with the tests that a parser sees. The grammar of each runner's ids is
//! in its language's folder.

use std::ops::Bound;

use super::{CaseResult, Cases, SuiteLayout};
use crate::analysis::file_roles::{Role, module_name};
use crate::analysis::languages::{
    self, IdMatcher, ItemKind, Language, Outline, TestAddress, TestItem, title_pattern,
};
use crate::base::types::{CaseId, Outcome, ProjectPath, Result, is_within};

/// Tests in these folders are not the suite's own.
const SAMPLE_FOLDERS: &[&str] = &["benches", "examples", "fixtures", "testdata", "vendor"];

impl SuiteLayout {
    /// A file's path from the suite's folder, when the suite may run its tests.
    pub fn inside<'a>(&self, file: &'a ProjectPath) -> Option<&'a str> {
        let inside = file.below(&self.folder)?;
        let is_foreign = match (self.id_scheme.language(), languages::of(file)) {
            (Some(own), Some(other)) => own.name() != other.name(),
            _ => false,
        };
        let is_nested = self
            .nested
            .iter()
            .any(|nested| std::path::Path::new(inside).starts_with(nested));
        (!is_foreign && !is_nested).then_some(inside)
    }

    /// Whether its runner is known to look for tests in a file.
    pub fn collects(&self, file: &ProjectPath) -> bool {
        let (Some(inside), Some(language)) = (self.inside(file), languages::of(file)) else {
            return false;
        };
        self.id_scheme.language().is_some()
            && !inside.split('/').any(|part| SAMPLE_FOLDERS.contains(&part))
            && language.collects_tests_from(file, Role::by_name(file) == Role::Test)
    }

    /// The tests of a file that have no case in `reported`, as cases that did not run.
    /// `read` gives the text of another of the project's files.
    pub fn unreported_cases(
        &self,
        file: &ProjectPath,
        outline: &Outline,
        reported: &Cases,
        read: impl Fn(&str) -> Result<Option<String>>,
    ) -> Result<Cases> {
        let mut cases = Cases::new();
        let Some(language) = self.id_scheme.language() else {
            return Ok(cases);
        };
        let (package, file_in_package) = package_of(language, file, read)?;
        for test in &outline.items {
            if test.kind != ItemKind::Test || !self.cases_of(file, test, reported).is_empty() {
                continue;
            }
            let address = TestAddress {
                name: &test.name,
                file: self.inside(file).unwrap_or(file),
                package: &package,
                file_in_package: &file_in_package,
            };
            let id = CaseId::new(&self.name, &language.predicted_id(self.id_scheme, &address));
            let result = CaseResult {
                outcome: if test.is_conditional {
                    Outcome::Skip
                } else {
                    Outcome::Error
                },
                failure: None,
                is_predicted: true,
            };
            cases.insert(id, result);
        }
        Ok(cases)
    }

    fn cases_of<'a>(
        &self,
        file: &ProjectPath,
        test: &TestItem,
        cases: &'a Cases,
    ) -> Vec<&'a CaseId> {
        let Some(file) = self.inside(file) else {
            return Vec::new();
        };
        let language = self.id_scheme.language();
        let lead = if language.is_some_and(|language| language.files().ids_name_the_file) {
            CaseId::new(&self.name, &format!("{file}::"))
        } else {
            CaseId::new(&self.name, "")
        };
        let declares: IdMatcher = match language {
            Some(language) => language.id_matcher(file, test),
            None => Box::new(|id| id.contains(test.own_name())),
        };
        starting_with(cases, &lead)
            .filter(|id| declares(&id[lead.len()..]))
            .collect()
    }
}

/// The name of the nearest package, and the file's path from there.
fn package_of(
    language: &dyn Language,
    file: &ProjectPath,
    read: impl Fn(&str) -> Result<Option<String>>,
) -> Result<(String, ProjectPath)> {
    if let Some(package_file) = language.files().package_file {
        let folder_ends = file.rmatch_indices('/').map(|(slash, _)| slash + 1);
        for end in folder_ends.chain([0]) {
            let (folder, rest) = file.split_at(end);
            let text = read(&format!("{folder}{package_file}"))?;
            if let Some(name) = text.and_then(|text| language.package_name(&text)) {
                return Ok((name, rest.into()));
            }
        }
    }
    Ok((String::new(), file.clone()))
}

/// The cases that a test declares.
pub fn cases_of<'a>(
    suites: &[SuiteLayout],
    file: &ProjectPath,
    test: &TestItem,
    cases: &'a Cases,
) -> Vec<&'a CaseId> {
    suites
        .iter()
        .flat_map(|suite| suite.cases_of(file, test, cases))
        .collect()
}

/// Whether a case of an unknown suite may be that of the test `leaf_name` in `file`.
pub fn may_be_case_of(file: &ProjectPath, leaf_name: &str, case: &str) -> bool {
    let ids_omit_the_file =
        languages::of(file).is_some_and(|language| !language.files().ids_name_the_file);
    let names_the_test = case.match_indices(leaf_name).any(|(at, _)| {
        let rest = &case[at + leaf_name.len()..];
        case[..at].ends_with([':', '.', ' '])
            && (rest.is_empty() || rest.starts_with(['[', '/', ' ']))
    });
    names_the_test && (ids_omit_the_file || case.contains(module_name(file)))
}

pub fn starting_with<'a>(cases: &'a Cases, lead: &str) -> impl Iterator<Item = &'a CaseId> {
    cases
        .range::<str, _>((Bound::Included(lead), Bound::Unbounded))
        .map(|(id, _)| id)
        .take_while(move |id| id.starts_with(lead))
}

pub fn is_or_is_within(id: &str, parent: &str) -> bool {
    id == parent || is_within(id, parent)
}

/// The cases that stand for an earlier one in another run of the same tests.
pub fn counterparts<'a>(id: &CaseId, earlier: &CaseResult, cases: &'a Cases) -> Vec<&'a CaseId> {
    if earlier.is_predicted {
        likely_counterparts(id, cases)
    } else {
        itself_or_members(id, cases)
    }
}

pub fn itself_or_members<'a>(id: &CaseId, cases: &'a Cases) -> Vec<&'a CaseId> {
    match cases.get_key_value(id) {
        Some((same, _)) => vec![same],
        None => starting_with(cases, id)
            .filter(|other| other.is_within(id))
            .collect(),
    }
}

/// For an id that may have been predicted, and so may be wrong in all but its last part.
pub fn likely_counterparts<'a>(id: &CaseId, cases: &'a Cases) -> Vec<&'a CaseId> {
    let exact = itself_or_members(id, cases);
    if !exact.is_empty() {
        return exact;
    }
    let Some(leaf) = title_pattern(id.rsplit("::").next().unwrap_or_default()) else {
        return Vec::new();
    };
    // A macro may turn a test into a module of rows, so the last part but one counts too.
    starting_with(cases, &CaseId::new(id.suite(), ""))
        .filter(|other| {
            stem(other)
                .rsplit("::")
                .take(2)
                .any(|part| leaf.is_match(part))
        })
        .collect()
}

/// An id without its parameter row or subtest.
pub fn stem(id: &str) -> &str {
    let before_row = id.split('[').next().unwrap_or_default();
    let name_start = before_row.rfind("::").unwrap_or(0);
    match id[name_start..].find(['[', '/']) {
        Some(name_length) => &id[..name_start + name_length],
        None => id,
    }
}
