//! Cancels and crashes.

use nix::sys::signal::Signal;
use serde_json::json;

use super::{Lab, SEED, SKILL, agent, configure};
use crate::support::{Project, Tool, output_of, wait_until};

#[test]
#[ignore = "needs bwrap"]
fn finished_trials_survive_a_cancel_and_a_crash_and_are_not_paid_for_twice() {
    let project =
        Lab::isolated_project(json!({"selectionSamples": 1, "rollout": {"concurrency": 1}}));
    let held = |word: &str| {
        format!(
            "while [ \"$word\" = 'Say {word}.' ] && [ ! -e {} ]; do sleep 0.05; done",
            project.path(word).display()
        )
    };
    configure(
        &project,
        agent(&format!(
            "word=$(cat); {}; {}",
            held("cherry"),
            held("damson")
        )),
    );
    let lab = Lab::on(project);
    let start = || json!({"run_id": lab.client.call("run_rollout", json!({"split": "selection", "wait_seconds": 0}))["run_id"]});

    let run = start();
    wait_until("one trial is done", || lab.trials_paid() == 1);
    assert_eq!(start(), run);
    lab.refused_rollout("train", "optimization-busy");
    lab.client
        .call("cancel_run", run)
        .has("status", "cancelled")
        .has("hard", json!(null));

    lab.project.write("cherry", "");
    let run = start();
    wait_until("two trials are done", || lab.trials_paid() == 2);
    let Lab { project, client } = lab;
    client.kill(Signal::SIGKILL);
    project.write("damson", "");
    let client = project.serve();
    client.call("get_run", run).has("status", "interrupted");
    client
        .call("run_rollout", json!({"split": "selection"}))
        .has("trials", 3)
        .has("trials_run", 1);
}

/// strace kills log_step as it enters each of its writing system calls in turn.
#[test]
#[ignore = "needs bwrap and strace"]
fn log_step_may_be_killed_at_any_write() {
    for (added, action) in [("berry\n", "accept_new_best"), ("padding\n", "reject")] {
        let original = Lab::started_on(Lab::isolated_project(json!({})));
        original.project.append(SKILL, added);
        original.project.write("skills/demo/more.md", "more");
        original.rollout("selection");
        let mut kills = 0;
        for call in [
            "write",
            "pwrite64",
            "rename,renameat,renameat2",
            "unlink,unlinkat",
            "mkdir,mkdirat",
        ] {
            for nth in 1.. {
                let copy = Project::needing(Tool::Strace, &[]);
                copy.run(
                    "cp",
                    &[
                        "-a",
                        &format!("{}.", original.project.path("").display()),
                        ".",
                    ],
                );
                let inject = format!("--inject={call}:signal=KILL:when={nth}");
                let arguments = [
                    "--output=/dev/null",
                    &inject,
                    env!("CARGO_BIN_EXE_testloop"),
                    "optimize",
                    "step",
                ];
                let ending = output_of(&mut copy.program("strace", &arguments));
                if ending.status.success() {
                    break;
                }
                assert_eq!(
                    ending.status.code(),
                    None,
                    "{}",
                    String::from_utf8_lossy(&ending.stderr)
                );
                kills += 1;

                // Either the step was never committed and can be logged now, or this call completes it.
                copy.cli(&["optimize", "step"]);
                let ledger = copy.read("skillopt.jsonl");
                assert!(
                    ledger.lines().count() == 3 && ledger.contains(action),
                    "{call} {nth}: {ledger}"
                );
                let kept = action != "reject";
                let expected = if kept {
                    format!("{SEED}{added}")
                } else {
                    SEED.to_owned()
                };
                assert_eq!(
                    [copy.read(SKILL), copy.read("best_skill.md")],
                    [&expected[..]; 2],
                    "{call} {nth}"
                );
                for file in [
                    "skills/demo/more.md",
                    "skillopt.snapshots/skill_v0002.md",
                    "skillopt.snapshots/skill_v0002/more.md",
                ] {
                    assert_eq!(copy.has(file), kept, "{call} {nth}: {file}");
                }
            }
        }
        assert!(kills >= 10, "only {kills} kills landed");
    }
}

#[test]
fn a_running_scenario_of_the_same_name_does_not_make_an_optimization_busy() {
    let project = Lab::project(json!({"selectionSamples": 1}));
    project.write(
        ".testloop/scenarios/demo/scenario.yaml",
        "goal: g\ntarget: { command: [sleep, '60'] }\n\
         inputs: [{ id: a, input: hello }]\ncontracts: [{ type: must, contains: hi }]\n",
    );
    let lab = Lab::on(project);
    lab.client.call("scenario", json!({"action": "publish"}));
    let scenario = lab.client.call("run_scenario", json!({"wait_seconds": 0}));
    scenario.has("status", "running");
    lab.client
        .call("run_rollout", json!({"split": "selection"}))
        .has("status", "finished");
    lab.client
        .call("cancel_run", json!({"run_id": scenario["run_id"]}));
}
