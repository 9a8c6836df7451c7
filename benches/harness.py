"""What the benchmarks share: a minimal MCP driver, timing, and the printed table."""

from __future__ import annotations

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).parents[1]
TOOLS = REPOSITORY / "target/tools"
BINARY = os.environ.get("TESTLOOP_BINARY", str(REPOSITORY / "target/dist/testloop"))
SEARCH_PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}:{TOOLS}/programs/bin"
# Peers written in Python get their bytecode cache, as on a user's machine.
ENVIRONMENT = {**os.environ, "PATH": SEARCH_PATH, "PYTHONDONTWRITEBYTECODE": ""}


class Server:
    """Speaks JSON-RPC on stdio directly, so that no client library is measured."""

    def __init__(self, command: Sequence[str], cwd: Path) -> None:
        self.process = subprocess.Popen(
            command, cwd=cwd, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.requests = 0
        client = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: dict[str, Any]) -> Any:
        assert self.process.stdout
        self.requests += 1
        self.send({"id": self.requests, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, tool: str, expected: str, **arguments: Any) -> Any:
        """Calls a tool. A reply without the expected text would make the figure meaningless."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = result["content"][0]["text"]
        assert expected in text and not result.get("isError"), text
        return result.get("structuredContent")

    def fields(self, tool: str, expected: str = "", **arguments: Any) -> Any:
        """Waits for a tool's last word, and returns its result's fields."""
        return self.call(tool, expected, format="json", wait_seconds=600, **arguments)

    def mebibytes(self, field: str) -> float:
        return mebibytes(self.process.pid, field)


def mebibytes(process: int, field: str) -> float:
    """`VmRSS` for now, `VmHWM` for the peak."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def serve(root: Path) -> Server:
    return Server([BINARY, "serve", "--root", str(root)], root)


def run(command: Sequence[str], cwd: Path, **variables: str) -> None:
    environment = {**ENVIRONMENT, **variables}
    subprocess.run(command, cwd=cwd, env=environment, check=True, stdout=subprocess.DEVNULL)


def commit_many_files(root: Path, count: int) -> None:
    for number in range(count):
        file = root / f"area{number % 20}/part{number % 1000}/file{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"content {number}\n")
    # git reads files again while they are as new as its index.
    time.sleep(1.1)
    identity = "-c user.name=bench -c user.email=bench@example.org -c gc.auto=0"
    run(["sh", "-c", f"git init -q && git add . && git {identity} commit -qm files"], root)


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def interleave(rounds: int, *actions: Callable[[], object]) -> list[list[float]]:
    """Times the actions in turn, after one round of warm-up, so that load hits all alike."""
    times = [[milliseconds(action) for action in actions] for _ in range(rounds + 1)]
    return [list(column) for column in zip(*times[1:], strict=True)]


def spread(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.1f} ms ({min(times):.1f} to {max(times):.1f})"


def row(measure: str, ours: str, beside: str, outcome: str) -> None:
    print(f"| {measure} | {ours} | {beside} | {outcome} |", flush=True)
