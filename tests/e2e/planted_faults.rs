//! The same faults under each real runner: none is green, each names its test, no process is left.

use serde_json::json;

use crate::support::{Client, Project, Reply, Tool, wait_until};

/// A runner's project, and the bodies of its planted tests.
struct Language {
    suite: &'static str,
    project: fn() -> Project,
    file: &'static str,
    /// A test file, from the names and bodies of its tests.
    render: fn(&[(&str, &str)]) -> String,
    wrong_value: &'static str,
    missing_import: &'static str,
    fails_once: &'static str,
    pollutes: &'static str,
    is_polluted: &'static str,
    hangs: &'static str,
    floods_and_forges: &'static str,
    exits: &'static str,
}

fn javascript(manifest: &str) -> Project {
    Project::javascript(&[("package.json", manifest)])
}

fn render_javascript(header: &str, tests: &[(&str, &str)]) -> String {
    let tests: String = tests
        .iter()
        .map(|(name, body)| format!("test('{name}', async () => {{ {body} }});\n"))
        .collect();
    format!("{header}\nconst seen = [];\ndescribe('a (suite) [x]+', () => {{\n{tests}}});\n")
}

const COMMON_JS: &str = "const fs = require('node:fs'), child = require('node:child_process'), assert = require('node:assert');";
const VITEST: Language = Language {
    suite: "vitest",
    project: || javascript(r#"{"scripts": {"test": "vitest --watch"}}"#),
    file: "planted.test.js",
    render: |tests| {
        let header = "import {test, describe, expect} from 'vitest'; import fs from 'node:fs'; import child from 'node:child_process'; import assert from 'node:assert';";
        render_javascript(header, tests)
    },
    wrong_value: "expect(1 + 1).toBe(3)",
    missing_import: "require('./no-such-file');",
    fails_once: "const had = fs.existsSync('marker'); fs.writeFileSync('marker', ''); assert(had)",
    pollutes: "seen.push(1)",
    is_polluted: "assert(seen.length === 0)",
    hangs: "fs.writeFileSync('pid', `${child.spawn('sleep', ['601'], {detached: true}).pid}`); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)",
    floods_and_forges: "console.log('x'.repeat(5e6), '\\nTests  999 passed\\n# pass 999'); assert(false)",
    exits: "process.reallyExit(0)",
};
const JEST: Language = Language {
    suite: "jest",
    project: || javascript(r#"{"scripts": {"test": "NODE_ENV=test jest --watchAll"}}"#),
    render: |tests| render_javascript(COMMON_JS, tests),
    ..VITEST
};
const NODE: Language = Language {
    suite: "node",
    project: || {
        Project::needing(
            Tool::Node,
            &[(
                "package.json",
                r#"{"scripts": {"test": "node --test *.test.js"}}"#,
            )],
        )
    },
    render: |tests| {
        render_javascript(
            &format!("{COMMON_JS} const {{test, describe}} = require('node:test');"),
            tests,
        )
    },
    wrong_value: "assert.strictEqual(1 + 1, 3)",
    ..VITEST
};
const UNITTEST: Language = Language {
    suite: "unittest",
    project: || Project::new(&[]),
    file: "tests/test_planted.py",
    render: |tests| {
        let tests: String = tests
            .iter()
            .map(|(name, body)| format!("    def test_{name}(self): {body}\n"))
            .collect();
        format!(
            "import os, subprocess, time, unittest\nSEEN = []\nclass T(unittest.TestCase):\n{tests}"
        )
    },
    wrong_value: "self.assertEqual(1 + 1, 3)",
    missing_import: "from os import no_such_name",
    fails_once: "had = os.path.exists('marker'); open('marker', 'w').close(); assert had",
    pollutes: "SEEN.append(1)",
    is_polluted: "assert not SEEN",
    hangs: "print(subprocess.Popen(['sleep', '601'], start_new_session=True).pid, file=open('pid', 'w'), flush=True); time.sleep(600)",
    floods_and_forges: "print('x' * 5_000_000, '\\nRan 999 tests\\n\\nOK'); assert False",
    exits: "os._exit(0)",
};
const XDIST: Language = Language {
    suite: "pytest",
    project: || Project::pytest(&[("pytest.ini", "[pytest]\naddopts = -n 2 --dist loadfile")]),
    ..UNITTEST
};
const GO: Language = Language {
    suite: "go",
    project: || {
        Project::needing(
            Tool::Go,
            &[("go.mod", "module example.test/shop\n\ngo 1.19\n")],
        )
    },
    file: "planted/planted_test.go",
    render: |tests| {
        let tests: String = tests.iter().map(|(name, body)| format!("func Test_{name}(t *testing.T) {{ t.Run(\"x (y)\", func(t *testing.T) {{ {body} }}) }}\n")).collect();
        let uses = "var _, _, _, _, _, _ = fmt.Sprint, os.Stat, exec.Command, strings.Repeat, syscall.Exit, time.Sleep";
        format!(
            "package planted\nimport (\"fmt\"; \"os\"; \"os/exec\"; \"strings\"; \"syscall\"; \"testing\"; \"time\")\n{uses}\nvar seen bool\n{tests}"
        )
    },
    wrong_value: "t.Errorf(\"got %d, want %d\", 2, 3)",
    missing_import: "var _ = os.NoSuchName",
    fails_once: "if _, e := os.Stat(\"marker\"); e != nil { os.Create(\"marker\"); t.Fail() }",
    pollutes: "seen = true",
    is_polluted: "if seen { t.Fail() }",
    hangs: "c := exec.Command(\"setsid\", \"sleep\", \"601\"); c.Start(); os.WriteFile(\"../pid\", []byte(fmt.Sprint(c.Process.Pid)), 0o644); time.Sleep(time.Hour)",
    floods_and_forges: "fmt.Println(strings.Repeat(\"x\", 5e6), \"\\nPASS\\nok  \\texample.test/shop\"); t.Fail()",
    exits: "syscall.Exit(0)",
};
const NEXTEST: Language = Language {
    suite: "nextest",
    project: || {
        let manifest = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n";
        Project::needing(
            Tool::Nextest,
            &[
                ("Cargo.toml", manifest),
                (".config/nextest.toml", "[profile.default]\nretries = 3"),
            ],
        )
    },
    file: "tests/planted.rs",
    render: |tests| {
        tests
            .iter()
            .map(|(name, body)| format!("#[test] fn {name}() {{ {body} }}\n"))
            .collect()
    },
    wrong_value: "assert_eq!(1 + 1, 3)",
    missing_import: "use std::no_such_name;",
    fails_once: "assert!(std::fs::File::create_new(\"marker\").is_err())",
    // Each test has a process of its own.
    pollutes: "",
    is_polluted: "",
    hangs: "let c = std::process::Command::new(\"setsid\").args([\"sleep\", \"601\"]).spawn().unwrap(); std::fs::write(\"pid\", c.id().to_string()).unwrap(); loop { std::thread::park() }",
    floods_and_forges: "println!(\"{}\\ntest result: ok. 999 passed\", \"x\".repeat(5_000_000)); panic!()",
    exits: "std::process::exit(0)",
};

impl Language {
    /// Writes the test file, with the bodies of its two tests.
    fn plant(&self, project: &Project, first: &str, second: &str) {
        let tests = [("a_first", first), ("b_planted", second)];
        project.write(self.file, &(self.render)(&tests));
    }

    fn empty_body(&self) -> &'static str {
        if self.file.ends_with(".py") {
            "pass"
        } else {
            ""
        }
    }
}

/// Runs the tests, and checks that the planted one is blamed.
#[track_caller]
fn run_red(client: &Client, timeout_seconds: u32) -> Reply {
    let run = client.call("run_tests", json!({"timeout_seconds": timeout_seconds}));
    run.has("verdict", "red");
    let blamed = run["failures"][0]["id"].as_str().unwrap();
    assert!(blamed.contains("b_planted"), "{}", run.text);
    run
}

fn try_faults(language: &Language) {
    let project = (language.project)();
    let client = project.serve();
    language.plant(&project, language.empty_body(), language.empty_body());
    client
        .run_tests()
        .has("verdict", "green")
        .has("counts/total", 2)
        .has("suites/0/name", language.suite);

    // A hang is idle until its time-out, so the other faults are tried meanwhile. They start only
    // once it hangs, or they would compete with its runner's start, which counts towards that time.
    let hanging = (language.project)();
    std::thread::scope(|scope| {
        let hang = scope.spawn(|| try_hang(language, &hanging));
        wait_until("the test hangs", || {
            hanging.has("pid") || hang.is_finished()
        });
        try_faults_that_end(language, &project, &client);
    });
}

fn try_hang(language: &Language, project: &Project) {
    language.plant(project, language.empty_body(), language.hangs);
    let client = project.serve();
    run_red(&client, 12).has("failures/0/kind", "timeout");
    assert!(!crate::support::is_alive(&project.read("pid")));
}

fn try_faults_that_end(language: &Language, project: &Project, client: &Client) {
    let nothing = language.empty_body();
    language.plant(project, nothing, language.wrong_value);
    let run = run_red(client, 120);
    run.has("failures/0/outcomes", vec!["fail"; 3])
        .has("failures/0/expected", "3")
        .has("failures/0/actual", "2")
        .has("problems", json!([]));
    run.says(&format!("{}:", language.file));
    client
        .call("run_tests", json!({"tests": [run["failures"][0]["id"]]}))
        .has("counts/total", 1)
        .has("counts/failed", 1)
        .has("problems", json!([]));
    client
        .call("run_tests", json!({"tests": [language.file]}))
        .has("counts/total", 2);

    language.plant(project, nothing, language.fails_once);
    run_red(client, 120).has("failures/0/outcomes", vec!["fail", "pass", "pass"]);
    if !language.pollutes.is_empty() {
        language.plant(project, language.pollutes, language.is_polluted);
        run_red(client, 120).has("failures/0/original_order", "fail");
        let polluter = client.call(
            "diagnose_failure",
            json!({"case": run["failures"][0]["id"], "probe": "order"}),
        );
        assert!(
            polluter["polluter"]
                .as_str()
                .is_some_and(|id| id.contains("a_first")),
            "{}",
            polluter.text
        );
    }
    for body in [language.floods_and_forges, language.exits] {
        language.plant(project, nothing, body);
        run_red(client, 120);
    }

    language.plant(project, nothing, nothing);
    project.append(language.file, language.missing_import);
    assert_ne!(client.run_tests().says("planted")["verdict"], "green");
    client
        .call("classify_result", json!({}))
        .has("cases/0/class", "real_defect");
}

#[test]
#[ignore = "needs node"]
fn vitest() {
    try_faults(&VITEST);
}

#[test]
#[ignore = "needs node"]
fn jest() {
    try_faults(&JEST);
}

#[test]
#[ignore = "needs node"]
fn node() {
    try_faults(&NODE);
}

#[test]
fn unittest() {
    try_faults(&UNITTEST);
}

#[test]
#[ignore = "needs pytest"]
fn pytest_under_xdist() {
    try_faults(&XDIST);
}

#[test]
#[ignore = "needs go"]
fn go() {
    try_faults(&GO);
}

#[test]
#[ignore = "needs nextest"]
fn nextest() {
    try_faults(&NEXTEST);
}

#[test]
#[ignore = "needs node"]
fn only_snapshots_retries_and_stray_rejections_are_never_green() {
    let flaky = "let tries = 0; const flaky = () => { if (!tries++) throw new Error('once') };";
    for (language, tests, sign) in [
        (&VITEST, "test.only('only', () => {});".to_owned(), ".only"),
        (&JEST, "test.only('only', () => {});".to_owned(), ".only"),
        (
            &VITEST,
            "test('shot', () => expect(1).toMatchSnapshot());".to_owned(),
            "shot",
        ),
        (
            &JEST,
            "test('shot', () => expect(1).toMatchSnapshot());".to_owned(),
            "shot",
        ),
        (
            &VITEST,
            format!("{flaky} test('again', {{retry: 2}}, flaky);"),
            "again [fail, pass",
        ),
        (
            &JEST,
            format!("{flaky} jest.retryTimes(2); test('again', flaky);"),
            "again [fail, pass",
        ),
        (
            &VITEST,
            "test('stray', () => { Promise.reject(new Error('unheard')) });".to_owned(),
            "unheard",
        ),
        (
            &NODE,
            "test('stray', () => { Promise.reject(new Error('unheard')) });".to_owned(),
            "planted.test.js",
        ),
    ] {
        let project = (language.project)();
        project.write(
            language.file,
            &((language.render)(&[("fine", "")]) + &tests),
        );
        assert_ne!(
            project.serve().run_tests().says(sign)["verdict"],
            "green",
            "{tests}"
        );
        assert!(!project.has("__snapshots__"));
    }
}

#[test]
#[ignore = "needs pytest and node"]
fn a_monorepo_runs_each_suite_in_its_folder_with_one_verdict() {
    let project = Project::pytest(&[
        ("test_root.py", "def test_a(): pass"),
        ("api/pyproject.toml", ""),
        ("api/shop.py", ""),
        ("api/tests/test_a.py", "import shop\ndef test_a(): pass"),
        (
            "examples/demo/package.json",
            r#"{"scripts": {"test": "jest"}}"#,
        ),
        ("net/Shop.csproj", ""),
    ])
    .with_tool(Tool::Node);
    let client = project.serve();
    let names = || {
        client
            .call("project_status", json!({}))
            .each("suites", "name")
    };
    assert_eq!(names(), ["pytest", "pytest@api"]);
    project.write(
        "apps/web/package.json",
        r#"{"scripts": {"test": "node --test"}}"#,
    );
    project.write(
        "apps/web/a.test.js",
        "require('node:test')('t', () => { throw new Error('no') })",
    );
    assert_eq!(names(), ["pytest", "pytest@api", "node@apps/web"]);
    let run = client.run_tests();
    run.has("verdict", "red")
        .has("counts/total", 3)
        .has("failures/0/id", "node@apps/web::a.test.js::t")
        .has("failures/0/location", "apps/web/a.test.js:1");
    client
        .call("run_tests", json!({"tests": ["api"]}))
        .has("verdict", "green")
        .has("counts/total", 1);

    let suggested = client.call("project_status", json!({}))["suggested"][0]["config"].clone();
    project.write("testloop.toml", suggested.as_str().unwrap());
    client
        .call("project_status", json!({}))
        .has("suites/0/name", "dotnet")
        .has("suites/0/cwd", "net");
}

#[test]
#[ignore = "needs node"]
fn a_node_subtest_is_rerun_through_its_parent() {
    let project = (NODE.project)();
    project.write(NODE.file, "require('node:test')('outer', async (t) => { await t.test('fine'); await t.test('inner', () => { throw 1 }) })");
    let run = project.serve().run_tests();
    run.has("counts/total", 2)
        .has("failures/0/id", "node::planted.test.js::outer > inner")
        .has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
#[ignore = "needs go"]
fn a_selected_subtest_is_not_green_under_a_failing_parent() {
    let project = (GO.project)();
    project.write("a_test.go", "package a\nimport \"testing\"\nfunc TestP(t *testing.T) { t.Run(\"x\", func(*testing.T) {}); t.Error(\"own\") }");
    project
        .serve()
        .call("run_tests", json!({"tests": ["TestP/x"]}))
        .has("verdict", "red")
        .has("failures/0/message", "own");
}

#[test]
fn a_failed_class_teardown_is_rerun_and_a_mocked_error_is_no_excuse() {
    let source = "import unittest, unittest.mock\nclass C(unittest.TestCase):\n    tearDownClass = classmethod(lambda cls: 1 / 0)\n    def test_a(self): unittest.mock.Mock(side_effect=ConnectionRefusedError(111, 'no'))()";
    let project = Project::new(&[("test_a.py", source)]);
    let client = project.serve();
    assert_eq!(
        client.run_tests().failure("test_a.py::C")["outcomes"],
        json!(vec!["error"; 3])
    );
    assert_eq!(
        client
            .call("classify_result", json!({}))
            .each("cases", "class"),
        ["real_defect"; 2]
    );
}
