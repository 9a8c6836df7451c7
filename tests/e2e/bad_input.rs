//! Each refusal names its cause and a remedy, and loses nothing.

use serde_json::json;

use crate::support::Project;

#[test]
#[ignore = "needs pytest"]
fn bad_arguments_are_named_and_leave_the_latest_run_alone() {
    let project = Project::pytest(&[
        (
            "test_a.py",
            "def test_total(): assert 0\ndef test_same(): pass",
        ),
        ("test_b.py", "def test_same(): pass"),
        ("notes.md", ""),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    for (arguments, code, text) in [
        (
            json!({"suit": "x"}),
            "bad-argument",
            "Did you mean `suite`?",
        ),
        (
            json!({"reruns": 1}),
            "bad-argument",
            "`reruns` must be a whole number from 2",
        ),
        (
            json!({"timeout_seconds": "soon"}),
            "bad-argument",
            "`timeout_seconds` must be",
        ),
        (
            json!({"tests": [1]}),
            "bad-argument",
            "`tests` must be a list of strings",
        ),
        (json!({"tests": [""]}), "bad-argument", "empty"),
        (
            json!({"format": "xml"}),
            "bad-argument",
            "one of text, json",
        ),
        (
            json!({"tests": ["test_a.py"], "only_failed": true}),
            "bad-argument",
            "cannot be combined",
        ),
        (
            json!({"suite": "pytst"}),
            "unknown-suite",
            "Did you mean `pytest`?",
        ),
        (
            json!({"tests": ["test_totl"]}),
            "unknown-case",
            "Did you mean `test_total`?",
        ),
        (
            json!({"tests": ["test_a.py::test_total", "test_a.py::gone"]}),
            "unknown-case",
            "test_a.py::gone",
        ),
        (json!({"tests": ["--version"]}), "unknown-case", "--version"),
        (json!({"tests": ["notes.md"]}), "unknown-case", "notes.md"),
        (
            json!({"tests": ["test_same"]}),
            "ambiguous-case",
            "pytest::test_b.py::test_same",
        ),
        (
            json!({"tests": ["../other"]}),
            "path-outside-root",
            "../other",
        ),
    ] {
        client.refused("run_tests", arguments, code).says(text);
    }
    client
        .refused("cancel_run", json!({}), "bad-argument")
        .says("`run_id` is missing");
    client.refused("get_run", json!({"run_id": "../x"}), "unknown-run");
    client.refused("classify_result", json!({"case": "nope"}), "unknown-case");
    client.refused(
        "classify_result",
        json!({"report": "/etc/hostname"}),
        "path-outside-root",
    );
    client
        .call("classify_result", json!({}))
        .has("run_id", run["run_id"].clone());
}

#[test]
fn a_broken_config_names_the_line_or_the_key() {
    let project = Project::new(&[]);
    let client = project.serve();
    for (config, text) in [
        ("[suites.a\n", "testloop.toml line 1"),
        (
            "[suites.a]\nrunner = 'pytest'\ntimeout_second = 5",
            "Did you mean `timeout_seconds`?",
        ),
        (
            "[suites.a]\nrunner = 'pytest'\ncommand = 'pytest -x'",
            "line 3: `suites.a.command`",
        ),
        ("[suites.a]\ncwd = '.'", "`suites.a.cwd` needs `runner`"),
        (
            "[suites.a]\nenabled = false",
            "no suite of that name is detected",
        ),
        (
            "detect = false\n[suites.a]",
            "leaves no suite for it to adjust",
        ),
        ("[suites.a]\nenv = { 'A=B' = 'c' }", "`suites.a.env`"),
        ("[suites.a]\nrunner = 'pytests'", "Did you mean `pytest`?"),
        (
            "[suites.a]\nrunner = 'command'",
            "`suites.a.command` is missing",
        ),
        (
            "[suites.a]\nrunner = 'pytest'\ncommand = []",
            "names no program",
        ),
        (
            "[suites.a]\nrunner = 'pytest'\ncwd = '..'",
            "`suites.a.cwd`",
        ),
        (
            "[suites.a]\nrunner = 'pytest'\nreport = 'a.xml'",
            "`suites.a.report`",
        ),
        (
            "[suites.a]\nrunner = 'pytest'\ntimeout_seconds = 0",
            "out of range",
        ),
        ("[suites.'a::b']\nrunner = 'pytest'", "suite name"),
        ("outputs = ['a[']", "not a valid glob"),
    ] {
        project.write("testloop.toml", config);
        client
            .refused("run_tests", json!({}), "bad-config")
            .says(text);
    }
    assert!(!project.has(".testloop"));
}

#[test]
fn a_config_saved_on_windows_reads_the_same() {
    let project = Project::scripted("report '<testcase name=\"a\"/>'");
    let windows = format!(
        "\u{feff}{}",
        project.read("testloop.toml").replace('\n', "\r\n")
    );
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &wide] {
        std::fs::write(project.path("testloop.toml"), bytes).unwrap();
        project.serve().run_tests().has("verdict", "green");
    }
}

#[test]
#[ignore = "needs pytest"]
fn no_runner_and_a_missing_runner_are_told_apart() {
    let project = Project::pytest(&[("README.md", "")]);
    let client = project.serve();
    client
        .refused("run_tests", json!({}), "no-runner")
        .says("testloop.toml");

    project.write("test_a.py", "def test_a(): pass");
    project.run("python3", &["-m", "venv", "--without-pip", ".venv"]);
    client
        .refused("run_tests", json!({}), "runner-missing")
        .says("pytest is not installed");

    project.write(
        "testloop.toml",
        "[suites.a]\nrunner = 'pytest'\ncommand = ['no-such-program']",
    );
    client
        .refused("run_tests", json!({}), "runner-missing")
        .says("no-such-program");
    client
        .call("project_status", json!({}))
        .has("problems/0/code", "runner-missing")
        .has("latest_run", json!(null));

    project.append(
        "testloop.toml",
        "\n[suites.b]\nrunner = 'pytest'\ncommand = ['pytest']",
    );
    client
        .run_tests()
        .has("verdict", "error")
        .has("counts/passed", 1)
        .has("problems/0/code", "runner-missing");
}
