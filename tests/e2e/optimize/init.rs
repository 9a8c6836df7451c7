use serde_json::json;

use super::{CONFIG, Lab, SEED, SKILL, configure};
use crate::support::{Project, Tool};

#[test]
#[ignore = "needs bwrap"]
fn outside_sources_are_staged_once_and_never_changed() {
    let project = Lab::isolated_project(json!({"workingDir": "run", "taskNamespace": "team"}));
    let client = project.serve();
    client
        .call("init_optimization", json!({}))
        .has("skill", "run/skills/demo/SKILL.md");
    project.write("run/skillopt.md", "mine");
    let step = || {
        client.call("run_rollout", json!({"split": "selection"}));
        client.call("log_step", json!({}))
    };
    step();
    project.append("run/skills/demo/SKILL.md", "berry\n");
    step().has("action", "accept_new_best");
    client
        .call("init_optimization", json!({"name": "demo"}))
        .has("resumed", true)
        .has("step", 2)
        .has("warnings", json!([]));

    project.append("tasks/berry/instruction.md", " Now.");
    client
        .call("init_optimization", json!({}))
        .says("has changed");
    assert_eq!(
        project.read("run/tasks/berry/instruction.md"),
        "Say berry. Now."
    );
    assert_eq!(
        project.read("run/tasks/berry/task.toml"),
        "[task]\nname = \"team/berry\"\n"
    );
    assert_eq!(
        project.read("tasks/berry/task.toml"),
        "[task]\nname = \"old/berry\"\n"
    );
    assert_eq!(
        [project.read(SKILL), project.read("run/skillopt.md")],
        [SEED, "mine"]
    );
}

#[test]
fn splits_are_derived_and_then_frozen_with_the_metric() {
    let project =
        Lab::project(json!({"splits": {"train": [], "selection": [], "test": []}, "maxStep": 3}));
    let client = project.serve();
    let first = client.call("init_optimization", json!({}));
    first
        .says("3 train, 1 selection, 1 test")
        .says("With fewer than 3")
        .says("Did you mean `maxSteps`?");
    configure(
        &project,
        json!({"splits": {"train": ["apple"], "selection": ["berry"]}, "gateMetric": "soft"}),
    );
    let second = client.call("init_optimization", json!({}));
    second
        .has("splits", first["splits"].clone())
        .says("`splits` was frozen")
        .says("`gateMetric` was frozen");
}

#[test]
fn a_ledger_that_the_store_does_not_know_is_never_overwritten() {
    let project = Lab::project(json!({}));
    project.write("skillopt.jsonl", "{\"type\":\"config\"}\n");
    project
        .serve()
        .refused("init_optimization", json!({}), "foreign-ledger");
    assert_eq!(project.read("skillopt.jsonl"), "{\"type\":\"config\"}\n");

    std::fs::remove_file(project.path("skillopt.jsonl")).unwrap();
    let lab = Lab::on(project);
    lab.project
        .append("skillopt.jsonl", "{\"action\":\"typed in\"}\n");
    lab.step();
    assert_eq!(lab.actions(), ["baseline"]);
    assert!(
        lab.project
            .run("sh", &["-c", "cat skillopt.jsonl.found-*"])
            .contains("typed in")
    );
}

#[test]
fn a_skill_file_beside_the_config_is_staged_alone() {
    let project = Lab::project(json!({"skillUnderTest": "SKILL.md"}));
    project.write("SKILL.md", SEED);
    let lab = Lab::on(project);
    lab.step();
    lab.step().has("action", "reject");
    assert!(lab.project.has("tasks/apple/task.toml") && lab.project.has(CONFIG));
}

#[test]
#[ignore = "needs bwrap"]
fn a_broken_config_or_pack_names_the_file_and_the_key() {
    for (settings, cause) in [
        (
            json!({"editBudget": "four"}),
            "skillopt.config.json line 5: `editBudget`",
        ),
        (json!({"maxSteps": 0}), "`maxSteps` is out of range"),
        (json!({"gate": "pared"}), "Did you mean `paired`?"),
        (
            json!({"skillUnderTest": "none.md"}),
            "`skillUnderTest` names none.md",
        ),
        (json!({"taskPack": "skills"}), "`taskPack` holds no task"),
        (
            json!({"splits": {"train": ["apple"], "selection": ["apple"]}}),
            "`splits.selection` names `apple`, which is already in train",
        ),
        (
            json!({"splits": {"selection": ["aple"]}}),
            "Did you mean `apple`?",
        ),
        (json!({"rollout": {"agent": "pi"}}), "`rollout.agent`"),
        (
            json!({"rollout": {"command": ["no-such-agent"]}}),
            "`rollout.command` needs `no-such-agent`",
        ),
        (
            json!({"rollout": {"setup": {"env": ["KEY=secret"]}}}),
            "never values",
        ),
        (
            json!({"rollout": {"backend": "local", "agent": "oracle"}}),
            "is `docker`, which needs Harbor",
        ),
    ] {
        let project = Lab::isolated_project(settings);
        project
            .serve()
            .refused("init_optimization", json!({}), "bad-config")
            .says(cause)
            .never_says("secret");
        assert!(!project.has(".testloop") && !project.has("skillopt.jsonl"));
    }
    for (file, content, cause) in [
        (
            "task.toml",
            "[verifier]\ntimeout_sec = 'long'",
            "tasks/berry/task.toml line 2: `verifier.timeout_sec`",
        ),
        ("tests/test.sh", "echo\r\n", "Windows line endings"),
        (
            "environment/Dockerfile",
            "COPY absent.txt .",
            "no file at absent.txt",
        ),
    ] {
        let project = Lab::isolated_project(json!({}));
        project.write(&format!("tasks/berry/{file}"), content);
        project
            .serve()
            .refused("init_optimization", json!({}), "bad-pack")
            .says(cause);
    }
}

