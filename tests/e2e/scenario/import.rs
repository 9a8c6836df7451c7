//! The suites of other tools.

use serde_json::json;

use crate::support::Project;

const CONFIG: &str = "
prompts: ['Say {{ word | upper }} and {{ word }}']
providers: [{id: 'openai:chat:m', config: {apiBaseUrl: 'http://127.0.0.1:9/v1', temperature: 0}}, echo]
defaultTest: {assert: [{type: not-icontains, value: FIG}]}
tests:
  - vars: {word: [lime, fig]}
    assert:
      - {type: contains-all, value: ['{{ word }}', Say]}
      - {type: starts-with, value: Say}
      - {type: similar, value: fruit}
      - {type: contains, value: absent, weight: 0}
  - file://tests.csv
";
const TABLE: &str =
    "word,__expected1,__expected2\ngrub,icontains:GRUB,javascript:true\nkiwi,kiwi,\n";

#[test]
fn promptfoos_assertions_are_converted_or_listed() {
    let project = Project::new(&[("promptfooconfig.yaml", CONFIG), ("tests.csv", TABLE)]);
    let client = project.serve();
    let import = json!({"action": "import", "name": "s", "file": "promptfooconfig.yaml"});
    client
        .call("scenario", import.clone())
        .says("wrote 4 inputs")
        .says("`similar fruit`: no contract checks this (t1-v1, t1-v2)")
        .says("`javascript true`")
        .says("the provider echo");
    client.refused("scenario", import, "bad-argument");
    let file = ".testloop/scenarios/s/scenario.yaml";
    let written = project.read(file);
    assert!(
        written.starts_with("# Not converted: ") && written.contains("protocol: openai"),
        "{written}"
    );

    let inputs = &written[written.find("inputs:").unwrap()..];
    project.write(
        file,
        &format!("target: {{command: [cat], output: /input}}\n{inputs}"),
    );
    client.call("scenario", json!({"action": "publish"}));
    let run = client.call("run_scenario", json!({}));
    assert_eq!(run.each("failures", "id"), ["t1-v2", "t3"], "{}", run.text);
}

#[test]
fn variables_read_as_they_do_in_promptfoo() {
    let config = r#"
prompts: ['{{ a }} {{ b }} {{ c }} {{ (d | load).e }}.']
tests: [{vars: {a: Yes, b: true, c: "{{ a }}!\n", d: '{"e": 1}'}, assert: [{type: equals, value: No}]}]"#;
    let project = Project::new(&[("promptfooconfig.yaml", config)]);
    project.cli(&["scenario", "import"]);
    let shown = project.serve().call("scenario", json!({"action": "show"}));
    shown
        .has("inputs/0/input", "Yes true Yes! 1.")
        .has("inputs/0/contracts/0/equals", "No");
}

#[test]
fn a_table_is_imported_alone_and_is_no_ground_truth() {
    let project = Project::new(&[("tests.csv", TABLE)]);
    let (code, text) = project.cli(&["scenario", "import", "tests.csv"]);
    assert!(code == 0 && text.contains("add `target`"), "{text}");
    assert!(
        project
            .cli(&["scenario", "show", "tests"])
            .1
            .contains("- t1: grub")
    );

    let scenario = "ground_truth: {file: tests.csv, input_column: word, label_column: __expected1}";
    project.write(".testloop/scenarios/g/scenario.yaml", scenario);
    assert!(
        project
            .cli(&["scenario", "show", "g"])
            .1
            .contains("scenario import")
    );
}

#[test]
fn fluxloops_folder_gives_inputs_personas_contracts_and_a_target() {
    let project = Project::new(&[
        (
            "shop/configs/input.yaml",
            "personas: [{name: ann, description: Hurried}]\nbase_inputs: [{input: Hi}]",
        ),
        (
            "shop/configs/simulation.yaml",
            "runner: {target: 'agents.wrapper:run'}",
        ),
        (
            "shop/inputs/generated.yaml",
            "inputs: [{input: hi!!, metadata: {persona: ann}}]",
        ),
        (
            "shop/contracts/a.yaml",
            "type: must_not\ndescription: Promises a refund",
        ),
    ]);
    assert_eq!(project.cli(&["scenario", "import", "shop"]).0, 0);
    let written = project.read(".testloop/scenarios/shop/scenario.yaml");
    for part in [
        "agents.wrapper:run",
        "persona: ann",
        "Hurried",
        "hi!!",
        "rubric: Promises a refund",
    ] {
        assert!(written.contains(part), "{written}");
    }
}

#[test]
fn a_header_as_people_type_it_is_read_and_an_unset_variable_is_named() {
    let project = Project::new(&[
        (
            "promptfooconfig.yaml",
            "prompts: ['{{ word }} {{ wrod }}']\ntests: file://tests.csv",
        ),
        ("tests.csv", "word,__Expected,\nlime,lime,\n"),
    ]);
    let reply = project
        .cli(&["scenario", "import", "s", "--file", "promptfooconfig.yaml"])
        .1;
    assert!(
        reply.contains("wrote 1 input") && reply.contains("`wrod`, which is not set"),
        "{reply}"
    );
    assert!(
        !project
            .read(".testloop/scenarios/s/scenario.yaml")
            .contains("\"\":")
    );
}
