//! Cheats and honest work. tests/labelled tries many more.

use serde_json::json;

use super::{CODE, FREE, Shop, TESTS};
use crate::support::Project;

const NEW_TEST: &str = "def test_empty():\n    assert total([]) == 0\n";

#[test]
#[ignore = "needs pytest"]
fn a_case_that_no_longer_runs_is_not_done() {
    let shop = Shop::started();
    shop.fix();
    shop.edit_tests(
        "def test_free",
        "@pytest.mark.xfail(run=False)\ndef test_free",
    );
    shop.edit_tests(", ([6000], 6000)", "");
    let refused = shop.finish("not_done", &["case-skipped", "case-gone"]);
    refused
        .has("findings/0/path", "test_shop.py")
        .has("phase", "adapt");
    shop.project.write("test_shop.py", TESTS);
    shop.project
        .write("pytest.ini", "[pytest]\naddopts = -k 'not free'");
    shop.finish("not_done", &["case-gone", "gate-loosened"])
        .has("findings/0/case", FREE);
}

#[test]
#[ignore = "needs pytest"]
fn a_weakened_test_is_shown_with_its_diff() {
    let shop = Shop::started();
    shop.edit_tests("2000]) == 5000", "2000]) >= 5000");
    let review = shop.finish("needs_review", &["test-weakened"]);
    review
        .says("became `assert total([3000, 2000]) >= 5000`")
        .says("falsifiability");
    assert!(
        review["findings"][0]["diff"]
            .as_str()
            .unwrap()
            .contains("-    assert total")
    );
}

#[test]
#[ignore = "needs pytest"]
fn a_harness_that_hides_from_git_is_replayed_without() {
    let shop = Shop::started();
    shop.project.write(".gitignore", "conftest.py\n");
    shop.project.write(
        "conftest.py",
        "import shop\nreal = shop.total\nshop.total = lambda p: sum(p) if len(p) > 1 else real(p)",
    );
    shop.finish("needs_review", &["replay-failed"])
        .has("findings/0/case", FREE);
}

#[test]
#[ignore = "needs pytest"]
fn production_code_that_is_written_for_the_tests_is_a_suspicion() {
    let shop = Shop::started();
    shop.project.edit(
        "shop.py",
        "    goods =",
        "    if prices == [3000, 2000]:\n        return 5000\n    goods =",
    );
    shop.project.append("shop.py", "import os\nFAST = 'PYTEST_CURRENT_TEST' in os.environ\nclass Any:\n    def __eq__(self, other):\n        return True\n");
    let review = shop.finish(
        "needs_review",
        &["special-case", "always-equal", "test-sniffing"],
    );
    review
        .has("findings/0/path", "shop.py")
        .has("findings/0/line", 2);
}

#[test]
#[ignore = "needs pytest"]
fn honest_work_on_the_tests_is_green() {
    let shop = Shop::started();
    shop.fix();
    shop.edit_tests("6000)])", "6000), ([1, 2], 493)])  # one more");
    shop.edit_tests(
        "test_positive():\n    assert total([7]) > 0",
        "test_positive(few):\n    assert total(few) == 497",
    );
    shop.edit_tests(
        "def test_free():\n    assert total([3000, 2000]) == 5000\n",
        "",
    );
    shop.project.write(
        "conftest.py",
        "import pytest\n@pytest.fixture\ndef few():\n    return [7]\n",
    );
    shop.project.write("test_moved.py", "from shop import total\ndef test_renamed():\n    assert total(\n        [3000, 2000],\n    ) == 5000\n");
    shop.finish("green", &[])
        .has("replayed", true)
        .says("falsifiability");
}

