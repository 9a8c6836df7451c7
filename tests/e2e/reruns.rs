//! Red cases are tried again, and what that shows is classified.

use serde_json::json;

use crate::support::Project;

const FAILS_ONCE: &str = "\
import pathlib
def test_once():
    marker = pathlib.Path('marker')
    existed = marker.exists()
    marker.touch()
    assert existed
";

#[test]
#[ignore = "needs pytest"]
fn eighty_red_cases_cost_two_more_starts() {
    let project = Project::pytest(&[
        ("conftest.py", "open('starts.txt', 'a').write('.')"),
        (
            "test_a.py",
            "import pytest\n@pytest.mark.parametrize('n', range(100))\ndef test_a(n): assert n >= 80",
        ),
    ]);
    let run = project.serve().call("run_tests", json!({"limit": 100}));
    assert_eq!(
        run.each("failures", "outcomes"),
        vec![json!(["fail", "fail", "fail"]); 80]
    );
    assert_eq!(project.read("starts.txt"), "...");
    run.has("groups/0/count", 80)
        .says("and 77 more")
        .says("All ids: get_run");
}

#[test]
#[ignore = "needs pytest"]
fn a_flip_stays_red_and_is_a_flake_only_the_second_time() {
    let project = Project::pytest(&[("test_a.py", FAILS_ONCE)]);
    let client = project.serve();
    for (class, route) in [("real_defect", "fix_code"), ("flake", "quarantine")] {
        let run = client.run_tests();
        run.has("verdict", "red")
            .has("failures/0/outcomes", vec!["fail", "pass", "pass"]);
        run.has("failures/0/flip_observed", true)
            .has("failures/0/original_order", "pass");
        client
            .call("classify_result", json!({}))
            .has("cases/0/class", class)
            .has("cases/0/route", route);
        std::fs::remove_file(project.path("marker")).unwrap();
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_case_that_fails_only_after_another_never_becomes_a_flake() {
    let project = Project::pytest(&[(
        "test_a.py",
        "S = []\ndef test_a(): S.append(1)\ndef test_b(): assert not S",
    )]);
    let client = project.serve();
    for _ in 0..2 {
        client.run_tests().has("failures/0/original_order", "fail");
        client
            .call("classify_result", json!({}))
            .has("cases/0/class", "real_defect")
            .has("cases/0/cause", "order_dependent");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_rerun_counts_only_if_that_case_reported() {
    let project = Project::pytest(&[(
        "test_a.py",
        "import os\ndef test_b(): pass\nif not os.path.exists('seen'):\n    open('seen', 'w')\n    def test_a(): assert 0",
    )]);
    let run = project.serve().run_tests();
    run.has("failures/0/outcomes", vec!["fail"])
        .has("failures/0/flip_observed", false)
        .has("reruns_not_made", 2);
    run.says("2 reruns not made: the runner gave no result for the exact id");
}

#[test]
#[ignore = "needs pytest"]
fn reruns_past_the_budget_are_reported_and_are_not_the_cases_time_out() {
    let project = Project::pytest(&[
        (
            "testloop.toml",
            "[suites.a]\nrunner = 'pytest'\nrerun_budget_seconds = 2",
        ),
        (
            "test_a.py",
            "import os, time\ndef test_a():\n    if os.path.exists('seen'): time.sleep(600)\n    open('seen', 'w')\n    assert 0",
        ),
    ]);
    let run = project.serve().run_tests();
    run.has("failures/0/outcomes", vec!["fail"])
        .says("2 reruns not made: the 2 s `rerun_budget_seconds` ran out");
}

#[test]
#[ignore = "needs pytest"]
fn a_crash_does_not_take_the_other_reruns_with_it() {
    let project = Project::pytest(&[(
        "test_a.py",
        "import os\ndef test_a(): assert 0\ndef test_b(): os.abort()",
    )]);
    let run = project.serve().run_tests();
    run.has("reruns_not_made", 0).says("killed by SIGABRT");
    assert_eq!(run.failure("test_b")["location"], "test_a.py:3");
}
