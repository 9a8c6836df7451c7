"""Claude Code in a project that `testloop install` set up, without the plugin."""

from conversation import converse
from model import say, use
from sandbox import SKILLS


def test_claude_code_finds_the_server_and_the_skills(sandbox):
    sandbox.write({"test_a.py": "def test_a():\n    assert 1 + 1 == 2\n"})
    sandbox.testloop("install", "claude-code")
    heard = converse(sandbox, use("mcp__testloop__run_tests"), say("It is green."))
    assert [name for name in SKILLS if f"- {name}: " not in heard[0]] == []
    assert heard[1].startswith("green: 1 passed")
