//! Turns a selection into nextest's filtersets.

use std::path::Path;

use crate::engine::runners::Invocation;
use crate::engine::runners::cargo::Manifest;

/// The filtersets that run what is both selected and in one of the project's own, which are
/// `given`. nextest runs each test that any one filterset has.
pub fn for_invocation(invocation: &Invocation, given: &[String]) -> Vec<String> {
    let of_ids = invocation.wanted_ids().iter().map(|id| for_id(id));
    let of_paths = invocation
        .wanted_paths()
        .iter()
        .map(|path| for_path(&invocation.suite.folder.join(path)));
    let selected: Vec<_> = of_ids.chain(of_paths).collect();
    let given = given.join(" | ");
    if given.is_empty() {
        selected
    } else if selected.is_empty() {
        vec![given]
    } else {
        selected
            .iter()
            .map(|filterset| format!("({given}) & ({filterset})"))
            .collect()
    }
}

/// For the id of a test, or its leading package and binary.
fn for_id(id: &str) -> String {
    let terms: Vec<_> = ["package", "binary", "test"]
        .iter()
        .zip(id.splitn(3, "::"))
        .map(|(set, name)| format!("{set}(={})", escape(name)))
        .collect();
    terms.join(" & ")
}

fn escape(name: &str) -> String {
    name.replace('\\', "\\\\")
        .replace(')', "\\)")
        .replace(',', "\\,")
}

/// The package that holds a path, narrowed to an integration test or a module where it names one.
fn for_path(path: &Path) -> String {
    let Some((package, inside)) = package_holding(path) else {
        return "all()".to_owned();
    };
    let inside = inside.with_extension("");
    // These files stand for their folder, and add nothing to a module's path.
    let parts: Vec<_> = inside
        .iter()
        .filter_map(|part| part.to_str())
        .filter(|part| !["lib", "main", "mod"].contains(part))
        .collect();
    match &parts[..] {
        ["tests"] => format!("package(={package}) & kind(test)"),
        ["src", "bin"] => format!("package(={package}) & kind(bin)"),
        ["tests", binary, ..] | ["src", "bin", binary, ..] => {
            for_id(&format!("{package}::{binary}"))
        }
        ["src", modules @ ..] if !modules.is_empty() => {
            let module = regex::escape(&modules.join("::"));
            format!("package(={package}) & test(/^{module}::/)")
        }
        _ => format!("package(={package})"),
    }
}

/// The name of the nearest package, and the path from its folder.
fn package_holding(path: &Path) -> Option<(String, &Path)> {
    path.ancestors().find_map(|folder| {
        let name = Manifest::in_folder(folder)?.package?.name?;
        Some((name, path.strip_prefix(folder).ok()?))
    })
}
