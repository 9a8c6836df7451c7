"""`kill -9` at seeded moments in each writing tool loses nothing that a reply acknowledged."""

import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing

from conftest import BINARY

KILLS = int(os.environ.get("TESTLOOP_KILLS", "60"))
CLIENT = {"name": "kills", "version": "1"}
REPORT = '<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>'
SCENARIO = "goal: g\ntarget: {command: [cat]}\ncontracts: [{contains: hi}]\ninputs:\n- input: hi\n"
FILES = {
    "testloop.toml": "suites.s={runner='command',command=['sh','test.sh']}\nchecks.s.suite='s'",
    "test.sh": 'cp report.xml "$TESTLOOP_REPORT"',
    "report.xml": REPORT,
    "skill/SKILL.md": "seed\n",
    ".testloop/scenarios/s/scenario.yaml": SCENARIO,
}
for task in "abc":
    FILES[f"tasks/{task}/task.toml"] = ""
    FILES[f"tasks/{task}/instruction.md"] = "Say it."
    FILES[f"tasks/{task}/tests/test.sh"] = "echo 0 >${TESTLOOP_LOGS_DIR:-/logs}/verifier/reward.txt"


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
        return self.server.call(tool, **arguments)

    def cycle(self, action, **arguments):
        return self.call("test_cycle", action=action, **arguments)

    def session(self, action, **arguments):
        return self.call("testing_session", action=action, session=f"s{self.number}", **arguments)

    def optimization(self, *splits):
        name = f"o{self.number}"
        config = {"name": name, "skillUnderTest": "skill/SKILL.md", "taskPack": "tasks"}
        config["workingDir"] = f".testloop/state/{name}"
        config["splits"] = {"train": ["a"], "selection": ["b"], "test": ["c"]}
        config["rollout"] = {"agent": "command", "command": ["true"]}
        (self.root / "skillopt.config.json").write_text(json.dumps(config))
        if splits:
            self.call("init_optimization")
            self.call("run_rollout", name=name, split=splits[0])
        return name

    def latest_step(self, name):
        return self.call("init_optimization", name=name)["step"]

    def step_run_tests(self):
        yield "run_tests", {}

    def step_import(self):
        yield "classify_result", {"report": "report.xml"}

    def step_diagnose(self):
        self.call("run_tests")
        yield "diagnose_failure", {"case": "b", "probe": "stress"}

    def step_cancel(self):
        yield "cancel_run", {"run_id": self.call("run_tests", wait_seconds=0)["run_id"]}

    def step_gates(self):
        yield "run_gates", {}

    def step_publish(self):
        with open(self.root / ".testloop/scenarios/s/scenario.yaml", "a") as scenario:
            scenario.write(f"- input: hi {self.number}\n")
        reply = yield "scenario", {"action": "publish"}
        assert self.call("scenario", action="show")["bundle_version"] == reply["bundle_version"]

    def step_scenario(self):
        self.call("scenario", action="publish")
        yield "run_scenario", {}

    def step_cycle_start(self):
        self.cycle("discard", may_refuse=True)
        reply = yield "test_cycle", {"action": "start", "goal": "g"}
        assert self.cycle("status")["cycle_id"] == reply["cycle_id"]

    def step_cycle_finish(self):
        self.cycle("start", goal="g", may_refuse=True)
        yield "test_cycle", {"action": "finish"}

    def step_cycle_block(self):
        self.cycle("start", goal="g", may_refuse=True)
        yield "test_cycle", {"action": "block", "reason": f"r{self.number}"}
        assert self.cycle("status")["reason"] == f"r{self.number}"

    def step_route(self):
        self.cycle("discard", may_refuse=True)
        self.cycle("start", goal="g")
        yield "route_case", {"case": "b", "decision": "refute", "reason": "It is not that."}
        assert self.cycle("status")["red"][0]["waiting_for"] == "a new diagnosis"

    def step_init(self):
        self.optimization()
        yield "init_optimization", {}
        assert self.call("init_optimization")["resumed"]

    def step_rollout(self):
        yield "run_rollout", {"name": self.optimization("train"), "split": "selection"}

    def step_log_step(self):
        name = self.optimization("selection")
        reply = yield "log_step", {"name": name, "edit": "baseline"}
        assert self.latest_step(name) == reply["step"]

    def step_finalize(self):
        name = self.optimization("selection")
        self.call("log_step", name=name, edit="baseline")
        yield "finalize_optimization", {"name": name}

    def step_session_start(self):
        yield "testing_session", {"action": "start", "session": f"s{self.number}", "goal": "g"}
        assert self.session("status")["status"] == "active"

    def step_session_log(self):
        self.session("start", goal="g")
        event = {"session": f"s{self.number}", "type": "finding", "summary": "Seen."}
        reply = yield "testing_session", {"action": "log", **event}
        assert self.session("status")["event_count"] == reply["event_count"]

    def step_session_stop(self):
        self.session("start", goal="g")
        yield "testing_session", {"action": "stop", "session": f"s{self.number}"}
        assert self.session("status")["status"] == "stopped"


def test_no_acknowledged_record_is_lost(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    chance, steps = random.Random(10), Steps(tmp_path)
    kinds = [name for name in vars(Steps) if name.startswith("step_")]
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
            steps.server = Server(tmp_path)
            acknowledged += reply is not None
        if reply is None:
            continue
        if "run_id" in reply:
            runs[reply["run_id"]] = (reply["status"], reply.get("verdict"))
        try:
            step.send(reply)
        except StopIteration:
            continue

    print(f"{KILLS} kills, {acknowledged} of them after the reply")
    for run_id, result in runs.items():
        run = steps.call("get_run", run_id=run_id)
        assert (run["status"], run.get("verdict")) == result
    assert steps.call("project_status")["running"] == []
    # After a kill, a session's summary may lag behind its log until it is next read.
    for log in tmp_path.glob(".testloop/testing-sessions/s*/*.jsonl"):
        steps.call("testing_session", action="status", session=log.parent.name)
    steps.server.process.communicate(timeout=60)
    validation = subprocess.run([BINARY, "session", "validate", "--root", tmp_path], timeout=60)
    assert validation.returncode == 0
    with closing(sqlite3.connect(tmp_path / ".testloop/state/store.sqlite")) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
