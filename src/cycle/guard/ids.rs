//! Connects a runner's ids with the tests that a parser sees.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Cases, Seen};
use crate::model::{case_id, is_within, split_case_id};
use crate::runners::SuiteSpec;
use crate::syntax::{Language, Unit, UnitKind};

/// The parts of a JavaScript title that a runner fills in.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"%[a-z#$]|\$\{[^}]*\}|\$[\w.#]+|\\.").expect("the pattern is valid")
});

/// A file's path from a suite's folder, when that suite may run its tests.
pub fn inside<'a>(suite: &SuiteSpec, file: &'a str) -> Option<&'a str> {
    let language = match suite.runner.as_str() {
        "pytest" | "unittest" => Some(Language::Python),
        "cargo" | "nextest" => Some(Language::Rust),
        "vitest" | "jest" | "node" => Some(Language::JavaScript),
        "go" => Some(Language::Go),
        _ => None,
    };
    let inside = Path::new(file).strip_prefix(&suite.folder).ok()?;
    let is_foreign = language
        .zip(Language::of(file))
        .is_some_and(|(its, other)| its != other);
    let is_nested = suite.nested.iter().any(|nested| inside.starts_with(nested));
    inside.to_str().filter(|_| !is_foreign && !is_nested)
}

/// The cases that a test declares.
pub fn of_unit<'a>(
    suites: &[SuiteSpec],
    file: &str,
    unit: &Unit,
    cases: &'a Cases,
) -> Vec<&'a str> {
    let mut found = Vec::new();
    for (suite, file) in suites
        .iter()
        .filter_map(|suite| Some((suite, inside(suite, file)?)))
    {
        let is_led_by_file =
            !["cargo", "nextest", "go", "command"].contains(&suite.runner.as_str());
        let lead = case_id(
            &suite.name,
            &if is_led_by_file {
                format!("{file}::")
            } else {
                String::new()
            },
        );
        let title = (Language::of(file) == Some(Language::JavaScript)).then(|| title(&unit.name));
        let declares = |rest: &str| match (suite.runner.as_str(), &title) {
            ("command", _) => {
                rest.contains(unit.leaf_name().rsplit(" > ").next().unwrap_or_default())
            }
            ("go", _) => is_go_test(file, unit, rest),
            ("cargo" | "nextest", _) => is_rust_test(file, unit, rest),
            (_, Some(title)) => title.as_ref().is_some_and(|title| title.is_match(rest)),
            _ if unit.kind == UnitKind::Doctest => is_python_doctest(file, unit, rest),
            // A test that a class inherits has that class's name.
            _ => {
                let name = rest.split('[').next().unwrap_or_default();
                name == unit.name
                    || unit.name.contains("::")
                        && !unit.name.starts_with("Test")
                        && name.ends_with(&format!("::{}", unit.leaf_name()))
            }
        };
        found.extend(starting_with(cases, &lead).filter(|id| declares(&id[lead.len()..])));
    }
    found
}

pub fn starting_with<'a>(cases: &'a Cases, lead: &str) -> impl Iterator<Item = &'a str> {
    let ids = cases.range(lead.to_owned()..).map(|(id, _)| id.as_str());
    ids.take_while(move |id| id.starts_with(lead))
}

/// Matches a title as a runner prints it, and those of its subtests.
fn title(written: &str) -> Option<Regex> {
    let parts: Vec<_> = PLACEHOLDER.split(written).map(regex::escape).collect();
    Regex::new(&format!(r"(?s)^{}( #\d+| > .*)?$", parts.join(".*"))).ok()
}

fn is_python_doctest(file: &str, unit: &Unit, name: &str) -> bool {
    let module = file.trim_end_matches(".py").trim_end_matches("/__init__");
    let path = format!("{}::{}", super::roles::file_name(module), unit.name).replace("::", ".");
    name.ends_with(path.trim_end_matches('.'))
}

fn is_go_test(file: &str, unit: &Unit, id: &str) -> bool {
    let (package, test) = id.split_once("::").unwrap_or_default();
    let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
    test.split('/').next() == Some(&unit.name) && package.ends_with(folder)
}

