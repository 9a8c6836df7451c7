"""Sends `kill -9` at seeded moments in calls, and checks what their replies acknowledged."""

import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

from conftest import BINARY

# For each of two projects.
KILLS = int(os.environ.get("TESTLOOP_KILLS", "60")) // 2
CLIENT = {"name": "kills", "version": "1"}


class Server:
    """Speaks JSON-RPC itself, to read a reply that was written just before the kill."""

    def __init__(self, root):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([BINARY, "serve", "--root", root], **pipes)
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
        self.send(id=0, method="initialize", params=hello | {"clientInfo": CLIENT})
        self.process.stdout.readline()
        self.send(method="notifications/initialized")

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def call(self, tool, kill_after=None, may_refuse=False, **arguments):
        params = {"name": tool, "arguments": {"format": "json", **arguments}}
        self.send(id=1, method="tools/call", params=params)
        if kill_after is None:
            line = self.process.stdout.readline()
        else:
            time.sleep(kill_after)
            self.process.kill()
            line = self.process.communicate(timeout=60)[0]
        if not line.endswith(b"\n"):
            return None
        result = json.loads(line)["result"]
        assert may_refuse or not result.get("isError"), result
        return result.get("structuredContent")


class Steps:
    """Each step prepares, yields the call to kill, and then checks what its reply acknowledged."""

    def __init__(self, root):
        self.root, self.server, self.number = root, Server(root), 0

    def call(self, tool, **arguments):
        """A list is a command line, whose reply is its exit status."""
        if isinstance(tool, list):
            return self.command(tool, **arguments)
        return self.server.call(tool, **arguments)

    def command(self, words, kill_after=None, stdin=""):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.Popen([BINARY, *words], cwd=self.root, text=True, **pipes)
        try:
            output = process.communicate(stdin, timeout=kill_after or 120)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            output = process.communicate(timeout=60)[0]
        assert process.returncode in (-9, 0, 1, 4), output
        return None if process.returncode == -9 else {"exit": process.returncode, "text": output}

    def check_files(self):
        """What must hold after any kill, whether or not a reply came."""


def kill_each(steps):
    chance = random.Random(10)
    kinds = [name for name in vars(type(steps)) if name.startswith("step_")]
    seconds, runs, acknowledged = {}, {}, 0
    for steps.number in range(len(kinds) + KILLS):
        kind = kinds[steps.number % len(kinds)]
        step = getattr(steps, kind)()
        tool, arguments = next(step)
        if kind not in seconds:
            began = time.monotonic()
            reply = steps.call(tool, **arguments)
            seconds[kind] = time.monotonic() - began
        else:
            reply = steps.call(tool, kill_after=chance.uniform(0, 1.5) * seconds[kind], **arguments)
            if steps.server.process.poll() is not None:
                steps.server = Server(steps.root)
            acknowledged += reply is not None
        steps.check_files()
        if reply is None:
            continue
        if "run_id" in reply:
            runs[reply["run_id"]] = (reply["status"], reply.get("verdict"))
        with suppress(StopIteration):
            step.send(reply)

    print(f"{KILLS} kills in {len(kinds)} kinds of call, {acknowledged} of them after the reply")
    for run_id, result in runs.items():
        run = steps.call("get_run", run_id=run_id)
        assert (run["status"], run.get("verdict")) == result
    assert steps.call("project_status")["running"] == []
    steps.server.process.communicate(timeout=60)
    with closing(sqlite3.connect(steps.root / ".testloop/state/store.sqlite")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
