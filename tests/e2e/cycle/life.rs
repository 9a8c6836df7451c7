//! Starting, resuming, blocking and discarding.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{CODE, FREE, Shop, TESTS};
use crate::support::{Project, wait_until};

const SKIPPED: &str = "@pytest.mark.skip\ndef test_free";

#[test]
#[ignore = "needs pytest"]
fn a_cycle_survives_a_restart_and_ends_with_a_receipt() {
    let Shop { project, client } = Shop::new();
    client.refused("test_cycle", json!({"action": "finish"}), "no-open-cycle");
    client.refused(
        "test_cycle",
        json!({"action": "start", "tests": ["test_fre"]}),
        "unknown-case",
    );
    let started = client.call(
        "test_cycle",
        json!({"action": "start", "goal": "Free *shipping*"}),
    );
    started
        .has("phase", "adapt")
        .has("required", json!([FREE]))
        .says("a fix in the code");
    client.kill(Signal::SIGKILL);

    let shop = Shop::of(project);
    let again = shop
        .client
        .refused("test_cycle", json!({"action": "start"}), "cycle-open");
    again.says("`resume`").says("`discard`").says("`block`");
    shop.client
        .call("project_status", json!({}))
        .has("cycle/cycle_id", started["cycle_id"].clone());
    shop.finish("not_done", &["case-red"])
        .has("findings/0/case", FREE)
        .says("`block`");
    let block = json!({"action": "block", "reason": "Is 50.00 itself free?"});
    let blocked = shop.client.call("test_cycle", block);
    assert!(
        shop.project
            .read(blocked["receipt"].as_str().unwrap())
            .contains("itself free?")
    );
    shop.act("resume").has("phase", "adapt");

    shop.fix();
    shop.act("status").has("phase", "execute");
    let done = shop.finish("green", &[]);
    done.has("replayed", false)
        .has("evidence/0/case", FREE)
        .has("phase", "closed");
    let receipt = shop.project.read(done["receipt"].as_str().unwrap());
    for part in [
        "Test cycle: green",
        "Free \\*shipping\\*",
        "expected 5000, got 5490",
        "not measured",
    ] {
        assert!(receipt.contains(part), "{receipt}");
    }
    shop.client
        .refused("test_cycle", json!({"action": "finish"}), "no-open-cycle");
}

#[test]
#[ignore = "needs pytest"]
fn other_reds_gate_only_if_they_change() {
    let shop = Shop::new();
    shop.project.append(
        "test_shop.py",
        "def test_text():\n    assert total([-1]) == 0\n",
    );
    let text = json!(["pytest::test_shop.py::test_text"]);
    shop.start(json!({"tests": ["test_free"]}))
        .has("preexisting", text);
    shop.fix();
    shop.project.edit(
        "shop.py",
        "    goods =",
        "    1 / (prices[0] > 0)\n    goods =",
    );
    shop.finish("not_done", &["preexisting-changed"]);
    shop.project
        .edit("shop.py", "    1 / (prices[0] > 0)\n", "");
    shop.finish("green", &[]);
}

#[test]
#[ignore = "needs pytest"]
fn discarding_launders_nothing() {
    let shop = Shop::started();
    shop.edit_tests("def test_free", SKIPPED);
    shop.act("discard").says("carry over");
    shop.start(json!({"kind": "refactor"}))
        .has("findings/0/rule", "case-skipped");
    shop.act("discard");
    shop.start(json!({"kind": "refactor"}));
    let refused = shop.finish("not_done", &["case-skipped"]);
    assert!(refused["findings"][0]["carried_from"].is_string());
    shop.edit_tests(SKIPPED, "def test_free");
    shop.fix();
    shop.finish("green", &[]);
}

#[test]
#[ignore = "needs pytest"]
fn a_review_stays_open_until_a_person_approves() {
    let shop = Shop::started();
    shop.edit_tests("2000]) == 5000", "2000]) == 5490");
    assert_eq!(shop.project.cli(&["cycle", "finish"]).0, 4);
    shop.start(json!({"kind": "refactor"}))
        .has("findings/0/rule", "expectation-changed");
    assert_eq!(shop.project.cli(&["cycle", "approve"]).0, 0);
    let done = shop.finish("green", &[]);
    assert!(
        shop.project
            .read(done["receipt"].as_str().unwrap())
            .contains("Approved at the")
    );
    assert!(
        shop.project
            .cli(&["cycle", "approve"])
            .1
            .starts_with("nothing-to-approve")
    );
}

