use serde_json::json;

use super::{package, with_script};

const FEE_TEST: &str = "require('node:test')('doubles', () => {
    require('assert').equal(require('./dist/fee.js')(4), 8);
    require('assert').equal(process.env.npm_package_version, '1.2.3');
})";

#[test]
#[ignore = "needs node"]
fn each_step_runs_and_one_that_fails_is_named() {
    let scripts = json!({
        "build": "node --check fee.js && mkdir -p dist && cp fee.js dist/",
        "test": "node build.js && npm run build && node --test && mocha --no-config b.js",
        "posttest": "node lint.js",
    });
    let project = package(
        json!({"version": "1.2.3", "scripts": scripts}),
        &[
            ("build.js", ""),
            ("lint.js", "process.exit(1)"),
            ("fee.js", "module.exports = (n) => n * 2"),
            ("fee.test.js", FEE_TEST),
            ("b.js", "it('b', () => {})"),
        ],
    );
    let client = project.serve();
    client
        .run_tests()
        .has("verdict", "error")
        .has("counts/passed", 2)
        .says("the step `node lint.js` of the `posttest` script failed");
    client
        .call("run_tests", json!({"tests": ["b.js"]}))
        .has("verdict", "error")
        .has("counts/total", 1)
        .says("the step `node lint.js`");

    project.edit("fee.js", "* 2", "* 3");
    let red = client.run_tests();
    red.has("verdict", "red")
        .says("`mocha --no-config b.js`, which the script did not reach");
    assert_eq!(red.failure("doubles")["outcomes"], json!(vec!["fail"; 3]));

    project.write(
        "build.js",
        "console.log('a type is wrong'); process.exit(2)",
    );
    client
        .run_tests()
        .has("problems/0/code", "build-failed")
        .says("`node build.js` of the `test` script failed, so no test ran")
        .says("a type is wrong");
}

#[test]
#[ignore = "needs node"]
fn a_runner_is_found_when_the_script_replaces_node_options_under_each_manager() {
    // A test's own runner, on a fixture that fails, is none of the suite's.
    let test = "it('a', () => {
        require('assert').equal(process.env.NODE_OPTIONS, '--no-warnings');
        const inner = require('child_process').spawnSync('node', ['--test', 'fixture.js']);
        require('assert').equal(inner.status, 1);
    })";
    for (lockfile, agent) in [("yarn.lock", "yarn"), ("pnpm-lock.yaml", "pnpm")] {
        let script = format!(
            "echo $npm_config_user_agent | grep -q ^{agent} && NODE_OPTIONS=--no-warnings mocha a.js"
        );
        let fixture = "require('node:test')('bad', () => { throw 1 })";
        let project = with_script(
            &script,
            &[(lockfile, ""), ("a.js", test), ("fixture.js", fixture)],
        );
        let path = project.run("sh", &["-c", "echo \"$PWD/node_modules/.bin:$PATH\""]);
        let project = project.with_env("PATH", path.trim());
        project
            .serve()
            .run_tests()
            .has("verdict", "green")
            .has("counts/total", 1);
    }
}

#[test]
#[ignore = "needs node"]
fn another_program_is_read_from_its_tap_or_else_from_its_exit_status() {
    let test = "const test = require('ava');\ntest('sums', (t) => t.pass());\ntest('rounds', (t) => t.is(1, 2));";
    let project = with_script("ava", &[("test.js", test), ("check.js", "")]);
    let client = project.serve();
    client
        .run_tests()
        .has("counts/passed", 1)
        .has("failures/0/id", "script::rounds");

    project.write("package.json", r#"{"scripts": {"test": "node check.js"}}"#);
    client
        .run_tests()
        .has("verdict", "green")
        .says("one case, judged by its exit status");
    project.write("check.js", "throw new Error('off by one')");
    client
        .run_tests()
        .has("failures/0/id", "script::package.json::test");
}

#[test]
#[ignore = "needs node"]
fn a_script_that_never_starts_its_runner_is_not_green() {
    let project = with_script("true || jest", &[("a.test.js", "test('a', () => {})")]);
    project
        .serve()
        .run_tests()
        .has("verdict", "error")
        .says("no jest was seen to start");
}

#[test]
#[ignore = "needs node"]
fn under_pnpm_a_step_that_fails_after_green_tests_is_not_green() {
    let test = "require('node:test')('t', () => {})";
    let project = with_script(
        "node --test a.test.js && sh -c 'exit 1'",
        &[("a.test.js", test), ("pnpm-lock.yaml", "")],
    );
    let path = project.run("sh", &["-c", "echo \"$PWD/node_modules/.bin:$PATH\""]);
    project
        .with_env("PATH", path.trim())
        .serve()
        .run_tests()
        .has("suites/0/command/0", "pnpm")
        .has("problems/0/code", "runner-failed");
}

#[test]
#[ignore = "needs node"]
fn a_coverage_threshold_measures_the_projects_files_alone() {
    let project = with_script(
        "c8 --100 node --test a.test.js",
        &[
            ("fee.js", "exports.fee = () => 1;"),
            (
                "a.test.js",
                "require('node:test')('t', () => { require('./fee').fee() })",
            ),
        ],
    );
    project.commit();
    let client = project.serve();
    client.run_tests().has("verdict", "green");
    project.append("fee.js", "\nexports.tax = () => 2;");
    client
        .run_tests()
        .has("verdict", "error")
        .says("the step `c8");
    client
        .call("run_tests", json!({"tests": ["a.test.js"]}))
        .has("verdict", "green")
        .says("After the selected tests, the step `c8");

    let script =
        r#"{"scripts": {"test": "vitest run --coverage --coverage.thresholds.100 b.test"}}"#;
    project.write("package.json", script);
    project.write("rate.mjs", "export const rate = () => 1");
    let test =
        "import {test} from 'vitest'; import {rate} from './rate.mjs'; test('t', () => { rate() })";
    project.write("b.test.mjs", test);
    client.run_tests().has("verdict", "green");
}

#[test]
#[ignore = "needs node"]
fn a_step_can_read_what_the_scripts_own_reporter_wrote_and_counts_in_a_selection() {
    let script = "mocha -R xunit -O output=dist/junit.xml a.js && test -s dist/junit.xml \
        && node --test --test-reporter=tap b.js | grep '^# pass 1' && node check.js";
    let project = with_script(
        script,
        &[
            ("a.js", "it('a', () => {})"),
            ("b.js", "require('node:test')('b', () => {})"),
            ("check.js", ""),
        ],
    );
    let client = project.serve();
    let run = client.run_tests();
    run.has("verdict", "green").has("counts/total", 2);

    project.write("check.js", "require('assert').equal(1, 2)");
    project.write(
        "package.json",
        r#"{"scripts": {"test": "mocha a.js && node check.js"}}"#,
    );
    client
        .call("run_tests", json!({"tests": ["*.js"]}))
        .has("verdict", "error")
        .says("the step `node check.js`");
    project.write("package.json", r#"{"scripts": {"test": "node check.js"}}"#);
    client.run_tests().says("1 == 2");
}
