use serde_json::json;

use super::with_script;
use crate::support::{Project, Tool};

const MOCHA: &str = "const assert = require('assert');
describe('cart', () => {
  it('adds', () => {});
  it('adds', () => assert.strictEqual(1 + 1, 3));
  it('is\\0retried', function () { this.retries(1); if (!global.tried) { global.tried = 1; throw new Error('once'); } });
  it.skip('later');
  describe('with a hook', () => {
    before(() => { throw new Error('no database'); });
    it('waits', () => {});
  });
});";

#[test]
#[ignore = "needs node"]
fn mocha_gives_places_reruns_namesakes_and_selects() {
    let project = with_script(
        "mocha --bail -R tap",
        &[
            ("test/cart.js", MOCHA),
            ("test/tax.js", "it('Tax', () => {})"),
        ],
    );
    let client = project.serve();
    let run = client.run_tests();
    run.has("counts/passed", 2).has("counts/skipped", 2);
    let namesake = run.failure("cart > adds #2");
    assert_eq!(namesake["outcomes"], json!(vec!["fail"; 3]));
    assert_eq!(namesake["location"], "test/cart.js:4");
    assert_eq!(
        run.failure("with a hook")["outcomes"],
        json!(vec!["error"; 3])
    );
    assert_eq!(run.failure("retried")["flip_observed"], true);

    for selection in [json!({"keyword": "tax"}), json!({"tests": ["Tax"]})] {
        client
            .call("run_tests", selection)
            .has("verdict", "green")
            .has("counts/total", 1);
    }
    project.write(".mocharc.json", r#"{"parallel": true, "jobs": 2}"#);
    project.write("test/cart.js", "it('a', () => {}); it('a', () => {})");
    let parallel = client.run_tests();
    parallel.has("verdict", "green").has("counts/total", 3);

    project.write(".mocharc.json", "{}");
    project.write("test/cart.js", "it.only('a', () => {})");
    client
        .run_tests()
        .has("failures/0/id", "mocha::test/cart.js");
}

#[test]
#[ignore = "needs node"]
fn playwright_gives_places_and_reruns_in_each_project() {
    let spec = "const { test, expect } = require('@playwright/test');
test.describe('cart', () => {
  test('adds', () => {});
  test('rounds', () => { expect(test.info().project.name).toBe('wide'); });
  test.skip('later', () => {});
});";
    let config = "module.exports = {retries: 2, projects: [{name: 'wide'}, {name: 'narrow'}]}";
    let project = with_script(
        "playwright test",
        &[("cart.spec.js", spec), ("playwright.config.js", config)],
    );
    let run = project.serve().run_tests();
    run.has("counts/passed", 3)
        .has("counts/skipped", 2)
        .has(
            "failures/0/id",
            "playwright::cart.spec.js::cart > rounds #narrow",
        )
        .has("failures/0/location", "cart.spec.js:4")
        .has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
#[ignore = "needs node"]
fn vitest_keeps_a_scripts_filter_and_updates_snapshots_when_asked() {
    let snapshot =
        "import { test, expect } from 'vitest'; test('s', () => expect(1).toMatchSnapshot())";
    let leaves_a_mark = "import { writeFileSync } from 'fs'; writeFileSync('ran', '')";
    let project = with_script(
        "vitest run src",
        &[
            ("src/a.test.mjs", snapshot),
            ("src/b.test.mjs", leaves_a_mark),
        ],
    );
    let client = project.serve();
    let tests = ["src/a.test.mjs"];
    client
        .call(
            "run_tests",
            json!({"tests": tests, "update_snapshots": true}),
        )
        .has("problems/0/code", "snapshots-written")
        .says("src/__snapshots__/a.test.mjs.snap");
    client
        .call("run_tests", json!({"tests": tests}))
        .has("verdict", "green");
    assert!(!project.has("ran"));
}

#[test]
#[ignore = "needs node"]
fn node_without_isolation_is_not_green_on_an_only() {
    let tests = "const test = require('node:test');\ntest.only('a', () => {});\ntest('b', () => { throw 1 });";
    let project = with_script(
        "node --test --experimental-test-isolation=none",
        &[("a.test.js", tests)],
    );
    project
        .with_tool(Tool::PinnedNode)
        .serve()
        .run_tests()
        .has("problems/0/code", "focused-test");
}

#[test]
#[ignore = "needs node"]
fn vitest_1_gives_places_and_reruns_and_version_0_is_refused() {
    let tests = "import { describe, expect, test } from 'vitest';
describe('cart', () => { test('adds', () => {}); test('rounds', () => expect(2).toBe(3)) })";
    let manifest = r#"{"scripts": {"test": "vitest"}}"#;
    let project = Project::needing(
        Tool::Node,
        &[("package.json", manifest), ("a.test.mjs", tests)],
    );
    project.link_packages("vitest-1");
    let client = project.serve();
    client
        .run_tests()
        .has("counts/passed", 1)
        .has("failures/0/location", "a.test.mjs:2")
        .has("failures/0/outcomes", vec!["fail"; 3]);

    std::fs::remove_file(project.path("node_modules")).unwrap();
    project.write(
        "node_modules/vitest/package.json",
        r#"{"version": "0.34.6"}"#,
    );
    project.write("node_modules/.bin/vitest", "");
    client.refused("run_tests", json!({}), "unsupported-version");
    let (code, reply) = project.cli(&["doctor"]);
    assert!(code == 1 && reply.contains("vitest 0.34.6"), "{reply}");
}
