//! The job queue, the size of inputs, secrets, and names that look like syntax.

use serde_json::json;

use crate::support::{Client, Project, Tool, wait_until};

const WAITS: &str = "echo >> started.log; until test -f go.log; do sleep 0.05; done; report '<testcase name=\"a\"/>'";

fn one_at_a_time(project: &Project) -> Client {
    project.write(".gitignore", "*.log");
    Client::connect(project.testloop(&["serve", "--max-jobs", "1", "--max-queued", "2"]))
}

#[test]
fn jobs_queue_up_and_past_the_queue_are_refused() {
    let project = Project::scripted(WAITS);
    let client = one_at_a_time(&project);
    let request = |seconds| json!({"timeout_seconds": seconds, "wait_seconds": 0});
    let runs = [100, 101, 102]
        .map(|seconds| json!({"run_id": client.call("run_tests", request(seconds))["run_id"]}));
    client.refused("run_tests", request(103), "queue-full");
    client
        .call("run_tests", request(101))
        .has("run_id", runs[1]["run_id"].clone());
    let queued = || {
        client
            .call("project_status", json!({}))
            .text
            .matches("(queued)")
            .count()
    };
    wait_until("one runs and two wait", || {
        project.has("started.log") && queued() == 2
    });
    client
        .call("cancel_run", runs[1].clone())
        .has("status", "cancelled");
    assert_eq!(project.read("started.log"), "\n");
    project.write("go.log", "");
    client
        .call("get_run", runs[2].clone())
        .has("verdict", "green");
}

#[test]
fn a_job_that_needs_a_queued_one_lets_it_run() {
    let project = Project::scripted("report '<testcase name=\"a\"/>'");
    let wait = "['sh', '-c', 'until test -f go.log; do sleep 0.05; done']";
    project.append(
        "testloop.toml",
        &format!("[checks.a]\ncommand = {wait}\n[checks.b]\nsuite = 'sh'"),
    );
    project.append(
        "testloop.toml",
        "\n[suites.slow]\nrunner = 'command'\ncommand = ['sleep', '600']",
    );
    let client = one_at_a_time(&project);
    let gates = client.call("run_gates", json!({"wait_seconds": 0}));
    // This one is ahead in the queue, and keeps a turn for as long as the gates need.
    let slow = client.call("run_tests", json!({"suite": "slow", "wait_seconds": 0}));
    client.call("run_tests", json!({"suite": "sh", "wait_seconds": 0}));
    project.write("go.log", "");
    client
        .call("get_run", json!({"run_id": gates["run_id"]}))
        .has("verdict", "passed");
    client.call("cancel_run", json!({"run_id": slow["run_id"]}));
}

#[test]
fn an_oversized_input_is_refused_by_name() {
    let project = Project::scripted("");
    let client = project.serve();
    client
        .refused(
            "run_tests",
            json!({"tests": vec!["a"; 10_001]}),
            "bad-argument",
        )
        .says("10000 items");
    client
        .refused(
            "run_tests",
            json!({"tests": ["a".repeat(70_000)]}),
            "bad-argument",
        )
        .says("65536 bytes");
    for config in [format!("a = {}", "[".repeat(100_000)), " ".repeat(17 << 20)] {
        project.write("testloop.toml", &config);
        client.refused("run_tests", json!({}), "bad-config");
    }
    project.write(
        ".testloop/scenarios/s/scenario.yaml",
        &format!("goal: {}", "[".repeat(100_000)),
    );
    project.write("testloop.toml", "");
    client.refused("scenario", json!({"action": "publish"}), "bad-config");
}