#[test]
fn several_optimizations_need_a_name() {
    let lab = Lab::on(Lab::project(json!({})));
    lab.project.write(
        "other.json",
        &lab.project.read(CONFIG).replace(
            "\"name\": \"demo\"",
            "\"name\": \"other\", \"workingDir\": \"other\"",
        ),
    );
    lab.client
        .call("init_optimization", json!({"config": "other.json"}));
    lab.refused_rollout("train", "bad-argument")
        .says("demo, other");
    lab.client
        .call("run_rollout", json!({"split": "train", "name": "other"}))
        .has("name", "other");
}

#[test]
#[ignore = "needs bwrap"]
fn the_bundled_packs_are_sound_and_the_smoke_pack_saturates() {
    let example = |name: &str, bubblewrap: &str| {
        let project =
            Project::needing(Tool::Bubblewrap, &[]).with_env("TESTLOOP_BWRAP", bubblewrap);
        project.run(
            "cp",
            &[
                "-r",
                &format!("{}/examples/{name}/.", env!("CARGO_MANIFEST_DIR")),
                ".",
            ],
        );
        let (exit, output) = project.cli(&["optimize", "check"]);
        assert!(exit == 0 && output.starts_with("sound"), "{output}");
        project
    };
    example("skill-slugs", "none");
    let lab = Lab::on(example("skill-smoke", "bwrap"));
    lab.step()
        .has("action", "baseline")
        .has("stop", "saturated");
    lab.refused_rollout("selection", "optimization-stopped");
}

#[test]
#[ignore = "needs bwrap"]
fn the_pack_check_names_each_unsound_task() {
    let project = Lab::isolated_project(json!({}));
    project.write(
        "tasks/apple/tests/test.sh",
        "echo 1 > /logs/verifier/reward.txt",
    );
    project.write("tasks/berry/solution/solve.sh", "echo wrong > answer");
    let (exit, output) = project.cli(&["optimize", "check"]);
    assert_eq!(exit, 1);
    assert!(
        output.contains("apple: it passes when the agent does nothing")
            && output.contains("berry: the oracle's solution fails"),
        "{output}"
    );
}

#[test]
fn a_misspelt_key_is_named_even_when_it_causes_another_fault() {
    for (file, key, slip) in [
        (CONFIG, "\"taskPack\"", "\"taskPak\""),
        (CONFIG, "\"selection\"", "\"seection\""),
        (
            "tasks/apple/task.toml",
            "[task]",
            "[environment]\nnetwork_mod = 'no-network'\n[task]",
        ),
    ] {
        let project = Lab::project(json!({}));
        project.edit(file, key, slip);
        assert!(
            project
                .serve()
                .try_call("init_optimization", json!({}))
                .says("Did you mean")
                .is_error
        );
    }
}

#[test]
#[ignore = "needs bwrap"]
fn another_skill_or_pack_is_named_as_ignored_on_resume() {
    let project = Lab::isolated_project(json!({}));
    let client = project.serve();
    client.call("init_optimization", json!({}));
    client
        .call("init_optimization", json!({}))
        .has("warnings", json!([]));
    project.run(
        "sh",
        &["-c", "cp -r tasks others && cp -r skills/demo skills/other"],
    );
    configure(
        &project,
        json!({"skillUnderTest": "skills/other", "taskPack": "others"}),
    );
    let resumed = client.call("init_optimization", json!({}));
    resumed
        .says("`skillUnderTest` was frozen")
        .says("`taskPack` was frozen");
}

#[test]
fn a_best_skill_edited_by_hand_is_kept_from_the_start() {
    let lab = Lab::on(Lab::project(json!({})));
    lab.project.write("best_skill.md", "mine");
    lab.project.append(SKILL, "A new seed.\n");
    lab.step();
    assert_eq!(
        lab.project.run("sh", &["-c", "cat best_skill.md.found-*"]),
        "mine"
    );
    assert_eq!(lab.project.read("best_skill.md"), lab.project.read(SKILL));
}

#[test]
#[ignore = "needs bwrap"]
fn a_copy_that_has_parted_from_its_source_is_named_and_a_report_is_kept() {
    let lab = Lab::started_on(Lab::isolated_project(json!({"workingDir": "run"})));
    lab.step();
    lab.project.append(SKILL, "Written meanwhile.\n");
    lab.client
        .call("init_optimization", json!({}))
        .says("has changed since it was copied");
    lab.project.write(
        "run/tasks/berry/tests/test.sh",
        &format!("echo 1 > {}", super::REWARD_FILE),
    );
    let (code, text) = lab.project.cli(&["optimize", "check"]);
    assert!(
        code == 1 && text.contains("run/tasks was checked"),
        "{text}"
    );

    lab.project.write("run/skillopt.report.md", "mine");
    lab.client
        .call("finalize_optimization", json!({}))
        .says("merge the two");
    assert_eq!(
        lab.project
            .run("sh", &["-c", "cat run/skillopt.report.md.found-*"]),
        "mine"
    );
}

#[test]
fn a_pack_inside_the_skill_is_refused_by_that_name() {
    let project = Lab::project(json!({"taskPack": "skills/demo/tasks"}));
    project.run("mv", &["tasks", "skills/demo"]);
    project
        .serve()
        .refused("init_optimization", json!({}), "bad-config")
        .says("inside the skill");
}
