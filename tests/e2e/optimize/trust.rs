//! A score comes only from tasks that can run, and from trials that had their chance.

use serde_json::json;

use super::{Lab, REWARD_FILE, SKILL, agent, configure};
use crate::support::Project;

const SOLVE: &str = "cat \"$TESTLOOP_SKILL_DIR\"/* > answer";

/// Its trials may write in the project, which lets an agent depend on a file there.
fn open_project() -> Project {
    Lab::project(json!({})).with_env("TESTLOOP_BWRAP", "none")
}

fn needs_a_package(project: &Project, task: &str) {
    let file = |name: &str, content: &str| project.write(&format!("tasks/{task}/{name}"), content);
    file(
        "environment/Dockerfile",
        "FROM python\nRUN pip install absent-runner==2\n",
    );
    let verifier = format!("absent-runner && r=1 || r=0\necho $r > {REWARD_FILE}\n");
    file("tests/test.sh", &verifier);
}

#[test]
fn a_task_that_cannot_run_here_is_set_aside_by_name() {
    let project = open_project();
    project.append(SKILL, "berry\n");
    needs_a_package(&project, "cherry");
    needs_a_package(&project, "damson");
    std::fs::remove_file(project.path("tasks/damson/solution/solve.sh")).unwrap();
    let lab = Lab::on(project);
    lab.rollout("selection")
        .has("hard", 1.0)
        .has("set_aside", json!(["cherry", "damson"]))
        .has("trials_run", 3)
        .says("cherry: the oracle's solution fails. Run it with Harbor on Docker")
        .says("damson: its verifier needs `absent-runner`");
}

#[test]
fn a_split_with_no_usable_task_is_refused_until_the_cause_is_repaired() {
    let project = open_project();
    let marks = project.path("marks");
    let verifier = format!(
        "echo >> {0}\n[ -e {0}.installed ] && [ -s answer ] && r=1 || r=0\necho $r > {REWARD_FILE}\n",
        marks.display()
    );
    project.write("tasks/apple/tests/test.sh", &verifier);
    let lab = Lab::on(project);
    lab.refused_rollout("train", "unsound-task").says("apple");
    assert_eq!(lab.trials_paid(), 0);

    lab.project.write("marks.installed", "");
    lab.rollout("train").has("hard", 1.0);
    lab.rollout("train").has("hard", 1.0);
    // The oracle and nop twice, and then only the agent.
    assert_eq!(lab.project.read("marks").len(), 2 + 2 + 1 + 1);
}

#[test]
fn doing_nothing_may_get_no_reward_and_may_not_pass() {
    let project = open_project();
    let strict = format!("[ -e answer ] || exit 1\necho 1 > {REWARD_FILE}\n");
    project.write("tasks/berry/tests/test.sh", &strict);
    project.write(
        "tasks/cherry/tests/test.sh",
        &format!("echo 1 > {REWARD_FILE}\n"),
    );
    Lab::on(project)
        .rollout("selection")
        .has("set_aside", json!(["cherry"]))
        .has("hard", 0.5)
        .says("Doubtful: berry: with the nop agent");
}

#[test]
fn a_setting_that_only_harbor_honours_sets_its_task_aside() {
    for (file, content, named) in [
        (
            "task.toml",
            "[environment]\nskills_dir = '/s'",
            "environment.skills_dir",
        ),
        (
            "task.toml",
            "[[environment.mcp_servers]]\nname = 'a'",
            "environment.mcp_servers",
        ),
        (
            "task.toml",
            "[environment.healthcheck]\ncommand = 'true'",
            "environment.healthcheck",
        ),
        ("task.toml", "[agent]\nuser = 'dev'", "agent.user"),
        (
            "task.toml",
            "[verifier]\nenvironment_mode = 'separate'",
            "verifier.environment_mode",
        ),
        (
            "environment/docker-compose.yaml",
            "services: {}",
            "docker-compose.yaml",
        ),
    ] {
        let project = open_project();
        project.write(&format!("tasks/berry/{file}"), content);
        let defaults = "[environment]\nmcp_servers = []\ngpus = 0\n[agent]\nuser = 'root'";
        project.write("tasks/cherry/task.toml", defaults);
        project
            .serve()
            .call("init_optimization", json!({}))
            .says("Set aside: berry: it needs")
            .says(named)
            .never_says("cherry");
    }
}

