//! What a Go project's source files say about its tests.

use std::path::Path;

use super::MANIFEST;
use crate::base::types::{Location, ProjectPath, RunnerId};
use crate::engine::runners::Invocation;
use crate::engine::runners::folder::read_if_text;

const TEST_PREFIXES: &[&str] = &["Test", "Fuzz", "Example"];

/// A top-level test function.
pub struct DeclaredTest {
    pub id: RunnerId,
    pub location: Location,
}

pub fn is_test(file: &str) -> bool {
    file.ends_with("_test.go")
}

/// The import path of the suite's folder. Empty when no go.mod at or above it names a module.
pub fn module_of(invocation: &Invocation) -> String {
    let folder = &invocation.suite.folder;
    let import_path = folder.ancestors().find_map(|module_root| {
        let manifest = read_if_text(&module_root.join(MANIFEST))?;
        let inside = folder.strip_prefix(module_root).ok()?;
        Some(Path::new(module_name(&manifest)?).join(inside))
    });
    import_path
        .unwrap_or_default()
        .to_string_lossy()
        .trim_end_matches('/')
        .to_owned()
}

fn module_name(manifest: &str) -> Option<&str> {
    let rest = manifest
        .lines()
        .find_map(|line| line.trim().strip_prefix("module"))?;
    Some(rest.split_whitespace().next()?.trim_matches('"'))
}

pub fn declared_tests(invocation: &Invocation, module: &str) -> Vec<DeclaredTest> {
    let places = invocation.places();
    let mut tests = Vec::new();
    for path in invocation.files().filter(|file| is_test(file)) {
        let Some(file) = places.file(path) else {
            continue;
        };
        let package = match ProjectPath::from(path).folder().as_str() {
            "" => module.to_owned(),
            folder => format!("{module}/{folder}"),
        };
        for (line, source) in (1..).zip(places.source(&file).lines()) {
            if let Some(name) = test_declared_by(source) {
                tests.push(DeclaredTest {
                    id: RunnerId::new(&package, name),
                    location: Location {
                        file: file.clone(),
                        line,
                    },
                });
            }
        }
    }
    tests
}

fn test_declared_by(line: &str) -> Option<&str> {
    let name = line.strip_prefix("func ")?.split('(').next()?;
    let is_test = TEST_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    (is_test && name != "TestMain").then_some(name)
}
