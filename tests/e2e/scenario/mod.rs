//! Scenario tests.

mod authoring;
mod complaints;
mod import;
mod models;
mod protocols;
mod suites;
mod targets;

use serde_json::{Value, json};

use crate::support::{Client, Project, Reply};

const FILE: &str = ".testloop/scenarios/s/scenario.yaml";
const ECHO: &str = "target: {command: [cat]}\n";

struct Bench {
    project: Project,
    client: Client,
}

impl Bench {
    fn new(project: Project, scenario: &str) -> Self {
        project.write(FILE, &format!("goal: Helps\n{scenario}"));
        Self {
            client: project.serve(),
            project,
        }
    }

    fn published(files: &[(&str, &str)], scenario: &str) -> Self {
        let bench = Self::new(Project::new(files), scenario);
        bench.act("publish");
        bench
    }

    #[track_caller]
    fn act(&self, action: &str) -> Reply {
        self.client.call("scenario", json!({"action": action}))
    }

    #[track_caller]
    fn run(&self, arguments: Value) -> Reply {
        self.client.call("run_scenario", arguments)
    }
}

/// A model that is a shell script, with the prompt on its stdin.
fn model(script: &str) -> String {
    format!("model: {{command: [sh, -c, {}]}}\n", json!(script))
}
