//! However a run ends, none of its processes is left.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Client, Project, wait_until};

/// Leaves a child, one in its own session, and an orphan in its own session that ignores TERM.
const HANGS: &str = "\
import os, subprocess, time
def test_passes(): pass
def test_hangs():
    pids = [os.getpid(), subprocess.Popen(['sleep', '600']).pid]
    pids.append(subprocess.Popen(['sleep', '601'], start_new_session=True).pid)
    orphan = 'trap \"\" TERM; setsid sleep 602 > /dev/null & echo $!'
    pids.append(int(subprocess.check_output(orphan, shell=True)))
    open('pids.tmp', 'w').write(' '.join(map(str, pids)))
    os.rename('pids.tmp', 'pids')
    time.sleep(600)
";

fn hanging_project() -> Project {
    Project::pytest(&[("test_a.py", HANGS)])
}

fn wait_for_the_hang(project: &Project, client: &Client) {
    wait_until("the test hangs", || project.has("pids"));
    wait_until("the first result is stored", || {
        client.call("get_run", json!({"wait_seconds": 0}))["counts"]["passed"] == 1
    });
    assert_eq!(survivors(project), 4);
}

fn survivors(project: &Project) -> usize {
    project
        .read("pids")
        .split_whitespace()
        .filter(|pid| crate::support::is_alive(pid))
        .count()
}

#[test]
#[ignore = "needs pytest"]
fn a_time_out_names_the_test_and_keeps_the_results() {
    let project = hanging_project();
    let run = project
        .serve()
        .call("run_tests", json!({"timeout_seconds": 6}));
    run.has("verdict", "red")
        .has("counts/passed", 1)
        .has("problems/0/code", "timeout");
    run.has("failures/0/id", "pytest::test_a.py::test_hangs")
        .has("failures/0/location", "test_a.py:3")
        .has("reruns_not_made", 2);
    assert_eq!(survivors(&project), 0);
}

#[test]
#[ignore = "needs pytest"]
fn cancel_run_works_from_another_process() {
    let project = hanging_project();
    let client = project.serve();
    let run = client.start_tests();
    wait_for_the_hang(&project, &client);
    let cancelled = project.serve().call("cancel_run", run);
    cancelled
        .has("status", "cancelled")
        .has("verdict", "error")
        .has("counts/total", 1);
    assert_eq!(survivors(&project), 0);
}

#[test]
#[ignore = "needs pytest"]
fn an_mcp_cancellation_cancels_the_job_that_the_call_started() {
    let project = hanging_project();
    let client = project.serve();
    client.call_and_cancel("run_tests", json!({}), || {
        wait_for_the_hang(&project, &client)
    });
    client.call("get_run", json!({})).has("status", "cancelled");
    assert_eq!(survivors(&project), 0);
}

#[test]
#[ignore = "needs pytest"]
fn the_servers_end_interrupts_the_job_with_the_results_it_had() {
    for signal in [
        None,
        Some(Signal::SIGINT),
        Some(Signal::SIGTERM),
        Some(Signal::SIGHUP),
        Some(Signal::SIGKILL),
    ] {
        let project = hanging_project();
        let client = project.serve();
        let run = client.start_tests();
        wait_for_the_hang(&project, &client);
        match signal {
            Some(signal) => client.kill(signal),
            None => client.hang_up(),
        }
        wait_until("every process is gone", || survivors(&project) == 0);
        let after = project.serve().call("get_run", run);
        after
            .has("status", "interrupted")
            .has("verdict", "error")
            .has("counts/passed", 1);
    }
}

#[test]
fn a_process_left_by_a_passing_run_is_ended() {
    let project =
        Project::scripted("setsid sleep 600 & echo $! > pids; report '<testcase name=\"a\"/>'");
    project.serve().run_tests().has("verdict", "green");
    assert_eq!(survivors(&project), 0);
}

#[test]
fn a_child_gets_term_before_kill() {
    let project = Project::scripted("trap 'echo yes > warned' TERM; while :; do sleep 0.1; done");
    project
        .serve()
        .call("run_tests", json!({"timeout_seconds": 2}))
        .has("problems/0/code", "timeout");
    assert!(project.has("warned"));
}

#[test]
fn children_get_null_stdin_and_no_model_keys_unless_passed() {
    let project = Project::scripted(
        "{ cat; echo \"[$ANTHROPIC_API_KEY|$OPENAI_API_KEY|$OTHER]\"; } > seen.log; report '<testcase name=\"a\"/>'",
    );
    let project = project
        .with_env("ANTHROPIC_API_KEY", "a")
        .with_env("OPENAI_API_KEY", "o")
        .with_env("OTHER", "x");
    let client = project.serve();
    client.run_tests();
    assert_eq!(project.read("seen.log"), "[||x]\n");
    project.append("testloop.toml", "pass_env = ['OPENAI_API_KEY']");
    client.run_tests();
    assert_eq!(project.read("seen.log"), "[|o|x]\n");
}

#[test]
fn a_flood_is_logged_with_both_ends_under_the_cap() {
    let project = Project::scripted(
        "echo first; yes | head -c 20000000; echo last; report '<testcase name=\"a\"/>'",
    );
    let run = project.serve().run_tests();
    let log = project.read(&format!("{}/sh.first.log", run["logs"].as_str().unwrap()));
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.len() < 2_100_000);
}
