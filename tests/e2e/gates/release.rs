//! The release baseline.

use serde_json::json;

use super::{check, gates};
use crate::support::{Project, Reply};

fn project(limits: &str) -> Project {
    let config = [
        check("a", "release", "sh app.sh", ""),
        check("b", "release", "sh checks/b.sh", ""),
    ]
    .concat();
    let config = format!("outputs = ['coin']\n{config}[gates.release]\n{limits}");
    let project = Project::new(&[
        ("testloop.toml", &config),
        ("app.sh", "echo 1 > $TESTLOOP_COST"),
        ("checks/b.sh", "true"),
    ]);
    project.commit();
    project
}

fn release(project: &Project) -> Reply {
    gates(project, json!({"stage": "release", "base": "HEAD"}))
}

#[test]
fn the_candidate_is_held_against_the_base_within_limits() {
    let project = project("max_cost_ratio = 1.5");
    let first = release(&project);
    first
        .has("verdict", "passed")
        .has("release/cases", 2)
        .has("checks/2/id", "release-baseline");
    project.edit("app.sh", "1", "2");
    let second = release(&project);
    second
        .has("verdict", "failed")
        .says("its cost is 2.00 times the base's");
    let both = json!({"baseline": first["run_id"], "candidate": second["run_id"]});
    project
        .serve()
        .call("compare_runs", both)
        .has("regressed", json!(["gates::release-baseline"]));
    project.write("app.sh", "true");
    release(&project)
        .has("verdict", "incomplete")
        .says("no check wrote a cost");
}

#[test]
fn sides_that_do_not_match_and_too_little_evidence_are_incomplete() {
    let project = project("");
    project.write("checks/b.sh", "true # laxer");
    release(&project)
        .has("verdict", "incomplete")
        .says("the files of b differ");
    project.write("checks/b.sh", "true");
    project.write("app.sh", "rm coin && exit 1; touch coin");
    release(&project)
        .has("verdict", "incomplete")
        .has("release/regressed", json!(["a"]));
    project.write("app.sh", "true");
    project.append("testloop.toml", "min_cases = 3");
    release(&project)
        .has("verdict", "incomplete")
        .says("2 paired cases");
}

#[test]
fn a_candidate_that_fails_more_often_is_worse() {
    let project = project("repeats = 8");
    project.write("app.sh", "test ! -f coin && touch coin");
    release(&project)
        .has("verdict", "failed")
        .has("release/verdict", "worse");
}

#[test]
#[ignore = "needs pytest"]
fn with_no_release_check_the_suites_are_compared_test_by_test() {
    let config = "[checks.tests]\nsuite = 'pytest'\n[gates.release]\nrepeats = 2";
    let project = Project::pytest(&[
        ("testloop.toml", config),
        (".gitignore", "__pycache__"),
        ("test_a.py", "def test_a(): pass\ndef test_b(): pass"),
    ]);
    project.commit();
    project.append("test_a.py", "\ndef test_c(): pass\ndef test_d(): pass");
    release(&project)
        .has("verdict", "passed")
        .has("release/cases", 2);
    project.commit();
    project.edit("test_a.py", "test_c(): pass", "test_c(): assert 2");
    project.edit("test_a.py", "def test_d(): pass", "");
    let lost = |name, what| format!("pytest::test_a.py::{name} passed on the base, and {what}");
    release(&project).has("verdict", "needs_review").has(
        "reviews",
        json!([
            lost("test_c", "was edited"),
            lost("test_d", "no longer runs")
        ]),
    );
}

#[test]
fn what_could_not_run_proves_nothing() {
    let project = project("");
    project.write(".gitignore", "dep");
    project.write("dep", "true");
    ["app.sh", "checks/b.sh"]
        .iter()
        .for_each(|file| project.write(file, "test -f dep"));
    project.commit();
    release(&project)
        .has("verdict", "incomplete")
        .says("on the base, no check passed");
    project.write(
        "testloop.toml",
        &check("a", "unit", "true", "negative = ['sh', 'gone.sh']"),
    );
    gates(&project, json!({}))
        .has("verdict", "incomplete")
        .says("lacks gone.sh");
}