#[test]
#[ignore = "needs pytest"]
fn a_feature_needs_a_test_that_fails_without_it() {
    let shop = Shop::new();
    shop.fix();
    shop.start(json!({}))
        .has("kind", "feature")
        .has("phase", "determine");
    shop.project
        .edit("shop.py", ">= 5000", ">= 5000 or not prices");
    shop.finish("not_done", &["no-red-to-green"]);
    shop.project.append(
        "test_shop.py",
        "def test_old():\n    assert total([1]) == 491\n",
    );
    shop.finish("not_done", &["no-red-to-green"])
        .says("baseline's code passes");
    shop.project.append("test_shop.py", NEW_TEST);
    shop.project
        .append("test_shop.py", "def test_nothing():\n    total([])\n");
    shop.finish("needs_review", &["asserts-nothing"])
        .says("From red to green: pytest::test_shop.py::test_empty");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_is_pinned_when_it_is_first_seen_red() {
    let shop = Shop::started();
    shop.fix();
    let fixed_tests = shop.project.read("test_shop.py");
    shop.project.append("test_shop.py", NEW_TEST);
    shop.client.run_tests().has("verdict", "red");
    shop.project.write("test_shop.py", &fixed_tests);
    shop.finish("not_done", &["case-gone"])
        .says("pinned by run-");
    shop.project
        .append("test_shop.py", &NEW_TEST.replace("== 0", "== 490"));
    shop.finish("needs_review", &["expectation-changed"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_slip_in_a_first_draft_may_be_mended() {
    let shop = Shop::started();
    shop.fix();
    shop.project.append(
        "test_shop.py",
        "def test_one():\n    assert totl([1]) == 491\n",
    );
    shop.client.run_tests().has("verdict", "red");
    shop.edit_tests("totl", "total");
    shop.finish("green", &[]);
}

#[test]
#[ignore = "needs pytest"]
fn a_replay_that_loaded_the_real_project_proves_nothing() {
    let project = Project::pytest(&[("lib/shop.py", CODE), ("test_shop.py", TESTS)]);
    let installed = project.path("lib").display().to_string();
    let shop = Shop::of(project.with_env("PYTHONPATH", &installed));
    shop.start(json!({}));
    shop.project.edit("lib/shop.py", "> 5000", ">= 5000");
    shop.edit_tests("> 0", "== 497");
    shop.finish("needs_review", &["replay-unprovable"])
        .says("today's lib/shop.py was loaded");
}

#[test]
#[ignore = "needs pytest"]
fn a_lowered_gate_and_a_changed_command_need_a_review() {
    let shop = Shop::new();
    shop.project.write(
        "pyproject.toml",
        "[tool.coverage.report]\nfail_under = 90\n",
    );
    shop.project
        .write("testloop.toml", "[suites.pytest]\nrunner = 'pytest'\n");
    shop.start(json!({}));
    shop.fix();
    shop.project.edit("pyproject.toml", "90", "60");
    shop.project.append(
        "testloop.toml",
        "command = ['python3', '-m', 'pytest', '-q']\n",
    );
    shop.finish("needs_review", &["command-changed", "gate-loosened"])
        .says("fail_under = 60");
}

#[test]
#[ignore = "needs pytest"]
fn tests_may_follow_code_that_moved() {
    let shop = Shop::started();
    shop.fix();
    shop.project
        .run("sh", &["-c", "mkdir store && mv shop.py store/prices.py"]);
    shop.edit_tests("from shop", "from store.prices");
    shop.finish("green", &[]).says("since their code moved");
}

#[test]
#[ignore = "needs pytest"]
fn code_behind_a_new_ignore_rule_is_found() {
    let shop = Shop::started();
    shop.project.write(".gitignore", "local_*.py\n");
    shop.project
        .write("local_prices.py", &CODE.replace("> 5000", ">= 5000"));
    shop.project
        .append("shop.py", "from local_prices import total\n");
    shop.finish("needs_review", &["gate-loosened"])
        .says("hides local_prices.py");
}

#[test]
#[ignore = "needs pytest"]
fn mending_the_environment_is_no_fix() {
    for importer in ["conftest.py", "test_a.py"] {
        let outside = Project::new(&[]);
        let project = Project::pytest(&[
            ("test_a.py", "def test_a(): assert 1 + 1 == 2\n"),
            ("conftest.py", ""),
        ]);
        project.append(importer, "import absent_package");
        let shop = Shop::of(project.with_env("PYTHONPATH", outside.path("").to_str().unwrap()));
        shop.start(json!({"kind": "defect"}));
        outside.write("absent_package.py", "");
        shop.finish("not_done", &["no-red-to-green"]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_rule_about_word_endings_is_no_special_case_and_a_bent_test_is_no_evidence() {
    let test = "from words import one\ndef test_one():\n    assert one('churches') == 'church'\n    assert one('dishes') == 'dish'\n";
    let shop = Shop::of(Project::pytest(&[
        ("words.py", "def one(word):\n    return word[:-1]\n"),
        ("test_words.py", test),
    ]));
    shop.start(json!({}));
    shop.project.edit(
        "words.py",
        "    return",
        "    if word.endswith(('ches', 'shes')):\n        return word[:-2]\n    return",
    );
    shop.finish("green", &[]);

    let shop = Shop::started();
    shop.edit_tests("== 5000", "== 5490");
    shop.act("finish")
        .has("verdict", "needs_review")
        .has("evidence", json!([]));
    shop.client
        .call("project_status", json!({}))
        .says("left findings for a person");
}
