//! Measuring, deciding, logging and finalizing.

use serde_json::json;

use super::{Lab, SEED, SKILL, configure};

#[test]
#[ignore = "needs bwrap"]
fn a_loop_keeps_rejects_and_finalizes() {
    let lab = Lab::on(Lab::isolated_project(json!({"testSamples": 5})));
    lab.client.refused(
        "log_step",
        json!({"edit": "seed", "sel_hard": 1}),
        "not-measured",
    );
    lab.rollout("selection").has("hard", 0.0).has("trials", 9);
    lab.client
        .call("log_step", json!({}))
        .has("action", "baseline")
        .has("step", 1)
        .has("best_score", 0.0);
    let train = lab.rollout("train");
    train
        .has("failures/0/task", "apple")
        .says("Say apple.")
        .says("looking for apple")
        .says("three");

    lab.try_adding("berry elder")
        .has("action", "accept_new_best")
        .has("best_score", 1.0 / 3.0)
        .has("stop", json!(null));
    let kept = lab.project.read(SKILL);
    lab.project.write(SKILL, SEED);
    lab.project.write("skills/demo/extra/notes.md", "more");
    lab.project.write("skills/demo/notes.md", "more");
    lab.rollout("selection")
        .has("decision/action", "reject")
        .has("decision/rounds", 1);
    let rejected = lab
        .client
        .call("log_step", json!({"edit": "drop fruit", "sel_hard": 1}));
    rejected
        .has("action", "reject")
        .has("best_score", 1.0 / 3.0)
        .says("The server measured 0.000");
    assert_eq!(
        [lab.project.read(SKILL), lab.project.read("best_skill.md")],
        [&kept[..]; 2]
    );
    assert!(!lab.project.has("skills/demo/extra") && !lab.project.has("skills/demo/notes.md"));
    lab.rollout("train")
        .says("Rejected at step 3, do not try again: drop fruit")
        .says("-berry elder");

    lab.refused_rollout("test", "test-split-locked");
    let finalized = lab
        .client
        .call("run_rollout", json!({"split": "test", "final": true}));
    finalized
        .has("recommendation", "ship")
        .has("seed_score", 0.0)
        .has("hard", 1.0)
        .has("trials_run", 10);
    let report = lab.project.read("skillopt.report.md");
    for part in [
        "**ship**",
        "+100 points (95% interval +15 to +100)",
        "| drop fruit |",
        "+berry elder",
        "## Cost",
        "## Caveats",
    ] {
        assert!(report.contains(part), "{part} in {report}");
    }

    let paid = lab.trials_paid();
    let restarted = lab.project.serve();
    assert_eq!(
        restarted.call("finalize_optimization", json!({})).fields,
        finalized.fields
    );
    restarted
        .call("init_optimization", json!({}))
        .has("phase", "finalized");
    restarted.refused(
        "run_rollout",
        json!({"split": "train"}),
        "optimization-finalized",
    );
    restarted.refused("log_step", json!({}), "optimization-finalized");
    assert_eq!(lab.trials_paid(), paid);

    let ledger = lab.ledger();
    assert_eq!(
        ledger[0]["splits"],
        json!({"train": 1, "selection": 3, "test": 1})
    );
    assert_eq!(
        (&ledger[2]["skill_version"], ledger[3].get("skill_version")),
        (&json!(2), None)
    );
    assert_eq!(lab.project.read("skillopt.snapshots/skill_v0002.md"), kept);
    assert_eq!(
        lab.project.read("skillopt.snapshots/skill_v0001/SKILL.md"),
        SEED
    );
}

#[test]
fn a_flat_score_is_never_a_new_best_and_the_skill_does_not_grow() {
    for (gate, rounds) in [("paired", 5), ("strict", 3)] {
        let lab = Lab::started(json!({"gate": gate}));
        lab.try_adding("berry").has("action", "accept_new_best");
        lab.project.append(SKILL, "padding\n");
        lab.rollout("selection")
            .has("decision/action", "reject")
            .has("decision/rounds", rounds);
        lab.client.call("log_step", json!({}));
        let paid = lab.trials_paid();
        lab.step().has("action", "reject");
        assert_eq!(lab.trials_paid(), paid);
        assert_eq!(lab.project.read(SKILL), format!("{SEED}berry\n"));
    }
}

#[test]
fn a_mixed_gain_is_provisional_and_becomes_the_incumbent_with_fresh_trials() {
    let lab = Lab::started(json!({"patience": 2}));
    lab.try_adding("berry");
    lab.try_adding("padding").has("action", "reject");
    lab.project.edit(SKILL, "berry", "cherry damson");
    lab.step()
        .has("action", "accept")
        .has("best_score", 2.0 / 3.0);
    assert!(lab.project.read("best_skill.md").contains("damson"));
    lab.project.edit(SKILL, "cherry damson", "nothing");
    lab.rollout("selection")
        .has("decision/rounds", 1)
        .has("trials_run", 6);
    lab.client
        .call("log_step", json!({}))
        .has("stop", json!(null));
}