#[test]
fn a_canary_is_hidden_and_a_reward_may_be_true() {
    let project = open_project();
    configure(&project, agent("cat; echo apple > answer"));
    let instruction = "<!-- BENCHMARK canary GUID 1 -->\n# canary\n\nSay apple.";
    project.write("tasks/apple/instruction.md", instruction);
    let reward = REWARD_FILE.replace(".txt", ".json");
    let verifier = format!("echo '{{\"said\": true, \"loud\": false}}' > {reward}");
    project.write("tasks/apple/tests/test.sh", &verifier);
    std::fs::remove_file(project.path("tasks/apple/solution/solve.sh")).unwrap();
    Lab::on(project)
        .rollout("train")
        .has("soft", 0.5)
        .has("failures/0/agent", "Say apple.")
        .never_says("canary");
}

#[test]
fn an_agent_that_only_crashes_is_an_outage() {
    let project = open_project();
    let up = project.path("up");
    let script = format!("cat {} > answer || exit 1; {SOLVE}", up.display());
    configure(&project, agent(&script));
    let lab = Lab::on(project);
    lab.rollout("selection")
        .has("hard", json!(null))
        .says("no trial did any work, and the agent exited with status 1");
    lab.project.write("up", "");
    lab.step().has("action", "baseline");
}

#[test]
fn a_crash_that_the_edit_causes_or_that_is_no_pattern_is_a_failure() {
    let project = open_project();
    let script = format!(
        "grep -q boom \"$TESTLOOP_SKILL_DIR\"/* && exit 1; grep -q damson && exit 1; {SOLVE}"
    );
    configure(&project, agent(&script));
    project.append(SKILL, "berry\ndamson\n");
    let lab = Lab::on(project);
    lab.rollout("selection")
        .has("hard", 1.0 / 3.0)
        .has("errored", 0);
    lab.client.call("log_step", json!({}));
    lab.try_adding("boom").has("action", "reject");
}

#[test]
fn an_outage_that_the_agent_hides_confirms_no_edit() {
    for gate in ["paired", "strict"] {
        let project = open_project();
        let script = format!("[ -e {} ] && {SOLVE}; exit 0", project.path("up").display());
        configure(&project, agent(&script));
        configure(&project, json!({"gate": gate}));
        project.append(SKILL, "berry\ncherry\n");
        let lab = Lab::started_on(project);
        lab.project.write("up", "");
        lab.try_adding("bananas")
            .has("action", "reject")
            .has("best_score", 2.0 / 3.0);
        lab.try_adding("damson").has("action", "accept_new_best");
    }
}

#[test]
fn min_gain_sizes_the_gate_and_the_test_and_both_stop_when_the_answer_is_plain() {
    let project = open_project();
    let client = project.serve();
    client
        .call("init_optimization", json!({}))
        .has("outlook/detectable_gain", json!(null))
        .says("hardly any gain; set `minGain`");
    configure(&project, json!({"minGain": 20}));
    client
        .refused("init_optimization", json!({}), "bad-config")
        .says("0.2 is 20 points");
    configure(&project, json!({"minGain": 0.3}));
    client
        .call("init_optimization", json!({}))
        .has("outlook/trials_per_edit", 1 + 2 * 3 * 12)
        .has("outlook/test_trials", 2 * 60)
        .says("a gain of about 29 points");
    let lab = Lab::started_on(project);
    lab.project.append(SKILL, "berry cherry elder\n");
    lab.rollout("selection")
        .has("decision/rounds", 2)
        .has("trials", 3 * 4);
    lab.client.call("log_step", json!({}));
    lab.client
        .call("finalize_optimization", json!({}))
        .has("recommendation", "ship")
        .has("trials_run", 2 * 15);
}

#[test]
fn a_rollout_with_no_skill_decides_nothing() {
    let project = open_project();
    project.append(SKILL, "berry\n");
    let lab = Lab::started_on(project);
    lab.client
        .call(
            "run_rollout",
            json!({"split": "selection", "skill": "none"}),
        )
        .has("hard", 0.0)
        .has("decision", json!(null))
        .says("With the best skill so far: 33%");
    lab.client.refused("log_step", json!({}), "not-measured");
    let on_test = json!({"split": "test", "skill": "none", "final": true});
    lab.client.refused("run_rollout", on_test, "bad-argument");
}
