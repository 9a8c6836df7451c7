//! The rules of ARCHITECTURE.md that can be read off the source.

use regex::Regex;

use crate::support::repository_files;

const LOOPS: &[&str] = &["cycle", "gates", "optimize", "scenario", "session"];
/// From the bottom. A module imports only those before it.
const LAYERS: &[&[&str]] = &[
    &[
        "model",
        "platform",
        "process",
        "store",
        "workspace",
        "network",
    ],
    &[
        "stats",
        "syntax",
        "jobs",
        "formats",
        "triage",
        "runners",
        "execution",
    ],
    LOOPS,
    &["setup", "ops"],
    &[
        "report",
        "catalogue",
        "mcp",
        "cli",
        "fuzzing",
        "lib",
        "main",
    ],
];

/// Each file's name, its top module, and its code without the tests at its end.
fn sources() -> impl Iterator<Item = (String, String, String)> {
    repository_files("src")
        .into_iter()
        .filter(|(file, _)| file.ends_with(".rs"))
        .map(|(file, text)| {
            let module = file.split(['/', '.']).nth(1).unwrap().to_owned();
            (
                file,
                module,
                text.split("#[cfg(test)]\nmod tests {")
                    .next()
                    .unwrap()
                    .to_owned(),
            )
        })
}

#[test]
fn imports_point_down_and_no_loop_imports_another() {
    let order = LAYERS.concat();
    let place = |module: &str| order.iter().position(|it| *it == module).expect(module);
    let import = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let mut upward = Vec::new();
    for (file, module, code) in sources() {
        for found in import.captures_iter(&code) {
            let names = found[1]
                .split(['{', ',', '}'])
                .filter_map(|it| it.trim().split("::").next());
            for used in names.filter(|it| !it.is_empty() && *it != module) {
                let is_sideways = LOOPS.contains(&used) && LOOPS.contains(&&*module);
                upward.extend(
                    (place(used) > place(&module) || is_sideways)
                        .then(|| format!("{file}: {used}")),
                );
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn unix_sql_and_child_processes_each_have_one_home() {
    let homes = [
        (
            "platform",
            r"os::unix|os::fd|\bnix::|signal_hook|signal::unix",
        ),
        ("store", r"rusqlite"),
        (
            "process",
            r"std::process::(Command|\{[^}]*\bCommand)|process::Command::new",
        ),
    ];
    let mut strays = Vec::new();
    for (home, signs) in homes {
        let signs = Regex::new(signs).unwrap();
        let users = sources().filter(|(_, module, code)| {
            module != home && module != "platform" && signs.is_match(code)
        });
        strays.extend(users.map(|(file, ..)| file));
    }
    assert_eq!(strays, [""; 0]);
}

#[test]
fn each_dependency_is_used() {
    let manifest: toml::Table = repository_files("Cargo.toml")[0].1.parse().unwrap();
    let code: String = sources().map(|(.., code)| code).collect();
    let names = manifest["dependencies"].as_table().unwrap().keys();
    let unused = names.filter(|name| !code.contains(&format!("{}::", name.replace('-', "_"))));
    assert_eq!(Vec::from_iter(unused), [""; 0]);
}
