"""100,000 calls from 64 HTTP clients on loopback, half in each protocol era."""

import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness import BINARY, ENVIRONMENT, mebibytes, row

CLIENTS, ROUNDS, CALLS_A_ROUND = 64, 10, 157
STUB = """echo '<testsuite><testcase name="a"/></testsuite>' > "$TESTLOOP_REPORT"\n"""
ABOUT = {"name": "load", "version": "1"}


class Client:
    def __init__(self, address: str, has_a_session: bool) -> None:
        self.connection, self.requests = HTTPConnection(address, timeout=60), 0
        self.headers = {
            "Authorization": "Bearer load",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "MCP-Protocol-Version": "2025-11-25" if has_a_session else "2026-07-28",
        }
        hello = {"protocolVersion": self.headers["MCP-Protocol-Version"], "clientInfo": ABOUT}
        self.meta: dict[str, Any] = {}
        if has_a_session:
            self.post({"id": 0, "method": "initialize", "params": hello | {"capabilities": {}}})
            self.post({"method": "notifications/initialized"})
        else:
            fields: dict[str, Any] = hello | {"clientCapabilities": {}}
            self.meta = {f"io.modelcontextprotocol/{key}": it for key, it in fields.items()}

    def post(self, message: dict[str, Any], tool: str = "") -> str:
        names = {"Mcp-Method": message["method"]} | ({"Mcp-Name": tool} if tool else {})
        body = json.dumps({"jsonrpc": "2.0", **message})
        self.connection.request("POST", "/mcp", body, self.headers | names)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read().decode()

    def play(self) -> None:
        """One call in 50 runs the tests. Any error ends the benchmark."""
        for _ in range(CALLS_A_ROUND):
            self.requests += 1
            tools = ["project_status", "get_run", "classify_result"]
            tool = "run_tests" if self.requests % 50 == 1 else tools[self.requests % 3]
            params = {"name": tool, "arguments": {}, "_meta": self.meta}
            text = self.post({"id": self.requests, "method": "tools/call", "params": params}, tool)
            assert '"isError":false' in text, text


with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "stub.sh").write_text(STUB)
    Path(scratch, "testloop.toml").write_text(
        '[suites.a]\nrunner="command"\ncommand=["sh","stub.sh"]'
    )
    command = [BINARY, "serve", "--root", scratch, "--http", "127.0.0.1:0"]
    environment = ENVIRONMENT | {"TESTLOOP_TOKEN": "load"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            assert server.stderr
            url = next(line.split()[-1] for line in server.stderr if "listening" in line)
            clients = [Client(url.split("/")[2], number % 2 == 0) for number in range(CLIENTS)]
            began, memory = time.perf_counter(), []
            with ThreadPoolExecutor(CLIENTS) as pool:
                for _ in range(ROUNDS):
                    list(pool.map(Client.play, clients))
                    memory.append(f"{mebibytes(server.pid, 'VmRSS'):.0f}")
        finally:
            server.terminate()
    calls = sum(client.requests for client in clients)
    pace = f"no error, {calls / (time.perf_counter() - began):.0f} a second"
    row(f"{calls:,} HTTP calls", pace, "MiB after each tenth:", ", ".join(memory))
