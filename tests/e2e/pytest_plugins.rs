//! Plug-ins that retry tests or keep snapshots, and tests that touch the project's files.

use serde_json::json;

use crate::support::Project;

/// These are kept out of the pinned environment, since two of them claim the same marker.
fn with_plugin(module: &str, files: &[(&str, &str)]) -> Project {
    let project = Project::pytest(files).with_env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    let plugins = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/pytest-plugins");
    project.write("pytest.ini", &format!("[pytest]\naddopts = -p {module}"));
    project.with_env("PYTHONPATH", plugins)
}

#[test]
#[ignore = "needs pytest"]
fn a_failed_try_that_a_plugin_retries_is_red_with_a_flip() {
    for (module, decorator) in [
        ("flaky.flaky_pytest_plugin", "flaky.flaky(max_runs=3)"),
        ("pytest_rerunfailures", "pytest.mark.flaky(reruns=2)"),
    ] {
        let test = format!(
            "import flaky, pytest\nseen = []\n@{decorator}\ndef test_a():\n    seen.append(1)\n    assert len(seen) > 1\n"
        );
        with_plugin(module, &[("test_a.py", &test)])
            .serve()
            .run_tests()
            .has("verdict", "red")
            .has("failures/0/flip_observed", true)
            .says("a plug-in's retry then passed");
    }
}

#[test]
#[ignore = "needs pytest"]
fn updating_snapshots_lists_the_files_and_is_not_green() {
    let test = "def test_a(snapshot): assert 'total' == snapshot\n";
    let project = with_plugin("syrupy", &[("test_a.py", test)]);
    let client = project.serve();
    client
        .call("run_tests", json!({"update_snapshots": true}))
        .has("verdict", "error")
        .says("the run wrote __snapshots__/test_a.ambr");
    client.run_tests().has("verdict", "green");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_may_touch_a_source_file_and_stepwise_stays_off() {
    let project = Project::pytest(&[
        ("pytest.ini", "[pytest]\naddopts = --sw-reset"),
        ("shop.py", ""),
        (
            "test_a.py",
            "import os\ndef test_a(): assert 0\ndef test_b(): os.utime('shop.py')\n",
        ),
    ]);
    project.commit();
    let run = project.serve().run_tests();
    run.has("counts/total", 2).has("problems", json!([]));
}

#[test]
#[ignore = "needs pytest"]
fn a_coverage_threshold_measures_the_projects_files_alone() {
    let project = with_plugin(
        "pytest_cov.plugin",
        &[("test_a.py", "def test_a(): pass\n")],
    );
    project.append("pytest.ini", " --cov=. --cov-fail-under=100");
    let client = project.serve();
    client.run_tests().has("verdict", "green");
    project.append("test_a.py", "def unused():\n    return 1\n");
    client.run_tests().has("problems/0/code", "runner-failed");
}
