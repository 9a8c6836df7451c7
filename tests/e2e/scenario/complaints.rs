//! What users of other tools complain about, one test for each.

use serde_json::json;

use super::{Bench, ECHO, FILE, model};
use crate::support::Project;

const ONE_INPUT: &str = "inputs: [{id: a, input: hello}]\n";
const RUBRIC: &str = "contracts: [{type: must, rubric: It is polite}]\n";
const SAYS_HELLO: &str = "contracts: [{type: must, contains: hello}]\n";
const GOES_ON: &str = r#"echo '{"decision": "continue", "message": "and?"}'"#;

/// Answers `no` to `never`, and to every second `sometimes`.
const UNSTEADY: &str = "case $(cat) in *never*) echo no;; *sometimes*) rm coin 2> /dev/null && echo no || { touch coin; echo hello; };; *) echo hello;; esac";

#[test]
fn a_pass_rate_does_not_hide_an_input_that_always_fails() {
    let inputs =
        "inputs: [{id: a, input: always}, {id: b, input: never}, {id: c, input: sometimes}]";
    let scenario = format!("target: {{command: [sh, a.sh]}}\nconcurrency: 1\n{SAYS_HELLO}{inputs}");
    let run = Bench::published(&[("a.sh", UNSTEADY)], &scenario).run(json!({"repeats": 4}));
    run.has("verdict", "red")
        .has("counts/passed", 1)
        .has("counts/failed", 2)
        .has("flaky", json!(["c"]));
    run.has("pass_hat_k", 1.0 / 3.0)
        .has("pass_hat/0/estimate", 0.5)
        .says("b (fail in 4 of 4)")
        .says("95% interval");
}

#[test]
fn repeats_are_independent_and_never_come_from_a_cache() {
    let scenario = format!("target: {{command: [tee, -a, calls.log]}}\n{SAYS_HELLO}{ONE_INPUT}");
    let bench = Bench::published(&[], &scenario);
    (0..2).for_each(|_| _ = bench.run(json!({"repeats": 3})).has("verdict", "green"));
    let calls = bench.project.read("calls.log");
    assert_eq!(
        calls
            .lines()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        6
    );
}

