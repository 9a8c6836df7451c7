"""The MCP Inspector's checks of tool schemas and of served skills."""

import json

import pytest
from sandbox import SKILLS

INSPECT = ["mcp-inspector", "--cli", "testloop", "serve"]


@pytest.mark.parametrize("era", ["legacy", "modern"])
def test_tool_schemas_are_portable(sandbox, era):
    done = sandbox.run(*INSPECT, "--method", "tools/list", "--strict", "--protocol-era", era)
    assert "run_tests" in [tool["name"] for tool in json.loads(done.stdout)["tools"]]
    # A mere warning leaves the exit status at 0.
    assert done.stderr == ""


def test_each_skill_is_served_and_matches_its_digest(sandbox):
    options = ["--verify", "--require-digests", "--protocol-era", "modern"]
    done = sandbox.run(*INSPECT, "--method", "skills/list", *options)
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    found = {it["name"]: (it["outcome"], it["conformance"], it["frontmatter"]) for it in reports}
    assert found == dict.fromkeys(SKILLS, ("verified", [], []))
