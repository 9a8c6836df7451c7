//! A project's own options and layouts neither hide a failure nor invent one.

use serde_json::json;

use crate::support::{Project, Tool};

fn javascript(script: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::javascript(files);
    project.write(
        "package.json",
        &json!({"scripts": {"test": script}}).to_string(),
    );
    project.write(".gitignore", "node_modules\ndist");

    project.commit();
    project
}

#[test]
#[ignore = "needs node"]
fn options_that_run_only_changed_files_are_overridden() {
    let red = "test('a', () => { throw 1 })";
    let jest = [
        ("a.test.js", red),
        ("jest.config.js", "module.exports = {onlyChanged: true}"),
    ];
    let config = "export default {test: {changed: true, globals: true}}";
    let vitest = [("a.test.js", red), ("vitest.config.mjs", config)];
    for project in [
        javascript("jest --changedSince HEAD --bail 1", &jest),
        javascript("vitest run --changed main --bail=1 --retry 2", &vitest),
    ] {
        project
            .serve()
            .run_tests()
            .has("verdict", "red")
            .has("counts/failed", 1);
    }
}

#[test]
#[ignore = "needs node"]
fn node_runs_ignored_files_and_tests_that_a_helper_declares() {
    let project = javascript(
        "node --test --conditions dev a.test.js dist/*.test.js",
        &[
            ("helper.js", "module.exports = (name, body) => require('node:test')(name, body)"),
            ("a.test.js", "require('node:test')('ok', () => {}); require('./helper')('bad', () => { throw 1 })"),
            ("dist/b.test.js", "require('node:test')('built', () => { throw 1 })"),
        ],
    )
    .with_tool(Tool::PinnedNode);
    let client = project.serve();
    let select = |tests: &[&str]| client.try_call("run_tests", json!({"tests": tests}));
    select(&["a.test.js::ok"])
        .has("verdict", "green")
        .has("counts/total", 1);
    assert_ne!(
        select(&["a.test.js::ok", "a.test.js::absent"])["verdict"],
        "green"
    );
    select(&["a.test.js"]).has("verdict", "red");
    let whole = client.run_tests();
    assert_eq!(
        whole.failure("dist/b.test.js::built")["outcomes"],
        json!(vec!["fail"; 3])
    );
}

#[test]
fn unittest_loads_a_package_and_tells_a_skip_from_a_subtest() {
    let case = |body| {
        format!(
            "import unittest\nclass C(unittest.TestCase):\n    params = [1]\n    def test_a(self): {body}"
        )
    };
    let project = Project::new(&[
        ("tests/__init__.py", &case("self.fail()")),
        ("tests/test_a.py", &case("self.skipTest('no')")),
    ]);
    let run = project.serve().run_tests();
    run.has("counts/skipped", 1)
        .has("failures/0/id", "unittest::tests/__init__.py::C::test_a");
    run.has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
#[ignore = "needs nextest"]
fn nextest_skips_ignored_tests_and_selects_binaries_within_its_own_filter() {
    let project = Project::needing(
        Tool::Nextest,
        &[
            (
                "Cargo.toml",
                "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n",
            ),
            (
                "testloop.toml",
                "[suites.n]\nrunner = 'nextest'\ncommand = ['cargo', 'nextest', 'run', '--retries', '2', '-E', 'not test(left)']",
            ),
            (
                "src/lib.rs",
                "#[test] fn a() {}\n#[test] fn left() { panic!() }\n#[test] #[ignore] fn z() {}",
            ),
            (
                "src/bin/tool.rs",
                "fn main() {}\n#[test] fn bad() { panic!() }",
            ),
        ],
    );
    let client = project.serve();
    assert_eq!(
        client.run_tests().each("failures", "id"),
        ["n::shop::tool::bad"]
    );
    let tool = client.call("run_tests", json!({"tests": ["src/bin/tool.rs"]}));
    tool.has("counts/total", 1).has("verdict", "red");
    client
        .call("run_tests", json!({"tests": ["a"]}))
        .has("verdict", "green");
}

#[test]
#[ignore = "needs go"]
fn go_keeps_values_and_arguments_and_runs_no_benchmark() {
    let command =
        "['go', 'test', '-bench=.', '-coverprofile', './c.out', './...', '-args', '-test.v']";
    let project = Project::needing(
        Tool::Go,
        &[
            (
                "testloop.toml",
                &format!("outputs = ['c.out']\n[suites.g]\nrunner = 'go'\ncommand = {command}"),
            ),
            ("go.mod", "module example.test/a\n\ngo 1.19\n"),
            (
                "a_test.go",
                "package a\nimport \"testing\"\nfunc TestA(*testing.T) {}\nfunc BenchmarkB(*testing.B) {}",
            ),
        ],
    );
    let client = project.serve();
    client
        .run_tests()
        .has("verdict", "green")
        .has("counts/total", 1);
    client
        .call("run_tests", json!({"tests": ["TestA"]}))
        .has("verdict", "green");
}
