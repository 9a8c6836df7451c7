"""Claude Code as the agent of an optimization's trials, with a scripted model."""

import json
import shutil

from anthropic_api import USAGE
from model import say, scripted_model, use
from sandbox import REPOSITORY

MODEL = "claude-sonnet-4-5"
PASSED_ON = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]


def test_claude_code_uses_the_skill_and_is_graded(sandbox):
    shutil.copytree(REPOSITORY / "examples/skill-smoke", sandbox.project, dirs_exist_ok=True)
    config = json.loads((sandbox.project / "skillopt.config.json").read_text())
    config["rollout"] = {"agent": "claude-code", "model": MODEL, "setup": {"env": PASSED_ON}}
    sandbox.write({"skillopt.config.json": json.dumps(config)})
    # Of the two train tasks, this answers `sum` and not `reverse`.
    turns = [
        use("Skill", skill="short-answers"),
        use("Bash", command="echo 42 > answer.txt"),
        say("I have answered."),
    ]
    with scripted_model(sandbox, turns) as model:
        sandbox.testloop("optimize", "init")
        result = sandbox.testloop("optimize", "rollout", "train")

    assert (result["trials"], result["errored"], result["hard"]) == (2, 0, 0.5)
    assert {request["model"] for request in model.requests} == {MODEL}
    assert "What is 17 + 25?" in json.dumps(model.requests)
    assert "on one line, with nothing around it" in model.heard()[1]
    assert result["isolated"]
    (failure,) = result["failures"]
    assert failure["task"] == "reverse"
    assert "echo 42" in failure["agent"] and failure["agent"].endswith("I have answered.")
    assert result["tokens"] == len(model.requests) * sum(USAGE.values())
    assert result["cost_usd"] > 0
