//! The rules of ARCHITECTURE.md that can be read off the source.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::repository_files;

/// From the bottom.
const LAYERS: &[&str] = &["base", "analysis", "engine", "loops", "front"];
const NONE: [&str; 0] = [];

struct Source {
    /// From `src`.
    path: String,
    /// Without the tests at its end.
    code: String,
}

impl Source {
    fn is_in(&self, folder: &str) -> bool {
        self.path.starts_with(folder)
    }

    /// The layer and the module of each absolute path that it names.
    fn imports(&self) -> Vec<(String, String)> {
        static PATH: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\bcrate::(\w+|\{)(?:::(\w+|\{[^}]*\}))?").unwrap());
        let mut imports = Vec::new();
        for found in PATH.captures_iter(&self.code) {
            let modules = found.get(2).map_or("", |modules| modules.as_str());
            for item in modules.trim_matches(['{', '}']).split(',') {
                let module = item.trim().split("::").next().unwrap();
                imports.push((found[1].to_owned(), module.to_owned()));
            }
        }
        imports
    }
}

fn sources() -> Vec<Source> {
    let files = repository_files("src").into_iter();
    files
        .filter(|(path, _)| path.ends_with(".rs"))
        .map(|(path, text)| Source {
            path: path["src/".len()..].to_owned(),
            code: text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .to_owned(),
        })
        .collect()
}

fn files_that_match(pattern: &str, is_exempt: impl Fn(&Source) -> bool) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    sources()
        .into_iter()
        .filter(|source| !is_exempt(source) && pattern.is_match(&source.code))
        .map(|source| source.path)
        .collect()
}

#[test]
fn imports_point_down_and_no_loop_imports_another() {
    let height = |layer: &str| LAYERS.iter().position(|name| *name == layer).expect(layer);
    let mut faults = Vec::new();
    let mut checked = 0;
    for source in sources() {
        // The files at the top of `src` may use every layer.
        let Some((layer, rest)) = source.path.split_once('/') else {
            continue;
        };
        for (used_layer, used_module) in source.imports() {
            let is_another_loop = layer == "loops"
                && used_layer == "loops"
                && !rest.starts_with(&format!("{used_module}/"));
            if height(&used_layer) > height(layer) || is_another_loop {
                faults.push(format!("{}: {used_layer}::{used_module}", source.path));
            }
            checked += 1;
        }
    }
    assert_eq!(faults, NONE);
    assert!(checked > 500, "only {checked} imports were found");
}

#[test]
fn analysis_uses_neither_the_store_nor_processes() {
    let users = files_that_match(r"base::(store|process|git)\b|\.git\(\)", |source| {
        !source.is_in("analysis/")
    });
    assert_eq!(users, NONE);
}

#[test]
fn each_kind_of_plumbing_has_one_home() {
    let homes: &[(&str, &[&str])] = &[
        (
            r"os::unix|os::fd|\bnix::|signal_hook|signal::unix",
            &["base/sys/"],
        ),
        (r"rusqlite", &["base/store/"]),
        (
            r"std::process::(Command|\{[^}]*\bCommand)|tokio::process::Command",
            &["base/process/", "base/sys/"],
        ),
        (r#"Query::new\("git""#, &["base/git/"]),
        (r"encoding_rs", &["base/types/text.rs", "analysis/formats/"]),
        (
            r"\btokio::|\basync\b (fn|move|\{)",
            &[
                "front/mcp/",
                "front/cli/demo/",
                "engine/llm/http.rs",
                "base/sys/signals.rs",
                "base/process/supervised.rs",
            ],
        ),
    ];
    for (pattern, homes) in homes {
        let strays = files_that_match(pattern, |source| {
            homes.iter().any(|home| source.is_in(home))
        });
        assert_eq!(strays, NONE, "{pattern}");
    }
}

#[test]
fn each_dependency_is_used() {
    // It is listed only to choose its version.
    const PINNED: &str = "idna_adapter";
    let manifest: toml::Table = repository_files("Cargo.toml")[0].1.parse().unwrap();
    let code: String = sources().into_iter().map(|source| source.code).collect();
    let names = manifest["dependencies"].as_table().unwrap().keys();
    let unused: Vec<_> = names
        .filter(|name| *name != PINNED && !code.contains(&format!("{}::", name.replace('-', "_"))))
        .collect();
    assert_eq!(unused, NONE);
}
