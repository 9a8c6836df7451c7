//! Which suites a project has: testloop.toml beside detection, other worktrees, and what `doctor`,
//! `project_status` and `run_tests` say when there is nothing to run.

use serde_json::json;

use crate::support::Project;

const READS_MODE: &str = "import os\ndef test_mode(): assert os.environ.get('MODE') != 'bad'\n";

fn two_packages() -> Project {
    Project::pytest(&[
        (".gitignore", "__pycache__"),
        ("apps/api/pytest.ini", ""),
        ("apps/api/test_api.py", READS_MODE),
        ("apps/web/pytest.ini", ""),
        ("apps/web/test_web.py", READS_MODE),
    ])
}

#[test]
#[ignore = "needs pytest"]
fn a_table_adjusts_drops_adds_or_replaces_detected_suites() {
    let project = two_packages();
    let client = project.serve();
    let suites_with = |config: &str| {
        project.write("testloop.toml", config);
        let status = client.call("project_status", json!({}));
        status.each("suites", "name")
    };
    let [api, web] = ["pytest@apps/api", "pytest@apps/web"];
    let own = "[suites.own]\nrunner = 'command'\ncommand = ['true']\n";
    assert_eq!(suites_with(own), ["own"]);
    assert_eq!(
        suites_with(&format!("detect = true\n{own}")),
        [api, web, "own"]
    );
    assert_eq!(
        suites_with(&format!("[suites.'{api}']\nenabled = false")),
        [web]
    );
    client
        .run_tests()
        .says(&format!("testloop.toml disables {api}."));
    client
        .refused("run_tests", json!({"suite": api}), "unknown-suite")
        .says("disables");
    assert_eq!(
        suites_with(&format!("[suites.'{web}']\nenv.MODE = 'bad'")),
        [api, web]
    );
    client
        .run_tests()
        .has("scope", "full")
        .has("counts/passed", 1)
        .has("failures/0/id", format!("{web}::test_web.py::test_mode"));

    project.write(
        "testloop.toml",
        "[suites.'pytest@app/web']\nenabled = false",
    );
    client
        .refused("run_tests", json!({}), "bad-config")
        .says("Did you mean `pytest@apps/web`?");
}

#[test]
#[ignore = "needs pytest"]
fn the_guard_sees_a_dropped_suite_and_a_new_variable() {
    let project = two_packages();
    project.commit();
    project.write(
        "testloop.toml",
        "[suites.'pytest@apps/api']\nenabled = false\n[suites.'pytest@apps/web']\nenv.MODE = 'lax'",
    );
    let (code, reply) = project.cli(&["guard", "--base", "HEAD"]);
    assert_eq!(code, 4, "{reply}");
    for finding in ["case-gone", "enabled = false", "another value of MODE"] {
        assert!(reply.contains(finding), "{finding} is not in {reply}");
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_nested_worktree_is_not_detected_collected_hashed_or_judged() {
    let project = Project::pytest(&[
        (".gitignore", "__pycache__"),
        ("pytest.ini", "[pytest]"),
        ("test_a.py", "def test_a(): pass"),
    ]);
    project.commit();
    project.run("git", &["worktree", "add", "-q", "trees/other"]);
    let client = project.serve();
    client
        .run_tests()
        .has("verdict", "green")
        .has("counts/total", 1);
    project.write("trees/other/test_a.py", "def test_a(): assert 0");
    let status = client.call("project_status", json!({}));
    status.has("latest_run/stale", false);
    assert_eq!(status.each("suites", "name"), ["pytest"]);
    client
        .refused(
            "run_tests",
            json!({"tests": ["trees/other"]}),
            "path-outside-root",
        )
        .says("another git worktree");
    let (_, reply) = project.cli(&["guard", "--base", "HEAD"]);
    assert!(reply.contains("base-is-head"), "{reply}");
}

#[test]
fn every_command_gives_the_same_cause_when_no_suite_is_found() {
    let project = Project::new(&[("README.md", "")]);
    for command in ["doctor", "status", "test"] {
        let (code, reply) = project.cli(&[command]);
        assert!(
            reply.contains("no-runner: no tests were detected"),
            "{reply}"
        );
        assert_eq!(code == 0, command == "status", "{reply}");
    }
    project.write("testloop.toml", "[checks.lint]\ncommand = ['true']");
    assert_eq!(project.cli(&["doctor"]).0, 0);
}

#[test]
fn a_repository_of_another_user_is_named_as_the_cause_and_tests_still_run() {
    let project = Project::scripted("report '<testcase name=\"a\"/>'");
    project.commit();
    // The machine's own settings may trust every folder.
    let project = project
        .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
        .with_env("GIT_CONFIG_NOSYSTEM", "1")
        .with_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    for (command, is_success) in [
        (&["doctor"][..], false),
        (&["guard", "--base", "main"], false),
        (&["status"], true),
        (&["test"], true),
    ] {
        let (code, reply) = project.cli(command);
        assert!(
            reply.contains("dubious-ownership") && reply.contains("safe.directory"),
            "{reply}"
        );
        assert_eq!(code == 0, is_success, "{reply}");
    }
}