#[test]
fn a_judge_with_no_verdict_does_not_pass() {
    let judge = model(r#"echo '{"verdict": "looks fine", "reason": "x"}'"#);
    let run = Bench::published(&[], &format!("{ECHO}{judge}{RUBRIC}{ONE_INPUT}")).run(json!({}));
    run.has("verdict", "error")
        .has("counts/passed", 0)
        .has("counts/unscored", 1);
}

#[test]
fn an_unreadable_judge_does_not_fail_the_agent_and_a_regrade_mends_it() {
    let scenario = format!(
        "target: {{command: [tee, -a, calls.log]}}\n{}{RUBRIC}{ONE_INPUT}",
        model("cat answer")
    );
    let bench = Bench::published(&[("answer", "As an AI, I")], &scenario);
    let run = bench.run(json!({}));
    run.has("counts/failed", 0)
        .has("failures/0/grade", "unscored")
        .says("could not be read");
    bench.project.write("answer", r#"{"verdict": "pass"}"#);
    bench
        .run(json!({"regrade": run["run_id"]}))
        .has("verdict", "green");
    assert_eq!(bench.project.read("calls.log").lines().count(), 1);
}

#[test]
fn errors_stay_in_the_denominator() {
    let inputs = "inputs: [{id: a, input: crash}, {id: b, input: hello}]";
    let scenario = format!("target: {{command: [grep, -v, crash]}}\n{SAYS_HELLO}{inputs}");
    let run = Bench::published(&[], &scenario).run(json!({}));
    run.has("verdict", "red")
        .has("counts/total", 2)
        .has("counts/errored", 1)
        .has("counts/failed", 0);
    run.has("pass_hat_k", 0.5).says("1 crashed");
}

#[test]
fn nobody_ends_a_conversation_on_its_first_turn_and_the_judge_comes_last() {
    let script = r#"tee -a prompts.log | grep -q statement && echo '{"verdict": "pass"}' || echo '{"decision": "stop", "message": "one more", "reason": "done"}'"#;
    let bench = Bench::published(&[], &format!("{ECHO}{}{RUBRIC}{ONE_INPUT}", model(script)));
    let run = bench.run(json!({"multi_turn": true}));
    run.has("verdict", "green");
    bench
        .client
        .call("get_run", json!({"run_id": run["run_id"], "case": "a"}))
        .says("user: one more");
    let prompts = bench.project.read("prompts.log");
    assert_eq!(prompts.matches("You judge").count(), 1);
    assert!(
        prompts
            .rsplit("You judge")
            .next()
            .unwrap()
            .contains("one more")
    );
}

#[test]
fn a_conversation_that_reaches_the_turn_limit_is_still_graded() {
    let scenario = format!(
        "target: {{command: [sh, -c, 'echo x >> turns.log; echo hello']}}\n{}{SAYS_HELLO}{ONE_INPUT}",
        model(GOES_ON)
    );
    let bench = Bench::published(&[], &scenario);
    bench
        .run(json!({"multi_turn": true}))
        .has("verdict", "green")
        .has("ended_by/max_turns", 1);
    assert_eq!(bench.project.read("turns.log").lines().count(), 8);
}

#[test]
fn who_ended_a_conversation_and_why_is_recorded() {
    let user = model(r#"echo '{"decision": "stop", "reason": "I give up"}'"#);
    let bench = Bench::published(
        &[],
        &format!("{ECHO}{user}min_turns: 1\n{SAYS_HELLO}{ONE_INPUT}"),
    );
    let run = bench.run(json!({"multi_turn": true}));
    run.has("ended_by/simulated_user", 1);
    bench
        .client
        .call("get_run", json!({"run_id": run["run_id"], "case": "a"}))
        .says("ended by simulated_user: I give up");
    bench.project.edit(FILE, "min_turns: 1", "min_turns: 3");
    bench
        .run(json!({"multi_turn": true}))
        .has("verdict", "error")
        .says("left before turn 3");
}

#[test]
fn an_idle_agent_and_empty_checks_do_not_pass() {
    let contracts = "contracts: [{type: should, contains: sorry}]";
    let bench = Bench::new(
        Project::new(&[]),
        &format!("target: {{command: ['true']}}\n{ONE_INPUT}{contracts}"),
    );
    bench
        .client
        .refused("scenario", json!({"action": "publish"}), "nothing-to-check");
    bench.project.edit(FILE, "should", "must_not");
    bench
        .act("check")
        .has("problems/0/code", "empty-answer-passes");
    bench.act("publish");
    bench
        .client
        .refused("run_scenario", json!({}), "scenario-not-ready")
        .says("returned nothing");
}

#[test]
fn every_turn_has_one_shape_and_loses_nothing() {
    let inputs = "personas: [{name: ann}]\ninputs: [{persona: ann, turns: [hello, again]}]";
    let scenario = format!(
        "target: {{command: [sh, -c, 'cat >> calls.log; echo hello']}}\n{SAYS_HELLO}{inputs}"
    );
    let bench = Bench::published(&[], &scenario);
    bench.run(json!({})).has("verdict", "green");
    let calls = bench.project.read("calls.log");
    let calls: Vec<serde_json::Value> = calls.lines().map(|line| line.parse().unwrap()).collect();
    let said = |role, content| json!({"role": role, "content": content});
    let messages = [
        said("user", "hello"),
        said("assistant", "hello"),
        said("user", "again"),
    ];
    for (call, input, count) in [(&calls[0], "hello", 1), (&calls[1], "again", 3)] {
        let id = &calls[0]["conversation_id"];
        assert_eq!(
            *call,
            json!({"conversation_id": id, "input": input, "messages": messages[..count], "persona": "ann"})
        );
    }
}

#[test]
fn the_binary_and_plain_files_are_all_that_is_needed() {
    let project = Project::new(&[]).with_env("PATH", "/nowhere");
    let bench = Bench::new(
        project,
        &format!("target: {{command: [/bin/cat]}}\n{SAYS_HELLO}{ONE_INPUT}"),
    );
    bench.act("publish");
    std::fs::remove_dir_all(bench.project.path(".testloop/state")).unwrap();
    bench
        .run(json!({}))
        .has("verdict", "green")
        .has("bundle_version", 1);
}
