//! The three kinds of target, their faults, and the contracts.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Bench, FILE};
use crate::support::{Mock, Project, wait_until};

#[test]
fn a_python_callable_keeps_one_process_for_a_conversation() {
    let agent = "heard = []
class Agent:
    async def reply(self, text, persona=None):
        print('noise')
        heard.append(text)
        assert text != 'die'
        return '+'.join(heard)
";
    let scenario = "target: {python: 'agent:Agent.reply'}\nconcurrency: 1\ncontracts: [{equals_expected: true}]
inputs: [{turns: [a, b], expected: a+b}, {id: dies, turns: [c, die], expected: x}, {input: 7, expected: 7}]";
    let run = Bench::published(&[("agent.py", agent)], scenario).run(json!({"repeats": 2}));
    run.has("counts/passed", 2)
        .has("counts/errored", 1)
        .says("on \"die\"")
        .says("AssertionError");
}

#[test]
fn each_kind_of_contract_can_hold_and_can_fail_over_http() {
    let server = Mock::new(|request, _| match request.body["input"].as_str() {
        Some("good") => {
            let refund =
                json!({"function": {"name": "refund", "arguments": "{\"id\": 17, \"note\": 1}"}});
            (
                "200 OK",
                json!({"output": {"ok": true}, "tool_calls": [{"name": "find"}, refund], "cost_usd": 0.5}),
            )
        }
        Some("down") => ("503 Busy", json!("later")),
        _ => {
            std::thread::sleep(std::time::Duration::from_millis(20));
            (
                "200 OK",
                json!({"output": "{}", "tool_calls": [{"name": "refund", "arguments": {"id": 1}}, {"name": "find"}]}),
            )
        }
    });
    let scenario = format!(
        "target: {{url: '{}', headers: {{x-key: 'k ${{AGENT_KEY}}'}}}}
inputs: [{{input: good}}, {{id: bad, input: bad, contracts: [{{max_latency_ms: 1}}]}}, {{input: down}}]
contracts:
  - {{equals: '{{\"ok\":true}}'}}
  - {{contains: OK, ignore_case: true}}
  - {{type: must_not, regex: '^..$'}}
  - {{json_schema: {{required: [ok]}}}}
  - {{tool_used: refund, arguments: {{id: 17}}}}
  - {{tool_order: [find, refund]}}
  - {{script: [grep, -q, 'true']}}
  - {{type: should, contains: please}}",
        server.url
    );
    let bench = Bench::new(Project::new(&[]).with_env("AGENT_KEY", "1"), &scenario);
    bench.act("publish");
    let run = bench.run(json!({}));
    run.has("counts/passed", 1)
        .has("counts/failed", 1)
        .has("cost_usd", 0.5)
        .says("answered 503");
    run.says("Missed: should contain \"please\", in 2 of 3");
    let case = bench
        .client
        .call("get_run", json!({"run_id": run["run_id"], "case": "bad"}));
    assert_eq!(
        case.text.matches("| fail: must").count(),
        8,
        "{}",
        case.text
    );
    assert!(server.requests()[0].head.contains("x-key: k 1"));
}

#[test]
fn a_target_that_hangs_floods_crashes_or_is_silent_is_named_and_the_rest_is_kept() {
    let agent = "case $(cat) in *hang*) sleep 600;; *flood*) yes;; *crash*) echo boom >&2; kill -9 $$;; *mute*) ;; *) echo fine;; esac";
    let scenario = "target: {command: [sh, a.sh], timeout_seconds: 3}\ncontracts: [{contains: fine}]
inputs: [{input: ok}, {id: a, input: hang}, {id: b, input: flood}, {id: c, input: crash}, {id: d, input: mute}, {input: last}]";
    let bench = Bench::published(&[("a.sh", agent)], scenario);
    let run = bench.run(json!({}));
    run.has("verdict", "red")
        .has("counts/passed", 2)
        .has("counts/errored", 4);
    let causes = [
        "\"hang\" the target was stopped",
        "more than 4 MiB",
        "SIGKILL: boom",
        "returned nothing",
    ];
    for (message, cause) in run.each("failures", "message").iter().zip(causes) {
        assert!(message.as_str().unwrap().contains(cause), "{message}");
    }
    bench.project.write("a.sh", "echo no key >&2; exit 1");
    bench
        .client
        .refused("run_scenario", json!({}), "scenario-not-ready")
        .says("no key");
}

