//! Skill optimization, on packs in which a task passes when the skill holds the task's word.

mod backends;
mod errors;
mod evals;
mod gate;
mod harbor;
mod init;
mod limits;
mod recovery;
mod trust;
mod unattended;

use serde_json::{Value, json};

use crate::support::{Client, Project, Reply, Tool};

const SKILL: &str = "skills/demo/SKILL.md";
const CONFIG: &str = "skillopt.config.json";
const SEED: &str = "one\ntwo\nthree\nfour\nfive\n";
const REWARD_FILE: &str = "\"${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt\"";

/// Train: `apple`. Selection: `berry`, `cherry`, `damson`. Test: `elder`.
struct Lab {
    project: Project,
    client: Client,
}

impl Lab {
    fn project(settings: Value) -> Project {
        let project = Project::new(&[(SKILL, SEED)]);
        for word in ["apple", "berry", "cherry", "damson", "elder"] {
            let file =
                |name: &str, content: &str| project.write(&format!("tasks/{word}/{name}"), content);
            file("task.toml", &format!("[task]\nname = \"old/{word}\"\n"));
            file("instruction.md", &format!("Say {word}."));
            file("environment/Dockerfile", "FROM scratch\nWORKDIR /app\n");
            file(
                "solution/solve.sh",
                &format!("#!/bin/sh\necho {word} > answer\n"),
            );
            file(
                "tests/test.sh",
                &format!(
                    "#!/bin/sh\necho looking for {word}\ngrep -c -m1 {word} answer > {REWARD_FILE} || echo 0 > {REWARD_FILE}\n"
                ),
            );
        }
        let config = json!({
            "name": "demo", "skillUnderTest": SKILL, "taskPack": "tasks", "editBudget": 4,
            "splits": {"train": ["apple"], "selection": ["berry", "cherry", "damson"], "test": ["elder"]},
            "rollout": {"agent": "command", "command": ["sh", "-c", "cat \"$TESTLOOP_SKILL_DIR\"/* | tee answer"]},
        });
        project.write(CONFIG, &config.to_string());
        configure(&project, settings);
        project
    }

    /// The same pack, for trials that run under bubblewrap.
    fn isolated_project(settings: Value) -> Project {
        Self::project(settings).with_tool(Tool::Bubblewrap)
    }

    fn on(project: Project) -> Self {
        let client = project.serve();
        client.call("init_optimization", json!({}));
        Self { project, client }
    }

    /// With the baseline logged.
    fn started(settings: Value) -> Self {
        Self::started_on(Self::project(settings))
    }

    fn started_on(project: Project) -> Self {
        let lab = Self::on(project);
        lab.step().has("action", "baseline");
        lab
    }

    #[track_caller]
    fn rollout(&self, split: &str) -> Reply {
        self.client.call("run_rollout", json!({"split": split}))
    }

    #[track_caller]
    fn refused_rollout(&self, split: &str, code: &str) -> Reply {
        self.client
            .refused("run_rollout", json!({"split": split}), code)
    }

    #[track_caller]
    fn step(&self) -> Reply {
        self.rollout("selection");
        self.client.call("log_step", json!({"edit": "an edit"}))
    }

    /// Adds a line to the skill, measures it and logs it.
    #[track_caller]
    fn try_adding(&self, line: &str) -> Reply {
        self.project.append(SKILL, &format!("{line}\n"));
        self.step()
    }

    fn trials_paid(&self) -> u64 {
        self.client.call("project_status", json!({}))["optimizations"][0]["trials"]
            .as_u64()
            .unwrap()
    }

    fn ledger(&self) -> Vec<Value> {
        self.project
            .read("skillopt.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    fn actions(&self) -> Vec<Value> {
        self.ledger()
            .iter()
            .filter_map(|row| row.get("action").cloned())
            .collect()
    }
}

/// Sets keys of the config. Those under `rollout` are merged.
fn configure(project: &Project, settings: Value) {
    let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
    for (key, value) in settings.as_object().unwrap() {
        match value.as_object().filter(|_| key == "rollout") {
            Some(rollout) => config[key].as_object_mut().unwrap().extend(rollout.clone()),
            None => config[key] = value.clone(),
        }
    }
    project.write(CONFIG, &format!("{config:#}"));
}

/// Tasks with no solution run whatever their verifiers make of the oracle.
fn remove_solutions(project: &Project) {
    project.run("sh", &["-c", "rm -r tasks/*/solution"]);
}

fn agent(script: &str) -> Value {
    json!({"rollout": {"command": ["sh", "-c", script]}})
}
