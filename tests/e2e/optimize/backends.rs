//! The embedded backend, with bubblewrap and without.

use serde_json::json;

use super::{Lab, REWARD_FILE, SKILL, agent, configure};

#[test]
#[ignore = "needs bwrap"]
fn the_agent_sees_no_tests_changes_nothing_outside_and_cannot_plant_a_reward() {
    let project = Lab::isolated_project(json!({}));
    let root = project.path("").display().to_string();
    let script = format!(
        "cat /tests/test.sh /solution/solve.sh {root}tasks/apple/*/*.sh; ls {root}.testloop/state; touch {root}escaped; \
         echo '{{\"a\": 1}}' > /logs/verifier/reward.json && echo planted"
    );
    configure(&project, agent(&script));
    let lab = Lab::on(project);
    let train = lab.rollout("train");
    train.has("isolated", true).has("hard", 0.0);
    let seen = lab.project.read(&format!(
        "{}/agent.txt",
        train["failures"][0]["folder"].as_str().unwrap()
    ));
    assert!(
        seen.contains("planted") && !seen.contains("#!/bin/sh") && !seen.contains("store.sqlite"),
        "{seen}"
    );
    assert!(!lab.project.has("escaped"));
}

#[test]
#[ignore = "needs bwrap"]
fn workdir_env_and_copy_are_honoured_and_run_is_warned_about() {
    let project = Lab::isolated_project(agent(
        "echo \"$(pwd) $GREETING $(cat data/in.txt /etc/extra.conf)\" > /tmp/seen",
    ));
    project.write("tasks/apple/environment/Dockerfile", "FROM x\nRUN apt-get install jq\nWORKDIR /usr/src/job\nENV GREETING=hello\nCOPY in.txt data/\nCOPY in.txt /etc/extra.conf");
    project.write("tasks/apple/environment/in.txt", "x");
    super::remove_solutions(&project);
    project.write(
        "tasks/apple/tests/test.sh",
        "cat /tmp/seen; grep -c '^/usr/src/job hello xx$' /tmp/seen > /logs/verifier/reward.txt",
    );
    let lab = Lab::on(project);
    lab.client
        .call("init_optimization", json!({}))
        .says("RUN lines are not carried out (apple)");
    lab.rollout("train").has("hard", 1.0);
}

#[test]
#[ignore = "needs bwrap"]
fn an_agent_gets_its_instruction_its_model_and_only_the_named_variables() {
    let project = Lab::isolated_project(agent(
        "cat; echo \"[$TESTLOOP_MODEL|$PASSED|$UNLISTED]\"; ls $HOME/.agents/skills",
    ));
    project.write("helper/SKILL.md", "");
    configure(
        &project,
        json!({"rollout": {"model": "vendor/m-1", "setup": {"env": ["PASSED"], "skills": ["helper"]}}}),
    );
    let lab = Lab::on(project.with_env("PASSED", "yes").with_env("UNLISTED", "no"));
    lab.rollout("train").has(
        "failures/0/agent",
        "Say apple.[vendor/m-1|yes|]\ndemo\nhelper",
    );
}

#[test]
#[ignore = "needs bwrap"]
fn an_agent_that_runs_out_of_time_is_still_graded() {
    let project = Lab::isolated_project(agent("echo apple > answer; sleep 600"));
    configure(&project, json!({"rollout": {"agentTimeoutSeconds": 2}}));
    Lab::on(project)
        .rollout("train")
        .has("hard", 1.0)
        .has("errored", 0);
}

#[test]
fn trials_run_as_many_at_once_as_configured() {
    let project = Lab::project(
        json!({"selectionSamples": 1, "rollout": {"concurrency": 3, "agentTimeoutSeconds": 30}}),
    );
    let meeting = project.path("meeting").display().to_string();
    let waits_for_three = format!(
        "echo >> {meeting}; until [ $(wc -l < {meeting}) -ge 3 ]; do sleep 0.05; done; cat > answer"
    );
    configure(&project, agent(&waits_for_three));
    Lab::on(project.with_env("TESTLOOP_BWRAP", "none"))
        .rollout("selection")
        .has("hard", 1.0);
}

#[test]
fn without_bubblewrap_only_portable_tasks_run_and_a_model_needs_an_opt_in() {
    let project =
        Lab::project(agent(&format!("echo 1 > {REWARD_FILE}"))).with_env("TESTLOOP_BWRAP", "none");
    project.append(SKILL, "apple\n");
    let lab = Lab::on(project);
    lab.rollout("train")
        .has("isolated", false)
        .has("hard", 0.0)
        .says("not isolated");

    configure(&lab.project, json!({"rollout": {"agent": "codex"}}));
    lab.refused_rollout("train", "bad-config")
        .says("rollout.allowUnisolated");
    configure(&lab.project, json!({"rollout": {"agent": "nop"}}));
    lab.project.write(
        "tasks/apple/tests/test.sh",
        "echo 1 > /logs/verifier/reward.txt",
    );
    lab.refused_rollout("train", "bad-pack")
        .says("${TESTLOOP_LOGS_DIR:-/logs}");
}
