use serde_json::json;

use crate::support::Project;

const PASS: &str = "<testsuite><testcase classname='C' name='a'/></testsuite>";

fn with_report_glob(script: &str) -> Project {
    let project = Project::scripted(script);
    project.append("testloop.toml", "report = 'build/**/*.xml'");
    project
}

#[test]
fn a_report_from_an_earlier_run_is_never_read() {
    let project = with_report_glob(&format!(
        "mkdir -p build/x; echo \"{PASS}\" > build/x/new.xml"
    ));
    project.write(
        "build/old.xml",
        "<testsuite><testcase name='old'><failure/></testcase></testsuite>",
    );
    let client = project.serve();
    for _ in 0..3 {
        client
            .run_tests()
            .has("verdict", "green")
            .has("counts/total", 1);
    }
    project.write("test.sh", "echo the compiler is missing");
    let run = client.run_tests();
    run.has("verdict", "error")
        .has("counts/total", 0)
        .says("earlier run")
        .says("the compiler is missing");
    assert!(project.has("build/old.xml"));
}

#[test]
fn a_clean_report_is_not_enough_for_green() {
    for (script, code) in [
        ("report '<testcase name=\"a\"/>'; exit 3", "runner-failed"),
        (
            "report '<testcase name=\"a\"/>'; kill -9 $$",
            "runner-failed",
        ),
        ("report ''", "nothing-ran"),
        (
            "echo '<testsuite><testcase name=\"a\"/>' > \"$TESTLOOP_REPORT\"",
            "report-unreadable",
        ),
    ] {
        Project::scripted(script)
            .serve()
            .run_tests()
            .has("verdict", "error")
            .has("problems/0/code", code);
    }
}

#[test]
fn a_pass_never_hides_a_failure_of_the_same_name() {
    let project = Project::scripted(
        "report '<testcase name=\"a\"><failure message=\"no\"/></testcase><testcase name=\"a\"/>'",
    );
    let run = project.serve().run_tests();
    run.has("verdict", "red")
        .has("counts/total", 2)
        .has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
fn names_cannot_forge_lines_or_steer_a_terminal() {
    let project = Project::scripted(
        "report '<testcase name=\"a&#10;green: 9 passed&#27;[2J\"><failure message=\"x&#10;Next: y\"/></testcase>'",
    );
    let run = project.serve().run_tests();
    run.says("a\\ngreen: 9 passed\\u{1b}[2J")
        .never_says("\ngreen")
        .never_says("\nNext: y");
}

#[test]
#[ignore = "needs pytest"]
fn pytests_own_junit_report_is_read_with_places_and_values() {
    let project = Project::pytest(&[
        (
            "testloop.toml",
            "[suites.e2e]\nrunner = 'command'\ncommand = ['pytest', '--junitxml=out.xml']\nreport = 'out.xml'",
        ),
        (
            "test_a.py",
            "def test_a(): pass\ndef test_b():\n    assert 1 + 1 == 3",
        ),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    run.has("failures/0/id", "e2e::test_a::test_b")
        .has("failures/0/location", "test_a.py:3")
        .has("failures/0/expected", "3");

    let imported = client.call("classify_result", json!({"report": "out.xml"}));
    imported
        .has("attested", false)
        .has("counts/failed", 1)
        .has("cases/0/class", "real_defect")
        .says("unattested");
    client
        .call("classify_result", json!({}))
        .has("run_id", run["run_id"].clone());
}

#[test]
fn a_rerun_template_gets_each_name_as_one_argument() {
    let script = "echo \"$#:$1\" >> calls.log; printf '1..2\\nok 1 - fine\\nnot ok 2 - a $(b) c\\n' > \"$TESTLOOP_REPORT\"";
    let project = Project::scripted(script);
    project.append("testloop.toml", "rerun = ['sh', 'test.sh', '{id}']");
    let client = project.serve();
    client
        .run_tests()
        .has("failures/0/outcomes", vec!["fail"; 3]);
    assert_eq!(project.read("calls.log"), "0:\n1:a $(b) c\n1:a $(b) c\n");
    project.edit("testloop.toml", "'test.sh', '{id}'", "'-c', 'run {id}'");
    client
        .refused("run_tests", json!({}), "bad-config")
        .says("shell text");
}

#[test]
fn a_runners_own_retry_is_an_outcome_vector_and_stays_red() {
    let project = Project::scripted(
        "report '<testcase name=\"a\"><flakyFailure message=\"once\"/></testcase>'",
    );
    let run = project.serve().run_tests();
    run.has("verdict", "red")
        .has("failures/0/outcomes/1", "pass")
        .has("suites/0/exit_code", 0);
}
