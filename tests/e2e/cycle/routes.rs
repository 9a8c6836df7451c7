//! route_case.

use serde_json::{Value, json};

use super::{FREE, Shop};
use crate::support::Project;

const QUARANTINE: &str = ".testloop/quarantine.toml";

fn decide(case: &str, decision: &str) -> Value {
    json!({"case": case, "decision": decision, "reason": "as seen"})
}

#[test]
#[ignore = "needs pytest"]
fn a_regression_case_must_fail_on_the_baselines_code() {
    let shop = Shop::started();
    let at_start = shop
        .client
        .call("route_case", decide("test_free", "regression"));
    at_start
        .has("evidence/failure", "expected 5000, got 5490")
        .has("evidence/command/2", "pytest");
    shop.fix();
    shop.project.append("test_shop.py", "def test_late():\n    assert total([5000]) == 5000\ndef test_idle():\n    assert total([1]) == 491\n");
    shop.client.run_tests();
    shop.client
        .call("route_case", decide("test_late", "regression"))
        .says("got 5490");
    shop.client
        .refused(
            "route_case",
            decide("test_idle", "regression"),
            "not-a-regression-case",
        )
        .says("`block`");
}

#[test]
#[ignore = "needs pytest"]
fn a_declared_change_goes_to_a_person_and_a_refutation_to_analysis() {
    let shop = Shop::started();
    shop.client.call("route_case", decide(FREE, "refute"));
    shop.act("status")
        .has("phase", "analyse")
        .has("red/0/waiting_for", "a new diagnosis");
    let mut change = decide(FREE, "case_change");
    shop.client
        .refused("route_case", change.clone(), "bad-argument")
        .says("`rule`");
    change["rule"] = "wrong_test".into();
    shop.client.call("route_case", change);
    shop.edit_tests("def test_free", "def old_free");
    shop.finish("needs_review", &["case-gone", "case-change-declared"])
        .says("wrong_test: as seen");
}

/// `coin` fails with the text of a file outside the project, and removes that file.
fn flaky() -> (Shop, tempfile::TempDir) {
    let outside = tempfile::tempdir().unwrap();
    let script = r#"coin=$([ -f "$FAULT" ] && echo "<failure message='$(cat "$FAULT")'/>"; rm -f "$FAULT")
        report "<testcase name='steady'/><testcase name='coin'>$coin</testcase>""#;
    let fault = outside.path().join("fault").display().to_string();
    let project = Project::scripted(script).with_env("FAULT", &fault);
    project.append("testloop.toml", "reuse = false\n");
    (Shop::of(project), outside)
}

#[test]
fn only_a_classified_flake_is_quarantined_and_only_for_its_own_failure() {
    let (shop, outside) = flaky();
    let fail_with = |message| std::fs::write(outside.path().join("fault"), message).unwrap();
    shop.start(json!({"kind": "refactor"}));
    fail_with("tails");
    shop.finish("not_done", &["case-broken"]);
    shop.project.write("NOTES.md", "Trying again.");
    shop.project.write("notes.json", "{}");
    shop.finish("not_done", &["red-on-this-code"]);
    shop.client
        .refused("route_case", decide("coin", "quarantine"), "not-a-flake");
    shop.client
        .refused("route_case", decide("steady", "quarantine"), "not-a-flake");
    fail_with("tails");
    shop.client.run_tests();
    shop.client.call("route_case", decide("coin", "quarantine"));
    let entry = shop.project.read(QUARANTINE);
    assert!(
        ["signature = ", "expires = ", "schema_version = 1"]
            .iter()
            .all(|key| entry.contains(key))
    );
    fail_with("tails");
    shop.finish("needs_review", &["quarantined"])
        .has("counts/quarantined", 1);

    shop.project.cli(&["cycle", "approve"]);
    shop.start(json!({"kind": "refactor"}));
    fail_with("tails");
    shop.finish("green", &[]);
    shop.start(json!({"kind": "refactor"}));
    fail_with("edge");
    shop.finish("not_done", &["case-broken"]);
    shop.act("discard");
    shop.start(json!({"kind": "refactor"}));
    shop.finish("not_done", &["red-on-this-code"]);
    shop.act("discard");
    shop.project.cli(&["cycle", "approve"]);
    shop.client
        .refused("route_case", decide("steady", "release"), "not-quarantined");

    shop.client.call("route_case", decide("coin", "release"));
    shop.start(json!({"kind": "refactor"}));
    shop.project.write(QUARANTINE, &entry);
    fail_with("tails");
    shop.finish("not_done", &["case-broken", "quarantine-typed"]);
    shop.project
        .write(QUARANTINE, &entry.replace("expires = \"2", "expires = \"1"));
    fail_with("tails");
    shop.client.run_tests().has("counts/quarantined", 0);
}
