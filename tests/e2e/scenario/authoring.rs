//! Files, bundles and test memory.

use serde_json::json;

use super::{Bench, ECHO, FILE};
use crate::support::Project;

const SMALL: &str = "inputs: [{id: a, input: hello}]\ncontracts: [{contains: hello}]\n";

#[test]
fn a_bundle_keeps_its_number_until_its_content_changes() {
    let bench = Bench::published(&[], &format!("{ECHO}{SMALL}"));
    bench.project.append(FILE, "# a comment\nconcurrency: 2\n");
    bench
        .client
        .call("scenario", json!({"action": "publish", "tag": "first"}))
        .has("bundle_version", 1);
    bench.project.edit(FILE, "contains: hello", "contains: bye");
    bench
        .run(json!({}))
        .has("verdict", "error")
        .says("files are newer");
    bench.act("publish").has("bundle_version", 2);
    bench
        .run(json!({}))
        .has("verdict", "red")
        .never_says("newer");
    bench.run(json!({"bundle": 1})).has("verdict", "green");
    bench
        .act("list")
        .says("s v1 \"first\": 1 input, 20")
        .has("bundles/0/version", 2);
    bench.act("results").has("runs/1/verdict", "red");
    bench
        .project
        .edit(".testloop/scenarios/s/bundles/0002.json", "bye", "hello");
    bench
        .client
        .refused("run_scenario", json!({}), "bundle-changed");
    bench.run(json!({"bundle": "1"})).has("bundle_version", 1);
}

#[test]
fn a_broken_file_names_its_line() {
    let bench = Bench::new(Project::new(&[]), "");
    for (text, cause) in [
        (
            "goal: x\ninputs:\n  - {id: a, imput: b}\n",
            "line 3: unknown field `imput`",
        ),
        ("goal: x\ncontrcts: []\n", "Did you mean `contracts`?"),
        ("goal: x\ninputs: [\n", "scenario.yaml line"),
        ("goal: x\ngoal: y\n", "line 2"),
        ("repeats: 0\n", "`repeats` is out of range"),
    ] {
        bench.project.write(FILE, text);
        bench
            .client
            .refused("run_scenario", json!({}), "bad-config")
            .says(cause);
    }
    bench
        .client
        .refused("run_scenario", json!({"name": "../x"}), "unknown-scenario");
}

#[test]
fn check_finds_weak_spots_and_can_drop_them() {
    let scenario = "personas: [{name: ann}]\ncontracts: [{contains: a}, {regex: '('}]\ninputs:
  - {id: a, input: Where is the parcel that I ordered last week}
  - {id: b, input: Where is the parcel that I ordered last week?}
  - {id: c, input: ''}";
    let bench = Bench::new(Project::new(&[]), &format!("{ECHO}{scenario}"));
    assert_eq!(
        bench.act("check").each("problems", "code"),
        [
            "bad-contract",
            "bad-input",
            "near-duplicate",
            "idle-persona"
        ]
    );
    bench
        .client
        .call("scenario", json!({"action": "check", "fix": "drop"}))
        .says("2 inputs dropped");
    assert_eq!(bench.act("show").each("inputs", "id"), ["a"]);
    bench
        .act("synthesize")
        .says("no model is configured")
        .says(FILE);
    assert_eq!(bench.project.cli(&["scenario", "check"]).0, 1);
}

#[test]
fn ground_truth_comes_from_a_spreadsheet() {
    let table = "\u{feff}Refunds\r\nQuestion;Gold;Split\r\n\"a; b\";a;Test\r\n;;\r\nc;z;test\r\nd;d;train\r\n";
    let truth = "ground_truth: {file: t.csv, label_column: gold, split: test}\ncontracts: [{contains_expected: true}]";
    let bench = Bench::published(&[("t.csv", table)], &format!("{ECHO}{truth}"));
    bench
        .run(json!({}))
        .has("counts/total", 2)
        .has("counts/passed", 1)
        .says("expected \"z\"");
}

#[test]
fn the_profile_goes_stale_with_any_edit_and_the_log_keeps_a_persons_notes() {
    let bench = Bench::published(&[("prompt.txt", "Be kind.")], &format!("{ECHO}{SMALL}"));
    let memory = |file| format!(".testloop/test-memory/{file}.md");
    bench.act("profile").has("profile_stale", false);
    bench
        .project
        .edit(&memory("test-strategy"), "repeats: 1", "repeats: 2");
    let first = bench.run(json!({}));
    first.has("trials", 2).never_says("stale");
    bench.project.write("prompt.txt", "Be brief.");
    bench.act("profile").has("profile_stale", true);
    bench
        .project
        .append(&memory("agent-profile"), "It is brief.\n");
    bench.act("list").has("profile_stale", true);
    bench.act("profile").has("profile_stale", false);

    bench
        .project
        .edit(&memory("results-log"), "**Insight:**", "**Insight:** mine");
    let earlier = bench.project.read(&memory("results-log"));
    let second = bench.run(json!({}));
    let log = bench.project.read(&memory("results-log"));
    let (title, entry) = earlier.split_at(earlier.find("## ").unwrap());
    assert!(
        log.starts_with(title)
            && log.ends_with(entry)
            && entry.contains(first["run_id"].as_str().unwrap())
    );
    assert!(
        log.contains(second["run_id"].as_str().unwrap()) && log.contains("| Pass / Fail | 1 / 0")
    );
}
