//! The import graph of a JavaScript project.

use std::collections::HashMap;

use super::ImportGraph;
use crate::analysis::file_roles::Role;
use crate::analysis::languages::javascript::imports::{Imports, package_of, possible_paths};
use crate::base::types::ProjectPath;

const MODULE_EXTENSIONS: &[&str] = &[
    "cjs", "cts", "js", "jsx", "mjs", "mts", "svelte", "ts", "tsx", "vue",
];
/// The sections of package.json that may name a set-up file.
const RUNNER_SECTIONS: &[&str] = &["/jest", "/mocha", "/scripts/test"];

/// `is_installed` says whether a package, as seen from a file, is another project's code.
pub fn graph_of_modules<'a>(
    files: &[&'a ProjectPath],
    read: impl Fn(&ProjectPath) -> String,
    is_installed: impl Fn(&ProjectPath, &str) -> bool,
) -> ImportGraph<'a> {
    let modules = Modules::of(files);
    let mut graph = ImportGraph::default();
    for &file in files {
        let is_settings = Role::by_name(file) == Role::Harness || file.name() == "package.json";
        if is_settings {
            let settings = runner_settings(file, read(file));
            let paths = possible_paths(&settings).filter(|path| !is_a_folder_name(path));
            graph
                .shared
                .extend(paths.flat_map(|path| modules.at(&file.folder(), path)));
        }
        if !MODULE_EXTENSIONS.contains(&file.extension()) {
            continue;
        }
        if is_settings || file.parts().any(|part| part == "__mocks__") {
            graph.shared.insert(file);
        }
        let text = read(file);
        let imports = Imports::of(&text);
        let mut is_open = imports.may_use_anything;
        for specifier in imports.specifiers {
            let targets = if specifier.starts_with('.') {
                modules.at(&file.folder(), specifier)
            } else if is_installed(file, package_of(specifier)) {
                continue;
            } else {
                modules.behind_alias(specifier)
            };
            is_open |= targets.is_empty();
            for target in targets {
                graph.add(file, target);
            }
        }
        // Settings often read package.json, and a change of that runs everything anyway.
        if is_open && !is_settings {
            graph.open.insert(file);
        }
    }
    graph
}

/// An alias such as `"@": "./src"` loads nothing.
fn is_a_folder_name(path: &str) -> bool {
    !path.trim_matches(['.', '/']).contains(['.', '/']) && !path.contains("etup")
}

fn runner_settings(file: &ProjectPath, text: String) -> String {
    if file.name() != "package.json" {
        return text;
    }
    let manifest: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
    let sections = RUNNER_SECTIONS
        .iter()
        .filter_map(|section| manifest.pointer(section));
    sections.map(ToString::to_string).collect()
}

/// Files by each name under which they can be imported.
struct Modules<'a>(HashMap<&'a str, Vec<&'a str>>);

impl<'a> Modules<'a> {
    fn of(files: &[&'a ProjectPath]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for file in files.iter().map(|file| file.as_str()) {
            let name = without_extension(file);
            let folder = name
                .strip_suffix("index")
                .map(|folder| folder.trim_end_matches('/'));
            for name in [name]
                .into_iter()
                .chain(folder)
                .chain(file.strip_suffix(".json"))
            {
                by_name.entry(name).or_default().push(file);
            }
        }
        Self(by_name)
    }

    /// All that a relative specifier could mean. TypeScript writes `./a.js` for `a.ts`.
    fn at(&self, folder: &ProjectPath, specifier: &str) -> Vec<&'a str> {
        let mut parts: Vec<_> = folder.parts().filter(|part| !part.is_empty()).collect();
        for part in without_extension(specifier).split('/') {
            match part {
                "" | "." => {}
                ".." if parts.pop().is_none() => return Vec::new(),
                ".." => {}
                part => parts.push(part),
            }
        }
        self.0
            .get(parts.join("/").as_str())
            .cloned()
            .unwrap_or_default()
    }

    /// All whose path ends as that of `@/cart/total` or `src/cart/total` does.
    fn behind_alias(&self, specifier: &str) -> Vec<&'a str> {
        let Some((_, path)) = without_extension(specifier).split_once('/') else {
            return Vec::new();
        };
        let has_that_end = |name: &str| {
            name.strip_suffix(path)
                .is_some_and(|lead| lead.is_empty() || lead.ends_with('/'))
        };
        let matching = self.0.iter().filter(|(name, _)| has_that_end(name));
        matching.flat_map(|(_, files)| files.clone()).collect()
    }
}

fn without_extension(path: &str) -> &str {
    path.rsplit_once('.')
        .filter(|(_, extension)| MODULE_EXTENSIONS.contains(extension))
        .map_or(path, |(name, _)| name)
}
