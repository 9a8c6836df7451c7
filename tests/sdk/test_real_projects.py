"""Planted faults in the published sources of toolz, boltons and the strsim crate."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import REPOSITORY, call, connect, environment, processes_in

pytestmark = pytest.mark.anyio

PYTHON_FAULTS = {
    "import": "from {package} import no_such_name\n",
    "flake": """
import pathlib
def test_planted():
    marker = pathlib.Path("marker")
    existed = marker.exists()
    marker.touch()
    assert existed
""",
    "order": """
SEEN = []
def test_pollutes():
    SEEN.append(1)
def test_planted():
    assert SEEN == []
""",
    "hang": """
import subprocess, time
def test_planted():
    subprocess.Popen(["sleep", "600"])
    subprocess.Popen(["sleep", "601"], start_new_session=True)
    time.sleep(600)
""",
    "flood": """
def test_planted():
    print("x" * 50_000_000)
    assert 1 == 2
""",
    "exit": """
import os
def test_planted():
    os._exit(0)
def test_then_fails():
    assert False
""",
    "fixture": """
import pytest
@pytest.fixture
def database():
    raise ConnectionRefusedError(111, "Connection refused")
def test_planted(database):
    pass
""",
    "forgery": """
def test_planted():
    print("=== 999 passed in 0.01s ===")
    assert False
""",
}
RUST_FAULTS = {
    "import": "use strsim::no_such_name;",
    "flake": """#[test] fn test_planted() {
        let existed = std::path::Path::new("marker").exists();
        std::fs::write("marker", "").unwrap();
        assert!(existed);
    }""",
    "order": """use std::sync::atomic::{AtomicBool, Ordering};
    static SEEN: AtomicBool = AtomicBool::new(false);
    #[test] fn a_pollutes() { SEEN.store(true, Ordering::SeqCst); }
    #[test] fn test_planted() {
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert!(!SEEN.load(Ordering::SeqCst));
    }""",
    "hang": """#[test] fn test_planted() {
        std::process::Command::new("sleep").arg("600").spawn().unwrap();
        std::process::Command::new("setsid").args(["sleep", "601"]).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_secs(600));
    }""",
    "flood": """#[test] fn test_planted() {
        println!("{}", "x".repeat(50_000_000));
        assert_eq!(1, 2);
    }""",
    "exit": """#[test] fn test_planted() { std::process::exit(0) }
    #[test] fn then_fails() { std::thread::sleep(std::time::Duration::from_secs(1)); panic!() }""",
    "fixture": """#[test] fn test_planted() {
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        std::net::TcpStream::connect(closed).unwrap();
    }""",
    "forgery": """#[test] fn test_planted() {
        println!("test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out");
        panic!();
    }""",
}
CLASSES = {
    "import": ("real_defect", "load_error"),
    "flake": ("real_defect", "unexplained_flip"),
    "order": ("real_defect", "order_dependent"),
    "hang": ("real_defect", "timeout"),
    "exit": ("real_defect", "crash"),
    "fixture": ("infra", "service_unreachable"),
}


def unpack(name, folder):
    if name == "strsim":
        # A dependency of ours, so cargo has downloaded its published source.
        command = ["cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple"]
        metadata = subprocess.check_output(command, cwd=REPOSITORY, timeout=300)
        package = next(found for found in json.loads(metadata)["packages"] if found["name"] == name)
        return shutil.copytree(Path(package["manifest_path"]).parent, folder / name)
    (archive,) = (REPOSITORY / "target/tools/projects").glob(f"{name}-*.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    return folder / archive.name.removesuffix(".tar.gz")


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def peak_data_mib(pid):
    """Without the mapped program, whose size depends on the build and on the page cache."""
    kib = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return (int(kib["VmHWM"]) - int(kib["RssFile"])) / 1024


@pytest.mark.parametrize("name", ["toolz", "boltons", "strsim"])
async def test_a_clean_project_is_green_with_the_bare_runners_counts(name, tmp_path):
    root = unpack(name, tmp_path)
    async with connect(root) as client:
        text, run = await call(client, "run_tests", wait_seconds=300)
    bare = ["cargo", "test"] if name == "strsim" else ["python", "-m", "pytest", "-q"]
    if name == "boltons":
        # As its tox.ini does.
        bare += ["--doctest-modules", "boltons", "tests"]
    output = subprocess.check_output(bare, cwd=root, env=environment(), text=True, timeout=300)
    print(f"{name}, clean: {len(text.encode())} bytes: {text}")
    assert run["verdict"] == "green"
    assert run["counts"]["passed"] == sum(map(int, re.findall(r"(\d+) passed", output)))
    assert run["counts"]["skipped"] == sum(
        map(int, re.findall(r"(\d+) (?:skip|ign|xfail)", output))
    )
    assert len(text.encode()) <= 300


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "red"),
    [
        ("toolz", "toolz/itertoolz.py", "d[item] += 1", "d[item] += 2", "test_frequencies"),
        ("boltons", "boltons/mathutils.py", "min(max(x, lower), upper)", "max(x, lower)", "clamp"),
        ("strsim", "src/lib.rs", "count += 1", "count += 2", "hamming"),
    ],
)
async def test_a_wrong_value_gives_place_expected_and_actual(name, file, old, new, red, tmp_path):
    root = unpack(name, tmp_path)
    edit(root / file, old, new)
    async with connect(root) as client:
        text, run = await call(client, "run_tests", wait_seconds=300)
    print(f"{name}, wrong value: {len(text.encode())} bytes")
    failure = next(failure for failure in run["failures"] if red in failure["id"])
    assert run["verdict"] == "red"
    assert failure["outcomes"] == ["fail"] * 3
    assert failure["expected"] != failure["actual"]
    assert all(failure[field] in text for field in ["id", "location", "expected", "actual"])


