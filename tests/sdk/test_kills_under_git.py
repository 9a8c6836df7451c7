"""The same for the tools that need git, or that write a user's own files."""

import json
import subprocess
import tomllib

from conftest import BINARY
from kills import Steps, kill_each

CODE, TESTS, SETTINGS = "shop/prices.py", "tests/test_prices.py", ".claude/settings.json"
OWN_SETTINGS = '{"model": "mine"}\n'
FILES = {
    SETTINGS: OWN_SETTINGS,
    "promptfoo.yaml": "prompts: [hi]\ntests: [{assert: [{type: contains, value: hi}]}]",
    "skill/SKILL.md": "---\nname: skill\ndescription: Greets\n---\nhi\n",
    "skill/evals/evals.json": '[{"prompt": "hi", "contracts": [{"contains": "hi"}]}]',
}
GIT = "git -c user.name=t -c user.email=t@example.com"


class StepsUnderGit(Steps):
    def shell(self, script):
        subprocess.run(script, shell=True, cwd=self.root, check=True, timeout=60)

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        (self.root / name).write_text(self.read(name).replace(old, new))

    def new_price(self, *names):
        self.shell("git checkout -q shop tests")
        for name in names:
            self.edit(name, "490", str(500 + self.number))

    def check_files(self):
        assert json.loads(self.read(SETTINGS))["model"] == "mine"
        for path in self.root.glob("*.toml"):
            assert tomllib.loads(path.read_text())["surfaces"]
        status = subprocess.check_output(["git", "diff", "--name-only"], cwd=self.root, text=True)
        assert set(status.split()) <= {CODE, TESTS, SETTINGS}
        assert self.read(CODE).count("\n") == self.lines_of_code

    def step_affected(self):
        self.new_price(CODE)
        reply = yield "run_tests", {"affected": True}
        assert reply["verdict"] == "red"

    def step_declare(self):
        self.new_price(CODE, TESTS)
        reply = yield "check_change", {"base": "HEAD", "intended": [TESTS], "reason": "New price."}
        assert (reply["verdict"], len(reply["behaviour_changes"])) == ("green", 1)
        assert "New price." in self.read(reply["receipt"])
        assert self.call("check_change", base="HEAD")["verdict"] == "green"

    def step_approve(self):
        self.new_price(CODE, TESTS)
        assert self.call("check_change", base="HEAD")["verdict"] == "needs_review"
        yield ["cycle", "approve"], {}
        assert self.call("check_change", base="HEAD")["verdict"] == "green"

    def step_guard(self):
        self.new_price(CODE)
        reply = yield ["guard", "--junit", "../guard.xml"], {}
        assert reply["exit"] == 1 and "<failure" in self.read("../guard.xml")

    def step_init(self):
        (self.root / "testloop.toml").unlink(missing_ok=True)
        reply = yield "init", {}
        assert self.read("testloop.toml") == reply["toml"]

    def step_gates(self):
        self.call("init", may_refuse=True)
        self.new_price(CODE, TESTS)
        yield "run_gates", {}
        assert all(check["reused_from"] for check in self.call("run_gates")["checks"])

    def step_import_history(self):
        for attempt, body in enumerate(["", "<failure/>"]):
            report = self.root / f"../reports/{self.number:040x}-{attempt}.xml"
            report.parent.mkdir(exist_ok=True)
            case = f'<testcase name="t{self.number}x">{body}</testcase>'
            report.write_text(f"<testsuite>{case}</testsuite>")
        yield ["import", "../reports"], {}
        assert f"t{self.number}x" in self.command(["flaky", "--json", "--limit", "200"])["text"]

    def step_import_scenario(self):
        name = f"s{self.number}"
        yield "scenario", {"action": "import", "name": name, "file": "promptfoo.yaml"}
        assert "contains: hi" in self.read(f".testloop/scenarios/{name}/scenario.yaml")

    def step_eval(self):
        agent = f'sh -c "cat $TESTLOOP_SKILL_DIR/SKILL.md; echo {self.number}"'
        reply = yield ["optimize", "eval", "skill", "--command", agent, "--samples", "8"], {}
        assert reply["text"].startswith("helps")

    def step_install(self):
        self.command(["uninstall", "claude-code"])
        yield ["install", "claude-code"], {}
        assert "testloop" in self.read(SETTINGS) and "testloop" in self.read(".mcp.json")

    def step_uninstall(self):
        self.command(["install", "claude-code"])
        yield ["uninstall", "claude-code"], {}
        assert json.loads(self.read(SETTINGS)) == json.loads(OWN_SETTINGS)

    def step_hook(self):
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": f"c{self.number}"}
        hook = ["hook", "--client", "claude-code"]
        yield hook, {"stdin": json.dumps(prompt | {"prompt": "Go."})}
        self.new_price(CODE)
        stop = json.dumps(prompt | {"hook_event_name": "Stop"})
        assert "check_change" in self.command(hook, stdin=stop)["text"]


def test_no_acknowledged_record_and_no_users_file_is_lost(tmp_path):
    subprocess.run([BINARY, "demo", "--copy", "shop"], cwd=tmp_path, check=True, timeout=60)
    steps = StepsUnderGit(tmp_path / "shop")
    for name, text in FILES.items():
        (steps.root / name).parent.mkdir(parents=True, exist_ok=True)
        (steps.root / name).write_text(text)
    steps.edit(CODE, "goods > FREE", "goods >= FREE")
    steps.shell(f"git add -A && {GIT} commit -qm fix")
    steps.lines_of_code = steps.read(CODE).count("\n")
    kill_each(steps)
