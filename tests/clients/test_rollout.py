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


def skill_with_evals(sandbox, evals):
    front_matter = "---\nname: limes\ndescription: Knows limes.\n---\n"
    files = {"SKILL.md": front_matter + "Limes are green.\n", "evals/evals.json": json.dumps(evals)}
    sandbox.write({f"skill/{name}": text for name, text in files.items()})


def evaluate(sandbox, status, *passed_on):
    options = [word for name in [PASSED_ON[-1], *passed_on] for word in ("--pass-env", name)]
    return sandbox.testloop(
        "optimize", "eval", "skill", "--model", MODEL, "--samples", "1", *options, status=status
    )


def test_claude_code_shows_whether_it_loads_the_skill(sandbox):
    skill_with_evals(sandbox, [{"query": "What is a lime?", "should_trigger": True}])
    endless = [use("Skill", skill="limes")] + [use("Bash", command="true")] * 5
    for turns, score in [(endless, 1), ([say("A fruit.")], 0)]:
        with scripted_model(sandbox, turns) as model:
            assert evaluate(sandbox, 1 - score)["with_skill"]["score"] == score
        assert len(model.requests) <= 2


def test_its_last_word_is_its_answer_and_it_must_have_the_skill(sandbox):
    skill_with_evals(sandbox, [{"prompt": "A lime?", "contracts": [{"equals": "Green."}]}])
    with scripted_model(sandbox, [use("Bash", command="echo Red."), say("Green.")]):
        result = evaluate(sandbox, 3)
        assert (result["with_skill"]["score"], result["without_skill"]["score"]) == (1, 1)

        # What --bare sets.
        sandbox.env["CLAUDE_CODE_SIMPLE"] = "1"
        result = evaluate(sandbox, 3, "CLAUDE_CODE_SIMPLE")
    assert result["with_skill"]["score"] is None
    assert "started without the skill" in result["problems"][0]["message"]
