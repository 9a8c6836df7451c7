//! diagnose_failure, and what changed since a case last passed.

use serde_json::json;

use crate::support::Project;

fn commit(project: &Project) {
    project.run("sh", &["-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm files"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_polluter_among_500_tests_is_found_in_at_most_12_starts() {
    let tests = "import pytest\nS = []\n@pytest.mark.parametrize('n', range(499))\ndef test_many(n): n == 317 and S.append(1)\ndef test_victim(): assert not S";
    let project = Project::pytest(&[
        ("test_a.py", tests),
        ("conftest.py", "open('starts.log', 'a').write('.')"),
    ]);
    let client = project.serve();
    client.run_tests();
    project.write("starts.log", "");
    client
        .call(
            "diagnose_failure",
            json!({"case": "test_victim", "probe": "order"}),
        )
        .has("polluter", "pytest::test_a.py::test_many[317]");
    assert!(project.read("starts.log").len() <= 12);
    client
        .call("classify_result", json!({}))
        .has("cases/0/cause", "order_dependent")
        .says("test_many[317]");
    assert!(
        project
            .cli(&["flaky"])
            .1
            .contains("test_victim: on 1 tree, red in 2 of 4 trials; order-dependent")
    );
}

#[test]
#[ignore = "needs pytest"]
fn the_base_probe_runs_the_old_code_and_leaves_the_project_alone() {
    let project = Project::pytest(&[
        (".gitignore", "__pycache__"),
        ("lib/shop.py", "X = 1"),
        (
            "test_a.py",
            "import shop\ndef test_now(): assert shop.X == 1\ndef test_always(): assert 0",
        ),
    ]);
    project.write("pytest.ini", "[pytest]\npythonpath = lib");
    commit(&project);
    project.write("lib/shop.py", "X = 22");
    project.append("test_a.py", "\ndef test_new(): assert 0");
    let client = project.serve();
    client.run_tests();
    let state = || {
        project.run(
            "sh",
            &[
                "-c",
                "find .git -type f | sort | xargs cksum; cat lib/shop.py",
            ],
        )
    };
    let before = state();
    let probe = |client: &crate::support::Client, case| {
        client.call("diagnose_failure", json!({"case": case, "probe": "base"}))
    };
    probe(&client, "test_now")
        .has("fails_on_base", false)
        .has("certain", true);
    probe(&client, "test_always").has("fails_on_base", true);
    probe(&client, "test_new").has("fails_on_base", json!(null));
    client.refused(
        "diagnose_failure",
        json!({"case": "test_now", "probe": "base", "base": "--help"}),
        "unknown-revision",
    );
    assert_eq!(state(), before);

    // As an editable install does, this points at today's code from anywhere.
    project.write("pytest.ini", "");
    commit(&project);
    let today = project.path("lib").display().to_string();
    let project = project.with_env("PYTHONPATH", &today);
    probe(&project.serve(), "test_now")
        .has("certain", false)
        .says("today's lib/shop.py was loaded");
}

#[test]
#[ignore = "needs pytest"]
fn stress_gives_a_rate_that_enters_history_and_never_a_green() {
    let every_fourth = "import os\ndef test_a():\n    open('n.log', 'a').write('.')\n    assert os.path.getsize('n.log') % 4 != 1";
    let project = Project::pytest(&[("test_a.py", every_fourth)]);
    let client = project.serve();
    client.run_tests();
    client
        .call("classify_result", json!({}))
        .has("cases/0/class", "real_defect");
    let stress = client.call(
        "diagnose_failure",
        json!({"case": "test_a", "probe": "stress", "repeats": 8}),
    );
    stress
        .has("failure_rate/estimate", 0.25)
        .says("95% interval 7% to 59%");
    client
        .call("classify_result", json!({}))
        .has("verdict", "red")
        .has("cases/0/class", "flake")
        .says("failed 2 of 8");
}

#[test]
#[ignore = "needs pytest"]
fn a_change_beside_the_code_explains_a_red_only_when_the_code_is_the_same() {
    let test = "import os\ndef test_a(): assert open('uv.txt').read() + open('poetry.lock').read() + open('config.yaml').read() + os.getenv('SHOP_MODE', '') == ''";
    for (files, variable, class) in [
        (&["poetry.lock"][..], "", "stale_dep"),
        (&["config.yaml"], "", "config_drift"),
        (&[], "other", "config_drift"),
        (&["uv.txt"], "", "real_defect"),
        (&["poetry.lock", "shop.py"], "", "real_defect"),
    ] {
        let project = Project::pytest(&[
            ("test_a.py", test),
            ("uv.txt", ""),
            ("poetry.lock", ""),
            ("config.yaml", ""),
        ])
        .with_env("SHOP_MODE", "");
        project.write(
            "testloop.toml",
            "[suites.a]\nrunner = 'pytest'\ncommand = ['pytest']",
        );
        project.serve().run_tests().has("verdict", "green");
        files.iter().for_each(|file| project.write(file, "1"));
        let project = project.with_env("SHOP_MODE", variable);
        let client = project.serve();
        client.run_tests();
        client
            .call("classify_result", json!({}))
            .has("cases/0/class", class);
    }
}
