//! `init` derives gates from what a project runs already.

use serde_json::json;

use super::gates;
use crate::support::Project;

const WORKFLOW: &str = "on:\n  pull_request:\n    paths: ['web/**', 'gone/**']\njobs:\n  web:\n    steps:\n    \
    - run: touch ran\n    - run: sh lint.sh\n      working-directory: web\n    - run: sh deploy.sh\n";

#[test]
fn what_it_writes_passes_an_audit_and_follows_filters_and_members() {
    let project = Project::new(&[
        (
            "test_a.py",
            "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.assertTrue(1)\n",
        ),
        (
            "pyproject.toml",
            "[tool.uv.workspace]\nmembers = ['libs/*']",
        ),
        ("libs/core/pyproject.toml", ""),
        (".github/workflows/web.yml", WORKFLOW),
        ("web/lint.sh", "./own-linter"),
        ("deploy.sh", "touch ran"),
    ]);
    let client = project.serve();
    client
        .call("init", json!({"plan_only": true}))
        .has("written", false);
    assert!(!project.has("testloop.toml"));
    client
        .call("init", json!({}))
        .has("checks", json!(["unittest", "lint@web"]))
        .has(
            "surfaces",
            json!(["libs/core", "tooling", "unittest", "web"]),
        )
        .says("Left out, since it may deploy or publish: `sh deploy.sh`.");
    assert!(!project.has("ran"));
    gates(&project, json!({"audit": true})).has("verdict", "passed");

    project.commit();
    let planned =
        || gates(&project, json!({"stage": "premerge", "plan_only": true})).each("checks", "id");
    project.write("libs/core/a.py", "");
    assert_eq!(planned(), ["unittest"]);
    project.write("web/a.css", "");
    assert_eq!(planned(), ["unittest", "lint@web"]);
}

#[test]
fn where_the_only_source_of_checks_is_broken_the_refusal_names_it() {
    for (file, text) in [("package.json", "{,}"), (".gitlab-ci.yml", "a: [")] {
        let (exit, reply) = Project::new(&[(file, text)]).cli(&["init"]);
        assert!(
            exit == 3 && reply.starts_with(&format!("bad-config: {file}")),
            "{reply}"
        );
    }
}
