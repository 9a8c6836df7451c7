//! Finds suites with no configuration.
//!
//! The candidates are the root and each subfolder that holds a manifest of some runner, except for
//! samples and fixtures. Every runner is asked about every candidate, outer folders first, so a
//! folder may have several suites. A suite inside another of the same language is dropped if the
//! outer one covers it, and is otherwise noted as nested in it, so that no test runs twice.

use std::path::Path;

use super::folder::project_folders;
use super::{Detection, Folder, RUNNERS, Runner, Suite};
use crate::base::types::ProjectPath;
use crate::base::workspace::Workspace;
use crate::base::workspace::config::SuiteConfig;

pub fn suites(workspace: &Workspace, files: &[ProjectPath]) -> Vec<Suite> {
    let manifests: Vec<_> = RUNNERS
        .iter()
        .flat_map(|runner| runner.manifests())
        .copied()
        .collect();
    let mut suites = Vec::new();
    for place in project_folders(&manifests, files) {
        let folder = Folder::new(workspace.root(), place, files);
        for &runner in RUNNERS {
            let name = suite_name(runner, place);
            match runner.detect(&folder) {
                Detection::Found(reason) => {
                    let suite = Suite::new(&name, runner, &folder, SuiteConfig::default());
                    if let Some(outer) = covering_suite(&suite, &suites) {
                        tracing::debug!("no suite {name}: {} runs its tests", outer.name);
                        continue;
                    }
                    tracing::debug!("suite {name} is detected: {reason}");
                    note_as_nested(&suite, &mut suites);
                    suites.push(suite);
                }
                Detection::PassedOver(reason) => tracing::debug!("no suite {name}: {reason}"),
            }
        }
    }
    suites
}

/// A suite is named after its runner and its folder, so it keeps its name when another appears.
fn suite_name(runner: &dyn Runner, place: &str) -> String {
    if place.is_empty() {
        runner.name().to_owned()
    } else {
        // A colon would be taken for the end of the suite's name in a case's id.
        format!("{}@{}", runner.name(), place.replace(':', "_"))
    }
}

/// Whether detection could give a suite this name.
pub fn is_name_of_detected_suite(name: &str) -> bool {
    let runner_name = name.split('@').next();
    RUNNERS
        .iter()
        .any(|runner| Some(runner.name()) == runner_name)
}

fn covering_suite<'a>(inner: &Suite, earlier: &'a [Suite]) -> Option<&'a Suite> {
    earlier.iter().find(|outer| {
        let is_left_out = |place| {
            let mut nested = outer.nested.iter();
            nested.any(|folder| Path::new(place).starts_with(folder))
        };
        place_within(outer, inner).is_some_and(|place| !is_left_out(place))
            && outer.runner.covers(outer, inner)
    })
}

fn note_as_nested(inner: &Suite, earlier: &mut [Suite]) {
    for outer in earlier {
        if let Some(place) = place_within(outer, inner) {
            outer.nested.push(place.to_owned());
        }
    }
}

/// The folder of `inner` from that of `outer`, if it lies below it and they are of one language.
fn place_within<'a>(outer: &Suite, inner: &'a Suite) -> Option<&'a str> {
    let language = inner.runner.capabilities().language?;
    let place = inner.folder.strip_prefix(&outer.folder).ok()?.to_str()?;
    (!place.is_empty() && outer.runner.capabilities().language == Some(language)).then_some(place)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::runners::folder::project_files;

    const PYTEST: &str = "def test_a(): pass\n";

    fn detected(files: &[(&str, &str)]) -> Vec<Suite> {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in files {
            let path = root.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let workspace = Workspace::locate(Some(root.path())).unwrap();
        suites(&workspace, &project_files(&workspace))
    }

    fn names(suites: &[Suite]) -> Vec<&str> {
        suites.iter().map(|suite| suite.name.as_str()).collect()
    }

    #[test]
    fn a_project_of_tests_is_a_suite_and_a_fixture_is_not() {
        let suites = detected(&[
            ("test_a.py", PYTEST),
            ("integration-tests/setup.py", ""),
            ("integration-tests/test_a.py", PYTEST),
            ("tests/sample/Cargo.toml", ""),
        ]);
        assert_eq!(names(&suites), ["pytest", "pytest@integration-tests"]);
        assert_eq!(suites[0].nested, ["integration-tests"]);
    }

    #[test]
    fn only_a_crate_that_the_workspace_excludes_is_a_suite_of_its_own() {
        let manifest = "package.exclude = ['core']\nworkspace.exclude = ['tools']\n";
        let suites = detected(&[
            ("Cargo.toml", manifest),
            ("core/Cargo.toml", ""),
            ("tool/Cargo.toml", ""),
            ("tools/lint/Cargo.toml", ""),
        ]);
        assert_eq!(names(&suites), ["cargo", "cargo@tools/lint"]);
    }

    #[test]
    fn of_two_builds_the_one_that_ci_uses_is_chosen() {
        let chosen_with = |workflow| {
            let suites = detected(&[
                ("pom.xml", ""),
                ("build.gradle", ""),
                ("gradlew", ""),
                ("src/test/java/CartTest.java", ""),
                (".github/workflows/ci.yml", workflow),
            ]);
            names(&suites).concat()
        };
        assert_eq!(chosen_with("run: mvn test"), "maven");
        assert_eq!(chosen_with(""), "gradle");
    }

    #[test]
    fn the_nearest_python_environment_is_used_whatever_its_name() {
        let suites = detected(&[
            (".venv/bin/python", ""),
            ("api/py312/bin/python", ""),
            ("api/py312/pyvenv.cfg", ""),
            ("api/setup.py", ""),
            ("api/test_a.py", PYTEST),
            ("web/setup.py", ""),
            ("web/test_a.py", PYTEST),
        ]);
        assert_eq!(suites[0].command[0], "py312/bin/python");
        assert_eq!(suites[1].command[0], "../.venv/bin/python");
    }
}
