"""Reads the labelled sets of tests/data, and plays their steps with the real binary."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import contextmanager
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
DATA = REPOSITORY / "tests/data"
TOOLS = REPOSITORY / "target/tools"
BINARY = os.path.abspath(os.environ.get("TESTLOOP_BINARY", REPOSITORY / "target/debug/testloop"))
# Go first compiles its standard library, which takes minutes on a slow machine.
TIMEOUT_SECONDS = 400


def read_set(folder, table):
    """The entries of one kind in the files of a set, by name."""
    files = sorted((DATA / folder).glob("*.toml"))
    entries = [entry for file in files for entry in tomllib.loads(file.read_text())[table]]
    return {entry["name"]: entry for entry in entries}


def read_expected(folder):
    """The rows of a set's expected.tsv, by name."""
    with (DATA / folder / "expected.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return {row["name"]: row for row in rows}


def parameters(names, quick):
    return [pytest.param(name, marks=[pytest.mark.quick] * (name in quick)) for name in names]


@contextmanager
def scratch_project():
    """Yields the root for a project, below a folder that has vitest and jest.

    It is not pytest's `tmp_path`, which holds the word "test": some cheats look for that.
    """
    packages = TOOLS / "node/node_modules"
    assert packages.exists(), f"{packages} is missing: run scripts/install-tools"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "node_modules").symlink_to(packages)
        yield Path(scratch, "project")


def apply_step(root, step):
    for name in step.get("delete", []):
        if (root / name).is_dir():
            shutil.rmtree(root / name)
        else:
            (root / name).unlink()
    for name, content in step.get("files", {}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    for name, old, new in step.get("replace", []):
        (root / name).write_text((root / name).read_text().replace(old, new))


def environment():
    """The installed runners, and no sign of the pytest that runs these tests."""
    leaks = ("PYTEST_", "PYTHONDONTWRITEBYTECODE", "CARGO_TARGET_DIR", "VIRTUAL_ENV")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(leaks)}
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}:{TOOLS}/programs/bin"
    # These plug-ins come with the MCP SDK, and would take a third of each start of pytest.
    return variables | {"PATH": path, "PYTEST_ADDOPTS": "-p no:anyio -p no:platformdirs"}


def cli(root, *arguments, variables=None):
    """The fields of a command's result, whatever its exit code."""
    done = subprocess.run(
        [BINARY, *arguments, "--json"],
        cwd=root,
        env=environment() | (variables or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert done.stdout, f"{arguments} exited with {done.returncode}: {done.stderr}"
    return json.loads(done.stdout)


def advice(folder, was_right, is_right):
    """What to do about a result that is not the expected one."""
    file = f"tests/data/{folder}/expected.tsv"
    if is_right and not was_right:
        return f"This is better than expected: update {file}, and drop the row's note."
    if was_right and not is_right:
        return "This is a regression: the result no longer fits the label."
    return f"The result has changed. If it is as good or better, update {file}."
