//! Budgets and stopping.

use serde_json::json;

use super::{Lab, SEED, SKILL, agent, configure};

#[test]
fn edit_and_size_limits_are_enforced_before_any_trial() {
    let lab = Lab::started(json!({"editBudget": 2, "maxEditLines": 2, "maxSkillBytes": 100}));
    let paid = lab.trials_paid();
    for (skill, code, cause) in [
        (
            "1\ntwo\n3\nfour\n5\n".to_owned(),
            "edit-budget-exceeded",
            "3 edits",
        ),
        (
            format!("{SEED}a\nb\nc\n"),
            "edit-budget-exceeded",
            "SKILL.md:6 changes 3 lines",
        ),
        (
            format!("{SEED}{}\n", "x".repeat(100)),
            "skill-too-large",
            "allows 100",
        ),
    ] {
        lab.project.write(SKILL, &skill);
        lab.refused_rollout("selection", code).says(cause);
        lab.refused_rollout("train", code);
        assert_eq!(lab.project.read(SKILL), skill);
    }
    assert_eq!(lab.trials_paid(), paid);
}

#[test]
fn the_edit_budget_shrinks_by_its_schedule_until_max_steps() {
    let lab = Lab::started(
        json!({"editBudget": 5, "minEditBudget": 1, "lrSchedule": "linear", "maxSteps": 4}),
    );
    lab.step().has("edit_budget", 3);
    lab.step().has("edit_budget", 2).has("stop", json!(null));
    lab.step().has("stop", "max_steps");
    lab.refused_rollout("train", "optimization-stopped")
        .says("4 steps are logged");
}

#[test]
fn a_plateau_is_counted_truly_and_outlasts_a_restart_and_a_new_config() {
    let lab = Lab::started(json!({"patience": 2}));
    lab.try_adding("a").has("stop", json!(null));
    lab.try_adding("b")
        .has("stop", "plateau")
        .says("in the last 2 steps");
    configure(&lab.project, json!({"patience": 50}));
    let restarted = lab.project.serve();
    restarted
        .call("init_optimization", json!({}))
        .has("resumed", true)
        .has("step", 3)
        .has("stop", "plateau");
    restarted
        .refused(
            "run_rollout",
            json!({"split": "selection"}),
            "optimization-stopped",
        )
        .says("in the last 2 steps");
}

#[test]
fn a_perfect_candidate_is_topped_up_and_saturates_only_when_logged() {
    let lab = Lab::started(json!({}));
    lab.project.append(SKILL, "apple berry cherry damson\n");
    lab.rollout("selection")
        .has("decision/rounds", 2)
        .has("trials", 9);
    lab.rollout("train").has("hard", 1.0);
    lab.client
        .call("log_step", json!({}))
        .has("stop", "saturated");
    lab.refused_rollout("train", "optimization-stopped")
        .says("saturated");
    lab.client
        .call("finalize_optimization", json!({}))
        .has("recommendation", "iterate");
}

#[test]
fn a_budget_stops_the_loop_and_lets_the_pending_step_through() {
    let reports_cost =
        "echo '{\"cost_usd\": 0.5, \"tokens\": 10}' > \"$TESTLOOP_LOGS_DIR/agent/usage.json\"";
    for budget in [json!({"maxTrials": 9}), json!({"maxCostUsd": 4.6})] {
        let project = Lab::project(agent(reports_cost));
        configure(&project, budget);
        let lab = Lab::on(project);
        lab.rollout("selection")
            .has("cost_usd", 4.5)
            .has("tokens", 90);
        lab.refused_rollout("train", "optimization-stopped")
            .says("budget")
            .says("log_step");
        lab.client
            .call("log_step", json!({}))
            .has("action", "baseline")
            .has("stop", "budget");
        assert_eq!(lab.trials_paid(), 9);
        lab.client
            .call("finalize_optimization", json!({}))
            .has("cost_usd", 6.0);
    }
}

#[test]
fn a_person_can_switch_off_and_clear() {
    let lab = Lab::started(json!({}));
    assert_eq!(lab.project.cli(&["optimize", "off"]).0, 0);
    lab.refused_rollout("train", "optimization-off");
    assert!(
        lab.project
            .cli(&["optimize", "init"])
            .1
            .starts_with("resumed")
    );
    lab.project.append(SKILL, "berry\n");
    assert_eq!(lab.project.cli(&["optimize", "rollout", "selection"]).0, 0);
    assert!(
        lab.project
            .cli(&["optimize", "step", "more fruit"])
            .1
            .starts_with("accept_new_best")
    );
    assert!(
        lab.project
            .cli(&["optimize", "status"])
            .1
            .contains("step 2, best 33%")
    );

    let (_, cleared) = lab.project.cli(&["optimize", "clear", "--json"]);
    let archive = serde_json::from_str::<serde_json::Value>(&cleared).unwrap()["moved_to"].clone();
    assert!(
        lab.project
            .has(&format!("{}/skillopt.jsonl", archive.as_str().unwrap()))
    );
    lab.client
        .call("init_optimization", json!({}))
        .has("resumed", false)
        .has("trials", 0);
}

#[test]
#[ignore = "needs bwrap"]
fn a_cost_budget_ends_a_rollout_between_trials() {
    let project = Lab::isolated_project(agent("echo '{\"cost_usd\": 1}' > /logs/agent/usage.json"));
    configure(
        &project,
        json!({"maxCostUsd": 2, "rollout": {"concurrency": 1}}),
    );
    let lab = Lab::on(project);
    lab.refused_rollout("selection", "budget-too-small");
    assert_eq!(lab.trials_paid(), 2);
}

#[test]
fn a_refusal_does_not_abandon_the_last_steps_winner() {
    let lab = Lab::started(json!({"maxSteps": 2}));
    lab.project.append(SKILL, "berry\n");
    lab.rollout("selection");
    lab.project.append(SKILL, "more\n");
    lab.refused_rollout("selection", "step-pending");
    lab.project.edit(SKILL, "more\n", "");
    lab.client
        .call("log_step", json!({}))
        .has("action", "accept_new_best");
}
