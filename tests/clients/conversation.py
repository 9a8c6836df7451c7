"""One run of `claude -p` against a scripted model."""

import json

from model import scripted_model

ALLOWED = "mcp__plugin_testloop_testloop,mcp__testloop,Read,Write"


def converse(sandbox, *turns):
    """Returns what the model heard before its first turn, and after each but the last."""
    with scripted_model(sandbox, turns) as model:
        done = sandbox.run("claude", "-p", "Go", "--allowedTools", ALLOWED, "--output-format=json")
    heard = model.heard()
    assert len(heard) == len(turns), heard[1:]
    assert json.loads(done.stdout)["result"] == turns[-1]["text"]
    return heard
