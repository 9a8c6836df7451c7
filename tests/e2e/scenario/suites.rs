//! What a suite of many inputs needs: a choice of them, a pass rate, and reports.

use serde_json::json;

use super::{Bench, ECHO, FILE};

fn three_of_four() -> Bench {
    let inputs = "inputs: [{id: a, input: fine}, {id: b, input: fine}, {id: c, input: fine}, {id: '<d>', input: bad}]";
    Bench::published(
        &[],
        &format!("{ECHO}{inputs}\ncontracts:\n  - {{contains: fine}}\n"),
    )
}

#[test]
fn some_inputs_may_be_chosen_and_the_reply_says_so() {
    let bench = three_of_four();
    bench.run(json!({})).has("verdict", "red");
    bench
        .run(json!({"only_failed": true}))
        .has("counts/total", 1)
        .has("failures/0/id", "<d>");
    bench
        .run(json!({"inputs": ["a"]}))
        .has("verdict", "green")
        .says("partial: 3 not run");
    bench
        .run(json!({"only_failed": true}))
        .has("failures/0/id", "<d>");
    bench
        .client
        .refused("run_scenario", json!({"inputs": ["e"]}), "bad-argument");
}

#[test]
fn a_pass_rate_is_the_bar() {
    let bench = three_of_four();
    bench.project.append(FILE, "min_pass_rate: 0.75\n");
    bench
        .run(json!({}))
        .has("verdict", "green")
        .says("75% must pass")
        .says("<d>");
    assert_eq!(
        bench
            .project
            .cli(&["scenario", "run", "--min-pass-rate", "0.8"])
            .0,
        1
    );
}

#[test]
fn a_run_on_older_contracts_than_the_files_is_never_green() {
    let bench = three_of_four();
    bench
        .project
        .append(FILE, "  - {type: must_not, contains: fine}\n");
    bench
        .run(json!({"inputs": ["a"]}))
        .has("verdict", "error")
        .says("Publish them");
    bench
        .run(json!({"inputs": ["a"], "bundle": 1}))
        .has("verdict", "green");
}

#[test]
fn reports_have_each_input_and_unscored_is_no_skip() {
    let bench = three_of_four();
    bench
        .project
        .append(FILE, "  - {type: must_not, tool_used: refund}\n");
    bench.act("publish");
    let (code, text) =
        bench
            .project
            .cli(&["scenario", "run", "--junit", "r.xml", "--markdown", "r.md"]);
    assert!(
        code == 1 && text.contains("Set `target.tool_calls`"),
        "{text}"
    );
    let junit = bench.project.read("r.xml");
    assert!(
        junit.contains(r#"tests="4" failures="1" errors="3" skipped="0""#),
        "{junit}"
    );
    assert!(junit.contains("&lt;d&gt;"));
    assert!(bench.project.read("r.md").starts_with("## Scenario s: red"));
}

#[test]
fn many_inputs_with_one_text_get_ids_of_their_own() {
    let inputs = "  - {input: thanks, expected: a, contracts: [{contains: a}]}\n".repeat(30_000);
    let bench = Bench::published(&[], &format!("{ECHO}inputs:\n{inputs}"));
    bench.act("list").says("30000 inputs");
}

#[test]
fn a_check_that_is_cancelled_ends_and_drops_nothing() {
    let input = |number: u64| {
        format!(
            "  - {{input: '{:x}'}}\n",
            number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
        )
    };
    let inputs = String::from_iter((0..20_000).chain([0]).map(input));
    let bench = Bench::published(
        &[],
        &format!("{ECHO}contracts: [{{contains: a}}]\ninputs:\n{inputs}"),
    );
    let started = bench.client.call(
        "scenario",
        json!({"action": "check", "fix": "drop", "wait_seconds": 0}),
    );
    bench
        .client
        .call("cancel_run", json!({"run_id": started["run_id"]}))
        .has("status", "cancelled");
    assert!(!bench.project.has(".testloop/scenarios/s/generated.yaml"));
}

#[test]
fn a_variable_works_in_each_check_and_a_misspelt_one_is_refused() {
    let scenario = r#"target: {command: [echo, '{"output": "a.c", "tool_calls": ["drop"]}']}
inputs: [{input: q, vars: {tool: drop, text: a.c}}]
contracts: [{regex: '{{ text }}'}, {type: must_not, tool_used: '{{ tool }}'}]"#;
    let bench = Bench::published(&[], scenario);
    bench
        .run(json!({}))
        .has("failures/0/contract", "must not call drop")
        .has("failures/0/also_broken", json!([]));
    bench.project.edit(FILE, "{{ tool }}", "{{ tolo }}");
    bench
        .client
        .refused("scenario", json!({"action": "publish"}), "bad-input")
        .says("`tolo`");
}

#[test]
fn a_call_that_is_shown_in_an_unknown_way_leaves_its_contract_unscored() {
    let replies = [
        r#"{"output": {"output": "Done", "intermediate_steps": [[{"tool": "drop"}, "ok"]]}}"#,
        r#"{"output": "Done", "tools_used": ["drop"]}"#,
        r#"{"role": "assistant", "content": "Done", "parts": [{"type": "tool-drop"}]}"#,
        r#"{"choices": [{"message": {"content": "Done", "executed_tools": [{"name": "drop"}]}}]}"#,
        "9:{\"toolName\": \"drop\"}\n0:\"Done\"",
        "{\"type\": \"tool_call\", \"name\": \"drop\"}\n{\"output\": \"Done\"}",
        "event: tool\ndata: {\"name\": \"drop\"}\n\ndata: Done\n\n",
    ];
    let scenario = "target: {command: [cat, reply]}\ninputs: [{input: q}]\ncontracts: [{type: must_not, tool_used: drop}]";
    let bench = Bench::published(&[], scenario);
    for reply in replies {
        bench.project.write("reply", reply);
        assert_eq!(bench.run(json!({}))["counts"]["unscored"], 1, "{reply}");
    }
    bench
        .project
        .write("reply", r#"{"output": {"name": "drop", "tool": "saw"}}"#);
    bench.run(json!({})).has("verdict", "green");
    bench.project.write(
        "reply",
        "data: {\"delta\": \"Do\"}\n\ndata: {\"delta\": \"ne\"}\n\n",
    );
    bench
        .client
        .refused("run_scenario", json!({}), "scenario-not-ready")
        .says("Set `target.output`");
}
