"""`kill -9` at seeded moments in each writing tool loses nothing that a reply acknowledged."""

import json
import subprocess

from conftest import BINARY
from kills import Steps, kill_each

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


class StepsWithoutGit(Steps):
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

    def step_pack_check(self):
        self.optimization()
        yield "optimize_check", {"may_refuse": True}


def test_no_acknowledged_record_is_lost(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    steps = StepsWithoutGit(tmp_path)
    kill_each(steps)
    # After a kill, a session's summary may lag behind its log until it is next read.
    for log in tmp_path.glob(".testloop/testing-sessions/s*/*.jsonl"):
        steps.command(["session", "status", "--session", log.parent.name])
    validation = subprocess.run([BINARY, "session", "validate", "--root", tmp_path], timeout=60)
    assert validation.returncode == 0
