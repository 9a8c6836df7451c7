"""What each hook costs beside `git status`, in a large tree and a smaller one."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import BINARY, commit_many_files, interleave, row, run, spread

ROUNDS = 21
SHELL = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
EVENTS: dict[str, dict[str, Any]] = {
    "UserPromptSubmit": {"prompt": "Go on"},
    "PreToolUse": SHELL,
    "PostToolUse": SHELL,
    "Stop": {},
}


def fire(root: Path, event: str) -> bytes:
    given = {"hook_event_name": event, "session_id": "a", "cwd": str(root), **EVENTS[event]}
    command = [BINARY, "hook", "--client", "claude-code"]
    return subprocess.check_output(command, cwd=root, input=json.dumps(given).encode())


def report(title: str, ours: list[float], git: list[float]) -> None:
    ratio = f"{median(ours) / median(git):.1f} times"
    row(title, spread(ours), f"git status: {median(git):.0f} ms", ratio)


def measure(root: Path, files: int) -> None:
    code = root / "test_calc.py"
    code.write_text("import unittest\n")
    commit_many_files(root, files)
    status = partial(run, ["git", "status", "--porcelain"], root)
    git, *hooks = interleave(ROUNDS, status, *(partial(fire, root, event) for event in EVENTS))
    for event, times in zip(EVENTS, hooks, strict=True):
        report(f"{event}, nothing changed, {files:,} files", times, git)

    def edit_and_stop() -> None:
        code.write_text(f"{code.read_text()}A = 1\n")
        assert b"check_change" in fire(root, "Stop")

    prompt = partial(fire, root, "UserPromptSubmit")
    git, prompts, stops = interleave(ROUNDS, status, prompt, edit_and_stop)
    report(f"UserPromptSubmit after an edit, {files:,} files", prompts, git)
    report(f"Stop after an edit, {files:,} files", stops, git)


for count in (5000, 50_000):
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), count)
