//! A disk or a store that fails gives a clear error, and a way on.

use std::process::Command;

use serde_json::json;

use crate::support::{Client, Project, Tool, wait_until};

const PASSES: &str = "report '<testcase name=\"a\"/>'";
const STORE: &str = ".testloop/state/store.sqlite";

/// A server that sees the project with one more mount.
fn serve_with_mount(project: &Project, mount: &[&str]) -> Client {
    let start = ["--die-with-parent", "--dev-bind", "/", "/"];
    let command: Command = project.program(
        "bwrap",
        &[&start, mount, &[env!("CARGO_BIN_EXE_testloop"), "serve"]].concat(),
    );
    Client::connect(command)
}

#[test]
#[ignore = "needs bwrap"]
fn a_full_disk_is_named_and_loses_nothing() {
    let fill = "case $(cat order) in fill) cat /dev/zero > .testloop/filler;; esac";
    let project = Project::scripted(&format!("{PASSES}\n{fill}")).with_tool(Tool::Bubblewrap);
    project.write("order", "");
    project.write(".gitignore", "order\n.testloop");
    let folder = project.path(".testloop");
    let client = serve_with_mount(
        &project,
        &["--size", "2000000", "--tmpfs", folder.to_str().unwrap()],
    );
    let first = client.run_tests();
    project.write("order", "fill");
    for _ in 0..2 {
        let reply = client.try_call("run_tests", json!({}));
        assert_ne!(reply.says("Free some disk space")["verdict"], "green");
    }
    std::fs::remove_file(client.sees(&folder.join("filler"))).unwrap();
    project.write("order", "");
    client.run_tests().has("verdict", "green");
    client
        .call("get_run", json!({"run_id": first["run_id"]}))
        .has("verdict", "green");
}

#[test]
#[ignore = "needs bwrap"]
fn a_read_only_project_is_named_and_its_history_can_be_read() {
    let project = Project::scripted(PASSES).with_tool(Tool::Bubblewrap);
    let root = project.path("");
    let read_only = || {
        serve_with_mount(
            &project,
            &["--ro-bind", root.to_str().unwrap(), root.to_str().unwrap()],
        )
    };
    read_only()
        .refused("run_tests", json!({}), "io-error")
        .says("Read-only");
    project.serve().run_tests();
    let client = read_only();
    assert!(
        client
            .try_call("run_tests", json!({}))
            .says(".testloop/state")
            .is_error
    );
    client.call("get_run", json!({})).has("verdict", "green");
}

#[test]
fn a_corrupt_store_is_refused_untouched_with_a_remedy_that_works() {
    let project = Project::scripted(PASSES);
    let client = project.serve();
    client.run_tests();
    rusqlite::Connection::open(project.path(STORE))
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    let sound = std::fs::read(project.path(STORE)).unwrap();
    for from in [0, 4096] {
        let damaged = [&sound[..from], &vec![7; sound.len() - from]].concat();
        std::fs::write(project.path(STORE), &damaged).unwrap();
        for tool in ["run_tests", "project_status"] {
            client
                .refused(tool, json!({}), "store-error")
                .says("Move .testloop/state aside");
        }
        assert!(std::fs::read(project.path(STORE)).unwrap() == damaged);
    }
    std::fs::rename(
        project.path(".testloop/state"),
        project.path(".testloop/old"),
    )
    .unwrap();
    client.run_tests().has("verdict", "green");
}

#[test]
fn a_state_folder_deleted_under_a_job_is_named_and_the_server_goes_on() {
    let once = "test -f pid || { echo $$ > pid; rm -r .testloop/state; sleep 600; }";
    let project = Project::scripted(&format!("{once}\n{PASSES}"));
    let client = project.serve();
    client.refused("run_tests", json!({}), "state-deleted");
    wait_until("the test has been ended", || {
        !crate::support::is_alive(&project.read("pid"))
    });
    client.run_tests().has("verdict", "green");
}

#[test]
fn eight_servers_and_the_cli_write_at_once() {
    let project = Project::scripted(PASSES);
    std::thread::scope(|scope| {
        for server in 0..8 {
            let project = &project;
            scope.spawn(move || {
                let client = project.serve();
                for round in 0..5 {
                    client
                        .call(
                            "run_tests",
                            json!({"timeout_seconds": 100 + server * 10 + round}),
                        )
                        .has("verdict", "green");
                    client.call("project_status", json!({}));
                }
            });
        }
        (0..5).for_each(|_| assert_eq!(project.cli(&["test"]).0, 0));
    });
    assert!(project.cli(&["doctor"]).1.contains("sound, with 45 runs"));
}
