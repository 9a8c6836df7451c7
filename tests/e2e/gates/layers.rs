//! Smokes, budgets, replays and model checks.

use serde_json::{Value, json};

use super::{check, gates, statuses};
use crate::support::Project;

fn full() -> Value {
    json!({"stage": "full"})
}

#[test]
fn smokes_run_together_and_serial_ones_alone_and_each_can_be_left_out() {
    // Each of the two waits for the other.
    let config = [
        "[gates]\njobs = 2\n[checks.found]\nlayer = 'smoke'\nglob = 'smokes/*.sh'\ncommand = ['sh', '{file}']\ntags = ['pair']\n".to_owned(),
        check("alone", "smoke", "test -f a.log -a -f b.log", "serial = true"),
    ];
    let meet =
        |own, other| format!("touch {own}.log; until [ -f {other}.log ]; do sleep 0.02; done");
    let project = Project::new(&[
        ("testloop.toml", &config.concat()),
        ("smokes/a.sh", &meet("a", "b")),
        ("smokes/-b $x.sh", &meet("b", "a")),
    ]);
    let run = gates(&project, full());
    assert_eq!(
        statuses(&run),
        [
            "found:smokes/-b $x.sh passed",
            "found:smokes/a.sh passed",
            "alone passed"
        ]
    );
    run.has("verdict", "passed")
        .says(".log changed while found:");
    let part = gates(
        &project,
        json!({"stage": "full", "tags": ["pair"], "shard": "2/2"}),
    );
    assert_eq!(
        statuses(part.says("only the smokes of tags pair; shard 2/2")),
        ["found:smokes/a.sh passed"]
    );
    project.serve().refused(
        "run_gates",
        json!({"stage": "full", "tags": ["par"]}),
        "bad-argument",
    );
    std::fs::remove_dir_all(project.path("smokes")).unwrap();
    gates(&project, full())
        .has("verdict", "incomplete")
        .says("dead-glob");
}

#[test]
fn a_smoke_must_be_able_to_fail_and_must_leave_the_tree_alone() {
    let config = [
        check("hangs", "smoke", "sleep 600", "timeout_seconds = 1"),
        check("hollow", "smoke", "true", "negative = ['true']"),
        check("missing", "smoke", "no-such-program", ""),
        check("proven", "smoke", "true", "negative = ['false']"),
    ];
    let project = Project::new(&[("testloop.toml", &config.concat()), ("app.py", "")]);
    let (code, _) = project.cli(&[
        "gates",
        "--stage",
        "full",
        "--junit",
        "out/j.xml",
        "--markdown",
        "out/s.md",
    ]);
    assert!(
        code == 1
            && project
                .read("out/s.md")
                .contains("| hollow | smoke | failed |")
    );
    let client = project.serve();
    let imported = client.call("classify_result", json!({"report": "out/j.xml"}));
    imported
        .has("counts/failed", 2)
        .has("counts/errored", 1)
        .has("counts/passed", 1);
    client.refused("run_gates", json!({"junit": "x.xml"}), "bad-argument");

    project.write(
        "testloop.toml",
        &check("edits", "unit", "echo >> app.py", ""),
    );
    gates(&project, json!({}))
        .has("verdict", "incomplete")
        .has("checks/0/changed_paths", json!(["app.py"]));
}

