//! Testing sessions.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Client, Project, Reply};

const SHELF: &str = ".testloop/testing-sessions";
const EVENTS: &str = ".testloop/testing-sessions/s1/events.jsonl";

fn started(project: &Project) -> Client {
    let client = project.serve();
    act(
        &client,
        "start",
        json!({"session": "s1", "goal": "try the set-up"}),
    );
    client
}

#[track_caller]
fn act(client: &Client, action: &str, mut arguments: Value) -> Reply {
    arguments["action"] = action.into();
    client.call("testing_session", arguments)
}

#[track_caller]
fn log(client: &Client, kind: &str, summary: &str) -> Reply {
    act(client, "log", json!({"type": kind, "summary": summary}))
}

fn json_file(project: &Project, path: &str) -> Value {
    serde_json::from_str(&project.read(path)).unwrap()
}

fn events(project: &Project, path: &str) -> Vec<Value> {
    project
        .read(path)
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Each file's name, size and time.
fn listing(project: &Project) -> HashSet<String> {
    project
        .run("find", &[".", "-type", "f", "-printf", "%p %s %T@\n"])
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn a_session_is_logged_blocked_continued_and_stopped() {
    let project = Project::new(&[("projects/shop/README.md", "")]);
    let client = project.serve();
    let start = act(
        &client,
        "start",
        json!({"project": "shop", "goal": "a first order"}),
    );
    start.has("status", "active").has("event_count", 2).has(
        "index_path",
        "projects/shop/artifacts/testing-sessions/index.json",
    );
    for kind in ["decision", "tool_run", "artifact_read", "blocked"] {
        log(&client, kind, kind).has(
            "status",
            if kind == "blocked" {
                "blocked"
            } else {
                "active"
            },
        );
    }
    (0..3)
        .for_each(|n| _ = log(&client, "finding", &format!("number {n}")).has("status", "active"));
    let status = act(&client, "status", json!({}));
    assert!(status.fields.get("events").is_none() && !status.text.contains("Next"));
    let page = act(
        &client,
        "status",
        json!({"type": "finding", "offset": 1, "limit": 1}),
    );
    page.has("events_total", 3)
        .has("events/0/tool_summary", "number 1")
        .says("1 event left out");
    client
        .call("project_status", json!({}))
        .has("sessions/0/session_id", start["session_id"].clone());

    let before = listing(&project);
    act(&client, "stop", json!({}))
        .has("status", "stopped")
        .has("event_count", 10)
        .has("read_only", "held");
    let after = listing(&project);
    let mut written: Vec<_> = after
        .difference(&before)
        .map(|line| line.split(' ').next().unwrap().rsplit('/').next().unwrap())
        .collect();
    written.sort();
    assert_eq!(written, ["events.jsonl", "index.json", "session.json"]);
    act(&client, "stop", json!({})).has("event_count", 10);
    client.refused(
        "testing_session",
        json!({"action": "log", "type": "finding", "summary": "late"}),
        "testing-session-closed",
    );
    assert_eq!(listing(&project), after);
    assert_eq!(
        project.cli(&["session", "validate"]),
        (0, "valid: 1 session, 10 events.\n".to_owned())
    );
}

#[test]
fn the_slug_defaults_to_the_root_folders_name() {
    let project = Project::new(&[("My Shop_2/a", "")]);
    let (_, output) = project.cli(&["--root", "My Shop_2", "session", "start", "--goal", "look"]);
    assert!(output.starts_with("active: my-shop-2-2"), "{output}");
    assert!(
        project
            .cli(&[
                "--root",
                "My Shop_2",
                "session",
                "log",
                "--type",
                "finding",
                "--summary",
                "x",
                "--read",
                "a"
            ])
            .1
            .contains("3 events")
    );
    assert!(
        project
            .cli(&["--root", "My Shop_2", "session", "list"])
            .1
            .starts_with("1 session")
    );
    assert!(project.has(&format!("My Shop_2/{SHELF}/index.json")));
}

#[test]
fn added_changed_and_deleted_files_are_listed_and_frozen_at_stop() {
    let files = [
        "kept",
        "edited",
        "deleted",
        "untracked",
        "node_modules/tracked",
    ]
    .map(|name| (name, "1"));
    let project = Project::new(&files);
    project.write(".gitignore", "*.log");
    project.run(
        "sh",
        &[
            "-c",
            "git init -q && git add kept edited deleted node_modules",
        ],
    );
    let client = started(&project);
    for name in [
        "edited",
        "untracked",
        "node_modules/tracked",
        "new",
        "ignored.log",
        "to me@private.example-mail.org",
        &format!("{SHELF}/s1/scratch"),
    ] {
        project.write(name, "2");
    }
    project.write("kept", "1");
    std::fs::remove_file(project.path("deleted")).unwrap();
    let changed = vec![
        "deleted",
        "edited",
        "new",
        "node_modules/tracked",
        "to me@private.example-mail.org",
        "untracked",
    ];
    act(&client, "status", json!({}))
        .has("changed_paths", changed.clone())
        .says("deleted deleted")
        .says("added new")
        .says("changed edited");
    act(&client, "stop", json!({}))
        .has("changed_paths", changed)
        .has("read_only", "broken");
    assert!(!project.read(EVENTS).contains("private.example-mail.org"));
    project.write("later", "");
    act(&client, "status", json!({})).has("changed_count", 6);
}

#[test]
fn only_calls_that_pass_the_id_are_bound() {
    let project = Project::scripted("report '<testcase name=\"a\"/>'");
    let client = started(&project);
    client.run_tests();
    client.refused("init_optimization", json!({}), "bad-config");
    client.refused(
        "init_optimization",
        json!({"session": "s1"}),
        "testing-session-read-only",
    );
    client.refused(
        "run_tests",
        json!({"session": "s2"}),
        "testing-session-unknown",
    );
    let run = client.call("run_tests", json!({"session": "s1"}));
    let logged = &events(&project, EVENTS)[2..];
    assert_eq!((logged.len(), &logged[0]["type"]), (1, &json!("tool_run")));
    assert_eq!(
        logged[0]["task_context"],
        json!({"tool": "run_tests", "run_id": run["run_id"], "verdict": "green"})
    );
    act(&client, "stop", json!({})).has("changed_paths", json!([]));
    client.refused(
        "run_tests",
        json!({"session": "s1"}),
        "testing-session-closed",
    );
}

#[test]
fn a_refusal_names_the_field_and_stores_nothing() {
    let project = Project::new(&[("projects/a", "")]);
    let outside = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(outside.path(), project.path("projects/linked")).unwrap();
    let client = started(&project);
    let before = listing(&project);
    let private = "testing-session-privacy-rejected";
    for (field, value, code, cause) in [
        (
            "summary",
            json!("ask pat@private.example-mail.org"),
            private,
            "`summary` breaks the rule `email-address`",
        ),
        (
            "rationale",
            json!("it was in /home/pat/x"),
            private,
            "`rationale` breaks the rule `machine-path`",
        ),
        (
            "result",
            json!("DB_PASSWORD=pat2fish"),
            private,
            "`result` breaks the rule `secret-assignment`",
        ),
        (
            "actor",
            json!("pat@private.example-mail.org"),
            private,
            "private-session-detail-withheld",
        ),
        (
            "read",
            json!(["mail/pat@private.example-mail.org"]),
            private,
            "`read`",
        ),
        ("read", json!(["/etc/pat"]), private, "path-not-relative"),
        (
            "write",
            json!([format!("{SHELF}/s1/../../../pat")]),
            private,
            "path-not-relative",
        ),
        (
            "write",
            json!(["src/main.rs"]),
            "testing-session-read-only",
            "src/main.rs",
        ),
        (
            "write",
            json!([format!("{SHELF}/s10/notes.md")]),
            "testing-session-read-only",
            "s10",
        ),
        (
            "type",
            json!("opinion"),
            "bad-argument",
            "`type` must be one of started",
        ),
        (
            "summary",
            json!("x".repeat(4001)),
            "bad-argument",
            "may have 4000",
        ),
        ("session", json!("../s1"), "bad-argument", "`session`"),
        ("project", json!("../a"), "bad-argument", "`project`"),
    ] {
        let mut arguments = json!({"action": "log", "type": "finding", "summary": "fine"});
        arguments[field] = value;
        client
            .refused("testing_session", arguments, code)
            .says(cause)
            .never_says("pat@")
            .never_says("/pat")
            .never_says("pat2");
    }
    for (arguments, code) in [
        (
            json!({"action": "start", "goal": "call +1 202 555 0243"}),
            private,
        ),
        (
            json!({"action": "start", "session": "s1"}),
            "testing-session-exists",
        ),
        (json!({"action": "start", "session": ".."}), "bad-argument"),
        (
            json!({"action": "start", "project": "linked"}),
            "path-outside-root",
        ),
    ] {
        client.refused("testing_session", arguments, code);
    }
    assert_eq!(listing(&project), before);
    act(
        &client,
        "log",
        json!({"type": "finding", "summary": "private-session-detail-withheld", "write": [format!("{SHELF}/s1/notes.md")]}),
    );
}

#[test]
fn a_project_adds_patterns_and_exceptions() {
    let project = Project::new(&[(
        "testloop.toml",
        "[privacy]\npatterns = ['CUST-[0-9]+']\nexceptions = ['help@our-shop\\.org']",
    )]);
    let client = started(&project);
    log(&client, "finding", "the footer says help@our-shop.org");
    for summary in ["about CUST-17", "help@our-shop.org and pat@our-shop.org"] {
        client.refused(
            "testing_session",
            json!({"action": "log", "type": "finding", "summary": summary}),
            "testing-session-privacy-rejected",
        );
    }
}

#[test]
fn a_torn_line_and_damaged_files_are_recovered_from_the_log() {
    let project = Project::new(&[]);
    let client = started(&project);
    log(&client, "finding", "acknowledged");
    project.append(EVENTS, "{\"timestamp\":\"20");
    project.write(&format!("{SHELF}/index.json"), "{");
    std::fs::remove_file(project.path(&format!("{SHELF}/s1/session.json"))).unwrap();
    let (exit, output) = project.cli(&["session", "validate"]);
    assert!(
        exit == 1
            && output.contains("line 4 is not an event")
            && output.contains("index.json is missing or damaged"),
        "{output}"
    );

    log(&client, "finding", "after the tear")
        .has("event_count", 4)
        .has("goal", "try the set-up");
    project.write(EVENTS, project.read(EVENTS).trim_end());
    log(&client, "finding", "after a lost line break").has("event_count", 5);
    assert_eq!(events(&project, EVENTS)[2]["tool_summary"], "acknowledged");
    assert_eq!(project.cli(&["session", "validate"]).0, 0);

    project.append(
        &format!("{SHELF}/s1/notes.md"),
        "pat@private.example-mail.org",
    );
    assert!(
        project
            .cli(&["session", "validate"])
            .1
            .contains("notes.md line 9 breaks the rule `email-address`")
    );
}

#[test]
fn a_session_from_another_tool_opens_and_continues() {
    let shelf = "projects/shop/artifacts/testing-sessions";
    let at = "2026-07-07T11:01:47.070Z";
    let record = json!({
        "schema_version": 1, "session_id": "old", "project_slug": "shop", "status": "blocked", "goal": "g", "actor": "testing-session",
        "started_at": at, "updated_at": at, "stopped_at": null, "path": format!("{shelf}/old"),
        "session_path": format!("{shelf}/old/session.json"), "events_path": format!("{shelf}/old/events.jsonl"),
        "notes_path": format!("{shelf}/old/notes.md"), "read_only_boundary": {"normal_project_state": "read-only"},
    });
    let event = |kind: &str| {
        let event = json!({
            "timestamp": at, "type": kind, "actor": "testing-session", "session_id": "old", "project_slug": "shop", "task_context": null,
            "files_read": [], "files_written": [], "tool_summary": "s", "result_status": "ok", "rationale": "r",
        });
        format!("{event}\n")
    };
    let log_path = format!("{shelf}/old/events.jsonl");
    let old_log = ["started", "blocked", "finding"].map(event).concat();
    let project = Project::new(&[
        (&format!("{shelf}/old/session.json"), &record.to_string()),
        (&log_path, &old_log),
    ]);
    let client = project.serve();
    act(&client, "status", json!({"session": "old"}))
        .has("status", "blocked")
        .has("event_count", 3)
        .has("read_only", "unchecked");
    log(&client, "decision", "go on")
        .has("status", "active")
        .has("event_count", 4);
    assert!(project.read(&log_path).starts_with(&old_log));
    assert_eq!(
        json_file(&project, &format!("{shelf}/old/session.json"))["read_only_boundary"],
        record["read_only_boundary"]
    );
    assert_eq!(project.cli(&["session", "validate"]).0, 0);
}

#[test]
fn eight_processes_log_into_one_session_and_lose_nothing() {
    let project = Project::new(&[]);
    started(&project);
    std::thread::scope(|scope| {
        for process in 0..8 {
            let client = project.serve();
            scope.spawn(move || {
                (0..250).for_each(|n| _ = log(&client, "finding", &format!("{process} {n}")))
            });
        }
    });
    let summaries: HashSet<_> = events(&project, EVENTS)
        .iter()
        .map(|event| event["tool_summary"].to_string())
        .collect();
    assert_eq!(summaries.len(), 2002);
    assert_eq!(
        json_file(&project, &format!("{SHELF}/index.json"))["sessions"][0]["event_count"],
        2002
    );
    assert_eq!(
        project.cli(&["session", "validate"]).1,
        "valid: 1 session, 2002 events.\n"
    );
}

#[test]
fn eight_simultaneous_starts_give_eight_sessions() {
    let project = Project::new(&[]);
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(project.cli(&["session", "start"]).0, 0)))
    });
    assert_eq!(
        json_file(&project, &format!("{SHELF}/index.json"))["sessions"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
    project
        .serve()
        .refused("testing_session", json!({"action": "stop"}), "bad-argument")
        .says("several are open");
}

#[test]
fn a_bound_run_that_outlasts_its_call_still_logs_its_verdict_and_reading_it_logs_nothing() {
    let project = Project::scripted(
        "while [ ! -e go.tmp ]; do sleep 0.05; done; report '<testcase name=\"a\"/>'",
    );
    let client = started(&project);
    client.call("run_tests", json!({"session": "s1", "wait_seconds": 0}));
    project.write("go.tmp", "");
    crate::support::wait_until("the verdict is logged", || {
        project.read(EVENTS).contains("green")
    });
    client.call("get_run", json!({"session": "s1"}));
    act(&client, "status", json!({})).has("event_count", 4);
}

#[test]
fn a_newly_ignored_file_is_not_deleted_and_a_broken_config_does_not_block_stop() {
    let project = Project::new(&[("notes.txt", "")]);
    let client = started(&project);
    project.write(".gitignore", "notes.txt");
    project.write("testloop.toml", "[[");
    act(&client, "stop", json!({})).has("changed_paths", vec![".gitignore", "testloop.toml"]);
}

#[test]
fn on_request_the_exit_status_says_whether_read_only_held() {
    let project = Project::new(&[("a.txt", "")]);
    let exit_of = |line: &str| project.cli(&line.split(' ').collect::<Vec<_>>()).0;
    assert_eq!(exit_of("session start --session s1"), 0);
    assert_eq!(exit_of("session status --exit-code"), 0);
    project.write("a.txt", "edited");
    assert_eq!(exit_of("session status"), 0);
    assert_eq!(exit_of("session stop --exit-code"), 1);
    assert_eq!(exit_of("session status --session s1 --exit-code"), 1);

    assert_eq!(exit_of("session start --session s2"), 0);
    std::fs::remove_dir_all(project.path(".testloop/state")).unwrap();
    assert_eq!(exit_of("session stop --exit-code"), 3);
}
