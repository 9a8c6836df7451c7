"""The wheel and the npm tarballs, installed as a user would, with no Rust and no registry."""

import fcntl
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest
from conftest import BINARY, REPOSITORY

TOOLS = REPOSITORY / "target/tools"
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]
LAUNCHER = f"testloop-mcp-{VERSION}.tgz"
SYSTEM_PROGRAMS = ["git", "sh", "env", "dirname", "readlink", "sleep", "node", "npm"]

TEST_OF_ADD = """
import unittest
from calculator import add

class AddTest(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""


@dataclass
class User:
    """An empty home, and a PATH of the few programs that the packages and a project need."""

    home: Path

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "PATH": f"{self.home}/.local/bin:{self.home}/system",
            "npm_config_prefix": f"{self.home}/.local",
        }

    def run(
        self, *command: str | Path, folder: str = ".", exit_code: int = 0
    ) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            command,
            cwd=self.home / folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert result.returncode == exit_code, result.stdout + result.stderr
        return result


@pytest.fixture
def user(tmp_path: Path) -> User:
    system = tmp_path / "system"
    system.mkdir()
    search_path = f"{os.environ['PATH']}:{TOOLS}/programs/bin"
    for name in SYSTEM_PROGRAMS:
        program = shutil.which(name, path=search_path)
        assert program, f"{name} is missing: run scripts/install-tools"
        (system / name).symlink_to(program)
    (system / "python3").symlink_to(Path(sys.executable).resolve())
    return User(tmp_path)


@pytest.fixture(scope="session")
def packages(tmp_path_factory: pytest.TempPathFactory) -> Path:
    # Packing is slow, so xdist's workers share one folder, which the first to come fills.
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    folder = shared / "packages"
    with (shared / "packages.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            # A debug build's symbols would double the time.
            binary = str(shared / "stripped")
            subprocess.run(["strip", "-o", binary, BINARY], check=True, timeout=60)
            command = [f"{REPOSITORY}/scripts/package", "--binary", binary, "--out", str(folder)]
            path = f"{os.environ['PATH']}:{TOOLS}/programs/bin"
            subprocess.run(command, env={**os.environ, "PATH": path}, check=True, timeout=300)
    return folder


def install(user: User, packages: Path, installer: str) -> None:
    (wheel,) = packages.glob("*.whl")
    tarballs = sorted(packages.glob("*.tgz"))
    prefix = user.home / ".local"
    if installer == "pip":
        user.run("python3", "-m", "venv", "--without-pip", prefix)
        pip = [sys.executable, "-m", "pip", "--python", f"{prefix}/bin/python"]
        user.run(*pip, "install", "--no-index", wheel)
    elif installer == "uv":
        user.run(TOOLS / "python/bin/uv", "tool", "install", "--offline", wheel)
    elif installer == "npm-global":
        user.run("npm", "install", "--global", "--offline", *tarballs)
    else:
        user.run("npm", "install", "--offline", "--prefix", prefix, *tarballs)
        (prefix / "bin").symlink_to("node_modules/.bin")


@pytest.mark.parametrize("installer", ["pip", "uv", "npm-global", "npm-local"])
def test_an_installed_package_gives_true_verdicts(
    installer: str, user: User, packages: Path
) -> None:
    project = user.home / "project"
    project.mkdir()
    (project / "calculator.py").write_text("def add(a, b):\n    return a * b + 1\n")
    (project / "test_calculator.py").write_text(TEST_OF_ADD)
    user.run("git", "init", folder="project")

    started = time.monotonic()
    install(user, packages, installer)
    user.run("testloop", "install", "claude-code", folder="project")
    red = user.run("testloop", "test", folder="project", exit_code=1).stdout
    print(f"{installer}: {time.monotonic() - started:.1f} s from install to the first verdict")
    assert red.startswith("red: 1 failed") and "test_add" in red

    (project / "calculator.py").write_text("def add(a, b):\n    return a + b\n")
    green = user.run("testloop", "test", folder="project").stdout
    assert green.startswith("green: 1 passed")

    server = json.loads((project / ".mcp.json").read_text())["mcpServers"]["testloop"]
    for command in [server["command"], "testloop-mcp"]:
        assert user.run(command, "--version").stdout == f"testloop {VERSION}\n"


def install_launcher_alone(user: User, packages: Path) -> None:
    user.run("npm", "install", "--global", "--offline", packages / LAUNCHER)


def install_launcher_with_script(user: User, packages: Path, script: str) -> None:
    """A shell script stands in for the binary, since it can be made to end in any way."""
    install_launcher_alone(user, packages)
    (tarball,) = packages.glob("testloop-mcp-*-*-*.tgz")
    name = tarball.name.removesuffix(f"-{VERSION}.tgz")
    binary = user.home / ".local/lib/node_modules" / name / "bin/testloop"
    binary.parent.mkdir(parents=True)
    binary.write_text(f"#!/bin/sh\n{script}\n")
    binary.chmod(0o755)


def test_the_launcher_passes_on_arguments_stdio_and_the_exit_code(
    user: User, packages: Path
) -> None:
    install_launcher_with_script(user, packages, 'read line; echo "$line"; echo "$1" >&2; exit 4')
    result = user.run("sh", "-c", "echo input | testloop 'two words'", exit_code=4)
    assert (result.stdout, result.stderr) == ("input\n", "two words\n")


@pytest.mark.parametrize(
    ("handler", "exit_code"), [("trap 'exit 7' TERM", 7), (":", -signal.SIGTERM)]
)
def test_the_launcher_passes_on_sigterm_and_ends_as_the_binary_does(
    handler: str, exit_code: int, user: User, packages: Path
) -> None:
    install_launcher_with_script(user, packages, f"{handler}; echo $$; read line")
    with subprocess.Popen(
        ["testloop"], env=user.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as launcher:
        assert launcher.stdout
        binary_pid = int(launcher.stdout.readline())
        launcher.terminate()
        assert launcher.wait(timeout=30) == exit_code
        with pytest.raises(ProcessLookupError):
            os.kill(binary_pid, 0)


def test_the_launcher_does_not_repeat_a_terminals_interrupt(user: User, packages: Path) -> None:
    script = "trap 'exit 8' INT; trap 'exit 7' TERM; echo ready; while :; do sleep 0.1; done"
    install_launcher_with_script(user, packages, script)
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        ["testloop"], env=user.environment, stdin=terminal, stdout=subprocess.PIPE
    ) as launcher:
        assert launcher.stdout
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGINT)
        launcher.terminate()
        assert launcher.wait(timeout=30) == 7
    os.close(keyboard)
    os.close(terminal)


def test_the_launcher_names_a_missing_platform_package(user: User, packages: Path) -> None:
    install_launcher_alone(user, packages)
    message = user.run("testloop", exit_code=3).stderr
    assert f"testloop-mcp-{sys.platform}-" in message and "--omit=optional" in message


def test_the_manifests_agree_on_the_name_and_the_version(packages: Path) -> None:
    with tarfile.open(packages / LAUNCHER) as tarball:
        manifest = tarball.extractfile("package/package.json")
        assert manifest
        launcher = json.load(manifest)
    server = json.loads((REPOSITORY / "server.json").read_text())
    assert "scripts" not in launcher
    assert set(launcher["optionalDependencies"].values()) == {VERSION}
    assert {entry["version"] for entry in [server, *server["packages"]]} == {VERSION}
    assert launcher["mcpName"] == server["name"]
    assert f"mcp-name: {server['name']}" in (REPOSITORY / "README.md").read_text()