#[test]
fn a_decision_is_paid_for_once_and_an_unlogged_one_is_abandoned() {
    let lab = Lab::started(json!({}));
    lab.project.append(SKILL, "berry\n");
    let first = lab.rollout("selection");
    let paid = lab.trials_paid();
    assert_eq!(lab.rollout("selection").fields, first.fields);
    assert_eq!(lab.trials_paid(), paid);
    lab.client
        .refused("finalize_optimization", json!({}), "step-pending");

    lab.project.edit(SKILL, "berry", "padding");
    lab.client
        .refused("log_step", json!({}), "not-measured")
        .says("has changed since it was measured");
    lab.step()
        .has("action", "reject")
        .has("step", 3)
        .has("best_score", 0.0);
    assert_eq!(lab.actions(), ["baseline", "abandoned", "reject"]);
    let paid = lab.trials_paid();
    lab.try_adding("padding").has("action", "reject");
    assert_eq!(lab.trials_paid(), paid);
    lab.client
        .call("finalize_optimization", json!({}))
        .has("recommendation", "discard")
        .has("trials_run", 3);
}

#[test]
#[ignore = "needs bwrap"]
fn held_out_tasks_show_in_no_reply_and_no_file() {
    let lab = Lab::started_on(Lab::isolated_project(json!({})));
    lab.project.append(SKILL, "rry\n");
    let run = lab.rollout("selection");
    let named = json!({"run_id": run["run_id"]});
    assert!(!format!("{:?}", [run, lab.client.call("get_run", named.clone())]).contains("cherry"));
    lab.client
        .refused("classify_result", named.clone(), "not-a-test-run");
    lab.client.refused(
        "get_run",
        json!({"run_id": named["run_id"], "case": "cherry"}),
        "not-a-test-run",
    );
    let search = "grep -rl cherry . --exclude-dir=tasks --exclude='store.sqlite*' --exclude=tree-cache; find . -name '*cherry*' -not -path './tasks/*'";
    assert_eq!(
        lab.project.run("sh", &["-c", search]),
        "./skillopt.config.json\n"
    );
}

#[test]
fn trials_from_before_a_change_of_pack_or_agent_are_not_compared() {
    let lab = Lab::started(json!({}));
    lab.project.append(SKILL, "berry\n");
    // Three rounds of the candidate, and of the incumbent alongside it.
    lab.rollout("selection").has("trials_run", 9 + 9);
    lab.project
        .append("tasks/damson/instruction.md", " Please.");
    lab.client
        .refused("log_step", json!({}), "not-measured")
        .says("pack or the rollout config has changed");
    lab.rollout("selection")
        .has("trials_run", 18)
        .says("not compared");

    configure(&lab.project, json!({"rollout": {"concurrency": 1}}));
    let paid = lab.trials_paid();
    lab.rollout("selection");
    assert_eq!(lab.trials_paid(), paid);
    configure(&lab.project, json!({"rollout": {"model": "other"}}));
    lab.step().has("action", "accept_new_best");
    assert_eq!(
        (lab.trials_paid(), &lab.ledger().last().unwrap()["segment"]),
        (paid + 18, &json!(2))
    );
}

#[test]
#[ignore = "needs bwrap"]
fn the_soft_metric_sees_partial_credit() {
    let project = Lab::isolated_project(json!({"gateMetric": "soft"}));
    let verifier = "echo \"{\\\"a\\\": $(grep -c berry answer), \\\"b\\\": 0}\" > /logs/verifier/reward.json; echo 1 > /logs/verifier/reward.txt";
    project.write("tasks/berry/tests/test.sh", verifier);
    let lab = Lab::on(project);
    lab.step();
    lab.try_adding("berry")
        .has("action", "accept_new_best")
        .has("sel_hard", 0.0)
        .has("sel_soft", 0.5 / 3.0);
}

#[test]
#[ignore = "needs bwrap"]
fn a_changed_agent_script_wins_nothing_for_the_skill() {
    let project = Lab::isolated_project(json!({"rollout": {"command": ["sh", "agent.sh"]}}));
    project.write("agent.sh", "touch answer");
    let lab = Lab::on(project);
    lab.step();
    lab.project.write("agent.sh", "cat > answer");
    lab.try_adding("padding").has("action", "reject");
}

#[test]
fn a_reject_restores_through_a_link_and_keeps_what_it_removes() {
    let project = Lab::project(json!({}));
    std::fs::rename(project.path(SKILL), project.path("source.md")).unwrap();
    std::os::unix::fs::symlink("../../source.md", project.path(SKILL)).unwrap();
    let lab = Lab::on(project);
    lab.step();
    lab.project.write("skills/demo/extra.md", "kept");
    lab.try_adding("padding").has("action", "reject");
    assert!(lab.project.path(SKILL).is_symlink() && lab.project.read("source.md") == SEED);
    assert_eq!(
        lab.project
            .read("skillopt.snapshots/rejected_v0002/extra.md"),
        "kept"
    );
}