#[test]
fn an_interrupted_run_resumes_and_an_edit_meanwhile_is_stale() {
    let agent = "grep -o 'input...[a-z]*' >> calls.log; while [ -f hold ] && grep -q slow calls.log; do sleep 0.05; done; echo fine";
    let scenario = "target: {command: [sh, a.sh]}\nconcurrency: 1\ncontracts: [{contains: fine}]\ninputs: [{input: quick}, {input: slow}]";
    let Bench { project, client } = Bench::published(&[("a.sh", agent), ("hold", "")], scenario);
    let reaches = |times| {
        wait_until("the slow input starts", || {
            project.has("calls.log") && project.read("calls.log").matches("slow").count() == times
        })
    };
    client.call("run_scenario", json!({"wait_seconds": 0}));
    reaches(1);
    client.kill(Signal::SIGKILL);
    let client = project.serve();
    let again = client.call("run_scenario", json!({"wait_seconds": 0}));
    reaches(2);
    project.append("a.sh", "\n");
    std::fs::remove_file(project.path("hold")).unwrap();
    let done = client.call("get_run", json!({"run_id": again["run_id"]}));
    done.has("resumed", 1)
        .has("counts/passed", 2)
        .has("verdict", "error")
        .says("stale: a.sh");
    assert_eq!(project.read("calls.log").matches("quick").count(), 1);
}

#[test]
#[ignore = "needs pytest"]
fn runs_are_compared_only_with_their_like() {
    let inputs: Vec<_> = (0..8)
        .map(|n| format!("{{id: i{n}, input: q{n}}}"))
        .collect();
    let scenario = format!(
        "target: {{command: [cat, reply]}}\ncontracts: [{{equals: right}}]\ninputs: [{}]",
        inputs.join(", ")
    );
    let bench = Bench::new(
        Project::pytest(&[("reply", "right"), ("test_a.py", "def test_a(): pass")]),
        &scenario,
    );
    bench.act("publish");
    let run = || bench.run(json!({}))["run_id"].clone();
    let first = run();
    let second = run();
    bench.project.write("reply", "wrong");
    let third = run();
    let pair = |candidate| json!({"baseline": first, "candidate": candidate});
    bench
        .client
        .call("compare_runs", pair(&second))
        .has("verdict", "inconclusive");
    bench
        .client
        .call("compare_runs", pair(&third))
        .has("verdict", "worse")
        .has("regressed/7", "i7")
        .says("Time");
    assert_eq!(
        bench
            .project
            .cli(&["compare", third.as_str().unwrap(), first.as_str().unwrap()])
            .0,
        0
    );
    assert_eq!(bench.project.cli(&["scenario", "run", "s"]).0, 1);

    bench.project.edit(FILE, "right", "wrong");
    bench.act("publish");
    let fourth = run();
    let tests = bench.client.run_tests();
    bench
        .client
        .refused("compare_runs", pair(&fourth), "unlike-runs")
        .says("differ in bundle");
    bench
        .client
        .refused("compare_runs", pair(&tests["run_id"]), "unlike-runs")
        .says("kind");
    bench.project.write("test_a.py", "def test_a(): assert 0");
    let both =
        json!({"baseline": tests["run_id"], "candidate": bench.client.run_tests()["run_id"]});
    bench
        .client
        .call("compare_runs", both)
        .has("regressed/0", "pytest::test_a.py::test_a");
}

#[test]
fn a_tool_call_is_seen_among_log_lines_and_an_error_is_no_answer() {
    let agent = r#"case $(cat) in *logs*) echo loading; echo '{"output":"ok","toolCalls":[{"name":"del"}]}';; *) echo '{"error":"busy"}';; esac"#;
    let scenario = "target: {command: [sh, a.sh]}\ninputs: [{input: logs}, {input: other}]
contracts: [{type: must_not, tool_used: del}, {contains_expected: true}]";
    let run = Bench::published(&[("a.sh", agent)], scenario).run(json!({}));
    run.has("counts/failed", 1)
        .has("counts/errored", 1)
        .says("no `expected`");
}

#[test]
fn every_broken_contract_is_named_and_the_report_sees_a_later_edit() {
    let scenario = "target: {command: [sh, a.sh]}\ninputs: [{input: q}]
contracts: [{contains: days}, {type: must_not, contains: guarantee}]";
    let bench = Bench::published(&[("a.sh", "echo We guarantee it")], scenario);
    bench.run(json!({})).says("Also broken: must not contain");
    let is_stale = || {
        bench.project.cli(&["report"]);
        bench
            .project
            .read(".testloop/state/report.html")
            .contains(">stale<")
    };
    assert!(!is_stale());
    bench.project.write("a.sh", "exit 1");
    assert!(is_stale());
}