#[test]
fn a_secret_that_a_test_prints_is_in_no_reply_and_no_file() {
    const SECRET: &str = "dp-4f9a7c21e";
    let script = "echo $DEPLOY_TOKEN; report \"<testcase name='a'><failure message='$DEPLOY_TOKEN'>$DEPLOY_TOKEN</failure></testcase>\"";
    let project = Project::scripted(script).with_env("DEPLOY_TOKEN", SECRET);
    project.append(
        "testloop.toml",
        "[checks.a]\ncommand = ['sh', '-c', 'echo $DEPLOY_TOKEN; exit 1']",
    );
    project.write(".testloop/scenarios/s/scenario.yaml", "goal: g\ntarget: {command: [printenv, DEPLOY_TOKEN]}\ninputs: [{input: a}]\ncontracts: [{equals: b}]");
    let client = project.serve();
    client.call("scenario", json!({"action": "publish"}));
    for (tool, arguments) in [
        ("run_tests", json!({})),
        ("get_run", json!({"case": "a"})),
        ("run_gates", json!({})),
        ("run_scenario", json!({})),
        ("test_cycle", json!({"action": "start", "goal": "g"})),
    ] {
        let reply = client.call(tool, arguments);
        assert!(
            !reply
                .says("[masked]")
                .never_says(SECRET)
                .fields
                .to_string()
                .contains(SECRET)
        );
    }
    let leak = client.call("run_scenario", json!({}));
    client
        .call("run_scenario", json!({"regrade": leak["run_id"]}))
        .has("verdict", "error");
    let start = json!({"action": "start", "goal": format!("Try {SECRET} out")});
    client.refused("testing_session", start, "testing-session-privacy-rejected");
    client.call(
        "test_cycle",
        json!({"action": "block", "reason": "For its receipt."}),
    );
    project.cli(&["report"]);
    assert_eq!(
        project.run("sh", &["-c", "grep -rl \"$DEPLOY_TOKEN\" . || true"]),
        ""
    );
}

#[test]
#[ignore = "needs node"]
fn any_name_selects_its_own_case_and_is_never_syntax() {
    let mut random = fastrand::Rng::with_seed(10);
    let parts = [
        "-k",
        "--help",
        "$(touch owned)",
        "`touch owned`",
        ";",
        "'",
        "\"",
        ".*",
        "(",
        "[",
        "\\",
        "|",
        "é",
        "@x",
        "a",
    ];
    let name = |number| {
        (0..3)
            .map(|_| parts[random.usize(..parts.len())])
            .collect::<String>()
            + &format!("{number}")
    };
    let names: Vec<_> = (0..8).map(name).collect();
    let source = format!(
        "for (const name of {}) require('node:test')(name, () => {{ throw 1 }})",
        json!(names)
    );
    let project = Project::needing(
        Tool::Node,
        &[("-a.test.js", &source), ("package.json", "{}")],
    );
    let client = project.serve();
    let ids: Vec<_> = names
        .iter()
        .map(|name| json!(format!("node::-a.test.js::{name}")))
        .collect();
    for some in ids.chunks(4) {
        let run = client.call("run_tests", json!({"tests": some}));
        let mut failed = run.each("failures", "id");
        failed.sort_by_key(|id| ids.iter().position(|known| known == id));
        assert_eq!(failed, some);
    }
    assert!(!project.has("owned"));
}

#[test]
fn a_call_after_any_edit_does_not_join_the_run_from_before_it() {
    let project = Project::scripted(WAITS);
    project.write(".gitignore", "*.log");
    let client = project.serve();
    let first = client.start_tests();
    project.write("cases.dat", "new");
    assert_ne!(client.start_tests(), first);
    project.write("go.log", "");
}

#[test]
fn a_block_during_finish_is_kept() {
    let project = Project::scripted(WAITS);
    project.write(".gitignore", "*.log");
    project.write("go.log", "");
    let client = project.serve();
    client.call("test_cycle", json!({"action": "start", "kind": "refactor"}));
    std::fs::remove_file(project.path("go.log")).unwrap();
    let finish = client.call("test_cycle", json!({"action": "finish", "wait_seconds": 0}));
    client.call(
        "test_cycle",
        json!({"action": "block", "reason": "Unclear."}),
    );
    project.write("go.log", "");
    client.refused("get_run", json!({"run_id": finish["run_id"]}), "stale");
    client
        .call("test_cycle", json!({"action": "status"}))
        .has("phase", "blocked");
}
