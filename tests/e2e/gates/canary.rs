//! Choosing checks from a diff.

use serde_json::json;

use super::{check, gates};
use crate::support::Project;

const SURFACES: &str = "
[surfaces.api]\npaths = ['api/**']\nany_of = ['narrow-api', 'broad']
[surfaces.cli]\npaths = ['cli']\nany_of = ['narrow-cli', 'broad']
[surfaces.auth]\npaths = ['auth/*.py']\nchecks = ['narrow-api']\nany_of = ['narrow-cli', 'broad']\nrisk = 'high'
[gates]\nignore = ['*.md']\n";

fn project() -> Project {
    let smoke = |name, cost: u32| {
        check(
            name,
            "smoke",
            &format!("echo {name} >> ran.log"),
            &format!("cost = {cost}"),
        )
    };
    let checks = [
        check("lint", "unit", "true", ""),
        smoke("narrow-api", 2),
        smoke("narrow-cli", 2),
        smoke("broad", 3),
    ];
    let config = checks.concat() + SURFACES;
    let project = Project::new(&[
        ("testloop.toml", &config),
        (".gitignore", "*.log"),
        ("api/a", "a"),
        ("cli/c", "c"),
        ("auth/k.py", "k"),
    ]);
    project.commit();
    project.run("git", &["checkout", "-qb", "work"]);
    project
}

fn premerge() -> serde_json::Value {
    json!({"stage": "premerge"})
}

#[test]
fn the_diff_chooses_the_cheapest_checks_and_a_plan_runs_nothing() {
    let project = project();
    let planned = || gates(&project, json!({"stage": "premerge", "plan_only": true}));
    assert_eq!(planned().each("checks", "id"), ["lint"]);
    project.write("api/a", "committed");
    project.commit();
    assert_eq!(planned().each("checks", "id"), ["lint", "narrow-api"]);
    project.write("cli/ odd\n\"*$(name)", "untracked");
    planned()
        .has("checks/1/id", "broad")
        .says("the cheapest cover of api (api/a), cli (cli/ odd\\n")
        .has("verdict", json!(null));
    project.run("git", &["mv", "auth/k.py", "api/k.py"]);
    assert_eq!(
        planned().each("checks", "id"),
        ["lint", "broad", "narrow-api", "narrow-cli"]
    );
    assert!(!project.has("ran.log") && !project.has(".testloop"));

    let run = gates(&project, premerge());
    run.has("verdict", "passed")
        .says("high-risk surface auth (auth/k.py)")
        .has("changed_files", 4);
    assert!(run["tree_hash"].is_string() && project.read("ran.log").lines().count() == 3);
    assert_eq!(gates(&project, json!({})).each("checks", "id"), ["lint"]);
}

#[test]
fn a_file_that_no_surface_has_is_never_passed_by_default() {
    let project = project();
    project.write("NOTES.md", "ignored");
    project.write("new.rs", "broken");
    gates(&project, premerge())
        .has("verdict", "incomplete")
        .has("unmapped", json!(["new.rs"]));
    assert_eq!(project.cli(&["gates", "--stage", "premerge"]).0, 3);
    for (setting, checks) in [("warn", 1), ("run_all", 4)] {
        project.write(
            "testloop.toml",
            &format!(
                "{}unmapped = '{setting}'",
                project.run("git", &["show", "main:testloop.toml"])
            ),
        );
        gates(&project, premerge())
            .has("verdict", "needs_review")
            .has("page/totals/checks", checks)
            .says("Unmapped: new.rs");
    }
}

#[test]
fn what_is_taken_from_the_gates_needs_a_review_unless_worse_has_happened() {
    let project = project();
    project.edit(
        "testloop.toml",
        "[surfaces.cli]\npaths = ['cli']\nany_of = ['narrow-cli', 'broad']",
        "",
    );
    project.edit("testloop.toml", "[checks.lint]", "[checks.other]");
    gates(&project, premerge()).has(
        "reviews",
        json!(["the check lint was removed", "the surface cli was removed"]),
    );
    assert_eq!(project.cli(&["gates", "--stage", "premerge"]).0, 4);
    project.write("cli/c", "now unmapped");
    gates(&project, premerge()).has("verdict", "incomplete");
    project.edit("testloop.toml", "\"true\"", "'false'");
    gates(&project, premerge()).has("verdict", "failed");
}

#[test]
fn a_base_that_cannot_be_found_and_a_bad_glob_are_refused() {
    let project = project();
    let client = project.serve();
    client.refused(
        "run_gates",
        json!({"stage": "premerge", "base": "--all"}),
        "unknown-revision",
    );
    project.write("api/a", "more");
    project.commit();
    project.run(
        "sh",
        &[
            "-c",
            "git clone -q --depth 1 --no-single-branch file://$PWD shallow",
        ],
    );
    let (code, text) = project.cli(&[
        "gates",
        "--root",
        "shallow",
        "--stage",
        "premerge",
        "--base",
        "origin/main",
    ]);
    assert!(code == 3 && text.contains("--unshallow"), "{text}");
    std::fs::remove_dir_all(project.path(".git")).unwrap();
    client.refused("run_gates", premerge(), "no-git");
    client
        .call("run_gates", json!({"stage": "full"}))
        .has("verdict", "passed");
    project.edit("testloop.toml", "api/**", "api/[a");
    client
        .refused("run_gates", json!({}), "bad-config")
        .says("surfaces.api.paths");
}

