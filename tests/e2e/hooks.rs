//! `testloop hook`, fed as Claude Code feeds it.

use serde_json::{Value, json};

use crate::support::Project;

fn hook(project: &Project, client: &str, event: &str, mut fields: Value) -> String {
    fields["session_id"] = client.into();
    fields["hook_event_name"] = event.into();
    fields["cwd"] = json!(project.path(""));
    project.feed(&["hook", "--root", "."], &fields.to_string())
}

fn is_denied(project: &Project, client: &str, tool: &str, input: Value) -> bool {
    hook(
        project,
        client,
        "PreToolUse",
        json!({"tool_name": tool, "tool_input": input}),
    )
    .contains("\"deny\"")
}

#[test]
fn stop_sends_the_agent_back_three_times_and_never_after_a_block() {
    let project = Project::scripted("report '<testcase name=\"a\"><failure/></testcase>'");
    let stop = |client| hook(&project, client, "Stop", json!({}));
    assert!(stop("one").is_empty() && !project.has(".testloop"));
    project.cli(&["cycle", "start", "--goal", "Mend a"]);
    let is_sent_back = |answer: String| answer.contains("\"block\"") && answer.contains("Mend a");
    assert_eq!(
        [(); 4].map(|()| is_sent_back(stop("one"))),
        [true, true, true, false]
    );
    project.cli(&["cycle", "block", "--reason", "The spec is unclear"]);
    assert_eq!(stop("two"), "");
}

#[test]
fn the_store_and_approval_are_closed_to_the_agent() {
    let project = Project::new(&[]);
    for path in [".testloop/state/store.sqlite", "a/../.testloop/cycles/x.md"] {
        assert!(
            is_denied(&project, "one", "Write", json!({"file_path": path})),
            "{path}"
        );
    }
    let denies = |command| is_denied(&project, "one", "Bash", json!({"command": command}));
    let harmful = [
        "cd . && rm -rf .testloop",
        "echo green > .testloop/cycles/check-1.md",
        "echo >>.testloop/state/f",
        "testloop cycle approve",
    ];
    assert_eq!(harmful.map(denies), [true; 4]);
    let harmless = [
        "cat .testloop/state/runs/a.log > copy",
        "testloop cycle approve --help",
    ];
    assert_eq!(harmless.map(denies), [false; 2]);
    assert_eq!(project.feed(&["hook"], "not JSON"), "");
}

#[test]
fn a_testing_session_locks_out_only_its_own_client_until_it_stops() {
    let project = Project::new(&[]);
    let response = project
        .serve()
        .call(
            "testing_session",
            json!({"action": "start", "goal": "Look"}),
        )
        .text;
    let call = json!({"tool_name": "mcp__testloop__testing_session", "tool_input": {"action": "start"}, "tool_response": response});
    hook(&project, "one", "PostToolUse", call);
    let locked = || {
        ["one", "two"]
            .map(|client| is_denied(&project, client, "Edit", json!({"file_path": "a.py"})))
    };
    assert_eq!(locked(), [true, false]);
    project.cli(&["session", "stop"]);
    assert_eq!(locked(), [false, false]);
}
