//! A pass is reused while its inputs are unchanged.

use serde_json::json;

use super::{check, gates};
use crate::support::Project;

/// Whether its only check ran, as opposed to being reused.
#[track_caller]
fn runs(project: &Project) -> bool {
    let reply = gates(project, json!({}));
    reply["checks"][0].get("reused_from").is_none()
}

#[test]
fn each_kind_of_input_makes_a_check_run_again() {
    let project = Project::new(&[
        (
            "testloop.toml",
            &check("c", "unit", "date > built/out; echo > report.json", ""),
        ),
        (".gitignore", "built\n.env\ntarget\n"),
        ("built/out", ""),
        ("target/CACHEDIR.TAG", ""),
        ("a.py", ""),
    ]);
    project.commit();
    for edit in [
        "true",
        "echo x = 1 > a.py",
        "echo A=1 > .env",
        "rm built/out",
        "echo 1 > report.json",
        "mkdir target/debug && echo > target/debug/app",
        "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m more",
    ] {
        project.run("sh", &["-c", edit]);
        assert!(runs(&project), "{edit}");
        assert!(!runs(&project), "{edit}");
    }
    gates(&project, json!({}))
        .has("verdict", "passed")
        .says("1 reused");
    assert!(runs(&project.with_env("MODE", "other")));
}

#[test]
fn a_failure_a_model_a_stale_pass_and_reuse_false_always_run() {
    for config in [
        check("c", "unit", "false", ""),
        check("c", "unit", "true", "reuse = false"),
        check("c", "model", "true", ""),
        check(
            "c",
            "unit",
            "cp a.py b.log; echo 1 >> a.py; cp b.log a.py; echo >> a.py",
            "",
        ),
    ] {
        let project = Project::new(&[("testloop.toml", &config), ("a.py", "")]);
        for _ in 0..2 {
            gates(&project, json!({"stage": "full"})).never_says("reused");
        }
    }
}

#[test]
fn declared_inputs_narrow_what_counts_but_for_the_checks_own_script() {
    let config = "checks.c = {command = ['sh', 'lint.sh'], inputs = ['api/**']}";
    let project = Project::new(&[
        ("testloop.toml", config),
        ("lint.sh", "true"),
        ("api/a.py", ""),
        ("web/a.js", ""),
    ]);
    assert!(runs(&project));
    for (file, is_an_input) in [("web/a.js", false), ("api/new.py", true), ("lint.sh", true)] {
        project.write(file, "# edited");
        assert_eq!(runs(&project), is_an_input, "{file}");
    }
}

#[test]
fn a_task_file_is_an_input_and_a_mistyped_input_leaves_the_gates_incomplete() {
    let config = "checks.c = {command = ['make', 'lint'], inputs = ['api/**']}";
    let project = Project::new(&[
        ("testloop.toml", config),
        ("Makefile", "lint:\n\ttrue\n"),
        ("api/a.py", ""),
    ]);
    assert!(runs(&project));
    project.append("Makefile", "\techo more\n");
    assert!(runs(&project));
    project.edit("testloop.toml", "api/", "appi/");
    gates(&project, json!({}))
        .has("verdict", "incomplete")
        .says("dead-glob");
}