#[test]
fn an_audit_finds_what_no_diff_would_show() {
    let project = project();
    gates(&project, json!({"audit": true})).has("verdict", "passed");
    project.append(
        "testloop.toml",
        "[surfaces.pay]\npaths = ['gone/**', 'cli']\nchecks = ['brod']\nrisk = 'high'",
    );
    let audit = gates(&project, json!({"audit": true}));
    assert_eq!(
        audit.each("problems", "code"),
        ["dead-glob", "unknown-check", "surface-unchecked"]
    );
    project.write("cli/c", "changed");
    gates(&project, premerge())
        .has("verdict", "incomplete")
        .says("Did you mean `broad`?");
}

#[test]
#[ignore = "needs pytest"]
fn init_writes_gates_that_work_and_zero_checks_never_pass() {
    let project = Project::pytest(&[("tests/test_a.py", "def test_a(): pass")]);
    gates(&project, json!({"stage": "full"}))
        .has("verdict", "incomplete")
        .says("testloop init");
    assert_eq!(project.cli(&["init"]).0, 0);
    assert!(project.cli(&["init"]).1.starts_with("file-exists"));
    project.commit();
    gates(&project, premerge())
        .has("verdict", "incomplete")
        .says("base-is-head");
    project.write("deploy.sh", "no suite runs this");
    gates(&project, premerge()).has("unmapped", json!(["deploy.sh"]));
    std::fs::remove_file(project.path("deploy.sh")).unwrap();
    project.append("tests/test_a.py", "\n");
    gates(&project, premerge()).has("verdict", "passed");
    let skipped = "import pytest\n@pytest.mark.skip\ndef test_a(): pass\ndef test_b(): assert 1";
    project.write("tests/test_a.py", skipped);
    gates(&project, premerge()).has(
        "reviews",
        json!(["case-skipped pytest::tests/test_a.py::test_a, tests/test_a.py:2: it passed, and is now skipped"]),
    );
    let skipped = "import pytest\ndef test_a(): pytest.skip()\ndef test_b(): assert 1";
    project.write("tests/test_a.py", skipped);
    gates(&project, json!({"stage": "full"})).has(
        "reviews",
        json!(["case-skipped pytest::tests/test_a.py::test_a, tests/test_a.py:2: it passed, and is now skipped"]),
    );
    project.write(
        "tests/test_a.py",
        "def test_a(): assert 0\ndef test_b(): assert 1",
    );
    project.write("pytest.ini", "[pytest]\naddopts = -k 'not _a.py or test_b'");
    gates(&project, json!({"stage": "full"}))
        .has("verdict", "needs_review")
        .says("gate-loosened pytest.ini");
    std::fs::remove_file(project.path("pytest.ini")).unwrap();
    gates(&project, premerge())
        .has("verdict", "failed")
        .says("pytest::tests/test_a.py::test_a");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_only_sometimes_skips_may_not_go() {
    let kept = "import pytest\ndef test_a(): assert 1\n";
    let both = format!("{kept}def test_b():\n  if not pytest: pytest.skip()\n  assert pytest\n");
    let project = Project::pytest(&[("tests/test_a.py", &both)]);
    project.cli(&["init"]);
    project.commit();
    project.append("tests/test_a.py", "\n");
    gates(&project, premerge()).has("verdict", "passed");
    project.write("tests/test_a.py", kept);
    gates(&project, premerge()).has(
        "reviews",
        json!(["case-gone pytest::tests/test_a.py::test_b, tests/test_a.py:3: it passed, and no longer runs"]),
    );
}

#[test]
fn a_change_cannot_hide_behind_its_base() {
    let project = project();
    project.write("auth/k.py", "broken");
    project.commit();
    project.run("sh", &["-c", "git clone -q --depth 1 file://$PWD ran.log"]);
    project.write("ran.log/NOTES.md", "a change that needs no check");
    let (code, text) = project.cli(&["gates", "--root", "ran.log", "--stage", "premerge"]);
    assert!(code == 3 && text.contains("--unshallow"), "{text}");
    std::fs::remove_dir_all(project.path("ran.log")).unwrap();

    project.append("testloop.toml", "base = 'HEAD'");
    project.commit();
    gates(&project, json!({"stage": "full"}))
        .has("verdict", "needs_review")
        .says("unlike on the main");
    project.run("git", &["update-index", "--assume-unchanged", "cli/c"]);
    project.write("cli/c", "hidden from git");
    gates(&project, premerge()).has("changed_files", 1);
}

#[test]
fn lost_smokes_and_cases_a_new_option_and_a_raised_baseline_need_a_review() {
    let case = |id, expected| json!({"id": id, "rationale": "r", "input": {"n": expected}, "expected": {"n": expected}});
    let config = [
        check("smoke", "smoke", "sh {file}", "glob = 'smokes/*'"),
        check("rules", "replay", "cat", "cases = 'cases.json'"),
        check("size", "budget", "cat text", "growth_bytes = 1"),
        "[surfaces.all]\npaths = ['**']\nany_of = ['smoke']".to_owned(),
    ];
    let project = Project::new(&[
        ("testloop.toml", &config.concat()),
        (
            "cases.json",
            &json!([case("a", 1), case("b", 2)]).to_string(),
        ),
        ("smokes/a", "true"),
        ("smokes/b", "true"),
        ("text", "1"),
    ]);
    project.cli(&["gates", "--update-budgets"]);
    project.commit();
    std::fs::remove_file(project.path("smokes/b")).unwrap();
    project.write("cases.json", &json!([case("a", 3)]).to_string());
    project.write("text", "12345");
    project.cli(&["gates", "--update-budgets"]);
    project.edit("testloop.toml", "['smoke']", "['smoke', 'size']");
    gates(&project, premerge())
        .has("verdict", "needs_review")
        .has(
            "reviews",
            json!([
                "the surface all now accepts `size`",
                "in the replay rules, a expects something else",
                "in the replay rules, b was removed",
                "the check smoke:smokes/b was removed",
                "the baseline of size grew from 1 to 5"
            ]),
        );
}
