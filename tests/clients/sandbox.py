"""A scratch home and project, and an environment that is built from nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
BINARY = Path(os.environ.get("TESTLOOP_BINARY", REPOSITORY / "target/debug/testloop"))
CLIENTS = REPOSITORY / "target/tools/clients"
PROGRAMS = {
    "agentskills": CLIENTS / "python/bin/agentskills",
    "claude": CLIENTS / "node/node_modules/.bin/claude",
    "codex": CLIENTS / "node/node_modules/.bin/codex",
    "conformance": CLIENTS / "node/node_modules/.bin/conformance",
    "copilot": CLIENTS / "node/node_modules/.bin/copilot",
    "gemini": CLIENTS / "node/node_modules/.bin/gemini",
    "mcp-inspector": CLIENTS / "node/node_modules/.bin/mcp-inspector",
    "opencode": CLIENTS / "node/node_modules/.bin/opencode",
    "testloop": BINARY,
}
SKILLS = sorted(folder.name for folder in (REPOSITORY / "skills").iterdir())
assert SKILLS


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.project, self.home, programs = (folder / name for name in ("project", "home", "bin"))
        for new in self.project, self.home, programs:
            new.mkdir()
        # First on the PATH, so that no copy from elsewhere on the machine can stand in.
        for name, path in PROGRAMS.items():
            assert path.exists(), f"{path} is missing. Run scripts/try-clients."
            (programs / name).symlink_to(path.resolve())
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def write(self, files, under=None):
        for name, content in files.items():
            path = (under or self.project) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)

    def run(self, *command, status=0, seconds=300):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=seconds,
        )
        assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def testloop(self, *arguments, status=0):
        """Returns the fields of the command's result."""
        return json.loads(self.run("testloop", *arguments, "--json", status=status).stdout)

    def commit(self):
        self.run("git", "init", "--quiet")
        self.run("git", "add", "--all")
        self.run("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "a")
