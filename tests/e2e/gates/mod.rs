//! The gates.

mod canary;
mod guard;
mod init;
mod layers;
mod release;
mod reuse;

use serde_json::{Value, json};

use crate::support::{Project, Reply};

/// A check that is a line of shell.
fn check(name: &str, layer: &str, script: &str, more: &str) -> String {
    format!(
        "[checks.{name}]\nlayer = '{layer}'\ncommand = ['sh', '-c', {}]\n{more}\n",
        json!(script)
    )
}

#[track_caller]
fn gates(project: &Project, arguments: Value) -> Reply {
    project.serve().call("run_gates", arguments)
}

fn statuses(reply: &Reply) -> Vec<String> {
    let checks = reply["checks"].as_array().unwrap().iter();
    checks
        .map(|check| {
            format!(
                "{} {}",
                check["id"].as_str().unwrap(),
                check["status"].as_str().unwrap()
            )
        })
        .collect()
}
