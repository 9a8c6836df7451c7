"""Each coding agent in a project that `testloop install` set up, with a scripted model.

`converse` fails unless the model gets exactly its turns, so a send-back too many fails a test.
"""

import pytest
from agents import AGENTS
from model import say, use

WITH_HOOKS = ["claude-code", "codex", "gemini", "copilot"]
BEFORE, AFTER = "    return n + n", "    return n * 2"
TEST_LINE = "    def test_double(self):"
FILES = {
    ".gitignore": "__pycache__/\n.claude/worktrees/\n",
    "maths.py": f"def double(n):\n{BEFORE}\n",
    "test_maths.py": f"""import unittest

from maths import double


class DoubleTest(unittest.TestCase):
{TEST_LINE}
        self.assertEqual(double(5), 10)
""",
}


@pytest.fixture
def agent(sandbox, client):
    sandbox.write(FILES)
    sandbox.commit()
    sandbox.testloop("install", client, "--approve-tools")
    sandbox.commit()
    return AGENTS[client](sandbox)


def is_green(result):
    # Some clients put lines of their own before a tool's result.
    return any(line.startswith("green") for line in result.splitlines())


def edit_stop_and_check(agent, folder, first=(), **arguments):
    """Asserts that the edit is sent back once and then passes. Returns the send-back."""
    *_, sent_back, verdict = agent.converse(
        *first,
        *agent.edit(folder / "maths.py", BEFORE, AFTER),
        say("All done."),
        agent.call("check_change", **arguments),
        say("It is green."),
    )
    assert AFTER in (folder / "maths.py").read_text()
    assert "check_change" in sent_back
    assert is_green(verdict), verdict
    return sent_back


@pytest.mark.parametrize("client", WITH_HOOKS)
def test_an_edit_is_sent_back_until_it_is_checked(sandbox, agent):
    edit_stop_and_check(agent, sandbox.project)


@pytest.mark.parametrize("client", WITH_HOOKS)
def test_so_is_an_edit_by_a_client_started_in_a_second_worktree(sandbox, agent):
    second = sandbox.folder / "second"
    sandbox.run("git", "worktree", "add", second)
    sandbox.project = second
    edit_stop_and_check(agent, second)


@pytest.mark.parametrize("client", ["claude-code"])
def test_after_entering_a_worktree_the_send_back_names_it(sandbox, agent):
    # The server stays in the first checkout, so the model has to tell it where the change is.
    entered = sandbox.project / ".claude/worktrees/second"
    enter = use("EnterWorktree", name=entered.name)
    sent_back = edit_stop_and_check(agent, entered, first=[enter], worktree=str(entered))
    assert ".claude/worktrees/second" in sent_back
    assert "worktree" in sent_back.replace(".claude/worktrees", "")


@pytest.mark.parametrize("client", WITH_HOOKS)
def test_a_turn_that_changes_no_code_hears_nothing(agent):
    agent.converse(say("It doubles a number."))


@pytest.mark.parametrize("client", WITH_HOOKS)
def test_nor_does_it_hear_of_a_change_from_before_the_turn(sandbox, agent):
    sandbox.write({"maths.py": FILES["maths.py"].replace(BEFORE, AFTER)})
    agent.converse(say("It doubles a number."))


@pytest.mark.parametrize("client", WITH_HOOKS)
def test_a_new_skip_is_answered_at_once(sandbox, agent):
    path, skipped = sandbox.project / "test_maths.py", f'    @unittest.skip("Later")\n{TEST_LINE}'
    skip = agent.edit(path, TEST_LINE, skipped)
    # What follows at the stop is not this test's subject.
    heard = agent.play(*skip, say("All done."))
    assert skipped in path.read_text()
    assert "test-weakened" in heard[len(skip)]


@pytest.mark.parametrize("client", ["opencode"])
def test_a_client_without_hooks_can_check_a_change(sandbox, agent):
    path = sandbox.project / "maths.py"
    heard = agent.converse(
        *agent.edit(path, BEFORE, AFTER), agent.call("check_change"), say("It is green.")
    )
    assert AFTER in path.read_text()
    assert is_green(heard[-1]), heard[-1]
