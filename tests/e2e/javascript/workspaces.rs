use serde_json::json;

use super::package;

const MEMBER: &str = r#"{"scripts": {"test": "node --test"}}"#;
const PASSING: &str = "require('node:test')('t', () => {})";

#[test]
#[ignore = "needs node"]
fn the_roots_script_runs_each_member_once_after_its_build() {
    let scripts = json!({
        "pretest": "mkdir -p dist && cp core.js dist/",
        "test": "npm test --workspace packages/app --workspace packages/web",
    });
    let project = package(
        json!({"workspaces": ["packages/*"], "scripts": scripts}),
        &[
            ("core.js", ""),
            ("packages/app/package.json", MEMBER),
            (
                "packages/app/a.test.js",
                "require('node:test')('t', () => { require('../../dist/core.js') })",
            ),
            ("packages/web/package.json", MEMBER),
            ("packages/web/a.test.js", PASSING),
            ("packages/slow/package.json", MEMBER),
            ("packages/slow/a.test.js", PASSING),
        ],
    );
    let client = project.serve();
    client
        .run_tests()
        .has("verdict", "green")
        .has("counts/total", 2)
        .says("leaves out the tests of packages/slow");
    client
        .call("run_tests", json!({"tests": ["packages/slow"]}))
        .has("verdict", "green")
        .has("counts/total", 1);
    project.write("core.js", "throw new Error('broken')");
    let red = client.run_tests();
    red.has("counts/passed", 1)
        .has("failures/0/id", "node::packages/app/a.test.js::t")
        .has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
#[ignore = "needs node"]
fn a_member_that_the_roots_runner_does_not_reach_runs_its_own_script() {
    let project = package(
        json!({"workspaces": ["app"], "scripts": {"test": "node --test a.test.js"}}),
        &[
            ("a.test.js", PASSING),
            ("app/package.json", MEMBER),
            (
                "app/b.test.js",
                "require('node:test')('t', () => { throw 1 })",
            ),
        ],
    );
    project
        .serve()
        .run_tests()
        .has("counts/total", 2)
        .has("failures/0/id", "node::app/b.test.js::t")
        .has("failures/0/outcomes", vec!["fail"; 3]);
}
