use serde_json::json;

use super::Marked;
use crate::support::{Project, Tool};

const NODE_TEST: &str = "const { it } = require('node:test');";

fn javascript(script: &str, import_test: &str) -> Project {
    let manifest = json!({"scripts": {"test": script}});
    let project = Project::javascript(&[
        ("package.json", &manifest.to_string()),
        ("src/rate.js", "exports.rate = 1;"),
        ("src/tax.js", "exports.value = require('./rate').rate;"),
        ("src/words.js", "exports.value = 1;"),
        ("src/unused.js", "exports.value = 1;"),
    ]);
    for name in ["tax", "words"] {
        let test = format!(
            "{import_test}\nconst {{ value }} = require('../src/{name}');\nit('works', () => {{ if (!value) throw new Error('no value'); }});"
        );
        project.write(&format!("test/{name}.test.js"), &test);
    }
    project
}

#[test]
#[ignore = "needs node"]
fn javascript_is_selected_by_test_file() {
    for (script, import_test) in [
        ("node --test", NODE_TEST),
        ("mocha", ""),
        ("jest", ""),
        ("vitest run --globals", ""),
    ] {
        let shop = Marked::recorded(javascript(script, import_test));
        shop.project.edit("src/rate.js", "1", "2");
        shop.affected()
            .has("verdict", "green")
            .has("counts/passed", 1)
            .has("counts/reused", 1);
    }
}

#[test]
#[ignore = "needs node"]
fn javascript_widens_for_what_imports_do_not_show() {
    let project = javascript("node --require ./setup.js --test", NODE_TEST);
    project.write("setup.js", "require('./src/shared');");
    project.write("src/shared.js", "exports.value = 1;");
    project.append("test/tax.test.js", "require('../src/shared');");
    project.write(
        "test/reads.test.js",
        &format!("{NODE_TEST} require('node:fs'); it('reads', () => {{}});"),
    );
    let shop = Marked::recorded(project);
    shop.project.edit("src/rate.js", "1", "2");
    shop.affected()
        .has("counts/passed", 2)
        .has("counts/reused", 1);
    shop.project.edit("src/unused.js", "1", "2");
    shop.affected()
        .has("counts/passed", 3)
        .says("no test imports src/unused.js");
    shop.project.edit("src/shared.js", "1", "2");
    shop.affected()
        .has("counts/passed", 3)
        .says("setup.js, which sets up every test");

    // The file that reaches the edit fails before the others are started.
    shop.project.edit("src/words.js", "1", "0");
    shop.project.edit("test/words.test.js", "no value", "none");
    let fast = shop.client.call("run_tests", json!({"fail_fast": true}));
    fast.has("verdict", "red").has("counts/total", 1);
}

#[test]
#[ignore = "needs go"]
fn go_is_selected_by_package() {
    let project = Project::needing(
        Tool::Go,
        &[
            ("go.mod", "module shop\n\ngo 1.21\n"),
            ("rate/rate.go", "package rate\n\nconst Rate = 1\n"),
            (
                "tax/tax.go",
                "package tax\n\nimport \"shop/rate\"\n\nconst Value = rate.Rate\n",
            ),
            ("words/words.go", "package words\n\nconst Value = 1\n"),
            ("words/list.txt", "a"),
        ],
    );
    for name in ["tax", "words"] {
        let test = format!(
            "package {name}\n\nimport \"testing\"\n\nfunc TestValue(t *testing.T) {{\n\tif Value == 0 {{\n\t\tt.Fail()\n\t}}\n}}\n"
        );
        project.write(&format!("{name}/{name}_test.go"), &test);
    }
    let shop = Marked::recorded(project);
    shop.project.edit("words/list.txt", "a", "b");
    shop.affected()
        .has("counts/passed", 2)
        .says("any test may read words/list.txt");
    shop.project.edit("rate/rate.go", "1", "0");
    shop.affected()
        .has("counts/failed", 1)
        .has("counts/reused", 1);
}

#[test]
fn cargo_is_selected_by_test_executable() {
    let shop = Marked::recorded(Project::new(&[
        (".gitignore", "target\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n",
        ),
        ("src/lib.rs", "pub const RATE: u32 = 1;\n"),
        (
            "tests/a.rs",
            "#[test]\nfn a() { assert!(shop::RATE > 0); }\n",
        ),
        (
            "tests/b.rs",
            "#[test]\nfn b() { assert!(shop::RATE > 0); }\n",
        ),
    ]));
    shop.project.edit("tests/a.rs", "> 0", "< 9");
    shop.affected()
        .has("verdict", "green")
        .has("counts/passed", 1)
        .has("counts/reused", 1);
    shop.project.edit("src/lib.rs", "1", "0");
    shop.affected()
        .has("counts/failed", 1)
        .has("counts/reused", 0);
}

#[test]
fn any_other_runner_is_selected_by_suite() {
    let project = Project::scripted("echo sh >> \"$MARKS\"; report '<testcase name=\"a\"/>'");
    project.write("data.txt", "1");
    let shop = Marked::recorded(project);
    shop.edit_reaches("data.txt", "1", "1", "")
        .has("counts/reused", 1)
        .has("scope", "partial");
    shop.edit_reaches("data.txt", "1", "2", "sh")
        .has("scope", "full");
}
