//! Real Harbor, in an environment that needs no container engine.

use serde_json::{Value, json};

use super::{Lab, configure};
use crate::support::{Project, Tool};

fn harbor_lab(rollout: Value, prepare: impl FnOnce(&Project)) -> Lab {
    let project = Lab::isolated_project(
        json!({"selectionSamples": 2, "gate": "strict", "rollout": {"backend": "without_docker:Bubblewrap"}}),
    );
    configure(&project, json!({"rollout": rollout}));
    prepare(&project);
    let project = project
        .with_tool(Tool::Harbor)
        .with_env("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        .with_env("PYTHONDONTWRITEBYTECODE", "1");
    Lab::on(project.with_env(
        "PYTHONPATH",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harbor"),
    ))
}

#[test]
#[ignore = "needs Harbor and bwrap"]
fn the_skill_and_the_model_reach_the_agent_and_held_out_results_are_removed() {
    let lab = harbor_lab(
        json!({"agent": "without_docker:Copier", "model": "vendor/berry-1"}),
        |_| {},
    );
    lab.rollout("selection")
        .has("hard", 1.0 / 3.0)
        .has("trials", 6)
        .has("cost_usd", 1.5)
        .has("tokens", 60);
    lab.client.call("log_step", json!({}));
    lab.try_adding("cherry").has("action", "accept_new_best");
    lab.rollout("train")
        .has("failures/0/verifier", "looking for apple");
    assert_eq!(
        lab.project.run("find", &[".", "-name", "damson*"]),
        "./tasks/damson\n"
    );
}

#[test]
#[ignore = "needs Harbor and bwrap"]
fn the_oracle_runs_and_a_missing_reward_is_no_skill_failure() {
    let lab = harbor_lab(json!({"agent": "oracle"}), |project| {
        project.write("tasks/damson/tests/test.sh", "#!/bin/sh\n")
    });
    let selection = lab.rollout("selection");
    selection
        .has("hard", 1.0)
        .has("errored", 2)
        .says("not a skill failure")
        .says("RewardFileNotFoundError");
}

#[test]
#[ignore = "needs Harbor and bwrap"]
fn a_job_that_harbor_refuses_says_why() {
    let lab = harbor_lab(
        json!({"agent": "oracle", "backend": "no-such-cloud"}),
        |_| {},
    );
    lab.rollout("train")
        .has("hard", json!(null))
        .says("not a skill failure")
        .says("Harbor exited");
}
