//! Choosing what runs: keywords, globs, `fail_fast`, and selections that give no result.

use serde_json::json;

use crate::support::Project;

const CART: &str = "def test_total(): pass\ndef test_Tax(): pass\ndef test_rounding(): assert 0\n";

#[test]
#[ignore = "needs pytest"]
fn a_keyword_narrows_a_run_and_a_file_that_does_not_load_cannot_hide_a_match() {
    let project = Project::pytest(&[
        ("test_cart.py", CART),
        ("test_vat.py", "def test_tax_free(): pass"),
    ]);
    let client = project.serve();
    let run = |arguments| client.call("run_tests", arguments);
    run(json!({"keyword": "TAX"}))
        .has("verdict", "green")
        .has("scope", "partial")
        .has("counts/total", 2);
    run(json!({"keyword": "tax", "tests": ["test_vat.py"]})).has("counts/total", 1);
    run(json!({"keyword": "-x or total"}))
        .has("verdict", "error")
        .says("no selected case has `-x or total` in its id");
    project.write("test_vat.py", "import missing");
    run(json!({"keyword": "tax"}))
        .has("verdict", "red")
        .has("counts/total", 2)
        .has("failures/0/id", "pytest::test_vat.py");
}

#[test]
fn a_keyword_narrows_the_results_of_a_suite_that_can_only_run_whole() {
    let project = Project::scripted(
        "report '<testcase name=\"sums\"/><testcase name=\"rounds\"><failure/></testcase>'; exit 1",
    );
    let (code, reply) = project.cli(&["test", "--keyword", "Sum", "--fail-fast"]);
    assert!(code == 0 && reply.starts_with("green: 1 passed"), "{reply}");
    project
        .serve()
        .refused(
            "run_tests",
            json!({"update_snapshots": true}),
            "no-snapshots",
        )
        .says("snapshots of sh");
}

#[test]
#[ignore = "needs pytest"]
fn a_glob_selects_test_files_and_a_named_file_must_give_a_result() {
    let passing = "def test_a(): pass";
    let project = Project::pytest(&[
        ("pytest.ini", "[pytest]"),
        ("tests/test_a.py", passing),
        ("tests/helpers.py", "LIMIT = 1"),
        ("tests/script.py", "raise SystemExit(1)"),
        ("tests/notes.md", ""),
        ("tests/v1/test_b.py", passing),
        ("other/test_c.py", "def test_c(): assert 0"),
    ]);
    let client = project.serve();
    let run = |tests: &[&str]| client.call("run_tests", json!({"tests": tests}));
    run(&["tests/*"])
        .has("verdict", "green")
        .has("counts/total", 2);
    run(&["test_[ab].py"]).has("counts/passed", 2);
    run(&["tests/test_a.py", "tests/helpers.py"])
        .has("verdict", "error")
        .says("no test ran from tests/helpers.py");
    for (glob, code) in [
        ("tests/*.rs", "unknown-case"),
        ("tests/*.md", "unknown-case"),
        ("../*", "path-outside-root"),
    ] {
        client.refused("run_tests", json!({"tests": [glob]}), code);
    }
}

#[test]
fn fail_fast_leaves_later_suites_unstarted_and_says_so() {
    let project = Project::scripted("report \"<testcase name='a'>$(cat result)</testcase>\"");
    project.append(
        "testloop.toml",
        "[suites.then]\nrunner = 'command'\ncommand = ['sh', 'test.sh']\n",
    );
    let client = project.serve();
    project.write("result", "");
    client
        .call("run_tests", json!({"fail_fast": true}))
        .has("verdict", "green")
        .has("scope", "full");
    project.write("result", "<failure/>");
    let run = client.call("run_tests", json!({"fail_fast": true}));
    run.has("verdict", "red")
        .has("scope", "partial")
        .has("counts/total", 1)
        .has("problems", json!([]))
        .has("gone", json!([]))
        .says("not run: then, since `fail_fast` ended the run.");
}

#[test]
#[ignore = "needs pytest"]
fn a_case_whose_id_changes_is_rerun_and_followed_by_only_failed() {
    let project = Project::pytest(&[(
        "test_a.py",
        "import uuid, pytest\ndef test_other(): pass\n\
         @pytest.mark.parametrize('n', ['', str(uuid.uuid4())])\ndef test_a(n): assert not n",
    )]);
    let client = project.serve();
    client
        .run_tests()
        .has("failures/0/outcomes", vec!["fail"; 3]);
    project.edit("test_a.py", "assert not n", "pass");
    client
        .call("run_tests", json!({"only_failed": true}))
        .has("verdict", "green")
        .has("counts/total", 1)
        .says("ran in its place");
    client.refused("run_tests", json!({"only_failed": true}), "nothing-to-run");
}

#[test]
fn a_rerun_that_cannot_start_leaves_the_first_result() {
    let project = Project::scripted("report '<testcase name=\"a\"><failure/></testcase>'");
    project.append("testloop.toml", "rerun = ['./absent', '{id}']");
    project
        .serve()
        .run_tests()
        .has("verdict", "red")
        .has("problems", json!([]))
        .says("2 reruns not made: the runner did not start again (cannot start `./absent`");
}

#[test]
fn any_name_and_any_number_of_names_can_be_rerun_through_a_template() {
    let project = Project::scripted(
        "cp \"$(cat which)\" \"$TESTLOOP_REPORT\"; sh -c : sh \"$*\" || rm \"$TESTLOOP_REPORT\"",
    );
    project.append("testloop.toml", "rerun = ['sh', 'test.sh', '{ids}']");
    let client = project.serve();

    project.write("nul.tap", "1..2\nnot ok 1 - a\0b\nok 2 - a\0c\n");
    project.write("which", "nul.tap");
    for arguments in [json!({}), json!({"only_failed": true})] {
        client
            .call("run_tests", arguments)
            .has("failures/0/id", "sh::a\0b")
            .has("failures/0/outcomes", vec!["fail"; 3])
            .says("sh::a\\u{0}b");
    }

    let rows = (1..=700).map(|row| format!("not ok {row} - row {row} {}\n", "x".repeat(250)));
    project.write("many.tap", &format!("1..700\n{}", String::from_iter(rows)));
    project.write("which", "many.tap");
    client
        .run_tests()
        .has("counts/failed", 700)
        .has("reruns_not_made", 0);
}
