//! The tool list.

use serde_json::{Value, json};

use crate::support::{Client, Project};

#[test]
fn schemas_are_flat_described_and_annotated() {
    let project = Project::new(&[]);
    for tool in project.serve().tools() {
        let schema = Value::Object((*tool.input_schema).clone());
        for unportable in [
            "$ref", "$defs", "anyOf", "oneOf", "allOf", "\"null\"", "uint",
        ] {
            assert!(
                !schema.to_string().contains(unportable),
                "{} has {unportable}",
                tool.name
            );
        }
        for (name, property) in schema["properties"].as_object().unwrap() {
            assert!(
                property["type"].is_string() && property["description"].is_string(),
                "{} {name}",
                tool.name
            );
            assert_eq!(
                property["type"] == "array",
                property["items"]["type"].is_string()
            );
        }
        assert!(tool.output_schema.is_none());
        assert!(tool.description.unwrap().len() < 1000);
        let reads_only = ["project_status", "get_run", "compare_runs"].contains(&&*tool.name);
        assert_eq!(
            tool.annotations.unwrap().read_only_hint,
            Some(reads_only),
            "{}",
            tool.name
        );
    }
}

#[test]
fn toolsets_narrow_the_catalogue() {
    let project = Project::new(&[]);
    let names = |toolsets| -> Vec<_> {
        let client = Client::connect(project.testloop(&["serve", "--toolsets", toolsets]));
        client.tools().into_iter().map(|tool| tool.name).collect()
    };
    assert_eq!(
        names("gates"),
        [
            "project_status",
            "get_run",
            "cancel_run",
            "run_gates",
            "init"
        ]
    );
    assert!(names("gates,tests").contains(&"run_tests".into()));
}

#[test]
#[ignore = "needs pytest"]
fn starting_listing_and_status_write_nothing() {
    let project = Project::pytest(&[("test_a.py", "def test_a(): pass")]);
    let client = project.serve();
    client
        .call("project_status", json!({}))
        .has("suites/0/name", "pytest")
        .says("Next: run_tests");
    client.refused("get_run", json!({}), "unknown-run");
    client.hang_up();
    assert!(!project.has(".testloop"));
}

#[test]
#[ignore = "needs pytest"]
fn stringified_arguments_are_accepted() {
    let project = Project::pytest(&[("test_a.py", "def test_a(): assert 0\ndef test_b(): pass")]);
    let arguments = json!({"tests": "[\"test_a\"]", "reruns": "3", "only_failed": "false", "timeout_seconds": 60.0, "suite": null});
    let reply = project.serve().call("run_tests", arguments);
    reply
        .has("counts/total", 1)
        .has("failures/0/outcomes", vec!["fail"; 4]);
}

#[test]
#[ignore = "needs pytest"]
fn a_long_reply_is_cut_and_says_how_to_get_the_rest() {
    let tests: String = (0..120)
        .map(|n| format!("def test_{n}():\n    assert 'got' * 40 == 'want {n}'\n"))
        .collect();
    let project = Project::pytest(&[("test_a.py", &tests)]);
    let client = project.serve();
    let first = client.run_tests();
    first
        .has("page/totals/failures", 120)
        .says("more causes left out")
        .says("Next: ");
    assert_eq!(first.each("failures", "id").len(), 50);

    let (_, rest) = first.text.split_once("): get_run ").unwrap();
    let arguments: Value = serde_json::from_str(rest.lines().next().unwrap()).unwrap();
    let shown = arguments["offset"].as_u64().unwrap();
    first.says(&format!("\n{shown}. test_a.py"));
    client
        .call("get_run", arguments)
        .says(&format!("\n{}. test_a.py", shown + 1))
        .never_says("\n1. ");
    let last = client.call("get_run", json!({"offset": 118, "limit": 5}));
    assert_eq!(
        last.each("failures", "id"),
        ["pytest::test_a.py::test_118", "pytest::test_a.py::test_119"]
    );
}