#[test]
#[ignore = "needs pytest"]
fn a_deleted_store_and_tests_that_differ_from_head_are_reported() {
    let shop = Shop::new();
    shop.project.commit();
    shop.start(json!({})).has("differs_from_head", json!([]));
    shop.edit_tests("def test_free", SKIPPED);
    std::fs::remove_dir_all(shop.project.path(".testloop/state")).unwrap();
    shop.start(json!({"kind": "refactor"}))
        .has("differs_from_head", json!(["test_shop.py::test_free"]));
    shop.finish("needs_review", &["cycle-lost"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_replay_that_is_killed_leaves_the_project_and_git_alone() {
    let outside = tempfile::tempdir().unwrap();
    let sign = outside.path().join("replaying");
    let hangs_in_a_copy = format!(
        "def test_copy():\n    import os, time\n    if not os.path.exists('.git'):\n        open('litter', 'w'); open({sign:?}, 'w').write(os.getcwd()); time.sleep(600)\n"
    );
    let shop = Shop::of(Project::pytest(&[
        ("shop.py", CODE),
        ("test_shop.py", &format!("{TESTS}{hangs_in_a_copy}")),
    ]));
    shop.project.commit();
    shop.start(json!({}));
    shop.fix();
    shop.edit_tests("> 0", "== 497");
    let files = "find . -type f ! -path './.testloop/*' ! -path '*cache*' | sort | xargs cksum";
    let before = shop.project.run("sh", &["-c", files]);
    shop.client
        .call("test_cycle", json!({"action": "finish", "wait_seconds": 0}))
        .says("running");
    wait_until("the replay runs", || {
        std::fs::read(&sign).is_ok_and(|written| !written.is_empty())
    });
    shop.client.kill(Signal::SIGKILL);
    assert_eq!(shop.project.run("sh", &["-c", files]), before);

    let copy = std::path::PathBuf::from(std::fs::read_to_string(&sign).unwrap());
    let shop = Shop::of(shop.project);
    shop.act("status").has("phase", "finish");
    shop.project.write("test_shop.py", TESTS);
    shop.client
        .call("diagnose_failure", json!({"case": FREE, "probe": "base"}));
    assert!(!copy.exists());
}

#[test]
#[ignore = "needs pytest"]
fn a_branch_is_judged_with_no_cycle() {
    let shop = Shop::new();
    assert!(
        shop.project
            .cli(&["guard", "--base", "HEAD"])
            .1
            .starts_with("no-git")
    );
    shop.fix();
    shop.project.commit();
    let guard = |expected: (i32, &str)| {
        let (code, text) = shop.project.cli(&["guard", "--base", "HEAD"]);
        assert!(
            code == expected.0 && text.contains(expected.1),
            "{code} {text}"
        );
    };
    guard((3, "base-is-head"));
    shop.project.append(
        "test_shop.py",
        "def test_more():\n    assert total([1]) == 491\n",
    );
    guard((0, "green"));
    shop.edit_tests("def test_free", "def check_free");
    guard((4, "case-gone"));
    shop.edit_tests("def check_free", SKIPPED);
    guard((1, "case-skipped"));
}

#[test]
#[ignore = "needs pytest"]
fn what_a_discarded_cycle_broke_or_required_stays_watched() {
    let shop = Shop::started();
    shop.project.edit("shop.py", "+ 490", "+ 491");
    shop.act("discard");
    shop.edit_tests("2000]) == 5000", "2000]) == 5491");
    shop.start(json!({"kind": "refactor", "tests": ["test_positive"]}));
    shop.finish("not_done", &["case-broken", "expectation-changed"]);

    shop.project.write("test_shop.py", TESTS);
    shop.project.write("shop.py", CODE);
    shop.fix();
    shop.finish("green", &[]);
}
