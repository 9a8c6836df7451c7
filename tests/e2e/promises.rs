//! What a release offered, and what it stored, works in every later one. tests/data/released holds
//! both, and changes only by addition.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Project, repository_files};

const INTERFACE: &str = "tests/data/released/interface.txt";

/// A line for each type and word that each field of a schema may have.
fn facts(path: &str, schema: &Value, root: &Value, lines: &mut BTreeSet<String>) {
    if let Some(name) = schema["$ref"].as_str() {
        facts(path, root.pointer(&name[1..]).unwrap(), root, lines);
    }
    let items = |key: &str| schema[key].as_array().into_iter().flatten();
    let words = items("enum")
        .chain(items("type"))
        .chain([&schema["const"], &schema["type"]]);
    let words = words
        .filter_map(Value::as_str)
        .filter(|word| *word != "null");
    lines.extend(words.map(|word| format!("{path} {word}")));
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        facts(&format!("{path}.{name}"), inner, root, lines);
    }
    for inner in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(items) {
        facts(path, inner, root, lines);
    }
    for key in ["items", "additionalProperties"]
        .into_iter()
        .filter(|key| schema[*key].is_object())
    {
        facts(&format!("{path}[]"), &schema[key], root, lines);
    }
}

fn flags(project: &Project, command: &[&str], lines: &mut BTreeSet<String>) {
    let help = project.cli(&[command, &["-h"]].concat()).1;
    let name = command.join(" ");
    let flag = Regex::new(r"(?m)^ +(?:-\w, )?(--[a-z-]+)").unwrap();
    let own: BTreeSet<_> = flag
        .captures_iter(&help)
        .map(|found| found[1].to_owned())
        .collect();
    lines.extend(
        own.iter()
            .filter(|flag| *flag != "--root")
            .map(|flag| format!("testloop {name} {flag}")),
    );
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for inner in listed
        .map_while(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
    {
        flags(project, &[command, &[inner]].concat(), lines);
    }
}

#[test]
fn nothing_that_was_released_is_removed_and_no_argument_becomes_required() {
    let project = Project::new(&[]);
    let mut today = BTreeSet::new();
    let released = &repository_files(INTERFACE)[0].1;
    let released: BTreeSet<_> = released.lines().map(str::to_owned).collect();
    let mut required = Vec::new();
    for tool in project.serve().tools() {
        today.insert(format!("tool {}", tool.name));
        let schema = json!(tool.input_schema);
        facts(&tool.name, &schema, &schema, &mut today);
        let names = schema["required"].as_array().into_iter().flatten();
        let is_old = released.contains(&format!("tool {}", tool.name));
        required.extend(names.map(|name| (is_old, format!("{} requires {name}", tool.name))));
    }
    for (file, text) in repository_files("schemas")
        .iter()
        .filter(|(file, _)| !file.contains(".input."))
    {
        let name = &file["schemas/".len()..file.len() - ".json".len()];
        let schema = serde_json::from_str(text).unwrap();
        facts(name, &schema, &schema, &mut today);
    }
    flags(&project, &[], &mut today);
    for (is_old, line) in required {
        assert!(
            !is_old || released.contains(&line),
            "{line}, and did not before"
        );
        today.insert(line);
    }
    let gone: Vec<_> = released
        .difference(&today)
        .filter(|line| !line.contains(" requires "))
        .collect();
    assert_eq!(gone, [""; 0]);
    if std::env::var_os("TESTLOOP_RECORD_INTERFACE").is_some() {
        let text: String = today.iter().map(|line| format!("{line}\n")).collect();
        std::fs::write(format!("{}/{INTERFACE}", env!("CARGO_MANIFEST_DIR")), text).unwrap();
    }
}

/// Each archive of a folder, unpacked. Every run that it had reads as it did.
fn stored_projects(folder: &str, least_runs: usize) -> Vec<Project> {
    let folder = format!(
        "{}/tests/data/released/{folder}",
        env!("CARGO_MANIFEST_DIR")
    );
    let unpack = |archive: std::io::Result<std::fs::DirEntry>| {
        let project = Project::new(&[]);
        let archive = archive.unwrap().path();
        project.run(
            "tar",
            &["-xzf", archive.to_str().unwrap(), "--no-same-owner"],
        );
        let client = project.serve();
        let runs = project.read("runs.txt");
        for (run_id, start) in runs.lines().map(|line| line.split_once(' ').unwrap()) {
            let text = client.call("get_run", json!({"run_id": run_id})).text;
            assert!(
                text.starts_with(start),
                "{run_id} began with {start}, and is now {text}"
            );
        }
        assert!(runs.lines().count() > least_runs);
        project
    };
    let projects: Vec<_> = std::fs::read_dir(folder).unwrap().map(unpack).collect();
    assert!(!projects.is_empty());
    projects
}

#[test]
fn a_repository_of_each_release_keeps_its_declarations_approvals_and_history() {
    for project in stored_projects("repositories", 4) {
        project
            .serve()
            .call("check_change", json!({}))
            .has("verdict", "green")
            .has("base_name", "the start of the turn")
            .has("approved", 1)
            .has("behaviour_changes/0/reason", "Shipping is 5.90.");
        assert!(project.cli(&["flaky"]).1.contains("coin: on 1 commit"));
        assert_eq!(project.cli(&["report"]).0, 0);
        assert!(
            project
                .read(".testloop/state/report.html")
                .contains("100% with the skill")
        );
    }
}

#[test]
fn a_project_of_each_release_opens_whole_and_goes_on() {
    for project in stored_projects("projects", 10) {
        let client = project.serve();
        for command in [
            &["doctor"][..],
            &["report"],
            &["session", "validate"],
            &["gates"],
        ] {
            let (code, text) = project.cli(command);
            assert_eq!(code, 0, "{text}");
        }
        client
            .call(
                "testing_session",
                json!({"action": "log", "type": "finding", "summary": "Later."}),
            )
            .has("event_count", 4);
        client
            .call("run_scenario", json!({}))
            .has("verdict", "green")
            .has("bundle_version", 1);
        client
            .call("init_optimization", json!({}))
            .has("resumed", true)
            .has("step", 2);
        client
            .call("finalize_optimization", json!({}))
            .has("best_score", 1.0);
        project.write("second", "mended");
        client
            .call("test_cycle", json!({"action": "finish"}))
            .has("verdict", "green")
            .has("counts/quarantined", 1);
    }
}