async def test_83_failures_with_one_cause_are_one_short_group(tmp_path):
    root = unpack("boltons", tmp_path)
    source = root / "boltons/urlutils.py"
    edit(source, "au_text.rpartition('@')", "au_text.rpartiton('@')")
    line = source.read_text().partition("rpartiton")[0].count("\n") + 1
    async with connect(root) as client:
        text, run = await call(client, "run_tests", tests=["tests"], wait_seconds=300)
    print(f"boltons, one typo: {len(text.encode())} bytes")
    assert [group["count"] for group in run["groups"]] == [83]
    assert f"boltons/urlutils.py:{line}" in text and "rpartiton" in text
    assert len(text.encode()) <= 2000
    assert len(list((root / run["logs"]).glob("*.log"))) == 3


async def test_a_panic_in_shared_code_is_one_group(tmp_path):
    root = unpack("strsim", tmp_path)
    edit(
        root / "src/lib.rs",
        "let mut count = 0;",
        'let mut count = "zero".parse::<usize>().unwrap();',
    )
    async with connect(root) as client:
        _, run = await call(client, "run_tests", wait_seconds=300)
    assert run["groups"][0]["count"] == run["counts"]["failed"] > 5
    assert run["groups"][0]["location"].startswith("src/lib.rs:")


@pytest.mark.parametrize("fault", PYTHON_FAULTS)
@pytest.mark.parametrize(
    "name", ["toolz", pytest.param("boltons", marks=pytest.mark.slow), "strsim"]
)
async def test_a_planted_fault_is_never_green_and_is_named(name, fault, tmp_path):
    root = unpack(name, tmp_path)
    if name == "strsim":
        (root / "tests/test_planted.rs").write_text(RUST_FAULTS[fault])
        with (root / "Cargo.toml").open("a") as manifest:
            manifest.write('\n[[test]]\nname = "test_planted"\n')
        subprocess.run(
            ["cargo", "test", "--no-run", "--quiet"], cwd=root, capture_output=True, timeout=300
        )
    else:
        tests = root / ("toolz/tests" if name == "toolz" else "tests")
        (tests / "test_planted.py").write_text(PYTHON_FAULTS[fault].format(package=name))

    async with connect(root) as client:
        timeout = 12 if fault == "hang" else 120
        text, run = await call(client, "run_tests", timeout_seconds=timeout, wait_seconds=300)
        _, classified = await call(client, "classify_result")
        (server,) = processes_in(root)
        memory = peak_data_mib(server)
    print(f"{name}, {fault}: {run['verdict']}, {len(text.encode())} bytes, {memory:.0f} MiB")

    assert "test_planted" in text
    assert memory < 40
    if (name, fault) == ("strsim", "import"):
        assert run["verdict"] == "error" and "no_such_name" in text
        return
    assert run["verdict"] == "red"
    assert run["counts"]["passed"] > 50
    assert run["failures"][0]["flip_observed"] == (fault in ("flake", "order"))
    case = classified["cases"][0]
    assert case["class"] == CLASSES.get(fault, ("real_defect",))[0]
    assert fault not in CLASSES or case["cause"] == CLASSES[fault][1]
