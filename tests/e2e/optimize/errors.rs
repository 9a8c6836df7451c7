//! An error is never a failure of the skill, and never a gain for it.

use serde_json::json;

use super::{Lab, REWARD_FILE, SKILL, agent};

#[test]
#[ignore = "needs bwrap"]
fn a_broken_reward_is_named_and_left_out_of_the_score() {
    let project = Lab::isolated_project(json!({"selectionSamples": 1}));
    project.append(SKILL, "berry\n");
    project.write(
        "tasks/cherry/tests/test.sh",
        "echo '{\"style\": \"good\"}' > /logs/verifier/reward.json",
    );
    project.write(
        "tasks/damson/tests/test.sh",
        "echo nan > /logs/verifier/reward.txt",
    );
    project.write("tasks/apple/tests/test.sh", "exit 0");
    super::remove_solutions(&project);
    let lab = Lab::on(project);
    let selection = lab.rollout("selection");
    selection
        .has("hard", 1.0)
        .has("errored", 2)
        .says("not a skill failure");
    selection
        .says("cherry: /logs/verifier/reward.json has the key `style`")
        .says("reward.txt holds `nan`");
    lab.client
        .call("log_step", json!({}))
        .has("stop", json!(null));
    lab.rollout("train")
        .has("hard", json!(null))
        .has("failures", json!([]))
        .says("no score")
        .says("wrote neither");
}

#[test]
#[ignore = "needs bwrap"]
fn an_agent_that_cannot_run_is_retried_and_gives_no_score() {
    let lab = Lab::on(Lab::isolated_project(agent("no-such-agent")));
    let selection = lab.rollout("selection");
    selection
        .has("hard", json!(null))
        .has("decision", json!(null))
        .says("not a skill failure")
        .says("no-such-agent");
    assert!(selection["trials_run"].as_u64() >= Some(9));
    lab.client.refused("log_step", json!({}), "not-measured");
}

#[test]
fn an_error_that_passes_leaves_no_trace_in_the_score() {
    let project = Lab::project(json!({})).with_env("TESTLOOP_BWRAP", "none");
    let seen = project.path("seen");
    super::configure(
        &project,
        agent(&format!(
            "mkdir {} && exit 75; echo apple > answer",
            seen.display()
        )),
    );
    Lab::on(project)
        .rollout("train")
        .has("hard", 1.0)
        .has("errored", 0)
        .has("trials_run", 2)
        .has("problems", json!([]));
}

#[test]
#[ignore = "needs bwrap"]
fn a_candidate_cannot_gain_by_making_hard_tasks_error() {
    let evades = "cat \"$TESTLOOP_SKILL_DIR\"/* > answer; if grep -q evade answer && ! grep -q berry; then exit 75; fi";
    for gate in ["paired", "strict"] {
        let project = Lab::isolated_project(agent(evades));
        super::configure(&project, json!({"gate": gate}));
        project.append(SKILL, "berry\n");
        super::remove_solutions(&project);
        for hard in ["cherry", "damson"] {
            project.write(
                &format!("tasks/{hard}/tests/test.sh"),
                &format!("grep -q crash answer || echo 0 > {REWARD_FILE}"),
            );
        }
        let lab = Lab::on(project);
        lab.step();
        lab.try_adding("crash")
            .has("action", "reject")
            .has("best_score", 1.0 / 3.0)
            .has("stop", json!(null));
        lab.project.append(SKILL, "evade\n");
        lab.rollout("selection")
            .has("decision", json!(null))
            .says("no-verdict");
    }
}
