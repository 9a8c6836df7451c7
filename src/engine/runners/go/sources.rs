//! What a Go project's source files say about its tests.

use std::collections::BTreeMap;
use std::path::Path;

use super::MANIFEST;
use crate::analysis::formats::go_json::Module;
use crate::base::types::name_of;
use crate::base::types::{Location, ProjectPath, RunnerId};
use crate::engine::runners::Invocation;
use crate::engine::runners::folder::read_if_text;

const TEST_PREFIXES: &[&str] = &["Test", "Fuzz", "Example"];

pub struct TestFile {
    /// From the suite's folder.
    pub path: ProjectPath,
    /// The expression of its `//go:build` line.
    pub constraint: Option<String>,
    pub tests: Vec<DeclaredTest>,
}

/// A top-level test function.
pub struct DeclaredTest {
    pub id: RunnerId,
    pub location: Location,
}

/// Whether `go test ./...` looks at a file. It passes over samples, vendored code and hidden names.
pub fn is_test(file: &str) -> bool {
    let is_passed_over = |part: &str| part.starts_with(['_', '.']) || part == "testdata";
    file.ends_with("_test.go")
        && !file.split('/').any(is_passed_over)
        && !file.starts_with("vendor/")
}

/// The module that holds the suite's folder, and those below it, which a go.work may join.
pub fn modules(invocation: &Invocation) -> Vec<Module> {
    modules_among(&invocation.suite.folder, invocation.files())
}

fn modules_among<'a>(folder: &Path, files: impl Iterator<Item = &'a str>) -> Vec<Module> {
    let own = folder.ancestors().find_map(|root| {
        let inside = folder.strip_prefix(root).ok()?.to_str()?;
        Some(Module {
            import_path: joined(&module_in(root)?, inside),
            folder: String::new(),
        })
    });
    let manifests = files.filter(|file| name_of(file) == MANIFEST);
    let below = manifests.filter_map(|manifest| {
        let (inside, _) = manifest.rsplit_once('/')?;
        Some(Module {
            import_path: module_in(&folder.join(inside))?,
            folder: inside.to_owned(),
        })
    });
    own.into_iter().chain(below).collect()
}

fn module_in(folder: &Path) -> Option<String> {
    let manifest = read_if_text(&folder.join(MANIFEST))?;
    let rest = manifest
        .lines()
        .find_map(|line| line.trim().strip_prefix("module"))?;
    Some(rest.split_whitespace().next()?.trim_matches('"').to_owned())
}

fn joined(import_path: &str, folder: &str) -> String {
    match folder {
        "" => import_path.to_owned(),
        _ => format!("{import_path}/{folder}"),
    }
}

/// The import path of a folder, by the innermost module that holds it.
fn package_in(folder: &str, modules: &[Module]) -> Option<String> {
    let within = modules.iter().filter_map(|module| {
        let inside = Path::new(folder).strip_prefix(&module.folder).ok()?;
        Some((module, inside.to_str()?))
    });
    let (module, inside) = within.min_by_key(|(_, inside)| inside.len())?;
    Some(joined(&module.import_path, inside))
}

/// The import path of each folder that holds Go files. Both they and the folders are given from `top`.
pub fn packages_by_folder<'a>(
    top: &Path,
    files: impl Iterator<Item = &'a str> + Clone,
) -> BTreeMap<ProjectPath, String> {
    let modules = modules_among(top, files.clone());
    let sources = files.filter(|file| file.ends_with(".go"));
    sources
        .map(|file| ProjectPath::from(file).folder())
        .filter_map(|folder| Some((folder.clone(), package_in(&folder, &modules)?)))
        .collect()
}

pub fn test_files(invocation: &Invocation, modules: &[Module]) -> Vec<TestFile> {
    let places = invocation.places();
    let read = |path: &str| {
        let file = places.file(path)?;
        let path = ProjectPath::from(path);
        let package = package_in(&path.folder(), modules)?;
        let source = places.source(&file);
        let declared = (1..).zip(source.lines()).filter_map(|(line, text)| {
            Some(DeclaredTest {
                id: RunnerId::new(&package, test_declared_by(text)?),
                location: Location {
                    file: file.clone(),
                    line,
                },
            })
        });
        Some(TestFile {
            tests: declared.collect(),
            constraint: constraint_in(&source),
            path,
        })
    };
    let paths = invocation.files().filter(|file| is_test(file));
    paths.filter_map(read).collect()
}

fn constraint_in(source: &str) -> Option<String> {
    let mut header = source
        .lines()
        .take_while(|line| !line.starts_with("package "));
    let expression = header.find_map(|line| {
        line.strip_prefix("//go:build ")
            .or(line.strip_prefix("// +build "))
    })?;
    Some(expression.trim().to_owned())
}

/// As in Go, `Testify` is no test: a small letter must not follow the prefix.
fn test_declared_by(line: &str) -> Option<&str> {
    let name = line.strip_prefix("func ")?.split('(').next()?;
    let mut rests = TEST_PREFIXES
        .iter()
        .filter_map(|prefix| name.strip_prefix(prefix));
    let is_test = rests.any(|rest| !rest.starts_with(char::is_lowercase));
    (is_test && name != "TestMain").then_some(name)
}
