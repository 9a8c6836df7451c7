//! Calls that outlast their wait.

use serde_json::json;

use crate::support::{Project, wait_until};

fn waiting_project() -> Project {
    Project::scripted(
        "echo . >> starts.log; while [ ! -e go.tmp ]; do sleep 0.05; done; report '<testcase name=\"a\"/>'",
    )
}

#[test]
fn a_repeated_call_attaches_from_any_server_and_get_run_returns_its_reply() {
    let project = waiting_project();
    let first = project.serve();
    let second = project.serve();
    let running = first.call("run_tests", json!({"wait_seconds": 0}));
    running
        .has("status", "running")
        .has("verdict", json!(null))
        .says("get_run");
    let run = second.start_tests();
    assert_eq!(run["run_id"], running["run_id"]);
    second
        .call("project_status", json!({}))
        .has("running/0/run_id", run["run_id"].clone());

    // Giving up on a call that only joined the job leaves the job alone.
    second.call_and_cancel("run_tests", json!({}), || {
        wait_until("it starts", || project.has("starts.log"))
    });
    second
        .call("get_run", json!({"wait_seconds": 1}))
        .has("status", "running");
    project.write("go.tmp", "");
    second
        .call("get_run", run.clone())
        .has("status", "finished")
        .has("verdict", "green");
    first
        .call("cancel_run", run)
        .has("status", "finished")
        .has("verdict", "green");
    assert_eq!(project.read("starts.log"), ".\n");
}

#[test]
fn a_call_after_an_edit_starts_its_own_run() {
    let project = waiting_project();
    let client = project.serve();
    let before = client.start_tests();
    project.write("fix.py", "");
    let after = client.start_tests();
    assert_ne!(before, after);
    project.write("go.tmp", "");
    client
        .call("get_run", before)
        .has("problems/0/code", "stale");
    client.call("get_run", after).has("verdict", "green");
}
