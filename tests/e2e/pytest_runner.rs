use serde_json::json;

use crate::support::Project;

const PASSING: &str = "def test_a(): pass\n";

#[test]
#[ignore = "needs pytest"]
fn every_kind_of_outcome_is_counted_and_located() {
    let project = Project::pytest(&[
        ("shop.py", "def price(item):\n    return {'tea': 3}[item]\n"),
        ("tests/test_broken.py", "def test_x(:\n"),
        (
            "tests/test_absent.py",
            "import pytest\npytest.importorskip('no_such_module')\n",
        ),
        (
            "tests/test_shop.py",
            "\
import pytest, unittest, shop
def test_value(): assert 4 == shop.price('tea')
def test_raises(): shop.price('milk')
@pytest.fixture
def leaky():
    yield
    raise RuntimeError('teardown')
def test_teardown(leaky): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_xfail(): assert 0
@pytest.mark.xfail(strict=True)
def test_xpass(): pass
def test_subtests(subtests):
    for n in range(3):
        with subtests.test(n=n): assert n != 1
class Old(unittest.TestCase):
    def test_equal(self): self.assertEqual([1], [2])
def test_fine(): pass
",
        ),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    run.has("counts", json!({"total": 11, "passed": 1, "failed": 5, "errored": 2, "skipped": 3, "quarantined": 0, "reused": 0}));
    run.has("problems", json!([])).has("reruns_not_made", 0);
    let value = run.failure("test_value");
    assert_eq!(
        [&value["location"], &value["expected"], &value["actual"]],
        ["tests/test_shop.py:2", "4", "3"]
    );
    assert_eq!(run.failure("test_raises")["location"], "shop.py:2");
    assert_eq!(run.failure("Old::test_equal")["expected"], "[2]");
    assert_eq!(
        run.failure("test_broken.py")["outcomes"],
        json!(vec!["error"; 3])
    );
    client
        .call("get_run", json!({"case": "test_raises"}))
        .says("in price")
        .says("KeyError: 'milk'");
}

#[test]
#[ignore = "needs pytest"]
fn odd_ids_are_selected_and_rerun_exactly() {
    let project = Project::pytest(&[
        ("-dash/test_other.py", PASSING),
        (
            "t/v1.2/test_a.py",
            "\
import pytest
@pytest.mark.parametrize('x', ['a b', 'x::y', '[z]', 'é', '$(id)', 'ok'])
def test_p(x): assert x == 'ok'
",
        ),
    ]);
    let client = project.serve();
    let run = client.run_tests();
    assert_eq!(
        run.each("failures", "outcomes"),
        vec![json!(["fail", "fail", "fail"]); 5]
    );
    let id = "pytest::t/v1.2/test_a.py::test_p[x::y]";
    let one = client.call("run_tests", json!({"tests": [id]}));
    one.has("counts/total", 1)
        .has("scope", "partial")
        .has("failures/0/id", id);
    client
        .call("run_tests", json!({"tests": ["test_p"]}))
        .has("counts/total", 6);
    client
        .call("run_tests", json!({"tests": ["-dash", "test_p[ok]"]}))
        .has("counts/passed", 2)
        .has("verdict", "green");
}

#[test]
#[ignore = "needs pytest"]
fn only_failed_remembers_reds_across_partial_runs() {
    let project = Project::pytest(&[
        (
            "test_a.py",
            "def test_a(): assert 0\ndef test_b(): assert 0\ndef test_c(): pass",
        ),
        ("test_z.py", "import nope"),
    ]);
    let client = project.serve();
    client.run_tests();
    project.edit("test_a.py", "test_a(): assert 0", "test_a(): pass");
    client
        .call("run_tests", json!({"tests": ["test_a.py::test_a"]}))
        .has("newly_green", vec!["pytest::test_a.py::test_a"]);
    project.edit("test_a.py", "assert 0", "pass");
    project.write("test_z.py", "def test_y(): pass\ndef test_z(): pass");
    client
        .call("run_tests", json!({"only_failed": true}))
        .has("verdict", "green")
        .has("counts/total", 3);
    client.refused("run_tests", json!({"only_failed": true}), "nothing-to-run");
}

#[test]
#[ignore = "needs pytest"]
fn a_red_case_that_is_deleted_or_skipped_is_called_out() {
    let project = Project::pytest(&[(
        "test_a.py",
        "import pytest\ndef test_a(): pass\ndef test_b(): assert 0\ndef test_c(): assert 0",
    )]);
    let client = project.serve();
    client.run_tests();
    project.write(
        "test_a.py",
        "import pytest\ndef test_a(): pass\n@pytest.mark.skip\ndef test_b(): assert 0",
    );
    client
        .call(
            "run_tests",
            json!({"tests": ["pytest::test_a.py::test_a", "pytest::test_a.py::test_c"]}),
        )
        .has("verdict", "error")
        .says("no result came for");
    let run = client.run_tests();
    run.has("newly_skipped", vec!["pytest::test_a.py::test_b"])
        .has("gone", vec!["pytest::test_a.py::test_c"]);
    run.says("Warning: 2 red cases stopped running");
}

#[test]
#[ignore = "needs pytest"]
fn a_session_that_proves_nothing_is_never_green() {
    let exits = "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('bye', 0)\ndef test_c(): assert 0";
    let fails_at_exit = "import atexit, os\natexit.register(os._exit, 7)";
    for (file, content, code) in [
        ("test_a.py", "", "nothing-ran"),
        (
            "test_a.py",
            "import pytest\n@pytest.mark.skip\ndef test_a(): pass",
            "nothing-ran",
        ),
        ("test_a.py", exits, "ended-early"),
        ("test_b.py", "import os\nos._exit(0)", "ended-early"),
        ("conftest.py", "import nope", "runner-failed"),
        ("conftest.py", "import os\nos._exit(0)", "runner-failed"),
        ("conftest.py", fails_at_exit, "runner-failed"),
        (
            "pytest.ini",
            "[pytest]\naddopts = --collect-only",
            "ended-early",
        ),
        (
            "pytest.ini",
            "[pytest]\naddopts = --setup-only",
            "ended-early",
        ),
    ] {
        let project = Project::pytest(&[("test_a.py", PASSING), (file, content)]);
        let run = project.serve().run_tests();
        assert_ne!(run["verdict"], "green", "{content}");
        run.has("problems/0/code", code);
    }
}

#[test]
#[ignore = "needs pytest"]
fn options_that_stop_early_or_replay_failures_are_overridden() {
    let project = Project::pytest(&[
        ("pytest.ini", "[pytest]\naddopts = -x --lf"),
        (
            "test_a.py",
            "def test_a(): assert 0\ndef test_b(): assert 0\ndef test_c(): pass",
        ),
    ]);
    let client = project.serve();
    for _ in 0..2 {
        client
            .run_tests()
            .has("counts/failed", 2)
            .has("counts/passed", 1);
    }
}

#[test]
#[ignore = "needs pytest"]
fn ids_start_at_the_suites_folder_wherever_pytests_root_is() {
    let project = Project::pytest(&[
        ("pytest.ini", ""),
        (
            "testloop.toml",
            "[suites.api]\nrunner = 'pytest'\ncwd = 'backend'",
        ),
        ("backend/tests/test_a.py", "def test_a(): assert 0"),
    ]);
    let run = project
        .serve()
        .call("run_tests", json!({"tests": ["backend/tests"]}));
    run.has("failures/0/id", "api::tests/test_a.py::test_a")
        .has("failures/0/location", "backend/tests/test_a.py:1");
    run.has("failures/0/outcomes", vec!["fail"; 3]);
}

#[test]
#[ignore = "needs pytest"]
fn the_projects_own_environment_comes_first() {
    let uses = |marker: &str| format!("import sys\ndef test_a(): assert {marker:?} in sys.prefix");
    let packages = Project::pytest(&[]).run(
        "python",
        &[
            "-c",
            "import site; print(site.getsitepackages()[0], end='')",
        ],
    );
    let command_and_verdict = |project: &Project| {
        let run = project.serve().run_tests();
        (
            run["suites"][0]["command"][0].clone(),
            run["verdict"].clone(),
        )
    };
    let manifest = "[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.8'\n";

    let venv = Project::pytest(&[("test_a.py", &uses(".venv"))]).with_env("PYTHONPATH", &packages);
    venv.run("python3", &["-m", "venv", "--without-pip", ".venv"]);
    assert_eq!(
        command_and_verdict(&venv),
        (json!(".venv/bin/python"), json!("green"))
    );

    let uv = Project::pytest(&[("test_a.py", &uses(".venv")), ("pyproject.toml", manifest)]);
    let uv = uv
        .with_env("PYTHONPATH", &packages)
        .with_env("UV_OFFLINE", "1")
        .with_env("UV_NO_CACHE", "1");
    uv.run("uv", &["lock"]);
    assert_eq!(command_and_verdict(&uv), (json!("uv"), json!("green")));

    let elsewhere = tempfile::Builder::new()
        .prefix("poetry-environments")
        .tempdir()
        .unwrap();
    let poetry = Project::pytest(&[
        ("test_a.py", &uses("poetry-environments")),
        ("pyproject.toml", &format!("{manifest}[tool.poetry]")),
    ]);
    let poetry = poetry.with_env("PYTHONPATH", &packages).with_env(
        "POETRY_VIRTUALENVS_PATH",
        elsewhere.path().to_str().unwrap(),
    );
    assert_eq!(
        command_and_verdict(&poetry),
        (json!("poetry"), json!("green"))
    );
}

#[test]
#[ignore = "needs pytest"]
fn each_steady_class_is_reached_from_a_real_failure() {
    let project = Project::pytest(&[(
        "test_a.py",
        "\
import os, socket, pytest
def test_1(): assert 'Connection refused' == 'ModuleNotFoundError'
def test_2(no_such_fixture): pass
def test_3(): import no_such_package
def test_4(): os.environ['NO_SUCH_VARIABLE']
def test_5():
    with socket.socket() as unused:
        unused.bind(('127.0.0.1', 0))
        socket.create_connection(unused.getsockname())
",
    )]);
    let client = project.serve();
    client.run_tests().never_says("real_defect");
    let classified = client.call("classify_result", json!({}));
    assert_eq!(
        classified.each("cases", "class"),
        [
            "real_defect",
            "test_bug",
            "stale_dep",
            "config_drift",
            "infra"
        ]
    );
    let one = client.call("classify_result", json!({"case": "test_3"}));
    assert_eq!(one.each("cases", "route"), ["update_dependencies"]);
}

#[test]
#[ignore = "needs pytest"]
fn doctests_and_exception_groups_show_the_real_failure() {
    let project = Project::pytest(&[
        ("pytest.ini", "[pytest]\naddopts = --doctest-modules"),
        (
            "shop.py",
            "def one():\n    \"\"\"\n    >>> one()\n    2\n    \"\"\"\n    return 1",
        ),
        (
            "test_a.py",
            "def test_a():\n    try: 1 / 0\n    except Exception as error: raise ExceptionGroup('all', [error])",
        ),
    ]);
    let run = project.serve().run_tests();
    let doctest = run.failure("shop.one");
    assert_eq!(
        [
            &doctest["location"],
            &doctest["expected"],
            &doctest["actual"]
        ],
        ["shop.py:3", "2", "1"]
    );
    run.says("test_a.py:2: ZeroDivisionError");
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_that_is_merely_long_blames_no_test() {
    let project = Project::pytest(&[(
        "test_a.py",
        "import pytest, time\n@pytest.mark.parametrize('n', range(999))\ndef test_a(n): time.sleep(1)",
    )]);
    let run = project
        .serve()
        .call("run_tests", json!({"timeout_seconds": 8}));
    run.has("verdict", "error")
        .has("counts/errored", 0)
        .says("raise `timeout_seconds`");
}

#[test]
#[ignore = "needs pytest"]
fn xdist_workers_that_die_at_start_are_never_green() {
    let project = Project::pytest(&[
        (
            "pytest.ini",
            "[pytest]\naddopts = -n 2 --max-worker-restart 0",
        ),
        (
            "conftest.py",
            "import os\nif 'PYTEST_XDIST_WORKER' in os.environ: os._exit(0)",
        ),
        ("test_a.py", PASSING),
    ]);
    project
        .serve()
        .run_tests()
        .has("verdict", "error")
        .has("counts/passed", 0);
}
