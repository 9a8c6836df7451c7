//! What cargo and nextest select, and what they say of the tests that they leave out.

use serde_json::json;

use crate::support::{Project, Tool};

fn manifest(name: &str, more: &str) -> String {
    format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n{more}")
}

/// `logic` is the only default member, and most of its red tests are behind a feature.
fn workspace() -> Project {
    let red = "#[test] fn red() { panic!() }";
    let gated_target = "[features]\nlive = []\n[[test]]\nname = 'db'\nrequired-features = ['live']";
    let library = "/// ```\n/// logic::tax();\n/// ```\npub fn tax() {}\n#[cfg(feature = \"live\")]\nmod net;\n\
        #[test] fn adds_tax() { assert!(std::env::var(\"INSTA_UPDATE\").is_err()) }\n#[test] fn other() {}";
    Project::new(&[
        (
            "Cargo.toml",
            "[workspace]\nresolver = '2'\nmembers = ['crates/*']\ndefault-members = ['./crates/logic/']",
        ),
        (".gitignore", "target"),
        ("crates/logic/Cargo.toml", &manifest("logic", gated_target)),
        ("crates/logic/src/lib.rs", library),
        ("crates/logic/src/net.rs", red),
        ("crates/logic/tests/db.rs", red),
        (
            "crates/logic/tests/web.rs",
            &format!("#![cfg(feature = \"live\")]\n{red}"),
        ),
        ("crates/tray/Cargo.toml", &manifest("tray", "")),
        (
            "crates/tray/src/lib.rs",
            "compile_error!(\"another platform's\");",
        ),
    ])
}

fn check_selections(project: &Project) {
    let client = project.serve();
    let run = |arguments| client.call("run_tests", arguments);
    client
        .run_tests()
        .has("verdict", "green")
        .has("scope", "full")
        .has("counts/passed", 3)
        .says("`default-members` leaves out tray.")
        .says("Features leave out crates/logic/tests/db.rs (`live`), crates/logic/tests/web.rs");
    run(json!({"keyword": "TAX"}))
        .has("verdict", "green")
        .has("counts/total", 2);
    let files = [
        "logic/src/lib.rs",
        "logic/src/net.rs",
        "logic/tests/db.rs",
        "tray",
    ];
    run(json!({"tests": files.map(|file| format!("crates/{file}"))}))
        .has("verdict", "error")
        .has("counts/passed", 3)
        .says("net.rs (it is behind `cfg(feature = \"live\")`)")
        .says("db.rs (its target requires the feature `live`)")
        .says("crates/tray (`default-members` leaves out tray)");
    let updating = run(json!({"keyword": "adds_tax", "update_snapshots": true}));
    updating.has("counts/failed", 1);
}

#[test]
fn cargo_follows_default_members_and_names_what_features_leave_out() {
    check_selections(&workspace());
}

#[test]
#[ignore = "needs nextest"]
fn nextest_does_the_same_with_cargo_beside_it_for_the_doctests() {
    let project = workspace().with_tool(Tool::Nextest);
    project.write(".config/nextest.toml", "");
    check_selections(&project);
}
