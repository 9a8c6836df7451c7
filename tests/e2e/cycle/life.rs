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
        json!({"action": "start", "tests": ["../test_free"]}),
        "path-outside-root",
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
        "tests run 1 of 1 changed statement",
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
fn what_a_discarded_cycle_left_is_listed_until_it_is_undone() {
    let shop = Shop::started();
    shop.edit_tests("def test_free", SKIPPED);
    let discarded = shop.act("discard");
    shop.start(json!({"kind": "refactor"}));
    shop.act("discard");
    shop.start(json!({"kind": "refactor"}))
        .has("earlier/0/carried_from", discarded["cycle_id"].clone())
        .says("Earlier, not this change's: test-weakened");
    shop.edit_tests(SKIPPED, "def test_free");
    shop.fix();
    shop.finish("green", &[]).has("earlier", json!([]));
}

#[test]
#[ignore = "needs pytest"]
fn a_person_approves_a_review_and_the_receipt_says_so() {
    let shop = Shop::started();
    shop.edit_tests("2000]) == 5000", "2000]) == 5490");
    assert_eq!(shop.project.cli(&["cycle", "finish"]).0, 4);
    assert_eq!(shop.project.cli(&["cycle", "approve"]).0, 0);
    let approved = shop.act("status");
    let receipt = shop
        .project
        .read(approved.has("approved", 1)["receipt"].as_str().unwrap());
    assert!(receipt.contains("Approved at the"), "{receipt}");
    let (_, again) = shop.project.cli(&["cycle", "approve"]);
    assert!(again.starts_with("nothing-to-approve"), "{again}");
}

#[test]
#[ignore = "needs pytest"]
fn without_git_a_deleted_store_is_reported() {
    let shop = Shop::started();
    std::fs::remove_dir_all(shop.project.path(".testloop/state")).unwrap();
    shop.start(json!({"kind": "refactor", "tests": ["test_positive"]}));
    shop.finish("needs_review", &["cycle-lost"]);
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_differ_from_head_at_the_start_are_named() {
    let shop = Shop::new();
    shop.project.commit();
    shop.edit_tests("def test_free", SKIPPED);
    shop.start(json!({}))
        .has("differs_from_head", json!(["test_shop.py::test_free"]));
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
    // New set-up may reach any test, so all are replayed.
    shop.edit_tests("def test_positive", "FEE = 490\n\ndef test_positive");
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
