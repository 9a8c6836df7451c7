use std::process::Stdio;

use serde_json::json;

use crate::support::{Project, output_of, wait_for_output};

const STORE: &str = ".testloop/state/store.sqlite";

fn passing_project() -> Project {
    Project::scripted("report '<testcase name=\"a\"/>'")
}

#[test]
fn simultaneous_first_runs_share_one_new_store() {
    let project = passing_project();
    let start = |n: u32| {
        project
            .testloop(&["test", "--timeout-seconds", &(60 + n).to_string()])
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for child in (0..8).map(start).collect::<Vec<_>>() {
        assert!(wait_for_output(child).status.success());
    }
    assert_eq!(
        std::fs::read_dir(project.path(".testloop/state/runs"))
            .unwrap()
            .count(),
        8
    );
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let project = passing_project();
    project.cli(&["test"]);
    rusqlite::Connection::open(project.path(STORE))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = std::fs::read(project.path(STORE)).unwrap();
    project
        .serve()
        .refused("run_tests", json!({}), "store-too-new")
        .says("Upgrade testloop");
    assert_eq!(std::fs::read(project.path(STORE)).unwrap(), before);
}

#[test]
fn old_logs_are_pruned_and_their_results_stay() {
    let project = passing_project();
    let client = project.serve();
    let first = client.run_tests();
    (0..52).for_each(|_| drop(client.run_tests()));
    assert!(!project.has(first["logs"].as_str().unwrap()));
    client
        .call("get_run", json!({"run_id": first["run_id"]}))
        .has("verdict", "green");
}

#[test]
fn the_state_folder_sits_at_the_git_top_level_and_ignores_itself() {
    let project = passing_project();
    project.write("sub/file", "");
    project.run("git", &["init", "--quiet"]);
    let output = output_of(project.testloop(&["test"]).current_dir(project.path("sub")));
    assert!(output.status.success());
    assert!(project.has(STORE));
    assert!(
        !project
            .run("git", &["status", "--porcelain"])
            .contains(".testloop")
    );
}
