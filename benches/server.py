"""Start-up, idle memory, and what a green run costs over the bare runner."""

import json
import subprocess
import sys
import tarfile
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from harness import BINARY, TOOLS, Server, interleave, row, run, serve, spread

PYTHON_SERVER = [sys.executable, str(Path(__file__).with_name("python_server.py"))]
STUB = """echo '<testsuite><testcase name="a"/></testsuite>' > "$TESTLOOP_REPORT"\n"""


def start_and_memory(root: Path) -> None:
    times: list[list[float]] = [[], []]
    memory = [0.0, 0.0]
    for _ in range(20):
        for side, command in enumerate([[BINARY, "serve"], PYTHON_SERVER]):
            start = time.perf_counter()
            with Server(command, root) as server:
                assert server.request("tools/list", {})["tools"]
                times[side].append((time.perf_counter() - start) * 1000)
                memory[side] = server.mebibytes("VmRSS")
    ours, python = times
    ratio = f"1/{median(python) / median(ours):.0f}"
    row("Start to tools/list", spread(ours), f"Python SDK server: {spread(python)}", ratio)
    ratio = f"1/{memory[1] / memory[0]:.1f}"
    row("Idle memory", f"{memory[0]:.1f} MiB", f"Python SDK server: {memory[1]:.1f} MiB", ratio)


def overhead(name: str, root: Path, bare_command: list[str], rounds: int) -> None:
    with serve(root) as server:
        ours, bare = interleave(
            rounds,
            lambda: server.call("run_tests", "green"),
            lambda: run(bare_command, root, TESTLOOP_REPORT=str(root.parent / "bare.xml")),
        )
    extra = median(first - second for first, second in zip(ours, bare, strict=True))
    outcome = f"{extra:+.1f} ms, {median(ours) / median(bare):.2f} times"
    row(f"Green run, {name}", spread(ours), f"bare: {spread(bare)}", outcome)


def silent_hook(root: Path) -> None:
    edit = {"tool_name": "Edit", "tool_input": {"file_path": "a.py"}}
    for event, fields in [("Stop", {}), ("PreToolUse", edit)]:
        given = json.dumps({"hook_event_name": event, "cwd": str(root), **fields}).encode()
        ours, bare = interleave(
            100,
            partial(subprocess.check_output, [BINARY, "hook", "--root", root], input=given),
            partial(subprocess.check_output, ["cat"], input=given),
        )
        ratio = f"{median(ours) / median(bare):.1f} times"
        row(f"{event} hook, nothing open", spread(ours), f"cat: {spread(bare)}", ratio)


with tempfile.TemporaryDirectory() as scratch:
    stub = Path(scratch, "stub")
    stub.mkdir()
    (stub / "stub.sh").write_text(STUB)
    (stub / "testloop.toml").write_text('[suites.a]\nrunner="command"\ncommand=["sh","stub.sh"]')
    start_and_memory(stub)
    overhead("stub runner", stub, ["sh", "stub.sh"], 100)
    silent_hook(stub)

    with tarfile.open(TOOLS / "projects/toolz-1.2.0.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    overhead("toolz", Path(scratch, "toolz-1.2.0"), [sys.executable, "-m", "pytest"], 20)
