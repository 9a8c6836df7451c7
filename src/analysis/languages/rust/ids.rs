//! The ids of cargo, `PACKAGE/TARGET::module::test`, and of nextest, `PACKAGE::BINARY::module::test`.
//! A doctest is `PACKAGE/doc::FILE - item`.

use crate::analysis::languages::{IdScheme, ItemKind, TestAddress, TestItem};
use crate::base::types::RunnerId;

pub const DOCTEST_TARGET: &str = "/doc::";
/// Files that are named after their folder, or are a crate's root.
const UNNAMED_MODULES: &[&str] = &["lib", "main", "mod"];

pub fn declares(file: &str, test: &TestItem, id: &str) -> bool {
    match id.split_once(DOCTEST_TARGET) {
        Some((_, name)) => test.kind == ItemKind::Doctest && is_doctest(file, test, name),
        None => test.kind == ItemKind::Test && id.contains(&test.name) && is_test(file, test, id),
    }
}

fn is_doctest(file: &str, doctest: &TestItem, name: &str) -> bool {
    let name = name.split(" #").next().unwrap_or_default();
    let (its_file, item) = name.split_once(" - ").unwrap_or((name, ""));
    let is_its_item = match doctest.leaf_name() {
        "" => item.is_empty() || item.ends_with(module_of(file).unwrap_or("lib")),
        leaf => {
            let last = item.rsplit("::").next().unwrap_or_default();
            last.split('<').next() == Some(leaf)
        }
    };
    file.ends_with(its_file) && is_its_item
}

/// Whether the id holds the test's name straight after the module that its file is.
fn is_test(file: &str, test: &TestItem, id: &str) -> bool {
    let id = format!("{}::", id.replace('/', "::"));
    let name = format!("::{}::", test.name);
    id.match_indices(&name).any(|(at, _)| {
        let lead: Vec<_> = id[..at].split("::").collect();
        match module_of(file) {
            Some(module) => lead.last() == Some(&module),
            // A crate's root: only the package and the target lead the name.
            None => matches!(lead[..], [_, _] | [_, "bin" | "test", _]),
        }
    })
}

/// The module, or the integration test, that a file is.
fn module_of(file: &str) -> Option<&str> {
    let mut parts = file.trim_end_matches(".rs").rsplit('/');
    let stem = parts.next()?;
    if UNNAMED_MODULES.contains(&stem) {
        parts.next().filter(|folder| *folder != "src")
    } else {
        Some(stem)
    }
}

pub fn predicted(scheme: IdScheme, address: &TestAddress) -> RunnerId {
    let package = address.package;
    let path = address.file_in_package.trim_end_matches(".rs");
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| !UNNAMED_MODULES.contains(part))
        .collect();
    let (integration_test, modules) = match &parts[..] {
        ["tests", name, modules @ ..] => (Some(*name), modules),
        _ => (None, parts.get(1..).unwrap_or_default()),
    };
    let target = match (scheme, integration_test) {
        (IdScheme::Nextest, _) => format!("{package}::{}", integration_test.unwrap_or(package)),
        (_, Some(name)) => format!("{package}/test/{name}"),
        (_, None) => format!("{package}/lib"),
    };
    RunnerId::new(&target, &[modules, &[address.name]].concat().join("::"))
}

pub fn package_name(cargo_toml: &str) -> Option<String> {
    let manifest: serde_json::Value = toml::from_str(cargo_toml).ok()?;
    Some(manifest.pointer("/package/name")?.as_str()?.to_owned())
}