#[test]
fn a_budget_has_ceilings_and_a_baseline_that_moves_only_on_request() {
    let limits = "max_bytes = 40\nmax_lines = 1\nrequire_json = ['/a']\nrequire_text = ['x']\ngrowth_bytes = 2";
    let project = Project::new(&[
        ("testloop.toml", &check("size", "budget", "cat out", limits)),
        ("out", r#"{"a":"x"}"#),
    ]);
    gates(&project, json!({}))
        .has("verdict", "incomplete")
        .says("--update-budgets");
    assert_eq!(project.cli(&["gates", "--update-budgets"]).0, 0);
    for (output, verdict) in [(r#"{"a":"xxx"}"#, "passed"), (r#"{"a":"xxxx"}"#, "failed")] {
        project.write("out", output);
        gates(&project, json!({})).has("verdict", verdict);
    }
    project.write("out", &"1\n".repeat(30));
    gates(&project, json!({}))
        .says("60 bytes, over its ceiling of 40; 30 lines")
        .says("baseline of 9; no /a (it is not JSON); no \"x\"");
}

#[test]
fn a_replay_wants_reasons_and_the_same_decision_for_each_variant() {
    let decide = r#"grep -q '"vip":true\|"total":9' && echo '{"free":true,"at":1}' || echo '{"free":false}'"#;
    let project = Project::new(&[(
        "testloop.toml",
        &check("ship", "replay", decide, "cases = 'cases.json'"),
    )]);
    let with = |rationale: &str, expected: Value, variant: Value| {
        let case = json!({"id": "small", "rationale": rationale, "input": {"total": 1}, "expected": expected, "variants": [variant]});
        project.write("cases.json", &json!([case]).to_string());
        gates(&project, full())
    };
    let why = "Small orders pay";
    let pays = json!({"free": false});
    with(why, pays.clone(), json!({"name": "Ann"})).has("verdict", "passed");
    with(why, pays.clone(), json!({"vip": true}))
        .has("verdict", "failed")
        .says("small, variant 1: /free is true, and should be false (Small orders pay)");
    with(" ", pays, json!({}))
        .has("verdict", "incomplete")
        .says("no rationale");
    with(why, json!({}), json!({}))
        .has("verdict", "incomplete")
        .says("expects nothing");
}

#[test]
fn a_model_check_advises_and_is_never_passed_unrun() {
    let model = check(
        "judge",
        "model",
        "echo >> calls.log; test $OPENAI_API_KEY = right",
        "needs_env = ['OPENAI_API_KEY']",
    );
    let with_key = |key, config: &str| {
        let project = Project::new(&[("testloop.toml", config)]).with_env("OPENAI_API_KEY", key);
        (gates(&project, full()), project)
    };
    let both = check("unit", "unit", "true", "") + &model;
    with_key("", &both)
        .0
        .has("verdict", "passed")
        .has("checks/1/status", "not_run")
        .says("not run: it needs OPENAI_API_KEY");
    let (run, project) = with_key("wrong", &both);
    run.has("verdict", "passed")
        .has("checks/1/status", "failed")
        .says("0 of 3 repeats");
    assert_eq!(project.read("calls.log").len(), 3);
    with_key("right", &model)
        .0
        .has("verdict", "incomplete")
        .has("checks/0/status", "passed");
    with_key("", &format!("{both}advisory = false"))
        .0
        .has("verdict", "incomplete");
    with_key("right", &both.replace("true", "false"))
        .0
        .has("verdict", "failed");
}

#[test]
fn an_edit_during_a_check_is_no_pass_even_when_undone() {
    let script = "kept=$(cat app.py); echo broken >> app.py; sleep 0.1; echo \"$kept\" > app.py";
    let project = Project::new(&[
        ("testloop.toml", &check("edits", "unit", script, "")),
        ("app.py", "total = 1\n"),
    ]);
    project.commit();
    gates(&project, json!({}))
        .has("verdict", "incomplete")
        .says("app.py");
    assert_eq!(project.read("app.py"), "total = 1\n");
}

#[test]
fn a_declared_output_does_not_make_the_gates_stale_in_the_report() {
    let writes = check("writes", "unit", "echo made >> made.json", "");
    let project = Project::new(&[
        (
            "testloop.toml",
            &format!("outputs = ['made.json']\n{writes}"),
        ),
        ("app.py", ""),
    ]);
    project.commit();
    let is_stale = || {
        assert_eq!(project.cli(&["report"]).0, 0);
        project
            .read(".testloop/state/report.html")
            .contains(">stale<")
    };
    // The first run adds the output, and the second changes it.
    for _ in 0..2 {
        gates(&project, json!({})).has("verdict", "passed");
        assert!(!is_stale());
    }
    project.write("app.py", "total = 1\n");
    assert!(is_stale());
}
