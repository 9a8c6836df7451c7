"""Prints a typical MCP reply, for the output budgets: tools/list, green, red or not_done."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

BINARY = Path(__file__).parents[1] / "target/debug/testloop"
CONFIG = '[suites.a]\nrunner = "command"\ncommand = ["sh", "-c", "cp made.xml $TESTLOOP_REPORT"]'
FAILURE = '<failure type="KeyError" message="price">shop.py:9: KeyError</failure>'


def report(root: Path, red: int, body: str) -> None:
    cases = (f'<testcase name="t{n}">{body if n < red else ""}</testcase>' for n in range(200))
    (root / "made.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")


def request(root: Path, method: str, **params: Any) -> Any:
    params["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [BINARY, "serve"], cwd=root, stdin=pipe, stdout=pipe, text=True
    ) as server:
        assert server.stdout
        print(json.dumps(message), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"]


def call(root: Path, tool: str, **arguments: str) -> Any:
    return request(root, "tools/call", name=tool, arguments=arguments)["content"][0]["text"]


with tempfile.TemporaryDirectory() as scratch:
    root, kind = Path(scratch), sys.argv[1]
    (root / "testloop.toml").write_text(CONFIG)
    report(root, 0 if kind == "green" else 80, FAILURE)
    if kind == "tools/list":
        print(json.dumps(request(root, kind), separators=(",", ":"), ensure_ascii=False))
    elif kind == "not_done":
        call(root, "test_cycle", action="start")
        report(root, 80, "<skipped/>")
        print(call(root, "test_cycle", action="finish"))
    else:
        print(call(root, "run_tests"))