fn is_rust_test(file: &str, unit: &Unit, id: &str) -> bool {
    if let Some((_, doctest)) = id.split_once("/doc::") {
        let doctest = doctest.split(" #").next().unwrap_or_default();
        let (its_file, item) = doctest.split_once(" - ").unwrap_or((doctest, ""));
        let is_its_item = match unit.leaf_name() {
            "" => item.is_empty() || item.ends_with(module_of(file).unwrap_or("lib")),
            leaf => item
                .rsplit("::")
                .next()
                .is_some_and(|it| it.split('<').next() == Some(leaf)),
        };
        return unit.kind == UnitKind::Doctest && file.ends_with(its_file) && is_its_item;
    }
    if unit.kind != UnitKind::Test || !id.contains(&unit.name) {
        return false;
    }
    let id = format!("{}::", id.replace('/', "::"));
    id.match_indices(&format!("::{}::", unit.name))
        .any(|(at, _)| {
            let lead: Vec<_> = id[..at].split("::").collect();
            match module_of(file) {
                Some(module) => lead.last() == Some(&module),
                // A crate's root: only the package and the target lead the name.
                None => lead.len() == 2 || lead.len() == 3 && ["bin", "test"].contains(&lead[1]),
            }
        })
}

/// The module, or the integration test, that a Rust file is.
fn module_of(file: &str) -> Option<&str> {
    let mut parts = file.trim_end_matches(".rs").rsplit('/');
    match parts.next()? {
        "lib" | "main" | "mod" => parts.next().filter(|folder| *folder != "src"),
        stem => Some(stem),
    }
}

/// The id that a test would have had, had it run. `package` is the name in the nearest Cargo.toml
/// or go.mod, and the file's path from there.
pub fn predicted(suite: &SuiteSpec, file: &str, unit: &Unit, package: (&str, &str)) -> String {
    let (package, path) = package;
    let runner_id = match suite.runner.as_str() {
        "go" => {
            let folder = path
                .rsplit_once('/')
                .map(|(folder, _)| format!("/{folder}"));
            format!("{package}{}::{}", folder.unwrap_or_default(), unit.name)
        }
        runner @ ("cargo" | "nextest") => {
            let parts = path.trim_end_matches(".rs").split('/');
            let parts: Vec<_> = parts
                .filter(|it| !["lib", "main", "mod"].contains(it))
                .collect();
            let (target, modules) = match (&parts[..], runner) {
                (["tests", name, rest @ ..], "cargo") => (format!("{package}/test/{name}"), rest),
                (["tests", name, rest @ ..], _) => (format!("{package}::{name}"), rest),
                (_, "cargo") => (format!("{package}/lib"), parts.get(1..).unwrap_or_default()),
                _ => (
                    format!("{package}::{package}"),
                    parts.get(1..).unwrap_or_default(),
                ),
            };
            [&[target.as_str()], modules, &[unit.name.as_str()]]
                .concat()
                .join("::")
        }
        _ => format!("{}::{}", inside(suite, file).unwrap_or(file), unit.name),
    };
    case_id(&suite.name, &runner_id)
}

/// The cases that stand for `id` in another run of the same tests: itself, or else its members.
pub fn counterparts<'a>(id: &str, seen: &Seen, cases: &'a Cases) -> Vec<&'a str> {
    if let Some((same, _)) = cases.get_key_value(id) {
        return vec![same];
    }
    let members: Vec<_> = starting_with(cases, id)
        .filter(|other| is_within(other, id))
        .collect();
    if !members.is_empty() || !seen.is_parsed {
        return members;
    }
    // A predicted id may be wrong in all but its last part.
    let leaf = id.rsplit("::").next().unwrap_or_default();
    let title = title(leaf);
    let ends_alike = |other: &&str| {
        let mut parts = stem(other).rsplit("::").take(2);
        parts.any(|part| title.as_ref().is_some_and(|title| title.is_match(part)))
    };
    starting_with(cases, &case_id(split_case_id(id).0, ""))
        .filter(ends_alike)
        .collect()
}

/// An id without its parameter row or subtest.
pub fn stem(id: &str) -> &str {
    let name_at = id
        .split('[')
        .next()
        .and_then(|lead| lead.rfind("::"))
        .unwrap_or(0);
    &id[..id[name_at..]
        .find(['[', '/'])
        .map_or(id.len(), |at| name_at + at)]
}
