//! Edits made while a job runs, and files that tests write.

use serde_json::json;

use crate::support::{Project, wait_until};

/// Holds a test, on the attempt given, until `gate/go` exists.
const GATE: &str = "\
import os, time
def gate(attempt):
    os.makedirs('gate', exist_ok=True)
    number = len(os.listdir('gate')) + 1
    open(f'gate/{number}', 'w')
    while number == attempt and not os.path.exists('gate/go'): time.sleep(0.02)
";

fn gated(test: &str) -> Project {
    Project::pytest(&[
        (".gitignore", "gate/"),
        ("gating.py", GATE),
        ("test_a.py", test),
        ("code.py", "1"),
        ("data.json", "1"),
    ])
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_during_a_passing_run_is_not_green_even_when_undone() {
    for (file, undo) in [("code.py", false), ("code.py", true), ("data.json", false)] {
        let project = gated("from gating import gate\ndef test_a(): gate(1)");
        let client = project.serve();
        let run = client.start_tests();
        wait_until("the test runs", || project.has("gate/1"));
        project.write(file, "2");
        if undo {
            project.write(file, "1");
        }
        project.write("gate/go", "");
        client
            .call("get_run", run)
            .has("verdict", "error")
            .has("problems/0/code", "stale")
            .says(file);
        client.run_tests().has("verdict", "green");
    }
}

#[test]
#[ignore = "needs pytest"]
fn first_results_are_readable_during_reruns_and_a_fix_makes_those_stale() {
    let project = gated(
        "from gating import gate\ndef test_a():\n    gate(2)\n    assert open('data.json').read() == '2'",
    );
    let client = project.serve();
    let run = client.start_tests();
    wait_until("the first rerun runs", || project.has("gate/2"));
    let early = client.call("get_run", json!({"wait_seconds": 0}));
    early
        .has("status", "running")
        .has("verdict", "red")
        .has("failures/0/actual", "'1'");

    project.write("data.json", "2");
    project.write("gate/go", "");
    let done = client.call("get_run", run);
    done.has("failures/0/outcomes", vec!["fail"])
        .has("failures/0/flip_observed", false)
        .has("stale", true);
    client
        .call("classify_result", json!({}))
        .has("cases/0/cause", "assertion");
    client
        .call("get_run", json!({"case": "test_a"}))
        .says("fail, pass (stale)");
}

#[test]
#[ignore = "needs pytest"]
fn files_that_pytest_tests_write_never_make_a_run_stale() {
    let project = Project::pytest(&[
        ("table.csv", "0"),
        (
            "test_a.py",
            "import time\ndef test_a():\n    for name in ['table.csv', 'made.py', f'{time.time()}.txt']:\n        open(name, 'w').write(str(time.time()))",
        ),
    ]);
    let client = project.serve();
    for _ in 0..2 {
        client.run_tests().has("verdict", "green");
        client
            .call("project_status", json!({}))
            .has("latest_run/verdict", "green");
    }
}

#[test]
fn other_runners_outputs_are_learnt_or_declared() {
    let project = Project::scripted(
        "echo $$ > table.csv; echo $$ > new.txt; report '<testcase name=\"a\"/>'",
    );
    project.write("table.csv", "0");
    let client = project.serve();
    client
        .run_tests()
        .has("problems/0/code", "stale")
        .says("table.csv changed");
    let hashes: Vec<_> = (0..7)
        .map(|_| client.run_tests().has("verdict", "green")["tree_hash"].clone())
        .collect();
    assert!(hashes.iter().all(|hash| *hash == hashes[0]));
    client
        .call("project_status", json!({}))
        .has("latest_run/stale", false);

    project.append("test.sh", "; echo $$ > made.sh");
    client
        .call("project_status", json!({}))
        .has("latest_run/stale", true);
    project.write(
        "testloop.toml",
        &format!("outputs = ['made.*']\n{}", project.read("testloop.toml")),
    );
    client.run_tests().has("verdict", "green");
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_of_the_same_size_within_a_second_is_not_hidden_by_bytecode() {
    let project = Project::pytest(&[
        ("value.py", "X = 1"),
        (
            "test_a.py",
            "import value\ndef test_a(): assert value.X == 1",
        ),
    ]);
    let written = std::fs::metadata(project.path("value.py"))
        .unwrap()
        .modified()
        .unwrap();
    let client = project.serve();
    client.run_tests().has("verdict", "green");
    project.write("value.py", "X = 2");
    std::fs::File::options()
        .write(true)
        .open(project.path("value.py"))
        .unwrap()
        .set_modified(written)
        .unwrap();
    client.run_tests().has("verdict", "red");
}

#[test]
#[ignore = "needs pytest"]
fn data_that_pytest_did_not_write_is_an_edit_each_time() {
    let project = gated("from gating import gate\ndef test_a(): gate(1)");
    let client = project.serve();
    for content in ["added", "changed"] {
        let run = client.start_tests();
        wait_until("the test runs", || project.has("gate/1"));
        project.write("case.json", content);
        project.write("gate/go", "");
        client.call("get_run", run).has("problems/0/code", "stale");
        std::fs::remove_dir_all(project.path("gate")).unwrap();
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_rewrites_source_code_is_called_out() {
    let project = Project::pytest(&[
        ("app.py", ""),
        (
            "test_a.py",
            "def test_a(): open('app.py', 'w').write('broken(')",
        ),
    ]);
    project
        .serve()
        .run_tests()
        .says("Warning: the tests changed app.py");
}

#[test]
fn a_check_that_often_rewrites_a_tracked_file_may_still_not_change_it() {
    let project = Project::new(&[
        (".gitignore", "source.json"),
        ("source.json", "1"),
        ("golden.json", "1"),
        (
            "testloop.toml",
            "[checks.generate]\ncommand = ['cp', 'source.json', 'golden.json']\n",
        ),
    ]);
    project.commit();
    let client = project.serve();
    client
        .call("run_gates", json!({}))
        .has("problems/0/code", "tree-changed");
    client.call("run_gates", json!({})).has("verdict", "passed");
    for content in ["2", "3"] {
        project.write("source.json", content);
        client
            .call("run_gates", json!({}))
            .has("problems/0/code", "tree-changed");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_check_whose_tests_change_the_code_does_not_pass() {
    let project = Project::pytest(&[
        ("app.py", ""),
        (
            "test_a.py",
            "import os\ndef test_a(): open('app.py', 'w').write(str(os.getpid()))",
        ),
        ("testloop.toml", "[checks.tests]\nsuite = 'pytest'\n"),
    ]);
    let client = project.serve();
    for _ in 0..2 {
        client
            .call("run_gates", json!({}))
            .has("verdict", "incomplete")
            .says("app.py changed");
    }
}

#[test]
fn a_prompt_that_changes_during_each_scenario_run_makes_each_stale() {
    let scenario = "goal: g\ntarget: { command: [sh, -c, 'echo $$ > prompt.txt; echo hi'] }\n\
        inputs: [{ id: a, input: hello }]\ncontracts: [{ type: must, contains: hi }]\n";
    let project = Project::new(&[
        ("prompt.txt", ""),
        (".testloop/scenarios/s/scenario.yaml", scenario),
    ]);
    let client = project.serve();
    client.call("scenario", json!({"action": "publish"}));
    for _ in 0..2 {
        client
            .call("run_scenario", json!({}))
            .has("problems/0/code", "stale");
    }
}

#[test]
fn a_data_file_is_watched_again_after_a_run_that_leaves_it_alone() {
    let project = Project::scripted("sh edit; report '<testcase name=\"a\"/>'");
    project.write("config.json", "0");
    let client = project.serve();
    let run_with = |edit: &str| {
        project.write("edit", edit);
        client.run_tests()
    };
    run_with("echo 1 > config.json").has("stale", true);
    run_with("echo 2 > config.json").has("stale", false);
    run_with("").has("verdict", "green");
    run_with("echo 3 > config.json").has("problems/0/code", "stale");
}
